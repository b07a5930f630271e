"""Parses Data Factory's own expressions, the ones that start with @."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

MAX_LENGTH = 100_000
"""Characters in the expressions of one string. Data Factory's own limit is 8,192."""
MAX_DEPTH = 200

Node: TypeAlias = "Call | str | float | bool | None"

_TOKEN = re.compile(
    r"""\s*+ (?: (?P<string> '(?:[^']++|'')*+' )
               | (?P<number> [+-]?[0-9]++ (?:\.[0-9]*+)? (?:[eE][+-]?[0-9]++)? )
               | (?P<name> (?:[^\W\d]|\$) [\w$]*+ )
               | (?P<sign> . )
               | (?P<end> \Z ) )""",
    re.VERBOSE | re.DOTALL,
)
_SEGMENT_START = re.compile(r"@?@\{")
_KEYWORDS = {"true": True, "false": False, "null": None}
_MISTAKES = {
    "'": "a quote is never closed",
    "@": "an @ stands inside the expression",
    **dict.fromkeys('"\u2018\u2019\u201c\u201d', "text needs plain single quotes"),
}


class Access(NamedTuple):
    """`.name` or `[key]` after a call."""

    key: Node
    is_optional: bool
    """Written with `?`, so a missing property gives null."""


@dataclass(frozen=True, eq=False, slots=True)
class Call:
    name: str
    function: str
    """The name in lower case."""
    arguments: tuple[Node, ...]
    accesses: tuple[Access, ...]

    def argument(self, position: int) -> str | None:
        """Returns an argument, if it is written as text."""
        found = self.arguments[position] if position < len(self.arguments) else None
        return found if isinstance(found, str) else None

    def key(self, position: int) -> str:
        """Returns the name of a property that is read from the result, or "" if there is none or it is computed."""
        found = self.accesses[position].key if position < len(self.accesses) else None
        return found if isinstance(found, str) else ""

    def required_key(self, position: int) -> str:
        """The same, but "" too if the property may be missing."""
        return self.key(position) if self.key(position) and not self.accesses[position].is_optional else ""


class Parsed(NamedTuple):
    is_whole: bool
    """Whether all of the string is one expression, whose value keeps its type. Otherwise the result is text."""
    expressions: tuple[Node, ...]
    texts: tuple[str, ...]
    """What stands around the expressions, as it is written."""
    calls: tuple[Call, ...]
    """Every call at any depth, up to the error if there is one."""
    error: str | None
    """Why it does not parse. It quotes nothing of the string, which may be a secret."""
    is_oversized: bool = False


@lru_cache(maxsize=16384)
def parse(text: str) -> Parsed:
    """Parses a JSON string value: plain text, one `@expression`, or text with `@{segments}`."""
    if text == "@" or text.startswith("@@"):
        return Parsed(False, (), (text,), (), None)
    is_whole = text.startswith("@") and not text.startswith("@{")
    parser, error, is_oversized = _Parser(text), None, False
    try:
        if is_whole:
            parser.read_expression(1, "")
        else:
            parser.read_segments()
    except _SyntaxError as fault:
        error, is_oversized = str(fault), isinstance(fault, _OverLimit) and len(text) > MAX_LENGTH
    return Parsed(is_whole, tuple(parser.expressions), tuple(parser.texts), tuple(parser.calls), error, is_oversized)


class _SyntaxError(Exception):
    pass


class _OverLimit(_SyntaxError):
    pass


class _Parser:
    def __init__(self, text: str) -> None:
        self.expressions: list[Node] = []
        self.texts: list[str] = []
        self.calls: list[Call] = []
        self._text = text
        self._kind = self._token = ""
        self._length = self._end = 0

    def read_segments(self) -> None:
        position = 0
        while match := _SEGMENT_START.search(self._text, position):
            is_escape = match[0] == "@@{"
            self.texts.append(self._text[position : match.end() if is_escape else match.start()])
            position = match.end() if is_escape else self.read_expression(match.end(), "}")
        self.texts.append(self._text[position:])

    def read_expression(self, start: int, closing: str) -> int:
        """Reads up to `closing`, which is "" for the end of the text. Returns the position after it."""
        self._end = start
        self._advance()
        self.expressions.append(self._value(1))
        if self._token != closing:
            raise self._expected(closing or "the end")
        return self._end

    def _value(self, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise _OverLimit(f"it is nested over {MAX_DEPTH} deep")
        kind, token = self._kind, self._token
        if kind not in ("string", "number", "name"):
            raise self._expected("a value")
        self._advance()
        if kind == "string":
            return token[1:-1].replace("''", "'")
        if kind == "number":
            return float(token)
        if token.lower() in _KEYWORDS and self._token != "(":
            return _KEYWORDS[token.lower()]
        self.calls.append(call := Call(token, token.lower(), self._arguments(depth), self._accesses(depth)))
        return call

    def _arguments(self, depth: int) -> tuple[Node, ...]:
        self._require("(", "( after the name of a function")
        if self._take(")"):
            return ()
        arguments = [self._value(depth + 1)]
        while self._take(","):
            arguments.append(self._value(depth + 1))
        self._require(")", "a comma or )")
        return tuple(arguments)

    def _accesses(self, depth: int) -> tuple[Access, ...]:
        accesses = []
        while self._token in ("?", ".", "["):
            is_optional = self._take("?")
            if self._take("["):
                accesses.append(Access(self._value(depth + 1), is_optional))
                self._require("]", "]")
                continue
            self._require(".", "a dot or [")
            if self._kind != "name":
                raise self._expected("the name of a property")
            accesses.append(Access(self._token, is_optional))
            self._advance()
        return tuple(accesses)

    def _advance(self) -> None:
        match = _TOKEN.match(self._text, self._end)
        assert match and match.lastgroup
        self._length += match.end() - self._end
        self._kind, self._token, self._end = match.lastgroup, match[match.lastgroup], match.end()
        if self._length > MAX_LENGTH:
            raise _OverLimit(f"it is over {MAX_LENGTH:,} characters long")

    def _take(self, sign: str) -> bool:
        if is_there := self._token == sign:
            self._advance()
        return is_there

    def _require(self, sign: str, description: str) -> None:
        if not self._take(sign):
            raise self._expected(description)

    def _expected(self, description: str) -> _SyntaxError:
        where = "at its end" if self._kind == "end" else f"at character {self._end - len(self._token) + 1:,}"
        return _SyntaxError(f"{where}, {_MISTAKES.get(self._token, f'Data Factory expects {description}')}")
