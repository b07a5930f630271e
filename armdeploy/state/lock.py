"""Locks a factory for one run. Azure has no atomic lock, so this is best effort: write, then read again."""

import os
import socket
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from armdeploy.azure.client import AzureError, Interrupted
from armdeploy.core.problems import ArmdeployError, Problem, Refused, format_time
from armdeploy.core.threads import spawn
from armdeploy.state.record import SILENCE, Owner, Record, StateSnapshot
from armdeploy.state.store import Azure

HEARTBEAT = 60

_WRITE_DEADLINE = 120

# A job's id alone repeats from run to run.
_JOB = (
    *("SYSTEM_COLLECTIONID", "SYSTEM_PLANID", "BUILD_BUILDID", "RELEASE_DEPLOYMENTID"),
    *("SYSTEM_JOBID", "SYSTEM_STAGEATTEMPT", "SYSTEM_JOBATTEMPT"),
)


class Lock:
    def __init__(self, azure: Azure, claim: Record) -> None:
        self._azure, self._claim = azure, claim
        self._writing = threading.Lock()
        self._over = threading.Event()
        self.offered = False
        """Whether the claim may have reached Azure."""
        self.lost: Problem | None = None
        self.rival: Record | None = None

    def take(self, seen: Record | None) -> None:
        """Refuses if the record is no longer the one that was seen."""

        def is_unmoved(current: Record | None) -> None:
            if current not in (seen, self._claim):
                self.offered = False
                raise Refused(
                    Problem("takeover", f"{_who(current)} began meanwhile.", "Run this again when it is over.")
                )
            self.offered = True

        self._write(self._azure, self._claim, is_unmoved)
        if self._claim.underway:
            spawn(self._show_life)

    def check(self) -> None:
        """Halts the run if someone else has taken over."""
        self._is_still_mine(self._azure.records.read_cached().record)

    def close(self, record: Record, azure: Azure | None = None) -> None:
        self._over.set()
        # An earlier attempt may have landed though its answer was lost.
        self._write(azure or self._azure, record, lambda now: self._is_still_mine(now) if now != record else None)

    def give_up(self, azure: Azure) -> None:
        """Leaves the run unsettled, for whoever comes next."""
        assert self._claim.underway
        self.close(self._claim.changed(underway=self._claim.underway.model_copy(update={"owner": None})), azure)

    def _is_still_mine(self, current: Record | None) -> None:
        # A record that is gone, as when someone clears the history, is nobody else's.
        if current is not None and current.underway != self._claim.underway:
            self.rival = current
            message = f"{_who(current)} took the factory over, so this run stopped."
            self.lost = Problem("takeover", message, "When that is over, run `armdeploy status`, then release again.")
            self._azure.client.halt.set()
            raise Interrupted

    def _write(self, azure: Azure, record: Record, vet: Callable[[Record | None], object]) -> None:
        def attempt() -> bool:
            vet(azure.records.read_cached().record)
            return azure.records.try_write(record)

        with self._writing:
            if record is self._claim and self._over.is_set():
                return
            if not azure.client.poll(attempt, _WRITE_DEADLINE):
                raise AzureError("write the release record", 409, "DeploymentActive", "The write before it never ends.")

    def _show_life(self) -> None:
        with suppress(Interrupted):
            while not self._over.wait(HEARTBEAT * self._azure.client.time_scale):
                # A missed beat is made up for by the next.
                with suppress(ArmdeployError):
                    self._write(self._azure, self._claim, self._is_still_mine)


def _who(record: Record | None) -> str:
    underway = record.underway if record else None
    return f"A run by {underway.owner.description}" if underway and underway.owner else "Another run"


def this_owner(environ: Mapping[str, str]) -> Owner:
    host, process = socket.gethostname(), os.getpid()
    machine = f"{host} {sys.platform}"
    with suppress(OSError):
        # Containers can share a host name and still number their processes apart.
        machine += f" {Path('/proc/self/ns/pid').readlink()}"
    if not (environ.get("SYSTEM_JOBID") or environ.get("BUILD_BUILDID")):
        return Owner(description=f"process {process} on {host}", machine=machine, process=process)
    pipeline = environ.get("RELEASE_DEFINITIONNAME") or environ.get("BUILD_DEFINITIONNAME") or "a pipeline"
    run = environ.get("RELEASE_RELEASEID") or environ.get("BUILD_BUILDID") or "?"
    description = f"{pipeline}, run {run}, job {environ.get('SYSTEM_JOBID', '?')} on {host}"
    job = "/".join(environ.get(name, "") for name in _JOB)
    return Owner(description=description, job=job, machine=machine, process=process)


def live_rival(snapshot: StateSnapshot, me: Owner, *, recovering: bool = False) -> Problem | None:
    """The refusal, if a release is under way that may still be alive."""
    underway = snapshot.record.underway if snapshot.record else None
    if underway is None or underway.owner is None or snapshot.silent_for >= SILENCE:
        return None
    owner = underway.owner
    if owner.job == me.job and ((recovering and me.job) or (owner.machine == me.machine and _has_ended(owner.process))):
        return None
    return Problem(
        "takeover",
        f"A {underway.run.action} by {owner.description} has been under way since {format_time(underway.run.time)}, "
        f"and last showed life {snapshot.silent_for:.0f} s ago.",
        "Wait for it. If it is dead, try again after five silent minutes, or pass --allow takeover.",
        subjects=(owner.description,),
    )


def _has_ended(process: int) -> bool:
    import psutil

    try:
        return process == os.getpid() or psutil.Process(process).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)
