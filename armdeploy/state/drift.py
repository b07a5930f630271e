"""Compares the live factory with what the last release left."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import Literal

from armdeploy.adf.normalization import hides_secret
from armdeploy.adf.resources import Key, Resource, Resources, Target, parse_label, report_order
from armdeploy.config.rules import Rules
from armdeploy.core.paths import PropertyPath, blanked, parse_path
from armdeploy.state import fingerprint_v1
from armdeploy.state.fingerprint_v2 import fingerprint, loose_fingerprint
from armdeploy.state.record import Record, ResourceState, StateSnapshot


@dataclass(frozen=True)
class Status:
    """How a factory differs from its last release."""

    target: Target
    snapshot: StateSnapshot
    drift: dict[str, str]
    """For each resource's label: added, changed or deleted."""
    triggers_off: dict[str, str]
    """For each trigger that should be firing and is not, the reason."""
    subscriptions_checked: bool
    is_locked: bool = False
    """Whether a run is pending and may still be alive."""
    paused: tuple[str, ...] = ()
    """The triggers that `resume` will start."""
    live: Resources = field(default_factory=dict, repr=False, compare=False)
    """The live resources, unmasked. Only a status that a report is made from has them."""
    recover_command: str = field(default="", repr=False, compare=False)
    """How to call `recover` for this factory, in backquotes."""

    @property
    def is_clean(self) -> bool:
        record = self.snapshot.record
        if record is None or record.last is None or record.pending or self.drift or self.triggers_off:
            return False
        is_partial_rollback = record.last.partial and record.last.action == "rollback"
        return not (is_partial_rollback or record.half_deployed or record.last.unverified or record.pause)


def recorded_secrets(key: Key, record: Record | None) -> set[PropertyPath]:
    """Returns the paths at which the last release put secrets."""
    return set(record.state_of(key).secret_paths) if record else set()


def fingerprint_for(state: ResourceState, live: Resource) -> str:
    """Returns the live resource's fingerprint, in the version that the state has."""
    if state.version == 1:
        return fingerprint_v1.fingerprint(live, state.secret_paths)
    # A text with that very hash needs no tidying, and most resources are unchanged.
    return live.text_hash if live.text_hash == state.fingerprint else fingerprint(live)


def is_unchanged(live: Resource, state: ResourceState) -> bool:
    """Whether the resource is as armdeploy last saw it."""
    return state.etag in (None, live.etag) and fingerprint_for(state, live) == state.fingerprint


def is_as_intended(live: Resource, state: ResourceState, record: Record) -> bool:
    """Whether the resource is what a run set out to write."""
    if state.intended is None or state.version == 1:
        return state.intended is not None and fingerprint_for(state, live) == state.intended
    return loose_fingerprint(live, state.secret_paths, record.added_keys) == state.intended


def fingerprint_without(live: Resource, paths: Iterable[str]) -> str:
    return fingerprint(live.with_properties(reduce(blanked, map(parse_path, paths), live.properties)))


def drift_of(live: Resource, record: Record) -> Literal["added", "changed"] | None:
    state = record.state_of(live.key)
    if not (state.fingerprint or state.intended or state.released):
        return "added"
    return None if is_unchanged(live, state) or is_as_intended(live, state, record) else "changed"


def drift_since_release(live: Resources, record: Record, rules: Rules) -> dict[str, str]:
    """Lists what was added, changed or deleted since the last run. A hotfix which that run saw is left out."""
    found: dict[str, str] = {}
    for key, resource in live.items():
        state = record.state_of(key)
        was_seen = state.hotfix and state.hotfix == fingerprint_for(state, resource)
        if not (was_seen or rules.ignores(resource)) and (how := drift_of(resource, record)):
            found[resource.label] = how
    for label, state in record.entries.items() if record.pending is None else ():
        if state.released and parse_label(label) not in live and not rules.ignores_label(label):
            found[label] = "deleted"
    return dict(sorted(found.items(), key=lambda item: report_order(parse_label(item[0]))))


def drift_left_in_place(live: Resources, record: Record, rules: Rules) -> dict[str, str]:
    """Lists the hotfixes that a run has seen and not overwritten. They are still guarded."""
    seen = (each for key, each in live.items() if record.state_of(key).hotfix and not rules.ignores(each))
    return {
        each.label: how
        for each in sorted(seen, key=lambda each: report_order(each.key))
        if (state := record.state_of(each.key)).hotfix == fingerprint_for(state, each)
        if (how := drift_of(each, record))
    }


def etag_to_watch(live: Resource, secret_paths: Collection[PropertyPath]) -> str | None:
    """Returns the etag of a resource with secrets. Not of one that can be started, as that changes its etag too."""
    return live.etag if not live.kind.state_field and (secret_paths or hides_secret(live)) else None
