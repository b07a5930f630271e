"""Makes the plan from the desired factory, the live one and the record."""

from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from armdeploy.adf.expressions import used_global_parameters
from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.adf.resources import DEFAULT_RUNTIME, GLOBALS, Key, Resource, Resources, global_label, report_order
from armdeploy.azure.factory import LiveFactory
from armdeploy.config.rules import Rules
from armdeploy.core.paths import ABSENT, value_at
from armdeploy.core.problems import some_of
from armdeploy.desired.model import Desired
from armdeploy.plan.compare import compare
from armdeploy.plan.model import Change, Kept, Plan
from armdeploy.plan.triggers import plan_trigger_changes
from armdeploy.state.drift import recorded_secrets
from armdeploy.state.record import Record

NO_DELETE = "--no-delete is set"


def make_plan(desired: Desired, live: LiveFactory, record: Record | None) -> Plan:
    """The guards have not seen it yet."""
    ignored = ignored_keys(desired, live.resources)
    wanted = {key: each for key, each in desired.resources.items() if key not in ignored}
    has_globals = GLOBALS not in ignored and (GLOBALS in wanted or desired.merge_globals is not None)
    accounted_for = ignored.union(wanted, [GLOBALS] if has_globals else [])
    scope = desired.restoring.scope if desired.restoring else live.resources.keys()
    orphans = {key: each for key, each in live.resources.items() if key in scope and key not in accounted_for}
    survivors = {key: each for key, each in live.resources.items() if key not in orphans} | wanted
    deletions, kept = sort_orphans(orphans, survivors.values(), desired.rules)
    dropped: list[str] = []
    if has_globals:
        staying = orphans.keys() - {each.key for each in deletions}
        planned = plan_globals(desired, live.resources, [*survivors.values(), *(orphans[key] for key in staying)])
        wanted.pop(GLOBALS, None)
        dropped, kept = planned.dropped, kept + planned.kept
        if desired.restoring and dropped and not planned.resource.properties:
            # The release brought the first ones.
            deletions, dropped = [*deletions, live.resources[GLOBALS]], []
        elif planned.resource.properties or GLOBALS in live.resources:
            wanted[GLOBALS] = planned.resource
    found = [_change(each, live.resources.get(key), record) for key, each in wanted.items()]
    changes = [*filter(None, found), *(Change("delete", each, each) for each in deletions)]
    if desired.restoring:
        changes = [change for change in changes if change.action != "resend"]
    changes.sort(key=lambda change: report_order(change.key))
    plan = Plan(desired, live, record, wanted, changes, dropped, kept, notes=desired.notes)
    return replace(plan, trigger_changes=plan_trigger_changes(plan, ignored))


def ignored_keys(desired: Desired, live: Resources) -> set[Key]:
    """A resource is ignored if its folder on either side says so."""
    return {*desired.ignored, *(key for key, each in live.items() if desired.rules.ignores(each))}


def _change(resource: Resource, live: Resource | None, record: Record | None) -> Change | None:
    if live is None:
        return Change("create", resource)
    comparison = compare(resource, live)
    if comparison.differs:
        return Change("update", resource, live, comparison)
    # A secret that the service never showed may have been removed.
    could_hide = live.kind.drops_secrets and recorded_secrets(live, record)
    removed = any(value_at(resource.properties, path) is ABSENT for path in could_hide or ())
    is_started_runtime = live.running and not live.kind.pausable
    return (
        Change("resend", resource, live, comparison)
        if (comparison.hides or removed) and not is_started_runtime
        else None
    )


def sort_orphans(orphans: Resources, survivors: Iterable[Resource], rules: Rules) -> tuple[list[Resource], list[Kept]]:
    reasons = {key: reason for key, orphan in orphans.items() if (reason := _own_reason(orphan, rules))}
    users: dict[Key, list[str]] = {}
    pending = deque([*_naming_any(survivors, orphans), *(orphans[key] for key in reasons)])
    while pending:
        survivor = pending.popleft()
        for key in survivor.references:
            if key in orphans and key not in reasons:
                if key not in users:
                    pending.append(orphans[key])
                users.setdefault(key, []).append(survivor.label)
    reasons |= {key: f"it is used by {some_of(labels, 3)}" for key, labels in users.items()}
    kept = [Kept(orphans[key].label, reasons[key]) for key in sorted(reasons, key=report_order)]
    return [orphan for key, orphan in orphans.items() if key not in reasons], kept


def _naming_any(resources: Iterable[Resource], keys: Collection[Key]) -> Iterable[Resource]:
    """At least those that refer to one of the keys. For a few plain names, a search is far quicker than a walk."""
    names = [f'"{key.name}"' for key in keys]
    if len(names) > 50 or not all(name.isascii() and name.count('"') == 2 for name in names):
        return resources
    return [each for each in resources if names and (each.parent or any(map(each.text.lower().__contains__, names)))]


def _own_reason(orphan: Resource, rules: Rules) -> str | None:
    if not orphan.kind.deletable or orphan.key == DEFAULT_RUNTIME:
        return "Azure cannot delete it"
    if not rules.delete:
        return NO_DELETE
    if orphan.kind.infrastructure and not rules.allows_for("delete-infrastructure", orphan):
        return f"it is infrastructure; --allow 'delete-infrastructure:{orphan.label}' deletes it"
    return None


@dataclass(frozen=True)
class Globals:
    resource: Resource
    """As it will be, with the live parameters that stay."""
    dropped: list[str] = field(default_factory=list)
    kept: list[Kept] = field(default_factory=list)


def plan_globals(desired: Desired, live: Resources, users: Iterable[Resource]) -> Globals:
    """`users` is all else that the factory will hold."""
    old = live[GLOBALS].properties if GLOBALS in live else {}
    new = desired.merge_globals(old) if desired.merge_globals else desired.resources[GLOBALS].properties
    rules = desired.rules
    new = {name: entry for name, entry in new.items() if not rules.ignores_label(global_label(name))}
    still_there = {name.lower() for name in new}
    gone = [name for name in old if name.lower() not in still_there]
    readers: dict[str, list[str]] = {}
    for user in users if gone else ():
        for name in used_global_parameters(user):
            readers.setdefault(name.lower(), []).append(user.label)
    dropped, kept = [], []
    for name in gone:
        if rules.ignores_label(global_label(name)):
            continue
        if rules.delete and name.lower() not in readers:
            dropped.append(name)
        else:
            reason = f"it is used by {some_of(readers[name.lower()], 3)}" if rules.delete else NO_DELETE
            kept.append(Kept(global_label(name), reason))
    staying = {name: old[name] for name in gone if name not in dropped}
    return Globals(Resource(GLOBAL_PARAMETERS, GLOBALS.name, new | staying), dropped, kept)
