import random

import pytest

from armdeploy.adf.expressions import used_global_parameters
from armdeploy.adf.resources import Resource
from armdeploy.checks.registry import ADVICE, advise
from armdeploy.secrets.values import Secret


def keyed(resources):
    return {resource.key: resource for resource in resources}


def findings(code, *resources, published=None, others=(), environments=("staging", "prod")):
    assert code in ADVICE
    problems = advise(
        keyed(resources),
        keyed(resources if published is None else published),
        others=keyed(others),
        environments=environments,
    )
    return [problem for problem in problems if problem.code == code]


def pipeline(*activities, **properties):
    return Resource("pipelines", "P", {"activities": list(activities), **properties})


def activity(name, kind, **settings):
    return {"name": name, "type": kind, "typeProperties": settings}


@pytest.mark.parametrize(
    "settings",
    [
        {"body": "grant_type=client_credentials&client_secret=hunter2"},
        {"headers": {"Authorization": "Bearer hunter2hunter2"}},
        {"password": {"type": "SecureString", "value": "hunter2"}},
        {"url": "https://example.com/?sv=1&sig=hunter2"},
        {"connectionString": "Server=@{variables('s')};Password=hunter2;"},
    ],
)
def test_a_written_secret_is_placed_and_never_quoted(settings):
    (problem,) = findings("written-secret", pipeline(activity("Call", "WebActivity", **settings)))
    assert f"activities[Call].typeProperties.{next(iter(settings))}" in problem.message
    assert "hunter2" not in repr(problem)


@pytest.mark.parametrize(
    "settings",
    [
        *({"password": {"type": "SecureString", "value": text}} for text in ("**********", "", "@variables('p')")),
        *({"password": text} for text in ("<password>", "#{Password}#", "$(password)", "xxxx", "your-password")),
        {"password": Secret("p", "hunter2")},
        {"headers": {"Authorization": {"value": "Bearer @{activity('Login').output.token}"}}},
        {"value": "@activity('Get Bearer Token_copy1').output"},
        {"paginationRules": {"QueryParameters.pageToken": "Headers.next"}},
        {"encryptedCredential": "ew0KICAiVmVyc2lvbiI6"},
    ],
)
def test_what_only_looks_like_a_secret(settings):
    assert findings("written-secret", pipeline(activity("Get Bearer Token_copy1", "WebActivity", **settings))) == []


def test_a_secret_is_in_the_repository_even_if_a_patch_replaces_it():
    written, patched = pipeline(password="hunter2"), pipeline(password=Secret("p"))
    assert findings("written-secret", patched, published=[written])
    assert not findings("written-secret", written, published=[patched])
    assert findings("written-secret", written, published=[]), "a generated resource was never published"


@pytest.mark.parametrize(
    ("name", "named"),
    [
        *((name, True) for name in ("ls_sql_dev", "SqlProd", "LS UAT", "st01dev", "PRODSql", "Lake_blue_west")),
        *((name, False) for name in ("Products", "Devices", "AzureDevOps", "ls_staging", "Lake_blue", "Aqa")),
    ],
)
def test_a_linked_service_named_after_an_environment(name, named):
    resources = Resource("linkedServices", name, {}), Resource("pipelines", name, {})
    found = findings("environment-name", *resources, environments=["staging", "blue-west"])
    assert [problem.subjects for problem in found] == [(f"linkedServices/{name}",)] * named


def test_seven_day_timeouts_at_any_depth_make_one_finding():
    def copy(name, timeout, **more):
        return {"name": name, "type": "Copy", "policy": {"timeout": timeout}, **more}

    cases = [{"activities": [copy("Old", "7.00:00:00"), copy("New", "0.12:00:00"), copy("Long", "17.00:00:00")]}]
    loop = activity("Wait", "Until", timeout="7.00:00:00", activities=[activity("Pick", "Switch", cases=cases)])
    (problem,) = findings("seven-day-timeout", pipeline(loop, copy("Off", "7.00:00:00", state="Inactive")))
    assert problem.message == "pipelines/P leaves the old seven-day timeout on 'Wait', 'Old'."


@pytest.mark.parametrize(
    ("loop", "value", "races"),
    [
        ({}, {"value": "@item().name", "type": "Expression"}, True),
        ({"isSequential": False, "batchCount": 4}, "rows: @{activity('Count').output}", True),
        ({"isSequential": True}, "@item()", False),
        ({"batchCount": 1}, "@item()", False),
        ({}, True, False),
        ({}, "@pipeline().RunId", False),
    ],
)
def test_set_variable_in_a_parallel_loop(loop, value, races):
    branch = activity("If", "IfCondition", ifFalseActivities=[activity("Set", "SetVariable", value=value)])
    body = [branch, activity("Add", "AppendVariable", value="@item()")]
    resource = pipeline(
        activity("Each", "ForEach", activities=body, **loop), activity("Out", "SetVariable", value=value)
    )
    assert [problem.message for problem in findings("parallel-set-variable", resource)] == [
        "pipelines/P sets a variable inside a parallel ForEach: 'Set' in 'Each'."
    ] * races


@pytest.mark.parametrize(
    ("text", "used"),
    [
        ("@pipeline().globalParameters.Lake", True),
        ("it's @{concat('}', Pipeline( )?.GlobalParameters?.Lake)}/x", True),
        ("@concat('a''b',\n pipeline()['globalParameters']['Lake'].url)", True),
        (Secret("s", None, "@{pipeline().globalParameters.Lake}\0"), True),
        ("@@pipeline().globalParameters.Lake", False),
        ("@@{pipeline().globalParameters.Lake}", False),
        ("@concat('pipeline().globalParameters.Lake')", False),
        ("ask me@example.com about pipeline().globalParameters.Lake", False),
    ],
)
def test_which_global_parameters_are_read(text, used):
    resource = pipeline(activity("Call", "WebActivity", url=text), description="@pipeline().globalParameters.Old")
    assert used_global_parameters(resource) == ({"Lake"} if used else set())


def test_unused_counts_users_that_are_not_ours():
    dataset = Resource("datasets", "D", {"linkedServiceName": {"referenceName": "lake"}})
    ours = dataset, Resource("linkedServices", "Lake", {}), Resource("linkedServices", "D", {})
    assert [problem.subjects for problem in findings("unused", *ours)] == [("linkedServices/D",), ("datasets/D",)]
    others = pipeline({"inputs": [{"referenceName": "D", "type": "DatasetReference"}]}), Resource("datasets", "X", {})
    assert [problem.subjects for problem in findings("unused", *ours, others=others)] == [("linkedServices/D",)]


def test_odd_bodies_do_not_hide_a_finding():
    chance = random.Random(6)
    keys = ["activities", "typeProperties", "type", "name", "cases", "policy", "timeout", "value", "password", "state"]

    def odd(depth):
        if depth == 0 or chance.random() < 0.2:
            return chance.choice([None, 1, True, "", "ForEach", "SetVariable", "@item()", "7.00:00:00", Secret("s")])
        children = {key: odd(depth - 1) for key in chance.sample(keys, 4)}
        return children if chance.random() < 0.7 else list(children.values())

    for _ in range(200):
        resource = pipeline({"name": "Old", "policy": {"timeout": "7.00:00:00"}}, odd(4), odd(3))
        assert "'Old'" in findings("seven-day-timeout", resource)[0].message
