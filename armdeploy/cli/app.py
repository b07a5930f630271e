"""The program's entry point."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from copy import copy
from importlib import import_module

from armdeploy.cli.registration import app
from armdeploy.cli.terminal import as_process
from armdeploy.core.jsonvalues import OBJECTS_BETWEEN_COLLECTIONS

# Importing a module registers its commands. The help lists them in this order.
for _module in ("authoring", "validating", "comparing", "sources", "releasing", "sandbox"):
    import_module(f"armdeploy.cli.commands.{_module}")


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs a command, by default the process's own, and exits."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    # Otherwise a thread that talks to Azure waits 5 ms at each step while another computes.
    sys.setswitchinterval(0.0002)
    # Searching for pydantic's plugins is slow, and one that logs would see every secret.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    atexit.register(gc.freeze)
    # Typer would build every command's options to run one.
    first, chosen = (sys.argv[1:] if arguments is None else arguments)[:1], copy(app)
    chosen.registered_commands = [each for each in app.registered_commands if each.name in first]
    with as_process():
        (chosen if chosen.registered_commands else app)(arguments, prog_name="armdeploy", windows_expand_args=False)
