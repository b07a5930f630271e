"""Cleans up after a run that was cancelled or killed."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from typing import Any

from armdeploy.adf.resources import Key, Resource, Resources, parse_label
from armdeploy.azure.client import Interrupted
from armdeploy.config.rules import Rules
from armdeploy.core.problems import ArmdeployError, Problem, Refused, some_of
from armdeploy.core.progress import Progress
from armdeploy.core.threads import spawn
from armdeploy.release.deployer import Deployer
from armdeploy.release.outcome import RECOVER, collecting
from armdeploy.release.triggers import TriggerController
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
        self._edited = set(map(parse_label, set(self._pending.stops).intersection(self._pending.writes)))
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
        may_still_write = bool(problems)
        has_written = may_still_write or transitions.has_written(record, live)
        deployed = not problems and transitions.is_deployed(record, live)
        deployed = deployed and (has_written or bool(pending.writes) or self._had_begun())
        # Without its smoke tests, a release gets no further: the triggers go back to their earlier states.
        goes_on = deployed and not pending.verifies
        joining = set(map(parse_label, pending.joining if goes_on else ()))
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
            self._triggers.keep_paused(factory.paused)
        due = self._managed(pending.starts if goes_on else (*pending.stops, *self._record.failed_starts), live)
        replaced = self._replaced(live)
        self._start([each for each in due if each.key not in replaced])
        with collecting(problems):
            # A direct write of the dead run cannot be cancelled. It can land until its trigger runs again.
            restarted = self._edited & self._triggers.log.started
            seen = self._clients.factory.read_some([live[key] for key in restarted])
            live = {**live, **{key: replace(each, state=live[key].state) for key, each in seen.items()}}
            has_written = has_written or transitions.has_written(record, live)
        with collecting(problems):
            problems += [] if goes_on else self._finish_handovers(live)
        handovers = [
            (old, self._managed(news, live))
            for label, news in pending.successors.items()
            for old in self._managed([label], live)
        ]
        back = self._triggers.fall_back(handovers if goes_on else (), self._edited)
        self._to_start = [
            *(each for each in self._to_start if each.key not in back.abandoned),
            *map(live.__getitem__, sorted(back.restarted)),
        ]
        log = self._triggers.log
        with self._progress.step("Record the result"):
            unseen = set(map(parse_label, pending.writes)) if may_still_write else set()
            observed = transitions.Observed(
                live, log.running(live), self._not_started(), {}, unseen, back.abandoned, time=factory.now()
            )
            unchanged: Outcome = "undone" if pending.stops else "nothing-written"
            outcome: Outcome = "incomplete" if deployed else "failed" if has_written else unchanged
            self._lock.release(transitions.end(record, observed, outcome))
        running = log.started - self._triggers.left_paused
        started = [each for each in self._to_start if each.key in running]
        problems += [*back.problems, *log.failures.values(), *cancelling.result()]
        return Recovered(started, problems, deployed, has_written)

    def _start(self, due: Iterable[Resource]) -> None:
        log = self._triggers.log
        off = [each for each in due if each.key in log.stopped or not (each.running or each.key in log.started)]
        starting = [each for each in off if self._rules.state_for(each) != "stopped"]
        self._to_start = [*self._to_start, *starting]
        self._triggers.start(starting, resubscribe=set(map(parse_label, self._pending.writes)))
        self._triggers.wait()

    def _replaced(self, live: Resources) -> set[Key]:
        """Returns the triggers that must stay off, since an edited successor has its new body and does their work."""
        leaving = {label: news for label, news in self._pending.successors.items() if label not in self._pending.starts}
        return {
            parse_label(label)
            for label, news in leaving.items()
            if any(parse_label(new) in self._edited and self._is_ready(new, live) for new in news)
        }

    def _finish_handovers(self, live: Resources) -> list[Problem]:
        """Gives the rest of a replaced trigger's work to its other successors, as far as they were written."""
        replaced, pending = self._replaced(live), self._pending
        olds = {label: news for label, news in pending.successors.items() if parse_label(label) in replaced}
        # A cancelled run may have restarted it before the successor's write landed.
        running = self._triggers.log.running(live)
        self._triggers.stop([each for each in self._managed(olds, live) if each.key in running])
        self._to_start = [each for each in self._to_start if each.key not in replaced]
        # One that also replaces a trigger that still runs would double that one's work.
        held = {new for label, news in pending.successors.items() if label not in olds for new in news}
        held = held.union(pending.joining).difference(pending.stops)
        ready = {new for news in olds.values() for new in news if new not in held and self._is_ready(new, live)}
        self._start(self._managed(ready.difference(pending.stops), live))
        return [
            old.problem(
                "trigger-left-off",
                f"{old.label} stays off, since {some_of(sorted(ready.intersection(news)))} took over part of its work. "
                f"The part that goes to {some_of(missing)} has no trigger now.",
                "Release again to complete it, or run `armdeploy rollback`.",
            )
            for label, news in olds.items()
            if (missing := [new for new in news if new not in ready])
            for old in self._managed([label], live)
        ]

    def _is_ready(self, label: str, live: Resources) -> bool:
        """Whether a trigger has the body that the dead run wanted."""
        trigger, record = live.get(parse_label(label)), self._lock.record
        if trigger is None or label not in self._pending.writes:
            return trigger is not None
        return is_as_intended(trigger, record.state_of(trigger.key), record)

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
