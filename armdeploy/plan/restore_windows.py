"""Gives the tumbling windows of a rollback a start that Azure accepts, and that repeats no window."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from math import inf

from armdeploy.adf.graph import TUMBLING, trigger_type
from armdeploy.adf.resources import Key, Resource, labels_of, parse_label
from armdeploy.adf.schedules import date_of, end_of_past_windows, utc_text
from armdeploy.azure.factory import LiveFactory
from armdeploy.core.paths import with_value
from armdeploy.core.problems import some_of
from armdeploy.desired.model import Goal
from armdeploy.plan.model import Plan
from armdeploy.plan.planner import make_plan
from armdeploy.state.record import Record


def with_window_starts(goal: Goal, live: LiveFactory, record: Record) -> Goal:
    """Lets a deleted window go on where its work ended. One that exists keeps its start, as Azure cannot move it."""
    resources, notes = dict(goal.desired.resources), [*goal.diagnostics.notes, *_about_stopped(goal, live)]
    windows = [each for _, each in sorted(resources.items()) if trigger_type(each) == TUMBLING]
    plan = cache(lambda: make_plan(goal, live, record))
    for window in windows:
        now, text = live.resources.get(window.key), None
        if now is None:
            start = end_of_past_windows(window, max(_known_to_have_run(plan(), window.key), default=-inf))
            if start > _start(window):
                text = utc_text(start)
                notes.append(f"{window.label} comes back with startTime {text}, after the windows known to have run.")
        elif trigger_type(now) == TUMBLING and _start(now) != _start(window):
            text = date_of(now, "startTime").text
            notes.append(f"{window.label} keeps its startTime {text}, as Azure cannot move it.")
        if text:
            path = date_of(window, "startTime").path
            resources[window.key] = window.with_properties(with_value(window.properties, path, text))
    desired, diagnostics = replace(goal.desired, resources=resources), replace(goal.diagnostics, notes=notes)
    return replace(goal, desired=desired, diagnostics=diagnostics)


def _about_stopped(goal: Goal, live: LiveFactory) -> list[str]:
    assert goal.desired.restoring
    known = {**live.resources, **goal.desired.resources}
    ran = (known[key] for key, running in goal.desired.restoring.trigger_states.items() if running and key in known)
    windows = (each for each in ran if trigger_type(each) == TUMBLING)
    off = labels_of(each for each in windows if goal.scope.rules.state_for(each) == "stopped")
    return [f"These ran before, and are left off as `triggers` sets them to stopped: {some_of(off)}."] if off else []


def _known_to_have_run(plan: Plan, key: Key) -> Iterator[float]:
    """Yields times up to which a deleted window's work was done. In doubt it yields none, and `backfill` judges."""
    pause = plan.record.pause if plan.record else None
    paused = set(map(parse_label, (*pause.triggers, *pause.former) if pause else ()))

    def ran_until(trigger: Key, time: float) -> float:
        return min(time, pause.run.time) if pause and trigger in paused else time

    if (removed := plan.removed_triggers.get(key)) and removed.running:
        yield ran_until(key, removed.time)
    for each in plan.successions:
        other = each.old.trigger
        until = min(ran_until(other.key, plan.live.time), date_of(other, "endTime").time)
        has_run = other.running and _start(other) < until
        if each.new.trigger.key == key and each.old.arguments == each.new.arguments and has_run:
            yield end_of_past_windows(other, until) if trigger_type(other) == TUMBLING else until


def _start(trigger: Resource) -> float:
    return date_of(trigger, "startTime").time
