"""Connects a session to Resource Manager, wherever the environment says that it is."""

from collections.abc import Mapping

from armdeploy.azure.auth import CLOUDS, endpoint_for
from armdeploy.azure.connection import connect
from armdeploy.ci.azure_pipelines import CONNECTION_VARIABLE
from armdeploy.ci.service_connection import ServiceConnection
from armdeploy.cli.session import Session
from armdeploy.config.group import Group
from armdeploy.state.store import Azure


def connect_to(session: Session, group: Group, environ: Mapping[str, str]) -> Azure:
    def trace(text: str) -> None:
        if session.verbose:
            session.display.say(f"       {text}")

    target, credential = group.target, None
    if connection_id := environ.get(CONNECTION_VARIABLE):
        connection = ServiceConnection.read(connection_id, environ)
        target = connection.place(target)
        environ = {**environ, "ARMDEPLOY_ENDPOINT": environ.get("ARMDEPLOY_ENDPOINT") or connection.url}
        credential = connection.credential(endpoint_for(CLOUDS[target.cloud], environ), environ)
    return Azure(connect(target, environ, session.redactor, trace, credential), target)
