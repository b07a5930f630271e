"""Holds the engine against Microsoft's own."""

import json
import subprocess
from pathlib import Path

from armdeploy.arm.errors import ExpressionError
from armdeploy.arm.evaluator import Evaluator
from armdeploy.arm.syntax import escape, expression_for
from armdeploy.arm.values import DeploymentScope
from armdeploy.core.jsonvalues import canonical

SCOPE = DeploymentScope("00000000-0000-0000-0000-000000000000", "rg", "westeurope")
FAILS = "<fails>"


def ours(value, template=None, values=None):
    try:
        return Evaluator(template or {}, values or {}, SCOPE).evaluate(value)
    except ExpressionError:
        return FAILS


def microsofts(shared, values):
    def request(value):
        resource = {"type": "A.B/c", "apiVersion": "2018-06-01", "name": "n", "properties": {"v": value}}
        schema = "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#"
        return json.dumps({"template": {"$schema": schema, "contentVersion": "1.0.0.0", "resources": [resource]}})

    requests = "\n".join(map(request, values)).encode()
    output = subprocess.run([shared / "tools/arm-expand"], input=requests, capture_output=True, check=True).stdout
    answers = map(json.loads, output.splitlines())
    return [FAILS if "error" in answer else answer["resources"][0]["properties"]["v"] for answer in answers]


def disagreements(inputs, left, right):
    return [row for row in zip(inputs, left, right, strict=True) if canonical(row[1]) != canonical(row[2])]


def test_the_recorded_cases(shared):
    recorded = json.loads((shared / "cases/expressions.json").read_bytes())
    values = {name: holder["value"] for name, holder in recorded["values"].items()}
    texts = [case["text"] for case in recorded["cases"]]
    expected = [case.get("value", FAILS) for case in recorded["cases"]]
    assert disagreements(texts, [ours(text, recorded, values) for text in texts], expected) == []


def test_functions_agree_at_their_edges(shared):
    lines = Path(__file__).with_name("expressions.txt").read_text(encoding="utf-8").splitlines()
    texts = [f"[{line}]" for line in lines]
    assert disagreements(texts, map(ours, texts), microsofts(shared, texts)) == []


def test_microsoft_undoes_our_escaping(shared, awkward_values):
    values = awkward_values[:200]
    written = [escape(value, str) for value in values] + [f"[{expression_for(value, str)}]" for value in values]
    assert disagreements(written, microsofts(shared, written), values * 2) == []
