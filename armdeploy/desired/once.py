"""Patches with `once`: the value is written where the factory has none, and after that the live value stays."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.adf.resources import GLOBALS, Key, Resource, Resources, key_of
from armdeploy.config.variables import NOW
from armdeploy.core.jsonvalues import ABSENT, Json, dig, map_leaves
from armdeploy.core.paths import value_at, with_value
from armdeploy.desired.model import Environment, SetOnce
from armdeploy.desired.patch_paths import by_reference, find_places
from armdeploy.desired.patches import Applied


def set_once(applied: Sequence[Applied], resources: Resources) -> list[SetOnce]:
    """Returns the places whose last patch has `once`. `resources` are in ARM's form."""
    found: dict[Key, list[SetOnce]] = {}
    for each in applied:
        if not (each.patch.once or each.key in found):
            continue
        earlier = [one for one in found.get(each.key, ()) if one.path[: len(each.path)] != each.path]
        found[each.key] = [
            replace(one, patched_inside=(*one.patched_inside, each.path))
            if each.path[: len(one.path)] == one.path
            else one
            for one in earlier
        ]
        value = value_at(resources[each.key].properties, each.path)
        if each.patch.once and value is not ABSENT:
            key = key_of(GLOBAL_PARAMETERS, str(each.path[0])) if each.key == GLOBALS else each.key
            found[each.key].append(SetOnce(key, each.path, value))
    return [one for places in found.values() for one in places]


def with_once_values(resources: Resources, places: Iterable[SetOnce], live: Resources, now: float) -> Resources:
    """Gives each place its live value, or else the patch's with `$(NOW)` filled in."""
    result = dict(resources)
    for place in places:
        if (resource := result.get(place.key)) is None:
            continue
        value = _live_value(place, resource, live.get(place.key))
        if value is ABSENT or value is None:
            value = _filled(place.value, _time_for(resource, now))
        body = with_value(resource.properties, place.path, value)
        for path in place.patched_inside:
            body = with_value(body, path, value_at(resource.properties, path))
        result[place.key] = resource.with_properties(body)
    return result


def with_live_values(environment: Environment, live: Resources, now: float) -> Environment:
    """Completes the desired state. What a saved plan compares keeps `$(NOW)`, so the plan does not go stale."""
    desired = environment.desired
    resources = with_once_values(desired.resources, desired.set_once, live, now)
    return replace(environment, desired=replace(desired, resources=resources))


def _filled(value: Json, time: str) -> Json:
    return map_leaves(value, lambda leaf: leaf.replace(NOW, time) if isinstance(leaf, str) else leaf)


def _time_for(resource: Resource, now: float) -> str:
    """Writes the time in UTC. A schedule in another zone takes no Z, and gets a time that has passed in every zone."""
    time = datetime.fromtimestamp(now, UTC)
    zone = dig(resource.properties, "typeProperties", "recurrence", "timeZone") or "UTC"
    if str(zone).upper() == "UTC":
        return time.strftime("%Y-%m-%dT%H:%M:%SZ")
    return (time - timedelta(hours=12)).strftime("%Y-%m-%dT%H:%M:%S")


def _live_value(place: SetOnce, wanted: Resource, live: Resource | None) -> Json:
    found = find_places([live], by_reference(wanted.properties, place.path)) if live else []
    return next((value_at(resource.properties, path) for resource, path in found), ABSENT)
