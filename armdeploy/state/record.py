"""The release record: what must be known of a factory after the build agent is gone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from armdeploy.adf.resources import Key, parse_label
from armdeploy.core.jsonvalues import Json, dig
from armdeploy.core.paths import PropertyPath, parse_path
from armdeploy.state.stored import Model, StoredFormat

LOCK_TIMEOUT = 300
"""A run counts as dead after this many seconds without a heartbeat."""


class ResourceState(Model):
    """What the record knows of one resource."""

    fingerprint: str | None = None
    """The resource as armdeploy last wrote or accepted it."""
    intended: str | None = None
    """The fingerprint that a run is writing, or wrote and never read back."""
    hotfix: Annotated[str | None, Field(alias="foreign")] = None
    """The fingerprint of someone else's change, which a release saw and left in place."""
    released: bool = False
    retired: bool = False
    """A trigger that armdeploy stopped because it left the template."""
    secrets: tuple[str, ...] = ()
    """The paths at which armdeploy put secrets. Fingerprints leave them out."""
    etag: str | None = None
    """Kept only for a resource with secrets. It shows an edit inside one, such as a connection string's server."""

    @property
    def secret_paths(self) -> list[PropertyPath]:
        return [parse_path(path) for path in self.secrets]

    @property
    def accepted(self) -> tuple[str, ...]:
        """The fingerprints that are not drift."""
        return tuple(filter(None, (self.fingerprint, self.intended)))

    @model_serializer(mode="wrap")
    def _with_fingerprints_listed(self, dump: SerializerFunctionWrapHandler) -> Json:
        fields = {name: value for name, value in dump(self).items() if name not in ("fingerprint", "intended")}
        return {"known": list(self.accepted), **fields} if self.accepted else fields


class Owner(Model):
    description: str
    job: str | None = None
    machine: str
    process: int


class Run(Model):
    id: str
    action: Literal["release", "rollback", "recovery"]
    time: float
    by: str
    source: str
    commit: str | None = None
    commit_time: int | None = None
    partial: bool = False
    """True for a rollback that could not restore everything."""


class PendingRelease(Model):
    """A run that has begun and not ended. It is also the lock."""

    run: Run
    owner: Owner | None
    """None after the owner gave the lock up."""
    stops: tuple[str, ...] = ()
    """The running triggers that it stops."""
    starts: tuple[str, ...] = ()
    """The triggers that should run when everything is deployed."""
    intended: dict[str, str] = {}  # noqa: RUF012
    """The fingerprint of each resource that it writes."""
    old_etags: dict[str, str | None] = {}  # noqa: RUF012
    """For updates that change only secrets. No fingerprint shows whether those were written."""
    undoable: tuple[Run, ...] = ()
    """Replaces `Record.undoable` if this run writes anything."""


class Record(StoredFormat):
    FORMAT = "record"
    VERSION = 1
    SPARSE = True

    last: Run | None = None
    """The last release or rollback whose deployment succeeded."""
    undoable: tuple[Run, ...] = ()
    """The releases that a rollback undoes: any unfinished ones, then the one that completed them."""
    progress: Literal["finished", "deployed", "half-deployed"] = "finished"
    """How far the last of those releases got."""
    pending: Annotated[PendingRelease | None, Field(alias="underway")] = None
    failed_starts: Annotated[tuple[str, ...], Field(alias="left_off")] = ()
    """Triggers that should be running, and that armdeploy failed to start."""
    never_started: Annotated[tuple[str, ...], Field(alias="unborn")] = ()
    """Triggers created by a release that never finished. They still count as new."""
    running: tuple[str, ...] = ()
    """The triggers that were running after the last run."""
    entries: dict[str, ResourceState] = {}  # noqa: RUF012

    @model_validator(mode="before")
    @classmethod
    def _with_fingerprints_named(cls, data: Json) -> Json:
        """The stored form lists a resource's fingerprints: the accepted one, then the intended one."""
        being_written = dig(data, "underway", "intended") or {}
        for label, entry in data.get("entries", {}).items():
            known = entry.pop("known", [])
            names = ["fingerprint", "intended"][-len(known) if label in being_written else 0 :]
            entry.update(zip(names, known, strict=False))
        return data

    @cached_property
    def by_key(self) -> dict[Key, ResourceState]:
        return {parse_label(label): entry for label, entry in self.entries.items()}

    @property
    def pending_restarts(self) -> set[Key]:
        """Triggers that armdeploy stopped and has not started again."""
        return set(map(parse_label, (*self.failed_starts, *(self.pending.stops if self.pending else ()))))

    @property
    def new_triggers(self) -> set[Key]:
        """Triggers that exist but still count as new, because armdeploy chose their state and no person did."""
        return {*map(parse_label, self.never_started), *(key for key, entry in self.by_key.items() if entry.retired)}

    def state_of(self, key: Key) -> ResourceState:
        return self.by_key.get(key) or ResourceState()


@dataclass(frozen=True)
class StateSnapshot:
    """The record at one moment. Times are by Azure's clock."""

    record: Record | None
    time: float = 0
    age: float = 0
    """Seconds since the record was written."""
