"""The report as data. Its JSON form and the published schema both come from these models."""

from typing import Any, Literal, TypeAlias

from pydantic import Field

from armdeploy.core.problems import counted
from armdeploy.state.stored import Model

Verdict: TypeAlias = Literal[
    "no-changes", "changes", "valid", "refused", "error", "done", "incomplete", "undone", "failed", "cancelled"
]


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

    @property
    def remark(self) -> str:
        return self.summary or ("a secret in it changes too" if self.secret_changes else "")


class Setting(Model):
    path: str
    value: Any
    origin: str
    inherited: bool = Field(default=False, description="Whether it keeps dev's value.")


class Reach(Model):
    count: int = 0
    names: list[str] = Field(default=[], description="The first 50.")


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

    @property
    def label(self) -> str:
        return f"{self.type}/{self.name}"


class GraphNode(Model):
    type: str
    name: str
    uses: list[str] = Field(default=[], description="The other nodes that it refers to, each as type/name.")


class TriggerEntry(Model):
    action: Literal["pause", "start", "stop"]
    type: str
    name: str
    reason: str


class KeptEntry(Model):
    resource: str
    reason: str


class HeldBackEntry(Model):
    resource: str
    action: Literal["create", "update", "delete"] = Field(description="What the plan would otherwise do.")
    reason: str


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
    totals: Totals | None = Field(default=None, description="Null if the factory was not read.")
    has_changes: bool = Field(default=False, description="Resends do not count; a trigger to start or stop does.")
    problems: list[Finding] = Field(default=[])
    allowed: list[Finding] = Field(default=[], description="What a guard found and an allowance let through.")
    advice: list[Finding] = Field(default=[])
    notes: list[str] = Field(default=[])
    changes: list[ChangeEntry] = Field(default=[])
    graph: list[GraphNode] = Field(
        default=[], description="What changes, what that uses, and all that depends on it, however indirectly."
    )
    dropped_global_parameters: list[str] = Field(default=[])
    kept: list[KeptEntry] = Field(default=[], description="No longer in the template, and not deleted.")
    held_back: list[HeldBackEntry] = Field(default=[], description="The changes that `ignore` holds back.")
    triggers: list[TriggerEntry] = Field(default=[])
    steps: list[StepEntry] = Field(default=[])
    backup: str | None = None

    @property
    def severity(self) -> Literal["good", "pending", "bad"]:
        if self.verdict == "changes":
            return "pending"
        return "good" if self.verdict in ("no-changes", "valid", "done") else "bad"

    @property
    def allowed_in_words(self) -> str:
        return f"{counted(len(self.allowed), 'finding')} of the guards, listed below the changes"

    def of(self, *actions: str) -> list[ChangeEntry]:
        return [change for change in self.changes if change.action in actions]
