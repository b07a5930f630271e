import sys

from armdeploy.cli import options

EXAMPLES = options.examples("armdeploy render prod", "armdeploy render prod --source origin/adf_publish > prod.json")


def command(
    environment: options.Environment,
    source: options.Source = None,
    groups: options.Groups = options.DEFAULT_GROUPS,
    assignments: options.Assignments = None,
    override_strings: options.OverrideStrings = None,
    allow: options.Allow = None,
) -> None:
    """Print what would be deployed, with secrets masked. Offline."""
    from armdeploy.cli.session import Session
    from armdeploy.cli.terminal import write
    from armdeploy.config.group import Flags
    from armdeploy.core.problems import Refused
    from armdeploy.report.formats import render_resources

    with Session(
        "render", groups, Flags(source, assignments or (), override_strings or (), allow or ())
    ).boundary() as session:
        desired = session.desired(session.group(environment), fetch=False)
        if problems := desired.rules.blocking(desired.problems):
            raise Refused(*problems)
        write(sys.stdout, render_resources(desired.resources, session.redactor))
