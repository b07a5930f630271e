"""A release that is alive, cancelled or dead, and whoever comes next."""

import shutil
import signal
import threading
import time
from contextlib import contextmanager
from itertools import count

import pytest

from armdeploy.sandbox import DROP, Reply
from tests.support import resources as r

FIRST = {"SYSTEM_JOBID": "job", "BUILD_BUILDID": "101", "BUILD_DEFINITIONNAME": "Release sales"}
SECOND = {**FIRST, "BUILD_BUILDID": "102"}


@contextmanager
def held_midway(project, env=FIRST, time_scale="1", *, is_fork=True):
    """A release that has stopped and written its trigger, written two pipelines, and is writing a new trigger."""
    project.released(r.pipeline("p"), r.trigger("t", "p"))
    project.publish(
        r.pipeline("p", r.call("new")), r.pipeline("new"), r.trigger("t", "p", interval=2), r.trigger("t2", "new")
    )
    reached, go = threading.Event(), threading.Event()

    def hold(key, _):
        if key == "triggers/t2" and not reached.is_set():
            while not {"write triggers/t", "write pipelines/p"} <= set(project.events()) and not go.wait(0.01):
                pass
            reached.set()
            go.wait(60)

    project.sandbox.on_write = hold
    with (project.fork if is_fork else project.start)(
        "release", "prod", "--yes", "--report", "run.json", env={**env, "ARMDEPLOY_TIME_SCALE": time_scale}
    ) as process:
        try:
            assert reached.wait(60)
            assert project.factory.running() == set()
            yield process, go
        finally:
            go.set()
            process.kill()


def kill(process):
    process.kill()
    process.wait()


def converges(project, **options):
    project.release(**options)
    assert project.factory.running() == {"t", "t2"}
    project.run("status", "prod", "--exit-code")


def test_a_live_release_refuses_another_and_its_recovery_step_and_goes_on_unharmed(either_way):
    with held_midway(either_way) as (process, go):
        writes = len(either_way.writes())
        assert "Release sales, run 101" in either_way.release(code=3, env=SECOND).err
        either_way.rollback(code=3, env=SECOND)
        either_way.run("recover", "prod", "--yes", code=3, env=SECOND)
        assert "under way" in either_way.run("plan", "prod").out
        assert "under way" in either_way.run("status", "prod", "--exit-code", code=4).out
        assert len(either_way.writes()) == writes
        go.set()
        assert process.wait(60) == 0
    assert either_way.factory.running() == {"t", "t2"}


def test_a_long_release_keeps_showing_life(project):
    with held_midway(project, time_scale="0.005") as (process, go):
        beats = threading.Semaphore(0)
        project.sandbox.advance_clock(400)
        project.sandbox.after = lambda request: beats.release() if request.method == "PUT" else None
        assert beats.acquire(timeout=30)
        project.release(code=3, env=SECOND)
        go.set()
        assert process.wait(60) == 0


@pytest.mark.parametrize("how", ["same job", "silence", "takeover", "same terminal"])
def test_recover_after_a_kill(either_way, how):
    with held_midway(either_way, {} if how == "same terminal" else FIRST) as (process, _):
        kill(process)
        either_way.run("recover", "prod", "--yes", code=3, env=SECOND)
        either_way.sandbox.advance_clock(301 if how == "silence" else 0)
        env = {"same job": FIRST, "same terminal": {}}.get(how, SECOND)
        if how == "silence":
            assert "Run `armdeploy recover prod`." in either_way.run("status", "prod", env=env).out
        result = either_way.run("recover", "prod", "--yes", *(["--allow", "takeover"] * (how == "takeover")), env=env)
    assert "release again" in result.out
    assert either_way.factory.running() == {"t"}
    assert "Nothing to recover" in either_way.run("recover", "prod").out
    converges(either_way, env=SECOND)


def test_a_release_that_meets_a_dead_one_settles_it_first(either_way):
    with held_midway(either_way) as (process, _):
        kill(process)
        either_way.sandbox.advance_clock(301)
        converges(either_way, env=SECOND)


def test_a_killed_release_can_be_rolled_back(project):
    with held_midway(project) as (process, _):
        kill(process)
        project.rollback(env=FIRST)
    assert project.factory.contents().keys() == {"pipelines/p", "triggers/t"}
    assert project.factory.running() == {"t"}


def test_a_release_that_was_taken_over_stops_writing(project):
    with held_midway(project) as (process, go):
        process.send_signal(signal.SIGSTOP)
        project.release("--allow", "takeover", env=SECOND)
        go.set()
        project.forget()
        process.send_signal(signal.SIGCONT)
        output, _ = process.communicate(timeout=60)
    assert (process.returncode, "took the factory over" in output) == (1, True), output
    assert not [event for event in project.events() if not event.startswith("start")]
    project.run("status", "prod", "--exit-code")


def test_a_release_that_slips_in_between_plan_and_claim_is_noticed(project):
    project.released(r.pipeline("p"))
    project.publish(r.pipeline("p", r.wait(seconds=2)))
    reads = iter([False, False, True])

    def slip_in(request):
        if request.path.endswith("-record") and next(reads, False):
            project.fork("release", "prod", "--yes", env=SECOND).communicate(timeout=60)

    project.sandbox.before = slip_in
    assert project.release(code=3, env=FIRST).codes == ["takeover"]
    assert project.events() == ["write pipelines/p"]


@pytest.mark.parametrize("answer", [Reply.error(429, "TooManyRequests", "Slow down"), DROP])
def test_a_lock_request_is_not_sent_again_after_a_rival_has_released(project, answer):
    project.released(r.pipeline("p"))
    project.publish(r.pipeline("p", r.wait(seconds=2)))
    first = iter([True])

    def hold_up(request):
        if request.method == "PUT" and next(first, False):
            project.publish(r.pipeline("p"), r.pipeline("theirs"))
            assert project.fork("release", "prod", "--yes", env=SECOND).wait(60) == 0
            return answer
        return None

    project.sandbox.before = hold_up
    assert project.release(code=3, env=FIRST).codes == ["takeover"]
    assert project.events() == ["write pipelines/theirs"]
    project.run("status", "prod", "--exit-code")


def test_the_verdict_of_a_refused_release_says_that_it_recovered_a_dead_one(project):
    with held_midway(project) as (process, _):
        kill(process)
        project.publish(r.pipeline("p", r.call("missing")), r.trigger("t", "p"))
        headline = project.release(code=3, env=FIRST).json["headline"]
    assert "nothing written" not in headline
    assert "recovery of an earlier release, which started 1 trigger" in headline


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_the_deployment_starts_the_triggers_and_gives_up_ownership(either_way, number):
    with held_midway(either_way, is_fork=False) as (process, _):
        process.send_signal(number)
        output, _ = process.communicate(timeout=60)
        assert process.returncode == 1, output
        assert any(request.path.endswith("/cancel") for request in either_way.writes())
    assert either_way.factory.running() == {"t"}
    assert '"cancelled"' in (either_way.root / "run.json").read_text()
    converges(either_way, env=SECOND)


def test_a_cancelled_release_leaves_without_waiting_for_a_start_that_hangs(project):
    with held_midway(project, is_fork=False) as (process, go):
        project.sandbox.before = lambda request: go.wait(60) and None if request.path.endswith("/start") else None
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate(timeout=40)
        assert "The start of triggers/t is not confirmed" in output
    project.run("recover", "prod", "--yes", env=SECOND)
    assert project.factory.running() == {"t"}


def test_the_commands_in_hints_and_notes_can_be_pasted(project):
    with held_midway(project) as (process, _):
        kill(process)
    project.sandbox.wait_until_idle()
    (project.root / "variable_groups").rename(project.root / "our groups")
    groups = "--groups", "our groups"
    recover = "`armdeploy recover prod --groups 'our groups'`"
    assert recover in " ".join(project.plan(*groups, env=FIRST).json["notes"])
    assert recover in " ".join(project.run("history", "prod", *groups, env=FIRST).out.split())
    project.sandbox.before = lambda request: Reply.error(400, "No", "No") if "/start" in request.path else None
    assert recover in " ".join(project.run("recover", "prod", "--yes", *groups, env=FIRST, code=1).err.split())


def test_a_hint_of_a_rehearsal_does_not_lead_to_the_real_factory(project):
    project.publish(r.pipeline("p"))
    project.release("--sandbox")
    [problem] = project.rollback("--sandbox", "--to", 9, code=3).json["problems"]
    assert "`armdeploy history prod --sandbox`" in problem["hint"]


def test_a_killed_release_is_rolled_back_with_the_one_that_completed_it(project):
    with held_midway(project) as (process, _):
        kill(process)
        shutil.rmtree(project.root / ".armdeploy")
        converges(project, env=FIRST)
    assert project.rollback().json["undoes"] == [2, 3]
    assert "pipelines/new" not in project.factory.contents()
    assert project.factory.running() == {"t"}


def signalled(project, number, at, *arguments, when="before"):
    """Runs a command and signals it at the first writing request whose path ends so."""
    fired = []

    def fire(request):
        if request.method != "GET" and request.path.endswith(at) and not fired:
            fired.append(process.send_signal(number))
            return DROP
        return None

    setattr(project.sandbox, when, fire)
    process = project.fork(*arguments, "prod", "--yes", env={**FIRST, "ARMDEPLOY_TIME_SCALE": "1"})
    output, _ = process.communicate(timeout=60)
    setattr(project.sandbox, when, None)
    assert fired, output
    return output


def refuse(ending):
    return lambda request: Reply.error(400, "No", "No") if request.path.endswith(ending) else None


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_recovery_forgets_no_trigger(project, number):
    project.publish(r.pipeline("p"), r.trigger("t", "p"))
    project.sandbox.before = refuse("/start")
    project.release(code=1)
    signalled(project, number, "/start", "recover")
    project.run("recover", "prod", "--yes", env=FIRST if number == signal.SIGKILL else SECOND)
    assert project.factory.running() == {"t"}
    project.run("status", "prod", "--exit-code")


def test_a_release_killed_before_it_wrote_does_not_stand_in_the_way_of_a_rollback(project):
    for seconds in (1, 2):
        project.released(r.pipeline("p", r.wait(seconds=seconds)))
    project.publish(r.pipeline("p", r.wait(seconds=3)))
    signalled(project, signal.SIGKILL, "-changes", "release")
    project.rollback(env=FIRST)
    assert project.factory.contents() == {"pipelines/p": r.pipeline("p")["properties"]}


def test_in_a_recovery_a_trigger_that_will_not_stop_holds_no_other_back(project):
    project.released(r.pipeline("p"), r.pipeline("q"), r.trigger("t", "p"), r.trigger("old", "q"))
    project.publish(r.pipeline("p"), r.pipeline("q"), r.trigger("t", "p", interval=2), r.trigger("new", "q"))
    signalled(project, signal.SIGKILL, "/old/stop", "release")
    project.sandbox.wait_until_idle()
    project.factory.stop("t")
    project.sandbox.before = refuse("/old/stop")
    project.run("recover", "prod", "--yes", code=1, env=FIRST)
    assert project.factory.running() == {"t", "old"}
    project.sandbox.before = None
    project.release(env=SECOND)
    assert project.factory.running() == {"t", "new"}


def test_a_cancel_catches_a_deployment_whose_submission_was_still_in_flight(project):
    project.released(r.pipeline("p"), r.trigger("t", "p"))
    project.publish(r.pipeline("p", r.wait(seconds=2)), r.trigger("t", "p", interval=2))
    overtaken, over = threading.Event(), threading.Event()

    def hold_the_submission(request):
        if request.method == "PUT" and request.path.endswith("-changes"):
            process.send_signal(signal.SIGINT)
            overtaken.wait(30)

    project.sandbox.before = hold_the_submission
    project.sandbox.after = lambda request: overtaken.set() if request.path.endswith("/cancel") else None
    project.sandbox.on_write = lambda *_: over.wait(30) and None
    process = project.fork("release", "prod", "--yes")
    process.communicate(timeout=60)
    over.set()
    project.sandbox.wait_until_idle()
    assert project.events() == ["stop triggers/t", "start triggers/t"]


def test_a_cancel_during_the_undoing_keeps_the_cause_of_the_failure(project):
    project.released(r.pipeline("p"), r.trigger("t", "p"))
    project.publish(r.pipeline("p", r.wait(seconds=2)), r.trigger("t", "p", interval=2))
    project.sandbox.on_write = lambda key, _: (
        Reply.error(400, "BadRequest", "The cause") if key == "triggers/t" else None
    )
    assert "The cause" in signalled(project, signal.SIGINT, "-undo", "release")
    assert project.factory.running() == {"t"}


def test_a_release_taken_over_during_its_stops_deploys_and_starts_nothing(project):
    project.released(r.pipeline("p"), r.trigger("t", "p"))
    project.publish(r.pipeline("p"), r.trigger("t", "p", interval=2))
    first_stop = iter([True])

    def take_over(request):
        if request.path.endswith("/stop") and next(first_stop, False):
            project.group("triggers: {t: stopped}")
            project.fork("release", "prod", "--yes", "--allow", "takeover", env=SECOND).communicate(timeout=60)
            project.factory.events.clear()

    project.sandbox.before = take_over
    assert project.release(code=1, env=FIRST).codes == ["takeover"]
    assert set(project.events()) <= {"stop triggers/t"}


def test_a_killed_rotation_does_not_count_as_deployed(project):
    project.group("parameters: {url: $(URL)}")
    project.env["URL"] = "first-secret"
    project.released(r.pipeline("p", r.web("Call", r.parameter("url"))), parameters={"url": r.SECURE})
    project.env["URL"] = "second-secret"
    signalled(project, signal.SIGKILL, "-changes", "release")
    assert "had changed no resource" in project.run("recover", "prod", "--yes", env=FIRST).out


def is_slow_read_of_record(request):
    return request.token == "slow" and request.method == "GET" and request.path.endswith(("-record", "-copy"))


def slow_release(project):
    """Releases what is published now, whatever is published later."""
    (project.root / "publish").rename(project.root / "mine")
    return project.fork("release", "prod", "--yes", "--source", "mine", env={"ARMDEPLOY_TOKEN": "slow"})


def test_a_listing_from_before_a_rivals_release_is_made_again(project):
    project.released(r.pipeline("p"))
    go, listed = threading.Event(), threading.Event()
    project.sandbox.before = lambda request: go.wait(30) and None if is_slow_read_of_record(request) else None
    project.sandbox.after = lambda request: listed.set() if request.path.endswith("/pipelines") else None
    with slow_release(project) as slow:
        assert listed.wait(30)
        project.publish(r.pipeline("p", r.wait(seconds=2)))
        project.release()
        time.sleep(0.3)
        go.set()
        assert "1 updated" in slow.communicate(timeout=60)[0]
    project.run("status", "prod", "--exit-code")


def test_a_release_gives_up_if_a_rival_ends_during_every_listing(project):
    project.released(r.pipeline("p"))
    waiting, go = threading.Semaphore(0), threading.Semaphore(0)

    def hold_until_a_rival_has_released(request):
        if is_slow_read_of_record(request) and request.path.endswith("-record"):
            waiting.release()
            go.acquire(timeout=30)

    project.sandbox.before = hold_until_a_rival_has_released
    with slow_release(project) as slow:
        seconds = count(2)
        while slow.poll() is None:
            if waiting.acquire(timeout=0.1):
                project.publish(r.pipeline("p", r.wait(seconds=next(seconds))))
                project.release()
                go.release()
        assert "each time that it was read" in slow.communicate()[0]
    assert slow.returncode == 3
