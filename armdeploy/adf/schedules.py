"""A trigger's schedules: each pipeline that it runs, with the arguments that it passes, and between which dates."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from math import inf
from typing import Literal, NamedTuple

from armdeploy.adf.kinds import TRIGGERS
from armdeploy.adf.normalization import parse_time, time_text
from armdeploy.adf.resources import Resource
from armdeploy.core.jsonvalues import Json, dig, lower_keys
from armdeploy.core.paths import PropertyPath, blanked, value_at

_HOUR = 3600
DAY = 24 * _HOUR
_SECONDS = {"minute": 60, "hour": _HOUR, "week": 7 * DAY, "month": 31 * DAY}
_MOST_AHEAD_OF_UTC = 14 * _HOUR
_DAY_LISTS = ("weekDays", "monthDays", "monthlyOccurrences")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class TriggerDate(NamedTuple):
    time: float
    """Read as UTC if it names no offset. Infinite if the trigger has no such date."""
    text: str
    path: PropertyPath
    is_local: bool
    """Whether it is in the trigger's own time zone, so that `time` may be some hours off."""


def pipeline_calls(trigger: Resource, secret_paths: Iterable[PropertyPath] = ()) -> list[tuple[str, Json]]:
    """Lists each pipeline's name and arguments. Secret arguments are left out, since Azure may hide them."""
    body = trigger.properties if trigger.type == TRIGGERS else {}
    for path in {*secret_paths, *trigger.secrets}:
        body = blanked(body, path)
    several = body.get("pipelines")
    calls = [*(several if isinstance(several, list) else ()), body.get("pipeline")]
    named = ((dig(call, "pipelineReference", "referenceName"), call) for call in calls)
    return [(name, lower_keys(dig(call, "parameters"))) for name, call in named if isinstance(name, str)]


def date_of(trigger: Resource, name: Literal["startTime", "endTime"]) -> TriggerDate:
    path = (*_timing_path(trigger), name)
    text = value_at(trigger.properties, path)
    if (time := parse_time(text.strip().upper() if isinstance(text, str) else None)) is None:
        return TriggerDate(inf if name == "endTime" else -inf, "", path, is_local=False)
    zone = dig(trigger.properties, *_timing_path(trigger), "timeZone") or "UTC"
    is_local = time.tzinfo is None and str(zone).upper() != "UTC"
    return TriggerDate(time.replace(tzinfo=time.tzinfo or UTC).timestamp(), text, path, is_local)


def period_of(trigger: Resource) -> int:
    """Returns the seconds from one run to the next, or 0 if the trigger does not say. A month counts as 31 days."""
    interval, frequency = (dig(trigger.properties, *_timing_path(trigger), name) for name in ("interval", "frequency"))
    return int(interval) * _SECONDS.get(str(frequency).lower(), DAY) if str(interval).isdecimal() else 0


def will_fire(trigger: Resource, now: float) -> bool:
    """Whether its dates leave a started trigger any time in which to fire."""
    return max(now, date_of(trigger, "startTime").time) < date_of(trigger, "endTime").time


def past_windows(trigger: Resource, until: float) -> int:
    """Counts the windows of a tumbling window trigger that have ended by that time."""
    start, end = date_of(trigger, "startTime").time, min(until, date_of(trigger, "endTime").time)
    if not -inf < start < end or not (period := period_of(trigger)):
        return 0
    if not (months := _months_of(trigger)):
        return int((end - start) // period)
    first, last = (_EPOCH + timedelta(seconds=each) for each in (start, end))
    is_incomplete = (last.day, last.time()) < (first.day, first.time())
    return ((last.year - first.year) * 12 + last.month - first.month - is_incomplete) // months


def end_of_past_windows(trigger: Resource, until: float) -> float:
    """Returns the start with which it would go on after those windows, with no gap and the same boundaries."""
    start, count = date_of(trigger, "startTime").time, past_windows(trigger, until)
    if not (count and (months := _months_of(trigger))):
        return start + count * period_of(trigger)
    first = _EPOCH + timedelta(seconds=start)
    for earlier in range(count, 0, -1):
        years, month = divmod(first.month - 1 + earlier * months, 12)
        # A short month may lack the day.
        with suppress(ValueError):
            return first.replace(year=first.year + years, month=month + 1).timestamp()
    return start


def utc_text(time: float) -> str:
    return time_text(_EPOCH + timedelta(seconds=time))


def date_that_loses_runs(old: Resource, new: Resource, now: float) -> TriggerDate | None:
    """Returns the new date, if there is one, with which the next run of the old trigger may not happen."""
    start, end = date_of(new, "startTime"), date_of(new, "endTime")
    time_left = end.time - end.is_local * _MOST_AHEAD_OF_UTC - max(now, start.time)
    if not will_fire(new, now) or (end.time < date_of(old, "endTime").time and time_left < period_of(new)):
        return end
    days = [dig(new.properties, *_timing_path(new), "schedule", name) for name in _DAY_LISTS]
    runs_on_several_days = any(isinstance(each, list) and len(each) > 1 for each in days)
    delay = start.time - max(now, date_of(old, "startTime").time)
    return start if delay > (DAY if runs_on_several_days else max(period_of(new), DAY)) else None


def _months_of(window: Resource) -> int:
    """Returns the length of a window in months, or 0 if it is not given in months."""
    is_monthly = str(dig(window.properties, "typeProperties", "frequency")).lower() == "month"
    return period_of(window) // _SECONDS["month"] if is_monthly else 0


def _timing_path(trigger: Resource) -> tuple[str, ...]:
    has_recurrence = dig(trigger.properties, "typeProperties", "recurrence") is not None
    return ("typeProperties", "recurrence") if has_recurrence else ("typeProperties",)
