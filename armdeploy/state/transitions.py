"""Every change to the record, each as a function from one record to the next.

idle --begin--> pending --end--> idle --confirm--> idle, with what was read back
                 |   ^
           give_up   take_over
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from armdeploy.adf.kinds import TRIGGERS
from armdeploy.adf.resources import Key, Resource, Resources, Target, labels_of, parse_label
from armdeploy.core.paths import PropertyPath, format_path
from armdeploy.desired.model import Restoring
from armdeploy.state.drift import drift_of, etag_to_watch
from armdeploy.state.fingerprint_v1 import fingerprint
from armdeploy.state.record import Owner, PendingRelease, Record, ResourceState, Run


@dataclass(frozen=True)
class Intent:
    """What a run sets out to do, as far as the record needs to know."""

    live: Resources
    """The factory before the run, without ignored resources."""
    wanted: Resources
    writes: Mapping[Key, str]
    """For each resource that is written: create, update or resend."""
    stops: Resources
    starts: Resources
    has_backup: bool
    restoring: Restoring | None


@dataclass(frozen=True)
class Observed:
    """The factory at the end of a run."""

    resources: Resources
    running: Collection[Key]
    failed_starts: Collection[Resource] = ()


def begin(record: Record | None, run: Run, owner: Owner, intent: Intent, target: Target) -> Record:
    """Marks a run as pending. Old and intended bodies are both accepted, so that half-applied work is not drift."""
    before = record or Record(factory=target.id)
    resources = {**intent.live, **intent.wanted}
    states = {key: _state_at_start(key, record, intent) for key in resources}
    pending = PendingRelease(
        run=run,
        owner=owner,
        stops=_labels(intent.stops, intent.stops),
        starts=_labels(intent.starts, intent.starts),
        intended={resources[key].label: state.intended for key, state in states.items() if state.intended},
        old_etags={
            resources[key].label: intent.live[key].etag
            for key, action in intent.writes.items()
            if action == "update" and states[key].fingerprint == states[key].intended
        },
        undoable=_undoable(before, run, intent),
    )
    created = {key for key, action in intent.writes.items() if action == "create" and key.type == TRIGGERS}
    return before.changed(
        pending=pending,
        failed_starts=_labels(before.pending_restarts, intent.live),
        never_started=_labels(created | before.new_triggers, intent.wanted),
        entries={resources[key].label: state for key, state in states.items()},
    )


def end(record: Record, observed: Observed, *, deployed: bool) -> Record:
    """Ends the pending run. `deployed` says whether all its changes were written."""
    pending, now = record.pending, observed.resources
    assert pending
    entries, has_written = {}, deployed
    for label, state in record.entries.items():
        if live := now.get(parse_label(label)):
            seen = fingerprint(live, state.secret_paths) if label in pending.intended else None
            has_written |= seen not in (None, state.fingerprint, state.hotfix)
            if seen in state.accepted:
                etag = etag_to_watch(live, state.secret_paths)
                state = state.changed(fingerprint=seen, intended=None, hotfix=None, etag=etag)
            elif state.intended and not state.fingerprint:
                state = state.changed(fingerprint=state.intended, intended=None)
            entries[label] = state.changed(retired=False) if state.retired and live.key in observed.running else state
    has_backup = has_written and pending.undoable != record.undoable
    return record.changed(
        pending=None,
        last=pending.run if deployed else record.last,
        undoable=pending.undoable if has_backup else record.undoable,
        progress=("deployed" if deployed else "half-deployed") if has_backup else record.progress,
        failed_starts=tuple(labels_of(observed.failed_starts)),
        never_started=() if deployed else _labels(map(parse_label, record.never_started), now),
        running=_labels(observed.running, now),
        entries=entries,
    )


def confirm(record: Record, intent: Intent, read_back: Resources) -> Record:
    """Marks an ended run as finished. The bodies that were read back become the accepted ones."""
    entries = dict(record.entries)
    for key in read_back.keys() & intent.wanted.keys():
        wanted = intent.wanted[key]
        entries[wanted.label] = _accepted(read_back[key], wanted.secrets, entries[wanted.label].released)
    for label, state in entries.items() if intent.restoring else ():
        if intent.restoring and parse_label(label) in intent.restoring.hotfixes and state.accepted:
            entries[label] = state.changed(fingerprint=None, intended=None, hotfix=state.accepted[-1], etag=None)
    return record.changed(entries=entries, progress="finished")


def give_up(record: Record) -> Record:
    """Frees the lock and leaves the run pending, for the next run to recover."""
    assert record.pending
    return record.changed(pending=record.pending.changed(owner=None))


def take_over(record: Record, owner: Owner, now: float) -> Record:
    """Gives a pending run to a new owner, who will recover it. If none is pending, a recovery begins."""
    recovery = Run(id="", action="recovery", time=now, by=owner.description, source="")
    return record.changed(pending=(record.pending or PendingRelease(run=recovery, owner=owner)).changed(owner=owner))


def is_deployed(record: Record, live: Resources) -> bool:
    """Whether everything that the pending run set out to write is in the factory."""
    pending = record.pending
    assert pending

    def is_written(label: str) -> bool:
        resource = live.get(parse_label(label))
        if resource is None or (label in pending.old_etags and resource.etag == pending.old_etags[label]):
            return False
        return fingerprint(resource, record.state_of(resource.key).secret_paths) == pending.intended[label]

    return pending.run.action != "recovery" and all(map(is_written, pending.intended))


def _undoable(before: Record, run: Run, intent: Intent) -> tuple[Run, ...]:
    """Returns what a rollback will undo. A release that completes another is rolled back together with it."""
    if run.action != "release" or not intent.has_backup:
        return before.undoable
    only_finishes = before.progress == "deployed" and set(intent.writes.values()) <= {"resend"}
    return (*before.undoable, run) if only_finishes or before.progress == "half-deployed" else (run,)


def _state_at_start(key: Key, record: Record | None, intent: Intent) -> ResourceState:
    old = record.state_of(key) if record else ResourceState()
    live, wanted = intent.live.get(key), intent.wanted.get(key)
    released = old.released or bool(wanted and not (intent.restoring and key in intent.restoring.unreleased))
    paths = {*old.secret_paths, *(wanted.secrets if wanted else ())}
    if live and wanted and key not in intent.writes:
        # It is as armdeploy would write it, whoever did.
        state = _accepted(live, wanted.secrets, released)
    elif live and (record is None or drift_of(live, record) is None):
        state = _accepted(live, paths, released)
    else:
        hotfix = fingerprint(live, paths) if live else None
        state = ResourceState(hotfix=hotfix, released=released, secrets=_texts(paths))
    if wanted and key in intent.writes:
        return state.changed(intended=fingerprint(wanted, paths), etag=None)
    is_retiring = key in intent.stops and key not in intent.starts and not intent.restoring
    return state.changed(retired=True) if not wanted and (old.retired or is_retiring) else state


def _accepted(live: Resource, secret_paths: Collection[PropertyPath], released: bool) -> ResourceState:
    return ResourceState(
        fingerprint=fingerprint(live, secret_paths),
        released=released,
        secrets=_texts(secret_paths),
        etag=etag_to_watch(live, secret_paths),
    )


def _labels(keys: Iterable[Key], resources: Resources) -> tuple[str, ...]:
    return tuple(labels_of(resources[key] for key in keys if key in resources))


def _texts(paths: Iterable[PropertyPath]) -> tuple[str, ...]:
    return tuple(sorted(map(format_path, paths)))
