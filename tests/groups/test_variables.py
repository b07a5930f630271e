import json

import pytest

from tests.groups.helpers import VAULT, common, only_problem, place, problems, publish_parameters, values
from tests.support.resources import SECURE, pipeline, web

HIDDEN = "hunter2-hunter2"


@pytest.fixture
def given(project):
    publish_parameters(project, a="")
    return lambda value, more="": project.group(f"parameters:\n  a: {value}\n{more}")


def test_a_variable_comes_from_the_flag_the_groups_or_the_environment_in_that_order(project, given):
    common(project, "variables: {w: common, x: common, y: common, all: '$(w) $(x) $(y) $(z)'}")
    given("$(ALL)", "variables: {X: prod, y: prod}")
    environment = dict.fromkeys("WXYZ", "environment")
    assert values(project, "--set", "y=a=b", env=environment) == {"a": "common prod a=b environment"}


def test_names_map_to_the_environment_as_on_an_agent(project, given):
    given("$(Sql.Host name-1)")
    assert values(project, env={"SQL_HOST_NAME-1": "found"}) == {"a": "found"}


def test_an_escaped_macro_and_a_value_from_the_environment_are_not_expanded(project, given):
    given("$$(x) $(outer) $5", "variables: {x: wrong}")
    assert values(project, env={"OUTER": "$(x)"}) == {"a": "$(x) $(x) $5"}


@pytest.mark.parametrize(("environment", "cause"), [({}, "not set"), ({"REGIN": "$(regin)"}, "unexpanded")])
def test_a_missing_or_unexpanded_variable_is_a_problem(project, given, environment, cause):
    given("$(regin)", "variables: {region: west}")
    problem = only_problem(project, env=environment)
    assert (problem["code"], place(problem)) == ("missing-variable", "prod.yml:2")
    assert cause in problem["message"]
    assert environment or "'region'" in problem["hint"]


def test_a_set_flag_that_names_nothing_is_refused(project, given):
    given("x")
    assert only_problem(project, "--set", "nothing=1")["code"] == "stale-override"
    assert "NAME=VALUE" in project.run("check", "--set", "nothing", code=2).err


def test_a_circle_of_variables_is_refused(project, given):
    given("$(x)", "variables: {x: $(y), y: $(x)}")
    assert "circle" in only_problem(project)["message"]


def test_variables_that_double_each_other_meet_a_limit(project, given):
    given("$(v40)", "variables:\n  v0: x\n" + "".join(f"  v{n + 1}: $(v{n})$(v{n})\n" for n in range(40)))
    assert only_problem(project)["code"] == "too-large"


@pytest.mark.parametrize(
    ("name", "more", "environment"),
    [
        ("DB_PASSWORD", "", {}),
        ("apiKey", "", {}),
        ("CODE", "secrets: [code]", {}),
        ("CODE", "", {"VSTS_SECRET_VARIABLES": '["Code"]'}),
    ],
)
def test_a_secret_variable_is_masked_and_travels_as_a_secure_parameter(project, given, name, more, environment):
    given(f"before-$({name})", more)
    environment = {**environment, name.upper(): HIDDEN}
    assert values(project, env=environment) == {"a": "before-********"}
    assert HIDDEN not in project.release(env=environment).text
    (sent,) = [each for each in project.deployments() if HIDDEN in json.dumps(each)]
    assert HIDDEN not in json.dumps(sent["template"])
    assert {each["type"].lower() for each in sent["template"]["parameters"].values()} == {"securestring"}


def test_only_a_release_needs_a_secret(project):
    publish_parameters(project, a=SECURE)
    project.group("parameters: {a: $(CONNECTION)}")
    assert problems(project, code=0) == []
    assert project.plan().changes == ["create linkedServices/Api"]
    assert project.refused().codes == ["missing-variable"]
    assert project.refused(env={"CONNECTION": ""}).codes == ["missing-variable"]


def test_a_secret_cannot_name_the_target(project, given):
    given("x", "target: {resource_group: $(RG_TOKEN)}")
    result = project.run("check", code=3, env={"RG_TOKEN": HIDDEN})
    assert "is a secret" in result.text
    assert HIDDEN not in result.text


@pytest.mark.parametrize("in_file", [False, True])
def test_a_key_vault_reference_is_left_for_arm(project, in_file):
    reference = {"reference": {"keyVault": {"id": VAULT}, "secretName": "sql"}}
    publish_parameters(project, a=SECURE)
    project.write("prod.json", {"parameters": {"a": reference}})
    project.group("parameter_files: prod.json" if in_file else json.dumps({"parameters": {"a": reference}}))
    assert values(project) == {"a": "********"}
    project.release(code=None)
    assert reference in project.deployments()[0]["parameters"].values()


def test_half_a_key_vault_reference_is_refused(project):
    publish_parameters(project, a=SECURE)
    project.group("parameters: {a: {reference: {secretName: sql}}}")
    assert "keyVault" in only_problem(project)["hint"]


def test_a_secret_typed_into_an_activity_is_masked_and_pointed_out(project):
    project.publish(pipeline("Load", web("Sign in", "https://example.com", body=f"id=1&client_secret={HIDDEN}")))
    checked = project.run("check")
    assert "written-secret" in checked.out
    for result in (checked, project.run("render", "prod"), project.run("plan", "prod"), project.release()):
        assert HIDDEN not in result.text


@pytest.mark.parametrize(
    ("group", "flags"),
    [
        ("", ("--set", "login=a$(Hors9)b")),
        ("", ("--set", "login=a b=$(Hors9)!")),
        ("", ("--override-parameters", "-login a$(Hors9)")),
        ("parameters: {login: $(v)}", ("--set", "v=a$(Hors9)b")),
        ("parameters: {login: x, plain: $(db_password)}", ("--set", "db_password=a$(Hors9)b")),
        ("parameters: {login: x}", ("--set", "plain=Server=s;Password=a$(Hors9)b")),
        ("parameters: {login: a$(Hors9)b}", ()),
    ],
)
def test_what_looks_like_a_variable_inside_a_password_is_not_shown(project, group, flags):
    publish_parameters(project, login=SECURE, plain="")
    project.group(f"inherit: plain\n{group}")
    result = project.refused(*flags)
    assert result.codes == ["missing-variable"]
    shown = result.text + project.plan(*flags, code=None).text + project.run("check", *flags, code=None).text
    assert "hors9" not in shown.lower()


@pytest.mark.parametrize("value", ["$(sql)", "Server=s;Password=$(sql);Encrypt=true"])
def test_a_variable_that_is_a_whole_secret_is_named(project, value):
    publish_parameters(project, login=SECURE)
    assert "'sql' is not set" in project.refused("--set", f"login={value}").out
