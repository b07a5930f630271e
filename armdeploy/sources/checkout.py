"""The Git-mode files of a folder on disk, which `pull` edits: first in memory, then all together."""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self, TypeAlias

from armdeploy.adf.kinds import KINDS
from armdeploy.adf.resources import GLOBALS, Key, Resource
from armdeploy.core.files import display_path, write_whole, writing
from armdeploy.core.jsonedit import Layout, edited_json, encoded_like
from armdeploy.core.jsonvalues import Json, dig
from armdeploy.core.problems import ArmdeployError, Location, Problem, Refused
from armdeploy.sources.export.layout import RENDER_MANIFEST, GitModeFiles, path_for
from armdeploy.sources.export.reading import GitFile
from armdeploy.sources.git import Git
from armdeploy.sources.git_mode import GENERATE, MAX_FILE_NAME_BYTES, read_manifest, symbolic_links
from armdeploy.sources.locate import FETCH_DEADLINE, read_source
from armdeploy.sources.template import Template, load_template, with_one_factory

Edits: TypeAlias = Mapping[str, bytes | None]
"""The new content of each path from the root. None deletes the file."""


@dataclass(frozen=True)
class Checkout:
    root: Path
    template: Template
    files: GitModeFiles
    _unedited: Mapping[Key, Resource] = field(default_factory=dict, repr=False)
    """The bodies that were parsed before an edit of other files."""

    @classmethod
    def open(cls, folder: Path, source_spec: str) -> Self:
        """`source_spec` is the group's source, which may choose among several files in `factory/`."""
        hint = "Give --out the folder that holds pipeline/ and linkedService/, in a checkout of dev's branch."
        refusal = Refused(Problem("no-git-files", f"{display_path(folder)} holds no Git-mode files.", hint))
        if not folder.is_dir():
            raise refusal
        try:
            source = read_source(str(folder.absolute()), folder, fetch=False, prefer_git_mode=True)
        except Refused as error:
            raise (refusal if error.problems[0].code == "no-template" else error) from None
        source = with_one_factory(source, ["/".join(source_spec.rpartition(":")[2].split("/")[-2:])])
        if not (source.git_files and source.root_folder):
            raise refusal
        if (source.root_folder / RENDER_MANIFEST).exists():
            message = f"`render` wrote {display_path(source.root_folder)}, so it has one environment's values."
            raise Refused(Problem("no-git-files", message, hint))
        return cls(source.root_folder, load_template(source), source.git_files)

    @cached_property
    def resource_files(self) -> dict[Key, GitFile]:
        places = self.template.export.bodies if self.template.export else {}
        return {key: place.file for key, place in places.items() if key != GLOBALS}

    @cached_property
    def resources(self) -> dict[Key, Resource]:
        """The bodies as they are written, before the export."""
        return {
            key: self._unedited.get(key)
            or Resource(key.type, file.name, dig(file.as_written, "properties") or {}, location=Location(file.file))
            for key, file in self.resource_files.items()
        }

    @cached_property
    def generated(self) -> set[str]:
        """The paths that `generate` wrote, in lower case."""
        return {path.lower() for path in read_manifest(self.root / GENERATE.manifest, GENERATE)}

    def changed(self, key: Key, properties: Json) -> Edits:
        file = self.resource_files[key]
        text = edited_json(file.text, file.as_written, {**file.as_written, "properties": properties})
        return {file.path: encoded_like(text, self.files.contents[file.path])}

    def added(self, resource: Resource) -> Edits:
        """Returns nothing if the name cannot be a file's, or if another resource's file has it."""
        folder, name = posixpath.split(path_for(KINDS[resource.type], resource.name, resource.parent))
        path = f"{self._folders.get(folder.lower(), folder)}/{name}"
        is_free = path.lower() not in self._lower_paths and len(name.encode(errors="replace")) <= MAX_FILE_NAME_BYTES
        text = self._layout.format({"name": resource.name, "properties": resource.properties})
        return {path: encoded_like(text)} if is_free and resource.kind.accepts_name(resource.name) else {}

    def with_edits(self, edits: Edits) -> Self:
        """Returns the files as they would be. Nothing is written."""
        contents = {path: data for path, data in {**self.files.contents, **edits}.items() if data is not None}
        names = {**{path: display_path(self.root / path) for path in edits}, **self.files.names}
        files = replace(self.files, contents=dict(sorted(contents.items())), names=names)
        unedited = {key: each for key, each in self.resources.items() if self.resource_files[key].path not in edits}
        return type(self)(self.root, load_template(replace(self.template.source, git_files=files)), files, unedited)

    def obstacles(self, edits: Edits) -> Iterator[Problem]:
        """Yields a problem for each file that must not be touched."""
        yield from symbolic_links(set(edits), self.root)
        uncommitted = self._uncommitted() if edits else set()
        for path in edits:
            name = display_path(self.root / path)
            if path.lower() in uncommitted:
                hint = "Commit or stash them, then pull again."
                yield Problem("uncommitted", "The file has changes that are not committed.", hint, Location(name))
            elif self._on_disk(path) != self.files.contents.get(path):
                yield Problem("uncommitted", "The file has changed since it was read.", "Pull again.", Location(name))

    def write(self, edits: Edits) -> None:
        """Writes all files, or none. Each is replaced in one step, so a kill leaves every file old or new."""
        with ExitStack() as undo:
            # New files first and deletions last, so that no kill leaves a reference to nothing.
            for path in sorted(edits, key=lambda path: (path in self.files.contents, edits[path] is None)):
                with writing(self.root / path, "Nothing was changed. Check the folder, then pull again."):
                    mode = (self.root / path).stat().st_mode if path in self.files.contents else None
                    _put(self.root / path, edits[path], mode)
                undo.callback(_put, self.root / path, self.files.contents.get(path), mode)
            undo.pop_all()

    def _on_disk(self, path: str) -> bytes | None:
        with suppress(OSError):
            return (self.root / path).read_bytes()
        return None

    def _uncommitted(self) -> set[str]:
        """Lists the paths that differ from the commit, in lower case. A folder outside Git has none."""
        if not any((folder / ".git").exists() for folder in (self.root.resolve(), *self.root.resolve().parents)):
            return set()
        git = Git(self.root, FETCH_DEADLINE)
        try:
            prefix = git.must("rev-parse", "--show-prefix").text
            status = git.must("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--", ".")
        except ArmdeployError as error:
            raise Refused(*error.problems) from None
        return {entry[3:].removeprefix(prefix).lower() for entry in status.output.decode(errors="replace").split("\0")}

    @cached_property
    def _folders(self) -> dict[str, str]:
        return {folder.lower(): folder for folder in map(posixpath.dirname, self.files.contents)}

    @cached_property
    def _lower_paths(self) -> set[str]:
        return {path.lower() for path in self.files.contents}

    @cached_property
    def _layout(self) -> Layout:
        """Studio's, with the line endings of most files."""
        with_crlf = sum(b"\r\n" in data for data in self.files.contents.values())
        return Layout("\r\n" if 2 * with_crlf > len(self.files.contents) else "\n")


def _put(path: Path, data: bytes | None, mode: int | None) -> None:
    if data is None:
        path.unlink()
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, data, mode)
