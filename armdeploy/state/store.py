"""Keeps the release record in Azure, in two deployments."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from armdeploy.azure.deployments import CHANGES, RESEND, Deployments
from armdeploy.core.problems import Problem, Refused
from armdeploy.core.threads import parallel_map, spawn
from armdeploy.state.documents import Document, pack, read_document, unpack, write_document
from armdeploy.state.history import slot_name
from armdeploy.state.record import Record, StateSnapshot
from armdeploy.state.stored import UPGRADE

RECORD, COPY = "record", "copy"
"""A request that lands late overwrites one of these. The other still has the newer record."""

# In seconds.
SLOW_READ = 0.2
SHORTEST_RUN = 2
"""No rival can take over and finish in so short a time."""


class _Read(NamedTuple):
    began: float
    ended: float
    document: Document | None


class RecordStore:
    def __init__(self, deployments: Deployments) -> None:
        self._deployments = deployments
        self._latest: _Read | None = None
        self._written_at = 0.0
        self._parsed: dict[str, Record] = {}

    def read(self) -> StateSnapshot:
        """Reads both copies. One that is damaged counts as missing, unless the other is missing too."""
        found: dict[str, tuple[Record, Document]] = {}
        faults: list[Problem] = []
        for name, document in parallel_map((RECORD, COPY), self._fetch).items():
            try:
                found |= {name: (self._parse(name, document), document)} if document else {}
            except Refused as refusal:
                if refusal.problems[0].hint == UPGRADE:
                    raise
                faults += refusal.problems
        if not found:
            if faults:
                raise Refused(*faults)
            return StateSnapshot(None, copies=(None, None))
        record, document = max(found.values(), key=lambda each: (each[0].order, each[1].written))
        copies = tuple(found[name][0] if name in found else None for name in (RECORD, COPY))
        return StateSnapshot(record, document.read, max(document.read - document.written, 0), copies)

    def read_twice(self, first: StateSnapshot | None = None) -> tuple[StateSnapshot, bool]:
        """Returns the newer of two reads, since one may lag behind a write. Also says whether they agree."""
        first, second = first or self.read(), self.read()
        agree = order_of(first.record) == order_of(second.record)
        return second if order_of(second.record) >= order_of(first.record) else first, agree

    def is_fresh(self, round_trips: float) -> bool:
        """Whether the first copy was read within so many round trips, and since this process wrote it."""
        last = self._latest
        # Measured from when it began: the process may have been suspended while it waited for the answer.
        return bool(
            last
            and last.began > self._written_at
            and time.monotonic() - last.began < min(round_trips * self.round_trip, SHORTEST_RUN)
        )

    def read_cached(self, round_trips: float) -> Record | None:
        """Returns the first copy, to which every run writes first. A read that `is_fresh` serves again."""
        document = self._latest.document if self._latest and self.is_fresh(round_trips) else self._fetch(RECORD)
        try:
            return self._parse(RECORD, document) if document else None
        except Refused:
            return None

    @property
    def round_trip(self) -> float:
        """How many seconds the last read took."""
        return self._latest.ended - self._latest.began if self._latest else 0

    @property
    def is_slow(self) -> bool:
        """Whether a request takes so long that it is worth sending two side by side."""
        return self.round_trip > SLOW_READ

    def write(self, name: str, record: Record, before_retry: Callable[[], object]) -> bool:
        """Writes one copy. Returns whether the request was repeated, so that it may land again."""
        client = replace(self._deployments.client, before_retry=before_retry)
        packed = pack(record.to_text())
        self._parsed[packed] = record
        try:
            return write_document(replace(self._deployments, client=client), name, packed)
        finally:
            self._written_at = time.monotonic() if name == RECORD else self._written_at

    def write_and_read(self, record: Record, before_retry: Callable[[], object]) -> tuple[bool, StateSnapshot]:
        """Writes the first copy as `write` does, and then reads both.

        A read that was sent beside a prompt write, and that shows it, is as good as one that was sent after it.
        """
        began, before = time.monotonic(), self._written_at
        beside = spawn(self.read) if self.is_slow else None
        is_repeated = self.write(RECORD, record, before_retry)
        is_prompt = beside and not (beside.exception() or is_repeated) and time.monotonic() - began < SHORTEST_RUN
        if beside and is_prompt and order_of(beside.result().copies[0]) == record.order:
            # So that this read counts as fresh.
            self._written_at = before
            return False, beside.result()
        return is_repeated, self.read()

    def find_trace(self) -> str | None:
        """Names a deployment that an earlier release left, if there is one."""
        found = parallel_map((CHANGES, RESEND, slot_name(0)), self._deployments.read)
        return next((f"the deployment {self._deployments.name(name)}" for name, reply in found.items() if reply), None)

    def _fetch(self, name: str) -> Document | None:
        began = time.monotonic()
        document = read_document(self._deployments, name)
        if name == RECORD:
            self._latest = _Read(began, time.monotonic(), document)
        return document

    def _parse(self, purpose: str, document: Document) -> Record:
        if document.packed not in self._parsed:
            name, target = self._deployments.name(purpose), self._deployments.target
            hint = (
                f"Delete it with `az deployment group delete -g {target.resource_group} -n {name}`, check that the "
                "triggers are running, and release with --allow lost-record."
            )
            self._parsed[document.packed] = Record.from_text(unpack(document.packed), target, name, hint)
        record = self._parsed[document.packed]
        # Version 1 has no revision. The time of its write is greater than any revision before it.
        return record if record.revision else record.changed(revision=int(document.written * 1_000_000))


def order_of(record: Record | None) -> tuple[int, str]:
    return record.order if record else (0, "")
