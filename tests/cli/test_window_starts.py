"""A tumbling window that is renamed or brought back goes on with no gap, and repeats no window."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import resources as r
from tests.support.schedules import DAY, P, Q, hours_ago

START = hours_ago(9)


def hours_after_start(text):
    return (datetime.fromisoformat(text) - datetime.fromisoformat(START)) / timedelta(hours=1)


def start_of(project, name):
    return project.factory.contents()[f"triggers/{name}"]["typeProperties"]["startTime"]


def time_in(refusal):
    assert refusal.codes == ["backfill"]
    return re.search(r"\d{4}-\S+Z", refusal.json["problems"][0]["hint"])[0]


def window(name, start=START, **more):
    return r.window(name, "p", start=start, interval=4, **more)


def dependent(of):
    return r.window("waiting", "q", start=START, interval=4, after=of)


def renamed(project):
    project.released(P, Q, window("old"), dependent("old"))
    project.publish(P, Q, window("new"), dependent("new"))
    start = time_in(project.refused())
    project.released(P, Q, window("new", start), dependent("new"))


def test_backfill_names_the_start_of_a_renamed_window(project):
    renamed(project)
    assert (project.factory.running(), hours_after_start(start_of(project, "new"))) == ({"new", "waiting"}, 8)


def test_a_renamed_window_that_starts_now_is_refused_for_its_gap(project):
    patch = "patches: [{resource: triggers/new, path: typeProperties.startTime, value: '%s', once: true}]"
    project.released(P, window("old"))
    project.group(patch % "$(NOW)")
    project.publish(P, window("new"))
    refusal = project.refused()
    assert refusal.codes == ["lost-schedule"]
    project.group(patch % re.search(r"\d{4}-\S+Z", refusal.json["problems"][0]["hint"])[0])
    project.release()
    assert (project.factory.running(), hours_after_start(start_of(project, "new"))) == ({"new"}, 8)


def test_backfill_names_the_start_of_a_monthly_window(project):
    monthly = {"start": f"{datetime.now(UTC).year - 1}-01-01T00:00:00Z", "frequency": "Month"}
    project.released(P, r.window("old", "p", **monthly))
    project.publish(P, r.window("new", "p", **monthly))
    assert time_in(project.refused()) == f"{datetime.now(UTC):%Y-%m}-01T00:00:00Z"


def test_backfill_says_that_an_existing_window_must_be_renamed(project):
    project.released(P, window("w", hours_ago(200), state="Stopped"))
    project.group("triggers: {w: started}")
    assert "Rename it in dev" in project.refused().json["problems"][0]["hint"]


def test_a_kept_successor_stops_first_and_its_windows_are_not_repeated(project):
    renamed(project)
    project.sandbox.advance_clock(DAY)
    project.rollback("--no-delete")
    assert (project.factory.running(), hours_after_start(start_of(project, "old"))) == ({"old", "waiting"}, 32)
    events = project.events()
    assert events.index("stop triggers/new") < events.index("start triggers/old")


def test_a_rollback_brings_a_renamed_window_back_where_its_successor_ended(either_way):
    project = either_way
    renamed(project)
    project.sandbox.advance_clock(DAY)
    assert "comes back with startTime" in str(project.rollback().json["notes"])
    assert (project.factory.running(), hours_after_start(start_of(project, "old"))) == ({"old", "waiting"}, 32)
    assert project.rollback("--to", 1, "--dry-run").changes == []
    project.run("status", "prod", "--exit-code")
    project.rollback("--to", 2)
    assert (project.factory.running(), hours_after_start(start_of(project, "new"))) == ({"new", "waiting"}, 32)


def test_a_deleted_window_catches_up_on_what_it_missed(project):
    project.released(P, window("w"))
    project.released(P)
    project.sandbox.advance_clock(5 * DAY)
    assert project.rollback(code=3).codes == ["backfill"]
    project.rollback("--allow", "backfill")
    assert (project.factory.running(), hours_after_start(start_of(project, "w"))) == ({"w"}, 8)
    project.publish(P, window("w"))
    patch = re.search(r"\{resource.*\}", project.refused().json["problems"][0]["hint"])[0]
    project.group(f"patches: [{patch}]")
    assert project.release().changes == []


def test_a_rollback_skips_no_window_that_a_paused_successor_has_missed(project):
    renamed(project)
    project.sandbox.advance_clock(DAY)
    project.run("pause", "prod", "--yes")
    project.sandbox.advance_clock(DAY)
    assert project.rollback(code=3).codes == ["backfill"]
    project.rollback("--allow", "backfill")
    assert hours_after_start(start_of(project, "old")) == 32


@pytest.mark.parametrize("days", [0, 40])
def test_a_rollback_leaves_windows_off_that_the_group_sets_to_stopped(project, days):
    renamed(project)
    project.sandbox.advance_clock(days * DAY)
    project.group("triggers: {old: stopped, waiting: stopped}")
    assert "are left off" in str(project.rollback().json["notes"])
    assert ("triggers/old" in project.factory.contents(), project.factory.running()) == (True, set())
    assert project.rollback("--to", 1, "--dry-run").changes == []
