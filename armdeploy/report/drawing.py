"""Lays out a pipeline's activities from left to right, as Studio does. It needs no script, so the page prints it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from armdeploy.report.document import ActivityEntry, Dependency
from armdeploy.report.flow import entries_in
from armdeploy.report.lines import cut, escape_control

# Data Factory allows 120 activities. The lines between many more would take quadratic room.
_MOST_ACTIVITIES, _MOST_DEPENDENCIES = 300, 600

# In pixels.
_ROW, _PADDING, _GAP, _SPACING, _PORT, _NARROWEST = 15, 9, 40, 14, 22, 104
_PORTS = {"Succeeded": 0, "Failed": 8, "Completed": -8, "Skipped": 15}
# In characters.
_NAME_ROW, _REMARK_ROW = 22, 27
_PIECE = re.compile(r"[A-Z]{1,20}(?![a-z])[\s_.,-]{0,2}|.[^A-Z\s_.,-]{0,19}[\s_.,-]{0,2}")


class Text(NamedTuple):
    y: int
    text: str
    is_name: bool = False


class Edge(NamedTuple):
    path: str
    condition: str
    dependency: Dependency
    target: str


class Inner(NamedTuple):
    y: int
    drawing: "Drawing"


@dataclass(eq=False)
class Box:
    activity: ActivityEntry | None
    """None for a lane, which keeps a long line clear of the boxes that it passes."""
    width: int = 0
    height: int = 0
    texts: list[Text] = field(default_factory=list)
    inner: list[Inner] = field(default_factory=list)
    x: int = 0
    y: int = 0
    column: int = 0
    before: list["Box"] = field(default_factory=list)

    @property
    def port(self) -> int:
        """How far below its top its lines begin and end."""
        return _PORT if self.activity else 0


class Drawing(NamedTuple):
    width: int
    height: int
    boxes: list[Box]
    edges: list[Edge]


def draw_if_readable(activities: Sequence[ActivityEntry]) -> Drawing | None:
    waits = [len(each.after) for each in entries_in(activities)]
    return draw(activities) if len(waits) <= _MOST_ACTIVITIES and sum(waits) <= _MOST_DEPENDENCIES else None


def draw(activities: Sequence[ActivityEntry]) -> Drawing:
    """Takes the activities in the order in which they run."""
    boxes = list(map(_box, activities))
    positions = {each.name: position for position, each in reversed(list(enumerate(activities)))}
    lanes: dict[tuple[Box, str, str, int], Box] = {}
    routes = []
    for position, (target, entry) in enumerate(zip(boxes, activities, strict=True)):
        earlier = (at for each in entry.after if (at := positions.get(each.activity, position)) < position)
        target.column = max((boxes[at].column + 1 for at in earlier), default=0)
    for target, entry in zip(boxes, activities, strict=True):
        for dependency in (each for each in entry.after if each.activity in positions):
            for condition in dependency.conditions:
                route = [source := boxes[positions[dependency.activity]]]
                for column in range(source.column + 1, target.column):
                    key = source, condition, dependency.change, column
                    route.append(lanes.setdefault(key, Box(None, column=column, before=route[-1:])))
                target.before += route[-1:] if source.column < target.column else []
                routes.append(([*route, target], condition, dependency, entry.name))
    everything = [*boxes, *lanes.values()]
    widths = _place(everything)
    edges = [Edge(_path(route, widths, when), when, dependency, name) for route, when, dependency, name in routes]
    width = max((each.x + each.width for each in boxes), default=0)
    return Drawing(width, max((each.y + each.height for each in everything), default=0), boxes, edges)


def _box(activity: ActivityEntry) -> Box:
    mark = [] if activity.change == "same" else [activity.change]
    unusual = dict.fromkeys(each.when for each in activity.after if each.when and each.change != "removed")
    box = Box(activity, _NARROWEST, _PADDING - 4)

    def write(text: str, *, is_name: bool = False) -> None:
        for row, width in _measured_rows(text, is_name):
            box.height += _ROW
            box.texts.append(Text(box.height, row, is_name))
            box.width = max(box.width, width + 2 * _PADDING)

    write(activity.name, is_name=True)
    for text in (", ".join([activity.kind, *mark]), *activity.remarks, *unusual):
        write(text)
    for branch in activity.branches:
        if branch.title:
            box.height += 3
            write(branch.title, is_name=True)
        inner = draw(branch.activities)
        box.inner.append(Inner(box.height + _PADDING, inner))
        box.width, box.height = max(box.width, inner.width + 2 * _PADDING), box.height + _PADDING + inner.height
    box.height += _PADDING
    return box


@lru_cache(maxsize=4096)
def _measured_rows(text: str, is_name: bool) -> tuple[tuple[str, int], ...]:
    rows = _wrapped(escape_control(cut(text, 200)), _NAME_ROW if is_name else _REMARK_ROW)
    return tuple((row, round(_width(row) * (1 if is_name else 0.86))) for row in rows)


def _wrapped(text: str, most: int) -> Iterator[str]:
    """Breaks between words, also those of a name in camel case."""
    row = ""
    for piece in _PIECE.findall(text):
        if row and len((row + piece).rstrip()) > most:
            yield row
            row = ""
        row += piece
    yield row


def _width(text: str) -> float:
    """Estimates it generously, since the reader's font is not known."""
    narrow, wide = sum(map(text.count, "fijlrtI .,:-()")), sum(map(text.count, "mwMW@%"))
    capitals, foreign = sum(map(str.isupper, text)), sum(each > "\u052f" for each in text)
    return 7.6 * len(text) - 3.2 * narrow + 4 * wide + 1.2 * capitals + 6 * foreign


def _place(boxes: Sequence[Box]) -> list[int]:
    """Sets each box level with those before it, as far as there is room. Returns the columns' widths."""
    columns: dict[int, list[Box]] = {}
    for box in boxes:
        columns.setdefault(box.column, []).append(box)
    x, widths = 0, []
    for _, column in sorted(columns.items()):
        levels = {box: min((each.y + each.port for each in box.before), default=0) for box in column}
        top = 0
        for box in sorted(column, key=lambda box: (levels[box], _is_leaving(box))):
            box.x, box.y = x, max(top, levels[box] - box.port, 0 if box.activity else _PADDING)
            top = box.y + box.height + _SPACING
        widths.append(max(box.width for box in column))
        x += widths[-1] + _GAP
    return widths


def _is_leaving(box: Box) -> bool:
    """What stays comes first, so that the new flow runs along the top."""
    return box.activity is None or box.activity.change == "removed"


def _path(route: Sequence[Box], widths: Sequence[int], condition: str) -> str:
    source, *_, target = route
    shift = _PORTS.get(condition, 0)
    y = source.y + source.port + shift
    steps = [f"M{source.x + source.width} {y}"]
    if target.column <= source.column:
        # A line of a cycle runs back below both boxes.
        below = max(each.y + each.height for each in (source, target)) + _SPACING // 2
        steps.append(f"h8V{below}H{target.x - 12}V{target.y + target.port + shift}H{target.x}")
    for earlier, box in pairwise(route) if target.column > source.column else ():
        start, end = earlier.x + widths[earlier.column], box.y + box.port + (shift if box.activity else 0)
        steps.append(f"H{start}C{start + 18} {y} {start + 14} {end} {box.x - 7} {end}H{box.x}")
        y = end
    return "".join(steps) + "m-6-4l6 4-6 4"
