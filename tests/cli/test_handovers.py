"""When an edited trigger takes over from another, each schedule has one trigger, however the release ends."""

import signal

import pytest

from armdeploy.sandbox import Hold, Reply
from tests.support import resources as r
from tests.support.schedules import PADDING, P, Q, refuse, trigger


def refusing_the_new_body(project):
    return lambda request: (
        refuse("/t/start")(request) if "'p'" in str(project.factory.contents()["triggers/t"]) else None
    )


def stopped_at(project, ending, how):
    hold = Hold()
    project.sandbox.before = lambda request: hold if request.path.endswith(ending) and not hold.request else None
    with project.fork("release", "prod", "--yes") as process:
        assert hold.wait()
        process.send_signal(how)
        process.communicate()
    project.sandbox.before = None


@pytest.fixture(params=[[], PADDING], ids=["small", "large"])
def taking_over(project, request):
    """The running trigger t is edited to take over from old."""
    project.released(P, Q, trigger("t", "q"), trigger("old", "p"))
    project.publish(P, Q, r.pipeline("other"), *request.param, trigger("t", "p"))
    return project


def test_an_edited_successor_starts_after_its_predecessor_has_stopped(taking_over):
    taking_over.release()
    events = [each for each in taking_over.events() if "triggers/" in each]
    assert events[2:] == ["write triggers/t", "start triggers/t", "delete triggers/old"]


def test_a_predecessor_runs_on_if_its_edited_successor_cannot_start(taking_over):
    taking_over.sandbox.before = refusing_the_new_body(taking_over)
    assert set(taking_over.release(code=1).codes) == {"trigger-restored", "not-deleted"}
    assert taking_over.factory.running() == {"t", "old"}
    taking_over.sandbox.before = None
    taking_over.release()
    assert taking_over.factory.running() == {"t"}


def test_a_predecessor_runs_again_if_its_edited_successor_is_undone(taking_over):
    taking_over.sandbox.on_write = lambda key, _: Reply.error(400, "No", "No way") if key == "pipelines/other" else None
    assert taking_over.release(code=1).json["verdict"] == "undone"
    assert taking_over.factory.running() == {"t", "old"}


def test_a_split_keeps_the_predecessor_if_an_edited_successor_is_restored(project):
    project.released(P, Q, r.pipeline("other"), trigger("t", "q"), trigger("old", "p", "other"))
    project.publish(P, Q, r.pipeline("other"), trigger("t", "q", "p"), trigger("new", "other"))
    project.sandbox.before = refusing_the_new_body(project)
    assert "now has no trigger" in project.release(code=1).text
    assert "triggers/old" in project.factory.contents()
    project.sandbox.before = None
    project.release()
    assert project.factory.running() == {"t", "new"}


def test_recover_tries_an_edited_successor_again(project):
    project.released(P, Q, trigger("t", "q"), trigger("old", "p"))
    project.publish(P, Q, trigger("t", "q", "p"))
    stopped_at(project, "/t/start", signal.SIGKILL)
    project.sandbox.before = refusing_the_new_body(project)
    project.run("recover", "prod", "--yes", code=1)
    project.sandbox.before = None
    project.run("recover", "prod", "--yes")
    assert project.factory.running() == {"t"}


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_ends_in_its_smoke_test_starts_no_predecessor_beside_its_edited_successor(project, how):
    project.released(P, Q, trigger("t", "q"), trigger("old", "p"))
    project.group("verify: [{pipeline: q}]")
    project.publish(P, Q, trigger("t", "q", "p"))
    stopped_at(project, "/createRun", how)
    project.run("recover", "prod", "--yes")
    assert project.factory.running() == {"t"}
    project.rollback()
    assert project.factory.running() == {"t", "old"}


def splitting(project, *more):
    """Half of old's work goes to the running trigger t, and half to a new one."""
    project.released(P, Q, r.pipeline("other"), trigger("t", "q"), trigger("old", "p", "other"), *more)
    project.group("verify: [{pipeline: q}]")
    project.publish(P, Q, r.pipeline("other"), trigger("t", "q", "p"), trigger("new", "other"))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_recover_finishes_a_split_that_an_edited_successor_has_begun(project, how):
    splitting(project)
    stopped_at(project, "/createRun", how)
    assert project.factory.running() == {"t"}
    project.run("recover", "prod", "--yes")
    assert project.factory.running() == {"t", "new"}
    project.rollback()
    assert project.factory.running() == {"t", "old"}


def test_recover_names_the_part_of_a_split_that_was_not_written(project):
    splitting(project)
    stopped_at(project, "/createRun", signal.SIGKILL)
    project.call("DELETE", "triggers/new")
    assert "goes to triggers/new has no trigger" in project.run("recover", "prod", "--yes", code=1).text
    assert project.factory.running() == {"t"}
    project.release()
    assert project.factory.running() == {"t", "new"}


def test_recover_starts_no_successor_beside_another_predecessor(project):
    splitting(project, trigger("old too", "other"))
    stopped_at(project, "/createRun", signal.SIGKILL)
    project.run("recover", "prod", "--yes", code=1)
    assert project.factory.running() == {"t", "old too"}
    project.release()
    assert project.factory.running() == {"t", "new"}


def test_recover_stops_a_predecessor_that_runs_beside_its_edited_successor(project):
    splitting(project)
    stopped_at(project, "/createRun", signal.SIGKILL)
    project.call("POST", "triggers/old/start")
    project.run("recover", "prod", "--yes")
    assert project.factory.running() == {"t", "new"}
