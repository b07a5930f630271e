from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Annotated

from typer import Option

from armdeploy.cli import options

EXAMPLES = options.examples(
    "armdeploy sandbox --port 8080",
    "armdeploy sandbox --factory SUBSCRIPTION/rg-test/adf-test",
    "armdeploy sandbox --tls",
)


def command(
    port: Annotated[int, Option(min=0, max=65535, help="On 127.0.0.1; 0 takes a free one.")] = 0,
    factories: Annotated[
        list[str] | None,
        Option("--factory", metavar="SUBSCRIPTION/GROUP/NAME", help="An empty factory to add. Repeatable."),
    ] = None,
    delays: Annotated[bool, Option("--delays", help="Answer as slowly as Azure, and throttle.")] = False,
    tls: Annotated[bool, Option("--tls", help="Speak HTTPS, and write a config folder for the az CLI.")] = False,
    groups: options.Groups = options.DEFAULT_GROUPS,
) -> None:
    """Serve the local stand-in for Azure, with each environment's factory."""
    from armdeploy.cli.sandboxing import add_factory, sandbox_state_file, seed_sandbox
    from armdeploy.cli.session import Session
    from armdeploy.cli.terminal import show
    from armdeploy.config.group import Flags
    from armdeploy.core.problems import Problem, WrongUsage
    from armdeploy.report.lines import line
    from armdeploy.sandbox import Delays, Sandbox, Settings
    from armdeploy.sandbox.az_profile import write_az_profile
    from armdeploy.sandbox.tls import self_signed

    with Session("sandbox", groups, Flags()).boundary() as session:
        addresses = [factory.split("/") for factory in factories or ()]
        if any(len(address) != 3 or not all(address) for address in addresses):
            raise WrongUsage(Problem("usage", "--factory takes SUBSCRIPTION/GROUP/NAME."))
        has_groups = groups != options.DEFAULT_GROUPS or groups.is_dir()
        state_file = sandbox_state_file(session.folder.root if has_groups else Path.cwd())
        sandbox = session.cleanup.enter_context(Sandbox(state_file=state_file, port=port, logging=False))
        subscriptions = [address[0] for address in addresses]
        for environment in session.folder.environments if has_groups else ():
            subscriptions.append(seed_sandbox(session, session.group(environment), sandbox).factory.target.subscription)
        for address in addresses:
            add_factory(sandbox, *address)
        variables: dict[str, str] = {}
        if tls:
            # Only now, since the client that furnished it does not trust this certificate.
            sandbox.close()
            folder = Path(session.cleanup.enter_context(TemporaryDirectory(prefix="armdeploy-sandbox-")))
            pair = self_signed(folder)
            sandbox = session.cleanup.enter_context(Sandbox(state_file=state_file, port=port, logging=False, tls=pair))
            variables = write_az_profile(folder / "az", sandbox.url, pair[0], subscriptions)
        if delays:
            sandbox.settings = Settings(delays=Delays.measured(), throttle=True)
        show(line(0, f"{name}={value}") for name, value in {"ARMDEPLOY_ENDPOINT": sandbox.url, **variables}.items())
        session.display.say("Serving until Ctrl+C. Any bearer token is accepted.")
        with suppress(KeyboardInterrupt):
            while not Event().wait(0.5):
                pass
