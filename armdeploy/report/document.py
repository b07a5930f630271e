"""The report as data. Its JSON form and the published schema both come from these models."""

from typing import Any, Literal, TypeAlias

from pydantic import Field

from armdeploy.core.problems import counted, format_time
from armdeploy.release.outcome import ChangeOutcome, TriggerState
from armdeploy.state.record import Run
from armdeploy.state.stored import Model

Verdict: TypeAlias = Literal[
    "no-changes", "changes", "valid", "refused", "error", "done", "incomplete", "undone", "failed", "cancelled"
]

_CONDITIONS = {"Failed": "failure", "Skipped": "skip", "Completed": "completion", "Succeeded": "success"}


class Finding(Model):
    code: str
    message: str
    hint: str = Field(default="", description="What to do about it; for advice, the reason.")
    file: str | None = None
    line: int | None = None

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file or ""


class Piece(Model):
    kind: Literal["same", "removed", "added", "skipped"]
    text: str


class DiffLine(Model):
    kind: Literal["same", "removed", "added", "changed", "skipped"]
    text: str
    words: list[Piece] = Field(default=[], description="How a long line changed; `text` is then the new line.")


class Difference(Model):
    path: str
    kind: Literal["changed", "added", "removed", "moved"]
    old: Any = None
    new: Any = None
    summary: str | None = Field(default=None, description="Says in a few words what old and new would say at length.")
    lines: list[DiffLine] = Field(default=[], description="A line diff, for text of several lines.")
    words: list[Piece] = Field(default=[], description="A word diff, for one long line.")
    origin: str | None = Field(default=None, description="Where the new value came from, if not from the template.")
    secret_changes: bool = Field(default=False, description="Whether something differs behind the asterisks.")
    activity: str | None = Field(default=None, description="The innermost activity that it is in.")
    changes_flow: bool = Field(default=False, description="Whether it changes which activities run, or after what.")

    @property
    def remark(self) -> str:
        return self.summary or ("a secret in it changes too" if self.secret_changes else "")


class Setting(Model):
    path: str
    value: Any
    origin: str
    inherited: bool = Field(default=False, description="Whether it keeps dev's value.")


class ValueEntry(Model):
    """A value that ties the factory to its environment, and that is new or changes."""

    resource: str
    path: str
    is_new: bool = Field(description="Whether the factory has no value there yet.")
    is_removed: bool = Field(default=False, description="Whether the factory has no value there afterwards.")
    old: Any = None
    new: Any
    origin: str
    inherited: bool = Field(description="Whether the variable group does not set it.")
    addresses: list[str] = Field(default=[], description="The host names and resource ids that only `new` has.")
    secret_changes: bool = False


class Dependency(Model):
    activity: str
    conditions: list[str]
    change: Literal["same", "added", "removed"] = "same"

    @property
    def when(self) -> str:
        """Empty for the usual condition, success."""
        names = [_CONDITIONS.get(each, each) for each in self.conditions]
        return "" if names in ([], ["success"]) else f"on {' or '.join(names)}"

    @property
    def in_words(self) -> str:
        return f"{self.activity} {self.when}" if self.when else self.activity


class Branch(Model):
    title: str = Field(description="True, False, Default or Case X. Empty in a ForEach or Until.")
    activities: list["ActivityEntry"]


class ActivityEntry(Model):
    name: str
    type: str
    change: Literal["same", "added", "removed", "changed"] = Field(description="`same` in a new or deleted pipeline.")
    old_name: str | None = None
    calls: str | None = Field(default=None, description="The pipeline that it runs.")
    inactive: bool = False
    after: list[Dependency] = Field(default=[])
    branches: list[Branch] = Field(default=[], description="What a container holds.")

    @property
    def kind(self) -> str:
        """Its type, shortened as in Studio."""
        return self.type.removesuffix("Activity").removeprefix("SqlServer")

    @property
    def remarks(self) -> list[str]:
        said = (self.calls and f"runs {self.calls}", self.old_name and f"was {self.old_name}")
        return [*filter(None, said), *["deactivated"] * self.inactive]


class Reach(Model):
    count: int = 0
    names: list[str] = Field(default=[], description="The first 50, or 20 commits.")


class ChangeEntry(Model):
    action: Literal["create", "update", "resend", "delete"]
    type: str
    name: str
    folder: str | None = None
    summary: str = ""
    generated_from: str | None = None
    likely_rename: str | None = Field(default=None, description="A creation's old name, or a deletion's new one.")
    differences: list[Difference] = Field(default=[])
    omitted_differences: int = 0
    settings: list[Setting] = Field(default=[], description="The overridden values of a resource that is created.")
    affects_pipelines: Reach = Field(default_factory=Reach)
    affects_triggers: Reach = Field(default_factory=Reach)
    uses: Reach = Field(default_factory=Reach, description="What it refers to, each as type/name.")
    used_by: Reach = Field(default_factory=Reach, description="What refers to it, each as type/name.")
    body: Any = Field(default=None, description="All properties of a resource that is created or deleted, masked.")
    activities: list[ActivityEntry] = Field(default=[], description="A pipeline's old and new activities, as they run.")
    outcome: ChangeOutcome | None = Field(default=None, description="What became of it. Null in a plan.")

    @property
    def label(self) -> str:
        return f"{self.type}/{self.name}"


class GraphNode(Model):
    type: str
    name: str
    uses: list[str] = Field(default=[], description="The other nodes that it refers to, each as type/name.")
    affected: bool = Field(default=False, description="Whether it changes, or depends on something that does.")


class TriggerEntry(Model):
    action: Literal["pause", "start", "stop"]
    type: str
    name: str
    reason: str
    ended: TriggerState | None = Field(default=None, description="Its state after the run. Null in a plan.")
    is_wrongly_off: bool = Field(default=False, description="Whether it ended stopped, and should be running.")

    @property
    def ending(self) -> str:
        said = "it should be running; " if self.is_wrongly_off else ""
        return f"{said}the plan was to {self.action} it"


class ScheduleEntry(Model):
    action: Literal["begin", "end", "change"] = Field(description="`change`: it passes other arguments.")
    trigger: str
    pipeline: str
    when: str = Field(default="", description="Set if a pause or the trigger's dates decide, as in `after resume`.")

    @property
    def verb(self) -> str:
        return {"begin": "starts to run", "end": "no longer runs", "change": "passes other arguments to"}[self.action]


class RunEntry(Model):
    """A release or rollback: who ran it, when, and from what."""

    number: int | None = Field(default=None, description="Null for a run that wrote nothing.")
    action: str
    time: str
    by: str = Field(description="The person, and the process or the pipeline run.")
    person: str | None = None
    url: str | None = Field(default=None, description="The page of the pipeline run.")
    source: str
    commit: str | None = None
    groups_commit: str | None = Field(default=None, description="It ends in -dirty if the groups had edits.")
    allowed: list[str] = Field(default=[], description="The guards that were lifted.")
    to: int | None = Field(default=None, description="The release that a rollback goes back to.")
    partial: bool = Field(default=False, description="A release that held something back, or an incomplete rollback.")
    selection: list[str] = Field(default=[], description="The --only and --except options that held something back.")
    promoted_from: str | None = Field(default=None, description="The environment named by --from.")
    unverified: bool = Field(default=False, description="Whether it ended before its smoke tests did.")

    @classmethod
    def of(cls, run: Run) -> "RunEntry":
        return cls.model_validate({**dict(run), "time": format_time(run.time), "by": run.who})

    @property
    def in_words(self) -> str:
        return f"{self.action}{f' {self.number}' if self.number else ''} on {self.time}, by {self.by}"


class ReasonEntry(Model):
    resource: str
    reason: str


class HeldBackEntry(Model):
    resource: str
    action: Literal["create", "update", "resend", "delete", "start", "stop", "pause"] = Field(
        description="What the plan would otherwise do."
    )
    reason: str


class PipelineRunEntry(Model):
    pipeline: str
    id: str
    status: str
    started: str | None = None
    effect: str = Field(description="What the release means for this run.")

    @property
    def in_words(self) -> str:
        return f"run {self.id}, {self.status}{f' since {self.started}' if self.started else ''}"


class VerificationEntry(Model):
    pipeline: str
    outcome: Literal["planned", "skipped", "succeeded", "failed", "not-run"]
    run: str | None = Field(default=None, description="The id of the pipeline run.")

    @property
    def in_words(self) -> str:
        return f"{self.pipeline}, run {self.run}" if self.run else self.pipeline


class EnvironmentEntry(Model):
    """What changes for one environment only, through its variable groups and generated resources."""

    name: str
    changes: list[ChangeEntry] = Field(default=[])
    problems: list[Finding] = Field(default=[], description="Why its values could not be worked out.")


class StepEntry(Model):
    title: str
    outcome: Literal["running", "done", "failed"]
    seconds: float


class TargetEntry(Model):
    subscription: str
    resource_group: str
    factory: str
    sandbox: bool = False


class SourceEntry(Model):
    description: str
    commit: str | None = None
    commit_time: str | None = None


class SideEntry(SourceEntry):
    environment: str | None = Field(default=None, description="Set if the side is a live factory.")
    exists: bool = Field(default=True, description="False if the source holds no factory yet.")

    @property
    def in_words(self) -> str:
        commit = f", commit {self.commit[:10]} of {self.commit_time}" if self.commit else ""
        return f"{self.description}{commit}{'' if self.exists else ', which has no factory yet'}"


class Totals(Model):
    create: int = 0
    update: int = 0
    delete: int = 0
    resend: int = 0
    unchanged: int = 0

    @property
    def in_words(self) -> str:
        counts = {"create": self.create, "update": self.update, "delete": self.delete, "resend": self.resend}
        parts = [f"{count:,} to {action}" for action, count in counts.items() if count]
        return ", ".join([*parts, f"{self.unchanged:,} unchanged"])


class NextStep(Model):
    command: str
    purpose: str


class FactoryState(Model):
    """What a run that failed or was cancelled has left behind."""

    summary: str = Field(description="It holds no names.")
    next_steps: list[NextStep]


class Report(Model):
    """What armdeploy plans to do, or did. Within a version, fields are only ever added."""

    format: Literal["armdeploy-report"] = "armdeploy-report"
    version: Literal[1] = 1
    command: str
    verdict: Verdict
    headline: str
    environment: str | None = None
    target: TargetEntry | None = None
    source: SourceEntry | None = None
    sides: list[SideEntry] = Field(default=[], description="What `diff` compares. The changes lead from the first.")
    deployed: RunEntry | None = Field(default=None, description="What the factory had before this run.")
    commits: Reach | None = Field(
        default=None, description="The commits since then, newest first. Null if git cannot tell."
    )
    run: RunEntry | None = Field(default=None, description="This release or rollback. Null for a plan.")
    undoes: list[int] = Field(default=[], description="The releases that a rollback undoes.")
    totals: Totals | None = Field(default=None, description="Null if the factory was not read.")
    has_changes: bool = Field(default=False, description="Resends do not count; a trigger to start or stop does.")
    state: FactoryState | None = Field(default=None, description="Set after a run that failed or was cancelled.")
    problems: list[Finding] = Field(default=[])
    allowed: list[Finding] = Field(default=[], description="What a guard found and an allowance let through.")
    advice: list[Finding] = Field(default=[])
    notes: list[str] = Field(default=[])
    changes: list[ChangeEntry] = Field(default=[])
    values: list[ValueEntry] = Field(default=[], description="The environment values that change, dev's first.")
    explained: list[ChangeEntry] = Field(default=[], description="In a diff: what the variable groups explain.")
    environments: list[EnvironmentEntry] = Field(default=[], description="In a diff with --environments.")
    graph: list[GraphNode] = Field(
        default=[], description="What changes, what that uses, and all that depends on either, however indirectly."
    )
    dropped_global_parameters: list[str] = Field(default=[])
    drop_outcome: ChangeOutcome | None = Field(default=None, description="Whether those were dropped. Null in a plan.")
    kept: list[ReasonEntry] = Field(default=[], description="No longer in the template, and not deleted.")
    held_back: list[HeldBackEntry] = Field(default=[], description="What `ignore` or a selection holds back.")
    brought_along: list[ReasonEntry] = Field(default=[], description="Not selected, but needed by what is.")
    runs: list[PipelineRunEntry] = Field(default=[], description="Runs in progress of the pipelines that it affects.")
    verifications: list[VerificationEntry] = Field(default=[], description="The smoke tests under `verify`.")
    deferred: list[ReasonEntry] = Field(default=[], description="Deletions that are left for the next release.")
    triggers: list[TriggerEntry] = Field(default=[])
    schedules: list[ScheduleEntry] = Field(default=[], description="The schedules that begin or end.")
    steps: list[StepEntry] = Field(default=[])
    backup: str | None = None

    @property
    def severity(self) -> Literal["good", "pending", "bad"]:
        if self.verdict == "changes":
            return "pending"
        return "good" if self.verdict in ("no-changes", "valid", "done") else "bad"

    @property
    def kept_title(self) -> str:
        return "Kept, though added later" if self.command == "rollback" else "Kept, though not in the template"

    @property
    def is_of_plan(self) -> bool:
        """Whether it is about a plan. A comparison has none, so its head says nothing of one."""
        return self.command not in ("diff", "status", "pull")

    @property
    def allowed_in_words(self) -> str:
        return f"{counted(len(self.allowed), 'finding')} of the guards, listed below the changes"

    @property
    def provenance(self) -> list[tuple[str, str]]:
        """Says what is compared or deployed now, and who runs this, as titled lines for the head of a report."""
        deployed, run = self.deployed, self.run
        commit = f"commit {deployed.commit[:10]}, " if deployed and deployed.commit else ""
        facts = {
            **{title: side.in_words for title, side in zip(("From", "To"), self.sides, strict=False)},
            "Before": deployed and f"{commit}{deployed.in_words}",
            "Run": run and " ".join(filter(None, (run.in_words, run.url))),
        }
        return [(title, text) for title, text in facts.items() if text]

    @property
    def commit_lines(self) -> list[str]:
        listed = self.commits.names if self.commits else []
        more = self.commits.count - len(listed) if self.commits else 0
        return [*listed, *[f"... and {more:,} more"] * (more > 0)]

    def of(self, *actions: str) -> list[ChangeEntry]:
        return [change for change in self.changes if change.action in actions]

    @property
    def deletions(self) -> list[ChangeEntry]:
        """Those that are not deferred."""
        deferred = {each.resource for each in self.deferred}
        return [change for change in self.of("delete") if change.label not in deferred and change.outcome != "deferred"]

    @property
    def drops(self) -> list[str]:
        """The global parameters that are dropped, and not deferred."""
        return [] if self.drop_outcome == "deferred" else self.dropped_global_parameters
