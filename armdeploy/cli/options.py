"""Options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option

from armdeploy.core.files import DEFAULT_GROUPS
from armdeploy.core.problems import Refused
from armdeploy.report.formats import Format


def complete_environment(context: Context, incomplete: str) -> list[str]:
    from armdeploy.config.folder import GroupFolder  # Too slow to load for --help.

    try:
        names = GroupFolder.open(Path(context.params.get("groups") or DEFAULT_GROUPS)).environments
    except Refused:
        return []
    return [name for name in names if name.startswith(incomplete)]


Environment = Annotated[
    str,
    Argument(
        metavar="ENV", help="The environment, as in variable_groups/ENV.yml.", autocompletion=complete_environment
    ),
]
Reports = Annotated[
    list[Path] | None,
    Option("--report", metavar="FILE", help="Also write a report: .md, .html, .json or .txt. Repeatable."),
]
DryRun = Annotated[bool, Option("--dry-run", help="Show the plan and write nothing.")]


Several = list[str] | None
_FORMAT = Option("--format", case_sensitive=False, help="The form of standard output.")
_SOURCE_HELP = "A git ref, REF:FOLDER, a folder, a zip file or a template file."
_OVERRIDES_HELP = 'In the ARM task\'s syntax: -name value -other "a b".'


@dataclass(frozen=True)
class SharedOptions:
    """The options that set up a session. Each command names those that it takes."""

    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first. Needed without a terminal.")] = False
    no_delete: Annotated[bool, Option("--no-delete", help="Keep the resources that would be deleted.")] = False
    only: Annotated[
        Several, Option("--only", metavar="PATTERN", help="Take only these changes, and what they need. Repeatable.")
    ] = None
    excepted: Annotated[Several, Option("--except", metavar="PATTERN", help="Hold these changes back. Repeatable.")] = (
        None
    )
    promoted_from: Annotated[
        str | None,
        Option("--from", metavar="ENV", help="Take the commit that ENV has.", autocompletion=complete_environment),
    ] = None
    no_verify: Annotated[bool, Option("--no-verify", help="Skip the smoke tests under `verify`.")] = False
    form: Annotated[Format, _FORMAT] = "text"
    plain_form: Annotated[Literal["text", "json"], _FORMAT] = "text"
    source: Annotated[str | None, Option("--source", metavar="SOURCE", help=_SOURCE_HELP)] = None
    # Accepted so that a script can pass the same flags to every command.
    unused_source: Annotated[str | None, Option("--source", hidden=True)] = None
    groups: Annotated[Path, Option("--groups", metavar="DIR", help="The folder of variable groups.")] = DEFAULT_GROUPS
    assignments: Annotated[
        Several, Option("--set", metavar="NAME=VALUE", help="Set a parameter or a variable. Repeatable.")
    ] = None
    overrides: Annotated[Several, Option("--override-parameters", metavar="STRING", help=_OVERRIDES_HELP)] = None
    allow: Annotated[
        Several, Option("--allow", metavar="CODE[:PATTERN]", help="Lift one guard for this run. Repeatable.")
    ] = None
    sandbox: Annotated[bool, Option("--sandbox", help="Use the local stand-in for Azure, kept under .armdeploy/.")] = (
        False
    )
    verbose: Annotated[bool, Option("--verbose", "-v", help="Log each request's method, path and status.")] = False


OFFLINE = ("source", "groups", "assignments", "overrides", "allow")
PLANNING = ("no_delete", "form", *OFFLINE, "sandbox", "verbose")
RELEASING = ("only", "excepted", "promoted_from", "no_verify", *PLANNING)
WITHOUT_SOURCE = ("unused_source", "groups", "assignments", "sandbox", "verbose")
