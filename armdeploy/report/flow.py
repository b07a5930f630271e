"""Lays a pipeline's old and new activities over each other, as one tree in which the changes are marked."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Literal

from armdeploy.adf.activities import activities_in, holds_activities, is_activity, setting
from armdeploy.core.jsonvalues import Json, dig
from armdeploy.core.paths import Named, PropertyPath
from armdeploy.report.document import ActivityEntry, Branch, Dependency

_BRANCHES = {"iftrueactivities": "True", "iffalseactivities": "False", "defaultactivities": "Default"}
_DECIDE_FLOW = (("dependsOn",), ("state",), ("type",), ("typeProperties", "pipeline", "referenceName"))


def activity_at(path: PropertyPath) -> tuple[str | None, PropertyPath]:
    """Returns the name of the innermost activity on a path, and the rest of the path."""
    for end in range(len(path), 1, -1):
        if isinstance(step := path[end - 1], Named) and is_activity(path[:end]):
            return step.name, path[end:]
    return None, path


def is_flow(path: PropertyPath) -> bool:
    """Whether a difference at this path changes which activities run, or after what."""
    name, rest = activity_at(path)
    is_list_or_item = holds_activities(path) or holds_activities(path[:-1])
    is_case = rest[:2] == ("typeProperties", "cases") and (len(rest) < 4 or rest[3:] == ("value",))
    return is_list_or_item or (name is not None and (rest in _DECIDE_FLOW or is_case))


def flow_of(
    old: Json, new: Json, redact: Callable[[str], str], edited: Collection[str] = (), renamed: Mapping[str, str] = {}
) -> list[ActivityEntry]:
    """Takes masked bodies. `edited` names the activities that differ, and `renamed` maps old names to new ones."""
    return _Overlay(old, new, redact, edited, renamed).merge(*(_listed(dig(each, "activities")) for each in (old, new)))


def entries_in(activities: Sequence[ActivityEntry]) -> Iterator[ActivityEntry]:
    for each in activities:
        yield each
        for branch in each.branches:
            yield from entries_in(branch.activities)


class _Overlay:
    def __init__(
        self, old: Json, new: Json, redact: Callable[[str], str], edited: Collection[str], renamed: Mapping[str, str]
    ) -> None:
        # Each name is asked for many times, and a redactor may know many secrets.
        self._redact, self._edited, self._renamed = cache(redact), edited, renamed
        self._old, self._new = old, new

    @cached_property
    def _olds(self) -> dict[str, Json]:
        return {self._new_name(each.body): each.body for each in activities_in(self._old)}

    @cached_property
    def _growth(self) -> Counter[str]:
        """Counted, since a faulty pipeline may have one name twice."""
        growth = Counter(self._name(each.body) for each in activities_in(self._new))
        growth.subtract(self._new_name(each.body) for each in activities_in(self._old))
        return growth

    def merge(self, olds: list[Json], news: list[Json]) -> list[ActivityEntry]:
        here = {self._new_name(each): each for each in olds}
        entries = []
        for each in news:
            name = self._name(each)
            entries.append(self._entry(here[name] if name in here else self._moved(name), each))
        names = {each.name for each in entries}
        gone = (each for each in olds if (name := self._new_name(each)) not in names and self._growth[name] < 0)
        return _in_running_order(entries + [self._entry(each, None) for each in gone])

    def _moved(self, name: str) -> Json:
        """Returns the old activity of this name in another container, or None."""
        return None if self._growth[name] > 0 else self._olds.get(name)

    def _entry(self, old: Json, new: Json) -> ActivityEntry:
        body = old if new is None else new
        name, change = self._name(body), _presence(old, new)
        was, now = self._branches(old), self._branches(new)
        called = setting(body, "typeProperties", "pipeline", "referenceName")
        return ActivityEntry(
            name=name,
            type=self._redact(str(body.get("type", ""))),
            change="changed" if change == "same" and name in self._edited else change,
            old_name=earlier if old is not None and (earlier := self._name(old)) != name else None,
            calls=self._redact(called) if isinstance(called, str) else None,
            inactive=body.get("state") == "Inactive",
            after=self._dependencies(old, new),
            branches=[
                Branch(title=title, activities=inner)
                for title in {**now, **was}
                if (inner := self.merge(was.get(title, []), now.get(title, [])))
            ],
        )

    def _dependencies(self, old: Json, new: Json) -> list[Dependency]:
        was = {(self._renamed.get(name, name), conditions): True for name, conditions in self._waits(old)}
        now = dict.fromkeys(self._waits(new), True)
        return [
            Dependency(activity=each[0], conditions=list(each[1]), change=_presence(was.get(each), now.get(each)))
            for each in {**now, **was}
        ]

    def _waits(self, activity: Json) -> Iterator[tuple[str, tuple[str, ...]]]:
        for each in _listed(setting(activity, "dependsOn")):
            conditions = setting(each, "dependencyConditions")
            named = sorted(self._redact(str(one)) for one in conditions) if isinstance(conditions, list) else []
            yield self._redact(str(each.get("activity"))), tuple(named or ["Succeeded"])

    def _branches(self, activity: Json) -> dict[str, list[Json]]:
        settings = setting(activity, "typeProperties")
        found: dict[str, list[Json]] = {}
        for key, value in settings.items() if isinstance(settings, dict) else ():
            for case in _listed(value) if key == "cases" else ():
                title = f"Case {self._redact(str(case.get('value')))}"
                found.setdefault(title, []).extend(_listed(case.get("activities")))
            if holds_activities([key]):
                found.setdefault(_BRANCHES.get(key.lower(), ""), []).extend(_listed(value))
        return dict(sorted(found.items(), key=lambda branch: branch[0] in ("False", "Default")))

    def _name(self, activity: Json) -> str:
        return self._redact(str(activity.get("name", "")))

    def _new_name(self, activity: Json) -> str:
        name = self._name(activity)
        return self._renamed.get(name, name)


def _in_running_order(entries: Sequence[ActivityEntry]) -> list[ActivityEntry]:
    """Puts each activity after those that it waits for, and keeps a chain together. A cycle is cut anywhere."""
    positions = {each.name: position for position, each in enumerate(entries)}
    waits = [{positions[one.activity] for one in each.after if one.activity in positions} for each in entries]
    followers: list[list[int]] = [[] for _ in entries]
    for position in reversed(range(len(entries))):
        for earlier in waits[position]:
            followers[earlier].append(position)
    ordered: dict[int, ActivityEntry] = {}
    for start in sorted(range(len(entries)), key=lambda position: bool(waits[position])):
        pending = [start]
        while pending:
            if (position := pending.pop()) not in ordered:
                ordered[position] = entries[position]
                for later in followers[position]:
                    waits[later].discard(position)
                    pending += [] if waits[later] else [later]
    return list(ordered.values())


def _presence(old: object, new: object) -> Literal["same", "added", "removed"]:
    return "added" if old is None else "removed" if new is None else "same"


def _listed(value: Json) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
