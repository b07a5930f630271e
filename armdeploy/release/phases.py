"""Carries out a checked plan, phase by phase."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from armdeploy.adf.resources import GLOBALS, Key, Resource, Resources, parse_label, tracked
from armdeploy.azure.client import Interrupted
from armdeploy.azure.deployments import UNDO
from armdeploy.azure.factory import Factory
from armdeploy.config.rules import Allowance, Rules
from armdeploy.core.problems import ArmdeployError, Problem, some_of
from armdeploy.core.progress import Progress
from armdeploy.core.threads import spawn
from armdeploy.desired.model import Desired
from armdeploy.plan.compare import compare
from armdeploy.plan.model import Plan
from armdeploy.plan.planner import make_plan
from armdeploy.plan.restore import SecretSources, restoration
from armdeploy.plan.triggers import pending_restarts
from armdeploy.release.deployer import Rollout
from armdeploy.release.outcome import RECOVER, Outcome, Result, noting
from armdeploy.release.recovery import abandon
from armdeploy.release.triggers import TriggerController
from armdeploy.secrets.masking import Redactor
from armdeploy.state.backup import Backup
from armdeploy.state.lock import Lock
from armdeploy.state.record import Owner, Record
from armdeploy.state.store import Azure
from armdeploy.state.transitions import closing, finished, needs_backup, new_run, opening

# A read can lag behind a write.
_PAUSES = (0.5, 2, 5)


class Release:
    def __init__(
        self, plan: Plan, azure: Azure, owner: Owner, progress: Progress, redactor: Redactor, root: Path
    ) -> None:
        self._plan, self._azure, self._progress, self._root = plan, azure, progress, root
        run = new_run(plan, owner)
        self._backup = Backup.of(plan, run, redactor)
        self._backup_file: Path | None = None
        self._claim = opening(plan, run, owner)
        self._lease = Lock(azure, self._claim)
        self._switchboard = TriggerController(azure.factory, progress)
        self._rollout = Rollout(plan, azure, self._switchboard, progress, self._lease.check)
        self._undo = Undo(plan, self._backup, azure, self._switchboard, progress, self._lease.check)
        self._deployed = False
        self._problems: list[Problem] = []

    def run(self) -> Outcome:
        """Raises only while nothing is written, or when cancelled."""
        plan = self._plan
        if not (plan.changes or plan.trigger_changes):
            record = closing(self._claim, plan.live.resources, (), self._running(), deployed=True)
            with self._progress.step("Record the result"):
                Lock(self._azure, record.changed(progress="finished")).take(plan.record)
            return Outcome("done")
        if needs_backup(plan):
            self._backup_file = self._backup.write(self._root, plan.desired.environment)
        with self._progress.step("Claim the factory"):
            self._lease.take(plan.record)
        try:
            return self._deploy_and_finish()
        except Interrupted:
            if self._lease.lost is None:
                raise
            return self._step_aside(self._lease.lost)

    def cancel(self) -> Outcome:
        """Called from another thread than `run`, which it halts."""
        rollouts = filter(None, (self._rollout, self._undo.rollout))
        problem = abandon(self._azure, self._lease, self._switchboard, self._due, rollouts, self._progress)
        return self._outcome("cancelled", [*self._problems, problem])

    def _deploy_and_finish(self) -> Outcome:
        plan, rollout, problems = self._plan, self._rollout, self._problems
        with noting(problems):
            rollout.deploy_changes()
        if problems:
            return self._take_back(problems)
        self._deployed = True
        with noting(problems):
            problems += rollout.finish()
        states = spawn(self._confirm_states)
        seen: Resources = {}
        with noting(problems), self._progress.step("Read the result back"):
            seen, mismatches = read_bodies(plan, self._azure.factory, rollout.written, rollout.deleted)
            problems += mismatches
        is_clean, wrong = not problems, list[Resource]()
        with noting(problems):
            wrong = states.result()
        problems += self._switchboard.failures.values()
        if wrong:
            message = f"Read back, {some_of((each.label for each in wrong), 20)} is not in its planned state."
            problems.append(Problem("mismatch", message, RECOVER))
        self._close(lambda: self._success_record(seen, wrong, is_clean=is_clean), problems)
        return self._outcome("incomplete" if problems else "done", problems)

    def _confirm_states(self) -> list[Resource]:
        self._start_what_is_due()
        return read_states(self._plan, self._azure.factory, {*self._switchboard.failures, *self._rollout.deleted})

    def _take_back(self, problems: list[Problem]) -> Outcome:
        self._switchboard.wait()
        left, faults = list[Problem](), list[Problem]()
        with noting(faults):
            left = self._undo.run(self._rollout.attempted)
        if faults:
            hint = "Release again to complete it, or run `armdeploy rollback`."
            left = [*faults, Problem("not-restored", "The undoing failed too.", hint)]
        self._start_what_is_due()
        problems += [*left, *self._switchboard.failures.values()]
        self._close(lambda: self._failure_record(is_undone=not left), problems)
        return self._outcome("failed" if left or self._switchboard.failures else "undone", problems)

    def _close(self, record: Callable[[], Record], problems: list[Problem]) -> None:
        faults: list[Problem] = []
        with noting(faults), self._progress.step("Record the result"):
            self._lease.close(record())
        problems += [*faults, Problem("unsettled", "The run is not recorded as over.", RECOVER)] if faults else []

    def _success_record(self, seen: Resources, wrong: list[Resource], *, is_clean: bool) -> Record:
        plan, rollout = self._plan, self._rollout
        now = {**self._as_first_read(), **{key: plan.wanted[key] for key in rollout.written}, **seen}
        now = {key: each for key, each in now.items() if key not in rollout.deleted}
        off = [*self._due(), *(each for each in wrong if plan.trigger_changes[each.key].running_after)]
        record = closing(self._claim, now, off, self._running(), deployed=True)
        return finished(record, plan, seen) if is_clean else record

    def _failure_record(self, *, is_undone: bool) -> Record:
        plan = self._plan
        now: Resources = self._as_first_read() if is_undone else {**plan.wanted, **self._as_first_read()}
        with suppress(ArmdeployError):
            now = self._azure.factory.read().resources if self._rollout.attempted else now
        still_owed = [now[key] for key in pending_restarts(plan.record) - self._switchboard.started if key in now]
        return closing(self._claim, now, [*self._due(), *still_owed], self._running(), deployed=False)

    def _as_first_read(self) -> Resources:
        """Less the etags that we may have changed."""
        live, attempted = self._plan.live.resources, self._rollout.attempted
        return {key: replace(each, etag=None) if key in attempted else each for key, each in live.items()}

    def _step_aside(self, lost: Problem) -> Outcome:
        due, rival = self._due(), self._lease.rival
        if rival and rival.underway:
            due = _without(due, map(parse_label, (*rival.underway.stops, *rival.underway.intended)))
        elif rival:
            running = set(map(parse_label, rival.running))
            due = [each for each in due if each.key in running]
        self._switchboard.start_in_haste(self._azure.unhalted().factory, due)
        return self._outcome("cancelled", [*self._problems, lost])

    def _start_what_is_due(self) -> None:
        self._switchboard.wait()
        self._switchboard.start(_without(self._due(), self._switchboard.failures))
        self._switchboard.wait()

    def _due(self) -> list[Resource]:
        """Triggers that should be running by now, and are not known to be."""
        board, trigger_changes = self._switchboard, self._plan.trigger_changes
        if not self._deployed:
            stopped = dict(board.stopped)
            return [
                each
                for key, each in stopped.items()
                if key not in trigger_changes or trigger_changes[key].running_before
            ]
        return [
            move.resource
            for key, move in trigger_changes.items()
            if move.running_after and (key in board.stopped or not (move.running_before or key in board.started))
        ]

    def _running(self) -> set[Key]:
        return self._switchboard.running(self._plan.live.resources)

    def _outcome(self, result: Result, problems: list[Problem]) -> Outcome:
        return Outcome(result, problems, self._undo.notes, self._backup_file)


def _without(resources: Iterable[Resource], keys: Iterable[Key]) -> list[Resource]:
    skipped = set(keys)
    return [each for each in resources if each.key not in skipped]


@dataclass
class Undo:
    failed: Plan
    backup: Backup
    azure: Azure
    switchboard: TriggerController
    progress: Progress
    check_owner: Callable[[], None]
    rollout: Rollout | None = None
    notes: list[str] = field(default_factory=list)

    def run(self, attempted: Collection[Key]) -> list[Problem]:
        """Returns what is left; raises if the undoing itself fails."""
        if not attempted:
            return []
        with self.progress.step("Find what was written"):
            # After a takeover, the deployment of that name is no longer ours to cancel.
            self.check_owner()
            self.azure.deployments.halt_all()
            live = self.azure.factory.read()
        desired, left = self._desired(attempted, live.resources)
        self.notes += desired.notes
        plan = make_plan(desired, live, None)
        self.rollout = Rollout(plan, self.azure, self.switchboard, self.progress, self.check_owner)
        self.rollout.deploy_changes(UNDO, "Undo")
        kept = [Problem("not-restored", f"{each.label} is not removed: {each.reason}.") for each in plan.kept]
        return [*left, *kept, *self.rollout.finish()]

    def _desired(self, attempted: Collection[Key], now: Resources) -> tuple[Desired, list[Problem]]:
        intended = self.failed.desired
        before, after = (
            tracked(each[key] for key in attempted if key in each) for each in (self.failed.live.resources, now)
        )
        written = {key for key, part in after.items() if key not in before or part.text != before[key].text}
        backup = self.backup.model_copy(
            update={
                "resources": [saved for saved in self.backup.resources if saved.resource().key in written],
                "created": [label for label in self.backup.created if parse_label(label) in written],
            }
        )
        # All that it deletes was created a moment ago.
        rules = Rules(
            pause=intended.rules.pause, ignore=intended.rules.ignore, allow=(Allowance("delete-infrastructure"),)
        )
        base = replace(
            Desired(intended.environment, intended.target, intended.revision, rules, {}), ignored=intended.ignored
        )
        return restoration(
            base, backup, now, SecretSources(tracked(self.failed.wanted.values()).get, remembered=before)
        )


def read_bodies(
    plan: Plan, factory: Factory, written: Collection[Key], deleted: Collection[Key]
) -> tuple[dict[Key, Resource], list[Problem]]:
    def is_right(key: Key, seen: Resource | None) -> bool:
        if seen is None:
            return key in deleted or (key == GLOBALS and not plan.wanted[key].properties)
        return key not in deleted and not compare(plan.wanted[key], seen).differs

    resources = [*(plan.wanted[key] for key in written), *(plan.live.resources[key] for key in deleted)]
    seen, wrong = _read_until(factory, resources, is_right)
    message = f"Read back, the factory differs from the plan in {some_of((each.label for each in wrong), 20)}."
    return seen, [Problem("mismatch", message, "Run `armdeploy plan` to see how.")] if wrong else []


def read_states(plan: Plan, factory: Factory, skip: Collection[Key]) -> list[Resource]:
    """The triggers that are not in the state that the plan gives them."""
    triggers = [move.resource for key, move in plan.trigger_changes.items() if key not in skip]
    return _read_until(
        factory, triggers, lambda key, seen: bool(seen and seen.running) == plan.trigger_changes[key].running_after
    )[1]


def _read_until(
    factory: Factory, resources: list[Resource], is_right: Callable[[Key, Resource | None], bool]
) -> tuple[dict[Key, Resource], list[Resource]]:
    seen: dict[Key, Resource] = {}
    for pause in (0, *_PAUSES):
        if resources:
            factory.client.sleep(pause)
            fresh = factory.read_some(resources)
            for each in resources:
                seen.pop(each.key, None)
            seen |= fresh
            resources = [each for each in resources if not is_right(each.key, fresh.get(each.key))]
    return seen, resources
