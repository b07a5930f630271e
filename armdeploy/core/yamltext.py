"""Reads YAML so that every scalar stays the text that was typed, and knows its line."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from armdeploy.core.files import MEGABYTE, display_path, read_text
from armdeploy.core.jsontext import Member, Span
from armdeploy.core.jsonvalues import Json, map_leaves
from armdeploy.core.problems import Location, Problem, Refused

MAX_BYTES = MEGABYTE
MAX_DEPTH = 50
MAX_VALUES = 50_000
MAX_CHARACTERS = 16 * MEGABYTE

_QUOTE_IT = "Put a value in quotes if it starts with * & ! @ % { or [, or holds ': '."
_COLON = re.compile(r"[ \t]*:")
# Outside comments and quotes, a colon gives a key and a value, and a dash or a comma between items gives one value.
_SEPARATOR = re.compile(r"""#.*|"[^"\n]*+"|'[^'\n]*+'|(:(?=\s))|(-(?=\s)|,(?!\s*+[\]}]|[^,\[\]{}]*?:\s))""")
_LITERAL = re.compile(r"true|false|null|-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]{0,13}[1-9])?")


class Text(str):
    """A YAML scalar or key, with its location."""

    location: Location
    plain: bool
    """Typed without quotes."""

    def __new__(cls, text: str, location: Location, plain: bool = False) -> Self:
        self = super().__new__(cls, text)
        self.location, self.plain = location, plain
        return self


class YamlMapping(dict[Text, Json]):
    location: Location


def load_yaml(path: Path) -> Json:
    """Reads a file into mappings, lists and Text. An empty value is None."""
    name = display_path(path)
    return parse_yaml(read_text(path, MAX_BYTES), name)


def parse_yaml(text: str, name: str) -> Json:
    return _read(text, name)[0]


def yaml_spans(text: str) -> Span:
    """Finds where each entry of a YAML text begins and ends."""
    return _read(text, "")[1]


def _read(text: str, name: str) -> tuple[Json, Span]:
    if odd := re.search(r"^ *[\xa0\u2003\u3000]|^[^#'\"\n]*:\xa0", text, re.MULTILINE):
        where = Location(name, text.count("\n", 0, odd.start()) + 1)
        raise _bad("a no-break space is used in place of a space", "Type an ordinary space there.", where)
    # Counted first, since the parser takes two seconds to get to the limit.
    if len(text) > MAX_VALUES and _count_values(text) > MAX_VALUES:
        message = f"The file holds over {MAX_VALUES:,} values."
        raise Refused(Problem("too-large", message, "Check that it is the right file, or split it.", Location(name)))
    try:
        return _Builder(name, text, YAML(typ="base", pure=True).parse(text)).document()
    except (YAMLError, AssertionError) as error:
        # Not str(error), which quotes the line: it may hold a secret.
        mark = getattr(error, "problem_mark", None)
        line = mark.line + 1 if mark else text.count("\n", 0, getattr(error, "position", 0)) + 1
        cause = getattr(error, "problem", None) or getattr(error, "reason", "cannot read it")
        if "'\\t'" in cause:
            raise _bad("the line holds a tab", "Indent with spaces.", Location(name, line)) from None
        if text.lstrip().startswith("```"):
            raise _bad("it is inside a Markdown fence", "Remove the lines with ```.", Location(name, 1)) from None
        if "escape" in cause:
            hint = "Use single quotes around text with backslashes."
            raise _bad("there is a backslash inside double quotes", hint, Location(name, line)) from None
        start = getattr(error, "context_mark", None)
        begun = f" in what begins on line {start.line + 1}" if start and start.line + 1 != line else ""
        raise _bad(f"{cause}{begun}", f"Check the indentation. {_QUOTE_IT}", Location(name, line)) from None


def _count_values(text: str) -> int:
    return sum(2 if colon else bool(item) for colon, item in _SEPARATOR.findall(text))


def typed(value: Json) -> Json:
    """Converts Text to plain data. Only text that reads back as typed changes type: `7` does, `007` and `no` do not."""
    return map_leaves(value, _typed_scalar, str)


def _typed_scalar(value: Json) -> Json:
    if not isinstance(value, Text):
        return value
    literal = value.lower() if value.lower() in ("true", "false") else "null" if value == "~" else value
    return json.loads(literal) if value.plain and _LITERAL.fullmatch(literal) else str(value)


def _bad(cause: str, hint: str, where: Location) -> Refused:
    return Refused(Problem("bad-yaml", f"Not valid YAML: {cause}.", hint, where))


class _Builder:
    """Builds values from the parser's events, so that a limit stops it before the work is done."""

    def __init__(self, name: str, text: str, stream: Iterator[Any]) -> None:
        self._name, self._text, self._stream = name, text, stream
        self._anchors: dict[str, tuple[Json, int, int, int]] = {}
        self._values = self._characters = self._deepest = 0

    def document(self) -> tuple[Json, Span]:
        result = None, Span(0, 0, "")
        for event in self._stream:
            if isinstance(event, events.DocumentStartEvent):
                content = self._value(next(self._stream), 0)
                if result[0] is not None and content[0] is not None:
                    raise _bad("it holds a second document", "Remove the line with ---.", self._where(event))
                result = result if content[0] is None else content
        return result

    def _where(self, event: Any) -> Location:
        return Location(self._name, event.start_mark.line + 1)

    def _value(self, event: Any, depth: int) -> tuple[Json, Span]:
        where, span = self._where(event), Span(event.start_mark.index, event.end_mark.index)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise _bad("a value starts with *, which YAML takes for an alias", _QUOTE_IT, where)
            value, values, characters, height = self._anchors[event.anchor]
            self._spend(values, characters, depth + height, where)
            return value, span
        if event.tag and not str(event.tag).endswith(":str"):
            raise _bad("a value starts with !, which YAML takes for a tag", _QUOTE_IT, where)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = 0
        self._spend(1, len(getattr(event, "value", "")), depth, where)
        if isinstance(event, events.ScalarEvent):
            plain = not event.style and not event.tag
            value = None if plain and not event.value else Text(event.value, where, plain)
            # A block scalar includes the blank lines after it.
            span.text, span.end = event.value, span.start + len(self._text[span.start : span.end].rstrip(" \t\r\n"))
        elif isinstance(event, events.SequenceStartEvent):
            value = []
            for child in self._children(event, span):
                item, item_span = self._value(child, depth + 1)
                value.append(item)
                span.entries.append(Member(None, item_span))
        else:
            value = self._mapping(event, span, depth + 1)
        if event.anchor:
            cost = self._values - values, self._characters - characters, self._deepest - depth
            self._anchors[event.anchor] = (value, *cost)
        self._deepest = max(deepest, self._deepest)
        return value, span

    def _children(self, start: Any, span: Span) -> Iterator[Any]:
        """Yields the first event of each entry in a collection, and then sets where the collection ends."""
        while not isinstance(event := next(self._stream), events.CollectionEndEvent):
            yield event
        span.bracketed = bool(start.flow_style)
        span.end = event.end_mark.index if span.bracketed else span.entries[-1].end

    def _mapping(self, start: Any, span: Span, depth: int) -> YamlMapping:
        own: dict[Text, Json] = {}
        result = YamlMapping()
        result.location = self._where(start)
        for event in self._children(start, span):
            key, key_span = self._value(event, depth)
            value, value_span = self._value(value_event := next(self._stream), depth)
            if value_span.start == value_span.end:
                # The parser places an empty value at whatever comes next.
                colon = _COLON.match(self._text, key_span.end)
                value_span.start = value_span.end = colon.end() if colon else key_span.end
            span.entries.append(Member(key_span, value_span))
            if not isinstance(key, Text):
                raise _bad("a key is not text", _QUOTE_IT, self._where(event))
            if value is None and ":" not in self._text[event.end_mark.index : value_event.end_mark.index]:
                # Not named, as it may be the tail of a secret.
                hint = "Put the value in quotes if it starts with {, or holds a comma."
                raise _bad("an entry inside { } has no colon", hint, self._where(event))
            if key == "<<" and key.plain:
                for merged in reversed(value if isinstance(value, list) else [value]):
                    if not isinstance(merged, dict):
                        raise _bad(
                            "<< merges something that is not a mapping", "Give it an alias of one.", key.location
                        )
                    result.update(merged)
            elif key in own:
                first = next(other for other in own if other == key).location.line
                raise _bad(f"'{key}' also appears on line {first}", "Keep one of the two.", key.location)
            else:
                own[key] = value
        result.update(own)
        return result

    def _spend(self, values: int, characters: int, depth: int, where: Location) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise Refused(
                Problem("too-deep", f"The file is nested over {MAX_DEPTH} levels deep.", "Flatten it.", where)
            )
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            message = f"With its aliases expanded, the file holds over {MAX_VALUES:,} values or 16 MB."
            raise Refused(Problem("too-large", message, "Use fewer aliases of aliases.", where))
