"""What Resource Manager lets a caller do: role assignments, management locks and registered providers."""

from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple, TypeAlias

from armdeploy.core.jsonvalues import Json
from armdeploy.sandbox.exchange import Rejected

LockLevel: TypeAlias = Literal["CanNotDelete", "ReadOnly"]

_CLIENT = "The client 'sandbox' with object id '00000000-0000-0000-0000-000000000000'"
_SUBSCRIBE = "Microsoft.EventGrid/EventSubscriptions/Write"


@dataclass(frozen=True)
class Role:
    actions: tuple[str, ...]
    not_actions: tuple[str, ...] = ()

    def grants(self, action: str) -> bool:
        def is_among(patterns: tuple[str, ...]) -> bool:
            return any(fnmatchcase(action.lower(), pattern.lower()) for pattern in patterns)

        return is_among(self.actions) and not is_among(self.not_actions)


ROLES = {
    "contributor": Role(("*",), ("Microsoft.Authorization/*/Delete", "Microsoft.Authorization/*/Write")),
    "reader": Role(("*/read",)),
    "none": Role(()),
}


class Lock(NamedTuple):
    scope: str
    level: LockLevel
    name: str

    def view(self) -> Json:
        kind = "Microsoft.Authorization/locks"
        identity = {"id": f"{self.scope}/providers/{kind}/{self.name}", "type": kind, "name": self.name}
        return {"properties": {"level": self.level}, **identity}


def _is_within(path: str, scope: str) -> bool:
    return f"{path}/".lower().startswith(f"{scope}/".lower())


class Access:
    """A scope is a resource id, and "" is above all of them. Callers hold the sandbox's lock."""

    def __init__(self) -> None:
        self.assignments: defaultdict[str, dict[str, Role]] = defaultdict(dict)
        """Each token's role at each scope."""
        self.locks: list[Lock] = []
        self.registrations: dict[tuple[str, str], str] = {}
        """By subscription and provider, in lower case."""

    def roles_at(self, token: str, path: str) -> list[Role]:
        assigned = self.assignments.get(token) or {"": ROLES["contributor"]}
        return [role for scope, role in assigned.items() if role.actions and _is_within(path, scope)]

    def allows(self, token: str, action: str, path: str) -> bool:
        return any(role.grants(action) for role in self.roles_at(token, path))

    def check_action(self, token: str, action: str, path: str) -> None:
        if not self.allows(token, action, path):
            message = (
                f"{_CLIENT} does not have authorization to perform action '{action}' over scope '{path}' or the scope"
                " is invalid. If access was recently granted, please refresh your credentials."
            )
            raise Rejected(403, "AuthorizationFailed", message)

    def check_event_source(self, token: str, source: Json) -> None:
        """Refuses to write an event trigger for a caller who may not subscribe to its source."""
        if isinstance(source, str) and not self.allows(token, _SUBSCRIBE, source):
            message = f"{_CLIENT} does not have permission to perform action '{_SUBSCRIBE}' on the scope '{source}'."
            raise Rejected(403, "LinkedAuthorizationFailed", message)

    def permissions(self, token: str, scope: str) -> list[Json]:
        """Lists the caller's own permissions, which anyone with a role there may do."""
        if not (roles := self.roles_at(token, scope)):
            self.check_action(token, "Microsoft.Authorization/permissions/read", scope)
        return [{"actions": list(role.actions), "notActions": list(role.not_actions)} for role in roles]

    def locks_on(self, path: str) -> list[Lock]:
        return [lock for lock in self.locks if _is_within(path, lock.scope)]

    def listed_locks(self, scope: str, *, above: bool, below: bool) -> list[Json]:
        def is_listed(lock: Lock) -> bool:
            is_above, is_below = _is_within(scope, lock.scope), _is_within(lock.scope, scope)
            return (is_above and (above or is_below)) or (is_below and below)

        return [lock.view() for lock in self.locks if is_listed(lock)]

    def check_locks(self, verb: str, path: str) -> None:
        for lock in self.locks_on(path):
            if verb == "delete" or (verb == "write" and lock.level == "ReadOnly"):
                message = (
                    f"The scope '{path}' cannot perform {verb} operation because following scope(s) are locked:"
                    f" '{lock.scope}'. Please remove the lock and try again."
                )
                raise Rejected(409, "ScopeLocked", message)

    def registration(self, subscription: str, provider: str) -> str:
        return self.registrations.get((subscription.lower(), provider.lower()), "Registered")

    def event_grid_error(self, source: Json) -> Rejected | None:
        """Returns the error for subscribing to a source in a subscription that has not registered Event Grid."""
        subscription = "".join(str(source).split("/")[2:3])
        if self.registration(subscription, "Microsoft.EventGrid") in ("Registered", "Registering"):
            return None
        message = "The subscription is not registered to use namespace 'Microsoft.EventGrid'."
        return Rejected(409, "MissingSubscriptionRegistration", message)
