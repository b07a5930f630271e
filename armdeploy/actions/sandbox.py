"""Opens the sandbox that is kept under `.armdeploy/`, and gives it each environment's factory."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from armdeploy.actions.context import Context
from armdeploy.actions.rehearsal import with_stand_ins
from armdeploy.azure.connection import TIME_SCALE
from armdeploy.azure.deployments import CHANGES, RESEND, UNDO
from armdeploy.checks.registry import GUARDS, CheckedPlan
from armdeploy.config.folder import GroupFolder
from armdeploy.config.group import Group
from armdeploy.config.rules import Allowance
from armdeploy.core.files import DEFAULT_GROUPS, state_folder
from armdeploy.core.problems import ArmdeployError, Problem, Refused, WrongUsage
from armdeploy.core.progress import Progress
from armdeploy.desired.model import Revision
from armdeploy.plan.planner import make_plan
from armdeploy.release.run import Operator, Release
from armdeploy.sandbox import Delays, Rejected, Sandbox, Settings
from armdeploy.sandbox.az_profile import write_az_profile
from armdeploy.sandbox.tls import self_signed
from armdeploy.state.backup import SANDBOX_FOLDER
from armdeploy.state.clients import FactoryClients
from armdeploy.state.history import SLOTS, slot_name
from armdeploy.state.store import COPY, RECORD

# Each command starts the sandbox anew. If a body read otherwise after a restart, the next one would see drift.
_FOR_REHEARSAL = Settings(shows_as_stored=True)


def open_sandbox(context: Context) -> Callable[[Group], FactoryClients]:
    """Starts the sandbox, until the context closes. Returns a function that connects to a group's factory in it."""
    # Not `context.folder`, which must exist: `init` has yet to write it.
    root = GroupFolder(context.groups, {}).root
    sandbox = context.cleanup.enter_context(Sandbox(_FOR_REHEARSAL, _state_file(root), logging=False))
    context.cleanup.callback(sandbox.wait_until_idle, 1)
    return lambda group: _seed_sandbox(context, group, sandbox)


def serve(context: Context, factories: Sequence[str], *, port: int, delays: bool, tls: bool) -> dict[str, str]:
    """Serves until the context closes. Returns the environment variables with which clients reach it."""
    addresses = [factory.split("/") for factory in factories]
    if any(len(address) != 3 or not all(address) for address in addresses):
        raise WrongUsage(Problem("usage", "--factory takes SUBSCRIPTION/GROUP/NAME."))
    has_groups = context.groups != DEFAULT_GROUPS or context.groups.is_dir()
    start = partial(
        Sandbox, _FOR_REHEARSAL, _state_file(context.folder.root if has_groups else Path.cwd()), port, logging=False
    )
    sandbox = context.cleanup.enter_context(start())
    subscriptions = [address[0] for address in addresses]
    for environment in context.folder.environments if has_groups else ():
        subscriptions.append(_seed_sandbox(context, context.group(environment), sandbox).target.subscription)
    for address in addresses:
        _add_factory(sandbox, *address)
    variables: dict[str, str] = {}
    if tls:
        # Only now, since the client that seeded it does not trust this certificate.
        sandbox.close()
        folder = Path(context.cleanup.enter_context(TemporaryDirectory(prefix="armdeploy-sandbox-")))
        certificate, key = self_signed(folder)
        sandbox = context.cleanup.enter_context(start(tls=(certificate, key)))
        variables = write_az_profile(folder / "az", sandbox.url, certificate, subscriptions)
    sandbox.settings = Settings(delays=Delays.measured(), throttle=True) if delays else Settings()
    return {"ARMDEPLOY_ENDPOINT": sandbox.url, **variables}


def _seed_sandbox(context: Context, group: Group, sandbox: Sandbox) -> FactoryClients:
    """Gives the sandbox the group's factory if it lacks it, with `sandbox_start` released to it."""
    # Not the caller's environment, which may hold a real token.
    environ = {"ARMDEPLOY_ENDPOINT": sandbox.url, TIME_SCALE: context.environ.get(TIME_SCALE, "")}
    clients = context.connections.open(group.target, environ)
    address = group.target.subscription, group.target.resource_group, group.target.factory
    if sandbox.find_factory(*address) is None:
        _add_factory(sandbox, *address)
        try:
            if group.sandbox_start:
                with context.progress.step(f"Set the sandbox up from {group.sandbox_start}"):
                    _release_sandbox_start(context, context.group(group.environment), group.sandbox_start, clients)
        except BaseException:
            # With no trace left, the next command tries again.
            purposes = RECORD, COPY, CHANGES, RESEND, UNDO, *map(slot_name, range(SLOTS))
            sandbox.remove_deployments(*address[:2], map(clients.deployments.name, purposes))
            sandbox.remove_factory(*address)
            raise
    return clients


def _add_factory(sandbox: Sandbox, subscription: str, resource_group: str, name: str) -> None:
    try:
        sandbox.add_factory(subscription, resource_group, name)
    except Rejected:
        hint = "A name has 3 to 63 letters and digits, with single hyphens between them."
        raise Refused(Problem("bad-group", f"Azure does not accept '{name}' as a factory's name.", hint)) from None


def _state_file(root: Path) -> Path:
    return state_folder(root, "sandbox") / "state.sqlite"


def _release_sandbox_start(context: Context, group: Group, source: str, clients: FactoryClients) -> None:
    # The group is written for today's template, and there is nothing in the factory to protect.
    rules = replace(group.rules, allow=tuple(Allowance(guard.code) for guard in GUARDS), verify=False)
    goal = context.environment(replace(group, rules=rules, approved=True), fetch=False, source=source)
    goal = replace(goal, desired=replace(goal.desired, revision=Revision(source)))
    live, snapshot = clients.read(Progress(), goal.desired.resources.values())
    checked = CheckedPlan(make_plan(with_stand_ins(goal), live, snapshot.record))
    operator = Operator(context.owner, lambda backup: backup.write(group.root, SANDBOX_FOLDER, group.environment))
    result = Release(checked, clients, operator, Progress(), context.redactor).run()
    if result.problems:
        if result.backup:
            result.backup.unlink()
        hint = f"This came from setting the sandbox up from {source}. Fix the cause, and run the command again."
        raise ArmdeployError(*(replace(each, hint=hint) for each in result.problems))
