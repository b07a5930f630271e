"""`init --tools-config` and `--tools-filter`, on the Git-mode files that users of azure.datafactory.tools have."""

import json
import re

import pytest

from tests.groups.helpers import rendered
from tests.support import resources as r
from tests.support.adopting import TARGET, group_text, secret_variables, without_groups

HEADER = "type,name,path,value\n"
PASSWORD = "Prod-pw-4711x"
ROWS = """\
linkedService,Api_A,typeProperties.url,"https://a.example.org/Zürich,1"
# pipeline,"Load,this is a comment
pipeline,Load,+concurrency,2
pipeline,Load,activities['Wait'].typeProperties.waitTimeInSeconds,30
"""


@pytest.fixture(autouse=True)
def factory(project):
    without_groups(project)
    files = {
        "linkedService": [
            r.linked_service("Api_A", url="https://a.example.com/", enableServerCertificateValidation=True),
            r.linked_service("Api_B", url="https://b.example.com/"),
            r.linked_service("Sql", "AzureSqlDatabase", connectionString="Server=dev;", encryptedCredential="ZGV2"),
        ],
        "pipeline": [
            r.pipeline("Load", r.wait(), r.web("Call", "u", headers={"a": "1"}), annotations=["x"], description="d"),
            r.pipeline("Ops", folder={"name": "Ops"}),
            r.pipeline("Ops old", folder={"name": "Ops/Old"}),
        ],
        "trigger": [r.trigger("Nightly", "Load"), r.trigger("Hourly", "Ops", "Stopped")],
    }
    for folder, resources in files.items():
        for each in resources:
            name = re.search(r"'/(.*)'", each["name"])[1]
            project.write(f"adf/{folder}/{name}.json", {"name": name, "properties": each["properties"]})
    values = {"lake": {"type": "string", "value": "stdev"}, "size": {"type": "int", "value": 5}}
    project.write("adf/factory/adf-dev.json", {"name": "adf-dev", "properties": {"globalParameters": values}})


def init(project, content, *arguments, name="config.csv", option="--tools-config", **options):
    project.write(name, content)
    return project.run("init", "prod", "--source", "adf", *TARGET, option, name, *arguments, **options)


def test_the_rows_give_the_factory_that_the_tool_would_deploy(project):
    rows = """\
        LINKEDSERVICE,api_*,TypeProperties.URL,https://$Env:HOST/$($env:tail)
        linkedService,Api_B,$.properties.typeProperties.url,https://`$web.example.org/
        linkedService,Api_A,typeProperties.enableServerCertificateValidation,FALSE
        linkedService,Sql,typeProperties.connectionString,Server=prod;User ID=etl;Password=$Env:SQL_LOGIN
        linkedService,Sql,-typeProperties.encryptedCredential,
        pipeline,Load,activities[0].typeProperties.waitTimeInSeconds,30
        pipeline,Load,"activities[""Call""].typeProperties.headers","{'a': 7, 'b.c': '007'}"
        pipeline,Load,activities[1].typeProperties.headers.'b.c',008
        pipeline,Load,annotations,"@('it''s', 'y,z')"
        pipeline,Load,-description
        pipeline,*,+folder.name,All
        factory,adf-dev,globalParameters.lake.value,stprod
        trigger,Nightly,runtimeState,Stopped
        trigger,Hourly,runtimeState,$Env:STATE
    """
    result = init(project, HEADER + rows)
    assert "Not carried over" not in result.out
    assert "give HOST, tail, SQL_LOGIN, STATE a value" in " ".join(result.out.split())
    assert '"linkedServices/api_*"' in group_text(project)
    env = {"HOST": "h.example.org", "TAIL": "v1", "SQL_LOGIN": PASSWORD, "STATE": "Started"}
    assert PASSWORD not in project.release(env=env).text
    live = project.factory.contents()
    assert live["linkedservices/api_a"]["typeProperties"]["url"] == "https://h.example.org/v1"
    assert live["linkedservices/api_a"]["typeProperties"]["enableServerCertificateValidation"] is False
    assert live["linkedservices/api_b"]["typeProperties"]["url"] == "https://$web.example.org/"
    assert f"Server=prod;User ID=etl;Password={PASSWORD}" in json.dumps(live["linkedservices/sql"])
    wait, call = (each["typeProperties"] for each in live["pipelines/load"]["activities"])
    assert (wait["waitTimeInSeconds"], call["headers"]) == (30, {"a": 7, "b.c": "008"})
    assert (live["pipelines/load"]["annotations"], live["pipelines/load"].get("description")) == (["it's", "y,z"], None)
    assert {each["folder"]["name"] for key, each in live.items() if key.startswith("pipelines/")} == {"All"}
    assert {name: each["value"] for name, each in live["globalparameters/default"].items()} == {
        "lake": "stprod",
        "size": 5,
    }
    assert {name.lower() for name in project.factory.running()} == {"hourly"}


def test_what_no_row_sets_keeps_devs_value_even_with_no_default(project):
    rules = {"*": {"properties": {"typeProperties": {"url": "-"}}}}
    project.write(
        "adf/arm-template-parameters-definition.json", {"Microsoft.DataFactory/factories/linkedServices": rules}
    )
    result = init(project, HEADER + ROWS)
    assert secret_variables(result) == ["SQL_CONNECTIONSTRING"]
    assert rendered(project)["linkedServices/Api_B"]["typeProperties"]["url"] == "https://b.example.com/"
    assert project.refused().codes == ["missing-variable"]


def test_the_json_form_finds_each_type_by_its_name(project):
    config = {
        "Api_A": [{"name": "$.properties.typeProperties.url", "value": "https://x.example.org/"}],
        "Load": [
            {"name": "concurrency", "value": 2, "action": "add"},
            {"name": "description", "value": "", "action": "Remove"},
            {"name": "nothing.here", "value": 1},
        ],
        "adf-dev": [{"name": "globalParameters.size.value", "value": 9}],
    }
    assert "config.json:19: The row for Load names nothing.here" in init(project, config, name="config.json").out
    factory = rendered(project)
    assert factory["linkedServices/Api_A"]["typeProperties"]["url"] == "https://x.example.org/"
    assert (factory["pipelines/Load"]["concurrency"], factory["pipelines/Load"].get("description")) == (2, None)
    assert factory["globalParameters/default"]["size"] == {"type": "int", "value": 9}


def semicolons(text):
    return re.sub(r'("[^"\n]*")|,', lambda found: found[1] or ";", text)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode("cp1252"),
        lambda text: semicolons(text).replace(";", "\t").encode("utf-16"),
        lambda text: re.sub(r"(?m)^(\w+),", r"\1,,", text).encode(),
        lambda text: f"sep=;\n{semicolons(text)}".encode(),
        lambda text: ("\n,,,\n" + text.replace("\n", ",,\n,,,\n\n")).encode(),
        lambda text: text.replace(HEADER, '"Type", "NAME","path" ,Value\n').replace(",+", ",=+").encode(),
        lambda text: text.replace("pipeline,Load,", ' Pipeline , "load",').replace("30\n", "30 ").encode(),
    ],
)
def test_a_file_as_excel_saves_it_gives_the_same_factory(project, save):
    init(project, HEADER + ROWS)
    clean = rendered(project)
    assert clean["linkedServices/Api_A"]["typeProperties"]["url"] == "https://a.example.org/Zürich,1"
    assert "Not carried over" not in init(without_groups(project), save(HEADER + ROWS)).out
    assert rendered(project) == clean


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("linkedService,Api_B,typeProperties.url,$(Get-Date)", "runs as PowerShell"),
        (f"linkedService,Api_B,typeProperties.url,x${PASSWORD}", "runs as PowerShell"),
        (f"linkedService,Api_B,typeProperties.url,a,{PASSWORD}", "more than four columns"),
        ("linkedService,Api_C,typeProperties.url,x", "matches no resource"),
        ("notebook,Api_B,typeProperties.url,x", "unknown type"),
        ("pipeline,Load,activities[7].name,x", "which the source lacks"),
        ("pipeline,Load,activities[,x", "path that cannot be read"),
        ("pipeline,Load,,x", "has no path"),
        ('pipeline,Load,activities[0].typeProperties.waitTimeInSeconds,"1,5"', "not of the property's type"),
        ("trigger,Nightly,typeProperties.recurrence.startTime,01/02/2030 06:00", "not in ISO form"),
        ("trigger,Nightly,runtimeState,Paused", "unknown state"),
        ("factory,adf-dev,publicNetworkAccess,Disabled", "changes the factory itself"),
        ("factory,adf-other,globalParameters.lake.value,x", "another factory"),
    ],
)
def test_a_row_that_cannot_be_carried_over_is_named_with_its_line(project, row, cause):
    alone = init(project, HEADER + row, code=3)
    assert not (project.root / "variable_groups").exists()
    result = init(project, f"{HEADER}{ROWS}{row}\n")
    assert re.search(f"config.csv:2: .*{cause}", alone.err)
    assert re.search(f"config.csv:6: .*{cause}", result.out)
    assert PASSWORD not in alone.text + result.text + group_text(project)


def delete_the_blank_entry(project, where):
    text, number = re.subn(rf"  # {where} was not carried over.*\n.*\n.*\n", "", group_text(project))
    assert number == 1
    project.group(text)


@pytest.mark.parametrize(
    "row",
    [
        "linkedService,Api_B,typeProperties.url,$(Get-Url)",
        "linkedService,Api_BB,typeProperties.url,x",
        "linkedService,Former name,typeProperties.url,x",
        "linkedServices,Api_B,typeProperties.url,x",
        "dataset,Api_B,typeProperties.url,x",
        ",Api_B,typeProperties.url,x",
        "linkedService,Api_B,typeProperties.uri,x",
        "linkedService,Api_B,settings.uri,x",
        f"linkedService,Api_B,typeProperties.url={PASSWORD}",
        "pipeline,Load,activities['Former'].typeProperties.url,x",
        "pipeline,*,activities[1].typeProperties.url,https://x.example.org/?$filter=a",
        "pipeline,Ops,+concurrency,$(1 + 1)",
        "pipeline,Load,-descripton,",
        "factory,adf-other,globalParameters.lake.value,x",
        "trigger,Nightly,runtimeState,$(Get-State)",
        "trigger,*,runtimeState,Paused",
        "trigger,Nihgtly,runtimeState,Stopped",
        "trigger,Nightly,runtimeStat,Stopped",
    ],
)
def test_a_dropped_row_blocks_a_release_until_its_entry_is_deleted(project, row):
    init(project, HEADER + ROWS)
    without_the_row = rendered(project)
    assert "Fill in or delete 1 line" in init(without_groups(project), f"{HEADER}{ROWS}{row}\n").out
    assert PASSWORD not in group_text(project)
    assert project.refused(env={"SQL_CONNECTIONSTRING": "Server=x"}).codes in (["unset-parameter"], ["bad-group"])
    delete_the_blank_entry(project, "config.csv:6")
    assert rendered(project) == without_the_row


@pytest.mark.parametrize(
    "rows",
    [
        "dataset,Gone,typeProperties.location,x",
        "pipeline,Load,-nothing.here,",
        "factory,adf-dev,publicNetworkAccess,Disabled",
        "Linked services,,,",
        "pipeline,Load,description,$(Get-Date)\npipeline,Load,description,later",
    ],
)
def test_a_row_that_leaves_no_dev_value_behind_is_only_named(project, rows):
    assert "config.csv:6" in init(project, f"{HEADER}{ROWS}{rows}\n").out
    assert rendered(project)["pipelines/Load"]["concurrency"]


def test_a_disabled_trigger_is_stopped(project):
    init(project, f"{HEADER}{ROWS}trigger,Nightly,runtimeState,Disabled\n")
    project.release(env={"SQL_CONNECTIONSTRING": "Server=x"})
    assert not project.factory.running()


@pytest.mark.parametrize("rule", ["-triggers.Nightly", "-Nightly", "+pipelines.Load"])
def test_a_dropped_rule_blocks_a_release_until_its_entry_is_deleted(project, rule):
    project.write("filter.txt", f"-linkedService.Sql\n{rule}")
    init(project, HEADER + ROWS, "--tools-filter", "filter.txt")
    assert project.refused().codes == ["bad-group"]
    delete_the_blank_entry(project, "filter.txt:2")
    project.release()


@pytest.mark.parametrize(
    ("rules", "released"),
    [
        ("+pipeline.Load*", {"load", "load more"}),
        ("+pipeline.*@Ops", {"ops"}),
        ("pipeline.*\n-*.*@Ops\n-pipeline.T*", {"load", "load more", "ops old", "later"}),
    ],
)
def test_what_a_filter_leaves_out_stays_untouched_wherever_it_comes_from(project, rules, released):
    project.write("variable_groups/common.yml", "ignore: pipelines/Load by hand")
    theirs = {"Theirs": {}, "Mine": {"folder": {"name": "Ops/Sub"}}, "Load by hand": {"folder": {"name": "Ops"}}}
    for name, more in theirs.items():
        project.put("pipelines", name, r.pipeline(name, **more))
    project.write("filter.txt", rules)
    init(project, HEADER + ROWS, "--tools-filter", "filter.txt")
    for name in ("Later", "Load more"):
        project.write(f"adf/pipeline/{name}.json", {"name": name, "properties": r.pipeline(name)["properties"]})
    project.release()
    assert {key.partition("/")[2] for key in project.factory.contents()} == {*released, *map(str.lower, theirs)}


def test_no_secret_is_written(project):
    rows = f"""\
        linkedService,Sql,typeProperties.connectionString,Server=prod;User ID=etl;Password={PASSWORD}
        linkedService,Api_*,+typeProperties.password,{PASSWORD}
        pipeline,Load,+activities[1].typeProperties.headers.Authorization,Bearer {PASSWORD}
        pipeline,Load,+activities[1].typeProperties.headers.x-api-key,$Env:API
    """
    result = init(project, HEADER + rows)
    assert PASSWORD not in result.text + group_text(project)
    assert "Server=prod;User ID=etl;Password=$(SQL_PASSWORD)" in group_text(project)
    assert len(secret_variables(result)) == 3
    assert "secrets:\n  - API\n" in group_text(project)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not the header"),
        (HEADER, "no row"),
        ("name,value\na,b", "config.csv:1: This is not the header"),
        (f'{HEADER}pipeline,Load,description,"open\npipeline,Ops,description,x', "never closed"),
        (b"PK\x03\x04\xff", "Excel workbook"),
        ('{"parameters": {}}', "--parameter-file"),
        (HEADER + "#" * 1024 * 1024, "over 1 MB"),
        (HEADER + "a,b,c,d\n" * 10_001, "config.csv:10002: The file has over 10,000 rows"),
        (f"{HEADER}pipeline,Load,description,{'x' * 200_000}", "over 131,072 characters"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_file_that_holds_nothing_to_import_is_refused(project, content, cause):
    assert cause in init(project, content, code=3).err
    assert not (project.root / "variable_groups").exists()


@pytest.mark.parametrize(
    ("rules", "released"),
    [
        ("-trigger.*, -linkedService.S?l\r\n-FACTORY.*", {"api_a", "api_b", "load", "ops", "ops old"}),
        ("# Only these\n+pipeline.*@Ops\n\nlinkedService.Api_A,", {"ops", "api_a"}),
        ("pipeline.*\n-*.*@Ops", {"load", "ops old"}),
        ("-*.*o*\n-*.S*\n-trig*.*\n-factory.*", {"api_a", "api_b"}),
    ],
)
def test_a_filter_selects_what_is_released(project, rules, released):
    project.write("filter.txt", rules.encode("utf-16"))
    init(project, HEADER + ROWS, "--tools-filter", "filter.txt")
    project.release()
    assert {key.partition("/")[2] for key in project.factory.contents()} == released


def test_a_filter_alone_decides_no_value(project):
    assert "Set or inherit 2 values" in init(project, "-linkedService.Sql", name="f.txt", option="--tools-filter").out
    assert project.refused().codes == ["unset-parameter"]


def test_a_filter_says_where_it_differs_from_the_tool(project):
    out = init(project, "+pipeline.*\n-pipeline.Load\nnonsense\n-job.x", name="f.txt", option="--tools-filter").out
    assert re.search(
        r"f.txt:3: This is not a rule.*f.txt:4: .*unknown.*f.txt:2 excludes pipelines/Load", out, re.DOTALL
    )
    without_groups(project)
    assert "f.txt:1" in init(project, "nonsense", name="f.txt", option="--tools-filter", code=3).err


def test_several_filters_add_up_and_each_fault_names_its_own_file(project):
    project.write("second.txt", "-trigger.Hourly\nnonsense")
    out = init(project, "-pipeline.Ops", "--tools-filter", "second.txt", name="first.txt", option="--tools-filter").out
    assert "second.txt:2: This is not a rule" in out
    assert {"- pipelines/Ops", "- triggers/Hourly"} <= set(map(str.strip, group_text(project).splitlines()))
