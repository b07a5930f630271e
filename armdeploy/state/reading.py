"""Reads the record beside a listing's first page and beside its last, to tell whether the two belong together."""

import time
from collections import Counter
from dataclasses import replace

from armdeploy.azure.factory import LISTED, LiveFactory
from armdeploy.azure.listing import Listing
from armdeploy.core.progress import Step
from armdeploy.core.threads import spawn
from armdeploy.state.record import Record, StateSnapshot
from armdeploy.state.store import SLOW_READ, RecordStore, order_of


class Reading:
    def __init__(self, listing: Listing, records: RecordStore, earlier: Record | None = None) -> None:
        """`earlier` is a record that was read before the listing began."""
        self.listing, self._records, self._earlier = listing, records, earlier
        self.first_record = spawn(records.read)
        self._last_record = spawn(self._read_record_again)

    def result(self, step: Step) -> tuple[LiveFactory, StateSnapshot, bool]:
        """Also says whether the record stayed the same. If not, the listing may be old."""
        return self.listing.result(step), *self._last_record.result()

    def _read_record_again(self) -> tuple[StateSnapshot, bool]:
        first = self.first_record.result()
        # The first read is sent beside the listing. If it is slow, a rival may have ended between the two.
        waited = time.monotonic() - self.listing.began
        is_new = first.record and order_of(first.record) != order_of(self._earlier)
        is_before_listing = not (is_new and waited > max(SLOW_READ, first.age))
        # So late, the read also serves as the check that comes before the lock.
        known = first.record.by_key if first.record else ()
        self.listing.wait_for_last_page(Counter(key.type for key in known if key.type in LISTED))
        snapshot, is_steady = self._records.read_twice(first)
        if snapshot.record:
            return snapshot, is_steady and is_before_listing
        # A record that is new can stay invisible for longer than one that is replaced.
        trace, snapshot = spawn(self._records.find_trace), self._records.read()
        return (snapshot, False) if snapshot.record else (replace(snapshot, trace=trace.result()), is_steady)
