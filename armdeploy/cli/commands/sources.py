"""The commands that turn a source into files."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from armdeploy.cli import options
from armdeploy.cli.output import set_stdout_is_product
from armdeploy.cli.registration import command
from armdeploy.cli.terminal import write
from armdeploy.core.files import display_path
from armdeploy.core.problems import counted

if TYPE_CHECKING:
    from armdeploy.cli.session import Session


@command(
    options.OFFLINE,
    "armdeploy render prod",
    "armdeploy render prod --source origin/adf_publish > prod.json",
    "armdeploy render prod --source main --out build/prod",
)
def _render(
    session: "Session",
    environment: options.Environment,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write Git-mode files there, and do not print.")] = None,
) -> None:
    """Print what would be deployed, with secrets masked. Offline."""
    from armdeploy.actions.render import render, render_files

    if out is None:
        write(sys.stdout, render(session.context, environment))
        return
    set_stdout_is_product(False)
    sync = render_files(session.context, environment, out)
    written, removed = counted(len(sync.written), "file"), len(sync.removed)
    session.say([f"{display_path(out)}: {written} written, {sync.unchanged:,} unchanged, {removed:,} removed."])


@command(
    ("plain_form", "source", "groups", "allow"),
    "armdeploy export --source . --out build/arm",
    "armdeploy export --source main:adf --out build/arm --factory adf-sales-dev",
)
def _export(
    session: "Session",
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the template and its parameters file.")],
    factory: Annotated[
        str | None, Option(metavar="NAME", help="The dev factory's name, where the files do not tell it.")
    ] = None,
) -> None:
    """Validate Git-mode files, and write the ARM template that Studio would publish. Offline.

    It needs no variable groups. Without --source, it reads the current folder.
    """
    from armdeploy.actions.export import export

    result = export(session.context, out, factory)
    wrote = [f"Wrote {display_path(path)}" for path in result.files]
    session.end_validate(result.report.model_copy(update={"notes": [*result.report.notes, *wrote]}))
