"""Waits for pipeline runs: before a deployment for a drain, and before a deletion that they may need."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.adf.resources import Key, labels_of
from armdeploy.azure.client import Attempt, AzureError
from armdeploy.azure.runs import PipelineRun, seconds_of
from armdeploy.checks.preflight import held_by_lock
from armdeploy.config.durations import format_duration
from armdeploy.core.problems import ArmdeployError, Problem, counted, some_of
from armdeploy.plan.runs import can_affect_runs, drained_triggers, runs_at_plan, runs_needing, runs_of
from armdeploy.release.context import RunContext, RunState
from armdeploy.release.outcome import DRAIN_TIMEOUT

# In seconds. A query can miss a run that a trigger started just before it stopped.
_QUERY_LAG = 2


def drain(run: RunContext) -> list[str]:
    """Waits for the runs of the triggers under `drain`. Returns notes, and raises if the time is over first."""
    if not (triggers := drained_triggers(run.plan)):
        return []
    names, limit = some_of(labels_of(triggers)), run.plan.rules.wait_for_runs
    with run.progress.step(f"Wait for the runs of {counted(len(triggers), 'trigger')} to end"):
        run.clients.client.sleep(_QUERY_LAG)
        try:
            left = runs_of(run.plan, triggers, run.clients.runs.in_progress())
        except AzureError as error:
            if isinstance(known := runs_at_plan(run.plan), str) or not (left := runs_of(run.plan, triggers, known)):
                return [f"Runs could not be queried ({error.code}), so {names} was stopped and not drained."]
        if left := _wait(run, left, lambda now: runs_of(run.plan, triggers, now)):
            message = f"After {format_duration(limit)}, {names} still had {_named(left)}. Nothing was deployed."
            hint = "Release again later, cancel the runs, or raise `wait_for_runs`."
            raise ArmdeployError(Problem(DRAIN_TIMEOUT, message, hint))
    run.lock.check()
    return []


def find_runs(run: RunContext, state: RunState) -> RunState:
    """Finds the deletions that a run in progress may still need."""
    plan = run.plan
    keys = {each.key for each in plan.of("delete") if can_affect_runs(each.resource)}
    if not keys or not state.may_delete:
        return state
    client = run.clients.client
    client.sleep(_QUERY_LAG - (time.monotonic() - run.triggers.last_stop) / client.time_scale)
    run.lock.check_ahead()
    try:
        runs = run.clients.runs.in_progress()
    except AzureError as error:
        known = runs_at_plan(plan)
        runs = [] if isinstance(known, str) else known
        note = f"Runs could not be queried ({error.code}), so a deletion may have broken one that was in progress."
        state = replace(state, notes=[*state.notes, note])
    deployed_at = _end_of_deployment(run) if runs else None
    needed_by = _with_all_globals(runs_needing(plan, keys, runs, deployed_at), keys)
    return replace(state, needed_by=needed_by, deployed_at=deployed_at)


def wait_for_runs(run: RunContext, state: RunState) -> RunState:
    """Waits until no run needs those. What a run still needs when the time is over is deferred."""
    awaited = _runs_in(state.needed_by)
    if not awaited or not state.may_delete or held_by_lock(run.plan):
        return state

    def needing(runs: list[PipelineRun]) -> dict[Key, list[PipelineRun]]:
        # Not only the awaited runs: one of them may start another, and end without waiting for it.
        keys = state.needed_by.keys()
        return _with_all_globals(runs_needing(run.plan, keys, runs, state.deployed_at), keys)

    with run.progress.step(f"Wait for {counted(len(awaited), 'run')} that may need what is deleted"):
        left = _wait(run, awaited, lambda now: _runs_in(needing(now)))
    return replace(state, deferred={key: f"{_named(runs)} may need it" for key, runs in needing(left).items()})


def _wait(
    run: RunContext, left: list[PipelineRun], awaited: Callable[[list[PipelineRun]], list[PipelineRun]]
) -> list[PipelineRun]:
    """Returns the runs that have not ended in time. While queries fail, the last answer stands."""
    limit = run.plan.rules.wait_for_runs

    def query() -> list[PipelineRun]:
        nonlocal left
        with suppress(AzureError):
            left = awaited(run.clients.runs.in_progress())
        return left

    def pause(last: Attempt[list[PipelineRun]]) -> float | None:
        return min(1 + last.waited / 10, 10, limit - last.waited) if last.result and last.waited < limit else None

    return run.clients.client.retry(query, pause) if left and limit else left


def _end_of_deployment(run: RunContext) -> float | None:
    with suppress(AzureError):
        return seconds_of(run.deployer.changes_ended_at())
    return None


def _with_all_globals(
    needed_by: Mapping[Key, list[PipelineRun]], keys: Collection[Key]
) -> dict[Key, list[PipelineRun]]:
    """One write drops all global parameters, so they wait together."""
    runs = {each.id: each for key in needed_by if key.type == GLOBAL_PARAMETERS for each in needed_by[key]}
    return {**needed_by, **{key: list(runs.values()) for key in keys if runs and key.type == GLOBAL_PARAMETERS}}


def _runs_in(needed_by: Mapping[Key, list[PipelineRun]]) -> list[PipelineRun]:
    return list({each.id: each for runs in needed_by.values() for each in runs}.values())


def _named(runs: Sequence[PipelineRun]) -> str:
    return some_of((f"the run {each.id} of {each.pipeline}" for each in runs), 3)
