"""A pipeline's activities, including those inside ForEach, If Condition, Switch and Until."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from armdeploy.core.jsonvalues import Json, lower_keys, transform
from armdeploy.core.paths import Named, PropertyPath, children

_CONTAINERS = ("foreach", "ifcondition", "switch", "until")

WHAT_IT_DOES = ("typeProperties", "inputs", "outputs", "linkedServiceName")
"""An activity's keys that tell it from others. Policies are mostly defaults, and would make any two alike."""
RENAMED_LIKENESS = 0.6


class Activity(NamedTuple):
    path: PropertyPath
    body: dict[str, Json]
    containers: tuple["Activity", ...]
    """The activities around it, outermost first."""

    @property
    def name(self) -> str | None:
        name = self.body.get("name")
        return name if isinstance(name, str) else None

    @property
    def type(self) -> str:
        """In lower case."""
        return str(self.body.get("type")).lower()

    @property
    def is_container(self) -> bool:
        return self.type in _CONTAINERS

    def setting(self, name: str) -> Json:
        """Returns one of its typeProperties, or None."""
        return setting(self.body, "typeProperties", name)

    @property
    def is_active(self) -> bool:
        """False if it or one of its containers is deactivated."""
        return self.body.get("state") != "Inactive" and (not self.containers or self.containers[-1].is_active)


def setting(value: Json, *keys: str) -> Json:
    """Returns the nested value, or None. Azure ignores the case of keys."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value[key] if key in value else lower_keys(value).get(key.lower())
    return value


def activities_in(holder: Json, path: PropertyPath = (), containers: tuple[Activity, ...] = ()) -> Iterator[Activity]:
    """Yields every activity in a pipeline's properties. A container comes before the activities in it."""
    for key, value in holder.items() if isinstance(holder, dict) else ():
        is_searched = isinstance(value, list) and (key == "cases" or holds_activities([key]))
        for step, item in children(value).items() if is_searched else ():
            if key == "cases":
                yield from activities_in(item, (*path, key, step), containers)
            elif isinstance(item, dict):
                yield (activity := Activity((*path, key, step), item, containers))
                settings = (*activity.path, "typeProperties")
                yield from activities_in(setting(item, "typeProperties"), settings, (*containers, activity))


def holds_activities(path: Sequence[object]) -> bool:
    """Whether the path leads to a list of activities."""
    return bool(path) and isinstance(path[-1], str) and path[-1].lower().endswith("activities")


def is_activity(path: Sequence[object]) -> bool:
    return holds_activities(path[:-1]) and isinstance(path[-1], Named)


def without_inactive(body: Json) -> Json:
    """Returns a copy with deactivated activities emptied, since the service does not look inside them."""
    return transform(body, lambda part, _: {} if isinstance(part, dict) and part.get("state") == "Inactive" else part)
