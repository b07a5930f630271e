"""Separates what is typed into a Data Factory expression from the code around it, and finds what it reads."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import NamedTuple, TypeAlias

from armdeploy.core.regex import lazy_pattern
from armdeploy.secrets.looks import Span

COMPUTED = "\0"
"""Stands for a value that is worked out at run time."""

_QUOTED = r"'(?:[^']++|'')*+'"
_WHOLE_EXPRESSION = lazy_pattern(r"@\s*+(?:\w++\s*+\(|')")
_INTERPOLATION = lazy_pattern(rf"(?<!@)@\{{(?:[^'}}@]++|{_QUOTED})*+\}}")
_MEMBER = lazy_pattern(rf"[\s?]*+(?:\.\s*+([\w-]++)|\[\s*+({_QUOTED}|[0-9]++)\s*+\])")
_TOKEN = lazy_pattern(
    rf"""(?P<literal>{_QUOTED})
    | (?: (?P<source>pipeline|dataset|linkedService|item) \s*+\(\s*+\)
        | (?P<kind>variables|activity|items) \s*+\(\s*+ (?P<name>{_QUOTED}) \s*+\)
        | (?P<closing>[)\]]) )
      (?P<members>(?:{_MEMBER.pattern})*+)
    | (?P<word>\w++) \s*+ (?P<call>\()?
    | \S""",
    re.IGNORECASE | re.VERBOSE,
)
# These functions' arguments are a name, a format or something to compare with.
_TAKES_NO_VALUE = lazy_pattern(
    r"\[|activity|variables|parameters|items|equals|contains|startswith|endswith|indexof|utcnow|formatdatetime"
    r"|convert\w+|add\w+"
)
_KEEPS_THE_VALUE = lazy_pattern(r"\(|concat|string|trim|json|base64|uricomponent|encodeuricomponent")
# The parts of an activity's result that may hold what it was given.
_OUTPUTS: tuple[list[str], ...] = ([], ["output"], ["output", "value"], ["output", "pipelinereturnvalue"])
_PLACEHOLDER = lazy_pattern(r"(?:[^\w\s]|_){1,3}+([A-Za-z][\w.-]{0,60}?)(?:[^\w\s]|_){0,3}")

# These keep the work in proportion to the text.
_MOST_RESULTS = 12
_DEEPEST = 50
_MOST_INSERTED = 4000


class Read(NamedTuple):
    """A parameter, a variable, an activity's output or a loop's item that an expression reads."""

    section: str
    """`parameters`, `variables`, `globalparameters` or `activities`."""
    name: str
    """It is "" for `item()`, which does not name its loop."""
    member: str
    """The last property that is taken from it, or "" if it is read whole."""


class _Typed(NamedTuple):
    text: str
    position: int | None


_Pieces: TypeAlias = list[_Typed | Read | None]
"""One result of an expression. None is any other computed part."""


class JoinedText:
    """One result of an expression, as far as it is typed in. A find in it can be traced back."""

    def __init__(self, pieces: _Pieces) -> None:
        characters: list[str] = []
        self._positions: list[int | None] = []
        self.reads: list[tuple[int, Read]] = []
        """Each with the position of the COMPUTED that stands for it."""
        for piece in pieces:
            if isinstance(piece, _Typed):
                characters += piece.text
                start, length = piece.position, len(piece.text)
                self._positions += [None] * length if start is None else range(start, start + length)
                continue
            if characters[-1:] != [COMPUTED]:
                characters.append(COMPUTED)
                self._positions.append(None)
            if piece:
                self.reads.append((len(characters) - 1, piece))
        self.text = "".join(characters)

    def traced(self, spans: Iterable[Span]) -> Iterator[Span]:
        """Yields the spans of the original text that these spans of the joined one came from."""
        for start, end in spans:
            first = last = None
            for position in self._positions[start:end]:
                if first is not None and last is not None and position != last + 1:
                    yield first, last + 1
                    first = None
                first, last = position if first is None else first, position
            if first is not None and last is not None:
                yield first, last + 1


@lru_cache(maxsize=256)
def typed_texts(text: str) -> tuple[JoinedText, ...]:
    """Returns the texts that an expression may give, as far as they are typed in. Empty if there is no expression.

    `@concat('Bearer ', coalesce(variables('x'), 'abc'))` gives `Bearer ` followed by COMPUTED, and `Bearer abc`.
    """
    if "@" not in text:
        return ()
    if _WHOLE_EXPRESSION.match(text):
        return tuple(map(JoinedText, _results(text, 1, len(text))))
    parts: list[list[_Pieces]] = []
    position = 0
    for match in _INTERPOLATION.finditer(text):
        parts.append([[_Typed(text[position : match.start()], position)]])
        parts.append(_results(text, match.start() + 2, match.end() - 1))
        position = match.end()
    return tuple(map(JoinedText, _concat([*parts, [[_Typed(text[position:], position)]]]))) if parts else ()


@dataclass
class _Call:
    name: str
    arguments: list[list[list[_Pieces]]] = field(default_factory=lambda: [[]])
    """For each argument, the possible results of each of its terms."""

    def results(self) -> list[_Pieces]:
        arguments = list(map(_concat, self.arguments))
        if self.name == "if" and len(arguments) == 3:
            return _either(arguments[1:])
        if self.name == "coalesce":
            return _either(arguments)
        if self.name == "replace" and len(arguments) == 3 and (replaced := _replace(*arguments)):
            return replaced
        if _KEEPS_THE_VALUE.fullmatch(self.name):
            return _concat(arguments)
        gap: list[_Pieces] = [[None]]
        apart = _concat([gap, *(part for argument in arguments for part in (argument, gap))])
        if _TAKES_NO_VALUE.fullmatch(self.name):
            return [[None if isinstance(piece, Read) else piece for piece in result] for result in apart]
        return apart


def _results(text: str, start: int, end: int) -> list[_Pieces]:
    calls = [_Call("(")]

    def add(results: list[_Pieces]) -> None:
        calls[-1].arguments[-1].append(results)

    for token in _TOKEN.finditer(text, start, end):
        if token["literal"]:
            is_separator = calls[-1].name == "split" and len(calls[-1].arguments) > 1
            is_value = not is_separator and not _TAKES_NO_VALUE.fullmatch(calls[-1].name)
            add([list(_literal(token)) if is_value else []])
        elif (token["call"] or token[0] in "([") and len(calls) < _DEEPEST:
            calls.append(_Call((token["word"] or token[0]).lower()))
        elif token["closing"] and len(calls) > 1:
            add([_taken(result, _path(token)) for result in calls.pop().results()])
        elif token[0] == ",":
            calls[-1].arguments.append([])
        else:
            add([[_read(token)]])
    while len(calls) > 1:
        add(calls.pop().results())
    return calls[0].results()


def _literal(token: re.Match[str]) -> Iterator[_Typed]:
    position = token.start() + 1
    for part in token[0][1:-1].split("''"):
        # A doubled quote is one quote.
        is_last = position + len(part) == token.end() - 1
        yield _Typed(part if is_last else f"{part}'", position)
        position += len(part) + 2


def _path(token: re.Match[str]) -> list[str]:
    """Returns the properties that are taken from a value. A position in a list is ""."""
    steps = _MEMBER.findall(token["members"] or "")
    return [dotted or ("" if indexed.isdigit() else _unquoted(indexed)) for dotted, indexed in steps]


def _unquoted(literal: str) -> str:
    return literal[1:-1].replace("''", "'")


def _last_property(path: list[str]) -> str:
    return next(filter(None, reversed(path)), "")


def _read(token: re.Match[str]) -> Read | None:
    function, name, path = (
        (token["source"] or token["kind"] or "").lower(),
        _unquoted(token["name"] or ""),
        _path(token),
    )
    if function == "variables":
        return Read("variables", name, _last_property(path))
    if function in ("item", "items"):
        return Read("activities", name, _last_property(path))
    if function == "activity":
        is_passed_on = [step.lower() for step in path[:2]] in _OUTPUTS
        return Read("activities", name, _last_property(path[2:])) if is_passed_on else None
    if function in ("dataset", "linkedservice"):
        path = ["parameters", *path]
    if not function or len(path) < 2 or path[0].lower() not in ("parameters", "variables", "globalparameters"):
        return None
    return Read(path[0].lower(), path[1], _last_property(path[2:]))


def _taken(result: _Pieces, path: list[str]) -> _Pieces:
    """Takes properties from the result of a call, as in `first(variables('rows')).name`."""
    if (member := _last_property(path)) and not any(isinstance(piece, _Typed) for piece in result):
        return [piece._replace(member=member) if isinstance(piece, Read) else piece for piece in result]
    return [*result, None] if path else result


def _concat(parts: list[list[_Pieces]]) -> list[_Pieces]:
    """Joins parts. Each result of each part is used, but not in every combination."""
    count = max(map(len, parts), default=1)
    return [[piece for part in parts for piece in part[number % len(part)]] for number in range(count)]


def _either(choices: list[list[_Pieces]]) -> list[_Pieces]:
    typed: list[_Pieces] = []
    computed: _Pieces = []
    for result in chain.from_iterable(choices):
        if any(isinstance(piece, _Typed) for piece in result):
            typed.append(result)
        else:
            computed += result
    # The surplus is read as one value.
    surplus = list(chain.from_iterable(typed[_MOST_RESULTS - 2 :]))
    return [*typed[: _MOST_RESULTS - 2], *filter(None, (surplus, computed))] or [[]]


def _replace(texts: list[_Pieces], olds: list[_Pieces], news: list[_Pieces]) -> list[_Pieces] | None:
    """Works out `replace`. None if what it looks for is not typed in, or says nothing about the new text."""
    if len(olds) != 1 or len(olds[0]) != 1 or not isinstance(old := olds[0][0], _Typed) or not old.text:
        return None
    typed = (piece for text in texts for piece in text if isinstance(piece, _Typed) and piece.position is not None)
    count = sum(piece.text.count(old.text) for piece in typed)
    size = sum(1 + len(piece.text if isinstance(piece, _Typed) else "") for new in news for piece in new)
    if count and (len(texts) * len(news) <= _MOST_RESULTS) and (count == 1 or count * size <= _MOST_INSERTED):
        return _either([[list(_replaced(text, old.text, new)) for new in news] for text in texts])
    # In text that is not known, a placeholder such as #PASSWORD# names what takes its place.
    named = _PLACEHOLDER.fullmatch(old.text)
    return named and _concat([texts, [[None, _Typed(f'{named[1]}="', None)]], news, [[_Typed('"', None), None]]])


def _replaced(pieces: _Pieces, old: str, new: _Pieces) -> Iterator[_Typed | Read | None]:
    for piece in pieces:
        if not isinstance(piece, _Typed) or piece.position is None:
            yield piece
            continue
        position = piece.position
        for number, part in enumerate(piece.text.split(old)):
            yield from new if number else ()
            yield _Typed(part, position)
            position += len(part) + len(old)
