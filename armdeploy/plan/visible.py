"""A body without what the service adds or respells."""

from datetime import UTC, datetime

from armdeploy.core.jsontext import Json
from armdeploy.core.kinds import GLOBAL_PARAMETERS, NETWORKS, TRIGGERS
from armdeploy.core.masking import is_secret_name
from armdeploy.core.resources import Resource

POINTER = "encryptedCredential"
UNREADABLE = ("interactiveQuery",)
"""Settings that the service takes and does not give back."""

_NEEDS_TIDYING = (":null", ".0,", ".0}", ".0]", POINTER)


def visible(resource: Resource) -> dict[str, Json]:
    body: dict[str, Json] = resource.properties
    if any(map(resource.text.__contains__, _NEEDS_TIDYING)):
        body = _tidy(body)
    if resource.type == TRIGGERS and "typeProperties" in body:
        return {**body, "typeProperties": _with_plain_times(body["typeProperties"])}
    if resource.type == NETWORKS:
        return {key: value for key, value in body.items() if (key, value) != ("preventDataExfiltration", False)}
    if resource.type == GLOBAL_PARAMETERS:
        return {key: _with_lower_case_type(entry) for key, entry in body.items()}
    return body


def may_be_withheld(key: str) -> bool:
    """Whether a linked service may come back without this setting. A SAS URI need not be secret to be taken for one."""
    return is_secret_name(key) or key == "sasUri"


def parse_time(text: Json) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except (ValueError, TypeError):
        return None


def _tidy(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _tidy(child) for key, child in value.items() if child is not None and key != POINTER}
    if isinstance(value, list):
        return [_tidy(child) for child in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _with_plain_times(value: Json, key: str = "") -> Json:
    """One spelling for each instant. A time with no zone stays apart from one in UTC."""
    if isinstance(value, dict):
        return {name: _with_plain_times(child, name) for name, child in value.items()}
    time = parse_time(value) if key.endswith("Time") else None
    if time is None or time.year in (1, 9999):
        return value
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z") if time.tzinfo else time.isoformat()


def _with_lower_case_type(entry: Json) -> Json:
    return {**entry, "type": str(entry["type"]).lower()} if isinstance(entry, dict) and "type" in entry else entry
