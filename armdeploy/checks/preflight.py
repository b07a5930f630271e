"""Guards against a release that Azure's permissions, locks or providers are certain to fail."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from armdeploy.adf.graph import runs_on_events
from armdeploy.adf.kinds import DIAGNOSTIC_SETTINGS, TRIGGERS
from armdeploy.adf.resources import Resource
from armdeploy.azure.monitor import ROLE
from armdeploy.azure.preflight import ManagementLock, Preflight, Scope, event_source, subscription_of
from armdeploy.checks.monitoring import shared_action_groups
from armdeploy.core.problems import Problem, some_of
from armdeploy.plan.model import Plan

_CODE = "preflight"
_DEPLOY = "Microsoft.Resources/deployments/write"
_SUBSCRIBE = "Microsoft.EventGrid/eventSubscriptions/write"
_TO_VERIFY = ("pipelines/createrun/action", "pipelineruns/read")
_ANYWAY = f"To try anyway, pass --allow {_CODE}."


@dataclass
class _Findings:
    locked: list[Problem] = field(default_factory=list)
    unregistered: list[Problem] = field(default_factory=list)
    missing: dict[Scope, list[str]] = field(default_factory=dict)
    """The actions that the caller lacks."""
    unchecked: list[str] = field(default_factory=list)


def preflight(plan: Plan) -> Iterator[Problem]:
    """Refuses only a run that would write. Someone else may release a plan, or a lock may be gone by then."""
    if (azure := plan.live.preflight) and azure.to_write:
        found = _find(plan, azure)
        yield from found.locked
        yield from found.unregistered
        if found.missing:
            yield _not_permitted(found.missing, azure)


def with_preflight_notes(plan: Plan) -> Plan:
    """Adds what was not checked, what a delete lock holds back, and in a preview what would refuse the release."""
    notes = list(_notes(plan, azure)) if (azure := plan.live.preflight) and _has_work(plan) else []
    diagnostics = replace(plan.diagnostics, notes=[*plan.diagnostics.notes, *notes])
    return replace(plan, diagnostics=diagnostics) if notes else plan


def held_by_lock(plan: Plan) -> Problem | None:
    """Returns the problem that takes the place of the deletions, if a lock forbids them."""
    if not (azure := plan.live.preflight) or not plan.arm_changes_of("delete") or _is_lifted(plan):
        return None
    touches_factory = not all(_is_in_group(change.resource) for change in plan.arm_changes_of("delete"))
    locks = [
        lock for lock in _locks(azure) if not lock.is_read_only and (touches_factory or lock.scope != azure.factory)
    ]
    # What is left may still read a dropped global parameter, so that stays too.
    left = [*(change.resource for change in plan.arm_changes_of("delete")), *plan.dropped_globals]
    message = f"Not deleted, because of {some_of(map(_named, locks))}: {some_of((each.label for each in left), 50)}."
    hint = "Remove the lock and run this again. To keep these resources, pass --no-delete."
    return Problem("not-deleted", message, hint) if locks else None


def _notes(plan: Plan, azure: Preflight) -> Iterator[str]:
    found = _find(plan, azure)
    if not azure.to_write and not _is_lifted(plan):
        yield from (f"A release would be refused. {each.message}" for each in (*found.locked, *found.unregistered))
        if _DEPLOY in found.missing.get(azure.group, ()):
            yield "This sign-in cannot release. Permissions are checked for the one that does."
        elif found.missing:
            yield f"A release would be refused. {_not_permitted(found.missing, azure).message}"
    if held := held_by_lock(plan):
        yield f"{held.message} A release does all the rest, and exits with 1."
    yield from shared_action_groups(plan)
    if found.unchecked:
        yield f"Left unchecked, since Azure did not say: {some_of(dict.fromkeys(found.unchecked), 6)}."


def _is_lifted(plan: Plan) -> bool:
    return plan.rules.allows(Problem(_CODE, ""))


def _has_work(plan: Plan) -> bool:
    return bool(plan.changes or plan.trigger_changes)


def _find(plan: Plan, azure: Preflight) -> _Findings:
    found = _Findings()
    written = [change.resource for change in plan.of("create", "update", "resend") if runs_on_events(change.resource)]
    starting = _starting_on_events(plan)
    azure.ask_about(written, starting)
    found.unchecked += [f"the source of {each.label}" for each in (*written, *starting) if not event_source(each)]
    _check_locks(plan, azure, found)
    _check_event_grid(starting, azure, found)
    needs = {
        # Even a release with no changes writes its record.
        azure.group: [_DEPLOY, *dict.fromkeys(_write_actions(plan, in_group=True))],
        azure.factory: list(dict.fromkeys(_factory_actions(plan, starting))),
        **{source: [_SUBSCRIBE] for source in map(event_source, written) if source},
    }
    for scope, actions in needs.items():
        if not actions:
            continue
        if not (permissions := azure.permissions(scope)):
            found.unchecked.append(f"permissions on {scope.description}")
        elif lacking := [action for action in actions if not permissions.allow(action)]:
            found.missing[scope] = lacking
    return found


def _check_locks(plan: Plan, azure: Preflight, found: _Findings) -> None:
    found.unchecked += [f"locks on {scope.description}" for scope in azure.lock_scopes if azure.locks(scope) is None]
    touches_factory = plan.trigger_changes or not all(_is_in_group(change.resource) for change in plan.changes)
    for lock in _locks(azure):
        if lock.is_read_only and (touches_factory or lock.scope != azure.factory):
            message = f"Nothing can be written, because of {_named(lock)}."
            found.locked.append(Problem(_CODE, message, f"Have the lock removed, and run this again. {_ANYWAY}"))


def _check_event_grid(starting: list[Resource], azure: Preflight, found: _Findings) -> None:
    by_subscription = defaultdict(list)
    for trigger in starting:
        if source := event_source(trigger):
            by_subscription[subscription_of(source)].append(trigger.label)
    for subscription, labels in by_subscription.items():
        if (is_registered := azure.has_event_grid(subscription)) is None:
            found.unchecked.append("Event Grid's registration")
        elif not is_registered:
            message = f"{some_of(labels)} cannot start: the subscription {subscription} has not registered Event Grid."
            hint = f"Run `az provider register --namespace Microsoft.EventGrid --subscription {subscription}`."
            found.unregistered.append(Problem(_CODE, message, f"{hint} {_ANYWAY}"))


def _is_in_group(resource: Resource) -> bool:
    """Whether it belongs to the resource group, so that the factory's locks and roles do not reach it."""
    return not resource.kind.in_factory and resource.type != DIAGNOSTIC_SETTINGS


def _write_actions(plan: Plan, *, in_group: bool) -> Iterator[str]:
    deletes = not held_by_lock(plan)
    for change in plan.arm_changes:
        if (deletes or change.action != "delete") and _is_in_group(change.resource) == in_group:
            yield f"{change.resource.kind.arm_type}/{'delete' if change.action == 'delete' else 'write'}"


def _factory_actions(plan: Plan, starting: list[Resource]) -> Iterator[str]:
    yield from _write_actions(plan, in_group=False)
    if plan.smoke_tests:
        yield from (f"Microsoft.DataFactory/factories/{each}" for each in _TO_VERIFY)
    # Microsoft lists no action for starting or stopping a change data capture.
    for key, trigger in plan.shown_trigger_changes.items():
        is_moved = runs_on_events(trigger.resource) and _source_changes(plan, trigger.resource)
        needed = {
            "stop": trigger.running_before,
            "start": trigger.running_after,
            "unsubscribefromevents": trigger.running_before and is_moved,
        }
        verbs = [verb for verb, is_needed in needed.items() if is_needed and key.type == TRIGGERS]
        yield from (f"{trigger.resource.kind.arm_type}/{verb}/action" for verb in verbs)
    for each in starting:
        # One that has run before may still have its subscription.
        if each.key not in plan.live.resources or each.key in plan.new_triggers or _source_changes(plan, each):
            yield f"{each.kind.arm_type}/subscribetoevents/action"


def _starting_on_events(plan: Plan) -> list[Resource]:
    """Lists the event triggers that begin to listen to a source."""
    return [
        change.resource
        for change in plan.shown_trigger_changes.values()
        if change.running_after and runs_on_events(change.resource)
        if not change.running_before or _source_changes(plan, change.resource)
    ]


def _source_changes(plan: Plan, trigger: Resource) -> bool:
    return event_source(plan.live.resources.get(trigger.key, trigger)) != event_source(trigger)


def _locks(azure: Preflight) -> list[ManagementLock]:
    return list(dict.fromkeys(lock for scope in azure.lock_scopes for lock in azure.locks(scope) or ()))


def _named(lock: ManagementLock) -> str:
    return f"the {'read-only' if lock.is_read_only else 'delete'} lock '{lock.name}' on {lock.scope.description}"


def _not_permitted(missing: dict[Scope, list[str]], azure: Preflight) -> Problem:
    lacks = [f"On {scope.description}, this sign-in lacks {', '.join(each)}." for scope, each in missing.items()]
    roles = (
        f"{ROLE} on the resource group"
        if action.startswith("Microsoft.Insights/")
        else "Data Factory Contributor on the resource group"
        if scope in (azure.group, azure.factory)
        else "EventGrid EventSubscription Contributor on the event source"
        for scope, actions in missing.items()
        for action in actions
    )
    hint = f"Give it {' and '.join(dict.fromkeys(roles))}. A new role can take some minutes to apply. {_ANYWAY}"
    return Problem(_CODE, " ".join(lacks), hint)
