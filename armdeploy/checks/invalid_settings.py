"""Settings with which a trigger cannot run or a private endpoint cannot be created.

They are refused only in a trigger that is to run and in a new endpoint. Anywhere else they are advice.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from armdeploy.adf.activities import setting
from armdeploy.adf.endpoints import FQDNS, fqdns_of, is_to_private_link_service
from armdeploy.adf.graph import TUMBLING, pipelines_of, trigger_type
from armdeploy.adf.kinds import TRIGGERS
from armdeploy.adf.normalization import parse_time
from armdeploy.adf.resources import Resource
from armdeploy.checks.advice import AdviceContext
from armdeploy.checks.validation.model import Fault, ValidatedFactory
from armdeploy.secrets.values import Secret

TRIGGER_TIME = "trigger-time"
BLOB_PATH = "blob-path"
MISSING_FQDNS = "missing-fqdns"
REFUSED_BY_CHECK = (TRIGGER_TIME, BLOB_PATH, MISSING_FQDNS)
"""These mostly come from a variable group's values, which are what `check` is for."""
WITHOUT_PIPELINE = "trigger-without-pipeline"
CODES = (*REFUSED_BY_CHECK, WITHOUT_PIPELINE)

_SETTINGS = ("typeProperties",)
_RECURRENCE = (*_SETTINGS, "recurrence")
_TIMES = ("startTime", "endTime")
# The form of a Windows time zone id. A list would refuse the zones that Windows gains.
_WINDOWS_ZONE = re.compile(r"UTC(?:[+-]\d\d)?|[^/]+ Standard Time(?: \(\w+\))?|Russia Time Zone \d+", re.IGNORECASE)
_BLOB_PREFIX = re.compile(r"/[^/]*(?:/(?:blobs(?:/.*)?)?)?", re.IGNORECASE | re.DOTALL)


class _Fault(NamedTuple):
    code: str
    path: tuple[str, ...]
    text: str
    """What is wrong with the setting. It never quotes the value, which may come from a secret."""
    hint: str


def faults(resource: Resource, factory: ValidatedFactory) -> Iterator[Fault]:
    if resource.type == TRIGGERS:
        found, refuses = [*_time_faults(resource), *_blob_path_faults(resource)], factory.will_run(resource)
        # A stopped trigger without a pipeline is common, and harmless.
        found += _pipeline_faults(resource) if refuses else ()
    else:
        found, refuses = list(_endpoint_faults(resource)), resource.key not in factory.existing
    return (Fault(code, resource, None, path, text, hint, refuses=refuses) for code, path, text, hint in found)


def ignored_time_zone(trigger: Resource, _: AdviceContext) -> str | None:
    zone = _text_at(trigger, (*_RECURRENCE, "timeZone")) if trigger_type(trigger) == "scheduletrigger" else ""
    if zone.upper() in ("", "UTC"):
        return None
    fields = [field for field in _TIMES if _text_at(trigger, (*_RECURRENCE, field)).upper().endswith("Z")]
    return f"has a time zone other than UTC, and a Z after its {' and '.join(fields)}" if fields else None


def _pipeline_faults(trigger: Resource) -> Iterator[_Fault]:
    is_unknown = any(path[-1] == "referenceName" for path in trigger.secrets)
    if not (pipelines_of(trigger) or is_unknown or trigger_type(trigger) == "reruntumblingwindowtrigger"):
        hint = "Give it a pipeline in dev, or set it to stopped under `triggers`."
        yield _Fault(WITHOUT_PIPELINE, (), "should be running, but it has no pipeline", hint)


def _time_faults(trigger: Resource) -> Iterator[_Fault]:
    holder = {"scheduletrigger": _RECURRENCE, TUMBLING: _SETTINGS}.get(trigger_type(trigger))
    if holder is None:
        return
    # A tumbling window has no time zone, and nothing shows that Azure refuses one without a Z.
    zone = _text_at(trigger, (*holder, "timeZone")) if holder == _RECURRENCE else ""
    if zone and not _WINDOWS_ZONE.fullmatch(zone):
        text = "is not the id of a Windows time zone, so Azure would not start the trigger"
        yield _Fault(TRIGGER_TIME, (*holder, "timeZone"), text, "Write it like UTC or W. Europe Standard Time.")
    is_utc = zone.upper() == "UTC"
    hint = f"Write it like 2030-01-31T06:00:00{'Z' if is_utc or not zone else ''}."
    for path in ((*holder, field) for field in _TIMES):
        if not (written := _text_at(trigger, path)):
            continue
        if (time := parse_time(written.upper())) is None:
            yield _Fault(TRIGGER_TIME, path, "is not a date and time in the form that Azure asks for", hint)
        elif is_utc and time.tzinfo is None:
            text = "has no Z at its end, although the time zone is UTC. Azure would save the trigger, but not start it"
            yield _Fault(TRIGGER_TIME, path, text, hint)


def _blob_path_faults(trigger: Resource) -> Iterator[_Fault]:
    if trigger_type(trigger) != "blobeventstrigger":
        return
    begins, ends = (*_SETTINGS, "blobPathBeginsWith"), (*_SETTINGS, "blobPathEndsWith")
    if (prefix := _text_at(trigger, begins)) and not _BLOB_PREFIX.fullmatch(prefix):
        text = "does not start with /CONTAINER/blobs/, so no file would match it"
        yield _Fault(BLOB_PATH, begins, text, "For the folder 'in' of the container 'sales', write /sales/blobs/in/.")
    for path in (begins, ends):
        if "*" in _text_at(trigger, path):
            text = "holds a *, which is not a wildcard here"
            yield _Fault(BLOB_PATH, path, text, "Give only the start or the end of the path, such as .csv for *.csv.")


def _endpoint_faults(endpoint: Resource) -> Iterator[_Fault]:
    if is_to_private_link_service(endpoint) and not fqdns_of(endpoint):
        text = "lists no host name, and an endpoint to a Private Link Service needs one"
        yield _Fault(MISSING_FQDNS, (FQDNS,), text, "List the hosts that linked services use, like [sql.example.com].")


def _text_at(resource: Resource, path: tuple[str, ...]) -> str:
    """Returns a setting's text, or "" if it is absent or not known yet."""
    value = setting(resource.properties, *path)
    value = value.value if isinstance(value, Secret) else value
    # A variable without a value is a problem of its own.
    return value.strip() if isinstance(value, str) and "$(" not in value else ""
