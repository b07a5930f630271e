"""The release record: what must be known of a factory after the build agent is gone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from armdeploy.adf.resources import Key, parse_label
from armdeploy.core.paths import PropertyPath, parse_path
from armdeploy.state.stored import Model, StoredFormat

SILENCE = 300
"""After so many seconds without a sign of life, a release counts as dead."""


class ResourceState(Model):
    """What we know of one resource."""

    known: tuple[str, ...] = ()
    """Its fingerprint; during a release, the old one and the intended one."""
    foreign: str | None = None
    """The fingerprint of someone else's change that a release saw and left."""
    released: bool = False
    retired: bool = False
    """A trigger that we stopped since it left the template."""
    secrets: tuple[str, ...] = ()
    """The paths at which we put secrets. Fingerprints leave them out."""
    etag: str | None = None
    """Only with secrets: it shows an edit inside one, such as another server in a connection string."""

    @property
    def secret_paths(self) -> list[PropertyPath]:
        return [parse_path(path) for path in self.secrets]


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
    """A rollback that had to leave something."""


class PendingRelease(Model):
    run: Run
    owner: Owner | None
    """None once it was given up."""
    stops: tuple[str, ...] = ()
    """The running triggers that it stops."""
    starts: tuple[str, ...] = ()
    """The triggers that it starts, or starts again, once all is deployed."""
    intended: dict[str, str] = {}  # noqa: RUF012
    """The fingerprint of each resource that it writes."""
    old_etags: dict[str, str | None] = {}  # noqa: RUF012
    """For the updates that change only secrets, which no fingerprint shows."""
    undoable: tuple[Run, ...] = ()
    """What the record's becomes if this run writes anything."""


class Record(StoredFormat):
    FORMAT = "record"
    VERSION = 1
    SPARSE = True

    last: Run | None = None
    """The last release or rollback whose deployment succeeded."""
    undoable: tuple[Run, ...] = ()
    """The release whose backup a rollback takes, after any unfinished ones that it completed."""
    progress: Literal["finished", "deployed", "half-deployed"] = "finished"
    """How far the last of those got."""
    underway: PendingRelease | None = None
    left_off: tuple[str, ...] = ()
    """Triggers that should be running, and that we failed to start."""
    unborn: tuple[str, ...] = ()
    """Triggers created by a release that never finished. They still count as new."""
    running: tuple[str, ...] = ()
    """The triggers that were running afterwards."""
    entries: dict[str, ResourceState] = {}  # noqa: RUF012

    @cached_property
    def by_key(self) -> dict[Key, ResourceState]:
        return {parse_label(label): entry for label, entry in self.entries.items()}

    def changed(self, **fields: object) -> "Record":
        """Not model_copy, which would carry the cached index along."""
        return Record.model_construct(None, **{name: getattr(self, name) for name in Record.model_fields} | fields)


@dataclass(frozen=True)
class StateSnapshot:
    record: Record | None
    time: float = 0
    silent_for: float = 0
    """Seconds since it was written. Both are by Azure's clock."""
