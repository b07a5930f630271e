"""Fingerprints as version 2 of the record and of the saved plan hold them. They do not depend on masking.

Frozen: users have these hashes stored, and any change to the result would show them false drift. That is why this
file has its own normaliser. tests/stored/v2/fingerprints.json holds it to them.
"""

import re
from collections.abc import Collection, Iterable
from datetime import UTC, datetime

from armdeploy.adf.kinds import ENDPOINTS
from armdeploy.adf.monitoring import in_one_spelling, without_defaults
from armdeploy.adf.resources import Resource
from armdeploy.adf.schedules import pipeline_calls
from armdeploy.core.jsonvalues import Json, canonical, short_hash, transform
from armdeploy.core.paths import PropertyPath, blanked
from armdeploy.state import fingerprint_v1

_NEEDS_TIDYING = (":null", ".0,", ".0}", ".0]")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d)?")
_EMPTY: tuple[Json, ...] = (None, "", "false", [], {})


def fingerprint(live: Resource) -> str:
    """Hashes all that Azure shows of a body. Use it to compare one of Azure's answers with another."""
    resource = _without_filled_fqdns(live)
    needs_tidying = any(map(resource.text.__contains__, _NEEDS_TIDYING))
    return short_hash(canonical(transform(resource.properties, _tidy))) if needs_tidying else resource.text_hash


def loose_fingerprint(resource: Resource, secret_paths: Iterable[PropertyPath], added_keys: Collection[str]) -> str:
    """Hashes a body so that it is the same as sent and as Azure will show it.

    It leaves out secrets, which Azure may hide, and the keys that Azure is known to add. It ignores spelling.
    """
    body = _without_filled_fqdns(resource).properties
    for path in {*secret_paths, *resource.secrets}:
        body = blanked(body, path)
    if not resource.kind.in_factory:
        body = transform(without_defaults(resource.type, body), in_one_spelling)
    plain = loosened(body, added_keys)
    if resource.kind.drops_secrets:
        # Version 1 leaves out all that Azure may drop from these.
        return fingerprint_v1.fingerprint(resource.with_properties(plain or {}))
    return short_hash(canonical(plain))


def schedule_fingerprint(trigger: Resource, secret_paths: Iterable[PropertyPath] = ()) -> str:
    """Hashes a trigger's pipelines and their arguments."""
    calls = pipeline_calls(trigger, secret_paths)
    return short_hash(canonical(sorted(canonical([name.lower(), loosened(arguments)]) for name, arguments in calls)))


def loosened(value: Json, added_keys: Collection[str] = (), key: str = "") -> Json:
    """Gives equivalent values one spelling, and leaves out empty ones. `value` must hold no `Secret`."""
    if isinstance(value, dict):
        if str(value.get("type")).lower() == "securestring" and "value" in value:
            return None
        children = (
            (name, loosened(child, added_keys, name)) for name, child in value.items() if name not in added_keys
        )
        return {name: child for name, child in children if child not in _EMPTY}
    if isinstance(value, list):
        return [loosened(item, added_keys, key) for item in value]
    if isinstance(value, str):
        is_word = value.isalnum() and key not in ("value", "defaultValue", "")
        return value.lower() if is_word else _TIME.sub(_in_utc, value) if ":" in value else value
    return None if value is None else canonical(_tidy(value, key))


def _without_filled_fqdns(resource: Resource) -> Resource:
    """Azure fills these in later, except for a Private Link Service."""
    if resource.type != ENDPOINTS or "/privatelinkservices/" in resource.text.lower():
        return resource
    return resource.with_properties({key: value for key, value in resource.properties.items() if key != "fqdns"})


def _tidy(value: Json, _: str) -> Json:
    if isinstance(value, dict):
        return {key: child for key, child in value.items() if child is not None}
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _in_utc(match: re.Match[str]) -> str:
    try:
        time = datetime.fromisoformat(match[0])
        return (time.astimezone(UTC) if time.tzinfo else time).isoformat()
    except (ValueError, OverflowError):
        return match[0]
