"""Decides what --only and --except take from a plan, and what that brings along."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace

from armdeploy.adf.graph import uses
from armdeploy.adf.resources import Key, Resource, report_order
from armdeploy.plan.model import HeldBack, Plan, Selected


def select(whole: Plan) -> Selected:
    """`whole` is the plan without a selection."""
    selection, live, ignored = (
        whole.rules.selection,
        whole.live.resources,
        whole.scope.ignored_keys(whole.live.resources),
    )
    versions = {
        key: [each for each in (whole.wanted.get(key), live.get(key)) if each]
        for key in (whole.wanted.keys() | live.keys()) - ignored
    }
    taken = {key for key, each in versions.items() if selection.takes(*each)}
    excepted = {key: pattern for key, each in versions.items() if (pattern := selection.excepted_by(*each))}
    brought = _brought_along(whole, taken, set(excepted))
    unselected = frozenset(versions.keys() - taken - brought.keys())
    actions = {key: each.action for key, each in whole.trigger_changes.items() if _is_decision(whole, key)}
    held_back = {
        key: HeldBack(
            versions[key][0].label,
            action,
            f"left out by --except '{excepted[key]}'" if key in excepted else "not selected by --only",
        )
        for key, action in {**actions, **{each.key: each.action for each in whole.changes}}.items()
        if key in unselected
    }
    return Selected(whole, unselected, dict(sorted(held_back.items(), key=lambda item: report_order(item[0]))), brought)


def with_selection(plan: Plan, selected: Selected) -> Plan:
    """`plan` has only the selected changes. A trigger in it still succeeds a stopped one that is held back."""
    of_stopped = (
        each
        for each in selected.whole.successions
        if each.old.trigger.key in selected.unselected
        and each.new.trigger.key not in selected.unselected
        and not plan.runs_before(each.old.trigger.key)
    )
    return replace(plan, selected=selected, successions=[*plan.successions, *of_stopped])


def _is_decision(whole: Plan, key: Key) -> bool:
    """Whether a trigger's state changes for good. A pause and the restart after a failed release are no decisions."""
    return whole.runs_before(key) != whole.runs_afterwards(key)


def _brought_along(whole: Plan, taken: set[Key], excepted: set[Key]) -> dict[Key, str]:
    """Follows what the selected changes need, also through resources that do not change."""
    # Only what a plan without secrets sees too, so that a release brings no more than was approved.
    visible = {each.key: each for each in whole.changes if each.is_visible}
    starting = {key for key, each in whole.trigger_changes.items() if each.action == "start"}
    successors = defaultdict(list)
    for each in whole.moved_work:
        successors[each.old.trigger.key].append(each.new.trigger.key)

    def needs(resource: Resource) -> Iterator[tuple[Key, str]]:
        yield from ((key, f"it takes over a schedule of {resource.label}") for key in successors[resource.key])
        if resource.key in whole.wanted:
            yield from ((key, f"{resource.label} needs it") for key in sorted({*uses(resource), *resource.depends_on}))

    changing = visible.keys() | {key for key in whole.trigger_changes if _is_decision(whole, key)}
    roots = sorted(taken & changing)
    pending = deque((key, "") for key in roots)
    is_writing = any(each.key in taken for each in whole.of("create", "update", "resend"))
    new_tests = (each.key for each in whole.smoke_tests if is_writing and each.key not in whole.live.resources)
    pending += ((key, "it is a smoke test") for key in new_tests)
    seen, brought = set[Key](), {}
    while pending:
        key, reason = pending.popleft()
        if key in seen or key in excepted or not (resource := whole.wanted.get(key) or whole.live.resources.get(key)):
            continue
        seen.add(key)
        is_written = key in visible and key in whole.wanted
        if key not in taken and (is_written or key in starting):
            brought[key] = reason
        pending += needs(resource)
    return {key: brought[key] for key in sorted(brought, key=report_order)}
