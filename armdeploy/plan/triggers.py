"""Decides which triggers stop, start or pause."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from armdeploy.adf.graph import TUMBLING, reach, referrers, trigger_type
from armdeploy.adf.kinds import TRIGGERS
from armdeploy.adf.resources import Key, Resource, report_order
from armdeploy.plan.model import Plan, Succession, TriggerChange
from armdeploy.plan.schedules import find_successions, schedules_before


def with_trigger_changes(plan: Plan, ignored: Collection[Key]) -> Plan:
    return _TriggerPlanner(plan, ignored).plan()


class _TriggerPlanner:
    def __init__(self, plan: Plan, ignored: Collection[Key]) -> None:
        self._plan, self._live, self._rules = plan, plan.live.resources, plan.rules
        self._actions = {change.key: change.action for change in plan.arm_changes}
        everything = {**self._live, **plan.wanted}
        self._triggers = {key: each for key, each in everything.items() if each.kind.pausable and key not in ignored}

    def plan(self) -> Plan:
        states = {key: self._state_afterwards(trigger) for key, trigger in self._triggers.items()}
        runs = {key: runs for key, (runs, _) in states.items()}
        successions, moved = find_successions(self._plan, runs | self._ignored_predecessors())
        states |= self._after_successions(successions, moved, runs)
        trigger_changes = {}
        for key, trigger in self._triggers.items():
            before, (after, why) = key in self._live and self._live[key].running, states[key]
            reason = self._why_paused(trigger) if before and after else why
            if reason and (before or after):
                trigger_changes[key] = TriggerChange(trigger, before, after, reason)
        self._pause_dependents(trigger_changes)
        in_order = {key: trigger_changes[key] for key in sorted(trigger_changes, key=report_order)}
        return replace(self._plan, trigger_changes=in_order, successions=successions, moved_arguments=moved)

    def _ignored_predecessors(self) -> dict[Key, bool]:
        """Returns the states of released triggers that left the source and are ignored. They may have successors."""
        plan = self._plan
        ignored = self._live.keys() - self._triggers.keys() - plan.scope.ignored.keys()
        left = (key for key in ignored if key.type == TRIGGERS and plan.state_of(key).released)
        return {} if plan.desired.restoring else {key: self._live[key].running for key in left}

    def _after_successions(
        self, successions: list[Succession], moved: list[Succession], runs: dict[Key, bool]
    ) -> dict[Key, tuple[bool, str]]:
        """Stops each kept trigger whose schedules all go on. A rollback keeps off what a person stopped."""
        plan = self._plan
        if plan.desired.restoring:
            kept_off = (each.new.trigger.key for each in successions if each.old.trigger.key in plan.stopped_by_hand)
            return {key: (False, "") for key in kept_off if not plan.runs_before(key)}
        continued: defaultdict[Key, dict[int, Resource]] = defaultdict(dict)
        for each in (*successions, *moved):
            old, new = each.old.trigger, each.new.trigger
            is_same = each.old.arguments == each.new.arguments
            # Before the first release, nothing tells a trigger of the source from one that an application made.
            is_ours = plan.state_of(old.key).released if plan.record else is_same and each.is_pair
            if (
                old.key not in plan.wanted
                and runs.get(old.key)
                and runs[new.key]
                and is_ours
                and (each.is_pair or is_same)
            ):
                continued[old.key][id(each.old)] = new
        return {
            key: (False, f"{next(iter(news.values())).label} replaces it")
            for key, news in continued.items()
            if len(news) == len(schedules_before(plan, key))
        }

    def _state_afterwards(self, trigger: Resource) -> tuple[bool, str]:
        plan, key = self._plan, trigger.key
        if self._actions.get(key) == "delete":
            return False, "it is deleted"
        if restoring := plan.desired.restoring:
            if key in restoring.trigger_states and not self._is_kept_off(trigger):
                return self._restored_state(trigger, ran=restoring.trigger_states[key])
        elif key in plan.scope.unselected:
            pass
        elif key.type == TRIGGERS and key not in plan.wanted:
            if self._rules.delete and plan.state_of(key).released:
                return False, "it is no longer in the template"
        elif key.type == TRIGGERS:
            if rule := self._rules.state_for(trigger):
                runs = trigger.running if rule == "template" else rule == "started"
                return runs, f"the variable group sets it to '{rule}'"
            if old := self._before_rename(key):
                return plan.runs_before(old.key), f"it was running as {old.name}"
            if removed := plan.returning(trigger):
                return removed.running, "it is back, and it was running before"
            if plan.is_new(key):
                return trigger.running, "it is new, and started in the template"
        return plan.runs_before(key), "an earlier release left it stopped"

    def _restored_state(self, trigger: Resource, *, ran: bool) -> tuple[bool, str]:
        # A window runs every past window when it starts, so the group must be able to prevent that.
        if trigger_type(trigger) == TUMBLING and self._rules.state_for(trigger) == "stopped":
            return False, "the variable group sets it to 'stopped'"
        return ran, "as before the release"

    def _is_kept_off(self, trigger: Resource) -> bool:
        """Whether a rollback leaves it off, whatever its earlier state."""
        removed = self._plan.returning(trigger)
        return trigger.key in self._plan.stopped_by_hand or bool(removed and not removed.running)

    def _before_rename(self, key: Key) -> Resource | None:
        """Returns the live trigger that a new one replaces by the group's `rename`."""
        plan = self._plan
        old = self._triggers.get(plan.desired.published_keys.get(key, key))
        if old is None or old.key in plan.wanted or plan.is_new(old.key) or not plan.is_new(key):
            return None
        return old if self._actions.get(old.key) == "delete" or plan.state_of(old.key).released else None

    def _why_paused(self, trigger: Resource) -> str | None:
        action = self._actions.get(trigger.key)
        if action == "update":
            return "it changes"
        if self._rules.pauses(trigger):
            reached = reach([trigger.key], self._plan.dependencies)
            changing = [key for key in reached if self._actions.get(key) in ("create", "update")]
            if changing:
                key = max(changing, key=report_order)
                label = self._plan.wanted[key].arm_label if key in self._plan.wanted else key
                verb = "drains" if self._rules.drains(trigger) else "pauses"
                return f"the variable group {verb} it, and {label} changes"
        return "its secret is resent" if action == "resend" else None

    def _pause_dependents(self, trigger_changes: dict[Key, TriggerChange]) -> None:
        """Also pauses the tumbling windows that depend on a stopped one, as Azure may refuse the stop otherwise."""
        running = [self._live[key] for key in self._triggers if key in self._live and self._live[key].running]
        dependents = referrers(running)
        stopping = {key for key, change in trigger_changes.items() if change.running_before}
        pending = [key for key in self._triggers if key in self._actions or key in stopping]
        while pending:
            upstream = pending.pop()
            for key in dependents[upstream]:
                if key not in trigger_changes:
                    reason = f"it depends on {self._triggers[upstream].label}"
                    trigger_changes[key] = TriggerChange(self._triggers[key], True, True, reason)
                    pending.append(key)
