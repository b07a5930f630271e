"""The last phase of a run: it writes what happened to the record, which frees the lock."""

from contextlib import suppress
from dataclasses import replace
from typing import Literal

from armdeploy.adf.resources import Key, Resources, keyed, parse_label
from armdeploy.core.problems import ArmdeployError, Problem
from armdeploy.plan.read_back import judge_read_back
from armdeploy.plan.restore import secret_sources
from armdeploy.release.context import RunContext, RunState, applied_changes, triggers_due
from armdeploy.release.outcome import DRAIN_TIMEOUT, RECOVER, collecting
from armdeploy.state import transitions
from armdeploy.state.record import Outcome


def record_result(run: RunContext, state: RunState) -> RunState:
    problems: list[Problem] = []
    with collecting(problems), run.progress.step("Record the result"):
        if not state.deployed and run.deployer.log.attempted:
            with suppress(ArmdeployError):
                state = replace(state, found=run.clients.factory.read().resources)
        observed = _after_success(run, state) if state.deployed else _after_failure(run, state)
        observed = replace(observed, time=run.plan.live.now())
        run.lock.release(transitions.end(run.lock.record, observed, _outcome_of(run, state)))
    return state.with_problems(
        [*problems, Problem("unsettled", "The run is not recorded as over.", RECOVER)] if problems else []
    )


def result_of(run: RunContext, state: RunState) -> Literal["done", "incomplete", "undone", "failed"]:
    if state.deployed:
        return "incomplete" if state.problems or run.plan.diagnostics.not_restored else "done"
    return "undone" if state.undone and not run.triggers.log.failures else "failed"


def _outcome_of(run: RunContext, state: RunState) -> Outcome:
    """A drain that ran out of time leaves nothing for a rollback to wonder about."""
    result = result_of(run, state)
    return (
        "nothing-written"
        if result == "undone" and any(each.code == DRAIN_TIMEOUT for each in state.problems)
        else result
    )


def _after_success(run: RunContext, state: RunState) -> transitions.Observed:
    plan, applied = run.plan, applied_changes(run, state)
    now = {**plan.live.resources, **keyed(change.resource for change in applied)}
    for change in applied:
        if change.action == "delete":
            del now[change.key]
    not_started = state.wrong_triggers
    never_started = set(map(parse_label, plan.record.never_started if plan.record else ()))
    untouched = never_started - (plan.wanted.keys() - plan.scope.unselected)
    attempted, taken_back = run.deployer.log.attempted, state.fallen_back | state.abandoned
    still_needed = [now[old] for old, new in plan.left_off_predecessors if new in taken_back and old in now]
    return transitions.Observed(
        now,
        run.triggers.log.running(plan.live.resources) - keyed(not_started).keys(),
        [*triggers_due(run, state), *not_started, *still_needed],
        state.written,
        unseen={each.key for each in plan.of("create", "update", "resend") if each.resource.arm_key in attempted},
        never_started=[key for key in (*state.abandoned, *untouched) if plan.is_new(key)],
        deferred=[now[key] for key in state.deferred],
    )


def _after_failure(run: RunContext, state: RunState) -> transitions.Observed:
    plan, log, attempted = run.plan, run.triggers.log, run.deployer.log.attempted
    now, unseen = plan.live.resources, {key for key, each in plan.wanted.items() if each.arm_key in attempted}
    written = dict(state.written)
    if state.found is not None:
        now = state.found
        unseen = unseen if run.deployer.may_still_write else set()
        written = {**_left_in_place(run, now), **written}
    off = [
        *triggers_due(run, state),
        *state.wrong_triggers,
        *(now[key] for key in plan.pending_restarts - log.started if key in now),
    ]
    return transitions.Observed(now, log.running(plan.live.resources) - keyed(off).keys(), off, written, unseen)


def _left_in_place(run: RunContext, now: Resources) -> dict[Key, transitions.Written]:
    """Returns what the failed deployment wrote and the undo did not take back."""
    plan, found = run.plan, {}
    for change in plan.of("create", "update", "resend"):
        seen, is_written = now.get(change.key), change.resource.arm_key in run.deployer.log.written
        if seen and is_written and (change.action == "resend" or not (change.live and change.live.text == seen.text)):
            verdict = judge_read_back(change.resource, seen, plan.state_of(change.key).spelling)
            if not verdict.other_values:
                sources = secret_sources(plan, change.key)
                found[change.key] = transitions.Written(change.resource, seen, verdict.spelling, sources)
    return found
