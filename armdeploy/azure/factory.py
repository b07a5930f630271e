"""Reads a factory, and makes the requests that go to it directly: write, stop, start, subscribe and delete."""

from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, TypeAlias

from armdeploy.adf.kinds import (
    ALERTS,
    API_VERSION,
    CDCS,
    DATASETS,
    ENDPOINTS,
    FACTORY_KINDS,
    GLOBAL_PARAMETERS,
    NETWORKS,
    PIPELINES,
    TRIGGERS,
)
from armdeploy.adf.resources import Key, Resource, Resources, Target, global_parameters, keyed
from armdeploy.azure.client import AzureError, Client, segment
from armdeploy.azure.event_subscriptions import SubscriptionChange
from armdeploy.azure.monitor import Monitor
from armdeploy.core.jsonvalues import Json, dig, without_nulls
from armdeploy.core.problems import ArmdeployError
from armdeploy.core.threads import parallel_map, spawn
from armdeploy.secrets.values import map_secrets

if TYPE_CHECKING:
    from armdeploy.azure.preflight import Preflight
    from armdeploy.azure.runs import PipelineRun

LISTED = [name for name, kind in FACTORY_KINDS.items() if not kind.parent_type and name != GLOBAL_PARAMETERS]
# With more resources than this, listing the factory is cheaper than reading each one.
_MOST_SINGLE_READS = 150
_LAG = 1

OnItem: TypeAlias = Callable[[Resource], None]


@dataclass(frozen=True)
class LiveFactory:
    resources: Resources
    time: float
    """When it was read, by Azure's clock."""
    has_git: bool = False
    created: str = ""
    """When the factory was created. It changes if the factory is deleted and made again."""
    identity: str = ""
    """The id of its managed identity, which only someone who can read the factory knows."""
    preflight: "Preflight | None" = None
    runs: "Future[list[PipelineRun]] | None" = None
    """The runs in progress, which are queried beside the listing."""
    paused: frozenset[Key] = frozenset()
    """The triggers that `pause` holds. In `resources` they are running, since guards count them so."""
    read_at: float = field(default_factory=monotonic)

    def now(self) -> float:
        """Estimates the time by Azure's clock, erring on the late side. Azure gives whole seconds."""
        return self.time + 1 + monotonic() - self.read_at

    monitor: Monitor | None = None
    """For questions about monitoring that is not among `resources`. It asks Azure only when it is asked."""

    def other_users_of(self, action_group: Resource) -> list[str] | None:
        """Lists the alerts outside `resources` that notify an action group. None if Azure does not say."""
        if self.monitor is None or (alerts := self.monitor.alerts) is None:
            return None
        known = {self.monitor.target.id_of(each).lower() for each in self.resources.values() if each.type in ALERTS}
        users = (each for each in alerts if action_group.key.name in each.action_groups and each.id not in known)
        return sorted(each.description for each in users)


def group_path(target: Target) -> str:
    return f"/subscriptions/{segment(target.subscription)}/resourceGroups/{segment(target.resource_group)}"


@dataclass(frozen=True)
class Factory:
    client: Client
    target: Target
    monitoring: Resources = field(default_factory=dict)
    """The monitoring that is read with the factory. Azure cannot list it, as it belongs to the resource group."""

    def read(self, on_item: OnItem | None = None) -> LiveFactory:
        # These usually have the most pages, so they go first.
        order = dict.fromkeys((DATASETS, PIPELINES, *LISTED))
        listings = {name: spawn(partial(self._list_with_children, name, on_item)) for name in order}
        head = spawn(self._read_head)
        monitor = Monitor(self.client, self.target)
        monitoring = spawn(partial(monitor.read, list(self.monitoring.values())))
        # The factory's own answer comes first, as it explains best why a listing failed.
        with self.explaining_absence():
            live = head.result()
        listed = keyed(resource for name in LISTED for resource in listings[name].result())
        return replace(live, resources={**live.resources, **listed, **monitoring.result()}, monitor=monitor)

    def read_after_writes(self) -> LiveFactory:
        """Reads the factory when a deployment has just ended. The first read after a write can be an old one."""
        self._read_head()
        Monitor(self.client, self.target).read(self.monitoring.values())
        self.client.sleep(_LAG)
        return self.read()

    def read_triggers(self) -> list[Resource]:
        with self.explaining_absence():
            return self._list(TRIGGERS)

    @contextmanager
    def explaining_absence(self) -> Iterator[None]:
        """Replaces Azure's error for a missing factory or resource group with one that says which, and what to do."""
        try:
            yield
        except AzureError as error:
            if error.code not in ("ResourceNotFound", "ResourceGroupNotFound"):
                raise
            from armdeploy.azure.resource_groups import explain_missing  # The SDK is slow to load.

            raise ArmdeployError(explain_missing(self.client, self.target)) from None

    def read_some(self, resources: Collection[Resource]) -> dict[Key, Resource]:
        """Reads these resources again. Those that do not exist are left out."""
        wanted = keyed(each for each in resources if each.kind.in_factory)
        outside = [each for each in resources if not each.kind.in_factory]
        monitoring = spawn(partial(Monitor(self.client, self.target).read, outside))
        single = [key for key in wanted if key.type != GLOBAL_PARAMETERS]
        if len(single) > _MOST_SINGLE_READS:
            found: Iterable[Resource | None] = self.read().resources.values()
        else:
            head = spawn(self._read_head) if len(single) < len(wanted) else None
            found = [*parallel_map(single, lambda key: self._read_one(wanted[key])).values()]
            found += head.result().resources.values() if head else ()
        return keyed(resource for resource in found if resource and resource.key in wanted) | monitoring.result()

    def write(self, resource: Resource, etag: str | None = None) -> None:
        """Writes one resource as a deployment would. With an etag, Azure refuses if it has changed since."""
        body = {"properties": without_nulls(map_secrets(resource.properties, lambda secret: secret.value))}
        headers = {"If-Match": etag} if etag else {}
        try:
            self.client.send("PUT", self._url(resource), f"write {resource.label}", body, headers=headers)
        except AzureError as error:
            raise error.about(resource.label) from None

    def stop(self, resource: Resource) -> None:
        self.client.send("POST", self._url(resource, "stop"), f"stop {resource.label}")

    def start(self, resource: Resource) -> None:
        """Starts a trigger or a change data capture. It outlasts an outage, since giving up leaves a schedule off."""
        url = self._url(resource, "start")
        self.client.retry_outage(lambda: self.client.send("POST", url, f"start {resource.label}"))

    def delete(self, resource: Resource) -> None:
        if not resource.kind.in_factory:
            Monitor(self.client, self.target).delete(resource)
            return
        try:
            self.client.send("DELETE", self._url(resource), f"delete {resource.label}")
        except AzureError as error:
            if (error.status, error.code) != (404, "NotFound"):
                raise error.about(resource.label) from None

    def subscription_status(self, trigger: Resource) -> str:
        url = self._url(trigger, "getEventSubscriptionStatus")
        return str(dig(self.client.send("POST", url, f"check the events of {trigger.label}").body, "status"))

    def set_subscription(self, trigger: Resource, *, enabled: bool) -> None:
        """Subscribes or unsubscribes an event trigger."""
        action, wanted = ("subscribeToEvents", "Enabled") if enabled else ("unsubscribeFromEvents", "Disabled")
        operation = f"{'subscribe' if enabled else 'unsubscribe'} {trigger.label}"
        accepted = self.client.send("POST", self._url(trigger, action), operation)
        SubscriptionChange(self.client, operation, wanted, lambda: self.subscription_status(trigger)).wait(accepted)

    def _url(self, resource: Resource, *action: str) -> str:
        parent = (resource.kind.parent_type or "", resource.parent or "") if resource.kind.parent_type else ()
        return self.url(*parent, resource.type, resource.name, *action)

    def url(self, *parts: str) -> str:
        tail = "/".join(map(segment, (self.target.factory, *parts)))
        return f"{group_path(self.target)}/providers/Microsoft.DataFactory/factories/{tail}?api-version={API_VERSION}"

    def _read_head(self) -> LiveFactory:
        operation = f"read the factory {self.target.factory}"
        reply = self.client.send("GET", self.url(), operation)
        if not isinstance(dig(reply.body, "properties"), dict):
            raise AzureError(operation, reply.status, "BadAnswer", "The answer is not a factory.")
        resources = global_parameters(dig(reply.body, "properties", "globalParameters") or {})
        has_git, created = (dig(reply.body, "properties", name) for name in ("repoConfiguration", "createTime"))
        identity = dig(reply.body, "identity", "principalId")
        return LiveFactory(resources, reply.time, bool(has_git), str(created or ""), str(identity or ""))

    def _list_with_children(self, resource_type: str, on_item: OnItem | None) -> list[Resource]:
        found = self._list(resource_type, on_item=on_item)
        if resource_type == NETWORKS:
            found += [endpoint for network in found for endpoint in self._list(ENDPOINTS, network.name, on_item)]
        return found

    def _list(self, resource_type: str, network: str | None = None, on_item: OnItem | None = None) -> list[Resource]:
        url = self.url(*((NETWORKS, network) if network else ()), resource_type)
        found = []
        for item in self.client.items(url, f"list the factory's {resource_type}"):
            found.append(self._resource(resource_type, item, network))
            if on_item:
                on_item(found[-1])
        return found

    def _read_one(self, resource: Resource) -> Resource | None:
        if resource.type == ENDPOINTS:
            # Reading a missing endpoint gives 400, not 404.
            return next((other for other in self._list(ENDPOINTS, resource.parent) if other.key == resource.key), None)
        reply = self.client.find(self._url(resource), f"read {resource.label}", ("NotFound",))
        return self._resource(resource.type, reply.body, None) if reply else None

    def _resource(self, resource_type: str, item: Json, network: str | None) -> Resource:
        name, properties = dig(item, "name"), dig(item, "properties")
        if not isinstance(name, str) or not name:
            raise AzureError(f"read the factory's {resource_type}", 200, "BadAnswer", "An item has no name.")
        body = properties if isinstance(properties, dict) else {}
        resource = Resource(resource_type, name, body, network, etag=item.get("etag")).without_service_fields()
        if resource_type == CDCS:
            status = self.client.send("GET", self._url(resource, "status"), f"read the status of {resource.label}")
            return replace(resource, state=str(dig(status.body, "status") or status.body))
        return resource
