"""The application, and how a function becomes one of its commands."""

from collections.abc import Callable, Sequence
from inspect import Signature, signature
from typing import Annotated, Any

import typer
from typer import Option

from armdeploy import __version__
from armdeploy.cli import options
from armdeploy.cli.usage import DiscreetCommand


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


def command(shared: Sequence[str], *examples: str) -> Callable[[Callable[..., None]], None]:
    """Registers a function as a command. It takes the `shared` options too, and gets a session made from them."""

    def register(function: Callable[..., None]) -> None:
        def run(**values: Any) -> None:
            from armdeploy.cli.startup import Startup

            given = options.SharedOptions(**{key: values.pop(key) for key in shared})
            startup = Startup(name, given, values.get("environment"))
            from armdeploy.cli.session import Session

            with Session(startup).boundary() as session:
                function(session, **values)

        name, available = function.__name__.removeprefix("_"), signature(options.SharedOptions).parameters
        parameters = [*list(signature(function).parameters.values())[1:], *(available[key] for key in shared)]
        # Typer reads a command's options from its signature.
        run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        app.command(name, cls=DiscreetCommand, help=function.__doc__, epilog=_examples(*examples))(run)

    return register
