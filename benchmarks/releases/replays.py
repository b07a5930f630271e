"""The calls that each rival makes, in its order and with its waits, but none of its computing."""

from collections.abc import Callable

from armdeploy.core.jsonvalues import Json
from benchmarks.project import FACTORY
from benchmarks.releases.rest import Rest
from benchmarks.synthetic import SECRET, SECRET_PARAMETER, Item, Model, parameter_file
from benchmarks.workloads import Workload

POLL_SECONDS = 15

_SIX_TYPES = ("triggers", "pipelines", "dataflows", "datasets", "linkedServices", "integrationRuntimes")
_BLOB_CALL_SECONDS = 0.2
_DEPLOYMENT = "ARMTemplateForFactory"


def microsofts_flow(rest: Rest, workload: Workload, deploy: Callable[[], None]) -> None:
    """PrePostDeploymentScript Ver2, before and after a deployment of the whole template."""
    for trigger in _changed_triggers(workload, rest.listed("triggers")):
        if trigger.on_events:
            _set_subscription(rest, trigger, "unsubscribeFromEvents", "Disabled")
        rest.factory("POST", f"{trigger.key}/stop")
    deploy()
    live = rest.listed(*_SIX_TYPES)
    _delete_orphans(rest, workload, live)
    for trigger in _stopped_triggers(workload, live):
        if trigger.on_events:
            _set_subscription(rest, trigger, "subscribeToEvents", "Enabled")
        rest.factory("POST", f"{trigger.key}/start")


def arm_task(rest: Rest, template: Json, model: Model, poll_seconds: float) -> None:
    body = {"properties": {"mode": "Incremental", "template": template, "parameters": all_parameters(model)}}
    rest.deployment("POST", f"{_DEPLOYMENT}/validate", body)
    rest.deployment("PUT", _DEPLOYMENT, body)

    def is_over() -> bool:
        properties = rest.deployment("GET", _DEPLOYMENT)["properties"]
        if properties["provisioningState"] in ("Failed", "Canceled"):
            raise RuntimeError(f"The deployment failed: {properties.get('error')}")
        return bool(properties["provisioningState"] == "Succeeded")

    rest.poll(is_over, poll_seconds)


def all_parameters(model: Model) -> dict[str, Json]:
    secret = {SECRET_PARAMETER: {"value": SECRET}} if any(item.has_secret for item in model.values()) else {}
    return {"factoryName": {"value": FACTORY}, **parameter_file(model)["parameters"], **secret}


def datafactory_tools(rest: Rest, workload: Workload) -> None:
    """azure.datafactory.tools at its fastest: incremental, and stopping only the triggers that it deploys."""
    rest.factory("GET")
    # Its hashes are in a storage account, which the sandbox does not have.
    rest.sleep(3 * _BLOB_CALL_SECONDS)
    for trigger in _changed_triggers(workload, rest.listed("triggers")):
        rest.factory("POST", f"{trigger.key}/stop")
    for item in (*workload.resent, *workload.written):
        rest.factory("PUT", item.key, {"properties": item.properties})
    rest.factory("GET")
    live = rest.listed(*_SIX_TYPES, "credentials")
    _delete_orphans(rest, workload, live)
    rest.sleep(_BLOB_CALL_SECONDS)
    for trigger in _stopped_triggers(workload, live):
        rest.factory("POST", f"{trigger.key}/start")


def _changed_triggers(workload: Workload, live: dict[str, Json]) -> list[Item]:
    return [item for item in workload.written if live.get(item.key, {}).get("runtimeState") == "Started"]


def _stopped_triggers(workload: Workload, live: dict[str, Json]) -> list[Item]:
    return [item for key, item in workload.after.items() if live[key].get("runtimeState") == "Stopped"]


def _delete_orphans(rest: Rest, workload: Workload, live: dict[str, Json]) -> None:
    for item in workload.deleted:
        if item.key in live:
            rest.factory("DELETE", item.key)


def _set_subscription(rest: Rest, trigger: Item, action: str, wanted: str) -> None:
    def reports_it(route: str) -> bool:
        return bool(rest.factory("POST", f"{trigger.key}/{route}")["status"] == wanted)

    if not reports_it(action):
        rest.poll(lambda: reports_it("getEventSubscriptionStatus"), POLL_SECONDS)
