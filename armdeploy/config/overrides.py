"""Parameter values from ARM parameter files, from `--set` and from the ARM task's `overrideParameters`."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from armdeploy.config.variables import MACRO
from armdeploy.core.files import MEGABYTE, display_path, read_text
from armdeploy.core.jsontext import json_spans, key_lines, parse_json
from armdeploy.core.jsonvalues import Json, lower_keys
from armdeploy.core.paths import walk
from armdeploy.core.problems import Location, Problem, Refused, WrongUsage
from armdeploy.core.regex import lazy_pattern
from armdeploy.core.yamltext import Text, parse_yaml
from armdeploy.secrets.classifier import inline_secrets, is_named_like_secret

MAX_FILE_BYTES = 4 * MEGABYTE
SET_FLAG = Location("--set")
LINKED_MASTER_PARAMETERS = ("containeruri", "containersastoken")
"""Pipelines pass these for Microsoft's linked templates; armdeploy needs no storage account."""

FLAG = "--override-parameters"

# A backslash or backtick at the end of a line continues the line in a shell.
_GAP = lazy_pattern(r"(?:\s|[\\`](?=[ \t]*\r?\n))*")
_DASH_NAME = r"""-(?![0-9.]+(?:\s|\Z))([^\s"'()\[\]{}\\=]+)"""
_NEXT_NAME = lazy_pattern(rf"""{_DASH_NAME}(?:=|(?=\s|\Z))|-"[^"]+"(?=\s|\Z)""")
_NAME = lazy_pattern(rf"""(?:{_DASH_NAME}|-"([^"]+)"|"-([^"]+)")(=|(?=\s|\Z))|([\w.-]+)(=)""")
_SECRET_WORD = lazy_pattern(r"passw|pwd|secret|token|credential|connection_?string|key=|sig=", re.IGNORECASE)
_TASK_KEY = lazy_pattern(r"^[ \t]*+overrideParameters[ \t]*+:", re.IGNORECASE | re.MULTILINE)
_YAML_SCALAR = lazy_pattern(r"""\s*+(?:['"]\s*+-|[>|][+-]?\s)""")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


@dataclass(frozen=True)
class Override:
    name: Text
    value: Json
    """`Text` in it has its variables expanded. A plain str, as from a parameter file, is literal."""

    @property
    def location(self) -> Location:
        return self.name.location


@dataclass(frozen=True)
class FileOverride(Override):
    """An entry of an ARM parameter file."""

    factory: str | None = None
    """The file's factoryName."""


def read_parameter_file(path: Path) -> list[Override]:
    name = display_path(path)
    text = read_text(path, MAX_FILE_BYTES)
    content = parse_json(text, name)
    top = lower_keys(content)
    entries = top.get("parameters", None if "$schema" in top else content)
    if other := _other_kind(top):
        raise Refused(Problem("bad-parameter-file", *other, Location(name)))
    if not isinstance(entries, dict):
        hint = 'It should read {"parameters": {"name": {"value": ...}}}.'
        raise Refused(Problem("bad-parameter-file", "This is not an ARM parameter file.", hint, Location(name)))
    keys = _names_in(text, name, nested="parameters" in top)
    overrides, problems = list[Override](), repeated_names(keys)
    lowered = lower_keys(entries)
    named = lower_keys(lowered.get("factoryname") or lowered.get("datafactoryname")).get("value")
    factory = named.strip() if isinstance(named, str) else None
    for key in keys:
        fields = lower_keys(entries.get(key))
        if "value" not in fields and "reference" not in fields:
            message = f"The parameter '{key}' has neither a value nor a reference."
            problems.append(Problem("bad-parameter-file", message, 'Write it as {"value": ...}.', key.location))
        elif "reference" in fields:
            overrides.append(FileOverride(key, {"reference": fields["reference"]}, factory))
        elif fields["value"] is not None:
            overrides.append(FileOverride(key, fields["value"], factory))
    if problems:
        raise Refused(*problems)
    return overrides


def _other_kind(top: dict[str, Json]) -> tuple[str, str] | None:
    """Says what a file is if it is one of Studio's others, and what to do."""
    instead = "Leave it as it is, and name a file like ARMTemplateParametersForFactory.json here."
    if any(key.startswith("microsoft.datafactory/") for key in top):
        what = "a parameter definition, which tells Studio which properties to export as parameters. It has no values"
        return f"This is {what}.", instead
    if "resources" in top or "deploymenttemplate" in str(top.get("$schema")).lower():
        return "This is an ARM template, not an ARM parameter file.", f"A template goes under `source`. {instead}"
    if isinstance(top.get("name"), str) and ("properties" in top or "location" in top):
        return "This is one resource as Studio keeps it in Git mode, not an ARM parameter file.", instead
    if isinstance(top.get("publishbranch"), str):
        return "This is Studio's publish configuration, not an ARM parameter file.", instead
    return None


def parse_set_flag(assignment: str) -> Override:
    name, equals, value = assignment.partition("=")
    if not equals or not name.strip():
        raise WrongUsage(Problem("usage", "--set takes NAME=VALUE.", "Put the whole in quotes if it holds spaces."))
    return Override(Text(name.strip(), SET_FLAG), Text(value, SET_FLAG))


def may_be_cut_secret(name: str, value: str, secure: Collection[str]) -> bool:
    """Whether a value in a flag may be only the start of a secret, so that the next words must not be repeated."""
    is_named = name.lower() in secure or is_named_like_secret(name) or _SECRET_WORD.search(name) is not None
    return not MACRO.fullmatch(value) and (is_named or bool(_SECRET_WORD.search(value) or inline_secrets(value)))


def repeated_names(names: list[Text]) -> list[Problem]:
    first: dict[str, Text] = {}
    return [
        Problem("bad-group", f"'{name}' is also set in {twin.location}.", "Keep one; names ignore case.", name.location)
        for name in names
        if (twin := first.setdefault(name.lower(), name)) is not name
    ]


def _names_in(text: str, file: str, *, nested: bool) -> list[Text]:
    """Returns the parameters' names with their lines, including repeats that a JSON parser would drop."""
    holder = json_spans(text)
    if nested:
        holder = [each.value for each in holder.entries if each.key and str(each.key.text).lower() == "parameters"][-1]
    return [Text(key, Location(file, line)) for key, line in key_lines(text, holder)]


def parse_override_string(
    text: str, known_names: Collection[str] = (), file: str | None = None, secure_names: Collection[str] | None = None
) -> tuple[list[Override], list[Problem]]:
    """Returns the pairs that could be read, and the problems. Messages quote no value, since it may be a secret.

    Without `secure_names`, any known name may be secure.
    """
    known = {name.lower() for name in (*known_names, *LINKED_MASTER_PARAMETERS)}
    secure = known if secure_names is None else {name.lower() for name in secure_names}
    spaced = sorted((name for name in known_names if " " in name), key=len, reverse=True)
    overrides: list[Override] = []
    problems: list[Problem] = []
    typed, text = text, _without_yaml(text)
    position, last_name, may_go_on = _skip_gap(text, 0), "", False
    while position < len(text):
        start = position
        name, position, joined = _read_name(text, position, spaced)
        # YAML folds lines, so the name is looked up in the text as it was typed.
        start = start if text is typed else max(typed.find(f"-{name}", start), 0)
        where = Location(file, typed.count("\n", 0, start) + 1) if file else Location(FLAG)
        position = position if joined else _skip_gap(text, position)
        no_value = name and not joined and _NEXT_NAME.match(text, position)
        end = position if no_value else _end_of_token(text, position)
        token = text[position:end]
        # An unknown name is reported by name, so it must not be the rest of a secret.
        if name and may_go_on and name.lower() not in known and "_properties_" not in name:
            name = ""
        try:
            overrides.append(Override(Text(name, where), Text(_value(name, text, position, end), where)))
        except ValueError as error:
            subject = f"The value of -{name}" if name else "A word"
            after = f" after -{last_name}" if last_name and not name else ""
            concerned = (name or last_name,)
            problems.append(
                Problem("bad-overrides", f"{subject}{after} {error.args[0]}.", error.args[1], where, concerned)
            )
        position = _skip_gap(text, len(text) if end is None else end)
        is_quoted = len(token) > 1 and token[0] == token[-1] == '"'
        may_go_on = not name or (not is_quoted and may_be_cut_secret(name, token, secure))
        last_name = name or last_name
    return overrides, problems


def _without_yaml(text: str) -> str:
    """Takes off what was copied from a pipeline's YAML with the string: its key, its quotes or a block's header."""
    key = _TASK_KEY.search(text)
    if not (key or _YAML_SCALAR.match(text)):
        return text
    with suppress(Refused):
        content = parse_yaml(dedent(text.replace("\r\n", "\n")), "")
        found = [each for path, each in walk(content) if path and str(path[-1]).lower() == "overrideparameters"]
        values = found if key else [content]
        if len(values) == 1 and isinstance(values[0], str):
            return str(values[0])
    # What is left and is no pair is reported.
    return text[key.end() :] if key and not text[: key.start()].strip() else text


def _skip_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _read_name(text: str, position: int, spaced: list[str]) -> tuple[str, int, bool]:
    """Returns the name ("" if there is none), where it ends, and whether = joins it to its value."""
    for name in spaced:
        if match := re.compile(rf"-{re.escape(name)}(?=\s|\Z)", re.IGNORECASE).match(text, position):
            return match[0][1:], match.end(), False
    if match := _NAME.match(text, position):
        return match[1] or match[2] or match[3] or match[5], match.end(), bool(match[4] or match[6])
    return "", position, False


def _end_of_token(text: str, start: int) -> int | None:
    """Returns where a value ends, or None if a quote or bracket is never closed."""
    awaited: list[str] = []
    position = start
    while position < len(text) and (awaited or not text[position].isspace()):
        character, quoted = text[position], awaited[-1:] in (['"'], ["'"])
        if character == "\\" and (awaited or not _NEXT_NAME.match(text, _skip_gap(text, position + 1))):
            position += 1
        elif awaited and character == awaited[-1]:
            awaited.pop()
        elif not quoted and character in _CLOSERS:
            awaited.append(_CLOSERS[character])
        # An apostrophe inside a word opens nothing.
        elif not quoted and (character == '"' or (character == "'" and not text[start:position][-1:].isalnum())):
            awaited.append(character)
        position += 1
    return None if awaited else min(position, len(text))


def _value(name: str, text: str, start: int, end: int | None) -> str:
    """Unquotes a value. Raises ValueError with the cause and a hint."""
    if end is None:
        hint = "Close it, or put the value in double quotes. Write a backslash before a closing quote twice."
        raise ValueError("opens a quote or bracket that is never closed", hint)
    if not name:
        hint = 'Put a value or name with spaces, or a value that starts with a dash, in double quotes: -"a b" "c d".'
        hint += " The word is not shown, as it may be part of a secret."
        raise ValueError("belongs to no name", hint)
    token = text[start:end]
    if token[:1] in ("\u201c", "\u201d"):
        raise ValueError("starts with a curly quote", 'Use straight quotes (").')
    if len(token) > 1 and token[0] == token[-1] == '"':
        token = token[1:-1]
    try:
        unescaped = str(json.loads(f'"{token}"', strict=False))
    except ValueError:
        return token
    if not re.search(r"\\[bfnrt]", token.replace("\\\\", "")):
        return unescaped
    if re.match(r"[A-Za-z]:\\|\\\\\w", token):
        return token
    hint = "Write \\\\ for a backslash; for a line break or tab, set the value in the variable group."
    raise ValueError("holds a backslash that the ARM task would turn into a control character", hint)
