"""Line and word diffs, for SQL, data flow scripts and long expressions."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import TypeAlias

from armdeploy.report.document import DiffLine, Piece

_CONTEXT_LINES = 2
_CONTEXT_CHARACTERS = 30
_LONG_LINE = 100
# Matching is quadratic at worst. Past this, the middle is shown as replaced whole.
_MOST_COMPARISONS = 1_000_000

Alignment: TypeAlias = tuple[bool, range, range]
"""Whether two runs of items are the same, and their positions in the old and the new list."""


def align(old: Sequence[str], new: Sequence[str]) -> Iterator[Alignment]:
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    old_end, new_end = len(old) - tail, len(new) - tail
    if head:
        yield True, range(head), range(head)
    if (old_end - head) * (new_end - head) > _MOST_COMPARISONS:
        yield False, range(head, old_end), range(head, new_end)
    else:
        matcher = SequenceMatcher(None, old[head:old_end], new[head:new_end], autojunk=new_end - head > 400)
        for tag, i, j, k, m in matcher.get_opcodes():
            yield tag == "equal", range(head + i, head + j), range(head + k, head + m)
    if tail:
        yield True, range(old_end, len(old)), range(new_end, len(new))


def line_diff(old_text: str, new_text: str) -> list[DiffLine]:
    """Returns a line diff. It is empty if only the line endings differ."""
    old, new = (re.split(r"\r\n?|\n", text.rstrip("\r\n")) for text in (old_text, new_text))
    pieces: list[DiffLine] = []
    for same, before, after in align(old, new) if old != new else ():
        if not same:
            pieces += _replacement(old[before.start : before.stop], new[after.start : after.stop])
            continue
        lead = before[: _CONTEXT_LINES if pieces else 0]
        is_last = before.stop == len(old) and after.stop == len(new)
        trail = range(0) if is_last else before[len(lead) :][-_CONTEXT_LINES:]
        skipped = len(before) - len(lead) - len(trail)
        pieces += [DiffLine(kind="same", text=old[i]) for i in lead]
        pieces += _gap([old[i] for i in before[len(lead) : len(lead) + skipped]])
        pieces += [DiffLine(kind="same", text=old[i]) for i in trail]
    return pieces


def word_diff(old_text: str, new_text: str) -> list[Piece]:
    """Returns a word diff. It is empty if the texts have too little in common."""
    old, new = (re.findall(r"\*+|\w+|\s+|.", text) for text in (old_text, new_text))
    runs: list[tuple[bool, str, str]] = []
    for same, before, after in align(old, new):
        removed, added = "".join(old[before.start : before.stop]), "".join(new[after.start : after.stop])
        # A space or comma that two edits share reads better as part of one edit.
        same = same and (len(removed) > 3 or not runs or before.stop == len(old))
        if runs and not same and not runs[-1][0]:
            runs[-1] = False, runs[-1][1] + removed, runs[-1][2] + added
        else:
            runs.append((same, removed, added))
    if sum(len(text) for same, text, _ in runs if same) * 3 < min(len(old_text), len(new_text)):
        return []
    return [piece for position, run in enumerate(runs) for piece in _pieces(run, position, len(runs)) if piece.text]


def _gap(lines: Sequence[str]) -> list[DiffLine]:
    if len(lines) > 1:
        return [DiffLine(kind="skipped", text=f"{len(lines):,} unchanged lines")]
    return [DiffLine(kind="same", text=text) for text in lines]


def _replacement(old: Sequence[str], new: Sequence[str]) -> list[DiffLine]:
    """Shows replaced lines. Long ones get a word diff, since nobody finds the edit by eye."""
    if len(old) == len(new) and any(len(text) > _LONG_LINE for text in new):
        edits = [
            DiffLine(kind="changed", text=now, words=word_diff(was, now)) for was, now in zip(old, new, strict=True)
        ]
        if all(edit.words for edit in edits):
            return edits
    return [
        *(DiffLine(kind="removed", text=text) for text in old),
        *(DiffLine(kind="added", text=text) for text in new),
    ]


def _common_start(old: Sequence[str], new: Sequence[str]) -> int:
    shorter = min(len(old), len(new))
    return next((position for position in range(shorter) if old[position] != new[position]), shorter)


def _pieces(run: tuple[bool, str, str], position: int, count: int) -> list[Piece]:
    same, text, added = run
    if not same:
        return [Piece(kind="removed", text=text), Piece(kind="added", text=added)]
    lead = text[:_CONTEXT_CHARACTERS] if position else ""
    trail = text[-_CONTEXT_CHARACTERS:] if position < count - 1 else ""
    if len(text) <= len(lead) + len(trail) + 10:
        return [Piece(kind="same", text=text)]
    return [Piece(kind="same", text=lead), Piece(kind="skipped", text="..."), Piece(kind="same", text=trail)]
