"""Writes names and values on one line, so that they read back as they are and one # comments them out."""

import json
import re
from contextlib import suppress

from armdeploy.config.values import WrongType, resolve, type_of
from armdeploy.config.variables import Variables
from armdeploy.core.jsonvalues import Json, canonical, dig, map_leaves
from armdeploy.core.problems import Refused
from armdeploy.core.yamltext import parse_yaml

_PLAIN = re.compile(r"(?!(?:true|false|null|yes|no|on|off)\Z)[a-z_$/](?:[\w./@$()=;?&%+ -]|:(?=\S))*(?<! )", re.I)


def scalar(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else _quoted(text)


def flow(value: Json) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_key(key)}: {flow(child)}" for key, child in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    return _quoted(value) if isinstance(value, str) else json.dumps(value)


def with_macros_escaped(value: Json) -> Json:
    """Escapes `$(` in literal text. Text from a group or an override string already means its `$(name)`, and stays."""
    return map_leaves(value, lambda leaf: leaf.replace("$(", "$$(") if type(leaf) is str else leaf)


def parameter_value(value: Json, published: Json) -> str:
    """Writes a parameter's value as one line of YAML. `value` must have its macros escaped."""
    if not isinstance(value, dict | list):
        return scalar(value) if isinstance(value, str) else json.dumps(value)
    if _survives_as_yaml(value, published):
        return flow(value)
    keys_escaped = re.sub(r'"(?:[^"\\]|\\.)*"(:)?', _escape_key, json.dumps(value, ensure_ascii=False))
    return _quoted(keys_escaped)


def global_parameter_value(value: Json, declared: Json, published: Json) -> str:
    """Writes a global parameter's value, with its type unless it is text on both sides."""
    text = _quoted(value) if isinstance(value, str) else parameter_value(value, dig(published, "value"))
    is_text = str(declared).lower() == "string" == str(dig(published, "type") or "string").lower()
    return text if is_text else f"{{type: {scalar(str(declared))}, value: {text}}}"


def _key(text: str) -> str:
    return scalar(text) if text.isidentifier() else _quoted(text)


def _escape_key(string: re.Match[str]) -> str:
    return string[0].replace("$(", "$$(") if string[1] else string[0]


def _survives_as_yaml(value: Json, published: Json) -> bool:
    """Whether the value reads back the same from YAML. "7" may not, as fields take the published types."""
    with suppress(Refused, WrongType):
        written = parse_yaml(f"parameters:\n  name: {flow(with_macros_escaped(value))}", "")["parameters"]["name"]
        back = resolve(written, type_of(value), Variables({}, (), {}), like=published)
        return canonical(back, default=repr) == canonical(value)
    return False


def _quoted(text: str) -> str:
    if text.isprintable() and ("\\" in text or '"' in text):
        return "'" + text.replace("'", "''") + "'"
    return '"' + "".join(map(_escaped, text)) + '"'


def _escaped(character: str) -> str:
    if character in '\\"\n\r\t':
        return json.dumps(character)[1:-1]
    if character.isprintable():
        return character
    return f"\\u{ord(character):04x}" if ord(character) <= 0xFFFF else f"\\U{ord(character):08x}"
