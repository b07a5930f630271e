"""Ways in which the service may show a body differently from how it was sent, with the same meaning.

Each gives the same result when it is applied twice, so a body that is read and sent back reads the same.
"""

import re
from datetime import datetime, timedelta, timezone

from armdeploy.core.jsonvalues import Json, map_leaves
from armdeploy.sandbox.catalog import GLOBAL_PARAMETERS, RUNTIMES, TRIGGERS
from armdeploy.sandbox.settings import Surprises

_ZERO_FRACTION = re.compile(r"(?<=\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\.0+(?!\d)")
_OTHER_ZONE = timezone(timedelta(hours=1))

_TIMES = ("startTime", "endTime")
_ENUMS = ("type", "frequency", "method", "computeType", "writeBehavior")
_NUMBERS_AS_TEXT = ("interval", "retry")
_DECLARATIONS = ("parameters", "variables")
# The service does not know what these mean, so another spelling would be another value.
_USER_DATA = ("value", "defaultValue", "body", "headers", "annotations", "baseParameters", *_DECLARATIONS)
_OMITTED_IF_EMPTY = ("annotations", "dependsOn", "userProperties", "secureInput", "secureOutput", *_DECLARATIONS)
_ADDED_INSIDE: dict[str, dict[str, Json]] = {
    "typeProperties": {"serviceOptions": {"tier": "Standard"}},
    "policy": {"retryBackoff": "Fixed"},
}


def respell(collection: str, properties: dict[str, Json], surprises: Surprises) -> dict[str, Json]:
    if surprises.respelt_values:
        properties = _respell_values(collection, properties)
    if surprises.added_fields and collection != GLOBAL_PARAMETERS:
        properties = _add_and_omit(properties, {"schemaRevision": 2})
    return map_leaves(properties, _shorten_dates) if surprises.dates_shortened else properties


def shorten_trigger_date(value: Json, key: str) -> Json:
    return _shorten_dates(value) if key in _TIMES else value


def _shorten_dates(value: Json) -> Json:
    return _ZERO_FRACTION.sub("", value) if isinstance(value, str) else value


def _add_and_omit(value: Json, added: dict[str, Json]) -> Json:
    if isinstance(value, list):
        return [_add_and_omit(item, added) for item in value]
    if not isinstance(value, dict):
        return value
    shown = dict(added)
    for key, child in value.items():
        if key in _OMITTED_IF_EMPTY and (child is False or child in ([], {})):
            continue
        inside = {"isolation": "None"} if key.lower().endswith("activities") else _ADDED_INSIDE.get(key, {})
        shown[key] = child if key in _USER_DATA else _add_and_omit(child, inside)
    return shown


def _respell_values(collection: str, properties: dict[str, Json]) -> dict[str, Json]:
    respelt: dict[str, Json] = _respell(properties, "parameters" if collection == GLOBAL_PARAMETERS else "")
    # The rules read these two types as they are spelt, and must still know a body that is sent back.
    if collection in (TRIGGERS, RUNTIMES) and "type" in properties:
        respelt["type"] = properties["type"]
    return respelt


def _respell(value: Json, key: str) -> Json:
    if key in _DECLARATIONS and isinstance(value, dict):
        return {name: _respell_declaration(each) for name, each in value.items()}
    if key in _USER_DATA:
        return value
    if isinstance(value, dict):
        return {name: _respell(child, name) for name, child in value.items()}
    return [_respell(item, key) for item in value] if isinstance(value, list) else _respell_leaf(value, key)


def _respell_declaration(declaration: Json) -> Json:
    is_typed = isinstance(declaration, dict) and "type" in declaration
    return {**declaration, "type": _respell_leaf(declaration["type"], "type")} if is_typed else declaration


def _respell_leaf(value: Json, key: str) -> Json:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return str(value) if key in _NUMBERS_AS_TEXT or abs(value) > 2**53 else float(value)
    if isinstance(value, str) and key in _ENUMS and value.isalnum():
        return value.lower()
    return _in_other_zone(value) if isinstance(value, str) and key in _TIMES else value


def _in_other_zone(text: str) -> str:
    try:
        time = datetime.fromisoformat(text)
        return time.astimezone(_OTHER_ZONE).isoformat() if time.tzinfo else text
    except (ValueError, OverflowError):
        return text
