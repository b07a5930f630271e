"""Keeps the release record in Azure, in the parameters of a deployment that has no resources."""

import base64
import time
import zlib
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from armdeploy.adf.resources import Target
from armdeploy.azure.client import Client
from armdeploy.azure.deployments import RECORD, Deployments, request_body
from armdeploy.azure.factory import Factory, LiveFactory
from armdeploy.core.files import MEGABYTE
from armdeploy.core.jsonvalues import dig
from armdeploy.core.progress import Progress
from armdeploy.core.threads import spawn
from armdeploy.state.record import Record, StateSnapshot

_MAX_BYTES = 32 * MEGABYTE
# In seconds. Reading ahead is worth it only if a read takes this long, and only early in a run.
_SLOW_READ = 0.2
_WATCH_FOR = 120


class _Read(NamedTuple):
    began: float
    ended: float
    snapshot: StateSnapshot


class RecordStore:
    def __init__(self, deployments: Deployments) -> None:
        self._deployments = deployments
        self._latest: _Read | None = None
        self._written_at = self._watch_until = 0.0

    def read(self) -> StateSnapshot:
        began = time.monotonic()
        snapshot = self._fetch()
        self._latest = _Read(began, time.monotonic(), snapshot)
        return snapshot

    def read_cached(self) -> StateSnapshot:
        """Returns the last read if it began after our last write and is as fresh as a new one would be."""
        last = self._latest
        if last and last.began > self._written_at and time.monotonic() - last.ended < min(last.ended - last.began, 1):
            return last.snapshot
        return self.read()

    def watch(self) -> None:
        """Keeps reading in the background, so that `read_cached` needs no round trip."""

        def keep_reading() -> None:
            while (last := self._latest) and last.ended - last.began > _SLOW_READ and last.ended < self._watch_until:
                self.read()

        if time.monotonic() > self._watch_until:
            self._watch_until = time.monotonic() + _WATCH_FOR
            spawn(keep_reading)

    def try_write(self, record: Record) -> bool:
        """Writes the record. Returns False while the previous write is still running."""
        packed = base64.b64encode(zlib.compress(record.to_text().encode())).decode()
        body = request_body({"record": {"type": "string"}}, {"record": {"value": packed}}, [])
        try:
            return self._deployments.try_submit(RECORD, body) is not None
        finally:
            self._written_at = time.monotonic()
            self._watch_until = self._watch_until if record.pending else 0

    def _fetch(self) -> StateSnapshot:
        reply = self._deployments.read(RECORD)
        if reply is None:
            return StateSnapshot(None)
        name, target = self._deployments.name(RECORD), self._deployments.target
        hint = (
            f"Delete it with `az deployment group delete -g {target.resource_group} -n {name}`, check that the "
            "triggers are running, and release again. That release cannot tell hotfixes from changes."
        )
        try:
            packed = base64.b64decode(dig(reply.body, "properties", "parameters", "record", "value"), validate=True)
            text = zlib.decompressobj().decompress(packed, _MAX_BYTES).decode()
            written = datetime.fromisoformat(dig(reply.body, "properties", "timestamp"))
        except (ValueError, TypeError, zlib.error):
            raise Record.refusal(name, "is damaged", hint) from None
        age = reply.time - written.replace(tzinfo=written.tzinfo or UTC).timestamp()
        return StateSnapshot(Record.from_text(text, target, name, hint), reply.time, max(age, 0))


@dataclass(frozen=True)
class FactoryClients:
    """Clients for one factory: its resources, deployments and release record."""

    client: Client
    target: Target

    @property
    def factory(self) -> Factory:
        return Factory(self.client, self.target)

    @property
    def deployments(self) -> Deployments:
        return Deployments(self.client, self.target)

    @cached_property
    def records(self) -> RecordStore:
        return RecordStore(self.deployments)

    def unhalted(self) -> "FactoryClients":
        return replace(self, client=self.client.unhalted())

    def read(self, progress: Progress, *, to_write: bool = False) -> tuple[LiveFactory, StateSnapshot]:
        def read_record() -> StateSnapshot:
            snapshot = self.records.read()
            if to_write:
                self.records.watch()
            return snapshot

        with progress.step(f"Read {self.target.factory}") as step:
            snapshot = spawn(read_record)
            return self.factory.read(step), snapshot.result()
