"""What the record keeps for pipeline runs in progress: what they may still use, and the deletions that they held up."""

from collections.abc import Collection, Mapping

from armdeploy.adf.resources import Resource, Resources, parse_label
from armdeploy.azure.factory import LiveFactory
from armdeploy.azure.runs import KEPT_FOR
from armdeploy.core.jsonvalues import short_hash
from armdeploy.state.drift import etag_to_watch
from armdeploy.state.fingerprint_v2 import fingerprint
from armdeploy.state.record import Record


def deferral_hash(live: Resource) -> str:
    return short_hash(f"{fingerprint(live)} {etag_to_watch(live, ())}")


def still_deferred(record: Record | None, live: Resources, wanted: Resources) -> dict[str, str]:
    """Returns the deferred deletions that are still due, and whose resources nobody has changed since."""
    return {
        label: seen
        for label, seen in (record.deferred.items() if record else ())
        if (key := parse_label(label)) in live and key not in wanted and deferral_hash(live[key]) == seen
    }


def with_dropped(record: Record, live: LiveFactory, new: Mapping[str, Collection[str]]) -> dict[str, dict[str, float]]:
    """Adds the references that a run is about to drop, and forgets those that no pipeline run can need."""
    found = {
        label: {
            used: until
            for used, until in (
                record.dropped_references.get(label, {}) | dict.fromkeys(new.get(label, ()), 0.0)
            ).items()
            if parse_label(used) in live.resources and not (until and live.time - until > KEPT_FOR)
        }
        for label in sorted({*record.dropped_references, *new})
    }
    return {label: each for label, each in found.items() if each}


def dropped_by(record: Record, time: float, now: Resources) -> dict[str, dict[str, float]]:
    """Gives the references that the ending run dropped their time."""
    found = {
        label: {used: until or round(time + 0.5) for used, until in each.items() if parse_label(used) in now}
        for label, each in record.dropped_references.items()
    }
    return {label: each for label, each in found.items() if each}
