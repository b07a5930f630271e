"""How a factory stands against its last release."""

from dataclasses import dataclass

from armdeploy.adf.kinds import TRIGGERS
from armdeploy.adf.resources import Resource, parse_label, report_order, tracked
from armdeploy.azure.factory import LiveFactory
from armdeploy.config.rules import Rules
from armdeploy.core.progress import Progress
from armdeploy.plan.triggers import pending_restarts
from armdeploy.release.triggers import unsubscribed_triggers
from armdeploy.state.drift import drift_of
from armdeploy.state.fingerprint_v1 import fingerprint
from armdeploy.state.record import Record, StateSnapshot
from armdeploy.state.store import Azure


@dataclass(frozen=True)
class Status:
    snapshot: StateSnapshot
    drift: dict[str, str]
    """By label: added, changed or deleted."""
    silent_triggers: dict[str, str]
    """By label, why each should be firing."""
    subscriptions_checked: bool

    @property
    def is_clean(self) -> bool:
        record = self.snapshot.record
        return bool(record and record.last and not (record.underway or self.drift or self.silent_triggers))


def read_status(azure: Azure, rules: Rules, progress: Progress) -> Status:
    live, snapshot = azure.read(progress)
    record = snapshot.record
    ours = [each for _, each in sorted(live.resources.items()) if not rules.ignores(each)]
    deaf = unsubscribed_triggers(azure.factory, ours, rules)
    silent = {each.label: why for each in ours if each.kind.pausable and (why := _why_due(each, record, rules))}
    silent |= {each.label: "it runs, but has lost its event subscription; `recover` mends that" for each in deaf or ()}
    return Status(snapshot, _drift(live, record, rules) if record else {}, silent, deaf is not None)


def _why_due(trigger: Resource, record: Record | None, rules: Rules) -> str | None:
    if trigger.running:
        return None
    if trigger.key in pending_restarts(record):
        return "a release left it off; `recover` starts it"
    rule = rules.state_for(trigger) if trigger.type == TRIGGERS else None
    entry = record.by_key.get(trigger.key) if record else None
    if rule == "started" and (record is None or (entry and entry.released)):
        return "triggers: says started; a release starts it"
    was_running = record and rule != "stopped" and trigger.label in record.running
    return "it ran after the last release, and someone has stopped it" if was_running else None


def _drift(live: LiveFactory, record: Record, rules: Rules) -> dict[str, str]:
    parts = tracked(live.resources.values())
    found = {}
    for key, part in parts.items():
        entry = record.by_key.get(key)
        is_old_news = entry and entry.foreign and entry.foreign == fingerprint(part, entry.secret_paths)
        if not (is_old_news or rules.ignores(part)) and (how := drift_of(part, record)):
            found[part.label] = str(how)
    for label, entry in record.entries.items() if record.underway is None else ():
        key = parse_label(label)
        if entry.released and key not in parts and not rules.ignores_label(label):
            found[label] = "deleted"
    return dict(sorted(found.items(), key=lambda item: report_order(parse_label(item[0]))))
