"""One release or rollback, from its backup to its record."""

import secrets
from pathlib import Path

from armdeploy.adf.resources import Resource, keyed, parse_label
from armdeploy.azure.client import Interrupted
from armdeploy.checks.registry import CheckedPlan
from armdeploy.core.problems import Problem, Refused
from armdeploy.core.progress import Progress
from armdeploy.plan.model import Plan
from armdeploy.plan.restore import make_backup
from armdeploy.plan.stages import make_stages
from armdeploy.release import phases
from armdeploy.release.deployer import Deployer
from armdeploy.release.outcome import Result, RunResult
from armdeploy.release.recovery import cancel_run
from armdeploy.release.triggers import TriggerController
from armdeploy.secrets.masking import Redactor
from armdeploy.state import transitions
from armdeploy.state.lock import Lock
from armdeploy.state.record import Owner, Record, Run
from armdeploy.state.store import FactoryClients


class Release:
    """Runs the phases over a checked plan. Raises Refused if the plan has problems, or lacks a secret."""

    def __init__(
        self,
        checked: CheckedPlan,
        clients: FactoryClients,
        owner: Owner,
        progress: Progress,
        redactor: Redactor,
        root: Path,
    ) -> None:
        if not isinstance(checked, CheckedPlan):
            raise TypeError("A release takes only a CheckedPlan.")
        plan = checked.plan
        if problems := [*checked.problems, *plan.diagnostics.missing_secrets]:
            raise Refused(*problems)
        run, intent = _new_run(plan, owner), _intent_of(plan)
        lock = Lock(clients, transitions.begin(plan.record, run, owner, intent, plan.desired.target))
        triggers, deployer = TriggerController(clients.factory, progress), Deployer(clients, progress, lock.check)
        stages, backup = make_stages(plan), make_backup(plan, run, redactor)
        self._context = phases.RunContext(plan, stages, intent, backup, clients, lock, triggers, deployer, progress)
        self._state = phases.RunState()
        self._root = root
        self._backup_file: Path | None = None

    def run(self) -> RunResult:
        """Carries the plan out. It raises only while nothing is written, or after `cancel`."""
        context, plan = self._context, self._context.plan
        if not (plan.changes or plan.trigger_changes):
            self._record_no_change()
            return self._result("done")
        if context.intent.has_backup:
            self._backup_file = context.backup.write(self._root, plan.desired.environment)
        with context.lock.held(plan.record, context.progress):
            try:
                return self._run_phases()
            except Interrupted:
                if context.lock.lost_to is None:
                    raise
                return self._end_after_takeover(context.lock.lost_to)

    def cancel(self) -> RunResult:
        """Halts `run`, which is in another thread, and cleans up."""
        run = self._context
        problem = cancel_run(run.clients, run.lock, run.triggers, self._due, run.progress, run.deployer)
        return self._result("cancelled", problem)

    def _run_phases(self) -> RunResult:
        self._state = phases.run_phase(phases.deploy_changes, self._context, self._state)
        for phase in phases.AFTER_DEPLOYMENT if self._state.deployed else phases.AFTER_FAILURE:
            self._state = phases.run_phase(phase, self._context, self._state)
        if self._state.deployed:
            return self._result("incomplete" if self._state.problems else "done")
        return self._result("undone" if self._state.undone and not self._context.triggers.log.failures else "failed")

    def _record_no_change(self) -> None:
        context, live = self._context, self._context.plan.live.resources
        observed = transitions.Observed(live, context.triggers.log.running(live))
        record = transitions.end(context.lock.record, observed, deployed=True).changed(progress="finished")
        with context.progress.step("Record the result"):
            Lock(context.clients, record).acquire(context.plan.record)

    def _end_after_takeover(self, rival: Record) -> RunResult:
        """Starts the triggers that this run stopped, unless the run that took the lock needs them off."""
        if rival.pending:
            theirs = set(map(parse_label, (*rival.pending.stops, *rival.pending.intended)))
            due = [each for each in self._due() if each.key not in theirs]
        else:
            running = set(map(parse_label, rival.running))
            due = [each for each in self._due() if each.key in running]
        self._context.triggers.start_best_effort(self._context.clients.unhalted().factory, due)
        return self._result("cancelled", self._context.lock.lost)

    def _due(self) -> list[Resource]:
        return phases.triggers_due(self._context, deployed=self._state.deployed)

    def _result(self, result: Result, *more: Problem) -> RunResult:
        not_restored = self._context.plan.diagnostics.not_restored
        result = "incomplete" if result == "done" and not_restored else result
        return RunResult(result, [*self._state.problems, *more, *not_restored], self._state.notes, self._backup_file)


def _new_run(plan: Plan, owner: Owner) -> Run:
    revision = plan.desired.revision
    return Run(
        id=secrets.token_hex(6),
        action="rollback" if plan.desired.restoring else "release",
        time=plan.live.time,
        by=owner.description,
        source=revision.description,
        commit=revision.commit,
        commit_time=revision.commit_time,
        partial=bool(plan.diagnostics.not_restored),
    )


def _intent_of(plan: Plan) -> transitions.Intent:
    ignored = plan.scope.ignored_keys(plan.live.resources)
    pending, triggers = plan.pending_restarts, plan.trigger_changes
    # Starting what an earlier release left stopped is part of that release, and needs no backup of its own.
    changes_state = any(change.action != "pause" and key not in pending for key, change in triggers.items())
    return transitions.Intent(
        live={key: each for key, each in plan.live.resources.items() if key not in ignored},
        wanted=plan.wanted,
        writes={change.key: change.action for change in plan.of("create", "update", "resend")},
        stops=keyed(change.resource for change in triggers.values() if change.running_before),
        starts=keyed(change.resource for change in triggers.values() if change.running_after),
        has_backup=changes_state or bool(plan.of("create", "update", "delete")),
        restoring=plan.desired.restoring,
    )
