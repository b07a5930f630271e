"""Runs in progress: in the plan, before a deletion, and in a drain."""

import threading
from dataclasses import replace

import pytest

from armdeploy.sandbox import Reply
from tests.operating.killing import killed_at
from tests.support import resources as r

BASE = r.linked_service("s"), r.pipeline("parent", r.call("p")), r.pipeline("other")


def dropping_a_dataset(project, wait="2s"):
    project.released(*BASE, r.dataset("d", "s"), r.dataset("idle", "s"), r.pipeline("p", r.lookup("d")))
    project.publish(*BASE, r.pipeline("p"))
    project.group(f"wait_for_runs: {wait}")


def on_query(project, number, act):
    queries = []

    def hook(request):
        if request.path.endswith("queryPipelineRuns"):
            queries.append(request)
            if len(queries) == number:
                act()

    project.sandbox.before = hook


@pytest.mark.parametrize("form", ["text", "markdown", "html", "json"])
def test_the_plan_shows_the_runs_that_it_affects(project, form):
    dropping_a_dataset(project)
    project.sandbox.settings = replace(project.sandbox.settings, page_size=2)
    runs = project.factory.runs
    others = [runs.begin("other"), runs.begin("other"), runs.begin("p", 0)]
    affected = runs.begin("parent")
    shown = project.run("plan", "prod", "--format", form).out.replace("\\", "")
    assert affected.id in shown
    assert "the deletion of datasets/d waits up to 2s" in " ".join(shown.split())
    assert not any(each.id in shown for each in others)


def test_a_deletion_waits_until_the_run_has_ended(either_way):
    dropping_a_dataset(either_way, "1h")
    run, while_waiting = either_way.factory.runs.begin("parent"), []
    on_query(either_way, 4, lambda: (while_waiting.extend(either_way.events()), either_way.factory.runs.finish(run)))
    assert either_way.release().json["deferred"] == []
    assert while_waiting == ["write pipelines/p", "delete datasets/idle"]
    assert "datasets/d" not in either_way.factory.contents()


# Where Azure does not show when the deployment ended, every run counts as older.
@pytest.mark.without_surprises("delayed_visibility", "stale_reads", "late_requests")
def test_a_run_that_began_after_the_deployment_holds_nothing_up(project):
    dropping_a_dataset(project)
    on_query(project, 2, lambda: project.factory.runs.begin("p"))
    assert project.release().json["deferred"] == []


def test_it_is_deferred_for_as_long_as_the_run_goes_on_and_keeps_its_allowances(project):
    dropping_a_dataset(project)
    project.put("datasets", "d", r.dataset("d", "s", description="hotfix"))
    run = project.factory.runs.begin("p")
    result = project.release("--allow", "drift")
    assert [each["resource"] for each in result.json["deferred"]] == ["datasets/d"]
    assert result.json["headline"].startswith("Released: 1 updated, 1 deleted. 1 deletion deferred")
    status = project.run("status", "prod", "--exit-code", "--format", "json").json
    assert (status["deferred"], "deferred" in status["headline"]) == (["datasets/d"], True)
    assert run.id in project.release().json["deferred"][0]["reason"]
    project.factory.runs.finish(run)
    project.sandbox.advance_clock(60)
    project.factory.runs.begin("p")
    assert project.release().json["headline"] == "Released: 1 deleted."
    assert project.run("status", "prod", "--format", "json").json["deferred"] == []


def test_an_edit_after_the_deferral_needs_a_new_allowance(project):
    dropping_a_dataset(project)
    project.factory.runs.begin("p")
    project.release()
    project.put("datasets", "d", r.dataset("d", "s", description="hotfix"))
    assert project.refused().codes == ["drift"]


def test_a_deferred_mass_deletion_is_not_refused_again_and_its_trigger_is_not_deferred(project):
    datasets = [r.dataset(f"d{n}", "s") for n in range(6)]
    reading = r.pipeline("p", *(r.lookup(f"d{n}") for n in range(6)), r.web("w", "@pipeline().globalParameters.a"))
    project.released(r.linked_service("s"), *datasets, reading, r.trigger("t", "p"), r.global_parameters(a="1", b="2"))
    project.publish(r.linked_service("s"), r.global_parameters(b="2"))
    project.group("wait_for_runs: 0")
    run = project.factory.runs.begin("p")
    assert len(project.release("--allow", "mass-delete").json["deferred"]) == 8
    assert "triggers/t" not in project.factory.contents()
    assert "a" in project.factory.contents()["globalparameters/default"]
    project.factory.runs.finish(run)
    project.release()
    assert project.factory.contents().keys() == {"linkedservices/s", "globalparameters/default"}


@pytest.mark.parametrize("first", ["kept", "killed"])
def test_a_run_from_before_an_earlier_release_is_still_waited_for(project, first):
    dropping_a_dataset(project)
    project.factory.runs.begin("p")
    if first == "kept":
        project.release("--no-delete")
    else:
        killed_at(project, lambda request: request.method == "DELETE", "release", "prod")
    assert [each["resource"] for each in project.release().json["deferred"]] == ["datasets/d"]


@pytest.mark.parametrize(
    "reply", [Reply.error(403, "AuthorizationFailed", "No"), Reply.error(429, "TooMany", "No", 600), Reply(200, {})]
)
def test_if_runs_cannot_be_queried_it_says_so_and_goes_on(project, reply):
    dropping_a_dataset(project)
    project.sandbox.before = lambda request: reply if request.path.endswith("queryPipelineRuns") else None
    assert "could not be queried" in project.plan().out
    assert "could not be queried" in project.release().out
    assert "datasets/d" not in project.factory.contents()


def test_a_reader_can_plan_whether_or_not_it_may_query(either_way):
    dropping_a_dataset(either_way)
    either_way.factory.runs.begin("p")
    either_way.sandbox.set_role("reader", "reader")
    result = either_way.plan(env={"ARMDEPLOY_TOKEN": "reader"})
    assert bool(result.json["runs"]) != ("could not be queried" in result.out)


def draining(project, wait):
    def version(n):
        others = [r.pipeline(f"u{k}", r.wait(seconds=n)) for k in range(20)]
        callers = r.pipeline("p", *(r.call(f"u{k}") for k in range(20)))
        return *others, callers, r.pipeline("alone", r.wait(seconds=n)), r.trigger("night", "p"), r.trigger("day", "p")

    project.released(*version(1))
    project.publish(*version(2))
    project.group(f"drain: ['Nigh*']\nwait_for_runs: {wait}")


def test_a_drain_deploys_when_the_triggers_runs_and_their_children_have_ended(project):
    draining(project, "1h")
    runs, while_waiting = project.factory.runs, []
    child = runs.begin("u1", parent=runs.begin("p", 0, trigger="night"))
    runs.begin("u2", parent=runs.begin("p", trigger="day"))
    assert [each["effect"] for each in project.plan().json["runs"]].count("the deployment waits for it") == 1
    on_query(project, 4, lambda: (while_waiting.extend(project.events()), runs.finish(child)))
    project.release()
    assert while_waiting == ["stop triggers/night"]
    assert project.factory.running() == {"night", "day"}


def test_a_drain_that_does_not_end_deploys_nothing_and_does_not_confuse_a_rollback(either_way):
    draining(either_way, "3s")
    run = either_way.factory.runs.begin("p", trigger="night")
    result = either_way.release(code=1)
    assert (result.codes, run.id in result.out) == (["drain-timeout"], True)
    assert result.json["headline"].startswith("Failed, with nothing deployed")
    assert either_way.events() == ["stop triggers/night", "start triggers/night"]
    either_way.run("status", "prod", "--exit-code")
    assert either_way.rollback("--dry-run", "--allow", "mass-delete").json["undoes"] == [1]


def test_a_rollback_does_not_drain(project):
    draining(project, "1h")
    project.release()
    project.factory.runs.begin("p", trigger="night")
    project.rollback()


def test_a_kill_during_a_drain_is_recovered(project):
    draining(project, "1h")
    project.factory.runs.begin("p", trigger="night")
    killed_at(project, lambda request: "query" in request.path and project.events(), "release", "prod")
    project.run("recover", "prod", "--yes")
    assert project.events() == ["stop triggers/night", "start triggers/night"]


@pytest.mark.parametrize(("text", "shown"), [("90 s", "90s"), ("1H 30min", "90m"), ("2 hours", "2h")])
def test_a_length_of_time_is_read_as_people_write_it(project, text, shown):
    draining(project, text)
    assert f"waits up to {shown} " in project.plan().out


@pytest.mark.parametrize("text", ["5", "-1m", "00:05", "25h", "soon"])
def test_an_unclear_length_of_time_is_refused(project, text):
    project.publish(r.pipeline("p"))
    project.group(f"wait_for_runs: '{text}'")
    assert project.refused().codes == ["bad-group"]


def test_a_later_run_of_a_pipeline_that_is_deleted_holds_up_what_it_needs(project):
    project.released(*BASE, r.pipeline("p"), r.dataset("d", "s"), r.pipeline("gone", r.lookup("d")))
    project.publish(*BASE, r.pipeline("p", r.wait(seconds=2)))
    project.group("wait_for_runs: 0")
    on_query(project, 2, lambda: project.factory.runs.begin("gone"))
    assert [each["resource"] for each in project.release().json["deferred"]] == ["datasets/d", "pipelines/gone"]


def test_a_run_that_an_awaited_one_leaves_behind_is_waited_for_too(project):
    project.released(r.pipeline("parent", r.call("child")), r.pipeline("child"))
    project.publish(r.pipeline("parent"))
    project.group("wait_for_runs: 3s")
    runs = project.factory.runs
    parent = runs.begin("parent")
    on_query(project, 3, lambda: (runs.begin("child", parent=parent), runs.finish(parent)))
    assert [each["resource"] for each in project.release().json["deferred"]] == ["pipelines/child"]


def test_other_triggers_that_change_run_on_during_a_drain(project):
    def version(n):
        pipelines = r.pipeline("p", r.wait(seconds=n)), r.pipeline("q")
        return *pipelines, r.trigger("night", "p"), r.trigger("often", "q", interval=n)

    project.released(*version(1))
    project.publish(*version(2))
    project.group("drain: [night]\nwait_for_runs: 0")
    project.factory.runs.begin("p", trigger="night")
    project.release(code=1)
    assert project.events() == ["stop triggers/night", "start triggers/night"]


def test_a_run_that_shows_only_after_its_trigger_stopped_is_waited_for(project):
    project.released(r.pipeline("other"), r.pipeline("p"), r.trigger("t", "p"))
    project.publish(r.pipeline("other"))
    project.group("wait_for_runs: 0")
    showing = threading.Timer(0.5, lambda: project.factory.runs.begin("p", trigger="t"))
    project.sandbox.after = lambda request: showing.start() if request.path.endswith("/stop") else None
    project.release(env={"ARMDEPLOY_TIME_SCALE": "1"})
    assert "pipelines/p" in project.factory.contents()
