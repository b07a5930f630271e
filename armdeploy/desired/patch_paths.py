"""Finds the places in a body that a patch's path names."""

from collections.abc import Iterator, Sequence

from armdeploy.adf.activities import activities_in, holds_activities
from armdeploy.adf.resources import Resource
from armdeploy.config.rules import is_glob, matches
from armdeploy.core.jsonvalues import Json
from armdeploy.core.paths import Named, PathStep, PropertyPath, children


def find_places(
    resources: Sequence[Resource], steps: PropertyPath, *, may_add: bool = False
) -> list[tuple[Resource, PropertyPath]]:
    """Returns each resource with each path in it, as the body spells it. A container comes before what is in it.

    Where a path matches as it is written, it means only that, since a name may hold `*` or `[`. That is decided
    for each resource, so that a new resource never changes what is found in another.
    """
    exact, wide = _Search(may_add, widely=False), _Search(may_add, widely=True)
    return [
        (each, path)
        for each in resources
        for path in exact.paths(each.properties, steps) or wide.paths(each.properties, steps)
    ]


def lacking_parents(resources: Sequence[Resource], steps: PropertyPath) -> list[tuple[Resource, PropertyPath]]:
    """Returns the resources, or the items in them, that a patch with `add` picks and has no place in."""
    keys = parent_keys(steps)
    picking = steps[: -len(keys) - 1]
    found = find_places(resources, steps, may_add=True)
    reached = {(each.key, path[: -len(keys) - 1]) for each, path in found}
    picked = find_places(resources, picking) if picking else [(each, ()) for each in resources]
    return [(each, path) for each, path in picked if (each.key, path) not in reached]


def parent_keys(steps: PropertyPath) -> PropertyPath:
    """Returns the plain keys between the last step that picks an item and the last key: `policy` of a[*].policy.b."""
    picks = [at for at, step in enumerate(steps[:-1]) if not isinstance(step, str) or is_glob(step)]
    return steps[picks[-1] + 1 if picks else 0 : -1]


def by_reference(body: Json, path: PropertyPath) -> PropertyPath:
    """Respells a path so that it holds in another version of the body, where list items may have moved."""
    steps: list[PathStep] = []
    for step in path:
        members = children(body)
        body = members.get(step)
        name = _reference_name(body) if isinstance(step, int) else None
        is_unique = name and sum(_reference_name(each) == name for each in members.values()) == 1
        steps.append(Named(name) if name and is_unique else step)
    return tuple(steps)


def spelling(step: PathStep) -> str:
    return (step.name if isinstance(step, Named) else str(step)).lower()


class _Search:
    def __init__(self, may_add: bool, widely: bool) -> None:
        self._may_add, self._widely = may_add, widely

    def paths(self, properties: Json, steps: PropertyPath) -> list[PropertyPath]:
        if steps[0] == "properties" and "properties" not in properties:
            steps = steps[1:]
        return list(dict.fromkeys(self._below(properties, (), steps) if steps else ()))

    def _below(self, value: Json, path: PropertyPath, steps: PropertyPath) -> Iterator[PropertyPath]:
        if not steps:
            yield path
            return
        step, members = steps[0], children(value)
        exact = exact_step(step, members)
        if exact is None and self._may_add and len(steps) == 1 and isinstance(value, dict) and isinstance(step, str):
            yield (*path, step)
        elif exact is not None:
            yield from self._below(members[exact], (*path, exact), steps[1:])
        elif self._widely and not isinstance(step, int):
            for inner, name, member in _named_members(value, path):
                if matches(spelling(step), name):
                    yield from self._below(member, inner, steps[1:])


def exact_step(step: PathStep, members: dict[PathStep, Json]) -> PathStep | None:
    if step in members:
        return step
    if isinstance(step, int):
        return next(iter([each for each in members if isinstance(each, Named)][step : step + 1]), None)
    wanted = spelling(step)
    return next((each for each in members if spelling(each) == wanted), None)


def _named_members(value: Json, path: PropertyPath) -> Iterator[tuple[PropertyPath, str, Json]]:
    """Yields what a pattern may match, each with its path and name. An item with no name has the empty one."""
    if isinstance(value, list) and holds_activities(path):
        for activity in activities_in({path[-1]: value}, path[:-1]):
            yield activity.path, activity.name or "", activity.body
        return
    for step, member in children(value).items():
        own = member.get("name") if isinstance(member, dict) else None
        name = spelling(step) if not isinstance(step, int) else own if isinstance(own, str) else _reference_name(member)
        yield (*path, step), name or "", member


def _reference_name(item: Json) -> str | None:
    """Returns the resource that an item is or holds a reference to, as in a trigger's `pipelines`."""
    holders = (item, *item.values()) if isinstance(item, dict) else ()
    names = (each.get("referenceName") for each in holders if isinstance(each, dict))
    return next((name for name in names if isinstance(name, str)), None)
