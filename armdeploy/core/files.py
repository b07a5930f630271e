"""Reads users' files within a size limit, and writes files whole or not at all."""

import json
import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from armdeploy.core.problems import Location, Problem, Refused, some_of

MEGABYTE = 1024 * 1024


def display_path(path: Path) -> str:
    """The path as the user would type it from here."""
    absolute, here = path.absolute(), Path.cwd()
    return (absolute.relative_to(here) if absolute.is_relative_to(here) else path).as_posix()


def too_large(name: str, limit: int) -> Refused:
    message = f"The file is over {limit // MEGABYTE} MB, the most that armdeploy reads of its kind."
    return Refused(Problem("too-large", message, "Check that it is the right file.", Location(name)))


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise too_large(display_path(path), limit)
        with path.open("rb") as file:
            return file.read(limit)
    except OSError as error:
        message = f"Cannot read {display_path(path)}: {error.strerror}."
        raise Refused(Problem("unreadable-file", message, "Check the path.")) from None


def decode(data: bytes, name: str) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        where = Location(name, data.count(b"\n", 0, error.start) + 1)
        raise Refused(Problem("bad-encoding", "The file is not UTF-8 text.", "Save it as UTF-8.", where)) from None


def write_privately(path: Path, text: str) -> None:
    """Readable by this user alone, and never half written."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, suffix=".tmp")
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(descriptor)
    Path(temporary).replace(path)


def state_folder(root: Path, *parts: str) -> Path:
    """A folder under `.armdeploy/`, which is private to the user and ignored by Git."""
    top = root / ".armdeploy"
    try:
        top.mkdir(mode=0o700, exist_ok=True)
        (top / ".gitignore").write_text("*\n")
        top.joinpath(*parts).mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        message = f"Cannot write to {display_path(top)}: {error.strerror}."
        raise Refused(Problem("unwritable-file", message, "Backups go there, so make it writable.")) from None
    return top.joinpath(*parts)


def create_all(files: Mapping[Path, bytes], hint: str) -> None:
    if taken := [display_path(path) for path in files if os.path.lexists(path)]:
        raise Refused(Problem("file-exists", f"Nothing was written, as this would replace {some_of(taken)}.", hint))
    with ExitStack() as undo:
        for path, data in files.items():
            try:
                _create(path, data, undo)
            except OSError as error:
                message = f"Nothing was written, as {display_path(path)} cannot be: {error.strerror}."
                raise Refused(Problem("unwritable-file", message, "Check its folder.")) from None
        undo.pop_all()


def _create(path: Path, data: bytes, undo: ExitStack) -> None:
    for folder in reversed(path.parents):
        if not folder.is_dir():
            folder.mkdir()
            undo.callback(folder.rmdir)
    with path.open("xb") as file:
        undo.callback(path.unlink)
        file.write(data)
