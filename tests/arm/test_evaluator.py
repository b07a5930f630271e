from pathlib import Path

import pytest

from armdeploy.arm.calls import FUNCTIONS
from armdeploy.arm.errors import ExpressionError
from armdeploy.arm.evaluator import Evaluator
from armdeploy.arm.syntax import escape, expression_for
from armdeploy.arm.values import DeploymentScope
from armdeploy.core.jsonvalues import canonical

SCOPE = DeploymentScope("sub", "rg")
TEMPLATE = {
    "Parameters": {
        "Name": {"type": "string", "defaultValue": "dev"},
        "derived": {"type": "string", "DefaultValue": "[concat(parameters('name'), '-1')]"},
        "unset": {"type": "string"},
    },
    "Variables": {
        "id": {"Inner": ["[parameters('derived')]"]},
        "broken": "[div(1, 0)]",
        "ping": "[variables('pong')]",
        "pong": "[variables('ping')]",
    },
}


def evaluate(value, **values):
    return Evaluator(TEMPLATE, values, SCOPE).evaluate(value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[x] y", "[x] y"),
        ("[[x]", "[x]"),
        ("[[x] y", "[[x] y"),
        ("[ VARIABLES( 'ID' ).inner[0] ]", "dev-1"),
        ("[concat('it''s ', 1, true())]", "it's 1True"),
        ("[if(equals(1, true()), variables('broken'), 'no')]", "no"),
        ("[or(true(), variables('broken'))]", True),
        ("[format('{0:D3}|{1,3}|{{}}', 7, 'a')]", "007|  a|{}"),
        ("[createArray(div(-7, 2), mod(-7, 2), length('😀'))]", [-3, -1, 2]),
        ("[union(json('{a: {x: 1}}'), json('{A: {y: 2}}'))]", {"A": {"x": 1, "y": 2}}),
        ("[resourceId('A.B/c/d', 'm', 'n')]", "/subscriptions/sub/resourceGroups/rg/providers/A.B/c/m/d/n"),
        ("[uri('https://A.com/b/c', '../d e')]", "https://a.com/d%20e"),
        ("[uniqueString('a', 'bcdefghijklmnop')]", "dtmkkeb6vaqis"),
        ("[guid('a', 'b')]", "2d796349-8c7e-55ec-9624-54ece82ed031"),
        ({"[parameters('name')]": 1, "[[k]": ["[[v]"], "copy": []}, {"dev": 1, "[k]": ["[v]"]}),
    ],
)
def test_values(text, value):
    assert canonical(evaluate(text)) == canonical(value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[dbo].[t]", r"'\(' is expected at character 5"),
        ("[]", "cannot be read"),
        ("[parameters('nope')]", "no parameter 'nope'"),
        ("[parameters('unset')]", "'unset' has no value"),
        ("[variables('broken')]", r"divides by zero \(in the variable 'broken'\)"),
        ("[variables('ping')]", "'ping' depends on itself"),
        ("[resourceGroup().location]", r"resourceGroup\(\).location is not known offline"),
        ("[subscription().tenantId]", "not known offline"),
        ("[reference('x').y]", "'reference' needs an answer from Azure"),
        ("[listKeys('x', 'y')]", "'listKeys' needs an answer from Azure"),
        ("[utcNow()]", "'utcNow' gives another value each time"),
        ("[map(createArray(), lambda('x', 1))]", "'map' works with lambdas"),
        ("[team.helper()]", "'team.helper' is not one that armdeploy knows"),
        ("[toLower(1)]", "takes string there, not int"),
        ("[toLower()]", "takes 1 argument"),
        ({"copy": [{"name": "a", "count": 1, "input": 1}]}, "copy loop"),
        ({"[parameters('name')]": 1, "DEV": 2}, "appears twice"),
        ({"[1]": 1}, "must be a string"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(ExpressionError, match=message):
        evaluate(text)


def test_a_supplied_value_is_literal_and_reaches_defaults():
    assert evaluate("[parameters('derived')]", NAME="[[x]") == "[[x]-1"


def test_places_share_nothing():
    evaluator = Evaluator(TEMPLATE, {}, SCOPE)
    evaluator.evaluate("[variables('id')]")["Inner"].clear()
    assert evaluator.evaluate("[variables('id')]") == {"Inner": ["dev-1"]}


def test_a_trace_has_every_error_and_every_read_even_from_the_cache():
    body = {"a": ["x", "[variables('id')]"], "b": "[variables('id').inner]", "c": "[no()]", "d": "[variables('ping')]"}
    trace = Evaluator(TEMPLATE, {}, SCOPE).trace(body)
    assert trace.reads == {("a", 1): {"derived", "name"}, ("b",): {"derived", "name"}}
    assert [path for path, _ in trace.errors] == [("c",), ("d",)]


def test_evaluation_undoes_escaping(awkward_values):
    for value in awkward_values:
        assert canonical(evaluate(escape(value, str))) == canonical(value)
        assert canonical(evaluate(f"[{expression_for(value, str)}]")) == canonical(value)


def test_no_arguments_give_anything_but_a_value_or_an_expression_error():
    samples = ["", "a/b", "{0:N}\ud800", -1, 2**63 - 1, True, None, 1.5, [], [[1], "a"], {"a": {}}]
    lists = [[], *([a] for a in samples), *([a, b] for a in samples for b in samples)]
    lists += [[a, b, b] for a in samples for b in samples]
    answered = set()
    for name in FUNCTIONS:
        for arguments in lists:
            text = f"[{name}({', '.join(expression_for(argument, str) for argument in arguments)})]"
            if not Evaluator({}, {}, SCOPE).trace(text).errors:
                answered.add(name)
    assert len(answered) > len(FUNCTIONS) * 0.8


def test_the_manual_lists_every_function():
    manual = (Path(__file__).parents[2] / "docs/reference/source.md").read_text(encoding="utf-8")
    assert [function.name for function in FUNCTIONS.values() if f"`{function.name}`" not in manual] == []
