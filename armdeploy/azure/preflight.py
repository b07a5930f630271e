"""Asks Azure, in the background, what could stop a release: permissions, locks and Event Grid's registration."""

import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, partial
from typing import Generic, NamedTuple, TypeVar

from armdeploy.adf.graph import runs_on_events
from armdeploy.adf.resources import Resource, Target
from armdeploy.azure.client import AzureError, Client, Reply, Transport, segment
from armdeploy.core.jsonvalues import Json, dig
from armdeploy.core.threads import spawn

# In seconds, for all answers together. It is not scaled, since it allows for this machine's speed too.
_LONGEST_WAIT = 1
# Each costs a read from the quota that the listing needs.
_MOST_EVENT_SOURCES = 20

_AUTHORIZATION = "/providers/Microsoft.Authorization"
_RESOURCE_ID = re.compile(r"/subscriptions/[\w-]+/resourcegroups/[\w.()-]+(?<!\.)/providers(/\w[\w.-]*){3}", re.I)
_IS_REGISTERED = {"registered": True, "registering": True, "notregistered": False, "unregistered": False}

_Answer = TypeVar("_Answer")


class Scope(NamedTuple):
    id: str
    description: str


@dataclass(frozen=True)
class ManagementLock:
    name: str
    scope: Scope
    is_read_only: bool
    """Otherwise it forbids only deletions."""


@dataclass(frozen=True)
class Permissions:
    roles: Sequence[tuple[Sequence[str], Sequence[str]]]
    """Each role's actions and notActions. One role's notActions take nothing from another role."""

    def allow(self, action: str) -> bool:
        def is_among(patterns: Sequence[str]) -> bool:
            return any(fnmatchcase(action.lower(), pattern.lower()) for pattern in patterns)

        return any(is_among(granted) and not is_among(excepted) for granted, excepted in self.roles)


def event_source(trigger: Resource) -> Scope | None:
    """Returns the storage account or topic that a trigger listens to, if it is a plain resource id."""
    source = dig(trigger.properties, "typeProperties", "scope") if runs_on_events(trigger) else None
    if not isinstance(source, str) or not _RESOURCE_ID.fullmatch(source := source.rstrip("/")):
        return None
    return Scope(source.lower(), f"the event source '{source.rpartition('/')[2].lower()}'")


def _event_sources(resources: Iterable[Resource]) -> list[Scope]:
    return list(dict.fromkeys(filter(None, map(event_source, resources))))[:_MOST_EVENT_SOURCES]


def subscription_of(scope: Scope) -> str:
    return scope.id.split("/")[2]


class Preflight:
    """Sends its requests when it is made. An answer is None if Azure refused it, or it was odd or slow."""

    def __init__(self, client: Client, target: Target, *, to_write: bool) -> None:
        self.to_write = to_write
        subscription = Scope(f"/subscriptions/{target.subscription}", "the subscription")
        group_id = f"{subscription.id}/resourceGroups/{target.resource_group}"
        factory_id = f"{group_id}/providers/Microsoft.DataFactory/factories/{target.factory}"
        self.group = Scope(group_id, f"the resource group '{target.resource_group}'")
        self.factory = Scope(factory_id, f"the factory '{target.factory}'")
        self.lock_scopes = (subscription, self.group, self.factory)

        client = Client(_WithoutRetries(client.transport), client.time_scale, client.halt)
        self._permissions = _Questions(partial(_read_permissions, client))
        self._locks = _Questions(partial(_read_locks, client, self.lock_scopes))
        self._event_grid = _Questions(partial(_read_event_grid, client))
        self._permissions.ask([self.group.id, self.factory.id])
        # Azure may leave inherited locks out of a listing, so each level is asked.
        self._locks.ask(scope.id for scope in self.lock_scopes)

    def ask_about(self, written: Iterable[Resource], starting: Iterable[Resource]) -> None:
        """Asks about the sources of the event triggers among these resources, unless it already has."""
        self._permissions.ask(source.id for source in _event_sources(written))
        self._event_grid.ask(map(subscription_of, _event_sources(starting)))

    def permissions(self, scope: Scope) -> Permissions | None:
        return self._permissions.answer(scope.id, self._deadline)

    def locks(self, scope: Scope) -> list[ManagementLock] | None:
        """Returns the locks on the factory or above it that are listed at one of `lock_scopes`."""
        return self._locks.answer(scope.id, self._deadline)

    def has_event_grid(self, subscription: str) -> bool | None:
        return self._event_grid.answer(subscription, self._deadline)

    @cached_property
    def _deadline(self) -> float:
        """It starts when the first answer is needed, which is after the listing."""
        return time.monotonic() + _LONGEST_WAIT


class _Questions(Generic[_Answer]):
    """Asks each question once, and keeps to the first answer that it gave, so that the plan and the release agree."""

    def __init__(self, read: Callable[[str], _Answer | None]) -> None:
        self._read = read
        self._asked: dict[str, Future[_Answer | None]] = {}
        self._given: dict[str, _Answer | None] = {}

    def ask(self, subjects: Iterable[str]) -> None:
        for subject in subjects:
            if subject not in self._asked:
                self._asked[subject] = spawn(partial(self._read, subject))

    def answer(self, subject: str, deadline: float) -> _Answer | None:
        if subject not in self._given and (asked := self._asked.get(subject)):
            is_done = wait([asked], max(deadline - time.monotonic(), 0)).done
            self._given[subject] = asked.result() if is_done and not asked.exception() else None
        return self._given.get(subject)


class _WithoutRetries:
    """Gives up at the first error. Retries would use up the quota, and a 429 would hold the listing back too."""

    def __init__(self, transport: Transport) -> None:
        self.endpoint, self._transport = transport.endpoint, transport

    def exchange(self, method: str, url: str, content: bytes | None, headers: Mapping[str, str]) -> Reply:
        reply = self._transport.exchange(method, url, content, headers)
        if not reply.succeeded:
            raise AzureError.from_body("run the preflight", reply.status, reply.body)
        return reply


def _list(client: Client, scope: str, collection: str, query: str) -> list[Json]:
    """azure-mgmt-resource has no calls for permissions or locks."""
    path = "/".join(map(segment, scope.split("/")))
    return list(client.items(f"{path}{_AUTHORIZATION}/{collection}?{query}", f"list {collection}"))


def _read_permissions(client: Client, scope: str) -> Permissions | None:
    listed = _list(client, scope, "permissions", "api-version=2022-04-01")
    roles = [(dig(each, "actions"), dig(each, "notActions") or []) for each in listed]
    lists = (patterns for role in roles for patterns in role)
    is_plain = all(isinstance(patterns, list) and all(isinstance(one, str) for one in patterns) for patterns in lists)
    # Whoever can read the factory has a role, so an empty list says nothing.
    return Permissions(roles) if roles and is_plain else None


def _read_locks(client: Client, scopes: Sequence[Scope], asked: str) -> list[ManagementLock] | None:
    by_id, locks = {scope.id.lower(): scope for scope in scopes}, []
    for each in _list(client, asked, "locks", "api-version=2020-05-01&$filter=atScope()"):
        scope_id, marker, name = str(dig(each, "id")).lower().rpartition(f"{_AUTHORIZATION}/locks/".lower())
        level = str(dig(each, "properties", "level")).lower()
        if not marker or (scope_id in by_id and level not in ("readonly", "cannotdelete", "notspecified")):
            return None
        if scope_id in by_id and level != "notspecified":
            locks.append(ManagementLock(str(dig(each, "name") or name), by_id[scope_id], level == "readonly"))
    return locks


def _read_event_grid(client: Client, subscription: str) -> bool | None:
    from armdeploy.azure.resource_groups import registration_state  # The SDK is slow to load.

    return _IS_REGISTERED.get(registration_state(client, subscription, "Microsoft.EventGrid").lower())
