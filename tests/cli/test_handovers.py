"""When a trigger takes work over from another, each schedule has one trigger, however the release ends."""

import random
import signal
from collections import Counter

import pytest

from armdeploy.sandbox import Hold, Reply
from tests.support import resources as r
from tests.support.schedules import PADDING, P, Q, refuse, trigger


def refusing_the_new_body(project):
    return lambda request: (
        refuse("/t/start")(request) if "'p'" in str(project.factory.contents()["triggers/t"]) else None
    )


def stopped_at(project, ending, how):
    hold = Hold()
    project.sandbox.before = lambda request: hold if request.path.endswith(ending) and not hold.request else None
    with project.fork("release", "prod", "--yes") as process:
        assert hold.wait()
        process.send_signal(how)
        process.communicate()
    project.sandbox.before = None


@pytest.fixture(params=[[], PADDING], ids=["small", "large"])
def taking_over(project, request):
    """The running trigger t is edited to take over from old."""
    project.released(P, Q, trigger("t", "q"), trigger("old", "p"))
    project.publish(P, Q, r.pipeline("other"), *request.param, trigger("t", "p"))
    return project


def test_an_edited_successor_starts_after_its_predecessor_has_stopped(taking_over):
    taking_over.release()
    events = [each for each in taking_over.events() if "triggers/" in each]
    assert events[2:] == ["write triggers/t", "start triggers/t", "delete triggers/old"]


def test_a_predecessor_runs_on_if_its_edited_successor_cannot_start(taking_over):
    taking_over.sandbox.before = refusing_the_new_body(taking_over)
    assert set(taking_over.release(code=1).codes) == {"trigger-restored", "not-deleted"}
    assert taking_over.factory.running() == {"t", "old"}
    taking_over.sandbox.before = None
    taking_over.release()
    assert taking_over.factory.running() == {"t"}


def test_a_predecessor_runs_again_if_its_edited_successor_is_undone(taking_over):
    taking_over.sandbox.on_write = lambda key, _: Reply.error(400, "No", "No way") if key == "pipelines/other" else None
    assert taking_over.release(code=1).json["verdict"] == "undone"
    assert taking_over.factory.running() == {"t", "old"}


def test_recover_tries_an_edited_successor_again(project):
    project.released(P, Q, trigger("t", "q"), trigger("old", "p"))
    project.publish(P, Q, trigger("t", "q", "p"))
    stopped_at(project, "/t/start", signal.SIGKILL)
    project.sandbox.before = refusing_the_new_body(project)
    project.run("recover", "prod", "--yes", code=1)
    project.sandbox.before = None
    project.run("recover", "prod", "--yes")
    assert project.factory.running() == {"t"}


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_ends_in_its_smoke_test_starts_no_predecessor_beside_its_edited_successor(project, how):
    project.released(P, Q, trigger("t", "q"), trigger("old", "p"))
    project.group("verify: [{pipeline: q}]")
    project.publish(P, Q, trigger("t", "q", "p"))
    stopped_at(project, "/createRun", how)
    project.run("recover", "prod", "--yes")
    assert project.factory.running() == {"t"}
    project.rollback()
    assert project.factory.running() == {"t", "old"}


OTHER = r.pipeline("other")
EACH_ONCE = {"p": 1, "q": 1, "other": 1}
T, T_WITH_P = trigger("t", "q"), trigger("t", "q", "p")
SHAPES = {
    "split": ([T, trigger("old", "p", "other")], [T_WITH_P, trigger("new", "other")]),
    "move": ([T, trigger("u", "p", "other")], [T_WITH_P, trigger("u", "other")]),
    "carve-out": ([T, trigger("u", "p", "other")], [T, trigger("u", "other"), trigger("new", "p")]),
    "window with a dependent": (
        [T, r.window("old", "p"), r.window("waiting", "other", after="old")],
        [T, r.window("new", "p"), r.window("waiting", "other", after="new")],
    ),
}


def handing_over(project, shape, *, before=(), after=()):
    project.released(P, Q, OTHER, *SHAPES[shape][0], *before)
    project.group("verify: [{pipeline: q}]")
    project.publish(P, Q, OTHER, *SHAPES[shape][1], *after)


def schedules(project):
    """Counts the running triggers of each pipeline."""
    contents = project.factory.contents()
    bodies = (contents[f"triggers/{name}"] for name in project.factory.running())
    calls = (call for body in bodies for call in body.get("pipelines") or [body["pipeline"]])
    return Counter(call["pipelineReference"]["referenceName"] for call in calls)


@pytest.mark.parametrize("more", [[], PADDING], ids=["small", "large"])
@pytest.mark.parametrize("shape", SHAPES)
def test_no_pipeline_has_two_triggers_at_any_moment(project, shape, more):
    handing_over(project, shape, after=more)
    seen = []
    project.sandbox.before = lambda _: seen.extend(schedules(project).values())
    project.release()
    assert (max(seen), schedules(project)) == (1, EACH_ONCE)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("shape", SHAPES)
def test_recover_finishes_a_handover_that_has_begun(project, shape, how):
    handing_over(project, shape)
    before = project.factory.running()
    stopped_at(project, "/createRun", how)
    assert max(schedules(project).values()) == 1
    project.run("recover", "prod", "--yes")
    assert schedules(project) == EACH_ONCE
    project.rollback()
    assert (project.factory.running(), schedules(project)) == (before, EACH_ONCE)


@pytest.mark.parametrize(("shape", "refused"), [("split", "t"), ("move", "t"), ("move", "u"), ("carve-out", "u")])
def test_all_of_a_handover_goes_back_if_an_edited_trigger_cannot_start(project, shape, refused):
    handing_over(project, shape)
    running, label = project.factory.running(), f"triggers/{refused}"
    body, no = project.factory.contents()[label], refuse(f"/{refused}/start")
    project.sandbox.before = lambda request: None if project.factory.contents()[label] == body else no(request)
    assert "trigger-restored" in project.release(code=1).codes
    project.sandbox.before = None
    project.run("recover", "prod", "--yes")
    assert (project.factory.running(), schedules(project)) == (running, EACH_ONCE)
    project.release()
    assert (len(project.factory.running()), schedules(project)) == (len(SHAPES[shape][1]), EACH_ONCE)


@pytest.mark.parametrize(
    ("shape", "unwritten", "said"),
    [
        ("split", "new", "has no trigger now"),
        ("carve-out", "new", "has no trigger now"),
        ("move", "t", "has no trigger now"),
        ("move", "u", "runs twice now"),
    ],
)
def test_recover_names_a_handover_that_was_half_written(project, shape, unwritten, said):
    handing_over(project, shape)
    earlier = project.factory.contents().get(f"triggers/{unwritten}")
    stopped_at(project, "/createRun", signal.SIGKILL)
    project.call("POST", f"triggers/{unwritten}/stop")
    if earlier:
        project.factory.put("triggers", unwritten, earlier)
    else:
        project.call("DELETE", f"triggers/{unwritten}")
    assert said in " ".join(project.run("recover", "prod", "--yes", code=1).text.split())
    assert "still partly changed" in project.run("recover", "prod", "--yes").text
    project.release()
    assert schedules(project) == EACH_ONCE


def test_recover_starts_no_successor_beside_another_predecessor(project):
    handing_over(project, "split", before=[trigger("old too", "other")])
    stopped_at(project, "/createRun", signal.SIGKILL)
    project.run("recover", "prod", "--yes", code=1)
    assert project.factory.running() == {"t", "old too"}
    project.release()
    assert project.factory.running() == {"t", "new"}


def test_recover_stops_a_predecessor_that_runs_beside_its_edited_successor(project):
    handing_over(project, "split")
    stopped_at(project, "/createRun", signal.SIGKILL)
    project.call("POST", "triggers/old/start")
    project.run("recover", "prod", "--yes")
    assert project.factory.running() == {"t", "new"}


def test_no_trigger_is_edited_to_do_the_work_of_one_that_is_kept(project):
    project.released(P, Q, OTHER, *SHAPES["split"][0])
    project.publish(P, Q, OTHER, T_WITH_P)
    assert project.refused("--no-delete").codes == ["new-schedule"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize(("shape", "paused"), [("split", "old"), ("move", "u"), ("carve-out", "u")])
def test_paused_work_stays_off_when_its_handover_is_cut_short(project, shape, paused, how):
    handing_over(project, shape)
    project.run("pause", "prod", paused, "--yes")
    stopped_at(project, "/createRun", how)
    assert "p" not in schedules(project)
    project.run("recover", "prod", "--yes")
    assert "p" not in schedules(project)
    project.run("resume", "prod", "--yes")
    assert schedules(project) == EACH_ONCE


def test_recover_stops_a_trigger_that_runs_paused_work(project):
    handing_over(project, "move")
    project.run("pause", "prod", "u", "--yes")
    stopped_at(project, "/createRun", signal.SIGKILL)
    project.call("POST", "triggers/t/start")
    project.run("recover", "prod", "--yes")
    assert project.factory.running() == set()
    project.run("resume", "prod", "--yes")
    assert schedules(project) == EACH_ONCE


def test_a_trigger_that_gives_work_away_and_is_set_to_stopped_goes_back_too(project):
    handing_over(project, "move")
    project.group("triggers: {u: stopped}")
    project.sandbox.before = refusing_the_new_body(project)
    project.release(code=1)
    assert schedules(project) == EACH_ONCE
    project.sandbox.before = None
    project.release()
    assert schedules(project) == {"p": 1, "q": 1}


def refusing_what_is_new(project, name):
    """Azure starts this trigger only with the body that it has now."""
    label, no = f"triggers/{name}", refuse(f"/{name}/start", status=400)
    body = project.factory.contents().get(label)
    return lambda request: None if project.factory.contents().get(label) == body else no(request)


def running_bodies(project):
    contents = project.factory.contents()
    return {name: contents[f"triggers/{name}"] for name in project.factory.running()}


def work(project):
    """Counts the running triggers of each pipeline and arguments. No running window may wait for a stopped one."""
    bodies = running_bodies(project)
    upstream = (each for body in bodies.values() for each in body["typeProperties"].get("dependsOn", ()))
    assert {each["referenceTrigger"]["referenceName"] for each in upstream} <= bodies.keys()
    calls = (call for body in bodies.values() for call in body.get("pipelines") or [body["pipeline"]])
    return Counter((call["pipelineReference"]["referenceName"], str(call.get("parameters") or "")) for call in calls)


BY_REGION = r.pipeline("by region", r.wait(), parameters={"region": {"type": "string"}})
CALLS = ["p", "q", "other", *(("by region", {"region": each}) for each in ("north", "south", "west"))]


def random_triggers(chance):
    owners = [chance.choice("abcd") for _ in CALLS]
    return [
        trigger(name, *(call for call, owner in zip(CALLS, owners, strict=True) if owner == name))
        for name in sorted(set(owners))
    ]


def random_windows(chance):
    names = [chance.choice([name, f"{name} 2"]) for name in "abc"]
    return [
        r.window(name, CALLS[n], after=chance.choice([names[n - 1], names[0], None]) if n else None)
        for n, name in enumerate(names)
    ]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("make", [random_triggers, random_windows])
def test_all_work_runs_once_whichever_start_azure_refuses(either_way, make, seed):
    project, chance = either_way, random.Random(seed)
    project.released(P, Q, OTHER, BY_REGION, *make(chance))
    before, after = work(project), make(chance)
    project.publish(P, Q, OTHER, BY_REGION, *after)
    project.sandbox.before = refusing_what_is_new(project, chance.choice(after)["name"].split("/")[-1].rstrip("')]"))
    project.release(code=None)
    assert work(project) == before
    project.sandbox.before = None
    project.run("recover", "prod", "--yes")
    assert work(project) == before
    project.release()
    assert (len(project.factory.running()), work(project)) == (len(after), before)


def for_region(name, region, **more):
    return trigger(name, ("by region", {"region": region}), **more)


def changing(project, before, after):
    project.released(P, Q, OTHER, BY_REGION, *before)
    project.publish(P, Q, OTHER, BY_REGION, *after)


@pytest.mark.parametrize(("before", "after"), [("south", "west"), ("west", "north"), (None, "north")])
def test_a_stopped_trigger_with_the_same_arguments_is_no_sign_of_a_move(project, before, after):
    earlier = [for_region("manual", before, state="Stopped")] if before else []
    changing(
        project,
        [for_region("t", "north"), *earlier],
        [for_region("t", "south"), for_region("manual", after, state="Stopped")],
    )
    project.release()
    assert project.factory.running() == {"t"}


def renamed_beside_a_move(project, old="Started", new="Started"):
    """The trigger old is renamed, and gets the arguments that t had."""
    changing(
        project,
        [for_region("t", "north"), for_region("old", "west", interval=2, state=old)],
        [for_region("t", "south"), for_region("new", "north", interval=2, state=new)],
    )


@pytest.mark.parametrize(("stopped", "code"), [("new", "lost-schedule"), ("old", "new-schedule")])
def test_moved_arguments_hide_no_rename_from_the_guards(project, stopped, code):
    renamed_beside_a_move(project, **{stopped: "Stopped"})
    assert project.refused().codes == [code]


def test_a_rename_and_the_arguments_that_it_takes_go_back_together(project):
    renamed_beside_a_move(project)
    before = work(project)
    project.sandbox.before = refuse("/new/start", status=400)
    project.release(code=1)
    assert (project.factory.running(), work(project)) == ({"t", "old"}, before)


def test_moved_arguments_hide_no_rename_from_a_pause(project):
    renamed_beside_a_move(project)
    project.run("pause", "prod", "old", "--yes")
    project.release()
    assert project.factory.running() == {"t"}


@pytest.mark.parametrize("giver", [[trigger("u", "other")], [trigger("new", "other")]], ids=["edited", "renamed"])
def test_a_successor_that_was_left_off_before_is_still_due_to_start(project, giver):
    changing(project, [T, trigger("u", "p", "other")], [trigger("t", "q", interval=2), trigger("u", "p", "other")])
    project.sandbox.before = refuse("/t/start", status=400)
    assert "trigger-left-off" in project.release(code=1).codes
    project.publish(P, Q, OTHER, BY_REGION, T_WITH_P, *giver)
    project.release(code=1)
    project.sandbox.before = None
    project.run("recover", "prod", "--yes")
    assert (project.factory.running(), schedules(project)) == ({"t", "u"}, EACH_ONCE)


def test_recover_restarts_a_renamed_window_that_has_a_dependent(project):
    changing(project, *SHAPES["window with a dependent"])
    stopped_at(project, "/new/start", signal.SIGKILL)
    project.sandbox.before = refuse("/new/start", status=400)
    project.run("recover", "prod", "--yes", code=1)
    assert "old" in project.factory.running()


def test_a_deleted_trigger_runs_again_when_the_move_of_its_arguments_is_reverted(project):
    first = [for_region("t", "south"), for_region("old", "north", interval=2)]
    changing(project, first, [for_region("t", "north")])
    project.release()
    project.publish(P, Q, OTHER, BY_REGION, first[0], for_region("old", "north", interval=2, state="Stopped"))
    project.release()
    assert project.factory.running() == {"t", "old"}


def test_the_dates_of_a_trigger_that_gets_the_same_arguments_refuse_no_edit(project):
    later = {"start": "2100-01-01T00:00:00Z"}
    changing(
        project,
        [for_region("t", "north"), for_region("later", "west", **later)],
        [for_region("t", "south"), for_region("later", "north", **later)],
    )
    assert len(project.release().changes) == 2


@pytest.mark.parametrize("ending", ["/createRun", "/t/start"])
def test_recover_keeps_a_predecessor_running_while_its_left_off_successor_cannot_start(project, ending):
    changing(project, [T, trigger("old", "p")], [trigger("t", "q", interval=2), trigger("old", "p")])
    project.sandbox.before = no = refuse("/t/start", status=400)
    project.release(code=1)
    project.group("verify: [{pipeline: q}]")
    project.publish(P, Q, OTHER, BY_REGION, T_WITH_P)
    stopped_at(project, ending, signal.SIGKILL)
    project.sandbox.before = no
    project.run("recover", "prod", "--yes", code=1)
    assert project.factory.running() == {"old"}


def test_a_predecessor_that_was_left_off_is_still_due_to_start_if_its_successor_goes_back(project):
    changing(project, [T, trigger("old", "p")], [T, trigger("old", "p", interval=2)])
    project.sandbox.before = refuse("/old/start", status=400)
    assert "trigger-left-off" in project.release(code=1).codes
    project.publish(P, Q, OTHER, BY_REGION, T_WITH_P)
    project.sandbox.before = refusing_the_new_body(project)
    assert "not-deleted" in project.release(code=1).codes
    project.sandbox.before = None
    project.run("recover", "prod", "--yes")
    assert project.factory.running() == {"t", "old"}
    project.release()
    assert (project.factory.running(), schedules(project)) == ({"t"}, {"p": 1, "q": 1})
