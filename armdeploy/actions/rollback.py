"""`rollback`: undoes the last release, from its backup."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from armdeploy.actions.context import Context
from armdeploy.actions.plan import checked_plan
from armdeploy.actions.release import confirm_and_apply, read_factory
from armdeploy.adf.resources import Resources
from armdeploy.azure.factory import LiveFactory
from armdeploy.checks.registry import CheckedPlan
from armdeploy.config.group import Group
from armdeploy.core.problems import ArmdeployError, Problem, Refused
from armdeploy.desired.model import Goal, Scope
from armdeploy.desired.patches import secret_from_group
from armdeploy.plan.restore import SecretSources, goal_from_backup
from armdeploy.plan.saved import SavedPlan
from armdeploy.report.document import Report
from armdeploy.state.backup import Backup
from armdeploy.state.record import Record, Run


def rollback(context: Context, environment: str, *, backup: Path | None = None, dry_run: bool = False) -> Report:
    def make_plan(group: Group, approved: SavedPlan | None) -> CheckedPlan:
        live, record = read_factory(context, group, dry_run=dry_run)
        return checked_plan(context, _goal(context, group, live, record, backup), live, record, approved)

    return confirm_and_apply(context, environment, make_plan, dry_run=dry_run)


def _goal(context: Context, group: Group, live: LiveFactory, record: Record | None, backup_file: Path | None) -> Goal:
    releases = (record.pending.undoable if record.pending else record.undoable) if record else ()
    if not releases:
        message = f"armdeploy has no record of a release that changed {group.target.factory}."
        raise Refused(Problem("bad-backup", message, "To go back, release the older commit with --source."))
    backup, lost = _backups_of(releases, backup_file, group)
    if record and record.last and record.last.action == "rollback" and not record.last.partial:
        backup = backup.without_replaced_secrets()
    unread: list[Problem] = []

    @cache
    def current() -> Resources:
        """Reads the source. Only a secret needs it, so a broken source does not block a rollback."""
        try:
            return context.environment(group, fetch=False).desired.resources
        except ArmdeployError as error:
            unread.extend(error.problems)
            return {}

    sources = SecretSources(lambda key: current().get(key), partial(secret_from_group, group, context.redactor))
    goal = goal_from_backup(backup, group.environment, group.target, Scope(group.rules), live.resources, sources)
    left = goal.diagnostics.not_restored
    return replace(goal, diagnostics=replace(goal.diagnostics, not_restored=[*lost, *left, *(unread if left else ())]))


def _backups_of(releases: Sequence[Run], given: Path | None, group: Group) -> tuple[Backup, list[Problem]]:
    """Merges the releases' backups. The last is required. An earlier one may have been lost with its agent."""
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
