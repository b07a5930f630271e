"""For `diff --environments`: builds the environments of one side from that side's own files.

A pull request is not trusted. So nothing here sees the process's environment variables, and nothing is fetched.
"""

import json
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from armdeploy.actions.context import Context
from armdeploy.config.folder import GroupFolder
from armdeploy.config.group import Flags, Group, from_here, load_group, portable, variables_of
from armdeploy.config.schema import GroupFile, read_group_file
from armdeploy.config.variables import MACRO, NOW
from armdeploy.core.files import display_path
from armdeploy.core.jsonvalues import Json, values_in
from armdeploy.core.problems import ArmdeployError, Location, Problem, Refused, internal_error
from armdeploy.core.yamltext import Text, load_yaml
from armdeploy.desired.build import build_environment
from armdeploy.desired.model import Environment
from armdeploy.sources.git import Git, resolve
from armdeploy.sources.locate import FETCH_DEADLINE, Source, read_source
from armdeploy.sources.project_copy import ProjectCopy
from armdeploy.sources.template import Template, load_template
from armdeploy.sources.trees import CommitTree, FolderTree, Tree

MAX_GROUPS = 200

# A Jinja template names one missing variable at a time.
_MOST_BUILDS = 10
_MISSING = re.compile(r"variable '(.+?)' is not set")
_EMPTY = Source("no source", "no source", json.dumps({"resources": []}).encode())


@dataclass
class Built:
    """One environment on one side, as far as it could be built."""

    group: Group | None = None
    environment: Environment | None = None
    has_source: bool = False
    """If False, `environment` holds only what the group adds by itself."""
    problems: list[Problem] = field(default_factory=list)
    stand_ins: dict[str, str] = field(default_factory=dict)
    """For each variable that no group defines, the text that takes its place."""


@contextmanager
def collecting_errors(problems: list[Problem]) -> Iterator[None]:
    """Turns any error into a problem, so that one environment cannot hide the others."""
    try:
        yield
    except ArmdeployError as error:
        problems += error.problems
    except OSError as error:
        problems.append(Problem("unreadable-file", f"A file cannot be read: {error.strerror}.", "Check its name."))
    except Exception as error:
        problems.append(internal_error(error))


class SideProject:
    """The variable groups and other files of a commit or a folder."""

    def __init__(self, context: Context, spec: str) -> None:
        self._context, self._root = context, GroupFolder(context.groups, {}).root
        self._git = Git(self._root, FETCH_DEADLINE)
        self._commit: str | None = None
        self._template_at, self._read, self._content = cache(self._load), cache(read_group_file), cache(load_yaml)
        self._from_pipeline: set[Location] = set()
        self.problems: list[Problem] = []
        """What keeps all of its groups from being read."""
        self.folder: GroupFolder | None = None
        self.own: Template | None = None
        """The factory that the side itself holds."""
        on_disk = self._root / (from_here(spec) or spec)
        if is_folder := os.path.exists(on_disk):  # noqa: PTH110
            self._refuse_if_also_ref(spec)
        self._tree, groups = self._find_on_disk(on_disk) if is_folder else self._find_in_commit(spec)
        temporary = context.cleanup.enter_context(TemporaryDirectory(prefix="armdeploy-"))
        self.copy = ProjectCopy(self._tree, groups or context.groups.name, Path(temporary))
        with collecting_errors(self.problems):
            self.folder = self.copy.open_groups() if groups else None
        if self.folder and len(self.folder.files) > MAX_GROUPS:
            message = f"{spec} has {len(self.folder.files):,} variable groups, and a diff builds at most {MAX_GROUPS}."
            raise Refused(Problem("too-large", message, "Leave out --environments, or split the folder."))

    @cached_property
    def environments(self) -> dict[str, str]:
        """By lower-case name."""
        return {name.lower(): name for name in self.folder.environments} if self.folder else {}

    def named_source(self, preferred: Collection[str]) -> Source | None:
        """Returns the first source that a group names and that can be read. The `preferred` groups come first."""
        for name in sorted(self.environments, key=lambda each: each not in preferred):
            with collecting_errors([]):
                return self._template_of(self._group(name, {})).source
        return None

    def build(self, name: str) -> Built:
        """Builds an environment. It tries again while a Jinja template asks for another pipeline variable."""
        stand_ins: dict[str, str] = {}
        for _ in range(_MOST_BUILDS):
            built = self._build_once(name, stand_ins)
            messages = (each.message for each in built.problems if each.code == "missing-variable")
            missing = {found for message in messages for found in _MISSING.findall(message)} - stand_ins.keys()
            if not missing:
                break
            stand_ins = stand_ins | {each: _stand_in(each) for each in missing}
        built.problems = [self._in_other_words(each) for each in built.problems]
        return built

    def _in_other_words(self, problem: Problem) -> Problem:
        """A stand-in is text, so it fails where a number or a choice is needed. That is no fault of the group."""
        if problem.code not in ("wrong-type", "bad-group") or problem.location not in self._from_pipeline:
            return problem
        message = f"This value comes from a pipeline variable, which a diff does not read. So: {problem.message}"
        return replace(problem, message=message, hint="To give it a value, pass --set NAME=VALUE.")

    def _build_once(self, name: str, stand_ins: dict[str, str]) -> Built:
        built = Built(stand_ins=stand_ins)
        with collecting_errors(built.problems):
            built.group = self._group(name, stand_ins)
        if built.group is None:
            return built
        template = load_template(_EMPTY)
        with collecting_errors(built.problems):
            template, built.has_source = self._template_of(built.group), True
        with collecting_errors(built.problems):
            built.environment = build_environment(template, built.group, self._context.redactor)
            found = built.group.rules.blocking(built.environment.diagnostics.problems)
            built.problems += (each for each in found if built.has_source or each.code != "stale-override")
        return built

    def _group(self, name: str, stand_ins: dict[str, str]) -> Group:
        """Loads a group, after copying the files that it names. It adds to `stand_ins`."""
        assert self.folder
        flags = Flags(assignments=self._context.flags.assignments)
        paths = self.folder.files_for(name)
        self.copy.check_groups(paths)
        files = list(map(self._read, paths))
        defined = variables_of(files, flags.assignments, {}).definitions()
        for variable, where in _undefined(map(self._content, paths), defined):
            stand_ins[variable] = _stand_in(variable)
            self._from_pipeline.add(where)
        variables = variables_of(files, flags.assignments, stand_ins)
        for file in files:
            self.copy.add_files_of(file, variables)
        return load_group(self.folder, name, flags, stand_ins)

    def _template_of(self, group: Group) -> Template:
        files: list[GroupFile] = list(group.files.values())
        where = next((file.source.location for file in reversed(files) if file.source), Location(group.location.file))
        if self._holds(path := self.copy.path_of(Text(group.source, where))):
            return self._template_at(self._commit, path)
        ref, _, inside = group.source.partition(":")
        if inside and self._holds(folder := posixpath.normpath(inside.strip("/"))):
            return self._template_at(self._commit, folder)
        if group.source.endswith(("/", ".json", ".zip")) and not inside:
            raise Refused(Problem("missing-source", f"The source {group.source} does not exist.", "Check it.", where))
        # What this side holds is what that branch will get.
        if self.own and inside.lower().strip("/").partition("/")[0] in ("", (self.own.published_factory or "").lower()):
            return self.own
        return self._template_at(resolve(self._git, ref, fetch=False).commit, inside)

    def _holds(self, path: str) -> bool:
        return path == "." or any(f"{each}/".startswith(f"{path}/") for each in self._tree.entries)

    def _load(self, commit: str | None, path: str) -> Template:
        if commit:
            # Not from the checkout, where a file could have that name.
            git_folder = Path(self._git.must("rev-parse", "--absolute-git-dir").text)
            source = read_source(f"{commit}:{path}", git_folder, fetch=False)
        else:
            assert isinstance(self._tree, FolderTree)
            self._refuse_outside([self._tree.top / path])
            source = read_source(str(self._tree.top / path), self._tree.top, fetch=False)
            self.check_source(source)
        # Without a repository, no earlier commit is searched for dev's old values.
        source, own = replace(source, repository=None), self.own
        if own and source.data and source.data == own.source.data and not (own.links or source.rival):
            # A group usually names the very template that is compared, and a large one is slow to parse.
            return Template(source, replace(own.main, file=source.file), ())
        return load_template(source)

    def check_source(self, source: Source) -> None:
        """Refuses a source in a folder if a link leads out of it. A commit's links are never followed."""
        if source.root_folder and source.git_files:
            self._refuse_outside(source.root_folder / path for path in source.git_files.contents)
        elif source.repository:
            self._refuse_outside([source.repository / posixpath.basename(source.path)])

    def _refuse_outside(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if isinstance(self._tree, FolderTree) and not path.resolve().is_relative_to(self._tree.top):
                message = f"{display_path(path)} is a link to a place outside the files that are compared."
                raise Refused(Problem("unreadable-file", message, "Put the file or folder itself there."))

    def _refuse_if_also_ref(self, spec: str) -> None:
        """A pull request could add a folder named HEAD, and have that compared in its place."""
        try:
            resolve(self._git, spec.partition(":")[0], fetch=False)
        except ArmdeployError:
            return
        hint = f"Write ./{spec} for the path. For the commit, rename that path or name the commit by its id."
        raise Refused(Problem("ambiguous-source", f"'{spec}' is both a path and a git ref.", hint))

    def _find_in_commit(self, spec: str) -> tuple[Tree, str | None]:
        ref, _, inside = spec.partition(":")
        commit = resolve(self._git, ref, fetch=False)
        self._commit, tree, name = commit.commit, CommitTree(self._git, commit), self._context.groups.name
        folder = PurePosixPath(portable(inside).strip("/"))
        candidates = [self._git.must("rev-parse", "--show-prefix").text + name]
        candidates += [str(each / name) for each in (folder, *folder.parents)]
        folders = {posixpath.dirname(path) for path in tree.entries}
        return tree, next((each for each in candidates if each in folders), None)

    def _find_on_disk(self, path: Path) -> tuple[Tree, str | None]:
        """The groups are those of the nearest folder above that has some, within the repository."""
        path, groups, here = path.resolve(), self._context.groups.resolve(), Path.cwd().resolve()
        names = [groups.relative_to(here) if groups.is_relative_to(here) else groups.name, groups.name]
        above = [path, *path.parents] if path.is_dir() else list(path.parents)
        repository = next((each for each in above if os.path.lexists(each / ".git")), None)
        for folder in above[: above.index(repository) + 1] if repository else above:
            if found := next((folder / name for name in names if (folder / name).is_dir()), None):
                # A folder that is a project of its own stands alone.
                top = folder if folder == path or not repository else repository
                return FolderTree(top), found.relative_to(top).as_posix()
        return FolderTree(above[0]), None


def _stand_in(name: str) -> str:
    return f"<{name}>"


def _undefined(contents: Iterable[Json], defined: Mapping[str, Text]) -> Iterator[tuple[str, Location]]:
    """Yields each use of a variable that the groups leave to the pipeline. `name: $(name)` does that too."""
    own = {name for name, text in defined.items() if f"$({name})" not in text.lower()}
    for text in (each for each in values_in(list(contents)) if isinstance(each, Text)):
        for name in map(str.strip, filter(None, MACRO.findall(text))):
            if name.lower() not in own and f"$({name.upper()})" != NOW:
                yield name, text.location
