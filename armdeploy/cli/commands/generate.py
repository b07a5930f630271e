from pathlib import Path
from typing import Annotated

import typer

from armdeploy.cli import options

EXAMPLES = options.examples("armdeploy generate dev --out factory", "armdeploy generate --out factory --check")


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The root folder of the factory in Git mode.")],
    environment: Annotated[
        str | None,
        typer.Argument(
            metavar="[ENV]",
            help="Whose variables to use; by default dev, or any if all give the same.",
            autocompletion=options.complete_environment,
        ),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Change nothing, and fail if the files are out of date.")
    ] = False,
    groups: options.Groups = options.DEFAULT_GROUPS,
    assignments: options.Assignments = None,
) -> None:
    """Write the generated resources as files for Studio's Git mode."""
    from armdeploy.cli.generating import generate
    from armdeploy.cli.session import Session
    from armdeploy.config.group import Flags

    with Session("generate", groups, Flags(assignments=assignments or ())).boundary() as session:
        generate(session, environment, out, check=check)
