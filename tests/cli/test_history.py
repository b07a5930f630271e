"""The numbered releases in the deployment history, and going back to any of them."""

import random
import shutil
import subprocess
from dataclasses import replace

import pytest

from armdeploy import Project as Api
from armdeploy.sandbox import DROP, Behaviour, Hold, Reply
from tests.support import resources as r
from tests.support.project import DEPLOYMENTS, FACTORY, GROUP, GROUP_PATH, SUBSCRIPTION

PIPELINE_RUN = {
    "SYSTEM_JOBID": "job",
    "BUILD_BUILDID": "101",
    "BUILD_DEFINITIONNAME": "Release sales",
    "BUILD_REQUESTEDFOR": "Requester",
    "SYSTEM_COLLECTIONURI": "https://devops.example.com/org/",
    "SYSTEM_TEAMPROJECT": "Data & more",
}


def version(n):
    return [r.pipeline("p", r.wait(seconds=n)), r.pipeline(f"only {n}"), r.trigger("t", "p", interval=n)]


def release(project, *versions):
    """Returns the factory after each."""
    states = []
    for n in versions:
        project.released(*version(n))
        states.append(project.factory.contents())
    return states


def move_to_an_empty_machine(project):
    for folder in (".armdeploy", "publish"):
        shutil.rmtree(project.root / folder, ignore_errors=True)


def outcomes(project):
    return [(each["number"], each["action"], each["outcome"]) for each in project.history()]


def fail_a_release(project, n):
    project.publish(*version(n))
    project.sandbox.on_write = lambda key, body: Reply.error(400, "No", "No") if key == "triggers/t" else None
    project.release(code=1)
    project.sandbox.on_write = None


def git(project, *arguments):
    command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments]
    return subprocess.run(command, cwd=project.root, check=True, capture_output=True, text=True).stdout.strip()


def commit(project, n, subject):
    project.publish(*version(n))
    git(project, "add", "-A")
    git(project, "commit", "-m", subject)
    return git(project, "rev-parse", "HEAD")


def test_history_says_who_released_what(project):
    git(project, "init", "-b", "main")
    first = commit(project, 1, "First")
    report = project.release(env=PIPELINE_RUN).json
    project.release()
    project.put("pipelines", "p", r.pipeline("p", r.wait(seconds=9)))
    project.group("# edited")
    project.release("--allow", "drift")
    fail_a_release(project, 3)
    project.rollback("--to", "1", "--allow", "drift")
    move_to_an_empty_machine(project)
    assert outcomes(project) == [
        (4, "rollback", "done"),
        (3, "release", "undone"),
        (2, "release", "done"),
        (1, "release", "done"),
    ]
    *_, second, oldest = project.history()
    assert report["run"].items() <= oldest.items()
    assert (oldest["commit"], oldest["groups_commit"], oldest["person"]) == (first, first, "Requester")
    assert oldest["url"] == "https://devops.example.com/org/Data%20%26%20more/_build/results?buildId=101"
    assert (second["allowed"], second["groups_commit"]) == (["drift:pipelines/p"], f"{first}-dirty")
    text = project.run("history", "prod").out
    assert all(words in text for words in ("Requester (Release sales, run 101", "rollback to 1", first[:10]))
    assert [each.number for each in Api(project.root, environ=project.env).history("prod").releases] == [4, 3, 2, 1]


def test_a_plan_shows_the_deployed_commit_and_those_since_and_refuses_to_lose_any(project):
    git(project, "init", "-b", "main")
    base, deployed = commit(project, 1, "Base"), commit(project, 2, "Deployed")
    project.release()
    commit(project, 3, "Newer")
    report = project.plan().json
    assert report["deployed"]["commit"] == deployed
    assert [each.split()[1] for each in report["commits"]["names"]] == ["Newer"]
    git(project, "checkout", "-b", "other", base)
    commit(project, 4, "Later, on another branch")
    [problem] = project.refused().json["problems"]
    assert (problem["code"], f"{deployed[:10]} Deployed" in problem["message"]) == ("older-source", True)


def test_a_descendant_is_not_older_whatever_its_date(project, monkeypatch):
    git(project, "init", "-b", "main")
    commit(project, 1, "First")
    project.release()
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2001-01-01T00:00:00Z")
    commit(project, 2, "From a machine with a wrong clock")
    project.release()
    assert "pipelines/only 2" in project.factory.contents()


def test_rollback_goes_to_any_release_and_forward_again_from_any_machine(either_way):
    states = release(either_way, 1, 2, 3, 4)
    move_to_an_empty_machine(either_way)
    for to in (2, 4, 1, 5, 3):
        report = either_way.rollback("--to", to).json
        states.append(either_way.factory.contents())
        assert (states[-1], either_way.factory.running()) == (states[to - 1], {"t"})
        assert f"back to release {to}" in report["headline"]
        either_way.run("status", "prod", "--exit-code")
    assert either_way.rollback("--to", 99, code=3).codes == ["rollback-target"]
    either_way.rollback("--to", 0)
    assert either_way.factory.contents() == {}


@pytest.mark.parametrize("later", ["resend", "undone failure", "failed stop"])
def test_rollback_does_not_guess_after_a_later_release_that_left_no_change(project, later):
    secret = r.linked_service("s", "Sftp", password=r.secure_string("a-secret"))
    for n in (1, 2):
        before = project.factory.contents()
        project.released(*version(n), secret)
    if later == "failed stop":
        project.sandbox.before = lambda request: Reply.error(400, "No", "No") if "/stop" in request.path else None
    project.release() if later == "resend" else fail_a_release(project, 3)
    project.sandbox.before = None
    assert "--to 1" in project.rollback(code=3).err
    assert project.rollback("--to", 1).json["undoes"] == [2]
    assert project.factory.contents() == before


def test_a_rollback_names_its_releases_as_a_sentence_would(project):
    secret = r.linked_service("s", "Sftp", password=r.secure_string("a-secret"))
    for n in range(1, 8):
        project.released(*version(n), secret)
    for to, words in {
        6: "release 7",
        5: "releases 6 and 7",
        4: "releases 5, 6 and 7",
        1: "releases 2, 3, 4, 5, 6 and 1 more",
    }.items():
        report = project.rollback("--to", to, "--dry-run").json
        assert report["headline"].endswith(f"and undoes {words}.")
        assert any(f"the secrets that {words} resent" in note for note in report["notes"])


def test_a_rollback_names_a_release_that_an_earlier_rollback_brought_back(project):
    release(project, 1, 2, 3)
    project.rollback("--to", 2)
    project.rollback("--to", 3)
    assert project.rollback("--to", 1, "--dry-run").json["undoes"] == [2, 3]


def test_a_plan_that_brings_back_what_a_rollback_removed_says_so(project):
    release(project, 1, 2)
    assert "undoes release 2" in project.rollback().json["headline"]
    assert "brings back 4 changes that a rollback removed" in project.plan().json["headline"]
    project.publish(*version(1), r.pipeline("other"))
    assert "rollback" not in project.plan().json["headline"]


def test_twenty_releases_are_kept_and_runs_that_change_nothing_push_none_out(project):
    secret = r.linked_service("s", "Sftp", password=r.secure_string("a-secret"))
    for n in range(1, 59):
        project.released(r.pipeline("p", r.wait(seconds=n)), secret)
    for _ in range(3):
        project.release()
    project.sandbox.settings = replace(project.sandbox.settings, page_size=100)
    assert len(project.stored()) <= 60
    move_to_an_empty_machine(project)
    assert "as far as 38" in project.rollback("--to", 37, code=3).err
    project.rollback("--to", 38)
    assert project.factory.contents()["pipelines/p"] == r.pipeline("p", r.wait(seconds=38))["properties"]


@pytest.mark.parametrize("fault", ["missing", "damaged"])
def test_a_lost_entry_is_named_and_blocks_only_going_past_it(project, fault):
    states = release(project, 1, 2, 3)
    move_to_an_empty_machine(project)
    project.prune("-h01")
    if fault == "damaged":
        body = {"properties": {"mode": "Incremental", "template": r.template([]) | {"variables": {}}}}
        project.call("PUT", f"{DEPLOYMENTS}/armdeploy-adf-prod-h01", body, under=GROUP_PATH)
    assert [fault in (each["fault"] or "") for each in project.history()] == [False, True, False]
    assert f"release 2 is {fault}" in project.rollback("--to", 1, code=3).err
    project.rollback("--to", 2)
    assert project.factory.contents() == states[1]


@pytest.mark.parametrize("lost", ["-record", "-copy"])
def test_either_copy_of_the_record_is_enough(project, lost):
    release(project, 1)
    project.prune(lost)
    project.put("pipelines", "p", r.pipeline("p", r.wait(seconds=9)))
    assert project.refused().codes == ["drift"]


@pytest.mark.parametrize("trace", ["in Azure", "on this machine"])
def test_a_lost_record_is_refused_while_a_trace_is_left(project, trace):
    states = release(project, 1, 2)
    if trace == "in Azure":
        shutil.rmtree(project.root / ".armdeploy")
    project.prune(*["-record", "-copy"] * (trace == "in Azure"))
    project.publish(*version(3))
    assert project.refused().codes == ["lost-record"]
    project.release("--allow", "lost-record", "--allow", "running-trigger")
    project.run("status", "prod", "--exit-code")
    earlier = "unknown" if trace == "in Azure" else "done"
    assert outcomes(project) == [(3, "release", "done"), (2, "release", earlier), (1, "release", earlier)]
    project.rollback("--to", 1)
    assert project.factory.contents() == states[0]


@pytest.mark.parametrize("has_hotfix", [False, True])
def test_a_backup_works_without_the_record_if_the_factory_is_as_that_release_left_it(project, has_hotfix):
    [before] = release(project, 1)
    project.publish(*version(2))
    backup = project.release().json["backup"]
    project.prune()
    if has_hotfix:
        project.put("pipelines", "p", r.pipeline("p", r.wait(seconds=9)))
        assert project.rollback("--backup", backup, code=3).codes == ["lost-record"]
    project.rollback("--backup", backup, *["--allow", "lost-record"] * has_hotfix)
    assert (project.factory.contents(), project.factory.running()) == (before, {"t"})


def test_a_full_history_is_reported_and_blocks_nothing(project):
    [before] = release(project, 1)
    project.prune("-copy")
    project.sandbox.lock_deletes(SUBSCRIPTION, GROUP)
    project.sandbox.fill_history(SUBSCRIPTION, GROUP, 800)
    project.release()
    project.publish(*version(1), r.pipeline("new"))
    assert "history is full" in str(project.release().json["notes"])
    project.sandbox.unlock_deletes(SUBSCRIPTION, GROUP)
    project.rollback()
    assert project.factory.contents() == before


def test_a_release_of_5000_resources_fits_under_64_kb(project):
    rng = random.Random(1)

    def pipelines():
        # The record has all of them. The backup needs several parts for the few that change.
        edited = [r.pipeline(name, description=rng.randbytes(5000).hex()) for name in names[:200]]
        return [*edited, *map(r.pipeline, names[200:])]

    names = [rng.randbytes(12).hex() for _ in range(5000)]
    project.sandbox.settings = replace(project.sandbox.settings, behaviour=Behaviour(parameters_limited_to_64_kb=True))
    project.released(*pipelines())
    before = project.factory.contents()
    project.released(*pipelines())
    assert "armdeploy-adf-prod-h02" in project.stored()
    move_to_an_empty_machine(project)
    project.rollback()
    assert project.factory.contents() == before


def test_a_rollback_does_not_pretend_to_rebuild_a_lost_factory(project):
    states = release(project, 1, 2)
    project.sandbox.remove_factory(SUBSCRIPTION, GROUP, FACTORY)
    project.factory = project.sandbox.add_factory(SUBSCRIPTION, GROUP, FACTORY)
    assert project.rollback("--to", 2, code=3).codes == ["partial-rollback"]
    project.release()
    project.rollback("--to", 1)
    assert (project.factory.contents(), project.factory.running()) == (states[0], {"t"})


@pytest.mark.parametrize(("seconds", "code"), [(1, 0), (2, 3)])
def test_a_rollback_over_a_resource_that_was_deleted_by_hand_and_made_again(project, seconds, code):
    project.released(r.pipeline("p"), r.pipeline("q"))
    project.factory.delete("pipelines", "p")
    project.released(r.pipeline("p", r.wait(seconds=seconds)), r.pipeline("q", description="2"))
    project.rollback(code=code)
    assert "pipelines/p" in project.factory.contents()


def test_a_rollback_names_what_it_leaves_and_status_still_shows_it(project):
    project.released(*version(1), r.pipeline("other"), r.pipeline("gone"))
    project.released(*version(2), r.pipeline("other"), r.pipeline("gone"))
    project.put("pipelines", "other", r.pipeline("other", description="by hand"))
    project.factory.delete("pipelines", "gone")
    project.group("ignore: [pipelines/p]")
    notes = str(project.rollback().json["notes"])
    assert "not rolled back: pipelines/p" in notes
    for text in (notes, project.run("status", "prod", "--exit-code", code=4).out):
        assert all(label in text for label in ("pipelines/other", "pipelines/gone"))


@pytest.mark.parametrize("fails", [False, True])
def test_every_unanswered_write_of_a_release_may_land_after_the_next_release(project, fails):
    """The copies of the result, and the backup. The lock's own two writes get their answers."""
    release(project, 1)
    holds, seen = {}, []

    def hold(request):
        name = request.path.rpartition("-")[2]
        seen.append(name) if request.method == "PUT" else None
        is_late = request.method == "PUT" and (name == "h01" or (name in ("record", "copy") and seen.count(name) > 1))
        return holds.setdefault(name, Hold(DROP)) if is_late else None

    project.sandbox.before = hold
    fail_a_release(project, 2) if fails else release(project, 2)
    project.sandbox.before = None
    before = project.factory.contents()
    release(project, 3)
    assert len([each.land() for each in holds.values()]) >= 2
    move_to_an_empty_machine(project)
    assert project.rollback().json["undoes"] == [3]
    assert project.factory.contents() == before


def test_commits_of_git_mode_files_are_not_compared_with_those_of_a_publish(project):
    git(project, "init", "-b", "main")
    project.write("factory/pipeline/p.json", {"name": "p", "properties": r.pipeline("p")["properties"]})
    git(project, "add", "factory")
    git(project, "commit", "-m", "Files")
    commit(project, 1, "Publish")
    project.release()
    assert project.release("--source", "factory").json["commits"] is None
