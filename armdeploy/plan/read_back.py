"""Judges a resource that was read back: what differs is either Azure's spelling or another value."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from armdeploy.adf.resources import Resource
from armdeploy.core.jsonvalues import ABSENT, Json, canonical
from armdeploy.core.paths import PropertyPath, children, format_path
from armdeploy.plan.compare import compare
from armdeploy.secrets.values import secrets_in
from armdeploy.state.fingerprint_v2 import loosened
from armdeploy.state.record import Spelling
from armdeploy.state.spelling import exactly, hashed


@dataclass(frozen=True)
class ReadBack:
    spelling: Spelling = field(default_factory=dict)
    respelt: list[PropertyPath] = field(default_factory=list)
    """The paths in `spelling` that a plan would otherwise show as changes."""
    other_values: Spelling = field(default_factory=dict)


def judge_read_back(sent: Resource, seen: Resource, known: Spelling) -> ReadBack:
    """`known` is the spelling that is remembered. Another value that it holds was accepted for good."""
    result = ReadBack()
    if sent.text == seen.text and not sent.secrets:
        return result
    comparison = compare(sent, seen)
    for path, ours, theirs in _differences(sent.properties, seen.properties, ()):
        text, matters = format_path(path), comparison.differs_at(path)
        is_plain = ours is not ABSENT and not any(secrets_in(ours))
        if is_plain and theirs is not ABSENT and _is_equivalent(ours, theirs, path):
            result.spelling[text] = exactly(ours), hashed(theirs)
        elif not matters:
            continue
        elif ours is ABSENT or (is_plain and theirs is ABSENT and ours in (False, "", [], {})):
            result.spelling[text] = exactly(ours), hashed(theirs)
        elif theirs is ABSENT or known.get(text) == (hashed(ours), hashed(theirs)):
            result.spelling[text] = hashed(ours), hashed(theirs)
        else:
            result.other_values[text] = hashed(ours), hashed(theirs)
            continue
        if matters:
            result.respelt.append(path)
    return result


def _differences(ours: Json, theirs: Json, path: PropertyPath) -> Iterator[tuple[PropertyPath, Json, Json]]:
    """Yields the smallest parts that differ. A list whose items do not line up differs as a whole."""
    mine, shown = children(ours), children(theirs)
    are_objects = isinstance(ours, dict) and isinstance(theirs, dict)
    if are_objects or (isinstance(ours, list) and isinstance(theirs, list) and list(mine) == list(shown)):
        for step in {**mine, **shown}:
            yield from _differences(mine.get(step, ABSENT), shown.get(step, ABSENT), (*path, step))
    elif type(ours) is not type(theirs) or ours != theirs:
        yield path, ours, theirs


def _is_equivalent(ours: Json, theirs: Json, path: PropertyPath) -> bool:
    # The case of a value that the user chose is part of it. That of a type's name is not.
    key = "value" if "parameters" in path[:-1] and path[-1] != "type" else str(path[-1])
    if isinstance(ours, str) and ours.startswith("/subscriptions/"):
        return ours.lower() == str(theirs).lower()
    return canonical(loosened(ours, key=key)) == canonical(loosened(theirs, key=key))
