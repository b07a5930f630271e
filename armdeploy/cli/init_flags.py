"""The options of `init`, each of which is for every environment or, after `ENV=`, for one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from armdeploy.config.group import COMMON, is_target_name
from armdeploy.config.overrides import MAX_FILE_BYTES, Override, parse_override_string, read_parameter_file
from armdeploy.core.files import decode, display_path, read_bytes
from armdeploy.core.problems import Problem, WrongUsage
from armdeploy.core.similarity import did_you_mean
from armdeploy.sources.template import Template


@dataclass(frozen=True)
class InitFlags:
    environments: Sequence[str]
    target: Mapping[str, Sequence[str]]
    parameter_files: Sequence[str]
    override_files: Sequence[str]
    override_strings: Sequence[str]

    def validate(self) -> None:
        if not self.environments:
            raise _usage("Name the environments to write.", "Run `armdeploy init staging prod`, or pass --example.")
        names = [name.lower() for name in self.environments]
        for name in self.environments:
            if not re.fullmatch(r"\w[\w.-]{0,99}", name) or name.lower() == COMMON or names.count(name.lower()) > 1:
                hint = f"Give each once, in letters, digits, _ and -. '{COMMON}' is the file that all share."
                raise _usage(f"'{name}' cannot name an environment.", hint)

    def target_of(self, environment: str) -> dict[str, str]:
        target = {key: value for key, values in self.target.items() for value in self._for(environment, values)}
        for key, value in target.items():
            flag, (before, equals, _) = f"--{key.replace('_', '-')}", value.partition("=")
            if equals:
                hint = f"{did_you_mean(before, self.environments)}Before = goes one of {', '.join(self.environments)}."
                raise _usage(f"{flag} names the environment '{before}', which is not being written.", hint)
            if not is_target_name(value):
                raise _usage(f"{flag} is empty or holds a slash.", "Give the name or id alone.")
        return target

    def overrides_of(self, environment: str, template: Template) -> tuple[list[Override], list[Problem]]:
        """In the order that the ARM task applies them, and what could not be read."""
        files = map(Path, self._for(environment, self.parameter_files))
        overrides, problems = [each for file in files for each in read_parameter_file(file)], []
        strings: list[tuple[str, str | None]] = [
            (decode(read_bytes(file, MAX_FILE_BYTES), display_path(file)), display_path(file))
            for file in map(Path, self._for(environment, self.override_files))
        ]
        strings += [(text, None) for text in self._for(environment, self.override_strings)]
        names = [each.name for each in template.parameters.values()]
        secure = [each.name for each in template.parameters.values() if each.secure]
        for text, name in strings:
            pairs, unread = parse_override_string(text, names, name, secure_names=secure)
            overrides += pairs
            problems += unread
        return overrides, problems

    def _for(self, environment: str, values: Sequence[str]) -> list[str]:
        """What is for all, then what is for this one."""
        prefixes = tuple(f"{name.lower()}=" for name in self.environments)
        own = [value.partition("=")[2] for value in values if value.lower().startswith(f"{environment.lower()}=")]
        return [value for value in values if not value.lower().startswith(prefixes)] + own


def _usage(message: str, hint: str) -> WrongUsage:
    return WrongUsage(Problem("usage", message, hint))
