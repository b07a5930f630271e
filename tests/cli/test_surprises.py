"""Azure is eventually consistent, and respells what it is sent."""

import time
from dataclasses import replace

import pytest

from armdeploy.sandbox import Delays, Reply, Surprises
from tests.support import resources as r


def surprise(project, **switches):
    project.sandbox.settings = replace(project.sandbox.settings, surprises=Surprises(**switches))


def version(n):
    call = r.web(
        "Call", "https://example.com", since="2024-01-01T00:00:00.000Z", policy={"retry": n, "secureInput": False}
    )
    return [
        r.linked_service("s", "Sftp", password=r.secure_string("a-secret")),
        r.pipeline("p", call, annotations=[]),
        r.trigger("t", "p", interval=n),
        r.event_trigger("e", "p"),
    ]


@pytest.mark.parametrize("reads", [1, 20])
def test_a_deployment_that_is_not_visible_yet_is_waited_for(project, reads):
    surprise(project, delayed_visibility=True, invisible_reads=reads)
    project.publish(*version(1))
    assert project.release().json["verdict"] == "done"


def test_nothing_is_undone_before_the_deployment_is_seen_to_end(project):
    project.released(*version(1))
    project.publish(*version(2))
    project.sandbox.settings = replace(project.sandbox.settings, delays=Delays(deployment=0.3))

    def hide(request):
        is_hidden = request.method != "PUT" and "-changes" in request.path
        return Reply.error(404, "DeploymentNotFound", "No") if is_hidden else None

    project.sandbox.before = hide
    report = project.release(code=1, env={"ARMDEPLOY_TIME_SCALE": "0.001"}).json
    assert (report["verdict"], project.factory.running()) == ("failed", {"t", "e"})
    assert not [each for each in project.writes() if each.path.endswith("-undo")]
    project.sandbox.before = None
    project.forget()
    project.release()


def test_spelling_is_reported_once_and_is_no_change_or_drift(surprising):
    surprising.publish(*version(1))
    assert "schemaRevision" in str(surprising.release().json["notes"])
    before = surprising.factory.contents()
    assert surprising.plan("--exit-code").changes == ["resend linkedServices/s"]
    surprising.publish(*version(2))
    report = surprising.release().json
    # Whether a stop is sent twice depends on timing here, and the note about it is true.
    assert [note for note in report["notes"] if "had to be sent again" not in note] == []
    paths = [each["path"] for change in report["changes"] for each in change["differences"]]
    assert paths == ["activities[Call].typeProperties.policy.retry", "typeProperties.recurrence.interval"]
    surprising.rollback()
    assert surprising.factory.contents() == before
    surprising.run("status", "prod", "--exit-code")
    surprising.put("pipelines", "p", r.pipeline("p", description="hotfix"))
    assert surprising.refused().codes == ["drift"]


def test_a_shortened_date_is_equal_even_without_a_record(project):
    surprise(project, dates_shortened=True)
    project.put("pipelines", "p", version(1)[1])
    project.publish(version(1)[1])
    assert project.plan().changes == []


def test_another_value_fails_the_release_until_it_is_accepted_for_good(project):
    def publish(timeout, description=""):
        project.publish(r.pipeline("p", timeout=timeout, description=description))

    project.sandbox.rewrite = lambda key, body: {**body, "timeout": "7.00:00:00"}
    publish("30.00:00:00")
    for _ in range(2):
        assert "pipelines/p at timeout" in project.release(code=1).err
    project.release("--allow", "read-back")
    assert project.plan().changes == []
    publish("30.00:00:00", "edited")
    project.release()
    project.rollback()
    project.release()
    publish("40.00:00:00")
    assert project.release(code=1).codes == ["mismatch"]


def test_a_property_that_azure_leaves_out_is_spelling(project):
    project.sandbox.rewrite = lambda key, body: {name: each for name, each in body.items() if name != "elapsed"}
    project.released(r.pipeline("p"))
    project.publish(r.pipeline("p", elapsed={"after": "1h"}))
    assert "elapsed of pipelines/p" in str(project.release().json["notes"])
    assert project.plan().changes == []


def test_a_write_that_never_shows_fails_the_release(project):
    project.released(r.pipeline("p"))
    old = project.call("GET", "pipelines/p").json()
    project.publish(r.pipeline("p", concurrency=1))
    project.sandbox.before = lambda request: Reply(200, old) if request.path.endswith("/pipelines/p") else None
    assert project.release(code=1).codes == ["mismatch"]


def test_a_change_data_capture_with_an_unknown_status_is_equal_and_is_paused(project):
    def capture(mode):
        return r.resource("adfcdcs", "c", {"sourceConnectionsInfo": [], "policy": {"mode": mode}})

    surprise(project, added_fields=True)
    project.released(capture("Microbatch"))
    project.call("POST", "adfcdcs/c/start")
    assert project.plan().changes == []
    project.publish(capture("Realtime"))
    project.forget()
    project.release()
    assert project.events() == ["stop adfcdcs/c", "write adfcdcs/c", "start adfcdcs/c"]


def test_a_pause_right_after_a_resume_sees_the_triggers_run_even_if_the_listing_is_long(project):
    project.released(*(r.pipeline(f"p{number}") for number in range(110)), r.trigger("t", "p0"))
    project.run("pause", "prod", "--yes")
    project.sandbox.advance_clock(10)
    surprise(project, stale_listings=True, lag_seconds=3)
    project.run("resume", "prod", "--yes")
    pages = iter([time.sleep, project.sandbox.advance_clock])

    def take_long(request):
        if request.path.endswith("/pipelines") and (delay := next(pages, None)):
            delay(0.3 if delay is time.sleep else 8)

    project.sandbox.before = take_long
    project.run("pause", "prod", "--yes")
    assert project.factory.running() == set()
