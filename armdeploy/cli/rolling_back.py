"""The way from a backup to a reviewed plan."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from armdeploy.adf.resources import Resources, tracked
from armdeploy.cli.planning import Planning
from armdeploy.cli.session import Session
from armdeploy.config.group import Group
from armdeploy.core.problems import ArmdeployError, Problem, Refused
from armdeploy.desired.model import Desired, Revision
from armdeploy.desired.patches import loose_secret
from armdeploy.plan.model import Plan
from armdeploy.plan.restore import SecretSources, restoration
from armdeploy.state.backup import Backup
from armdeploy.state.record import Run


def plan_rollback(session: Session, planning: Planning, backup_file: Path | None) -> Plan:
    group = planning.group()
    live, record = planning.read(group)
    releases = (record.underway.undoable if record.underway else record.undoable) if record else ()
    if not releases:
        message = f"armdeploy has no record of a release that changed {group.target.factory}."
        raise Refused(Problem("bad-backup", message, "To go back, release the older commit with --source."))
    backup, lost = _backups_of(releases, backup_file, group)
    if record and record.last and record.last.action == "rollback" and not record.last.partial:
        backup = backup.with_secrets_taken_back()
    unread: list[Problem] = []

    @cache
    def current() -> Resources:
        """Read only for its secrets, so that a rollback does not hang on a broken source."""
        try:
            return tracked(session.desired(group, fetch=False).resources.values())
        except ArmdeployError as error:
            unread.extend(error.problems)
            return {}

    base = Desired(group.environment, group.target, Revision("backup"), group.rules, {})
    sources = SecretSources(lambda key: current().get(key), partial(loose_secret, group, session.redactor))
    desired, left = restoration(base, backup, live.resources, sources)
    planning.unrestored = [*lost, *left, *(unread if left else ())]
    return planning.plan(desired, live, record)


def _backups_of(releases: Sequence[Run], given: Path | None, group: Group) -> tuple[Backup, list[Problem]]:
    """The last release's backup is a must. Those of the unfinished ones before it may have died with their agent."""
    backup = Backup.open(given, group.root, group.target, releases[-1])
    folder = given.parent if given and given.is_file() else given
    for earlier in reversed(releases[:-1]):
        try:
            backup = backup.after(Backup.open(folder, group.root, group.target, earlier))
        except Refused as refusal:
            message = f"What an unfinished release wrote before the last one is not undone. {refusal}"
            hint = "Put all their backups in one folder for --backup, or release the older commit."
            return backup, [Problem("not-restored", message, hint)]
    return backup, []
