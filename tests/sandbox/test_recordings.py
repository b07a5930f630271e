"""Replays real exchanges with Azure, and expects the answers that Azure gave."""

import json
import re
import threading

import pytest

from armdeploy.sandbox import Delays, Sandbox, Settings
from armdeploy.sandbox.shared import SharedState
from tests.sandbox.client import Client, database, pipeline, schedule

RECORDINGS = 15
# What each recording's factory held before its first exchange.
EARLIER = {
    2: [("linkedServices", "exampleLin000004", database())],
    3: [("pipelines", "example000006", pipeline())],
    5: [("linkedServices", "foo1", database())],
    6: [("triggers", "foo", schedule(runs=None))],
    7: [("linkedServices", "foo1", database()), ("pipelines", "samplePipeline", pipeline())],
    8: [("triggers", "example000006", schedule(runs=None))],
    10: [("managedVirtualNetworks", "exampleManagedVi000002", {})],
}
# Calls that a recording leaves out, by the exchange that they come before.
LEFT_OUT = {
    (7, 6): lambda factory: factory.stop("foo"),
    (12, 1): lambda factory: factory.put(
        "integrationRuntimes",
        "test-ManagedElastic-integrationruntime",
        {"type": "Managed", "description": "ManagedElastic"},
    ),
}
MADE_UP = {
    "alias",
    "correlationId",
    "createTime",
    "eTag",
    "encryptedCredential",
    "etag",
    "lastPublishTime",
    "principalId",
    "resourceId",
    "templateHash",
    "tenantId",
    "timestamp",
    "vNetId",
}
LINKS = ("location", "azure-asyncoperation")


def assert_alike(ours, recorded, stand_ins):
    """A value that the service makes up may differ, but must change exactly when the recorded one does."""
    if isinstance(recorded, dict):
        assert set(ours) - {"duration"} == set(recorded) - {"duration"}
        for key in set(recorded) - {"duration"}:
            if key in MADE_UP:
                assert key.endswith("Id") or stand_ins.setdefault(recorded[key], ours[key]) == ours[key], key
                assert key != "etag" or list(stand_ins.values()).count(ours[key]) == 1
            else:
                assert_alike(ours[key], recorded[key], stand_ins)
    elif isinstance(recorded, list):
        for pair in zip(ours, recorded, strict=True):
            assert_alike(*pair, stand_ins)
    else:
        assert json.dumps(ours) == json.dumps(recorded)


def outline(link):
    return re.sub(r"/[^/]+\?.*", "", link[link.index("/subscriptions") :])


def test_every_recording_is_replayed(shared):
    assert len(list((shared / "recorded").glob("*.json"))) == RECORDINGS


@pytest.mark.parametrize("number", range(1, RECORDINGS + 1))
def test_recording(shared, number, monkeypatch):
    [path] = (shared / "recorded").glob(f"{number:02}-*.json")
    # The recorder renamed one factory but missed its name in lower case.
    exchanges = json.loads(path.read_text().replace("examplefawcy3nwo4q", "examplefa000001"))["exchanges"]
    segments = exchanges[0]["url"].partition("?")[0].split("/")
    with Sandbox(Settings(Delays(provisioning=600, deployment=600))) as sandbox:
        factory = None if number in (11, 13, 15) else sandbox.add_factory(segments[2], segments[4], segments[8])
        for earlier in EARLIER.get(number, []):
            factory.put(*earlier)
        client, stand_ins = Client(sandbox.url), {}
        # A deployment's overhead lasts until it has been polled once, as it did in Azure.
        polled = threading.Event()
        monkeypatch.setattr(SharedState, "wait", lambda _, seconds: seconds > 0 and polled.wait())
        for index, exchange in enumerate(exchanges):
            if (number, index) in LEFT_OUT:
                LEFT_OUT[number, index](factory)
            replay(client, exchange, stand_ins)
            if "operationStatuses" in exchange["url"]:
                polled.set()
                sandbox.wait_until_idle()


def replay(client, exchange, stand_ins):
    body = exchange["request_body"]
    text = body if isinstance(body, str) else json.dumps(body)
    for recorded, ours in stand_ins.items():
        text = text.replace(f'"{recorded}"', f'"{ours}"')
    answer = client.send(exchange["method"], stand_ins.get(exchange["url"], exchange["url"]), body and text.encode())
    assert answer.status == exchange["status"]
    assert_alike(answer.body, exchange["response_body"], stand_ins)
    headers = exchange["headers"]
    assert set(headers) - {"x-msedge-ref"} <= set(answer.headers)
    assert answer.headers.get("retry-after") == headers.get("retry-after")
    for name in set(LINKS) & set(headers):
        assert outline(answer.headers[name]) == outline(headers[name])
        stand_ins[headers[name]] = answer.headers[name]
