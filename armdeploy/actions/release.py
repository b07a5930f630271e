"""`release`: plans, asks for confirmation, and applies."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from armdeploy.actions.context import Context
from armdeploy.actions.plan import (
    checked_plan,
    completed,
    prepare_plan,
    read_for_plan,
    read_goal,
    runs_in_progress,
    saved_form,
)
from armdeploy.actions.recover import recover_run
from armdeploy.adf.resources import Resource
from armdeploy.azure.factory import LiveFactory
from armdeploy.azure.preflight import Preflight
from armdeploy.checks.registry import CheckedPlan
from armdeploy.config.group import Group
from armdeploy.config.rules import Allowance, Selection
from armdeploy.core.problems import some_of
from armdeploy.plan.saved import SavedPlan
from armdeploy.release.run import Release
from armdeploy.report.answers import question
from armdeploy.report.document import Report
from armdeploy.state.lock import refuse_if_locked
from armdeploy.state.record import StateSnapshot

# In seconds. So soon after a run, a listing may still show the triggers as they were before it.
_LAG = 5


def release(context: Context, environment: str, *, approved: SavedPlan | None = None, dry_run: bool = False) -> Report:
    """Releases the source. It raises only while the factory is unchanged; after that, the report says how it ended."""

    def make_plan(group: Group, approved: SavedPlan | None) -> CheckedPlan:
        goal = read_goal(context, group, needs_secrets=not dry_run, approved=approved)
        live, snapshot = read_factory(context, group, goal.desired.resources.values(), dry_run=dry_run)
        return checked_plan(context, group, completed(goal, live, snapshot.record), live, snapshot, approved)

    return confirm_and_apply(context, environment, make_plan, approved=approved, dry_run=dry_run)


def confirm_and_apply(
    context: Context,
    environment: str,
    make_plan: Callable[[Group, SavedPlan | None], CheckedPlan],
    *,
    approved: SavedPlan | None = None,
    dry_run: bool,
    out: Path | None = None,
) -> Report:
    group = _with_approved_options(context.group(environment), approved)
    checked = make_plan(group, approved)
    if dry_run:
        if out:
            out.write_text(saved_form(context, checked).to_text(), encoding="utf-8")
        return context.report.planned()
    if checked.plan.changes or checked.plan.trigger_changes or checked.plan.smoke_tests:
        context.callbacks.on_plan(planned := context.report.planned())
        if context.callbacks.confirm:
            context.confirm(question(planned, f"Apply this to {group.target.factory}?"))
            # Minutes may have passed at the prompt.
            approved = saved_form(context, checked)
            group = _with_approved_options(context.group(environment), approved)
            checked = make_plan(group, approved)
    run = Release(checked, context.connect(group), context.operator(group), context.progress, context.redactor)
    return context.report.ended(context.run_cancellable(run.run, run.cancel), context.progress.steps)


def read_factory(
    context: Context, group: Group, expected: Iterable[Resource] = (), *, dry_run: bool, is_maintenance: bool = False
) -> tuple[LiveFactory, StateSnapshot]:
    """Reads the factory for a run that will write. It is refused if another is alive, and recovers one that is dead."""
    if dry_run:
        return read_for_plan(context, group, expected)
    clients = context.connect(group)
    preflight = Preflight(clients.client, group.target, to_write=True)
    runs, prepare = runs_in_progress(context, clients), partial(prepare_plan, clients, preflight, expected)

    def read() -> tuple[LiveFactory, StateSnapshot]:
        live, snapshot = clients.read(context.progress, expected, prepare)
        # The triggers were listed first, and the record was read last.
        age_at_listing = snapshot.age - (snapshot.time - live.time)
        if not (snapshot.record and (is_maintenance or snapshot.record.pause) and age_at_listing < _LAG):
            return live, snapshot
        # With a trigger's old state, a pause would miss it or lose it for good.
        clients.client.sleep(_LAG - max(snapshot.age, 0))
        return clients.read(context.progress, expected, prepare)

    live, snapshot = read()
    if snapshot.record and snapshot.record.pending:
        refuse_if_locked(snapshot, context.owner, group.rules)
        context.confirm("An earlier release never finished. Recover it first?")
        recovered = recover_run(context, group, snapshot.record, snapshot.time)
        context.report.recovered = len(recovered.started)
        names = f", starting {some_of(each.label for each in recovered.started)}" if recovered.started else ""
        context.report.notes.append(f"An earlier release never finished, and was recovered first{names}.")
        context.report.notes += [problem.message for problem in recovered.problems]
        live, snapshot = read()
    return replace(live, preflight=preflight, runs=runs), snapshot


def _with_approved_options(group: Group, approved: SavedPlan | None) -> Group:
    """Adds the options with which the plan was approved."""
    if approved is None:
        return group
    allow = (*group.rules.allow, *map(Allowance.parse, approved.allow))
    rules = replace(
        group.rules,
        allow=allow,
        delete=group.rules.delete and approved.delete,
        verify=group.rules.verify and approved.verify,
        selection=group.rules.selection or Selection(approved.only, approved.excepted),
    )
    return replace(group, rules=rules, approved=True)
