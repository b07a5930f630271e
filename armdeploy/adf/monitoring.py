"""The bodies of Azure Monitor's resources: alerts, action groups and diagnostic settings.

ARM replaces such a resource whole. So its body here is its `properties` together with its location, tags and so on.
"""

import re
from collections.abc import Iterator

from armdeploy.adf.kinds import (
    ACTION_GROUPS,
    ACTIVITY_LOG_ALERTS,
    DIAGNOSTIC_SETTINGS,
    METRIC_ALERTS,
    QUERY_RULES,
    Kind,
)
from armdeploy.core.jsonvalues import Json, dig, transform, without_nulls
from armdeploy.core.paths import PropertyPath, leaves
from armdeploy.secrets.structure import typed_in_secrets
from armdeploy.secrets.values import is_asterisks

BESIDE_PROPERTIES = ("location", "tags", "kind", "identity")
CATEGORY_LISTS = ("logs", "metrics")

_ACTION_GROUP_ID = re.compile(
    r"(/subscriptions/[^/]+/resourcegroups/[^/]+)/providers/microsoft\.insights/actiongroups/([^/]+)", re.IGNORECASE
)
_FACTORY_ID = re.compile(
    r"/subscriptions/[^/\s]+/resourcegroups/[^/\s]+/providers/microsoft\.datafactory/factories/[a-z0-9-]+",
    re.IGNORECASE,
)
_PROSE = ("description", "displayName", "name", "tags")
_DURATION = re.compile(r"P(?:(\d{1,9})D)?(?:T(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,9})S)?)?")
_DURATIONS = ("windowSize", "evaluationFrequency", "muteActionsDuration", "overrideQueryTimeRange", "timeGrain")
_OFF_BY_DEFAULT = ("useCommonAlertSchema", "useAadAuth", "skipMetricValidation", "skipQueryValidation")
_DEFAULTS: dict[str, dict[str, Json]] = {
    METRIC_ALERTS: {"autoMitigate": True},
    ACTIVITY_LOG_ALERTS: {"enabled": True},
    QUERY_RULES: {"kind": "LogAlert"},
}
# Query rules had another form before this version.
_QUERY_RULES_SINCE = "2020"


def api_version_for(kind: Kind, stated: str) -> str:
    """Chooses the version to write and read with. An old one would hide what was added since, such as a receiver."""
    is_other_form = kind.type == QUERY_RULES and stated < _QUERY_RULES_SINCE
    return stated if is_other_form or stated[:10] > kind.api_version[:10] else kind.api_version


def flattened(resource: Json) -> dict[str, Json]:
    """Makes the body of a resource that is in ARM's form."""
    properties = dig(resource, "properties")
    beside = {key: value for key in BESIDE_PROPERTIES if (value := dig(resource, key)) is not None}
    return {**(properties if isinstance(properties, dict) else {}), **beside}


def in_arm_form(resource_type: str, body: dict[str, Json]) -> dict[str, Json]:
    # Without `tags`, Azure may keep the old ones.
    beside: dict[str, Json] = {} if resource_type == DIAGNOSTIC_SETTINGS else {"tags": {}}
    beside |= {key: body[key] for key in BESIDE_PROPERTIES if key in body}
    return {**beside, "properties": {key: value for key, value in body.items() if key not in BESIDE_PROPERTIES}}


def tidied(kind: Kind, body: dict[str, Json]) -> dict[str, Json]:
    """Takes out what Azure owns or pads a body with. The result means the same, and can be sent.

    Stored fingerprints depend on this. A change to it shows false drift.
    """
    body = {key: value for key, value in without_nulls(body).items() if key not in kind.service_fields}
    if isinstance(location := body.get("location"), str) and not location.startswith("["):
        body["location"] = location.replace(" ", "").lower()
    if isinstance(identity := body.get("identity"), dict):
        body["identity"] = _without(identity, "principalId", "tenantId")
        if isinstance(assigned := identity.get("userAssignedIdentities"), dict):
            body["identity"]["userAssignedIdentities"] = {name: {} for name in assigned}
    lists = {key: value for key, value in body.items() if isinstance(value, list)}
    if kind.type == ACTION_GROUPS:
        body |= {key: [_without(each, "status") for each in receivers] for key, receivers in lists.items()}
    if kind.type == DIAGNOSTIC_SETTINGS:
        body |= {key: _enabled_categories(lists[key]) for key in CATEGORY_LISTS if key in lists}
    may_be_left_out = ("tags", "Receivers", *CATEGORY_LISTS)
    return {key: value for key, value in body.items() if not (key.endswith(may_be_left_out) and value in ([], {}))}


def without_defaults(resource_type: str, body: dict[str, Json]) -> dict[str, Json]:
    """Leaves out the values that mean the same as none. The result is for comparing."""
    defaults = _DEFAULTS.get(resource_type, {})
    rest = {key: value for key, value in body.items() if key != "tags" and defaults.get(key, ...) != value}
    plain: dict[str, Json] = transform(rest, _without_empty)
    return {**plain, "tags": body["tags"]} if "tags" in body else plain


def in_one_spelling(value: Json, key: str) -> Json:
    """For `transform`: gives equal resource ids, and equal durations such as PT60M and PT1H, one spelling."""
    if not isinstance(value, str):
        return value
    if key in _DURATIONS and (parts := _DURATION.fullmatch(value)):
        seconds = sum(int(part or 0) * unit for part, unit in zip(parts.groups(), (86400, 3600, 60, 1), strict=True))
        return f"PT{seconds}S"
    return value.lower() if value.lower().startswith("/subscriptions/") else value


def action_groups_in(body: Json, group_id: str) -> Iterator[tuple[PropertyPath, str]]:
    """Yields where a body names an action group of this resource group, with the action group's name."""
    for path, leaf in leaves(body):
        found = _ACTION_GROUP_ID.fullmatch(leaf) if isinstance(leaf, str) else None
        if found and found[1].lower() == group_id.lower():
            yield path, found[2]


def texts_in(body: Json) -> Iterator[tuple[PropertyPath, str]]:
    """Yields the texts that decide what a resource does, as opposed to those that describe it."""
    return ((path, leaf) for path, leaf in leaves(body) if isinstance(leaf, str) and not {*path}.intersection(_PROSE))


def factories_in(body: Json) -> Iterator[tuple[PropertyPath, str]]:
    """Yields the ids of the factories that a body names, in a scope, a condition or a query."""
    return ((path, found) for path, text in texts_in(body) for found in _FACTORY_ID.findall(text))


def typed_secret_paths(body: Json) -> set[PropertyPath]:
    """Finds the keys in receivers, and in the properties that an alert passes to them. Azure shows these in full."""

    def is_sent_on(path: PropertyPath) -> bool:
        return any(str(step).lower().endswith(("receivers", "properties", "payload")) for step in path)

    return {path for path, text in typed_in_secrets(body) if is_sent_on(path) and not is_asterisks(text)}


def category_of(entry: Json) -> str:
    return str(dig(entry, "category") or dig(entry, "categoryGroup") or "AllMetrics")


def _enabled_categories(entries: list[Json]) -> list[Json]:
    """Azure lists every category that the factory has, in its own order. It also gains new ones over time."""
    enabled = (each for each in entries if not _is_off(dig(each, "enabled")))
    plain = (
        _without(each, "retentionPolicy") if _is_off(dig(each, "retentionPolicy", "enabled")) else each
        for each in enabled
    )
    return sorted(plain, key=lambda each: category_of(each).lower())


def _is_off(value: Json) -> bool:
    return str(value).lower() == "false"


def _without(value: Json, *keys: str) -> Json:
    return {key: child for key, child in value.items() if key not in keys} if isinstance(value, dict) else value


def _without_empty(value: Json, _: str) -> Json:
    if not isinstance(value, dict):
        return value
    return {
        key: child
        for key, child in value.items()
        if child not in ("", [], {}) and not (key in _OFF_BY_DEFAULT and _is_off(child))
    }
