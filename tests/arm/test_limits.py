import json
import subprocess
import sys

import pytest

from armdeploy.arm.evaluator import Evaluator
from armdeploy.arm.values import DeploymentScope

CAPPED = """
import json, resource, sys
from armdeploy.arm.errors import ExpressionError
from armdeploy.arm.evaluator import Evaluator
from armdeploy.arm.values import DeploymentScope
from armdeploy.secrets.values import Secret, VaultSecret
resource.setrlimit(resource.RLIMIT_AS, (400 * 2**20,) * 2)
values = {"known": Secret("known", "x"), "vault": VaultSecret("vault")}
codes = {}
for name, variables in json.load(sys.stdin).items():
    template = {"parameters": dict.fromkeys(values), "variables": variables}
    evaluator = Evaluator(template, values, DeploymentScope("s", "g"))
    try:
        evaluator.evaluate("[variables('v0')]")
        codes[name] = "accepted"
    except ExpressionError as error:
        codes[name] = error.code
print(json.dumps(codes))
"""
BIG = "[padLeft('', 1000000, 'a')]"


def chain(step, seed, length=60):
    """Each variable is `step` of the next, which stands there as @."""
    steps = {f"v{n}": json.loads(json.dumps(step).replace("@", f"variables('v{n + 1}')")) for n in range(length)}
    return steps | {f"v{length}": seed}


BOMBS = {
    "text": chain("[concat(@, @)]", "😀"),
    "array": chain("[concat(@, @)]", [1]),
    "shared parts": chain("[createArray(@, @)]", 1),
    "written parts": chain({"a": "[@]", "b": "[@]"}, 1),
    "known secret": chain("[concat(@, @)]", "[parameters('known')]"),
    "vault secret": chain("[concat(@, @)]", "[parameters('vault')]"),
    "escapes": chain("[string(createArray(@))]", "\\"),
    "base64": chain("[base64(@)]", "x" * 100),
    "replace": chain("[replace(@, 'a', @)]", BIG, 1),
    "padLeft": {"v0": "[padLeft('', 9999999999)]"},
    "format": {"v0": f"[format('{'{0,999999}' * 2000}', 1)]"},
    "join": chain("[join(range(0, 10000), @)]", BIG, 1),
    "split": chain("[split(@, 'a')]", BIG, 1),
    "wide concat": chain(f"[concat({', '.join('@' * 1000)})]", BIG, 1),
    "many ranges": {"v0": [f"[range({n}, 10000)]" for n in range(5000)]},
    "many places": chain(["[@]"] * 5000, BIG, 1),
    "many reads": chain([f"[contains(@, '{n}')]" for n in range(5000)], BIG, 1),
    "many mistakes": {"v0": ["[]"] * 50_000},
    "hashing": chain([f"[uniqueString(@, '{n}')]" for n in range(100)], BIG, 1),
    "long expression": {"v0": f"['{'x' * 24_573}']"},
    "deep expression": {"v0": f"[{'not(' * 3000}true(){')' * 3000}]"},
    "deep value": chain([[["[@]"]]], 1),
    "long chain": chain("[@]", 1, 5000),
    "deep chain": chain(f"[{'not(' * 100}@{')' * 100}]", True),
}


@pytest.mark.skipif(sys.platform != "linux", reason="The memory cap needs Linux")
def test_bombs_are_refused_under_a_memory_cap():
    result = subprocess.run([sys.executable, "-c", CAPPED], input=json.dumps(BOMBS), capture_output=True, text=True)
    assert result.stderr == ""
    assert json.loads(result.stdout) == dict.fromkeys(BOMBS, "too-large")


def test_what_is_just_within_the_limits_is_evaluated():
    evaluator = Evaluator({"variables": chain("[@]", "end", 63)}, {}, DeploymentScope("s", "g"))
    assert evaluator.evaluate("[variables('v0')]") == "end"
    assert len(evaluator.evaluate(f"['{'x' * 24_572}']")) == 24_572
    assert evaluator.evaluate(f"[{'not(' * 127}true(){')' * 127}]") is False
    assert len(evaluator.evaluate("[padLeft('', 4194304)]")) == 4 * 2**20
