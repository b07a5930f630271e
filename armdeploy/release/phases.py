"""The phases that carry a plan out. Each takes the run's state so far, and returns the next state."""

from collections.abc import Collection
from dataclasses import replace

from armdeploy.adf.graph import reach, runs_on_events
from armdeploy.adf.resources import GLOBALS, Key, Resource, global_set, keyed
from armdeploy.azure.deployments import CHANGES, RESEND, UNDO
from armdeploy.checks.preflight import held_by_lock
from armdeploy.core.problems import ArmdeployError, Problem, counted
from armdeploy.core.threads import spawn
from armdeploy.plan.compare import compare
from armdeploy.plan.model import Plan
from armdeploy.plan.stages import Stage
from armdeploy.release.context import RunContext, RunState
from armdeploy.release.deployer import not_deleted
from armdeploy.release.outcome import collecting
from armdeploy.release.runs import drain
from armdeploy.release.triggers import named
from armdeploy.state.spelling import as_sent


def drain_triggers(run: RunContext, state: RunState) -> RunState:
    _stop(run, run.stages.drain)
    return replace(state, notes=[*state.notes, *drain(run)])


def deploy_changes(run: RunContext, state: RunState) -> RunState:
    for stage in run.stages.changes:
        _stop(run, replace(stage, stop=set()) if stage.stops_beside else stage)
        _write(run, stage, *((UNDO, "Undo") if run.is_undo else (CHANGES, "Deploy")))
    return state


def resend_for_smoke_tests(run: RunContext, state: RunState) -> RunState:
    """Resends early, so that the smoke tests run with the new secrets."""
    if run.plan.smoke_tests:
        _resend(run)
        run.wait_until_safe()
    return state


def retire_triggers(run: RunContext, state: RunState) -> RunState:
    """Stops the triggers that end. After this, nothing is undone."""
    _stop(run, run.stages.retire)
    if not (run.stages.changes or run.stages.retire.stop):
        run.wait_until_safe()
    return replace(state, deployed=True)


def start_triggers(run: RunContext, state: RunState) -> RunState:
    """Starts the triggers in the background, while the next phases run."""
    _start(run, run.stages.starts)
    return state


def resend_secrets(run: RunContext, state: RunState) -> RunState:
    try:
        if not run.plan.smoke_tests:
            _resend(run)
    except ArmdeployError as error:
        _start(run, run.stages.resend.start)
        return replace(state.with_problems(error.problems), may_delete=False)
    return state


def delete_resources(run: RunContext, state: RunState) -> RunState:
    """Deletes while the triggers start. It leaves what a run needs, or a trigger whose start fails."""
    if _deletions(run) and (held := held_by_lock(run.plan)):
        return state.with_problems([held])
    reserved = _reserved(run, state)
    return _delete(run, state, [each for each in _deletions(run) if each.key not in reserved])


def delete_reserved(run: RunContext, state: RunState) -> RunState:
    """Deletes the rest, once the starts have ended."""
    reserved = set() if held_by_lock(run.plan) else _reserved(run, state)
    deferred = _in_arm_form(run, state.deferred)
    waiting = [each for each in _deletions(run) if each.key in reserved and each.key not in deferred]
    failed = run.triggers.log.failures.keys() | state.abandoned | state.fallen_back
    pairs = (*run.plan.handovers.pairs(), *run.plan.left_off_predecessors)
    unreplaced = [old for old, new in pairs if new in failed]
    left = keyed(_deletions(run)).keys() - reserved - run.deployer.log.deleted
    needed = reach([*state.fallen_back, *unreplaced, *left], run.plan.dependencies) if waiting else set()
    if held := [each for each in waiting if each.key in needed]:
        hint = "Fix the cause and release again."
        state = state.with_problems(
            [not_deleted(held, "since an earlier step failed and they may still be needed", hint)]
        )
    return _delete(run, state, [each for each in waiting if each.key not in needed])


def drop_global_parameters(run: RunContext, state: RunState) -> RunState:
    if run.plan.dropped_globals and not state.problems and GLOBALS not in _in_arm_form(run, state.deferred):
        run.lock.check()
        title = f"Drop {counted(len(run.plan.dropped_globals), 'global parameter')}"
        run.deployer.deploy(run.plan, [global_set(run.plan.afterwards.values())], CHANGES, title)
        return replace(state, dropped_globals=True)
    return state


def _deletions(run: RunContext) -> list[Resource]:
    return [change.resource for change in run.plan.arm_changes_of("delete")]


def _in_arm_form(run: RunContext, keys: Collection[Key]) -> set[Key]:
    return {run.plan.live.resources[key].arm_key for key in keys}


def _reserved(run: RunContext, state: RunState) -> set[Key]:
    """Returns the triggers that may have to run as before, all that they need, and what pipeline runs need."""
    at_risk = {
        *run.plan.handovers.retiring,
        *run.plan.edited_triggers,
        *(old for old, _ in run.plan.left_off_predecessors),
    }
    needed = reach(at_risk, run.plan.dependencies) if at_risk and not run.is_undo and _deletions(run) else set()
    return needed | _in_arm_form(run, state.needed_by)


def _delete(run: RunContext, state: RunState, resources: list[Resource]) -> RunState:
    if not resources:
        return state
    if not state.may_delete:
        return state.with_problems(
            [not_deleted(resources, "since an earlier step failed", "Fix that and release again.")]
        )
    run.lock.check()
    problems = run.deployer.delete(resources)
    return state.with_problems(problems)


def _resend(run: RunContext) -> None:
    _stop(run, run.stages.resend)
    _write(run, run.stages.resend, RESEND, "Resend the secrets of")


def _stop(run: RunContext, stage: Stage) -> None:
    if stage.stop or stage.writes or stage.direct:
        # Confirming the lock reads the record anyway.
        if stage.stop and run.lock.is_confirmed:
            run.lock.check_ahead(round_trips=3)
        safe = spawn(run.wait_until_safe)
        moving = [key for key in stage.stop if _event_setting_changes(run.plan, key, "scope")]
        run.triggers.stop([run.plan.live.resources.get(key) or run.plan.wanted[key] for key in stage.stop], moving)
        safe.result()
    if stage.stop:
        # The stops may have taken long.
        run.lock.check()


def _write(run: RunContext, stage: Stage, purpose: str, verb: str) -> None:
    """Deploys and writes directly, side by side. After a failure, it still waits for the direct writes."""
    problems: list[Problem] = []

    def write_directly() -> None:
        if stage.stops_beside:
            _stop(run, stage)
        if not problems:
            title = f"Write {named(stage.direct)}" if purpose == CHANGES else _title(verb, stage.direct)
            run.deployer.write_directly(run.plan, stage.direct, title)
        if not problems:
            _start(run, stage.start_early)
            waiting = (stage.start - stage.start_early).intersection(keyed(stage.direct))
            # An undo would leave a subscription to another source behind.
            _subscribe(run, [key for key in waiting if not _event_setting_changes(run.plan, key, "scope")])

    def raise_if_direct_write_failed() -> None:
        if writing and writing.done():
            writing.result()

    writing = spawn(write_directly) if stage.direct else None
    with collecting(problems):
        if stage.writes:
            run.deployer.deploy(
                run.plan, stage.writes, purpose, _title(verb, stage.writes), raise_if_direct_write_failed
            )
    with collecting(problems):
        if writing:
            writing.result()
    if problems:
        raise ArmdeployError(*dict.fromkeys(problems))
    _start(run, stage.start - stage.start_early)
    _subscribe(run, stage.subscribe)


def _title(verb: str, resources: list[Resource]) -> str:
    return f"{verb} {counted(len(resources), 'resource')}"


def _start(run: RunContext, keys: Collection[Key]) -> None:
    run.triggers.start([run.plan.trigger_changes[key].resource for key in keys], _to_subscribe_anew(run.plan, keys))


def _subscribe(run: RunContext, keys: Collection[Key]) -> None:
    run.triggers.subscribe([run.plan.trigger_changes[key].resource for key in keys], _to_subscribe_anew(run.plan, keys))


def _to_subscribe_anew(plan: Plan, keys: Collection[Key]) -> list[Key]:
    # A trigger may have been edited while it was paused.
    is_new = keys if plan.action == "resume" else set(keys) - plan.live.resources.keys()
    return [key for key in keys if key in is_new or _event_setting_changes(plan, key)]


def _event_setting_changes(plan: Plan, key: Key, *setting: str) -> bool:
    old, new = plan.live.resources.get(key), plan.wanted.get(key)
    if old is None or new is None or not runs_on_events(old):
        return False
    return compare(new, as_sent(old, plan.state_of(key).spelling, new)).differs_at(("typeProperties", *setting))
