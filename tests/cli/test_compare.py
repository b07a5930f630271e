"""`armdeploy diff`, between sources and between live factories."""

import json
import os
import random
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import jsonschema
import pytest

from tests.support import resources as r
from tests.support.project import GROUP, SUBSCRIPTION

SCHEMA = json.loads((Path(__file__).parents[2] / "schemas/report.schema.json").read_text())
TEMPLATE = "ARMTemplateForFactory.json"
OLD, NEW = "oldSecret-4711", "newSecret-0815"


@pytest.fixture
def bare(project):
    """A project with no variable groups."""
    for path in [*(project.root / "variable_groups").iterdir()]:
        path.unlink()
    (project.root / "variable_groups").rmdir()
    return project


def write(project, folder, *resources, parameters=None):
    project.write(f"{folder}/{TEMPLATE}", r.template(resources, parameters))


def diff(project, old="a", new="b", *more, **options):
    return project.run("diff", old, new, "--format", "json", *more, **options)


def differences(result):
    return {each["path"]: each for change in result.json["changes"] for each in change["differences"]}


def every_form(project, old="a", new="b"):
    names = ["d.txt", "d.md", "d.html", "d.json"]
    project.run("diff", old, new, *(f"--report={name}" for name in names))
    return {name: (project.root / name).read_text() for name in names}


def git(project, *arguments):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *identity, *arguments], cwd=project.root, check=True, capture_output=True)


def commit(project):
    git(project, "add", ".")
    git(project, "commit", "--allow-empty", "-m", "Work")


def test_every_change_shows_and_nothing_of_a_release(bare):
    service = r.linked_service("Api", url=r.parameter("url"), password=r.secure_string(r.parameter("password")))
    same = [service, r.pipeline("P"), r.linked_service("Sql", connectionString=r.parameter("password"))]
    leaving = [r.runtime("ir-old"), r.network(), r.endpoint("lake"), r.trigger("Gone", "P")]
    write(bare, "a", *same, *leaving, r.trigger("T", "P", "Stopped"), parameters={"url": "one", "password": r.SECURE})
    write(bare, "b", *same, r.pipeline("Q"), r.trigger("T", "P"), parameters={"url": "two", "password": r.SECURE})
    result = diff(bare, "a", "b", "--exit-code", code=4)
    jsonschema.validate(result.json, SCHEMA)
    assert result.changes == [
        "create pipelines/Q",
        "delete integrationRuntimes/ir-old",
        "delete managedPrivateEndpoints/lake",
        "delete managedVirtualNetworks/default",
        "delete triggers/Gone",
        "update linkedServices/Api",
        "update triggers/T",
    ]
    shown = {path: (each["old"], each["new"]) for path, each in differences(result).items()}
    assert shown == {"typeProperties.url": ("one", "two"), "runtimeState": ("Stopped", "Started")}
    assert [(each["action"], each["trigger"]) for each in result.json["schedules"]] == [("end", "Gone"), ("begin", "T")]
    assert [result.json[key] for key in ("problems", "notes", "triggers", "kept", "advice")] == [[]] * 5
    for name, text in every_form(bare).items():
        assert "1 added, 2 changed, 4 removed, 2 unchanged." in text
        words = ("to pause", "Target", "Plan", "record", "to create")
        assert name == "d.json" or [word for word in words if word in text.partition("<script>")[0]] == []
    assert bare.sandbox.requests == []


def test_spelling_and_the_factory_name_are_no_change(bare):
    named = r.pipeline("P", r.web("W", "[concat('https://', parameters('factoryName'))]"))
    write(bare, "a", named, r.trigger("T", "P", None), r.linked_service("L", url="x", unused=None))
    others = (
        r.trigger("T", "P", "Stopped", start="2024-01-01T00:00:00.000Z"),
        r.linked_service("L", url=r.parameter("u")),
    )
    write(bare, "b", *others, named, parameters={"factoryName": "adf-other", "u": "x"})
    assert diff(bare, "a", "b", "--exit-code").json["headline"] == "No differences in 3 resources."


def secure(value):
    return {"secret": {**r.SECURE, "defaultValue": value}}


HOLDERS = {
    "typed": lambda value: ([r.linked_service("L", password=r.secure_string(value))], None),
    "plain": lambda value: ([r.linked_service("L", password=value)], None),
    "inline": lambda value: ([r.linked_service("L", connectionString=f"Server=s;Password={value}")], None),
    "pointer": lambda value: ([r.linked_service("L", encryptedCredential=value)], None),
    "default": lambda value: ([r.pipeline("P", r.web("W", r.parameter("secret")))], secure(value)),
    "global": lambda value: ([r.global_parameters(lake=r.parameter("secret"))], secure(value)),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_changed_secret_is_said_to_change_and_never_shown(bare, holder):
    for folder, value in (("a", OLD), ("same", OLD), ("b", NEW)):
        resources, parameters = HOLDERS[holder](value)
        write(bare, folder, *resources, parameters=parameters)
    assert diff(bare, "a", "same").changes == []
    assert [each["secret_changes"] for each in differences(diff(bare)).values()] == [True]
    (bare.root / "none").mkdir()
    shown = str([every_form(bare), every_form(bare, "none", "b")])
    assert OLD not in shown
    assert NEW not in shown


@pytest.mark.parametrize("secret", [r.secure_string(r.parameter("secret")), r.secure_string("**********"), NEW])
def test_a_secret_that_comes_or_goes_is_a_change(bare, secret):
    write(bare, "a", r.linked_service("L", url="x"))
    write(bare, "b", r.linked_service("L", url="x", password=secret), parameters={"secret": r.SECURE})
    assert differences(diff(bare))["typeProperties.password"]["kind"] == "added"
    assert differences(diff(bare, "b", "a"))["typeProperties.password"]["kind"] == "removed"


def test_global_parameters_count_inside_and_outside_the_template(bare):
    for folder, value in (("outside", "one"), ("other", "two")):
        write(bare, folder, r.pipeline("P"))
        bare.write(
            f"{folder}/globalParameters/adf-dev_GlobalParameters.json", {"g": {"type": "String", "value": value}}
        )
    write(bare, "inside", r.pipeline("P"), r.global_parameters(g="one"))
    write(bare, "none", r.pipeline("P"))
    assert diff(bare, "inside", "outside").changes == []
    for old in ("inside", "outside"):
        assert differences(diff(bare, old, "other"))["g.value"]["new"] == "two"
    assert diff(bare, "inside", "none").changes == ["delete globalParameters/default"]
    assert 'g.value = "two"' in bare.run("diff", "none", "other").out


def test_the_pull_request_that_adds_the_factory(bare):
    git(bare, "init", "-b", "main")
    commit(bare)
    git(bare, "switch", "-c", "feature")
    write(bare, "adf", r.pipeline("P"))
    commit(bare)
    for old, new in (("main", "feature"), ("main:adf", "HEAD:adf"), ("main:adf/", "adf")):
        result = diff(bare, old, new)
        assert (result.json["headline"], result.changes) == ("The factory is new: 1 added.", ["create pipelines/P"])
        assert [side["exists"] for side in result.json["sides"]] == [False, True]
    for old, new in (("mian", "feature"), ("mian:adf", "adf"), ("main:afd", "adf"), ("./gone", "adf")):
        assert diff(bare, old, new, code=3).codes == ["missing-source"]
    refused = bare.run("diff", "feature", "main", code=3).out
    assert "Not compared: 1 problem." in refused
    assert "plan" not in refused


def test_a_report_never_overwrites_a_side(bare):
    write(bare, "a", r.pipeline("P"))
    write(bare, "b", r.pipeline("Q"))
    bare.run("diff", "a", f"b/{TEMPLATE}", "--report", f"b/{TEMPLATE}", code=2)
    assert diff(bare).changes == ["create pipelines/Q", "delete pipelines/P"]


def test_a_broken_side_is_named(bare):
    write(bare, "a", r.pipeline("P", r.wait(seconds="[variables('gone')]")))
    write(bare, "b", r.pipeline("P"))
    assert diff(bare, code=3).json["problems"][0]["file"] == f"a/{TEMPLATE}"


def test_two_sources_load_no_azure_sdk(bare):
    write(bare, "a", r.pipeline("P"))
    write(bare, "b", r.pipeline("P", r.wait(seconds=2)))
    command = [sys.executable, "-X", "importtime", "-m", "armdeploy", "diff", "a", "b"]
    ran = subprocess.run(command, cwd=bare.root, capture_output=True, text=True, check=True, env=os.environ)
    loaded = {row.rpartition("|")[2].strip().partition(".")[0] for row in ran.stderr.splitlines()}
    assert "deepdiff" in loaded
    assert "azure" not in loaded


@pytest.mark.parametrize("seed", range(5))
def test_the_changes_are_exactly_the_edits_in_either_direction(bare, seed):
    chance = random.Random(seed)
    makers = {
        "pipelines": lambda name, n: r.pipeline(name, r.wait(seconds=n)),
        "triggers": lambda name, n: r.trigger(name, None, ("Started", "Stopped")[n]),
        "linkedServices": lambda name, n: r.linked_service(name, password=r.secure_string((OLD, NEW)[n])),
    }
    every = [(kind, f"R{n}") for kind in makers for n in range(6)]
    sides = {side: {key: chance.randrange(2) for key in every if chance.random() < 0.8} for side in "ab"}
    for folder, side in sides.items():
        write(bare, folder, *(makers[kind](name, n) for (kind, name), n in side.items()))
    for old, new in ("ab", "ba"):
        was, now = sides[old], sides[new]
        expected = [
            f"{'create' if key not in was else 'update' if key in now else 'delete'} {'/'.join(key)}"
            for key in every
            if was.get(key) != now.get(key)
        ]
        assert diff(bare, old, new).changes == sorted(expected)


def test_each_update_between_real_publishes_is_explained(bare, shared):
    found = 0
    for old, new in pairwise(sorted((shared / "factories/adftest").glob("0*"))):
        assert diff(bare, new, new).changes == []
        changes = diff(bare, old, new).json["changes"]
        found += len(changes)
        assert all(change["differences"] for change in changes if change["action"] == "update")
    assert found


def in_git(project, folder, kind, name, published):
    project.write(f"{folder}/{kind}/{name}.json", {"name": name, "properties": published["properties"]})


@pytest.mark.parametrize(("server", "pointer", "remark"), [("two", OLD, "in: Server"), ("one", NEW, "secret changes")])
def test_git_mode_files_show_what_their_template_would_leave_out(bare, server, pointer, remark):
    for folder, settings in (("a", ("one", OLD)), ("b", (server, pointer))):
        text = f"Server={settings[0]};Database=d"
        service = r.linked_service("L", "AzureSqlDatabase", connectionString=text, encryptedCredential=settings[1])
        in_git(bare, folder, "linkedService", "L", service)
    (difference,) = differences(diff(bare)).values()
    assert remark in difference["summary"]
    assert "Secret-" not in str(every_form(bare))


def test_git_mode_files_count_beside_a_template_that_stays(bare):
    for seconds, folder in enumerate("ab"):
        write(bare, f"{folder}/export", r.pipeline("Old"))
        in_git(bare, folder, "pipeline", "P", r.pipeline("P", r.wait(seconds=seconds)))
        values = {"g": {"type": "string", "value": folder}}
        in_git(bare, folder, "factory", r.DEV, {"properties": {"globalParameters": values}})
    assert diff(bare).changes == ["update globalParameters/default", "update pipelines/P"]


def test_real_git_mode_files_equal_what_studio_published(bare, shared):
    for pair in sorted((shared / "pairs").iterdir()):
        # The data leaves out the file of global parameters that stands beside a template.
        assert diff(bare, pair / TEMPLATE, pair / "source").changes in ([], ["create globalParameters/default"]), pair


def two_environments(project):
    project.sandbox.add_factory(SUBSCRIPTION, GROUP, "adf-test")
    values = "inherit: ['*']\nparameters: {secret: $(API_KEY), hook: $(API_KEY)}"
    project.group(values)
    project.group(f"{values}\ntarget: {{factory: adf-test}}", "staging")
    project.publish(
        r.linked_service("Api", url="x", password=r.secure_string(r.parameter("secret"))),
        r.linked_service("Sql", connectionString="Server=s;Password=typedIn-123"),
        r.pipeline("P", r.wait(), r.web("W", "https://example.com", body=r.parameter("hook")), annotations=[]),
        r.trigger("T", "P", start="2024-01-01T00:00:00.000Z"),
        r.global_parameters(g="one"),
        parameters={"secret": r.SECURE, "hook": r.SECURE},
    )


def test_live_factories_differ_only_in_what_differs(surprising):
    project = surprising
    two_environments(project)
    for name in ("staging", "prod"):
        project.run("release", name, "--yes", env={"API_KEY": OLD})
    project.forget()
    pairs = [("staging", "prod"), ("publish", "prod"), ("PROD", "publish")]
    assert [diff(project, *pair, "--exit-code").changes for pair in pairs] == [[]] * 3
    project.put("pipelines", "Hotfix", r.pipeline("Hotfix"))
    project.factory.stop("T")
    assert diff(project, "staging", "prod").changes == ["create pipelines/Hotfix", "update triggers/T"]
    assert diff(project, "prod", "publish").changes == ["delete pipelines/Hotfix", "update triggers/T"]
    assert project.writes() == []


def test_a_secret_that_azure_shows_stays_masked(project):
    two_environments(project)
    project.run("release", "staging", "--yes", env={"API_KEY": "plain words one"})
    project.run("release", "prod", "--yes", env={"API_KEY": "plain words two"})
    assert diff(project, "staging", "prod").changes == ["update pipelines/P"]
    project.publish(r.pipeline("P", r.wait(), r.web("W", "https://example.com")))
    for pair in (("staging", "prod"), ("publish", "prod"), ("prod", "publish")):
        assert "plain words" not in str(every_form(project, *pair))


def test_a_folder_with_the_name_of_an_environment(project):
    write(project, "prod", r.pipeline("P"))
    assert diff(project, "prod", "./prod").changes == ["create pipelines/P"]
