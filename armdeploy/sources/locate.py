"""Finds the published template in a git ref, a folder or a file."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NoReturn

from armdeploy.adf.kinds import KINDS
from armdeploy.core.files import MEGABYTE, display_path, read_bytes, too_large
from armdeploy.core.problems import ArmdeployError, Problem, Refused, some_of
from armdeploy.core.similarity import did_you_mean
from armdeploy.sources.git import Commit, Git, resolve

MAX_SIZE = 64 * MEGABYTE

FETCH_DEADLINE = 120.0

_FORMS = "A source is a git ref such as adf_publish, REF:FOLDER, a folder or a template file."
_PATH_ONLY = re.compile(r"[./\\~]|[A-Za-z]:[/\\]|[^:]*(?:\.json|/)\Z", re.IGNORECASE)

_GIT_DEADLINE = 30.0

FULL = "ARMTemplateForFactory.json"
MASTER = "ArmTemplate_master.json"
SKIPPED = frozenset({".git", ".armdeploy", "node_modules", ".venv", "venv", ".tox", "site-packages", "__pycache__"})

_GIT_MODE_FOLDERS = {kind.git_folder for kind in KINDS.values()}


@dataclass(frozen=True)
class Source:
    description: str
    """Such as `origin/adf_publish`, or a path."""
    file: str
    """The template's name in messages."""
    data: bytes = field(repr=False)
    commit: str | None = None
    commit_time: int | None = None
    read_beside: Callable[[str], bytes | None] = field(default=lambda _: None, repr=False)
    """Reads a file by its path from the template's folder. Gives None if it is missing or outside the source."""
    repository: Path | None = None
    """A folder of the clone that has the commit."""

    def name_beside(self, path: str) -> str:
        """Names such a file in messages."""
        folder_end = max(self.file.rfind("/"), self.file.rfind(":")) + 1
        return self.file[:folder_end] + posixpath.normpath(path)


def read_source(spec: str, root: Path, *, fetch: bool, deadline: float = FETCH_DEADLINE) -> Source:
    """Reads the template that `spec` names. `deadline` is the seconds that one git command may take."""
    if not spec.strip() or not spec.isprintable():
        raise Refused(Problem("bad-source", "The source is empty or holds a control character.", _FORMS))
    if "://" in spec:
        hint = "Clone the repository, and name its branch or folder."
        raise Refused(Problem("bad-source", "The source cannot be a URL.", hint))
    # os.path returns False for a name that is too long, where Path would raise.
    if os.path.exists(root / spec):  # noqa: PTH110
        return read_from_disk(root / spec)
    if _PATH_ONLY.match(spec):
        hint = f"Check the path. A relative one starts from {root.absolute()}."
        raise Refused(Problem("missing-source", f"The source {spec} does not exist.", hint))
    ref, _, inside = spec.partition(":")
    if not ref or ref.startswith("-"):
        raise Refused(Problem("bad-source", f"The source '{spec}' is neither a path nor a git ref.", _FORMS))
    git = Git(root, deadline)
    found = git.run("rev-parse", "--git-dir")
    if not found.succeeded:
        message = f"The source '{spec}' is not a path, and git finds no repository at {root.absolute()}: {found.reason}"
        raise Refused(Problem("missing-source", message, f"Work in a clone of the factory's repository. {_FORMS}"))
    return read_from_commit(git, resolve(git, ref, fetch=fetch), inside)


def read_from_disk(path: Path) -> Source:
    template = path
    if path.is_dir():
        template = path / choose_template(
            _files_under(path), display_path(path), lambda name: display_path(path / name)
        )
    if not os.path.isfile(template):  # noqa: PTH113
        raise Refused(
            Problem("unreadable-file", f"{display_path(template)} is not an ordinary file.", "Check the path.")
        )
    boundary = (path if path.is_dir() else path.parent).resolve()

    def read_beside(relative: str) -> bytes | None:
        try:
            beside = (template.parent / relative).resolve(strict=True)
        except (OSError, ValueError, RuntimeError):
            return None
        return read_bytes(beside, MAX_SIZE) if beside.is_relative_to(boundary) and beside.is_file() else None

    data = read_bytes(template, MAX_SIZE)
    commit, time = _commit_of(template.resolve()) or (None, None)
    return Source(display_path(path), display_path(template), data, commit, time, read_beside, template.parent)


def _files_under(top: Path) -> Iterator[str]:
    for folder, subfolders, names in os.walk(top, onerror=_refuse_unreadable):
        subfolders[:] = [name for name in subfolders if name not in SKIPPED]
        relative = Path(folder).relative_to(top).as_posix()
        yield from (f"{relative}/{name}" for name in names)


def _refuse_unreadable(error: OSError) -> NoReturn:
    message = f"Cannot search {display_path(Path(error.filename))}: {error.strerror}."
    raise Refused(Problem("unreadable-file", message, "Name the factory's own folder, or the template file."))


def _commit_of(template: Path) -> tuple[str, int] | None:
    """Returns the commit and its time, if the files on disk are exactly as committed."""
    git = Git(template.parent, _GIT_DEADLINE)
    # A publish can change the linked files and leave their master as it was.
    content = "." if is_master(template.name) else template.name
    try:
        tracked = git.run("ls-files", "--error-unmatch", "--", template.name).succeeded
        if not tracked or git.must("status", "--porcelain", "--untracked-files=all", "--", content).output:
            return None
        touching = [] if git.is_shallow() else [content]
        time, _, commit = git.must("rev-list", "--timestamp", "-1", "HEAD", "--", *touching).text.partition(" ")
    except ArmdeployError:
        # A folder needs no git.
        return None
    return (commit, int(time)) if commit else None


def read_from_commit(git: Git, revision: Commit, inside: str) -> Source:
    """Reads the template without touching the work tree. `inside` is a path from the repository's top."""
    blobs = _blobs(git, revision.commit)
    inside = posixpath.normpath(inside.replace("\\", "/").strip("/"))
    description = revision.description if inside == "." else f"{revision.description}:{inside}"
    folder = posixpath.dirname(inside) if inside in blobs else inside
    prefix = "" if folder in ("", ".") else f"{folder}/"
    files = [path.removeprefix(prefix) for path in blobs if path.startswith(prefix)]
    if prefix and not files:
        likely = did_you_mean(inside, sorted({posixpath.dirname(path) for path in blobs}))
        hint = f"{likely}The path after the colon starts from the top of the repository."
        raise Refused(Problem("missing-source", f"{revision.description} has no folder or file '{inside}'.", hint))
    template = inside
    if inside not in blobs:
        template = prefix + choose_template(files, description, lambda name: f"{revision.name}:{prefix}{name}")

    def read(path: str) -> bytes:
        if int(git.must("cat-file", "-s", blobs[path]).text) > MAX_SIZE:
            raise too_large(f"{revision.description}:{path}", MAX_SIZE)
        return git.must("cat-file", "blob", blobs[path]).output

    def read_beside(relative: str) -> bytes | None:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(template), relative))
        return read(path) if path in blobs and path.startswith(prefix) else None

    time = int(git.must("rev-list", "--timestamp", "-1", revision.commit, "--").text.split()[0])
    return Source(
        description,
        f"{revision.description}:{template}",
        read(template),
        revision.commit,
        time,
        read_beside,
        git.folder,
    )


def _blobs(git: Git, commit: str) -> dict[str, str]:
    """Returns the ids of ordinary files, by path. Links and submodules are left out."""
    listing = git.must("ls-tree", "-r", "-z", "--full-tree", commit).output.decode(errors="replace")
    entries = (entry.partition("\t") for entry in listing.split("\0"))
    return {path: details.split()[2] for details, _, path in entries if details.startswith("100")}


def choose_template(files: Iterable[str], description: str, spec_for: Callable[[str], str]) -> str:
    """Picks the one template among a folder's files. `spec_for` gives the source that would name a file."""
    paths = [PurePosixPath(file) for file in files if file.lower().endswith(".json")]
    paths = [path for path in paths if SKIPPED.isdisjoint(path.parts)]
    full = [path for path in paths if path.name.lower() == FULL.lower()]
    covered = {path.parent for path in full}
    masters = [path for path in paths if is_master(path.name) and _factory_folder(path) not in covered]
    found = sorted(full + masters)
    if len(found) == 1:
        return str(found[0])
    if found:
        folders = [str(_factory_folder(path)) for path in found]
        # A folder that holds another factory's would be refused again.
        nested = any(folder == "." or folders.count(folder) > 1 for folder in folders)
        names = list(map(str, found)) if nested else folders
        message = f"{description} holds {len(found)} factories: {some_of(names, 10)}."
        hint = f"Name one as the source, as in: source: {spec_for(names[0])}"
        raise Refused(Problem("several-factories", message, hint))
    hint = "Name the branch that Studio publishes to (adf_publish), a folder above the template, or the file itself."
    if any(path.parent.name in _GIT_MODE_FOLDERS for path in paths):
        hint = f"These are the files that Studio edits in Git mode, not what it publishes. {hint}"
    raise Refused(Problem("no-template", f"{description} holds no {FULL} and no {MASTER}.", hint))


def is_master(name: str) -> bool:
    return name.lower() == MASTER.lower()


def _factory_folder(template: PurePosixPath) -> PurePosixPath:
    linked = is_master(template.name) and template.parent.name.lower() == "linkedtemplates"
    return template.parent.parent if linked else template.parent
