"""One factory's resources: how they are indexed and stored, and how the service shows them."""

import bisect
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field
from typing import NamedTuple
from uuid import NAMESPACE_URL, uuid4, uuid5

from armdeploy.core.jsonvalues import Json, dig
from armdeploy.sandbox.catalog import CDCS, ENDPOINTS, LINKED_SERVICES, NETWORKS, PIPELINES, RUNTIMES, TRIGGERS, Address
from armdeploy.sandbox.exchange import Rejected, factory_error
from armdeploy.sandbox.hiding import mask_secure_strings, mask_strings, with_pointer
from armdeploy.sandbox.shared import Phase, SharedState

DOCUMENT_ROW = "document"


class Event(NamedTuple):
    time: float
    """By `time.monotonic()`."""
    action: str
    """`write`, `delete`, `start` or `stop`."""
    key: str


def new_etag() -> str:
    return str(uuid4())


@dataclass
class Document:
    address: Address
    written: dict[str, Json]
    """The body with its true secrets."""
    shown: dict[str, Json]
    """The body as a client reads it, before the service adds its fields."""
    references: dict[str, str]
    written_at: str
    state: Phase
    subscription: Phase = field(default_factory=lambda: Phase("Disabled"))
    etag: str = field(default_factory=new_etag)
    exposed: frozenset[str] = frozenset()
    """Strings that hold a secure parameter's value. Azure shows them, but they must not reach the disk."""
    respelt: dict[str, Json] | None = None
    """`shown` after the surprises. It is not stored, because a respelt secret would escape `exposed`."""

    @property
    def as_read(self) -> dict[str, Json]:
        return self.shown if self.respelt is None else self.respelt

    @property
    def is_running(self) -> bool:
        return self.state.final in ("Started", "Running")

    def as_stored(self) -> dict[str, Json]:
        """Returns `shown` without any secret."""
        shown: dict[str, Json] = mask_secure_strings(self.shown)
        return mask_strings(shown, self.exposed - {self._open_connection_string()}) if self.exposed else shown

    def to_row(self) -> Json:
        states = [self.state.final, self.subscription.final]
        return [astuple(self.address), self.as_stored(), self.references, self.written_at, *states, self.etag]

    @classmethod
    def from_row(cls, row: Json) -> "Document":
        holder, shown, references, written_at, state, subscription, etag = row
        address = Address(*holder)
        written = with_pointer(shown, None) if address.collection == LINKED_SERVICES else dict(shown)
        return cls(address, written, shown, dict(references), written_at, Phase(state), Phase(subscription), etag)

    def _open_connection_string(self) -> str | None:
        """Returns the connection string if its secret parts are already removed, so that it may be stored."""
        text = dig(self.shown, "typeProperties", "connectionString")
        is_open = self.address.collection == LINKED_SERVICES and isinstance(text, str) and "=" in text.rstrip("=")
        return text if is_open else None


class Documents:
    """One factory's resources and their indexes. It enforces no rules. Callers hold the sandbox's lock."""

    def __init__(self, shared: SharedState, factory_id: str) -> None:
        self.shared = shared
        self.factory_id = factory_id
        self.events: list[Event] = []
        self.by_key: dict[str, Document] = {}
        self._sorted_keys: defaultdict[str, list[str]] = defaultdict(list)
        # A dict for its order, so that an error names the same referrer each time.
        self._referrers: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def id_of(self, address: Address) -> str:
        return f"{self.factory_id}/{address.path}"

    def find(self, address: Address) -> Document | None:
        document = self.by_key.get(address.key)
        return document if document and document.address.is_in(address.network) else None

    def get(self, address: Address) -> Document:
        if document := self.find(address):
            return document
        raise self.not_found(address)

    def not_found(self, address: Address) -> Rejected:
        message = "The document could not be retrieved because it does not exist."
        return factory_error(message, self.id_of(address), "NotFound", 404)

    def listed(self, collection: str, after: str = "") -> Iterator[Document]:
        keys = self._sorted_keys[collection]
        return (self.by_key[keys[index]] for index in range(bisect.bisect_right(keys, after), len(keys)))

    def referrers(self, key: str) -> Iterator[Document]:
        return (self.by_key[referrer] for referrer in self._referrers.get(key, ()))

    def index(self, document: Document) -> None:
        key = document.address.key
        if key in self.by_key:
            self._forget_references(key)
        else:
            bisect.insort(self._sorted_keys[document.address.collection], key)
        self.by_key[key] = document
        for target in document.references:
            self._referrers[target][key] = None

    def save(self, document: Document, action: str | None = None) -> None:
        if self.shared.store.is_open:
            self.shared.store.save(DOCUMENT_ROW, self.factory_id.lower(), document.address.key, document.to_row())
        if action:
            self.record(action, document.address.key)

    def set_state(self, document: Document, state: Phase) -> None:
        document.state, document.etag = state, new_etag()
        self.save(document, "start" if document.is_running else "stop")

    def remove(self, address: Address) -> None:
        self._forget_references(address.key)
        del self.by_key[address.key]
        keys = self._sorted_keys[address.collection]
        del keys[bisect.bisect_left(keys, address.key)]
        self.shared.store.remove(DOCUMENT_ROW, self.factory_id.lower(), address.key)
        self.record("delete", address.key)

    def record(self, action: str, key: str) -> None:
        if self.shared.logging:
            self.events.append(Event(time.monotonic(), action, key))

    def _forget_references(self, key: str) -> None:
        for target in self.by_key[key].references:
            del self._referrers[target][key]


def view(documents: Documents, document: Document, *, just_written: bool = False) -> dict[str, Json]:
    address = document.address
    properties = {**document.as_read, **_additions(documents, document, just_written)}
    item = {"id": documents.id_of(address), "name": address.name, "type": address.type, "properties": properties}
    return item if address.collection == ENDPOINTS else {**item, "etag": document.etag}


def is_ssis(document: Document) -> bool:
    return document.address.collection == RUNTIMES and bool(dig(document.written, "typeProperties", "ssisProperties"))


def cdc_status(documents: Documents, cdc: Document) -> str:
    return (
        "PipelineRunCreated" if cdc.is_running and documents.shared.settings.surprises.added_fields else cdc.state.final
    )


def _additions(documents: Documents, document: Document, just_written: bool) -> dict[str, Json]:
    collection, state = document.address.collection, document.state.read(documents.shared.clock)
    if collection == PIPELINES and not just_written:
        return {"lastPublishTime": document.written_at[:19] + "Z"}
    if collection == TRIGGERS:
        return {"runtimeState": state}
    if collection == CDCS:
        identity = str(uuid5(NAMESPACE_URL, documents.id_of(document.address)))
        return {"id": identity, "status": cdc_status(documents, document)}
    if collection == NETWORKS:
        return {
            "vNetId": str(uuid5(NAMESPACE_URL, documents.id_of(document.address))),
            "preventDataExfiltration": document.shown.get("preventDataExfiltration", False),
            "alias": _alias(documents),
        }
    if collection == ENDPOINTS:
        return _endpoint_additions(documents, document, "Provisioning" if just_written else state)
    return {"state": state} if is_ssis(document) else {}


def _endpoint_additions(documents: Documents, document: Document, state: str) -> dict[str, Json]:
    ready = state == "Succeeded"
    target = str(document.shown.get("privateLinkResourceId")).rpartition("/")[2]
    fills = ready and documents.shared.behaviour.endpoint_fqdns_filled
    filled = [f"{target}.{document.shown.get('groupId')}.sandbox.invalid".lower()] if fills else []
    return {
        "error": None,
        "provisioningState": state,
        "resourceId": "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/vnet-sandbox-rg"
        f"/providers/Microsoft.Network/privateEndpoints/{_alias(documents)}.{document.address.name}",
        "fqdns": document.shown.get("fqdns") or filled,
        "ipAddress": None,
        "linkId": None,
        "connectionState": {"status": "Pending" if ready else "", "description": "", "actionsRequired": ""},
    }


def _alias(documents: Documents) -> str:
    return documents.factory_id.rpartition("/")[2].lower()
