"""Every change to the record, each as a function from one record to the next.

idle --begin--> pending --end--> idle
                 |   ^
           give_up   take_over
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from armdeploy.adf.kinds import GLOBAL_PARAMETERS, PIPELINES, TRIGGERS
from armdeploy.adf.normalization import CREDENTIAL_PATH, encrypted_credential
from armdeploy.adf.resources import Key, Resource, Resources, is_monitoring, labels_of, parse_label
from armdeploy.azure.factory import LiveFactory
from armdeploy.core.jsonvalues import ABSENT, Json
from armdeploy.core.paths import PropertyPath, format_path, parse_path, value_at
from armdeploy.desired.model import Restoring
from armdeploy.state.drift import (
    drift_of,
    etag_to_watch,
    fingerprint_for,
    fingerprint_without,
    is_as_intended,
    is_unchanged,
)
from armdeploy.state.fingerprint_v2 import fingerprint, loose_fingerprint, schedule_fingerprint
from armdeploy.state.history import with_outcome
from armdeploy.state.record import (
    Outcome,
    Owner,
    Pause,
    PendingRelease,
    Record,
    RemovedTrigger,
    ResourceState,
    Run,
    SmokeRun,
    Spelling,
)
from armdeploy.state.runs import deferral_hash, dropped_by, still_deferred, with_dropped
from armdeploy.state.spelling import as_sent
from armdeploy.state.triggers import removed_triggers

# For one resource. A patch with wildcards must not fill the record.
_MOST_ENVIRONMENT_VALUES = 50
_INHERITED_KEPT = 10


@dataclass(frozen=True)
class Intent:
    """What a run sets out to do, as far as the record needs to know."""

    live: LiveFactory
    has_record: bool
    """Without a record, the factory is accepted as it is."""
    ignored: Collection[Key]
    wanted: Resources
    writes: Mapping[Key, str]
    """For each resource that is written: create, update or resend."""
    deletes: Collection[Key]
    stops: Resources
    starts: Resources
    stopped_by_hand: Collection[Key]
    successors: Mapping[Key, Sequence[Resource]]
    """For each trigger that leaves, the triggers that replace it."""
    handovers: Mapping[Key, Collection[Key]]
    """For each running trigger that gives up work in this run, the triggers that take it."""
    once: Mapping[Key, Collection[PropertyPath]]
    restoring: Restoring | None
    inherited: Collection[Key] = ()
    """The resources that keep a value from dev."""
    environment_values: Mapping[Key, Collection[PropertyPath]] = field(default_factory=dict)
    """The paths that a parameter or a patch sets."""
    joining: Collection[Key] = ()
    """The triggers that are paused afterwards, and not before."""
    pause_patterns: Sequence[str] = ()
    verifies: bool = False
    dropped_references: Mapping[str, Collection[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Written:
    """A resource that a run wrote and read back."""

    sent: Resource
    seen: Resource
    spelling: Spelling
    secret_sources: dict[str, Json]
    is_hotfix: bool = False
    """Whether it was put back as someone had edited it."""


@dataclass(frozen=True)
class Observed:
    """The factory at the end of a run."""

    resources: Resources
    running: Collection[Key]
    failed_starts: Collection[Resource] = ()
    written: Mapping[Key, Written] = field(default_factory=dict)
    unseen: Collection[Key] = ()
    """Resources that may have been written, and that could not be read afterwards."""
    never_started: Collection[Key] = ()
    """New triggers that did not start, so that the ones that they replace run on."""
    deferred: Collection[Resource] = ()
    joined: Collection[Key] = ()
    """Triggers that are paused from now on, even if the run did not get to its end."""
    time: float = 0


def begin(record: Record, run: Run, owner: Owner, intent: Intent) -> Record:
    """Marks a run as pending. Old and intended bodies are both accepted, so that half-applied work is not drift."""
    live = intent.live.resources
    resources = {**live, **intent.wanted}
    found = {key: _state_at_start(key, record, run, intent) for key in resources}
    found |= {key: _with_ownership(key, state, intent) for key, state in found.items() if state and is_monitoring(key)}
    states = {key: state for key, state in found.items() if state}
    # What someone deleted stays known, unless a release no longer wants it.
    missing = {
        label: state
        for label, state in record.entries.items()
        if (key := parse_label(label)) not in resources and (intent.restoring or key in intent.ignored)
    }
    changing = [key for key, action in intent.writes.items() if action != "resend"]
    pending = PendingRelease(
        run=run,
        owner=owner,
        stops=_labels(intent.stops, intent.stops),
        starts=_labels(intent.starts, intent.starts),
        successors={live[key].label: _labels(news, resources) for key, news in intent.handovers.items()},
        writes=_labels(changing, resources),
        deletes=_labels(intent.deletes, live),
        old_etags={
            resources[key].label: live[key].etag
            for key in changing
            if key in live and is_as_intended(live[key], states[key], record)
        },
        joining=_labels(intent.joining, resources),
        pause_patterns=tuple(intent.pause_patterns),
        verifies=intent.verifies,
    )
    created = {key for key, action in intent.writes.items() if action == "create" and key.type == TRIGGERS}
    still_new = {key for key in map(parse_label, record.never_started) if key in intent.ignored}
    return record.changed(
        created=intent.live.created,
        pending=pending,
        # From here on, what `resume` does not get to start is an ordinary trigger that was left off.
        failed_starts=_labels(record.pending_restarts.union(intent.starts if run.action == "resume" else ()), live),
        pause=_holding(record.pause, intent.live.paused, live) if record.pause and run.action != "resume" else None,
        deferred=still_deferred(record, live, intent.wanted),
        dropped_references=with_dropped(record, intent.live, intent.dropped_references),
        never_started=_labels(still_new | ((created | record.new_triggers) & intent.wanted.keys()), resources),
        running=_labels((key for key, each in live.items() if each.kind.pausable and each.running), live),
        stopped_by_hand=_labels(_kept_off(record, intent), resources),
        removed_triggers=removed_triggers(intent.live, record) | dict(_being_removed(record, intent)),
        rolled_back=record.rolled_back | dict(_being_rolled_back(record, intent)),
        entries=missing | {resources[key].label: state for key, state in states.items()},
    )


def end(record: Record, observed: Observed, outcome: Outcome) -> Record:
    pending, now = record.pending, observed.resources
    assert pending
    is_deployed = outcome in ("done", "incomplete")
    is_release = is_deployed and not pending.run.is_maintenance
    # Secrets are resent only after everything is deployed, and before the smoke tests.
    reached = set(map(parse_label, record.entries if is_deployed or pending.verifies else pending.writes))
    deletes = set(map(parse_label, pending.deletes))
    found = {
        label: _state_at_end(key, state if key in reached else state.changed(intended=None), record, observed)
        for label, state in record.entries.items()
        if (key := parse_label(label)) in now or key not in deletes
    }
    entries = {label: state for label, state in found.items() if state}
    if is_deployed and pending.run.action == "release":
        taken = (label for label in pending.writes if label in entries and is_monitoring(parse_label(label)))
        entries |= {label: entries[label].changed(deletable=True) for label in taken}
    pause = _pause_at_end(record, observed, is_deployed)
    running = {*observed.running, *map(parse_label, pause.triggers if pause else ())}
    is_unverified = is_release and pending.verifies
    is_settled = is_release and not is_unverified
    never_started = {*observed.never_started, *(() if is_settled else map(parse_label, record.never_started))}
    failed_starts = set(map(parse_label, record.failed_starts if pending.run.is_maintenance else ())) - running
    run = pending.run.changed(unverified=True) if is_unverified else pending.run
    history = tuple(each.changed(run=run) if each.run.id == run.id else each for each in record.history)
    deferred = record.deferred | {each.label: deferral_hash(each) for each in observed.deferred}
    off = set(map(parse_label, record.running)) - running - set(map(parse_label, pending.stops))
    ended = with_outcome(record.changed(history=history), outcome).changed(
        pending=None,
        last=run if is_release else record.last,
        half_deployed=(outcome == "failed" and not run.is_maintenance) or (record.half_deployed and not is_release),
        failed_starts=tuple(sorted({*labels_of(observed.failed_starts), *_labels(failed_starts, now)})),
        pause=pause,
        deferred={label: seen for label, seen in deferred.items() if parse_label(label) in now},
        dropped_references=dropped_by(record, observed.time, now),
        never_started=_labels(never_started - running, now),
        running=_labels(running, now),
        stopped_by_hand=_labels((off | set(map(parse_label, record.stopped_by_hand))) - running, now),
        rolled_back={} if is_release and run.action == "release" and not run.selection else record.rolled_back,
        added_keys=tuple(sorted({*record.added_keys, *_added_keys(observed.written.values())})),
        entries=entries,
    )
    removed = {
        label: each
        for label, each in record.removed_triggers.items()
        if (key := parse_label(label)) not in now or (key in ended.new_triggers and key not in running)
    }
    # One that returned and stays off is still one that a person stopped.
    back = [label for label, each in record.removed_triggers.items() if not each.running and label not in removed]
    by_hand = set(map(parse_label, (*ended.stopped_by_hand, *back))) - running
    return ended.changed(removed_triggers=removed, stopped_by_hand=_labels(by_hand, now))


def with_smoke_run(record: Record, smoke_run: SmokeRun) -> Record:
    assert record.pending
    return record.changed(pending=record.pending.changed(smoke_run=smoke_run))


def verified(record: Record) -> Record:
    assert record.pending
    return record.changed(pending=record.pending.changed(verifies=False, smoke_run=None))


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
        return is_as_intended(resource, record.state_of(resource.key), record)

    return pending.run.action != "recovery" and all(map(is_written, pending.writes))


def has_written(record: Record, live: Resources) -> bool:
    """Whether the pending run may have changed or deleted anything."""
    assert record.pending
    written, deleted = (set(map(parse_label, labels)) for labels in (record.pending.writes, record.pending.deletes))
    is_changed = (not _is_as_before(live[key], record.state_of(key)) for key in written & live.keys())
    return any(is_changed) or not deleted <= live.keys()


def was_inherited(record: Record, live: Resource) -> bool:
    """Whether a global parameter has a value that a release took from dev."""
    return loose_fingerprint(live, (), ()) in record.state_of(live.key).inherited


def _pause_at_end(record: Record, observed: Observed, is_deployed: bool) -> Pause | None:
    """A trigger stays paused for as long as the runs leave it "running", as a plan sees a paused one."""
    pending, pause = record.pending, record.pause
    assert pending
    joining = set(map(parse_label, pending.joining if is_deployed and not pending.verifies else ()))
    joining.update(observed.joined)
    if pending.run.action == "pause" and is_deployed:
        pause = pause or Pause(run=pending.run, patterns=())
        pause = pause.changed(patterns=tuple(dict.fromkeys((*pause.patterns, *pending.pause_patterns))))
    else:
        joining.intersection_update(observed.running)
    if pause is None:
        return None
    staying = set(map(parse_label, pause.triggers)).intersection(observed.running)
    return _holding(pause, staying | joining, observed.resources)


def _holding(pause: Pause, keys: Iterable[Key], resources: Resources) -> Pause:
    triggers = _labels(keys, resources)
    return pause.changed(triggers=triggers, former=tuple(sorted({*pause.former, *pause.triggers} - set(triggers))))


def _state_at_start(key: Key, record: Record, run: Run, intent: Intent) -> ResourceState | None:
    old, live, wanted = record.state_of(key), intent.live.resources.get(key), intent.wanted.get(key)
    is_untouched = key in intent.ignored or (intent.restoring and not wanted and key not in intent.deletes)
    if is_untouched and intent.has_record:
        return record.by_key.get(key)
    paths = {*old.secret_paths, *(wanted.secrets if wanted else ())}
    is_ours = live is not None and intent.has_record and drift_of(live, record) is None
    state = old.changed(
        version=2,
        released=old.released or bool(wanted and not (intent.restoring and key in intent.restoring.unreleased)),
        own_secrets=old.own_secrets and is_ours,
        retired=False,
        successors=(),
        once=old.once if intent.restoring else _texts(intent.once.get(key, ())),
        apart_from_once=None,
        environment_values=_environment_values(old, intent.environment_values.get(key, ()), live, wanted),
        created_by=(run.number or 0) if key.type == PIPELINES and not (live or old.released) else old.created_by,
    )
    if wanted and key.type == GLOBAL_PARAMETERS and key in intent.inherited:
        # Earlier values count too, as a rollback or a failed release may leave one of them.
        newest = loose_fingerprint(wanted, (), ())
        state = state.changed(inherited=tuple(dict.fromkeys((newest, *old.inherited)))[:_INHERITED_KEPT])
    if live and wanted and key not in intent.writes:
        # It is as armdeploy would write it, whoever did.
        state = _accepted(state, live, wanted.secrets)
    elif live and (is_ours or not intent.has_record):
        state = _accepted(state, live, paths)
    else:
        # The fingerprint of a missing resource says that it was there, and how.
        before, hotfix = (None, fingerprint(live)) if live else (old.fingerprint, None)
        state = state.changed(fingerprint=before, intended=None, hotfix=hotfix, secrets=_texts(paths), etag=None)
        if hotfix and old.version == 2 and (released := record.released_state(key).fingerprint):
            state = state.changed(before_hotfix=(hotfix, released))
    if wanted and key in intent.writes:
        return state.changed(intended=loose_fingerprint(wanted, paths, record.added_keys))
    if wanted or key.type != TRIGGERS:
        return state
    # If its deletion fails, it must not pass for one that this factory keeps stopped.
    is_retiring = key in intent.stops and key not in intent.starts and (not intent.restoring or key in intent.deletes)
    successors = old.successors if intent.restoring else tuple(labels_of(intent.successors.get(key, ())))
    return state.changed(retired=old.retired or is_retiring, successors=successors)


def _environment_values(
    old: ResourceState, now_set: Iterable[PropertyPath], *bodies: Resource | None
) -> tuple[str, ...]:
    """An earlier path stays while it has a value, since a rollback may bring the group's value back."""
    earlier = map(parse_path, old.environment_values)
    kept = (path for path in earlier if any(each and value_at(each.properties, path) is not ABSENT for each in bodies))
    return _texts({*filter(None, now_set), *kept})[:_MOST_ENVIRONMENT_VALUES]


def _with_ownership(key: Key, state: ResourceState, intent: Intent) -> ResourceState | None:
    """Notes whether armdeploy may delete a monitoring resource. One that is overwritten counts only at the end."""
    wanted, restoring = intent.wanted.get(key), intent.restoring
    if key in intent.ignored:
        # A first release accepts the factory as it is, but not what stands beside it.
        return state if intent.has_record else None
    if wanted is None:
        # What is someone else's, and no longer wanted, is forgotten.
        return state if state.deletable or restoring else None
    deletable = key not in restoring.unreleased if restoring else state.deletable or intent.writes.get(key) == "create"
    return state.changed(deletable=deletable, api_version=intent.live.resources.get(key, wanted).api_version)


def _state_at_end(key: Key, state: ResourceState, record: Record, observed: Observed) -> ResourceState | None:
    live = observed.resources.get(key)
    if written := observed.written.get(key):
        # A value that was accepted as spelling stays so, though a rollback sends Azure's form of it.
        accepted = {path: pair for path, pair in state.spelling.items() if pair[0].startswith("#")}
        state = _accepted(state, written.seen, written.sent.secrets).changed(
            spelling=accepted | written.spelling,
            secret_sources=written.secret_sources,
            # A pointer that was sent leads to a secret that someone else entered.
            own_secrets=not encrypted_credential(written.sent),
        )
        if written.is_hotfix:
            state = state.changed(fingerprint=None, hotfix=state.fingerprint, etag=None)
    elif key in observed.unseen:
        return state
    elif live is None:
        return state.changed(intended=None) if state.fingerprint and state.released else None
    elif state.intended and _is_as_before(live, state):
        state = state.changed(intended=None)
    elif is_as_intended(live, state, record):
        # Written by a run that died, so where its secrets came from is not known.
        state = _accepted(state, live, state.secret_paths).changed(own_secrets=bool(state.secrets), secret_sources={})
    is_newly_running = key in observed.running and (state.retired or not state.has_run)
    return state.changed(retired=False, has_run=True) if is_newly_running else state


def _is_as_before(live: Resource, state: ResourceState) -> bool:
    return is_unchanged(live, state) or state.hotfix == fingerprint_for(state, live)


def _accepted(state: ResourceState, live: Resource, secret_paths: Collection[PropertyPath]) -> ResourceState:
    return state.changed(
        version=2,
        fingerprint=fingerprint_for(state, live) if state.version == 2 else fingerprint(live),
        api_version=live.api_version,
        intended=None,
        hotfix=None,
        secrets=_texts(secret_paths),
        etag=etag_to_watch(live, secret_paths),
        apart_from_once=fingerprint_without(live, state.once) if state.once else None,
        apart_from_credential=fingerprint_without(live, [format_path(CREDENTIAL_PATH)])
        if encrypted_credential(live)
        else None,
        schedule=schedule_fingerprint(live, secret_paths) if live.type == TRIGGERS else None,
    )


def _kept_off(record: Record, intent: Intent) -> set[Key]:
    """Returns the released triggers that a person stopped, and those that a rollback puts in their place."""
    keys = {key for key in intent.stopped_by_hand if record.state_of(key).released}
    return keys | {new.key for key in keys if intent.restoring for new in intent.successors.get(key, ())}


def _being_removed(record: Record, intent: Intent) -> Iterable[tuple[str, RemovedTrigger]]:
    """Yields the triggers that the run deletes or retires. What a rollback removes is new if it returns."""
    pending = record.pending_restarts
    for key in {*intent.deletes, *(intent.stops.keys() - intent.starts.keys() - intent.wanted.keys())}:
        trigger = intent.live.resources[key]
        was_running = (trigger.running or key in pending) and not intent.restoring
        if key.type == TRIGGERS and (was_running or key in intent.stopped_by_hand):
            schedule = schedule_fingerprint(trigger, record.state_of(key).secret_paths)
            successors = tuple(labels_of(intent.successors.get(key, ())))
            removed = RemovedTrigger(
                time=intent.live.time, schedule=schedule, running=was_running, successors=successors
            )
            yield trigger.label, removed


def _being_rolled_back(record: Record, intent: Intent) -> Iterable[tuple[str, str | None]]:
    for key in (*intent.writes, *intent.deletes) if intent.restoring else ():
        if (live := intent.live.resources.get(key)) is None:
            yield intent.wanted[key].label, None
        else:
            state = record.state_of(key)
            yield live.label, loose_fingerprint(as_sent(live, state.spelling), state.secret_paths, record.added_keys)


def _added_keys(written: Iterable[Written]) -> set[str]:
    paths = {path for each in written for path, (sent, _) in each.spelling.items() if not sent}
    return {str(parse_path(path)[-1]) for path in paths}


def _labels(keys: Iterable[Key], resources: Resources) -> tuple[str, ...]:
    return tuple(labels_of(resources[key] for key in keys if key in resources))


def _texts(paths: Iterable[PropertyPath]) -> tuple[str, ...]:
    return tuple(sorted(map(format_path, paths)))
