"""The release benchmark at a small scale: what it checks and works out, never how long anything took."""

import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pytest

from armdeploy.sandbox import Delays, Event, Sandbox, Settings
from benchmarks.project import PLACE
from benchmarks.releases import contenders
from benchmarks.releases.contenders import ARMDEPLOY, INSTANT, MICROSOFT, REPLAYS, TOOLS
from benchmarks.releases.floor import floor
from benchmarks.releases.standings import make_standings
from benchmarks.releases.trial import Case, Result, longest_pause, run_trial
from benchmarks.synthetic import Item
from benchmarks.workloads import Workload, faults, fill, make_workload
from tests.support.resources import reference

MEASURED = Settings(Delays.measured())
SMALL = {"size": 25, "time_scale": 0.002}


def test_the_factory_and_its_changes_have_the_stated_shape():
    busy = make_workload("busy", 1)
    items = busy.before.values()
    assert Counter(each.type for each in items) == {
        "linkedServices": 50,
        "datasets": 220,
        "pipelines": 190,
        "triggers": 40,
    }
    assert sum(each.on_events for each in items) == 10
    assert sum(each.type == "pipelines" and "pipelines/" in "".join(each.needs) for each in items) == 48
    assert Counter(each.type == "triggers" for each in busy.written) == {False: 60, True: 8}
    assert len(busy.deleted) == 5
    assert busy == make_workload("busy", 1) != make_workload("busy", 2)


@pytest.mark.parametrize(
    ("contender", "workload", "resend", "written"),
    [
        (ARMDEPLOY, "nothing", False, 0),
        (ARMDEPLOY, "nothing", True, 1),
        (ARMDEPLOY, "busy", False, 4),
        (ARMDEPLOY, "first", False, 25),
        (MICROSOFT, "nothing", True, 25),
        (MICROSOFT, "first", False, 25),
        (INSTANT, "busy", False, 24),
        (TOOLS, "busy", True, 5),
        (TOOLS, "first", False, 25),
    ],
)
def test_each_contender_ends_with_the_right_factory(contender, workload, resend, written):
    result = run_trial(contender, Case(workload, resend=resend, **SMALL))
    assert (result.faults, result.written, result.pause > 0) == ([], written, workload == "busy")


def test_a_contender_that_does_nothing_is_found_out(monkeypatch):
    monkeypatch.setitem(contenders.CONTENDERS, TOOLS, lambda arena: lambda: None)
    assert run_trial(TOOLS, Case("first", **SMALL)).faults


def test_each_kind_of_wrong_ending_is_a_fault():
    typical = make_workload("typical", 1, 25)
    scheduled, on_events = (each for each in typical.after.values() if each.type == "triggers")
    with Sandbox() as sandbox:
        factory = sandbox.add_factory(*PLACE)
        fill(factory, typical.before)
        assert faults(factory, typical.before) == []
        factory.stop(scheduled.name)
        factory.lose_subscription(on_events.name)
        assert set(faults(factory, typical.after)) == {
            *(f"{each.key.lower()} is wrong" for each in (*typical.written, *typical.deleted)),
            f"{scheduled.key} is off",
            f"{on_events.key} is not subscribed",
        }


def test_a_pause_runs_from_a_triggers_stop_to_its_own_start():
    events = [(0, "stop", "a"), (1, "stop", "b"), (3, "start", "a"), (9, "start", "b"), (50, "start", "new")]
    assert longest_pause(Event(*each) for each in events) == 8


def test_floors_worked_out_by_hand():
    assert floor(make_workload("nothing", 1), MEASURED) == pytest.approx(5 * 0.6 + 0.6)
    assert floor(make_workload("nothing", 1, resend=True), MEASURED) == pytest.approx(3 + 0.6 + 1.2 + 1.2)
    first = 1.8 + 0.6 + 1.2 + 2 * 1.3 + 32 * 1.2 + 7 + 1.2
    assert floor(make_workload("first", 1), MEASURED) == pytest.approx(first)

    rows = Item("datasets", "Rows", {})
    load = Item("pipelines", "Load", {"dataset": reference("Dataset", "Rows")})
    hourly = Item("triggers", "Hourly", {"pipeline": reference("Pipeline", "Load")})
    before = {each.key: each for each in (rows, load, hourly)}

    def until_restarted(*edited):
        after = {each.key: replace(each, properties={**each.properties, "description": "new"}) for each in edited}
        return floor(Workload(before, before | after), MEASURED) - 1.2 - 0.6 - 7 - 1.2

    assert until_restarted(hourly) == pytest.approx(1.5 + 1.2)
    assert until_restarted(hourly, rows) == pytest.approx(1.2 + 2.5)
    assert until_restarted(hourly, load) == pytest.approx(1.5 + 2.5)
    assert until_restarted(hourly, load, rows) == pytest.approx(1.2 + 2.5 + 1.5 + 2.5)


@pytest.mark.parametrize(
    ("second_seed", "misses"),
    [
        ({}, []),
        ({"wall": 18, "floor": 18}, ["replay", "real rival"]),
        ({"pause": 9.1}, ["pause"]),
        ({"requests": 56}, ["requests"]),
        ({"floor": 11}, ["floor"]),
        ({"faults": ["triggers/a is off"]}, None),
    ],
)
def test_targets_are_judged_against_the_fastest_replay(second_seed, misses):
    cases = [Case("typical", seed) for seed in (1, 2)]
    rivals = [Result(name, case, [], wall=29 if name == TOOLS else 90) for name in REPLAYS for case in cases]
    own = [Result(ARMDEPLOY, case, [], wall=15, pause=8, requests=55, floor=14.5) for case in cases]
    [standing] = make_standings(cases, [*rivals, own[0], replace(own[1], **second_seed)])
    assert standing.misses == misses


def test_the_command_races_and_saves_its_figures(tmp_path, pytestconfig):
    options = f"--workloads typical --contenders {ARMDEPLOY} {TOOLS} --widths 16 4 --seeds 1"
    command = [sys.executable, "-m", "benchmarks", "releases", *options.split(), "--size=20", "--time-scale=0.002"]
    out = tmp_path / "releases.json"
    ran = subprocess.run([*command, "--out", out], cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert "not judged" in ran.stdout
    trials = sorted((each["contender"], each["case"]["width"]) for each in json.loads(out.read_text())["results"])
    assert trials == [(TOOLS, 16), (ARMDEPLOY, 4), (ARMDEPLOY, 16)]
    assert "azure.datafactory.tools" in out.with_suffix(".svg").read_text()
