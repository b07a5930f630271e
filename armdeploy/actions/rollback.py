"""`rollback`: takes the factory back to an earlier release, from the backups of the later ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from pathlib import Path

from armdeploy.actions.context import Context
from armdeploy.actions.plan import checked_plan, rebuilt_history
from armdeploy.actions.rehearsal import sources_with_stand_ins
from armdeploy.actions.release import confirm_and_apply, read_factory
from armdeploy.adf.resources import Resources, keyed, labels_of, parse_label
from armdeploy.azure.factory import LiveFactory
from armdeploy.checks.registry import CheckedPlan
from armdeploy.config.group import Group
from armdeploy.config.rules import Rules
from armdeploy.core.files import display_path
from armdeploy.core.problems import ArmdeployError, Problem, Refused, format_time, some_of
from armdeploy.core.threads import parallel_map
from armdeploy.desired.model import Goal, Scope
from armdeploy.desired.patches import patched_secret, secret_parameter
from armdeploy.plan.restore import goal_from_backup
from armdeploy.plan.restore_secrets import SecretSources, unverified_secret
from armdeploy.plan.restore_windows import with_window_starts
from armdeploy.plan.rollback_target import RollbackTarget, rollback_target
from armdeploy.plan.saved import SavedPlan
from armdeploy.report.document import Report
from armdeploy.state.backup import Backup, backups_in, local_folder
from armdeploy.state.drift import drift_since_release
from armdeploy.state.history import read_backup
from armdeploy.state.record import HistoryEntry, Record
from armdeploy.state.spelling import as_sent
from armdeploy.state.triggers import is_lost, with_paused


def rollback(
    context: Context,
    environment: str,
    *,
    to: int | None = None,
    backup: Path | None = None,
    dry_run: bool = False,
    approved: SavedPlan | None = None,
    out: Path | None = None,
) -> Report:
    """Without `to`, it undoes the last release. `backup` is a file or folder that is searched first."""

    def make_plan(group: Group, approved: SavedPlan | None) -> CheckedPlan:
        live, snapshot = read_factory(context, group, dry_run=dry_run)
        record = snapshot.record
        given = [] if record else _given_backups(backup, group)
        clients = context.connect(group)
        if given:
            labels = [label for each in given if each.record for label in each.record.entries]
            live = replace(live, resources={**live.resources, **clients.read_monitoring(labels, None)})
            record = _record_from_backup(given, group, live)
            live, snapshot = with_paused(live, record), replace(snapshot, record=record)
        if record is None:
            record = _history_without_record(context, group, given)
            if record.history:
                snapshot = replace(
                    snapshot, trace=snapshot.trace or f"the backup of release {record.history[-1].number}"
                )
        target = rollback_target(record, approved.to if approved and to is None else to, group.target.factory)
        merged = _merged_backup(context, group, record, target, backup)
        labels = [*merged.created, *(each.resource().label for each in merged.resources)]
        live = replace(live, resources={**live.resources, **clients.read_monitoring(labels, record)})
        goal = _goal(context, group, live, record, target, merged, needs_secrets=out is None)
        return checked_plan(context, group, goal, live, snapshot, approved)

    return confirm_and_apply(context, environment, make_plan, approved=approved, dry_run=dry_run, out=out)


def _goal(
    context: Context,
    group: Group,
    live: LiveFactory,
    record: Record,
    target: RollbackTarget,
    backup: Backup,
    *,
    needs_secrets: bool,
) -> Goal:
    unread: list[Problem] = []

    @cache
    def current() -> Resources:
        """Reads the source. Only a secret may need it, so a broken source does not block a rollback."""
        try:
            return context.environment(group, fetch=False).desired.resources
        except ArmdeployError as error:
            unread.extend(error.problems)
            return {}

    sources = SecretSources(
        lambda key: current().get(key),
        partial(secret_parameter, group, context.redactor),
        partial(patched_secret, group, context.redactor),
        lambda resource: as_sent(resource, record.state_of(resource.key).spelling),
        may_redirect=lambda parameter: parameter.lower() in {each.name.lower() for each in group.assignments},
        needs_values=needs_secrets,
    )
    sources = sources_with_stand_ins(sources) if context.in_sandbox else sources
    goal = goal_from_backup(backup, group.environment, group.target, Scope(group.rules), live.resources, sources)
    restoring, diagnostics = goal.desired.restoring, goal.diagnostics
    assert restoring
    problems, notes = _beyond_reach(backup, record, live, group.rules) if record.entries else ([], [])
    notes += [*diagnostics.notes, *map(unverified_secret, restoring.unverified), *target.notes]
    notes += [
        f"The source could not be read for secrets: {each.message}" for each in unread if diagnostics.not_restored
    ]
    desired = replace(goal.desired, restoring=replace(restoring, to=target.number, undoes=target.undoes))
    diagnostics = replace(diagnostics, notes=notes, not_restored=[*diagnostics.not_restored, *problems])
    return with_window_starts(replace(goal, desired=desired, diagnostics=diagnostics), live, record)


def _merged_backup(
    context: Context, group: Group, record: Record, target: RollbackTarget, given: Path | None
) -> Backup:
    if not target.needed:
        return Backup(factory=group.target.id, run=record.history[-1].run, previous=record.last)
    named = [Backup.read(given, group.target)] if given and not given.is_dir() else []
    if named and named[0].run.id not in {each.run.id for each in target.needed}:
        fault = f"is from {format_time(named[0].run.time)}, not from the last release or another that this undoes"
        raise Backup.refusal(display_path(given or Path()), fault, "Leave --backup out, or go further with --to.")
    folders = [local_folder(group.root, context.backup_folder), *([given.parent if named else given] if given else [])]

    def find(number: int) -> Backup | Problem:
        entry = by_number[number]
        try:
            return next((each for each in named if each.run.id == entry.run.id), None) or read_backup(
                deployments, entry
            )
        except Refused as refusal:
            files = (path for folder in reversed(folders) for path in folder.rglob(f"*{entry.run.id}.json"))
            return Backup.read(path, group.target) if (path := next(files, None)) else _missing(refusal, entry, record)

    deployments, by_number = context.connect(group).deployments, {each.number: each for each in target.needed}
    found = parallel_map(by_number, find).values()
    if problems := [each for each in found if isinstance(each, Problem)]:
        raise Refused(*problems)
    merged = reduce(lambda earlier, later: later.after(earlier), (each for each in found if isinstance(each, Backup)))
    was_restored = record.last and record.last.action == "rollback" and not record.last.partial
    return merged.without_replaced_secrets() if was_restored else merged


def _missing(refusal: Refused, entry: HistoryEntry, record: Record) -> Problem:
    nearer = f"With --to, go back no further than {entry.number}. " if entry.number < record.history[-1].number else ""
    hint = (
        f"{nearer}To go past it, pass --backup with the file that ends in {entry.run.id}.json, from "
        f".armdeploy/backups/ of the run on {format_time(entry.run.time)} by {entry.run.who}. "
        "Or release the older commit with --allow older-source."
    )
    return replace(refusal.problems[0], hint=hint)


def _given_backups(given: Path | None, group: Group) -> list[Backup]:
    if given is None:
        return []
    return (
        [each for _, each in backups_in(given, group.target)] if given.is_dir() else [Backup.read(given, group.target)]
    )


def _record_from_backup(given: Sequence[Backup], group: Group, live: LiveFactory) -> Record | None:
    """Returns the record that the newest backup file holds, if the factory is still as that run left it."""
    newest = max(given, key=lambda each: (each.run.time, each.run.number or 0), default=None)
    if newest is None or newest.record is None or drift_since_release(live.resources, newest.record, group.rules):
        return None
    return newest.record.changed(revision=0, writer="")


def _history_without_record(context: Context, group: Group, given: Sequence[Backup]) -> Record:
    """Returns what is left of the history. The guard `lost-record` then refuses the rollback unless it is allowed."""
    history = rebuilt_history(context, group, given)
    if history.history or len(given) != 1:
        return history
    entry = HistoryEntry(run=given[0].run.changed(number=given[0].run.number or 1), outcome="unknown")
    return history.changed(history=(entry,), oldest_target=entry.number - 1)


def _beyond_reach(backup: Backup, record: Record, live: LiveFactory, rules: Rules) -> tuple[list[Problem], list[str]]:
    """Says how the factory will still differ from that release, through what people did between releases."""
    saved = [each.resource() for each in backup.resources]
    covered = {*keyed(saved), *map(parse_label, backup.created)}
    drift = {
        label: how
        for label, how in drift_since_release(live.resources, record, rules).items()
        if parse_label(label) not in covered
    }
    missing = [label for label, how in drift.items() if how == "deleted"]
    problems = []
    if missing and is_lost(live, record):
        message = f"The factory was lost, and no backup holds {some_of(missing)}."
        problems.append(Problem("not-restored", message, "Release the commit that was deployed, to rebuild it."))
    ignored = [*labels_of(filter(rules.ignores, saved)), *filter(rules.ignores_label, backup.created)]
    hotfixes = labels_of(each.resource() for each in backup.resources if each.hotfix)
    lists = {
        "These are under `ignore`, and are not rolled back": ignored,
        "These come back as someone had edited them by hand": hotfixes,
        "Someone added, changed or deleted these since, and they stay so": list(drift),
    }
    return problems, [f"{text}: {some_of(labels, 20)}." for text, labels in lists.items() if labels]
