"""Every guard and piece of advice, and the review that runs them over a plan."""

from dataclasses import replace

from armdeploy.checks.deletions import mass_delete, running_trigger
from armdeploy.checks.history import drift, git_factory, older_source
from armdeploy.checks.triggers import backfill, cannot_start, fixed_window, lost_schedule, stopped_upstream
from armdeploy.checks.writes import masked_secrets, missing_references, private_endpoints, runtime_kind, sizes
from armdeploy.plan.model import Plan

_CHECKS = (
    git_factory,
    older_source,
    mass_delete,
    running_trigger,
    drift,
    backfill,
    fixed_window,
    cannot_start,
    stopped_upstream,
    lost_schedule,
    missing_references,
    masked_secrets,
    runtime_kind,
    private_endpoints,
    sizes,
)
NO_RECORD = (
    "This factory has no release record, so armdeploy cannot tell hotfixes from changes. The first release writes one."
)


def review(plan: Plan) -> Plan:
    found = list(dict.fromkeys([*plan.desired.problems, *(problem for check in _CHECKS for problem in check(plan))]))
    rules = plan.desired.rules
    return replace(
        plan,
        problems=rules.blocking(found),
        allowed=[problem for problem in found if rules.allows(problem)],
        notes=[*plan.notes, *([] if plan.record else [NO_RECORD])],
    )
