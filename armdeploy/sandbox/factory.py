"""The data factories. HTTP, deployments and tests all change them through here."""

from uuid import NAMESPACE_URL, uuid5

from armdeploy.core.jsontext import Json
from armdeploy.core.paths import transform
from armdeploy.sandbox.catalog import (
    COLLECTIONS,
    ENDPOINTS,
    FACTORY_TYPE,
    GLOBAL_PARAMETERS,
    HYPHENATED_NAME,
    LINKED_SERVICES,
    NETWORKS,
    RUNTIMES,
    TRIGGERS,
    Address,
    check_name,
    enforced_references,
)
from armdeploy.sandbox.documents import DOCUMENT_ROW, Document, Documents, Event, new_etag, shorten_date
from armdeploy.sandbox.exchange import Rejected, at, copied, factory_error, not_simulated, without, without_nulls
from armdeploy.sandbox.hiding import Keyring, mask_secure_strings, mask_strings
from armdeploy.sandbox.rules import (
    check_delete,
    check_etag,
    check_write,
    is_event_trigger,
    set_subscription,
    start_trigger,
    stop_trigger,
)
from armdeploy.sandbox.world import Phase, SandboxState

FACTORY_ROW = "factory"
_GLOBALS = Address(GLOBAL_PARAMETERS, "default")


class Factory:
    def __init__(self, world: SandboxState, resource_id: str) -> None:
        self.id = resource_id
        self.name = resource_id.rpartition("/")[2]
        self.documents = Documents(world, resource_id)
        self.own: dict[str, Json] = {}
        """The factory resource itself, without its global parameters."""
        self._world = world
        self._keyring = Keyring(self.name)

    @property
    def events(self) -> list[Event]:
        return self.documents.events

    def put(self, resource_type: str, name: str, properties: dict[str, Json], network: str = "default") -> None:
        """Like the methods below, raises `Rejected` where HTTP would answer with an error."""
        with self._world.lock:
            self.write(_address(resource_type, name, network), copied(properties))

    def delete(self, resource_type: str, name: str, network: str = "default") -> None:
        with self._world.lock:
            self.remove(_address(resource_type, name, network))

    def start(self, trigger: str) -> None:
        """Subscribes an event trigger first, as a careful client would."""
        with self._world.lock:
            document = self.documents.get(Address(TRIGGERS, trigger))
            if is_event_trigger(document):
                set_subscription(self.documents, document, "Enabled", 0)
            start_trigger(self.documents, document)

    def stop(self, trigger: str) -> None:
        with self._world.lock:
            stop_trigger(self.documents, self.documents.get(Address(TRIGGERS, trigger)), 0)

    def lose_subscription(self, trigger: str) -> None:
        with self._world.lock:
            set_subscription(self.documents, self.documents.get(Address(TRIGGERS, trigger)), "Disabled", 0)

    def subscription(self, trigger: str) -> str:
        with self._world.lock:
            return self.documents.get(Address(TRIGGERS, trigger)).subscription.read(self._world.clock)

    def contents(self) -> dict[str, Json]:
        """As written, true secrets included, by lower-case `type/name`."""
        with self._world.lock:
            return {key: copied(document.written) for key, document in self.documents.by_key.items()}

    def running(self) -> set[str]:
        with self._world.lock:
            return {each.address.name.lower() for each in self.documents.listed(TRIGGERS) if each.is_running}

    # The rest is for the routes and deployments, which hold the lock.

    def write(
        self, address: Address, properties: Json, if_match: str | None = None, exposed: frozenset[str] = frozenset()
    ) -> Document:
        collection = COLLECTIONS[address.collection]
        check_name(address.name, collection.names)
        if not isinstance(properties, dict):
            message = f"Resource type: '{collection.noun}', Resource name: '{address.name}' 'Error: Invalid payload'."
            raise factory_error(f"Invalid resource request. {message}", code="InvalidResourceRequest")
        if address.network:
            self.documents.get(Address(NETWORKS, address.network))
        old = self.documents.find(address)
        if address.collection != GLOBAL_PARAMETERS:
            check_etag(old.etag if old else None, if_match)
        new = self._draft(old.address if old else address, without(properties, *collection.service_fields))
        new.exposed = exposed
        check_write(self.documents, old, new)
        if old:
            new.state, new.subscription = old.state, old.subscription
            self._keyring.retire(old.shown, new.shown, self._world.behaviour)
        self.documents.index(new)
        self.documents.save(new, "write")
        return new

    def remove(self, address: Address) -> bool:
        """Whether it was there."""
        document = self.documents.find(address)
        if document:
            check_delete(self.documents, document)
            self._keyring.retire(document.shown, {}, self._world.behaviour)
            self.documents.remove(document.address)
        return document is not None

    def write_own(self, body: dict[str, Json], exposed: frozenset[str] = frozenset()) -> None:
        """Replaces the factory resource whole: what is left out is reset, global parameters included."""
        sent = body["properties"] if isinstance(body.get("properties"), dict) else {}
        if self.own:
            self.documents.record("write", "factory")
        created = at(self.own, "properties", "createTime") or self._world.clock.timestamp()
        added = {"provisioningState": "Succeeded", "createTime": created, "version": "2018-06-01"}
        self.own = {
            "name": self.name,
            "id": self.id.removesuffix(self.name) + self.name.lower(),
            "type": FACTORY_TYPE,
            "properties": {**added, **without(sent, "globalParameters", *added)},
            "eTag": f'"{new_etag()}"',
            "location": body.get("location"),
            **self._identity(body.get("identity")),
            "tags": body.get("tags") or {},
        }
        self._world.store.save(FACTORY_ROW, self.id.lower(), "", [self.id, mask_strings(self.own, exposed)])
        # Last, so that a kill never leaves global parameters in the store without their factory.
        if sent.get("globalParameters"):
            self.write(_GLOBALS, sent["globalParameters"], exposed=exposed)
        else:
            self.remove(_GLOBALS)

    def view(self) -> dict[str, Json]:
        parameters = self.documents.find(_GLOBALS)
        extra = {"globalParameters": parameters.shown} if parameters else {}
        return {**self.own, "properties": {**self.own["properties"], **extra}}

    def _draft(self, address: Address, sent: dict[str, Json]) -> Document:
        world, behaviour = self._world, self._world.behaviour
        written = shown = sent if behaviour.direct_put_keeps_nulls else without_nulls(sent)
        if address.collection == LINKED_SERVICES:
            written, shown = self._keyring.take_in(written, behaviour)
        elif behaviour.secure_strings_masked_everywhere or address.collection == RUNTIMES:
            shown = mask_secure_strings(written)
        if address.collection == TRIGGERS and behaviour.trigger_dates_shortened:
            shown = transform(shown, shorten_date)
        references = enforced_references(written)
        references.pop(address.key, None)
        state = Phase(COLLECTIONS[address.collection].first_state)
        if address.collection == ENDPOINTS:
            state = world.phase("Provisioning", world.delays.provisioning, "Succeeded")
        return Document(address, written, shown, references, world.clock.timestamp(), state)

    def _identity(self, sent: Json) -> dict[str, Json]:
        if not isinstance(sent, dict):
            return {}
        principal, tenant = (str(uuid5(NAMESPACE_URL, seed)) for seed in (self.id, "tenant"))
        return {"identity": {**sent, "principalId": principal, "tenantId": tenant}}


def _address(resource_type: str, name: str, network: str) -> Address:
    collection = resource_type.lower()
    if collection not in COLLECTIONS:
        raise not_simulated(f"the collection '{resource_type}'")
    return Address(collection, name, network if collection == ENDPOINTS else None)


class Factories:
    """By resource id, in any case. Callers hold the world's lock."""

    def __init__(self, world: SandboxState) -> None:
        self._world = world
        self._by_id: dict[str, Factory] = {}
        self._removed: set[str] = set()
        for owner, (resource_id, own) in world.store.rows(FACTORY_ROW):
            self._by_id[owner] = Factory(world, resource_id)
            self._by_id[owner].own = own
        for owner, row in world.store.rows(DOCUMENT_ROW):
            self._by_id[owner].documents.index(Document.from_row(row))

    @property
    def ids(self) -> list[str]:
        return [factory.id for factory in self._by_id.values()]

    @property
    def groups(self) -> list[str]:
        """The ids of the resource groups that hold a factory, or did."""
        return sorted({each.partition("/providers/")[0] for each in (*self.ids, *self._removed)})

    def find(self, resource_id: str) -> Factory | None:
        return self._by_id.get(resource_id.lower())

    def get(self, resource_id: str) -> Factory:
        if found := self.find(resource_id):
            return found
        segments = resource_id.split("/")
        message = f"The Resource '{FACTORY_TYPE}/{segments[-1]}' under resource group '{segments[4]}' was not found."
        raise Rejected(404, "ResourceNotFound", message)

    def write(self, resource_id: str, body: dict[str, Json], exposed: frozenset[str] = frozenset()) -> Factory:
        if not body.get("location"):
            raise Rejected(400, "LocationRequired", "The location property is required for this definition.")
        found = self.find(resource_id)
        if not found:
            check_name(resource_id.split("/", 8)[-1], HYPHENATED_NAME)
            found = self._by_id[resource_id.lower()] = Factory(self._world, resource_id)
        found.write_own(body, exposed)
        return found

    def remove(self, resource_id: str) -> bool:
        found = self._by_id.pop(resource_id.lower(), None)
        if found:
            self._removed.add(found.id)
            self._world.store.remove_all(resource_id.lower())
            found.documents.record("delete", "factory")
        return found is not None
