"""A run with `--sandbox` needs no secret and no Key Vault."""

import pytest

from tests.support import resources as r

VAULT = "/subscriptions/s/resourceGroups/g/providers/Microsoft.KeyVault/vaults/kv"
GROUP = f"""
parameters:
  sql: Server=sql-prod;Database=sales;Password=$(SQL_PASSWORD)
  whole: $(WHOLE)
  odbc: Driver=x;Token=$(ODBC_TOKEN)
  password: $(API_PASSWORD)
  hook: https://example.com/hook?code=$(HOOK_KEY)
  vaulted: {{reference: {{keyVault: {{id: {VAULT}}}, secretName: text}}}}
  headers: {{reference: {{keyVault: {{id: {VAULT}}}, secretName: object}}}}
global_parameters:
  api_token: $(GLOBAL_TOKEN)
patches:
  - {{resource: linkedServices/Api, path: typeProperties.url, value: "https://example.com/$(URL_KEY)"}}
"""
NAMES = ("SQL_PASSWORD", "ODBC_TOKEN", "API_PASSWORD", "HOOK_KEY", "GLOBAL_TOKEN", "URL_KEY")
REAL = {name: f"Real-{name}" for name in NAMES} | {"WHOLE": "Server=whole;Password=Real-WHOLE;Other=Real-OTHER"}


def publish(project, version=1):
    said = {"description": f"Version {version}"}
    services = [
        r.linked_service("Sql", "AzureSqlDatabase", connectionString=r.parameter("sql"), **said),
        r.linked_service("Whole", "AzureSqlDatabase", connectionString=r.parameter("whole"), **said),
        r.linked_service("Odbc", "Odbc", connectionString=r.parameter("odbc"), **said),
        r.linked_service("Api", url="x", password=r.secure_string(r.parameter("password")), **said),
        r.linked_service("Typed", url="https://example.com/run?code=Real-x7Kp9Lm2VwT4x7Kp9Lm2VwT4", **said),
        r.linked_service("Vaulted", password=r.secure_string(r.parameter("vaulted")), **said),
    ]
    call = r.web("W", r.parameter("hook"), headers=r.parameter("headers"))
    secure = dict.fromkeys(("sql", "whole", "odbc", "password", "hook", "vaulted"), r.SECURE)
    parameters = secure | {"headers": {"type": "secureObject"}}
    project.publish(*services, r.pipeline("P", call, **said), parameters=parameters)


@pytest.fixture
def rehearsal(project):
    project.group(GROUP)
    publish(project)
    return project


def stored(project):
    return b"".join(path.read_bytes() for path in (project.root / ".armdeploy").rglob("*") if path.is_file())


@pytest.mark.parametrize(("first", "second"), [({}, {}), ({}, REAL), (REAL, {}), (REAL, REAL)])
def test_a_second_rehearsal_finds_no_change_and_no_secret_is_stored(rehearsal, first, second):
    assert rehearsal.release("--sandbox", env=first).json["verdict"] == "done"
    for _ in range(2):
        assert not rehearsal.plan("--sandbox", env=second).json["has_changes"]
        assert not rehearsal.release("--sandbox", env=second).json["has_changes"]
    rehearsal.run("status", "prod", "--sandbox", "--exit-code")
    assert b"Real-" not in stored(rehearsal)


def test_the_visible_parts_of_a_connection_string_are_kept(rehearsal):
    assert "SQL_PASSWORD" in str(rehearsal.release("--sandbox").json["notes"])
    rehearsal.group(GROUP.replace("sql-prod", "sql-moved"))
    assert [each for each in rehearsal.plan("--sandbox").changes if "resend" not in each] == [
        "update linkedServices/Sql"
    ]


def test_so_are_those_of_a_connection_string_that_is_one_secret(rehearsal):
    rehearsal.release("--sandbox", env=REAL)
    moved = rehearsal.plan("--sandbox", env={"WHOLE": "Server=moved;Password=x"})
    assert "update linkedServices/Whole" in moved.changes


@pytest.mark.parametrize("secrets", [{}, REAL])
def test_a_rollback_needs_no_secret(rehearsal, secrets):
    rehearsal.release("--sandbox", env=secrets)
    publish(rehearsal, 2)
    rehearsal.release("--sandbox", env=secrets)
    assert rehearsal.rollback("--sandbox").json["verdict"] == "done"
    publish(rehearsal)
    assert not rehearsal.plan("--sandbox").json["has_changes"]


def test_the_start_of_a_new_sandbox_needs_no_secret(rehearsal):
    rehearsal.group(f"{GROUP}sandbox_start: publish\n")
    assert not rehearsal.plan("--sandbox").json["has_changes"]


def test_a_stand_in_never_leaves_the_sandbox(rehearsal):
    rehearsal.plan("--sandbox", "--out", "saved.plan")
    rehearsal.release("--sandbox", "--plan", "saved.plan", env=REAL)
    assert rehearsal.sandbox.requests == []
    assert rehearsal.refused().codes == ["missing-variable"]
    rehearsal.refused("--plan", "saved.plan")


def test_a_plain_variable_is_still_needed(project):
    project.group("parameters: {url: $(HOST)}")
    project.publish(r.linked_service("L", url=r.parameter("url")), parameters={"url": "x"})
    assert project.release("--sandbox", code=3).codes == ["missing-variable"]


def test_a_sandbox_whose_setup_failed_is_set_up_again(project):
    project.publish(r.pipeline("p"), r.trigger("t", None, state="Stopped"))
    project.group("sandbox_start: publish\ntriggers: {t: started}")
    assert "setting the sandbox up" in project.plan("--sandbox", code=1).text
    project.group("sandbox_start: publish")
    assert project.plan("--sandbox").changes == []
    history = project.run("history", "prod", "--sandbox", "--format", "json").json["releases"]
    assert [(each["number"], each["outcome"]) for each in history] == [(1, "done")]
