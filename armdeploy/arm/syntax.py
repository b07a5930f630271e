"""Parses the text of an expression, and writes values as expressions."""

import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from armdeploy.arm.errors import MAX_EXPRESSION_LENGTH, MAX_NESTING, ExpressionError, over_limit
from armdeploy.arm.values import member
from armdeploy.core.jsonvalues import Json
from armdeploy.secrets.values import ACCESS, ComputedSecret, Secret

_TOKEN = re.compile(r"'(?:[^']++|'')*+'|-?[0-9]+(?:\.[0-9]+)?|[\w$]+|\S")
_NAME = re.compile(r"(?![0-9])[\w$]+")
_INTEGER = re.compile(r"-?[0-9]{1,19}")
_END = ""

INTEGERS = range(-(2**63), 2**63)

SecretExpression: TypeAlias = Callable[[Secret], str]


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    arguments: tuple["Node", ...]
    accesses: tuple["Node", ...]
    """The properties and items that are then read from the result."""


Node: TypeAlias = Call | str | int


def is_bracketed(text: str) -> bool:
    """Whether ARM takes it for an expression or, after a second `[`, for escaped text."""
    return text[:1] == "[" and text[-1] == "]"


def is_copy_key(key: str, value: Json) -> bool:
    return isinstance(value, list) and key.lower() == "copy"


def is_copy_loop(key: str, value: Json) -> bool:
    """Whether ARM would repeat something here, rather than take it for data."""
    return is_copy_key(key, value) and any(member(item, "input") is not None for item in value)


@lru_cache(maxsize=16384)
def parse(text: str) -> Node:
    """Parses an expression, given with its brackets."""
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise over_limit(f"The expression has {len(text):,} characters, and ARM takes {MAX_EXPRESSION_LENGTH:,}")
    parser = _Parser(text)
    tree = parser.expression(1)
    parser.expect(_END)
    return tree


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens: list[str] = [*_TOKEN.findall(text, 1, len(text) - 1), _END]
        self._next = 0

    def expression(self, depth: int) -> Node:
        if depth > MAX_NESTING:
            raise over_limit(f"The expression is nested over {MAX_NESTING} levels deep")
        token = self._tokens[self._next]
        if len(token) > 1 and token[0] == "'":
            self._next += 1
            return token[1:-1].replace("''", "'")
        if _INTEGER.fullmatch(token) and int(token) in INTEGERS:
            self._next += 1
            return int(token)
        name = self._name("a function, a quoted string or a 64-bit whole number")
        if self._accept("."):
            name += "." + self._name("a function")
        return Call(name, self._arguments(depth), self._accesses(depth))

    def expect(self, token: str) -> None:
        if not self._accept(token):
            raise self._unexpected(f"'{token}'" if token else "the end")

    def _arguments(self, depth: int) -> tuple[Node, ...]:
        self.expect("(")
        if self._accept(")"):
            return ()
        arguments = [self.expression(depth + 1)]
        while self._accept(","):
            arguments.append(self.expression(depth + 1))
        self.expect(")")
        return tuple(arguments)

    def _accesses(self, depth: int) -> tuple[Node, ...]:
        accesses: list[Node] = []
        while True:
            if self._accept("."):
                accesses.append(self._name("a property's name"))
            elif self._accept("["):
                accesses.append(self.expression(depth + 1))
                self.expect("]")
            else:
                return tuple(accesses)

    def _accept(self, token: str) -> bool:
        found = self._tokens[self._next] == token
        self._next += found
        return found

    def _name(self, wanted: str) -> str:
        token = self._tokens[self._next]
        if not _NAME.fullmatch(token):
            raise self._unexpected(wanted)
        self._next += 1
        return token

    def _unexpected(self, wanted: str) -> ExpressionError:
        end = len(self._text) - 1
        starts = [*(match.start() for match in _TOKEN.finditer(self._text, 1, end)), end]
        return ExpressionError(
            f"The expression cannot be read: {wanted} is expected at character {starts[self._next] + 1}",
            "Fix it in the template. If it is plain text in brackets, double its first bracket: [[dbo].[t].",
        )


def escape(value: Json, secret_expression: SecretExpression) -> Json:
    """Returns a copy that ARM evaluates to exactly `value`."""
    if isinstance(value, str):
        return "[" + value if is_bracketed(value) else value
    if isinstance(value, dict):
        keys = [_escape_key(key, child) for key, child in value.items()]
        if _keys_would_clash(list(value), keys):
            return f"[{expression_for(value, secret_expression)}]"
        return {key: escape(child, secret_expression) for key, child in zip(keys, value.values(), strict=True)}
    if isinstance(value, list | tuple):
        return [escape(item, secret_expression) for item in value]
    return f"[{expression_for(value, secret_expression)}]" if isinstance(value, Secret) else value


def expression_for(value: Json, secret_expression: SecretExpression) -> str:
    """Writes a value as an expression without brackets. `secret_expression` gives the text for each secret."""

    def call(function: str, arguments: Json) -> str:
        return f"{function}({', '.join(expression_for(argument, secret_expression) for argument in arguments)})"

    if isinstance(value, ComputedSecret) and value.function == ACCESS:
        holder, step = (expression_for(argument, secret_expression) for argument in value.arguments)
        return f"{holder}[{step}]"
    if isinstance(value, ComputedSecret):
        return call(value.function, value.arguments)
    if isinstance(value, Secret):
        return secret_expression(value)
    if isinstance(value, dict):
        return call("createObject", [part for pair in value.items() for part in pair])
    if isinstance(value, list | tuple):
        return call("createArray", value)
    return literal(value)


def literal(value: Json) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    if value is None or isinstance(value, bool):
        return f"{json.dumps(value)}()"
    return str(value) if isinstance(value, int) and abs(value) < 2**31 else f"json('{json.dumps(value)}')"


def _keys_would_clash(keys: list[str], escaped: list[str]) -> bool:
    """Whether ARM would refuse the escaped keys, because one evaluates to the name of another."""
    if keys == escaped:
        return False
    pairs = list(zip(keys, escaped, strict=True))
    spellings = Counter(spelling.lower() for pair in pairs for spelling in set(pair))
    return any(spellings[key.lower()] > 1 for key, written in pairs if key != written)


def _escape_key(key: str, child: Json) -> str:
    if is_bracketed(key):
        return "[" + key
    return f"[{literal(key)}]" if is_copy_key(key, child) else key
