import json
import shutil
from dataclasses import replace

import pytest

from armdeploy import Project, Refused
from armdeploy.sandbox import Surprises
from tests.hotfix.team import differences, left, load, named, settings, studio_text, waits
from tests.support import resources as r
from tests.support.fixtures import echoing

LOAD = "pipelines/Load"


def test_a_hotfix_reaches_main_that_is_ahead_and_the_release_keeps_both(team):
    team.release(load())
    team.work(LOAD, waits("Second", 20))
    team.hotfix(LOAD, waits("First", 10))
    assert "activities[First].typeProperties.waitTimeInSeconds" in team.project.refused().json["problems"][0]["message"]

    before = team.contents()
    assert team.pull("--dry-run").json["headline"] == "To pull: 1 resource."
    assert team.contents() == before
    result = team.pull()

    assert team.project.writes() == []
    assert differences(result) == [("activities[First].typeProperties.waitTimeInSeconds", 1, 10)]
    assert team.changed_lines() == ['-"waitTimeInSeconds": 1', '+"waitTimeInSeconds": 10']
    assert team.project.plan().json["problems"] == []
    assert team.pull().json["verdict"] == "no-changes"
    team.release()
    assert [each["typeProperties"]["waitTimeInSeconds"] for each in team.live(LOAD)["activities"]] == [10, 20]
    assert team.status("--exit-code").json["clean"]


def test_a_conflict_is_refused_and_no_other_file_is_written(team):
    team.release(load(), r.pipeline("Other"))
    team.work(LOAD, waits("First", 20))
    team.hotfix(LOAD, waits("First", 10))
    team.hotfix("pipelines/Other", waits("Wait", 5))
    (problem,) = team.refused().json["problems"]
    assert (problem["code"], problem["file"], problem["line"]) == ("pull-conflict", "adf/pipeline/Load.json", 10)
    assert team.pull("Oth*").changes == ["update pipelines/Other"]


def test_a_merge_that_breaks_the_pipeline_is_a_conflict(team):
    team.release(load())
    team.work(LOAD, lambda body: body["activities"].pop())
    after_second = {**r.wait("Third"), "dependsOn": [{"activity": "Second", "dependencyConditions": ["Succeeded"]}]}
    team.hotfix(LOAD, lambda body: body["activities"].append(after_second))
    assert "dangling-dependency" in team.refused().json["problems"][0]["message"]


def test_uncommitted_work_is_never_touched(team):
    team.release(load(), r.pipeline("Other"))
    team.hotfix(LOAD, waits("First", 10))
    team.save(load(r.wait("Draft")), r.pipeline("Other", r.wait("Draft")))
    assert team.refused().codes == ["uncommitted"]
    team.git("add", "-A")
    assert team.refused().codes == ["uncommitted"]
    team.git("checkout", "HEAD", "--", "adf/pipeline/Load.json")
    assert team.pull().changes == ["update pipelines/Load"]
    assert named(team.file("pipelines/Other")["activities"], "Draft")


def test_a_pull_that_was_killed_between_two_files_is_finished_by_the_next(team):
    team.release(load(), r.pipeline("Other"))
    team.hotfix(LOAD, waits("First", 10))
    team.hotfix("pipelines/Other", waits("Wait", 5))
    team.pull()
    whole = team.contents()
    team.git("checkout", "--", "adf/pipeline/Other.json")
    assert team.pull().changes == ["update pipelines/Other"]
    assert team.contents() == whole


def test_a_file_that_cannot_be_written_takes_the_others_back(team):
    team.release(load())
    team.add(r.linked_service("Api"), r.dataset("Rows", "Api"))
    team.project.write("adf/dataset", "A file, where the folder should be.")
    assert team.refused("--allow", "live-value").codes == ["unwritable-file"]


@echoing
def test_each_file_keeps_its_encoding_line_endings_and_layout(team):
    body = load()["properties"] | {"description": "Größe"}
    forms = {
        "Windows": lambda content: ("\ufeff" + studio_text(content).replace("\n", "\r\n")).encode(),
        "Spaces": lambda content: (json.dumps(content, indent=4) + "\n").encode(),
        "Wide": lambda content: ("\ufeff" + studio_text(content)).encode("utf-16-be"),
        "Comment": lambda content: ("// Kept.\n" + studio_text(content)).encode(),
    }
    for name, form in forms.items():
        team.project.write(f"adf/pipeline/{name}.json", form({"name": name, "properties": body}))
    team.release()

    def change(each):
        each["activities"].insert(1, r.wait("Between"))
        waits("Second", 7)(each)

    for name in forms:
        team.hotfix(f"pipelines/{name}", change)
    team.pull()
    change(body)
    for name, form in forms.items():
        assert team.path(f"pipelines/{name}").read_bytes() == form({"name": name, "properties": body})


@echoing
def test_added_and_deleted_resources(team):
    team.release(load(), r.pipeline("Old"))
    team.add(r.pipeline("New"), r.trigger("Hourly", "New", state="Stopped"), r.pipeline("Unrelated"))
    team.project.factory.start("Hourly")
    team.project.call("DELETE", "pipelines/Old")

    result = team.pull("triggers/*", "pipelines/old")

    assert result.changes == ["create pipelines/New", "create triggers/Hourly", "delete pipelines/Old"]
    assert team.path("pipelines/New").read_text() == studio_text(
        {"name": "New", "properties": {"activities": [r.wait()]}}
    )
    assert team.file("triggers/Hourly")["runtimeState"] == "Stopped"
    assert team.pull().changes == ["create pipelines/Unrelated"]
    team.release()
    assert team.project.factory.running() == {"hourly"}
    assert team.status().json["clean"]


@pytest.mark.parametrize("main", ["changes it", "uses it", "deletes the changed one"])
def test_a_deletion_conflicts_with_later_work(team, main):
    team.release(load(), r.pipeline("Old"))
    if main == "deletes the changed one":
        team.path("pipelines/Old").unlink()
        team.commit()
        team.hotfix("pipelines/Old", waits("Wait", 3))
    else:
        team.save(r.pipeline("Old", r.wait(seconds=2)) if main == "changes it" else load(r.call("Old")))
        team.commit()
        team.project.call("DELETE", "pipelines/Old")
    assert team.refused().codes == ["pull-conflict"]


def test_generated_and_ignored_resources_stay_out(team):
    team.project.write("tables/a.yml", "seconds: 1")
    generated = {"name": "Made", "properties": {"activities": [r.wait(seconds="N")]}}
    team.project.write("made.j2", json.dumps(generated).replace('"N"', "{{ seconds }}"))
    team.project.group("generate: [{template: made.j2, each: tables/*.yml, type: pipelines}]\nignore: [pipelines/App*]")
    team.release(load())
    team.hotfix("pipelines/Made", waits("Wait", 9))
    team.add(r.pipeline("App job"))
    assert "generated from tables/a.yml" in team.refused().json["problems"][0]["message"]
    assert "`ignore`" in team.refused("pipelines/App*").json["problems"][0]["message"]
    assert team.refused("pipelines/Lod").codes == ["bad-pattern"]

    # Made by hand, beside another change. The base now needs the generator's files as they were.
    team.project.write("tables/a.yml", "seconds: 9")
    team.project.write(
        "made.j2", (team.root / "made.j2").read_text().replace('"activities"', '"concurrency": 2, "activities"')
    )
    team.commit()
    assert team.project.plan().changes == ["update pipelines/Made"]


def test_azures_spelling_does_not_reach_the_files(team):
    surprises = replace(Surprises(), added_fields=True, respelt_values=True, dates_shortened=True)
    team.project.sandbox.settings = replace(team.project.sandbox.settings, surprises=surprises)
    policy = {"retry": 0, "secureInput": False}
    call = r.web("Call", "https://example.com") | {"policy": policy}
    team.release(load(call), r.trigger("Hourly", "Load", state="Stopped", start="2024-01-01T00:00:00.000Z"))
    team.work(LOAD, lambda body: body.update(description="Later"))

    def change(body):
        named(body["activities"], "Call")["policy"]["retry"] = 3
        body["activities"][1] = r.wait("Other", 5) | {"description": "New"}

    team.hotfix(LOAD, change)
    team.hotfix("triggers/Hourly", lambda body: body["typeProperties"]["recurrence"].update(interval=2))
    team.pull()

    expected = load(call | {"policy": policy | {"retry": 3}})["properties"] | {"description": "Later"}
    change(expected)
    assert json.dumps(team.file(LOAD), sort_keys=True) == json.dumps(expected, sort_keys=True)
    assert team.changed_lines()[-2:] == ['-"interval": 1,', '+"interval": 2,']
    assert team.project.plan().json["problems"] == []


def test_the_base_is_found_behind_a_rollback_without_its_commit(team):
    team.release(load())
    team.work(LOAD, waits("First", 2))
    team.project.release()
    team.project.rollback()
    shutil.rmtree(team.root / ".git")
    team.hotfix(LOAD, waits("First", 10))
    assert differences(team.status()) == [("activities[First].typeProperties.waitTimeInSeconds", 1, 10)]


def test_the_base_is_found_although_the_release_had_a_value_of_set(team):
    team.project.group("""
        variables: {n: "1"}
        patches: [{resource: pipelines/Load, path: description, value: run $(n), add: true}]
    """)
    team.release(load(), flags=["--set", "n=2"])
    team.work(LOAD, waits("Second", 20))
    team.hotfix(LOAD, waits("First", 10))
    team.pull()
    assert team.changed_lines() == ['-"waitTimeInSeconds": 1', '+"waitTimeInSeconds": 10']


@echoing
def test_an_unknown_base_is_never_guessed(team):
    team.release(load())
    team.work(LOAD, waits("First", 2))
    shutil.rmtree(team.root / ".git")
    team.hotfix(LOAD, waits("First", 10))

    status = team.status()
    assert (status.changes, differences(status)) == (["update pipelines/Load"], [])
    assert "is not known" in status.json["notes"][0]
    assert team.refused().codes == ["unknown-base"]
    assert "is not known" in team.project.refused().json["problems"][0]["message"]
    team.pull("--allow", "unknown-base:Load")
    assert settings(team.file(LOAD), "First") == {"waitTimeInSeconds": 10}
    assert team.project.plan().changes == []


def test_the_release_may_come_from_the_publish_branch(team):
    team.save(load())
    team.commit()
    team.git("checkout", "-q", "--orphan", "adf_publish")
    team.project.run("export", "--source", "adf", "--out", "adf-dev")
    shutil.rmtree(team.root / "adf")
    team.commit()
    team.git("checkout", "-q", "main")
    common = team.root / "variable_groups/common.yml"
    common.write_text(common.read_text().replace("source: adf", "source: adf_publish"))
    team.release()
    team.work(LOAD, waits("Second", 20))
    team.hotfix(LOAD, waits("First", 10))
    assert left(team.pull()) == []
    assert team.project.plan("--source", "adf").json["problems"] == []


def test_what_pull_cannot_work_with(team):
    team.save(load())
    assert team.refused().codes == ["no-record"]
    team.release()
    assert team.pull().json["headline"] == "Nothing to pull."
    for folder in ("variable_groups", "missing"):
        assert team.project.run("pull", "prod", "--out", folder, "--format", "json", code=3).codes == ["no-git-files"]


@echoing
def test_the_python_api(team):
    team.release(load())
    team.hotfix(LOAD, waits("First", 10))
    project = Project(team.root, environ=team.project.env)
    assert [one.new for each in project.hotfixes("prod").changes for one in each.differences] == [10]
    with pytest.raises(Refused):
        project.pull("prod", "datasets/*", out=team.root / "adf")
    pulled = project.pull("prod", "pipelines/*", out=team.root / "adf")
    assert (pulled.files, pulled.left) == ([team.path(LOAD)], [])
    assert project.plan("prod").changes == []


def test_the_base_of_what_a_selection_held_back_is_an_older_commit(team):
    team.release(load(), r.pipeline("Other"))
    team.work(LOAD, lambda body: [waits(name, 2)(body) for name in ("First", "Second")])
    team.work("pipelines/Other", waits("Wait", 2))
    team.project.release("--only", "pipelines/Other")
    team.hotfix(LOAD, waits("First", 10))
    assert differences(team.status()) == [("activities[First].typeProperties.waitTimeInSeconds", 1, 10)]


def test_a_release_that_keeps_the_hotfix_passes_again_after_a_rollback(team):
    team.release(load())
    team.work(LOAD, waits("Second", 20))
    team.hotfix(LOAD, waits("First", 10))
    team.pull()
    team.release()
    team.project.rollback()
    assert team.project.plan().changes == ["update pipelines/Load"]
    team.work(LOAD, waits("First", 1))
    assert team.project.refused().codes == ["drift"]


def test_a_hotfix_that_a_release_left_in_place_is_still_pulled(team):
    team.release(load(), r.pipeline("Other"))
    team.add(r.pipeline("New"))
    team.work("pipelines/Other", waits("Wait", 3))
    team.project.release("--no-delete")
    assert "pipelines/New" in team.status().json["notes"][0]
    assert team.pull().changes == ["create pipelines/New"]
    team.release()
    assert (team.status().json["notes"], team.pull().changes) == ([], [])


def test_an_empty_list_in_the_users_own_json_is_a_hotfix(team):
    team.release(load(r.web("Call", "https://example.com", body={"ids": [], "rows": [{"id": 1}]})))
    fixed = {"rows": [{"id": 1, "tags": []}], "filter": {}}
    team.hotfix("pipelines/Load", lambda body: settings(body, "Call").update(body=fixed))
    assert team.project.refused().codes == ["drift"]
    team.pull()
    assert settings(team.file("pipelines/Load"), "Call")["body"] == fixed
    team.project.plan()
