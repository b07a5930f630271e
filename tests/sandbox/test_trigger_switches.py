import pytest

from armdeploy.sandbox.shared import SharedState
from tests.sandbox.client import on_blob, pipeline, schedule, window

TOO_SOON = "Resource cannot be updated during provisioning"


@pytest.fixture(autouse=True)
def triggers(client):
    client.create({"pipelines/Load": pipeline(), "triggers/Arrival": on_blob()})


def subscription(client):
    return client.post("triggers/Arrival/getEventSubscriptionStatus").body["status"]


def test_an_identical_put_may_be_refused(client, factory, switch):
    switch(identical_put_passes=False)
    factory.start("Arrival")
    assert client.put("triggers/Arrival", on_blob()).error == (400, "TriggerEnabledCannotUpdate")


def test_the_order_of_tumbling_triggers_may_be_free(client, factory, switch):
    switch(trigger_order_enforced=False)
    client.create({"triggers/First": window(), "triggers/Second": window("First")})
    assert [client.post(f"triggers/{call}").status for call in ("Second/start", "First/start", "First/stop")] == [
        200
    ] * 3
    assert factory.running() == {"second"}
    assert client.put("triggers/First", window(maxConcurrency=2)).status == 200
    switch(trigger_order_enforced=True)
    assert "Second depends on it" in client.put("triggers/First", window(maxConcurrency=3)).message


def test_a_trigger_may_depend_on_itself(client):
    client.create({"triggers/Own": window("Own")})
    assert [client.post(f"triggers/Own/{action}").status for action in ("start", "stop")] == [200, 200]


def test_a_start_may_need_a_subscription_that_takes_time(sandbox, client, switch, delay):
    switch(start_subscribes=False)
    delay(subscription=60)
    assert "subscribeToEvents" in client.post("triggers/Arrival/start").message
    accepted = client.post("triggers/Arrival/subscribeToEvents")
    assert (accepted.status, subscription(client)) == (202, "Provisioning")
    assert client.post("triggers/Arrival/start").message == TOO_SOON
    assert client.send("GET", accepted.headers["location"]).status == 202
    sandbox.advance_clock(61)
    assert client.send("GET", accepted.headers["location"]).body == {"triggerName": "Arrival", "status": "Enabled"}
    assert client.post("triggers/Arrival/start").status == 200


def test_a_stop_may_drop_the_subscription(sandbox, client, factory, switch, delay):
    switch(stop_keeps_subscription=False)
    delay(subscription=60)
    factory.start("Arrival")
    client.post("triggers/Arrival/stop")
    assert subscription(client) == "Deprovisioning"
    assert client.put("triggers/Arrival", on_blob()).message == TOO_SOON
    assert client.post("triggers/Arrival/start").message == TOO_SOON
    assert client.post("triggers/Arrival/subscribeToEvents").message == TOO_SOON
    sandbox.advance_clock(61)
    assert subscription(client) == "Disabled"


def test_only_subscribing_mends_a_lost_subscription(client, factory):
    factory.start("Arrival")
    factory.lose_subscription("Arrival")
    client.post("triggers/Arrival/start")
    assert (factory.running(), subscription(client)) == ({"arrival"}, "Disabled")
    assert client.post("triggers/Arrival/subscribeToEvents").body["status"] == "Enabled"


def test_only_a_start_without_a_subscription_takes_its_delay(client, factory, delay, monkeypatch):
    waits, totals = [], []
    monkeypatch.setattr(SharedState, "wait", lambda _, seconds: waits.append(seconds))
    delay(read=1, start=7, subscription=5)
    for _ in range(2):
        client.post("triggers/Arrival/start")
        factory.stop("Arrival")
        totals.append(sum(waits))
        waits.clear()
    assert totals == [12, 7]


def test_dates_may_be_shortened(client, factory, switch):
    switch(trigger_dates_shortened=True)
    sent = schedule(start="2099-01-01T00:00:00.000Z")
    shown = client.put("triggers/Daily", sent).properties
    assert shown["typeProperties"]["recurrence"]["startTime"] == "2099-01-01T00:00:00Z"
    assert factory.contents()["triggers/daily"] == sent
