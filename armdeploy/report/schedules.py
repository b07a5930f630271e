"""Lists the schedules that begin or end, also where only a trigger's dates make them do so."""

from collections.abc import Iterator
from typing import Literal

from armdeploy.adf.kinds import TRIGGERS
from armdeploy.adf.resources import Resource
from armdeploy.adf.schedules import date_of, will_fire
from armdeploy.plan.model import Plan
from armdeploy.plan.schedules import schedule_changes, schedules_before
from armdeploy.report.document import ScheduleEntry
from armdeploy.secrets.masking import Redactor


def schedule_entries(plan: Plan, redactor: Redactor) -> list[ScheduleEntry]:
    entries = [
        ScheduleEntry(
            action=action,
            trigger=each.trigger.name,
            pipeline=each.pipeline_name,
            when=_when_it_begins(plan, each.trigger) if action == "begin" else "",
        )
        for action, each in schedule_changes(plan)
    ]
    ended = {(each.trigger.lower(), each.pipeline.lower()) for each in entries if each.action == "end"}
    for change in plan.of("update"):
        key, name = change.key, change.resource.name
        if key.type == TRIGGERS and change.live and plan.runs_before(key) and plan.runs_afterwards(key):
            entries += [
                ScheduleEntry(action=action, trigger=name, pipeline=pipeline, when=redactor(when))
                for action, when in _by_dates(change.live, change.resource, plan.live.time)
                for pipeline in dict.fromkeys(each.pipeline_name for each in schedules_before(plan, key))
                if (name.lower(), pipeline.lower()) not in ended
            ]
    return entries


def _when_it_begins(plan: Plan, trigger: Resource) -> str:
    if not will_fire(trigger, plan.live.time):
        return "but never fires, as its end time is past"
    return "after resume" if trigger.key in plan.paused_afterwards else ""


def _by_dates(old: Resource, new: Resource, now: float) -> Iterator[tuple[Literal["begin", "end"], str]]:
    """`now` is 0 in a diff of two sources, which has no clock."""
    old_start, start = (date_of(each, "startTime") for each in (old, new))
    old_end, end = (date_of(each, "endTime") for each in (old, new))
    if old_end.time <= now:
        if end.time > now:
            yield "begin", f"from {start.text}" if start.time > now else "again, as its end time is no longer past"
        return
    if end.time < old_end.time:
        yield "end", f"after {end.text}"
    if now and max(now, old_start.time) < start.time:
        yield "end", f"until {start.text}"
    elif now and start.time <= now < min(old_start.time, end.time):
        yield "begin", f"now, and not from {old_start.text}"
