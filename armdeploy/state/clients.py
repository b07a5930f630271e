"""Clients for one factory, and reading the factory together with its record."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from queue import SimpleQueue

from armdeploy.adf.resources import Key, Resource, Target, is_monitoring, keyed, parse_label
from armdeploy.azure.client import Client
from armdeploy.azure.deployments import Deployments
from armdeploy.azure.factory import LISTED, Factory, LiveFactory
from armdeploy.azure.monitor import Monitor
from armdeploy.azure.runs import PipelineRuns
from armdeploy.core.problems import ArmdeployError, Problem, Refused
from armdeploy.core.progress import Progress, Step
from armdeploy.core.threads import spawn
from armdeploy.state.record import Record, StateSnapshot
from armdeploy.state.store import SLOW_READ, RecordStore, order_of

_MOST_LISTINGS = 3
_PAGE_SIZE = 50
# In seconds. A reading that ended longer ago than this, as during a slow `git fetch`, is made again.
_OLDEST_READING = 2
_HEAD_START = 0.03


class _Reading:
    """Lists a factory in the background, and reads its record beside the first page and beside the last."""

    def __init__(self, factory: Factory, records: RecordStore, earlier: Record | None = None) -> None:
        """`earlier` is a record that was read before this began."""
        self._records, self._earlier, self._began = records, earlier, time.monotonic()
        self._arriving: SimpleQueue[Resource | None] = SimpleQueue()
        self._listed = Counter[str]()
        self._progress = threading.Condition()
        self._ended: float | None = None
        self._listing = spawn(lambda: self._list(factory))
        self.first_record = spawn(records.read)
        self._last_record = spawn(self._read_record_again)

    @property
    def is_fresh(self) -> bool:
        return self._ended is None or time.monotonic() - self._ended < _OLDEST_READING

    def result(self, step: Step) -> tuple[LiveFactory, StateSnapshot, bool]:
        """Also says whether the record stayed the same. If not, the listing may be old."""
        for resource in iter(self._arriving.get, None):
            # Every comparison needs the text. Now there is time for it, while the next page is on its way.
            _ = resource.text
            step.advance()
        return self._listing.result(), *self._last_record.result()

    def _list(self, factory: Factory) -> LiveFactory:
        try:
            return factory.read(self._count)
        finally:
            self._arriving.put(None)
            with self._progress:
                self._ended = time.monotonic()
                self._progress.notify()

    def _count(self, resource: Resource) -> None:
        self._arriving.put(resource)
        with self._progress:
            self._listed[resource.type] += 1
            self._progress.notify()

    def _read_record_again(self) -> tuple[StateSnapshot, bool]:
        first = self.first_record.result()
        # The first read is sent beside the listing. If it is slow, a rival may have ended between the two.
        waited = time.monotonic() - self._began
        may_be_later = first.record and order_of(first.record) != order_of(self._earlier) and waited > SLOW_READ
        is_before_listing = not (may_be_later and first.age < waited)
        # So late, the read also serves as the check that comes before the lock.
        known = Counter(key.type for key in (first.record.by_key if first.record else ()) if key.type in LISTED)

        def is_at_last_page() -> bool:
            return bool(self._ended) or all(count - self._listed[kind] <= _PAGE_SIZE for kind, count in known.items())

        with self._progress:
            self._progress.wait_for(is_at_last_page)
        snapshot, is_steady = self._records.read_twice(first)
        if snapshot.record:
            return snapshot, is_steady and is_before_listing
        # A record that is new can stay invisible for longer than one that is replaced.
        trace, snapshot = spawn(self._records.find_trace), self._records.read()
        return (snapshot, False) if snapshot.record else (replace(snapshot, trace=trace.result()), is_steady)


@dataclass(frozen=True)
class FactoryClients:
    """Clients for one factory: its resources, deployments and release record."""

    client: Client
    target: Target
    ignores: Callable[[Resource], bool] = lambda resource: False
    """Monitoring that is ignored is not read, so that it needs no role."""
    _monitoring: dict[Key, Resource] = field(default_factory=dict)
    """The monitoring that was asked for so far. Every later read of the factory includes it."""
    _ahead: list[_Reading] = field(default_factory=list)

    @property
    def factory(self) -> Factory:
        return Factory(self.client, self.target, self._monitoring)

    @property
    def deployments(self) -> Deployments:
        return Deployments(self.client, self.target)

    @property
    def runs(self) -> PipelineRuns:
        return PipelineRuns(self.factory)

    @cached_property
    def records(self) -> RecordStore:
        return RecordStore(self.deployments)

    def unhalted(self) -> "FactoryClients":
        return replace(self, client=self.client.unhalted())

    def read_ahead(self) -> None:
        """Begins the next `read` now, so that Azure's answers arrive while the caller does something else."""
        if not (self._ahead and self._ahead[0].is_fresh):
            self._ahead[:] = [reading := self._next_reading()]
            # Python runs one thread at a time, so the caller's work would slow the first requests down.
            wait([reading.first_record], _HEAD_START)

    def drop_read_ahead(self) -> None:
        """Ends a read that nobody came for. These clients send nothing afterwards."""
        if self._ahead:
            self.client.halt.set()

    def read(
        self,
        progress: Progress,
        expected: Iterable[Resource] = (),
        on_record: Callable[[Record | None], None] = lambda record: None,
    ) -> tuple[LiveFactory, StateSnapshot]:
        """Reads the factory and its record. If the record changes meanwhile, the listing may be old: it starts over.

        Of the monitoring, it reads what the record knows and what is among `expected`.
        `on_record` gets a first look at the record while the listing goes on.
        """
        from armdeploy.state.triggers import with_paused  # `read_ahead` must not wait for its imports.

        self._monitoring.update(keyed(each for each in expected if not (each.kind.in_factory or self.ignores(each))))
        with progress.step(f"Read {self.target.factory}") as step:
            record = None
            for _ in range(_MOST_LISTINGS):
                reading = self._next_reading(record)
                monitoring = spawn(partial(Monitor(self.client, self.target).read, list(self._monitoring.values())))
                # If this read fails, the listing's error says best why.
                with suppress(ArmdeployError):
                    on_record(reading.first_record.result().record)
                live, snapshot, is_steady = reading.result(step)
                live = replace(live, resources={**live.resources, **monitoring.result()})
                record = snapshot.record
                if is_steady:
                    break
            else:
                message = f"Other runs changed {self.target.factory} each time that it was read."
                raise Refused(Problem("takeover", message, "Run this again when they are over."))
            known = self.read_monitoring(record.entries if record else (), record)
            return with_paused(replace(live, resources={**live.resources, **known}), record), snapshot

    def read_monitoring(self, labels: Iterable[str], record: Record | None) -> dict[Key, Resource]:
        """Reads the monitoring among these labels, unless a read of the factory already includes it."""
        more = {}
        for label in labels:
            if is_monitoring(key := parse_label(label)):
                # A body may look different in another version, and that must not count as drift.
                version, asked = record and record.state_of(key).api_version, self._monitoring.get(key)
                resource = Resource(key.type, label.partition("/")[2], {}, api_version=version or None)
                if not (self.ignores(resource) or (asked and version in (None, asked.api_version))):
                    more[key] = resource
        monitor = Monitor(self.client, self.target)
        if record and record.pending:
            # That run may have just written them, and the first read after a write can be an old one.
            monitor.read(more.values())
        found = monitor.read(more.values())
        self._monitoring.update(more)
        return found

    def _next_reading(self, earlier: Record | None = None) -> _Reading:
        if self._ahead and (reading := self._ahead.pop()).is_fresh:
            return reading
        return _Reading(Factory(self.client, self.target), self.records, earlier)
