"""Rules on the settings of one activity."""

import re
from collections.abc import Iterator
from functools import partial

from armdeploy.adf.activities import Activity, setting
from armdeploy.adf.expression_parser import Call, parse
from armdeploy.checks.validation.model import Fault, Subject, literal
from armdeploy.core.jsonvalues import Json
from armdeploy.secrets.values import Secret

MOST_CASES = 25

# What the REST specification requires in typeProperties. A loop's activities have a rule of their own.
_REQUIRED = {
    "azuredataexplorercommand": ("command",),
    "azurefunctionactivity": ("method", "functionName"),
    "azuremlupdateresource": ("trainedModelName", "trainedModelLinkedServiceName", "trainedModelFilePath"),
    "copy": ("source", "sink"),
    "custom": ("command",),
    "databricksjob": ("jobId",),
    "databricksnotebook": ("notebookPath",),
    "databrickssparkjar": ("mainClassName",),
    "databrickssparkpython": ("pythonFile",),
    "datalakeanalyticsu-sql": ("scriptPath", "scriptLinkedService"),
    "delete": ("dataset",),
    "executedataflow": ("dataFlow",),
    "executepipeline": ("pipeline",),
    "executessispackage": ("packageLocation", "connectVia"),
    "executewranglingdataflow": ("dataFlow",),
    "fail": ("message", "errorCode"),
    "filter": ("items", "condition"),
    "foreach": ("items",),
    "getmetadata": ("dataset",),
    "hdinsightmapreduce": ("className", "jarFilePath"),
    "hdinsightspark": ("rootPath", "entryFilePath"),
    "hdinsightstreaming": ("mapper", "reducer", "input", "output", "filePaths"),
    "ifcondition": ("expression",),
    "lookup": ("source", "dataset"),
    "sparkjob": ("sparkJob",),
    "sqlserverstoredprocedure": ("storedProcedureName",),
    "switch": ("on",),
    "synapsenotebook": ("notebook",),
    "until": ("expression",),
    "validation": ("dataset",),
    "wait": ("waitTimeInSeconds",),
    "webactivity": ("method", "url"),
    "webhook": ("method", "url"),
}
_SETTINGS = "typeProperties"
_RANGES = {
    (_SETTINGS, "batchCount"): (1, 50),
    ("policy", "retryIntervalInSeconds"): (30, 86_400),
    ("policy", "retry"): (0, None),
}
_INTEGER = re.compile(r"-?[0-9]{1,18}")
_TIMESPAN = re.compile(r"(?:\d++\.)?\d\d?(?::(?:60|[0-5]?\d)){2}(?:\.\d++)?")
_HAS_OWN_TIMEOUT = ("until", "validation", "webhook")
_RETURNS = {
    **dict.fromkeys(("array", "createarray", "range", "split"), "an array"),
    **dict.fromkeys(("string", "formatdatetime", "utcnow", "join", "replace"), "text"),
}


def faults(pipeline: Subject) -> Iterator[Fault]:
    for activity in pipeline.active:
        for rule in (_missing, _ranges, _loop, _cases, _variable):
            yield from rule(pipeline, activity)


def variable_set_by(activity: Activity) -> str | None:
    """Returns the variable that a Set Variable or Append Variable changes. A pipeline's return value is none."""
    if activity.type not in ("setvariable", "appendvariable") or activity.setting("setSystemVariable"):
        return None
    return name if isinstance(name := literal(activity.setting("variableName")), str) else None


def _missing(pipeline: Subject, activity: Activity) -> Iterator[Fault]:
    if isinstance(setting(activity.body, _SETTINGS), Secret):
        return
    for name in _REQUIRED.get(activity.type, ()):
        if activity.setting(name) is None:
            hint = "Fill it in, or deactivate the activity until it is finished."
            text = "is missing, and this type of activity needs it"
            yield Fault(
                "missing-setting",
                pipeline.resource,
                activity,
                (_SETTINGS, name),
                text,
                hint,
                stops_release=(activity.type, name) != ("lookup", "source"),
            )


def _ranges(pipeline: Subject, activity: Activity) -> Iterator[Fault]:
    fault = partial(Fault, "out-of-range", pipeline.resource, activity)
    for steps, (least, most) in _RANGES.items():
        written = str(literal(setting(activity.body, *steps)))
        if _INTEGER.fullmatch(written) and (int(written) < least or (most and int(written) > most)):
            allowed = f"from {least} to {most:,}" if most else f"{least} or more"
            yield fault(steps, "is out of range", f"It must be {allowed}.")
    for holder in ("policy", _SETTINGS) if activity.type in _HAS_OWN_TIMEOUT else ("policy",):
        timeout = literal(setting(activity.body, holder, "timeout"))
        if timeout not in (None, "") and not _TIMESPAN.fullmatch(str(timeout).strip()):
            yield fault((holder, "timeout"), "is not in the form d.hh:mm:ss", "For 12 hours, write 0.12:00:00.")


def _loop(pipeline: Subject, activity: Activity) -> Iterator[Fault]:
    if activity.type in ("foreach", "until") and not activity.setting("activities"):
        steps, hint = (_SETTINGS, "activities"), "Put an activity in the loop, or remove the loop."
        yield Fault("empty-container", pipeline.resource, activity, steps, "is empty", hint)
    if activity.type == "foreach" and _plain_type(activity.setting("items")) == "text":
        yield _wrong_type(pipeline, activity, "items", "gives text, and a ForEach needs an array")


def _cases(pipeline: Subject, activity: Activity) -> Iterator[Fault]:
    cases = activity.setting("cases") or []
    if activity.type != "switch" or not isinstance(cases, list):
        return
    fault, steps = partial(Fault, "switch-cases", pipeline.resource, activity), (_SETTINGS, "cases")
    hint = f"A Switch has 1 to {MOST_CASES} cases, each with a value of its own."
    if not 1 <= len(cases) <= MOST_CASES:
        yield fault(steps, f"has {len(cases):,} cases", hint)
    seen = set()
    for index, case in enumerate(cases):
        value = setting(case, "value")
        if value in (None, ""):
            yield fault((*steps, index, "value"), "is empty", hint)
        elif isinstance(value, str) and value.lower() in seen:
            yield fault((*steps, index, "value"), "repeats an earlier case, if letter case is ignored", hint)
        seen.add(str(value).lower())


def _variable(pipeline: Subject, activity: Activity) -> Iterator[Fault]:
    if (name := variable_set_by(activity)) is None:
        return
    variables, steps = pipeline.variables, (_SETTINGS, "variableName")
    declared, given = variables.type_of(name), _plain_type(activity.setting("value"))
    if variables.lacks(name):
        text, hint = "names the variable {name}, which the pipeline does not declare", "Declare it, or fix the name."
        yield Fault("undefined-variable", pipeline.resource, activity, steps, text, hint, name, variables.names)
    elif activity.type == "appendvariable":
        if declared not in ("array", ""):
            text, hint = "names the variable {name}, which is not an array", "Make it an Array, or use Set Variable."
            yield Fault("append-to-scalar", pipeline.resource, activity, steps, text, hint, name)
    elif (declared, given) == ("array", "text") or (given == "an array" and declared not in ("array", "")):
        yield _wrong_type(pipeline, activity, "value", f"gives {given}, and the variable has another type")


def _plain_type(value: Json) -> str | None:
    """Returns "text" or "an array", if the value is plainly one of them."""
    value = value.get("value") if isinstance(value, dict) else value
    if not isinstance(value, str):
        return "an array" if isinstance(value, list) else None
    parsed = parse(value)
    if not parsed.is_whole:
        return "text"
    call = parsed.expressions[0] if parsed.expressions else None
    return _RETURNS.get(call.function) if isinstance(call, Call) and not call.accesses else None


def _wrong_type(pipeline: Subject, activity: Activity, name: str, text: str) -> Fault:
    hint = "The activity fails when it runs. Note that @{...} always gives text, while @... keeps its type."
    return Fault("wrong-type", pipeline.resource, activity, (_SETTINGS, name), text, hint, refuses=False)
