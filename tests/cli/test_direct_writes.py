"""Edited triggers and resends are written without a deployment, and large releases keep each pause short."""

import json
import random
import signal
import threading
import time

import pytest

from armdeploy.sandbox import DROP, Hold, Reply
from tests.support import resources as r
from tests.support.project import DEPLOYMENTS, GROUP_PATH, RELEASING

REFUSED = Reply.error(400, "BadRequest", "No.")
EDITED = [r.wait(seconds=2)]


def deployed(project):
    """The names in each deployment."""
    return [{each["name"].split("/")[-1] for each in one["template"]["resources"]} for one in project.deployments()]


def is_trigger_write(request):
    return request.method == "PUT" and request.path.endswith("/triggers/t")


def test_an_edited_trigger_restarts_while_a_deployment_that_it_does_not_need_goes_on(either_way):
    either_way.released(r.pipeline("p"), r.pipeline("other"), r.trigger("t", "p"))
    either_way.publish(r.pipeline("p"), r.pipeline("other", *EDITED), r.trigger("t", "p", interval=2, description=None))
    started = threading.Event()
    either_way.sandbox.after = lambda request: started.set() if request.path.endswith("/start") else None
    either_way.sandbox.on_write = lambda key, _: None if key == "triggers/t" or started.wait(30) else REFUSED
    either_way.release()
    assert either_way.events() == ["stop triggers/t", "write triggers/t", "start triggers/t", "write pipelines/other"]
    assert deployed(either_way) == [{"other"}]
    assert either_way.written_directly()["triggers/t"].keys() == {"type", "pipelines", "typeProperties"}
    assert either_way.plan().changes == []


@pytest.mark.parametrize("edited", ["p", "inner"])
def test_a_trigger_starts_only_after_all_that_it_runs_is_written(project, edited):
    def factory(interval, edited=None):
        bodies = {"p": [r.call("inner")], "inner": [r.wait("First")]}
        pipelines = (r.pipeline(name, *body, *(EDITED if name == edited else ())) for name, body in bodies.items())
        return *pipelines, r.trigger("t", "p", interval=interval)

    project.released(*factory(1))
    project.publish(*factory(2, edited))
    written = threading.Event()
    project.sandbox.after = lambda request: written.set() if is_trigger_write(request) else None
    project.sandbox.on_write = lambda key, _: None if key == "triggers/t" or written.wait(30) else REFUSED
    project.release()
    assert project.events() == ["stop triggers/t", "write triggers/t", f"write pipelines/{edited}", "start triggers/t"]


def test_a_trigger_whose_calls_need_a_changed_pipeline_is_deployed_after_it(project):
    project.released(r.pipeline("p"), r.trigger("t", "p"))
    project.publish(r.pipeline("p"), r.pipeline("new"), r.trigger("t", "new"))
    project.release()
    assert (project.written_directly(), deployed(project)) == ({}, [{"new", "t"}])


def test_an_undo_waits_for_a_direct_write(project):
    project.released(r.pipeline("p"), r.pipeline("bad"), r.trigger("t", "p"))
    before = project.factory.contents()
    project.publish(r.pipeline("p"), r.pipeline("bad", *EDITED), r.trigger("t", "p", interval=2))
    hold, failed = Hold(), threading.Event()
    project.sandbox.before = lambda request: hold if is_trigger_write(request) else None
    project.sandbox.after = lambda request: failed.set() if request.path.endswith("/operations") else None
    project.sandbox.on_write = lambda key, _: REFUSED if key == "pipelines/bad" else None
    with project.fork("release", "prod", "--yes", "--report", "run.json") as process:
        assert failed.wait(30)
        # Long enough for an undo that did not wait to begin.
        time.sleep(0.5)
        assert project.events() == ["stop triggers/t"]
        hold.land()
        assert process.wait(60) == 1
    assert json.loads((project.root / "run.json").read_text())["verdict"] == "undone"
    assert project.events() == ["stop triggers/t", "write triggers/t", "write triggers/t", "start triggers/t"]
    assert project.factory.contents() == before


def test_a_refused_direct_write_cancels_the_deployment_beside_it(either_way):
    either_way.released(r.pipeline("p"), r.pipeline("other"), r.trigger("t", "p"))
    before = either_way.factory.contents()
    either_way.publish(r.pipeline("p"), r.pipeline("other", *EDITED), r.trigger("t", "p", interval=2))
    cancelled = threading.Event()
    either_way.sandbox.after = lambda request: cancelled.set() if request.path.endswith("/cancel") else None
    either_way.sandbox.on_write = lambda key, _: REFUSED if key == "triggers/t" else cancelled.wait(30) and None
    report = either_way.release(code=1).json
    assert {each["name"]: each["outcome"] for each in report["changes"]} == {"other": "not-attempted", "t": "failed"}
    assert (report["verdict"], either_way.factory.contents()) == ("undone", before)
    assert either_way.events() == ["stop triggers/t", "start triggers/t"]


def with_edited_pipeline_and_trigger(project):
    project.released(r.pipeline("p"), r.trigger("t", "p"))
    project.publish(r.pipeline("p", *EDITED), r.trigger("t", "p", interval=2))
    return project.factory.contents()


def test_a_direct_write_is_undone_even_if_azure_takes_no_deployment(project):
    before, written = with_edited_pipeline_and_trigger(project), threading.Event()
    project.sandbox.after = lambda request: written.set() if is_trigger_write(request) else None
    project.sandbox.before = lambda request: (
        written.wait(30) and REFUSED if request.method == "PUT" and request.path.endswith(RELEASING) else None
    )
    assert project.release(code=1).json["verdict"] == "undone"
    assert (project.factory.contents(), project.factory.running()) == (before, {"t"})


def test_a_deployment_that_a_person_cancels_is_not_sent_again_because_a_direct_write_was(project):
    before, written = with_edited_pipeline_and_trigger(project), threading.Event()
    throttled, first = iter([Reply.error(429, "TooManyRequests", "Wait.")]), iter([True])
    project.sandbox.before = lambda request: next(throttled, None) if is_trigger_write(request) else None
    project.sandbox.after = lambda request: written.set() if is_trigger_write(request) else None

    def cancel(key, _):
        if key == "pipelines/p" and next(first, False) and written.wait(30):
            project.call("POST", f"{DEPLOYMENTS}/armdeploy-adf-prod-changes/cancel", under=GROUP_PATH)

    project.sandbox.on_write = cancel
    assert (project.release(code=1).json["verdict"], project.factory.contents()) == ("undone", before)


def test_a_trigger_that_stays_paused_is_deployed_since_a_late_write_would_not_be_refused(project):
    with_edited_pipeline_and_trigger(project)
    project.run("pause", "prod", "--yes")
    project.release()
    assert (project.written_directly(), deployed(project)) == ({}, [{"p", "t"}])


def test_a_global_parameter_stays_if_a_pipeline_that_reads_it_is_not_really_deleted(project):
    reader = r.pipeline("old", r.web("w", "@pipeline().globalParameters.g"))
    project.released(reader, r.pipeline("p"), r.global_parameters(g="1", h="2"))
    project.publish(r.pipeline("p"), r.global_parameters(h="2"))
    project.sandbox.before = lambda request: Reply(200) if request.method == "DELETE" else None
    assert (project.release(code=1).codes, project.events()) == (["mismatch"], [])


def with_password(project, value):
    project.group(f"parameters: {{password: {value}}}")
    service = r.linked_service("s", password=r.secure_string(r.parameter("password")))
    project.publish(service, parameters={"password": r.SECURE})


def test_a_rotated_secret_arrives_without_a_deployment(either_way):
    with_password(either_way, "$(PASSWORD)")
    either_way.release(env={"PASSWORD": "first-secret"})
    either_way.forget()
    result = either_way.release("--verbose", env={"PASSWORD": "second-secret"})
    assert either_way.deployments() == []
    assert either_way.written_directly()["linkedServices/s"]["typeProperties"]["password"]["value"] == "second-secret"
    assert "second-secret" not in result.text
    either_way.run("status", "prod", "--exit-code")


def test_a_key_vault_reference_is_resent_by_a_deployment(project):
    vault = r.STORAGE.replace("Storage/storageAccounts", "KeyVault/vaults/kv")
    project.sandbox.vault["sftp"] = "from-the-vault"
    with_password(project, f"{{reference: {{keyVault: {{id: {vault}}}, secretName: sftp}}}}")
    project.release()
    project.forget()
    project.release()
    assert (project.written_directly(), deployed(project)) == ({}, [{"s"}])


@pytest.mark.parametrize("seed", range(4))
def test_in_a_large_release_a_trigger_is_stopped_for_its_pipeline_and_starts_after_all_that_it_needs(project, seed):
    chance = random.Random(seed)
    calls = {number: chance.sample(range(number), min(number, chance.choice([0, 0, 1, 2]))) for number in range(36)}
    runs, edited = chance.choices(range(36), k=5), set(chance.sample(range(36), 24))

    def factory(edited, interval):
        for number, called in calls.items():
            yield r.pipeline(f"p{number}", r.wait(seconds=1 + (number in edited)), *(r.call(f"p{n}") for n in called))
        yield from (r.trigger(f"t{index}", f"p{number}", interval=interval) for index, number in enumerate(runs))

    def reach(number):
        return {number}.union(*map(reach, calls[number]))

    project.released(*factory((), 1))
    project.publish(*factory(edited, 2))
    project.release()
    at = project.events().index
    for index, number in enumerate(runs):
        stop, start = at(f"stop triggers/t{index}"), at(f"start triggers/t{index}")
        assert stop < at(f"write triggers/t{index}") < start
        assert number not in edited or stop < at(f"write pipelines/p{number}")
        assert all(at(f"write pipelines/p{each}") < start for each in reach(number) & edited)
    for number in edited:
        assert all(at(f"write pipelines/p{n}") < at(f"write pipelines/p{number}") for n in edited & {*calls[number]})
    assert project.plan().changes == []


@pytest.mark.parametrize("fails", [False, True])
def test_new_event_triggers_of_a_large_release_subscribe_early_and_start_last(project, fails):
    project.publish(*(r.pipeline(f"p{number}") for number in range(70)), r.event_trigger("t", "p0"))
    subscribed = threading.Event()
    project.sandbox.after = lambda request: subscribed.set() if request.path.endswith("/subscribeToEvents") else None
    project.sandbox.on_write = lambda key, _: (
        REFUSED if key == "pipelines/p69" and (not subscribed.wait(30) or fails) else None
    )
    assert project.release(code=int(fails)).json["verdict"] == ("undone" if fails else "done")
    assert subscribed.is_set()
    assert project.factory.contents() == {} if fails else project.events()[-1] == "start triggers/t"


def test_a_resend_that_lands_late_does_not_overwrite_a_later_release(project):
    with_password(project, "$(PASSWORD)")
    project.release(env={"PASSWORD": "first-secret"})
    hold = Hold(Reply.error(504, "GatewayTimeout", "No answer."))
    project.sandbox.before = lambda request: hold if request.method == "PUT" and request.path.endswith("/s") else None
    project.release(env={"PASSWORD": "second-secret"})
    project.release(env={"PASSWORD": "third-secret"})
    assert hold.land().status == 412
    assert "third-secret" in str(project.factory.contents())


@pytest.mark.parametrize("status", [400, 412])
def test_a_resend_whose_answer_was_lost_succeeds(project, status):
    with_password(project, "$(PASSWORD)")
    project.release(env={"PASSWORD": "first-secret"})
    lost = iter([DROP, Reply.error(status, "PreconditionFailed", "The etag is old.")])
    project.sandbox.after = lambda request: next(lost, None) if request.path.endswith("/s") else None
    project.release(env={"PASSWORD": "second-secret"})
    assert "second-secret" in str(project.factory.contents())
    project.run("status", "prod", "--exit-code")


def test_a_cancel_restarts_the_trigger_and_names_a_write_that_has_no_answer(project):
    with_edited_pipeline_and_trigger(project)
    hold = Hold()
    project.sandbox.before = lambda request: hold if is_trigger_write(request) else None
    with project.fork("release", "prod", "--yes") as process:
        assert hold.wait()
        process.send_signal(signal.SIGINT)
        assert "may still take effect" in " ".join(process.communicate()[0].split())
    assert (project.factory.running(), hold.land().status) == ({"t"}, 400)


TIMEOUT = Reply.error(504, "GatewayTimeout", "No answer.")


def interval(project):
    return project.factory.contents()["triggers/t"]["typeProperties"]["recurrence"]["interval"]


def landing_before_the_start(hold, otherwise=lambda request: None):
    def before(request):
        if not request.path.endswith("/start"):
            return otherwise(request)
        time.sleep(0.3)
        hold.land()
        return None

    return before


@pytest.mark.parametrize("retry", ["refused", "written"])
def test_undone_is_not_said_if_a_write_lands_between_the_undo_and_the_restart(project, retry):
    project.released(r.pipeline("p"), r.trigger("t", "p"))
    project.publish(r.pipeline("p", *(EDITED if retry == "written" else ())), r.trigger("t", "p", interval=2))
    hold, written = Hold(TIMEOUT), threading.Event()

    def answer(request):
        if is_trigger_write(request):
            return hold if not hold.request else REFUSED if retry == "refused" else written.set()
        return None

    project.sandbox.before = landing_before_the_start(hold, answer)
    project.sandbox.on_write = lambda key, _: written.wait(30) and REFUSED if key == "pipelines/p" else None
    assert (project.release(code=1).json["verdict"], interval(project)) == ("failed", 2)
    project.sandbox.before = project.sandbox.on_write = None
    project.rollback("--allow", "drift")
    assert (interval(project), project.factory.running()) == (1, {"t"})


def test_recover_sees_a_write_that_lands_before_the_restart(project):
    project.released(r.pipeline("p"), r.trigger("t", "p"))
    project.publish(r.pipeline("p"), r.trigger("t", "p", interval=2))
    hold = Hold()
    project.sandbox.before = lambda request: hold if is_trigger_write(request) else None
    with project.fork("release", "prod", "--yes") as process:
        assert hold.wait()
        process.send_signal(signal.SIGKILL)
        process.communicate()
    project.sandbox.before = landing_before_the_start(hold)
    project.run("recover", "prod", "--yes")
    assert (project.history()[0]["outcome"], interval(project)) == ("failed", 2)
    project.sandbox.before = None
    project.rollback()
    assert (interval(project), project.factory.running()) == (1, {"t"})


def test_a_late_write_over_the_next_releases_trigger_fails_that_release(project):
    project.released(r.pipeline("p"), r.trigger("t", "p"))
    hold = Hold(TIMEOUT)
    project.sandbox.before = lambda request: hold if is_trigger_write(request) else None
    project.released(r.pipeline("p"), r.trigger("t", "p", interval=2))
    project.publish(r.pipeline("p"), r.pipeline("new"), r.trigger("t", "new", interval=3))
    project.sandbox.before = landing_before_the_start(hold)
    assert project.release(code=1).codes == ["mismatch"]
    project.sandbox.before = None
    project.release()
    assert interval(project) == 3


def test_an_undo_stops_a_trigger_again_that_a_late_start_has_started(project):
    project.released(r.pipeline("p"), r.pipeline("bad"), r.trigger("t", "p"))
    project.publish(r.pipeline("p"), r.pipeline("bad", *EDITED), r.trigger("t", "p", interval=2))
    hold, started, writes = Hold(TIMEOUT), threading.Event(), []

    def before(request):
        if request.path.endswith("/start"):
            return hold if not hold.request else started.set()
        writes.extend([request] * is_trigger_write(request))
        if is_trigger_write(request) and len(writes) == 2:
            hold.land()
        return None

    project.sandbox.before = before
    project.sandbox.on_write = lambda key, _: started.wait(30) and REFUSED if key == "pipelines/bad" else None
    assert project.release(code=1).json["verdict"] == "undone"
    assert (interval(project), project.factory.running()) == (1, {"t"})
