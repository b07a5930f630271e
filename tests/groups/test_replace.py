"""`replace`: a few words in place of a line for each parameter."""

import re
from random import Random

import pytest

from armdeploy.config.replacing import Replacer
from tests.groups.helpers import common, declared, only_problem, place, problems, publish_parameters, rendered, values
from tests.support import resources as r

OUTSIDE = "publish/adf-dev/globalParameters/adf-dev_GlobalParameters.json"


def replaced_word_by_word(text, entries):
    """The rule, without a regular expression."""
    result, at = "", 0
    while at < len(text):
        whole = [
            word
            for word in entries
            if text[at:].lower().startswith(word)
            and not text[at - 1 : at].isalnum()
            and not text[at + len(word) :][:1].isalnum()
        ]
        word = max(whole, key=len, default="")
        result, at = result + (entries[word] if word else text[at]), at + (len(word) or 1)
    return result


def test_whole_words_change_in_one_pass_with_the_longest_first():
    random = Random(14)
    # None of these is a top-level domain.
    words = ["tst", "key", "key-tst", "tst-a", "tst.a.b", "a", "prod", "tst2", "tést"]
    for _ in range(1000):
        chosen = random.sample(words, random.randint(1, 5))
        entries = {word: random.choice([each for each in words if each != word]) for word in chosen}
        pieces = (random.choice([*words, "TST", "Key"]) + random.choice(["", *"-_./ "]) for _ in range(8))
        text = "".join(pieces)
        assert Replacer(entries).in_text(text).value == replaced_word_by_word(text, entries), (text, entries)


@pytest.mark.parametrize("seed", range(5))
def test_sql_names_and_what_the_group_sets_never_change(project, seed):
    random = Random(seed)
    word = "".join(random.choices("bcdfg", k=5))
    verbs = ["select * from", "DELETE FROM", "exec", "-- x\nUPDATE"]
    queries = [
        f"{random.choice(verbs)} {word}.{table} {tail}"
        for table in ("org", "dbo.net", "orders", "local")
        for tail in ("", f"where source = {word}.a; server={word}", f"where env = '{word}'")
    ]
    host = f"https://{word}.example.com/"
    activities = [r.activity(f"{word} {n}", "Script", text=query) for n, query in enumerate(queries)]
    untouched = r.pipeline(f"{word} load", *activities, r.call(word), description=host, folder={"name": word})
    publish_parameters(
        project,
        {"url": host, "own": host, "query": random.choice(queries), "kept": word, "named": word},
        untouched,
        {**r.pipeline("x"), "name": "[concat(parameters('factoryName'), '/', parameters('named'))]"},
        r.linked_service("patched", url=host, tableName=f"{word}.org", relativeUrl=f"{word}/a.b"),
        r.global_parameters(given=word, follows=word),
    )
    project.group(f"""
        replace: {{{word}: new, new: newer}}
        allow: ["stale-override:new"]
        inherit: [kept, "quer*", "nam*"]
        parameters: {{own: "{host}new"}}
        global_parameters: {{given: {word}}}
        patches: {{resource: linkedServices/patched, path: typeProperties.url, value: "{host}"}}
    """)
    result = rendered(project)
    assert result[f"pipelines/{word} load"] == untouched["properties"]
    assert f"pipelines/{word}" in result
    settings = result["linkedServices/Api"]["typeProperties"]
    assert settings.pop("query.") in queries
    assert settings == {"url.": "https://new.example.com/", "own.": f"{host}new", "kept.": word, "named.": word}
    assert re.findall(word, str(result["linkedServices/patched"])) == [word] * 3
    assert {name: each["value"] for name, each in result["globalParameters/default"].items()} == {
        "given": word,
        "follows": "new",
    }


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("url", "https://api-WORD.example.com/dev/x?env=dev"),
        ("url", "@concat('https://WORD.blob.core.windows.net/', 'dev')"),
        ("body", "abfss://dev@WORD.dfs.core.windows.net/dev"),
        ("text", "COPY INTO dev.t FROM 'https://WORD.blob.core.windows.net/dev'"),
        ("connectionString", "Data Source=sql-WORD,1433;Initial Catalog=dev"),
        ("connectionString", "Server=tcp:WORD.database.windows.net;User ID=dev"),
        ("host", "sftp-WORD"),
        ("url", "https://ws-WORD.dev.azuresynapse.net https://dev.azure.com/dev"),
        ("share", r"\\files-WORD\dev"),
        ("scope", f"{r.STORAGE}/WORD"),
    ],
)
def test_outside_parameters_only_hosts_and_resource_ids_change(project, key, text):
    project.publish(r.linked_service("Api", **{key: text.replace("WORD", "DEV")}))
    project.group("replace: {dev: prod}")
    assert values(project) == {key: text.replace("WORD", "prod")}


def test_a_password_inside_a_value_stays():
    assert Replacer({"dev": "prod"}).in_text("Server=dev;Password=x-dev-1").value == "Server=prod;Password=x-dev-1"


def test_what_is_replaced_counts_as_set_and_the_plan_names_the_entry(project):
    credential = r.resource("credentials", "etl", {"typeProperties": {"resourceId": f"{r.STORAGE}/id-dev"}})
    mixed = r.linked_service("mixed", url="[concat('https://st-dev.example.com/', parameters('vault'))]")
    lake = r.global_parameters(lake="lake_dev")
    publish_parameters(project, {"vault": "kv-dev", "all": declared("array", ["dev", 1])}, credential, lake, mixed)
    common(project, "")
    project.group("variables: {env: prod}\nreplace: {dev: $(env)}")
    settings = [each for change in project.plan().json["changes"] for each in change["settings"]]
    assert {each["origin"] for each in settings} == {"replace 'dev' in variable_groups/prod.yml:2"}
    assert sorted(str(each["value"]) for each in settings) == [
        f"{r.STORAGE}/id-prod",
        "['prod', 1]",
        "https://st-prod.example.com/kv-prod",
        "kv-prod",
        "lake_prod",
    ]
    project.run("plan", "prod", "--out", "plan.json")
    project.release("--plan", "plan.json")
    assert project.plan().changes == []


def test_a_global_parameter_outside_the_template_is_released_with_its_replaced_value(project):
    project.publish(r.pipeline("p", r.web("Call", "@pipeline().globalParameters.lake")))
    project.write(OUTSIDE, {"lake": {"type": "string", "value": "lake_dev"}})
    common(project, "replace: {dev: prod}")
    assert "lake_prod" in project.release().out
    assert project.plan().changes == []


def test_an_entry_that_changes_nothing_is_stale_and_fix_removes_it_unless_it_may_be_a_typo(project):
    publish_parameters(project, vault="kv-sales-dev", own="gone", other="kv-other")
    text = "replace:\n  kv-sales-dev: a\n  gone: b\n  kv-othre: c\nparameters: {own: x}\ninherit: '*'\n"
    group = project.group(text)
    assert [(each["code"], place(each)) for each in problems(project)] == [
        ("stale-override", "prod.yml:3"),
        ("stale-override", "prod.yml:4"),
    ]
    assert "kv-other" in project.run("check", "--fix", code=3).text
    assert group.read_text() == text.replace("  gone: b\n", "")


def test_fix_keeps_the_value_of_a_renamed_parameter_that_replace_also_covers(project):
    publish_parameters(project, {"Api_properties_typeProperties_url": "https://dev.example.com"})
    group = project.group("replace: {dev: prod}\nparameters: {Api_url: https://other.example.com}")
    project.run("check", "--fix", code=None)
    assert "Api_properties_typeProperties_url: https://other.example.com" in group.read_text()


def test_a_dev_host_that_is_inherited_by_name_is_still_pointed_out(project):
    publish_parameters(project, one="https://dev.example.com", two="https://dev.example.com/x")
    project.group("replace: {dev: prod}\ninherit: two")
    problem = only_problem(project)
    assert problem["code"] == "dev-value"
    assert "`replace" in problem["hint"]


def test_what_one_environment_replaces_and_another_does_not_is_pointed_out(project):
    publish_parameters(project, {"vault": "kv-dev"}, r.linked_service("b", url="https://dev.example.com"))
    project.group("inherit: '*'")
    project.group("target: {factory: adf-test}\nreplace: {dev: test}", "test")
    advice = project.run("check", "--format", "json").json["advice"]
    forgotten = [each["message"] for each in advice if each["code"] == "forgotten-override"]
    assert len(forgotten) == 2
    assert all("test.yml:2, but not for prod" in each for each in forgotten)


def test_dev_itself_may_read_an_entry_that_gives_its_own_word(project):
    publish_parameters(project, vault="kv-dev")
    common(project, "replace: {dev: $(env)}")
    project.group("variables: {env: dev}\ntarget: {factory: adf-dev}")
    assert values(project) == {"vault": "kv-dev"}


def test_a_secret_cannot_be_a_replacement(project):
    publish_parameters(project, vault="kv-dev")
    project.group("replace: {dev: $(DB_PASSWORD)}")
    assert only_problem(project, env={"DB_PASSWORD": "hunter2-hunter2"})["code"] == "bad-group"


def test_the_plan_shows_a_long_replaced_value_whole(project):
    url = "https://api-{}.example.com/" + "/".join(f"part{number}" for number in range(80))
    publish_parameters(project, url=url.format("dev"))
    project.group("replace: {dev: test}")
    assert url.format("test") in project.run("release", "prod", "--yes").text
    project.group("replace: {dev: prod}")
    assert url.format("prod") in project.run("plan", "prod").out
