"""The plan: all that reports show and that a release carries out."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeAlias

from armdeploy.adf.graph import Edges, needs
from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.adf.resources import GLOBALS, Key, Resource, Resources, global_set, parse_label, report_order
from armdeploy.azure.factory import LiveFactory
from armdeploy.config.rules import Rules
from armdeploy.core.paths import PropertyPath
from armdeploy.desired.model import Goal, SmokeTest
from armdeploy.plan.compare import Comparison, compare
from armdeploy.plan.handovers import Handovers
from armdeploy.sources.lineage import Lineage
from armdeploy.state.drift import recorded_secrets
from armdeploy.state.record import Record, RemovedTrigger, ResourceState
from armdeploy.state.triggers import has_same_schedule, removed_triggers, stopped_by_hand

Action: TypeAlias = Literal["create", "update", "resend", "delete"]

_NO_STATE = ResourceState()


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
class Schedule:
    """A pipeline that a trigger runs, with the arguments that it passes."""

    trigger: Resource
    pipeline: Key
    arguments: str
    """In a form that can be compared, and that is not for showing."""

    @property
    def pipeline_name(self) -> str:
        return self.trigger.references.get(self.pipeline, self.pipeline.name)


@dataclass(frozen=True)
class Succession:
    """A schedule that leaves the source, and one that takes its place."""

    old: Schedule
    new: Schedule
    is_pair: bool = True
    """False for a further member of a split or a merge, and for moved arguments."""


@dataclass(frozen=True)
class Past:
    """What is known of earlier releases, apart from the record."""

    lineage: Lineage | None = None
    """How the source's commit stands to the deployed one. None if git cannot tell."""
    trace: str | None = None
    """With no record: what shows that there was an earlier release."""
    history: Record | None = None
    """With no record: the history, as far as it could be rebuilt."""
    released: Callable[[Collection[Key]], Resources] = field(default_factory=lambda: lambda _: {})
    """Finds what the last release left of resources that have drifted. It is slow, and leaves out what is not known."""


@dataclass(frozen=True)
class HeldBack:
    label: str
    action: Literal["create", "update", "resend", "delete", "start", "stop", "pause"]
    reason: str


@dataclass(frozen=True)
class Selected:
    """What --only and --except made of a plan."""

    whole: "Plan"
    """The plan without them."""
    unselected: frozenset[Key]
    held_back: Mapping[Key, HeldBack]
    brought_along: Mapping[Key, str]
    """What was not selected and is needed, with the reason."""


@dataclass(frozen=True)
class Plan(Goal):
    """The changes that turn the live factory into the goal. To be released, it must become a `CheckedPlan`."""

    live: LiveFactory
    record: Record | None
    wanted: Resources
    """The desired resources that are not ignored. Where a selection holds a change back, the live one stands in."""
    changes: Sequence[Change]
    kept: Sequence[Kept] = ()
    trigger_changes: Mapping[Key, TriggerChange] = field(default_factory=dict)
    successions: Sequence[Succession] = ()
    moved_arguments: Sequence[Succession] = ()
    """Arguments that pass from one running trigger to another. Neither trigger replaces the other."""
    past: Past = Past()
    not_resent: Sequence[Resource] = ()
    """The started runtimes whose hidden secrets may have changed, and cannot be sent."""
    selected: Selected | None = None
    joining: frozenset[Key] = frozenset()
    """The triggers that are paused afterwards, and not before."""

    @property
    def rules(self) -> Rules:
        return self.scope.rules

    @property
    def action(self) -> Literal["release", "rollback", "pause", "resume"]:
        desired = self.desired
        return desired.maintenance.action if desired.maintenance else "rollback" if desired.restoring else "release"

    def of(self, *actions: Action) -> list[Change]:
        return [change for change in self.changes if change.action in actions]

    @property
    def has_changes(self) -> bool:
        """Whether anything changes. A resend, and the pause that it needs, does not count."""
        changes_state = any(change.action != "pause" for change in self.trigger_changes.values())
        return changes_state or bool(self.of("create", "update", "delete"))

    @property
    def needs_verifying(self) -> bool:
        """Whether the plan writes something, or finishes a release that was not verified."""
        is_open = bool(self.record and self.record.has_unverified_changes)
        return is_open or any(each.resource.kind.in_factory for each in self.of("create", "update", "resend"))

    @property
    def smoke_tests(self) -> Sequence[SmokeTest]:
        return self.desired.smoke_tests if self.rules.verify and self.needs_verifying else ()

    @property
    def left_paused(self) -> frozenset[Key]:
        """The triggers whose starts are left to `resume`."""
        return frozenset() if self.desired.maintenance else self.live.paused | self.joining

    @property
    def paused_afterwards(self) -> set[Key]:
        if self.desired.maintenance:
            return set(self.live.paused | self.joining) if self.action == "pause" else set()
        return set(filter(self.runs_afterwards, self.left_paused))

    @cached_property
    def shown_trigger_changes(self) -> dict[Key, TriggerChange]:
        """The trigger changes as people see them. The others only pass a trigger through a pause that it stays in."""
        left_paused, found = self.left_paused, {}
        for key, change in self.trigger_changes.items():
            if key not in left_paused or not change.running_after:
                found[key] = change
            elif key in self.joining and change.running_before:
                found[key] = replace(change, running_after=False, reason="it joins the paused triggers")
        return found

    @cached_property
    def pending_restarts(self) -> set[Key]:
        return self.record.pending_restarts if self.record else set()

    @cached_property
    def new_triggers(self) -> set[Key]:
        return self.record.new_triggers if self.record else set()

    @cached_property
    def stopped_by_hand(self) -> set[Key]:
        return stopped_by_hand(self.live.resources, self.record, self.rules)

    @cached_property
    def removed_triggers(self) -> dict[Key, RemovedTrigger]:
        return {parse_label(label): each for label, each in removed_triggers(self.live, self.record).items()}

    def is_new(self, key: Key) -> bool:
        """Whether nobody has chosen this trigger's state in the factory yet."""
        live = self.live.resources.get(key)
        return live is None or (key in self.new_triggers and not self.runs_before(key))

    def returning(self, trigger: Resource) -> RemovedTrigger | None:
        """Returns what is remembered of a trigger that comes back with the schedule that it had."""
        removed = self.removed_triggers.get(trigger.key)
        if removed is None or not self.is_new(trigger.key) or not has_same_schedule(trigger, removed):
            return None
        # Its schedule never ended if a successor runs it, and will go on to.
        is_replaced = any(key in self.wanted and self.runs_before(key) for key in map(parse_label, removed.successors))
        return None if is_replaced else removed

    def runs_before(self, key: Key) -> bool:
        """Whether a trigger runs, or is off only because a release failed to start it."""
        return key in self.live.resources and (self.live.resources[key].running or key in self.pending_restarts)

    def runs_afterwards(self, key: Key) -> bool:
        if key in self.trigger_changes:
            return self.trigger_changes[key].running_after
        return key in self.live.resources and self.live.resources[key].running

    @cached_property
    def successors(self) -> dict[Key, list[Resource]]:
        """For each trigger that leaves the factory or the template, the triggers that replace it."""
        found: defaultdict[Key, dict[Key, Resource]] = defaultdict(dict)
        for each in self.successions:
            if each.old.trigger.key not in self.wanted:
                found[each.old.trigger.key][each.new.trigger.key] = each.new.trigger
        return {key: list(triggers.values()) for key, triggers in found.items()}

    @property
    def moved_work(self) -> list[Succession]:
        """Every schedule that goes on in another trigger."""
        return [*self.successions, *self.moved_arguments]

    @cached_property
    def edited_triggers(self) -> set[Key]:
        """The triggers that are paused for their own update."""
        paused = {key for key, change in self.trigger_changes.items() if change.action == "pause"}
        return paused.intersection(change.key for change in self.of("update"))

    @cached_property
    def handovers(self) -> Handovers:
        # A trigger that an earlier release left off counts as running.
        changes = self.trigger_changes
        updated = {each.key for each in self.of("update") if each.key in changes and self.runs_before(each.key)}
        edited = {key for key in updated if changes[key].running_after}
        before = {
            key: self.live.resources[key] for key, each in changes.items() if key in edited or each.action == "stop"
        }
        after = {key: each.resource for key, each in changes.items() if key in edited or each.action == "start"}
        found: defaultdict[Key, set[Key]] = defaultdict(set)
        for each in self.moved_work:
            old, new = each.old.trigger.key, each.new.trigger.key
            if old in before and new in after and old != new:
                found[old].add(new)
        return Handovers(dict(found), edited, updated, [*before.values()], [*after.values()])

    @cached_property
    def left_off_predecessors(self) -> set[tuple[Key, Key]]:
        """Pairs each trigger that an earlier release left off, and that now leaves, with each of its successors."""
        pairs = {(each.old.trigger.key, each.new.trigger.key) for each in self.moved_work}
        left_off = self.pending_restarts - self.wanted.keys() - self.trigger_changes.keys()
        return {(old, new) for old, new in pairs if old in left_off}

    @cached_property
    def once(self) -> dict[Key, list[PropertyPath]]:
        """The paths at which the live value stays, because of a patch with `once`."""
        found: defaultdict[Key, list[PropertyPath]] = defaultdict(list)
        for place in self.desired.set_once:
            found[place.key] += [] if place.patched_inside else [place.path]
        return dict(found)

    def state_of(self, key: Key) -> ResourceState:
        return self.record.state_of(key) if self.record else _NO_STATE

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
