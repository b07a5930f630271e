"""Chooses between Azure and the sandbox. The SDK and the sandbox are slow to load, so each loads only when chosen."""

from armdeploy.cli.session import Session
from armdeploy.config.group import Group
from armdeploy.state.store import Azure


def reach_azure(session: Session, group: Group, *, in_sandbox: bool) -> Azure:
    if in_sandbox:
        from armdeploy.cli.sandboxing import open_sandbox

        return open_sandbox(session, group)
    from armdeploy.cli.connecting import connect_to

    return connect_to(session, group, session.environ)
