"""Eventual consistency: for a short while after a write, a read may show what the write replaced."""

from collections import defaultdict
from dataclasses import dataclass, replace

from armdeploy.core.jsonvalues import Json
from armdeploy.sandbox.exchange import Reply, copied
from armdeploy.sandbox.shared import SharedState


@dataclass
class _Replaced:
    view: Json
    """None if the write created the resource."""
    until: float
    reads_left: int
    listings_left: int


class Lag:
    """Remembers what the last write of each resource replaced, by resource id. Callers hold the sandbox's lock."""

    def __init__(self, shared: SharedState) -> None:
        self._shared = shared
        self._collections: defaultdict[str, dict[str, _Replaced]] = defaultdict(dict)

    @property
    def is_on(self) -> bool:
        surprises = self._shared.settings.surprises
        return surprises.delayed_visibility or surprises.stale_reads or surprises.stale_listings

    def note_write(self, resource_id: str, replaced: Json, invisible_reads: int = 1) -> None:
        """`replaced` is the resource as it read before the write, or None if it is new."""
        self.forget(resource_id)
        if self.is_on:
            surprises = self._shared.settings.surprises
            reads = int(surprises.stale_reads) if replaced else invisible_reads * surprises.delayed_visibility
            until = self._shared.clock.ticks() + surprises.lag_seconds
            collection, name = _split(resource_id)
            entry = _Replaced(copied(replaced), until, reads, int(surprises.stale_listings))
            self._collections[collection][name] = entry

    def forget(self, resource_id: str) -> None:
        collection, name = _split(resource_id)
        self._collections[collection].pop(name, None)

    def hides(self, resource_id: str) -> bool:
        """Counts a read of a new resource. Returns whether that read must miss it."""
        return self._spend_read(resource_id, of_new=True) is not None

    def stale(self, resource_id: str) -> Reply | None:
        """Counts a read of a changed or deleted resource. Returns the old version, if that read must give it."""
        entry = self._spend_read(resource_id, of_new=False)
        return Reply(200, entry.view) if entry else None

    def stale_page(self, collection_id: str, page: Reply) -> Reply:
        """Returns a page of a listing as it was before the latest writes. What was deleted is on the last page."""
        now = self._shared.clock.ticks()
        entries = self._collections[collection_id.lower()]
        pending = {name: entry for name, entry in entries.items() if entry.listings_left and now < entry.until}
        if not pending:
            return page
        items = {item["name"].lower(): item for item in page.body["value"]}
        for name, entry in pending.items():
            if name in items or "nextLink" not in page.body:
                items[name], entry.listings_left = entry.view, 0
        return replace(page, body={**page.body, "value": [item for item in items.values() if item]})

    def _spend_read(self, resource_id: str, *, of_new: bool) -> _Replaced | None:
        collection, name = _split(resource_id)
        entry = self._collections[collection].get(name)
        if entry and entry.reads_left and (entry.view is None) == of_new and self._shared.clock.ticks() < entry.until:
            entry.reads_left -= 1
            return entry
        return None


def _split(resource_id: str) -> tuple[str, str]:
    collection, _, name = resource_id.lower().rpartition("/")
    return collection, name
