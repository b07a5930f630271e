"""Reads users' files within a size limit, and writes files whole or not at all."""

import io
import json
import os
import secrets
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from armdeploy.core.problems import Location, Problem, Refused, some_of

DEFAULT_GROUPS = Path("variable_groups")
STATE_FOLDER = ".armdeploy"
MEGABYTE = 1024 * 1024
SKIPPED_FOLDERS = frozenset(
    {".git", STATE_FOLDER, "node_modules", ".venv", "venv", ".tox", "site-packages", "__pycache__", "__MACOSX"}
)
"""A search for a factory's files does not look in these."""


def display_path(path: Path) -> str:
    """Returns the path as the user would type it from the current folder."""
    absolute, here = path.absolute(), Path.cwd()
    return (absolute.relative_to(here) if absolute.is_relative_to(here) else path).as_posix()


def too_large(name: str, limit: int) -> Refused:
    message = f"The file is over {limit // MEGABYTE} MB, the most that armdeploy reads of its kind."
    return Refused(Problem("too-large", message, "Check that it is the right file.", Location(name)))


def read_bytes(path: Path | str, limit: int) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            if (size := os.fstat(file.fileno()).st_size) > limit:
                raise too_large(display_path(Path(path)), limit)
            # A pipe has no size, and may never end.
            return file.readall() if size else io.BufferedReader(file).read(limit)
    except OSError as error:
        message = f"Cannot read {display_path(Path(path))}: {error.strerror}."
        raise Refused(Problem("unreadable-file", message, "Check the path.")) from None


def decode(data: bytes, name: str) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        where = Location(name, data.count(b"\n", 0, error.start) + 1)
        raise Refused(Problem("bad-encoding", "The file is not UTF-8 text.", "Save it as UTF-8.", where)) from None


def read_text(path: Path, limit: int) -> str:
    return decode(read_bytes(path, limit), display_path(path))


@contextmanager
def writing(path: Path, hint: str) -> Iterator[None]:
    """Turns a failure to write into a refusal that names the file."""
    try:
        yield
    except OSError as error:
        raise Refused(
            Problem("unwritable-file", f"Cannot write {display_path(path)}: {error.strerror}.", hint)
        ) from None


def write_whole(path: Path, data: bytes, mode: int | None = None) -> None:
    """Replaces a file in one step, so that it is never half written. A new file gets the usual mode by default."""
    with _scratch_folder(path.parent, is_private=mode is not None and not mode & stat.S_IROTH) as folder:
        temporary = folder / "new"
        with temporary.open("wb") as file:
            file.write(data)
            file.flush()
            if mode is not None:
                os.fsync(file.fileno())
                temporary.chmod(mode)
        temporary.replace(path)


@contextmanager
def _scratch_folder(parent: Path, *, is_private: bool = False) -> Iterator[Path]:
    """Creates a folder for a block. On Windows, a file that is moved out of `tempfile`'s would stay private."""
    folder = parent / f".{secrets.token_hex(4)}"
    folder.mkdir(mode=0o700 if is_private else 0o777)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def state_folder(root: Path, *parts: str) -> Path:
    """Creates a folder under `.armdeploy/`, which is private to the user and ignored by Git."""
    top = root / STATE_FOLDER
    with writing(top, "Backups go there, so make it writable."):
        top.mkdir(mode=0o700, parents=True, exist_ok=True)
        (top / ".gitignore").write_text("*\n")
        top.joinpath(*parts).mkdir(mode=0o700, parents=True, exist_ok=True)
    return top.joinpath(*parts)


def create_all(files: Mapping[Path, bytes], hint: str) -> None:
    if taken := [display_path(path) for path in files if os.path.lexists(path)]:
        raise Refused(Problem("file-exists", f"Nothing was written, as this would replace {some_of(taken)}.", hint))
    with ExitStack() as undo:
        for path, data in files.items():
            with writing(path, "Nothing was written. Check its folder."):
                _create(path, data, undo)
        undo.pop_all()


def replace_all(folder: Path, files: Mapping[str, bytes], hint: str) -> None:
    """Writes these files into a folder: all of them, or none."""
    with writing(folder, hint), ExitStack() as created:
        _create_folder(folder, created)
        with _scratch_folder(folder) as temporary, ExitStack() as undo:
            # All are written before any is replaced, since a full disk would also stop an undo.
            for name, data in files.items():
                Path(temporary, name).write_bytes(data)
            for name in files:
                with writing(folder / name, hint):
                    _swap_in(Path(temporary, name), folder / name, undo)
            undo.pop_all()
        created.pop_all()


def _swap_in(new: Path, path: Path, undo: ExitStack) -> None:
    earlier = Path(shutil.copy2(path, f"{new}.earlier")) if path.exists() else None
    new.replace(path)
    undo.callback(lambda: earlier.replace(path) if earlier else path.unlink())


def _create_folder(path: Path, undo: ExitStack) -> None:
    for folder in (*reversed(path.parents), path):
        if not folder.is_dir():
            folder.mkdir()
            undo.callback(folder.rmdir)


def _create(path: Path, data: bytes, undo: ExitStack) -> None:
    _create_folder(path.parent, undo)
    with path.open("xb") as file:
        undo.callback(path.unlink)
        file.write(data)
