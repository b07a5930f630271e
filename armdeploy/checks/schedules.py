"""Guards that keep the factory's schedules as they are, unless the source or the variable group changes them."""

from collections.abc import Callable, Iterator
from math import inf

from armdeploy.adf.graph import TUMBLING, pipelines_of, trigger_type, upstream_of
from armdeploy.adf.kinds import PIPELINES, TRIGGERS
from armdeploy.adf.resources import Key, Resource, Resources
from armdeploy.adf.schedules import (
    DAY,
    TriggerDate,
    date_of,
    date_that_loses_runs,
    end_of_past_windows,
    period_of,
    utc_text,
    will_fire,
)
from armdeploy.core.paths import format_path, overlap
from armdeploy.core.problems import Problem
from armdeploy.plan.model import Plan, Schedule
from armdeploy.plan.schedules import pipelines_reached, renamed_pipelines, schedules_after, schedules_before
from armdeploy.state.fingerprint_v2 import schedule_fingerprint
from armdeploy.state.triggers import is_lost


def lost_schedule(plan: Plan) -> Iterator[Problem]:
    """Refuses to end a schedule when the trigger that should take it over would stay stopped."""
    if plan.desired.restoring:
        return
    named = set()
    for each in plan.successions:
        old, new = each.old.trigger, each.new.trigger
        runs_on = old.key not in plan.wanted and plan.runs_afterwards(old.key)
        is_ending = plan.runs_before(old.key) and not runs_on and plan.rules.state_for(old) != "stopped"
        if is_ending and _stays_stopped(plan, new):
            named.add(new.key)
            message = (
                f"{old.label} runs {each.old.pipeline_name} now, and will not afterwards. "
                f"{new.label} could take its place, but would stay stopped."
            )
            yield _problem("lost-schedule", message, new, old)
    yield from _lost_with_factory(plan)
    for trigger, pipeline in _no_longer_called(plan):
        if trigger.key not in named:
            message = (
                f"A running trigger reaches {pipeline} now, and none will afterwards. "
                f"{trigger.label} would run it, but would stay stopped."
            )
            yield _problem("lost-schedule", message, trigger)


def ended_by_dates(plan: Plan) -> Iterator[Problem]:
    """Refuses a start or end time that costs a schedule its next run, unless the variable group has set it."""
    now, edited = plan.live.time, (each.key for each in plan.of("update") if each.key.type == TRIGGERS)
    pairs = [(each, key) for key in edited for each in schedules_before(plan, key)]
    pairs += [(each.old, each.new.trigger.key) for each in plan.successions]
    judged = [
        (old, key, date_that_loses_runs(old.trigger, plan.afterwards[key], now))
        for old, key in pairs
        if _fires_before(plan, old.trigger.key) and plan.runs_afterwards(key)
    ]
    carried_on = {id(old) for old, _, date in judged if date is None}
    lost = {key: (old, date) for old, key, date in judged if date and id(old) not in carried_on}
    by_call = _firing_afterwards(plan) if lost else {}
    for key, (old, date) in lost.items():
        trigger, origins = plan.afterwards[key], plan.desired.origins.get(key, {})
        is_set = any(one.decided and not one.replaced and at and overlap(at, date.path) for at, one in origins.items())
        others = (each for each in by_call.get((old.pipeline, old.arguments), ()) if each.key not in lost)
        if is_set or any(_takes_over(plan, each, old, date) for each in others):
            continue
        when = f"ends at {date.text}" if date.path[-1] == "endTime" else f"does not start until {date.text}"
        message = f"{old.trigger.label} runs {old.pipeline_name}. Afterwards it may not, as {trigger.label} {when}."
        fix = "" if plan.desired.restoring else f"Correct the date in dev, or patch {format_path(date.path)}. "
        hint = f"{fix}If this is intended, pass --allow 'lost-schedule:{trigger.label}'."
        yield Problem("lost-schedule", message, hint, None, (trigger.label, old.trigger.label), trigger.folder)


def skipped_windows(plan: Plan) -> Iterator[Problem]:
    """Refuses a `once` patch, such as `$(NOW)`, that starts a window later than where its predecessor ends."""
    for each in plan.successions:
        old, new = each.old.trigger, each.new.trigger
        if not (trigger_type(old) == trigger_type(new) == TUMBLING and _fires_before(plan, old.key)):
            continue
        start, end = date_of(new, "startTime"), end_of_past_windows(old, plan.live.time)
        is_patched = plan.is_new(new.key) and start.path in plan.once.get(new.key, ())
        if is_patched and plan.runs_afterwards(new.key) and start.time > end > -inf:
            message = f"{old.label} ends at {utc_text(end)}, and {new.label} starts later. No trigger covers the gap."
            fix = f"Patch its startTime to {utc_text(end)}."
            hint = f"{fix} If this is intended, pass --allow 'lost-schedule:{new.label}'."
            yield Problem("lost-schedule", message, hint, None, (new.label, old.label), new.folder)


def _fires_before(plan: Plan, key: Key) -> bool:
    return plan.runs_before(key) and will_fire(plan.live.resources[key], plan.live.time)


def _fires_afterwards(plan: Plan, key: Key) -> bool:
    return plan.runs_afterwards(key) and will_fire(plan.afterwards[key], plan.live.time)


def _firing_afterwards(plan: Plan) -> dict[tuple[Key, str], list[Resource]]:
    """Groups the triggers that will fire by pipeline and arguments."""
    found: dict[tuple[Key, str], list[Resource]] = {}
    for key in (key for key in plan.afterwards if key.type == TRIGGERS and _fires_afterwards(plan, key)):
        for each in schedules_after(plan, key):
            found.setdefault((each.pipeline, each.arguments), []).append(each.trigger)
    return found


def _takes_over(plan: Plan, other: Resource, old: Schedule, date: TriggerDate) -> bool:
    """A window is often replaced by ending the old one, and adding one that starts there."""
    now, period, start = plan.live.time, period_of(old.trigger), date_of(other, "startTime").time
    needed_from = max(now, date.time) if date.path[-1] == "endTime" else now
    if date_that_loses_runs(old.trigger, other, now) or start - needed_from > max(period, DAY):
        return False
    if _fires_before(plan, other.key):
        return start > date_of(old.trigger, "startTime").time and abs(start - date.time) <= period
    # One that succeeds another trigger carries on that one's runs, and not these.
    return plan.handovers.predecessors.get(other.key, set()) <= {old.trigger.key}


def waiting_window(plan: Plan) -> Iterator[Problem]:
    """Refuses to stop or end a window that a running one depends on, since that one would wait for ever."""
    stopping = {key for key, change in plan.trigger_changes.items() if change.action == "stop"}
    stopping |= {key for key in plan.edited_triggers if _fires_before(plan, key) and not _fires_afterwards(plan, key)}
    for key, trigger in plan.afterwards.items() if stopping else ():
        if key.type == TRIGGERS and plan.runs_before(key) and _fires_afterwards(plan, key):
            for upstream in (plan.trigger_changes[each].resource for each in sorted(upstream_of(trigger) & stopping)):
                message = f"{upstream.label} would stop, and the running {trigger.label} would wait for it for ever."
                hint = (
                    "Keep both, or stop both. If the second is under `ignore`, stop or change it by hand first. "
                    f"If this is intended, pass --allow 'lost-schedule:{trigger.label}'."
                )
                yield Problem("lost-schedule", message, hint, None, (trigger.label, upstream.label), trigger.folder)


def new_schedule(plan: Plan) -> Iterator[Problem]:
    """Refuses to start a schedule under a new name when this factory keeps it stopped."""
    if plan.desired.restoring:
        return
    carried_over = {
        (each.new.trigger.key, each.new.pipeline, each.new.arguments)
        for each in plan.successions
        if plan.runs_before(each.old.trigger.key)
    }
    for each in plan.successions:
        old, new = each.old.trigger, each.new.trigger
        is_carried_over = (new.key, each.new.pipeline, each.new.arguments) in carried_over
        is_decided = plan.rules.state_for(new) or is_carried_over
        if not plan.runs_before(old.key) and plan.runs_afterwards(new.key) and not is_decided:
            message = (
                f"This factory keeps {old.label} stopped. {new.label} takes its place, "
                f"and would start to run {each.new.pipeline_name}."
            )
            yield _problem("new-schedule", message, new, old)


def double_schedule(plan: Plan) -> Iterator[Problem]:
    """Refuses to start a successor while the trigger that it replaces is kept, and runs on."""
    for each in plan.successions if not plan.desired.restoring else ():
        old, new = each.old.trigger, each.new.trigger
        runs_on = old.key not in plan.wanted and plan.state_of(old.key).released and plan.runs_afterwards(old.key)
        if runs_on and _begins(plan, each.new) and not plan.rules.state_for(new):
            message = f"{old.label} is kept and runs on. {new.label} would do the same work beside it."
            yield _problem("new-schedule", message, new, old)


def _begins(plan: Plan, schedule: Schedule) -> bool:
    """Whether its trigger starts, or is edited to have it."""
    key = schedule.trigger.key
    before = {(each.pipeline, each.arguments) for each in schedules_before(plan, key) if plan.runs_before(key)}
    return plan.runs_afterwards(key) and (schedule.pipeline, schedule.arguments) not in before


def _lost_with_factory(plan: Plan) -> Iterator[Problem]:
    """Yields the stopped successors of triggers that ran when the factory was lost."""
    if plan.record is None or not is_lost(plan.live, plan.record):
        return
    ran = {each.schedule: key for key, each in plan.removed_triggers.items() if each.running and key not in plan.wanted}
    for key, new in plan.wanted.items() if ran else ():
        is_idle = key.type == TRIGGERS and key not in plan.record.by_key and _stays_stopped(plan, new)
        if is_idle and (old := ran.get(schedule_fingerprint(new))):
            message = (
                f"{old} ran before the factory was lost. {new.label} could take its place, but would stay stopped."
            )
            yield _problem("lost-schedule", message, new)


def _stays_stopped(plan: Plan, trigger: Resource) -> bool:
    return not (plan.runs_afterwards(trigger.key) or plan.rules.state_for(trigger))


def _no_longer_called(plan: Plan) -> Iterator[tuple[Resource, str]]:
    """Yields each stopped trigger of a pipeline that only ran through another pipeline, and no longer will."""
    if not any(change.key.type == PIPELINES for change in plan.of("update", "delete")):
        return
    idle = [each for key, each in plan.wanted.items() if key.type == TRIGGERS and _stays_stopped(plan, each)]
    if not idle:
        return

    def run_directly(resources: Resources, runs: Callable[[Key], bool]) -> set[Key]:
        running = (each for key, each in resources.items() if key.type == TRIGGERS and runs(key))
        return {pipeline for each in running for pipeline in pipelines_of(each)}

    def called_before(goes_on: Callable[[Key], bool]) -> set[Key]:
        direct = run_directly(plan.live.resources, lambda key: plan.runs_before(key) and goes_on(key))
        return {renamed.get(key, key) for key in pipelines_reached(direct, plan.live.resources) - direct}

    renamed = renamed_pipelines(plan)
    after = pipelines_reached(run_directly(plan.afterwards, plan.runs_afterwards), plan.afterwards)
    taken_out = called_before(plan.runs_afterwards) - after
    # If the caller's trigger left the source, only a new trigger can be meant to take over.
    lost = taken_out | (called_before(lambda key: key not in plan.wanted) - after)
    for trigger in idle:
        for pipeline in sorted(pipelines_of(trigger) & (lost if plan.is_new(trigger.key) else taken_out))[:1]:
            yield trigger, trigger.references[pipeline]


def _problem(code: str, message: str, new: Resource, *old: Resource) -> Problem:
    hint = (
        f"In the variable group's `triggers`, set '{new.name}' to started or stopped. "
        f"For one run, pass --allow '{code}:{new.label}'."
    )
    return Problem(code, message, hint, None, (new.label, *(each.label for each in old)), new.folder)
