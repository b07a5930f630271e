"""Parses JSON as ARM does, and finds where its entries are in the text."""

import json
import math
import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NoReturn

from armdeploy.core.jsonvalues import Json
from armdeploy.core.paths import PathStep, PropertyPath, item_steps
from armdeploy.core.problems import Location, Problem, Refused

MAX_DEPTH = 100
MAX_VALUES = 5_000_000

_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_TOKEN = re.compile(
    rf"""(?P<string> "(?:[^"\\]++|\\.)*+"? )
    | (?P<ignored> {_COMMENT} | ,(?=(?:\s|{_COMMENT})*+[}}\]]) )
    | '(?P<single_quoted> (?:[^'\\]++|\\.)*+ )(?P<closed> '? )
    | (?P<word> [^\s,:{{}}\[\]"'/]++ )(?P<colon> \s*+: )?
    | [{{}}\[\]]""",
    re.DOTALL | re.VERBOSE,
)
_NOT_GAP = re.compile(r"[^\s,:]")
_DECODER = json.JSONDecoder(strict=False)


@dataclass
class Span:
    """Where a value stands in a JSON or YAML text."""

    start: int
    end: int
    text: str | None = None
    """Set for a scalar."""
    entries: list["Member"] = field(default_factory=list)
    bracketed: bool = False


@dataclass
class Member:
    """An entry of an object, or an item of a list, which has no key."""

    key: Span | None
    value: Span

    @property
    def start(self) -> int:
        return (self.key or self.value).start

    @property
    def end(self) -> int:
        return self.value.end


def parse_json(text: str, name: str, *, loose: bool = False, hint: str = "Fix it there, or publish again.") -> Json:
    """Parses JSON that may have comments, trailing commas and line breaks in strings. Errors name the file `name`.

    `loose` also accepts strings in single quotes and keys without quotes, as ARM does outside files.
    """
    # Counted first, since many tiny values take far more memory than their text.
    if len(text) > MAX_VALUES and sum(map(text.count, ",[{")) > MAX_VALUES:
        message = f"The file holds over {MAX_VALUES:,} commas and brackets, far more than a full factory."
        raise Refused(Problem("too-large", message, "Check that it is the right file.", Location(name)))
    try:
        try:
            value = _loads(text)
        except json.JSONDecodeError:
            value = _loads(_TOKEN.sub(_in_double_quotes if loose else _blank_if_ignored, text))
    except json.JSONDecodeError as error:
        conflict = text.startswith(("<<<<<<<", "======="), error.pos)
        hint = "Resolve the merge conflict there." if conflict else hint
        message = f"Not valid JSON: {error.msg.removesuffix(' at')} (column {error.colno})."
        raise Refused(Problem("bad-json", message, hint, Location(name, error.lineno))) from None
    except ValueError:
        message = "Not valid JSON: it holds NaN, Infinity or a number that is too large."
        raise Refused(Problem("bad-json", message, "Put the value in quotes.", Location(name))) from None
    except RecursionError:
        raise too_deep(name) from None
    if _is_too_deep(value):
        raise too_deep(name)
    return value


def too_deep(name: str) -> Refused:
    message = f"The file is nested over {MAX_DEPTH} levels deep."
    return Refused(Problem("too-deep", message, "Check that it is the right file.", Location(name)))


def json_spans(text: str, *, until: str | None = None) -> Span:
    """Finds the entries of a valid JSON text, two levels deep. Reading stops after the top-level key `until`."""
    tokens = (token for token in _TOKEN.finditer(text) if not token["ignored"])
    return _span(next(tokens), tokens, 2, until)


def key_lines(text: str, holder: Span) -> list[tuple[str, int]]:
    """Lists an object's keys with their line numbers. A repeated key is listed each time."""
    breaks = [found.start() for found in re.finditer("\n", text[: holder.end])]
    return [(str(each.key.text), bisect(breaks, each.start) + 1) for each in holder.entries if each.key]


class JsonLines:
    """Finds the line of a path in a valid JSON text. It reads only the objects and lists on the way, once each."""

    def __init__(self, text: str) -> None:
        self._original = text
        self._members: dict[int, dict[PathStep, tuple[int, int]]] = {}

    def line_at(self, path: PropertyPath) -> int:
        """Returns the line of the path, or of as much of it as the text has. Keys may differ in case."""
        start = value = _after_gap(self._text, 0)
        for step in path:
            if value not in self._members:
                self._members[value] = self._read_members(value)
            members = self._members[value]
            if not (found := members.get(step) or members.get(step.lower() if isinstance(step, str) else step)):
                break
            start, value = found
        return bisect(self._breaks, start) + 1

    @cached_property
    def _text(self) -> str:
        try:
            _loads(self._original)
        except json.JSONDecodeError:
            return _TOKEN.sub(_blank_if_ignored, self._original)
        return self._original

    @cached_property
    def _breaks(self) -> list[int]:
        return [found.start() for found in re.finditer("\n", self._original)]

    def _read_members(self, start: int) -> dict[PathStep, tuple[int, int]]:
        """Returns where each entry starts, and where its value does."""
        text, parts = self._text, []
        position = _after_gap(text, start + 1)
        while text[start] in "{[" and text[position] not in "}]":
            part, end = _DECODER.raw_decode(text, position)
            parts.append((part, position))
            position = _after_gap(text, end)
        if text[start] == "{":
            exact = {key: (at, value_at) for (key, at), (_, value_at) in zip(parts[::2], parts[1::2], strict=True)}
            return {key.lower(): places for key, places in exact.items()} | exact
        places = [(at, at) for _, at in parts]
        named = dict(zip(item_steps([item for item, _ in parts]), places, strict=True))
        return {**dict(enumerate(places)), **named}


def _after_gap(text: str, position: int) -> int:
    found = _NOT_GAP.search(text, position)
    return found.start() if found else len(text)


def _span(token: re.Match[str], tokens: Iterator[re.Match[str]], depth: int, until: str | None = None) -> Span:
    if token[0] not in "{[":
        return Span(*token.span(), str(json.loads(token[0], strict=False)) if depth >= 0 else None)
    span = Span(*token.span(), bracketed=True)
    while (child := next(tokens))[0] not in "}]":
        first = _span(child, tokens, depth - 1)
        member = Member(first, _span(next(tokens), tokens, depth - 1)) if token[0] == "{" else Member(None, first)
        span.entries += [member] if depth > 0 else []
        if until and member.key and str(member.key.text).lower() == until:
            break
    span.end = child.end()
    return span


def _blank_if_ignored(token: re.Match[str]) -> str:
    """Replaces a comment or trailing comma with spaces, so that an error still names the right position."""
    return re.sub(r"[^\n]", " ", token[0]) if token["ignored"] else token[0]


def _in_double_quotes(token: re.Match[str]) -> str:
    if token["closed"]:
        swaps = {"\\'": "'", '"': '\\"'}
        return '"' + re.sub(r'\\.|"', lambda piece: swaps.get(piece[0], piece[0]), token["single_quoted"]) + '"'
    return f'"{token["word"]}":' if token["colon"] else _blank_if_ignored(token)


def _loads(text: str) -> Json:
    return json.loads(text, strict=False, parse_constant=_not_a_number, parse_float=_finite)


def _not_a_number(text: str) -> NoReturn:
    raise ValueError(text)


def _finite(text: str) -> float:
    return float(text) if math.isfinite(float(text)) else _not_a_number(text)


def _is_too_deep(value: Json) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True
