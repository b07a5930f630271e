"""Inputs that are too large or too deep, each of which `check` must refuse quickly and within a memory cap."""

import json
from collections.abc import Callable, Iterator

from armdeploy.core.jsonvalues import Json
from benchmarks.project import TARGET
from benchmarks.scale.measurement import Measurement, Subject
from benchmarks.scale.tour import empty_project

FLOODS = "floods"
MOST_SECONDS, MOST_MEGABYTES = 2, 1024

_TEMPLATE, _GROUP = "publish/ARMTemplateForFactory.json", "variable_groups/prod.yml"
_SOUND_GROUP = f"{TARGET}source: publish\ninherit: ['*']\n"
_REFUSED = 3
_PATIENCE_SECONDS = 30


def floods() -> Iterator[Measurement]:
    with empty_project() as (project, _, _):
        for name, (file, make) in _FLOODS.items():
            project.write(_TEMPLATE, _template())
            project.write(_GROUP, _SOUND_GROUP)
            # Or a refusal could be for something other than the flood.
            project.armdeploy("check", megabytes=MOST_MEGABYTES).must_succeed()
            project.write(file, make())
            cost = project.armdeploy("check", seconds=_PATIENCE_SECONDS, megabytes=MOST_MEGABYTES)
            yield Subject(FLOODS, name).measured("check", cost, code=_REFUSED)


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


_FLOODS: dict[str, tuple[str, Callable[[], str]]] = {
    "template of 100 MB": (_TEMPLATE, lambda: _template("x" * 100_000_000)),
    "template of 20 million empty arrays": (_TEMPLATE, lambda: _template_holding(f"[{'[],' * 20_000_000}[]]")),
    "template of 100,000 resources": (_TEMPLATE, lambda: _template(count=100_000)),
    "template nested 100,000 deep": (_TEMPLATE, lambda: _template_holding("[" * 100_000 + "]" * 100_000)),
    "YAML of 10 MB": (_GROUP, lambda: f"{_SOUND_GROUP}secrets: [{'A, ' * 3_400_000}]\n"),
    "YAML of 300,000 values": (_GROUP, lambda: f"{_SOUND_GROUP}secrets: [{'A, ' * 300_000}]\n"),
    "YAML nested 100,000 deep": (_GROUP, lambda: f"{_SOUND_GROUP}secrets: {'[' * 100_000}{']' * 100_000}\n"),
    "YAML aliases that multiply": (_GROUP, _multiplying_aliases),
    "expression of 1 MB": (_TEMPLATE, lambda: _template("[concat(" + "'a'," * 250_000 + "'a')]")),
    "expression nested 2,000 deep": (_TEMPLATE, lambda: _template(f"[{'trim(' * 2000}'a'{')' * 2000}]")),
    "variables that double 49 times": (_TEMPLATE, _doubling_variables),
}
