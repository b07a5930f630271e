"""The sandbox as Python code sees it: set it up, watch it and make it fail."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Literal, Self, TypeAlias

from armdeploy.sandbox.access import ROLES, Lock, LockLevel, Role
from armdeploy.sandbox.catalog import factory_id, group_id
from armdeploy.sandbox.deployments import History
from armdeploy.sandbox.exchange import Call, Drop, Reply, Request, crashed
from armdeploy.sandbox.factory import Factories, Factory
from armdeploy.sandbox.gateway import Gateway
from armdeploy.sandbox.late import Hold, LateRequests
from armdeploy.sandbox.server import Server
from armdeploy.sandbox.settings import Settings
from armdeploy.sandbox.shared import RewriteHook, SharedState, WriteHook
from armdeploy.sandbox.store import Store
from armdeploy.sandbox.template import LOCATION

RequestHook: TypeAlias = Callable[[Request], Reply | Drop | None]

_REPOSITORY = {
    "type": "FactoryGitHubConfiguration",
    "accountName": "sandbox",
    "repositoryName": "factory",
    "collaborationBranch": "main",
    "rootFolder": "/",
}


class Sandbox:
    """Serves from the moment it is made until it is closed."""

    def __init__(
        self,
        settings: Settings | None = None,
        state_file: Path | None = None,
        port: int = 0,
        *,
        logging: bool = True,
        tls: tuple[Path, Path] | None = None,
    ) -> None:
        """Without `logging`, `requests` and each factory's `events` stay empty, so that memory does not grow.

        With `tls`, a certificate and its key, it speaks HTTPS only.
        """
        self.requests: list[Request] = []
        self.before: Callable[[Request], Reply | Drop | Hold | None] | None = None
        self.after: RequestHook | None = None
        self._shared = shared = SharedState(settings or Settings(), Store(state_file))
        shared.logging = logging
        self.vault = shared.vault
        self._late = LateRequests(shared)
        with shared.store.reading():
            self._factories, self._history = Factories(shared), History(shared)
            self._gateway = Gateway(shared, self._factories, self._history)
            self._server = Server(port, self._answer, shared.clock, tls)
        self.url = self._server.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._server.stop()
        with self._shared.lock:
            self._shared.store.close()
            self._shared.closing.set()

    @property
    def settings(self) -> Settings:
        return self._shared.settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        self._shared.settings = settings

    @property
    def on_write(self) -> WriteHook | None:
        return self._shared.on_write

    @on_write.setter
    def on_write(self, hook: WriteHook | None) -> None:
        self._shared.on_write = hook

    @property
    def rewrite(self) -> RewriteHook | None:
        return self._shared.rewrite

    @rewrite.setter
    def rewrite(self, hook: RewriteHook | None) -> None:
        self._shared.rewrite = hook

    def add_factory(self, subscription: str, resource_group: str, name: str, git: bool = False) -> Factory:
        """Adds an empty factory. One that already exists is returned as it is."""
        resource_id = factory_id(subscription, resource_group, name)
        properties = {"repoConfiguration": _REPOSITORY} if git else {}
        body = {"location": LOCATION, "identity": {"type": "SystemAssigned"}, "properties": properties}
        with self._shared.lock:
            return self._factories.find(resource_id) or self._factories.write(resource_id, body)

    def find_factory(self, subscription: str, resource_group: str, name: str) -> Factory | None:
        with self._shared.lock:
            return self._factories.find(factory_id(subscription, resource_group, name))

    def remove_factory(self, subscription: str, resource_group: str, name: str) -> None:
        """Deletes a factory. As in Azure, the resource group keeps its deployment history."""
        with self._shared.lock:
            self._factories.remove(factory_id(subscription, resource_group, name))

    def remove_deployments(self, subscription: str, resource_group: str, names: Iterable[str]) -> None:
        """Deletes these entries of the deployment history, if it has them."""
        with self._shared.lock:
            for name in names:
                if deployment := self._history.find(group_id(subscription, resource_group), name):
                    self._history.end(deployment, "Canceled")
                    self._history.remove(deployment)

    def advance_clock(self, seconds: float) -> None:
        """Moves dates, token buckets and whatever is provisioning. A delay that is being waited out stays."""
        self._shared.clock.advance(seconds)

    def expire_token(self, token: str) -> None:
        self._gateway.expired_at[token] = self._shared.clock.timestamp()

    def set_role(self, token: str, role: Literal["contributor", "reader", "none"] | Role, scope: str = "") -> None:
        """Sets the token's role at a resource id, or everywhere. From then on it has only the roles that were set."""
        with self._shared.lock:
            self._shared.access.assignments[token][scope.lower()] = ROLES[role] if isinstance(role, str) else role

    def lock(self, scope: str, level: LockLevel, name: str = "sandbox-lock") -> None:
        """Puts a management lock on a subscription, resource group or resource, by its id."""
        with self._shared.lock:
            self._shared.access.locks.append(Lock(scope, level, name))

    def unlock(self, scope: str) -> None:
        with self._shared.lock:
            access = self._shared.access
            access.locks = [lock for lock in access.locks if lock.scope.lower() != scope.lower()]

    def lock_deletes(self, subscription: str, resource_group: str) -> None:
        self.lock(group_id(subscription, resource_group), "CanNotDelete")

    def unlock_deletes(self, subscription: str, resource_group: str) -> None:
        self.unlock(group_id(subscription, resource_group))

    def set_registration(self, subscription: str, provider: str, state: str) -> None:
        """Every provider is `Registered` until it is set to another state, such as `NotRegistered`."""
        self._shared.access.registrations[subscription.lower(), provider.lower()] = state

    def fill_history(self, subscription: str, resource_group: str, count: int) -> None:
        """Adds that many finished deployments from other tools."""
        with self._shared.lock:
            self._history.fill(group_id(subscription, resource_group), count)

    def wait_until_idle(self, timeout: float = 60) -> None:
        """Lands late requests, then waits until no request or deployment is under way. Held requests stay."""
        self._late.land_all()
        if not self._shared.wait_until_idle(timeout):
            raise TimeoutError(f"The sandbox is still busy after {timeout} s. Is a hook blocking?")

    def _answer(self, call: Call) -> Reply | Drop:
        request = Request(call.method, call.path, call.body, call.token)
        with self._shared.working():
            if self._shared.logging:
                self.requests.append(request)
            try:
                self._late.land_overdue()
                reply = self._answer_with_hooks(call, request)
                self._late.note_answer(request)
            except Exception:
                reply = crashed()
            request.status = reply.status if isinstance(reply, Reply) else None
        if isinstance(reply, Hold):
            reply = reply.answer_for_client(self._shared.closing)
            request.status = reply.status if isinstance(reply, Reply) else None
        return reply

    def _answer_with_hooks(self, call: Call, request: Request) -> Reply | Drop | Hold:
        carry_out = partial(self._carry_out, call)
        instead = before(request) if (before := self.before) else None
        if isinstance(instead, Hold) and not instead.take(request, carry_out):
            instead = None
        if instead := instead or self._late.delay(request, carry_out):
            return instead
        reply = carry_out()
        request.status = reply.status
        return ((after := self.after) and after(request)) or reply

    def _carry_out(self, call: Call) -> Reply:
        with self._shared.working():
            return self._gateway.answer(call)
