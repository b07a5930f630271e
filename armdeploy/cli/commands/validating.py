"""The command that validates a source."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from armdeploy.cli.registration import command

if TYPE_CHECKING:
    from armdeploy.cli.session import Session


@command(
    ("plain_form", "source", "groups", "allow"),
    "armdeploy validate",
    "armdeploy validate --source . --base origin/main",
    "armdeploy validate --source main --allow 'missing-setting:pipelines/Draft*'",
)
def _validate(
    session: "Session",
    base: Annotated[str | None, Option(metavar="SOURCE", help="Report only what this source does not have.")] = None,
) -> None:
    """Find broken expressions, activities and references in a source. Offline.

    It needs no variable groups. It does not check all that Studio's Validate button does.
    """
    from armdeploy.actions.validate import validate

    session.end_validate(validate(session.context, base))
