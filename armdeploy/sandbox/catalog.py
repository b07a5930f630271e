"""A factory's collections, named in lower case as the service answers, and the references that it enforces."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from armdeploy.core.jsonvalues import Json
from armdeploy.sandbox.exchange import factory_error

FACTORY_TYPE = "Microsoft.DataFactory/factories"

NETWORKS = "managedvirtualnetworks"
ENDPOINTS = "managedprivateendpoints"
RUNTIMES = "integrationruntimes"
GLOBAL_PARAMETERS = "globalparameters"
LINKED_SERVICES = "linkedservices"
DATASETS = "datasets"
PIPELINES = "pipelines"
CDCS = "adfcdcs"
TRIGGERS = "triggers"

_ENTITY_NAME = re.compile(r"\w[^<>*#.%&:\\+?/\x00-\x1f\ud800-\udfff]{0,259}")
_NETWORK_NAME = re.compile(r"\w(?:[\w-]{0,125}\w)?", re.ASCII)
HYPHENATED_NAME = re.compile(r"(?=.{3,63}\Z)[A-Za-z0-9]+(?:-[A-Za-z0-9]+)*")
# In these places the service's schema gives the type, so a reference may leave it out.
_BY_HOLDER = {
    "linkedServiceName": LINKED_SERVICES,
    "dataset": DATASETS,
    "inputs": DATASETS,
    "outputs": DATASETS,
    "pipeline": PIPELINES,
    "pipelineReference": PIPELINES,
    "connectVia": RUNTIMES,
}
_BUILT_IN = f"{RUNTIMES}/autoresolveintegrationruntime"


@dataclass(frozen=True)
class Collection:
    noun: str
    """The name that errors use. With `Reference` appended, it is the type of a reference to one."""
    names: re.Pattern[str] = _ENTITY_NAME
    service_fields: tuple[str, ...] = ()
    """Ignored when a client sends them."""
    first_state: str = ""


COLLECTIONS = {
    NETWORKS: Collection("ManagedVirtualNetwork", _NETWORK_NAME, ("vNetId", "alias")),
    ENDPOINTS: Collection(
        "ManagedPrivateEndpoint",
        _NETWORK_NAME,
        ("error", "provisioningState", "resourceId", "ipAddress", "linkId", "connectionState", "isReserved"),
    ),
    RUNTIMES: Collection("IntegrationRuntime", HYPHENATED_NAME, ("state",), "Initial"),
    "credentials": Collection("Credential", _NETWORK_NAME),
    "privateendpointconnections": Collection("PrivateEndpointConnection"),
    GLOBAL_PARAMETERS: Collection("GlobalParameter"),
    LINKED_SERVICES: Collection("LinkedService"),
    DATASETS: Collection("Dataset"),
    "dataflows": Collection("DataFlow"),
    PIPELINES: Collection("Pipeline", service_fields=("lastPublishTime",)),
    CDCS: Collection("ChangeDataCapture", service_fields=("id", "status"), first_state="Stopped"),
    TRIGGERS: Collection("Trigger", service_fields=("runtimeState",), first_state="Stopped"),
}


def check_name(name: str, rule: re.Pattern[str]) -> None:
    if not rule.fullmatch(name):
        raise factory_error(f"The name '{name}' is not valid for this type of resource.", name, "InvalidResourceName")


@dataclass(frozen=True)
class Address:
    """Where a document is, inside its factory."""

    collection: str
    name: str
    network: str | None = None

    @property
    def key(self) -> str:
        return f"{self.collection}/{self.name.lower()}"

    @property
    def path(self) -> str:
        own = f"{self.collection}/{self.name}"
        return f"{NETWORKS}/{self.network}/{own}" if self.network else own

    @property
    def type(self) -> str:
        return f"{FACTORY_TYPE}/{NETWORKS}/{ENDPOINTS}" if self.network else f"{FACTORY_TYPE}/{self.collection}"

    def is_in(self, network: str | None) -> bool:
        return (self.network or "").lower() == (network or "").lower()


def group_id(subscription: str, resource_group: str) -> str:
    return f"/subscriptions/{subscription}/resourceGroups/{resource_group}"


def factory_id(subscription: str, resource_group: str, name: str) -> str:
    return f"{group_id(subscription, resource_group)}/providers/{FACTORY_TYPE}/{name}"


_BY_TYPE = {f"{collection.noun}Reference".lower(): name for name, collection in COLLECTIONS.items()}


def enforced_references(properties: dict[str, Json]) -> dict[str, str]:
    """Maps the key of each resource that the body refers to, to its name as written."""
    found = {}
    for holder, reference in _candidates(properties, ""):
        name, stated = reference["referenceName"], reference.get("type")
        collection = _BY_TYPE.get(str(stated).lower()) if stated else _BY_HOLDER.get(holder)
        if collection and isinstance(name, str) and name and name[0] != "@" and "@{" not in name:
            found[f"{collection}/{name.lower()}"] = name
    found.pop(_BUILT_IN, None)
    return found


def _candidates(value: Json, holder: str) -> Iterator[tuple[str, dict[str, Json]]]:
    if isinstance(value, list):
        for item in value:
            yield from _candidates(item, holder)
    elif isinstance(value, dict) and value.get("state") != "Inactive":
        if "referenceName" in value:
            yield holder, value
        for key, child in value.items():
            if type(child) is dict or type(child) is list:
                yield from _candidates(child, key)
