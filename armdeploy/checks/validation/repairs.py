"""Judges what the export of Git-mode files changed or left out, by what a plan does to that resource."""

from collections.abc import Iterable

from armdeploy.core.problems import Problem
from armdeploy.plan.model import Plan
from armdeploy.sources.export.repairs import Repair


def in_plan(plan: Plan, repairs: Iterable[Repair]) -> tuple[list[Problem], list[Problem]]:
    """Returns the problems and the advice."""
    written, deleted = ({each.key for each in plan.of(*actions)} for actions in (("create", "update"), ("delete",)))
    problems, advice = list[Problem](), list[Problem]()
    for each in repairs:
        is_written = each.key in written
        if each.harm == "when deleted":
            # A running trigger that is kept is still stopped.
            is_refused = each.key in deleted or (each.key not in plan.wanted and each.key in plan.trigger_changes)
        elif each.harm == "when written or running":
            is_refused = is_written or (each.key in plan.wanted and plan.runs_afterwards(each.key))
        else:
            is_refused = is_written and each.is_fault
        if is_refused:
            problems.append(each.problem)
        elif is_written or each.harm == "when deleted":
            advice.append(each.problem)
    return problems, advice
