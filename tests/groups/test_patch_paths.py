"""Patterns and references in a patch's path, and `once`."""

import time
from datetime import datetime

import pytest

from armdeploy.actions.context import Callbacks, Context
from armdeploy.actions.release import release
from armdeploy.config.group import Flags
from tests.groups.helpers import only_problem, rendered
from tests.support import resources as r

START = "patches: {resource: triggers/Hourly, path: typeProperties.startTime, value: $(NOW), once: true}"


def patch(project, path, rest="value: 3", resource="pipelines/*"):
    project.group(f'patches: {{resource: "{resource}", path: "{path}", {rest}}}')


def seconds(value):
    if isinstance(value, list):
        return {name: number for each in value for name, number in seconds(each).items()}
    if isinstance(value, dict) and value.get("type") == "Wait":
        return {value["name"]: value["typeProperties"]["waitTimeInSeconds"]}
    return seconds(list(value.values())) if isinstance(value, dict) else {}


def nested():
    switch = r.activity("Switch", "Switch", cases=[{"value": "a", "activities": [r.wait("Call c"), r.wait("Other")]}])
    loop = r.activity("Loop", "ForEach", activities=[r.wait("call b"), switch])
    return r.pipeline("p", r.wait("Call a"), loop)


@pytest.mark.parametrize(
    ("name", "changed"), [("Call*", {"Call a", "call b", "Call c"}), ("Other", {"Other"}), ("Call a", {"Call a"})]
)
def test_activities_are_found_inside_containers(project, name, changed):
    project.publish(nested())
    patch(project, f"activities[{name}].typeProperties.waitTimeInSeconds")
    assert {name for name, number in seconds(rendered(project)).items() if number == 3} == changed


def test_a_name_that_looks_like_a_pattern_means_only_itself(project):
    project.publish(r.pipeline("p", r.wait("Call*"), r.wait("Call b")))
    patch(project, "activities[Call*].typeProperties.waitTimeInSeconds")
    assert seconds(rendered(project)) == {"Call*": 3, "Call b": 1}


def test_a_pattern_that_matches_nothing_is_stale(project):
    project.publish(nested())
    patch(project, "activities[Copy*].typeProperties.waitTimeInSeconds")
    assert only_problem(project)["code"] == "stale-override"


def publish_trigger(project, *pipelines):
    runs = [{"pipelineReference": r.reference("Pipeline", name), "parameters": {"db": name}} for name in pipelines]
    declared = {"db": {"type": "string"}}
    targets = (r.pipeline(name, parameters=declared) for name in pipelines)
    project.publish(*targets, r.trigger("t", None, "Stopped", pipelines=runs))


def arguments(body):
    return [each["parameters"]["db"] for each in body["pipelines"]]


def test_items_are_named_by_their_reference(project):
    publish_trigger(project, "Load Sales", "Load Stock", "Other")
    patch(project, "pipelines[load stock].parameters.db", "value: prod", "triggers/t")
    assert arguments(rendered(project)["triggers/t"]) == ["Load Sales", "prod", "Other"]
    patch(project, "pipelines[Load*]", "remove: true", "triggers/t")
    assert arguments(rendered(project)["triggers/t"]) == ["Other"]


def live(project, name):
    return project.call("GET", f"triggers/{name}").json()["properties"]


def test_once_follows_an_item_that_has_moved(project):
    publish_trigger(project, "a", "b")
    patch(project, "pipelines[b].parameters.db", "value: first, once: true", "triggers/t")
    project.release()
    publish_trigger(project, "b", "a")
    patch(project, "pipelines[b].parameters.db", "value: second, once: true", "triggers/t")
    project.release()
    assert arguments(live(project, "t")) == ["first", "a"]


def publish_window(project, **settings):
    project.publish(r.pipeline("p"), r.window("Hourly", "p", start="2020-01-01T00:00:00Z", **settings))


def test_a_window_starts_at_the_release_of_a_saved_plan_and_keeps_that_time(project):
    publish_window(project)
    project.group(START)
    assert rendered(project)["triggers/Hourly"]["typeProperties"]["startTime"] == "$(NOW)"
    project.run("plan", "prod", "--out", "plan.json")
    planned = time.time()
    time.sleep(1.1)
    project.release("--plan", "plan.json")
    start = live(project, "Hourly")["typeProperties"]["startTime"]
    assert planned < datetime.fromisoformat(start).timestamp() <= time.time()
    assert project.plan().changes == []
    publish_window(project, maxConcurrency=5)
    assert project.release().changes == ["update triggers/Hourly"]
    project.rollback()
    assert live(project, "Hourly")["typeProperties"]["startTime"] == start
    project.run("status", "prod")


def test_the_time_at_the_prompt_does_not_make_the_plan_stale(project):
    publish_window(project)
    project.group(START)
    callbacks = Callbacks(confirm=lambda _: time.sleep(1.1) or True)
    with Context("release", project.root / "variable_groups", Flags(), project.env, callbacks=callbacks) as context:
        release(context, "prod")
    assert live(project, "Hourly")["runtimeState"] == "Started"


def test_a_value_that_someone_changed_in_the_factory_stays(project):
    project.publish(r.pipeline("p", concurrency=1), r.global_parameters(since="dev"))
    project.group("""
        patches:
          - {resource: pipelines/p, path: concurrency, value: 2, once: true}
          - {resource: globalParameters/default, path: since.value, value: $(NOW), once: true}
    """)
    project.release()
    project.put("pipelines", "p", r.pipeline("p", concurrency=9))
    assert project.release().changes == []
    project.publish(r.pipeline("p", r.wait(seconds=5), concurrency=1), r.global_parameters(since="dev"))
    assert project.release("--allow", "drift").changes == ["update pipelines/p"]
    assert project.call("GET", "pipelines/p").json()["properties"]["concurrency"] == 9


def test_a_schedule_in_another_time_zone_gets_no_z(project):
    schedule = r.trigger("Hourly", "p")
    schedule["properties"]["typeProperties"]["recurrence"]["timeZone"] = "Pacific Standard Time"
    project.publish(r.pipeline("p"), schedule)
    project.group(START.replace("startTime", "recurrence.startTime"))
    assert project.release().json["advice"] == []
    assert not live(project, "Hourly")["typeProperties"]["recurrence"]["startTime"].endswith("Z")


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("value: $(NOW)", "once: true"),
        ("remove: true, once: true", "`once`"),
        ("value: $(DB_PASSWORD), once: true", "sets a secret"),
    ],
)
def test_what_cannot_stay_is_refused(project, rest, words):
    project.publish(r.pipeline("p", description="x"))
    patch(project, "description", rest)
    assert words in only_problem(project)["message"]


def test_a_match_in_one_resource_hides_none_in_another(project):
    project.publish(r.pipeline("new", r.wait("other")), nested())
    patch(project, "activities[Other].typeProperties.waitTimeInSeconds")
    assert {name for name, number in seconds(rendered(project)).items() if number == 3} == {"other", "Other"}


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("activities[Call*].policy.retry", "activities[Call*].policy is missing"),
        ("activities[Copy*].policy.retry", "Nothing matches activities[Copy*]."),
    ],
)
def test_a_patch_that_cannot_add_names_the_missing_step(project, path, words):
    project.publish(nested())
    patch(project, path, "value: 3, add: true")
    hint = only_problem(project)["hint"]
    assert words in hint
    assert "give it `add: true`" not in hint


def skips(project):
    return [note for note in project.plan().json["notes"] if "skips" in note]


def test_a_patch_that_adds_names_the_matches_that_lack_the_parent(project):
    def call(name, **more):
        return {**r.web(name, "https://example.com/"), **more}

    loop = r.activity("Loop", "Until", expression={"type": "Expression", "value": "@true"}, activities=[call("Call b")])
    project.publish(r.pipeline("p", call("Call a", policy={}), loop), r.pipeline("other", r.wait("Pause")))
    patch(project, "activities[Call*].policy.retry", "value: 3, add: true")
    (note,) = skips(project)
    assert "skips pipelines/p at activities[Loop].typeProperties.activities[Call b], for lack of `policy`" in note
    assert rendered(project)["pipelines/p"]["activities"][0]["policy"] == {"retry": 3}
    patch(project, "activities[Call a].policy.retry", "value: 3, add: true")
    assert skips(project) == []
    patch(project, "activities[Call*].policy.retry", "value: 3, add: true", "pipelines/p")
    assert skips(project) == [note]


@pytest.mark.parametrize("path", ["folder.name", "properties.folder.name"])
def test_a_patch_that_adds_names_the_resources_that_lack_the_parent(project, path):
    with_folder = r.resource("pipelines", "a", {"activities": [], "folder": {"name": "x"}})
    project.publish(with_folder, r.pipeline("b"), r.pipeline("c"))
    entry = f"patches: {{resource: pipelines/*, path: {path}, value: y, add: true}}"
    project.group(f"{entry}\nignore: pipelines/c")
    (note,) = skips(project)
    assert "skips pipelines/b, for lack of" in note
    project.group(entry.replace(", add: true", ""))
    assert skips(project) == []
