"""Gives the page's changes and differences their ids, and finds the ones to which each drawn activity leads."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from armdeploy.report.document import ActivityEntry
from armdeploy.report.outline import Outline, as_text
from armdeploy.report.repeats import ListedChange


class Ids:
    """Numbers the objects that are linked to, so that no user's text is part of an address."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[str, object]] = {}

    def __call__(self, target: object) -> str:
        # Holding the object keeps its id() from being given to another.
        return self._known.setdefault(id(target), (f"p{len(self._known)}", target))[0]


class Part(NamedTuple):
    activity: str | None
    text: str


def body_parts(listed: ListedChange) -> list[Part]:
    """Splits a whole body where each activity begins."""
    if listed.change.body is None:
        return []
    outline = Outline(listed.change.body)
    bounds = pairwise(sorted({0, *outline.activities, len(outline.rows)}))
    return [Part(outline.activities.get(start), as_text(outline.rows[start:end])) for start, end in bounds]


def activity_links(listed: ListedChange, parts: Iterable[Part], ids: Ids) -> dict[str, list[str]]:
    """Maps an activity's name to the ids of its differences, or of its part of a whole body."""
    links: dict[str, list[str]] = {}
    shown = [*((each, each.members) for each in listed.own), *((edit, at.members) for edit, at in listed.repeated)]
    for target, members in shown:
        for name in dict.fromkeys(each.activity for each in members if each.activity is not None):
            links.setdefault(name, []).append(ids(target))
    for part in parts:
        if part.activity is not None:
            links.setdefault(part.activity, []).append(ids(part))

    def inherit(activities: Sequence[ActivityEntry], around: list[str]) -> None:
        """What comes or goes with its container is shown in the container's difference."""
        for each in activities:
            if each.change != "same":
                links.setdefault(each.name, around)
            for branch in each.branches:
                inherit(branch.activities, links.get(each.name, around))

    inherit(listed.change.activities, [ids(listed.change)])
    return links
