"""Finds the published template, or else the Git-mode files, in a git ref, a folder, a zip file or a file."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path, PurePosixPath

from armdeploy.core.files import SKIPPED_FOLDERS, display_path
from armdeploy.core.problems import ArmdeployError, Location, Problem, Refused, counted, format_time, some_of
from armdeploy.core.similarity import did_you_mean
from armdeploy.sources.export.layout import (
    EXPORT_MARK,
    GitModeFiles,
    belongs_to_root,
    find_roots,
    only_root,
    read_root,
    root_named_by,
    spec_of_root,
)
from armdeploy.sources.git import Commit, Git, resolve
from armdeploy.sources.trees import CommitTree, FolderTree, Tree, ZipTree, is_zip

FETCH_DEADLINE = 120.0

_FORMS = "A source is a git ref such as adf_publish or main, REF:FOLDER, a folder, a zip file or a template file."
_PATH_ONLY = re.compile(r"[./\\~]|[A-Za-z]:[/\\]|[^:]*(?:\.json|\.zip|/)\Z", re.IGNORECASE)

_GIT_DEADLINE = 30.0

FULL = "ARMTemplateForFactory.json"
MASTER = "ArmTemplate_master.json"
DOWNLOADED = "arm_template.json"
"""The template's name in what Studio's Export button gives."""


@dataclass(frozen=True)
class Rival:
    """Git-mode files that lie beside a template."""

    read: Callable[[], "Source"]
    spec: str
    """The source that would name them."""
    template_spec: str


@dataclass(frozen=True)
class Source:
    description: str
    """Such as `origin/adf_publish`, or a path."""
    file: str
    """The name of the template, or of the root folder of Git-mode files, in messages."""
    data: bytes = field(repr=False)
    """The template. It is empty for Git-mode files."""
    commit: str | None = None
    commit_time: int | None = None
    read_beside: Callable[[str], bytes | None] = field(default=lambda _: None, repr=False)
    """Reads a file by its path from the template's folder. Gives None if it is missing or outside the source."""
    repository: Path | None = None
    """A folder of the clone that has the commit."""
    git_files: GitModeFiles | None = field(default=None, repr=False)
    path: str = ""
    """Where `file` is, from the top of the folder or commit."""
    root_folder: Path | None = None
    """The root of Git-mode files that were read from disk."""
    rival: Rival | None = field(default=None, repr=False)
    """Set if the search found Git-mode files too. The template then loads only if they agree with it."""

    @property
    def description_in_words(self) -> str:
        """For a sentence, where a dot would run into the full stop."""
        return {".": "the current folder", "..": "the parent folder"}.get(self.description, self.description)

    @property
    def description_with_commit(self) -> str:
        """For a command that does not fetch, so that a clone which is out of date shows."""
        if self.commit is None or self.commit_time is None:
            return self.description_in_words
        return f"{self.description_in_words} (commit {self.commit[:10]} of {format_time(self.commit_time)})"

    @property
    def is_git_mode(self) -> bool:
        return self.git_files is not None

    def name_beside(self, path: str) -> str:
        """Names such a file in messages."""
        folder_end = max(self.file.rfind("/"), self.file.rfind(":")) + 1
        return self.file[:folder_end] + posixpath.normpath(path)


def read_source(
    spec: str, root: Path, *, fetch: bool, deadline: float = FETCH_DEADLINE, prefer_git_mode: bool = False
) -> Source:
    """Reads what `spec` names. `deadline` is the seconds that one git command may take.

    `prefer_git_mode` is for commands that are about what people edit. See `_search`.
    """
    if not spec.strip() or not spec.isprintable():
        raise Refused(Problem("bad-source", "The source is empty or holds a control character.", _FORMS))
    if "://" in spec:
        hint = "Clone the repository, and name its branch or folder."
        raise Refused(Problem("bad-source", "The source cannot be a URL.", hint))
    # os.path returns False for a name that is too long, where Path would raise.
    if os.path.exists(root / spec):  # noqa: PTH110
        return _read_from_disk(root / spec, root, prefer_git_mode)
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
    return _read_from_commit(git, resolve(git, ref, fetch=fetch), inside, prefer_git_mode)


def place_in_repository(spec: str, root: Path) -> tuple[Path, str]:
    """Returns a folder of the clone, and the source's path from the top of it. Raises for a path in no clone."""
    path = root / spec
    if not os.path.exists(path):  # noqa: PTH110
        return root, spec.partition(":")[2]
    folder, name = (path, "") if path.is_dir() else (path.parent, path.name)
    return folder, (Git(folder, FETCH_DEADLINE).must("rev-parse", "--show-prefix").text + name).rstrip("/")


def _read_from_disk(path: Path, project: Path, prefer_git_mode: bool) -> Source:
    if path.is_dir():
        tree = FolderTree(path)
        is_top = path.resolve() == project.resolve() or (path / ".git").exists()
        source = _search(tree, "", prefer_git_mode, is_named=not is_top)
    else:
        file = path.absolute()
        named = root_named_by(file.as_posix())
        tree = FolderTree(path.parent if named is None else Path(named))
        source = _read_file(tree, file.relative_to(tree.top.absolute()).as_posix(), prefer_git_mode)
    found = tree.top / source.path
    if (files := source.git_files) and found.is_dir():
        _refuse_sparse(found)
        source = replace(source, root_folder=found)
        folder, stamp = found, _commit_of(found, files.top_names, files.contents.keys())
    else:
        # A publish can change the linked files and leave their master as it was.
        real = found.resolve()
        folder, stamp = found.parent, _commit_of(real.parent, ["." if is_master(real.name) else real.name], {real.name})
    commit, time = stamp or (None, None)
    description = source.file if source.rival else display_path(path)
    return replace(source, description=description, commit=commit, commit_time=time, repository=folder)


def _refuse_sparse(root: Path) -> None:
    """Refuses files that are absent while git calls the folder unchanged. Their resources would look deleted."""
    try:
        listing = Git(root, _GIT_DEADLINE).must("ls-files", "-v", "-z").output.decode(errors="replace")
    except ArmdeployError:
        # A folder needs no git.
        return
    # S is skip-worktree, and lower case is assume-unchanged.
    unwatched = (entry[2:] for entry in listing.split("\0") if entry.startswith(("S", "s", "h")))
    if absent := [path for path in unwatched if belongs_to_root(path) and not (root / path).exists()]:
        message = f"This checkout leaves out {counted(len(absent), 'file')} of the factory: {some_of(absent)}."
        hint = "Check out all of them (git sparse-checkout disable), or name the commit as the source, as in HEAD."
        raise Refused(Problem("sparse-checkout", message, hint, Location(display_path(root))))


def _commit_of(folder: Path, content: Sequence[str], read: Collection[str]) -> tuple[str, int] | None:
    """Returns the commit and its time, if `content` is exactly as committed and holds every file that was read."""
    git = Git(folder, _GIT_DEADLINE)
    try:
        tracked = git.must("ls-files", "-z", "--", *content).output.decode(errors="replace").split("\0")
        if set(read) - set(tracked):
            return None
        if git.must("status", "--porcelain", "--untracked-files=all", "--", *content).output:
            return None
        touching = [] if git.is_shallow() else content
        time, _, commit = git.must("rev-list", "--timestamp", "-1", "HEAD", "--", *touching).text.partition(" ")
    except ArmdeployError:
        # A folder needs no git.
        return None
    return (commit, int(time)) if commit else None


def _read_from_commit(git: Git, revision: Commit, inside: str, prefer_git_mode: bool) -> Source:
    """`inside` is a path from the repository's top."""
    tree = CommitTree(git, revision)
    inside = posixpath.normpath(inside.replace("\\", "/").strip("/"))
    inside = "" if inside == "." else inside
    if tree.entries.get(inside):
        source = _read_file(tree, inside, prefer_git_mode)
    elif not inside or any(path.startswith(f"{inside}/") for path in tree.entries):
        source = _search(tree, inside, prefer_git_mode, is_named=bool(inside))
    else:
        likely = did_you_mean(inside, sorted({posixpath.dirname(path) for path in tree.entries}))
        hint = f"{likely}The path after the colon starts from the top of the repository."
        raise Refused(Problem("missing-source", f"{revision.description} has no folder or file '{inside}'.", hint))
    time = int(git.must("rev-list", "--timestamp", "-1", revision.commit, "--").text.split()[0])
    description = source.file if source.rival else tree.name(inside)
    return replace(source, description=description, commit=revision.commit, commit_time=time, repository=git.folder)


def _read_file(tree: Tree, path: str, prefer_git_mode: bool) -> Source:
    """Reads a source that is one file: a template, a zip file, or a file that stands for its Git-mode root."""
    data, root = tree.read(path), root_named_by(path)
    if is_zip(data):
        return replace(_search(ZipTree(data, tree.name(path)), "", prefer_git_mode, is_named=False), path=path)
    # A template may have any name, in any folder.
    if root is not None and not re.search(rb'"resources"\s*:\s*\[', data.replace(b"\0", b""), re.IGNORECASE):
        return _git_mode(tree, root, path)
    return _template(tree, path, posixpath.dirname(path), data)


def _search(tree: Tree, folder: str, prefer_git_mode: bool, *, is_named: bool) -> Source:
    """Chooses between a template and Git-mode files. `is_named` is False for a whole repository or project.

    Where there are both, the template is read, with the files as its rival, unless `prefer_git_mode` is set.
    """
    prefix = f"{folder}/" if folder else ""
    files = [
        path
        for path, is_file in tree.entries.items()
        if is_file
        and path.startswith(prefix)
        and path.lower().endswith(".json")
        and SKIPPED_FOLDERS.isdisjoint(path.removeprefix(prefix).split("/"))
    ]
    published, downloaded = _templates_among(files)
    # An export that lies beside the files that it was made from may be out of date, and never counts.
    is_export = cache(lambda path: EXPORT_MARK.encode() in tree.read(str(path)))
    roots = find_roots(tree, folder, files, needs_resources=bool(published))
    roots = [folder] if is_named and folder in roots else roots

    def read_git_mode() -> Source:
        return _git_mode(tree, only_root(tree, folder, roots))

    if roots and (prefer_git_mode or all(map(is_export, published))):
        return read_git_mode()
    published = [path for path in published if not (roots and is_export(path))]
    # Other templates are also called arm_template.json, so that name comes last.
    path = _only_template(published or downloaded, tree, folder)
    rival = Rival(read_git_mode, spec_of_root(tree, roots[0]), tree.spec(path)) if roots else None
    return replace(_template(tree, path, folder, tree.read(path)), rival=rival)


def _git_mode(tree: Tree, root: str, named: str | None = None) -> Source:
    return Source(tree.name(root), tree.name(root), b"", git_files=read_root(tree, root, named), path=root)


def _template(tree: Tree, path: str, boundary: str, data: bytes) -> Source:
    def read_beside(relative: str) -> bytes | None:
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(path), relative))
        return tree.read_if_present(beside) if not boundary or beside.startswith(f"{boundary}/") else None

    return Source(tree.name(boundary), tree.name(path), data, read_beside=read_beside, path=path)


def _templates_among(files: Sequence[str]) -> tuple[list[PurePosixPath], list[PurePosixPath]]:
    """Returns one template for each published factory, and the files called arm_template.json."""
    full, masters, downloaded = (
        [PurePosixPath(file) for file in files if posixpath.basename(file).lower() == name.lower()]
        for name in (FULL, MASTER, DOWNLOADED)
    )
    covered, whole = {path.parent for path in full}, {path.parent: path for path in downloaded}
    linked = [whole.get(_factory_folder(path), path) for path in masters if _factory_folder(path) not in covered]
    return sorted({*full, *linked}), sorted(downloaded)


def _only_template(found: Sequence[PurePosixPath], tree: Tree, folder: str) -> str:
    if len(found) == 1:
        return str(found[0])
    if found:
        folders = [str(_factory_folder(path).relative_to(folder)) for path in found]
        # A folder that holds another factory's would be refused again.
        nested = "." in folders or len(set(folders)) < len(folders)
        names = [str(path.relative_to(folder)) for path in found] if nested else folders
        message = f"{tree.name(folder)} holds {len(found)} factories: {some_of(names, 10)}."
        hint = f"Name one as the source, as in: source: {tree.spec(posixpath.join(folder, names[0]))}"
        raise Refused(Problem("several-factories", message, hint))
    message = f"{tree.name(folder)} holds no {FULL}, no {MASTER} and no Git-mode folder such as pipeline/."
    hint = "Name the branch that Studio publishes to (adf_publish) or saves to (main), a folder, or the template file."
    raise Refused(Problem("no-template", message, hint))


def is_master(name: str) -> bool:
    return name.lower() == MASTER.lower()


def _factory_folder(template: PurePosixPath) -> PurePosixPath:
    linked = is_master(template.name) and template.parent.name.lower() == "linkedtemplates"
    return template.parent.parent if linked else template.parent
