from pathlib import Path
from typing import Annotated

from typer import Option

from armdeploy.cli import options

EXAMPLES = options.examples(
    "armdeploy plan prod",
    "armdeploy plan prod --report plan.html --out prod.plan",
    "armdeploy plan prod --format json --exit-code",
)


def command(
    environment: options.Environment,
    form: options.Format = options.Form.text,
    reports: options.Reports = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Save the plan, for `release --plan`.")] = None,
    exit_code: Annotated[bool, Option("--exit-code", help="Exit with 4 if there are changes.")] = False,
    no_delete: options.NoDelete = False,
    source: options.Source = None,
    groups: options.Groups = options.DEFAULT_GROUPS,
    assignments: options.Assignments = None,
    override_strings: options.OverrideStrings = None,
    allow: options.Allow = None,
    sandbox: options.InSandbox = False,
    verbose: options.Verbose = False,
) -> None:
    """Show what a release would do. It only reads."""
    from armdeploy.cli.outputs import Outputs
    from armdeploy.cli.planning import Planning
    from armdeploy.cli.session import Session
    from armdeploy.config.group import Flags
    from armdeploy.core.problems import Exit

    flags = Flags(source, assignments or (), override_strings or (), allow or (), delete=not no_delete)
    with Session("plan", groups, flags, verbose=verbose).boundary() as session:
        outputs = Outputs(session, environment, form, sandbox)
        outputs.reserve(reports or (), out)
        if out:
            outputs.reserve_plan_file(out)
        planning = Planning(session, outputs, environment, in_sandbox=sandbox)
        plan = planning.plan_release()
        if out:
            out.write_text(planning.saved_form(plan).to_text(), encoding="utf-8")
        planning.finish_dry(Exit.PENDING if exit_code and plan.has_changes else Exit.DONE)
