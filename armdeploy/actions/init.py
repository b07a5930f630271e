"""`init`: writes new variable groups for a published or a live factory, or the example."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from armdeploy.actions.context import Context
from armdeploy.actions.init_source import following_source, names_fixed_commit
from armdeploy.actions.init_trial import Trial, WorkedOut, work_out
from armdeploy.authoring.importing import Imported, import_overrides
from armdeploy.authoring.scaffold import ENVIRONMENT_NAME, ENVIRONMENT_VARIABLE, Scaffold, example_files
from armdeploy.config import group
from armdeploy.config.overrides import MAX_FILE_BYTES, Override, parse_override_string, read_parameter_file
from armdeploy.config.publish_branch import publish_branch
from armdeploy.config.schema import SCHEMA_FILE, GroupFile, read_group_file, schema_text
from armdeploy.config.variables import Variables
from armdeploy.core.files import DEFAULT_GROUPS, create_all, display_path, read_text
from armdeploy.core.problems import Problem, Refused, WrongUsage, counted, some_of
from armdeploy.core.shell import join
from armdeploy.core.similarity import did_you_mean
from armdeploy.core.yamltext import MAX_BYTES
from armdeploy.desired.parameter_files import old_dev_values
from armdeploy.report.build import findings
from armdeploy.report.document import Finding
from armdeploy.sources.earlier_publishes import earlier_values
from armdeploy.sources.locate import read_source
from armdeploy.sources.template import Template, load_template

_ONLY_NEW = "Name only new environments. `armdeploy check --fix` brings a group up to date."


@dataclass(frozen=True)
class InitFlags:
    """Each value is for every environment or, if it starts with `ENV=`, for one."""

    environments: Sequence[str]
    target: Mapping[str, Sequence[str]]
    parameter_files: Sequence[str]
    override_files: Sequence[str]
    override_strings: Sequence[str]
    tools_configs: Sequence[str] = ()
    tools_filters: Sequence[str] = ()
    from_factory: bool = False

    @property
    def fills_groups(self) -> bool:
        """Whether any option says what to write into a group."""
        imports = self.parameter_files, self.override_files, self.override_strings
        return any([*self.target.values(), *imports, self.tools_configs, self.tools_filters, self.from_factory])

    def validate(self) -> None:
        if not self.environments:
            raise _usage("Name the environments to write.", "Run `armdeploy init staging prod`, or pass --example.")
        names = [name.lower() for name in self.environments]
        for number, name in enumerate(self.environments, 1):
            is_taken = name.lower() == group.COMMON or names.count(name.lower()) > 1
            if is_taken or not re.fullmatch(r"\w[\w.-]{0,99}", name):
                hint = f"Give each once, in letters, digits, _ and -. '{group.COMMON}' is the file that all share."
                # An odd word may be the rest of an unquoted secret.
                what = f"'{name}'" if is_taken else f"Argument number {number}"
                raise _usage(f"{what} cannot name an environment.", hint)
        from_arm = self.parameter_files or self.override_files or self.override_strings
        if sum(map(bool, (from_arm, self.tools_configs, self.from_factory))) > 1 or (from_arm and self.tools_filters):
            hint = "Choose one: --from-factory, the files of azure.datafactory.tools, or ARM's parameters."
            raise _usage("The values cannot come from two places.", hint)

    def tools_files_of(self, environment: str) -> tuple[list[Path], list[Path]]:
        """Returns the config files and the filter files."""
        configs, filters = (self._for(environment, each) for each in (self.tools_configs, self.tools_filters))
        return list(map(Path, configs)), list(map(Path, filters))

    def target_of(self, environment: str) -> dict[str, str]:
        target = {key: value for key, values in self.target.items() for value in self._for(environment, values)}
        for key, value in target.items():
            flag, (before, equals, _) = f"--{key.replace('_', '-')}", value.partition("=")
            if equals:
                hint = f"{did_you_mean(before, self.environments)}Before = goes one of {', '.join(self.environments)}."
                raise _usage(f"{flag} names the environment '{before}', which is not being written.", hint)
            if not group.is_target_name(value):
                raise _usage(f"{flag} is empty or holds a slash.", "Give the name or id alone.")
        return target

    def overrides_of(self, environment: str, template: Template) -> tuple[list[Override], list[Problem]]:
        """Returns the overrides in the order that the ARM task applies them, and the problems found in reading."""
        files = map(Path, self._for(environment, self.parameter_files))
        overrides, problems = [each for file in files for each in read_parameter_file(file)], []
        strings: list[tuple[str, str | None]] = [
            (read_text(file, MAX_FILE_BYTES), display_path(file))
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
        """Picks the values for one environment: the shared ones first, then its own."""
        prefixes = tuple(f"{name.lower()}=" for name in self.environments)
        own = [value.partition("=")[2] for value in values if value.lower().startswith(f"{environment.lower()}=")]
        return [value for value in values if not value.lower().startswith(prefixes)] + own


def _usage(message: str, hint: str) -> WrongUsage:
    return WrongUsage(Problem("usage", message, hint))


@dataclass(frozen=True)
class _Draft:
    name: str
    target: dict[str, str]
    imported: Imported

    def unfilled(self, common: GroupFile | None) -> list[str]:
        """Lists the parts of the target that neither this group nor common.yml gives."""
        shared = {key for key, value in (common and common.target) or () if value}
        return [key for key in group.TARGET_KEYS if key not in {*self.target, *shared}]


@dataclass(frozen=True)
class InitResult:
    parameters: int
    source: str
    files: list[Path]
    not_imported: list[Finding]
    secrets: list[tuple[str, str, str]]
    """Each variable that stands for a secret, with its environment and what it holds."""
    plans: list[str]
    """For each factory that was read, what a plan finds now."""
    undecided: list[str]
    next_steps: list[str]
    followed: str | None
    """The source that the groups have in place of --source, if that names a fixed commit."""


def init_example() -> list[Path]:
    hint = "Try the example in an empty folder."
    # The example's common.yml would also apply to the environments that are already there.
    if any(DEFAULT_GROUPS.glob("*.y*ml")):
        raise Refused(Problem("file-exists", "Nothing was written, as variable_groups/ already holds groups.", hint))
    create_all(files := example_files(), hint)
    return list(files)


def init(context: Context, flags: InitFlags) -> InitResult:
    flags.validate()
    if context.in_sandbox and not flags.from_factory:
        raise _usage("--sandbox says where --from-factory reads.", "Add --from-factory, or leave --sandbox out.")
    groups = context.groups
    folder = group.GroupFolder.open(groups) if groups.is_dir() else group.GroupFolder(groups, {})
    common = read_group_file(folder.files[group.COMMON]) if group.COMMON in folder.files else None
    source = source_from_root(context.flags.source, folder.root) if context.flags.source else None
    here = folder.root if folder.root.is_dir() else Path.cwd()
    spec = group.from_here(context.flags.source) or _source_in(common, context, here)
    read = read_source(spec, here, fetch=False)
    followed = None
    if source and names_fixed_commit(spec, here):
        followed, source = _in_place_of_commit(spec, common, context, here)
    scaffold = Scaffold(load_template(read))
    drafts = [
        _draft(name, flags, scaffold, earlier_values(scaffold.template, spec, here)) for name in flags.environments
    ]
    _refuse_one_factory_for_two(drafts)
    texts = {} if common else {groups / f"{group.COMMON}.yml": scaffold.common(source)}
    own_source = source if common and source != common.source else None
    worked_out: dict[str, WorkedOut] = {}
    for draft in drafts:
        path = folder.files.get(draft.name.lower(), groups / f"{draft.name}.yml")
        configs, filters = flags.tools_files_of(draft.name)
        if os.path.lexists(path):
            # Before anyone signs in.
            message = f"Nothing was written, as this would replace {display_path(path)}."
            raise Refused(Problem("file-exists", message, _ONLY_NEW))
        if flags.from_factory or configs or filters:
            trial = Trial(context, folder, scaffold, draft.name, draft.target, draft.unfilled(common), own_source)
            worked_out[draft.name] = work_out(trial, configs, filters, from_factory=flags.from_factory)
            texts[path] = worked_out[draft.name].text
        else:
            texts[path] = scaffold.environment(draft.name, draft.target, draft.imported, own_source)
    if not os.path.lexists(groups / SCHEMA_FILE):
        texts[groups / SCHEMA_FILE] = schema_text()
    files = {path: text.encode() for path, text in texts.items()}
    if large := [display_path(path) for path, data in files.items() if len(data) > MAX_BYTES]:
        hint = "Import less: a group can name a parameter file under `parameter_files`."
        raise Refused(Problem("too-large", f"Nothing was written, as {large[0]} would be over 1 MB.", hint))
    create_all(files, _ONLY_NEW)
    left_behind = [problem for draft in drafts for problem in draft.imported.left_behind]
    secrets = [
        (name, each.name, f"the secret in {at}") for each in drafts for name, at in each.imported.secrets.items()
    ]
    for name, each in worked_out.items():
        left_behind += each.left_behind
        secrets += [(variable, name, meaning) for variable, meaning in each.secrets.items()]
    return InitResult(
        len(scaffold.parameters),
        read.description,
        list(files),
        findings([*scaffold.unread, *dict.fromkeys(left_behind)], context.redactor),
        secrets,
        [each.plan for each in worked_out.values() if each.plan],
        [f"{name}: {text}" for name, each in worked_out.items() for text in each.undecided],
        [*_about_the_source(followed), *_next_steps(drafts, worked_out, scaffold, common, context)],
        followed,
    )


def _in_place_of_commit(spec: str, common: GroupFile | None, context: Context, root: Path) -> tuple[str, str | None]:
    """Returns the source to follow, and what to write for it: nothing, if common.yml leads there already."""
    shared = None
    # It may need a variable of one environment.
    with suppress(Refused):
        shared = _source_in(common, context, root) if common else None
    followed = following_source(spec, root, shared if common and common.source else None)
    return followed, None if followed == shared else followed


def _about_the_source(followed: str | None) -> Iterator[str]:
    if followed:
        yield (
            f"--source names a fixed commit, so it was not saved. Plans and releases will read {followed}. "
            "If that is wrong, set `source` in the variable groups."
        )


def _draft(name: str, flags: InitFlags, scaffold: Scaffold, earlier: Iterator[Template]) -> _Draft:
    template, target = scaffold.template, flags.target_of(name)
    factory = target.get("factory", "").replace(ENVIRONMENT_VARIABLE, name)
    imported = import_overrides(
        *flags.overrides_of(name, template),
        template,
        scaffold.secrets,
        lambda overrides: old_dev_values(overrides, template, earlier, name, factory),
    )
    if (named := imported.factory) and target.setdefault("factory", named).lower() != named.lower():
        message = f"'factoryName' differs from --factory for {name}."
        imported.left_behind.append(Problem("not-imported", message, "Check target.factory.", named.location))
    if imported.uses(ENVIRONMENT_NAME):
        # In a flag, $(env) is the environment's name. In an import, it is the team's own variable.
        flagged = {key: value for key, value in target.items() if value != named}
        target |= {key: value.replace(ENVIRONMENT_VARIABLE, name) for key, value in flagged.items()}
    return _Draft(name, target, imported)


def _refuse_one_factory_for_two(drafts: list[_Draft]) -> None:
    names = [draft.target.get("factory", "").lower() for draft in drafts]
    if any(name and "$(" not in name and names.count(name) > 1 for name in names):
        hint = "Give each its own, as --factory ENV=NAME or --factory 'adf-sales-$(env)'."
        raise _usage("Two environments would release to one factory.", hint)


def source_from_root(source: str, root: Path) -> str:
    """Rewrites a --source path, which starts from the shell's folder, to start from the project's root."""
    path = Path(group.from_here(source) or source)
    if not path.is_absolute() or path.drive != root.drive:
        return source
    is_far_away = Path(source).is_absolute() and not path.is_relative_to(root)
    return group.portable(source if is_far_away else os.path.relpath(path, root))


def _source_in(common: GroupFile | None, context: Context, root: Path) -> str:
    if not (common and common.source):
        return publish_branch(root)
    return group.portable(Variables(common.variables, common.secrets, context.environ).expand_public(common.source))


def _next_steps(
    drafts: list[_Draft],
    worked_out: dict[str, WorkedOut],
    scaffold: Scaffold,
    common: GroupFile | None,
    context: Context,
) -> Iterator[str]:
    for draft in drafts:
        unfilled = [f"target.{key}" for key in draft.unfilled(common)]
        offered = len(scaffold.parameters) - len(draft.imported.values) + len(scaffold.plain_values)
        own = list(dict.fromkeys(draft.imported.variables))
        if draft.name in worked_out:
            offered, own = 0, worked_out[draft.name].variables
        steps = [
            *([f"fill in {', '.join(unfilled)}"] if unfilled else []),
            *([f"set or inherit {counted(offered, 'value')}"] if offered else []),
            *([f"give {some_of(own, 20)} a value, there or in the environment"] if own else []),
        ]
        if steps:
            yield f"In {draft.name}.yml: {'; '.join(steps)}."
    groups = context.groups
    elsewhere = "" if groups == DEFAULT_GROUPS else f" --groups {join([display_path(groups)])}"
    if any(each.plan for each in worked_out.values()):
        yield from (f"armdeploy plan {name}{' --sandbox' * context.in_sandbox}{elsewhere}" for name in worked_out)
    else:
        yield f"armdeploy check{elsewhere}"
        yield f"armdeploy release {drafts[0].name} --sandbox{elsewhere}"
