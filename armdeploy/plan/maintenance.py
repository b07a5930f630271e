"""Plans `pause` and `resume`, and decides which triggers join a pause during a release."""

from collections.abc import Collection, Iterable, Sequence

from armdeploy.adf.graph import reach, referrers, upstream_of
from armdeploy.adf.resources import Key, Resource, Target, labels_of, parse_label, report_order
from armdeploy.azure.factory import LiveFactory
from armdeploy.config.rules import Rules, any_matches, matches
from armdeploy.core.problems import Problem, some_of
from armdeploy.core.similarity import did_you_mean
from armdeploy.desired.model import DesiredState, Diagnostics, Maintenance, Restoring, Revision, Scope
from armdeploy.plan.model import Past, Plan, TriggerChange
from armdeploy.state.record import Record


def is_named(trigger: Resource, patterns: Sequence[str]) -> bool:
    return any(matches(each, trigger.name) for each in patterns) or any_matches(
        (each for each in patterns if "/" in each), trigger
    )


def plan_maintenance(
    maintenance: Maintenance,
    environment: str,
    target: Target,
    rules: Rules,
    live: LiveFactory,
    record: Record | None,
    past: Past,
) -> Plan:
    """Returns a plan that changes no resource."""
    triggers = {key: each for key, each in live.resources.items() if each.kind.pausable}
    if maintenance.action == "resume":
        changes = {key: TriggerChange(triggers[key], False, True, "it is paused") for key in live.paused}
        diagnostics, joining = Diagnostics(), frozenset[Key]()
    else:
        changes = _stops(triggers, maintenance.patterns, rules, live.paused)
        diagnostics = _about_patterns(triggers, maintenance.patterns, rules)
        # `recover` would otherwise start these during the pause.
        left_off = (triggers[key] for key in triggers.keys() & (record.pending_restarts if record else ()))
        joining = frozenset(changes).union(each.key for each in left_off if is_named(each, maintenance.patterns))
    restoring = Restoring(frozenset(), frozenset(), {}, {})
    desired = DesiredState(environment, target, Revision(""), {}, restoring=restoring, maintenance=maintenance)
    in_order = {key: changes[key] for key in sorted(changes, key=report_order)}
    return Plan(
        desired, Scope(rules), diagnostics, live, record, {}, [], trigger_changes=in_order, past=past, joining=joining
    )


def _stops(
    triggers: dict[Key, Resource], patterns: Sequence[str], rules: Rules, paused: frozenset[Key]
) -> dict[Key, TriggerChange]:
    running = {key: each for key, each in triggers.items() if each.running and not rules.ignores(each)}
    named = {key for key, each in running.items() if is_named(each, patterns)}
    # A window that depends on a stopped one would wait for it, and Azure may refuse that stop.
    stopping = reach(named, referrers(running.values()).__getitem__) - paused
    reasons = {True: "it is paused until `resume`", False: "it depends on a window that is paused"}
    return {key: TriggerChange(running[key], True, False, reasons[key in named]) for key in stopping}


def _about_patterns(triggers: dict[Key, Resource], patterns: Sequence[str], rules: Rules) -> Diagnostics:
    managed, problems = [each for each in triggers.values() if not rules.ignores(each)], []
    for pattern in patterns:
        if pattern != "*" and not any(is_named(each, [pattern]) for each in managed):
            is_ignored = any(is_named(each, [pattern]) for each in triggers.values())
            hint = f"{did_you_mean(pattern, [each.name for each in managed])}A pattern matches a trigger's name."
            hint = "armdeploy leaves what is under `ignore` alone. Stop it by hand." if is_ignored else hint
            problems.append(Problem("selection", f"'{pattern}' matches no trigger that armdeploy manages.", hint))
    left = labels_of(
        each for each in triggers.values() if each.running and rules.ignores(each) and is_named(each, patterns)
    )
    return Diagnostics(
        problems, notes=[f"These are under `ignore`, and keep running: {some_of(left, 20)}."] * bool(left)
    )


def joining_the_pause(plan: Plan) -> frozenset[Key]:
    """Returns the triggers that would start or restart, and that wait for `resume` with the paused ones."""
    pause, paused = plan.record and plan.record.pause, plan.live.paused
    if not pause:
        return frozenset()
    due = {key: each for key, each in plan.trigger_changes.items() if each.running_after and key not in paused}
    written = {each.key for each in plan.of("create", "update")}
    successors = {each.new.trigger.key for each in plan.moved_work if each.old.trigger.key in paused}
    successors |= {new for new, old in plan.desired.published_keys.items() if old in paused}
    former = set(map(parse_label, (*pause.triggers, *pause.former)))
    first = {
        key
        for key, each in due.items()
        if (key in successors and (key in written or not each.running_before))
        or (not each.running_before and (key in former or is_named(each.resource, pause.patterns)))
        or upstream_of(each.resource) & paused
    }
    return frozenset(reach(first, referrers(each.resource for each in due.values()).__getitem__))


def joined_so_far(joining: Collection[Key], written: Collection[Key], triggers: Iterable[Resource]) -> set[Key]:
    """Returns which of the joining triggers wait for `resume` after a run that was cut short.

    One that has its new body may do a paused trigger's work, so it must not start again.
    """
    dependents = referrers(each for each in triggers if each.key in joining)
    return reach((key for key in joining if key in written), dependents.__getitem__)
