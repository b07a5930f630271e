"""Guards against starting a trigger that cannot run, or that would run far too much."""

from collections.abc import Iterator

from armdeploy.adf.graph import TUMBLING, trigger_type, upstream_of
from armdeploy.adf.resources import Key, Resource
from armdeploy.adf.schedules import date_of, end_of_past_windows, past_windows, utc_text
from armdeploy.core.jsonvalues import canonical, dig
from armdeploy.core.problems import Problem, counted
from armdeploy.plan.model import Plan
from armdeploy.state.fingerprint_v2 import schedule_fingerprint

MOST_PAST_WINDOWS = 24


def backfill(plan: Plan) -> Iterator[Problem]:
    covered = _already_run(plan)
    for key, change in plan.trigger_changes.items():
        trigger, live = change.resource, plan.live.resources.get(key)
        goes_on = live is not None and trigger_type(live) == TUMBLING and plan.runs_before(key)
        if not change.running_after or trigger_type(trigger) != TUMBLING or goes_on:
            continue
        by, until = covered.get(key, ("", 0))
        if by and (repeated := past_windows(trigger, until)) > 0:
            message = f"Starting {trigger.label} would repeat up to {counted(repeated, 'window')} that {by} has run."
        elif (windows := past_windows(trigger, plan.live.time)) > MOST_PAST_WINDOWS:
            message = f"Starting {trigger.label} runs every past window that has not run yet: up to {windows} runs."
        else:
            continue
        way_out = _without_backfill(plan, trigger, until if by else plan.live.time)
        hint = f"{way_out} If the runs are wanted, pass --allow 'backfill:{trigger.label}'."
        yield trigger.problem("backfill", message, hint)


def _without_backfill(plan: Plan, trigger: Resource, until: float) -> str:
    """Says how to avoid the windows before `until`."""
    time, live = utc_text(end_of_past_windows(trigger, until)), plan.live.resources.get(trigger.key)
    keep_off = "set it to stopped under `triggers`"
    if plan.desired.restoring:
        return f"To roll back without starting it, {keep_off}, and every window that depends on it too."
    if live and trigger_type(live) == TUMBLING:
        return f"Azure cannot move its startTime. Rename it in dev and start it at {time}, or {keep_off}."
    return f"Move its startTime forward to {time}, or {keep_off}."


def _already_run(plan: Plan) -> dict[Key, tuple[str, float]]:
    """For each trigger that starts afresh: the trigger that did its work before, and until when."""
    found = {}
    for each in plan.successions:
        old = each.old.trigger
        state = plan.state_of(old.key)
        if plan.runs_before(old.key) or state.has_run or not state.released:
            found[each.new.trigger.key] = old.label, min(plan.live.time, date_of(old, "endTime").time)
    created = [change.resource for change in plan.of("create") if trigger_type(change.resource) == TUMBLING]
    by_schedule = {each.schedule: (str(key), each.time) for key, each in plan.removed_triggers.items()}
    for trigger in created:
        if removed := plan.removed_triggers.get(trigger.key):
            earlier = "the earlier trigger of that name", removed.time
            found[trigger.key] = max(earlier, found.get(trigger.key, earlier), key=lambda each: each[1])
        elif predecessor := by_schedule.get(schedule_fingerprint(trigger)):
            found.setdefault(trigger.key, predecessor)
    for change in plan.of("update"):
        if plan.runs_before(change.key):
            found[change.key] = "it, as another type of trigger,", plan.live.time
    return found


def fixed_window(plan: Plan) -> Iterator[Problem]:
    for change in plan.of("update"):
        is_window = trigger_type(change.resource) == TUMBLING
        if is_window and change.live and trigger_type(change.live) == TUMBLING and change.comparison:
            for field in ("startTime", "frequency", "interval"):
                old, new = (
                    dig(body, "typeProperties", field) for body in (change.comparison.old, change.comparison.new)
                )
                if str(old).lower() != str(new).lower():
                    live_value = canonical(dig(change.live.properties, "typeProperties", field))
                    label = change.resource.label
                    patch = f"{{resource: {label}, path: typeProperties.{field}, value: {live_value}}}"
                    yield change.resource.problem(
                        "tumbling-window",
                        f"The {field} of {label} changes from {old} to {new}, which Azure refuses.",
                        "To roll back the rest, list it under `ignore` for this run."
                        if plan.desired.restoring
                        else f"Rename the trigger in dev, or patch it back: {patch}.",
                    )


def stopped_upstream(plan: Plan) -> Iterator[Problem]:
    """Refuses a window whose upstream will not run. It would wait for ever, or Azure would not start it."""
    # One window that cannot start must not keep `resume` from starting the others.
    for change in plan.trigger_changes.values() if not plan.desired.maintenance else ():
        for key in sorted(upstream_of(change.resource) & plan.afterwards.keys()) if change.running_after else ():
            upstream = plan.afterwards[key].label
            # A window that was running, and loses its upstream, is a lost schedule.
            waited_before = change.running_before and key in upstream_of(plan.live.resources[change.resource.key])
            if not (plan.runs_afterwards(key) or waited_before):
                yield change.resource.problem(
                    "trigger-cannot-start",
                    f"{change.resource.label} should run afterwards, but it depends on {upstream}, which will not.",
                    "Give both the same state under `triggers`.",
                )
