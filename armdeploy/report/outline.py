"""A whole body as indented rows. Unlike in JSON, a script keeps its lines and a quote needs no backslash."""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from armdeploy.adf.activities import holds_activities
from armdeploy.core.jsonvalues import Json
from armdeploy.report.lines import escape_control, is_inert

# Text that could be taken for another type, or whose ends cannot be seen.
_AMBIGUOUS = re.compile(r'true|false|null|\[\]|\{\}|\||-?[0-9.]+|[\s"].*|.*\s|', re.DOTALL)
_LINE_END = re.compile(r"\r\n?|\n")
_AS_JSON = json.JSONEncoder(ensure_ascii=False).encode


Row: TypeAlias = tuple[int, str]
"""Its indent and its text. A first plan has a million, and a named tuple takes ten times as long to make."""


class Outline:
    def __init__(self, value: Json) -> None:
        self.rows: list[Row] = []
        self.activities: dict[int, str] = {}
        """The name of each activity, by the position of its first row."""
        if isinstance(value, list) and value:
            self._add_items(value, 0, "")
        elif isinstance(value, dict) and value:
            self._add_members(value, 0)
        else:
            self.rows.append((0, _text(value) if isinstance(value, str) else _literal(value)))

    def _add_members(self, holder: dict[str, Json], indent: int) -> None:
        for name, child in holder.items():
            self._add(f"{name}:", child, indent, name)

    def _add_items(self, items: list[Json], indent: int, key: str) -> None:
        rows, are_activities = self.rows, holds_activities([key])
        for item in items:
            if isinstance(item, dict) and item:
                first = len(rows)
                self._add_members(item, indent + 2)
                rows[first] = indent, f"- {rows[first][1]}"
                if are_activities and isinstance(name := item.get("name"), str):
                    self.activities[first] = name
            else:
                self._add("-", item, indent, "")

    def _add(self, label: str, value: Json, indent: int, key: str) -> None:
        if isinstance(value, str) and "\n" not in value:
            self.rows.append((indent, f"{label} {_text(value)}"))
        elif isinstance(value, str):
            self.rows += [(indent, f"{label} |"), *((indent + 2, each) for each in _LINE_END.split(value))]
        elif value and isinstance(value, dict):
            self.rows.append((indent, label))
            self._add_members(value, indent + 2)
        elif value and isinstance(value, list):
            self.rows.append((indent, label))
            self._add_items(value, indent + 2, key)
        else:
            self.rows.append((indent, f"{label} {_literal(value)}"))


def as_text(rows: Iterable[Row]) -> str:
    lines = [" " * indent + text for indent, text in rows]
    return "\n".join(lines if is_inert("".join(lines)) else map(escape_control, lines))


@lru_cache(maxsize=16384)
def _text(text: str) -> str:
    return _AS_JSON(text) if _AMBIGUOUS.fullmatch(text) else text


def _literal(value: Json) -> str:
    """Spells a number, a boolean, null or an empty collection. For these, the encoder is slow."""
    return str(value).lower() if type(value) in (bool, int, list, dict) else _AS_JSON(value)
