"""Guards for triggers and the schedules that they run."""

from collections.abc import Iterator
from datetime import UTC, datetime

from armdeploy.adf.graph import pipelines_of, trigger_type, upstream_of
from armdeploy.adf.kinds import TRIGGERS
from armdeploy.adf.normalization import parse_time
from armdeploy.adf.resources import Key, Resource
from armdeploy.core.jsonvalues import canonical, dig
from armdeploy.core.problems import Problem
from armdeploy.plan.model import Plan

MOST_PAST_WINDOWS = 24

_TUMBLING = "tumblingwindowtrigger"
_SECONDS = {"minute": 60, "hour": 3600}


def backfill(plan: Plan) -> Iterator[Problem]:
    pending = plan.pending_restarts
    for key, change in plan.trigger_changes.items():
        was_window = key in plan.live.resources and trigger_type(plan.live.resources[key]) == _TUMBLING
        goes_on = was_window and (change.running_before or key in pending)
        if change.running_after and trigger_type(change.resource) == _TUMBLING and not goes_on:
            windows = _past_windows(change.resource, datetime.fromtimestamp(plan.live.time, UTC))
            if windows > MOST_PAST_WINDOWS:
                label = change.resource.label
                yield change.resource.problem(
                    "backfill",
                    f"Starting {label} runs every window since its start that has not run yet: up to {windows} runs.",
                    "Move its startTime forward, or set it to stopped under `triggers`. "
                    f"If the runs are wanted, pass --allow 'backfill:{label}'.",
                )


def fixed_window(plan: Plan) -> Iterator[Problem]:
    for change in plan.of("update"):
        is_window = trigger_type(change.resource) == _TUMBLING
        if is_window and change.live and trigger_type(change.live) == _TUMBLING and change.comparison:
            for field in ("startTime", "frequency", "interval"):
                old, new = (
                    dig(body, "typeProperties", field) for body in (change.comparison.old, change.comparison.new)
                )
                if str(old).lower() != str(new).lower():
                    live_value = canonical(dig(change.live.properties, "typeProperties", field))
                    yield change.resource.problem(
                        "tumbling-window",
                        f"The {field} of {change.resource.label} changes from {old} to {new}, which Azure refuses.",
                        f"Rename the trigger in dev, or patch it back: {{resource: {change.resource.label}, "
                        f"path: typeProperties.{field}, value: {live_value}}}.",
                    )


def cannot_start(plan: Plan) -> Iterator[Problem]:
    for change in plan.trigger_changes.values():
        trigger = change.resource
        is_rerun = trigger_type(trigger) == "reruntumblingwindowtrigger"
        if change.running_after and trigger.type == TRIGGERS and not is_rerun and not pipelines_of(trigger):
            yield trigger.problem(
                "trigger-cannot-start",
                f"{trigger.label} should be running afterwards, but it has no pipeline.",
                "Give it a pipeline in dev, or set it to stopped under `triggers`.",
            )


def stopped_upstream(plan: Plan) -> Iterator[Problem]:
    """Refuses a window whose upstream will not run. It would wait for ever, or Azure would not start it."""
    for change in plan.trigger_changes.values():
        for key in sorted(upstream_of(change.resource) & plan.afterwards.keys()) if change.running_after else ():
            upstream = plan.afterwards[key].label
            is_idle = key not in plan.live.resources or not plan.live.resources[key].running
            planned = plan.trigger_changes.get(key)
            if not planned.running_after if planned else is_idle and not change.running_before:
                yield change.resource.problem(
                    "trigger-cannot-start",
                    f"{change.resource.label} should run afterwards, but it depends on {upstream}, which will not.",
                    "Give both the same state under `triggers`.",
                )


def lost_schedule(plan: Plan) -> Iterator[Problem]:
    """Refuses a rename that would end a schedule, because the new trigger is stopped in dev."""
    retiring: dict[Key, Resource] = {}
    for key, change in plan.trigger_changes.items():
        if change.action == "stop" and key not in plan.wanted and not plan.desired.restoring:
            retiring.update(dict.fromkeys(pipelines_of(change.resource), change.resource))
    count_as_new = plan.new_triggers
    for key, new in plan.wanted.items() if retiring else ():
        is_new = key not in plan.live.resources or (key in count_as_new and not plan.live.resources[key].running)
        if new.type == TRIGGERS and is_new and key not in plan.trigger_changes and not plan.rules.state_for(new):
            for pipeline in sorted(pipelines_of(new) & retiring.keys())[:1]:
                yield new.problem(
                    "lost-schedule",
                    f"{retiring[pipeline].label} is running, but is no longer in the template. The new {new.label} "
                    f"also runs {new.references[pipeline]}, and would stay stopped.",
                    f"In the variable group's `triggers`, set '{new.name}' to started or stopped.",
                )


def _past_windows(trigger: Resource, now: datetime) -> int:
    window = dig(trigger.properties, "typeProperties")
    start, end = (parse_time(dig(window, field)) for field in ("startTime", "endTime"))
    interval, frequency = str(dig(window, "interval")), str(dig(window, "frequency")).lower()
    if start is None or not interval.isdecimal() or not int(interval):
        return 0
    start = start.replace(tzinfo=start.tzinfo or UTC)
    end = min(now, end.replace(tzinfo=end.tzinfo or UTC)) if end else now
    if frequency == "month":
        return ((end.year - start.year) * 12 + end.month - start.month - (end.day < start.day)) // int(interval)
    return int((end - start).total_seconds() // (_SECONDS.get(frequency, 86400) * int(interval)))
