"""Opens the sandbox that is kept under `.armdeploy/`, and gives it each environment's factory."""

from dataclasses import replace
from pathlib import Path

from armdeploy.cli.connecting import connect_to
from armdeploy.cli.session import Session
from armdeploy.config.group import Group
from armdeploy.core.files import state_folder
from armdeploy.core.problems import ArmdeployError, Problem, Refused
from armdeploy.core.progress import Progress
from armdeploy.desired.build import build_desired
from armdeploy.desired.model import Revision
from armdeploy.plan.planner import make_plan
from armdeploy.release.phases import Release
from armdeploy.sandbox import Rejected, Sandbox
from armdeploy.state.lock import this_owner
from armdeploy.state.store import Azure


def open_sandbox(session: Session, group: Group) -> Azure:
    sandbox = session.cleanup.enter_context(Sandbox(state_file=sandbox_state_file(group.root), logging=False))
    session.cleanup.callback(sandbox.wait_until_idle, 1)
    return seed_sandbox(session, group, sandbox)


def seed_sandbox(session: Session, group: Group, sandbox: Sandbox) -> Azure:
    """Gives the sandbox the group's factory, if it lacks it."""
    # Not the session's environment, which may hold a real token.
    azure = connect_to(session, group, {"ARMDEPLOY_ENDPOINT": sandbox.url})
    address = group.target.subscription, group.target.resource_group, group.target.factory
    if sandbox.find_factory(*address) is None:
        add_factory(sandbox, *address)
        try:
            _release_the_start(session, group.environment, azure)
        except BaseException:
            sandbox.remove_factory(*address)
            raise
    return azure


def add_factory(sandbox: Sandbox, subscription: str, resource_group: str, name: str) -> None:
    try:
        sandbox.add_factory(subscription, resource_group, name)
    except Rejected:
        hint = "A name has 3 to 63 letters and digits, with single hyphens between them."
        raise Refused(Problem("bad-group", f"Azure takes no factory named '{name}'.", hint)) from None


def sandbox_state_file(root: Path) -> Path:
    return state_folder(root, "sandbox") / "state.sqlite"


def _release_the_start(session: Session, environment: str, azure: Azure) -> None:
    group = session.group(environment)
    if not group.sandbox_start:
        return
    with session.progress.step(f"Set the sandbox up from {group.sandbox_start}"):
        desired = build_desired(
            session.template(group, fetch=False, source=group.sandbox_start), group, session.redactor
        )
        # The group is written for today's template.
        problems = [each for each in desired.problems if each.code not in ("stale-override", "dev-value")]
        if problems := [*problems, *desired.missing_secrets]:
            raise Refused(*problems)
        live, snapshot = azure.read(Progress())
        plan = make_plan(replace(desired, revision=Revision(group.sandbox_start)), live, snapshot.record)
        outcome = Release(plan, azure, this_owner(session.environ), Progress(), session.redactor, group.root).run()
        if outcome.problems:
            raise ArmdeployError(*outcome.problems)
