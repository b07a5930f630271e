"""The steps of `init`."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from armdeploy.authoring.importing import Imported, import_overrides
from armdeploy.authoring.scaffold import ENVIRONMENT_NAME, ENVIRONMENT_VARIABLE, Scaffold, example_files
from armdeploy.cli.init_flags import InitFlags
from armdeploy.cli.options import DEFAULT_GROUPS
from armdeploy.cli.session import Session
from armdeploy.cli.terminal import show
from armdeploy.config.group import COMMON, DEFAULT_SOURCE, TARGET_KEYS, GroupFolder, from_here, portable
from armdeploy.config.schema import SCHEMA_FILE, GroupFile, read_group_file, schema_text
from armdeploy.config.variables import Variables
from armdeploy.core.files import create_all, display_path
from armdeploy.core.problems import Problem, Refused, WrongUsage, counted, some_of
from armdeploy.core.yamltext import MAX_BYTES
from armdeploy.report.build import findings
from armdeploy.report.lines import Line, line
from armdeploy.report.text import finding_section, section
from armdeploy.sources.locate import read_source
from armdeploy.sources.template import load_template


@dataclass(frozen=True)
class _Draft:
    name: str
    target: dict[str, str]
    imported: Imported


def init_example() -> None:
    hint = "Try the example in an empty folder."
    # Its common.yml would be read for the environments that are already there.
    if any(DEFAULT_GROUPS.glob("*.y*ml")):
        raise Refused(Problem("file-exists", "Nothing was written, as variable_groups/ already holds groups.", hint))
    create_all(example_files(), hint)
    steps = ("check", "plan prod --sandbox", "release prod --sandbox", "status prod --sandbox")
    show(
        [
            line(0, "Wrote example/ (a published factory) and variable_groups/ (staging and prod)."),
            *section("Next, with no Azure account", (line(2, f"armdeploy {step}") for step in steps)),
        ]
    )


def init(session: Session, groups: Path, flags: InitFlags) -> None:
    flags.validate()
    folder = GroupFolder.open(groups) if groups.is_dir() else GroupFolder(groups, {})
    common = read_group_file(folder.files[COMMON]) if COMMON in folder.files else None
    source = _from_root(session.flags.source, folder.root) if session.flags.source else None
    here = folder.root if folder.root.is_dir() else Path.cwd()
    read = read_source(from_here(session.flags.source) or _source_in(common, session), here, fetch=False)
    scaffold = Scaffold(load_template(read))
    drafts = [_draft(name, flags, scaffold) for name in flags.environments]
    _refuse_one_factory_for_two(drafts)
    texts = {} if common else {groups / f"{COMMON}.yml": scaffold.common(None if source == DEFAULT_SOURCE else source)}
    own_source = source if common and source != (common.source or DEFAULT_SOURCE) else None
    for draft in drafts:
        path = folder.files.get(draft.name.lower(), groups / f"{draft.name}.yml")
        texts[path] = scaffold.environment(draft.name, draft.target, draft.imported, own_source)
    if not os.path.lexists(groups / SCHEMA_FILE):
        texts[groups / SCHEMA_FILE] = schema_text()
    files = {path: text.encode() for path, text in texts.items()}
    if large := [display_path(path) for path, data in files.items() if len(data) > MAX_BYTES]:
        hint = "Import less: a group can name a parameter file under parameter_files:."
        raise Refused(Problem("too-large", f"Nothing was written, as {large[0]} would be over 1 MB.", hint))
    create_all(files, "Name only new environments. `armdeploy check --fix` brings a group up to date.")
    left_behind = dict.fromkeys(problem for draft in drafts for problem in draft.imported.left_behind)
    show(
        [
            line(0, f"Read {counted(len(scaffold.parameters), 'parameter')} from {read.description}."),
            *(line(0, f"Wrote {display_path(path)}") for path in files),
            *finding_section("Not carried over", findings(left_behind, session.redactor), "yellow"),
            *section("Secrets, which were not written: set these in the environment", _secrets(drafts)),
            *section("Next", (line(2, step) for step in _next_steps(drafts, scaffold, common, groups))),
        ]
    )


def _draft(name: str, flags: InitFlags, scaffold: Scaffold) -> _Draft:
    imported = import_overrides(*flags.overrides_of(name, scaffold.template), scaffold.template, scaffold.secrets)
    target = flags.target_of(name)
    if (named := imported.factory) and target.setdefault("factory", named).lower() != named.lower():
        message = f"'factoryName' differs from --factory for {name}."
        imported.left_behind.append(Problem("not-imported", message, "Check target.factory.", named.location))
    if imported.uses(ENVIRONMENT_NAME):
        # In a flag it means the environment's name, and in an import whatever the team's Library says.
        flagged = {key: value for key, value in target.items() if value != named}
        target |= {key: value.replace(ENVIRONMENT_VARIABLE, name) for key, value in flagged.items()}
    return _Draft(name, target, imported)


def _refuse_one_factory_for_two(drafts: list[_Draft]) -> None:
    names = [draft.target.get("factory", "").lower() for draft in drafts]
    if any(name and "$(" not in name and names.count(name) > 1 for name in names):
        hint = "Give each its own, as --factory ENV=NAME or --factory 'adf-sales-$(env)'."
        raise WrongUsage(Problem("usage", "Two environments would release to one factory.", hint))


def _from_root(source: str, root: Path) -> str:
    """A path in the flag starts from the shell's folder, and one in a group from the root."""
    path = Path(from_here(source) or source)
    if not path.is_absolute() or path.drive != root.drive:
        return source
    is_far_away = Path(source).is_absolute() and not path.is_relative_to(root)
    return portable(source if is_far_away else os.path.relpath(path, root))


def _source_in(common: GroupFile | None, session: Session) -> str:
    if not (common and common.source):
        return DEFAULT_SOURCE
    return portable(Variables(common.variables, common.secrets, session.environ).expand_openly(common.source))


def _secrets(drafts: list[_Draft]) -> Iterator[Line]:
    for draft in drafts:
        for variable, where in draft.imported.secrets.items():
            yield line(2, (variable, "bold"), f" for {draft.name}: the secret in {where}")


def _next_steps(drafts: list[_Draft], scaffold: Scaffold, common: GroupFile | None, groups: Path) -> Iterator[str]:
    shared = {key for key, value in (common and common.target) or () if value}
    for draft in drafts:
        unfilled = [f"target.{key}" for key in TARGET_KEYS if key not in {*draft.target, *shared}]
        offered = len(scaffold.parameters) - len(draft.imported.values)
        own = dict.fromkeys(draft.imported.variables)
        steps = [
            *([f"fill in {', '.join(unfilled)}"] if unfilled else []),
            *([f"set or inherit {counted(offered, 'parameter')}"] if offered else []),
            *([f"give {some_of(own, 20)} a value, there or in the environment"] if own else []),
        ]
        if steps:
            yield f"In {draft.name}.yml: {'; '.join(steps)}."
    elsewhere = "" if groups == DEFAULT_GROUPS else f" --groups {shlex.quote(display_path(groups))}"
    yield f"armdeploy check{elsewhere}"
    yield f"armdeploy release {drafts[0].name} --sandbox{elsewhere}"
