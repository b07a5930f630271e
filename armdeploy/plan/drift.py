"""Holds a live resource against what the last release left."""

from collections.abc import Collection
from typing import Literal

from armdeploy.azure.record import Record
from armdeploy.core.paths import Place
from armdeploy.core.resources import Resource
from armdeploy.plan.parts import tracked
from armdeploy.state.fingerprint_v1 import fingerprint


def recorded_secrets(live: Resource, record: Record | None) -> set[Place]:
    """Where the last release put secrets."""
    entries = [record.by_key.get(key) for key in tracked([live])] if record else []
    return {place for entry in entries if entry for place in entry.secret_places}


def drift_of(part: Resource, record: Record) -> Literal["added", "changed"] | None:
    entry = record.by_key.get(part.key)
    if entry is None or not (entry.known or entry.released):
        return "added"
    is_rewritten = entry.etag is not None and entry.etag != part.etag
    return "changed" if is_rewritten or fingerprint(part, entry.secret_places) not in entry.known else None


def telling_etag(live: Resource, secret_places: Collection[Place]) -> str | None:
    """Whatever can be started gets a new etag without being edited."""
    return live.etag if secret_places and not live.kind.state_field else None
