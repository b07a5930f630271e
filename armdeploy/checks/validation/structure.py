"""Rules on how the activities of a pipeline are put together."""

from collections.abc import Iterator

from armdeploy.checks.validation.dependencies import plain_name
from armdeploy.checks.validation.model import Fault, Subject
from armdeploy.core.problems import some_of

MOST_ACTIVITIES = 120

_NOUNS = {
    "foreach": "a ForEach",
    "until": "an Until",
    "ifcondition": "an If Condition",
    "switch": "a Switch",
    "validation": "a Validation",
}
_ANY_CONTAINER = ("foreach", "until", "ifcondition", "switch")
# For each type of activity, the containers that it cannot be in.
_ILLEGAL = {
    "foreach": _ANY_CONTAINER,
    "until": _ANY_CONTAINER,
    "ifcondition": ("ifcondition", "switch"),
    "switch": ("switch",),
    "validation": ("ifcondition", "switch", "until"),
}
# Microsoft's documentation forbids these too, but Studio publishes them.
_UNSUPPORTED = {"switch": ("ifcondition",), "validation": ("foreach",)}
_MOVE_OUT = "Move it to a pipeline of its own, and call that with Execute Pipeline."


def faults(pipeline: Subject) -> Iterator[Fault]:
    yield from _size(pipeline)
    yield from _duplicates(pipeline)
    yield from _nesting(pipeline)
    yield from _dependencies(pipeline)


def _size(pipeline: Subject) -> Iterator[Fault]:
    if (count := len(pipeline.activities)) > MOST_ACTIVITIES:
        text = f"has {count:,} activities, inner ones included, and Data Factory takes {MOST_ACTIVITIES}"
        yield Fault("too-many-activities", pipeline.resource, None, (), text, "Split it into several pipelines.")
    elif not count:
        hint = "Studio does not publish a pipeline like this. Finish it or delete it."
        yield Fault("empty-pipeline", pipeline.resource, None, (), "has no activity", hint, refuses=False)


def _duplicates(pipeline: Subject) -> Iterator[Fault]:
    for _, *repeats in pipeline.dependencies.by_name.values():
        for each in repeats:
            hint = "Rename one. A name is unique in the whole pipeline, whatever its case."
            yield Fault("duplicate-activity", pipeline.resource, each, ("name",), "is used by another activity", hint)


def _nesting(pipeline: Subject) -> Iterator[Fault]:
    for activity in pipeline.activities:
        for code, table in (("illegal-nesting", _ILLEGAL), ("unsupported-nesting", _UNSUPPORTED)):
            if around := [each for each in activity.containers if each.type in table.get(activity.type, ())]:
                refuses = table is _ILLEGAL
                verdict = "Data Factory cannot run" if refuses else "Microsoft does not support"
                text = f"is {_NOUNS[activity.type]} inside {_NOUNS[around[-1].type]}, which {verdict}"
                yield Fault(code, pipeline.resource, activity, (), text, _MOVE_OUT, refuses=refuses)
                break


def _dependencies(pipeline: Subject) -> Iterator[Fault]:
    resource, dependencies = pipeline.resource, pipeline.dependencies
    for activity, index, name in dependencies.dangling:
        is_elsewhere = plain_name(name) in dependencies.by_name
        siblings = dependencies.siblings[activity.path[:-1]].values()
        yield Fault(
            "dangling-dependency",
            resource,
            activity,
            ("dependsOn", index, "activity"),
            f"names {{name}}, which {'is not beside it' if is_elsewhere else 'the pipeline does not have'}",
            "An activity can wait only for one in the same container and branch.",
            name,
            () if is_elsewhere else (each.name or "" for each in siblings),
        )
    if cycle := dependencies.cycle:
        first, *others = sorted(cycle, key=lambda each: plain_name(each.name or ""))
        through = f", through {some_of(repr(each.name) for each in others)}" if others else ""
        text = f"makes it wait for itself{through}"
        yield Fault("dependency-cycle", resource, first, ("dependsOn",), text, "Remove one of these dependencies.")
    for activity in dependencies.never_started():
        if activity.is_active:
            text = "asks for outcomes that exclude each other, so the activity never runs"
            hint = (
                "An activity waits for all of its dependencies, not for any one. "
                "To handle a failure anywhere in a chain, depend on its last activity with Failed and Skipped."
            )
            yield Fault("never-runs", resource, activity, ("dependsOn",), text, hint, refuses=False)
