"""Resource bodies of the form and size that Studio writes."""

from random import Random

from armdeploy.core.jsonvalues import Json

_SUBJECTS = ("Customer", "Order", "Invoice", "Product", "Shipment", "Payment", "Stock", "Supplier", "Ledger", "Return")
_FIELDS = ("Id", "Code", "Name", "Date", "Amount", "Status", "Region", "Quantity", "Currency", "UpdatedAt")
_TYPES = (("String", "nvarchar"), ("Int32", "int"), ("Decimal", "decimal"), ("DateTime", "datetime2"))
_POLICY = {"timeout": "0.12:00:00", "retry": 0, "retryIntervalInSeconds": 30, "secureOutput": False}
_STORAGE = (
    "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/rg-lake"
    "/providers/Microsoft.Storage/storageAccounts/stlanding"
)


def name(random: Random, prefix: str, number: int) -> str:
    return f"{prefix}_{random.choice(_SUBJECTS)}_{number:04}"


def key_vault(url: str) -> Json:
    return {"annotations": [], "type": "AzureKeyVault", "typeProperties": {"baseUrl": url}}


def lake(url: str, vault: str, secret_name: str) -> Json:
    key = {"type": "AzureKeyVaultSecret", "store": _reference("LinkedService", vault), "secretName": secret_name}
    return {"annotations": [], "type": "AzureBlobFS", "typeProperties": {"url": url, "accountKey": key}}


def sftp(host: str, password: str) -> Json:
    settings = {"host": host, "port": 22, "authenticationType": "Basic", "userName": "loader"}
    secret = {"type": "SecureString", "value": password}
    return {"annotations": [], "type": "Sftp", "typeProperties": {**settings, "password": secret}}


def dataset(random: Random, service: str) -> Json:
    subject = random.choice(_SUBJECTS)
    location = {"type": "AzureBlobFSLocation", "folderPath": _expression("@dataset().day"), "fileSystem": "bronze"}
    return {
        "linkedServiceName": _reference("LinkedService", service),
        "parameters": {"day": {"type": "string"}},
        "folder": {"name": subject},
        "annotations": [],
        "type": "Parquet",
        "typeProperties": {"location": location, "compressionCodec": "snappy"},
        "schema": [{"name": column, "type": random.choice(_TYPES)[0]} for column in _columns(random, 30)],
    }


def pipeline(random: Random, datasets: list[str], calls: str | None) -> Json:
    activities = [_lookup(random.choice(datasets))]
    activities += [_copy(random, number, *random.choices(datasets, k=2)) for number in range(random.randint(1, 3))]
    if calls:
        settings = {"pipeline": _reference("Pipeline", calls), "waitOnCompletion": True, "parameters": {}}
        activities.append({"name": f"Run {calls}", "type": "ExecutePipeline", "typeProperties": settings})
    for index, activity in enumerate(activities):
        earlier = activities[index - 1 : index] if index else []
        activity["dependsOn"] = [{"activity": each["name"], "dependencyConditions": ["Succeeded"]} for each in earlier]
        activity["userProperties"] = []
    return {
        "activities": activities,
        "policy": {"elapsedTimeMetric": {}},
        "parameters": {"day": {"type": "string", "defaultValue": "today"}},
        "folder": {"name": random.choice(_SUBJECTS)},
        "annotations": [],
    }


def trigger(random: Random, runs: str, *, on_events: bool) -> Json:
    recurrence = {"frequency": "Hour", "interval": random.randint(1, 12), "startTime": "2024-01-01T00:00:00Z"}
    events = {
        "blobPathBeginsWith": f"/landing/blobs/{runs.lower()}/",
        "ignoreEmptyBlobs": True,
        "scope": _STORAGE,
        "events": ["Microsoft.Storage.BlobCreated"],
    }
    return {
        "annotations": [],
        "runtimeState": "Started",
        "pipelines": [{"pipelineReference": _reference("Pipeline", runs), "parameters": {}}],
        "type": "BlobEventsTrigger" if on_events else "ScheduleTrigger",
        "typeProperties": events if on_events else {"recurrence": {**recurrence, "timeZone": "UTC"}},
    }


def edit(properties: Json) -> None:
    """Makes a small change in place, as a day's work would."""
    if "activities" in properties:
        properties["activities"][1]["policy"]["retry"] += 2
    elif "schema" in properties:
        properties["schema"].append({"name": "LoadedAt", "type": "DateTime"})
    elif "recurrence" in properties["typeProperties"]:
        properties["typeProperties"]["recurrence"]["interval"] += 1
    else:
        properties["typeProperties"]["blobPathBeginsWith"] += "new/"


def _lookup(source: str) -> Json:
    settings = {"source": {"type": "ParquetSource"}, "dataset": _dataset_of_the_day(source), "firstRowOnly": True}
    return {"name": "Read watermark", "type": "Lookup", "policy": dict(_POLICY), "typeProperties": settings}


def _copy(random: Random, number: int, source: str, sink: str) -> Json:
    mappings = []
    for column in _columns(random, 12):
        logical, physical = random.choice(_TYPES)
        mappings.append(
            {"source": {"name": column, "type": logical}, "sink": {"name": column, "physicalType": physical}}
        )
    settings = {
        "source": {"type": "ParquetSource", "storeSettings": {"type": "AzureBlobFSReadSettings", "recursive": True}},
        "sink": {"type": "ParquetSink", "storeSettings": {"type": "AzureBlobFSWriteSettings"}},
        "enableStaging": False,
        "translator": {"type": "TabularTranslator", "mappings": mappings, "typeConversion": True},
    }
    return {
        "name": f"Copy {number + 1}",
        "type": "Copy",
        "policy": dict(_POLICY),
        "typeProperties": settings,
        "inputs": [_dataset_of_the_day(source)],
        "outputs": [_dataset_of_the_day(sink)],
    }


def _columns(random: Random, most: int) -> list[str]:
    return random.sample([subject + field for subject in _SUBJECTS for field in _FIELDS], random.randint(3, most))


def _dataset_of_the_day(dataset_name: str) -> Json:
    return {**_reference("Dataset", dataset_name), "parameters": {"day": _expression("@pipeline().parameters.day")}}


def _expression(text: str) -> Json:
    return {"value": text, "type": "Expression"}


def _reference(kind: str, target: str) -> Json:
    return {"referenceName": target, "type": f"{kind}Reference"}
