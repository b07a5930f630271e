"""Leaves a blank entry for each config row that was not carried over, so that dev's value cannot take its place."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from armdeploy.adf.resources import GLOBALS, Key, Resources
from armdeploy.authoring.entries import Entry, blank
from armdeploy.authoring.tools_files import Row
from armdeploy.authoring.tools_filter import TOOLS_TYPES
from armdeploy.authoring.tools_values import NotCarried, parse_tools_path
from armdeploy.authoring.yaml_writing import flow, with_macros_escaped
from armdeploy.core.jsonvalues import Json
from armdeploy.core.paths import PathStep, PropertyPath, children, format_path, value_at, walk
from armdeploy.core.similarity import closest
from armdeploy.desired.patch_paths import exact_step, spelling

_Place: TypeAlias = tuple[Key, PropertyPath]

# Each search reads every resource. Past this many, a row is taken to be meant for one of them.
_MOST_SEARCHES = 20


class DroppedRows:
    def __init__(self, resources: Resources, patches: list[Entry]) -> None:
        """Blank patches are added to `patches`, where their rows would stand."""
        self._resources, self._patches = resources, patches
        self._searches = 0
        self._set_at: dict[_Place, int] = {}
        """For each place that a row has set, the position of its last patch."""
        self._meant: dict[int, tuple[list[_Place], int]] = {}
        """For each blank patch, the places that it may be for, and the position after which a row settles one."""

    def note_set(self, places: Iterable[_Place]) -> None:
        self._set_at |= dict.fromkeys(places, len(self._patches))

    def add(self, row: Row, keys: Sequence[Key]) -> None:
        """`keys` are the resources that the row names."""
        try:
            path = parse_tools_path(row.path)
        except NotCarried:
            return self.add_blank(row)
        if len(path) > 1 and spelling(path[0]) == "globalparameters":
            keys, path = [GLOBALS], path[1:]
        elif keys == [GLOBALS]:
            # No release changes the factory's own properties, so only a mistyped globalParameters counts.
            return self.add_blank(row) if closest(spelling(path[0]), ["globalparameters"]) else None
        position, resource_type = len(self._patches), keys[0].type if keys else TOOLS_TYPES.get(str(row.type).lower())
        if keys:
            places = [(key, each) for key in keys for each in self._likely_paths(row, key, path)]
            self._meant[position] = places, position
        elif self._searches < _MOST_SEARCHES:
            self._searches += 1
            self._meant[position] = self._in_other_resources(row, resource_type, path, position)
        label = str(GLOBALS) if keys == [GLOBALS] else f"{resource_type or '?'}/{row.name}"
        # With a column missing, the value stands in the path's place, and may be a secret.
        return self.add_blank(row, label, format_path(path) if row.value or row.action == "remove" else "?")

    def add_blank(self, row: Row, label: str = "?", path: str = "?") -> None:
        resource, at = (flow(with_macros_escaped(text)) for text in (label, path))
        text = f"- {{resource: {resource}, path: {at}, {'add: true, ' if row.action == 'add' else ''}value: }}"
        what_to_do = "correct and fill in this patch, or delete the line to release dev's value."
        self._patches.append(blank(text, row.location, what_to_do))

    def finish(self) -> None:
        """Takes out the blank patches for which no place is left."""
        for position, (places, since) in reversed(self._meant.items()):
            if all(self._set_at.get(place, -1) > since for place in places):
                del self._patches[position]

    def _likely_paths(self, row: Row, key: Key, path: PropertyPath) -> Iterator[PropertyPath]:
        """Yields what the row may be meant for in one resource."""
        body = self._resources[key].properties
        found = existing_part(body, path)
        if len(found) == len(path):
            yield found
            return
        members = {spelling(step): step for step in children(value_at(body, found))}
        if near := closest(spelling(path[len(found)]), members):
            yield (*found, members[near])
        elif row.action == "add" or (found and row.action == "update"):
            yield found
        else:
            paths = [at for at, _ in walk(body) if at]
            near = closest(spelling(path[-1]), (spelling(at[-1]) for at in paths))
            yield from (at for at in paths if spelling(at[-1]) == near)

    def _in_other_resources(
        self, row: Row, resource_type: str | None, path: PropertyPath, position: int
    ) -> tuple[list[_Place], int]:
        """Finds the places for a name that matches nothing: in its near miss, or else wherever no row sets the path."""
        keys = [key for key in self._resources if resource_type in (None, key.type) or key.name == row.name.lower()]
        near = closest(row.name, (key.name for key in keys))
        if places := [(key, at) for key in keys if key.name == near for at in self._likely_paths(row, key, path)]:
            return places, position
        found = ((key, existing_part(self._resources[key].properties, path)) for key in keys)
        return [(key, at) for key, at in found if len(at) >= len(path) - (row.action == "add")], -1


def blank_state(name: str, row: Row) -> Entry:
    what_to_do = "write started or stopped, or delete the line. Without it, the trigger may start."
    return blank(f"{flow(name)}:", row.location, what_to_do)


def existing_part(body: Json, path: PropertyPath) -> PropertyPath:
    """Returns as much of a path as the body has, in the body's own spelling."""
    found: list[PathStep] = []
    for step in path:
        members = children(body)
        if (own := exact_step(step, members)) is None:
            break
        found.append(own)
        body = members[own]
    return tuple(found)
