"""Rules on what an expression reads: parameters, variables, the loop's item and the output of activities."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

from armdeploy.adf.activities import Activity, setting
from armdeploy.adf.expression_parser import Call
from armdeploy.adf.expressions import Expression
from armdeploy.adf.kinds import DATASETS, LINKED_SERVICES, PIPELINES
from armdeploy.checks.validation.dependencies import plain_name
from armdeploy.checks.validation.language import fault_in
from armdeploy.checks.validation.model import Fault, Subject, ValidatedFactory, literal
from armdeploy.checks.validation.settings import variable_set_by

UNDEFINED_GLOBAL = "undefined-global"

_LOOKUP_FIELDS = ("value", "count", "firstrow")
_OWN_FUNCTION = {DATASETS: "dataset", LINKED_SERVICES: "linkedservice"}
_SYSTEM_VARIABLES = (
    *("DataFactory", "Pipeline", "RunId", "GroupId", "parameters", "globalParameters"),
    *("TriggerType", "TriggerId", "TriggerName", "TriggerTime", "TriggerEvent"),
    *("TriggeredByPipeline", "TriggeredByPipelineName", "TriggeredByPipelineRunId"),
)
_SYSTEM_NAMES = {name.lower() for name in _SYSTEM_VARIABLES}
# Get Metadata may give itemName unasked.
_METADATA = ("itemtype", "size", "created", "lastmodified", "childitems", "contentmd5", "structure", "columncount")


def faults(subject: Subject) -> Iterator[Fault]:
    reads = _Reads(subject)
    for expression in subject.expressions:
        for call in () if expression.parsed.error else expression.parsed.calls:
            if (name := parameter_read(subject, call)) and subject.parameters.lacks(name):
                text = f"reads the parameter {{name}}, which the {subject.resource.kind.noun} does not declare"
                hint, names = "Declare it, or fix the name.", subject.parameters.names
                yield fault_in(subject, expression, "undefined-parameter", text, hint, name, names)
            if expression.activity and (rule := _RULES.get(call.function)):
                yield from rule(reads, expression.activity, expression, call)


def undefined_globals(subject: Subject, factory: ValidatedFactory) -> Iterator[Fault]:
    is_judged = subject.resource.type == PIPELINES and factory.global_names is not None
    for expression in subject.expressions if is_judged else ():
        for call in () if expression.parsed.error else expression.parsed.calls:
            is_global = call.function == "pipeline" and call.key(0).lower() == "globalparameters"
            if is_global and (name := call.required_key(1)) and factory.lacks_global(name):
                text = "reads the global parameter {name}, which the factory will not have"
                hint = "Fix the name, add it in dev, or set it under `global_parameters`."
                fault = fault_in(subject, expression, UNDEFINED_GLOBAL, text, hint, name, factory.global_names or ())
                # With none at all, they are usually set by other means, after the first release.
                yield replace(fault, stops_release=bool(factory.global_names))


def parameter_read(subject: Subject, call: Call) -> str:
    """Returns the name of the resource's own parameter that the call needs, or ""."""
    if subject.resource.type == PIPELINES:
        return call.required_key(1) if call.function == "pipeline" and call.key(0).lower() == "parameters" else ""
    return call.required_key(0) if call.function == _OWN_FUNCTION.get(subject.resource.type) else ""


class _Reads:
    """The rules for the expressions of one pipeline."""

    def __init__(self, pipeline: Subject) -> None:
        self._pipeline, self._fault = pipeline, partial(fault_in, pipeline)

    def system_variable(self, _: Activity, expression: Expression, call: Call) -> Iterator[Fault]:
        if (name := call.required_key(0)) and name.lower() not in _SYSTEM_NAMES:
            text = "reads {name} from pipeline(), which has no such system variable"
            hint = "A parameter is read as pipeline().parameters.NAME."
            names = [*_SYSTEM_VARIABLES, *(f"parameters.{each}" for each in self._pipeline.parameters.names)]
            yield self._fault(expression, "unknown-system-variable", text, hint, name, names)

    def variable(self, reader: Activity, expression: Expression, call: Call) -> Iterator[Fault]:
        if (name := call.argument(0)) is None:
            return
        variables = self._pipeline.variables
        if variables.lacks(name):
            text = "reads the variable {name}, which the pipeline does not declare"
            hint = "Declare it, or fix the name."
            yield self._fault(expression, "undefined-variable", text, hint, name, variables.names)
        elif name.lower() == (variable_set_by(reader) or "").lower() and _is_in(expression, "value"):
            text = "reads {name}, the variable that this activity changes"
            hint = "Set a second variable first, and copy that back in the next activity."
            yield self._fault(expression, "self-reference", text, hint, name)

    def item(self, reader: Activity, expression: Expression, _: Call) -> Iterator[Fault]:
        is_filtering = reader.type == "filter" and _is_in(expression, "condition")
        if not is_filtering and not any(each.type == "foreach" for each in reader.containers):
            hint = "item() has a value only inside a ForEach, and in the condition of a Filter."
            yield self._fault(expression, "item-outside-loop", "reads item(), but no ForEach is around it", hint)

    def activity(self, reader: Activity, expression: Expression, call: Call) -> Iterator[Fault]:
        if (name := call.argument(0)) is None:
            return
        dependencies = self._pipeline.dependencies
        sources = dependencies.named(name)
        if not sources:
            text, hint = "reads the activity {name}, which the pipeline does not have", "Fix the name."
            names = (each.name or "" for each in self._pipeline.activities)
            yield self._fault(expression, "unknown-activity", text, hint, name, names)
        elif len(sources) > 1:
            # That is a fault already, and which one is meant cannot be told.
            return
        elif not (dependencies.is_upstream(sources[0], reader) or _is_polled(sources[0], reader, expression)):
            text = "reads the activity {name}, but does not wait for it"
            hint = "Add a dependency on that activity, or on one that comes after it."
            yield self._fault(expression, "not-upstream", text, hint, name)
        elif call.key(0).lower() == "output" and call.required_key(1) and not self._is_tested(name, call.key(1)):
            yield from self._output(reader, expression, call, sources[0])

    def _output(self, reader: Activity, expression: Expression, call: Call, source: Activity) -> Iterator[Fault]:
        field, name = call.key(1).lower(), call.argument(0) or ""
        if not source.is_active:
            outcome = str(setting(source.body, "onInactiveMarkAs") or "succeeded").lower()
            if not self._pipeline.dependencies.rules_out(source, outcome, reader):
                text = "reads the output of {name}, which is deactivated"
                hint = "A deactivated activity has no output, so the run fails here. Deactivate both, or read with ?."
                yield self._fault(expression, "inactive-output", text, hint, name, refuses=False)
        elif source.type == "lookup":
            written = source.setting("firstRowOnly")
            first_only = "true" if written is None else str(literal(written)).lower()
            if (first_only, field) in (("true", "value"), ("true", "count"), ("false", "firstrow")):
                text = f"reads output.{call.key(1)} of the Lookup {{name}}, whose firstRowOnly is {first_only}"
                hint = "With First row only, read output.firstRow. Without it, read output.value or output.count."
                yield self._fault(expression, "lookup-shape", text, hint, name)
        elif source.type == "getmetadata" and field in (*_METADATA, "exists"):
            listed = source.setting("fieldList") or []
            asked = {str(literal(each)).lower() for each in listed} if isinstance(listed, list) else {"none"}
            if not asked & {field, "none"}:
                text = f"reads output.{call.key(1)} of {{name}}, whose fieldList does not ask for it"
                hint = "Get Metadata returns only the fields in its list. Add this one."
                yield self._fault(expression, "metadata-field", text, hint, name, refuses=False)

    def _is_tested(self, activity: str, field: str) -> bool:
        """Whether the pipeline asks if the output has that field, or a Lookup's other shape, and so may read it."""
        fields = _LOOKUP_FIELDS if field.lower() in _LOOKUP_FIELDS else (field.lower(),)
        sought = self._sought.get(plain_name(activity), ())
        return any(text is None or any(each in text.lower() for each in fields) for text in sought)

    @cached_property
    def _sought(self) -> dict[str, set[str | None]]:
        """What contains() looks for in the output of each activity. None stands for something computed."""
        found: dict[str, set[str | None]] = {}
        for call in (call for each in self._pipeline.expressions for call in each.parsed.calls):
            tested = call.arguments[0] if call.function == "contains" and call.arguments else None
            while isinstance(tested, Call) and tested.function != "activity" and tested.arguments:
                tested = tested.arguments[0]
            if isinstance(tested, Call) and len(tested.accesses) < 2:
                found.setdefault(plain_name(tested.argument(0) or ""), set()).add(call.argument(1))
        return found


_RULES = {
    "pipeline": _Reads.system_variable,
    "variables": _Reads.variable,
    "item": _Reads.item,
    "activity": _Reads.activity,
}


def _is_in(expression: Expression, name: str) -> bool:
    return [str(step).lower() for step in expression.steps[:2]] == ["typeproperties", name]


def _is_polled(source: Activity, reader: Activity, expression: Expression) -> bool:
    """Whether this is the condition of an Until, which may read the activities inside it."""
    is_inside = any(each.path == reader.path for each in source.containers)
    return is_inside and reader.type == "until" and _is_in(expression, "expression")
