"""Guards against a selection that misses what it was meant for, or that takes only half of a change."""

from collections.abc import Callable, Collection, Iterator

from armdeploy.adf.graph import active_references, pipelines_of
from armdeploy.adf.kinds import PIPELINES, TRIGGERS
from armdeploy.adf.resources import Key, Resource, Resources
from armdeploy.checks.validation.references import parameters_not_passed
from armdeploy.config.rules import any_matches
from armdeploy.core.problems import Location, Problem, some_of
from armdeploy.core.shell import quote
from armdeploy.core.similarity import did_you_mean
from armdeploy.plan.model import Plan
from armdeploy.plan.schedules import pipelines_reached


def unmatched_patterns(plan: Plan) -> Iterator[Problem]:
    if plan.selected is None:
        return
    resources = (*plan.desired.resources.values(), *plan.scope.ignored.values(), *plan.live.resources.values())
    for option, pattern in plan.rules.selection.options:
        if not any(any_matches([pattern], each) for each in resources):
            names = {each.label for each in resources} | {f"@{each.folder}" for each in resources if each.folder}
            hint = (
                f"{did_you_mean(pattern, sorted(names))}Write type/name or @folder, and one pattern for each {option}."
            )
            message = f"'{pattern}' matches nothing in the source or the factory."
            yield Problem("selection", message, hint, Location(option))


def lost_schedule(plan: Plan) -> Iterator[Problem]:
    """Refuses to end a schedule that the whole release would keep."""
    if plan.selected is None:
        return
    whole, held = plan.selected.whole, plan.selected.held_back
    for each in whole.moved_work:
        old, new = each.old.trigger, each.new.trigger
        is_ending = old.key not in plan.scope.unselected and plan.runs_before(old.key)
        if is_ending and new.key in held and (old.key in plan.wanted or not plan.runs_afterwards(old.key)):
            message = f"{old.label} would no longer run {each.old.pipeline_name}, and {new.label} is held back."
            yield _problem("lost-schedule", message, old.label, new.label)
    before = _scheduled(plan.live.resources, plan.runs_before)
    lost = (before & _scheduled(whole.afterwards, whole.runs_afterwards)) - _scheduled(
        plan.afterwards, plan.runs_afterwards
    )
    for key in sorted(lost & whole.afterwards.keys()):
        label = whole.afterwards[key].label
        message = (
            f"A running trigger reaches {label} now, and would after the whole release. After this one, none does."
        )
        yield _problem("lost-schedule", message, label)


def double_schedule(plan: Plan) -> Iterator[Problem]:
    """Refuses to begin a schedule while the end of the one that it replaces is held back."""
    if plan.selected is None:
        return
    whole, held = plan.selected.whole, plan.selected.held_back
    leaving = {each.key for each in plan.of("update", "delete")}
    for each in whole.moved_work:
        old, new = each.old.trigger, each.new.trigger
        is_beginning = new.key in plan.trigger_changes and new.key not in plan.scope.unselected
        runs_on = old.key in held and plan.runs_afterwards(old.key)
        if runs_on and is_beginning and plan.runs_afterwards(new.key):
            message = f"{new.label} would run {each.new.pipeline_name} beside {old.label}, whose change is held back."
            yield _problem("new-schedule", message, new.label, old.label)
        starts_later = new.key in held and new.running and plan.is_new(new.key) and not plan.rules.state_for(new)
        if starts_later and old.key in leaving and not plan.runs_before(old.key):
            message = f"This factory keeps {old.label} stopped. Without it, the next release would start {new.label}."
            yield _problem("new-schedule", message, new.label, old.label)
    doubled = _run_both_ways(plan.afterwards, plan.runs_afterwards)
    doubled -= _run_both_ways(plan.live.resources, plan.runs_before)
    for key in sorted((doubled - _run_both_ways(whole.afterwards, whole.runs_afterwards)) & plan.afterwards.keys()):
        label = plan.afterwards[key].label
        message = f"{label} would run from a trigger, and from another pipeline too. The whole release keeps only one."
        yield _problem("new-schedule", message, label)


def missing_argument(plan: Plan) -> Iterator[Problem]:
    """Refuses to leave a pipeline without a value that it lacks neither now nor after the whole release."""
    if plan.selected is None:
        return
    for caller, pipeline, waiting in _parted_calls(plan, plan.selected.held_back):
        names = parameters_not_passed(caller, pipeline)
        for other in (plan.live.resources, plan.selected.whole.afterwards):
            if names and caller.key in other and pipeline.key in other:
                names -= parameters_not_passed(other[caller.key], other[pipeline.key])
        if names:
            message = (
                f"{pipeline.label} would read the parameter {some_of(sorted(names))}, which {caller.label} "
                f"would not pass. The change to {waiting.label} is held back."
            )
            only, allow = quote(waiting.label), quote(f"missing-argument:{caller.label}")
            hint = f"Select that too, as with --only {only}. If this is intended, pass --allow {allow}."
            yield Problem("missing-argument", message, hint, subjects=(caller.label, pipeline.label))


def _parted_calls(plan: Plan, held: Collection[Key]) -> Iterator[tuple[Resource, Resource, Resource]]:
    """Yields each caller and pipeline of which one is written and one is held back, and the one that is held back."""
    now, written = plan.afterwards, {each.key for each in plan.of("create", "update")}
    for caller in sorted(written.union(held) & now.keys()):
        if caller.type == PIPELINES or (caller.type == TRIGGERS and plan.runs_afterwards(caller)):
            other_half = held if caller in written else written
            for key in sorted(now[caller].references):
                if key.type == PIPELINES and key in other_half and key in now:
                    yield now[caller], now[key], now[key if caller in written else caller]


def _scheduled(resources: Resources, runs: Callable[[Key], bool]) -> set[Key]:
    return pipelines_reached(_run_directly(resources, runs), resources)


def _run_directly(resources: Resources, runs: Callable[[Key], bool]) -> set[Key]:
    running = (each for key, each in resources.items() if key.type == TRIGGERS and runs(key))
    return {pipeline for each in running for pipeline in pipelines_of(each)}


def _run_both_ways(resources: Resources, runs: Callable[[Key], bool]) -> set[Key]:
    """Returns the pipelines that a running trigger starts, and that a scheduled pipeline calls too."""
    direct = _run_directly(resources, runs)
    callers = pipelines_reached(direct, resources) & resources.keys()
    return {called for key in callers for called in active_references(resources[key]) if called != key} & direct


def _problem(code: str, message: str, *labels: str) -> Problem:
    hint = f"Select the changes that belong together, or none. If this is intended, pass --allow '{code}:{labels[0]}'."
    return Problem(code, message, hint, subjects=labels)
