"""Clients for one factory, and reading the factory together with its record."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from armdeploy.adf.resources import Key, Resource, Target, is_monitoring, keyed, parse_label
from armdeploy.azure.client import Client
from armdeploy.azure.factory import Factory, LiveFactory
from armdeploy.azure.listing import Listing
from armdeploy.azure.monitor import Monitor
from armdeploy.core.problems import ArmdeployError, Problem, Refused
from armdeploy.core.progress import Progress
from armdeploy.core.threads import spawn

# The listing's first requests leave before these are loaded.
if TYPE_CHECKING:
    from armdeploy.azure.deployments import Deployments
    from armdeploy.azure.runs import PipelineRuns
    from armdeploy.state.reading import Reading
    from armdeploy.state.record import Record, StateSnapshot
    from armdeploy.state.store import RecordStore

_MOST_LISTINGS = 3
# In seconds.
_HEAD_START = 0.02


@dataclass(frozen=True)
class FactoryClients:
    """Clients for one factory: its resources, deployments and release record."""

    client: Client
    target: Target
    ignores: Callable[[Resource], bool] = lambda resource: False
    """Monitoring that is ignored is not read, so that it needs no role."""
    _monitoring: dict[Key, Resource] = field(default_factory=dict)
    """The monitoring that was asked for so far. Every later read of the factory includes it."""
    _ahead: list[Reading] = field(default_factory=list)

    @property
    def factory(self) -> Factory:
        return Factory(self.client, self.target, self._monitoring)

    @property
    def deployments(self) -> Deployments:
        from armdeploy.azure.deployments import Deployments

        return Deployments(self.client, self.target)

    @property
    def runs(self) -> PipelineRuns:
        from armdeploy.azure.runs import PipelineRuns

        return PipelineRuns(self.factory)

    @cached_property
    def records(self) -> RecordStore:
        from armdeploy.state.store import RecordStore

        return RecordStore(self.deployments)

    def unhalted(self) -> FactoryClients:
        return replace(self, client=self.client.unhalted())

    def read_ahead(self) -> None:
        """Begins the next `read` now, so that Azure's answers arrive while the caller does something else."""
        if not (self._ahead and self._ahead[0].listing.is_fresh):
            self._ahead[:] = [self._next_reading()]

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

    def _next_reading(self, earlier: Record | None = None) -> Reading:
        if self._ahead and (reading := self._ahead.pop()).listing.is_fresh:
            return reading
        listing = Listing(Factory(self.client, self.target))
        if "armdeploy.state.reading" not in sys.modules:
            # Python runs one thread at a time, so loading the rest would slow the first requests down.
            time.sleep(_HEAD_START)
        from armdeploy.state.reading import Reading

        return Reading(listing, self.records, earlier)
