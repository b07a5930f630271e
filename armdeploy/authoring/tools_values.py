"""Reads the paths and values in azure.datafactory.tools' rows, which that tool hands to PowerShell."""

import re

from armdeploy.adf.normalization import parse_time
from armdeploy.config.values import type_of
from armdeploy.core.jsontext import parse_json
from armdeploy.core.jsonvalues import ABSENT, Json, map_leaves
from armdeploy.core.paths import PropertyPath, parse_steps
from armdeploy.core.problems import Refused

_QUOTED = r"""'(?:[^']|'')*+'|"[^"]*+\""""
_STEP = re.compile(
    rf"\[\s*+(?:(?P<index>[0-9]{{1,9}})|(?P<name>{_QUOTED}))\s*+\]|(?:\A|\.)(?P<key>{_QUOTED}|[^.\[\]'\"$]++)"
)
_POWERSHELL = re.compile(
    r"`(?P<escaped>.)|\$\(\s*+\$env:(?P<inner>\w++)\s*+\)|\$env:(?P<bare>\w++)"
    r"|\$\{env:(?P<braced>[\w. -]++)\}|\$[\w({$?^]",
    re.IGNORECASE | re.DOTALL,
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_ITEM = re.compile(rf"\s*+(?:(?P<text>{_QUOTED})|\$?(?P<other>[\w.+-]++))\s*+(?:,|\Z)")
_PRIVATE_USE = 0xF0000
_STAND_IN = re.compile("[\U000f0000-\U000ffffd]")


class NotCarried(Exception):
    """Why a row cannot be imported, and what to do. Neither may quote the value, which can be a secret."""


def parse_tools_path(text: str) -> PropertyPath:
    try:
        return parse_steps(re.sub(r"(?i)\A\$\.properties\.", "", text), _STEP, _unquoted)
    except ValueError:
        raise NotCarried("has a path that cannot be read", "Write it as activities['Copy'].policy.retry.") from None


def _unquoted(text: str) -> str:
    return text[1:-1].replace("''", "'") if text[0] in "'\"" else text


class TeamVariables:
    """Keeps each `$Env:NAME` as one private character, so that it stays whole while a value is parsed and searched."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._stand_ins: dict[str, str] = {}

    def read(self, value: Json) -> Json:
        return map_leaves(value, lambda leaf: _POWERSHELL.sub(self._expand, leaf) if isinstance(leaf, str) else leaf)

    def names_in(self, text: str) -> list[str]:
        return [self._names[each] for each in _STAND_IN.findall(text) if each in self._names]

    def is_only_variables(self, text: str) -> bool:
        return bool(text) and all(each in self._names for each in text)

    def as_macros(self, text: str) -> str:
        return _STAND_IN.sub(lambda found: f"$({self._names[found[0]]})" if found[0] in self._names else found[0], text)

    def _expand(self, found: re.Match[str]) -> str:
        if found["escaped"]:
            return _ESCAPES.get(found["escaped"], found["escaped"])
        if not (name := found["inner"] or found["bare"] or found["braced"]):
            hint = "Set the property in the group, with $(VARIABLE) for what was computed. A literal $ is `$ here."
            raise NotCarried("has a value that runs as PowerShell", hint)
        stand_in = self._stand_ins.setdefault(name, chr(_PRIVATE_USE + len(self._stand_ins)))
        self._names[stand_in] = name
        return stand_in

    def convert(self, value: Json, old: Json) -> Json:
        """Reads a row's value as the type of the one that it replaces."""
        kind = None if old is ABSENT else type_of(old)
        if not isinstance(value, str):
            # The tool turns a number or a truth value into text where the property holds text.
            return str(value) if kind == "string" and isinstance(value, int | float) else self.read(value)
        if kind in ("array", "bool"):
            value = re.sub(r"(?i)\$(true|false)\b", r"\1", value)
        text = self.read(value)
        if self.is_only_variables(text) and kind != "array":
            return text
        if kind in (None, "string"):
            if parse_time(old) and "T" in old and not (parse_time(text) or self.names_in(text)):
                raise NotCarried("has a time that is not in ISO form", "Write it as 2030-01-31T06:00:00Z.")
            return text
        parsed = _array(text.strip()) if kind == "array" else _json(text.lower() if kind == "bool" else text)
        if type_of(parsed) not in (("int", "float") if kind in ("int", "float") else (kind,)):
            raise NotCarried(f"has a value that is not of the property's type, {kind}", "Fix the value.")
        return parsed


def _json(text: str) -> Json:
    try:
        return parse_json(text, "", loose=True)
    except Refused:
        return None


def _array(text: str) -> Json:
    if text.startswith("["):
        return _json(text)
    inner = text[2:-1].strip() if text.startswith("@(") and text.endswith(")") else text or "?"
    items, position = [], 0
    while position < len(inner):
        found = _ITEM.match(inner, position)
        item = found and (_unquoted(found["text"]) if found["text"] else _json(found["other"].lower()))
        if found is None or item is None:
            return None
        items.append(item)
        position = found.end()
    return items
