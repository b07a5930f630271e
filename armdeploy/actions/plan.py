"""`plan`: what a release would do. It only reads."""

from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Literal

from armdeploy.actions.context import Context
from armdeploy.actions.promotion import promoted_environment
from armdeploy.actions.rehearsal import with_stand_ins
from armdeploy.actions.released import released_bodies
from armdeploy.adf.graph import referrers, runs_on_events
from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.adf.resources import GLOBALS, Key, Resource, parse_label
from armdeploy.azure.factory import LiveFactory
from armdeploy.azure.preflight import Preflight
from armdeploy.azure.runs import PipelineRun
from armdeploy.checks.preflight import with_preflight_notes
from armdeploy.checks.registry import CheckedPlan, offline_problems
from armdeploy.config.group import Group
from armdeploy.config.targets import Targets
from armdeploy.core.files import display_path
from armdeploy.core.problems import Refused
from armdeploy.core.threads import spawn
from armdeploy.desired.global_parameters import with_live_globals
from armdeploy.desired.group_location import with_group_location
from armdeploy.desired.model import Environment, Goal
from armdeploy.desired.once import with_live_values
from armdeploy.plan.model import Past, Plan
from armdeploy.plan.planner import make_plan
from armdeploy.plan.saved import SavedPlan
from armdeploy.plan.selection import select, with_selection
from armdeploy.report.document import Report
from armdeploy.sources.lineage import lineage_of
from armdeploy.state.backup import Backup
from armdeploy.state.clients import FactoryClients
from armdeploy.state.fingerprint_v2 import fingerprint
from armdeploy.state.history import rebuild_history
from armdeploy.state.lock import lock_conflict
from armdeploy.state.record import Record, StateSnapshot
from armdeploy.state.stored import Model, StoredFormat
from armdeploy.state.transitions import was_inherited

_STALE = "stale-override"


def plan(context: Context, environment: str, *, out: Path | None = None) -> tuple[Report, CheckedPlan]:
    """Returns the plan with its report, and saves it to `out`. Raises Refused if it has problems."""
    group = context.group(environment)
    goal = read_goal(context, group)
    live, snapshot = read_for_plan(context, group, goal.desired.resources.values())
    checked = checked_plan(context, group, completed(goal, live, snapshot.record), live, snapshot)
    if out:
        out.write_text(saved_form(context, checked).to_text(), encoding="utf-8")
    return context.report.planned(), checked


def load_saved_plan(context: Context, environment: str, path: Path, action: str = "release") -> SavedPlan:
    return SavedPlan.load(path, context.group(environment).target, action)


def read_goal(
    context: Context, group: Group, *, needs_secrets: bool = False, approved: SavedPlan | None = None
) -> Environment:
    """Reads the source, and refuses what can be found offline. That needs no answer from Azure."""
    context.read_ahead(group)
    asked = context.flags.promoted_from
    if (origin := approved.promoted_from if approved and asked is None else asked) is not None:
        with context.progress.step(f"Read the commit that {origin} has"):
            goal = promoted_environment(context, group, origin, approved.commit if approved and not asked else None)
    else:
        with context.progress.step(f"Read {group.source}"):
            goal = context.environment(group, fetch=True)
    context.report.revision = goal.desired.revision
    context.report.notes += goal.diagnostics.notes
    # Which resources a selection takes is known only with the live factory.
    judged = _with_unselected(context, goal, goal.desired.resources) if group.rules.selection else goal
    missing = judged.diagnostics.missing_secrets if needs_secrets and not context.in_sandbox else ()
    if problems := group.rules.blocking([*offline_problems(judged), *missing]):
        raise Refused(*problems)
    return goal


def _with_unselected(
    context: Context,
    goal: Environment,
    unselected: Collection[Key],
    complete: Callable[[Environment], Environment] = lambda goal: goal,
) -> Environment:
    """Leaves these resources alone, and drops their faults: another team's missing value blocks nobody."""
    found, scope = goal.diagnostics, replace(goal.scope, unselected=frozenset(unselected))
    if not (found.problems or found.missing_secrets):
        return replace(goal, scope=scope)
    takes_globals = any(key.type == GLOBAL_PARAMETERS and key not in scope.unselected for key in goal.desired.resources)
    left_out = scope.unselected - {GLOBALS} if takes_globals else scope.unselected | {GLOBALS}
    group = replace(goal.group, rules=replace(goal.group.rules, left_out=left_out))
    rest = complete(context.build(goal.template, group)).diagnostics
    # An override is stale if nothing in the whole source takes it.
    stale, codes = [each for each in found.problems if each.code == _STALE], {each.code for each in found.problems}
    problems = [*stale, *(each for each in rest.problems if each.code in codes - {_STALE})]
    # The group's variables report a missing secret once for each build.
    missing = list(dict.fromkeys(rest.missing_secrets))
    return replace(goal, scope=scope, diagnostics=replace(found, problems=problems, missing_secrets=missing))


def completed(goal: Environment, live: LiveFactory, record: Record | None) -> Environment:
    """Adds to the goal what depends on the live factory."""
    last = record.last.environment if record and record.last else None
    problems = [*Targets(goal.group.folder).clashes_with_last(goal.group, last), *goal.diagnostics.problems]
    goal = with_live_globals(
        replace(goal, diagnostics=replace(goal.diagnostics, problems=problems)),
        live.resources,
        lambda key: bool(record and record.state_of(key).released),
        lambda held: bool(record and was_inherited(record, held)),
    )
    goal = with_group_location(goal, live.monitor.group_location) if live.monitor else goal
    return with_live_values(goal, live.resources, live.time)


def read_for_plan(context: Context, group: Group, expected: Iterable[Resource]) -> tuple[LiveFactory, StateSnapshot]:
    """Reads the factory for a run that writes nothing. Another run that has not ended is only noted."""
    clients = context.connect(group)
    preflight = Preflight(clients.client, group.target, to_write=False)
    runs = runs_in_progress(context, clients)
    live, snapshot = clients.read(context.progress, expected, partial(prepare_plan, clients, preflight, expected))
    if conflict := lock_conflict(snapshot, context.owner):
        context.report.notes.append(f"{conflict.message} This plan may show its work half done.")
    elif snapshot.record and snapshot.record.pending:
        context.report.notes.append("An earlier release never finished. `armdeploy recover` cleans up after it.")
    return replace(live, preflight=preflight, runs=runs), snapshot


def prepare_plan(
    clients: FactoryClients, preflight: Preflight, expected: Iterable[Resource], record: Record | None
) -> None:
    """Does, while the factory is still being listed, what the plan would otherwise wait for."""
    # Only the event triggers that seem new or edited are asked about. The plan asks about any that this misses.
    triggers = [each for each in expected if runs_on_events(each)]
    running = set(map(parse_label, record.running if record else ()))
    edited = (
        each
        for each in triggers
        if each.secrets or not record or record.state_of(each.key).fingerprint != fingerprint(each)
    )
    preflight.ask_about(edited, (each for each in triggers if each.key not in running))
    if clients.records.is_slow:
        # Each of these is done once and kept.
        import_module("deepdiff")
        referrers(expected)
        for model in (*Model.__subclasses__(), *StoredFormat.__subclasses__()):
            model.model_rebuild()


def runs_in_progress(context: Context, clients: FactoryClients) -> Future[list[PipelineRun]] | None:
    """Queries the runs in the background, so that the answer is there when the listing ends."""
    return spawn(clients.runs.in_progress) if context.command in ("plan", "release", "rollback") else None


def checked_plan(
    context: Context,
    group: Group,
    goal: Goal,
    live: LiveFactory,
    snapshot: StateSnapshot,
    approved: SavedPlan | None = None,
) -> CheckedPlan:
    """Makes the plan, narrows it to the selection, and accepts it."""
    record = snapshot.record
    released = partial(released_bodies, context, group, live.resources, record, goal=goal)
    past = replace(_past(context, group, goal, snapshot), released=released)

    def plan_for(goal: Goal) -> Plan:
        return make_plan(with_stand_ins(goal) if context.in_sandbox else goal, live, record, past)

    made = plan_for(goal)
    if group.rules.selection and isinstance(goal, Environment):
        selected = select(made)
        narrowed = _with_unselected(context, goal, selected.unselected, lambda each: completed(each, live, record))
        made = with_selection(plan_for(narrowed), selected)
    return accepted_plan(context, made, approved)


def accepted_plan(context: Context, plan: Plan, approved: SavedPlan | None) -> CheckedPlan:
    """Adds the plan to the report. Raises Refused if it has problems, or differs from the approved one."""
    checked = CheckedPlan(with_preflight_notes(plan))
    context.report.add_plan(checked, context.folder.environments)
    stale = approved.staleness(saved_form(context, checked, approved.fingerprints)) if approved else []
    if problems := [*stale, *checked.problems]:
        raise Refused(*problems)
    return checked


def saved_form(context: Context, checked: CheckedPlan, fingerprints: Literal[1, 2] = 2) -> SavedPlan:
    return SavedPlan.of(checked.plan, sandbox=context.in_sandbox, fingerprints=fingerprints)


def _past(context: Context, group: Group, goal: Goal, snapshot: StateSnapshot) -> Past:
    if snapshot.record is None:
        return past_without_record(context, group, snapshot)
    source, deployed = goal.desired.revision, snapshot.record.last
    if (
        not (source.repository and source.commit and deployed and deployed.commit)
        or deployed.git_mode != source.is_git_mode
    ):
        return Past()
    return Past(lineage_of(source.repository, deployed.commit, source.commit))


def past_without_record(context: Context, group: Group, snapshot: StateSnapshot) -> Past:
    trace = snapshot.trace or _local_trace(context, group)
    return Past(trace=trace, history=rebuilt_history(context, group) if trace else None)


def rebuilt_history(context: Context, group: Group, more: Iterable[Backup] = ()) -> Record:
    """Returns what the backups in Azure and on this machine still tell, when the record is lost."""
    files = [*(backup for _, backup in context.local_backups(group)), *more]
    return rebuild_history(context.connect(group).deployments, files)


def _local_trace(context: Context, group: Group) -> str | None:
    """Names a backup on this machine of a release that reached the factory."""
    for path, backup in context.local_backups(group):
        # A backup is written before the lock is taken. Version 1 has no number, and no record.
        if backup.record or backup.previous or backup.run.number is None:
            return f"the backup {display_path(path)}"
    return None
