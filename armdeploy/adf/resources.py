"""A factory, its resources, and the references between them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

from armdeploy.adf import kinds, monitoring
from armdeploy.core.jsonvalues import Json, canonical, dig, short_hash
from armdeploy.core.paths import PropertyPath, leaves
from armdeploy.core.problems import Location, Problem
from armdeploy.secrets.values import Secret


@dataclass(frozen=True)
class Target:
    subscription: str
    resource_group: str
    factory: str
    cloud: str = "public"

    @property
    def id(self) -> str:
        return f"{self.subscription}/{self.resource_group}/{self.factory}".lower()

    @property
    def group_id(self) -> str:
        return f"/subscriptions/{self.subscription}/resourceGroups/{self.resource_group}"

    @property
    def factory_id(self) -> str:
        return f"{self.group_id}/providers/Microsoft.DataFactory/factories/{self.factory}"

    def id_of(self, resource: "Resource") -> str:
        kind = resource.kind
        if kind.in_factory:
            parent = f"{kind.parent_type}/{resource.parent}/" if resource.parent else ""
            return f"{self.factory_id}/{parent}{resource.label}"
        holder = self.factory_id if kind.type == kinds.DIAGNOSTIC_SETTINGS else self.group_id
        return f"{holder}/providers/{kind.arm_type}/{resource.name}"


class Key(NamedTuple):
    """A resource's identity. Build it with `key_of`."""

    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type}/{self.name}"


def key_of(resource_type: str, name: str) -> Key:
    return Key(resource_type, name.lower())


def parse_label(label: str) -> Key:
    resource_type, _, name = label.partition("/")
    return key_of(resource_type, name)


GLOBALS = key_of(kinds.GLOBAL_PARAMETERS, "default")
"""The one resource in which ARM holds all global parameters. See `split_globals`."""
DEFAULT_RUNTIME = key_of(kinds.RUNTIMES, "AutoResolveIntegrationRuntime")
"""Every factory has it, listed or not."""

_SECRET_MARK = "<a secret>"
_NESTING = frozenset((dict, list))
_RANK = {resource_type: rank for rank, resource_type in enumerate(kinds.KINDS)}
_BY_REFERENCE_TYPE = {kind.reference_type.lower(): kind.type for kind in kinds.KINDS.values() if kind.reference_type}
# Hand-written references sometimes leave their type out.
_BY_HOLDER = {
    "linkedServiceName": kinds.LINKED_SERVICES,
    "store": kinds.LINKED_SERVICES,
    "dataset": kinds.DATASETS,
    "inputs": kinds.DATASETS,
    "outputs": kinds.DATASETS,
    "dataflow": kinds.DATAFLOWS,
    "pipeline": kinds.PIPELINES,
    "pipelineReference": kinds.PIPELINES,
    "connectVia": kinds.RUNTIMES,
}


def report_order(key: Key) -> tuple[int, str]:
    return _RANK[key.type], key.name


@dataclass(frozen=True)
class Resource:
    type: str
    name: str
    properties: dict[str, Json]
    parent: str | None = None
    """The network that a private endpoint is in."""
    depends_on: frozenset[Key] = frozenset()
    location: Location | None = None
    state: str | None = None
    """Its run state, after `without_service_fields` has taken that out of the properties."""
    etag: str | None = None
    api_version: str | None = None
    """For monitoring: the version in which the body is written and read."""
    group_id: str = ""
    """For monitoring: the id of its resource group. An action group elsewhere is not among its references."""

    @cached_property
    def key(self) -> Key:
        return key_of(self.type, self.name)

    @property
    def kind(self) -> kinds.Kind:
        return kinds.KINDS[self.type]

    @property
    def label(self) -> str:
        return f"{self.type}/{self.name}"

    @property
    def arm_key(self) -> Key:
        """The key of the ARM resource that holds it."""
        return GLOBALS if self.type == kinds.GLOBAL_PARAMETERS else self.key

    @property
    def arm_label(self) -> str:
        return str(GLOBALS) if self.type == kinds.GLOBAL_PARAMETERS else self.label

    @property
    def labels(self) -> tuple[str, ...]:
        """Every label that a pattern may match."""
        return tuple(dict.fromkeys((self.label, self.arm_label)))

    @property
    def folder(self) -> str | None:
        name = dig(self.properties, "folder", "name")
        return name if isinstance(name, str) else None

    @property
    def running(self) -> bool:
        state = str(self.state).lower()
        if self.type == kinds.CDCS:
            # It has undocumented statuses, such as PipelineRunCreated.
            return state not in ("none", "", "stopped", "stopping")
        return state in ("started", "starting", "running")

    @property
    def body(self) -> dict[str, Json]:
        field = self.kind.state_field
        return (
            {**self.properties, field: self.state} if field and self.state and self.kind.pausable else self.properties
        )

    @cached_property
    def text(self) -> str:
        """Canonical JSON without secrets. Searching or comparing it is far quicker than walking the body."""
        return canonical(self.properties, default=lambda _: _SECRET_MARK)

    @cached_property
    def text_hash(self) -> str:
        return short_hash(self.text)

    @cached_property
    def secrets(self) -> dict[PropertyPath, Secret]:
        if _SECRET_MARK not in self.text:
            return {}
        return {path: leaf for path, leaf in leaves(self.properties) if isinstance(leaf, Secret)}

    def with_properties(self, properties: dict[str, Json]) -> "Resource":
        return replace(self, properties=properties)

    def without_service_fields(self) -> "Resource":
        kind = self.kind
        if not kind.in_factory:
            return self.with_properties(monitoring.tidied(kind, self.properties))
        owned = (*kind.service_fields, kind.state_field)
        if not any(field in self.properties for field in owned):
            return self
        state = self.properties.get(kind.state_field or "")
        properties = {key: value for key, value in self.properties.items() if key not in owned}
        return replace(self, properties=properties, state=state if isinstance(state, str) else None)

    @cached_property
    def references(self) -> dict[Key, str]:
        """The resources that it refers to, each with the name as written."""
        if not self.kind.in_factory:
            names = (name for _, name in monitoring.action_groups_in(self.properties, self.group_id))
            return {key_of(kinds.ACTION_GROUPS, name): name for name in names if self.type in kinds.ALERTS}
        found = dict(self.written_references)
        if self.parent and self.kind.parent_type:
            found[key_of(self.kind.parent_type, self.parent)] = self.parent
        found.pop(self.key, None)
        return found

    @cached_property
    def written_references(self) -> Mapping[Key, str]:
        """The references that stand in its body, also any to itself."""
        return references_in(self.properties)

    def problem(self, code: str, message: str, hint: str, location: Location | None = None) -> Problem:
        return Problem(code, message, hint, location, self.labels, self.folder)


Resources: TypeAlias = Mapping[Key, Resource]


def references_in(body: Json) -> dict[Key, str]:
    found: dict[Key, str] = {}
    pending: list[tuple[str, Json]] = [("", body)]
    while pending:
        holder, value = pending.pop()
        if type(value) is list:
            for item in value:
                if type(item) in _NESTING:
                    pending.append((holder, item))
            continue
        if "referenceName" in value and (key := referenced_key(holder, value)):
            found[key] = value["referenceName"]
        # Most objects are tiny, and for those a comprehension costs more than a loop.
        for member in value.items():
            if type(member[1]) in _NESTING:
                pending.append(member)
    return found


def referenced_key(holder: str, reference: dict[str, Json]) -> Key | None:
    """Returns the resource that an object under the key `holder` names, if it names one."""
    name, stated = reference.get("referenceName"), reference.get("type")
    if not isinstance(name, str) or not name or "@{" in name or name.startswith("@"):
        return None
    resource_type = _BY_REFERENCE_TYPE.get(str(stated).lower()) if stated else _BY_HOLDER.get(holder)
    return key_of(resource_type, name) if resource_type else None


def global_parameters(entries: Mapping[str, Json]) -> dict[Key, Resource]:
    """Makes a resource of each entry. Names that differ only in case share one, so that no write drops either."""
    found: dict[Key, Resource] = {}
    for name, entry in entries.items():
        if entry is not None:
            new = Resource(kinds.GLOBAL_PARAMETERS, name, {})
            found.setdefault(new.key, new).properties[name] = entry
    return found


def split_globals(resources: Resources) -> dict[Key, Resource]:
    """Converts from ARM's form to the model's, in which each global parameter is a resource of its own."""
    others = {key: each for key, each in resources.items() if key != GLOBALS}
    return others | global_parameters(resources[GLOBALS].properties if GLOBALS in resources else {})


def join_globals(resources: Resources) -> dict[Key, Resource]:
    """Converts to ARM's form, in which one resource holds all global parameters. Deployments and reports use it."""
    others = {key: each for key, each in resources.items() if key.type != kinds.GLOBAL_PARAMETERS}
    whole = global_set(resources.values())
    return others | ({GLOBALS: whole} if whole.properties else {})


def global_set(resources: Iterable[Resource]) -> Resource:
    """Returns `globalParameters/default` with the global parameters among these resources."""
    parameters = (each.properties for each in resources if each.type == kinds.GLOBAL_PARAMETERS)
    return Resource(
        kinds.GLOBAL_PARAMETERS, GLOBALS.name, {name: entry for each in parameters for name, entry in each.items()}
    )


def keyed(resources: Iterable[Resource]) -> dict[Key, Resource]:
    return {resource.key: resource for resource in resources}


def is_monitoring(key: Key) -> bool:
    return key.type in kinds.KINDS and not kinds.KINDS[key.type].in_factory


def labels_of(resources: Iterable[Resource]) -> list[str]:
    return sorted({resource.label for resource in resources})
