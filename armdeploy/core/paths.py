"""Paths inside a JSON value, such as `activities[Copy].inputs[0]`, and reading and changing the value at one."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from armdeploy.core.jsonvalues import ABSENT, Json


@dataclass(frozen=True)
class Named:
    """The item of a list that has this `name`, wherever it stands."""

    name: str


PathStep: TypeAlias = str | int | Named
PropertyPath: TypeAlias = tuple[PathStep, ...]


_QUOTED = r'"(?:[^"\\]|\\.)*"'
_STEP = re.compile(rf'\[(?:(?P<index>[0-9]+)|(?P<name>{_QUOTED}|[^\]]+))\]|(?:^|\.)(?P<key>{_QUOTED}|[^.\[\]"]+)')
_PLAIN_KEY = re.compile(r'[^.\[\]"]+')
_PLAIN_NAME = re.compile(r'(?![0-9]+\Z)[^\]"]+')


def format_path(path: PropertyPath) -> str:
    return "".join(map(_format_step, path)).removeprefix(".")


def parse_path(text: str) -> PropertyPath:
    """Parses a path. Raises ValueError if the text is not one."""
    return parse_steps(text, _STEP, _unquote)


def parse_steps(text: str, step: re.Pattern[str], unquote: Callable[[str], str]) -> PropertyPath:
    """Parses a path in any notation. `step` matches one step, as the group `index`, `name` or `key`."""
    steps: list[PathStep] = []
    position = 0
    while position < len(text) or not steps:
        match = step.match(text, position)
        if not match:
            raise ValueError(f"cannot read it from character {position + 1} on")
        if match["index"]:
            steps.append(int(match["index"]))
        else:
            steps.append(Named(unquote(match["name"])) if match["name"] else unquote(match["key"]))
        position = match.end()
    return tuple(steps)


def item_steps(items: Sequence[Json]) -> Sequence[PathStep]:
    """Returns the step to each item: its name if all have different names, or else its position."""
    names = [item["name"] for item in items if isinstance(item, dict) and isinstance(item.get("name"), str)]
    return [Named(name) for name in names] if len(set(names)) == len(items) else range(len(items))


def children(value: Json) -> dict[PathStep, Json]:
    if isinstance(value, list):
        return dict(zip(item_steps(value), value, strict=True))
    return value if isinstance(value, dict) else {}


def walk(value: Json, path: PropertyPath = ()) -> Iterator[tuple[PropertyPath, Json]]:
    """Yields the value and everything inside it, each with its path. A parent comes before its children."""
    pending = [(path, value)]
    while pending:
        path, value = pending.pop()
        yield path, value
        if isinstance(value, dict | list):
            pending += [((*path, step), child) for step, child in reversed(children(value).items())]


def leaves(value: Json) -> Iterator[tuple[PropertyPath, Json]]:
    return (found for found in walk(value) if not isinstance(found[1], dict | list))


def value_at(value: Json, path: PropertyPath) -> Json:
    """Returns the value at a path, or ABSENT."""
    for step in path:
        value = children(value).get(step, ABSENT)
    return value


def replaced(value: Json, path: PropertyPath, change: Callable[[Json], Json]) -> Json:
    """Returns a copy with `change` applied at one path. ABSENT means no value. Only a last key can be added."""
    if not path:
        return change(value)
    members = dict(children(value))
    step = path[0]
    if step not in members and not (isinstance(value, dict) and len(path) == 1 and isinstance(step, str)):
        return value
    members[step] = replaced(members.get(step, ABSENT), path[1:], change)
    if members[step] is ABSENT:
        del members[step]
    return members if isinstance(value, dict) else list(members.values())


def with_value(body: Json, path: PropertyPath, value: Json) -> Json:
    return replaced(body, path, lambda _: value)


def blanked(body: Json, path: PropertyPath) -> Json:
    """Returns a copy without the value at a path. A list item becomes null, so that the others do not move."""
    return with_value(body, path, ABSENT if isinstance(path[-1], str) else None)


def overlap(one: PropertyPath, other: PropertyPath) -> bool:
    """Whether one path is the other, or lies inside it."""
    return one[: len(other)] == other[: len(one)]


def _format_step(step: PathStep) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    if isinstance(step, Named):
        return f"[{_quote_unless(_PLAIN_NAME, step.name)}]"
    return f".{_quote_unless(_PLAIN_KEY, step)}"


def _quote_unless(plain: re.Pattern[str], text: str) -> str:
    return text if plain.fullmatch(text) else json.dumps(text, ensure_ascii=False)


def _unquote(text: str) -> str:
    return str(json.loads(text)) if text.startswith('"') else text
