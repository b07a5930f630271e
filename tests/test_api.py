"""The Python API, against the sandbox."""

import gc
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import traceback
from contextlib import chdir
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from armdeploy import ArmdeployError, Project, Refused, WrongUsage
from armdeploy.actions.context import Context
from armdeploy.checks.registry import CheckedPlan
from armdeploy.config.group import Flags
from armdeploy.plan.planner import make_plan
from armdeploy.release.run import Release
from armdeploy.sandbox import Reply
from tests.support import resources as r

MANY = [r.pipeline(f"P{n}") for n in range(8)]


@pytest.fixture
def api(project):
    return Project(project.root, environ=project.env)


def codes(problems):
    return [problem.code for problem in problems]


def test_the_garbage_collector_rests_only_during_a_call(api, monkeypatch):
    usual = gc.get_threshold()
    monkeypatch.setattr("armdeploy.project.history", lambda context, environment: gc.get_threshold()[0])
    gc.set_threshold(701)
    try:
        assert api.history("prod") > 100_000
        with pytest.raises(WrongUsage):
            api.plan("typo")
        assert gc.get_threshold()[0] == 701
    finally:
        gc.set_threshold(*usual)


def test_plan_release_status_and_rollback_print_nothing(project, api, capfd):
    project.released(r.pipeline("Load"), r.trigger("Hourly", "Load"))
    before = project.factory.contents()
    project.publish(r.pipeline("Load", r.wait(seconds=2)), r.trigger("Hourly", "Load", interval=2))
    assert api.check().succeeded
    plan = api.plan("prod")
    assert [(each.action, each.label) for each in plan.changes] == [
        ("update", "pipelines/Load"),
        ("update", "triggers/Hourly"),
    ]
    assert (plan.has_changes, plan.problems, project.writes()) == (True, [], [])
    assert json.loads(plan.render("json"))["changes"] == project.plan().json["changes"]
    assert api.release(plan).succeeded
    assert api.status("prod").is_clean
    assert api.recover("prod") == ["Nothing to recover."]
    assert api.rollback("prod").succeeded
    assert (project.factory.contents(), project.factory.running()) == (before, {"hourly"})
    assert capfd.readouterr() == ("", "")


def test_a_plan_with_problems_cannot_be_released_even_with_them_taken_out(project, api):
    project.released(*MANY)
    project.publish(MANY[0])
    plan = api.plan("prod")
    assert (codes(plan.problems), len(plan.changes)) == (["mass-delete"], 7)
    plan.problems.clear()
    allowed = api.plan("prod", allow="mass-delete")
    for attempt in (plan, replace(plan, report=allowed.report)):
        with pytest.raises(Refused):
            api.release(attempt)
    assert project.writes() == []
    assert api.release(allowed).succeeded
    assert list(project.factory.contents()) == ["pipelines/p0"]


def test_the_engine_takes_only_a_checked_plan_without_problems(project):
    project.released(*MANY)
    project.publish()
    with Context("release", project.root / "variable_groups", Flags(), project.env) as context:
        group = context.group("prod")
        live, snapshot = context.connect(group).read(context.progress)
        plan = make_plan(context.environment(group, fetch=False), live, snapshot.record)
        rest = context.connect(group), context.operator(group), context.progress, context.redactor
        with pytest.raises(TypeError, match="CheckedPlan"):
            Release(plan, *rest)
        with pytest.raises(Refused, match="template is empty"):
            Release(CheckedPlan(plan), *rest)
    assert project.writes() == []


@pytest.mark.parametrize("moved", ["source", "factory", "group", "project"])
def test_a_plan_is_refused_when_something_changed_since(project, api, moved):
    project.released(r.pipeline("Load"))
    project.publish(r.pipeline("Load", r.wait(seconds=2)))
    plan = api.plan("prod", allow=["drift"])
    if moved == "source":
        project.publish(r.pipeline("Load", r.wait(seconds=3)))
    elif moved == "factory":
        project.put("pipelines", "Load", r.pipeline("Load", r.wait(seconds=9)))
    elif moved == "group":
        project.group("pause: ['*']")
    else:
        api = Project(project.root, sandbox=True)
    with pytest.raises(Refused) as refusal:
        api.release(plan)
    assert (codes(refusal.value.problems), project.writes()) == (["stale-plan"], [])


def test_offline_problems_are_in_the_plan_and_a_secret_is_needed_only_to_release(project, api):
    service = r.linked_service("Sql", "AzureSqlDatabase", connectionString=r.parameter("connection"))
    project.publish(
        service, r.pipeline("P", r.web("Call", r.parameter("url"))), parameters={"connection": r.SECURE, "url": ""}
    )
    project.group("parameters: {connection: $(SQL_PASSWORD)}")
    assert codes(api.plan("prod").problems) == ["unset-parameter"]
    plan = api.plan("prod", values={"url": "https://a.example.com/?a=b"})
    with pytest.raises(Refused, match="SQL_PASSWORD"):
        api.release(plan)
    project.env["SQL_PASSWORD"] = "Server=s;Password=the-password"
    outcome = api.release(plan)
    assert outcome.succeeded
    assert "the-password" not in f"{plan!r}{outcome!r}{outcome.render('json')}"
    assert project.factory.contents()["pipelines/p"]["activities"][0]["typeProperties"]["url"].endswith("?a=b")


def test_a_failed_deployment_is_an_outcome_and_an_error_holds_no_secret(project, api):
    project.publish(r.pipeline("P", r.web("Call", r.parameter("url"))), parameters={"url": ""})
    project.group("parameters: {url: $(API_KEY)}")
    project.env["API_KEY"] = "the-api-key"
    plan, echo = api.plan("prod"), Reply.error(400, "BadRequest", "No to the-api-key.")
    project.sandbox.on_write = lambda *_: echo
    outcome = api.release(plan)
    assert (outcome.succeeded, outcome.report.verdict, codes(outcome.problems)) == (False, "undone", ["azure"])
    project.sandbox.before = lambda _: echo
    with pytest.raises(ArmdeployError, match=r"No to \*+") as failure:
        api.release(plan)
    assert failure.value.__context__ is None


def test_wrong_usage_is_named(api):
    with pytest.raises(WrongUsage, match="no environment 'prd'"):
        api.plan("prd")
    with pytest.raises(WrongUsage, match="not a guard"):
        api.plan("prod", allow="everything")
    with pytest.raises(TypeError, match="what plan"):
        api.release("prod")


@pytest.mark.parametrize("error", [ZeroDivisionError, SystemExit, KeyboardInterrupt])
def test_a_failing_listener_does_not_stop_a_release(project, caplog, error):
    def listener(step):
        if step.title.startswith("Write"):
            raise error

    project.released(r.pipeline("Load"), r.trigger("Hourly", "Load"))
    project.publish(r.pipeline("Load"), r.trigger("Hourly", "Load", interval=2))
    api = Project(project.root, environ=project.env, on_step=listener)
    assert api.release(api.plan("prod")).succeeded
    assert project.factory.running() == {"hourly"}
    assert error.__name__ in caplog.text


def test_a_release_in_another_thread_is_not_taken_for_dead(project, api):
    project.publish(r.pipeline("Load"))
    plan, found = api.plan("prod"), []

    def rival(*_):
        for attempt in (lambda: api.release(plan), lambda: api.recover("prod")):
            with pytest.raises(Refused) as refusal:
                attempt()
            found.extend(codes(refusal.value.problems))

    project.sandbox.on_write = rival
    assert api.release(plan).succeeded
    assert found == ["takeover", "takeover"]


def test_ctrl_c_restarts_the_triggers_and_then_stops_the_program(project):
    project.released(r.pipeline("Load"), r.trigger("Hourly", "Load"))
    project.publish(r.pipeline("Load"), r.trigger("Hourly", "Load", interval=2))
    ended = threading.Event()
    project.sandbox.on_write = lambda *_: process.send_signal(signal.SIGINT) or (ended.wait(20) and None)
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from armdeploy import Project; p = Project(); p.release(p.plan('prod')); print('went on')"
    )
    process = subprocess.Popen(
        [sys.executable, "-c", code],
        cwd=project.root,
        env=os.environ | project.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    output = process.communicate()[0]
    ended.set()
    assert output.splitlines()[-1] == "KeyboardInterrupt"
    assert project.factory.running() == {"hourly"}


def test_the_examples_in_the_manual_run(project, capsys):
    page = (Path(__file__).parents[1] / "docs/reference/python-api.md").read_text(encoding="utf-8")
    folder = project.root / "empty"
    folder.mkdir()
    with chdir(folder):
        subprocess.run([sys.executable, "-m", "armdeploy", "init", "--example"], check=True, capture_output=True)
        exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    out = capsys.readouterr().out
    assert "update pipelines/" in out
    assert "Released: " in out
    assert "<html" in (folder / "plan.html").read_text()


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("values.password", {"values": {"other": "the-secret", "password": None}}),
        ("allow", {"allow": {"drift": "pipelines/P"}}),
        ("allow", {"allow": None}),
        ("delete", {"delete": "false"}),
        ("no_delete", {"no_delete": True}),
        ("dry_run", {"dry_run": None}),
    ],
)
def test_an_argument_that_could_be_misread_is_refused(project, api, name, arguments):
    project.released(r.pipeline("Load"))
    for method in (api.rollback,) if name == "dry_run" else (api.plan, api.rollback):
        with pytest.raises(WrongUsage, match=f"'{name}'") as refusal:
            method("prod", **arguments)
        assert "the-secret" not in "".join(traceback.format_exception(refusal.value, limit=0))
    assert project.writes() == []


def test_a_list_of_environments_and_a_sandbox_that_is_not_a_bool_are_refused(api):
    with pytest.raises(WrongUsage, match="'environments'"):
        api.check(["prod"])
    with pytest.raises(WrongUsage, match="'sandbox'"):
        Project(sandbox=None)


def test_values_keep_their_types_and_stay_out_of_the_plans_fields(project, api):
    given = {"text": "the-secret", "flag": True, "count": 2, "items": [1, None], "pairs": {"a": 1.5}}
    types = {"text": "secureString", "flag": "bool", "count": "int", "items": "array", "pairs": "object"}
    notes = [r.parameter(name) for name in given]
    project.publish(r.pipeline("P", annotations=notes), parameters={name: {"type": types[name]} for name in given})
    plan = api.plan("prod", values=given, source=project.root / "publish")
    assert "the-secret" not in f"{vars(plan)}{asdict(plan)}"
    assert api.release(plan).succeeded
    assert project.factory.contents()["pipelines/p"]["annotations"] == list(given.values())


def test_an_error_crosses_to_another_process(api):
    with pytest.raises(WrongUsage) as refusal:
        api.plan("prd")
    copy = pickle.loads(pickle.dumps(refusal.value))
    assert (type(copy), str(copy), copy.problems) == (WrongUsage, str(refusal.value), refusal.value.problems)
