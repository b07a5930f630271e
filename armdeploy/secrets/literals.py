"""Separates what is typed into a Data Factory expression from the code around it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from armdeploy.secrets.looks import Span

COMPUTED = "\0"
"""Stands for a value that is worked out at run time."""

_QUOTED = r"'(?:[^']++|'')*+'"
_WHOLE_EXPRESSION = re.compile(r"@\s*+(?:\w++\s*+\(|')")
_INTERPOLATION = re.compile(rf"(?<!@)@\{{(?:[^'}}@]++|{_QUOTED})*+\}}")
_PIECE = re.compile(rf"(?P<literal>{_QUOTED})|(?P<word>\w++)\s*+(?P<call>\()?|\S")
# The text in these functions' arguments is a name, a format or something to compare with.
_TAKES_NO_VALUE = re.compile(
    r"\[|activity|variables|parameters|items|equals|contains|startswith|endswith|indexof|split|utcnow|formatdatetime"
    r"|convert\w+|add\w+"
)
_KEEPS_THE_VALUE = re.compile(r"concat|string|trim|json|base64|uricomponent|encodeuricomponent")


@dataclass
class JoinedText:
    """Text that is put together from pieces of another, so that a find in it can be traced back."""

    _characters: list[str] = field(default_factory=list)
    _positions: list[int | None] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self._characters)

    def add(self, piece: str, position: int) -> None:
        self._characters += piece
        self._positions += range(position, position + len(piece))

    def separate(self, separator: str) -> None:
        if self._characters[-1:] != [separator]:
            self._characters.append(separator)
            self._positions.append(None)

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


def typed_text(text: str) -> JoinedText | None:
    """Returns the text that an expression would give, as far as it is typed in. None if there is no expression.

    `@concat('Bearer ', 'abc', variables('x'))` gives `Bearer abc`, followed by COMPUTED.
    """
    if "@" not in text:
        return None
    joined = JoinedText()
    if _WHOLE_EXPRESSION.match(text):
        _add_literals(joined, text, 1, len(text))
        return joined
    position = 0
    for match in _INTERPOLATION.finditer(text):
        joined.add(text[position : match.start()], position)
        _add_literals(joined, text, match.start() + 2, match.end() - 1)
        position = match.end()
    if position:
        joined.add(text[position:], position)
    return joined if position else None


def _add_literals(joined: JoinedText, text: str, start: int, end: int) -> None:
    calls = [""]
    for piece in _PIECE.finditer(text, start, end):
        if piece["literal"] and not _TAKES_NO_VALUE.fullmatch(calls[-1]):
            position = piece.start() + 1
            for part in piece[0][1:-1].split("''"):
                # A doubled quote is one quote.
                is_last = position + len(part) == piece.end() - 1
                joined.add(part if is_last else f"{part}'", position)
                position += len(part) + 2
        elif piece["word"]:
            name = piece["word"].lower()
            calls += [name] if piece["call"] else []
            if not (piece["call"] and _KEEPS_THE_VALUE.fullmatch(name)):
                joined.separate(COMPUTED)
        elif piece[0] in "([":
            calls.append(piece[0])
        elif piece[0] in ")]" and len(calls) > 1:
            calls.pop()
        elif piece[0] == "," and calls[-1] != "concat":
            joined.separate(COMPUTED)
