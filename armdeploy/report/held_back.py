"""Lists the changes that a plan leaves out because of `ignore:`."""

from typing import Literal

from armdeploy.adf.resources import DEFAULT_RUNTIME, Key, report_order
from armdeploy.config.rules import ignored_by
from armdeploy.plan.compare import compare
from armdeploy.plan.model import Plan
from armdeploy.report.document import HeldBackEntry
from armdeploy.state.spelling import as_sent


def held_back(plan: Plan) -> list[HeldBackEntry]:
    entries = []
    # A backup holds only a part of the factory, so nothing can be said about the rest.
    for key in () if plan.desired.restoring else sorted(plan.scope.ignored_keys(plan.live.resources), key=report_order):
        if action := _action(plan, key):
            resource = plan.scope.ignored.get(key) or plan.live.resources[key]
            pattern = ignored_by(plan.rules.ignore, resource)
            entries.append(HeldBackEntry(resource=resource.label, action=action, reason=f"ignored by '{pattern}'"))
    return entries


def _action(plan: Plan, key: Key) -> Literal["create", "update", "delete"] | None:
    source, live = plan.scope.ignored.get(key) or plan.desired.resources.get(key), plan.live.resources.get(key)
    if live is None:
        return "create"
    if source is None:
        return "delete" if plan.scope.may_delete(key) and live.kind.deletable and key != DEFAULT_RUNTIME else None
    sent = as_sent(live, plan.state_of(key).spelling, source)
    return "update" if compare(source, sent).differs_visibly else None
