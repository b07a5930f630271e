"""Dates from dev never cost a running schedule its next run."""

import pytest

from tests.support import resources as r
from tests.support.schedules import DAY, P, Q, hours_ago, stopped, trigger


def dated(name, pipeline="p", **recurrence):
    made = trigger(name, pipeline)
    made["properties"]["typeProperties"]["recurrence"] |= recurrence
    return made


PAST = hours_ago(2)


@pytest.mark.parametrize(
    "new",
    [
        dated("t", endTime=PAST),
        dated("t", startTime=hours_ago(-48)),
        dated("t", endTime=hours_ago(-5)[:-1], timeZone="Tokyo Standard Time"),
        dated("t", frequency="Month", endTime=hours_ago(-1)),
        dated("t", frequency="Week", schedule={"weekDays": ["Monday", "Friday"]}, startTime=hours_ago(-160)),
        dated("renamed", endTime=PAST),
    ],
)
def test_devs_dates_may_not_keep_a_running_schedule_from_firing(project, new):
    project.released(P, dated("t"))
    project.group(f"triggers: {{'*': stopped, {'renamed' if 'renamed' in new['name'] else 't'}: started}}")
    project.publish(P, new)
    assert project.refused().codes == ["lost-schedule"]
    assert project.plan("--allow", "lost-schedule:triggers/t").json["problems"] == []


@pytest.mark.parametrize(
    ("old", "new", "group"),
    [
        (dated("t"), dated("t", endTime=hours_ago(-48), startTime=hours_ago(-3)), ""),
        (dated("t"), dated("t", frequency="Week", startTime=hours_ago(-100)), ""),
        (dated("t", endTime=hours_ago(9)), dated("t", endTime=PAST), ""),
        (stopped("t", "p"), dated("t", endTime=PAST), ""),
        (dated("t"), dated("t", endTime=PAST), "triggers: {t: stopped}"),
        (
            dated("t"),
            dated("t"),
            f"patches: [{{resource: triggers/t, path: typeProperties.recurrence.endTime, add: true, value: '{PAST}'}}]",
        ),
    ],
)
def test_dates_that_lose_no_run_or_that_the_group_chose_pass(project, old, new, group):
    project.released(P, old)
    project.group(group)
    project.publish(P, new)
    assert project.plan().changes == ["update triggers/t"]


def daily(name, hour, **dates):
    return dated(name, frequency="Day", schedule={"hours": [hour]}, **dates)


AM, PM = daily("am", 6), daily("pm", 18)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([AM, PM], [daily("morning", 6), daily("pm", 18, endTime=PAST)]),
        ([AM, PM], [daily("morning", 6), daily("evening", 18, endTime=PAST)]),
        ([AM, PM], [AM, daily("pm", 18, endTime="2024-01-02T00:00:00Z")]),
        ([dated("t")], [dated("t", endTime=PAST), dated("monthly", frequency="Month", startTime=hours_ago(-600))]),
    ],
)
def test_another_trigger_of_the_pipeline_does_not_excuse_the_dates(project, old, new):
    project.released(P, *old)
    project.publish(P, *new)
    assert project.refused().codes == ["lost-schedule"]


def test_the_plan_says_that_a_new_trigger_has_expired(project):
    project.publish(P, dated("t", endTime=PAST))
    assert "t starts to run p but never fires" in project.run("plan", "prod").out


def test_a_window_may_end_where_a_new_one_takes_over(project):
    start = hours_ago(9)
    project.released(P, Q, r.window("old", "p", start=start))
    ended = r.window("old", "p", start=start, endTime=PAST)
    project.publish(P, Q, ended, r.window("new", "q", start=PAST))
    assert project.refused().codes == ["lost-schedule"]
    project.publish(P, Q, ended, new := r.window("new", "p", start=PAST))
    assert project.plan().json["problems"] == []
    project.released(P, Q, r.window("old", "p", start=start), new)
    project.released(P, Q, ended, new)


def test_a_window_may_not_end_under_one_that_waits_for_it(project):
    start = hours_ago(9)
    waiting = r.window("waiting", "q", start=start, after="old")
    project.released(P, Q, r.window("old", "p", start=start), waiting)
    project.publish(P, Q, r.window("old", "p", start=start, endTime=PAST), r.window("new", "p", start=PAST), waiting)
    assert "would wait for it for ever" in project.refused().text


def test_a_schedule_that_is_about_to_begin_is_kept_too(project):
    project.released(P, dated("t", startTime=hours_ago(-30)))
    project.publish(P, dated("t", startTime="2099-01-01T00:00:00Z"))
    refused = project.refused()
    assert (refused.codes, len(refused.json["schedules"])) == (["lost-schedule"], 1)


def test_a_rollback_to_an_end_time_that_has_passed_since_is_refused(project):
    project.released(P, dated("t", endTime=hours_ago(-24)))
    project.released(P, dated("t"))
    project.sandbox.advance_clock(3 * DAY)
    assert project.rollback(code=3).codes == ["lost-schedule"]
    project.rollback("--allow", "lost-schedule")
