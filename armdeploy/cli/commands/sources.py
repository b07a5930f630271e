"""The commands that turn a source into files."""

import sys
from typing import TYPE_CHECKING

from armdeploy.cli import options
from armdeploy.cli.registration import command
from armdeploy.cli.terminal import write

if TYPE_CHECKING:
    from armdeploy.cli.session import Session


@command(options.OFFLINE, "armdeploy render prod", "armdeploy render prod --source origin/adf_publish > prod.json")
def _render(session: "Session", environment: options.Environment) -> None:
    """Print what would be deployed, with secrets masked. Offline."""
    from armdeploy.actions.plan import render

    write(sys.stdout, render(session.context, environment))
