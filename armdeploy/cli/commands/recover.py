from armdeploy.cli import options

EXAMPLES = options.examples("armdeploy recover prod", "armdeploy recover prod --yes --allow takeover")


def command(
    environment: options.Environment,
    yes: options.Yes = False,
    source: options.UnusedSource = None,
    groups: options.Groups = options.DEFAULT_GROUPS,
    assignments: options.Assignments = None,
    allow: options.Allow = None,
    sandbox: options.InSandbox = False,
    verbose: options.Verbose = False,
) -> None:
    """Settle a release that was killed, and bring its triggers back."""
    from armdeploy.cli.recovering import recover
    from armdeploy.cli.session import Session
    from armdeploy.config.group import Flags

    with Session(
        "recover", groups, Flags(source, assignments or (), allow=allow or ()), verbose=verbose
    ).boundary() as session:
        recover(session, session.group(environment), yes=yes, in_sandbox=sandbox)
