import copy

import pytest

from armdeploy.adf.resources import GLOBALS, key_of
from armdeploy.core.paths import Named, leaves, replaced
from armdeploy.core.problems import Refused
from armdeploy.secrets.values import Secret
from tests.template.builders import FACTORIES, document, expanded, resource, text

LOAD = key_of("pipelines", "Load")
ENDPOINTS = "managedVirtualNetworks/managedPrivateEndpoints"


def factory(properties, **keys):
    return {"name": "[parameters('factoryName')]", "type": FACTORIES, "properties": properties} | keys


def test_a_body_stays_as_published_whatever_the_case_of_the_keys_around_it():
    body = {"folder": None, "lastPublishTime": "2020-01-01T00:00:00+10:00", "a": "[[x]"}
    entry = {
        "Name": "[concat(parameters('factoryName'),'/Load')]",
        "TYPE": f"{FACTORIES}/PIPELINES",
        "Properties": body,
    }
    load = expanded(document(entry)).resources[LOAD]
    assert (load.label, load.properties) == ("pipelines/Load", body | {"a": "[x]"})
    assert load.location.file == "dev/template.json"


def test_uses_follow_variables_and_defaults_to_named_places():
    activities = [{"name": "Wait"}, {"name": "[parameters('step')]", "urls": ["x", "[variables('url')]"]}]
    body = {"activities": activities, "[parameters('key')]": "[parameters('factoryName')]"}
    content = document(
        resource("pipelines", "Load", body, condition="[parameters('On')]"),
        resource("datasets", "Plain"),
        variables={"url": "[parameters('url')]"},
        url=text("[concat('https://', parameters('host'))]"),
        host=text("dev"),
        step=text("Call"),
        key=text("k"),
        On=text(True, "bool"),
    )
    call = ("activities", Named("Call"))
    uses = {(*call, "name"): {"step"}, (*call, "urls", 1): {"url", "host"}, (): {"key", "on"}}
    assert expanded(content).uses == {LOAD: uses, key_of("datasets", "Plain"): {}}
    assert expanded(content, url="x").uses[LOAD][(*call, "urls", 1)] == {"url"}


def test_secure_defaults_and_unset_parameters_are_secrets():
    body = {name: f"[parameters('{name}')]" for name in ("blank", "unset", "derived", "holder")}
    content = document(
        resource("pipelines", "Load", body),
        blank=text("", "secureString"),
        unset=text(),
        derived=text("[concat(parameters('blank'), 'x')]"),
        holder=text({"a": "[parameters('derived')]"}, "secureObject"),
    )
    expansion = expanded(content)
    values = {name: secret.value for name, secret in expansion.resources[LOAD].properties.items()}
    assert values == {"blank": "", "unset": None, "derived": "x", "holder": {"a": "x"}}
    assert expansion.problems == []


@pytest.mark.parametrize(
    "entry",
    [
        f"{FACTORIES}/adf-prod/managedVirtualNetworks/default/managedPrivateEndpoints/SQL",
        f"[resourceId('{FACTORIES}/{ENDPOINTS}', parameters('factoryName'), 'default', 'Sql')]",
        "adf-prod/default/sql",
        "Sql",
    ],
)
def test_depends_on(entry):
    dropped = ["[parameters('factoryName')]", f"{FACTORIES}/adf-prod", f"{FACTORIES}/other/datasets/Table", "x", "Load"]
    load = resource("pipelines", "Load", dependsOn=[entry, *dropped])
    resources = expanded(document(load, resource(ENDPOINTS, "default/Sql"), resource("datasets", "Table"))).resources
    (key,) = resources[LOAD].depends_on
    assert (resources[key].label, resources[key].parent) == ("managedPrivateEndpoints/Sql", "default")


def test_a_false_condition_and_the_gallery_are_left_out_unread():
    off = resource("pipelines", "Load", {"a": "[nope()]"}, condition="[parameters('on')]")
    expansion = expanded(document(off, resource("templates", "T", {"a": "[nope()]"}), on=text(False, "bool")))
    assert (expansion.resources, expansion.problems, expansion.left_out_by) == ({}, [], {"on"})


def test_an_old_style_factory_gives_only_its_global_parameters():
    properties = {"globalParameters": {"env": {"value": "[parameters('env')]"}}, "other": "[nope()]"}
    old = factory(properties, location="[resourceGroup().location]")
    expansion = expanded(document(old, env=text("dev")), env="prod")
    assert {key: each.properties for key, each in expansion.resources.items()} == {GLOBALS: {"env": {"value": "prod"}}}
    assert (expansion.uses, expansion.problems) == ({GLOBALS: {("env", "value"): {"env"}}}, [])
    assert expanded(document(factory({}))).resources == {}
    both = expanded(document(old, resource("globalparameters", "default", {"new": {}})))
    assert (both.resources[GLOBALS].properties, both.problems) == ({"new": {}}, [])


def test_nested_resources_are_read_even_under_a_false_condition():
    endpoint = {"name": "Sql", "type": "managedPrivateEndpoints", "properties": {}}
    network = {"name": "default", "type": "managedVirtualNetworks", "resources": [endpoint]}
    expansion = expanded(document(factory({}, condition=False, resources=[network, resource("pipelines", "Load")])))
    labels = {each.label for each in expansion.resources.values()}
    assert labels == {"managedVirtualNetworks/default", "managedPrivateEndpoints/Sql", "pipelines/Load"}


@pytest.mark.parametrize(
    ("change", "code", "message"),
    [
        ({"type": None}, "untyped-resource", "has no type"),
        ({"type": "Microsoft.Storage/storageAccounts"}, "unknown-type", "Microsoft.Storage/storageAccounts"),
        ({"name": "adf-dev/Load"}, "outside-factory", "belongs to the factory 'adf-dev'"),
        ({"name": "adf-two", "type": FACTORIES}, "outside-factory", "belongs to the factory 'adf-two'"),
        ({"resourceGroup": "other"}, "outside-factory", "its own resourceGroup"),
        ({"copy": {"count": 2}}, "copy-loop", "copy loop"),
        ({"name": "Load"}, "bad-name", "FACTORY/NAME"),
        ({"name": "adf-prod/a.b"}, "bad-name", "Azure refuses the name 'a.b'"),
        ({"type": f"{FACTORIES}/globalparameters"}, "bad-name", "but 'default'"),
        ({"name": "adf-prod/FIRST"}, "duplicate-resource", "pipelines/FIRST appears twice"),
        ({"name": "[concat('adf-prod/', parameters('unset'))]"}, "unset-parameter", "'unset', which has no value"),
        ({"condition": "[empty(parameters('given'))]"}, "unset-parameter", "'Given', which is secret"),
        ({"condition": "yes"}, "bad-resource", "condition of type bool"),
        ({"properties": []}, "bad-resource", "no object for its properties"),
        ({"properties": "[parameters('unset')]"}, "unset-parameter", "all its properties from 'unset'"),
        ({"dependsOn": ["[nope()]"]}, "unknown-function", "pipelines/Load, at dependsOn[0]"),
        ({"properties": {"a": "[resourceGroup().location]"}}, "not-known-offline", "pipelines/Load, at a:"),
    ],
)
def test_problems(change, code, message):
    entries = resource("pipelines", "First"), resource("pipelines", "Load") | change
    (problem,) = expanded(document(*entries, unset=text(), Given=text()), given=Secret("VARIABLE", "hunter2")).problems
    assert (problem.code, problem.location.file) == (code, "dev/template.json")
    assert message in problem.message
    assert "hunter2" not in repr(problem)


def test_all_problems_come_together_and_the_resource_stays():
    body = {"activities": [{"name": "Copy", "a": "[reference('x')]", "b": "[dbo].[t]"}]}
    expansion = expanded(document(resource("pipelines", "Load", body), 7))
    assert [problem.message.partition(":")[0] for problem in expansion.problems] == [
        "pipelines/Load, at activities[Copy].a",
        "pipelines/Load, at activities[Copy].b",
        "Resource number 2 has no type.",
    ]
    assert expansion.problems[0].subjects == ("pipelines/Load",)
    assert LOAD in expansion.resources


def test_a_spent_budget_is_one_problem():
    entries = [resource("pipelines", f"P{n}", {"a": "[padLeft('', 4000000)]"}) for n in range(100)]
    assert [problem.code for problem in expanded(document(*entries)).problems] == ["too-large"]


def test_far_more_resources_than_a_factory_holds_are_refused():
    (problem,) = expanded(document(*[{"type": f"{FACTORIES}/templates"}] * 20_001)).problems
    assert "over 20,000 resources" in problem.message


def test_any_value_in_any_place_gives_resources_or_problems():
    entries = [
        resource("pipelines", "Load", {"a": ["[variables('v')]"]}, dependsOn=["x"], condition=True),
        factory({"globalParameters": {"a": 1}}, resources=[resource("datasets", "D")]),
    ]
    content = document(*entries, variables={"v": "[parameters('p')]"}, p=text("x"), unset=text())
    places = {place[:length] for place, _ in leaves(content) for length in range(len(place) + 1)}
    odd_values = [None, 1, "", "[", "[no()]", "[parameters('unset')]", [], [[]], {}, {"[no()]": ["[no()]"]}]
    for place in places:
        for odd in odd_values:
            try:
                problems = expanded(replaced(content, place, lambda _, odd=odd: copy.deepcopy(odd))).problems
            except Refused as error:
                problems = error.problems
            assert all(problem.hint and problem.location for problem in problems)
