"""An expression in a secret's place is no secret, and a secure value without a secret can be inherited."""

import re

import pytest

from tests.support import resources as r
from tests.support.adopting import (
    TARGET,
    adopt,
    changes,
    deploy,
    group_text,
    publish_and_deploy,
    secret_variables,
    without_groups,
)
from tests.support.fixtures import echoing

pytestmark = echoing

READ = "@{linkedService().pw}"
ORACLE = f"host=@{{linkedService().host}};user id=etl;Password={READ}"
PLAIN = "Integrated Security=False;Connection Timeout=30;Data Source=sql.example.com"
PASSWORD = "Prod-pw-4711x"


@pytest.fixture(autouse=True)
def no_groups(project):
    without_groups(project)


def secure(default):
    return {"text": {**r.SECURE, "defaultValue": default}}


def service(**settings):
    published = r.linked_service("Db", "Oracle", **settings or {"connectionString": r.parameter("text")})
    published["properties"]["parameters"] = {"host": {"type": "String"}, "pw": {"type": "String"}}
    return published


def held(project):
    return project.factory.contents()["linkedservices/db"]["typeProperties"]


def active(project):
    return [line.strip() for line in group_text(project).splitlines() if not line.lstrip().startswith("#")]


@pytest.mark.parametrize(
    ("settings", "value"),
    [
        ({}, ORACLE),
        ({}, f"AccountName=st;AccountKey={READ}"),
        ({}, f"Server=x;Pwd='{READ}'"),
        ({"password": r.parameter("text")}, "@linkedService().pw"),
        ({"accessToken": r.parameter("text")}, READ),
        ({"connectionString": "[concat('Server=x;Password=', parameters('text'))]"}, READ),
    ],
)
def test_devs_expression_is_inherited(either_way, settings, value):
    publish_and_deploy(either_way, service(**settings), parameters=secure(value))
    assert secret_variables(adopt(either_way)) == []
    assert "- text" in active(either_way)
    assert either_way.release().changes == []


def test_an_expression_stays_in_a_value_that_differs_elsewhere(project):
    own = ORACLE.replace("etl", "loader")
    publish_and_deploy(project, service(), parameters=secure(ORACLE), text=own)
    assert secret_variables(adopt(project)) == []
    assert own in group_text(project)
    assert project.release().changes == []


def test_an_expression_stays_beside_a_secret_that_azure_hides(either_way):
    settings = {"sasUri": READ, "connectionString": r.parameter("text"), "token": r.secure_string(r.parameter("key"))}
    parameters = {**secure(ORACLE), "key": r.SECURE}
    publish_and_deploy(either_way, service(**settings), parameters=parameters, text=f"{ORACLE};", key=PASSWORD)
    assert secret_variables(adopt(either_way)) == ["KEY"]
    either_way.release(env={"KEY": PASSWORD})
    assert (held(either_way)["sasUri"], held(either_way)["connectionString"]) == (READ, ORACLE)


@pytest.mark.parametrize("password", [PASSWORD, "@dm1n(Prod4711"])
def test_the_factorys_own_password_is_not_taken_for_devs_expression(project, password):
    call = r.web("Call", "u", body=r.parameter("text"))
    publish_and_deploy(project, r.pipeline("P", call), parameters=secure("@pipeline().RunId"), text=password)
    result = adopt(project)
    assert secret_variables(result) == ["TEXT"]
    assert password not in group_text(project) + result.text


def test_a_password_that_azure_took_out_is_a_variable_and_is_pointed_out(project):
    publish_and_deploy(project, service(), parameters=secure(ORACLE), text=ORACLE.replace(READ, PASSWORD))
    result = adopt(project)
    assert secret_variables(result) == ["TEXT_PASSWORD"]
    assert "Dev has an expression in text" in result.out


def test_a_hidden_parameter_that_is_an_expression_in_dev_is_left_to_decide(either_way):
    publish_and_deploy(either_way, service(password=r.secure_string(r.parameter("text"))), parameters=secure(READ))
    assert secret_variables(adopt(either_way)) == []
    assert "patches:" not in group_text(either_way)
    assert either_way.refused().codes == ["unset-parameter"]
    either_way.group(f"{group_text(either_way)}\ninherit: [text]")
    either_way.release()
    assert held(either_way)["password"]["value"] == READ


def test_an_expression_that_is_typed_into_a_secure_string_is_not_patched_away(either_way):
    publish_and_deploy(either_way, service(password=r.secure_string(READ)))
    assert "Dev has an expression in linkedServices/Db" in adopt(either_way).out
    either_way.release()
    assert held(either_way)["password"]["value"] == READ


@pytest.mark.parametrize("value", [ORACLE, PLAIN])
def test_a_rehearsal_inherits_what_a_real_adoption_would(project, value):
    project.publish(service(), parameters=secure(value))
    project.write(
        "seed/prod.yml",
        {
            "source": "publish",
            "sandbox_start": "publish",
            "inherit": "*",
            "target": dict(zip(("subscription", "resource_group", "factory"), TARGET[1::2], strict=True)),
        },
    )
    project.run("status", "prod", "--groups", "seed", "--sandbox")
    (project.root / "variable_groups").mkdir()
    assert secret_variables(adopt(project, "--sandbox")) == []
    assert "- text" in active(project)


@pytest.mark.parametrize(
    ("value", "is_kept"),
    [
        (ORACLE, True),
        (READ, True),
        (f"Server=$(host);Password={READ}", True),
        ("Server=@{linkedService().host};Database=sales", True),
        (f"{ORACLE};AccountKey={PASSWORD}", False),
        (f"Server=@{{linkedService().host}};Odd={PASSWORD}", False),
        (f"Server=x;Password={READ}{PASSWORD}", False),
        (f"@concat(linkedService().pw, '{PASSWORD}')", False),
        (f"@{PASSWORD}", False),
    ],
)
def test_an_import_keeps_an_expression_and_no_secret(project, value, is_kept):
    project.publish(service(), parameters={"text": r.SECURE})
    result = project.run("init", "prod", "--source", "publish", *TARGET, "--override-parameters", f'-text "{value}"')
    assert (value in group_text(project)) == is_kept
    assert PASSWORD not in group_text(project) + result.text


def test_a_row_of_the_tools_keeps_an_expression_in_a_secure_string(project):
    body = service(password=r.secure_string("**********"))["properties"]
    project.write("adf/linkedService/Db.json", {"name": "Db", "properties": body})
    project.write("config.csv", f"type,name,path,value\nlinkedService,Db,typeProperties.password.value,{READ}\n")
    project.run("init", "prod", "--source", "adf", *TARGET, "--tools-config", "config.csv")
    assert READ in group_text(project)


@pytest.mark.parametrize("live", [PLAIN, f"{PLAIN};"])
def test_a_later_change_to_a_connection_string_without_a_secret_arrives(project, live):
    publish_and_deploy(project, service(), parameters=secure(PLAIN), text=live)
    adopt(project)
    assert changes(project) == []
    project.publish(service(), parameters=secure(PLAIN.replace("30", "120")))
    assert project.release().changes == ["update linkedServices/Db"]
    assert "Timeout=120" in held(project)["connectionString"]


def test_a_secure_value_that_may_be_a_secret_is_not_inherited(project):
    published = [r.pipeline("P", r.web("Call", "u", body=r.parameter("text")))]
    deploy(project, r.template(published, secure("swordfish")))
    project.publish(*published, parameters=secure("swordfish"))
    assert secret_variables(adopt(project)) == ["TEXT"]


def test_check_shows_devs_value_of_what_is_undecided_unless_it_may_be_secret(project):
    shown = {"host": "@{linkedService().host}", "url": "https://dev.example.com"}
    hidden = {
        **secure(ORACLE),
        "login": {**r.SECURE, "defaultValue": "swordfish"},
        "copy": r.parameter("login"),
        "inner": f"Server=x;Password={PASSWORD}",
        "placed": "swordfish",
    }
    settings = {name: r.parameter(name) for name in {**shown, **hidden}}
    settings["placed"] = r.secure_string(settings["placed"])
    project.publish(
        service(**settings), r.global_parameters(lake="stdev", db_password=PASSWORD), parameters=shown | hidden
    )
    project.group("source: publish\ntarget: {subscription: s, resource_group: rg, factory: adf-prod}")
    out = project.run("check", code=3).text
    assert out.count("[unset-parameter]") == 9
    assert sorted(re.findall(r'Dev has "(.*)"', out)) == sorted([shown["host"], shown["url"], "stdev"])
    assert not re.search(f"swordfish|{PASSWORD}", out)
