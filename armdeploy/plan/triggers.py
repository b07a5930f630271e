"""Decides which triggers stop, start or pause."""

from collections.abc import Collection

from armdeploy.adf.graph import reach, referrers
from armdeploy.adf.kinds import TRIGGERS
from armdeploy.adf.resources import Key, Resource, report_order
from armdeploy.plan.model import Plan, TriggerChange


def plan_trigger_changes(plan: Plan, ignored: Collection[Key]) -> dict[Key, TriggerChange]:
    return _TriggerPlanner(plan, ignored).trigger_changes()


class _TriggerPlanner:
    def __init__(self, plan: Plan, ignored: Collection[Key]) -> None:
        self._plan, self._live, self._rules = plan, plan.live.resources, plan.rules
        self._actions = {change.key: change.action for change in plan.arm_changes}
        self._pending_restarts, self._new = plan.pending_restarts, plan.new_triggers
        everything = {**self._live, **plan.wanted}
        self._triggers = {key: each for key, each in everything.items() if each.kind.pausable and key not in ignored}

    def trigger_changes(self) -> dict[Key, TriggerChange]:
        trigger_changes = {}
        for key, trigger in self._triggers.items():
            before = key in self._live and self._live[key].running
            after, reason = self._state_afterwards(trigger, before)
            reason = self._why_paused(trigger) if before and after else reason
            if reason and (before or after):
                trigger_changes[key] = TriggerChange(trigger, before, after, reason)
        self._pause_dependents(trigger_changes)
        return {key: trigger_changes[key] for key in sorted(trigger_changes, key=report_order)}

    def _state_afterwards(self, trigger: Resource, before: bool) -> tuple[bool, str | None]:
        key, desired = trigger.key, self._plan.desired
        if self._actions.get(key) == "delete":
            return False, "it is deleted"
        if desired.restoring:
            if key in desired.restoring.trigger_states:
                return desired.restoring.trigger_states[key], "as before the release"
        elif key not in self._plan.wanted:
            if self._plan.record and self._plan.record.state_of(key).released and key.type == TRIGGERS:
                return False, "it is no longer in the template"
        elif key.type == TRIGGERS:
            if rule := self._rules.state_for(trigger):
                runs = trigger.running if rule == "template" else rule == "started"
                return runs, f"the variable group sets it to '{rule}'"
            if key not in self._live or (key in self._new and not before):
                return trigger.running, "it is new, and started in the template"
        return before or key in self._pending_restarts, "an earlier release left it stopped"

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
                return f"the variable group pauses it, and {label} changes"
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
