"""Inputs that are too large or too deep, each of which must be refused quickly and within a memory cap."""

import io
import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from armdeploy.core.jsonvalues import Json
from benchmarks.project import TARGET
from benchmarks.scale.call import REFUSED
from benchmarks.scale.measurement import Measurement, Subject
from benchmarks.scale.tour import empty_project

FLOODS = "floods"
MOST_SECONDS, MOST_MEGABYTES = 2, 1024

_TEMPLATE_NAME = "ARMTemplateForFactory.json"
_TEMPLATE, _GROUP = f"publish/{_TEMPLATE_NAME}", "variable_groups/prod.yml"
_SOUND_GROUP = f"{TARGET}source: publish\ninherit: ['*']\n"
_HEADER = "type,name,path,value"
_PATIENCE_SECONDS = 30


class _Flood(NamedTuple):
    make: Callable[[], Mapping[str, str | bytes] | str | bytes]
    """Gives the file, or those in the folder."""
    message: str
    """Part of the refusal, which could otherwise be for something other than the flood."""


class _Kind(NamedTuple):
    path: str
    command: tuple[str, ...]
    floods: dict[str, _Flood]


def floods() -> Iterator[Measurement]:
    for title, kind in _KINDS.items():
        for name, flood in kind.floods.items():
            with empty_project() as (project, _, _):
                project.write(_TEMPLATE, _template())
                project.write(_GROUP, _SOUND_GROUP)
                made = flood.make()
                for inside, content in made.items() if isinstance(made, Mapping) else [("", made)]:
                    project.write(project.root / kind.path / inside, content)
                cost = project.armdeploy(*kind.command, seconds=_PATIENCE_SECONDS, megabytes=MOST_MEGABYTES)
            fault = "" if flood.message in cost.output else f"It does not say '{flood.message}': {cost.output[:500]}"
            yield Subject(FLOODS, title).measured(name, cost, fault, code=REFUSED)


def _template(description: str = "HERE", variables: Json = None, count: int = 1) -> str:
    resources = [
        {
            "name": f"[concat(parameters('factoryName'), '/P{number}')]",
            "type": "Microsoft.DataFactory/factories/pipelines",
            "apiVersion": "2018-06-01",
            "properties": {"activities": [], "description": description},
        }
        for number in range(count)
    ]
    parameters = {"factoryName": {"type": "string", "defaultValue": "adf-dev"}}
    return json.dumps({"parameters": parameters, "variables": variables or {}, "resources": resources})


def _template_holding(text: str) -> str:
    return _template().replace('"HERE"', text)


def _doubling_variables() -> str:
    doubled = {f"v{n}": f"[concat(variables('v{n - 1}'), variables('v{n - 1}'))]" for n in range(1, 50)}
    return _template("[variables('v49')]", {"v0": "ab", **doubled})


def _multiplying_aliases() -> str:
    levels = "".join(f"  v{n}: &v{n} [{', '.join([f'*v{n - 1}'] * 10)}]\n" for n in range(1, 12))
    return f"{_SOUND_GROUP}global_parameters:\n  v0: &v0 [a]\n{levels}"


def _zip(files: Mapping[str, str], method: int = zipfile.ZIP_STORED) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def _pipelines(count: int, characters: int = 0) -> dict[str, str]:
    properties = json.dumps({"activities": [], "description": "x" * characters})
    return {f"pipeline/P{n}.json": f'{{"name": "P{n}", "properties": {properties}}}' for n in range(count)}


def _waiting_for(expression: str) -> str:
    settings = {"waitTimeInSeconds": {"type": "Expression", "value": expression}}
    activity = {"name": "Wait", "type": "Wait", "typeProperties": settings}
    return _template().replace('"activities": []', f'"activities": [{json.dumps(activity)}]')


def _secrets(text: str) -> str:
    return f"{_SOUND_GROUP}secrets: {text}\n"


_KINDS = {
    "Template": _Kind(
        _TEMPLATE,
        ("check",),
        {
            "100 MB": _Flood(lambda: _template("x" * 100_000_000), "over 64 MB"),
            "20 million empty arrays": _Flood(lambda: _template_holding(f"[{'[],' * 20_000_000}[]]"), "commas"),
            "100,000 resources": _Flood(lambda: _template(count=100_000), "over 20,000 resources"),
            "nested 100,000 deep": _Flood(lambda: _template_holding("[" * 100_000 + "]" * 100_000), "levels deep"),
        },
    ),
    "Zip file": _Kind(
        "drop.zip",
        ("check", "--source", "drop.zip"),
        {
            "100 MB": _Flood(lambda: _zip({_TEMPLATE_NAME: _template("x" * 100_000_000)}), "over 64 MB"),
            "300 MB packed into 300 KB": _Flood(
                lambda: _zip({_TEMPLATE_NAME: " " * 300_000_000}, zipfile.ZIP_DEFLATED), "over 64 MB"
            ),
            "100,000 entries": _Flood(lambda: _zip(_pipelines(100_000)), "over 50,000 files"),
            "49,000 Git-mode files": _Flood(lambda: _zip(_pipelines(49_000)), "over 20,000 Git-mode files"),
        },
    ),
    "Git-mode folder": _Kind(
        "factory",
        ("check", "--source", "factory"),
        {
            "50,000 files": _Flood(lambda: _pipelines(50_000), "over 20,000 Git-mode files"),
            "a file of 100 MB": _Flood(lambda: _pipelines(1, 100_000_000), "over 64 MB"),
            "100 MB in 19,000 files": _Flood(lambda: _pipelines(19_000, 5_300), "64 MB together"),
        },
    ),
    "YAML": _Kind(
        _GROUP,
        ("check",),
        {
            "10 MB": _Flood(lambda: _secrets(f"[{'A, ' * 3_400_000}]"), "over 1 MB"),
            "300,000 values": _Flood(lambda: _secrets(f"[{'A, ' * 300_000}]"), "50,000 values"),
            "60,000 values": _Flood(lambda: _secrets("\n- {a: b}" * 20_000), "50,000 values"),
            "nested 100,000 deep": _Flood(lambda: _secrets("[" * 100_000 + "]" * 100_000), "levels deep"),
            "aliases that multiply": _Flood(_multiplying_aliases, "50,000 values"),
        },
    ),
    "ARM expression": _Kind(
        _TEMPLATE,
        ("check",),
        {
            "1 MB": _Flood(lambda: _template("[concat(" + "'a'," * 250_000 + "'a')]"), "ARM takes 24,576"),
            "nested 2,000 deep": _Flood(lambda: _template(f"[{'trim(' * 2000}'a'{')' * 2000}]"), "levels deep"),
            "variables that double 49 times": _Flood(_doubling_variables, "over 4 MB"),
        },
    ),
    "`@` expression": _Kind(
        _TEMPLATE,
        ("plan", "prod"),
        {
            "16 MB": _Flood(lambda: _waiting_for("@concat(" + "'a'," * 4_000_000 + "'a')"), "characters long"),
            "100,000 in one text": _Flood(lambda: _waiting_for("@{guid()} " * 100_000), "characters long"),
            "nested 100,000 deep": _Flood(lambda: _waiting_for(f"@{'trim(' * 100_000}'a'{')' * 100_000}"), "200 deep"),
        },
    ),
    "CSV file": _Kind(
        "config.csv",
        ("init", "test", "--source", "publish", "--tools-config", "config.csv"),
        {
            "100 MB": _Flood(lambda: _HEADER + "\npipeline,P0,description,x" * 4_000_000, "over 1 MB"),
            "40,000 rows": _Flood(lambda: _HEADER + "\npipeline,P0,description,x" * 40_000, "10,000 rows"),
            "a field of 1 MB": _Flood(lambda: f"{_HEADER}\npipeline,P0,description,{'x' * 1_000_000}", "A cell"),
            "500,000 columns": _Flood(lambda: _HEADER + "," * 500_000 + "\na,b,c,d" * 60_000, "10,000 rows"),
        },
    ),
}
