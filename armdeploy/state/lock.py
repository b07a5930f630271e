"""Locks a factory for one run.

Azure has no atomic lock, and any request can land late. So the record has two copies and a revision, and a run:

1. writes its claim to the first copy, and reads both. It gives way if either has moved since its plan.
2. writes the second copy, and reads both again. Only then does it deploy.
3. writes its result to one copy, and then to the other.

One late request overwrites only one copy, with a lower revision. Requests at the same instant stay best effort.
"""

import getpass
import os
import secrets
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

from armdeploy.azure.client import AzureError, Interrupted
from armdeploy.azure.deployments import HISTORY_FULL
from armdeploy.config.rules import Rules
from armdeploy.core.problems import ArmdeployError, Problem, Refused, format_time
from armdeploy.core.progress import Progress
from armdeploy.core.threads import spawn
from armdeploy.state.clients import FactoryClients
from armdeploy.state.record import LOCK_TIMEOUT, Owner, Record, StateSnapshot
from armdeploy.state.store import COPY, RECORD, SHORTEST_RUN, order_of

HEARTBEAT = 60

# What each write adds to the revision that the plan read. A later step outranks any earlier step of a rival.
_NO_CHANGE, _CLAIM, _HELD, _ENDED = 1, 2, 3, 4
# For how many round trips a read of the record still counts. Rivals are likeliest before the lock is taken.
_BEFORE_CLAIM, _WHILE_HELD = 2, 3
_running_here: set[str] = set()


@dataclass(frozen=True)
class Job:
    """One attempt at a pipeline's job."""

    id: str
    """The same in each of its steps, and in no other job that runs at the same time."""
    description: str
    person: str | None
    url: str | None


class Lock:
    """Holds a factory by keeping a pending run in its record, and writing that again as a heartbeat."""

    def __init__(self, clients: FactoryClients, base: Record | None, record: Record) -> None:
        """`base` is the record that the run has read, and `record` is the one with the run pending."""
        self._clients, self._base = clients, order_of(base)
        self.record = record.changed(writer=secrets.token_hex(6))
        self._writing = threading.Lock()
        self._released = threading.Event()
        self._copied: Future[None] | None = None
        self._checking: Future[Record | None] | None = None
        self.is_confirmed = False
        self._may_hide_rival = False
        """Whether a write of this run may have landed late, over a rival's in the first copy."""
        self._copied_at = 0.0
        self.may_be_held = False
        """True once the request for the lock may have reached Azure."""
        self.final: Record | None = None
        """The record with which the lock was released."""
        self.lost_to: Record | None = None
        """The record of the run that took the lock over."""

    @property
    def lost(self) -> Problem:
        message = f"{_who(self.lost_to)} took the factory over, so this run stopped."
        return Problem("takeover", message, "When that is over, run `armdeploy status`, then release again.")

    def write_without_locking(self, final: Record) -> None:
        """Writes the record of a run that changes nothing."""
        records, record = self._clients.records, self._at(_NO_CHANGE, final)
        first = records.read_cached(_BEFORE_CLAIM)
        self._refuse_if_moved(first)
        # To the second copy, since a rival's late claim would erase it from the first.
        self._write_copy(record, self._refuse_if_moved_now)
        if first is None:
            records.write(RECORD, record, self._refuse_if_moved_now)

    @contextmanager
    def held(self, progress: Progress) -> Iterator[None]:
        """Acquires the lock for a block, which must release it. Meanwhile other threads see the run as alive."""
        assert self.record.pending
        _running_here.add(run_id := self.record.pending.run.id)
        try:
            with progress.step("Lock the factory"):
                self._claim()
            self._copied = spawn(self._show_held)
            spawn(self._heartbeat)
            yield
        finally:
            _running_here.discard(run_id)

    def confirm(self) -> None:
        """Halts the run unless both copies show that it is alone. Call it before a deployment."""
        if self.is_confirmed or self._copied is None:
            return self.check()
        self._copied.result()
        if rival := self._rival_among(self._clients.records.read().copies):
            self._halt(rival)
        self.is_confirmed = True
        return None

    def check(self) -> None:
        """Halts the run if another has taken the lock."""
        self._require_held(self._clients)

    def check_ahead(self, round_trips: float = 1) -> None:
        """Begins the read for a `check` that may follow after so many round trips, unless the last read will do."""
        records, is_reading = self._clients.records, self._checking and not self._checking.done()
        if records.is_slow and not is_reading:
            self._checking = spawn(partial(records.read_cached, _WHILE_HELD - round_trips))

    def update(self, record: Record) -> None:
        """Writes what a recovery must know if the run dies from here on."""
        self.record = record
        self.check()
        self._show_held()

    def release(self, final: Record, clients: FactoryClients | None = None) -> None:
        """Writes the result to one copy after the other, so that one fault cannot make both land late."""
        self._released.set()
        using, record = clients or self._clients, self._at(_ENDED, final)
        check = partial(self._require_held, using)
        with self._writing:
            check()
            began, (one, other) = time.monotonic(), (COPY, RECORD)
            if using.records.is_slow and began - self._copied_at < SHORTEST_RUN:
                # Azure would refuse the second copy while the deployment that wrote it is still running.
                one, other, self._may_hide_rival = RECORD, COPY, True
            try:
                may_land_again = using.records.write(one, record, check)
            except AzureError:
                using.records.write(other, record, check)
            else:
                if time.monotonic() - began > SHORTEST_RUN * using.client.time_scale:
                    check()
                if not may_land_again:
                    with suppress(AzureError):
                        using.records.write(other, record, check)
        self.final = final

    def _claim(self) -> None:
        records = self._clients.records
        self._refuse_if_moved(records.read_cached(_BEFORE_CLAIM))
        self.may_be_held = True
        with self._writing:
            self._may_hide_rival, after = records.write_and_read(
                self._at(_CLAIM, self.record), self._refuse_if_moved_now
            )
        self._give_way(after)

    def _refuse_if_moved_now(self) -> None:
        self._give_way(self._clients.records.read())

    def _give_way(self, snapshot: StateSnapshot) -> None:
        """Refuses if the snapshot shows a rival."""
        copies = snapshot.copies
        if (rival := self._rival_among(copies)) and self.may_be_held and self._rival_among(copies[:1]) is None:
            # The claim landed late, over the rival's record. Put that back.
            with suppress(ArmdeployError):
                revision = max(rival.revision, self._base[0] + _HELD)
                self._clients.records.write(RECORD, rival.changed(revision=revision), lambda: None)
        self._refuse_if_moved(rival)

    def _refuse_if_moved(self, current: Record | None) -> None:
        if rival := self._rival_among([current]):
            self.may_be_held = False
            message = f"{_who(rival)} began after the plan was made."
            raise Refused(Problem("takeover", message, "Run this again when it is over."))

    def _rival_among(self, copies: Iterable[Record | None]) -> Record | None:
        """Returns the newest record that another run wrote after the plan. An older one is a late write or read."""
        moved = (each for each in copies if each and each.order > self._base and each.writer != self.record.writer)
        return max(moved, key=order_of, default=None)

    def _require_held(self, clients: FactoryClients) -> None:
        if self._checking and clients is self._clients and not clients.records.is_fresh(_WHILE_HELD):
            wait([self._checking])
        first = clients.records.read_cached(_WHILE_HELD)
        if self._may_hide_rival or not first or first.writer != self.record.writer:
            snapshot = clients.records.read()
            if rival := self._rival_among([snapshot.record]):
                self._halt(rival)

    def _halt(self, rival: Record) -> NoReturn:
        self.lost_to = rival
        self._clients.client.halt.set()
        raise Interrupted

    def _at(self, step: int, record: Record) -> Record:
        return record.changed(revision=self._base[0] + step, writer=self.record.writer)

    def _show_held(self) -> None:
        # The first copy alone still holds the lock.
        with self._writing, suppress(AzureError):
            if not self._released.is_set():
                self._copied_at = time.monotonic()
                self._write_copy(self._at(_HELD, self.record), self.check)

    def _write_copy(self, record: Record, before_retry: Callable[[], None]) -> None:
        """Writes the second copy, or the first if the deployment history has no room for a second."""
        try:
            self._clients.records.write(COPY, record, before_retry)
        except AzureError as error:
            if error.code != HISTORY_FULL:
                raise
            self._clients.records.write(RECORD, record, before_retry)

    def _heartbeat(self) -> None:
        with suppress(Interrupted):
            while not self._released.wait(HEARTBEAT * self._clients.client.time_scale):
                # The next heartbeat makes up for one that fails.
                with suppress(ArmdeployError):
                    self.check()
                    self._show_held()


def _who(record: Record | None) -> str:
    pending = record.pending if record else None
    return f"A run by {pending.owner.description}" if pending and pending.owner else "Another run"


def this_owner(job: Job | None) -> Owner:
    host, process = socket.gethostname(), os.getpid()
    machine = f"{host} {sys.platform}"
    with suppress(OSError):
        # Containers can share a host name and still number their processes apart.
        machine += f" {Path('/proc/self/ns/pid').readlink()}"
    if job is None:
        return Owner(description=f"process {process} on {host}", machine=machine, process=process, person=_user())
    description = f"{job.description} on {host}"
    return Owner(description=description, job=job.id, machine=machine, process=process, person=job.person, url=job.url)


def _user() -> str | None:
    with suppress(OSError, KeyError, ImportError):
        return getpass.getuser()
    return None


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
