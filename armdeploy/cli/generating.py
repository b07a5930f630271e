"""The steps of `generate`."""

from pathlib import Path

from armdeploy.adf.resources import Resource
from armdeploy.cli.session import Session
from armdeploy.cli.terminal import show
from armdeploy.config.group import Group
from armdeploy.config.schema import read_group_file
from armdeploy.core.files import display_path
from armdeploy.core.problems import ArmdeployError, Problem, Refused, WrongUsage, counted, some_of
from armdeploy.report.lines import line
from armdeploy.sources.generate.render import generate_resources
from armdeploy.sources.git_mode import sync_git_files


def generate(session: Session, environment: str | None, out: Path, *, check: bool) -> None:
    resources = _resources(session, environment)
    sync = sync_git_files(resources, out, check=check)
    if check and (sync.written or sync.removed):
        message = f"Generated files are out of date: {some_of(map(display_path, [*sync.written, *sync.removed]), 20)}."
        raise ArmdeployError(Problem("out-of-date", message, "Run this without --check, and commit the result."))
    lines = [
        *(f"wrote    {display_path(path)}" for path in sync.written),
        *(f"removed  {display_path(path)}" for path in sync.removed),
    ]
    show(line(0, text) for text in [*lines, f"{counted(len(resources), 'generated resource')} up to date."])


def _rendered(group: Group) -> list[Resource]:
    resources, problems = generate_resources(group)
    if problems := [*group.variables.problems, *problems]:
        raise Refused(*problems)
    return resources


def _resources(session: Session, environment: str | None) -> list[Resource]:
    """Studio's Git mode belongs to dev. Without such a group, any will do if all that generate agree."""
    names = session.folder.environments
    generating = [
        name for name in names if any(read_group_file(path).generate for path in session.folder.files_for(name))
    ]
    chosen = [environment] if environment else [name for name in generating if name.lower() == "dev"] or generating
    groups = [session.group(name) for name in chosen]
    results = [_rendered(group) for group in groups] or [[]]
    hint = f"Name the one to use: {', '.join(generating)}."
    if generating and not groups[0].generate:
        raise WrongUsage(Problem("usage", f"{environment} generates nothing, so every file would go.", hint))
    if len({tuple((each.label, each.text) for each in resources) for resources in results}) > 1:
        raise WrongUsage(Problem("usage", "The environments generate different resources.", hint))
    return results[0]
