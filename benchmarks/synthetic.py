"""A seeded factory: 10% linked services, 44% datasets, 38% pipelines and 8% triggers, and its published template."""

import json
import re
from dataclasses import dataclass
from random import Random
from typing import TypeAlias

from armdeploy.core.jsonvalues import Json
from benchmarks import bodies

SECRET_PARAMETER, SECRET = "Sftp_password", "made-up-for-the-benchmark"

_SCHEMAS = "https://schema.management.azure.com/schemas/2015-01-01"
_REFERENCE = re.compile(r'"referenceName": "([^"]+)", "type": "(\w)(\w+)Reference"')
_ADDRESS_FIELDS = ("baseUrl", "url", "host")


@dataclass(frozen=True)
class Item:
    type: str
    name: str
    properties: Json
    """As they should be in production."""

    @property
    def key(self) -> str:
        return f"{self.type}/{self.name}"

    @property
    def needs(self) -> list[str]:
        found = _REFERENCE.findall(json.dumps(self.properties))
        return list(dict.fromkeys(f"{initial.lower()}{rest}s/{name}" for name, initial, rest in found))

    @property
    def on_events(self) -> bool:
        return bool(self.properties.get("type") == "BlobEventsTrigger")

    @property
    def has_secret(self) -> bool:
        return "password" in self.properties.get("typeProperties", ())


Model: TypeAlias = dict[str, Item]
"""By key, each after all that it needs."""


def make_factory(size: int, random: Random, *, with_secret: bool = False) -> Model:
    """`with_secret` gives one linked service a password of its own, and changes nothing else."""
    model: Model = {}

    def add(resource_type: str, name: str, properties: Json) -> str:
        model[f"{resource_type}/{name}"] = Item(resource_type, name, properties)
        return name

    service_count, dataset_count, trigger_count = (round(size * share) for share in (0.1, 0.44, 0.08))
    pipeline_count = size - service_count - dataset_count - trigger_count
    vault = add("linkedServices", "LS_KeyVault", bodies.key_vault("https://kv-sales-prod.vault.azure.net/"))
    services = []
    for number in range(1, service_count):
        body = bodies.lake(f"https://st{number}prod.dfs.core.windows.net/", vault, f"lake-{number}")
        if with_secret and number == 1:
            body = bodies.sftp("sftp-prod.example.com", SECRET)
        services.append(add("linkedServices", bodies.name(random, "LS", number), body))
    datasets = [
        add("datasets", bodies.name(random, "DS", number), bodies.dataset(random, random.choice(services)))
        for number in range(dataset_count)
    ]
    callers = set(random.sample(range(1, pipeline_count), round(pipeline_count / 4)))
    pipelines: list[str] = []
    for number in range(pipeline_count):
        body = bodies.pipeline(random, datasets, random.choice(pipelines) if number in callers else None)
        pipelines.append(add("pipelines", bodies.name(random, "PL", number), body))
    for number, runs in enumerate(random.sample(pipelines, trigger_count)):
        add("triggers", bodies.name(random, "TR", number), bodies.trigger(random, runs, on_events=number % 4 == 1))
    return model


def template(model: Model) -> Json:
    """As Studio publishes it from dev, with a parameter for each address and secret."""
    parameters: dict[str, Json] = {"factoryName": {"type": "string", "defaultValue": "adf-sales-dev"}}
    resources = []
    for item in model.values():
        replaced: dict[str, Json] = {}
        for field, parameter, value in _addresses(item):
            parameters[parameter] = {"type": "string", "defaultValue": value.replace("prod", "dev")}
            replaced[field] = f"[parameters('{parameter}')]"
        if item.has_secret:
            parameters[SECRET_PARAMETER] = {"type": "secureString"}
            replaced["password"] = {"type": "SecureString", "value": f"[parameters('{SECRET_PARAMETER}')]"}
        settings = {"typeProperties": item.properties["typeProperties"] | replaced} if replaced else {}
        resources.append(
            {
                "name": f"[concat(parameters('factoryName'), '/{item.name}')]",
                "type": f"Microsoft.DataFactory/factories/{item.type}",
                "apiVersion": "2018-06-01",
                "properties": item.properties | settings,
                "dependsOn": [f"[concat(variables('factoryId'), '/{key}')]" for key in item.needs],
            }
        )
    return {
        "$schema": f"{_SCHEMAS}/deploymentTemplate.json#",
        "contentVersion": "1.0.0.0",
        "parameters": parameters,
        "variables": {"factoryId": "[concat('Microsoft.DataFactory/factories/', parameters('factoryName'))]"},
        "resources": resources,
    }


def parameter_file(model: Model) -> Json:
    """Production's values, other than the factory's name and the secret."""
    values = {parameter: {"value": value} for item in model.values() for _, parameter, value in _addresses(item)}
    return {"$schema": f"{_SCHEMAS}/deploymentParameters.json#", "contentVersion": "1.0.0.0", "parameters": values}


def _addresses(item: Item) -> list[tuple[str, str, str]]:
    settings = item.properties.get("typeProperties", {})
    fields = (field for field in _ADDRESS_FIELDS if field in settings)
    return [(field, f"{item.name}_properties_typeProperties_{field}", settings[field]) for field in fields]
