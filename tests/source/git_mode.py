"""Writes resources as Studio keeps them in Git mode."""

import json

from armdeploy.adf.kinds import find_kind
from armdeploy.sources.export.layout import path_for
from armdeploy.sources.locate import read_source
from armdeploy.sources.template import load_template

DEFINITION = "arm-template-parameters-definition.json"
TYPE = "Microsoft.DataFactory/factories"


def git_files(*resources, under=""):
    """Takes resources of tests.support.resources, and returns each file's text by its path."""
    files = {}
    for each in resources:
        *network, name = each["name"].partition("'/")[2].removesuffix("')]").replace("''", "'").split("/")
        path = path_for(find_kind(each["type"]), name, network[0] if network else None)
        files[under + path] = json.dumps({"name": name, "properties": each["properties"]}, indent="\t")
    return files


def factory_file(name="adf-dev", under="", **values):
    parameters = {key: {"type": "string", "value": value} for key, value in values.items()}
    content = {"name": name, "properties": {"globalParameters": parameters}, "location": "westeurope"}
    return {f"{under}factory/{name}.json": json.dumps(content, indent="\t")}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent="\t")
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def load(folder, files, source=".", factory=None):
    write(folder, files)
    return load_template(read_source(source, folder, fetch=False), factory)
