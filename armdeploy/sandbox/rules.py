"""When Data Factory refuses to write, delete, start, stop or subscribe."""

import re
from datetime import datetime

from armdeploy.core.jsonvalues import Json, canonical, dig, strings_in
from armdeploy.core.paths import walk
from armdeploy.sandbox.catalog import DATASETS, ENDPOINTS, LINKED_SERVICES, NETWORKS, PIPELINES, RUNTIMES, TRIGGERS
from armdeploy.sandbox.documents import Document, Documents, view
from armdeploy.sandbox.exchange import encoded, factory_error
from armdeploy.sandbox.hiding import hide_linked_service
from armdeploy.sandbox.shared import Phase

MAX_ENTITIES = 5000
_MAX_KILOBYTES = {PIPELINES: 200, DATASETS: 2000, LINKED_SERVICES: 2000}

_TUMBLING = "TumblingWindowTrigger"
_NO_NODE = "NeedRegistration"
_WITHOUT_ZONE = re.compile(r"[0-9-]+(?:[T ][0-9:.]+)?")


def check_etag(current: str | None, if_match: str | None) -> None:
    if if_match not in (None, "*") and str(if_match).strip('"') != current:
        message = "The document was changed since it was read: its etag does not match If-Match."
        raise factory_error(message, code="PreconditionFailed", status=412)


def check_write(documents: Documents, old: Document | None, new: Document) -> None:
    target = documents.id_of(new.address)
    if old:
        _check_update(documents, old, new)
    elif len(documents.by_key) >= MAX_ENTITIES:
        message = f"The factory already has {MAX_ENTITIES} entities, which is the limit."
        raise factory_error(message, target, "FactoryEntityLimitExceeded")
    elif new.address.collection == ENDPOINTS:
        _check_new_endpoint(documents, new)
    for key, name in new.references.items():
        if key not in documents.by_key:
            message = f"The document creation or update failed because of invalid reference '{name.lower()}'."
            raise factory_error(message, target)
    if new.address.collection == LINKED_SERVICES:
        _check_node(documents, new)
    if documents.shared.settings.enforce_entity_sizes and (excess := _excess(new)):
        raise factory_error(f"The document is over the limit of {excess}.", target)


def check_delete(documents: Documents, document: Document) -> None:
    address = document.address
    if address.collection == NETWORKS:
        raise factory_error("A managed virtual network cannot be deleted.", code="MethodNotAllowed", status=405)
    if address.collection == TRIGGERS:
        check_trigger_removal(documents, document)
    else:
        _check_not_running(documents, document)
    if referrer := next(documents.referrers(address.key), None):
        message = f"The document cannot be deleted since it is referenced by {referrer.address.name}."
        raise factory_error(message, documents.id_of(address))


def _check_update(documents: Documents, old: Document, new: Document) -> None:
    collection = old.address.collection
    if collection == TRIGGERS:
        check_trigger_update(documents, old, new)
        return
    _check_not_running(documents, old)
    if collection == RUNTIMES:
        was_linked, is_linked = (bool(dig(each.written, "typeProperties", "linkedInfo")) for each in (old, new))
        if old.written.get("type") != new.written.get("type") or (is_linked and not was_linked):
            raise factory_error(
                "Updating property type is not supported.", code="DataFactoryPropertyUpdateNotSupported"
            )
    if collection == ENDPOINTS:
        same_names = (new.written.get("fqdns") or []) in ([], view(documents, old)["properties"]["fqdns"])
        if _link(old) != _link(new) or not same_names:
            message = f"The managed private endpoint {old.address.name} exists, and cannot be changed."
            raise factory_error(message, documents.id_of(old.address), "InvalidResourceRequest")


def _check_not_running(documents: Documents, document: Document) -> None:
    if document.is_running and documents.shared.behaviour.running_refuses_updates:
        message = f"{document.address.name} cannot be changed while it is running. Stop it first."
        raise factory_error(message, documents.id_of(document.address))


def set_node(documents: Documents, runtime: Document, registered: bool) -> None:
    runtime.state = Phase("Online" if registered else _NO_NODE)
    documents.save(runtime)


def _check_node(documents: Documents, service: Document) -> None:
    lacks_node = any(documents.by_key[key].state.final == _NO_NODE for key in service.references)
    if lacks_node and hide_linked_service(service.written, mask_others=True)[1]:
        message = "Failed to encrypt sub-resource payload: the self-hosted integration runtime has no node."
        raise factory_error(message, documents.id_of(service.address))


def _check_new_endpoint(documents: Documents, new: Document) -> None:
    if "/microsoft.network/privatelinkservices/" in _link(new)[0] and not new.written.get("fqdns"):
        message = (
            "Invalid resource request. Resource type: 'ManagedPrivateEndpoint', Resource name:"
            f" '{new.address.name}' 'Error: Invalid payload'."
        )
        raise factory_error(message, documents.id_of(new.address), "InvalidResourceRequest")
    for other in documents.listed(ENDPOINTS):
        if _link(other) == _link(new) or other.address.key == new.address.key:
            message = (
                "Invalid resource request. Resource type: 'ManagedPrivateEndpoint', Resource name:"
                f" '{new.address.name}' 'Error: A managed private endpoint to the data source already exist.'"
            )
            raise factory_error(message, documents.id_of(new.address), "InvalidResourceRequest")


def _link(endpoint: Document) -> list[str]:
    return [str(endpoint.written.get(name)).lower() for name in ("privateLinkResourceId", "groupId")]


def _excess(document: Document) -> str | None:
    body, collection = document.written, document.address.collection
    if collection in _MAX_KILOBYTES and len(encoded(body)) > _MAX_KILOBYTES[collection] * 1024:
        return f"{_MAX_KILOBYTES[collection]} KB"
    if collection == PIPELINES and _count_activities(body) > 120:
        return "120 activities"
    if collection == PIPELINES and isinstance(body.get("parameters"), dict) and len(body["parameters"]) > 50:
        return "50 parameters"
    if any(len(text) > 8192 and text.startswith("@") for text in strings_in(body)):
        return "8192 characters in an expression"
    return None


def _count_activities(body: Json) -> int:
    lists = ((path, value) for path, value in walk(body) if isinstance(value, list))
    return sum(len(value) for path, value in lists if str(path[-1]).lower().endswith("activities"))


def is_event_trigger(trigger: Document) -> bool:
    return trigger.written.get("type") in ("BlobEventsTrigger", "CustomEventsTrigger")


def lacks_subscription(trigger: Document) -> bool:
    return is_event_trigger(trigger) and trigger.subscription.final != "Enabled"


def check_trigger_update(documents: Documents, old: Document, new: Document) -> None:
    _check_not_provisioning(documents, old)
    if documents.shared.behaviour.identical_put_passes and canonical(old.written) == canonical(new.written):
        return
    check_trigger_removal(documents, old)
    if old.written.get("type") != _TUMBLING or new.written.get("type") != _TUMBLING:
        return
    before, after = _window(old), _window(new)
    if before[0] != after[0]:
        message = "Start time cannot be updated for Tumbling Window Trigger."
        raise factory_error(message, code="TumblingWindowTriggerStartTimeUpdateNotAllowed")
    if before != after:
        message = "Frequency or interval cannot be updated for Tumbling Window Trigger."
        raise factory_error(message, code="TumblingWindowTriggerFrequencyOrIntervalUpdateNotAllowed")


def check_trigger_removal(documents: Documents, trigger: Document) -> None:
    if trigger.is_running:
        message = "Cannot update enabled Trigger; the trigger needs to be disabled first. "
        raise factory_error(message, code="TriggerEnabledCannotUpdate")
    _check_not_provisioning(documents, trigger)
    _check_no_dependent_runs(documents, trigger)


def check_start(documents: Documents, trigger: Document) -> None:
    if trigger.is_running:
        return
    name, behaviour = trigger.address.name, documents.shared.behaviour
    _check_not_provisioning(documents, trigger)
    runs = trigger.written.get("pipelines") or [trigger.written.get("pipeline")]
    if not isinstance(runs, list) or not all(dig(run, "pipelineReference", "referenceName") for run in runs):
        raise factory_error(f"Missing or invalid pipeline references for trigger {name}", name)
    _check_recurrence(trigger)
    _check_blob_path(trigger)
    if lacks_subscription(trigger) and not behaviour.start_subscribes:
        raise factory_error(f"Trigger {name} is not subscribed to events. Call subscribeToEvents first.", name)
    if behaviour.trigger_order_enforced and trigger.written.get("type") == _TUMBLING:
        for key, upstream in trigger.references.items():
            if key.startswith(f"{TRIGGERS}/") and not documents.by_key[key].is_running:
                raise factory_error(f"Trigger {name} cannot start: it depends on {upstream}, which is stopped.", name)


def _check_recurrence(trigger: Document) -> None:
    recurrence = dig(trigger.written, "typeProperties", "recurrence")
    zone = str(dig(recurrence, "timeZone"))
    times = (str(dig(recurrence, name)) for name in ("startTime", "endTime"))
    if "/" in zone:
        fault = f"an invalid time zone '{zone}'"
    elif zone.upper() == "UTC" and any(map(_WITHOUT_ZONE.fullmatch, times)):
        fault = "a time without the zone designator Z"
    else:
        return
    message = f"The recurrence of trigger has {fault}."
    raise factory_error(message, trigger.address.name, "InvalidWorkflowTriggerRecurrence")


def _check_blob_path(trigger: Document) -> None:
    """Refuses a path that no blob can have. Azure may instead start the trigger, which then never fires."""
    root, *segments = str(dig(trigger.written, "typeProperties", "blobPathBeginsWith") or "").rstrip("/").split("/")
    if root or (len(segments) > 1 and segments[1].lower() != "blobs"):
        raise factory_error("The content of blobPathBeginsWith is not in an accepted format.", trigger.address.name)


def start_trigger(documents: Documents, trigger: Document) -> None:
    check_start(documents, trigger)
    if not trigger.is_running:
        if is_event_trigger(trigger):
            trigger.subscription = Phase("Enabled")
        documents.set_state(trigger, Phase("Started"))


def stop_trigger(documents: Documents, trigger: Document, deprovisioning_seconds: float) -> None:
    if trigger.is_running:
        _check_no_dependent_runs(documents, trigger)
        if not documents.shared.behaviour.stop_keeps_subscription:
            set_subscription(documents, trigger, "Disabled", deprovisioning_seconds)
        documents.set_state(trigger, Phase("Stopped"))


def request_subscription(documents: Documents, trigger: Document, status: str, seconds: float) -> None:
    """Changes a subscription. Repeating a change in progress does nothing, and reversing it is refused."""
    if trigger.subscription.final != status:
        _check_not_provisioning(documents, trigger)
        set_subscription(documents, trigger, status, seconds)


def set_subscription(documents: Documents, trigger: Document, status: str, seconds: float) -> None:
    transient = "Provisioning" if status == "Enabled" else "Deprovisioning"
    trigger.subscription = documents.shared.phase(transient, seconds if is_event_trigger(trigger) else 0, status)
    documents.save(trigger)


def _check_not_provisioning(documents: Documents, trigger: Document) -> None:
    if trigger.subscription.is_transient(documents.shared.clock):
        raise factory_error("Resource cannot be updated during provisioning")


def _check_no_dependent_runs(documents: Documents, trigger: Document) -> None:
    if documents.shared.behaviour.trigger_order_enforced:
        for dependent in documents.referrers(trigger.address.key):
            if dependent.is_running and dependent.written.get("type") == _TUMBLING:
                name = trigger.address.name
                message = f"Trigger {name} cannot be stopped or updated while {dependent.address.name} depends on it."
                raise factory_error(message, name)


def _window(trigger: Document) -> tuple[Json, str, str]:
    start, frequency, interval = (
        str(dig(trigger.written, "typeProperties", name)) for name in ("startTime", "frequency", "interval")
    )
    try:
        return datetime.fromisoformat(start), frequency.lower(), interval
    except ValueError:
        return start, frequency.lower(), interval
