"""Edits a variable group or parameter file. An edit is kept only if the result reads back as intended."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from armdeploy.authoring.yaml_writing import scalar
from armdeploy.config.overrides import MAX_FILE_BYTES
from armdeploy.config.schema import folded
from armdeploy.core.files import decode, display_path, read_bytes, write_whole, writing
from armdeploy.core.jsontext import Member, Span, json_spans, parse_json
from armdeploy.core.jsonvalues import Json
from armdeploy.core.problems import Refused
from armdeploy.core.yamltext import parse_yaml, yaml_spans

_COMMA = re.compile(r"(?:\s|#[^\n]*+|//[^\n]*+|/\*.*?\*/)*+,", re.DOTALL)
_REST_OF_LINE = re.compile(r"[ \t]*,?[ \t]*(?:(?:#|//)[^\r\n]*)?(?:\r\n?|\n|\Z)")
_SPACES = re.compile(r"[ \t]*")

_CODECS = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")


class Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


def spliced(text: str, splices: Iterable[Splice]) -> str:
    pieces, position = [], 0
    for splice in sorted(splices):
        pieces += [text[position : splice.start], splice.text]
        position = max(position, splice.end)
    return "".join(pieces) + text[position:]


def line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def line_end(text: str, position: int) -> int:
    """Returns the position after the line break."""
    return text.find("\n", position) + 1 or len(text)


def cuts(text: str, holder: Span, removed: list[Member]) -> Iterator[Splice]:
    """Yields the splices that remove entries. An entry alone on its lines takes the lines and their comment."""
    if not holder.bracketed:
        yield from (Splice(_block_start(text, entry), line_end(text, entry.end)) for entry in removed)
        return
    for entry in removed:
        start, rest = line_start(text, entry.start), _REST_OF_LINE.match(text, entry.end)
        alone = rest if not text[start : entry.start].strip() else None
        yield Splice(start, alone.end()) if alone else Splice(entry.start, entry.end)
        yield from _comma_after(text, entry, with_spaces=True)
    gone = set(map(id, removed))
    staying = [entry for entry in holder.entries if id(entry) not in gone]
    if staying and id(holder.entries[-1]) in gone and not _COMMA.match(text, holder.entries[-1].end):
        following = holder.entries[holder.entries.index(staying[-1]) + 1]
        yield from _comma_after(text, staying[-1], with_spaces="\n" not in text[staying[-1].end : following.start])


def _block_start(text: str, entry: Member) -> int:
    """Returns where an entry's first line begins. An item's dash may be on the line above it."""
    start = line_start(text, entry.start)
    if entry.key is None and "-" not in text[start : entry.start]:
        above = line_start(text, start - 1)
        return above if text[above:start].strip() == "-" else start
    return start


def _comma_after(text: str, entry: Member, *, with_spaces: bool) -> Iterator[Splice]:
    if comma := _COMMA.match(text, entry.end):
        spaces = _SPACES.match(text, comma.end())
        before_comment = spaces and text.startswith("#", spaces.end())
        yield Splice(comma.end() - 1, spaces.end() if spaces and with_spaces and not before_comment else comma.end())


@dataclass(frozen=True)
class Edit:
    section: str
    key: str | int
    new_name: str | None = None
    """None removes the entry."""


class EditedFile:
    def __init__(self, path: Path, *, is_json: bool) -> None:
        self._path, self._is_json = path, is_json
        data = read_bytes(path, MAX_FILE_BYTES)
        self.text = self._saved = decode(data, display_path(path))
        forms = ((mark, codec) for codec in _CODECS for mark in ("", "\ufeff"))
        self._mark, self._codec = next(form for form in forms if (form[0] + self.text).encode(form[1]) == data)

    def apply(self, edits: Sequence[Edit]) -> list[Edit]:
        """Makes the edits that are safe, and returns them. Positions in lists must be in descending order."""
        if self._accept(spliced(self.text, self._splices(edits)), edits):
            return list(edits)
        half = len(edits) // 2
        return self.apply(edits[:half]) + self.apply(edits[half:]) if half else []

    def add_comments(self, section: str, comments: Sequence[str]) -> bool:
        """Adds comments at the top of a section, indented so that removing the # is enough."""
        text, root = self.text, yaml_spans(self.text)
        newline = "\r\n" if "\r\n" in text else "\n"
        entry = _section(root, section)
        margin = _margin(text, root.entries[0].start) if root.entries and not root.bracketed else ""
        if root.bracketed or (entry and entry.value.bracketed):
            position, lines = line_start(text, entry.start if entry else root.start), [margin + c for c in comments]
        elif entry and entry.key:
            indent = _margin(text, entry.value.entries[0].start) if entry.value.entries else f"{margin}  "
            position, lines = line_end(text, entry.key.end), [indent + comment for comment in comments]
        else:
            position, lines = len(text), [f"{margin}{section}:", *(f"{margin}  {comment}" for comment in comments)]
        added = ("" if text[:position][-1:] in ("", "\n") else newline) + "".join(each + newline for each in lines)
        return self._accept(spliced(text, [Splice(position, position, added)]), [])

    def remove_comments(self, lines: re.Pattern[str]) -> bool:
        """Removes the matching lines that are comments, and not part of a value. Returns whether there were any."""
        before = self.text
        for found in reversed(list(lines.finditer(before))):
            self._accept(spliced(self.text, [Splice(*found.span())]), [])
        return self.text != before

    def save(self) -> None:
        if self.text != self._saved:
            with writing(self._path, "Make its folder writable."):
                data = (self._mark + self.text).encode(self._codec)
                write_whole(self._path.resolve(), data, self._path.stat().st_mode)

    def _accept(self, text: str, edits: Sequence[Edit]) -> bool:
        with suppress(Refused):
            expected = self._content(self.text)
            for edit in edits:
                _carry_out(edit, expected, whole_file_is_section=self._is_json)
            # As text, since the order of keys counts too.
            if json.dumps(_filled(self._content(text))) == json.dumps(_filled(expected)):
                self.text = text
                return True
        return False

    def _content(self, text: str) -> Json:
        """Parses the text with aliases copied, so that an edit which changes another entry through one is noticed."""
        return json.loads(json.dumps((parse_json if self._is_json else parse_yaml)(text, "") or {}))

    def _splices(self, edits: Sequence[Edit]) -> Iterator[Splice]:
        root = (json_spans if self._is_json else yaml_spans)(self.text)
        for name in {edit.section for edit in edits}:
            section = _section(root, name)
            holder = section.value if section else root
            wanted = {edit.key: edit.new_name for edit in edits if edit.section == name}
            # One patch may stand without its dash.
            if section and 0 in wanted and holder.entries and holder.entries[0].key:
                yield from cuts(self.text, root, [section])
            removed = []
            for position, entry in enumerate(holder.entries):
                key = entry.key.text if entry.key else position
                if key is None or key not in wanted:
                    continue
                if entry.key and (new_name := wanted[key]):
                    yield Splice(entry.key.start, entry.key.end, (json.dumps if self._is_json else scalar)(new_name))
                else:
                    removed.append(entry)
            yield from cuts(self.text, holder, removed)


def _section(root: Span, name: str) -> Member | None:
    return next((entry for entry in root.entries if entry.key and folded(entry.key.text) == folded(name)), None)


def _margin(text: str, position: int) -> str:
    return re.sub(r"\S.*", "", text[line_start(text, position) : position])


def _carry_out(edit: Edit, content: Json, *, whole_file_is_section: bool) -> None:
    name = next((key for key in content if folded(key) == folded(edit.section)), None)
    section = content if name is None and whole_file_is_section else content[name]
    if isinstance(section, list):
        del section[int(edit.key)]
        return
    if isinstance(edit.key, int):
        section.clear()
        return
    entries = [((edit.new_name if key == edit.key else key), value) for key, value in section.items()]
    section.clear()
    section.update((key, value) for key, value in entries if key is not None)


def _filled(content: Json) -> Json:
    """Drops empty sections, which mean the same as none."""
    return {key: value for key, value in content.items() if value} if isinstance(content, dict) else content
