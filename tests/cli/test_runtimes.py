"""A started SSIS runtime, and a self-hosted one that has no node yet."""

import re

import pytest

from tests.support import resources as r

P = r.pipeline("p")


def ssis(edition="Standard"):
    return r.runtime("Ssis", "Managed", ssisProperties={"edition": edition})


@pytest.mark.parametrize("after", [[P, ssis("Enterprise")], [P]], ids=["changed", "deleted"])
def test_a_started_ssis_runtime_must_be_stopped_first(project, after):
    project.group("allow: ['delete-infrastructure:Ssis']")
    project.released(P, ssis())
    project.call("POST", "integrationRuntimes/Ssis/start")
    project.publish(*after)
    result = project.refused()
    assert result.codes == ["started-runtime"]
    assert "integrationRuntimes/Ssis" in result.json["problems"][0]["message"]
    assert "while it is running" in project.release("--allow", "started-runtime:Ssis", code=1).text
    project.call("POST", "integrationRuntimes/Ssis/stop")
    assert len(project.release().changes) == 1


def test_a_started_ssis_runtime_holds_back_only_what_changes_it(project):
    project.released(P, ssis())
    project.released(P, ssis("Enterprise"))
    project.call("POST", "integrationRuntimes/Ssis/start")
    assert project.rollback(code=3).codes == ["started-runtime"]
    project.publish(P, r.pipeline("new"), ssis("Enterprise"))
    assert project.release().changes == ["create pipelines/new"]


def on_premises(**settings):
    service = r.linked_service("Erp", "SqlServer", **settings)
    service["properties"]["connectVia"] = r.reference("IntegrationRuntime", "onprem")
    return service


VAULT = r.linked_service("Vault", "AzureKeyVault", baseUrl="https://kv.example.com")
FROM_VAULT = {"type": "AzureKeyVaultSecret", "store": r.reference("LinkedService", "Vault"), "secretName": "erp"}
PASSWORD = r.secure_string("a-long-password")
RUNTIME = r.runtime("onprem")


def publish(project, value, *resources):
    project.group(f"parameters: {{secure: '{value}'}}" if value else "")
    project.publish(VAULT, *resources, parameters={"secure": r.SECURE} if value else None)


@pytest.mark.parametrize(
    ("settings", "value"),
    [
        ({"password": PASSWORD}, None),
        ({"password": "a-long-password"}, None),
        ({"password": r.secure_string(r.parameter("secure"))}, "$(ERP_PASSWORD)"),
        ({"connectionString": "Server=erp;Pwd=a-long-password"}, None),
        ({"connectionString": r.parameter("secure")}, "Server=erp;Password=$(ERP_PASSWORD)"),
    ],
)
def test_a_password_on_a_new_self_hosted_runtime_is_refused(project, settings, value):
    publish(project, value, RUNTIME, on_premises(**settings))
    result = project.refused(env={"ERP_PASSWORD": "a-long-password"})
    assert result.codes == project.plan(code=3).codes == ["runtime-needs-node"]
    assert "linkedServices/Erp" in result.json["problems"][0]["message"]
    assert "a-long-password" not in result.text
    assert "runtime-needs-node" in project.run("check").out


@pytest.mark.parametrize(
    ("runtime", "settings", "value"),
    [
        (r.runtime("onprem", linkedInfo={"resourceId": "/x"}), {"password": PASSWORD}, None),
        (r.runtime("onprem", "Managed"), {"password": PASSWORD}, None),
        (RUNTIME, {"connectionString": FROM_VAULT}, None),
        (RUNTIME, {"connectionString": r.parameter("secure"), "password": FROM_VAULT}, "$(ERP_SECRET)"),
        (RUNTIME, {"connectionString": r.parameter("secure"), "password": "@linkedService().pw"}, "$(ERP_SECRET)"),
        (RUNTIME, {"connectionString": r.parameter("secure")}, "Server=erp;Integrated Security=True"),
        (RUNTIME, {"connectionString": "Server=erp;Password=@{linkedService().password}"}, None),
    ],
)
def test_what_needs_no_node_is_released_at_once(project, runtime, settings, value):
    service = on_premises(**settings)
    service["properties"]["parameters"] = {name: {"type": "string"} for name in ("pw", "password")}
    publish(project, value, runtime, service)
    project.plan()
    assert "create linkedServices/Erp" in project.release(env={"ERP_SECRET": "Server=erp;User ID=etl"}).changes


def test_without_the_guard_the_release_fails(project):
    def remove_node(key, _):
        if key == "linkedservices/erp":
            project.factory.set_node("onprem", registered=False)

    project.sandbox.on_write = remove_node
    project.publish(RUNTIME, on_premises(password=PASSWORD))
    assert "Failed to encrypt" in project.release("--allow", "runtime-needs-node", code=1).text


def follow_the_two_steps(project):
    hint = project.refused().json["problems"][0]["hint"]
    project.group(f"ignore: {re.search(r'add (.*) to `ignore`', hint)[1]}")
    written = [change for change in project.release().changes if not change.startswith("resend")]
    assert written == ["create integrationRuntimes/onprem"]
    project.factory.set_node("onprem", registered=False)
    project.group("")
    assert "Failed to encrypt" in project.release(code=1).text
    project.factory.set_node("onprem", registered=True)
    project.release()
    assert project.factory.contents()["linkedservices/erp"]["typeProperties"]["password"] == PASSWORD
    project.run("status", "prod", "--exit-code")


@pytest.mark.parametrize("is_new_factory", [True, False])
def test_the_two_steps_that_the_refusal_names_can_be_done(project, is_new_factory):
    others = [P, r.trigger("old", "p"), r.linked_service("Sftp", "Sftp", password=PASSWORD)]
    if not is_new_factory:
        project.released(*others)
    datasets = [r.dataset(f"table{n}", "Erp") for n in range(5)]
    users = [*datasets, r.pipeline("Load [ERP], daily", r.lookup("table0")), r.trigger("new", "Load [ERP], daily")]
    project.publish(*others, RUNTIME, on_premises(password=PASSWORD), *users)
    follow_the_two_steps(project)
    assert project.factory.running() == {"old", "new"}


def test_the_two_steps_also_move_a_linked_service_to_a_new_runtime(project):
    project.released(r.linked_service("Erp", "SqlServer", password=PASSWORD))
    project.publish(RUNTIME, on_premises(password=PASSWORD))
    follow_the_two_steps(project)


def test_only_a_run_that_has_a_secret_connection_string_judges_whether_it_holds_a_password(project):
    publish(project, "$(ERP_SECRET)", RUNTIME, on_premises(connectionString=r.parameter("secure")))
    project.plan()
    assert project.refused(env={"ERP_SECRET": "Server=erp;Pwd=a-long-password"}).codes == ["runtime-needs-node"]
    project.release(env={"ERP_SECRET": "Server=erp;Integrated Security=True"})
