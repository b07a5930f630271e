"""Guards against resources that refer to each other, where Azure can create or delete none of them first."""

from collections.abc import Iterable, Iterator
from typing import Literal

from armdeploy.adf.graph import active_references, cycle_through, cyclic_groups
from armdeploy.adf.kinds import PIPELINES, TRIGGERS
from armdeploy.adf.resources import Key, Resource, keyed
from armdeploy.core.problems import Problem
from armdeploy.plan.model import Plan

PIPELINE_CYCLE = "pipeline-cycle"
REFERENCE_CYCLE = "reference-cycle"

_MOST_NAMED = 20
_HINTS = {
    "create": "Azure creates a resource only after all that it refers to. "
    "Take one of these references out in dev, and release. Then put it back, and release again.",
    "delete": "Azure deletes a resource only after all that refers to it. "
    "Keep one of them in dev without its reference, and release. Then delete it in dev, and release again. "
    "Or list them under `ignore`.",
}


def in_plan(plan: Plan) -> Iterator[Problem]:
    if not plan.desired.restoring:
        yield from cycles_among((change.resource for change in plan.of("create")), "create")
        yield from cycles_among((change.resource for change in plan.of("delete")), "delete")


def cycles_among(resources: Iterable[Resource], action: Literal["create", "delete"]) -> Iterator[Problem]:
    """Names one cycle for each group of these resources that all reach each other."""
    by_key = keyed(resources)

    def edges(key: Key) -> set[Key]:
        found = set(active_references(by_key[key]))
        # A tumbling window may depend on itself.
        return found if action == "create" and key.type != TRIGGERS else found - {key}

    for group in cyclic_groups(by_key, edges):
        cycle = [by_key[key] for key in cycle_through(group, edges)]
        labels = [each.label for each in cycle]
        shown = labels if len(labels) <= _MOST_NAMED else [*labels[:_MOST_NAMED], f"{len(labels) - _MOST_NAMED:,} more"]
        where = "in a factory that lacks it" if action == "create" else "as it is"
        yield Problem(
            PIPELINE_CYCLE if all(each.type == PIPELINES for each in cycle) else REFERENCE_CYCLE,
            f"Azure cannot {action} this cycle of references {where}: {' -> '.join([*shown, labels[0]])}.",
            _HINTS[action],
            cycle[0].location,
            tuple(labels),
            cycle[0].folder,
        )
