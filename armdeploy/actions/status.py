"""`status`: the last release, drift since, and triggers that should be running."""

from armdeploy.actions.context import Context
from armdeploy.adf.kinds import TRIGGERS
from armdeploy.adf.resources import Key, Resource
from armdeploy.config.rules import Rules
from armdeploy.release.triggers import unsubscribed_triggers
from armdeploy.state.drift import Status, drift_since_release
from armdeploy.state.record import Record
from armdeploy.state.triggers import stopped_by_hand

_UNSUBSCRIBED = "it runs, but has lost its event subscription; `recover` renews that"
_BY_HAND = "it ran, and someone has stopped it; start it, or set it to stopped under `triggers`"


def status(context: Context, environment: str) -> Status:
    group = context.group(environment)
    clients, rules = context.connect(group), group.rules
    live, snapshot = clients.read(context.progress)
    record = snapshot.record
    managed = [each for _, each in sorted(live.resources.items()) if not rules.ignores(each)]
    unsubscribed = unsubscribed_triggers(clients.factory, managed, rules)
    by_hand = stopped_by_hand(live.resources, record, rules)
    off = {
        each.label: why
        for each in managed
        if each.kind.pausable and (why := _why_it_should_run(each, record, rules, by_hand))
    }
    off |= {each.label: _UNSUBSCRIBED for each in unsubscribed or ()}
    drift = drift_since_release(live.resources, record, rules) if record else {}
    return Status(group.target, snapshot, drift, off, unsubscribed is not None)


def _why_it_should_run(trigger: Resource, record: Record | None, rules: Rules, by_hand: set[Key]) -> str | None:
    if trigger.running:
        return None
    if record and trigger.key in record.pending_restarts:
        return "a release left it stopped; `recover` starts it"
    rule = rules.state_for(trigger) if trigger.type == TRIGGERS else None
    if rule == "started" and (record is None or record.state_of(trigger.key).released):
        return "the variable group says started; a release starts it"
    return _BY_HAND if trigger.key in by_hand else None
