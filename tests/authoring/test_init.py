import json
import random
import re
import shutil

import pytest

from armdeploy.config.placeholders import placeholder_form
from tests.groups.helpers import VAULT, declared, parameter_file, place, problems, publish_parameters, values
from tests.groups.test_schema import accepts
from tests.support.project import FACTORY, GROUP, SUBSCRIPTION
from tests.support.resources import DEV, SECURE, endpoint, linked_service, network, parameter, runtime, secure_string

SOURCE = "--source", "publish"
TARGET = "--subscription", SUBSCRIPTION, "--resource-group", GROUP, "--factory", FACTORY


@pytest.fixture(autouse=True)
def no_groups(project):
    shutil.rmtree(project.root / "variable_groups")


def files(project):
    return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}


def text_of(project, name="prod"):
    return (project.root / f"variable_groups/{name}.yml").read_text(encoding="utf-8")


def accept_offers(project, name="prod"):
    """Removes each offer's #, and copies dev's value from its remark."""
    text = re.sub(r"(?m)^  # ", "  ", re.sub(r"(?m)^(  # .*?:)   # dev: ", r"\1 ", text_of(project, name)))
    project.write(f"variable_groups/{name}.yml", text)


def test_the_example_releases_as_its_message_says(project):
    steps = re.findall(r"armdeploy (.*)", project.run("init", "--example").out)
    assert "release prod --sandbox" in steps
    for step in steps:
        project.run(*step.split(), *(["--yes"] if step.startswith("release") else []))


@pytest.mark.parametrize("taken", ["example/sources/tables/trips.yml", "example/templates", "variable_groups/uat.yml"])
def test_the_example_is_written_whole_or_not_at_all(project, taken):
    project.write(taken, "mine")
    before = set(project.root.rglob("*")), files(project)
    assert "Nothing was written" in project.run("init", "--example", code=3).err
    assert (set(project.root.rglob("*")), files(project)) == before


def test_dev_values_are_offered_and_not_chosen(project):
    publish_parameters(project, url="https://dev.example.com/", size=declared("int", 4), Sql_login=SECURE)
    project.run("init", "prod", *SOURCE, *TARGET)
    assert [each["code"] for each in problems(project)] == ["unset-parameter"] * 3
    assert all(accepts(text_of(project, name)) for name in ("common", "prod"))
    schema = re.search(r"yaml-language-server: \$schema=(.*)", text_of(project))[1]
    assert (project.root / "variable_groups" / schema).read_text() == project.run("schema").out
    accept_offers(project)
    assert values(project) == {"url": "https://dev.example.com/", "size": 4, "Sql_login": "********"}
    project.release(env={"SQL_LOGIN": "hunter2"})


def test_an_unfilled_target_is_refused_by_line(project):
    publish_parameters(project, a="")
    project.run("init", "prod", *SOURCE, "--factory", FACTORY)
    found = project.refused().json["problems"]
    assert [place(each) for each in found] == ["prod.yml:5", "prod.yml:6"]
    assert found[0]["message"] == "target.subscription is not filled in."


def test_runtimes_and_endpoints_are_offered_for_ignoring(project):
    project.publish(linked_service("Api"), runtime("OnPrem"), network(), endpoint("Lake"))
    project.run("init", "prod", *SOURCE, *TARGET)
    assert "integrationRuntimes/OnPrem" in text_of(project, "common")
    before = project.plan().changes
    accept_offers(project, "common")
    gone = set(before) - set(project.plan().changes)
    assert gone == {"create integrationRuntimes/OnPrem", "create managedPrivateEndpoints/Lake"}


def test_a_later_environment_is_added_and_nothing_is_overwritten(project):
    publish_parameters(project, a="dev")
    project.run("init", "prod", *SOURCE, *TARGET)
    before = files(project)
    assert "prod.yml" in project.run("init", "uat", "PROD", code=3).err
    assert files(project) == before
    project.run("init", "uat")
    assert files(project).keys() - before.keys() == {project.root / "variable_groups/uat.yml"}
    assert before.items() <= files(project).items()


def test_the_source_is_written_from_the_folder_that_holds_the_groups(project):
    publish_parameters(project, a="dev")
    project.run("init", "prod", *SOURCE, *TARGET, "--groups", "deploy/groups", "--override-parameters", "-a x")
    assert values(project, "--groups", "deploy/groups") == {"a": "x"}


@pytest.mark.parametrize(
    "arguments", ["", "common", "../x", "a A", "a b --factory one", "prod --factory prd=x", "prod --example"]
)
def test_wrong_usage_writes_nothing(project, arguments):
    publish_parameters(project, a="")
    project.run("init", *arguments.split(), *SOURCE, code=2)
    assert not (project.root / "variable_groups").exists()


def test_each_environment_imports_its_own(project):
    publish_parameters(project, a="", b="", c=SECURE)
    reference = {"reference": {"keyVault": {"id": VAULT}, "secretName": "c"}}
    project.write("all.json", {"parameters": {"a": {"value": "all"}, "b": {"value": "all"}, "c": reference}})
    project.write("live.json", parameter_file(factoryName="adf-live", a="file"))
    project.write("test.txt", '-factoryName adf-$(stage)\r\n-b "$(stage) b"\r\n')
    imports = "--parameter-file=prod=live.json", "--parameter-file=all.json", "--override-parameters-file=uat=test.txt"
    result = project.run("init", "uat", "prod", *SOURCE, "--subscription=s", "--resource-group=rg-$(env)", *imports)
    assert "give stage a value" in result.out
    assert values(project) == {"a": "file", "b": "all", "c": "********"}
    assert values(project, environment="uat", env={"STAGE": "t"}) == {"a": "all", "b": "t b", "c": "********"}
    assert "factory: adf-live" in text_of(project)
    assert VAULT in text_of(project)


def test_what_cannot_be_carried_over_is_named_by_line(project):
    publish_parameters(project, New_url="", size=declared("int", 1), a="", b="", c="", login=SECURE)
    lines = ["-c fine", "-Old_url x", "-size big", "-a two words", "-b ${{ vars.B }}", '-login ""', "-containerUri u"]
    project.write("old.txt", "\n".join([*lines, f"-factoryName {DEV}"]))
    out = project.run("init", "prod", *SOURCE, "--override-parameters-file", "old.txt").out
    assert sorted(re.findall(r"old.txt:(\d)", out)) == list("2345678")
    assert "'New_url'" in out
    assert re.findall(r"(?m)^  \w+: [^ ].*", text_of(project)) == ["  c: fine"]


def test_no_secret_is_written_and_each_comes_back_through_its_variable(project):
    given = {
        "login": "hunter1",
        "connection": "Server=s;Password=hunter2;AccountKey=hunter3",
        "Sftp_password": "hunter4",
        "settings": {"user": "me", "auth": secure_string("hunter5")},
        "plain": "hunter6",
    }
    declarations = {name: {"type": "object" if name == "settings" else "string"} for name in given}
    defaults = {"sas": "https://x.example.com/?sig=hunter7", "old": declared("secureString", "hunter8")}
    settings = {f"{name}.": parameter(name) for name in given} | {"plain.": secure_string(parameter("plain"))}
    project.publish(linked_service("Api", **settings), parameters=declarations | defaults | {"login": SECURE})
    project.write("prod.json", parameter_file(**given))
    out = project.run("init", "prod", *SOURCE, *TARGET, "--parameter-file", "prod.json").out
    assert "hunter" not in out + text_of(project) + text_of(project, "common")
    names = re.findall(r"(\w+) for prod: the secret in prod.json:\d+", out)
    environment = {name: f"hunter{number}" for number, name in enumerate(names, 1)}
    assert "hunter" not in project.run("render", "prod", env=environment).out
    project.release(env=environment)
    sent = [each["value"] for body in project.deployments() for each in body["parameters"].values()]
    assert {"hunter1", given["connection"], "hunter4", "hunter5", "hunter6"} <= set(sent)


def test_a_variable_that_stands_for_a_secret_stays_and_is_marked(project):
    publish_parameters(project, login=SECURE, connection="", settings={"type": "object"})
    string = '-login $(Sql login) -connection "Server=$(host);Pwd=$(pw)" -settings {"token": "hunter2"}'
    project.run("init", "prod", *SOURCE, *TARGET, "--override-parameters", string)
    assert "login: $(Sql login)" in text_of(project)
    assert "secrets:\n  - pw\n" in text_of(project)
    assert "hunter2" not in text_of(project)
    assert values(project, env={"HOST": "s"})["connection"] == "Server=s;Pwd=********"


PIECES = [
    *"ab7 \t\n\r\"'\\#:-?,[]{}&*!|>%@`~$()=é😀\0\x1b\x7f\x85\xa0\u2028\u3000\ufeff",
    *("$(x)", "$$(", ": ", " #", "007", "1.10", "true", "null", "No", "<<", "---", "2024-01-02", "[1]"),
]


def any_text(rng):
    return "".join(rng.choices(PIECES, k=rng.choice([0, 1, 1, 2, 3, 8])))


def any_value(rng, depth=2):
    makers = [
        lambda: any_text(rng),
        lambda: rng.choice([0, -7, 1.5, 1e30, True, None, "7"]),
        lambda: [any_value(rng, depth - 1) for _ in range(rng.randrange(3))],
        lambda: {rng.choice(["k", any_text(rng)]): any_value(rng, depth - 1) for _ in range(rng.randrange(3))},
    ]
    return rng.choice(makers if depth else makers[:2])()


@pytest.mark.parametrize("seed", range(4))
def test_whatever_is_imported_reads_back_the_same(project, seed):
    rng = random.Random(seed)
    given = {f"s{n}{rng.choice(['', ' x', ': #', '-é'])}": any_text(rng) for n in range(150)}
    given |= {f"o{n}": {"k": any_value(rng)} for n in range(80)}
    given = {name: value for name, value in given.items() if not placeholder_form(value)}
    defaults = [{"k": like} for like in (1, "text", True, {}, [])]
    publish_parameters(project, {n: declared("object", rng.choice(defaults)) if n[0] == "o" else "" for n in given})
    project.write("prod.json", parameter_file(**given))
    project.run("init", "prod", *SOURCE, *TARGET, "--parameter-file", "prod.json")
    got = values(project)
    assert {name: json.dumps(got[name]) for name in got} == {name: json.dumps(given[name]) for name in given}


def test_whatever_is_offered_reads_back_as_devs_value(project):
    rng = random.Random(0)
    defaults = {f"s{n}": f"{any_text(rng)}." for n in range(200)}
    publish_parameters(project, defaults)
    project.run("init", "prod", *SOURCE, *TARGET)
    accept_offers(project)
    assert values(project) == defaults


def test_what_is_named_or_looks_like_a_key_is_not_written(project):
    secret = dict.fromkeys(("storageKey", "Lake_properties_key", "sqlPass", "ftp_pass", "dbxPAT"), "hunter2")
    secret |= {"a": "Zm9vYmFyU2VjcmV0S2V5MTIzNDU2Nzg5MA==", "b": "9f" * 16, "c": "x7Q8Q~kP2mZr9TbW4nLc0VhYd3Gs6JfAe1"}
    plain = {"partitionKey": "day", "bypass": "none", "compat": "v2", "d": SUBSCRIPTION, "e": "LS_ADLS_Gen2_Dev_01_Raw"}
    plain |= {"f": "stsalesprodwesteurope001", "g": "SalesDwProd2024WestEurope"}
    publish_parameters(project, dict.fromkeys(secret | plain, ""), nested={"type": "object"})
    project.write("prod.json", parameter_file(**secret, **plain, nested={"ftpPass": "hunter2", "x": secret["a"]}))
    project.run("init", "prod", *SOURCE, *TARGET, "--parameter-file", "prod.json")
    assert not [value for value in secret.values() if value in text_of(project)]
    assert values(project).items() >= plain.items()


@pytest.mark.parametrize(
    ("rest", "stays"),
    [("Password=$(pw)", True), ("Pass={$(pw)}", True), ("Password=x$(pw)", False), ("Pwd=$(pw);Key=hunter2", False)],
)
def test_a_secure_connection_string_stays_if_its_secrets_are_variables(project, rest, stays):
    publish_parameters(project, login=SECURE)
    connection = f"Server=$(host);Database=sales;{rest}"
    project.run("init", "prod", *SOURCE, *TARGET, "--override-parameters", f'-login "{connection}"')
    assert f"login: {'' if stays else '$(LOGIN)'}" in text_of(project)
    assert (connection in text_of(project)) == ("secrets:\n  - pw\n" in text_of(project)) == stays


def test_the_teams_own_env_is_not_shadowed(project):
    publish_parameters(project, url="")
    target = "--subscription", SUBSCRIPTION, "--resource-group", "rg-$(env)", "--factory", FACTORY
    project.run("init", "prod", *SOURCE, *target, "--override-parameters", "-url kv-$(Env)")
    assert "resource_group: rg-prod" in text_of(project)
    assert values(project, env={"ENV": "prd"}) == {"url": "kv-prd"}
