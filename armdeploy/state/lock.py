"""Locks a factory for one run. Azure has no atomic lock, so this is best effort: write, then read again."""

import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from armdeploy.azure.client import AzureError, Interrupted
from armdeploy.config.rules import Rules
from armdeploy.core.problems import ArmdeployError, Problem, Refused, format_time
from armdeploy.core.progress import Progress
from armdeploy.core.threads import spawn
from armdeploy.state.record import LOCK_TIMEOUT, Owner, Record, StateSnapshot
from armdeploy.state.store import FactoryClients

HEARTBEAT = 60

_WRITE_DEADLINE = 120
_running_here: set[str] = set()

# A job's id alone repeats from run to run.
_JOB = (
    *("SYSTEM_COLLECTIONID", "SYSTEM_PLANID", "BUILD_BUILDID", "RELEASE_DEPLOYMENTID"),
    *("SYSTEM_JOBID", "SYSTEM_STAGEATTEMPT", "SYSTEM_JOBATTEMPT"),
)


class Lock:
    """Holds a factory by keeping a pending run in its record, and writing that again as a heartbeat."""

    def __init__(self, clients: FactoryClients, record: Record) -> None:
        self._clients, self.record = clients, record
        self._writing = threading.Lock()
        self._released = threading.Event()
        self.may_be_held = False
        """True once the request for the lock may have reached Azure."""
        self.lost_to: Record | None = None
        """The record of the run that took the lock over."""

    @property
    def lost(self) -> Problem:
        message = f"{_who(self.lost_to)} took the factory over, so this run stopped."
        return Problem("takeover", message, "When that is over, run `armdeploy status`, then release again.")

    def acquire(self, expected: Record | None) -> None:
        """Refuses if the record in Azure is no longer the expected one."""

        def require_unchanged(current: Record | None) -> None:
            self.may_be_held = current in (expected, self.record)
            if not self.may_be_held:
                message = f"{_who(current)} began after the plan was made."
                raise Refused(Problem("takeover", message, "Run this again when it is over."))

        self._write(self._clients, self.record, require_unchanged)
        if self.record.pending:
            spawn(self._heartbeat)

    @contextmanager
    def held(self, expected: Record | None, progress: Progress) -> Iterator[None]:
        """Acquires the lock for a block, which must release it. Meanwhile other threads see the run as alive."""
        assert self.record.pending
        _running_here.add(run_id := self.record.pending.run.id)
        try:
            with progress.step("Lock the factory"):
                self.acquire(expected)
            yield
        finally:
            _running_here.discard(run_id)

    def check(self) -> None:
        """Halts the run if another has taken the lock."""
        self._require_held(self._clients.records.read_cached().record)

    def release(self, final: Record, clients: FactoryClients | None = None) -> None:
        self._released.set()
        # An earlier attempt may have been written though its answer was lost.
        self._write(clients or self._clients, final, lambda now: self._require_held(now) if now != final else None)

    def _require_held(self, current: Record | None) -> None:
        # A record that is gone, as when someone clears the history, belongs to nobody else.
        if current is not None and current.pending != self.record.pending:
            self.lost_to = current
            self._clients.client.halt.set()
            raise Interrupted

    def _write(self, clients: FactoryClients, record: Record, require: Callable[[Record | None], object]) -> None:
        def attempt() -> bool:
            require(clients.records.read_cached().record)
            return clients.records.try_write(record)

        with self._writing:
            if record is self.record and self._released.is_set():
                return
            if not clients.client.poll(attempt, _WRITE_DEADLINE):
                raise AzureError(
                    "write the release record", 409, "DeploymentActive", "An earlier write is still running."
                )

    def _heartbeat(self) -> None:
        with suppress(Interrupted):
            while not self._released.wait(HEARTBEAT * self._clients.client.time_scale):
                # The next heartbeat makes up for one that fails.
                with suppress(ArmdeployError):
                    self._write(self._clients, self.record, self._require_held)


def _who(record: Record | None) -> str:
    pending = record.pending if record else None
    return f"A run by {pending.owner.description}" if pending and pending.owner else "Another run"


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


def lock_conflict(snapshot: StateSnapshot, me: Owner, *, recovering: bool = False) -> Problem | None:
    """Returns the refusal if another run is pending and may still be alive."""
    pending = snapshot.record.pending if snapshot.record else None
    if pending is None or pending.owner is None or snapshot.age >= LOCK_TIMEOUT:
        return None
    owner = pending.owner
    is_over = (recovering and me.job) or (owner.machine == me.machine and _has_ended(owner.process))
    if owner.job == me.job and pending.run.id not in _running_here and is_over:
        return None
    return Problem(
        "takeover",
        f"A {pending.run.action} by {owner.description} has been under way since {format_time(pending.run.time)}, "
        f"with its last heartbeat {snapshot.age:.0f} s ago.",
        "Wait for it. If it is dead, try again five minutes after its last heartbeat, or pass --allow takeover.",
        subjects=(owner.description,),
    )


def refuse_if_locked(snapshot: StateSnapshot, me: Owner, rules: Rules, *, recovering: bool = False) -> None:
    if (conflict := lock_conflict(snapshot, me, recovering=recovering)) and not rules.allows(conflict):
        raise Refused(conflict)


def _has_ended(process: int) -> bool:
    import psutil

    try:
        return process == os.getpid() or psutil.Process(process).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)
