"""Dev's values and the file's own secrets stay, and neither prod's values nor its secrets reach the files."""

import pytest

from tests.hotfix.team import differences, left, load, named, settings, studio_text, waits
from tests.monitoring import builders as m
from tests.support import resources as r
from tests.support.fixtures import echoing

LOAD, API = "pipelines/Load", "linkedServices/Api"
KEY = "Zq8vN3xKp7Lw2Rt9Yb4Hs6Df"


def all_text(team):
    return b"".join(team.contents().values()).decode()


@echoing
def test_parameters_and_patches_keep_devs_value(team):
    team.project.group("""
        parameters: {Api_properties_typeProperties_url: "https://live.example.com"}
        patches: [{resource: pipelines/Load, path: "activities[Second].typeProperties.waitTimeInSeconds", value: 60}]
    """)
    team.release(load(), r.linked_service("Api", "RestService", url="https://test.example.com"))
    team.hotfix(API, lambda body: body.update(description="Moved", typeProperties={"url": "https://new.example.com"}))
    team.hotfix(LOAD, lambda body: (waits("First", 10)(body), waits("Second", 90)(body)))

    result = team.pull("--exit-code", code=4)

    assert result.json["headline"] == "Pulled the hotfix of 2 resources. Left for you: 2 changes."
    assert all("variable_groups/prod.yml" in each for each in left(result))
    assert team.file(API)["typeProperties"] == {"url": "https://test.example.com"}
    assert [settings(team.file(LOAD), name)["waitTimeInSeconds"] for name in ("First", "Second")] == [10, 1]
    assert len(left(team.pull())) == 2
    assert len(team.project.refused().json["problems"]) == 2
    group = team.root / "variable_groups/prod.yml"
    group.write_text(group.read_text().replace("live.", "new.").replace("60", "90"))
    assert left(team.pull()) == []
    assert team.project.plan().changes == []


def test_replace_and_rename_are_undone(team):
    team.project.group("""
        replace: {stsalesdev: stsalesprod}
        rename: {pipelines/Child dev: Child prod}
    """)
    host = "https://stsales{}.blob.core.windows.net/".format
    team.release(load(r.web("Call", host("dev") + "a")), r.pipeline("Child dev"))

    def change(body):
        settings(body, "Call")["url"] = host("prod") + "b"
        body["activities"] += [r.web("More", host("prod") + "c"), r.call("Child prod") | {"name": "Run"}]

    team.hotfix(LOAD, change)
    team.hotfix("pipelines/Child prod", waits("Wait", 4))
    team.add(r.pipeline("New", r.web("Call", host("prod")), r.call("Child prod") | {"name": "Run"}))

    assert left(team.pull()) == []
    assert "prod" not in all_text(team)
    assert settings(team.file(LOAD), "Call")["url"] == host("dev") + "b"
    assert settings(team.file("pipelines/Child dev"), "Wait") == {"waitTimeInSeconds": 4}
    assert team.project.plan().json["problems"] == []


def test_a_value_of_prod_in_a_new_place_stays_out(team):
    team.project.group("""
        replace: {stsalesdev: stsalesprod}
        parameters: {Api_properties_typeProperties_url: "https://live.example.com/v1"}
    """)
    api = r.linked_service("Api", "RestService", url="https://test.example.com/v1")
    team.release(load(r.web("Call", "https://stsalesdev.blob.core.windows.net/a")), api)

    def change(body):
        settings(body, "Call")["url"] = "https://stspare.blob.core.windows.net/a"
        body["activities"] += [r.web("Api", "https://live.example.com/v2"), r.web("Word", "a", body="to stsalesprod")]
        body["description"] = "Fixed for stsalesprod"

    team.hotfix(LOAD, change)
    team.add(r.linked_service("Copy", "RestService", url="https://live.example.com/v1"), r.dataset("Rows", "Copy"))

    result = team.pull()

    assert (result.changes, len(left(result))) == (["update pipelines/Load"], 5)
    assert [line for line in team.changed_lines() if "://" in line or "prod" in line] == [
        '+"description": "Fixed for stsalesprod",'
    ]


def test_global_parameters_are_left_to_the_group(team):
    entries = {"lake": {"type": "string", "value": "dev-lake"}}
    factory = {"name": "adf-dev", "properties": {"globalParameters": entries}}
    team.project.write("adf/factory/adf-dev.json", studio_text(factory))
    team.project.write("adf/publish_config.json", {"includeGlobalParamsTemplate": True})
    team.project.group("global_parameters: {lake: prod-lake}")
    team.release(load())
    team.project.factory.put("globalParameters", "default", {"lake": {"type": "string", "value": "spare-lake"}})

    (change,) = team.status().json["changes"]
    assert (change["name"], change["differences"][0]["new"]) == ("lake", "spare-lake")
    assert "`global_parameters`" in team.refused().json["problems"][0]["message"]


def test_the_files_own_secrets_stay_and_no_live_one_is_written(team):
    own = r.web(
        "Call", "https://example.com", authentication={"type": "Basic", "password": r.secure_string("dev-pass-1")}
    )
    team.release(load(own))

    def change(body):
        named(body["activities"], "Call")["name"] = "Renamed"
        body["activities"].append(r.web("Leak", "https://example.com", headers={"Authorization": f"Bearer {KEY}"}))

    team.hotfix(LOAD, change)
    shown, result = team.status(), team.pull()

    assert team.changed_lines() == ['-"name": "Call",', '+"name": "Renamed",']
    assert "activities[Leak], it holds a secret" in left(result)[0]
    assert not any(secret in each.text for each in (shown, result) for secret in (KEY, "dev-pass-1"))


def test_a_linked_service_with_a_password(either_way, team):
    env = {"PASSWORD": "prod-pass-1"}
    service = r.linked_service("Api", "Sftp", host="example.com", port=22, encryptedCredential="dev-pointer")
    team.project.group('inherit: ["*"]\nparameters: {Api_password: $(PASSWORD)}')
    team.release(service, env=env)
    team.hotfix(API, lambda body: body["typeProperties"].update(port=2222))

    assert left(team.pull()) == []
    assert team.changed_lines() == ['-"port": 22,', '+"port": 2222,']
    team.release(env=env)

    team.hotfix(API, lambda body: body["typeProperties"].update(port=23, password=r.secure_string(KEY)))
    result = team.pull()
    assert team.changed_lines() == ['-"port": 2222,', '+"port": 23,']
    assert "a secret that Azure hides" in left(result)[0]
    assert team.project.refused(env=env).codes == ["drift"]


def test_a_new_linked_service_comes_without_its_secret(team):
    team.project.group("")
    team.release(load())
    team.add(r.linked_service("Api", "RestService", url="https://example.com", password=r.secure_string(KEY)))
    result = team.pull("--allow", f"live-value:{API}")
    assert result.changes == ["create linkedServices/Api"]
    assert KEY not in all_text(team) and "encryptedCredential" not in all_text(team)
    assert "Azure hides its secret" in left(result)[0]
    assert any(note.startswith("Before the next release") for note in result.json["notes"])


def sql(name, server, database):
    return r.linked_service(name, "AzureSqlDatabase", connectionString=f"Server={server};Database={database}")


def passing(name, **arguments):
    dataset = r.dataset(name, "Old")
    dataset["properties"]["linkedServiceName"]["parameters"] = arguments
    return dataset


def rest(name, host):
    return r.linked_service(name, "RestService", url=f"https://{host}")


@pytest.mark.parametrize(
    ("added", "group"),
    [
        ([rest("New", "live.contoso.com"), r.dataset("Rows", "New")], ""),
        ([rest("New", "api.contoso.com")], ""),
        (
            [rest("New", "live.contoso.com")],
            "parameters: {New_properties_typeProperties_url: https://live.contoso.com}",
        ),
        ([passing("New", srv="live")], ""),
        ([r.linked_service("New", "Lakehouse", workspaceId="one", artifactId="two")], ""),
        ([r.pipeline("New", r.web("Call", "u", body="DefaultEndpointsProtocol=https;AccountName=stlive"))], ""),
        ([sql("New", "sql-live", "sales")], ""),
        ([sql("New", "sql-shared", "live_sales")], ""),
        ([r.pipeline("New", r.web("Call", "https://live.contoso.com/orders"))], ""),
    ],
)
def test_a_server_or_value_that_only_prod_has_stays_out(team, added, group):
    old = rest("Old", "dev.api.contoso.com")
    old["properties"]["parameters"] = {"srv": {"type": "string"}}
    team.release(load(), old, sql("Sql", "sql-shared", "sales"))
    if group:
        team.project.group(group)
        team.commit()
    team.add(*added)
    team.hotfix(LOAD, waits("First", 10))

    result = team.pull("--exit-code", code=4)

    assert result.changes == ["update pipelines/Load"] and len(left(result)) == len(added)
    assert team.changed_lines() == ['-"waitTimeInSeconds": 1', '+"waitTimeInSeconds": 10']
    team.commit()
    allowed = team.pull("--allow", "live-value:*/New")
    assert (left(allowed), len(allowed.changes)) == ([], len(added))


def querying(name, text):
    return r.pipeline(name, r.activity("Query", "Script", scripts=[{"type": "Query", "text": text}]))


MAY_BE_PRODS = [
    "SELECT * FROM a, Ledger.dbo.orders",
    "select 1 from a join[My Ledger]..orders o on 1 = 1",
    "DELETE /* all */ Ledger.dbo.@{item().table}",
    "SELECT * FROM Ledger.[@{item().schema}].[@{item().table}]",
    "@concat('SELECT * FROM Ledger.dbo.', item().table)",
    "SELECT * FROM `ledger.sales.orders`",
    "SELECT * FROM OPENQUERY(Linked, 'x')",
    "USE Ledger -- for now\nSELECT 1",
    "USE [Ledger] SELECT 1",
    "USE[Ledger]",
    "SELECT * FROM Sales.Ledger.dbo.orders",
    "SELECT * FROM sales_prod.orders",
    "SELECT * FROM orders WHERE env = 'PROD'",
    "/mnt/prod/orders",
    "/mnt/production/orders",
    "stprdsales",
]
ANY_ENVIRONMENTS = [
    "SELECT o.a.b, dbo.orders.day FROM [Sales].dbo.products o, tempdb.sys.objects",
    "SELECT prod_id, ProdKey FROM dbo.production_orders JOIN copy_of_prod ON 1 = 1 -- a fix for prod",
    "SELECT * FROM [sales_@{pipeline().parameters.env.name}].dbo.orders",
    "@concat('SELECT * FROM ', activity('First').output.firstRow.name.first)",
    "Use the other table... or this one",
]


@pytest.mark.parametrize("texts", [MAY_BE_PRODS, ANY_ENVIRONMENTS])
def test_free_text_that_may_name_prods_data_stays_out(team, texts):
    words = r.pipeline("Words", r.web("A", "u", body="ledger"), r.web("B", "u", body="@equals('a', 'prod')"))
    team.release(querying("Load", "SELECT * FROM copy_of_prod"), sql("Sql", "sql-shared", "sales"), words)
    team.hotfix(LOAD, lambda body: body.update(description="Something to pull"))
    team.add(*(querying(f"New {n}", text) for n, text in enumerate(texts)))
    held = {texts[int(each["resource"].split()[1])] for each in team.pull().json["held_back"]}
    assert held == set(texts) - set(ANY_ENVIRONMENTS)


def test_a_procedure_in_another_database_stays_out_until_it_is_allowed(team):
    team.release(load())
    team.add(r.pipeline("New", r.activity("Run", "Custom", storedProcedureName="[Ledger].[dbo].[purge]")))
    assert "may be prod's own" in team.refused().text
    assert team.pull("--allow", "live-value").changes == ["create pipelines/New"]


def test_a_new_address_is_pulled_if_dev_has_it_or_replace_gives_devs(team):
    team.project.group('inherit: "*"\nreplace: {api-dev: api-prod}')
    team.release(load(), rest("Old", "shared.contoso.com"), rest("Sales", "api-dev.contoso.com/sales"))
    team.add(rest("Shared", "SHARED.contoso.com"), rest("Stock", "api-prod.contoso.com/stock"))
    team.hotfix(LOAD, lambda body: body.update(description="See https://wiki.contoso.com"))
    assert left(team.pull()) == []
    assert team.file("linkedServices/Stock")["typeProperties"] == {"url": "https://api-dev.contoso.com/stock"}


def test_a_new_setting_of_a_linked_service_stays_out(team):
    team.release(load(), sql("Api", "sql-shared", "sales"))
    team.hotfix(API, lambda body: body.update(typeProperties={"server": "sql-shared", "database": "live"}))
    assert "at typeProperties.database, it has" in team.refused().json["problems"][0]["message"]


def test_replace_gives_a_first_storage_account_devs_name(team):
    team.release(load())
    text = "DefaultEndpointsProtocol=https;AccountName={};EndpointSuffix=core.windows.net".format
    team.add(r.linked_service("Api", "AzureBlobStorage", connectionString=text("stlive")))
    team.project.group('inherit: "*"\nreplace: {stdev: stlive}')
    team.pull()
    assert team.file(API)["typeProperties"] == {"connectionString": text("stdev")}


def test_a_deleted_trigger_stays_while_its_replacement_is_left(team):
    team.release(load(), r.event_trigger("Old", "Load", state="Stopped"))
    team.add(r.event_trigger("New", "Load", state="Stopped", scope=f"{r.STORAGE}/stlive"))
    team.project.call("DELETE", "triggers/Old")
    assert "triggers/New may replace it" in team.refused().text


def test_a_hotfix_of_an_alert_is_shown_and_left_to_its_template(team):
    def write(mail, short_name="ops"):
        group = m.action_group(mail=mail)
        group["properties"]["groupShortName"] = short_name
        team.project.write("monitoring/alerts.json", r.template([group]))
        team.commit()

    team.project.group(m.TEMPLATES)
    write("ops@example.com")
    team.release(load())
    group = m.live(team.project, "actionGroups/ops")
    group["properties"]["emailReceivers"][0]["emailAddress"] = "night@example.com"
    m.put(team.project, "actionGroups/ops", group)

    assert differences(team.status()) == [("emailReceivers[team].emailAddress", "ops@example.com", "night@example.com")]
    assert "its template" in team.refused().json["problems"][0]["message"]
    write("night@example.com", "later")
    assert team.project.plan().changes == ["update actionGroups/ops"]


def test_a_word_of_prod_in_the_file_excuses_no_address_or_argument(team):
    team.project.group("replace: {dev: prod}")
    team.release(load(r.web("Call", "https://api-dev.example.com", body="Not for prod")))
    argument = r.web("Argument", "u", headers={"type": "https://kv-prod.example.com"})
    team.hotfix(LOAD, lambda body: body["activities"].extend([r.web("More", "https://kv-prod.example.com"), argument]))
    assert left(team.pull()) == []
    assert all_text(team).count("https://kv-dev.example.com") == 2


def test_a_value_that_once_leaves_to_the_factory_is_no_part_of_the_hotfix(team):
    start = "typeProperties.recurrence.startTime"
    team.project.group(f"patches: [{{resource: triggers/Hourly, path: {start}, value: $(NOW), once: true}}]")
    team.release(load(), r.trigger("Hourly", "Load", state="Stopped"))
    team.work("triggers/Hourly", lambda body: body.update(description="Later"))
    team.hotfix(
        "triggers/Hourly",
        lambda body: body["typeProperties"]["recurrence"].update(interval=2, startTime="2020-01-01T00:00:00Z"),
    )
    assert left(team.pull()) == []
    assert team.changed_lines() == ['-"interval": 1,', '+"interval": 2,']
    assert team.project.plan().changes == ["update triggers/Hourly"]
    team.project.group("")
    assert team.project.refused().codes == ["drift"]


def test_a_secret_in_a_pipeline_is_noticed_if_it_is_new_or_another_accounts(team):
    def sign_in(activity, user):
        basic = {"type": "Basic", "username": user, "password": r.secure_string(KEY)}
        return lambda body: settings(body, activity).update(authentication=basic)

    own = {"type": "Basic", "username": "old", "password": r.secure_string("dev-pass-1")}
    team.release(load(r.web("Call", "https://example.com", authentication=own), r.web("Open", "https://example.com")))
    team.hotfix(LOAD, sign_in("Call", "new"))
    assert "a secret that Azure hides" in left(team.pull())[0]
    assert team.project.refused().codes == ["drift"]
    team.release(flags=("--allow", "drift"))
    team.hotfix(LOAD, sign_in("Open", "new"))
    assert "a secret that Azure hides" in left(team.pull())[0]
    assert KEY not in all_text(team)


def test_a_new_password_beside_a_visible_change_is_not_overwritten(team):
    own = {"type": "Basic", "username": "same", "password": r.secure_string("dev-pass-1")}
    team.release(load(r.web("Call", "https://example.com", authentication=own)))

    def change(body):
        body["description"] = "Fixed at night"
        settings(body, "Call")["authentication"]["password"] = r.secure_string(KEY)

    team.hotfix(LOAD, change)
    assert "a secret that Azure hides" in left(team.pull())[0]
    assert "Fixed at night" in all_text(team)
    assert KEY not in all_text(team)
    assert team.project.refused().codes == ["drift"]
    team.release(flags=("--allow", "drift"))


def test_an_expression_in_a_secrets_place_is_pulled(team):
    team.release(load())
    read = "@{pipeline().RunId}"
    call = r.web("Call", "u", body=f"User=x;Password={read}", headers={"Authorization": f"Bearer {read}"})
    team.hotfix(LOAD, lambda body: body["activities"].append(call))
    assert left(team.pull()) == []
    assert settings(team.file(LOAD), "Call") == call["typeProperties"]
