"""A secret that is typed into the factory is in no output, and a plain value beside one is."""

import json
import random
import re
import string

import pytest

from armdeploy.adf.resources import Resource
from armdeploy.sandbox import Reply
from armdeploy.secrets.masking import hidden_parts, mask, mask_text
from armdeploy.secrets.structure import SecureParameters
from tests.report import typed
from tests.report.reading import REPORT_FLAGS, reports
from tests.support import resources as r

ALLOW = ("--allow", "mass-delete")
KINDS = {
    "any word": (typed.ANY_WORD, "swordfish"),
    "a password": (typed.ANY_WORD | typed.BY_LOOK, "Tr0ub4dor"),
}


def letters(number):
    return "".join(string.ascii_lowercase[int(digit)] for digit in f"{number:03}")


# These bodies hold only what masking looks at.
UNFINISHED = "allow: ['missing-setting:*', 'undefined-variable:*', 'unknown-activity:*']"


def publish(project, places, word, version):
    project.group(UNFINISHED)
    project.publish(*typed.CALLED, *typed.filled(places, lambda n: f"{word}{version}{letters(n)}"))


def places_in(text, places, word):
    found = set(re.findall(rf"{word}(?:old|new)(\w{{3}})", text))
    return [name for n, name in enumerate(places) if letters(n) in found]


def all_output(project, *arguments, code=0):
    return project.run(*arguments, "--verbose", *REPORT_FLAGS, code=code).text + "".join(reports(project).values())


@pytest.mark.parametrize(("places", "word"), KINDS.values(), ids=KINDS)
def test_no_command_shows_a_secret_and_a_change_of_one_is_reported(project, places, word):
    publish(project, places, word, "old")
    shown = project.run("render", "prod").text + project.run("check").text
    assert places_in(shown, places, word) == []
    shown += all_output(project, "release", "prod", "--yes")

    publish(project, places, word, "new")
    shown += all_output(project, "plan", "prod", "--out", "saved.plan") + (project.root / "saved.plan").read_text()
    changes = json.loads(reports(project)["json"])["changes"]
    assert len(changes) == len(places)
    assert [each["name"] for each in changes if [one["secret_changes"] for one in each["differences"]] != [True]] == []
    shown += all_output(project, "release", "prod", "--yes")
    shown += all_output(project, "rollback", "prod", "--yes")

    project.publish(r.pipeline("Other"))
    shown += all_output(project, "plan", "prod", *ALLOW)
    assert places_in(shown, places, word) == []


def test_an_error_that_echoes_the_request_shows_no_secret(project):
    def echo(request):
        if request.method == "PUT" and b"swordfish" in request.body:
            return Reply.error(400, "Echo", " ".join(re.findall(r"swordfish\w+", request.body.decode())[::-1]))
        return None

    places = {name: place for name, place in typed.MARKED.items() if "expression" not in name}
    publish(project, places, "swordfish", "new")
    project.sandbox.before = echo
    shown = all_output(project, "release", "prod", "--yes", code=1)
    assert "******** ********" in shown
    assert places_in(shown, places, "swordfish") == []


def test_a_plain_value_is_shown_on_both_sides_and_gets_no_advice(project):
    publish(project, typed.PLAIN, "OrderId", "old")
    assert "********" not in project.run("render", "prod").out
    assert "written-secret" not in project.run("check").out
    project.release()
    publish(project, typed.PLAIN, "OrderId", "new")
    shown = project.run("plan", "prod").out
    assert places_in(shown.replace("OrderIdnew", ""), typed.PLAIN, "OrderId") == list(typed.PLAIN)
    assert "secret changes" not in shown


def test_a_key_column_that_is_added_is_shown(project):
    project.released(typed.default("PrimaryKey", value="OrderId"))
    project.publish(typed.default("PrimaryKey", value="OrderId,LineNo"))
    assert '"OrderId" -> "OrderId,LineNo"' in project.run("plan", "prod").out


def test_a_hotfix_to_a_key_column_is_refused_with_both_values(project):
    project.released(typed.default("PrimaryKey", value="OrderId"))
    project.put("pipelines", "X", typed.default("PrimaryKey", value="OrderId,LineNo"))
    shown = project.run("plan", "prod", code=3).out
    assert "[drift]" in shown
    assert '"OrderId,LineNo" -> "OrderId"' in shown


def test_advice_names_each_resource_with_a_secret(project):
    places = {name: place for name, place in typed.ANY_WORD.items() if "secure input" not in name}
    publish(project, places, "swordfish", "old")
    advice = project.run("check", "--format", "json").json["advice"]
    assert sum(each["code"] == "written-secret" for each in advice) == len(places)


def test_a_value_stays_hidden_when_its_parameter_becomes_secure_or_stops_being(project):
    def factory(type, value):
        return r.pipeline("Takes", parameters={"p": {"type": type, "defaultValue": value}}), typed.calls(
            "Takes", p=value
        )

    project.released(*factory("string", "first"))
    project.publish(*factory("securestring", "second"))
    assert re.findall("first|second\\b", project.plan().out) == []
    project.release()
    project.publish(*factory("string", "third"))
    assert "second" not in project.plan().out


def test_a_secret_argument_that_changes_beside_visible_text_is_pointed_out(project):
    old, new = (
        typed.calls("Takes", p=typed.expression(f"@concat('word{n}', variables('{n}'))")) for n in ("one", "two")
    )
    project.group(UNFINISHED)
    project.released(*typed.CALLED, old)
    project.publish(*typed.CALLED, new)
    shown = project.run("plan", "prod").out
    assert "a secret in it changes too" in shown
    assert "@concat('********', variables('two'))" in shown


def test_a_global_parameter_that_is_passed_to_a_secure_parameter_is_hidden(project):
    def factory(version):
        caller = typed.calls("Far", p=typed.expression("@pipeline().globalParameters.g"))
        return *typed.CALLED, caller, r.global_parameters(g=f"swordfish{version}", h=f"plain{version}")

    project.group("inherit: '*'")
    project.publish(*factory("old"))
    shown = all_output(project, "release", "prod", "--yes")
    project.publish(*factory("new"))
    shown += all_output(project, "plan", "prod") + project.run("render", "prod").text
    assert "swordfish" not in shown
    assert "plainnew" in shown


def test_a_secret_is_followed_through_a_long_chain_and_a_circle():
    def step(number):
        calls = (
            typed.call(name, p="@pipeline().parameters.p") | {"name": name}
            for name in (f"P{number + 1}" if number < 1200 else "Takes", "P0")
        )
        return r.pipeline(f"P{number}", *calls, parameters={"p": {"type": "string", "defaultValue": "swordfish"}})

    every = [Resource("pipelines", f"P{n}", step(n)["properties"]) for n in range(1201)]
    parameters = SecureParameters([*every, Resource("pipelines", "Takes", {"parameters": typed.SECURE})])
    assert "swordfish" not in json.dumps([mask(each.properties, parameters) for each in every])


@pytest.mark.parametrize(("secret", "elsewhere"), [("swordfish", "swordfish"), ("Wint3r!", "********")])
def test_a_secure_default_is_hidden_where_it_is_typed_again(project, secret, elsewhere):
    parameters = {"p": {"type": "securestring", "defaultValue": secret}}
    project.publish(r.pipeline("A", description=f"a {secret}", parameters=parameters), typed.prose(f"b {secret}"))
    rendered = project.run("render", "prod").json["resources"]
    assert [each["properties"]["description"] for each in rendered] == ["a ********", f"b {elsewhere}"]


def test_only_the_name_of_a_vault_secret_that_the_factory_reads_is_shown(project):
    values = {"Secret": "sql-conn-prod", "OtherSecret": "sql-conn-test"}
    project.publish(
        r.linked_service("S", "Sftp", password={"type": "AzureKeyVaultSecret", "secretName": "sql-conn-prod"}),
        r.pipeline("P", parameters={name: {"type": "string", "defaultValue": each} for name, each in values.items()}),
    )
    shown = project.run("render", "prod").out
    assert (shown.count("sql-conn-prod"), shown.count("sql-conn-test")) == (2, 0)


def generated(chance, length, alphabet=string.ascii_letters + string.digits):
    return "".join(chance.choices(alphabet, k=length))


def test_well_known_keys_are_hidden_wherever_they_stand():
    chance = random.Random(1)
    forms = ("ghp_{36}", "xoxb-12-{24}", "AIza{35}", "sk_live_{24}", "abc8Q~{34}", "{86}==", "eyJ{20}.{30}.{30}")
    keys = [re.sub(r"\{(\d+)\}", lambda found: generated(chance, int(found[1])), form) for form in forms]
    keys += ["dapi" + generated(chance, 32, "0123456789abcdef"), "AKIA" + generated(chance, 16, string.ascii_uppercase)]
    assert [mask({"id": f"use {key} here"}) for key in keys] == [{"id": "use ******** here"}] * len(keys)


def test_nearly_all_generated_keys_are_hidden_under_any_name_and_ids_are_not():
    chance = random.Random(2)
    keys = [generated(chance, 40) for _ in range(500)]
    assert sum(mask({"x": key}) == {"x": key} for key in keys) < 25
    ids = {
        "driveId": keys[0],
        "url": f"https://docs.google.com/spreadsheets/d/{keys[1]}/export",
        "query": f"select 1 from Account where OwnerId = '{keys[2]}' and Parent = '0015g00000Xy7ZkAAJ'",
        "tenant": "72f988bf-86f1-41af-91ab-2d7cd011db47",
        "x": ["LS_ADLS_Gen2_EU1_Prod01", "Dim2024Q1SalesByRegionV2", "Standard_D4ds_v5", generated(chance, 40, "0a1b")],
    }
    assert mask(ids) == ids


def test_masking_any_text_only_replaces_parts_of_it():
    pieces = [*"'\"\\=:;,&@{}()<>/ \n\0İ", "password", "key", "@concat(", "@{", "''", "curl -u ", "Bearer ", "abc1def2"]
    pieces += ["if(", "replace(", "coalesce(", "'a',", "'password=a'", "pipeline().parameters.p", "[", "]"]
    chance = random.Random(3)
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 14)))
        for masked in (mask_text(text), *mask({"a": text, "password": text, "key": text}).values()):
            parts = iter(hidden_parts(text, masked))
            assert re.sub(r"\*{8}", lambda _, parts=parts: next(parts), masked) == text


def test_the_public_cases(project, shared):
    cases = json.loads((shared / "cases/typed-secrets.json").read_text())
    every = [r.resource(each["type"], each["name"], each["properties"]) for each in cases["hidden"] + cases["shown"]]
    project.publish(*every)
    rendered = project.run("render", "prod")
    assert cases["secret"] not in rendered.text
    assert rendered.text.count(cases["word"]) == len(cases["shown"])
