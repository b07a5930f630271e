"""Reads back what a run wrote, since exit 0 and "undone" both promise that the factory is as planned."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count

from armdeploy.adf.resources import Key, Resource, Resources, keyed
from armdeploy.core.paths import PathStep, format_path, parse_path
from armdeploy.core.problems import Problem, some_of
from armdeploy.core.threads import spawn
from armdeploy.plan.model import Change, Plan
from armdeploy.plan.read_back import ReadBack, judge_read_back
from armdeploy.plan.restore import secret_sources
from armdeploy.release.context import Phase, RunContext, RunState, applied_changes, run_phase, start_what_is_due
from armdeploy.release.outcome import RECOVER
from armdeploy.state import transitions

# In seconds. A read can lag behind a write.
_PAUSES = (0.5, 2, 5)


def reading_back_beside(*phases: Phase) -> Phase:
    """Returns a phase that runs these, and meanwhile reads back what is deployed. The rest is read at the end."""

    def read_deployed(run: RunContext, state: RunState) -> RunState:
        # Until a trigger runs again, a late write of it can still land.
        later = run.deployer.log.direct | (run.plan.trigger_changes.keys() & run.plan.live.resources.keys())
        changes = [each for each in _unread_changes(run, state) if each.action != "delete" and each.key not in later]
        if not changes:
            return state
        with run.progress.step("Read the result back"):
            return _read_changes_back(run, state, changes)

    def both(run: RunContext, state: RunState) -> RunState:
        reading = spawn(partial(run_phase, read_deployed, run, replace(state, problems=(), notes=())))
        for phase in phases:
            state = run_phase(phase, run, state)
        read = reading.result()
        may_delete, notes = state.may_delete and read.may_delete, [*state.notes, *read.notes]
        return replace(
            state.with_problems(read.problems), read=read.read, written=read.written, notes=notes, may_delete=may_delete
        )

    return both


def read_back(run: RunContext, state: RunState) -> RunState:
    """Reads the rest of the resources and the triggers back, side by side."""
    checking = spawn(lambda: run_phase(read_triggers_back, run, replace(state, problems=())))
    after, triggers = run_phase(read_resources_back, run, state), checking.result()
    return replace(after.with_problems(triggers.problems), wrong_triggers=triggers.wrong_triggers)


def read_resources_back(run: RunContext, state: RunState) -> RunState:
    return _read_changes_back(run, state, _unread_changes(run, state))


def read_back_after_starts(run: RunContext, state: RunState) -> RunState:
    run.triggers.wait()
    return read_resources_back(run, state)


def read_back_before_dropping(run: RunContext, state: RunState) -> RunState:
    """A global parameter is dropped only if all that read it is seen to be rewritten or gone."""
    return read_resources_back(run, state) if run.plan.dropped_globals else state


def _unread_changes(run: RunContext, state: RunState) -> list[Change]:
    return [each for each in applied_changes(run, state) if each.key not in state.read]


def _read_changes_back(run: RunContext, state: RunState, unread: list[Change]) -> RunState:
    plan, changes = run.plan, {each.key: each for each in unread}
    verdicts: dict[Key, ReadBack] = {}

    def is_right(key: Key, seen: Resource | None, attempt: int) -> bool:
        change, live = changes[key], changes[key].live
        if change.action == "delete" or seen is None:
            return change.action == "delete" and seen is None
        verdicts[key] = judge_read_back(change.resource, seen, plan.state_of(key).spelling)
        is_old = live is not None and seen.text == live.text
        if is_old and change.is_visible:
            # Either the read lags, or Azure leaves out all that was changed.
            is_rewritten = seen.etag is None or (live is not None and seen.etag != live.etag)
            return attempt > len(_PAUSES) and is_rewritten and not verdicts[key].other_values
        may_lag = run.deployer.log.is_repeated or (is_old and live is not None and seen.etag == live.etag)
        return not (verdicts[key].other_values or (may_lag and attempt == 1))

    seen, wrong = _read_until(run, [each.resource for each in unread], is_right)
    accepted = {each.key for each in wrong if each.key in seen and plan.rules.allows_for("read-back", each)}
    accepted &= {key for key, verdict in verdicts.items() if verdict.other_values}
    wrong = [each for each in wrong if each.key not in accepted]
    hotfixes = plan.desired.restoring.hotfixes if plan.desired.restoring else ()
    written = {
        key: transitions.Written(
            changes[key].resource,
            seen[key],
            verdict.spelling | (verdict.other_values if key in accepted else {}),
            secret_sources(plan, key),
            key in hotfixes,
        )
        for key, verdict in verdicts.items()
        if key in seen
    }
    notes = [*state.notes, *_new_spelling(plan, verdicts, accepted)]
    state = replace(state, read=state.read.union(changes), written={**state.written, **written}, notes=notes)
    return state.with_problems([_mismatch(wrong, verdicts)] if wrong else [])


def _mismatch(wrong: list[Resource], verdicts: dict[Key, ReadBack]) -> Problem:
    paths = {key: verdict.other_values for key, verdict in verdicts.items() if verdict.other_values}
    places = (each.label + (f" at {some_of(paths[each.key], 3)}" if each.key in paths else "") for each in wrong)
    hint = "Run `armdeploy plan` to see how."
    if any(each.key in paths for each in wrong):
        hint += " If Azure only spells the value in another way, release with --allow read-back."
    message = f"Read back, the factory differs from the plan in {some_of(places, 20)}."
    return Problem("mismatch", message, hint, subjects=tuple(str(each.arm_key) for each in wrong))


def _new_spelling(plan: Plan, verdicts: dict[Key, ReadBack], accepted: set[Key]) -> list[str]:
    """Reports each property that Azure respells, the first time that it does so in a type of resource."""
    if not (accepted or any(each.respelt for each in verdicts.values())):
        return []
    states = plan.record.by_key.items() if plan.record else ()
    known = {
        (kind, parse_path(path)[-1])
        for kind, path in {(key.type, path) for key, state in states for path in state.spelling}
    }
    places: dict[tuple[str, PathStep], str] = {}
    for key, verdict in verdicts.items():
        others = map(parse_path, verdict.other_values if key in accepted else ())
        for path in [*(path for path in verdict.respelt if (key.type, path[-1]) not in known), *others]:
            places.setdefault((key.type, path[-1]), f"{format_path(path)} of {plan.wanted[key].label}")
    ending = "This is remembered, and is no change in later plans."
    return [f"Azure adds, leaves out or respells {some_of(places.values(), 20)}. {ending}"] if places else []


def read_triggers_back(run: RunContext, state: RunState) -> RunState:
    """Starts the triggers that are still due, and checks their states."""
    start_what_is_due(run, state)
    changes, log = run.plan.trigger_changes, run.triggers.log
    skipped = {*log.failures, *run.deployer.log.deleted, *state.abandoned, *run.triggers.left_paused}
    if state.deployed:
        should_run = {key: each.running_after or key in state.fallen_back for key, each in changes.items()}
    else:
        should_run = {key: True for key, each in changes.items() if each.running_before}

    def is_right(key: Key, seen: Resource | None, attempt: int) -> bool:
        return bool(seen and seen.running) == should_run[key] and (attempt > 1 or key not in log.repeated_stops)

    seen, wrong = _read_until(run, [changes[key].resource for key in should_run if key not in skipped], is_right)
    # The undo saw no change in these. A direct write that got no answer may have landed since.
    untouched = (run.deployer.log.direct & seen.keys()) - state.written.keys() if state.undone else ()
    if late := [seen[key] for key in sorted(untouched) if seen[key].text != run.plan.live.resources[key].text]:
        message = f"A write of {some_of(each.label for each in late)} took effect after the undo."
        problem = Problem("not-restored", message, "Release again to complete it, or run `armdeploy rollback`.")
        state = replace(state.with_problems([problem]), undone=False)
    # A stop that got no answer may have landed after the start.
    if overtaken := [each for each in wrong if each.key in log.repeated_stops and should_run[each.key]]:
        run.triggers.start(overtaken)
        run.triggers.wait()
        wrong = _read_until(run, wrong, is_right)[1]
    message = f"Read back, {some_of((each.label for each in wrong), 20)} is not in its planned state."
    state = state.with_problems([Problem("mismatch", message, RECOVER)] if wrong else [])
    return replace(
        state, wrong_triggers=[each for each in wrong if should_run[each.key]], undone=state.undone and not wrong
    )


def report_failed_starts(run: RunContext, state: RunState) -> RunState:
    return state.with_problems(run.triggers.log.failures.values())


def _read_until(
    run: RunContext, resources: list[Resource], is_right: Callable[[Key, Resource | None, int], bool]
) -> tuple[Resources, list[Resource]]:
    """Reads resources until they are right. Returns them as last seen, and those that stay wrong."""
    # An undo has written again since.
    seen = {} if run.is_undo else run.early_reads.seen(each.key for each in resources)
    resources = [each for each in resources if not (each.key in seen and is_right(each.key, seen[each.key], 1))]
    attempts = count(1)

    def read() -> list[Resource]:
        nonlocal resources
        # The lock is checked before whatever is written next.
        run.lock.check_ahead()
        fresh, attempt = run.clients.factory.read_some(resources), next(attempts)
        seen.update({each.key: fresh.get(each.key) for each in resources})
        resources = [each for each in resources if not is_right(each.key, seen[each.key], attempt)]
        return resources

    wrong = resources and run.clients.client.retry(read, lambda last: last.pause_from(_PAUSES) if last.result else None)
    return keyed(filter(None, seen.values())), wrong
