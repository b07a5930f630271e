"""What a rollback, a resend or an undo cannot do is refused first, or is in its verdict."""

import pytest

from armdeploy.sandbox import Reply
from tests.support import resources as r
from tests.support.project import GROUP_PATH


def publish_sftp(project, host, seconds):
    sftp = r.linked_service("Sftp", "Sftp", host=host, password=r.secure_string(r.parameter("pw")))
    project.publish(sftp, r.pipeline("p", r.wait(seconds=seconds)), parameters={"pw": r.SECURE})


def move_to_another_host(project):
    project.group("parameters: {pw: $(PW)}")
    states = []
    for seconds, host in enumerate(("old", "new"), 1):
        project.env["PW"] = f"password-of-{host}"
        publish_sftp(project, host, seconds)
        project.release()
        states.append(project.factory.contents())
    project.forget()
    return states


def test_a_rollback_never_sends_todays_secret_to_an_earlier_host(either_way):
    old, new = move_to_another_host(either_way)
    for flags in (["--dry-run"], []):
        [problem] = either_way.rollback(*flags, code=3).json["problems"]
        assert problem["code"] == "partial-rollback"
        assert "--set 'pw=$(EARLIER_SECRET)'" in problem["hint"]
    assert either_way.writes() == []
    either_way.rollback("--allow", "partial-rollback", code=1)
    assert either_way.factory.contents() == {**new, "pipelines/p": old["pipelines/p"]}
    assert "partial" in either_way.run("status", "prod", "--exit-code", code=4).out


@pytest.mark.parametrize("how", ["flag", "source"])
def test_the_earlier_host_comes_back_with_a_secret_that_is_given_for_it(either_way, how):
    old, _ = move_to_another_host(either_way)
    if how == "flag":
        either_way.rollback("--set", "pw=$(EARLIER_SECRET)", env={"EARLIER_SECRET": "password-of-old"})
    else:
        publish_sftp(either_way, "old", 1)
        either_way.rollback(env={"PW": "password-of-old"})
    assert either_way.factory.contents() == old
    either_way.run("status", "prod", "--exit-code")
    again = either_way.rollback()
    assert again.changes == []
    assert "cannot be restored" not in again.json["headline"]


@pytest.mark.parametrize(
    ("setting", "code"),
    [("host", 3), ("userName", 3), ("accountEndpoint", 3), ("timeout", 0), ("trustServerCertificate", 0)],
)
def test_only_another_server_or_user_refuses_a_rollback(either_way, setting, code):
    either_way.group("parameters: {pw: the-password}")
    for value in ("one", "two"):
        service = r.linked_service("s", "Sftp", password=r.secure_string(r.parameter("pw")), **{setting: value})
        either_way.released(service, parameters={"pw": r.SECURE})
    either_way.rollback(code=code)


def release_and_start_ssis(project, password):
    catalog = {"catalogInfo": {"catalogAdminPassword": r.secure_string(r.parameter("pw"))}}
    project.group(f"parameters: {{pw: {password}}}")
    project.released(r.runtime("ssis", "Managed", ssisProperties=catalog), parameters={"pw": r.SECURE})
    project.call("POST", "integrationRuntimes/ssis/start")


def test_the_verdict_says_that_a_started_runtime_gets_no_secret(project):
    release_and_start_ssis(project, "first-secret")
    project.group("parameters: {pw: second-secret}")
    for result in (project.plan(), project.release()):
        assert "The secrets of 1 started runtime are not sent" in result.json["headline"]
        assert "integrationRuntimes/ssis are not resent" in str(result.json["notes"])
    project.call("POST", "integrationRuntimes/ssis/stop")
    assert "not sent" not in project.release().json["headline"]
    assert "second-secret" in str(project.factory.contents())


def test_a_new_key_vault_secret_for_a_started_runtime_is_refused_until_it_stops(project):
    def reference(name):
        vault = "/subscriptions/0/resourceGroups/rg/providers/Microsoft.KeyVault/vaults/kv"
        return f"{{reference: {{keyVault: {{id: {vault}}}, secretName: {name}}}}}"

    project.sandbox.vault.update(first="first-secret", second="second-secret")
    release_and_start_ssis(project, reference("first"))
    assert project.release().changes == []
    project.group(f"parameters: {{pw: {reference('second')}}}")
    assert project.refused().codes == project.plan(code=3).codes == ["started-runtime"]
    project.call("POST", "integrationRuntimes/ssis/stop")
    project.release()
    assert "second-secret" in str(project.factory.contents())
    project.call("POST", "integrationRuntimes/ssis/start")
    assert project.release().changes == []


def test_an_undo_under_a_delete_lock_says_what_is_left(project):
    project.released(r.pipeline("p"), r.trigger("t", "p"))
    before = project.factory.contents()
    project.sandbox.lock(GROUP_PATH, "CanNotDelete", "Keep")
    project.publish(
        r.pipeline("p", r.wait(seconds=2)),
        r.pipeline("new"),
        r.pipeline("bad", r.call("new"), r.call("p")),
        r.trigger("t", "p", interval=2),
    )
    project.sandbox.on_write = lambda key, _: Reply.error(400, "No", "No") if key == "pipelines/bad" else None
    report = project.release(code=1).json
    assert report["headline"].startswith("Failed, and not wholly undone")
    assert any("pipelines/new" in each["message"] and "lock" in each["message"] for each in report["problems"])
    now = project.factory.contents()
    assert now.pop("pipelines/new")
    assert (now, project.factory.running()) == (before, {"t"})
    project.run("status", "prod", "--exit-code", code=4)
    project.sandbox.unlock(GROUP_PATH)
    project.rollback()
    assert project.factory.contents() == before
