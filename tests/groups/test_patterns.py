"""Patterns that match nothing, and what `ignore` holds back."""

import pytest

from tests.groups.helpers import place
from tests.support import resources as r
from tests.support.fixtures import echoing

LOAD = r.pipeline("Load")


@pytest.mark.parametrize(
    "pattern",
    [
        *("pipelines/Ops_job", "pipelines/opsjob", "pipelines/Ops jobs", "pipelines/Osp job", "pipelines/Ops_*"),
        *("*/Ops-job", "pipelines/*@Operatons", "datasets/Ops job", "*ops_job"),
        *("pipelines/Operations/Daily/Ops job", "pipelines/Operations/*", "pipelines/Daily/", "pipelines/Operations"),
        *("pipelines/Ops job.json", "pipelines/Operations\\*.json", "pipelines/Ops job@Team", "pipelines/Ops (job)"),
        *("pipelines/Ops [job]", "pipelines/Ops job, pipelines/Other"),
    ],
)
def test_a_near_miss_under_ignore_does_not_delete(project, pattern):
    project.put("pipelines", "Ops job", r.pipeline("Ops job", folder={"name": "Operations/Daily"}))
    project.publish(LOAD)
    project.group(f"ignore:\n- '{pattern}'")
    (problem,) = project.refused().json["problems"]
    assert (problem["code"], place(problem)) == ("stale-override", "prod.yml:2")
    assert "deletes pipelines/Ops job" in problem["message"]
    project.release("--allow", f"stale-override:{pattern}")


@pytest.mark.parametrize("name", ["Ops (EU) 1", "Ops [EU] 1", "Ops, EU 01"])
def test_other_punctuation_in_the_name_is_a_near_miss(project, name):
    project.put("pipelines", name, r.pipeline(name))
    project.publish(LOAD)
    project.group("ignore: pipelines/Ops EU 1")
    assert project.refused().codes == ["stale-override"]


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("app_*", "Apply"),
        ("app_*", "api_load"),
        ("Load 2023", "Load 2024"),
        ("Load_UK", "Load_US"),
        ("Import", "Export"),
        ("Team/*", "Load"),
        ("Load 10", "Load 1"),
    ],
)
def test_a_pattern_that_matches_nothing_and_is_no_near_miss_is_only_shown(project, pattern, name):
    project.publish(r.pipeline(name))
    project.group(f"ignore: ['pipelines/{pattern}']")
    assert f"'pipelines/{pattern}' under `ignore` matches nothing" in project.release().out


def test_a_near_miss_refuses_only_when_it_is_touched(project):
    project.released(r.pipeline("Ops job"))
    project.group("ignore: pipelines/Ops_job")
    project.released(r.pipeline("Ops job"), LOAD)
    project.publish(r.pipeline("Ops job", r.wait(seconds=2)), LOAD)
    assert project.refused().codes == ["stale-override"]


def test_a_near_miss_under_triggers_does_not_start(project):
    project.released(LOAD, r.trigger("Nightly load", "Load", "Stopped"))
    project.group("triggers: {'Nigthly*': stopped}")
    assert "'Nigthly*' under `triggers` matches no trigger" in project.plan().out
    project.group("triggers: {'*': started, 'Nigthly*': stopped}")
    assert "starts triggers/Nightly load" in project.refused().out


def test_a_near_miss_under_pause_does_not_leave_its_trigger_running_through_a_change(project):
    project.released(LOAD, r.trigger("Every minute", "Load"))
    project.group("pause: Every_minute")
    assert "under `pause` matches no trigger" in project.plan().out
    project.publish(r.pipeline("Load", r.wait(seconds=2)), r.trigger("Every minute", "Load"))
    assert project.refused().codes == ["stale-override"]


@echoing
def test_the_plan_lists_what_ignore_holds_back(project):
    project.released(r.pipeline("x same"), r.pipeline("x edited"), r.pipeline("x gone"))
    project.publish(r.pipeline("x same"), r.pipeline("x edited", r.wait(seconds=2)), r.pipeline("x new"))
    project.group("ignore: pipelines/x*")
    plan = project.plan("--exit-code").json
    assert [f"{each['action']} {each['resource']}" for each in plan["held_back"]] == [
        "update pipelines/x edited",
        "delete pipelines/x gone",
        "create pipelines/x new",
    ]
    for form in ("text", "markdown", "html"):
        out = project.run("plan", "prod", "--format", form).out
        assert "pipelines/x gone" in out.partition("Held back")[2]


def test_the_last_pattern_under_ignore_wins(project):
    project.put("pipelines", "Theirs", r.pipeline("Theirs"))
    project.publish(LOAD, r.pipeline("Load old"), r.pipeline("Other"))
    project.group('ignore: ["*", "!pipelines/Load*", "pipelines/* old"]')
    assert "ignored by 'pipelines/* old'" in project.release().out
    assert set(project.factory.contents()) == {"pipelines/load", "pipelines/theirs"}


def test_a_rollback_removes_what_a_folder_took_back_in(project):
    project.publish(LOAD, r.pipeline("Ops", folder={"name": "Ops"}))
    project.group('ignore: ["*", "!pipelines/*@Ops"]')
    project.release()
    project.publish(LOAD, *(r.pipeline(name, folder={"name": "Ops"}) for name in ("Ops", "New")))
    project.release()
    project.run("rollback", "prod", "--yes")
    assert set(project.factory.contents()) == {"pipelines/ops"}


@pytest.mark.parametrize(
    ("patterns", "code"),
    [
        ('"!pipelines/Load*"', "stale-override"),
        ('"triggers/*", "!pipelines/Load*"', "stale-override"),
        ('"*", "!"', "bad-pattern"),
        ('"*", "!pipeline/Load"', "bad-pattern"),
    ],
)
def test_a_negation_that_takes_nothing_back_is_refused(project, patterns, code):
    project.publish(LOAD)
    project.group(f"ignore: [{patterns}]")
    assert project.refused().codes == [code]
