"""Guards against deleting too much, or deleting what somebody relies on."""

from collections.abc import Iterable, Iterator

from armdeploy.adf.kinds import TRIGGERS
from armdeploy.adf.resources import Key, Resource, global_set, keyed
from armdeploy.core.problems import Problem, counted, some_of
from armdeploy.plan.model import Plan

FEW = 3
MANY = 50
SHARE = 0.25
SHARE_OF_TRIGGERS = 0.5
SHARE_OF_MONITORING = 0.5


def mass_delete(plan: Plan) -> Iterator[Problem]:
    deleted = [change.resource for change in plan.arm_changes_of("delete")]
    removed = keyed([*deleted, *plan.dropped_globals])
    only_globals = not deleted and global_set(plan.wanted.values()).properties
    is_empty = plan.diagnostics.template_is_empty and not only_globals
    labels = _counted_labels(plan, (each for each in removed.values() if each.kind.in_factory))
    size = sum(each.kind.in_factory for each in plan.live.resources.values())
    running = [key for key in plan.live.resources if key.type == TRIGGERS and plan.runs_before(key)]
    ending = _counted_labels(plan, _ending_triggers(plan, running))
    cause = "which release this goes back to" if plan.desired.restoring else "the source"
    hint = f"Check {cause}. If this is intended, pass --allow mass-delete"
    if is_empty and labels:
        message = f"The template is empty, so this would remove {counted(len(labels), 'resource')}: {some_of(labels)}."
        yield Problem("mass-delete", message, f"{hint}.")
    elif len(labels) > MANY or (len(labels) > FEW and len(labels) > size * SHARE):
        message = f"This would delete {len(labels):,} of the factory's {size:,} resources: {some_of(labels)}."
        yield Problem("mass-delete", message, f"{hint}; to keep them, --no-delete.")
    elif len(ending) > FEW and len(ending) > len(running) * SHARE_OF_TRIGGERS:
        message = f"This would remove {len(ending):,} of the {len(running):,} running triggers: {some_of(ending)}."
        yield Problem("mass-delete", message, f"{hint}; to keep them running, --no-delete.")


def mass_delete_of_monitoring(plan: Plan) -> Iterator[Problem]:
    """Counts monitoring alone. Beside a large factory, all of it would be a small share."""
    labels = _counted_labels(plan, (each.resource for each in plan.of("delete") if not each.resource.kind.in_factory))
    size = sum(not each.kind.in_factory for each in plan.live.resources.values())
    if len(labels) > MANY or (len(labels) > FEW and len(labels) > size * SHARE_OF_MONITORING):
        message = f"This would delete {len(labels):,} of the {size:,} monitoring resources: {some_of(labels)}."
        hint = "Check `templates`. If this is intended, pass --allow mass-delete; to keep them, --no-delete."
        yield Problem("mass-delete", message, hint)


def _ending_triggers(plan: Plan, running: list[Key]) -> list[Resource]:
    """Lists the running triggers that leave. One that is only renamed does not count."""
    renamed = {
        each.old.trigger.key for each in plan.successions if each.is_pair and plan.runs_afterwards(each.new.trigger.key)
    }
    gone = (key for key in running if key not in plan.wanted and key not in renamed and not plan.runs_afterwards(key))
    deleted = {change.key for change in plan.of("delete")}
    return [plan.live.resources[key] for key in gone if key in deleted or not plan.desired.restoring]


def _counted_labels(plan: Plan, resources: Iterable[Resource]) -> list[str]:
    patterns = [allowance for allowance in plan.rules.allow if allowance.pattern]
    return [
        resource.label
        for resource in resources
        if resource.label not in plan.rules.deferred
        and not any(each.applies_to("mass-delete", [resource.label], resource.folder) for each in patterns)
    ]


def running_trigger(plan: Plan) -> Iterator[Problem]:
    for change in plan.of("delete"):
        trigger = change.resource
        was_released = plan.record and plan.record.state_of(change.key).released
        if trigger.type == TRIGGERS and trigger.running and not was_released:
            successors = some_of(each.label for each in plan.successors.get(change.key, ()))
            keep = (
                f"It may be the old name of {successors}. If it is not, list it"
                if successors
                else "To keep it, list it"
            )
            yield trigger.problem(
                "running-trigger",
                f"{trigger.label} is running and would be deleted, and armdeploy never released it.",
                f"{keep} under `ignore`. To delete it, pass --allow 'running-trigger:{trigger.label}'.",
            )
