"""How secrets travel, and how they are compared."""

import json

from armdeploy.sandbox import Reply
from tests.support import resources as r
from tests.support.fixtures import echoing

SFTP = r.linked_service("Sftp", "Sftp", host="h", password=r.secure_string(r.parameter("Sftp_password")))
SQL = r.linked_service("Sql", "AzureSqlDatabase", connectionString=r.parameter("Sql_connectionString"))
VAULT = "/subscriptions/0/resourceGroups/rg/providers/Microsoft.KeyVault/vaults/kv"


def setting(project, name, key):
    return project.factory.contents()[f"linkedservices/{name}"]["typeProperties"][key]


def with_sftp(project, *more):
    project.group("parameters: {Sftp_password: $(SFTP)}")
    project.env["SFTP"] = "first-secret"
    project.publish(SFTP, *more, parameters={"Sftp_password": r.SECURE})


def test_a_hidden_secret_is_resent_last_so_that_a_rotation_arrives_and_is_no_change(either_way):
    with_sftp(either_way)
    either_way.release()
    assert either_way.plan("--exit-code").changes == ["resend linkedServices/Sftp"]
    with_sftp(either_way, r.pipeline("p"))
    either_way.forget()
    either_way.release(env={"SFTP": "second-secret"})
    assert setting(either_way, "sftp", "password")["value"] == "second-secret"
    assert either_way.events() == ["write pipelines/p", "write linkedservices/sftp"]


def test_secrets_travel_only_as_secure_parameters(project):
    typed = r.linked_service("Typed", "AzureBlobStorage", connectionString="AccountName=a;AccountKey=typed-in-key")
    with_sftp(project, typed, r.linked_service("Literal", "Sftp", password=r.secure_string("literal-secret")))
    project.release()
    [body] = project.deployments()
    assert {each["type"] for each in body["template"]["parameters"].values()} == {"securestring"}
    for secret in ("first-secret", "typed-in-key", "literal-secret"):
        assert secret in json.dumps(body["parameters"])
        assert secret not in json.dumps(body["template"])
    assert {change.split()[0] for change in project.plan().changes} == {"resend"}


def test_only_a_release_needs_the_values(project):
    with_sftp(project)
    for absent in (None, "$(SFTP)", ""):
        project.run("check", env={"SFTP": absent})
        assert project.plan(env={"SFTP": absent}).changes == ["create linkedServices/Sftp"]
        project.release("--dry-run", env={"SFTP": absent})
        assert project.refused(env={"SFTP": absent}).codes == ["missing-variable"]


def test_a_key_vault_reference_is_left_for_arm_to_resolve_even_inside_an_expression(project):
    project.sandbox.vault["pw"] = "from-the-vault"
    service = r.linked_service(
        "Sql", "AzureSqlDatabase", connectionString="[concat('Server=s;Password=', parameters('pw'))]"
    )
    project.group(f"parameters: {{pw: {{reference: {{keyVault: {{id: {VAULT}}}, secretName: pw}}}}}}")
    project.released(service, parameters={"pw": r.SECURE})
    assert setting(project, "sql", "connectionString") == "Server=s;Password=from-the-vault"
    assert project.plan().changes == ["resend linkedServices/Sql"]


def test_the_visible_parts_of_a_connection_string_are_compared_even_without_the_password(project):
    project.group("parameters: {Sql_connectionString: 'Server=one;User ID=u;Password=$(PW)'}")
    project.env["PW"] = "the-password"
    project.released(SQL, parameters={"Sql_connectionString": r.SECURE})
    for password in ("the-password", None):
        assert project.plan(env={"PW": password}).changes == ["resend linkedServices/Sql"]
    project.group("parameters: {Sql_connectionString: 'Server=two;User ID=u;Password=$(PW)'}")
    for password in ("the-password", None):
        assert project.plan(env={"PW": password}).changes == ["update linkedServices/Sql"]


def test_a_secret_that_the_service_echoes_is_compared(project):
    project.group("parameters: {url: 'https://h/?x=$(API_KEY)'}")
    project.env["API_KEY"] = "key-number-one"
    project.released(r.pipeline("p", r.web("Call", r.parameter("url"))), parameters={"url": ""})
    assert project.plan().changes == []
    assert project.plan(env={"API_KEY": None}).changes == ["resend pipelines/p"]
    result = project.release(env={"API_KEY": "key-number-two"})
    assert result.changes == ["update pipelines/p"]
    assert "key-number" not in result.text


def test_a_secure_object_arrives_whole(project):
    project.group("parameters: {headers: {a: '[x]', n: 5, token: $(T)}}")
    project.publish(
        r.pipeline("p", r.web("Call", "u", headers=r.parameter("headers"))),
        parameters={"headers": {"type": "secureObject"}},
    )
    project.release(env={"T": "tok-en"})
    assert project.factory.contents()["pipelines/p"]["activities"][0]["typeProperties"]["headers"] == {
        "a": "[x]",
        "n": 5,
        "token": "tok-en",
    }


def test_asterisks_are_never_written_and_the_refusal_prints_the_patch(either_way):
    masked = r.pipeline(
        "p", r.web("Call API", "u", authentication={"type": "Basic", "password": r.secure_string("**********")})
    )
    either_way.publish(masked)
    result = either_way.refused()
    assert result.codes == ["masked-secret"]
    either_way.group("patches:\n" + result.json["problems"][0]["hint"].partition("\n")[2])
    assert either_way.refused(env={"MY_SECRET": "**********"}).codes == ["masked-secret"]
    either_way.release(env={"MY_SECRET": "real-secret"})
    assert "real-secret" in json.dumps(either_way.factory.contents())


@echoing
def test_asterisks_in_a_resource_that_is_not_written_do_no_harm(either_way):
    either_way.put("pipelines", "p", r.pipeline("p", r.web("Call", "u", password=r.secure_string("set-by-hand"))))
    either_way.publish(r.pipeline("p", r.web("Call", "u", password=r.secure_string("**********"))))
    assert either_way.release().changes == []


def test_a_failed_resend_undoes_nothing(project):
    with_sftp(project, r.pipeline("old"))
    project.release()
    with_sftp(project, r.pipeline("new"))
    project.sandbox.on_write = lambda key, _: (
        Reply.error(400, "BadRequest", "Runtime is offline") if "sftp" in key else None
    )
    assert "Runtime is offline" in project.release(code=1).err
    assert {"pipelines/new", "pipelines/old"} <= project.factory.contents().keys()


def test_a_running_trigger_is_paused_for_its_resend(project):
    trigger = r.trigger("t", "p")
    trigger["properties"]["pipelines"][0]["parameters"] = {"x": r.secure_string("a-secret")}
    project.released(r.pipeline("p"), trigger)
    project.plan("--exit-code")
    project.release()
    assert project.events() == ["stop triggers/t", "write triggers/t", "start triggers/t"]
    project.factory.stop("t")
    project.group("triggers: {t: started}")
    project.forget()
    project.release()
    assert project.events() == ["write triggers/t", "start triggers/t"]


def test_a_started_runtime_is_not_resent(project):
    catalog = {"catalogInfo": {"catalogAdminPassword": r.secure_string("a-secret")}}
    project.released(r.runtime("ssis", "Managed", ssisProperties=catalog))
    assert project.plan().changes == ["resend integrationRuntimes/ssis"]
    project.call("POST", "integrationRuntimes/ssis/start")
    assert project.release().changes == []


def test_removing_a_secret_reaches_the_factory_even_where_azure_never_showed_it(either_way):
    with_sftp(either_way)
    either_way.release()
    either_way.group("")
    either_way.released(r.linked_service("Sftp", "Sftp", host="h"))
    assert either_way.factory.contents()["linkedservices/sftp"]["typeProperties"] == {"host": "h"}
    assert either_way.plan().changes == []


def test_a_setting_that_azure_takes_for_a_secret_is_resent(either_way):
    either_way.released(r.linked_service("Blob", "AzureBlobStorage", sasUri="https://a.example.com/?sv=1&sig=abc"))
    assert either_way.plan().changes == ["resend linkedServices/Blob"]
    either_way.run("status", "prod", "--exit-code")


def test_a_secret_cut_in_two_by_a_comma_is_refused_without_printing_its_tail(project):
    with_sftp(project)
    project.group("parameters: {Sftp_password: ab,Hunter2}")
    result = project.refused("--allow", "stale-override")
    assert result.codes == ["bad-yaml"]
    assert "Hunter2" not in result.text + project.run("check", "--fix", code=3).text
    assert "ab,Hunter2" in (project.root / "variable_groups/prod.yml").read_text()
