"""Guards against deleting too much, or deleting what somebody relies on."""

from collections.abc import Iterator

from armdeploy.adf.kinds import TRIGGERS
from armdeploy.adf.resources import global_set, keyed
from armdeploy.core.problems import Problem, counted, some_of
from armdeploy.plan.model import Plan

FEW = 3
MANY = 50
SHARE = 0.25


def mass_delete(plan: Plan) -> Iterator[Problem]:
    deleted = [change.resource for change in plan.arm_changes_of("delete")]
    removed = keyed([*deleted, *plan.dropped_globals])
    only_globals = not deleted and global_set(plan.wanted.values()).properties
    is_empty = plan.diagnostics.template_is_empty and not only_globals
    if is_empty:
        # Even with --no-delete, a broken export would stop every schedule.
        removed |= keyed(change.resource for change in plan.trigger_changes.values() if change.action == "stop")
    patterns = [allowance for allowance in plan.rules.allow if allowance.pattern]
    labels = [
        resource.label
        for resource in removed.values()
        if not any(each.applies_to("mass-delete", [resource.label], resource.folder) for each in patterns)
    ]
    size = len(plan.live.resources)
    hint = "Check the source. If this is intended, pass --allow mass-delete"
    if is_empty and labels:
        message = f"The template is empty, so this would remove {counted(len(labels), 'resource')}: {some_of(labels)}."
        yield Problem("mass-delete", message, f"{hint}.")
    elif len(labels) > MANY or (len(labels) > FEW and len(labels) > size * SHARE):
        message = f"This would delete {len(labels):,} of the factory's {size:,} resources: {some_of(labels)}."
        yield Problem("mass-delete", message, f"{hint}; to keep them, --no-delete.")


def running_trigger(plan: Plan) -> Iterator[Problem]:
    for change in plan.of("delete"):
        trigger = change.resource
        was_released = plan.record and plan.record.state_of(change.key).released
        if trigger.type == TRIGGERS and trigger.running and not was_released:
            yield trigger.problem(
                "running-trigger",
                f"{trigger.label} is running and would be deleted, and armdeploy never released it.",
                f"To keep it, list it under `ignore`. To delete it, pass --allow 'running-trigger:{trigger.label}'.",
            )
