"""No command writes into a variable group, or prints, what a report would mask."""

import pytest

from tests.groups.helpers import common, declared, parameter_file
from tests.support import resources as r
from tests.support.adopting import TARGET, adopt, changes, group_text, publish_and_deploy, without_groups
from tests.support.fixtures import echoing

pytestmark = echoing

SECURE_INPUT = r.pipeline("Child", parameters={"p": {"type": "securestring"}})
CONF = "fs.azure.account.key.x"


def passing(value):
    return r.pipeline(
        "Parent",
        r.activity("Run", "ExecutePipeline", pipeline=r.reference("Pipeline", "Child"), parameters={"p": value}),
    )


def triggering(value):
    trigger = r.trigger("Nightly", "Child")
    trigger["properties"]["pipelines"][0]["parameters"] = {"p": value}
    return trigger


PLACES = [
    (triggering(r.parameter("a")), "swordfish"),
    (triggering(r.parameter("a")), 20240815),
    (passing("[toUpper(parameters('a'))]"), "swordfish"),
    (r.pipeline("Own", parameters={"p": declared("securestring", r.parameter("a"))}), "swordfish"),
    (r.pipeline("Call", r.web("w", "u", headers={"Authorization": r.parameter("a")})), "swordfish"),
    (r.linked_service("Api", connectionString="[concat('Server=s;Password=', parameters('a'))]"), "swordfish"),
    (r.linked_service("Api", conf=r.parameter("a")), {CONF: "swordfish", "spark.speculation": "true"}),
    (r.linked_service("Api", url=r.parameter("a")), "https://api.example.com/run?code=swordfish-4711"),
]


def declaration(value):
    return declared({str: "string", int: "int", dict: "object"}[type(value)], value)


def assert_hidden(project, result):
    assert not [each for each in ("swordfish", "20240815") if each in result.text + group_text(project)]


def offer(project, command):
    if command == "init":
        return without_groups(project).run("init", "prod", "--source=publish", *TARGET)
    common(project, "")
    return project.run("check", "--fix", code=3)


@pytest.mark.parametrize("command", ["init", "fix"])
@pytest.mark.parametrize(("resource", "value"), PLACES)
def test_devs_secret_is_not_offered(project, command, resource, value):
    project.publish(SECURE_INPUT, resource, parameters={"a": declaration(value)})
    assert_hidden(project, offer(project, command))
    assert "dev has a secret written here" in group_text(project)


@pytest.mark.parametrize(("resource", "value"), PLACES)
def test_an_imported_secret_becomes_a_variable(project, resource, value):
    project.publish(SECURE_INPUT, resource, parameters={"a": declaration(type(value)())})
    project.write("prod.json", parameter_file(a=value))
    result = without_groups(project).run("init", "prod", "--source=publish", *TARGET, "--parameter-file=prod.json")
    assert_hidden(project, result)
    project.release(env={"A__SECRET": "4711"})


@pytest.mark.parametrize("command", ["init", "fix"])
def test_a_secret_global_parameter_is_not_offered(project, command):
    entries = {
        "typed": {"type": "securestring", "value": "swordfish"},
        "passed": {"type": "string", "value": "swordfish"},
        "conf": {"type": "object", "value": {CONF: "swordfish"}},
        "plain": {"type": "string", "value": "shown"},
    }
    reader = passing({"type": "Expression", "value": "@pipeline().globalParameters.passed"})
    project.publish(SECURE_INPUT, reader, r.resource("globalparameters", "default", entries))
    assert_hidden(project, offer(project, command))
    assert "# dev: shown" in group_text(project)


@pytest.mark.parametrize("query", ["code=swordfish-4711", "lang=en&key=swordfish", "functionCode=swordfish-4711"])
def test_a_likely_key_in_the_factory_is_not_written(project, query):
    resources = r.pipeline("Call", r.web("w", r.parameter("url"))), r.global_parameters(lakeKey=r.parameter("lake"))
    url = f"https://api.example.com/run?{query}&countryCode=DE"
    publish_and_deploy(project, *resources, parameters={"url": "dev", "lake": "dev"}, url=url, lake="swordfish")
    assert_hidden(project, adopt(without_groups(project)))
    assert "&countryCode=DE" in group_text(project)
    assert changes(project) == []
