"""Compares the live factory with what the last release left."""

from collections.abc import Collection
from typing import Literal

from armdeploy.adf.resources import Resource, tracked
from armdeploy.core.paths import PropertyPath
from armdeploy.state.fingerprint_v1 import fingerprint
from armdeploy.state.record import Record


def recorded_secrets(live: Resource, record: Record | None) -> set[PropertyPath]:
    """Where the last release put secrets."""
    entries = [record.by_key.get(key) for key in tracked([live])] if record else []
    return {path for entry in entries if entry for path in entry.secret_paths}


def drift_of(part: Resource, record: Record) -> Literal["added", "changed"] | None:
    entry = record.by_key.get(part.key)
    if entry is None or not (entry.known or entry.released):
        return "added"
    is_rewritten = entry.etag is not None and entry.etag != part.etag
    return "changed" if is_rewritten or fingerprint(part, entry.secret_paths) not in entry.known else None


def telling_etag(live: Resource, secret_paths: Collection[PropertyPath]) -> str | None:
    """Whatever can be started gets a new etag without being edited."""
    return live.etag if secret_paths and not live.kind.state_field else None
