"""The folder of variable groups: which files are environments, and which files each one reads."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from armdeploy.config.schema import folded
from armdeploy.core.files import display_path, read_text
from armdeploy.core.jsonvalues import Json
from armdeploy.core.problems import Problem, Refused, WrongUsage, some_of
from armdeploy.core.similarity import did_you_mean
from armdeploy.core.yamltext import MAX_BYTES, Text, load_yaml

COMMON = "common"


@dataclass(frozen=True)
class GroupFolder:
    path: Path
    files: dict[str, Path]
    """By lower-case name, without the suffix."""

    @classmethod
    def open(cls, path: Path) -> "GroupFolder":
        if not path.is_dir():
            hint = "Run `armdeploy init ENV...` to write it, `armdeploy init --example` to try, or pass --groups DIR."
            raise Refused(Problem("no-groups", f"There is no folder {display_path(path)}.", hint))
        files: dict[str, Path] = {}
        for file in sorted(path.iterdir()):
            is_group = file.suffix.lower() in (".yml", ".yaml") and not file.name.startswith(".")
            if is_group and files.setdefault(file.stem.lower(), file) != file:
                message = f"{display_path(file)} and {display_path(files[file.stem.lower()])} name the same group."
                raise Refused(Problem("bad-group", message, "Keep one of the two."))
        return cls(path, files)

    @property
    def root(self) -> Path:
        """The folder that paths in the groups start from."""
        absolute = self.path.absolute()
        return (absolute.resolve() if absolute.name == ".." else absolute).parent

    @property
    def environments(self) -> list[str]:
        return [file.stem for name, file in self.files.items() if name != COMMON and name not in self._bases]

    def files_for(self, environment: str) -> list[Path]:
        """Returns an environment's files, in the order that they are read."""
        name = environment.lower()
        if name not in self.files.keys() - {COMMON, *self._bases}:
            raise WrongUsage(self._unknown(environment))
        names = self._reading_order(name)
        if faults := [fault for each in (COMMON, *names) for fault in self._faults(each)]:
            raise Refused(*faults)
        return [self.files[each] for each in dict.fromkeys((COMMON, *names)) if each in self.files]

    @cached_property
    def _extends(self) -> dict[str, dict[str, Text]]:
        """For each file, the names of the files that it extends, each with the entry as typed."""
        found: dict[str, dict[str, Text]] = {}
        for name, path in self.files.items():
            # A fault in a file is reported when the file is read in full.
            with suppress(Refused):
                given = _entry(load_yaml(path), "extends") if "extends" in read_text(path, MAX_BYTES).lower() else []
                entries = [each for each in (given if isinstance(given, list) else [given]) if isinstance(each, Text)]
                found[name] = {_file_name(each): each for each in entries}
        return found

    @cached_property
    def _bases(self) -> set[str]:
        """The files that are extended and name no factory. Those on a cycle are left to be refused."""
        bases = {base for name, each in self._extends.items() if name != COMMON for base in each if base in self.files}
        found = set()
        for base in bases:
            with suppress(Refused):
                self._reading_order(base)
                found |= set() if self._names_factory(base) else {base}
        return found

    def _reading_order(self, name: str) -> list[str]:
        """Returns the file, after all that it extends. Raises Refused on a cycle."""
        order: dict[str, None] = {}
        graph: dict[str, list[str]] = {}
        pending = [(name, False)]
        while pending:
            each, is_done = pending.pop()
            if is_done:
                order[each] = None
            elif each not in graph:
                graph[each] = list(self._extends.get(each, ()))
                pending += [(each, True), *((base, False) for base in reversed(graph[each]))]
        try:
            TopologicalSorter(dict(sorted(graph.items()))).prepare()
        except CycleError as error:
            raise Refused(self._cycle(error.args[1][:0:-1])) from None
        return list(order)

    def _cycle(self, names: list[str]) -> Problem:
        start = names.index(min(names))
        names = [*names[start:], *names[: start + 1]]
        message = f"Files extend each other in a cycle: {' > '.join(self.files[each].stem for each in names)}."
        where = self._extends[names[0]][names[1]].location
        return Problem("bad-group", message, "Remove one `extends`, and move what they share to a base file.", where)

    def _faults(self, name: str) -> Iterator[Problem]:
        for base, entry in self._extends.get(name, {}).items():
            if name == COMMON:
                message, hint = "common.yml is read first, so it extends nothing.", "Move `extends` to an environment."
            elif base not in self.files:
                message = f"There is no file '{entry}' to extend in {display_path(self.path)}."
                others = [file.stem for other, file in self.files.items() if other != name]
                hint = f"{did_you_mean(entry, others)}Write the name of a file in this folder, without variables."
            elif base != COMMON and self._names_factory(base):
                message = f"'{entry}' names a factory, so it cannot be extended."
                hint = "Move what the two share to a file without `target.factory`, and let both extend that."
            else:
                continue
            yield Problem("bad-group", message, hint, entry.location)

    def _names_factory(self, name: str) -> bool:
        with suppress(Refused):
            return _entry(_entry(load_yaml(self.files[name]), "target"), "factory") is not None
        return False

    def _unknown(self, environment: str) -> Problem:
        known = f"It has {', '.join(self.environments)}." if self.environments else "Run `armdeploy init ENV...`."
        message = f"There is no environment '{environment}' in {display_path(self.path)}."
        if users := [self.files[name].stem for name, bases in self._extends.items() if environment.lower() in bases]:
            message += f" That file is a base for {some_of(users)}." if environment.lower() in self.files else ""
        return Problem("unknown-environment", message, did_you_mean(environment, self.environments) + known)


def _entry(content: Json, name: str) -> Json:
    entries = content.items() if isinstance(content, dict) else ()
    return next((value for key, value in entries if folded(key) == name), None)


def _file_name(entry: str) -> str:
    return entry.strip().lower().replace("\\", "/").removeprefix("./").removesuffix(".yml").removesuffix(".yaml")
