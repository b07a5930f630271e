"""Lines of styled text, escaped so that text from a factory cannot act on a terminal or a pipeline agent."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from armdeploy.core.jsonvalues import Json

# Control characters, those that reorder a line, and halves of a surrogate pair.
_ACTIVE = re.compile("[\0-\x08\x0a-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Azure DevOps obeys these anywhere in a line.
_COMMAND = re.compile(r"##(?=(?:vso)?\[)", re.IGNORECASE)
# GitHub Actions obeys these at a line's start.
_LEADING_COMMAND = re.compile(r"\A(\s*+):(?=:)")

SIGNS = {"create": "+", "added": "+", "update": "~", "changed": "~", "delete": "-", "removed": "-", "moved": ">"}
COLOURS = {"+": "green", "~": "yellow", "-": "red", ">": "cyan"}


def escape_control(text: str) -> str:
    """Returns one line in which control characters and agent commands are spelt out, so that they do nothing."""
    if not text.isprintable():
        text = _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    if "::" in text:
        text = _LEADING_COMMAND.sub(r"\1: ", text)
    return _COMMAND.sub("# #", text) if "##" in text else text


def is_inert(text: str) -> bool:
    """Whether `escape_control` is sure to leave every part of this text alone."""
    return text.isprintable() and "::" not in text and "##" not in text


def safe_json(value: Json) -> str:
    """Serialises a value with agent commands escaped. It parses back to the same value."""
    return _COMMAND.sub(r"#\\u0023", json.dumps(value, indent=2)).replace("\x7f", r"\u007f") + "\n"


def safe_html(page: str) -> str:
    """Escapes agent commands and all non-ASCII characters. The page looks the same in a browser."""
    return _COMMAND.sub("#&#35;", page).encode("ascii", "xmlcharrefreplace").decode()


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}... ({len(text) - most:,} more characters)"


def brief(value: Json, most: int) -> str:
    """Formats a value as one line of JSON, cut to a length."""
    return cut(json.dumps(value, ensure_ascii=False), most)


class Line(NamedTuple):
    indent: int
    spans: Sequence[tuple[str, str]]
    """Pairs of escaped text and a Rich style."""
    sign: str = ""
    """The diff sign with which the text starts, if any."""

    def __str__(self) -> str:
        return (" " * self.indent + "".join(text for text, _ in self.spans)).rstrip()


BLANK = Line(0, ())


def line(indent: int, *spans: str | tuple[str, str]) -> Line:
    pairs = [(span, "") if isinstance(span, str) else span for span in spans]
    whole = "".join(text for text, _ in pairs)
    if (safe := escape_control(whole)) == whole:
        return Line(indent, pairs)
    pairs = [(escape_control(text), style) for text, style in pairs]
    # A command could also form across two spans.
    return Line(indent, pairs if "".join(text for text, _ in pairs) == safe else [(safe, "")])


def signed_line(indent: int, sign: str, *spans: str | tuple[str, str]) -> Line:
    return line(indent, (f"{sign} ", COLOURS.get(sign, "dim")), *spans)._replace(sign=sign)
