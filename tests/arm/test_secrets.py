import traceback

import pytest

from armdeploy.arm.errors import ExpressionError
from armdeploy.arm.evaluator import Evaluator
from armdeploy.arm.syntax import escape
from armdeploy.arm.values import DeploymentScope
from armdeploy.secrets.values import ComputedSecret, Secret, VaultSecret

VAULT = VaultSecret("s", reference={"secretName": "s"})


def evaluate(text, value):
    return Evaluator(
        {"parameters": {"s": {"type": "secureString"}}}, {"s": value}, DeploymentScope("sub", "rg")
    ).evaluate(text)


@pytest.mark.parametrize(
    "text",
    [
        "[parameters('s').a[0]]",
        "[createArray(parameters('s'))[0].a[0]]",
        "[createObject('k', parameters('s').a[0]).k]",
        "[if(true(), parameters('s').a[0], 1)]",
    ],
)
def test_structure_passes_a_secret_through(text):
    secret = Secret("s", "hunter2")
    assert evaluate(text, {"a": [secret]}) is secret


CASES = [
    ("[concat('pw=', toUpper(parameters('s')))]", "hunter2", "pw=HUNTER2"),
    ("[json(parameters('s')).a[1]]", '{"a": [1, "it\'s"]}', "it's"),
    ("[string(createArray(parameters('s'), 1))]", "x", '["x",1]'),
    ("[createObject(parameters('s'), 1)]", "k", {"k": 1}),
    ("[createObject('k', '[v]')[parameters('s')]]", "k", "[v]"),
    ("[if(empty(parameters('s')), 'none', parameters('s'))]", "", "none"),
    ("[and(true(), equals(parameters('s'), 'x'))]", "x", True),
    ("[or(equals(parameters('s'), 'x'), false())]", "y", False),
]


@pytest.mark.parametrize(("text", "plain", "expected"), CASES)
def test_what_comes_of_a_secret_is_secret(text, plain, expected):
    assert evaluate(text, Secret("s", plain)).value == expected
    assert evaluate(text, Secret("s")).missing


@pytest.mark.parametrize(("text", "plain", "expected"), CASES)
def test_a_function_of_a_vault_secret_is_left_for_arm(text, plain, expected):
    computed = evaluate(text, VAULT)
    assert isinstance(computed, ComputedSecret)
    assert evaluate(escape(computed, lambda secret: f"parameters('{secret.label}')"), plain) == expected


def test_a_branch_that_a_secret_does_not_take_may_fail():
    text = "[if(empty(parameters('s')), 'none', json(parameters('s')).a)]"
    assert evaluate(text, Secret("s", "")).value == "none"
    assert evaluate(text, Secret("s")).missing
    with pytest.raises(ExpressionError, match="json"):
        evaluate(text, Secret("s", "not json"))


def test_null_out_of_a_secret_is_not_a_missing_secret():
    assert evaluate("[tryGet(parameters('s'), 'b')]", Secret("s", {"a": 1})) is None


@pytest.mark.parametrize(
    "text",
    [
        "[createObject('a', 1)[parameters('s')]]",
        "[tryGet(json('{a: {}}'), 'a', parameters('s'))]",
        "[variables(parameters('s'))]",
        "[int(parameters('s'))]",
        {"[parameters('s')]": 1},
    ],
)
def test_no_error_holds_a_secret(text):
    secret = Secret("s", "hunter2")
    with pytest.raises(ExpressionError) as caught:
        evaluate(text, secret)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value)) + caught.value.hint
