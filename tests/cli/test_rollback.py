"""Undoing the last release from its backup. tests/cli/test_history.py goes further back."""

import json
import shutil
import stat

import pytest

from armdeploy.sandbox import Reply
from tests.support import resources as r

PARTIAL = ("--allow", "partial-rollback")


def two_releases(project):
    old = [r.pipeline("old"), r.trigger("old", "old"), r.global_parameters(a="1", b="1")]
    project.released(r.pipeline("p"), r.trigger("t", "p"), r.trigger("idle", "p", "Stopped"), *old)
    before = project.factory.contents()
    project.group("triggers: {idle: started}")
    new = [r.pipeline("new"), r.trigger("new", "new"), r.global_parameters(a="2", c="2")]
    project.publish(
        r.pipeline("p", r.wait(seconds=2)), r.trigger("t", "p", interval=2), r.trigger("idle", "p", "Stopped"), *new
    )
    return before, project.root / project.release().json["backup"]


def test_rollback_restores_resources_and_trigger_states_without_the_source(either_way):
    before, backup = two_releases(either_way)
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    either_way.release()
    shutil.rmtree(either_way.root / "publish")
    either_way.group("")
    either_way.forget()
    assert "delete pipelines/new" in either_way.rollback("--dry-run").changes
    assert either_way.writes() == []
    either_way.rollback()
    assert either_way.factory.contents() == before
    assert either_way.factory.running() == {"t", "old"}
    either_way.run("status", "prod", "--exit-code")
    assert either_way.rollback().changes == []


def test_rollback_passes_the_guards_and_touches_only_what_the_release_did(project):
    two_releases(project)
    project.put("pipelines", "p", r.pipeline("p", r.wait(seconds=9)))
    project.put("pipelines", "theirs", r.pipeline("theirs", r.call("new")))
    assert project.rollback(code=3).codes == ["drift"]
    project.rollback("--allow", "drift:pipelines/p")
    assert {"pipelines/theirs", "pipelines/new"} <= project.factory.contents().keys()


def test_rolling_back_a_first_release_is_a_mass_delete(project):
    project.released(*(r.pipeline(f"p{n}") for n in range(5)), r.global_parameters(a="1"))
    assert project.rollback(code=3).codes == ["mass-delete"]
    project.rollback("--allow", "mass-delete")
    assert project.factory.contents() == {}


def test_a_backup_that_azure_pruned_is_passed_by_file_or_folder(project):
    before, backup = two_releases(project)
    shutil.move(project.root / ".armdeploy", project.root / "artifact")
    project.prune("-h01")
    assert backup.name[-17:] in project.rollback(code=3).err
    project.rollback("--dry-run", "--backup", "artifact")
    project.rollback("--backup", f"artifact/backups/{backup.name}")
    assert project.factory.contents() == before


SPOILT = {
    "damaged": lambda text: text[:-40],
    "damaged or was edited": lambda text: text.replace('"waitTimeInSeconds": 1', '"waitTimeInSeconds": 5'),
    "newer version": lambda text: json.dumps({**json.loads(text), "version": 99}),
    "another factory": lambda text: text.replace("adf-prod", "adf-other"),
    "not an armdeploy backup": lambda text: "[]",
}


@pytest.mark.parametrize("fault", SPOILT)
def test_a_spoilt_backup_is_refused_by_name(project, fault):
    _, backup = two_releases(project)
    backup.write_text(SPOILT[fault](backup.read_text()))
    project.forget()
    [problem] = project.rollback("--backup", backup, code=3).json["problems"]
    assert fault in problem["message"]
    assert backup.name in problem["message"]
    assert problem["hint"]
    assert project.writes() == []


def test_an_older_backup_is_refused(project):
    _, backup = two_releases(project)
    [older] = set(backup.parent.iterdir()) - {backup}
    assert "not from the last release" in project.rollback("--backup", older, code=3).err


def sftp(host):
    return r.linked_service("Sftp", "Sftp", host=host, password=r.secure_string(r.parameter("Sftp_password")))


def test_a_hidden_secret_is_filled_from_the_current_group_and_never_a_mask(either_way):
    either_way.group("parameters: {Sftp_password: $(PW)}")
    either_way.env["PW"] = "the-password"
    typed = "Server={};User ID=u;Password=typed-in"
    for host in ("one", "two"):
        before = either_way.factory.contents()
        either_way.released(
            sftp(host),
            r.linked_service("Sql", "AzureSqlDatabase", connectionString=typed.format(host)),
            parameters={"Sftp_password": r.SECURE},
        )
    assert either_way.rollback("--dry-run", env={"PW": None}, code=3).codes == ["partial-rollback"]
    assert [each["code"] for each in either_way.rollback(code=3).json["problems"]] == ["partial-rollback"] * 2
    patch = f"{{resource: linkedServices/Sql, path: typeProperties.connectionString, value: '{typed.format('one')}'}}"
    either_way.group(f"parameters: {{Sftp_password: $(PW)}}\npatches: [{patch}]")
    report = either_way.rollback("--set", "Sftp_password=$(PW)").json
    assert "current variable group" in str(report["notes"])
    assert "earlier secrets of 1 resource cannot be restored" in report["headline"]
    assert either_way.factory.contents() == before


@pytest.mark.parametrize("supply", ["patch", "flag"])
def test_a_deleted_secret_is_named_the_rest_is_restored_and_it_can_be_supplied(either_way, supply):
    either_way.group("parameters: {Sftp_password: the-password}")
    either_way.released(sftp("one"), r.dataset("d", "Sftp"), r.pipeline("p"), parameters={"Sftp_password": r.SECURE})
    before = either_way.factory.contents()
    either_way.group("")
    either_way.released(r.pipeline("p", r.wait(seconds=2)))
    assert either_way.rollback(code=3).codes == ["partial-rollback"]
    assert either_way.writes() == []
    result = either_way.rollback(*PARTIAL, code=1)
    assert "partial" in either_way.run("status", "prod", "--exit-code", code=4).out
    assert "linkedServices/Sftp is not restored" in result.err
    assert "datasets/d is not restored" in result.err
    assert either_way.factory.contents() == {"pipelines/p": before["pipelines/p"]}
    hint = result.json["problems"][0]["hint"]
    either_way.group(f"patches: [{hint[hint.index('{') : hint.rindex('}') + 1]}]" if supply == "patch" else "")
    either_way.rollback(
        *(["--set", "Sftp_password=$(MY_SECRET)"] * (supply == "flag")), env={"MY_SECRET": "the-password"}
    )
    assert either_way.factory.contents() == before
    either_way.run("status", "prod", "--exit-code")


def refuse(method, ending):
    return lambda request: (
        Reply.error(400, "No", "No") if request.method == method and request.path.endswith(ending) else None
    )


@pytest.mark.parametrize("refused", [("POST", "/t/start"), ("DELETE", "/old")])
def test_a_release_and_the_retry_that_finished_it_are_rolled_back_together(project, refused):
    project.released(r.pipeline("p"), r.pipeline("old"), r.trigger("t", "p"))
    before = project.factory.contents()
    project.publish(r.pipeline("p", r.wait(seconds=2)), r.pipeline("new"), r.trigger("t", "p", interval=2))
    project.sandbox.before = refuse(*refused)
    project.release(code=1)
    project.sandbox.before = None
    project.release()
    project.rollback()
    assert (project.factory.contents(), project.factory.running()) == (before, {"t"})


def test_rollback_does_not_recreate_what_is_now_ignored(project):
    two_releases(project)
    project.group("ignore: [triggers/old]")
    project.rollback()
    assert "triggers/old" not in project.factory.contents()


def test_rollback_fails_while_the_group_still_holds_the_secret_value_that_it_should_take_back(project):
    project.env["API_KEY"] = "the-api-key"
    for host in ("good", "bad"):
        project.group(f"parameters: {{url: 'https://{host}/?c=$(API_KEY)'}}")
        project.released(r.pipeline("p", r.web("Call", r.parameter("url"))), parameters={"url": ""})
    assert project.rollback(code=3).codes == ["partial-rollback"]
    project.group("parameters: {url: 'https://good/?c=$(API_KEY)'}")
    assert "Set the variable API_KEY" in project.rollback(code=3, env={"API_KEY": None}).err
    project.rollback()
    assert "https://good/?c=the-api-key" in str(project.factory.contents())


@pytest.mark.parametrize("secret", ["the-token", {"inner": "the-token"}])
@pytest.mark.parametrize("how", ["undo", "rollback"])
def test_an_untouched_secret_global_parameter_travels_securely_again(project, how, secret):
    def publish(n):
        parameters = r.global_parameters(a=str(n), other=r.parameter("secure"))
        declared = {"type": "secureString" if isinstance(secret, str) else "secureObject"}
        reader = r.pipeline("p", r.web("Call", f"@{{pipeline().globalParameters.a}}/{n}"))
        project.publish(parameters, reader, parameters={"secure": declared})

    project.group(f"parameters: {{secure: {json.dumps(secret)}}}")
    publish(1)
    project.release()
    before = project.factory.contents()
    publish(2)
    if how == "undo":
        project.sandbox.on_write = lambda key, _: Reply.error(400, "No", "No") if key == "pipelines/p" else None
    project.release(code=int(how == "undo"))
    if how == "rollback":
        project.rollback()
    assert project.factory.contents() == before
    assert "the-token" not in json.dumps([body["template"] for body in project.deployments()])


def test_rollback_fails_where_a_secret_that_the_release_replaced_by_plain_text_cannot_come_back(project):
    project.group("parameters: {url: the-secret}")
    project.released(r.pipeline("p", r.web("Call", r.parameter("url"))), parameters={"url": r.SECURE})
    project.group("")
    project.released(r.pipeline("p", r.web("Call", "oops")))
    assert project.rollback(code=3).codes == ["partial-rollback"]
    assert project.rollback(*PARTIAL, code=1).codes == ["not-restored"]


def test_a_second_rollback_of_a_rotated_secret_has_nothing_to_do(project):
    project.group("parameters: {url: $(URL)}")
    project.publish(r.pipeline("p", r.web("Call", r.parameter("url"))), parameters={"url": r.SECURE})
    for value in ("first-secret", "second-secret"):
        project.release(env={"URL": value})
    for value, code in (("second-secret", 3), ("first-secret", 0), ("first-secret", 0), ("second-secret", 0)):
        project.rollback(code=code, env={"URL": value})
    assert "first-secret" in str(project.factory.contents())


def test_a_new_change_after_an_unfinished_release_is_rolled_back_alone(project):
    project.group("parameters: {url: $(URL)}")
    caller = r.pipeline("p", r.web("Call", r.parameter("url")))
    project.env["URL"] = "one"
    project.released(caller, r.pipeline("old"), parameters={"url": ""})
    project.publish(caller, parameters={"url": ""})
    project.sandbox.before = refuse("DELETE", "/old")
    for value in ("two", "three"):
        project.release(code=1, env={"URL": value})
    project.rollback()
    assert project.factory.contents()["pipelines/p"]["activities"][0]["typeProperties"]["url"] == "two"


def test_rollback_keeps_a_first_global_parameter_that_is_in_use(project):
    project.released(r.global_parameters(a="1"))
    project.put("pipelines", "theirs", r.pipeline("theirs", r.web("Call", "@pipeline().globalParameters.a")))
    assert [each["resource"] for each in project.rollback().json["kept"]] == ["globalParameters/a"]


def test_a_restored_hotfix_is_guarded_again(project):
    project.released(r.pipeline("p"))
    project.put("pipelines", "p", r.pipeline("p", r.wait(seconds=9)))
    project.release("--allow", "drift")
    project.rollback()
    project.run("status", "prod", "--exit-code")
    assert project.refused().codes == ["drift"]


def test_a_trigger_that_a_rollback_brought_back_keeps_its_live_state(project):
    project.released(r.pipeline("p"), r.trigger("t", "p"))
    project.publish(r.pipeline("p"), r.trigger("t2", "p"))
    project.release("--no-delete")
    project.rollback()
    project.factory.stop("t")
    project.released(r.pipeline("p"), r.trigger("t", "p"))
    assert project.factory.running() == set()


def test_a_rollback_can_be_saved_approved_and_then_applied(project):
    project.released(r.pipeline("a"))
    first = project.factory.contents()
    project.released(r.pipeline("a", r.wait(seconds=2)))
    project.rollback("--out", "back.plan", code=2)
    project.rollback("--dry-run", "--out", "back.plan")
    assert project.refused("--plan", "back.plan").codes == ["bad-plan"]
    project.released(r.pipeline("a", r.wait(seconds=3)))
    assert project.rollback("--plan", "back.plan", code=3).codes == ["stale-plan"]
    project.rollback("--dry-run", "--to", "1", "--out", "back.plan")
    project.rollback("--plan", "back.plan")
    assert project.factory.contents() == first


@pytest.mark.parametrize("to", [(), ("--to", "1")])
def test_a_rollback_says_what_it_keeps(project, to):
    project.released(r.pipeline("p"))
    project.released(r.pipeline("p", r.wait(seconds=2)), r.pipeline("a"), r.pipeline("b"), r.runtime("onprem"))
    assert project.rollback(*to, "--dry-run").json["headline"].endswith("But it keeps 1 resource that came later.")
    out = project.run("rollback", "prod", "--yes", "--no-delete", *to).out
    assert "But it keeps 3 resources that came later." in out
    assert "Kept, though added later" in out
    assert "template" not in out + project.run("rollback", "--help").out.split("--no-delete")[1].split("--format")[0]
