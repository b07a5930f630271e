"""`plan` and `render`: what a release would do, and what it would deploy. They only read."""

from pathlib import Path

from armdeploy.actions.context import Context
from armdeploy.azure.factory import LiveFactory
from armdeploy.checks.registry import CheckedPlan, offline_problems
from armdeploy.config.group import Group
from armdeploy.core.problems import Refused
from armdeploy.desired.global_parameters import with_live_globals
from armdeploy.desired.model import Environment, Goal
from armdeploy.plan.planner import make_plan
from armdeploy.plan.saved import SavedPlan
from armdeploy.report.document import Report
from armdeploy.report.json_output import render_resources
from armdeploy.state.lock import lock_conflict
from armdeploy.state.record import Record, StateSnapshot


def plan(context: Context, environment: str, *, out: Path | None = None) -> tuple[Report, SavedPlan]:
    """Returns the plan's report and its saved form, which also goes to `out`. Raises Refused if it has problems."""
    group = context.group(environment)
    goal = read_goal(context, group)
    live, snapshot = context.connect(group).read(context.progress)
    note_pending_run(context, snapshot)
    checked = checked_plan(context, completed(goal, live, snapshot.record), live, snapshot.record)
    saved = saved_form(context, checked)
    if out:
        out.write_text(saved.to_text(), encoding="utf-8")
    return context.report.planned(), saved


def load_saved_plan(context: Context, environment: str, path: Path) -> SavedPlan:
    return SavedPlan.load(path, context.group(environment).target)


def render(context: Context, environment: str) -> str:
    """Returns the environment's resources as JSON, with secrets masked."""
    goal = context.environment(context.group(environment), fetch=False)
    if problems := goal.scope.rules.blocking(offline_problems(goal)):
        raise Refused(*problems)
    return render_resources(goal.desired.inputs.evaluated, context.redactor)


def read_goal(context: Context, group: Group, *, needs_secrets: bool = False) -> Environment:
    """Reads the source, and refuses what can be found offline before anyone signs in."""
    with context.progress.step(f"Read {group.source}"):
        goal = context.environment(group, fetch=True)
    context.report.revision = goal.desired.revision
    context.report.notes += goal.diagnostics.notes
    missing = goal.diagnostics.missing_secrets if needs_secrets else ()
    if problems := group.rules.blocking([*offline_problems(goal), *missing]):
        raise Refused(*problems)
    return goal


def completed(goal: Environment, live: LiveFactory, record: Record | None) -> Environment:
    """Adds to the goal what depends on the live factory."""
    return with_live_globals(goal, live.resources, lambda key: bool(record and record.state_of(key).released))


def note_pending_run(context: Context, snapshot: StateSnapshot) -> None:
    if conflict := lock_conflict(snapshot, context.owner):
        context.report.notes.append(f"{conflict.message} This plan may show its work half done.")
    elif snapshot.record and snapshot.record.pending:
        context.report.notes.append("An earlier release never finished. `armdeploy recover` cleans up after it.")


def checked_plan(
    context: Context, goal: Goal, live: LiveFactory, record: Record | None, approved: SavedPlan | None = None
) -> CheckedPlan:
    """Refuses a plan that has problems, or that differs from the approved one."""
    checked = CheckedPlan(make_plan(goal, live, record))
    context.report.add_plan(checked, context.folder.environments)
    stale = approved.staleness(saved_form(context, checked)) if approved else []
    if problems := [*stale, *checked.problems]:
        raise Refused(*problems)
    return checked


def saved_form(context: Context, checked: CheckedPlan) -> SavedPlan:
    return SavedPlan.of(checked.plan, sandbox=context.in_sandbox)
