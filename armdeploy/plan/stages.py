"""Divides a plan's writes into stages, so that each trigger is paused for as short a time as possible."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from armdeploy.adf.graph import needs, pipelines_of, reach, referrers, runs_on_events, upstream_of
from armdeploy.adf.kinds import GLOBAL_PARAMETERS, TRIGGERS
from armdeploy.adf.resources import GLOBALS, Key, Resource, global_set, keyed
from armdeploy.plan.direct_writes import can_resend_directly, direct_triggers, needs_no_other_write
from armdeploy.plan.model import Plan
from armdeploy.plan.runs import drained_triggers

# Up to this many other writes are made during a pause, since a separate deployment would take longer.
_FEW = 16
# So many writes take about as long as an event subscription.
_WHILE_SUBSCRIBING = 64


@dataclass(frozen=True)
class Stage:
    """One step of a release: stop triggers, write resources, then start triggers without waiting."""

    writes: list[Resource]
    """What goes into a deployment."""
    stop: set[Key] = field(default_factory=set)
    start: set[Key] = field(default_factory=set)
    direct: list[Resource] = field(default_factory=list)
    """What is written directly, beside the deployment."""
    start_early: set[Key] = field(default_factory=set)
    """Those of `start` that are written directly, and need nothing of the deployment."""
    stops_beside: bool = False
    """Whether the deployment begins without waiting for the stops, since it writes nothing that needs them."""
    subscribe: set[Key] = field(default_factory=set)
    """New event triggers that are subscribed from here on. They start only after the last stage."""


@dataclass(frozen=True)
class Stages:
    drain: Stage
    """It stops the triggers whose runs are waited for. The others run on during that wait."""
    changes: list[Stage]
    """The stages that create and update. If one fails, all are undone."""
    retire: Stage
    """It stops the triggers that end, once the changes are verified."""
    starts: set[Key]
    """The triggers that start after all changes, and after the triggers that they replace have stopped."""
    resend: Stage


def make_stages(plan: Plan, undone_directly: Collection[Key] | None = None) -> Stages:
    """For an undo, `undone_directly` is what was written directly. It goes back the same way, and nothing else does."""
    writes = _changed_resources(plan)
    resends = keyed(change.resource for change in plan.arm_changes_of("resend"))
    stopping = {key for key, change in plan.trigger_changes.items() if change.running_before}
    blocking_writes = {key: _writes_that_need_it_stopped(plan, key, writes) for key in stopping}
    dependents = referrers(
        plan.live.resources.get(key, change.resource) for key, change in plan.trigger_changes.items()
    )

    def with_dependents(keys: Collection[Key]) -> set[Key]:
        return reach(keys, lambda key: dependents[key] if key.type == TRIGGERS else ())

    def restarted(keys: set[Key]) -> set[Key]:
        return {key for key in keys if plan.trigger_changes[key].running_after}

    def with_new_upstream(keys: set[Key]) -> set[Key]:
        """A dependent cannot restart before the new window that it now depends on runs."""
        upstream = reach(keys, lambda key: upstream_of(plan.afterwards[key]) if key in plan.afterwards else ())
        return keys | (upstream & starting)

    starting = plan.trigger_changes.keys() - stopping
    early = with_dependents({key for key in stopping if blocking_writes[key]} | writes.keys()) & stopping
    while replaced := plan.handovers.replaced(first_starts := with_new_upstream(restarted(early))) - early:
        early |= with_dependents(replaced) & stopping
    retiring = {key for key in stopping - early if not plan.trigger_changes[key].running_after}
    deleted = {change.key for change in plan.of("delete")}
    resent = with_dependents(resends.keys())
    late = (with_dependents(retiring | deleted) & stopping) - early
    while_stopped = {key for trigger in early for key in blocking_writes[trigger]}
    drained = with_dependents({each.key for each in drained_triggers(plan)}) & early
    is_undo = undone_directly is not None
    # Only for a trigger that runs again does Azure refuse a direct write that lands late.
    direct = (
        set(undone_directly or ()) if is_undo else direct_triggers(plan, restarted(early) - plan.left_paused, writes)
    )
    if (
        direct
        and not is_undo
        and direct == early == first_starts
        and not drained
        # Two triggers that exchange work must not be written at different times.
        and direct.isdisjoint(plan.handovers.predecessors)
        and len(writes.keys() - while_stopped) > _FEW
    ):
        stages = _stages_with_short_pauses(plan, writes, {key: blocking_writes[key] for key in direct})
    else:
        stages = _stages(plan, writes, while_stopped, early, first_starts)
    stages = [
        _split_off_direct(plan, replace(each, stop=each.stop - drained), direct, while_stopped) for each in stages
    ]
    # A trigger is never written while it runs, so one that is resent starts after its resend.
    waiting = resent & (starting - first_starts)
    last_starts = restarted(late) | (starting - first_starts - waiting)
    around_resend = restarted(resent & stopping) | (first_starts & resends.keys())
    if plan.smoke_tests:
        # The resend then comes before the smoke tests, and all other starts after them.
        last_starts, waiting = last_starts | waiting, set()
    resend = Stage(list(resends.values()), around_resend, around_resend | waiting)
    if not is_undo:
        stages = _with_early_subscriptions(plan, stages, last_starts)
        resend = (
            replace(resend, writes=[], direct=resend.writes) if can_resend_directly(plan, resend.writes) else resend
        )
    return Stages(Stage([], drained), stages, Stage([], late), last_starts, resend)


def _stages(
    plan: Plan, writes: dict[Key, Resource], while_stopped: set[Key], stop: set[Key], start: set[Key]
) -> list[Stage]:
    def stage(keys: Collection[Key], stop: Collection[Key] = (), start: Collection[Key] = ()) -> Stage:
        return Stage([each for key, each in writes.items() if key in keys], set(stop), set(start))

    if not stop or len(writes.keys() - while_stopped) <= _FEW:
        return [stage(writes, stop, start)] if writes else []
    edges = needs(plan.afterwards)
    # Everything that a restarted trigger reaches is written first, so that no run sees half a release.
    upstream_written = {key for key in reach(stop, needs(plan.live.resources)) & writes.keys() if key.type == TRIGGERS}
    needed = reach(while_stopped | start | upstream_written, edges) & writes.keys()
    while_stopped = while_stopped | upstream_written
    others = needed - while_stopped
    # After a drain, one more deployment would only keep its triggers off for longer.
    has_early_stage = len(others) > _FEW and not drained_triggers(plan)
    before = {key for key in others if not reach([key], edges) & while_stopped} if has_early_stage else set()
    stages = [stage(before), stage(needed - before, stop, start), stage(writes.keys() - needed)]
    return [each for each in stages if each.writes or each.stop]


def _stages_with_short_pauses(plan: Plan, writes: dict[Key, Resource], blocking: dict[Key, set[Key]]) -> list[Stage]:
    """Stages a large release whose paused triggers are all written directly. `blocking` is by trigger.

    The first deployment has only writes that wait for no other. A trigger that needs more is stopped after it.
    """
    deployed = writes.keys() - blocking.keys()
    needed = {key: reach([key], plan.dependencies) & deployed for key in blocking}
    if not any(needed.values()):
        return [Stage(list(writes.values()), set(blocking), set(blocking))]
    first, later = {key for key in deployed if deployed.isdisjoint(plan.dependencies(key))}, set[Key]()
    while waiting := {key for key in blocking.keys() - later if not needed[key] <= first}:
        later |= waiting
        first -= {write for key in waiting for write in blocking[key]}
    all_needed = set[Key]().union(*needed.values())
    second = all_needed - first
    if second and all(second.isdisjoint(blocking[key]) for key in later):
        # No trigger must be off for this deployment, so a few other writes come along and save a later round.
        second |= set(sorted(first - all_needed)[: max(_FEW - len(second), 0)])
    stages, left = [], dict(writes)
    for triggers, keys in ((blocking.keys() - later, all_needed & first), (later, second)):
        taken = [left.pop(key) for key in writes if key in triggers or key in keys]
        stages.append(Stage(taken, set(triggers), set(triggers)))
    return [each for each in (*stages, Stage(list(left.values()))) if each.writes]


def _split_off_direct(plan: Plan, stage: Stage, direct: set[Key], while_stopped: set[Key]) -> Stage:
    """Takes the direct writes out of a stage's deployment."""
    writes = keyed(stage.writes)
    direct = direct & writes.keys()
    start_early = {key for key in direct & stage.start if needs_no_other_write(plan, key, writes)}
    needs_no_stop = stage.stop <= direct and while_stopped.isdisjoint(writes.keys() - direct)
    return replace(
        stage,
        writes=[each for key, each in writes.items() if key not in direct],
        direct=[each for key, each in writes.items() if key in direct],
        start_early=start_early,
        stops_beside=needs_no_stop and bool(stage.stop - start_early),
    )


def _with_early_subscriptions(plan: Plan, stages: list[Stage], starts: set[Key]) -> list[Stage]:
    """Keeps some writes of a large release back, to make them while its new event triggers are subscribed."""
    if len(stages) != 1 or stages[0].stop or plan.smoke_tests or plan.successors:
        return stages
    writes = keyed(stages[0].writes)
    created = (starts & writes.keys()) - plan.live.resources.keys() - plan.left_paused
    if not (listening := {key for key in created if runs_on_events(writes[key])}):
        return stages
    needed = {need for key in plan.afterwards for need in plan.dependencies(key)}
    unused = [key for key in writes if key not in needed and key not in listening]
    if len(unused) < _WHILE_SUBSCRIBING:
        return stages
    last = {key: writes.pop(key) for key in unused[-_WHILE_SUBSCRIBING:]}
    return [Stage(list(writes.values()), subscribe=listening), Stage(list(last.values()), start=stages[0].start)]


def _writes_that_need_it_stopped(plan: Plan, key: Key, writes: Collection[Key]) -> set[Key]:
    """Returns the writes during which this trigger must be stopped."""
    change = plan.trigger_changes[key]
    # An edited successor restarts as soon as it is written, and the two must not run side by side.
    successors = plan.edited_triggers.intersection(plan.handovers.retiring.get(key, ()))
    if plan.rules.pauses(change.resource):
        return reach([key], plan.dependencies).intersection(writes) | successors
    if key not in writes and (change.running_after or key in plan.handovers.retiring):
        return successors
    return {key, *pipelines_of(change.resource), *pipelines_of(plan.live.resources[key])}.intersection(writes)


def _changed_resources(plan: Plan) -> dict[Key, Resource]:
    """Returns what to deploy. Dropping a global parameter is a deletion, so it waits for the deployment."""
    writes = keyed(change.resource for change in plan.arm_changes_of("create", "update"))
    if plan.dropped_globals:
        del writes[GLOBALS]
        if any(change.key.type == GLOBAL_PARAMETERS for change in plan.of("create", "update")):
            writes[GLOBALS] = global_set([*plan.afterwards.values(), *plan.dropped_globals])
    return writes
