"""After a run that fails, the report says what the factory has, and the commands that it gives work."""

import json
import random
import shlex
import signal
import threading
from collections import Counter

import pytest
from playwright.sync_api import expect

from armdeploy.sandbox import Reply, Settings, Surprises
from armdeploy.sandbox.runs import RunScript
from tests.report.browsing import PHONE, change, listed, rows
from tests.report.reading import REPORT_FLAGS, assert_all_say_in_order, reports
from tests.support import resources as r

NO = Reply.error(400, "Bad", "Unwelcome")


def version(n):
    """Api is written before Orders, and Orders before Load."""
    return [
        r.linked_service("Api", url=f"v{n}"),
        r.dataset("Orders", "Api", description=f"v{n}"),
        r.pipeline("Load", r.lookup("Orders"), description=f"v{n}"),
        r.pipeline(f"Only{n}", r.activity(f"Step{n}", f"Type{n}")),
        r.trigger("Hourly", "Load", interval=n),
    ]


@pytest.fixture
def pending(project):
    project.released(*version(1))
    project.publish(*version(2))
    return project


def refuse(project, *writes, requests=()):
    """Each write is a name and a text in its body. Each request is a method and the end of a path."""
    project.sandbox.on_write = lambda key, body: (
        NO if any(str(key).lower().endswith(name.lower()) and text in str(body) for name, text in writes) else None
    )
    project.sandbox.before = lambda request: (
        NO if any(request.method == method and request.path.endswith(end) for method, end in requests) else None
    )


def outcomes(report):
    return {each["name"]: each["outcome"] for each in report["changes"]}


def commands(report):
    return [step["command"] for step in report["state"]["next_steps"]]


def follow(project, command):
    refuse(project)
    project.run(*shlex.split(command)[1:], "--yes")


def test_an_undone_release(pending):
    refuse(pending, ("Orders", "v2"))
    screen = pending.run("release", "prod", "--yes", *REPORT_FLAGS, code=1).out
    forms = reports(pending)
    report = json.loads(forms["json"])
    assert outcomes(report) == {
        "Api": "undone",
        "Orders": "failed",
        "Only2": "undone",
        **dict.fromkeys(("Load", "Only1"), "not-attempted"),
        "Hourly": "undone",
    }
    assert commands(report) == ["armdeploy release prod"]
    said = ["as they were before this release. The same triggers run as before.", "to try again", "Unwelcome"]
    assert_all_say_in_order(forms, *said, "not attempted")
    assert "~ linkedServices/Api  [undone]" in forms["text"]
    assert sorted(said, key=screen.index) == said
    assert "failed         datasets/Orders" in screen
    assert "running Hourly" in screen


def test_a_failed_undo_on_the_page(pending, open_page):
    before = pending.factory.contents()
    refuse(pending, ("Orders", "v2"), ("Api", "v1"), requests=[("POST", "Hourly/start")])
    pending.group("pause: [Hourly]")
    page = open_page("release", "prod", "--yes", code=1, viewport=PHONE)
    expect(page.locator("#state")).to_be_in_viewport(ratio=1)
    said = "The factory is partly changed: it has 2 of 6 changes. 1 trigger that should be running is stopped."
    expect(page.locator("#state > p")).to_have_text(said)
    assert rows(page, "Triggers, as they ended") == ["stopped Hourly it should be running; the plan was to pause it"]
    assert rows(page, "Changes, as they ended")[:2] == [
        "failed datasets/Orders",
        "not undone linkedServices/Api, pipelines/Only2",
    ]
    assert rows(page, "Deletions") == ["delete not attempted pipelines/Only1"]
    expect(change(page, "datasets/Orders").locator(".outcome")).to_have_text("failed")
    expect(page.get_by_title("linkedServices/Api")).to_contain_text("update, not undone")
    expect(page.locator(".node.failed")).to_contain_text("Orders")
    page.get_by_label("Outcome").select_option("not-undone")
    assert listed(page) == ["Api", "Only2"]
    recover, release, rollback = page.locator("#state code").all_text_contents()
    assert release == "armdeploy release prod"
    follow(pending, recover)
    assert pending.factory.running() == {"hourly"}
    follow(pending, rollback)
    assert pending.factory.contents() == before


def test_a_failed_rollback_on_the_page(pending, open_page):
    before = pending.factory.contents()
    pending.release()
    refuse(pending, ("Load", "v1"))
    page = open_page("rollback", "prod", "--yes", code=1)
    expect(page.locator("#state")).to_contain_text("as they were before this rollback")
    expect(change(page, "linkedServices/Api").locator(".outcome")).to_have_text("undone")
    [again] = page.locator("#state code").all_text_contents()
    follow(pending, again)
    assert pending.factory.contents() == before


def test_a_deletion_that_fails_leaves_the_rest_deployed(pending):
    refuse(pending, requests=[("DELETE", "Only1")])
    report = pending.release(code=1).json
    assert Counter(outcomes(report).values()) == {"done": 5, "failed": 1}
    assert (
        report["state"]["summary"]
        == "The factory is partly changed: it has 5 of 6 changes. The triggers are as planned."
    )
    follow(pending, commands(report)[0])
    assert "pipelines/only1" not in pending.factory.contents()


def test_a_trigger_that_gets_its_earlier_body_back_is_undone_and_running(pending):
    def refuse_new_interval(request):
        body = pending.factory.contents()["triggers/hourly"]
        return NO if request.path.endswith("/start") and body["typeProperties"]["recurrence"]["interval"] == 2 else None

    pending.sandbox.before = refuse_new_interval
    report = pending.release(code=1).json
    assert (outcomes(report)["Hourly"], outcomes(report)["Load"]) == ("undone", "done")
    assert [each["ended"] for each in report["triggers"]] == ["running"]


def test_a_trigger_that_could_be_neither_stopped_nor_started_is_shown_running(pending):
    refuse(pending, requests=[("POST", "/stop"), ("POST", "/start")])
    assert [each["ended"] for each in pending.release(code=1).json["triggers"]] == ["running"]


def test_a_write_that_is_read_back_with_another_value_differs(pending):
    pending.sandbox.rewrite = lambda key, body: (
        {**body, "description": "other"} if "Orders" in body.get("activities", [{}])[0].get("name", "") else body
    )
    report = pending.release(code=1).json
    assert (outcomes(report)["Load"], outcomes(report)["Orders"]) == ("differs", "done")


def test_a_global_parameter_that_is_not_dropped_is_not_shown_as_dropped(project):
    project.released(r.global_parameters(kept="1", gone="1"), r.pipeline("A"), r.pipeline("B"))
    project.publish(r.global_parameters(kept="2"), r.pipeline("A"))
    refuse(project, requests=[("DELETE", "/B")])
    report = project.release(code=1).json
    assert (outcomes(report)["default"], report["drop_outcome"]) == ("partly-done", "not-attempted")


def test_when_azure_goes_away_nothing_is_claimed(pending):
    def go_away(key, body):
        if "orders" in str(key).lower():
            pending.sandbox.before = lambda _: Reply.error(403, "AuthorizationFailed", "Gone")

    pending.sandbox.on_write = go_away
    report = pending.release(code=1).json
    assert (outcomes(report)["Api"], outcomes(report)["Only1"]) == ("unknown", "not-attempted")
    assert commands(report)[0] == "armdeploy recover prod"


def test_a_cancelled_release_does_not_guess(pending):
    def interrupt(key, body):
        if "orders" in str(key).lower():
            process.send_signal(signal.SIGINT)
            cancelled.wait(30)

    cancelled = threading.Event()
    pending.sandbox.on_write = interrupt
    pending.sandbox.before = lambda request: cancelled.set() if request.path.endswith("/cancel") else None
    with pending.start("release", "prod", "--yes", "--report", "run.json") as process:
        process.communicate(timeout=60)
    report = json.loads((pending.root / "run.json").read_text(encoding="utf-8"))
    assert (outcomes(report)["Orders"], outcomes(report)["Only1"]) == ("unknown", "not-attempted")
    assert "partly changed" in report["state"]["summary"]
    assert commands(report)[0] == "armdeploy recover prod"


@pytest.mark.parametrize("seed", range(8))
def test_whatever_fails_the_marks_match_the_factory(pending, seed):
    chance = random.Random(seed)
    writes = [(name, f"v{n}") for name in ("Api", "Orders", "Load") for n in (1, 2)] + [("Only2", "")]
    requests = [("DELETE", "Only1"), ("DELETE", "Only2"), ("POST", "/start"), ("POST", "/stop")]
    refuse(
        pending, *chance.sample(writes, chance.randint(0, 3)), requests=chance.sample(requests, chance.randint(1, 2))
    )
    before = pending.factory.contents()
    report = pending.release(code=None).json
    pending.sandbox.wait_until_idle()
    now = pending.factory.contents()
    for each in report["changes"]:
        key = f"{each['type']}/{each['name']}".lower()
        assert each["outcome"] != "unknown"
        assert (now.get(key) != before.get(key)) == (each["outcome"] in ("done", "not-undone")), each["name"]
    assert {
        each["name"].lower() for each in report["triggers"] if each["ended"] == "running"
    } == pending.factory.running()
    assert (report["state"] is None) == (report["verdict"] == "done")


def test_a_failed_smoke_test_undoes_every_write(pending):
    pending.group("verify: [{pipeline: Load}]")
    pending.factory.runs.scripts["Load"] = RunScript(outcome="Failed")
    report = pending.release(code=1).json
    assert Counter(outcomes(report).values()) == {"undone": 5, "not-attempted": 1}
    assert report["state"]["summary"].endswith("before this release. The same triggers run as before.")


def test_what_a_run_still_needs_is_deferred_and_not_shown_as_deleted(project):
    reader = r.pipeline("Busy", r.web("W", "@pipeline().globalParameters.gone"))
    project.released(reader, r.pipeline("Kept"), r.global_parameters(kept="1", gone="1"))
    project.group("wait_for_runs: 1s")
    project.publish(r.pipeline("Kept"), r.global_parameters(kept="1"))
    project.factory.runs.begin("Busy")
    report = project.release(*REPORT_FLAGS).json
    assert (outcomes(report), report["drop_outcome"]) == ({"Busy": "deferred", "default": "deferred"}, "deferred")
    text = reports(project)["text"]
    assert "\nDeletions\n" not in text
    assert "~ globalParameters/default  [deferred]" in text


def test_a_pause_that_fails_says_how_to_try_again(pending):
    refuse(pending, requests=[("POST", "/stop")])
    report = pending.run("pause", "prod", "H*", "--yes", "--format", "json", code=1).json
    assert report["state"]["summary"] == "The same triggers run as before."
    follow(pending, commands(report)[-1])
    assert pending.factory.running() == set()
    refuse(pending, requests=[("POST", "/start")])
    report = pending.run("resume", "prod", "--yes", "--format", "json", code=1).json
    assert [each["is_wrongly_off"] for each in report["triggers"]] == [True]
    follow(pending, commands(report)[-1])
    assert pending.factory.running() == {"hourly"}


def test_the_next_release_holds_back_what_this_one_did(pending):
    refuse(pending, ("Orders", "v2"))
    [again] = commands(pending.release("--only", "datasets/*", "--no-delete", code=1).json)
    assert again == "armdeploy release prod --only 'datasets/*' --no-delete"
    follow(pending, again)
    assert "pipelines/only2" not in pending.factory.contents()


def test_the_next_commands_reach_the_same_factory_and_hold_no_other_value(pending):
    common = pending.root / "variable_groups/common.yml"
    common.write_text(common.read_text().replace("adf-prod", "'adf-$(stage)'") + "variables: {stage: other}")
    pending.publish(*version(2), r.pipeline("New", description=r.parameter("pw")), parameters={"pw": "x"})
    common.parent.rename(pending.root / "my groups")
    before = pending.factory.contents()
    refuse(pending, ("Orders", "v2"), ("Api", "v1"))
    same = ("--groups", "my groups", "--set", "stage=prod")
    release, rollback = commands(pending.release(*same, "--set", "pw=swordfish", "--source", "publish", code=1).json)
    assert shlex.split(release) == ["armdeploy", "release", "prod", "--source", "publish", *same]
    follow(pending, rollback)
    assert pending.factory.contents() == before


def test_a_resource_that_differs_casts_no_doubt_on_one_with_a_shorter_name(project):
    project.released(r.pipeline("Load"), r.pipeline("Load2", description="old"))
    project.publish(r.pipeline("Load2", description="new"))
    project.sandbox.rewrite = lambda key, body: {**body, "description": "other"}
    assert outcomes(project.release(code=1).json) == {"Load": "done", "Load2": "differs"}


def test_a_read_that_lags_does_not_hide_a_trigger_that_is_off(pending):
    pending.sandbox.settings = Settings(surprises=Surprises(stale_reads=True, lag_seconds=60))
    refuse(pending, ("Orders", "v2"), requests=[("POST", "Hourly/start")])
    [trigger] = pending.release(code=1).json["triggers"]
    assert (trigger["ended"], pending.factory.running()) == ("stopped", set())
