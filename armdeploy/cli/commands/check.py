from typing import Annotated

import typer

from armdeploy.cli import options

EXAMPLES = options.examples(
    "armdeploy check", "armdeploy check --fix", "armdeploy check prod --source origin/adf_publish"
)


def command(
    environments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ENV]...", help="All by default.", autocompletion=options.complete_environment),
    ] = None,
    fix: Annotated[
        bool, typer.Option("--fix", help="Remove stale overrides, and offer new parameters as comments.")
    ] = False,
    form: options.PlainFormat = options.PlainForm.text,
    source: options.Source = None,
    groups: options.Groups = options.DEFAULT_GROUPS,
    assignments: options.Assignments = None,
    override_strings: options.OverrideStrings = None,
    allow: options.Allow = None,
) -> None:
    """Hold the variable groups against the template and each other. Offline."""
    from armdeploy.cli.checking import check
    from armdeploy.cli.session import Session
    from armdeploy.config.group import Flags

    flags = Flags(source, assignments or (), override_strings or (), allow or ())
    with Session("check", groups, flags, as_json=form == "json").boundary() as session:
        raise typer.Exit(check(session, environments or [], fix=fix))
