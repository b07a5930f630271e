"""When each request takes a while, armdeploy sends some side by side. The lock and the verdict must hold as ever."""

import threading
import time

import pytest

from armdeploy.sandbox import Delays, Hold, Reply, Settings
from tests.support import resources as r

SLOW = Settings(Delays(read=0.21, write=0.3, delete=0.3, stop=0.3, start=0.3))
FIRST = {"SYSTEM_JOBID": "job", "BUILD_BUILDID": "101"}
# With quick heartbeats, one of those would notice a rival first.
UNHURRIED = {"ARMDEPLOY_TIME_SCALE": "1"}


@pytest.fixture
def edited(project):
    project.released(r.pipeline("p"), r.trigger("t", "p"))
    project.publish(r.pipeline("p"), r.trigger("t", "p", interval=2))
    project.sandbox.advance_clock(60)
    project.sandbox.settings = SLOW
    return project


def is_start(request):
    return request.path.endswith("/start")


@pytest.mark.parametrize("lost", ["-record", "-copy"])
def test_either_copy_of_the_record_has_the_result(edited, lost):
    edited.release()
    assert len(edited.sandbox.requests) <= 40
    edited.sandbox.settings = Settings()
    edited.prune(lost)
    edited.run("status", "prod", "--exit-code")
    assert edited.history()[0]["outcome"] == "done"


def test_a_read_that_ends_after_the_start_is_its_read_back(edited):
    hold = Hold()

    def land_the_start_during_a_read(request):
        if request.method == "GET" and request.path.endswith("/triggers/t") and hold.wait():
            hold.land()
            time.sleep(0.2)
        return hold if is_start(request) else None

    edited.sandbox.before = land_the_start_during_a_read
    edited.release()
    assert [each.method for each in edited.sandbox.requests if each.path.endswith("/triggers/t")] == ["PUT", "GET"]


def test_a_deletion_that_azure_only_claims_is_found_out(edited):
    edited.publish(r.pipeline("p"))
    edited.sandbox.before = lambda request: (time.sleep(0.1) or Reply(200)) if request.method == "DELETE" else None
    assert edited.release(code=1).codes == ["mismatch"]


def test_a_start_that_azure_only_claims_is_found_out(edited):
    edited.sandbox.before = lambda request: (time.sleep(0.1) or Reply(200)) if is_start(request) else None
    assert edited.release(code=1).codes == ["mismatch"]
    edited.sandbox.before, edited.sandbox.settings = None, Settings()
    assert edited.history()[0]["outcome"] == "incomplete"
    edited.run("recover", "prod", "--yes")
    assert edited.factory.running() == {"t"}


def test_a_run_that_was_taken_over_during_its_start_leaves_the_rivals_record(edited):
    hold = Hold()
    edited.sandbox.before = lambda request: hold if is_start(request) else None
    with edited.fork("release", "prod", "--yes", env=FIRST | UNHURRIED) as process:
        assert hold.wait()
        edited.sandbox.settings = Settings()
        edited.publish(r.pipeline("p"), r.pipeline("theirs"), r.trigger("t", "p", interval=2))
        edited.release("--allow", "takeover")
        history = edited.history()
        edited.sandbox.settings = SLOW
        edited.forget()
        # No rival is done sooner in Azure.
        time.sleep(0.7)
        hold.land()
        assert process.wait(60) == 1
    assert [each for each in edited.writes() if each.method == "PUT"] == []
    edited.sandbox.settings = Settings()
    assert edited.history() == history
    edited.run("status", "prod", "--exit-code")


def test_a_claim_that_lands_after_a_rivals_release_applies_nothing(edited):
    hold = Hold()
    edited.sandbox.before = lambda request: hold if request.method == "PUT" else None
    with edited.fork("release", "prod", "--yes", env=FIRST) as process:
        assert hold.wait()
        edited.sandbox.settings = Settings()
        edited.publish(r.pipeline("p"), r.trigger("t", "p", interval=3))
        edited.release()
        edited.forget()
        hold.land()
        assert process.wait(60) == 3
    assert edited.events() == []
    edited.run("status", "prod", "--exit-code")


def test_a_problem_in_the_files_is_refused_without_waiting_for_azure(project):
    project.publish(r.pipeline("p"))
    project.group("parameters: {gone: 1}")
    over = threading.Event()
    project.sandbox.before = lambda request: None if over.wait(60) else Reply(500)
    try:
        assert project.release(code=3).codes == ["stale-override"]
    finally:
        over.set()
    assert project.writes() == []
