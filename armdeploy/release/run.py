"""One release or rollback, from its backup to its record."""

import secrets
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from armdeploy.adf.resources import Key, Resource, keyed, labels_of, parse_label
from armdeploy.azure.client import AzureError, Interrupted
from armdeploy.azure.deployments import HISTORY_FULL
from armdeploy.checks.registry import CheckedPlan
from armdeploy.core.problems import ArmdeployError, Problem, Refused, some_of
from armdeploy.core.progress import Progress
from armdeploy.core.threads import spawn
from armdeploy.plan.maintenance import joined_so_far
from armdeploy.plan.model import Plan
from armdeploy.plan.restore import make_backup
from armdeploy.plan.runs import dropped_references
from armdeploy.plan.saved import values_digest
from armdeploy.plan.stages import make_stages
from armdeploy.release import phases, runs, undo
from armdeploy.release.context import Phase, RunContext, RunState, run_phase, triggers_due
from armdeploy.release.deployer import Deployer
from armdeploy.release.early_reads import EarlyReads
from armdeploy.release.ending import ending_of
from armdeploy.release.outcome import Result, RunResult
from armdeploy.release.read_back import (
    read_back,
    read_back_before_dropping,
    read_triggers_back,
    reading_back_beside,
    report_failed_starts,
)
from armdeploy.release.recording import record_result, result_of
from armdeploy.release.recovery import cancel_run
from armdeploy.release.triggers import TriggerController
from armdeploy.release.verifying import verify
from armdeploy.secrets.masking import Redactor
from armdeploy.state import history, transitions
from armdeploy.state.backup import Backup
from armdeploy.state.clients import FactoryClients
from armdeploy.state.lock import Lock
from armdeploy.state.record import HistoryEntry, Owner, Record, Run
from armdeploy.state.store import order_of

_DEPLOYMENT: tuple[Phase, ...] = (
    phases.drain_triggers,
    phases.deploy_changes,
    phases.resend_for_smoke_tests,
    verify,
    phases.retire_triggers,
)
"""A problem in one of these ends them, and the changes are undone."""
_AFTER_DEPLOYMENT: tuple[Phase, ...] = (
    phases.start_triggers,
    phases.resend_secrets,
    reading_back_beside(runs.find_runs, phases.delete_resources),
    undo.restart_predecessors,
    undo.restore_refused_triggers,
    runs.wait_for_runs,
    phases.delete_reserved,
    read_back_before_dropping,
    phases.drop_global_parameters,
    read_back,
    report_failed_starts,
    record_result,
)
_AFTER_FAILURE: tuple[Phase, ...] = (undo.undo, read_triggers_back, report_failed_starts, record_result)
_MOST_ALLOWED = 20


@dataclass(frozen=True)
class Operator:
    """Who runs a release, and from where."""

    owner: Owner
    write_backup: Callable[[Backup], Path]
    """Writes the backup's file on this machine."""
    groups_commit: str | None = None


class Release:
    """Runs the phases over a checked plan. Raises Refused if the plan has problems, or lacks a secret."""

    def __init__(
        self, checked: CheckedPlan, clients: FactoryClients, operator: Operator, progress: Progress, redactor: Redactor
    ) -> None:
        if not isinstance(checked, CheckedPlan):
            raise TypeError("A release takes only a CheckedPlan.")
        plan = checked.plan
        if problems := [*checked.problems, *plan.diagnostics.missing_secrets]:
            raise Refused(*problems)
        known = plan.record or plan.past.history or Record(factory=plan.desired.target.id)
        self._has_backup = _needs_backup(plan)
        number = history.next_number(known) if self._has_backup or plan.changes else None
        self._run = run = _new_run(checked, operator, number)
        backup = make_backup(plan, run, redactor)
        self._parts = history.parts_of_backup(backup) if self._has_backup else []
        if number:
            entry = HistoryEntry(run=run, totals=_totals(plan), has_backup=self._has_backup, inputs=_inputs(plan))
            known = history.with_entry(known, entry, len(self._parts))
        lock = Lock(clients, plan.record, transitions.begin(known, run, operator.owner, _intent_of(plan)))
        reads = EarlyReads(clients, lock)
        triggers = TriggerController(clients.factory, progress, plan.live.paused, plan.left_paused, reads)
        deployer = Deployer(clients, progress, lock, reads)
        self._context = RunContext(
            plan, make_stages(plan), backup, clients, lock, triggers, deployer, reads, progress, self._wait_until_safe
        )
        self._state, self._operator = RunState(), operator
        self._backup_file: Path | None = None
        self._storing: Future[None] | None = None
        self._notes: list[str] = []

    def run(self) -> RunResult:
        """Carries the plan out. It raises only while nothing is written, or after `cancel`."""
        context, plan = self._context, self._context.plan
        if not (plan.changes or plan.trigger_changes or plan.smoke_tests):
            self._record_no_change()
            return self._result("incomplete" if plan.diagnostics.not_restored else "done")
        if self._has_backup:
            self._backup_file = self._operator.write_backup(context.backup)
        with context.lock.held(context.progress):
            self._storing = spawn(self._store_backup) if self._has_backup else None
            try:
                return self._run_phases()
            except Interrupted:
                if context.lock.lost_to is None:
                    raise
                return self._end_after_takeover(context.lock.lost_to)

    def cancel(self) -> RunResult:
        """Halts `run`, which is in another thread, and cleans up."""
        run = self._context
        if not self._state.deployed:
            joined = joined_so_far(run.plan.joining, run.deployer.log.written, run.plan.live.resources.values())
            run.triggers.keep_paused((run.plan.left_paused - run.plan.joining) | joined)
        problem = cancel_run(run.clients, run.lock, run.triggers, self._due, run.progress, run.deployer)
        return self._result("cancelled", problem)

    def _run_phases(self) -> RunResult:
        context = self._context
        for phase in _DEPLOYMENT:
            if not self._state.problems:
                self._state = run_phase(phase, context, self._state)
        for phase in _AFTER_DEPLOYMENT if self._state.deployed else _AFTER_FAILURE:
            self._state = run_phase(phase, context, self._state)
        if self._backup_file and context.lock.final:
            # The file is whole without the record, which only serves if Azure's is lost.
            with suppress(Refused):
                self._operator.write_backup(context.backup.changed(record=context.lock.final))
        return self._result(result_of(context, self._state))

    def _store_backup(self) -> None:
        clients = self._context.clients
        only_here = "so this backup is only on this machine. Keep its file: a rollback elsewhere needs it for --backup."
        if not self._parts:
            self._notes.append(f"The release is too large for the deployment history, {only_here}")
        try:
            history.write_backup(clients.deployments, self._context.lock.record.history[-1], self._parts)
        except AzureError as error:
            if error.code != HISTORY_FULL:
                raise
            self._notes.append(f"The resource group's deployment history is full, {only_here}")

    def _wait_until_safe(self) -> None:
        if self._storing is None:
            return self._context.lock.check()
        self._storing.result()
        return self._context.lock.confirm()

    def _record_no_change(self) -> None:
        context, live = self._context, self._context.plan.live.resources
        untouched = context.plan.new_triggers - (context.plan.wanted.keys() - context.plan.scope.unselected)
        never_started = untouched.intersection(map(parse_label, context.lock.record.never_started))
        running, now = context.triggers.log.running(live), context.plan.live.now()
        observed = transitions.Observed(live, running, never_started=never_started, time=now)
        with context.progress.step("Record the result"):
            context.lock.write_without_locking(transitions.end(context.lock.record, observed, "done"))

    def _end_after_takeover(self, rival: Record) -> RunResult:
        """Starts the triggers that this run stopped, unless the run that took the lock needs them off."""
        clients = self._context.clients.unhalted()
        cancelling = spawn(lambda: self._context.deployer.cancel_late(clients.deployments))
        with suppress(ArmdeployError):
            # The rival may have got further since it was seen.
            rival = max(rival, clients.records.read_twice()[0].record or rival, key=order_of)
        if rival.pending:
            theirs = set(map(parse_label, (*rival.pending.stops, *rival.pending.writes)))
            due = [each for each in self._due() if each.key not in theirs]
        else:
            running = set(map(parse_label, rival.running))
            stopped = self._context.triggers.log.stopped
            due = [each for key, each in {**stopped, **keyed(self._due())}.items() if key in running]
        self._context.triggers.start_best_effort(clients.factory, due)
        cancelling.result()
        return self._result("cancelled", self._context.lock.lost)

    def _due(self) -> list[Resource]:
        return triggers_due(self._context, self._state)

    def _result(self, result: Result, *more: Problem) -> RunResult:
        state, not_restored = self._state, self._context.plan.diagnostics.not_restored
        problems, notes = [*state.problems, *more, *not_restored], [*self._notes, *state.notes]
        changes, repeated = self._context.plan.trigger_changes, self._context.triggers.log.repeated_stops
        if unsure := labels_of(
            each.resource for key, each in changes.items() if key in repeated and each.running_after
        ):
            notes.append(
                f"The stop of {some_of(unsure)} had to be sent again, and a copy may land late. Check `status` soon."
            )
        return RunResult(
            result,
            list(dict.fromkeys(problems)),
            notes,
            self._backup_file,
            self._run,
            state.unverified,
            verifications=state.verifications,
            deferred=state.deferred,
            ending=ending_of(self._context, state, result, problems),
        )


def _needs_backup(plan: Plan) -> bool:
    # Starting what an earlier release left stopped is part of that release, and needs no backup of its own.
    changes_state = (
        each.action != "pause" and key not in plan.pending_restarts for key, each in plan.trigger_changes.items()
    )
    return not plan.desired.maintenance and (any(changes_state) or bool(plan.of("create", "update", "delete")))


def _new_run(checked: CheckedPlan, operator: Operator, number: int | None) -> Run:
    plan, owner = checked.plan, operator.owner
    revision, restoring = plan.desired.revision, plan.desired.restoring
    allowed = [":".join((each.code, *each.subjects[:1])) for each in checked.allowed]
    allowed += [
        f"delete-infrastructure:{each.resource.label}"
        for each in plan.of("delete")
        if each.resource.kind.infrastructure
    ]
    allowed += [str(each) for each in plan.rules.allow if each.code == "read-back"]
    if len(allowed) > _MOST_ALLOWED:
        allowed = [each.partition(":")[0] for each in allowed]
    allowed += ["--no-verify"] if plan.desired.smoke_tests and plan.needs_verifying and not plan.rules.verify else []
    is_partial = bool(plan.selected and plan.selected.held_back)
    options = tuple(f"{option} {pattern}" for option, pattern in plan.rules.selection.options)
    return Run(
        id=secrets.token_hex(6),
        action=plan.action,
        number=number,
        time=plan.live.time,
        by=owner.description,
        person=owner.person,
        url=owner.url,
        environment=plan.desired.environment,
        source=revision.description,
        commit=revision.commit,
        commit_time=revision.commit_time,
        git_mode=revision.is_git_mode,
        groups_commit=operator.groups_commit,
        allowed=tuple(dict.fromkeys(allowed)),
        to=restoring.to if restoring else None,
        partial=is_partial or bool(plan.diagnostics.not_restored),
        selection=options if is_partial else revision.selection,
        template=revision.template,
        promoted_from=revision.promoted_from,
        unverified=revision.unverified,
    )


def _totals(plan: Plan) -> dict[str, int]:
    actions = [
        *(each.action for each in plan.arm_changes),
        *(each.action for each in plan.shown_trigger_changes.values()),
    ]
    return dict(Counter(actions))


def _inputs(plan: Plan) -> str | None:
    return None if plan.desired.restoring else values_digest(plan.desired)[:12]


def _ignored_and_missing(plan: Plan) -> list[Key]:
    missing = plan.record.by_key.keys() - plan.live.resources.keys() if plan.record else ()
    return [key for key in missing if plan.rules.ignores_label(str(key))]


def _intent_of(plan: Plan) -> transitions.Intent:
    triggers, maintenance = plan.trigger_changes.values(), plan.desired.maintenance
    untouched = plan.live.resources.keys() if maintenance else plan.scope.unselected
    return transitions.Intent(
        live=plan.live,
        has_record=plan.record is not None,
        ignored={*plan.scope.ignored_keys(plan.live.resources), *_ignored_and_missing(plan), *untouched},
        wanted={key: each for key, each in plan.wanted.items() if key not in untouched},
        writes={change.key: change.action for change in plan.of("create", "update", "resend")},
        deletes=[change.key for change in plan.of("delete")],
        stops=keyed(change.resource for change in triggers if change.running_before),
        starts=keyed(change.resource for change in triggers if change.running_after),
        stopped_by_hand=plan.stopped_by_hand,
        successors=plan.successors,
        handovers=plan.handovers.successors,
        once=plan.once,
        restoring=plan.desired.restoring,
        inherited={key for key, at in plan.desired.origins.items() if not all(each.decided for each in at.values())},
        environment_values=plan.desired.origins,
        joining=plan.joining,
        pause_patterns=maintenance.patterns if maintenance else (),
        verifies=bool(plan.smoke_tests),
        dropped_references=dropped_references(plan),
    )
