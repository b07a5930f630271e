"""Signs a command in as the task or the Action has decided. It imports little, as the first request waits for it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from armdeploy.adf.resources import Target

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential

CONNECTION_VARIABLE = "ARMDEPLOY_SERVICE_CONNECTION"
"""Set by the task, to the id of the service connection to sign in with."""
REFUSAL_VARIABLE = "ARMDEPLOY_NO_SIGN_IN"
"""Says why a step cannot sign in. Without it, armdeploy would sign in as whoever last did on this agent."""


def sign_in(target: Target, environ: Mapping[str, str]) -> tuple[Target, Mapping[str, str], "TokenCredential | None"]:
    if refusal := environ.get(REFUSAL_VARIABLE):
        from armdeploy.ci.service import wrong_input

        raise wrong_input(*refusal.split("\n", 1))
    if not (connection_id := environ.get(CONNECTION_VARIABLE)):
        return target, environ, None
    from armdeploy.ci.service_connection import ServiceConnection

    return ServiceConnection.read(connection_id, environ).sign_in(target, environ)
