"""What Studio changes in a body between the Git file and the template, apart from parameters and secrets.

Studio loads each file into its editor and writes it out again. The tables hold what real publishes show of that.
"""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from typing import NamedTuple, TypeAlias

from armdeploy.adf import kinds
from armdeploy.adf.activities import activities_in
from armdeploy.adf.resources import Key, key_of
from armdeploy.core.jsonvalues import Json, dig
from armdeploy.sources.export.reading import ResourceFile

Files: TypeAlias = Mapping[Key, ResourceFile]

SETTINGS = "typeProperties"
SHORTEST_RETRY_INTERVAL = 30


class Default(NamedTuple):
    """A value that is added where its key is absent."""

    types: tuple[str, ...]
    """The values of `type` that it is for. Empty means all."""
    path: str
    """The objects on the way must exist. `[]` stands for each item of a list."""
    value: Json
    when: Callable[[Json], object] = lambda _: True
    """Given the whole body or activity."""


def _setting(body: Json, *steps: str) -> Json:
    return dig(body, SETTINGS, *steps)


_ALL = ()
_WEB = ("WebActivity", "AzureFunctionActivity")
_FLOWS = ("ExecuteDataFlow", "ExecuteWranglingDataflow")
_RECURSIVE_STORES = ("AzureBlobStorageReadSettings", "AzureBlobFSReadSettings", "AzureFileStorageReadSettings")

_ACTIVITY_DEFAULTS = (
    Default(_ALL, "dependsOn", []),
    Default(_ALL, "userProperties", []),
    Default(("ExecutePipeline",), "typeProperties.parameters", {}),
    Default(("ExecutePipeline",), "policy", {"secureInput": False}),
    Default(("SetVariable", "WebHook"), "policy", {"secureOutput": False, "secureInput": False}),
    Default((*_WEB, "WebHook"), "typeProperties.headers", {}),
    Default(_WEB, "typeProperties.body", {}, lambda body: _setting(body, "method") == "POST"),
    Default(_FLOWS, "typeProperties.staging", {}),
    Default(_FLOWS, "typeProperties.dataflow.datasetParameters", {}),
    Default(("ExecuteDataFlow",), "typeProperties.dataflow.parameters", {}),
    Default(("ExecuteSSISPackage",), "typeProperties.projectConnectionManagers", {}),
    Default(("ExecuteSSISPackage",), "typeProperties.packageConnectionManagers", {}),
    Default(
        ("GetMetadata",),
        "typeProperties.storeSettings.recursive",
        True,
        lambda body: _setting(body, "storeSettings", "type") in _RECURSIVE_STORES,
    ),
    Default(
        ("Copy",),
        "typeProperties.sink.copyCommandSettings",
        {},
        lambda body: _setting(body, "sink", "allowCopyCommand") is True,
    ),
)

_ANNOTATIONS = Default(_ALL, "annotations", [])
_EMPTY_SETTINGS = Default(_ALL, SETTINGS, {})

_DEFAULTS = {
    kinds.PIPELINES: (_ANNOTATIONS, Default(_ALL, "policy", {}), Default(_ALL, "policy.elapsedTimeMetric", {})),
    kinds.DATASETS: (_ANNOTATIONS, _EMPTY_SETTINGS, Default(("Json",), "schema", {})),
    kinds.RUNTIMES: (_EMPTY_SETTINGS,),
    kinds.CREDENTIALS: (_EMPTY_SETTINGS,),
    kinds.DATAFLOWS: (Default(_ALL, "typeProperties.transformations.[].flowlet.parameters", {}),),
    kinds.TRIGGERS: (
        _ANNOTATIONS,
        Default(_ALL, "pipelines", [], lambda b: "pipeline" not in b and b.get("type") != "TumblingWindowTrigger"),
        Default(_ALL, "pipelines.[].parameters", {}),
        Default(_ALL, "pipeline.parameters", {}),
    ),
    kinds.LINKED_SERVICES: (
        _ANNOTATIONS,
        Default(("AzureFunction",), "typeProperties.authentication", "Anonymous"),
        Default(
            ("AzureDatabricks",),
            "typeProperties.clusterOption",
            "Fixed",
            lambda body: _setting(body, "newClusterNumOfWorker") is not None,
        ),
        Default(("AmazonS3",), "typeProperties.authenticationType", "AccessKey"),
        Default(("Snowflake",), "typeProperties.authenticationType", "Basic"),
        Default(("Lakehouse", "Warehouse"), "typeProperties.authenticationType", "ServicePrincipal"),
    ),
}

_DROPPED: dict[str, tuple[str, Json]] = {
    kinds.NETWORKS: ("preventDataExfiltration", False),
    kinds.LINKED_SERVICES: ("typeProperties.language", ""),
}
"""A property that is left out when it has this value."""

# Under typeProperties, these are the places where text with an @ becomes an Expression object.
_DATASET_EXPRESSIONS = (
    *("location.*", "schema", "table", "tableName", "entityName", "range", "fileName", "folderPath"),
    *("sheetName", "relativeUrl"),
)
_ACTIVITY_EXPRESSIONS = (
    *("source.sqlReaderQuery", "source.query", "scripts.[].text", "baseParameters.*"),
    *("source.storeSettings.wildcardFileName", "source.storeSettings.wildcardFolderPath"),
    "storedProcedureParameters.*.value",
)
_DATABRICKS_EXPRESSIONS = ("accessToken.secretName",)

_WITH_ARGUMENTS = {"DatasetReference": kinds.DATASETS, "LinkedServiceReference": kinds.LINKED_SERVICES}


def normalize_body(resource: ResourceFile, references: list[dict[str, Json]], files: Files) -> list[dict[str, Json]]:
    """Changes a body in place. Takes the objects in it that have a referenceName, and returns those that remain."""
    body, kind = resource.properties, resource.kind.type
    _add_defaults(body, _DEFAULTS.get(kind, ()))
    if kind in _DROPPED:
        path, value = _DROPPED[kind]
        for holder, key in _places(body, path):
            if key in holder and holder[key] == value:
                del holder[key]
    if kind == kinds.PIPELINES:
        for activity in list(activities_in(body)):
            _normalize_activity(activity.body, files)
    elif kind == kinds.DATASETS:
        _wrap_expressions(body, _DATASET_EXPRESSIONS)
    elif kind == kinds.LINKED_SERVICES and body.get("type") == "AzureDatabricks":
        _wrap_expressions(body, _DATABRICKS_EXPRESSIONS)
    elif kind == kinds.TRIGGERS and isinstance(body.get("pipelines"), list):
        body["pipelines"] = [run for run, pipeline in runs_of(resource, files) if pipeline]
    for reference in references if kind == kinds.PIPELINES else ():
        if reference.get("type") == "DatasetReference":
            reference.setdefault("parameters", {})
    changed = [_keep_declared(caller, target) for caller, target in callers_in(resource, references, files)]
    # A reference goes with the argument or the trigger's entry that held it.
    return reference_objects(body) if any(changed) or kind == kinds.TRIGGERS else references


def reference_objects(body: Json) -> list[dict[str, Json]]:
    found, pending = [], [body]
    while pending:
        value = pending.pop()
        if type(value) is dict:
            if "referenceName" in value:
                found.append(value)
            value = value.values()
        # Most objects are tiny, and for those a comprehension costs more than a loop.
        for child in value:
            if type(child) is dict or type(child) is list:
                pending.append(child)
    return found


def _target(files: Files, kind: str, reference: Json) -> ResourceFile | None:
    name = dig(reference, "referenceName")
    return files.get(key_of(kind, name)) if isinstance(name, str) else None


def _places(body: Json, path: str) -> Iterator[tuple[dict[str, Json], str]]:
    """Yields each object that the path leads to, with the last key, which the object may lack."""
    *steps, last = path.split(".")
    holders = [body]
    for step in steps:
        holders = [child for holder in holders for child in _children(holder, step)]
    for holder in holders:
        if isinstance(holder, dict):
            yield from ((holder, key) for key in (list(holder) if last == "*" else [last]))


def _children(value: Json, step: str) -> list[Json]:
    if step == "[]":
        return value if isinstance(value, list) else []
    if not isinstance(value, dict):
        return []
    return list(value.values()) if step == "*" else [value[step]] if step in value else []


def _add_defaults(body: dict[str, Json], defaults: tuple[Default, ...]) -> None:
    for default in defaults:
        if (not default.types or body.get("type") in default.types) and default.when(body):
            for holder, key in _places(body, default.path):
                if holder.get(key) is None:
                    holder[key] = deepcopy(default.value)


def _wrap_expressions(body: dict[str, Json], paths: tuple[str, ...]) -> None:
    settings = body.get(SETTINGS)
    for path in paths if isinstance(settings, dict) else ():
        for holder, key in _places(settings, path) if path.partition(".")[0] in body[SETTINGS] else ():
            text = holder.get(key)
            if isinstance(text, str) and (text.startswith("@") or "@{" in text) and holder.get("type") != "Expression":
                holder[key] = {"value": text, "type": "Expression"}


def _normalize_activity(activity: dict[str, Json], files: Files) -> None:
    _add_defaults(activity, _ACTIVITY_DEFAULTS)
    _wrap_expressions(activity, _ACTIVITY_EXPRESSIONS)
    if retries_too_soon(activity):
        activity["policy"]["retryIntervalInSeconds"] = SHORTEST_RETRY_INTERVAL
    arguments = _setting(activity, "dataflow", "datasetParameters")
    if activity.get("type") in _FLOWS and isinstance(arguments, dict):
        flow = _target(files, kinds.DATAFLOWS, _setting(activity, "dataflow"))
        ends = [
            *_places(flow and flow.properties, "typeProperties.sources.[].name"),
            *_places(flow and flow.properties, "typeProperties.sinks.[].name"),
            *_places(activity, "typeProperties.queries.[].dataflowSinks.[].name"),
        ]
        for end, key in ends:
            if isinstance(end.get(key), str):
                arguments.setdefault(end[key], {})


def retries_too_soon(activity: dict[str, Json]) -> bool:
    interval = dig(activity, "policy", "retryIntervalInSeconds")
    return type(interval) is int and interval < SHORTEST_RETRY_INTERVAL


def runs_of(resource: ResourceFile, files: Files) -> list[tuple[Json, ResourceFile | None]]:
    """Returns each entry of a trigger's `pipelines`, with its pipeline if that has a file."""
    runs = _children(resource.properties.get("pipelines"), "[]") if resource.kind.type == kinds.TRIGGERS else []
    return [(run, _target(files, kinds.PIPELINES, dig(run, "pipelineReference"))) for run in runs]


def callers_in(
    resource: ResourceFile, references: list[dict[str, Json]], files: Files
) -> list[tuple[Json, ResourceFile]]:
    """Returns the objects whose `parameters` Studio holds against a declaration, each with the declaring resource."""
    found = runs_of(resource, files) + [
        (each, _target(files, kind, each))
        for each in references
        if each.get("parameters") and (kind := _WITH_ARGUMENTS.get(str(each.get("type"))))
    ]
    return [(caller, target) for caller, target in found if target and isinstance(caller.get("parameters"), dict)]


def _keep_declared(caller: Json, target: ResourceFile) -> bool:
    """Drops the arguments that the target does not declare, and gives the others its spelling. True if any changed."""
    arguments, declared = caller["parameters"], set(target.parameter_names)
    if arguments.keys() <= declared:
        return False
    spellings = {name.lower(): name for name in target.parameter_names}
    respelt = {spellings[name.lower()]: value for name, value in arguments.items() if name.lower() in spellings}
    caller["parameters"] = respelt | {name: value for name, value in arguments.items() if name in declared}
    return True
