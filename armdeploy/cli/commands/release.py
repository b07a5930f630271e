from pathlib import Path
from typing import Annotated

from typer import Option

from armdeploy.cli import options

EXAMPLES = options.examples(
    "armdeploy release prod",
    "armdeploy release prod --sandbox",
    "armdeploy release prod --plan prod.plan --yes --report release.html",
)


def command(
    environment: options.Environment,
    yes: options.Yes = False,
    dry_run: options.DryRun = False,
    plan: Annotated[Path | None, Option(metavar="FILE", help="Release only if this saved plan still holds.")] = None,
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
    """Plan, confirm and apply."""
    from armdeploy.cli.outputs import Outputs
    from armdeploy.cli.planning import Planning
    from armdeploy.cli.session import Session
    from armdeploy.config.group import Flags

    flags = Flags(source, assignments or (), override_strings or (), allow or (), delete=not no_delete)
    with Session("release", groups, flags, verbose=verbose).boundary() as session:
        outputs = Outputs(session, environment, form, sandbox)
        outputs.reserve(reports or (), plan)
        planning = Planning(session, outputs, environment, in_sandbox=sandbox)
        if plan:
            planning.follow(plan)
        planning.run(planning.plan_release, yes=yes, dry_run=dry_run)
