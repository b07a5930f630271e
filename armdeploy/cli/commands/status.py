import sys
from typing import Annotated

import typer

from armdeploy.cli import options

EXAMPLES = options.examples("armdeploy status prod", "armdeploy status prod --exit-code --format json")


def command(
    environment: options.Environment,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit with 4 unless all is as last released.")] = False,
    form: options.PlainFormat = options.PlainForm.text,
    source: options.UnusedSource = None,
    groups: options.Groups = options.DEFAULT_GROUPS,
    assignments: options.Assignments = None,
    sandbox: options.InSandbox = False,
    verbose: options.Verbose = False,
) -> None:
    """Show the last release, drift since, and triggers that are off."""
    from armdeploy.cli.reach import reach_azure
    from armdeploy.cli.session import Session
    from armdeploy.cli.terminal import show, write
    from armdeploy.config.group import Flags
    from armdeploy.core.problems import Exit
    from armdeploy.release.status import read_status
    from armdeploy.report.status import status_json, status_lines

    flags = Flags(source, assignments or ())
    with Session("status", groups, flags, as_json=form == "json", verbose=verbose).boundary() as session:
        group = session.group(environment)
        status = read_status(reach_azure(session, group, in_sandbox=sandbox), group.rules, session.progress)
        if session.as_json:
            write(sys.stdout, status_json(status, group.target))
        else:
            show(status_lines(status, group.target))
        raise typer.Exit(Exit.PENDING if exit_code and not status.is_clean else Exit.DONE)
