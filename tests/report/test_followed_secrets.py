"""A typed-in secret is followed through loops and outputs, and the plain values beside it stay readable."""

import json

import pytest

from tests.report.reading import REPORT_FLAGS, reports
from tests.report.typed import CALLED, call, expression, filled
from tests.support import resources as r

ROWS = [{"table": "orders%", "x": "swordfish%"}]
ROWS_AS_TEXT = json.dumps(ROWS)


def takes(text):
    return call("Takes", p=expression(text))


def loop(items, inner):
    return r.activity("Loop", "ForEach", items=expression(items), activities=[inner])


def after(first, second):
    return first, second | {"dependsOn": [{"activity": first["name"], "dependencyConditions": ["Succeeded"]}]}


def with_rows(*activities, rows=ROWS, type="array"):
    parameters = {"rows": {"type": type, "defaultValue": rows}}
    return r.pipeline("X", *activities, parameters=parameters, variables={"v": {"type": "String"}}, description="X")


def over_rows(inner, **declared):
    return with_rows(loop("@pipeline().parameters.rows", inner), **declared)


def returns(name, **values):
    entries = [
        {"key": key, "value": {"type": "Expression" if each[0] == "@" else "String", "content": each}}
        for key, each in values.items()
    ]
    sets = r.activity(
        "Return", "SetVariable", variableName="pipelineReturnValue", value=entries, setSystemVariable=True
    )
    return r.pipeline(name, sets, parameters={"a": {"type": "string"}, "b": {"type": "string"}})


def uses_result(name, key, **arguments):
    asks = call(name, **arguments) | {"name": "Ask"}
    return after(asks, takes(f"@activity('Ask').output.pipelineReturnValue.{key}"))


FILTER = r.activity(
    "Pick", "Filter", items=expression("@pipeline().parameters.rows"), condition=expression("@empty(item().table)")
)
HELPERS = [
    r.pipeline("Row", takes("@pipeline().parameters.row.x"), parameters={"row": {"type": "object"}}),
    r.pipeline("Rows", loop("@pipeline().parameters.rows", takes("@item().x")), parameters={"rows": {"type": "array"}}),
    returns("Echo", value="@pipeline().parameters.a", other="@pipeline().parameters.b"),
]
PLACES = {
    "secure parameter": over_rows(takes("@item().x")),
    "header": over_rows(r.web("W", "u", headers={"Authorization": "Bearer @{item()?['X']}"})),
    "SecureString": over_rows(r.web("W", "u", body=r.secure_string("@item().x"))),
    "loop by name": over_rows(takes("@items('Loop').x")),
    "member called value": over_rows(takes("@item().value"), rows=[{"name": "orders%", "value": "swordfish%"}]),
    "whole items": with_rows(loop("@createArray('swordfish%')", takes("@item()")), rows=["orders%"]),
    "split text": with_rows(loop("@split('swordfish%,b', ',')", takes("@item()")), rows=["orders%"]),
    "one of two loops": with_rows(
        loop("@createArray('swordfish%')", takes("@item()")),
        loop("@pipeline().parameters.rows", r.web("W", "@item()")) | {"name": "Other"},
        rows=["orders%"],
    ),
    "typed JSON": with_rows(loop(f"@json('{ROWS_AS_TEXT}')", takes("@item().x")), rows=[]),
    "JSON default": with_rows(
        loop("@json(pipeline().parameters.rows)", takes("@item().x")), rows=f" {ROWS_AS_TEXT}", type="string"
    ),
    "JSON put together": with_rows(
        loop("""@json(concat('[{"t":"orders%","x":"', pipeline().parameters.rows, '"}]'))""", takes("@item().x")),
        rows="swordfish%",
        type="string",
    ),
    "property that is set": with_rows(
        call("Row", row=expression("@setProperty(json('{}'), 'x', 'swordfish%')")), rows=["orders%"]
    ),
    "item passed on": over_rows(call("Row", row=expression("@item()"))),
    "argument": r.pipeline("X", call("Rows", rows=ROWS)),
    "filter and loop": with_rows(*after(FILTER, loop("@activity('Pick').output.Value", takes("@item().x")))),
    "filter by position": with_rows(*after(FILTER, takes("@activity('Pick').output.value[0].x"))),
    "filter's first": with_rows(*after(FILTER, takes("@first(activity('Pick').output.value).x"))),
    "variable's output": with_rows(
        r.activity("Earlier", "SetVariable", variableName="v", value="orders%"),
        *after(
            r.activity("Set name", "SetVariable", variableName="v", value="swordfish%"),
            takes("Bearer @{activity('Set name').output.value}"),
        ),
        rows=[],
    ),
    "argument that is returned": r.pipeline("X", *uses_result("Echo", "value", a="swordfish%", b="orders%")),
}


def shown_of(project, factory):
    """Returns what is printed about a release that changes every value."""
    project.released(*factory("old"))
    project.publish(*factory("new"))
    return project.run("plan", "prod", *REPORT_FLAGS).text + "".join(reports(project).values())


def test_only_the_secret_part_is_hidden(project):
    shown = shown_of(project, lambda age: [*CALLED, *HELPERS, *filled(PLACES, lambda n: f"_{n}_{age}")])
    assert [name for n, name in enumerate(PLACES) if f"swordfish_{n}_" in shown] == []
    assert [name for n, name in enumerate(PLACES) if f"orders_{n}_new" not in shown] == []


@pytest.mark.parametrize("key", ["x", "value"])
def test_a_return_value_is_hidden_only_in_the_pipeline_whose_caller_uses_it_as_a_secret(project, key):
    def factory(age):
        secret = returns("Secret", **{key: f"swordfish{age}", "table": f"orders{age}"})
        plain = returns("Plain", **{key: f"customers{age}"})
        return *CALLED, secret, plain, r.pipeline("X", *uses_result("Secret", key))

    for shown in (shown_of(project, factory), project.run("render", "prod").text):
        assert "swordfish" not in shown
        assert "ordersnew" in shown
        assert "customersnew" in shown
