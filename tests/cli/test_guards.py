"""Each guard refuses before the first write, and only its own allowance lifts it."""

import os
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from armdeploy.checks.registry import ALLOWABLE
from tests.support import resources as r
from tests.support.project import FACTORY, GROUP, SUBSCRIPTION


def lifted_only_by(project, code, pattern=None):
    others = [word for other in ALLOWABLE if other != code for word in ("--allow", other)]
    result = project.refused(*others)
    assert result.codes == project.plan(*others, code=3).codes == [code]
    assert project.refused(*others, "--allow", f"{code}:pipelines/nothing").codes == [code]
    project.release(*others, "--allow", f"{code}:{pattern}" if pattern else code)
    return result


def pipelines(count):
    return [r.pipeline(f"p{n}") for n in range(count)]


@pytest.mark.parametrize(
    ("before", "after", "refused"),
    [(5, 2, False), (16, 12, False), (15, 11, True), (250, 200, False), (250, 199, True), (1, 0, True)],
)
def test_mass_delete(project, before, after, refused):
    project.released(*pipelines(before))
    project.publish(*pipelines(after))
    lifted_only_by(project, "mass-delete") if refused else project.release()
    assert len(project.factory.contents()) == after


def test_a_broken_export_neither_empties_the_factory_nor_stops_its_triggers(project):
    project.released(r.pipeline("p"), r.trigger("t", "p"))
    project.publish(r.global_parameters())
    assert project.refused().codes == ["mass-delete"]
    project.release("--no-delete")
    assert project.factory.running() == {"t"}


def test_dropped_global_parameters_count_towards_mass_delete(project):
    project.released(r.pipeline("p"), r.global_parameters(a="", b="", c="", d="", e=""))
    project.publish(r.pipeline("p"), r.global_parameters(a=""))
    lifted_only_by(project, "mass-delete", "globalParameters/*")


@pytest.mark.parametrize("has_record", [True, False])
def test_running_trigger(project, has_record):
    project.publish(r.pipeline("p"))
    project.release() if has_record else project.put("pipelines", "p", r.pipeline("p"))
    project.put("triggers", "app", r.trigger("app", "p"), start=True)
    project.release("--no-delete")
    lifted_only_by(project, "running-trigger", "triggers/app")
    assert "triggers/app" not in project.factory.contents()


@pytest.mark.parametrize("name", ["p0", "added"])
def test_drift(project, name):
    project.released(*pipelines(2))
    project.put("pipelines", name, r.pipeline(name, r.wait(seconds=9)))
    assert f"pipelines/{name}" in project.run("status", "prod", "--exit-code", code=4).out
    lifted_only_by(project, "drift", f"pipelines/{name}")
    project.run("status", "prod", "--exit-code")


def test_a_release_that_leaves_a_hotfix_alone_does_not_make_it_ours(project):
    project.released(r.pipeline("p"))
    project.put("pipelines", "hotfix", r.pipeline("hotfix"))
    project.release("--no-delete")
    project.run("status", "prod", "--exit-code")
    assert project.refused().codes == ["drift"]


def test_a_hotfix_that_dev_has_caught_up_with_is_no_drift(project):
    project.released(r.pipeline("p"), r.global_parameters(a="1"))
    for kind, name, fix in (
        ("pipelines", "p", r.pipeline("p", r.wait(seconds=2))),
        ("globalParameters", "default", r.global_parameters(a="2")),
    ):
        project.put(kind, name, fix)
    project.released(r.pipeline("p", r.wait(seconds=2)), r.global_parameters(a="2"))
    project.released(r.pipeline("p", r.wait(seconds=3)), r.global_parameters(a="3"))
    project.run("status", "prod", "--exit-code")


def test_global_parameters_drift_key_by_key(project):
    project.released(r.global_parameters(a="1", b="1"))
    project.put("globalParameters", "default", r.global_parameters(a="1", b="hotfix"))
    project.publish(r.global_parameters(a="2", b="1"))
    assert "globalParameters/b" in lifted_only_by(project, "drift", "globalParameters/b").text


def test_without_a_record_the_plan_says_so(project):
    project.publish(r.pipeline("p"))
    assert "cannot tell hotfixes from changes" in project.run("plan", "prod").out
    project.run("status", "prod", "--exit-code", code=4)


def test_older_source(project):
    def git(*arguments, date="2024-01-01T00:00:00Z"):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(
            ["git", *identity, *arguments],
            cwd=project.root,
            env={**os.environ, "GIT_COMMITTER_DATE": date},
            check=True,
            capture_output=True,
        )

    git("init", "-b", "adf_publish")
    for day in (1, 2):
        project.publish(r.pipeline("p", r.wait(seconds=day)))
        git("add", "publish")
        git("commit", "-m", "publish", date=f"2024-01-0{day}T00:00:00Z")
    commit = project.release("--source", "adf_publish").json["source"]["commit"]
    assert commit[:10] in project.run("status", "prod").out
    project.group("source: adf_publish~1")
    lifted_only_by(project, "older-source")


def test_backfill_gives_the_count(project):
    start = (datetime.now(UTC) - timedelta(days=60, minutes=5)).isoformat()
    recent = (datetime.now(UTC) - timedelta(hours=24, minutes=5)).isoformat()
    project.publish(r.pipeline("p"), r.window("History", "p", start=start), r.window("Recent", "p", start=recent))
    assert "1440" in lifted_only_by(project, "backfill", "triggers/History*").text
    project.publish(
        r.pipeline("p"), r.window("History", "p", start=start, maxConcurrency=2), r.window("Recent", "p", start=recent)
    )
    project.release()


def test_git_factory(project):
    project.sandbox.remove_factory(SUBSCRIPTION, GROUP, FACTORY)
    project.factory = project.sandbox.add_factory(SUBSCRIPTION, GROUP, FACTORY, git=True)
    project.publish(r.pipeline("p"))
    lifted_only_by(project, "git-factory")
    project.group("allow: [git-factory]")
    project.release()


@pytest.mark.parametrize("allow", ["drift", "mass-delete:*", "older-source:*", "takeover:*", "'drift:'"])
def test_a_file_cannot_switch_a_guard_off_for_good(project, allow):
    project.publish(r.pipeline("p"))
    project.group(f"allow: [{allow}]")
    assert project.refused().codes == ["bad-allow"]


def test_an_empty_pattern_is_an_error(project):
    project.publish(r.pipeline("p"))
    project.group("ignore: ['']")
    assert project.refused().codes == ["bad-pattern"]


LINKED = r.runtime("shared", linkedInfo={"resourceId": "/x", "authorizationType": "Rbac"})
P = r.pipeline("p")
UNMENDABLE = {
    "start moves": ("tumbling-window", [P, r.window("w", "p")], [P, r.window("w", "p", start="2101-01-01T00:00:00Z")]),
    "interval moves": ("tumbling-window", [P, r.window("w", "p")], [P, r.window("w", "p", interval=2)]),
    "linked to own": ("runtime-kind", [LINKED], [r.runtime("shared")]),
    "own to managed": ("runtime-kind", [r.runtime("own")], [r.runtime("own", "Managed")]),
    "endpoint renamed": ("private-endpoint", [r.network(), r.endpoint("a")], [r.network(), r.endpoint("b")]),
    "endpoint edited": (
        "private-endpoint",
        [r.network(), r.endpoint("a")],
        [r.network(), r.endpoint("a", group="dfs")],
    ),
    "reference to nothing": ("missing-reference", [P], [r.pipeline("p", r.call("gone"))]),
    "over a megabyte": ("too-large", [P], [r.pipeline("p", description="x" * 1_100_000)]),
}


@pytest.mark.parametrize(("code", "before", "after"), UNMENDABLE.values(), ids=UNMENDABLE)
def test_what_no_allowance_lifts_is_refused_with_the_way_out(project, code, before, after):
    project.released(*before)
    project.publish(*after)
    result = project.refused(*(word for guard in ALLOWABLE for word in ("--allow", guard)))
    assert result.codes == [code]
    assert result.json["problems"][0]["hint"]


def test_a_triggers_entry_settles_a_lost_schedule(project):
    project.released(P, r.trigger("old", "p"))
    project.publish(P, r.trigger("new", "p", "Stopped"))
    project.group("triggers: {new: started}")
    project.release()
    assert project.factory.running() == {"new"}


def test_the_patch_that_a_refusal_prints_mends_it(project):
    project.released(P, r.window("w", "p"))
    project.publish(P, r.window("w", "p", start="2101-01-01T00:00:00Z"))
    hint = project.refused().json["problems"][0]["hint"]
    project.group(f"patches: [{hint[hint.index('{') : hint.rindex('}') + 1]}]")
    assert project.release().changes == []


def test_a_refused_plan_still_writes_its_reports_but_is_not_saved(project):
    project.released(*pipelines(8))
    project.publish()
    project.plan("--report", "plan.json", "--out", "saved", code=3)
    assert "mass-delete" in (project.root / "plan.json").read_text()
    assert not (project.root / "saved").exists()


def test_an_edit_inside_a_secret_is_drift_too(project):
    def service(text):
        return r.linked_service("Sql", "AzureSqlDatabase", connectionString=text)

    project.group("parameters: {connection: 'Server=one;Password=the-password'}")
    project.released(service(r.parameter("connection")), parameters={"connection": r.SECURE})
    project.release()
    project.run("status", "prod", "--exit-code")
    project.put("linkedServices", "Sql", service("Server=failover;Password=the-password"))
    lifted_only_by(project, "drift")
    project.run("status", "prod", "--exit-code")


def test_a_running_schedule_that_becomes_a_tumbling_window_is_a_backfill(project):
    project.released(P, r.trigger("t", "p"))
    project.publish(P, r.window("t", "p", start="2024-01-01T00:00:00Z"))
    assert project.refused().codes == ["backfill"]


def test_a_window_cannot_run_without_its_upstream(project):
    project.publish(P, r.window("up", "p", "Stopped"), r.window("down", "p", after="up"))
    assert project.refused().codes == ["trigger-cannot-start"]
    project.released(P, r.window("up", "p"), r.window("down", "p", after="up"))
    project.group("triggers: {up: stopped}")
    assert project.refused().codes == ["lost-schedule"]
    project.group("triggers: {up: stopped, down: stopped}")
    project.release()
    assert project.factory.running() == set()


def test_a_secret_changed_by_hand_is_not_resent_over(project):
    project.released(r.linked_service("s", "Sftp", password=r.secure_string("ours")))
    project.put("linkedServices", "s", r.linked_service("s", "Sftp", password=r.secure_string("rotated")))
    lifted_only_by(project, "drift")
