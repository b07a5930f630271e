"""Reads the config and filter files of azure.datafactory.tools, also as Excel saves them."""

import csv
import io
import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Literal, TypeAlias, TypeVar

from armdeploy.core.files import MEGABYTE, decode, display_path, read_bytes
from armdeploy.core.jsontext import json_spans, parse_json
from armdeploy.core.jsonvalues import Json, lower_keys
from armdeploy.core.problems import Location, Problem, Refused

MAX_BYTES = MEGABYTE
MAX_ROWS = 10_000

Action: TypeAlias = Literal["update", "add", "remove"]
_Item = TypeVar("_Item")

_COLUMNS = ("type", "name", "path", "value")
_SIGNS: dict[str, Action] = {"+": "add", "-": "remove"}
_ACTIONS: dict[str, Action] = {"update": "update", "add": "add", "remove": "remove"}
_DELIMITERS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=', re.IGNORECASE)
# Excel takes a cell that starts with a sign for a formula, unless it is typed after an apostrophe.
_SIGN = re.compile(r"(?:[='](?=[+-]))?([+-]?)\s*")
_RULE = re.compile(r"(?P<type>[^.@]++)\.(?P<name>[^@]++)(?:@(?P<folder>.*))?")


@dataclass(frozen=True)
class Row:
    """One change to a property."""

    type: str | None
    """None in the JSON form, which gives only the name."""
    name: str
    action: Action
    path: str
    value: Json
    location: Location
    fault: tuple[str, str] | None = None
    """Why its value cannot be used, with a hint. The row still says which property the team changes."""


@dataclass(frozen=True)
class Rule:
    includes: bool
    type: str
    name: str
    folder: str | None
    location: Location


@dataclass
class ToolsFile(Generic[_Item]):
    name: str
    items: list[_Item] = field(default_factory=list)
    left_behind: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    incomplete: list[_Item] = field(default_factory=list)
    """What was left behind in reading, though it was meant to do something."""

    def skip(self, where: Location, message: str, hint: str) -> None:
        self.left_behind.append(Problem("not-imported", message, hint, where))


def read_config(path: Path) -> ToolsFile[Row]:
    file = ToolsFile[Row](display_path(path))
    text = _read(path, file.notes)
    is_json = path.suffix.lower() == ".json" or text.lstrip().startswith("{")
    (_read_json if is_json else _read_csv)(text, file)
    return file


def read_filters(paths: Sequence[Path]) -> ToolsFile[Rule]:
    """Reads them as one file with the name of the first, as that tool adds the rules of all its filters up."""
    file = ToolsFile[Rule](display_path(paths[0]))
    for path in paths:
        _read_filter(path, file)
    return file


def _read_filter(path: Path, file: ToolsFile[Rule]) -> None:
    name = display_path(path)
    for number, line in enumerate(io.StringIO(_read(path, file.notes), newline=None), 1):
        where = Location(name, number)
        words = () if _is_skipped(line) else (word.strip().strip('"').strip() for word in re.split("[,;\t]", line))
        for sign, rest in map(_split_sign, filter(None, words)):
            if rule := _RULE.fullmatch("*.*" if rest == "*" else rest):
                file.items.append(Rule(sign != "-", rule["type"].strip(), rule["name"], rule["folder"], where))
            else:
                file.skip(where, "This is not a rule.", "Write it as +type.name or -type.name@folder.")
                file.incomplete.append(Rule(sign != "-", "", "", None, where))


def _read(path: Path, notes: list[str]) -> str:
    data, name = read_bytes(path, MAX_BYTES), display_path(path)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise _bad("This is an Excel workbook.", "Save it as CSV.", Location(name))
    try:
        return decode(data, name)
    except Refused as refusal:
        # Excel's plain CSV is in the computer's code page, which the file does not name.
        where = refusal.problems[0].location
        notes.append(f"{where} is not UTF-8, and was read as Windows-1252. Check its accented letters in the group.")
        try:
            return data.decode("cp1252")
        except UnicodeDecodeError:
            raise refusal from None


def _bad(message: str, hint: str, where: Location) -> Refused:
    return Refused(Problem("bad-import", message, hint, where))


def _is_skipped(line: str) -> bool:
    bare = line.strip().lstrip('"' + _DELIMITERS + " ")
    return not bare or line.lstrip('" \t').startswith("#") or bool(_SEPARATOR_LINE.match(line))


def _split_sign(text: str) -> tuple[str, str]:
    found = _SIGN.match(text)
    return (found[1], text[found.end() :]) if found else ("", text)


def _read_csv(text: str, file: ToolsFile[Row]) -> None:
    lines = enumerate(io.StringIO(text, newline=None), 1)
    number, header = next(((number, line) for number, line in lines if not _is_skipped(line)), (1, ""))
    delimiter = next((each for each in header if each in _DELIMITERS), ",")
    columns = [name.strip(' "\n').lower() for name in header.split(delimiter)]
    if sorted(filter(None, columns)) != sorted(_COLUMNS):
        hint = f"The first row must have the columns {', '.join(_COLUMNS)} and no other. Start a title with #."
        raise _bad("This is not the header of a config file.", hint, Location(file.name, number))
    positions = {name: columns.index(name) for name in _COLUMNS}
    for count, (where, cells) in enumerate(_records(lines, delimiter, file.name), 1):
        if count > MAX_ROWS:
            message = f"The file has over {MAX_ROWS:,} rows, more than a variable group can hold."
            raise Refused(Problem("too-large", message, "Check that it is the right file.", where))
        cell = {name: cells[position] if position < len(cells) else "" for name, position in positions.items()}
        if empty := [name for name in _COLUMNS[:3] if not cell[name].strip()]:
            file.skip(where, f"This row has no {empty[0]}.", f"Give it the columns {', '.join(_COLUMNS)}.")
            # A single cell is a title.
            if sum(bool(text.strip()) for text in cells) > 1:
                file.incomplete.append(Row(None, "", "update", "", None, where))
            continue
        is_cut = sum(map(bool, cells)) > sum(map(bool, cell.values()))
        fault = ("has more than four columns", "Put its value in double quotes.") if is_cut else None
        sign, path = _split_sign(cell["path"].strip())
        action = _SIGNS.get(sign, "update")
        file.items.append(Row(cell["type"].strip(), cell["name"].strip(), action, path, cell["value"], where, fault))


def _records(lines: Iterator[tuple[int, str]], delimiter: str, name: str) -> Iterator[tuple[Location, list[str]]]:
    """Yields each row's cells. Comments are skipped first, as a quote in one must not open a cell."""

    def record(first: str, taken: list[str]) -> Iterator[str]:
        yield first
        for _, line in lines:
            taken.append(line)
            yield line
        raise csv.Error("a quote is never closed")

    for number, line in lines:
        if _is_skipped(line):
            continue
        taken, where = [line], Location(name, number)
        try:
            cells = next(csv.reader(record(line, taken), delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            if "field limit" in str(error):
                message = f"A cell of this row has over {csv.field_size_limit():,} characters."
                raise _bad(message, "Shorten it, or close its quotes.", where) from None
            raise _bad(f"This row cannot be read: {error}.", "Fix its quotes.", where) from None
        # Spaces around a cell count only inside its quotes.
        typed = "".join(taken)
        yield where, [cell if '"{}"'.format(cell.replace('"', '""')) in typed else cell.strip() for cell in cells]


def _read_json(text: str, file: ToolsFile[Row]) -> None:
    hint = 'Write it as {"NAME": [{"name": PATH, "value": VALUE}]}.'
    content = parse_json(text, file.name, hint=hint)
    if not isinstance(content, dict) or isinstance(content.get("parameters"), dict):
        raise _bad("This is not a config file.", f"{hint} ARM's file goes after --parameter-file.", Location(file.name))
    breaks = [found.start() for found in re.finditer("\n", text)]
    for member in json_spans(text).entries:
        name = str(member.key and member.key.text)
        is_list = text[member.value.start] == "["
        for span in [each.value for each in member.value.entries] if is_list else [member.value]:
            where = Location(file.name, bisect(breaks, span.start) + 1)
            fields = lower_keys(parse_json(text[span.start : span.end], file.name))
            action = _ACTIONS.get(str(fields.get("action") or "update").strip().lower())
            if not isinstance(fields.get("name"), str):
                if name != "$schema":
                    file.skip(where, "This entry names no path.", hint)
                if fields:
                    file.incomplete.append(Row(None, "", "update", "", None, where))
                continue
            fault = None if action else ("has an unknown action", f"Write one of {', '.join(_ACTIONS)}.")
            sign, path = _split_sign(fields["name"].strip())
            file.items.append(
                Row(None, name, _SIGNS.get(sign, action or "update"), path, fields.get("value"), where, fault)
            )
