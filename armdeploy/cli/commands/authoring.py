"""The commands that write and check a team's own files."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from armdeploy.cli import options
from armdeploy.cli.registration import command
from armdeploy.cli.terminal import write
from armdeploy.core.files import display_path
from armdeploy.core.problems import Problem, WrongUsage, counted

if TYPE_CHECKING:
    from armdeploy.cli.session import Session


@command(
    ("source", "groups", "sandbox", "verbose"),
    "armdeploy init --example",
    "armdeploy init prod --from-factory --subscription ID --resource-group rg-sales-prod --factory adf-sales-prod",
    "armdeploy init staging prod --resource-group 'rg-sales-$(env)' --factory 'adf-sales-$(env)'",
    "armdeploy init staging prod --parameter-file staging=test.json --parameter-file prod=live.json",
    "armdeploy init prod --source build/arm --override-parameters-file overrides.txt",
    "armdeploy init prod --source factory --tools-config factory/deployment/config-prod.csv",
)
def _init(
    session: "Session",
    environments: Annotated[options.Several, Argument(metavar="[ENV]...", help="The environments to write.")] = None,
    example: Annotated[bool, Option("--example", help="Write an example to try, into this folder.")] = False,
    subscription: Annotated[options.Several, Option(metavar="[ENV=]ID", help="The target's subscription.")] = None,
    resource_group: Annotated[
        options.Several, Option(metavar="[ENV=]NAME", help="The target's resource group.")
    ] = None,
    factory: Annotated[options.Several, Option(metavar="[ENV=]NAME", help="The target factory.")] = None,
    cloud: Annotated[options.Several, Option(metavar="[ENV=]NAME", help="public, usgov or china.")] = None,
    from_factory: Annotated[
        bool, Option("--from-factory", help="Take the values from the target factory. It only reads.")
    ] = False,
    parameter_file: Annotated[
        options.Several, Option(metavar="[ENV=]FILE", help="Import an ARM parameter file.")
    ] = None,
    override_parameters: Annotated[
        options.Several, Option(metavar="[ENV=]STRING", help="Import the ARM task's overrideParameters.")
    ] = None,
    override_parameters_file: Annotated[
        options.Several, Option(metavar="[ENV=]FILE", help="Import that string from a file.")
    ] = None,
    tools_config: Annotated[
        options.Several, Option(metavar="[ENV=]FILE", help="Import azure.datafactory.tools' CSV or JSON config.")
    ] = None,
    tools_filter: Annotated[options.Several, Option(metavar="[ENV=]FILE", help="Import that tool's filter.")] = None,
) -> None:
    """Write variable groups for a published factory. Offline, except with --from-factory.

    It never overwrites a file or writes a secret. An option is for every environment, or after ENV= for one.
    """
    from armdeploy.actions.init import InitFlags, init, init_example

    target = {"subscription": subscription or (), "resource_group": resource_group or (), "factory": factory or ()}
    target["cloud"] = cloud or ()
    imports = parameter_file or (), override_parameters_file or (), override_parameters or ()
    tools = tools_config or (), tools_filter or ()

    if not example:
        session.show_init(init(session.context, InitFlags(environments or (), target, *imports, *tools, from_factory)))
    elif any(
        [environments, session.options != options.SharedOptions(), *target.values(), *imports, *tools, from_factory]
    ):
        raise WrongUsage(Problem("usage", "--example takes no environment or other option.", "Run it alone."))
    else:
        init_example()
        session.show_example()


@command(
    ("plain_form", *options.OFFLINE),
    "armdeploy check",
    "armdeploy check --fix",
    "armdeploy check prod --source origin/adf_publish",
)
def _check(
    session: "Session",
    environments: Annotated[
        list[str] | None,
        Argument(metavar="[ENV]...", help="All by default.", autocompletion=options.complete_environment),
    ] = None,
    fix: Annotated[bool, Option("--fix", help="Remove stale overrides, and offer new parameters as comments.")] = False,
) -> None:
    """Check the variable groups against the template and each other. Offline."""
    from armdeploy.actions.check import check

    session.end_check(check(session.context, environments or (), fix=fix))


@command(("groups", "assignments"), "armdeploy generate dev --out factory", "armdeploy generate --out factory --check")
def _generate(
    session: "Session",
    out: Annotated[Path, Option(metavar="DIR", help="The root folder of the factory in Git mode.")],
    environment: Annotated[
        str | None,
        Argument(
            metavar="[ENV]",
            help="Whose variables to use; by default dev, or any if all give the same.",
            autocompletion=options.complete_environment,
        ),
    ] = None,
    check: Annotated[bool, Option("--check", help="Change nothing, and fail if the files are out of date.")] = False,
) -> None:
    """Write the generated resources as files for Studio's Git mode."""
    from armdeploy.actions.generate import generate

    sync, count = generate(session.context, environment, out, check=check)
    session.say(f"wrote    {display_path(path)}" for path in sync.written)
    session.say(f"removed  {display_path(path)}" for path in sync.removed)
    session.say([f"{counted(count, 'generated resource')} up to date."])


@command((), "armdeploy schema > variable_groups/variable-group.schema.json")
def _schema(session: "Session") -> None:
    """Print the JSON schema of variable groups, for editors."""
    from armdeploy.config.schema import schema_text

    write(sys.stdout, schema_text())
