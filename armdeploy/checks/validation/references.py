"""Rules on what a resource refers to: that it exists, and that it gets the arguments that it needs."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from armdeploy.adf.activities import Activity, setting
from armdeploy.adf.expressions import Reference, Steps, key_referred_to
from armdeploy.adf.graph import active_references
from armdeploy.adf.kinds import DATAFLOWS, DATASETS, LINKED_SERVICES, PIPELINES
from armdeploy.adf.resources import DEFAULT_RUNTIME, Key, Resource
from armdeploy.checks.validation.data_flows import ends_of
from armdeploy.checks.validation.model import Fault, Subject, ValidatedFactory
from armdeploy.checks.validation.reads import parameter_read
from armdeploy.core.jsonvalues import Json, dig, lower_keys

MISSING_REFERENCE = "missing-reference"

_ARGUMENTS_FOR = {
    "dataset": "datasetParameters",
    "linkedService": "linkedServiceParameters",
    "schemaLinkedService": "linkedServiceParameters",
}
"""What a data flow's source or sink may refer to, and where the activity passes its arguments."""


class _Use(NamedTuple):
    """One use of a resource that may have parameters."""

    activity: Activity | None
    steps: Steps
    key: Key
    arguments: Json


def missing(resource: Resource, factory: ValidatedFactory, exists: Callable[[Key], bool], hint: str) -> Iterator[Fault]:
    absent = {key for key in resource.references if key != DEFAULT_RUNTIME and not exists(key)}
    # An action group need not be in the source, so only Azure can say that one is missing.
    if not absent or not resource.kind.in_factory:
        return
    places: dict[Key, list[tuple[Activity | None, Steps]]] = {}
    for each in Subject(resource).references:
        places.setdefault(each.key, []).append((each.activity, each.steps))
    for steps, key in _used_by_ends(resource):
        places.setdefault(key, []).append((None, steps))
    for key, name in active_references(resource).items():
        for activity, steps in places.get(key, [(None, ())]) if key in absent else ():
            text = f"refers to {key.type}/{name}, which does not exist"
            yield Fault(MISSING_REFERENCE, resource, activity, steps, text, hint, name, factory.names_of(key.type))


def arguments(subject: Subject, factory: ValidatedFactory) -> Iterator[Fault]:
    resource = subject.resource
    for use in (use for each in subject.references for use in _uses(each, subject, factory)):
        passed = use.arguments or {}
        if use.key not in factory.resources or not isinstance(passed, dict) or passed.get("type") == "Expression":
            continue
        callee = factory.resources[use.key]
        if not passed and not setting(callee.properties, "parameters"):
            continue
        declared = factory.parameters_of(use.key)
        for name in filter(declared.lacks, passed):
            text = f"passes {{name}}, which {callee.label} does not declare"
            hint = "The value is not used. Remove it, or fix the name."
            place = resource, use.activity, (*use.steps, name)
            yield Fault("unknown-argument", *place, text, hint, name, declared.names, refuses=False)
        given = lower_keys(passed)
        unset = [name for name in declared.names if declared.has_no_default(name) and name.lower() not in given]
        # A pipeline's parameter without a default is the usual way to write an optional one.
        for name in unset if callee.type != PIPELINES else ():
            if name.lower() in _parameters_read(factory.subject(use.key)):
                text = f"lacks {{name}}, which {callee.label} reads and has no default for"
                hint = "Pass it, or give the parameter a default value."
                is_used = resource.type == PIPELINES or resource.key in factory.used_by_pipelines
                yield Fault("missing-argument", resource, use.activity, use.steps, text, hint, name, refuses=is_used)


def parameters_not_passed(caller: Resource, pipeline: Resource) -> set[str]:
    """Names the parameters that the pipeline reads, and that the caller leaves out of a call."""
    calling, called = Subject(caller), Subject(pipeline)
    read = _parameters_read(called)
    given = [_use_of_pipeline(each, calling).arguments for each in calling.references if each.key == pipeline.key]
    names = (name for name in called.parameters.names if name.lower() in read)
    return {name for name in names if any(name.lower() not in lower_keys(each) for each in given)}


def _parameters_read(subject: Subject) -> set[str]:
    return {parameter_read(subject, call).lower() for each in subject.expressions for call in each.parsed.calls}


def _uses(reference: Reference, subject: Subject, factory: ValidatedFactory) -> Iterator[_Use]:
    activity, steps, body, key = reference
    if key.type in (DATASETS, LINKED_SERVICES):
        yield _Use(activity, (*steps, "parameters"), key, setting(body, "parameters"))
    elif key.type == PIPELINES:
        yield _use_of_pipeline(reference, subject)
    elif key.type == DATAFLOWS and key in factory.resources and activity and activity.type == "executedataflow":
        yield from _uses_in_data_flow(reference, factory.resources[key])


def _use_of_pipeline(reference: Reference, subject: Subject) -> _Use:
    """These arguments stand beside the reference, not in it."""
    activity, steps, _, key = reference
    holder = dig(activity.body if activity else subject.resource.properties, *steps[:-1])
    return _Use(activity, (*steps[:-1], "parameters"), key, setting(holder, "parameters"))


def _uses_in_data_flow(reference: Reference, flow: Resource) -> Iterator[_Use]:
    """A data flow's datasets and linked services get their arguments from the activity, by source or sink."""
    for steps, key in _used_by_ends(flow):
        end, part = dig(flow.properties, *steps[:-1]), str(steps[-1])
        name, holder = str(setting(end, "name")), _ARGUMENTS_FOR[part]
        passed = setting(reference.body, holder) or {}
        given = setting(passed, name) or {}
        if part != "dataset" and _ARGUMENTS_FOR.keys() & (given if isinstance(given, dict) else ()):
            # Studio keeps the arguments of an end's linked services apart.
            given = setting(given, part) or {}
        own = setting(end, part, "parameters") or {}
        if all(isinstance(each, dict) for each in (passed, given, own)):
            yield _Use(reference.activity, (*reference.steps, holder, name), key, own | given)


def _used_by_ends(flow: Resource) -> Iterator[tuple[Steps, Key]]:
    for steps, end in ends_of(flow):
        for part in _ARGUMENTS_FOR:
            used = setting(end, part)
            if isinstance(used, dict) and (key := key_referred_to([part], used)):
                yield (*steps, part), key
