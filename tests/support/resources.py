"""Small resources and templates, in the form that Studio publishes."""

DEV = "adf-dev"


def resource(kind, name, properties, **more):
    quoted = name.replace("'", "''")
    return {
        "name": f"[concat(parameters('factoryName'), '/{quoted}')]",
        "type": f"Microsoft.DataFactory/factories/{kind}",
        "apiVersion": "2018-06-01",
        "properties": properties,
        "dependsOn": [],
        **more,
    }


def template(resources, parameters=None):
    """`parameters` maps a name to its declaration, or to a string's default."""
    declared = {
        name: value if isinstance(value, dict) else {"type": "string", "defaultValue": value}
        for name, value in (parameters or {}).items()
    }
    return {
        "$schema": "http://schema.management.azure.com/schemas/2015-01-01/deploymentTemplate.json#",
        "contentVersion": "1.0.0.0",
        "parameters": {"factoryName": {"type": "string", "defaultValue": DEV}, **declared},
        "variables": {"factoryId": "[concat('Microsoft.DataFactory/factories/', parameters('factoryName'))]"},
        "resources": list(resources),
    }


SECURE = {"type": "secureString"}


def parameter(name):
    return f"[parameters('{name}')]"


def reference(kind, name):
    return {"referenceName": name, "type": f"{kind}Reference"}


def secure_string(value):
    return {"type": "SecureString", "value": value}


def linked_service(name, type="HttpServer", **settings):
    return resource(
        "linkedServices", name, {"type": type, "typeProperties": settings or {"url": "https://example.com"}}
    )


def dataset(name, service, **more):
    return resource(
        "datasets", name, {"type": "Json", "linkedServiceName": reference("LinkedService", service), **more}
    )


# What validation requires of these types, for the many tests that are about something else.
_REQUIRED = {
    "Copy": {"source": {}, "sink": {}},
    "DatabricksSparkPython": {"pythonFile": "main.py"},
    "Fail": {"message": "Failed", "errorCode": "1"},
    "ForEach": {"items": "@range(0, 2)"},
    "Lookup": {"source": {}},
    "SqlServerStoredProcedure": {"storedProcedureName": "load"},
    "Switch": {"on": "a"},
    "WebActivity": {"method": "GET"},
}


def activity(name, type, **settings):
    return {"name": name, "type": type, "dependsOn": [], "typeProperties": {**_REQUIRED.get(type, {}), **settings}}


def wait(name="Wait", seconds=1):
    return activity(name, "Wait", waitTimeInSeconds=seconds)


def web(name, url, **settings):
    return activity(name, "WebActivity", method="POST", url=url, **settings)


def lookup(name):
    return activity(f"Read {name}", "Lookup", dataset=reference("Dataset", name))


def call(name):
    return activity(f"Run {name}", "ExecutePipeline", pipeline=reference("Pipeline", name))


def pipeline(name, *activities, **more):
    return resource("pipelines", name, {"activities": list(activities) or [wait()], **more})


def _runs(name):
    return {"pipelineReference": reference("Pipeline", name), "parameters": {}}


def trigger(name, runs, state="Started", interval=1, start="2024-01-01T00:00:00Z", **more):
    recurrence = {"frequency": "Hour", "interval": interval, "startTime": start}
    body = {"type": "ScheduleTrigger", "runtimeState": state, "pipelines": [_runs(runs)] if runs else []}
    return resource("triggers", name, {**body, "typeProperties": {"recurrence": recurrence}, **more})


STORAGE = (
    "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/rg/providers/Microsoft.Storage/storageAccounts"
)


def event_trigger(name, runs, state="Started", path="/in/blobs/", scope=f"{STORAGE}/st", **more):
    settings = {"blobPathBeginsWith": path, "scope": scope, "events": ["Microsoft.Storage.BlobCreated"]}
    body = {"type": "BlobEventsTrigger", "runtimeState": state, "pipelines": [_runs(runs)]}
    return resource("triggers", name, {**body, "typeProperties": settings, **more})


def window(name, runs, state="Started", start="2100-01-01T00:00:00Z", after=None, **settings):
    settings = {"frequency": "Hour", "interval": 1, "startTime": start, "maxConcurrency": 1, **settings}
    if after:
        upstream = {"type": "TumblingWindowTriggerDependencyReference", "referenceTrigger": reference("Trigger", after)}
        settings["dependsOn"] = [upstream]
    body = {"type": "TumblingWindowTrigger", "runtimeState": state, "pipeline": _runs(runs)}
    return resource("triggers", name, {**body, "typeProperties": settings})


def runtime(name, type="SelfHosted", **settings):
    return resource("integrationRuntimes", name, {"type": type, "typeProperties": settings})


def network():
    return resource("managedVirtualNetworks", "default", {})


def endpoint(name, storage="st", group="blob"):
    properties = {"privateLinkResourceId": f"{STORAGE}/{storage}", "groupId": group}
    return resource("managedVirtualNetworks/managedPrivateEndpoints", f"default/{name}", properties)


def global_parameters(**values):
    return resource(
        "globalparameters", "default", {name: {"type": "string", "value": each} for name, each in values.items()}
    )
