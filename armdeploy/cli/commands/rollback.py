from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from armdeploy.cli import options

EXAMPLES = options.examples("armdeploy rollback prod", "armdeploy rollback prod --backup downloads/backups --dry-run")


def command(
    environment: options.Environment,
    backup: Annotated[
        Path | None, Option(metavar="FILE", help="The backup, or its folder, if not in .armdeploy/backups/.")
    ] = None,
    yes: options.Yes = False,
    dry_run: options.DryRun = False,
    no_delete: options.NoDelete = False,
    form: options.Format = options.Form.text,
    reports: options.Reports = None,
    source: options.Source = None,
    groups: options.Groups = options.DEFAULT_GROUPS,
    assignments: options.Assignments = None,
    override_strings: options.OverrideStrings = None,
    allow: options.Allow = None,
    sandbox: options.InSandbox = False,
    verbose: options.Verbose = False,
) -> None:
    """Undo the last release from its backup."""
    from armdeploy.cli.outputs import Outputs
    from armdeploy.cli.planning import Planning
    from armdeploy.cli.rolling_back import plan_rollback
    from armdeploy.cli.session import Session
    from armdeploy.config.group import Flags

    flags = Flags(source, assignments or (), override_strings or (), allow or (), delete=not no_delete)
    with Session("rollback", groups, flags, verbose=verbose).boundary() as session:
        outputs = Outputs(session, environment, form, sandbox)
        outputs.reserve(reports or (), backup)
        planning = Planning(session, outputs, environment, in_sandbox=sandbox)
        planning.run(partial(plan_rollback, session, planning, backup), yes=yes, dry_run=dry_run)
