"""Lists and reads the files of a source: a folder, a commit or a zip file."""

import io
import os
import posixpath
import stat
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from armdeploy.core.files import MEGABYTE, SKIPPED_FOLDERS, display_path, read_bytes, too_large
from armdeploy.core.problems import ArmdeployError, Location, Problem, Refused
from armdeploy.sources.git import Commit, Git

MAX_SIZE = 64 * MEGABYTE
MAX_ZIP_ENTRIES = 50_000


class Tree(ABC):
    """Paths have forward slashes, and start from the tree's top."""

    @property
    @abstractmethod
    def entries(self) -> dict[str, bool]:
        """Every path, and whether it is an ordinary file. Links and submodules are not."""

    @abstractmethod
    def name(self, path: str) -> str:
        """Names a file or folder in messages."""

    def spec(self, path: str) -> str:
        """Returns the source that would name a file or folder."""
        return self.name(path)

    @abstractmethod
    def _sizes(self, paths: Sequence[str]) -> list[int]: ...

    @abstractmethod
    def _contents(self, paths: Sequence[str]) -> list[bytes]: ...

    def read_all(self, paths: Sequence[str]) -> dict[str, bytes]:
        """Reads files that are at most MAX_SIZE together. Nothing is read if they are larger."""
        sizes = dict(zip(paths, self._sizes(paths), strict=True))
        if sum(sizes.values()) > MAX_SIZE:
            largest = max(paths, key=sizes.__getitem__)
            if sizes[largest] > MAX_SIZE:
                raise too_large(self.name(largest), MAX_SIZE)
            message = f"The factory's files are over {MAX_SIZE // MEGABYTE} MB together, and this is the largest."
            raise Refused(Problem("too-large", message, "Check that it belongs there.", Location(self.name(largest))))
        return dict(zip(paths, self._contents(paths), strict=True))

    def read(self, path: str) -> bytes:
        return self.read_all([path])[path]

    def read_if_present(self, path: str) -> bytes | None:
        return self.read(path) if self.entries.get(path) else None


class FolderTree(Tree):
    def __init__(self, top: Path) -> None:
        self.top = top
        self._shown = display_path(top)

    @cached_property
    def entries(self) -> dict[str, bool]:
        found: dict[str, bool] = {}
        for folder, subfolders, names in os.walk(self.top, onerror=_refuse_unreadable):
            subfolders[:] = [name for name in subfolders if name not in SKIPPED_FOLDERS]
            prefix = f"{Path(folder).relative_to(self.top).as_posix()}/".removeprefix("./")
            found |= {prefix + name: True for name in names}
            found |= {prefix + name: False for name in subfolders if Path(folder, name).is_symlink()}
        return found

    def name(self, path: str) -> str:
        return posixpath.normpath(f"{self._shown}/{path}")

    def read_if_present(self, path: str) -> bytes | None:
        """Lists no folder, since a template may be named in one that is large or closed."""
        try:
            file = (self.top / path).resolve(strict=True)
        except (OSError, ValueError, RuntimeError):
            return None
        return read_bytes(file, MAX_SIZE) if file.is_relative_to(self.top.resolve()) and file.is_file() else None

    def _sizes(self, paths: Sequence[str]) -> list[int]:
        return list(map(self._size, paths))

    def _size(self, path: str) -> int:
        # For thousands of files, making a Path of each takes as long as reading it.
        with suppress(OSError, ValueError):
            if stat.S_ISREG((found := os.stat(f"{self.top}/{path}")).st_mode):  # noqa: PTH116
                return found.st_size
        raise Refused(Problem("unreadable-file", f"{self.name(path)} is not an ordinary file.", "Check the path."))

    def _contents(self, paths: Sequence[str]) -> list[bytes]:
        return [read_bytes(f"{self.top}/{path}", MAX_SIZE) for path in paths]


def _refuse_unreadable(error: OSError) -> NoReturn:
    message = f"Cannot search {display_path(Path(error.filename))}: {error.strerror}."
    raise Refused(Problem("unreadable-file", message, "Name the factory's own folder, or the template file."))


class CommitTree(Tree):
    """Reads without touching the work tree, with two git commands for any number of files."""

    def __init__(self, git: Git, revision: Commit) -> None:
        self._git, self._revision = git, revision
        listing = git.must("ls-tree", "-r", "-z", "--full-tree", revision.commit).output.decode(errors="replace")
        self._details = {path: details for details, _, path in (e.partition("\t") for e in listing.split("\0") if e)}

    @cached_property
    def entries(self) -> dict[str, bool]:
        return {path: details.startswith("100") for path, details in self._details.items()}

    def name(self, path: str) -> str:
        return f"{self._revision.description}:{path}".removesuffix(":")

    def spec(self, path: str) -> str:
        return f"{self._revision.name}:{path}".removesuffix(":")

    def _sizes(self, paths: Sequence[str]) -> list[int]:
        sizes = self._batch("--batch-check=%(objectsize)", paths).splitlines()
        if lost := next((path for path, size in zip(paths, sizes, strict=True) if not size.isdigit()), None):
            message = f"This clone lacks the content of {self.name(lost)}."
            raise ArmdeployError(Problem("git-failed", message, "Repair the clone, or clone again."))
        return list(map(int, sizes))

    def _contents(self, paths: Sequence[str]) -> list[bytes]:
        stream, contents = io.BytesIO(self._batch("--batch=%(objectsize)", paths)), []
        for _ in paths:
            contents.append(stream.read(int(stream.readline())))
            stream.readline()
        return contents

    def _batch(self, option: str, paths: Sequence[str]) -> bytes:
        ids = "".join(f"{self._details[path].split()[2]}\n" for path in paths)
        return self._git.must("cat-file", option, "--buffer", given=ids.encode()).output


_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError)


def is_zip(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"PK\x05\x06"))


class ZipTree(Tree):
    """Reads in memory, and unpacks nothing to disk."""

    def __init__(self, data: bytes, name: str) -> None:
        self._name = name
        # Counted first, since opening a zip file reads its whole list.
        if data.count(b"PK\x01\x02") > MAX_ZIP_ENTRIES:
            message = f"The zip file holds over {MAX_ZIP_ENTRIES:,} files."
            raise Refused(Problem("too-large", message, "Check that it is the right file.", Location(name)))
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        except _ZIP_ERRORS:
            raise self._unreadable() from None
        # Windows PowerShell writes backslashes.
        members = {each.filename.replace("\\", "/"): each for each in self._zip.infolist()}
        self._members = {posixpath.normpath(path): each for path, each in members.items() if not path.endswith("/")}

    @cached_property
    def entries(self) -> dict[str, bool]:
        return dict.fromkeys(self._members, True)

    def name(self, path: str) -> str:
        return f"{self._name}/{path}".removesuffix("/")

    def spec(self, path: str) -> str:
        return f"UNPACKED/{path}"

    def _sizes(self, paths: Sequence[str]) -> list[int]:
        return [self._members[path].file_size for path in paths]

    def _contents(self, paths: Sequence[str]) -> list[bytes]:
        try:
            return [self._unpacked(self._members[path]) for path in paths]
        except _ZIP_ERRORS:
            raise self._unreadable() from None

    def _unpacked(self, member: zipfile.ZipInfo) -> bytes:
        # Only these methods stop at the size that is asked for, whatever the data holds.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise self._unreadable()
        with self._zip.open(member) as file:
            return file.read(member.file_size)

    def _unreadable(self) -> Refused:
        message = "The zip file is damaged, has a password, or is packed in an unusual way."
        hint = "Download it again, or unpack it and name the folder."
        return Refused(Problem("unreadable-file", message, hint, Location(self._name)))
