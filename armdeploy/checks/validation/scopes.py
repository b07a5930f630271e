"""Which resources are validated, and against which factory: for a plan, and without Azure."""

from collections.abc import Collection, Iterator

from armdeploy.adf.activities import setting
from armdeploy.adf.graph import reach, referrers
from armdeploy.adf.kinds import DATAFLOWS, DATASETS, LINKED_SERVICES, NETWORKS
from armdeploy.adf.resources import Key, Resource, Resources, global_set, report_order
from armdeploy.checks.validation import references, repairs
from armdeploy.checks.validation.model import Fault, ValidatedFactory
from armdeploy.checks.validation.rules import dependent_faults, faults_in, new_faults
from armdeploy.checks.validation.wording import Wording
from armdeploy.config.rules import Rules
from armdeploy.core.problems import Problem
from armdeploy.plan.model import Plan


def new_factory(resources: Resources, rules: Rules, global_names: Collection[str] | None) -> ValidatedFactory:
    """Returns the factory that a release of these resources into an empty one would leave."""

    def will_run(trigger: Resource) -> bool:
        state = rules.state_for(trigger)
        return trigger.running if state in (None, "template") else state == "started"

    return ValidatedFactory(resources, will_run, global_names=global_names, is_managed_elsewhere=rules.ignores_label)


def missing_offline(resources: Resources, factory: ValidatedFactory, rules: Rules) -> list[Fault]:
    """Finds references to nothing. What is ignored may exist in the target, and a managed network needs no file."""

    def exists(key: Key) -> bool:
        return key in factory.resources or key.type == NETWORKS or rules.ignores_label(str(key))

    hint = "Add it in dev. If it is managed elsewhere, list it under `ignore`."
    return [fault for each in resources.values() for fault in references.missing(each, factory, exists, hint)]


def missing_in_plan(plan: Plan) -> Iterator[Problem]:
    """Finds references to nothing in all that is sent. Azure refuses these, in a rollback too."""
    factory, wording = _afterwards(plan), _wording(plan)
    hint = "Add it in dev. If it is under `ignore`, create it in this factory first."
    hint += " If --except leaves it out, leave out what needs it too." if plan.rules.selection.excepted else ""
    for change in plan.of("create", "update", "resend"):
        for fault in references.missing(change.resource, factory, factory.resources.__contains__, hint):
            yield wording.problem(fault, offers_allow=False)


def in_plan(plan: Plan) -> tuple[list[Problem], list[Problem]]:
    """Returns the problems and the advice: of what the plan writes, and what that breaks in what it leaves alone."""
    if plan.desired.restoring:
        return [], []
    problems, advice = repairs.in_plan(plan)
    factory, written, wording = _afterwards(plan), _written(plan), _wording(plan)
    caused = [each for key in _affected(plan, written) for each in dependent_faults(key, factory) if each.refuses]
    if caused:
        before, keys = _before(plan), {each.resource.key for each in caused}
        caused = new_faults(caused, [each for key in keys for each in dependent_faults(key, before)])
    own = faults_in(written, factory)
    return (
        [*problems, *(wording.problem(each) for each in (*own, *caused) if _stops(each))],
        [*(wording.problem(each) for each in own if not _stops(each)), *advice],
    )


def _stops(fault: Fault) -> bool:
    return fault.refuses and fault.stops_release


def _written(plan: Plan) -> set[Key]:
    return {change.key for change in plan.of("create", "update")}


def _wording(plan: Plan) -> Wording:
    return Wording(plan.afterwards, plan.desired.origins, plan.diagnostics.locate)


def _afterwards(plan: Plan) -> ValidatedFactory:
    names = global_set(plan.afterwards.values()).properties
    return ValidatedFactory(
        plan.afterwards, lambda trigger: plan.runs_afterwards(trigger.key), plan.live.resources, names
    )


def _before(plan: Plan) -> ValidatedFactory:
    """What does not change keeps the source's body. Azure's spelling of it could make an old fault look new."""
    created = {change.key for change in plan.of("create")}
    resources = {key: each for key, each in plan.afterwards.items() if key not in created}
    resources |= {change.key: plan.live.resources[change.key] for change in plan.of("update", "delete")}
    names = global_set(resources.values()).properties
    return ValidatedFactory(resources, lambda trigger: plan.runs_before(trigger.key), plan.live.resources, names)


def _affected(plan: Plan, written: set[Key]) -> list[Key]:
    """Lists what is not written and may break: triggers that start, and both ends of a use that needs arguments."""
    after = plan.afterwards
    found = {key for key, change in plan.trigger_changes.items() if change.action == "start"}
    found |= reach(written, lambda key: (each for each in after[key].references if each in after and _passes_on(each)))
    callees = [
        key
        for key in written
        if key.type == DATAFLOWS or (_passes_on(key) and setting(after[key].properties, "parameters"))
    ]
    if callees:
        users = referrers(after.values())
        direct = {user for key in callees for user in users[key]}
        found |= direct.union(*(users[key] for key in direct if key.type == DATAFLOWS))
    return sorted(found.intersection(after) - written, key=report_order)


def _passes_on(key: Key) -> bool:
    return key.type in (DATAFLOWS, DATASETS, LINKED_SERVICES)
