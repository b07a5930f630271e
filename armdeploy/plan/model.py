"""The plan: all that reports show and that a release carries out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

from armdeploy.adf.graph import Edges, needs
from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.adf.resources import GLOBALS, Key, Resource, Resources, global_set, report_order
from armdeploy.azure.factory import LiveFactory
from armdeploy.config.rules import Rules
from armdeploy.core.paths import PropertyPath
from armdeploy.desired.model import Goal
from armdeploy.plan.compare import Comparison, compare
from armdeploy.state.drift import recorded_secrets
from armdeploy.state.record import Record

Action: TypeAlias = Literal["create", "update", "resend", "delete"]


@dataclass(frozen=True)
class Change:
    action: Action
    resource: Resource
    """The resource that is written or deleted."""
    live: Resource | None = None
    comparison: Comparison | None = None

    @property
    def key(self) -> Key:
        return self.resource.key

    @property
    def is_visible(self) -> bool:
        """Whether a plan made without the secrets' values would find this change too."""
        return self.action != "resend" and (self.comparison is None or self.comparison.differs_visibly)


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
class Plan(Goal):
    """The changes that turn the live factory into the goal. To be released, it must become a `CheckedPlan`."""

    live: LiveFactory
    record: Record | None
    wanted: Resources
    """The desired resources that are not ignored."""
    changes: Sequence[Change]
    kept: Sequence[Kept] = ()
    trigger_changes: Mapping[Key, TriggerChange] = field(default_factory=dict)

    @property
    def rules(self) -> Rules:
        return self.scope.rules

    def of(self, *actions: Action) -> list[Change]:
        return [change for change in self.changes if change.action in actions]

    @property
    def has_changes(self) -> bool:
        """Whether anything changes. A resend, and the pause that it needs, does not count."""
        changes_state = any(change.action != "pause" for change in self.trigger_changes.values())
        return changes_state or bool(self.of("create", "update", "delete"))

    @property
    def pending_restarts(self) -> set[Key]:
        return self.record.pending_restarts if self.record else set()

    @property
    def new_triggers(self) -> set[Key]:
        return self.record.new_triggers if self.record else set()

    @cached_property
    def afterwards(self) -> dict[Key, Resource]:
        """The factory as the plan leaves it."""
        deleted = {change.key for change in self.of("delete")}
        untouched = self.desired.restoring.untouched_globals if self.desired.restoring else {}
        resources = {**self.live.resources, **untouched, **self.wanted}
        return {key: each for key, each in resources.items() if key not in deleted}

    @cached_property
    def dependencies(self) -> Edges:
        """Gives what a resource depends on, before or after the release."""
        return needs(self.live.resources, self.wanted)

    @cached_property
    def arm_changes(self) -> list[Change]:
        """The changes as ARM makes them and reports show them: all global parameters are one resource."""
        others = [change for change in self.changes if change.key.type != GLOBAL_PARAMETERS]
        actions = {change.action for change in self.changes if change.key.type == GLOBAL_PARAMETERS}
        if not actions:
            return others
        old, new = global_set(self.live.resources.values()), global_set(self.afterwards.values())
        if not old.properties:
            whole = Change("create", new)
        elif self.desired.restoring and not new.properties:
            whole = Change("delete", old, old)
        else:
            whole = Change("resend" if actions == {"resend"} else "update", new, old, compare(new, old))
        return sorted([*others, whole], key=lambda change: report_order(change.key))

    def arm_changes_of(self, *actions: Action) -> list[Change]:
        return [change for change in self.arm_changes if change.action in actions]

    @cached_property
    def dropped_globals(self) -> list[Resource]:
        """The global parameters that are deleted by writing the others without them."""
        is_updated = any(change.key == GLOBALS for change in self.arm_changes_of("update"))
        return [each.resource for each in self.of("delete") if is_updated and each.key.type == GLOBAL_PARAMETERS]

    def secret_paths(self, key: Key) -> set[PropertyPath]:
        """Returns where armdeploy puts a secret, or did at the last release."""
        recorded = recorded_secrets(key, self.record) if key in self.live.resources else set()
        return recorded.union(self.afterwards[key].secrets if key in self.afterwards else ())

    def arm_secret_paths(self, key: Key) -> set[PropertyPath]:
        """The same for a resource of `arm_changes`."""
        if key != GLOBALS:
            return self.secret_paths(key)
        keys = (each for each in {**self.live.resources, **self.wanted} if each.type == GLOBAL_PARAMETERS)
        return {path for each in keys for path in self.secret_paths(each)}
