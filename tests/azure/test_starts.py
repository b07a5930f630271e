"""A trigger that a release stopped is started again through an outage, and a failed subscription says why."""

import time
from contextlib import suppress
from dataclasses import replace

import pytest
from azure.core.credentials import AccessToken

import armdeploy
from armdeploy.adf.resources import Target
from armdeploy.azure.client import AzureError
from armdeploy.azure.connection import connect
from armdeploy.sandbox import DROP, Behaviour, Delays, Reply, Settings
from armdeploy.secrets.masking import Redactor
from tests.support import resources as r
from tests.support.project import FACTORY, FACTORY_PATH, GROUP, SUBSCRIPTION

QUICK = {"ARMDEPLOY_TIME_SCALE": "0.002"}
UNAVAILABLE = Reply.error(503, "ServiceUnavailable", "Try later")
# An ordinary request is given up after 11 attempts at most.
OUTAGE = 25


def edit_running_trigger(project, trigger=r.event_trigger):
    project.released(r.pipeline("p"), trigger("t", "p"))
    project.publish(r.pipeline("p"), trigger("t", "p", description="edited"))


def count(project, ending):
    return sum(request.path.endswith(ending) for request in project.sandbox.requests)


@pytest.mark.parametrize("reply", [UNAVAILABLE, Reply(502, b"<html>"), DROP], ids=["503", "502", "dropped"])
@pytest.mark.parametrize("endings", [("/start",), ("/subscribeToEvents", "/getEventSubscriptionStatus")])
def test_a_start_outlasts_an_outage(project, endings, reply):
    # Here a start does not subscribe, so it needs the calls before it.
    project.sandbox.settings = Settings(behaviour=Behaviour.opposite())
    edit_running_trigger(project)
    replies = iter([reply] * OUTAGE)

    def fail(request):
        is_written = "write triggers/t" in project.events()
        return next(replies, None) if is_written and request.path.endswith(endings) else None

    project.sandbox.before = fail
    project.release(env=QUICK)
    assert next(replies, None) is None
    assert (project.factory.running(), project.factory.subscription("t")) == ({"t"}, "Enabled")


def test_a_start_is_given_up_in_the_end_and_a_refusal_at_once(project):
    edit_running_trigger(project, r.trigger)
    project.sandbox.before = lambda request: UNAVAILABLE if request.path.endswith("/start") else None
    result = project.release(code=1, env={"ARMDEPLOY_TIME_SCALE": "0.001"})
    assert "triggers/t is off. Could not start triggers/t: ServiceUnavailable" in result.err
    project.forget()
    project.sandbox.before = lambda request: Reply.error(403, "No", "No") if request.path.endswith("/start") else None
    project.run("recover", "prod", "--yes", code=1)
    assert count(project, "/start") == 1


@pytest.mark.parametrize("trouble", [ConnectionError("down"), ValueError("bad"), "the cached token"], ids=str)
def test_a_start_outlasts_a_token_that_cannot_be_renewed_for_a_while(project, trouble):
    class Credential:
        calls = 0

        def get_token(self, _):
            self.calls += 1
            if 1 < self.calls <= OUTAGE and isinstance(trouble, Exception):
                raise trouble
            return AccessToken("first" if self.calls <= OUTAGE else "second", int(time.time()) + 3600)

    edit_running_trigger(project, r.trigger)
    expired = Reply.error(401, "ExpiredAuthenticationToken", "It has expired.")
    project.sandbox.before = lambda request: (
        expired if request.path.endswith("/start") and request.token == "first" else None
    )
    api = armdeploy.Project(project.root, environ=project.env | QUICK, credential=(credential := Credential()))
    plan, credential.calls = api.plan("prod"), 0
    assert api.release(plan).succeeded
    assert project.factory.running() == {"t"}


REASON = {"error": {"code": "StorageGone", "message": "The storage account does not exist."}}


def accept_subscription(project, header, answers, status="Provisioning", link=None):
    """Answers a subscription with 202, and its link with each of the answers. The last one repeats."""
    link = link or f"{project.sandbox.url}{FACTORY_PATH}/operation?api-version=2018-06-01"

    def answer(request):
        if request.path.endswith("/subscribeToEvents"):
            return Reply(202, None, {header: link} if header else {})
        if request.path.endswith("/operation"):
            return answers[min(count(project, "/operation"), len(answers)) - 1]
        return Reply(200, {"status": status}) if request.path.endswith("/getEventSubscriptionStatus") else None

    project.publish(r.pipeline("p"), r.event_trigger("t", "p"), r.trigger("other", "p"))
    project.sandbox.before = answer


@pytest.mark.parametrize(
    ("header", "answers", "status"),
    [
        ("Location", [Reply(202), Reply(400, REASON)], "Provisioning"),
        ("Location", [Reply(202), Reply(403, REASON)], "Provisioning"),
        ("Location", [Reply(202), Reply(200, {"status": "Failed", **REASON})], "Provisioning"),
        ("Azure-AsyncOperation", [Reply(200, {"status": "Running"}), Reply(200, {"status": "Failed", **REASON})], ""),
        ("Location", [Reply(202), Reply(404, REASON)], "Disabled"),
    ],
)
def test_a_failed_subscription_gives_its_own_error(project, header, answers, status):
    accept_subscription(project, header, answers, status)
    result = project.release(code=1)
    assert "triggers/t is off. Could not subscribe triggers/t: StorageGone: The storage account" in result.err
    assert count(project, "/operation") == 2
    assert status == "Disabled" or count(project, "/getEventSubscriptionStatus") <= 1
    assert project.factory.running() == {"other"}


def test_without_a_link_a_subscription_that_stays_disabled_is_a_failure(project):
    accept_subscription(project, None, [], "Disabled")
    assert "Its event subscription stayed Disabled" in project.release(code=1).err


@pytest.mark.parametrize(
    "answer",
    [Reply.error(403, "AuthorizationFailed", "Not the link"), Reply(404), Reply(200), Reply(202), UNAVAILABLE],
    ids=lambda reply: str(reply.status),
)
@pytest.mark.parametrize("header", ["Location", "Azure-AsyncOperation"])
def test_a_link_that_tells_nothing_fails_no_subscription(project, header, answer):
    accept_subscription(project, header, [answer], "Enabled")
    project.released(r.pipeline("p"), r.event_trigger("t", "p", "Stopped"))
    project.group("triggers: {t: started}")
    project.publish(r.pipeline("p"), r.event_trigger("t", "p", path="/other/blobs/"))
    project.release(env=QUICK)
    assert count(project, "/operation") >= 1
    assert project.factory.running() == {"t"}


@pytest.mark.parametrize("headers", [{}, {"Location": "https://elsewhere.invalid/operation"}])
def test_without_a_usable_link_the_status_is_polled(project, headers):
    project.sandbox.settings = replace(project.sandbox.settings, delays=Delays(subscription=0.3))
    project.sandbox.after = lambda request: Reply(202, None, headers) if request.status == 202 else None
    project.publish(r.pipeline("p"), r.event_trigger("t", "p"))
    project.release()
    assert (project.factory.running(), project.factory.subscription("t")) == ({"t"}, "Enabled")


def test_a_subscription_that_fails_inside_azure_is_asked_for_again(project):
    failed = Reply(200, {"status": "Failed", "error": {"code": "InternalServerError", "message": "Oops"}})
    accept_subscription(project, "Azure-AsyncOperation", [failed, Reply(200, {"status": "Succeeded"})], "Enabled")
    project.release()
    assert count(project, "/subscribeToEvents") == 2


@pytest.mark.parametrize("reply", [UNAVAILABLE, Reply.error(429, "Throttled", "Slow down", 0.01), DROP], ids=str)
def test_a_request_can_be_sent_only_once(project, reply):
    client = connect(Target(SUBSCRIPTION, GROUP, FACTORY), project.env, Redactor(), lambda _: None)
    project.sandbox.before = lambda _: reply
    with pytest.raises(AzureError) as failure:
        client.send("GET", FACTORY_PATH, "read", retry=False)
    assert (failure.value.status, len(project.sandbox.requests)) == (getattr(reply, "status", 0), 1)


def test_a_request_that_is_sent_once_still_shares_its_throttle(project):
    client = connect(Target(SUBSCRIPTION, GROUP, FACTORY), project.env, Redactor(), lambda _: None)
    arrivals = []
    project.sandbox.before = lambda _: arrivals.append(time.monotonic()) or Reply.error(429, "Throttled", "No", 0.2)
    for _ in range(2):
        with suppress(AzureError):
            client.send("PUT", FACTORY_PATH, "write", retry=False)
    assert arrivals[1] - arrivals[0] >= 0.2
