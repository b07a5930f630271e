"""What Azure adds to a body, respells in it or hides of it."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from armdeploy.adf.kinds import CDCS, GLOBAL_PARAMETERS, NETWORKS, TRIGGERS
from armdeploy.adf.monitoring import without_defaults
from armdeploy.adf.resources import Resource
from armdeploy.core.jsonvalues import Json, dig, transform
from armdeploy.core.paths import PropertyPath, leaves, value_at
from armdeploy.secrets.classifier import is_secret_part, is_secret_property
from armdeploy.secrets.connection_strings import parts_of
from armdeploy.secrets.values import Secret, is_asterisks

ENCRYPTED_CREDENTIAL = "encryptedCredential"
UNREADABLE = ("interactiveQuery",)
"""Settings that Azure accepts and never returns."""

CREDENTIAL_PATH: PropertyPath = ("typeProperties", ENCRYPTED_CREDENTIAL)

_NEEDS_TIDYING = (":null", ".0,", ".0}", ".0]", ENCRYPTED_CREDENTIAL)
# Azure drops the zeros that end a time's fraction, in any text.
_ZEROS_OF_FRACTION = re.compile(r"(?<=T\d\d:\d\d:\d\d)(?:\.0{1,9}|(\.\d{0,8}[1-9])0{1,8})(?!\d)")
_FRACTION = re.compile(r":\d\d\.\d")


def normalize(resource: Resource) -> dict[str, Json]:
    body: dict[str, Json] = resource.properties
    if any(map(resource.text.__contains__, _NEEDS_TIDYING)) or _FRACTION.search(resource.text):
        body = transform(body, _tidy)
    if not resource.kind.in_factory:
        return without_defaults(resource.type, body)
    if resource.type == TRIGGERS and "typeProperties" in body:
        return {**body, "typeProperties": transform(body["typeProperties"], _plain_time)}
    if resource.type == NETWORKS:
        return {key: value for key, value in body.items() if (key, value) != ("preventDataExfiltration", False)}
    if resource.type == CDCS:
        return {key: value for key, value in body.items() if key != "id"}
    if resource.type == GLOBAL_PARAMETERS:
        return {key: _with_lower_case_type(entry) for key, entry in body.items()}
    return body


def parse_time(text: Json) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except (ValueError, TypeError):
        return None


def time_text(time: datetime) -> str:
    """Writes a time in UTC, with a Z. A time with no zone gets none."""
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z") if time.tzinfo else time.isoformat()


def without_zero_fractions(text: str) -> str:
    return _ZEROS_OF_FRACTION.sub(r"\1", text) if "." in text else text


def _tidy(value: Json, _: str) -> Json:
    if isinstance(value, dict):
        return {key: child for key, child in value.items() if child is not None and key != ENCRYPTED_CREDENTIAL}
    if isinstance(value, str):
        return without_zero_fractions(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _plain_time(value: Json, key: str) -> Json:
    """Gives each instant one spelling. A time with no zone stays different from one in UTC."""
    time = parse_time(value) if key.endswith("Time") else None
    if time is None or time.year in (1, 9999):
        return value
    return time_text(time)


def _with_lower_case_type(entry: Json) -> Json:
    return {**entry, "type": str(entry["type"]).lower()} if isinstance(entry, dict) and "type" in entry else entry


def masked_paths(resource: Resource) -> Iterator[PropertyPath]:
    if "***" not in resource.text and not resource.secrets:
        return
    for path, leaf in leaves(resource.properties):
        if isinstance(leaf, Secret):
            masked = is_mask(leaf)
        elif is_asterisks(leaf):
            key, holder = path[-1], value_at(resource.properties, path[:-1])
            masked = isinstance(key, str) and is_secret_property(path[-2] if len(path) > 1 else None, holder, key)
        else:
            masked = resource.kind.drops_secrets and _is_or_holds_mask(leaf)
        if masked:
            yield path


def encrypted_credential(resource: Resource) -> Json:
    """Returns the pointer to the secrets that Azure keeps for a linked service, or None."""
    return dig(resource.properties, "typeProperties", ENCRYPTED_CREDENTIAL) or None


def hides_secret(live: Resource) -> bool:
    return bool(encrypted_credential(live) or any(masked_paths(live)))


def is_mask(secret: Secret) -> bool:
    return any(_is_or_holds_mask(value) for _, value in leaves(secret.value))


def _is_or_holds_mask(value: Json) -> bool:
    parts = (parts_of(value) or {}) if isinstance(value, str) and "***" in value else {}
    return is_asterisks(value) or any(is_secret_part(name) and is_asterisks(part) for name, part in parts.items())
