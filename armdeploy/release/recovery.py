"""Cleans up after a run that was cancelled or killed."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from typing import Any

from armdeploy.adf.resources import Key, Resource, Resources, keyed, parse_label
from armdeploy.azure.client import Interrupted
from armdeploy.config.rules import Rules
from armdeploy.core.problems import ArmdeployError, Problem, Refused, some_of
from armdeploy.core.progress import Progress
from armdeploy.core.threads import spawn
from armdeploy.plan.handovers import Handovers
from armdeploy.plan.maintenance import joined_so_far
from armdeploy.release.deployer import Deployer
from armdeploy.release.outcome import RECOVER, collecting
from armdeploy.release.triggers import FallBack, TriggerController
from armdeploy.release.verifying import cancel_smoke_run
from armdeploy.state import transitions
from armdeploy.state.clients import FactoryClients
from armdeploy.state.drift import is_as_intended
from armdeploy.state.history import read_backup
from armdeploy.state.lock import Lock
from armdeploy.state.record import Outcome, Owner, Record
from armdeploy.state.triggers import with_paused

# A pipeline agent kills the process ten seconds after its first signal, and reports are still to be written.
_SECONDS_TO_CANCEL = 8
_HEAD_START_FOR_CANCELS = 1.5


@dataclass(frozen=True)
class Recovered:
    started: list[Resource]
    problems: list[Problem]
    deployed: bool
    """Whether the dead run had deployed all its changes."""
    has_written: bool


class Recovery:
    """Ends a dead run, from the record alone.

    If that run had deployed everything, the triggers get their planned states. If not, they get their earlier ones.
    """

    def __init__(
        self, clients: FactoryClients, record: Record, now: float, me: Owner, rules: Rules, progress: Progress
    ) -> None:
        self._clients, self._record, self._rules, self._progress = clients, record, rules, progress
        self._lock = Lock(clients, record, transitions.take_over(record, me, now))
        assert self._lock.record.pending
        self._pending = self._lock.record.pending
        self._writes = set(map(parse_label, self._pending.writes))
        self._handovers: Handovers
        self._triggers = TriggerController(clients.factory, progress)
        self._to_start: list[Resource] = []

    def run(self) -> Recovered:
        with self._lock.held(self._progress):
            try:
                return self._recover()
            except Interrupted:
                if self._lock.lost_to is None:
                    raise
                raise ArmdeployError(self._lock.lost) from None
            except ArmdeployError:
                self._lock.release(transitions.give_up(self._lock.record))
                raise

    def cancel(self) -> Recovered:
        raise ArmdeployError(cancel_run(self._clients, self._lock, self._triggers, self._not_started, self._progress))

    def _recover(self) -> Recovered:
        pending, problems = self._pending, list[Problem]()
        with self._progress.step("Cancel what is still deploying, and read the factory"):
            with collecting(problems):
                self._clients.deployments.cancel_all()
            factory = with_paused(self._clients.factory.read_after_writes(), self._record)
            live = factory.resources
            # The triggers must start even if the alerts cannot be read.
            with collecting(problems):
                live = {**live, **self._clients.read_monitoring((*pending.writes, *pending.deletes), self._record)}
        self._lock.confirm()
        cancelling = spawn(lambda: cancel_smoke_run(self._clients.runs, pending.smoke_run))
        record = self._lock.record
        self._handovers = _handovers_of(record, live)
        may_still_write = bool(problems)
        has_written = may_still_write or transitions.has_written(record, live)
        deployed = not problems and transitions.is_deployed(record, live)
        deployed = deployed and (has_written or bool(pending.writes) or self._had_begun())
        # Without its smoke tests, a release gets no further: the triggers go back to their earlier states.
        goes_on = deployed and not pending.verifies
        joining = set(map(parse_label, pending.joining))
        self._triggers = TriggerController(
            self._clients.factory, self._progress, factory.paused, factory.paused | joining
        )
        if goes_on:
            # A trigger that the run was about to replace must not run beside its successor.
            retired = self._managed(set(pending.stops) - set(pending.starts), live)
            with collecting(problems):
                self._triggers.stop([each for each in retired if each.running])
            deployed = goes_on = not problems
        if not goes_on:
            joining = self._joined(joining, live)
            self._triggers.keep_paused(factory.paused | joining)
        with collecting(problems):
            # A cancelled run may have restarted one before its write landed.
            held = self._managed(pending.starts, live)
            self._triggers.stop([each for each in held if each.key in joining and each.running])
        due = self._managed(pending.starts if goes_on else (*pending.stops, *self._record.failed_starts), live)
        replaced = self._handovers.replaced(self._switched(live))
        self._start(each for each in due if each.key not in replaced)
        with collecting(problems):
            live = self._with_late_writes(live)
            has_written = has_written or transitions.has_written(record, live)
        if goes_on:
            back = self._fall_back(live)
        else:
            back = FallBack(frozenset(), frozenset(), ())
            with collecting(problems):
                problems += self._finish_handovers(live)
        log = self._triggers.log
        with self._progress.step("Record the result"):
            unseen = self._writes if may_still_write else set()
            observed = transitions.Observed(
                live,
                log.running(live),
                self._not_started(),
                {},
                unseen,
                back.abandoned,
                joined=joining,
                time=factory.now(),
            )
            unchanged: Outcome = "undone" if pending.stops else "nothing-written"
            outcome: Outcome = "incomplete" if deployed else "failed" if has_written else unchanged
            self._lock.release(transitions.end(record, observed, outcome))
        running = log.started - self._triggers.left_paused
        started = [each for each in self._to_start if each.key in running]
        problems += [*back.problems, *log.failures.values(), *cancelling.result()]
        return Recovered(started, problems, deployed, has_written)

    def _joined(self, joining: set[Key], live: Resources) -> set[Key]:
        """Returns the joining triggers that must not run. The others have their earlier bodies, and start again."""
        written = {key for key in joining & self._writes if self._is_written(key, live)}
        ran = set(map(parse_label, self._pending.stops))
        return joined_so_far(joining, written, live.values()) | (joining - ran)

    def _start(self, due: Iterable[Resource]) -> None:
        log = self._triggers.log
        off = [each for each in due if each.key in log.stopped or not (each.running or each.key in log.started)]
        starting = [each for each in off if self._rules.state_for(each) != "stopped"]
        self._to_start = [*self._to_start, *starting]
        self._triggers.start(starting, resubscribe=self._writes)
        self._triggers.wait()

    def _with_late_writes(self, live: Resources) -> Resources:
        """A direct write of the dead run cannot be cancelled. It can land until its trigger runs again."""
        restarted = self._triggers.log.started.intersection(self._handovers.edited)
        seen = self._clients.factory.read_some([live[key] for key in restarted])
        return {**live, **{key: replace(each, state=live[key].state) for key, each in seen.items()}}

    def _fall_back(self, live: Resources) -> FallBack:
        triggers = keyed(self._managed((*self._pending.stops, *self._pending.starts), live))
        back = self._triggers.fall_back(self._handovers, triggers)
        kept = (each for each in self._to_start if each.key not in back.abandoned)
        self._to_start = [*kept, *map(live.__getitem__, sorted(back.restarted))]
        return back

    def _finish_handovers(self, live: Resources) -> list[Problem]:
        """Completes the handovers that have begun, as far as their triggers were written. Reports the rest."""
        handovers, switched = self._handovers, self._switched(live)
        replaced, running = handovers.replaced(switched), self._triggers.log.running(live)
        # A cancelled run may have restarted one before its successor's write or start landed.
        self._triggers.stop([each for each in self._managed(map(str, replaced), live) if each.key in running])
        self._to_start = [each for each in self._to_start if each.key not in replaced]
        off = handovers.retiring.keys() - running - keyed(self._to_start).keys()
        given_up = replaced | off | {key for key in handovers.updated if self._is_written(key, live)}
        due = {
            new
            for new, olds in handovers.predecessors.items()
            if new not in handovers.edited and olds <= given_up and self._is_written(new, live)
        }
        self._start(self._managed(map(str, due), live))
        labels = {parse_label(label): label for label in (*self._pending.stops, *self._pending.starts)}
        return [
            _unfinished(labels[old], labels[new], is_lost=old in given_up)
            for old, new in handovers.pairs()
            if (old in given_up) != (new in switched or new in due)
        ]

    def _switched(self, live: Resources) -> set[Key]:
        edited = self._handovers.edited
        started = (self._handovers.predecessors.keys() - edited) & self._triggers.log.running(live)
        return started | {key for key in edited if self._is_written(key, live)}

    def _is_written(self, key: Key, live: Resources) -> bool:
        """Whether a trigger has the body that the dead run wanted."""
        record = self._lock.record
        return key in live and (key not in self._writes or is_as_intended(live[key], record.state_of(key), record))

    def _had_begun(self) -> bool:
        """Whether a run that deploys nothing got as far as storing its backup. It changes nothing before that."""
        entries = [each for each in self._record.history if each.run.id == self._pending.run.id and each.slots]
        try:
            return all(read_backup(self._clients.deployments, each) for each in entries)
        except Refused:
            return False

    def _not_started(self) -> list[Resource]:
        started = self._triggers.log.started
        return [each for each in self._to_start if each.key not in started]

    def _managed(self, labels: Iterable[str], live: Resources) -> list[Resource]:
        keys = sorted(set(map(parse_label, labels)) & live.keys())
        return [live[key] for key in keys if not self._rules.ignores(live[key])]


def _handovers_of(record: Record, live: Resources) -> Handovers:
    """A recovery restores no body, so an edited window holds up no restart of the window that it depended on."""
    pending = record.pending
    assert pending
    stops, starts, writes = (set(map(parse_label, each)) for each in (pending.stops, pending.starts, pending.writes))
    successors = {parse_label(old): set(map(parse_label, news)) for old, news in pending.successors.items()}
    # A successor that was left off may be refused again, so it has switched only once it has started.
    updated = writes & (stops | (record.pending_restarts & successors.keys()))
    edited = updated & starts
    ending = [live[key] for key in (stops - starts) & live.keys()]
    beginning = [live[key] for key in (starts - stops - edited) & live.keys()]
    return Handovers(successors, edited, updated, ending, beginning)


def _unfinished(old: str, new: str, *, is_lost: bool) -> Problem:
    message = (
        f"Some work of {old} has no trigger now, since {new} has not taken it over."
        if is_lost
        else f"Some work runs twice now: {new} has taken it over, and {old} has not given it up."
    )
    hint = "Release again to complete it, or run `armdeploy rollback`."
    return Problem("unfinished-handover", message, hint, subjects=(old, new))


def cancel_run(
    clients: FactoryClients,
    lock: Lock,
    triggers: TriggerController,
    due: Callable[[], list[Resource]],
    progress: Progress,
    deployer: Deployer | None = None,
) -> Problem:
    """Halts the run in the other thread, cancels its deployment, starts the due triggers and frees the lock."""
    deadline = time.monotonic() + _SECONDS_TO_CANCEL
    clients.client.halt.set()
    if not lock.may_be_held:
        return Problem("cancelled", "Cancelled before anything was written.")
    clients = clients.unhalted()
    with progress.step("Cancel, and start the triggers again"):
        unlocking = spawn(lambda: lock.release(transitions.give_up(lock.record), clients))
        cancelling = spawn(lambda: deployer.cancel(clients.deployments) if deployer else None)
        smoke_run = lock.record.pending.smoke_run if lock.record.pending else None
        ending_test = spawn(lambda: cancel_smoke_run(clients.runs, smoke_run))
        wait([cancelling], timeout=_HEAD_START_FOR_CANCELS)
        starting = spawn(lambda: triggers.start_best_effort(clients.factory, due()))
        work: list[Future[Any]] = [unlocking, cancelling, starting, ending_test]
        wait(work, timeout=deadline - time.monotonic())
        # A start is tried for many minutes, and must not go on after the lock is freed.
        clients.client.halt.set()
    message = "Cancelled midway."
    if not cancelling.done():
        message += " Its deployment may still be running."
    if deployer and deployer.is_writing_directly:
        message += " A write has had no answer, and may still take effect."
    if unsure := due():
        message += f" The start of {some_of((each.label for each in unsure), 20)} is not confirmed."
    return Problem("cancelled", message, RECOVER)
