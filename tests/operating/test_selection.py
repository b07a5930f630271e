"""--only and --except."""

import random

import pytest

from armdeploy import Project as Api
from tests.operating.killing import killed_at
from tests.support import resources as r
from tests.support.schedules import trigger

SALES, HR = {"folder": {"name": "Sales"}}, {"folder": {"name": "HR"}}


def two_teams(project):
    def version(n):
        return [
            r.linked_service("lake", url=f"https://lake/{n}"),
            r.dataset("orders", "lake"),
            r.pipeline("sales", r.lookup("orders"), r.wait(seconds=n), **SALES),
            r.pipeline("hr", r.wait(seconds=n), **HR),
            r.trigger("payday", "hr", interval=n),
        ]

    project.released(*version(1), r.pipeline("old sales", **SALES), r.pipeline("old hr", **HR), r.trigger("old", "hr"))
    project.publish(*version(2), r.pipeline("new hr", **HR), r.trigger("new", "new hr"))
    return project.factory.contents()


def held_back(result):
    return sorted(f"{each['action']} {each['resource']}" for each in result.json["held_back"])


def test_only_takes_the_matching_changes_and_what_they_need_and_leaves_the_rest(either_way):
    before = two_teams(either_way)
    result = either_way.release("--only", "@sales")
    assert result.changes == ["delete pipelines/old sales", "update linkedServices/lake", "update pipelines/sales"]
    assert result.json["brought_along"] == [{"resource": "linkedServices/lake", "reason": "datasets/orders needs it"}]
    assert held_back(result) == [
        *("create pipelines/new hr", "create triggers/new", "delete pipelines/old hr", "delete triggers/old"),
        *("update pipelines/hr", "update triggers/payday"),
    ]
    assert "Partial: 6 changes held back" in result.json["headline"]
    assert not [each for each in either_way.events() if "hr" in each or "triggers" in each]
    assert either_way.factory.contents()["pipelines/hr"] == before["pipelines/hr"]
    assert (either_way.history()[0]["partial"], either_way.history()[0]["selection"]) == (True, ["--only @sales"])
    assert "partial" in either_way.run("status", "prod", "--exit-code").out
    rest = either_way.release()
    assert rest.changes == held_back(result)
    assert either_way.factory.running() == {"payday", "new"}
    assert not either_way.history()[0]["partial"]


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_every_format_says_what_is_brought_along_and_held_back(project, form):
    two_teams(project)
    shown = project.run("plan", "prod", "--only", "@Sales", "--format", form).out.replace("\\", "")
    assert "datasets/orders needs it" in shown
    assert "not selected by --only" in shown


def test_except_wins_and_a_reference_to_nothing_is_refused(project):
    two_teams(project)
    result = project.plan("--only", "@Sales", "--except", "linkedServices/*")
    assert result.changes == ["delete pipelines/old sales", "update pipelines/sales"]
    assert "--except 'linkedServices/*'" in result.json["held_back"][0]["reason"]
    assert project.refused("--except", "pipelines/new hr").codes == ["missing-reference"]


@pytest.mark.parametrize(
    ("option", "pattern"), [("--only", "@Sale"), ("--except", "pipelines/rh"), ("--only", "sales"), ("--only", "")]
)
def test_a_pattern_that_matches_nothing_is_refused(project, option, pattern):
    two_teams(project)
    result = project.refused(option, pattern)
    assert result.codes in (["selection"], ["bad-pattern"])
    assert held_back(result) == []


def test_a_pattern_that_matches_only_what_is_unchanged_writes_nothing(project):
    two_teams(project)
    assert project.release("--only", "datasets/orders").changes == []
    assert project.events() == []


def test_a_deletion_waits_for_the_held_back_pipeline_that_still_uses_it(project):
    project.released(r.linked_service("s"), r.dataset("d", "s"), r.pipeline("p", r.lookup("d")))
    project.publish(r.linked_service("s"), r.pipeline("p"))
    result = project.release("--only", "datasets/*")
    assert (result.changes, result.json["kept"][0]["resource"]) == ([], "datasets/d")


def test_the_group_starts_no_trigger_that_is_not_selected_but_pause_still_protects_it(project):
    def version(n):
        return r.pipeline("p", r.wait(seconds=n)), r.trigger("on", "p", interval=n), r.trigger("off", "p", "Stopped")

    project.released(*version(1))
    project.publish(*version(2))
    project.group("triggers: {'*': started}\npause: [on]")
    result = project.release("--only", "pipelines/p")
    assert project.events() == ["stop triggers/on", "write pipelines/p", "start triggers/on"]
    assert held_back(result) == ["start triggers/off", "update triggers/on"]


def test_half_of_a_triggers_rename_is_completed_or_refused(project):
    project.released(r.pipeline("p"), r.trigger("old", "p"))
    project.publish(r.pipeline("p"), r.trigger("new", "p"))
    assert project.refused("--only", "triggers/new").codes == ["new-schedule"]
    assert project.refused("--except", "triggers/new").codes == ["lost-schedule"]
    assert project.release("--only", "triggers/old").changes == ["create triggers/new", "delete triggers/old"]
    assert project.factory.running() == {"new"}


def test_a_pipeline_that_is_no_longer_called_needs_its_new_trigger(project):
    project.released(r.pipeline("child"), r.pipeline("parent", r.call("child")), r.trigger("t", "parent"))
    project.publish(r.pipeline("child"), r.pipeline("parent"), r.trigger("t", "parent"), r.trigger("own", "child"))
    assert project.refused("--only", "pipelines/*").codes == ["lost-schedule"]
    assert project.refused("--only", "triggers/*").codes == ["new-schedule"]
    project.release()
    project.publish(r.pipeline("child"), r.pipeline("parent", r.call("child")), r.trigger("t", "parent"))
    assert project.refused("--only", "pipelines/*").codes == ["new-schedule"]


@pytest.mark.parametrize("by_the_group", [False, True])
def test_half_of_a_rename_starts_no_schedule_that_the_factory_keeps_stopped(project, by_the_group):
    project.released(r.pipeline("p"), r.trigger("old", "p"))
    project.factory.stop("old")
    if by_the_group:
        project.group("rename: {triggers/old: new}")
    else:
        project.publish(r.pipeline("p"), r.trigger("new", "p"))
    assert project.refused("--only", "triggers/new").codes == ["new-schedule"]
    assert project.refused("--except", "triggers/new").codes == ["new-schedule"]
    assert project.release("--only", "triggers/old", code=None).changes == [
        "create triggers/new",
        "delete triggers/old",
    ]
    assert project.factory.running() == set()


def test_only_the_global_parameters_that_are_read_come_along(project):
    def version(n):
        reading = r.pipeline("p", r.web("Call", "@pipeline().globalParameters.a"), r.wait(seconds=n))
        return reading, r.global_parameters(a=f"a{n}", b=f"b{n}")

    project.released(*version(1))
    project.publish(*version(2))
    project.release("--only", "pipelines/p")
    assert {name: each["value"] for name, each in project.factory.contents()["globalparameters/default"].items()} == {
        "a": "a2",
        "b": "b1",
    }
    project.release()


def test_a_hotfix_in_what_is_held_back_is_still_drift_afterwards(project):
    two_teams(project)
    project.put("pipelines", "hr", r.pipeline("hr", description="hotfix"))
    project.put("triggers", "theirs", r.trigger("theirs", "hr"), start=True)
    project.release("--only", "@Sales")
    assert project.refused().codes == ["drift", "running-trigger"]


def test_another_teams_missing_value_blocks_only_a_release_that_takes_it(project):
    project.released(r.pipeline("sales", **SALES))
    theirs = r.linked_service("payroll", url=r.parameter("url")), r.dataset("staff", "payroll")
    parameters = {"url": {"type": "string", "defaultValue": "https://dev"}}
    project.publish(r.pipeline("sales", r.wait(seconds=2), **SALES), *theirs, parameters=parameters)
    assert project.refused().codes == ["unset-parameter"]
    assert project.release("--only", "@Sales").changes == ["update pipelines/sales"]
    project.publish(r.pipeline("sales", r.lookup("staff"), **SALES), *theirs, parameters=parameters)
    assert project.refused("--only", "@Sales").codes == ["unset-parameter"]


def test_a_saved_plan_keeps_its_selection(project):
    two_teams(project)
    planned = project.plan("--only", "@Sales", "--out", "prod.plan")
    assert project.refused("--plan", "prod.plan", "--only", "@HR").codes == ["stale-plan"]
    assert project.release("--plan", "prod.plan").changes == planned.changes


def test_the_api_takes_a_selection(project):
    two_teams(project)
    api = Api(project.root, environ=project.env)
    outcome = api.release(api.plan("prod", only="@Sales", exclude=["linkedServices/lake"]))
    assert sorted(each.label for each in outcome.changes) == ["pipelines/old sales", "pipelines/sales"]


def test_a_killed_partial_release_is_recovered_and_rolled_back(project):
    before = two_teams(project)
    killed_at(project, lambda request: request.method == "DELETE", "release", "prod", "--only", "@Sales")
    project.run("recover", "prod", "--yes")
    assert project.factory.running() == {"payday", "old"}
    project.rollback()
    assert project.factory.contents() == before


@pytest.mark.parametrize("seed", range(6))
def test_any_selection_touches_only_what_it_shows_and_a_full_release_then_completes_it(project, seed):
    chance = random.Random(seed)

    def version():
        datasets = [f"d{n}" for n in range(6) if chance.random() < 0.8]
        pipelines = [f"p{n}" for n in range(6) if chance.random() < 0.8]
        return [
            r.linked_service("s", url=f"https://s/{chance.randrange(2)}"),
            *(r.dataset(name, "s", description=str(chance.randrange(2))) for name in datasets),
            *(r.pipeline(name, r.wait(name), *map(r.lookup, chance.sample(datasets, 2))) for name in pipelines),
        ]

    project.released(*version())
    project.publish(*version())
    before, whole = project.factory.contents(), project.plan("--allow", "mass-delete").changes
    result = project.release(
        "--only", chance.choice(["pipelines/p[0-2]", "*/?[3-5]", "datasets/*"]), "--allow", "mass-delete"
    )
    after = project.factory.contents()
    touched = {key for key in before.keys() | after.keys() if before.get(key) != after.get(key)}
    assert touched == {change.split()[1].lower() for change in result.changes}
    assert sorted(result.changes + project.release("--allow", "mass-delete").changes) == whole


def test_a_resend_that_is_held_back_is_not_counted_as_a_change(project):
    service = r.linked_service("ftp", "Sftp", password=r.secure_string("swordfish"))
    project.released(service, r.pipeline("a"), r.pipeline("b"))
    project.publish(service, r.pipeline("a", r.wait(seconds=2)), r.pipeline("b", r.wait(seconds=2)))
    assert "Partial: 1 change and 1 resend held back." in project.plan("--only", "pipelines/a").json["headline"]
    assert "Partial: 1 resend held back." in project.plan("--only", "pipelines/*").json["headline"]


@pytest.mark.parametrize("folder", ["Bronze", "Bronze/Daily loads"])
def test_a_folder_without_its_at_sign_gets_the_pattern_as_a_hint(project, folder):
    project.publish(r.pipeline("a", folder={"name": folder}))
    [problem] = project.refused("--only", folder).json["problems"]
    assert problem["code"] == "bad-pattern"
    assert f"For a folder, write '@{folder}'." in problem["hint"]
    project.group(f"ignore: ['*', '!{folder}']")
    assert f"'!@{folder}'" in project.refused().json["problems"][0]["hint"]


def loading(declared, passed, caller):
    """The pipeline in Sales reads each parameter that it declares. Its caller is in no folder."""
    reads = [r.web(name, {"type": "Expression", "value": f"@pipeline().parameters.{name}"}) for name in declared]
    pipeline = r.pipeline("load", r.wait(), *reads, parameters=declared, **SALES)
    if caller == "pipelines/caller":
        call = r.activity("Run", "ExecutePipeline", pipeline=r.reference("Pipeline", "load"), parameters=passed)
        return pipeline, r.pipeline("caller", call)
    return pipeline, trigger("caller", ("load", passed))


TABLE = {"table": {"type": "string"}}
CALLERS = ["pipelines/caller", "triggers/caller"]


@pytest.mark.parametrize("declared", [TABLE, {"Table": {"type": "string", "defaultValue": "scratch"}}])
@pytest.mark.parametrize("caller", CALLERS)
def test_a_pipeline_is_not_released_without_the_change_that_passes_its_new_parameter(project, caller, declared):
    project.released(*loading({}, {}, caller))
    project.publish(*loading(declared, {"table": "orders"}, caller))
    refusal = project.refused("--only", "@Sales")
    assert refusal.codes == ["missing-argument"]
    assert f"The change to {caller} is held back" in str(refusal.json)
    assert len(project.release("--only", "@Sales", "--only", caller).changes) == 2


@pytest.mark.parametrize("caller", CALLERS)
def test_a_caller_keeps_passing_a_parameter_until_its_pipeline_no_longer_reads_it(project, caller):
    project.released(*loading(TABLE, {"table": "orders"}, caller))
    project.publish(*loading({}, {}, caller))
    assert project.refused("--except", "@Sales").codes == ["missing-argument"]
    assert project.release("--only", "@Sales").changes == ["update pipelines/load"]


def test_a_new_parameter_that_the_source_does_not_pass_either_holds_no_selection_up(project):
    project.released(*loading({}, {}, "triggers/caller"))
    project.publish(loading(TABLE, {}, "")[0], trigger("caller", "load", interval=2))
    assert project.release("--only", "@Sales").changes == ["update pipelines/load"]
