"""Which activities of a pipeline have ended, and how, by the time that another one starts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from armdeploy.adf.activities import Activity, setting
from armdeploy.core.jsonvalues import Json
from armdeploy.core.paths import PropertyPath

_OUTCOMES = ("succeeded", "failed", "skipped")


class _Start(NamedTuple):
    """What must hold for an activity to start. A set of activities is an integer with one bit for each."""

    ended: int
    ruled_out: dict[str, int]
    """For each outcome, the activities that must not end in it."""

    @property
    def is_impossible(self) -> bool:
        return bool(self.ruled_out["succeeded"] & self.ruled_out["failed"] & self.ruled_out["skipped"])


def plain_name(name: str) -> str:
    """Returns an activity's name as Data Factory compares it."""
    return name.strip().lower()


class Dependencies:
    def __init__(self, activities: Sequence[Activity]) -> None:
        self._activities = activities
        self._positions = {each.path: position for position, each in enumerate(activities)}
        self.by_name: dict[str, list[Activity]] = {}
        self.siblings: defaultdict[PropertyPath, dict[str, Activity]] = defaultdict(dict)
        """By the path of their list, and then by name."""
        for each in activities:
            if each.name is not None:
                self.by_name.setdefault(plain_name(each.name), []).append(each)
                self.siblings[each.path[:-1]].setdefault(plain_name(each.name), each)
        self.dangling: list[tuple[Activity, int, str]] = []
        """Each entry of a `dependsOn` that names no sibling, with its position and the name."""
        self._awaited = {position: self._outcomes_awaited(each) for position, each in enumerate(activities)}
        self.cycle: list[Activity] = []
        """One circle of activities, each of which waits for the next."""
        try:
            self._order = list(TopologicalSorter(self._awaited).static_order())
        except CycleError as error:
            self._order, self.cycle = [], [activities[position] for position in error.args[1][:0:-1]]

    def named(self, name: str | None) -> list[Activity]:
        return [] if name is None else self.by_name.get(plain_name(name), [])

    def is_upstream(self, source: Activity, reader: Activity) -> bool:
        """Whether the reader, or a container around it, waits for the source or for a container around that."""
        sources = sum(self._bit(each) for each in (*source.containers, source))
        return bool(self.cycle) or any(start.ended & sources for start in self._starts_around(reader))

    def rules_out(self, source: Activity, outcome: str, reader: Activity) -> bool:
        """Whether the reader never runs after the source ends in this way."""
        return any(start.ruled_out.get(outcome, 0) & self._bit(source) for start in self._starts_around(reader))

    def never_started(self) -> Iterator[Activity]:
        """Yields those that wait for outcomes which exclude each other, but not the activities behind them."""
        impossible = {position for position, start in self._starts.items() if start.is_impossible}
        return (self._activities[each] for each in sorted(impossible) if impossible.isdisjoint(self._awaited[each]))

    def _bit(self, activity: Activity) -> int:
        return 1 << self._positions[activity.path]

    def _starts_around(self, activity: Activity) -> Iterator[_Start]:
        positions = (self._positions[each.path] for each in (*activity.containers, activity))
        return (self._starts[position] for position in positions if position in self._starts)

    @cached_property
    def _starts(self) -> dict[int, _Start]:
        starts: dict[int, _Start] = {}
        for position in self._order:
            ended, ruled_out = 0, dict.fromkeys(_OUTCOMES, 0)
            for source, outcomes in self._awaited[position].items():
                ended |= starts[source].ended | 1 << source
                for outcome in _OUTCOMES:
                    ruled_out[outcome] |= 0 if outcome in outcomes else 1 << source
                    # Unless the source may be skipped, it ran, and so its own conditions held.
                    ruled_out[outcome] |= 0 if "skipped" in outcomes else starts[source].ruled_out[outcome]
            starts[position] = _Start(ended, ruled_out)
        return starts

    def _outcomes_awaited(self, activity: Activity) -> dict[int, set[str]]:
        awaited: dict[int, set[str]] = {}
        entries = setting(activity.body, "dependsOn")
        for index, entry in enumerate(entries if isinstance(entries, list) else ()):
            if not isinstance(name := setting(entry, "activity"), str):
                continue
            if sibling := self.siblings[activity.path[:-1]].get(plain_name(name)):
                outcomes = _outcomes(setting(entry, "dependencyConditions"))
                awaited.setdefault(self._positions[sibling.path], set()).update(outcomes)
            else:
                self.dangling.append((activity, index, name))
        return awaited


def _outcomes(conditions: Json) -> set[str]:
    named = {str(each).lower() for each in conditions} if isinstance(conditions, list) else set()
    return named.union(_OUTCOMES[:2] if "completed" in named else ()).intersection(_OUTCOMES) or set(_OUTCOMES)
