"""Finds an environment's variable groups, and merges them with the flags."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from armdeploy.adf.resources import Resource, Target
from armdeploy.config import schema
from armdeploy.config.durations import parse_duration
from armdeploy.config.folder import COMMON as COMMON
from armdeploy.config.folder import GroupFolder as GroupFolder
from armdeploy.config.overrides import Override, parse_set_flag, read_parameter_file, repeated_names
from armdeploy.config.publish_branch import publish_branch
from armdeploy.config.replacing import Replacer
from armdeploy.config.rules import WAIT_FOR_RUNS, Allowance, Rules, Selection, any_matches, inherit_fault, pattern_fault
from armdeploy.config.variables import Variables
from armdeploy.core.files import display_path
from armdeploy.core.jsonvalues import Json, digest
from armdeploy.core.problems import Location, Problem, Refused, collecting_refusals
from armdeploy.core.similarity import did_you_mean
from armdeploy.core.yamltext import Text

_Value = TypeVar("_Value")

TARGET_KEYS = {
    "subscription": "the subscription's id",
    "resource_group": "the resource group's name",
    "factory": "the factory's name",
}


@dataclass(frozen=True)
class Flags:
    source: str | None = None
    assignments: Sequence[str] = ()
    override_strings: Sequence[str] = ()
    allow: Sequence[str] = ()
    delete: bool = True
    selection: Selection = field(default_factory=Selection)
    verify: bool = True
    promoted_from: str | None = None
    """The environment whose commit is released."""


@dataclass(frozen=True)
class Group:
    environment: str
    folder: GroupFolder
    environ: Mapping[str, str] = field(repr=False)
    root: Path
    location: Location
    """The environment's own file."""
    files: dict[Path, schema.GroupFile]
    parameter_files: dict[Path, list[Override]]
    digest: str
    """A hash of what the files say, ignoring comments and layout."""
    source: str
    templates: list[Text]
    """The files' names. They are opened with the source, so that a missing one blocks no rollback or recovery."""
    sandbox_start: str | None
    target: Target
    variables: Variables
    overrides: list[Override]
    """The overrides from files, in order. The last of a name wins."""
    override_strings: Sequence[str]
    assignments: list[Override]
    """The values of --set. Each is a parameter or a variable."""
    inherit: list[Text]
    global_parameters: dict[Text, Json]
    replacer: Replacer[Text]
    renames: dict[Text, Text]
    """The new name of each `type/name`."""
    patches: list[schema.Patch]
    generate: list[schema.Generator]
    rules: Rules
    approved: bool = False
    """True in the release of a saved plan. Its approver saw the values that would be written, and so decided them."""

    @property
    def trigger_names(self) -> list[Text]:
        return [name for name, _ in self.rules.triggers]

    @cached_property
    def inherited_by_name(self) -> frozenset[str]:
        """The entries of `inherit:` in lower case. What stands here by its exact name is safe from `replace`."""
        return frozenset(each.lower() for each in self.inherit)

    def inherits(self, resource: Resource, *, by_star: bool = True) -> bool:
        """Whether `inherit:` covers a global parameter or a credential. Of the patterns with no type, only "*" does."""
        return any_matches((each for each in self.inherit if "/" in each or (by_star and each == "*")), resource)


def load_group(folder: GroupFolder, environment: str, flags: Flags, environ: Mapping[str, str]) -> Group:
    paths = folder.files_for(environment)
    location = Location(display_path(paths[-1]))
    files = _read_all(paths)
    by_path = dict(zip(paths, files, strict=True))
    assignments = [parse_set_flag(assignment) for assignment in flags.assignments]
    variables = variables_of(files, flags.assignments, environ)

    def last(values: Iterable[Text | None]) -> Text | None:
        given = [value for value in values if value is not None]
        return variables.expand_public(given[-1]) if given else None

    def pairs(layers: Iterable[Mapping[Text, Text]]) -> dict[Text, Text]:
        latest = merged({variables.expand_public(old): new for old, new in layer.items()} for layer in layers)
        return {old: variables.expand_public(new) for old, new in latest.items()}

    overrides, parameter_files, faults = [], {}, list[Problem]()
    for file in files:
        for name in map(variables.expand_public, file.parameter_files):
            with collecting_refusals(faults):
                path = file_named(folder.root, name, "parameter file")
                parameter_files[path] = read_parameter_file(path)
                overrides += parameter_files[path]
        overrides += [Override(name, value) for name, value in file.parameters.items()]
    triggers = merged(
        [{variables.expand_public(name): state for name, state in file.triggers.items()} for file in files]
    )
    inherit = [variables.expand_public(name) for file in files for name in file.inherit]
    patches = [patch for file in files for patch in file.patches]
    patched = [variables.expand_public(patch.resource) for patch in patches]
    words = pairs(file.replace for file in files)
    rules, rule_faults = _rules(files, triggers, variables, flags)
    _refuse(
        *faults,
        *rule_faults,
        *(
            Problem("bad-group", "An entry under `replace` has no word to look for.", "Remove it.", word.location)
            for word in words
            if not word.strip()
        ),
        *(inherit_fault(name, name.location) for name in inherit),
        *(pattern_fault(name, name.location, with_type=False) for name in triggers),
        *(pattern_fault(pattern, pattern.location, with_type=True) for pattern in patched),
    )
    return Group(
        environment=paths[-1].stem,
        folder=folder,
        environ=environ,
        root=folder.root,
        location=location,
        files=by_path,
        parameter_files=parameter_files,
        digest=digest(list(map(_digested, files))),
        source=from_here(flags.source) or portable(last(file.source for file in files) or publish_branch(folder.root)),
        templates=[variables.expand_public(name) for file in files for name in file.templates],
        sandbox_start=portable(last(file.sandbox_start for file in files) or "") or None,
        target=read_target(by_path, variables),
        variables=variables,
        overrides=overrides,
        override_strings=flags.override_strings,
        assignments=assignments,
        inherit=inherit,
        global_parameters=merged([file.global_parameters for file in files]),
        replacer=Replacer(words),
        renames=pairs(file.rename for file in files),
        patches=patches,
        generate=[generator for file in files for generator in file.generate],
        rules=rules,
    )


def variables_of(
    files: Collection[schema.GroupFile], assignments: Iterable[str], environ: Mapping[str, str]
) -> Variables:
    """`assignments` are the values of --set, which win over the files."""
    assigned = {each.name: each.value for each in map(parse_set_flag, assignments)}
    defined = merged([*(file.variables for file in files), assigned])
    return Variables(defined, [name for file in files for name in file.secrets], environ)


def _digested(file: schema.GroupFile) -> Json:
    """Leaves out which global parameters and credentials are inherited. A saved plan compares their values instead."""
    parameters_only = file.model_copy(update={"inherit": [each for each in file.inherit if "/" not in each]})
    return parameters_only.model_dump(warnings=False, exclude_defaults=True)


def portable(path: str) -> str:
    """Turns backslashes into slashes, so that a path typed on Windows works on a Linux agent."""
    return path.replace("\\", "/")


def _refuse(*faults: Problem | None) -> None:
    if any(faults):
        raise Refused(*filter(None, faults))


def _read_all(paths: list[Path]) -> list[schema.GroupFile]:
    files, problems = [], list[Problem]()
    for path in paths:
        with collecting_refusals(problems):
            files.append(schema.read_group_file(path))
    for file in files:
        for names in (
            file.variables,
            file.parameters,
            file.global_parameters,
            file.triggers,
            file.replace,
            file.rename,
        ):
            problems += repeated_names(list(names))
    _refuse(*problems)
    return files


def merged(layers: Iterable[Mapping[Text, _Value]]) -> dict[Text, _Value]:
    """Merges mappings, ignoring case. A key that is set again moves to the end, where the last match wins."""
    entries: dict[str, tuple[Text, _Value]] = {}
    for layer in layers:
        for name, value in layer.items():
            entries.pop(name.lower(), None)
            entries[name.lower()] = name, value
    return dict(entries.values())


def from_here(source: str | None) -> str | None:
    """Makes a --source path absolute, since it starts from the shell's folder. A git ref stays as it is."""
    # os.path returns False for a name that is too long, where Path would raise.
    return str(Path(source).absolute()) if source and os.path.exists(source) else source  # noqa: PTH110


def file_named(root: Path, name: Text, what: str) -> Path:
    """Returns a file that a variable group names, or refuses with the likely name."""
    path = root / portable(name)
    if not os.path.isfile(path):  # noqa: PTH113
        nearby = [
            file.relative_to(root).as_posix() for pattern in ("*.json", "*/*.json") for file in root.glob(pattern)
        ]
        hint = f"{did_you_mean(name, nearby)}Paths are relative to the folder that holds the variable groups' folder."
        raise Refused(Problem("unreadable-file", f"There is no {what} {name}.", hint, name.location))
    return path


def _rules(
    files: list[schema.GroupFile], triggers: dict[Text, Text], variables: Variables, flags: Flags
) -> tuple[Rules, list[Problem | None]]:
    def added_up(key: str) -> list[Text]:
        return [variables.expand_public(item) for file in files for item in getattr(file, key)]

    states = {name: variables.expand_public(state) for name, state in triggers.items()}
    pause, drain, ignore, allow = map(added_up, ("pause", "drain", "ignore", "allow"))
    waits = [parse_duration(variables.expand_public(file.wait_for_runs)) for file in files if file.wait_for_runs]
    faults = [
        *(schema.choice_fault(state, schema.TRIGGER_STATES) for state in states.values()),
        *(pattern_fault(name, name.location, with_type=False) for name in (*pause, *drain)),
        *(pattern_fault(name, Location(option), with_type=True) for option, name in flags.selection.options),
        *(pattern_fault(name, name.location, with_type=True) for name in ignore),
    ]
    rules = Rules(
        triggers=tuple((name, state.lower()) for name, state in states.items()),
        pause=tuple(pause),
        ignore=tuple(ignore),
        allow=tuple(map(Allowance.parse, [*allow, *flags.allow])),
        silence=tuple(map(Allowance.parse, added_up("silence"))),
        delete=flags.delete,
        drain=tuple(drain),
        wait_for_runs=waits[-1] if waits else WAIT_FOR_RUNS,
        verify=flags.verify,
        selection=flags.selection,
    )
    return rules, faults


def target_texts(files: Iterable[schema.GroupFile]) -> dict[str, Text]:
    return {key: value for file in files for key, value in file.target or () if value is not None}


def read_target(files: Mapping[Path, schema.GroupFile], variables: Variables) -> Target:
    fields = {key: variables.expand_public(value) for key, value in target_texts(files.values()).items()}
    cloud, faults = fields.pop("cloud", None), []
    for key, meaning in TARGET_KEYS.items():
        if key not in fields:
            hint = f"Give it {meaning}, under `target`."
            where = schema.locate_key(list(files)[-1], "target", key)
            faults.append(Problem("bad-group", f"target.{key} is not filled in.", hint, where))
        elif not is_target_name(fields[key]):
            hint = f"Give it {meaning} alone, without slashes."
            faults.append(Problem("bad-group", f"target.{key} is not a name.", hint, fields[key].location))
    if cloud and (fault := schema.choice_fault(cloud, schema.CLOUDS)):
        faults.append(fault)
    if faults:
        raise Refused(*faults)
    return Target(**{key: value.strip() for key, value in fields.items()}, cloud=(cloud or "public").lower())


def is_target_name(text: str) -> bool:
    """Whether the text is safe as one segment of a URL."""
    return bool(text.strip(". ")) and "/" not in text and text.strip().isprintable()
