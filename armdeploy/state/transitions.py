"""How the record changes when a run begins and ends."""

import secrets
from collections.abc import Collection, Iterable

from armdeploy.adf.kinds import TRIGGERS
from armdeploy.adf.resources import GLOBALS, Key, Resource, Resources, parse_label, tracked
from armdeploy.core.paths import PropertyPath, format_path
from armdeploy.plan.model import Plan
from armdeploy.plan.planner import ignored_keys
from armdeploy.plan.triggers import pending_restarts, unborn
from armdeploy.state.drift import drift_of, telling_etag
from armdeploy.state.fingerprint_v1 import fingerprint
from armdeploy.state.record import Owner, PendingRelease, Record, ResourceState, Run


def new_run(plan: Plan, owner: Owner) -> Run:
    revision = plan.desired.revision
    return Run(
        id=secrets.token_hex(6),
        action="rollback" if plan.desired.restoring else "release",
        time=plan.live.time,
        by=owner.description,
        source=revision.description,
        commit=revision.commit,
        commit_time=revision.commit_time,
        partial=bool(plan.desired.restoring and plan.desired.restoring.partial),
    )


def needs_backup(plan: Plan) -> bool:
    """Starting what an earlier release left off is part of that release."""
    left_off = pending_restarts(plan.record)
    moves_state = any(move.action != "pause" and key not in left_off for key, move in plan.trigger_changes.items())
    return moves_state or bool(plan.of("create", "update", "delete"))


def opening(plan: Plan, run: Run, owner: Owner) -> Record:
    """Accepts both the old and the intended form of each resource, so that half-applied work is not drift."""
    before = plan.record or Record(factory=plan.desired.target.id)
    entries, intended = _entries(plan)
    trigger_changes = plan.trigger_changes.values()
    created = [change.resource for change in plan.of("create") if change.key.type == TRIGGERS]
    underway = PendingRelease(
        run=run,
        owner=owner,
        stops=_labels(move.resource for move in trigger_changes if move.running_before),
        starts=_labels(move.resource for move in trigger_changes if move.running_after),
        intended=intended,
        old_etags={
            part.label: part.etag
            for change in plan.of("update")
            for part in change.overwritten
            if part.label in intended and entries[part.label].known[:-1] == (intended[part.label],)
        },
        undoable=_undoable(before, run, plan) if needs_backup(plan) else before.undoable,
    )
    return before.changed(
        underway=underway,
        left_off=_labels(plan.live.resources[key] for key in pending_restarts(before) if key in plan.live.resources),
        unborn=_labels([*created, *(plan.wanted[key] for key in unborn(before) & plan.wanted.keys())]),
        entries=entries,
    )


def closing(
    claim: Record, now: Resources, left_off: Iterable[Resource], running: Collection[Key], *, deployed: bool
) -> Record:
    """`now` is the factory as last seen."""
    underway = claim.underway
    assert underway
    parts = tracked(now.values())
    entries, has_written = {}, deployed
    for label, entry in claim.entries.items():
        if part := parts.get(parse_label(label)):
            seen = fingerprint(part, entry.secret_paths) if label in underway.intended else None
            has_written |= seen is not None and seen not in (*entry.known[:-1], entry.foreign)
            if seen in entry.known:
                narrowed = {"known": (seen,), "foreign": None, "etag": telling_etag(part, entry.secret_paths)}
                entry = entry.model_copy(update=narrowed)
            is_back = entry.retired and part.key in running
            entries[label] = entry.model_copy(update={"retired": False}) if is_back else entry
    has_backup = has_written and underway.undoable != claim.undoable
    return claim.changed(
        underway=None,
        last=underway.run if deployed else claim.last,
        undoable=underway.undoable if has_backup else claim.undoable,
        progress=("deployed" if deployed else "half-deployed") if has_backup else claim.progress,
        left_off=_labels(left_off),
        unborn=() if deployed else tuple(label for label in claim.unborn if parse_label(label) in now),
        running=_labels(now[key] for key in running if key in now),
        entries=entries,
    )


def finished(record: Record, plan: Plan, seen: Resources) -> Record:
    """Takes the entries of what we wrote from what we read back, and so forgets secrets that are gone."""
    entries = dict(record.entries)
    parts = tracked(seen.values())
    for key, part in _own_parts(plan, (plan.wanted[key] for key in seen if key in plan.wanted)).items():
        if key in parts:
            entries[part.label] = _accepted(parts[key], set(part.secrets), entries[part.label].released)
    hotfixes = plan.desired.restoring.hotfixes if plan.desired.restoring else frozenset()
    for label, entry in entries.items() if hotfixes else ():
        if parse_label(label) in hotfixes and entry.known:
            entries[label] = entry.model_copy(update={"known": (), "foreign": entry.known[-1], "etag": None})
    return record.changed(entries=entries, progress="finished")


def _undoable(before: Record, run: Run, plan: Plan) -> tuple[Run, ...]:
    """A release that completes another is rolled back together with it, never to a state that nobody published."""
    if run.action != "release":
        return before.undoable
    written = [change for change in plan.of("create", "update") if not (change.key == GLOBALS and plan.dropped_globals)]
    is_retry = before.progress == "deployed" and not written
    return (*before.undoable, run) if is_retry or before.progress == "half-deployed" else (run,)


def _entries(plan: Plan) -> tuple[dict[str, ResourceState], dict[str, str]]:
    ignored = ignored_keys(plan.desired, plan.live.resources)
    live = tracked(each for key, each in plan.live.resources.items() if key not in ignored)
    wanted = _own_parts(plan, plan.wanted.values())
    written = _own_parts(plan, (change.resource for change in plan.of("create", "update", "resend")))
    not_ours = plan.desired.restoring.not_ours if plan.desired.restoring else ()
    entries, intended = {}, {}
    for key, part in {**live, **wanted}.items():
        old = plan.record.by_key.get(key, ResourceState()) if plan.record else ResourceState()
        released = old.released or (key in wanted and key not in not_ours)
        paths = {*old.secret_paths, *part.secrets}
        if key in wanted and key in live and key not in written:
            # It is as we would write it, whoever did.
            entry = _accepted(live[key], set(part.secrets), released)
        elif key not in live:
            entry = ResourceState(released=released, secrets=_paths(paths))
        elif plan.record is None or drift_of(live[key], plan.record) is None:
            entry = _accepted(live[key], paths, released)
        else:
            entry = ResourceState(foreign=fingerprint(live[key], paths), released=released, secrets=_paths(paths))
        if key in written:
            intended[part.label] = fingerprint(part, paths)
            entry = entry.model_copy(update={"known": (*entry.known, intended[part.label]), "etag": None})
        if key not in wanted and (
            old.retired or (key in plan.trigger_changes and plan.trigger_changes[key].action == "stop")
        ):
            entry = entry.model_copy(update={"retired": old.retired or not plan.desired.restoring})
        entries[part.label] = entry
    return entries, intended


def _own_parts(plan: Plan, resources: Iterable[Resource]) -> dict[Key, Resource]:
    """Without the live global parameters that are only carried along."""
    ours = tracked(plan.desired.resources.values())
    return {
        key: part for key, part in tracked(resources).items() if key in ours and not plan.desired.rules.ignores(part)
    }


def _accepted(live: Resource, secret_paths: set[PropertyPath], released: bool) -> ResourceState:
    return ResourceState(
        known=(fingerprint(live, secret_paths),),
        released=released,
        secrets=_paths(secret_paths),
        etag=telling_etag(live, secret_paths),
    )


def _labels(resources: Iterable[Resource]) -> tuple[str, ...]:
    return tuple(sorted({resource.label for resource in resources}))


def _paths(paths: Iterable[PropertyPath]) -> tuple[str, ...]:
    return tuple(sorted(map(format_path, paths)))
