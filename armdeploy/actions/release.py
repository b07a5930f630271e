"""`release`: plans, asks for confirmation, and applies."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from armdeploy.actions.context import Context
from armdeploy.actions.plan import checked_plan, note_pending_run, read_goal
from armdeploy.actions.recover import recover_run
from armdeploy.azure.factory import LiveFactory
from armdeploy.checks.registry import CheckedPlan
from armdeploy.config.group import Group
from armdeploy.config.rules import Allowance
from armdeploy.core.problems import Refused, some_of
from armdeploy.desired.build import with_live_global_types
from armdeploy.plan.saved import SavedPlan
from armdeploy.release.run import Release
from armdeploy.report.build import ReportBuilder
from armdeploy.report.document import Report
from armdeploy.state.lock import lock_conflict
from armdeploy.state.record import Record


def release(
    context: Context,
    environment: str,
    report: ReportBuilder,
    *,
    approved: SavedPlan | None = None,
    dry_run: bool = False,
) -> Report:
    """Raises while the factory is unchanged. After the first write, the returned report says how the run ended."""

    def make_plan(group: Group, approved: SavedPlan | None) -> CheckedPlan:
        goal = read_goal(context, group, report, needs_secrets=not dry_run)
        live, record = read_factory(context, group, report, dry_run=dry_run)
        return checked_plan(context, with_live_global_types(goal, live.resources), live, record, report, approved)

    return confirm_and_apply(context, environment, report, make_plan, approved=approved, dry_run=dry_run)


def load_plan(context: Context, environment: str, path: Path, report: ReportBuilder) -> SavedPlan:
    report.target = context.group(environment).target
    return SavedPlan.load(path, report.target)


def confirm_and_apply(
    context: Context,
    environment: str,
    report: ReportBuilder,
    make_plan: Callable[[Group, SavedPlan | None], CheckedPlan],
    *,
    approved: SavedPlan | None = None,
    dry_run: bool,
) -> Report:
    group = _with_approved_options(context.group(environment), approved)
    report.target = group.target
    checked = make_plan(group, approved)
    if dry_run:
        report.notes += [f"{each.message} {each.hint}".strip() for each in checked.plan.diagnostics.not_restored]
        return report.planned()
    if checked.plan.changes or checked.plan.trigger_changes:
        context.callbacks.on_plan(report)
        if context.callbacks.confirm:
            context.confirm(f"Apply this to {group.target.factory}?")
            # Minutes may have passed at the prompt.
            approved = SavedPlan.of(checked.plan, sandbox=context.in_sandbox)
            group = _with_approved_options(context.group(environment), approved)
            checked = make_plan(group, approved)
    run = Release(checked, context.connect(group), context.owner, context.progress, context.redactor, group.root)
    return report.ended(context.run_cancellable(run), context.progress.steps)


def read_factory(
    context: Context, group: Group, report: ReportBuilder, *, dry_run: bool
) -> tuple[LiveFactory, Record | None]:
    """Reads the factory for a run that will write. It is refused if another is alive, and recovers one that is dead."""
    clients = context.connect(group)
    live, snapshot = clients.read(context.progress, to_write=not dry_run)
    if dry_run:
        note_pending_run(context, snapshot, report)
    elif snapshot.record and snapshot.record.pending:
        if (conflict := lock_conflict(snapshot, context.owner)) and not group.rules.allows(conflict):
            raise Refused(conflict)
        context.confirm("An earlier release never finished. Recover it first?")
        recovered = recover_run(context, group, snapshot.record, snapshot.time)
        names = f", starting {some_of(each.label for each in recovered.started)}" if recovered.started else ""
        report.notes.append(f"An earlier release never finished, and was recovered first{names}.")
        report.notes += [problem.message for problem in recovered.problems]
        live, snapshot = clients.read(context.progress, to_write=True)
    return live, snapshot.record


def _with_approved_options(group: Group, approved: SavedPlan | None) -> Group:
    """A saved plan carries its --allow and --no-delete."""
    if approved is None:
        return group
    allow = (*group.rules.allow, *map(Allowance.parse, approved.allow))
    return replace(group, rules=replace(group.rules, allow=allow, delete=group.rules.delete and approved.delete))
