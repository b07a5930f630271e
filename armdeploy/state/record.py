"""The release record: what must be known of a factory after the build agent is gone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

from armdeploy.adf.resources import Key, parse_label
from armdeploy.core.jsonvalues import Json
from armdeploy.core.paths import PropertyPath, parse_path
from armdeploy.state.migrations import record_from_version_1
from armdeploy.state.stored import Model, StoredFormat

LOCK_TIMEOUT = 300
"""A run counts as dead after this many seconds without a heartbeat."""

Outcome: TypeAlias = Literal["running", "done", "incomplete", "undone", "failed", "nothing-written", "unknown"]
Spelling: TypeAlias = dict[str, tuple[str, str]]
"""For each path that Azure shows in another way: the value as sent and as shown. See `state/spelling.py`."""


class ResourceState(Model):
    """What the record knows of one resource."""

    version: Literal[1, 2] = 2
    """The version of the three fingerprints. A state stays at 1 until a run has seen its resource."""
    fingerprint: str | None = None
    """The resource as armdeploy last wrote or accepted it."""
    intended: str | None = None
    """The loose fingerprint of what a run is writing, or wrote and never read back."""
    hotfix: str | None = None
    """The fingerprint of someone else's change, which a release saw and left in place."""
    before_hotfix: tuple[str, str] | None = None
    """The fingerprint of the last hotfix that a run met, and that of the released body under it."""
    released: bool = False
    secrets: tuple[str, ...] = ()
    """The paths at which armdeploy put secrets."""
    secret_sources: dict[str, Any] = {}  # noqa: RUF012
    """For those paths, where known: the name of the template parameter, or the Key Vault reference."""
    own_secrets: bool = False
    """Whether armdeploy sent the secrets that Azure hides in it."""
    etag: str | None = None
    """Kept only for a resource with secrets. It shows an edit that Azure hides."""
    spelling: Spelling = {}  # noqa: RUF012
    once: tuple[str, ...] = ()
    """The paths that patches with `once` leave to the factory."""
    apart_from_once: str | None = None
    """The fingerprint without those paths."""
    apart_from_credential: str | None = None
    """The fingerprint without `encryptedCredential`, which is new each time that a secret is saved."""
    inherited: tuple[str, ...] = ()
    """For a global parameter: the loose fingerprints of the last values that it got from dev."""
    environment_values: tuple[str, ...] = ()
    """The paths that a parameter or a patch sets, or once set. A report lists a change there at its top."""
    api_version: str | None = None
    """For monitoring: the version in which Azure gave the body behind `fingerprint`."""
    deletable: bool = False
    """For monitoring: whether armdeploy wrote it. One that it only found may be someone else's."""
    created_by: int = 0
    """For a pipeline: the number of the release that created it, if known. A later one may be a copy of an earlier."""
    has_run: bool = False
    """For a trigger: whether it was ever seen running."""
    schedule: str | None = None
    """For a trigger: a hash of its pipelines and their arguments."""
    retired: bool = False
    """A trigger that armdeploy stopped because it left the template, or for a rollback to delete it."""
    successors: tuple[str, ...] = ()
    """For a trigger that left the template and was kept: the triggers that replace it."""

    @property
    def secret_paths(self) -> list[PropertyPath]:
        return [parse_path(path) for path in self.secrets]


class RemovedTrigger(Model):
    """A trigger that left the factory or the template. If it returns, it gets this state back."""

    time: float
    schedule: str | None = None
    running: bool = True
    """False if a person had stopped it."""
    successors: tuple[str, ...] = ()


class Owner(Model):
    description: str
    job: str | None = None
    machine: str
    process: int
    person: str | None = None
    url: str | None = None
    """The page of the pipeline run."""


class Run(Model):
    id: str
    action: Literal["release", "rollback", "recovery", "pause", "resume"]
    number: int | None = None
    """None for a run that writes nothing."""
    time: float
    by: str
    person: str | None = None
    url: str | None = None
    environment: str | None = None
    source: str
    commit: str | None = None
    commit_time: int | None = None
    git_mode: bool = False
    """Whether the source was Git-mode files. Their commits cannot be compared with those of a publish branch."""
    groups_commit: str | None = None
    """It ends in `-dirty` if the variable groups had changes that were not committed."""
    allowed: tuple[str, ...] = ()
    """The guards that were lifted, each with what it had found."""
    to: int | None = None
    """The release that a rollback goes back to."""
    partial: bool = False
    """True for a rollback that could not restore everything, and for a release whose selection held something back."""
    selection: tuple[str, ...] = ()
    """The options that held something back. A rollback has those of the release that it goes back to."""
    template: str | None = None
    """A short hash of the template."""
    promoted_from: str | None = None
    unverified: bool = False
    """True if it ended before its smoke tests did."""

    @property
    def is_maintenance(self) -> bool:
        return self.action in ("pause", "resume")

    @property
    def who(self) -> str:
        return f"{self.person} ({self.by})" if self.person else self.by


class HistoryEntry(Model):
    """A release or rollback that wrote, or set out to."""

    run: Run
    outcome: Outcome = "running"
    totals: dict[str, int] = {}  # noqa: RUF012
    has_backup: bool = True
    """False if it only resent secrets."""
    slots: tuple[int, ...] = ()
    """The entries of the deployment history that hold its backup."""
    inputs: str | None = None
    """A hash of what it released. A retry has the same."""

    @property
    def number(self) -> int:
        return self.run.number or 0

    @property
    def changed_factory(self) -> bool:
        """Whether it left anything that a rollback must take back."""
        return self.has_backup and self.outcome not in ("undone", "nothing-written")


class Pause(Model):
    """Maintenance: from `pause` until `resume`."""

    run: Run
    """The first `pause`."""
    patterns: tuple[str, ...]
    triggers: tuple[str, ...] = ()
    former: tuple[str, ...] = ()
    """The triggers that it held earlier. If a release or rollback brings one back, it is paused again."""


class SmokeRun(Model):
    """The run of a smoke test, with what is needed to find it if its start is never answered."""

    pipeline: str
    request: str
    time: float
    earlier: tuple[str, ...] = ()
    """The ids of the pipeline's other runs since that time."""
    id: str | None = None


class PendingRelease(Model):
    """A run that has begun and not ended. It is also the lock."""

    run: Run
    owner: Owner | None
    """None after the owner gave the lock up."""
    stops: tuple[str, ...] = ()
    """The running triggers that it stops."""
    starts: tuple[str, ...] = ()
    """The triggers that should run when everything is deployed."""
    successors: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    """For each running trigger that gives up work, the triggers that take it."""
    writes: tuple[str, ...] = ()
    """The resources that it creates or updates."""
    deletes: tuple[str, ...] = ()
    old_etags: dict[str, str | None] = {}  # noqa: RUF012
    """For updates that change only secrets. No fingerprint shows whether those were written."""
    joining: tuple[str, ...] = ()
    """The triggers that are paused once everything is deployed."""
    pause_patterns: tuple[str, ...] = ()
    verifies: bool = False
    """True until its smoke tests have passed."""
    smoke_run: SmokeRun | None = None


class Record(StoredFormat):
    FORMAT = "record"
    VERSION = 3
    SPARSE = True

    revision: int = 0
    """It grows with every write, so that a write that lands late is seen to be old."""
    writer: str = ""
    """The id of the lock that wrote it."""
    created: str = ""
    """When the factory was created."""
    last: Run | None = None
    """The last release or rollback whose deployment succeeded."""
    half_deployed: bool = False
    """Whether a run after that one failed midway, and left some of its changes."""
    history: tuple[HistoryEntry, ...] = ()
    """Oldest first."""
    oldest_target: int = 0
    """The history no longer holds what is needed to go back further than this release."""
    next_slot: int = 0
    pending: PendingRelease | None = None
    failed_starts: tuple[str, ...] = ()
    """Triggers that should be running, and that armdeploy failed to start."""
    never_started: tuple[str, ...] = ()
    """Triggers created by a release that never finished. They still count as new."""
    running: tuple[str, ...] = ()
    """The triggers that were running after the last run, or paused."""
    stopped_by_hand: tuple[str, ...] = ()
    """Triggers that a person had stopped before the last run."""
    removed_triggers: dict[str, RemovedTrigger] = {}  # noqa: RUF012
    rolled_back: dict[str, str | None] = {}  # noqa: RUF012
    """What rollbacks took back since the last release: the loose fingerprint of a body, or None for a deletion."""
    pause: Pause | None = None
    deferred: dict[str, str] = {}  # noqa: RUF012
    """The deletions that a run in progress held up, each with a hash of the resource as the guards saw it."""
    dropped_references: dict[str, dict[str, float]] = {}  # noqa: RUF012
    """For a resource, what it used earlier and until when, which an older run may still need. 0 is "until now"."""
    added_keys: tuple[str, ...] = ()
    """The names of the properties that Azure was seen to add."""
    entries: dict[str, ResourceState] = {}  # noqa: RUF012

    @property
    def has_unverified_changes(self) -> bool:
        return self.half_deployed or bool(self.last and self.last.unverified)

    @classmethod
    def migrate(cls, content: dict[str, Json]) -> dict[str, Json]:
        return record_from_version_1(content) if content["version"] == 1 else content

    @property
    def order(self) -> tuple[int, str]:
        """Of two records, the newer has the greater."""
        return self.revision, self.writer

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

    @property
    def last_change(self) -> int:
        """The number of the last run that changed the factory."""
        return max([self.oldest_target, *(each.number for each in self.history if each.changed_factory)])

    def released_state(self, key: Key) -> ResourceState:
        """Returns the state with the released body's fingerprint, also if a failed run or a rollback left a hotfix."""
        state = self.state_of(key)
        if state.fingerprint or not state.before_hotfix or state.before_hotfix[0] != state.hotfix:
            return state
        return state.changed(fingerprint=state.before_hotfix[1], apart_from_credential=None, apart_from_once=None)

    def state_of(self, key: Key) -> ResourceState:
        return self.by_key.get(key) or _UNKNOWN


_UNKNOWN = ResourceState.model_construct()


@dataclass(frozen=True)
class StateSnapshot:
    """The record at one moment. Times are by Azure's clock."""

    record: Record | None
    time: float = 0
    age: float = 0
    """Seconds since the record was written."""
    copies: tuple[Record | None, ...] = ()
    """What each of the record's two deployments holds. `record` is the newer."""
    trace: str | None = None
    """With no record: what shows that there was an earlier release."""
