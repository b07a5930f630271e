"""No release loses a secret that Azure hides, and none overwrites a hotfix that Azure shows."""

import json

import pytest

from armdeploy.sandbox import Reply
from armdeploy.state.documents import unpack
from tests.support import resources as r
from tests.support.fixtures import echoing

P = r.pipeline("p")
VAULT = r.linked_service("Vault", "AzureKeyVault", baseUrl="https://kv.example.com")
FROM_VAULT = {"type": "AzureKeyVaultSecret", "store": r.reference("LinkedService", "Vault"), "secretName": "pw"}
BY_HAND = r.secure_string("entered-by-hand")


def sftp(description="", **settings):
    made = r.linked_service("s", "Sftp", host="h", **settings)
    made["properties"]["description"] = description
    return made


def sql(text, description=""):
    made = r.linked_service("s", "AzureSqlDatabase", connectionString=text)
    made["properties"]["description"] = description
    return made


def caller(*passwords, description=""):
    calls = (
        r.web(f"Call {n}", "u", authentication={"type": "Basic", "password": each}) for n, each in enumerate(passwords)
    )
    return r.pipeline("s", *calls, description=description)


LOSSES = {
    "a password": ("linkedServices", sftp(password=BY_HAND), sftp("edited")),
    "in a connection string": ("linkedServices", sql("Server=a;Password=entered-by-hand"), sql("Server=a", "edited")),
    "in a secure connection string": (
        "linkedServices",
        sql("Server=a;User=u;Password=entered-by-hand"),
        sql(r.secure_string("Server=a;User=u"), "edited"),
    ),
    "beside a Key Vault reference": (
        "linkedServices",
        sftp(password=BY_HAND, passPhrase=FROM_VAULT),
        sftp("edited", passPhrase=FROM_VAULT),
    ),
    "one of two in a pipeline": ("pipelines", caller(BY_HAND, BY_HAND), caller(FROM_VAULT)),
    "for an empty one": ("linkedServices", sftp(password=BY_HAND), sftp("edited", password=r.secure_string(""))),
    "for another activity's": (
        "pipelines",
        caller(BY_HAND, "@pipeline().RunId"),
        caller("@pipeline().RunId", FROM_VAULT),
    ),
    "for one with another purpose": (
        "linkedServices",
        sql("Server=a;User ID=u;Password=entered-by-hand"),
        r.linked_service(
            "s", "AzureSqlDatabase", connectionString="Server=a;User ID=u", servicePrincipalKey=FROM_VAULT
        ),
    ),
    "deleted": ("linkedServices", sftp(password=BY_HAND), r.pipeline("other")),
}


@pytest.mark.parametrize("case", LOSSES)
def test_a_secret_entered_by_hand_is_not_lost(project, case):
    kind, live, published = LOSSES[case]
    project.put("linkedServices", "Vault", VAULT)
    project.put(kind, "s", live)
    project.publish(VAULT, P, published)
    assert project.refused().codes == ["lost-credential"]
    project.release("--allow", f"lost-credential:{kind}/s")
    assert "entered-by-hand" not in str(project.factory.contents())


@pytest.mark.parametrize("own", [r.secure_string("ours"), FROM_VAULT])
def test_a_body_that_brings_its_own_secret_passes(either_way, own):
    either_way.put("linkedServices", "s", sftp(password=BY_HAND))
    either_way.released(VAULT, sftp("edited", password=own))
    either_way.released(VAULT, sftp("without"))


def test_a_secret_entered_after_a_release_stays_guarded_through_later_ones(either_way):
    either_way.released(sql("Server=a"))
    either_way.put("linkedServices", "s", sql("Server=a;Password=entered-by-hand"))
    either_way.released(sql("Server=a"), P)
    either_way.publish(sql("Server=a", "edited"), P)
    assert either_way.refused("--allow", "drift").codes == ["lost-credential"]


@echoing
def test_a_published_encrypted_credential_is_treated_as_asterisks(either_way):
    either_way.put("linkedServices", "s", sftp(password=BY_HAND))
    shown = either_way.call("GET", "linkedservices/s").json()["properties"]["typeProperties"]
    settings = {name: shown[name] for name in shown.keys() & {"password"}} | {"encryptedCredential": "of-dev"}
    either_way.publish(sftp(**settings))
    assert either_way.release().changes == []
    either_way.publish(sftp("edited", encryptedCredential="of-dev"))
    result = either_way.refused()
    assert result.codes == ["masked-secret"]
    removal = "patches:\n" + result.json["problems"][0]["hint"].partition("\n")[2]
    either_way.group(removal)
    assert either_way.refused().codes == ["lost-credential"]
    either_way.group(removal + "\n- {resource: linkedServices/s, path: typeProperties.password, value: pw, add: true}")
    either_way.release()
    assert "of-dev" not in str(either_way.factory.contents())


def test_an_encrypted_credential_that_the_group_sets_is_sent(project):
    project.publish(r.linked_service("Files", "FileServer", host="h", encryptedCredential="of-dev"))
    assert project.refused().codes == ["masked-secret"]
    for pointer, action in (("one", "create"), ("two", "resend")):
        project.group(
            f"patches: [{{resource: linkedServices/Files, path: typeProperties.encryptedCredential, value: {pointer}}}]"
        )
        assert project.release().changes == [f"{action} linkedServices/Files"]


def with_default(name, value):
    return r.pipeline("p", parameters={name: {"type": "string", "defaultValue": value}})


HOTFIXES = {
    "a name like a secret's": (with_default("PrimaryKey", "OrderId"), with_default("PrimaryKey", "OrderId,LineNo")),
    "a signature": [
        r.pipeline("p", r.web("Call", f"https://h/?sig={each}")) for each in ("first-Zq07ax7", "other-Kp9Lm2V")
    ],
    "a password": [with_default("password", each) for each in ("first-Zq07ax7", "other-Kp9Lm2V")],
}


@pytest.mark.parametrize("case", HOTFIXES)
def test_drift_sees_all_that_azure_shows(project, case):
    published, by_hand = HOTFIXES[case]
    project.released(published)
    project.put("pipelines", "p", by_hand)
    result = project.refused()
    assert result.codes == ["drift"]
    assert "Kp9Lm2V" not in result.text
    assert "pipelines/p" in project.run("status", "prod", "--exit-code", code=4).out


@pytest.mark.parametrize("kind", ["triggers", "globalParameters"])
def test_drift_sees_a_secret_that_armdeploy_put_where_there_is_no_etag_to_watch(project, kind):
    def body(value):
        trigger = r.trigger("default", "p", "Stopped")
        trigger["properties"]["pipelines"][0]["parameters"] = {"key": value}
        return trigger if kind == "triggers" else r.global_parameters(key=value)

    project.group("parameters: {key: ours-Zq07ax7}\ninherit: ['*']")
    project.released(P, body(r.parameter("key")), parameters={"key": r.SECURE})
    project.put(kind, "default", body("theirs-Kp9Lm2V"))
    project.call("GET", "")
    assert project.refused().codes == ["drift"]


def test_ignoring_forgets_nothing(project):
    project.put("pipelines", "adopted", r.pipeline("adopted"))
    project.group("ignore: [pipelines/adopted]")
    project.released(P, r.pipeline("fixed"), r.trigger("t", "p"))
    project.group("ignore: ['pipelines/*', 'triggers/*']")
    project.put("pipelines", "fixed", r.pipeline("fixed", r.wait(seconds=9)))
    project.released(r.linked_service("s"))
    project.group("")
    project.publish(*(r.pipeline(name, r.wait(seconds=2)) for name in ("p", "fixed", "adopted")))
    [problem] = project.refused().json["problems"]
    assert "changed pipelines/fixed" in problem["message"]


@pytest.mark.parametrize(("host", "verdict"), [("one", "undone"), ("two", "failed")])
def test_an_undo_says_when_a_secret_may_not_fit_the_restored_settings(either_way, host, verdict):
    def publish(host, description):
        service = r.linked_service("s", "Sftp", host=host, password=r.secure_string(r.parameter("pw")))
        service["properties"]["description"] = description
        either_way.publish(service, r.dataset("d", "s", description=description), parameters={"pw": r.SECURE})

    either_way.group("parameters: {pw: $(PW)}")
    publish("one", "1")
    either_way.release(env={"PW": "first-secret"})
    publish(host, "2")
    either_way.sandbox.on_write = lambda key, _: Reply.error(400, "No", "No") if key == "datasets/d" else None
    report = either_way.release(code=1, env={"PW": "second-secret"}).json
    assert report["verdict"] == verdict
    assert ("secrets of 1 resource cannot be restored" in report["headline"]) == (verdict == "failed")
    either_way.sandbox.on_write = None
    either_way.release(env={"PW": "second-secret"})


def test_a_rollback_returns_to_the_earlier_key_vault_reference(project):
    vault = "/subscriptions/0/resourceGroups/rg/providers/Microsoft.KeyVault/vaults/kv"
    for name in ("one", "two"):
        before = project.factory.contents()
        project.sandbox.vault[name] = f"secret-{name}"
        project.group(f"parameters: {{pw: {{reference: {{keyVault: {{id: {vault}}}, secretName: {name}}}}}}}")
        project.released(sftp(name, password=r.secure_string(r.parameter("pw"))), parameters={"pw": r.SECURE})
    project.rollback()
    assert project.factory.contents() == before


def test_nothing_that_is_stored_holds_a_secret_that_azure_hides(project):
    project.group("parameters: {pw: $(PW)}")
    for n in range(2):
        project.publish(sftp(str(n), password=r.secure_string(r.parameter("pw"))), parameters={"pw": r.SECURE})
        project.release(env={"PW": "the-password"})
    texts = [
        unpack(json.loads(each.body)["properties"]["parameters"].get("record", {}).get("value", ""))
        for each in project.writes()
    ]
    texts += [path.read_text() for path in (project.root / ".armdeploy/backups").iterdir()]
    assert sum("linkedServices/s" in text for text in texts) > 5
    assert not [text for text in texts if "the-password" in text or "encryptedCredential" in text]


def test_a_pointer_that_the_group_sent_does_not_make_its_secret_ours(project):
    project.put("linkedServices", "s", sql("Server=a;Password=entered-by-hand"))
    pointer = project.call("GET", "linkedservices/s").json()["properties"]["typeProperties"]["encryptedCredential"]
    project.group(
        f"patches: [{{resource: '*/s', path: typeProperties.encryptedCredential, value: {pointer}, add: true}}]"
    )
    project.released(sql("Server=a", "edited"))
    project.group("")
    project.publish(sql("Server=a", "edited again"))
    assert project.refused().codes == ["lost-credential"]


def test_a_hand_edit_of_a_value_that_once_keeps_is_drift_only_when_it_would_be_lost(project):
    once = "patches: [{resource: pipelines/p, path: concurrency, value: 2, once: true}]"
    project.group(once)
    project.released(r.pipeline("p", concurrency=1))
    project.put("pipelines", "p", r.pipeline("p", concurrency=5))
    project.publish(r.pipeline("p", concurrency=1, description="edited"))
    project.group("")
    assert project.refused().codes == ["drift"]
    project.group(once)
    project.release()
    assert project.factory.contents()["pipelines/p"]["concurrency"] == 5
