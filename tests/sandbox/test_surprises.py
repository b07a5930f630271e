import http.client
from dataclasses import replace

import pytest

from armdeploy.core.threads import spawn
from armdeploy.sandbox import DROP, Hold, Reply, Settings, Surprises
from tests.sandbox.client import Client, deployment, on_blob, pipeline, schedule, window
from tests.support.fixtures import surprises_named

LAG = 600


@pytest.fixture
def surprise(sandbox):
    def switch_on(*names, **numbers):
        surprises = Surprises(lag_seconds=LAG, **dict.fromkeys(names, True), **numbers)
        sandbox.settings = replace(sandbox.settings, surprises=surprises)

    return switch_on


def note(text):
    return deployment(parameters={"note": {"type": "string"}}, values={"note": {"value": text}})


def noted(client):
    return client.deployments("GET", "d").properties["parameters"]["note"]["value"]


def test_a_new_deployment_is_missed_by_its_first_reads_and_still_succeeds(sandbox, client, factory, surprise):
    surprise("delayed_visibility", invisible_reads=4)
    accepted = client.submit(deployment(client.resource("pipelines/Load", pipeline())), "d")
    sandbox.wait_until_idle()
    assert "pipelines/load" in factory.contents()
    reads = [
        client.deployments("GET", "d"),
        client.send("GET", accepted.headers["azure-asyncoperation"]),
        client.deployments("POST", "d/cancel"),
        client.deployments("GET", "d/operations"),
    ]
    assert {each.error for each in reads} == {(404, "DeploymentNotFound")}
    assert client.outcome(accepted) == {"status": "Succeeded"}
    assert [client.get("pipelines/Load").status for _ in range(2)] == [404, 200]
    client.submit(note("again"), "d")
    assert noted(client) == "again"


def test_one_read_gives_the_deployment_that_was_just_replaced(sandbox, client, surprise):
    surprise("stale_reads")
    for text in "abc":
        client.deploy(note(text), "d")
    assert [noted(client), noted(client)] == ["b", "c"]
    client.deploy(note("d"), "d")
    sandbox.advance_clock(LAG)
    assert noted(client) == "d"


def test_a_replaced_deployment_still_reports_its_own_end(sandbox, client):
    first = client.submit(note("a"), "d")
    sandbox.wait_until_idle()
    broken = deployment(client.resource("pipelines/Load", pipeline("Missing")))
    assert client.deploy(broken, "d")["status"] == "Failed"
    assert client.outcome(first) == {"status": "Succeeded"}


def test_one_read_gives_the_old_resource_state_or_global_parameters(client, surprise):
    client.create({"pipelines/Load": pipeline(), "pipelines/Old": pipeline(), "triggers/T": schedule()})
    surprise("stale_reads")
    client.deploy(deployment(client.resource("pipelines/Load", pipeline(description="new"))))
    client.post("triggers/T/start")
    client.delete("pipelines/Old")
    client.put("globalParameters/default", {"a": {"type": "int", "value": 1}})
    assert [item["properties"].get("description") for item in client.items("pipelines")] == ["new"]
    assert [client.get("pipelines/LOAD").properties.get("description") for _ in range(2)] == [None, "new"]
    assert [client.get("triggers/T").properties["runtimeState"] for _ in range(2)] == ["Stopped", "Started"]
    assert [client.get("pipelines/Old").status for _ in range(2)] == [200, 404]
    assert ["globalParameters" in client.get().properties for _ in range(2)] == [False, True]


def test_what_a_test_writes_directly_is_seen_at_once(client, factory, surprise):
    surprise("stale_reads", "delayed_visibility")
    client.create({"pipelines/Load": pipeline()})
    factory.put("pipelines", "Load", pipeline(description="by hand"))
    assert client.get("pipelines/Load").properties["description"] == "by hand"


def test_one_listing_is_stale_on_every_page(sandbox, client, surprise):
    client.create({f"pipelines/{name}": pipeline(description="old") for name in "ABC"})
    sandbox.settings = Settings(page_size=1)
    surprise("stale_listings")
    client.create({f"pipelines/{name}": pipeline(description="new") for name in "BD"})
    client.delete("pipelines/A")
    listings = [{item["name"]: item["properties"]["description"] for item in client.items("pipelines")} for _ in "12"]
    assert listings == [dict.fromkeys("ABC", "old"), {"B": "new", "C": "old", "D": "new"}]
    client.deploy(note("a"), "d")
    assert [len(client.deployments("GET").body["value"]) for _ in range(2)] == [0, 1]


def test_a_late_request_lands_after_its_retry_and_the_next_request(client, factory, surprise):
    client.create({"pipelines/Load": pipeline(), "triggers/T": schedule()})
    surprise("late_requests", late_every=2)
    assert client.post("triggers/T/start").status == 200
    assert client.post("triggers/T/stop").error == (504, "GatewayTimeout")
    assert factory.running() == {"t"}
    assert client.post("triggers/T/stop").status == 200
    assert client.post("triggers/T/start").status == 200
    assert [event.action for event in factory.events][-4:] == ["start", "stop", "start", "stop"]
    with pytest.raises(http.client.RemoteDisconnected):
        client.delete("triggers/T")


@pytest.mark.parametrize("then", ["time passes", "idle"])
def test_a_late_request_lands_without_a_retry(sandbox, client, surprise, then):
    surprise("late_requests", late_every=1)
    assert client.submit(note("late"), "d").status == 504
    assert client.deployments("GET", "d").status == 404
    sandbox.wait_until_idle() if then == "idle" else sandbox.advance_clock(LAG)
    assert noted(client) == "late"


def test_a_held_request_lands_on_demand_after_its_client_got_an_error(sandbox, client):
    hold = Hold(Reply.error(504, "GatewayTimeout", "Too slow."))
    sandbox.before = lambda request: hold if request.method == "PUT" else None
    assert client.submit(note("first"), "d").status == 504
    client.deploy(note("second"), "d")
    assert noted(client) == "second"
    assert hold.land() is hold.land()
    assert noted(client) == "first"


def test_a_held_request_keeps_its_client_waiting_while_others_work(sandbox, client):
    hold, slow = Hold(), Client(sandbox.url)
    sandbox.before = lambda _: hold
    answer = spawn(lambda: slow.submit(note("slow"), "d"))
    assert hold.wait()
    client.deploy(note("rival"), "d")
    sandbox.wait_until_idle()
    assert not answer.done()
    hold.land()
    assert (answer.result(60).status, noted(client)) == (200, "slow")
    slow.connection.close()


def test_a_hold_without_a_request_cannot_land():
    with pytest.raises(RuntimeError, match="No request"):
        Hold(DROP).land()


def test_zero_fractions_are_dropped_from_any_string(client, factory, surprise):
    surprise("dates_shortened")
    sent = pipeline(description="from 2024-01-01T00:00:00.000Z to 2024-01-02T00:00:00.0010Z, v1.000")
    client.create({"pipelines/Load": sent})
    shown = client.get("pipelines/Load").properties["description"]
    assert shown == "from 2024-01-01T00:00:00Z to 2024-01-02T00:00:00.0010Z, v1.000"
    assert factory.contents()["pipelines/load"] == sent


def test_keys_are_added_and_omitted_but_not_in_the_users_own_data(client, factory, surprise):
    surprise("added_fields")
    sent = pipeline(annotations=[], parameters={"policy": {"type": "object", "defaultValue": {"dependsOn": []}}})
    sent["activities"][0] |= {"dependsOn": [], "policy": {"secureInput": False, "secureOutput": True}}
    client.create({"pipelines/Load": sent, "globalParameters/default": {"a": {"type": "int", "value": 1}}})
    shown = client.get("pipelines/Load").properties
    [activity] = shown["activities"]
    assert set(shown) ^ set(sent) == {"annotations", "schemaRevision", "lastPublishTime"}
    assert set(activity) ^ set(sent["activities"][0]) == {"dependsOn", "isolation"}
    assert activity["policy"] == {"retryBackoff": "Fixed", "secureOutput": True}
    assert set(activity["typeProperties"]) == {"waitTimeInSeconds", "serviceOptions"}
    assert shown["parameters"] == sent["parameters"]
    assert list(client.get().properties["globalParameters"]) == ["a"]
    assert factory.contents()["pipelines/load"] == sent


def test_a_change_data_capture_has_an_id_and_may_run_under_another_status(client, surprise):
    client.create({"adfcdcs/Orders": {}})
    assert set(client.get("adfcdcs/Orders").properties) == {"id", "status"}
    surprise("added_fields")
    client.post("adfcdcs/Orders/start")
    assert client.get("adfcdcs/Orders").properties["status"] == "PipelineRunCreated"
    assert client.get("adfcdcs/Orders/status").body == "PipelineRunCreated"


def test_values_are_respelt_and_can_be_sent_back(client, surprise):
    surprise("respelt_values", "added_fields", "dates_shortened")
    declared = {"n": {"type": "Int", "defaultValue": 1}}
    client.create({"pipelines/Load": pipeline(parameters=declared), "triggers/T": window(enabled=True)})
    shown = client.get("triggers/T").properties
    respelt = [shown["typeProperties"][key] for key in ("frequency", "interval", "maxConcurrency", "enabled")]
    assert repr(respelt) == "['hour', '1', 1.0, 'true']"
    assert shown["typeProperties"]["startTime"] == "2099-01-01T01:00:00+01:00"
    assert repr(client.get("pipelines/Load").properties["parameters"]) == "{'n': {'type': 'int', 'defaultValue': 1}}"
    assert client.put("triggers/T", shown).properties == shown
    assert client.delete("pipelines/Load").status == 400


def test_a_test_can_rewrite_what_is_shown(sandbox, client, factory):
    sandbox.rewrite = lambda key, shown: {**shown, "concurrency": 9} if key == "pipelines/a" else None
    client.create({"pipelines/A": pipeline(concurrency=1), "pipelines/B": pipeline(concurrency=1)})
    assert [item["properties"]["concurrency"] for item in client.items("pipelines")] == [9, 1]
    assert factory.contents()["pipelines/a"]["concurrency"] == 1


def test_a_subscription_can_fail(client, factory):
    factory.fail_subscription("Files", "StorageLocked", "The account is locked.")
    client.create({"pipelines/Load": pipeline(), "triggers/Files": on_blob()})
    accepted = client.post("triggers/Files/subscribeToEvents")
    assert accepted.status == 202
    for header, status in (("azure-asyncoperation", 200), ("location", 400)):
        result = client.send("GET", accepted.headers[header])
        assert (result.body["status"], result.error) == ("Failed", (status, "StorageLocked"))
    assert client.post("triggers/Files/getEventSubscriptionStatus").body["status"] == "Disabled"
    assert client.post("triggers/Files/start").error == (400, "StorageLocked")
    factory.allow_subscription("files")
    assert client.post("triggers/Files/subscribeToEvents").body["status"] == "Enabled"


def test_a_deployment_shows_what_was_sent(client):
    body = {**note("kept"), "tags": {"release": "7"}}
    accepted = client.submit(body, "d")
    client.outcome(accepted)
    read = client.deployments("GET", "d")
    assert read.body["tags"] == {"release": "7"}
    assert read.properties["parameters"] == {"note": {"type": "String", "value": "kept"}}
    assert read.properties["correlationId"] == accepted.properties["correlationId"]
    assert read.properties["timestamp"] >= accepted.properties["timestamp"]
    assert client.deployments("POST", "d/exportTemplate").body == {"template": body["properties"]["template"]}


@pytest.mark.parametrize(
    "tags", [{"a": "x" * 257}, {"a" * 513: ""}, {str(n): "" for n in range(51)}, {"a/b": ""}, {"a": {}}, ["a"]]
)
def test_tags_have_limits(client, tags):
    assert client.submit({**note(""), "tags": tags}).error == (400, "InvalidTag")
    assert client.submit({**note(""), "tags": {f"{n:512}": "x" * 256 for n in range(50)}}).status == 201


def test_the_fixture_keeps_its_surprises_under_new_settings(surprising):
    surprising.sandbox.settings = Settings(page_size=3)
    assert surprising.sandbox.settings == Settings(page_size=3, surprises=Surprises.all())


def test_surprises_are_chosen_by_name():
    assert surprises_named("") == Surprises()
    assert surprises_named("1") == Surprises.all()
    assert surprises_named("stale_reads, added_fields") == Surprises(stale_reads=True, added_fields=True)
