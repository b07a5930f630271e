from typing import Annotated

from typer import Argument, Option

from armdeploy.cli import options

EXAMPLES = options.examples(
    "armdeploy init --example",
    "armdeploy init staging prod --resource-group 'rg-sales-$(env)' --factory 'adf-sales-$(env)'",
    "armdeploy init staging prod --parameter-file staging=test.json --parameter-file prod=live.json",
    "armdeploy init prod --source build/arm --override-parameters-file overrides.txt",
)

_Several = list[str] | None


def command(
    environments: Annotated[_Several, Argument(metavar="[ENV]...", help="The environments to write.")] = None,
    example: Annotated[bool, Option("--example", help="Write an example to try, into this folder.")] = False,
    source: options.Source = None,
    groups: options.Groups = options.DEFAULT_GROUPS,
    subscription: Annotated[_Several, Option(metavar="[ENV=]ID", help="The target's subscription.")] = None,
    resource_group: Annotated[_Several, Option(metavar="[ENV=]NAME", help="The target's resource group.")] = None,
    factory: Annotated[_Several, Option(metavar="[ENV=]NAME", help="The target factory.")] = None,
    parameter_file: Annotated[_Several, Option(metavar="[ENV=]FILE", help="Import an ARM parameter file.")] = None,
    override_parameters: Annotated[
        _Several, Option(metavar="[ENV=]STRING", help="Import the ARM task's overrideParameters.")
    ] = None,
    override_parameters_file: Annotated[
        _Several, Option(metavar="[ENV=]FILE", help="Import that string from a file.")
    ] = None,
) -> None:
    """Write variable groups for a published factory. Offline.

    It never overwrites a file or writes a secret. An option is for every environment, or after ENV= for one.
    """
    from armdeploy.cli.init_flags import InitFlags
    from armdeploy.cli.initialising import init, init_example
    from armdeploy.cli.session import Session
    from armdeploy.config.group import Flags
    from armdeploy.core.problems import Problem, WrongUsage

    target = {"subscription": subscription or (), "resource_group": resource_group or (), "factory": factory or ()}
    imports = parameter_file or (), override_parameters_file or (), override_parameters or ()
    with Session("init", groups, Flags(source)).boundary() as session:
        if not example:
            init(session, groups, InitFlags(environments or (), target, *imports))
        elif any([environments, source, groups != options.DEFAULT_GROUPS, *target.values(), *imports]):
            raise WrongUsage(Problem("usage", "--example takes no environment or other option.", "Run it alone."))
        else:
            init_example()
