"""Places inside a resource's properties, written as people recognise them: `activities[Copy].inputs[0]`."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from armdeploy.core.jsontext import Json


@dataclass(frozen=True)
class Named:
    """The item of a list that has this `name`, wherever it stands."""

    name: str


Step: TypeAlias = str | int | Named
Place: TypeAlias = tuple[Step, ...]

ABSENT: Json = object()

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_STEP = re.compile(rf'\[(?:(?P<index>[0-9]+)|(?P<name>{_QUOTED}|[^\]]+))\]|(?:^|\.)(?P<key>{_QUOTED}|[^.\[\]"]+)')
_PLAIN_KEY = re.compile(r'[^.\[\]"]+')
_PLAIN_NAME = re.compile(r'(?![0-9]+\Z)[^\]"]+')


def format_place(place: Place) -> str:
    return "".join(map(_format_step, place)).removeprefix(".")


def parse_place(text: str) -> Place:
    """Raises ValueError for text that is no path."""
    steps: list[Step] = []
    position = 0
    while position < len(text) or not steps:
        match = _STEP.match(text, position)
        if not match:
            raise ValueError(f"cannot read it from character {position + 1} on")
        if match["index"]:
            steps.append(int(match["index"]))
        else:
            steps.append(Named(_unquote(match["name"])) if match["name"] else _unquote(match["key"]))
        position = match.end()
    return tuple(steps)


def item_steps(items: Sequence[Json]) -> Sequence[Step]:
    """Names where every item has one of its own, so that an insertion moves nothing; else positions."""
    names = [item["name"] for item in items if isinstance(item, dict) and isinstance(item.get("name"), str)]
    return [Named(name) for name in names] if len(set(names)) == len(items) else range(len(items))


def children(value: Json) -> dict[Step, Json]:
    if isinstance(value, list):
        return dict(zip(item_steps(value), value, strict=True))
    return value if isinstance(value, dict) else {}


def leaves(value: Json, place: Place = ()) -> Iterator[tuple[Place, Json]]:
    if isinstance(value, dict | list):
        for step, child in children(value).items():
            yield from leaves(child, (*place, step))
    else:
        yield place, value


def value_at(value: Json, place: Place) -> Json:
    """The value there, or ABSENT."""
    for step in place:
        value = children(value).get(step, ABSENT)
    return value


def replaced(value: Json, place: Place, change: Callable[[Json], Json]) -> Json:
    """A copy in which `change` has had its say on one place; ABSENT stands for no value, in and out.

    Only a last key is ever created.
    """
    if not place:
        return change(value)
    members = dict(children(value))
    step = place[0]
    if step not in members and not (isinstance(value, dict) and len(place) == 1 and isinstance(step, str)):
        return value
    members[step] = replaced(members.get(step, ABSENT), place[1:], change)
    if members[step] is ABSENT:
        del members[step]
    return members if isinstance(value, dict) else list(members.values())


def always(value: Json) -> Callable[[Json], Json]:
    """For `replaced`, when the old value has no say."""
    return lambda _: value


def blanked(body: Json, place: Place) -> Json:
    """An item of a list leaves a null, so that the other places stay where they are."""
    return replaced(body, place, lambda _: ABSENT if isinstance(place[-1], str) else None)


def overlap(one: Place, other: Place) -> bool:
    """Whether one place is, or lies inside, the other."""
    return one[: len(other)] == other[: len(one)]


def _format_step(step: Step) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    if isinstance(step, Named):
        return f"[{_quote_unless(_PLAIN_NAME, step.name)}]"
    return f".{_quote_unless(_PLAIN_KEY, step)}"


def _quote_unless(plain: re.Pattern[str], text: str) -> str:
    return text if plain.fullmatch(text) else json.dumps(text, ensure_ascii=False)


def _unquote(text: str) -> str:
    return str(json.loads(text)) if text.startswith('"') else text
