"""What the variable groups say for all environments, for a command that names none and works without groups."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from armdeploy.config.folder import COMMON, GroupFolder
from armdeploy.config.group import Flags, from_here, portable, variables_of
from armdeploy.config.publish_branch import publish_branch
from armdeploy.config.rules import Allowance, Rules
from armdeploy.config.schema import read_group_file
from armdeploy.config.variables import Variables
from armdeploy.core.files import DEFAULT_GROUPS
from armdeploy.core.problems import Problem, Refused, WrongUsage, some_of
from armdeploy.core.yamltext import Text


@dataclass(frozen=True)
class SharedSettings:
    root: Path
    source: str
    rules: Rules
    """`allow`, `silence` and `ignore` of common.yml, with --allow."""


def shared_settings(groups: Path, flags: Flags, environ: Mapping[str, str]) -> SharedSettings:
    # A folder that the user names must exist.
    may_be_absent = groups.name == DEFAULT_GROUPS.name and not groups.is_dir()
    folder = GroupFolder(groups, {}) if may_be_absent else GroupFolder.open(groups)
    common = [read_group_file(path) for name, path in folder.files.items() if name == COMMON]
    variables = variables_of(common, (), environ)

    def listed(key: str) -> list[Text]:
        texts = [text for file in common for text in getattr(file, key)]
        return [each for each in map(partial(_expanded, variables), texts) if each is not None]

    rules = Rules(
        ignore=tuple(listed("ignore")),
        allow=tuple(map(Allowance.parse, [*listed("allow"), *flags.allow])),
        silence=tuple(map(Allowance.parse, listed("silence"))),
    )
    return SharedSettings(folder.root, from_here(flags.source) or _source(folder, environ), rules)


def _expanded(variables: Variables, text: Text) -> Text | None:
    """Returns None for text that needs a variable of one environment."""
    with suppress(Refused):
        return variables.expand_public(text)
    return None


def _source(folder: GroupFolder, environ: Mapping[str, str]) -> str:
    """Returns the source of common.yml, or else the one that all environments name."""
    if COMMON in folder.files and (shared := _source_in([folder.files[COMMON]], environ)):
        return shared
    named = {_source_in(folder.files_for(name), environ) for name in folder.environments}
    sources = {each or publish_branch(folder.root) for each in named or [None]}
    if len(sources) > 1:
        message = f"The environments name different sources: {some_of(sorted(sources))}."
        raise WrongUsage(Problem("usage", message, "Choose one with --source."))
    return sources.pop()


def _source_in(paths: list[Path], environ: Mapping[str, str]) -> str | None:
    files = list(map(read_group_file, paths))
    named = [file.source for file in files if file.source]
    return portable(variables_of(files, (), environ).expand_public(named[-1])) if named else None
