"""The plan: all that reports show and that a release carries out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

from armdeploy.adf.resources import GLOBALS, Key, Resource, Resources, tracked
from armdeploy.azure.factory import LiveFactory
from armdeploy.core.paths import PropertyPath
from armdeploy.core.problems import Problem
from armdeploy.desired.model import Desired
from armdeploy.plan.compare import Comparison
from armdeploy.state.drift import recorded_secrets
from armdeploy.state.record import Record

Action: TypeAlias = Literal["create", "update", "resend", "delete"]


@dataclass(frozen=True)
class Change:
    action: Action
    resource: Resource
    """What is written; for a deletion, what goes."""
    live: Resource | None = None
    comparison: Comparison | None = None

    @property
    def key(self) -> Key:
        return self.resource.key

    @property
    def overwritten(self) -> list[Resource]:
        """The live parts that it replaces or deletes."""
        parts = list(tracked([self.live] if self.live else []).values())
        if self.key != GLOBALS or self.comparison is None:
            return parts
        return [part for part in parts if self.comparison.differs_at((part.name,))]

    @property
    def is_open(self) -> bool:
        """Whether a plan without the secrets would find it too."""
        return self.action != "resend" and (self.comparison is None or self.comparison.differs_openly)


@dataclass(frozen=True)
class Kept:
    """Something that the template no longer has, and that stays."""

    label: str
    reason: str


@dataclass(frozen=True)
class TriggerChange:
    """What happens to a trigger's state. It is paused if it runs both before and after."""

    resource: Resource
    running_before: bool
    running_after: bool
    reason: str

    @property
    def action(self) -> Literal["pause", "start", "stop"]:
        return "start" if not self.running_before else "pause" if self.running_after else "stop"


@dataclass(frozen=True)
class Plan:
    desired: Desired
    live: LiveFactory
    record: Record | None
    wanted: Resources
    """The desired resources that are ours to write, with the global parameters as they will be."""
    changes: Sequence[Change]
    dropped_globals: Sequence[str] = ()
    kept: Sequence[Kept] = ()
    trigger_changes: Mapping[Key, TriggerChange] = field(default_factory=dict)
    problems: Sequence[Problem] = ()
    allowed: Sequence[Problem] = ()
    notes: Sequence[str] = ()

    def of(self, *actions: Action) -> list[Change]:
        return [change for change in self.changes if change.action in actions]

    @property
    def has_changes(self) -> bool:
        """A resend, and the pause that it needs, is no change."""
        moves_state = any(move.action != "pause" for move in self.trigger_changes.values())
        return moves_state or bool(self.of("create", "update", "delete"))

    @cached_property
    def afterwards(self) -> dict[Key, Resource]:
        deleted = {change.key for change in self.of("delete")}
        return {key: each for key, each in {**self.live.resources, **self.wanted}.items() if key not in deleted}

    def secret_paths(self, key: Key) -> set[PropertyPath]:
        """Where we put a secret, or did at the last release."""
        recorded = recorded_secrets(self.live.resources[key], self.record) if key in self.live.resources else set()
        return recorded.union(self.wanted[key].secrets if key in self.wanted else ())
