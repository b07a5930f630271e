"""A release that Azure refuses, throttles or leaves hanging."""

import itertools
import threading
from dataclasses import replace

import pytest

from armdeploy.sandbox import DROP, Reply
from tests.support import resources as r
from tests.support.fixtures import echoing
from tests.support.project import FACTORY, GROUP, SUBSCRIPTION


def first(project):
    project.released(
        r.linked_service("s"),
        r.dataset("d", "s"),
        r.pipeline("p", r.lookup("d")),
        r.pipeline("old"),
        r.trigger("t", "p"),
    )
    edited = [
        r.dataset("d", "s", description="2"),
        r.pipeline("p", r.lookup("d"), r.call("new")),
        r.trigger("t", "p", interval=2),
    ]
    project.publish(r.linked_service("s"), r.runtime("new-runtime"), r.pipeline("new"), r.trigger("t2", "new"), *edited)
    return project.factory.contents()


def reject(project, rejected_key, reply=None, times=10**6):
    replies = itertools.repeat(reply or Reply.error(400, "BadRequest", "This body is wrong"), times)
    project.sandbox.on_write = lambda key, _: next(replies, None) if key == rejected_key else None


def test_a_failed_deployment_is_undone_and_names_the_resource_with_azures_reason(either_way):
    before = first(either_way)
    reject(either_way, "triggers/t")
    result = either_way.release(code=1)
    assert result.json["verdict"] == "undone"
    assert "triggers/t: BadRequest: This body is wrong" in result.err
    assert either_way.factory.contents() == before
    assert either_way.factory.running() == {"t"}
    assert "delete pipelines/old" not in either_way.events()
    either_way.run("status", "prod", "--exit-code")
    either_way.sandbox.on_write = None
    either_way.release()
    assert either_way.factory.running() == {"t", "t2"}


def test_a_later_stage_failing_undoes_the_trigger_that_was_already_restarted(project):
    def resources(n):
        return [
            r.pipeline("p"),
            r.trigger("t", "p", interval=n),
            *(r.pipeline(f"u{k}", r.wait(seconds=n)) for k in range(20)),
        ]

    project.released(*resources(1))
    before = project.factory.contents()
    project.publish(*resources(2))
    reject(project, "pipelines/u7")
    project.release(code=1)
    assert project.factory.contents() == before
    assert project.factory.running() == {"t"}


def test_when_the_undoing_fails_too_the_triggers_still_start_and_the_rest_is_no_drift(project):
    first(project)
    reject(project, "triggers/t")
    project.sandbox.before = lambda request: (
        Reply.error(403, "AuthorizationFailed", "No")
        if request.method == "PUT" and request.path.endswith("-undo")
        else None
    )
    assert project.release(code=1).json["verdict"] == "failed"
    assert project.factory.running() == {"t"}
    project.sandbox.before = project.sandbox.on_write = None
    project.release()
    assert project.factory.running() == {"t", "t2"}


def test_undo_restores_a_secret_that_it_saw_and_fills_a_hidden_one_from_the_group(either_way):
    def publish(host):
        service = r.linked_service("Sftp", "Sftp", host=host, password=r.secure_string(r.parameter("pw")))
        caller = r.pipeline("p", r.web("Call", r.parameter("url")), r.lookup("d"))
        either_way.publish(
            service,
            r.dataset("d", "Sftp"),
            caller,
            r.trigger("t", "p", description=host),
            parameters={"pw": r.SECURE, "url": r.SECURE},
        )

    either_way.group("parameters: {pw: $(PW), url: $(URL)}")
    publish("one")
    either_way.release(env={"PW": "the-password", "URL": "https://one"})
    before = either_way.factory.contents()
    publish("two")
    reject(either_way, "triggers/t")
    result = either_way.release(code=1, env={"PW": "the-password", "URL": "https://two"})
    assert either_way.factory.contents() == before
    assert any("linkedServices/Sftp" in note and "current variable group" in note for note in result.json["notes"])


@echoing
def test_undo_leaves_and_names_a_resource_whose_secret_it_cannot_fill(either_way):
    either_way.put("linkedServices", "s", r.linked_service("s", "Sftp", password=r.secure_string("set-by-hand")))
    either_way.put("datasets", "d", r.dataset("d", "s"))
    either_way.publish(
        r.linked_service("s", "Sftp", host="open"), r.dataset("d", "s", description="2"), r.pipeline("p", r.lookup("d"))
    )
    reject(either_way, "pipelines/p")
    assert "linkedServices/s is not restored" in either_way.release("--allow", "lost-credential", code=1).err
    assert either_way.factory.contents()["datasets/d"] == r.dataset("d", "s")["properties"]
    assert "***" not in str(either_way.factory.contents())


def test_a_result_that_does_not_match_the_plan_is_a_failure(project):
    first(project)

    def meddle(key, _):
        if key == "triggers/t2":
            project.put("pipelines", "new", r.pipeline("new", r.wait(seconds=99)))

    project.sandbox.on_write = meddle
    assert project.release(code=1).codes == ["mismatch"]


MOODS = {
    "throttled": Reply.error(429, "SubscriptionRequestsThrottled", "Slow down"),
    "500": Reply.error(500, "InternalServerError", "Oops"),
    "transient 400": Reply.error(400, "BadRequest", "Resource cannot be updated during provisioning"),
    "dropped": DROP,
}


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("mood", MOODS)
def test_every_request_survives_failing_once(either_way, mood, when):
    first(either_way)
    failed_last = {}

    def every_other(request):
        key = request.method, request.path
        failed_last[key] = not failed_last.get(key)
        return MOODS[mood] if failed_last[key] else None

    setattr(either_way.sandbox, when, every_other)
    either_way.release()
    assert either_way.factory.running() == {"t", "t2"}
    assert either_way.plan().changes == []


def test_a_transient_failure_inside_a_deployment_resubmits_only_what_is_left(either_way):
    first(either_way)
    reject(either_way, "triggers/t2", MOODS["500"], times=2)
    either_way.release()
    assert [len(body["template"]["resources"]) for body in either_way.deployments()] == [5, 1, 1]


def test_throttling_is_shared_across_threads_and_honours_retry_after(project):
    project.released(*(r.pipeline(f"p{n}") for n in range(215)))
    project.sandbox.settings = replace(project.sandbox.settings, throttle=True)
    project.publish(r.pipeline("p0"))
    project.release("--allow", "mass-delete", env={"ARMDEPLOY_TIME_SCALE": "1"})
    assert list(project.factory.contents()) == ["pipelines/p0"]
    # Each thread may meet the empty bucket once per pause, and no more.
    assert sum(request.status == 429 for request in project.sandbox.requests) < 100


@pytest.mark.parametrize("mood", MOODS)
def test_a_listing_that_keeps_failing_is_never_taken_for_empty(project, mood):
    first(project)
    project.sandbox.before = lambda request: MOODS[mood] if request.path.endswith("/datasets") else None
    assert "datasets" in project.release(code=1, env={"ARMDEPLOY_TIME_SCALE": "0.0005"}).err
    assert project.writes() == []


def test_a_deployment_that_never_ends_is_cancelled_and_undone(project):
    before, released = first(project), threading.Event()
    project.sandbox.on_write = lambda key, _: released.wait(30) and None if key == "triggers/t2" else None
    result = project.release(code=1, env={"ARMDEPLOY_TIME_SCALE": "0.0002"})
    released.set()
    assert "still running" in result.err
    assert project.factory.contents() == before
    assert project.factory.running() == {"t"}


def test_a_full_history_is_waited_out_or_refused_with_the_way_out(project):
    project.publish(r.pipeline("p"))
    project.sandbox.lock_deletes(SUBSCRIPTION, GROUP)
    project.sandbox.fill_history(SUBSCRIPTION, GROUP, 800)
    assert "az deployment group delete" in project.release(code=1).err
    assert project.factory.contents() == {}
    project.sandbox.unlock_deletes(SUBSCRIPTION, GROUP)
    project.release()


def test_undo_needs_no_room_in_the_history(project):
    before = first(project)
    project.sandbox.lock_deletes(SUBSCRIPTION, GROUP)
    project.sandbox.fill_history(SUBSCRIPTION, GROUP, 800)
    project.publish(
        r.linked_service("s"),
        r.dataset("d", "s", description="2"),
        r.pipeline("p", r.lookup("d")),
        r.pipeline("old"),
        r.trigger("t", "p", interval=2),
    )
    project.sandbox.on_write = lambda key, _: Reply.error(400, "BadRequest", "No") if key == "triggers/t" else None
    project.release(code=1)
    assert project.factory.contents() == before


def test_a_ready_token_that_expires_midway_says_how_to_go_on(project):
    first(project)
    project.sandbox.after = lambda request: (
        project.sandbox.expire_token("short") if request.path.endswith("/stop") else None
    )
    result = project.release(code=1, env={"ARMDEPLOY_TOKEN": "short"})
    assert all(
        words in result.err for words in ("ExpiredAuthenticationToken", "triggers/t is off", "`armdeploy recover prod`")
    )
    project.sandbox.after = None
    project.run("recover", "prod", "--yes")
    assert project.factory.running() == {"t"}


def test_a_link_to_another_host_is_not_followed(project):
    first(project)
    page = Reply(200, {"value": [], "nextLink": "http://127.0.0.2:9/more"})
    project.sandbox.before = lambda request: page if request.path.endswith("/datasets") else None
    assert "another host" in project.release(code=1).err


def test_a_missing_factory_is_never_created(project):
    project.publish(r.pipeline("p"))
    project.sandbox.remove_factory(SUBSCRIPTION, GROUP, FACTORY)
    [problem] = project.release(code=1).json["problems"]
    assert "has no factory" in problem["message"]
    assert "target:" in problem["hint"]
    assert project.writes() == []


@pytest.mark.parametrize("role", ["none", "reader"])
def test_without_permission_there_is_one_message_and_no_change(project, role):
    before = first(project)
    project.sandbox.set_role("weak", role)
    [problem] = project.release(code=3 if role == "reader" else 1, env={"ARMDEPLOY_TOKEN": "weak"}).json["problems"]
    assert "Data Factory Contributor" in problem["hint"]
    assert project.factory.contents() == before


def test_without_a_sign_in_there_is_one_message(project):
    project.publish(r.pipeline("p"))
    # Only the credential that reads environment variables, so that no real chain runs.
    result = project.release(
        code=1, env={"ARMDEPLOY_ENDPOINT": None, "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential"}
    )
    assert result.codes == ["sign-in"]
    assert "az login" in result.err


def test_plain_http_is_for_loopback_only(project):
    project.publish(r.pipeline("p"))
    assert "loopback" in project.release(code=2, env={"ARMDEPLOY_ENDPOINT": "http://arm.invalid"}).err


@pytest.mark.parametrize("failing", ["deployment", "deletion"])
def test_after_a_failure_an_edit_inside_a_secret_is_still_drift_and_nothing_else_is(project, failing):
    def service(password, description="one"):
        made = r.linked_service("s", "Sftp", password=r.secure_string(password))
        return {**made, "properties": {**made["properties"], "description": description}}

    project.released(service("ours"), r.pipeline("old"))
    project.publish(service("ours", "two"), r.dataset("d", "s"))
    reject(project, "datasets/d") if failing == "deployment" else project.sandbox.lock_deletes(SUBSCRIPTION, GROUP)
    project.release(code=1)
    project.run("status", "prod", "--exit-code")
    project.put("linkedServices", "s", service("by-hand", "one" if failing == "deployment" else "two"))
    assert project.refused().codes == ["drift"]
