"""The commands and their options. Each imports its action when it runs, so that `--help` stays quick."""

import atexit
import gc
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from armdeploy import __version__
from armdeploy.cli import options
from armdeploy.cli.terminal import as_process, write
from armdeploy.cli.usage import DiscreetCommand
from armdeploy.core.files import display_path
from armdeploy.core.problems import ArmdeployError, Exit, Problem, WrongUsage, counted

if TYPE_CHECKING:
    from armdeploy.cli.session import Session

_Several = list[str] | None


def _examples(*commands: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  {command}" for command in commands)


app = typer.Typer(
    help="Release Azure Data Factory from its published ARM template.",
    epilog=_examples("armdeploy init --example", "armdeploy plan prod --sandbox", "armdeploy release prod")
    + "\n\nExit codes: 0 done; 1 failed; 2 wrong usage; 3 refused, with nothing written; 4 changes or drift.",
    no_args_is_help=True,
    rich_markup_mode=None,
    # Typer's tracebacks print local variables, which hold secrets.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"armdeploy {__version__}")
        raise typer.Exit


@app.callback()
def _top(version: Annotated[bool, Option("--version", callback=_print_version, help="Print it.")] = False) -> None:
    pass


def _command(shared: Sequence[str], *examples: str) -> Callable[[Callable[..., None]], None]:
    """Registers a function as a command. It takes the `shared` options too, and gets a session made from them."""

    def register(function: Callable[..., None]) -> None:
        def run(**values: Any) -> None:
            from armdeploy.cli.session import Session

            with Session(name, options.SharedOptions(**{key: values.pop(key) for key in shared})).boundary() as session:
                function(session, **values)

        name, available = function.__name__.removeprefix("_"), signature(options.SharedOptions).parameters
        parameters = [*list(signature(function).parameters.values())[1:], *(available[key] for key in shared)]
        # Typer reads a command's options from its signature.
        run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        app.command(name, cls=DiscreetCommand, help=function.__doc__, epilog=_examples(*examples))(run)

    return register


@_command(
    ("source", "groups"),
    "armdeploy init --example",
    "armdeploy init staging prod --resource-group 'rg-sales-$(env)' --factory 'adf-sales-$(env)'",
    "armdeploy init staging prod --parameter-file staging=test.json --parameter-file prod=live.json",
    "armdeploy init prod --source build/arm --override-parameters-file overrides.txt",
)
def _init(
    session: "Session",
    environments: Annotated[_Several, Argument(metavar="[ENV]...", help="The environments to write.")] = None,
    example: Annotated[bool, Option("--example", help="Write an example to try, into this folder.")] = False,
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
    from armdeploy.actions.init import InitFlags, init, init_example

    target = {"subscription": subscription or (), "resource_group": resource_group or (), "factory": factory or ()}
    imports = parameter_file or (), override_parameters_file or (), override_parameters or ()

    if not example:
        session.show_init(init(session.context, InitFlags(environments or (), target, *imports)))
    elif any([environments, session.options != options.SharedOptions(), *target.values(), *imports]):
        raise WrongUsage(Problem("usage", "--example takes no environment or other option.", "Run it alone."))
    else:
        init_example()
        session.show_example()


@_command(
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


@_command(options.OFFLINE, "armdeploy render prod", "armdeploy render prod --source origin/adf_publish > prod.json")
def _render(session: "Session", environment: options.Environment) -> None:
    """Print what would be deployed, with secrets masked. Offline."""
    from armdeploy.actions.plan import render

    write(sys.stdout, render(session.context, environment))


@_command(
    options.PLANNING,
    "armdeploy plan prod",
    "armdeploy plan prod --report plan.html --out prod.plan",
    "armdeploy plan prod --format json --exit-code",
)
def _plan(
    session: "Session",
    environment: options.Environment,
    reports: options.Reports = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Save the plan, for `release --plan`.")] = None,
    exit_code: Annotated[bool, Option("--exit-code", help="Exit with 4 if there are changes.")] = False,
) -> None:
    """Show what a release would do. It only reads."""
    from armdeploy.actions.plan import plan

    session.start_report(environment, reports or (), out)
    if out:
        session.reserve_plan_file(out)
    report, _ = plan(session.context, environment, out=out)
    session.end(report, Exit.PENDING if exit_code and report.has_changes else Exit.DONE)


@_command(
    ("yes", *options.PLANNING),
    "armdeploy release prod",
    "armdeploy release prod --sandbox",
    "armdeploy release prod --plan prod.plan --yes --report release.html",
)
def _release(
    session: "Session",
    environment: options.Environment,
    dry_run: options.DryRun = False,
    plan: Annotated[Path | None, Option(metavar="FILE", help="Release only if this saved plan still holds.")] = None,
    reports: options.Reports = None,
) -> None:
    """Plan, confirm and apply."""
    from armdeploy.actions.plan import load_saved_plan
    from armdeploy.actions.release import release

    session.start_report(environment, reports or (), plan)
    approved = load_saved_plan(session.context, environment, plan) if plan else None
    session.require_terminal(not (session.options.yes or dry_run))
    session.end(release(session.context, environment, approved=approved, dry_run=dry_run))


@_command(
    ("plain_form", *options.WITHOUT_SOURCE), "armdeploy status prod", "armdeploy status prod --exit-code --format json"
)
def _status(
    session: "Session",
    environment: options.Environment,
    exit_code: Annotated[bool, Option("--exit-code", help="Exit with 4 unless all is as last released.")] = False,
) -> None:
    """Show the last release, drift since, and triggers that are off."""
    from armdeploy.actions.status import status

    found = status(session.context, environment)
    session.show_status(found)
    raise typer.Exit(Exit.PENDING if exit_code and not found.is_clean else Exit.DONE)


@_command(("plain_form", *options.WITHOUT_SOURCE), "armdeploy history prod", "armdeploy history prod --format json")
def _history(session: "Session", environment: options.Environment) -> None:
    """List the releases, newest first: who released what, and when."""
    from armdeploy.actions.history import history

    session.show_history(history(session.context, environment))


@_command(
    ("yes", "allow", *options.WITHOUT_SOURCE), "armdeploy recover prod", "armdeploy recover prod --yes --allow takeover"
)
def _recover(session: "Session", environment: options.Environment) -> None:
    """Clean up after a killed release, and start its triggers."""
    from armdeploy.actions.recover import recover

    result = recover(session.context, environment)
    session.say(result.messages)
    if result.problems:
        raise ArmdeployError(*result.problems)


@_command(
    ("yes", *options.PLANNING),
    "armdeploy rollback prod",
    "armdeploy rollback prod --to 12 --dry-run",
)
def _rollback(
    session: "Session",
    environment: options.Environment,
    to: Annotated[
        int | None, Option(min=0, metavar="N", help="Go back to the factory as release N left it. See `history`.")
    ] = None,
    backup: Annotated[
        Path | None, Option(metavar="FILE", help="A backup file, or its folder, if Azure's history lacks it.")
    ] = None,
    dry_run: options.DryRun = False,
    reports: options.Reports = None,
) -> None:
    """Undo the last release, or go back to an earlier one."""
    from armdeploy.actions.rollback import rollback

    session.start_report(environment, reports or (), backup)
    session.require_terminal(not (session.options.yes or dry_run))
    session.end(rollback(session.context, environment, to=to, backup=backup, dry_run=dry_run))


@_command(("groups", "assignments"), "armdeploy generate dev --out factory", "armdeploy generate --out factory --check")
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


@_command(
    ("groups",),
    "armdeploy sandbox --port 8080",
    "armdeploy sandbox --factory SUBSCRIPTION/rg-test/adf-test",
    "armdeploy sandbox --tls",
)
def _sandbox(
    session: "Session",
    port: Annotated[int, Option(min=0, max=65535, help="On 127.0.0.1; 0 takes a free one.")] = 0,
    factories: Annotated[
        list[str] | None,
        Option("--factory", metavar="SUBSCRIPTION/GROUP/NAME", help="An empty factory to add. Repeatable."),
    ] = None,
    delays: Annotated[bool, Option("--delays", help="Answer as slowly as Azure, and throttle.")] = False,
    tls: Annotated[bool, Option("--tls", help="Speak HTTPS, and write a config folder for the az CLI.")] = False,
) -> None:
    """Serve the local stand-in for Azure, with each environment's factory."""
    from armdeploy.actions.sandbox import serve

    variables = serve(session.context, factories or (), port=port, delays=delays, tls=tls)
    session.say(f"{name}={value}" for name, value in variables.items())
    session.display.say("Serving until Ctrl+C. Any bearer token is accepted.")
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(0.5)


@_command((), "armdeploy schema > variable_groups/variable-group.schema.json")
def _schema(session: "Session") -> None:
    """Print the JSON schema of variable groups, for editors."""
    from armdeploy.config.schema import schema_text

    write(sys.stdout, schema_text())


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs a command, by default the process's own, and exits."""
    # A factory is millions of small objects and no garbage. By default, half the run is spent looking for some.
    gc.set_threshold(5_000_000)
    atexit.register(gc.freeze)
    with as_process():
        app(arguments, prog_name="armdeploy", windows_expand_args=False)
