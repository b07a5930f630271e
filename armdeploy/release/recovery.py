"""Cleans up after a run that was cancelled or killed."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import wait
from dataclasses import dataclass, field

from armdeploy.adf.resources import Resource, Resources, parse_label, tracked
from armdeploy.azure.client import Interrupted
from armdeploy.config.rules import Rules
from armdeploy.core.problems import ArmdeployError, Problem, some_of
from armdeploy.core.progress import Progress
from armdeploy.core.threads import spawn
from armdeploy.release.deployer import Rollout
from armdeploy.release.outcome import RECOVER, noting
from armdeploy.release.triggers import TriggerController
from armdeploy.state.fingerprint_v1 import fingerprint
from armdeploy.state.lock import Lock
from armdeploy.state.record import Owner, PendingRelease, Record, Run
from armdeploy.state.store import Azure
from armdeploy.state.transitions import closing

# A pipeline agent kills ten seconds after its first signal, and reports are still to be written.
_SECONDS = 8
_HEAD_START_FOR_CANCELS = 1.5


@dataclass(frozen=True)
class Settlement:
    started: list[Resource] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    deployed: bool = False


def needs_settling(record: Record) -> bool:
    return bool(record.underway or record.left_off)


class Recovery:
    """Forwards, to the planned trigger states, if the dead run had deployed everything; else back."""

    def __init__(self, azure: Azure, record: Record, now: float, me: Owner, rules: Rules, progress: Progress) -> None:
        self._azure, self._record, self._rules, self._progress = azure, record, rules, progress
        own_run = Run(id="", action="recovery", time=now, by=me.description, source="")
        self._underway = (record.underway or PendingRelease(run=own_run, owner=me)).model_copy(update={"owner": me})
        self._claim = record.changed(underway=self._underway)
        self._lease = Lock(azure, self._claim)
        self._switchboard = TriggerController(azure.factory, progress)
        self._off: list[Resource] = []

    def run(self) -> Settlement:
        with self._progress.step("Claim the factory"):
            self._lease.take(self._record)
        try:
            return self._settle()
        except Interrupted:
            if self._lease.lost is None:
                raise
            raise ArmdeployError(self._lease.lost) from None
        except ArmdeployError:
            self._lease.give_up(self._azure)
            raise

    def cancel(self) -> Settlement:
        raise ArmdeployError(abandon(self._azure, self._lease, self._switchboard, self._due, (), self._progress))

    def _settle(self) -> Settlement:
        underway, board, problems = self._underway, self._switchboard, list[Problem]()
        with self._progress.step("Cancel what is still deploying, and read the factory"):
            with noting(problems):
                self._azure.deployments.halt_all()
            live = self._azure.factory.read().resources
        self._lease.check()
        deployed = not problems and self._is_deployed(live)
        if deployed:
            # What it was about to replace must not run beside its successor.
            retired = self._ours(set(underway.stops) - set(underway.starts), live)
            with noting(problems):
                board.stop([each for each in retired if each.running])
            deployed = not problems
        due = self._ours(underway.starts if deployed else (*underway.stops, *self._record.left_off), live)
        is_off = {each.key for each in due if not each.running} | board.stopped.keys()
        self._off = [each for each in due if each.key in is_off and self._rules.state_for(each) != "stopped"]
        board.start(self._off, resubscribe=set(map(parse_label, underway.intended)))
        board.wait()
        with self._progress.step("Record the result"):
            self._lease.close(closing(self._claim, live, self._due(), board.running(live), deployed=deployed))
        started = [each for each in self._off if each.key in board.started]
        return Settlement(started, [*problems, *board.failures.values()], deployed)

    def _due(self) -> list[Resource]:
        return [each for each in self._off if each.key not in self._switchboard.started]

    def _ours(self, labels: Iterable[str], live: Resources) -> list[Resource]:
        keys = sorted(set(map(parse_label, labels)) & live.keys())
        return [live[key] for key in keys if not self._rules.ignores(live[key])]

    def _is_deployed(self, live: Resources) -> bool:
        parts, entries = tracked(live.values()), self._record.by_key
        underway = self._underway

        def is_written(label: str) -> bool:
            part = parts.get(parse_label(label))
            if part is None or (label in underway.old_etags and part.etag == underway.old_etags[label]):
                return False
            return fingerprint(part, entries[part.key].secret_paths) == underway.intended[label]

        return underway.run.action != "recovery" and all(map(is_written, underway.intended))


def abandon(
    azure: Azure,
    lease: Lock,
    switchboard: TriggerController,
    due: Callable[[], list[Resource]],
    rollouts: Iterable[Rollout],
    progress: Progress,
) -> Problem:
    """Halts the run in the other thread, cancels its deployment, sends the starts that are due and gives up."""
    deadline = time.monotonic() + _SECONDS
    azure.client.halt.set()
    if not lease.offered:
        return Problem("cancelled", "Cancelled before anything was written.")
    azure = azure.unhalted()

    def cancel_deployments() -> None:
        for rollout in rollouts:
            rollout.cancel(azure.deployments)

    with progress.step("Cancel, and start the triggers again"):
        giving_up = spawn(lambda: lease.give_up(azure))
        cancelling = spawn(cancel_deployments)
        wait([cancelling], timeout=_HEAD_START_FOR_CANCELS)
        starting = spawn(lambda: switchboard.start_in_haste(azure.factory, due()))
        wait([giving_up, cancelling, starting], timeout=deadline - time.monotonic())
    message = "Cancelled midway."
    if not cancelling.done():
        message += " Its deployment may still be running."
    if unsure := due():
        message += f" The start of {some_of((each.label for each in unsure), 20)} is not confirmed."
    return Problem("cancelled", message, RECOVER)
