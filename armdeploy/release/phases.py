"""The phases of a release. Each takes the run's state so far, and returns the next state."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

from armdeploy.adf.graph import runs_on_events
from armdeploy.adf.resources import GLOBALS, Key, Resource, Resources, global_set, keyed, parse_label
from armdeploy.azure.deployments import CHANGES, RESEND, UNDO
from armdeploy.checks.preflight import held_by_lock
from armdeploy.config.rules import Allowance, Rules
from armdeploy.core.jsonvalues import dig
from armdeploy.core.problems import ArmdeployError, Problem, counted, some_of
from armdeploy.core.progress import Progress
from armdeploy.core.threads import spawn
from armdeploy.plan.compare import compare
from armdeploy.plan.model import Change, Plan
from armdeploy.plan.planner import make_plan
from armdeploy.plan.restore import SecretSources, goal_from_backup
from armdeploy.plan.stages import Stage, Stages, make_stages
from armdeploy.release.deployer import Deployer, not_deleted
from armdeploy.release.outcome import RECOVER, collecting, problems_of
from armdeploy.release.triggers import TriggerController
from armdeploy.state import transitions
from armdeploy.state.backup import Backup
from armdeploy.state.lock import Lock
from armdeploy.state.record import Record
from armdeploy.state.store import FactoryClients

# In seconds. A read can lag behind a write.
_READ_BACK_PAUSES = (0.5, 2, 5)


@dataclass(frozen=True)
class RunContext:
    """What every phase works with."""

    plan: Plan
    stages: Stages
    intent: transitions.Intent
    backup: Backup
    clients: FactoryClients
    lock: Lock
    triggers: TriggerController
    deployer: Deployer
    progress: Progress
    is_undo: bool = False


@dataclass(frozen=True)
class RunState:
    problems: tuple[Problem, ...] = ()
    notes: Sequence[str] = ()
    deployed: bool = False
    """Whether all creations and updates were written. What fails after that undoes nothing."""
    dropped_globals: bool = False
    undone: bool = False
    read_back: Resources = field(default_factory=dict)
    confirmed: bool = False
    """Whether every resource was read back as planned."""
    wrong_triggers: Sequence[Resource] = ()

    def with_problems(self, problems: Iterable[Problem]) -> "RunState":
        return replace(self, problems=(*self.problems, *problems))


Phase: TypeAlias = Callable[[RunContext, RunState], RunState]


def run_phase(phase: Phase, run: RunContext, state: RunState) -> RunState:
    """Turns a phase's error into problems, so that the later phases still start the triggers and free the lock."""
    try:
        return phase(run, state)
    except Exception as error:
        return state.with_problems(problems_of(error))


def deploy_changes(run: RunContext, state: RunState) -> RunState:
    for stage in run.stages.changes:
        _run_stage(run, stage, *((UNDO, "Undo") if run.is_undo else (CHANGES, "Deploy")))
    return replace(state, deployed=True)


def start_triggers(run: RunContext, state: RunState) -> RunState:
    """Starts the triggers in the background, while the next phases run."""
    _start(run, run.stages.starts)
    return state


def resend_secrets(run: RunContext, state: RunState) -> RunState:
    try:
        _run_stage(run, run.stages.resend, RESEND, "Resend the secrets of")
    except ArmdeployError as error:
        _start(run, run.stages.resend.start)
        return state.with_problems(error.problems)
    return state


def delete_resources(run: RunContext, state: RunState) -> RunState:
    if not (to_delete := [change.resource for change in run.plan.arm_changes_of("delete")]):
        return state
    if held := held_by_lock(run.plan):
        return state.with_problems([held])
    if state.problems:
        return state.with_problems(
            [not_deleted(to_delete, "since an earlier step failed", "Fix that and release again.")]
        )
    run.lock.check()
    return state.with_problems(run.deployer.delete(to_delete))


def drop_global_parameters(run: RunContext, state: RunState) -> RunState:
    if run.plan.dropped_globals and not state.problems:
        run.lock.check()
        title = f"Drop {counted(len(run.plan.dropped_globals), 'global parameter')}"
        run.deployer.deploy(run.plan, [global_set(run.plan.afterwards.values())], CHANGES, title)
        return replace(state, dropped_globals=True)
    return state


def read_back(run: RunContext, state: RunState) -> RunState:
    """Checks resources and trigger states against the plan, since exit 0 promises that they match."""
    checking_triggers = spawn(lambda: _wrong_triggers(run))
    problems, wrong_triggers = list[Problem](), list[Resource]()
    seen: Resources = {}
    with collecting(problems), run.progress.step("Read the result back"):
        seen, wrong = _read_until(
            run, [change.resource for change in _applied(run, state)], partial(_is_as_planned, run.plan)
        )
        if wrong:
            message = f"Read back, the factory differs from the plan in {some_of((each.label for each in wrong), 20)}."
            problems.append(Problem("mismatch", message, "Run `armdeploy plan` to see how."))
    confirmed = not (state.problems or problems)
    with collecting(problems):
        wrong_triggers = checking_triggers.result()
    problems += run.triggers.log.failures.values()
    if wrong_triggers:
        message = f"Read back, {some_of((each.label for each in wrong_triggers), 20)} is not in its planned state."
        problems.append(Problem("mismatch", message, RECOVER))
    return replace(state.with_problems(problems), read_back=seen, confirmed=confirmed, wrong_triggers=wrong_triggers)


def undo(run: RunContext, state: RunState) -> RunState:
    """Takes back what a failed deployment wrote, as a plan from the backup."""
    run.triggers.wait()
    problems: list[Problem] = []
    with collecting(problems):
        if not run.deployer.log.attempted:
            return replace(state, undone=True)
        plan = _plan_undo(run)
        state = replace(state, notes=plan.diagnostics.notes)
        undoing = replace(run, plan=plan, stages=make_stages(plan), is_undo=True)
        result = deploy_changes(undoing, RunState())
        for phase in FINISH:
            result = run_phase(phase, undoing, result)
        kept = [Problem("not-restored", f"{each.label} is not removed: {each.reason}.") for each in plan.kept]
        left = [*plan.diagnostics.not_restored, *kept, *result.problems]
        return replace(state.with_problems(left), undone=not left)
    hint = "Release again to complete it, or run `armdeploy rollback`."
    return state.with_problems([*problems, Problem("not-restored", "The undo failed too.", hint)])


def restart_triggers(run: RunContext, state: RunState) -> RunState:
    _start_what_is_due(run, deployed=False)
    return state.with_problems(run.triggers.log.failures.values())


def record_result(run: RunContext, state: RunState) -> RunState:
    problems: list[Problem] = []
    with collecting(problems), run.progress.step("Record the result"):
        run.lock.release(_after_success(run, state) if state.deployed else _after_failure(run, state))
    return state.with_problems(
        [*problems, Problem("unsettled", "The run is not recorded as over.", RECOVER)] if problems else []
    )


FINISH: tuple[Phase, ...] = (start_triggers, resend_secrets, delete_resources, drop_global_parameters)
AFTER_DEPLOYMENT: tuple[Phase, ...] = (*FINISH, read_back, record_result)
AFTER_FAILURE: tuple[Phase, ...] = (undo, restart_triggers, record_result)


def triggers_due(run: RunContext, *, deployed: bool) -> list[Resource]:
    """Lists the triggers that should be running by now, and are not known to be."""
    log, changes = run.triggers.log, run.plan.trigger_changes
    if not deployed:
        return [each for key, each in log.stopped.items() if key not in changes or changes[key].running_before]
    return [
        change.resource
        for key, change in changes.items()
        if change.running_after and (key in log.stopped or not (change.running_before or key in log.started))
    ]


def _run_stage(run: RunContext, stage: Stage, purpose: str, verb: str) -> None:
    if stage.stop or stage.writes:
        checking_lock = spawn(run.lock.check)
        moving = [key for key in stage.stop if _event_setting_changes(run.plan, key, "scope")]
        run.triggers.stop([run.plan.live.resources.get(key) or run.plan.wanted[key] for key in stage.stop], moving)
        checking_lock.result()
    if stage.stop:
        # The stops may have taken long.
        run.lock.check()
    if stage.writes:
        run.deployer.deploy(run.plan, stage.writes, purpose, f"{verb} {counted(len(stage.writes), 'resource')}")
    _start(run, stage.start)


def _start(run: RunContext, keys: Collection[Key]) -> None:
    plan = run.plan
    resubscribe = [key for key in keys if key not in plan.live.resources or _event_setting_changes(plan, key)]
    run.triggers.start([plan.trigger_changes[key].resource for key in keys], resubscribe)


def _event_setting_changes(plan: Plan, key: Key, *setting: str) -> bool:
    old, new = plan.live.resources.get(key), plan.wanted.get(key)
    if old is None or new is None or not runs_on_events(old):
        return False
    return bool(dig(old.properties, "typeProperties", *setting) != dig(new.properties, "typeProperties", *setting))


def _start_what_is_due(run: RunContext, *, deployed: bool) -> None:
    run.triggers.wait()
    failed = run.triggers.log.failures
    run.triggers.start([each for each in triggers_due(run, deployed=deployed) if each.key not in failed])
    run.triggers.wait()


def _wrong_triggers(run: RunContext) -> list[Resource]:
    _start_what_is_due(run, deployed=True)
    changes, skipped = run.plan.trigger_changes, {*run.triggers.log.failures, *run.deployer.log.deleted}
    triggers = [change.resource for key, change in changes.items() if key not in skipped]
    return _read_until(run, triggers, lambda key, seen: bool(seen and seen.running) == changes[key].running_after)[1]


def _applied(run: RunContext, state: RunState) -> list[Change]:
    """Lists the changes that Azure has accepted."""
    log = run.deployer.log
    deleted = log.deleted | ({GLOBALS} if state.dropped_globals else set())
    written = log.written | deleted
    return [
        each for each in run.plan.changes if each.resource.arm_key in (deleted if each.action == "delete" else written)
    ]


def _is_as_planned(plan: Plan, key: Key, seen: Resource | None) -> bool:
    if key not in plan.wanted or seen is None:
        return key not in plan.wanted and seen is None
    return not compare(plan.wanted[key], seen).differs


def _read_until(
    run: RunContext, resources: list[Resource], is_right: Callable[[Key, Resource | None], bool]
) -> tuple[Resources, list[Resource]]:
    """Reads resources until they are right. Returns them as last seen, and those that stay wrong."""
    seen: dict[Key, Resource | None] = {}

    def read() -> list[Resource]:
        nonlocal resources
        fresh = run.clients.factory.read_some(resources)
        seen.update({each.key: fresh.get(each.key) for each in resources})
        resources = [each for each in resources if not is_right(each.key, seen[each.key])]
        return resources

    wrong = run.clients.client.retry(read, lambda last: last.pause_from(_READ_BACK_PAUSES) if last.result else None)
    return keyed(filter(None, seen.values())), wrong


def _plan_undo(run: RunContext) -> Plan:
    failed, attempted = run.plan, run.deployer.log.attempted
    with run.progress.step("Find what was written"):
        # After a takeover, the deployment of that name is no longer ours to cancel.
        run.lock.check()
        run.clients.deployments.cancel_all()
        live = run.clients.factory.read()
    before = failed.live.resources
    written = {
        key
        for key, each in live.resources.items()
        if each.arm_key in attempted and (key not in before or each.text != before[key].text)
    }
    backup = run.backup.changed(
        resources=[saved for saved in run.backup.resources if saved.resource().key in written],
        created=[label for label in run.backup.created if parse_label(label) in written],
    )
    # All that the undo deletes was created a moment ago.
    rules = Rules(pause=failed.rules.pause, ignore=failed.rules.ignore, allow=(Allowance("delete-infrastructure"),))
    desired, sources = failed.desired, SecretSources(failed.afterwards.get, before_run=before)
    scope = replace(failed.scope, rules=rules)
    return make_plan(
        goal_from_backup(backup, desired.environment, desired.target, scope, live.resources, sources), live, None
    )


def _after_success(run: RunContext, state: RunState) -> Record:
    plan, applied = run.plan, _applied(run, state)
    now = {**_as_first_read(run), **keyed(change.resource for change in applied), **state.read_back}
    for change in applied:
        if change.action == "delete":
            del now[change.key]
    not_started = [each for each in state.wrong_triggers if plan.trigger_changes[each.key].running_after]
    running = run.triggers.log.running(plan.live.resources)
    observed = transitions.Observed(now, running, [*triggers_due(run, deployed=True), *not_started])
    record = transitions.end(run.lock.record, observed, deployed=True)
    return transitions.confirm(record, run.intent, state.read_back) if state.confirmed else record


def _after_failure(run: RunContext, state: RunState) -> Record:
    plan, log = run.plan, run.triggers.log
    now: Resources = _as_first_read(run) if state.undone else {**plan.wanted, **_as_first_read(run)}
    with suppress(ArmdeployError):
        now = run.clients.factory.read().resources if run.deployer.log.attempted else now
    off = [*triggers_due(run, deployed=False), *(now[key] for key in plan.pending_restarts - log.started if key in now)]
    return transitions.end(
        run.lock.record, transitions.Observed(now, log.running(plan.live.resources), off), deployed=False
    )


def _as_first_read(run: RunContext) -> Resources:
    """Returns the factory before the run, without the etags that the run may have changed."""
    live, attempted = run.plan.live.resources, run.deployer.log.attempted
    return {key: replace(each, etag=None) if key in attempted else each for key, each in live.items()}
