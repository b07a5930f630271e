"""After a release the factory has the same schedules, unless the source or the variable group changed them."""

import pytest

from armdeploy.sandbox import Reply
from tests.support import resources as r
from tests.support.project import FACTORY, GROUP, SUBSCRIPTION
from tests.support.schedules import DAY, LOAD, PADDING, P, Q, hours_ago, refuse, stopped, trigger


def tables(prefix, count=6, off=()):
    states = {n: "Stopped" if n in off else "Started" for n in range(count)}
    return [trigger(f"{prefix} {n}", ("p", {"table": f"t{n}"}), state=state) for n, state in states.items()]


MASTER = r.pipeline("master", r.call("p"), r.call("q"))
LOSSES = {
    "renamed": ([P, trigger("old", "p")], [P, stopped("new", "p")]),
    "renamed with its pipeline": ([P, trigger("old", "p")], [r.pipeline("p2", *LOAD), stopped("new", "p2")]),
    "renamed with its pipeline, edited": (
        [P, trigger("old", "p")],
        [r.pipeline("p2", *LOAD, r.wait()), stopped("new", "p2", interval=3)],
    ),
    "renamed with other arguments": ([P, trigger("old", ("p", {"a": 1}))], [P, stopped("new", ("p", {"a": 2}))]),
    "one of many on a pipeline": (
        [P, *tables("old")],
        [P, *tables("on", off=[4])[:4], *tables("on")[5:], stopped("new", ("p", {"table": "t4"}))],
    ),
    "split by time": ([P, trigger("old", "p")], [P, trigger("day", "p", interval=2), stopped("new", "p", interval=3)]),
    "split by pipeline": ([P, Q, trigger("old", "p", "q")], [P, Q, trigger("old", "p"), stopped("new", "q")]),
    "moved to a stopped trigger": (
        [P, Q, trigger("old", "p"), stopped("new", "q")],
        [P, Q, stopped("new", "q", "p")],
    ),
    "arrived a release earlier": (
        [P, trigger("old", "p"), stopped("new", "p", interval=2)],
        [P, stopped("new", "p", interval=2)],
    ),
    "wrapped in a new pipeline": ([P, Q, trigger("old", "p")], [P, Q, MASTER, stopped("new", "master")]),
    "taken out of its caller": (
        [P, Q, MASTER, trigger("old", "master")],
        [P, Q, r.pipeline("master", r.call("p")), trigger("old", "master"), stopped("new", "q")],
    ),
    "another type": ([P, trigger("old", "p")], [P, r.event_trigger("new", "p", "Stopped")]),
}


@pytest.mark.parametrize("case", LOSSES)
def test_a_successor_that_would_stay_stopped_is_refused_until_the_group_decides(project, case):
    before, after = LOSSES[case]
    project.released(*PADDING, *before)
    project.publish(*PADDING, *after)
    result = project.refused()
    assert result.codes == ["lost-schedule"]
    assert "'new'" in result.json["problems"][0]["hint"]
    project.plan("--allow", "lost-schedule:triggers/new")
    project.group("triggers: {new: stopped}")
    project.plan()
    project.group("triggers: {new: started}")
    project.release()
    assert "new" in project.factory.running()


HARMLESS = {
    "dropped": ([P, Q, trigger("a", "p"), stopped("b", "q")], [P, Q, stopped("b", "q")], set()),
    "dropped beside one with other arguments": ([P, *tables("t", 2, off=[1])], [P, tables("t", 2, off=[1])[1]], set()),
    "dropped with its pipeline": ([P, trigger("a", "p")], [Q, stopped("b", "q")], set()),
    "added stopped": ([P, trigger("a", "p")], [P, trigger("a", "p"), stopped("b", "p")], {"a"}),
    "renamed beside a stopped twin": (
        [P, trigger("a", "p"), stopped("b", "p")],
        [P, trigger("c", "p"), stopped("b", "p")],
        {"c"},
    ),
    "all renamed": ([P, *tables("a", off=[2])], [P, *tables("b", off=[2])], {f"b {n}" for n in (0, 1, 3, 4, 5)}),
    "sharing only a called pipeline": (
        [Q, r.pipeline("x", r.call("q"), *LOAD), trigger("a", "x")],
        [Q, r.pipeline("y", r.call("q")), stopped("b", "y")],
        set(),
    ),
}


@pytest.mark.parametrize("case", HARMLESS)
def test_what_the_source_decided_is_not_refused(project, case):
    before, after, running = HARMLESS[case]
    project.released(*PADDING, *before)
    project.released(*PADDING, *after)
    assert project.factory.running() == running


def test_a_successor_does_not_start_in_place_of_a_trigger_that_is_kept_stopped(project):
    project.released(P, trigger("old", "p"))
    project.factory.stop("old")
    project.publish(r.pipeline("p2", *LOAD), trigger("new", "p2"))
    assert project.refused().codes == ["new-schedule"]
    project.group("triggers: {new: stopped}")
    project.release()
    assert project.factory.running() == set()


def test_the_plan_lists_each_schedule_that_begins_or_ends(project):
    project.released(P, Q, trigger("gone", "q"), trigger("edited", ("p", {"a": 1})), trigger("same", "p"))
    project.publish(P, Q, trigger("edited", ("p", {"a": 2}), "q"), trigger("same", "p", interval=2))
    listed = {
        (each["action"], each["trigger"], each["pipeline"])
        for each in project.plan("--report", "plan.html", "--report", "plan.md").json["schedules"]
    }
    assert listed == {("end", "gone", "q"), ("begin", "edited", "q"), ("change", "edited", "p")}
    for text in (
        project.run("plan", "prod").out,
        *((project.root / f"plan.{end}").read_text() for end in ("html", "md")),
    ):
        assert "no longer runs" in text


def test_an_export_that_lacks_its_triggers_is_a_mass_delete(project):
    project.released(*PADDING, P, *tables("t", 8))
    project.publish(*PADDING, P, *tables("t", 3))
    assert project.refused().codes == ["mass-delete"]
    project.released(*PADDING, P, *tables("t", 4))


def test_no_delete_leaves_a_departed_trigger_running_unless_its_successor_runs(project):
    project.released(P, Q, *tables("t"), trigger("old", "q"))
    project.put("triggers", "theirs", trigger("theirs", "q", interval=5), start=True)
    project.publish(Q, trigger("new", "q"))
    project.release("--no-delete")
    assert project.factory.running() == {"theirs", "new", *(f"t {n}" for n in range(6))}


def test_a_successor_is_remembered_while_no_delete_keeps_the_old_trigger(project):
    project.released(P, trigger("old", ("p", {"a": 1})))
    project.publish(r.pipeline("p2", *LOAD), stopped("new", ("p2", {"a": 2})))
    project.release("--no-delete")
    assert project.factory.running() == {"old"}
    assert project.refused().codes == ["lost-schedule"]


@pytest.mark.parametrize(
    ("days", "returns", "runs"),
    [(29, ("p", {"a": 1}), True), (31, ("p", {"a": 1}), False), (1, ("p", {"a": 2}), False)],
)
def test_a_trigger_that_returns_runs_again(project, days, returns, runs):
    project.released(P, stopped("t", ("p", {"a": 1})))
    project.factory.start("t")
    project.released(P)
    project.released(P, Q)
    project.sandbox.advance_clock(days * DAY)
    project.released(P, Q, stopped("t", returns))
    assert project.factory.running() == ({"t"} if runs else set())


def test_a_trigger_that_was_replaced_and_kept_runs_again_when_it_returns(project):
    project.released(P, trigger("old", "p"))
    project.publish(P, trigger("new", "p"))
    for _ in range(2):
        project.release("--no-delete")
    project.released(P, stopped("old", "p"))
    assert project.factory.running() == {"old"}


def test_a_factory_that_was_made_again_gets_its_trigger_states_back(project):
    project.released(P, Q, stopped("on", "p"), trigger("off", "q"))
    project.factory.start("on")
    project.factory.stop("off")
    project.release()
    project.sandbox.remove_factory(SUBSCRIPTION, GROUP, FACTORY)
    project.factory = project.sandbox.add_factory(SUBSCRIPTION, GROUP, FACTORY)
    project.sandbox.on_write = lambda key, _: Reply.error(400, "No", "No") if key == "triggers/on" else None
    project.release(code=1)
    project.sandbox.on_write = None
    project.release()
    assert project.factory.running() == {"on"}


def test_a_trigger_that_a_person_stopped_stays_off_and_is_named_until_that_is_decided(project):
    project.released(P, trigger("t", "p"))
    project.released(P, trigger("t", "p", interval=2))
    project.factory.stop("t")
    project.rollback()
    project.released(P)
    project.released(P, trigger("t", "p"))
    assert project.factory.running() == set()
    assert "Someone has stopped triggers/t" in str(project.release().json["notes"])
    assert "triggers/t" in project.run("status", "prod", "--exit-code", code=4).out
    project.group("triggers: {t: stopped}")
    assert project.plan().json["notes"] == []
    project.run("status", "prod", "--exit-code")


def test_a_rollback_of_a_rename_does_not_start_what_a_person_stopped(project):
    project.released(P, trigger("old", "p"))
    project.released(P, trigger("new", "p"))
    project.factory.stop("new")
    project.rollback()
    assert ("triggers/old" in project.factory.contents(), project.factory.running()) == (True, set())


def test_an_old_trigger_stops_just_before_its_successor_starts_and_is_deleted_afterwards(project):
    project.released(P, trigger("old", "p"))
    project.publish(r.pipeline("p", *LOAD, r.wait()), trigger("new", "p"))
    project.release()
    assert list(dict.fromkeys(project.events()))[-3:] == [
        "stop triggers/old",
        "start triggers/new",
        "delete triggers/old",
    ]


@pytest.mark.parametrize("when", ["before", "after"])
def test_an_old_trigger_runs_on_if_its_successor_does_not_start(either_way, when):
    either_way.released(P, Q, r.event_trigger("old", "p"))
    either_way.publish(r.pipeline("p2", *LOAD), r.event_trigger("new", "p2"))
    setattr(either_way.sandbox, when, refuse("/new/start"))
    assert "triggers/old runs on" in either_way.release(code=1).err
    setattr(either_way.sandbox, when, None)
    either_way.run("recover", "prod", "--yes")
    assert either_way.factory.running() == {"old"}
    assert either_way.factory.contents().keys() == {"pipelines/p", "pipelines/p2", "triggers/old", "triggers/new"}
    either_way.release()
    assert either_way.factory.running() == {"new"}
    assert either_way.factory.contents().keys() == {"pipelines/p2", "triggers/new"}


def test_a_trigger_that_will_not_start_after_an_edit_gets_its_earlier_body_back(either_way):
    either_way.released(P, trigger("t", "p"))
    before = either_way.factory.contents()
    either_way.publish(Q, trigger("t", "q", interval=2))
    no = refuse("/t/start", status=400)
    either_way.sandbox.before = lambda request: (
        no(request) if "'q'" in str(either_way.factory.contents()["triggers/t"]) else None
    )
    assert either_way.release(code=1).codes == ["not-deleted", "trigger-restored"]
    assert either_way.factory.running() == {"t"}
    assert before.items() <= either_way.factory.contents().items()
    either_way.sandbox.before = None
    either_way.release()
    assert either_way.factory.contents().keys() == {"pipelines/q", "triggers/t"}


@pytest.mark.parametrize("how", ["renamed", "returned", "from a schedule"])
def test_no_window_that_the_predecessor_ran_is_run_again(project, how):
    start = hours_ago(3)
    project.released(P, Q, trigger("old", "p") if how == "from a schedule" else r.window("old", "p", start=start))
    if how == "returned":
        project.released(P, Q)
    name = "old" if how == "returned" else "new"
    project.publish(P, Q, r.window(name, "p", start=start))
    assert "3 windows" in project.refused().err
    project.released(P, Q, r.window(name, "p", start=hours_ago(0)))
    assert project.factory.running() == {name}


def test_an_upstream_window_does_not_leave_under_an_ignored_one_that_runs(project):
    project.group("ignore: [triggers/theirs]")
    project.released(P, Q, r.window("up", "p"))
    project.put("triggers", "theirs", r.window("theirs", "q", after="up"), start=True)
    project.publish(P, Q)
    assert project.refused().codes == ["lost-schedule"]


P2 = r.pipeline("p2", *LOAD)


@pytest.mark.parametrize("trigger_too", [True, False])
def test_a_renamed_pipeline_may_arrive_a_release_before_the_old_one_leaves(project, trigger_too):
    project.released(*PADDING, P, trigger("old", "p"))
    project.released(*PADDING, P, trigger("old", "p"), P2, *[stopped("new", "p2")] * trigger_too)
    project.publish(*PADDING, P2, stopped("new", "p2"))
    assert project.refused().codes == ["lost-schedule"]


def test_a_rename_whose_start_failed_is_still_one_at_the_next_release(project):
    project.released(P, trigger("old", "p"))
    project.publish(P2, trigger("new", "p2"))
    project.sandbox.before = refuse("/new/start")
    for _ in range(2):
        project.release(code=1)
        assert project.factory.running() == {"old"}
    project.sandbox.before = None
    project.release("--no-delete")
    assert project.factory.running() == {"new"}


def test_renames_are_found_among_hundreds(project):
    def jobs(name, make):
        pipelines = [
            r.pipeline(f"{name} {n}", r.web("Call", f"https://h/{n}"), folder={"name": name}) for n in range(150)
        ]
        return [*pipelines, *(make(f"{name} {n}", f"{name} {n}") for n in range(150))]

    project.released(*jobs("old", trigger))
    project.publish(*jobs("new", stopped))
    assert len(project.plan("--allow", "mass-delete", code=3).json["problems"]) == 150


def test_no_delete_does_not_run_a_schedule_twice_at_the_first_release(project):
    project.put("pipelines", "p", P)
    project.put("triggers", "old", trigger("old", "p"), start=True)
    project.publish(P, trigger("new", "p"))
    project.release("--no-delete")
    assert project.factory.running() == {"new"}


@pytest.mark.parametrize("kept_by", ["ignore", "--no-delete"])
def test_a_successor_does_not_start_beside_an_old_trigger_that_is_kept(project, kept_by):
    project.released(P, Q, trigger("old", "p", "q"))
    project.publish(P, Q, trigger("new", "p"))
    project.group("ignore: [triggers/old]" if kept_by == "ignore" else "")
    assert project.refused(*["--no-delete"] * (kept_by != "ignore")).codes == ["new-schedule"]


def test_a_returning_trigger_takes_the_state_of_its_successor_into_account(project):
    project.released(P, trigger("t", "p"))
    project.released(P, trigger("t2", "p"))
    project.publish(P, trigger("t2", "p"), stopped("t", "p"))
    assert project.plan().json["schedules"] == []
    project.factory.stop("t2")
    project.publish(P, stopped("t", "p"))
    assert project.refused().codes == ["new-schedule"]


def test_a_rename_is_noticed_in_a_factory_that_was_made_again(project):
    project.released(P, trigger("old", "p"))
    project.sandbox.remove_factory(SUBSCRIPTION, GROUP, FACTORY)
    project.factory = project.sandbox.add_factory(SUBSCRIPTION, GROUP, FACTORY)
    project.publish(P, stopped("new", "p"))
    assert project.refused().codes == ["lost-schedule"]


def test_backfill_goes_by_when_the_predecessor_ran(project):
    old = r.window("old", "p", start=hours_ago(9), endTime=hours_ago(5))
    project.released(P, old)
    project.group("triggers: {old: stopped}")
    project.release()
    project.group("triggers: {new: started}")
    project.publish(P, r.window("new", "p", start=hours_ago(9)))
    assert "4 windows" in project.refused().err
    project.released(P, r.window("new", "p", start=old["properties"]["typeProperties"]["endTime"]))
