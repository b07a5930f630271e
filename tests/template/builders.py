"""Small templates in the form that Studio publishes."""

import json

from armdeploy.adf.resources import Target
from armdeploy.sources.expansion import expand
from armdeploy.sources.locate import Source
from armdeploy.sources.template import load_template

FACTORIES = "Microsoft.DataFactory/factories"
TARGET = Target("sub", "rg", "adf-prod")


def resource(kind, name, properties=None, **keys):
    full_name = f"[concat(parameters('factoryName'), '/{name}')]"
    return {"name": full_name, "type": f"{FACTORIES}/{kind}", "properties": properties or {}} | keys


def text(default=None, kind="string"):
    return {"type": kind} | ({} if default is None else {"defaultValue": default})


def document(*resources, variables=None, **parameters):
    parameters = {"factoryName": text("adf-dev")} | parameters
    return {"parameters": parameters, "variables": variables or {}, "resources": list(resources)}


def as_bytes(content):
    return content if isinstance(content, bytes) else json.dumps(content, indent=1).encode()


def load(content, beside=None):
    files = {name: as_bytes(each) for name, each in (beside or {}).items()}
    return load_template(Source("dev", "dev/template.json", as_bytes(content), None, None, files.get))


def expanded(content, beside=None, **values):
    return expand(load(content, beside), values, TARGET)
