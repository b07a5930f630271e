"""`generate`: writes the generated resources as files for Studio's Git mode."""

from pathlib import Path

from armdeploy.actions.context import Context
from armdeploy.adf.resources import Resource
from armdeploy.config.group import Group
from armdeploy.config.schema import read_group_file
from armdeploy.core.files import display_path
from armdeploy.core.problems import ArmdeployError, Problem, Refused, WrongUsage, some_of
from armdeploy.sources.generate.render import generate_resources
from armdeploy.sources.git_mode import Sync, sync_git_files


def generate(context: Context, environment: str | None, out: Path, *, check: bool = False) -> tuple[Sync, int]:
    """Returns what changed, and the number of resources. With `check`, fails if a file is out of date."""
    resources = _resources(context, environment)
    sync = sync_git_files(resources, out, check=check)
    if check and (sync.written or sync.removed):
        message = f"Generated files are out of date: {some_of(map(display_path, [*sync.written, *sync.removed]), 20)}."
        raise ArmdeployError(Problem("out-of-date", message, "Run this without --check, and commit the result."))
    return sync, len(resources)


def _rendered(group: Group) -> list[Resource]:
    resources, problems = generate_resources(group)
    if problems := [*group.variables.problems, *problems]:
        raise Refused(*problems)
    return resources


def _resources(context: Context, environment: str | None) -> list[Resource]:
    """Renders for the dev environment. Without one, all environments must generate the same resources."""
    names = context.folder.environments
    generating = [
        name for name in names if any(read_group_file(path).generate for path in context.folder.files_for(name))
    ]
    chosen = [environment] if environment else [name for name in generating if name.lower() == "dev"] or generating
    groups = [context.group(name) for name in chosen]
    results = [_rendered(group) for group in groups] or [[]]
    hint = f"Name the one to use: {', '.join(generating)}."
    if generating and not groups[0].generate:
        raise WrongUsage(Problem("usage", f"{environment} generates nothing, so every file would be removed.", hint))
    if len({tuple((each.label, each.text) for each in resources) for resources in results}) > 1:
        raise WrongUsage(Problem("usage", "The environments generate different resources.", hint))
    return results[0]
