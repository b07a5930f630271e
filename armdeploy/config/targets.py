"""Finds two environments that name one factory. Each release would undo the other's."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache

from armdeploy.config import schema
from armdeploy.config.folder import GroupFolder
from armdeploy.config.group import Group, merged, target_texts
from armdeploy.config.variables import Variables
from armdeploy.core.problems import Problem, Refused
from armdeploy.core.yamltext import Text


class Targets:
    def __init__(self, folder: GroupFolder) -> None:
        self._folder, self._read = folder, cache(schema.read_group_file)

    def clashes(self, group: Group) -> Iterator[Problem]:
        """Compares the files. The process's variables are left out: each stage of a pipeline has its own."""
        own = _lowered(group)
        for other in self._folder.environments:
            target = self._target(other, group, {}, {}) if other != group.environment else {}
            if "factory" in target and target.items() <= own.items():
                first, second = sorted([other, group.environment])
                yield Problem(
                    "same-factory",
                    f"The environments {first} and {second} both name the factory {own['factory']}.",
                    "Each release would undo the other's. Give each its own `target`, or remove one of the two files.",
                    schema.locate_key(self._folder.files_for(second)[-1], "target", "factory"),
                )

    def clashes_with_last(self, group: Group, last: str | None) -> Iterator[Problem]:
        """Refuses if `last`, the environment of the factory's last release, is another that may still name it."""
        if not last or last.lower() == group.environment.lower() or last.lower() not in self._folder.files:
            return
        assigned = {each.name: each.value for each in group.assignments}
        exists = last.lower() in map(str.lower, self._folder.environments)
        if exists and self._target(last, group, assigned, group.environ).items() <= _lowered(group).items():
            yield Problem(
                "same-factory",
                f"The last release to {group.target.factory} came from another environment, {last}.",
                "Each release would undo the other's. Check the variables behind `target`. "
                f"If the factory now belongs to {group.environment}, pass --allow same-factory once.",
                schema.locate_key(list(group.files)[-1], "target", "factory"),
            )

    def _target(
        self, environment: str, loaded: Group, assigned: Mapping[Text, Text], environ: Mapping[str, str]
    ) -> dict[str, str]:
        """Returns a target in lower case, as far as its variables are known."""
        target = {}
        # A fault in a file is reported when that environment is checked or released.
        with suppress(Refused):
            files = [loaded.files.get(path) or self._read(path) for path in self._folder.files_for(environment)]
            variables = Variables(merged([*(file.variables for file in files), assigned]), (), environ)
            for key, text in {"cloud": None, **target_texts(files)}.items():
                with suppress(Refused):
                    target[key] = variables.expand_public(text).strip().lower() if text else "public"
        return target


def _lowered(group: Group) -> dict[str, str]:
    return {key: value.lower() for key, value in vars(group.target).items()}
