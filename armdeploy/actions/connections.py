"""A command's connections to its factories. It imports little, so that the first request can leave early."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeAlias

from armdeploy.adf.resources import Target
from armdeploy.config.group import Group
from armdeploy.core.problems import ArmdeployError
from armdeploy.secrets.masking import Redactor
from armdeploy.state.clients import FactoryClients

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential

SignIn: TypeAlias = Callable[[Target, Mapping[str, str]], tuple[Target, Mapping[str, str], "TokenCredential | None"]]
"""Chooses the credential. It may also change the target's cloud and the endpoint."""


@dataclass(frozen=True)
class Connections:
    sign_in: SignIn = lambda target, environ: (target, environ, None)
    on_request: Callable[[str], None] = lambda text: None
    redactor: Redactor = field(default_factory=Redactor)
    _clients: dict[Target, FactoryClients] = field(default_factory=dict)

    def to(self, group: Group, connect: Callable[[], FactoryClients]) -> FactoryClients:
        """Returns the clients for a group's factory. `connect` is called only the first time."""
        if group.target not in self._clients:
            self._clients[group.target] = replace(connect(), ignores=group.rules.ignores)
        return self._clients[group.target]

    def signed_in(self, target: Target, environ: Mapping[str, str]) -> FactoryClients:
        return self.open(*self.sign_in(target, environ))

    def open(
        self, target: Target, environ: Mapping[str, str], credential: "TokenCredential | None" = None
    ) -> FactoryClients:
        from armdeploy.azure.connection import connect  # The SDK is slow to load.

        return FactoryClients(connect(target, environ, self.redactor, self.on_request, credential), target)

    def read_ahead(self, group: Group, environ: Mapping[str, str]) -> None:
        """Begins to read a group's factory in the background. An error waits until the factory is really needed."""
        with suppress(ArmdeployError):
            self.to(group, lambda: self.signed_in(group.target, environ)).read_ahead()

    def close(self) -> None:
        for clients in self._clients.values():
            clients.drop_read_ahead()
