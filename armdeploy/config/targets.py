"""Finds two environments that name one factory. Each release would undo the other's."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from armdeploy.config import schema
from armdeploy.config.folder import GroupFolder
from armdeploy.config.group import Group, merged, target_texts
from armdeploy.config.variables import Variables
from armdeploy.core.problems import Problem, Refused


class Targets:
    def __init__(self, folder: GroupFolder) -> None:
        self._folder, self._read = folder, cache(schema.read_group_file)

    def clashes(self, group: Group) -> Iterator[Problem]:
        own = {key: value.lower() for key, value in vars(group.target).items()}
        for other in self._folder.environments:
            target = self._written(other, group) if other != group.environment else {}
            if "factory" in target and target.items() <= own.items():
                first, second = sorted([other, group.environment])
                yield Problem(
                    "same-factory",
                    f"The environments {first} and {second} both name the factory {own['factory']}.",
                    "Each release would undo the other's. Give each its own `target`, or remove one of the two files.",
                    schema.locate_key(self._folder.files_for(second)[-1], "target", "factory"),
                )

    def _written(self, environment: str, loaded: Group) -> dict[str, str]:
        """Returns a target in lower case, as far as the environment's files spell it out.

        The process's variables are left out: a pipeline gives `$(factory)` another value in each stage.
        """
        target = {}
        # A fault in a file is reported when that environment is checked or released.
        with suppress(Refused):
            files = [loaded.files.get(path) or self._read(path) for path in self._folder.files_for(environment)]
            variables = Variables(merged(file.variables for file in files), (), {})
            for key, text in {"cloud": None, **target_texts(files)}.items():
                with suppress(Refused):
                    target[key] = variables.expand_public(text).strip().lower() if text else "public"
        return target
