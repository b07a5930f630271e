"""The command that serves the stand-in for Azure."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Option

from armdeploy.cli.registration import command

if TYPE_CHECKING:
    from armdeploy.cli.session import Session


@command(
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
