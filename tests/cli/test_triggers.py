"""Which triggers stop and start, and when."""

from dataclasses import replace

from armdeploy.sandbox import Delays, Reply
from tests.support import resources as r


def test_an_existing_trigger_keeps_its_live_state_and_a_new_one_takes_the_templates(project):
    project.released(r.pipeline("p"), r.trigger("on", "p"), r.trigger("off", "p", "Stopped"))
    edited = [r.trigger("on", "p", "Stopped", interval=2), r.trigger("off", "p", "Started", interval=2)]
    project.publish(r.pipeline("p"), *edited, r.trigger("new on", "p"), r.trigger("new off", "p", "Stopped"))
    project.release()
    assert project.factory.running() == {"on", "new on"}


def test_the_last_matching_rule_wins(project):
    project.released(
        r.pipeline("p"), r.trigger("a1", "p"), r.trigger("a2", "p", "Stopped"), r.trigger("b", "p", "Stopped")
    )
    project.group('triggers: {"*": started, "A*": stopped, a2: started, b: template}')
    project.plan("--exit-code", code=4)
    project.release()
    assert project.factory.running() == {"a2"}


def test_a_state_from_a_parameter_counts_as_evaluated(project):
    project.group("parameters: {state: Started}")
    project.released(r.pipeline("p"), r.trigger("t", "p", r.parameter("state")), parameters={"state": "Stopped"})
    assert project.factory.running() == {"t"}


def test_only_a_trigger_that_changes_is_paused(either_way):
    either_way.released(r.pipeline("p"), r.trigger("same", "p"), r.trigger("edited", "p"))
    either_way.publish(r.pipeline("p", r.wait(seconds=2)), r.trigger("same", "p"), r.trigger("edited", "p", interval=2))
    either_way.release()
    first, *writes, last = either_way.events()
    assert (first, last) == ("stop triggers/edited", "start triggers/edited")
    assert sorted(writes) == ["write pipelines/p", "write triggers/edited"]


def test_an_overridden_trigger_is_touched_only_when_the_override_changes(either_way):
    either_way.group(f"parameters: {{scope: {r.STORAGE}/prod}}")
    either_way.released(
        r.pipeline("p"), r.event_trigger("t", "p", scope=r.parameter("scope")), parameters={"scope": f"{r.STORAGE}/dev"}
    )
    either_way.release()
    assert either_way.events() == []
    either_way.group(f"parameters: {{scope: {r.STORAGE}/prod2}}")
    either_way.release()
    assert either_way.events() == ["stop triggers/t", "write triggers/t", "start triggers/t"]
    assert either_way.factory.subscription("t") == "Enabled"


def test_pause_stops_a_trigger_while_anything_that_it_reaches_changes(project):
    def publish(url, other):
        services = [r.linked_service("s", url=url), r.linked_service("other", url=other)]
        project.publish(
            *services,
            r.dataset("d", "s"),
            r.pipeline("child", r.lookup("d")),
            r.pipeline("p", r.call("child")),
            r.trigger("t", "p"),
        )
        project.forget()
        project.release()
        return project.events()

    project.group("pause: [T*]")
    publish("a", "a")
    assert publish("a", "b") == ["write linkedservices/other"]
    assert publish("b", "b") == ["stop triggers/t", "write linkedservices/s", "start triggers/t"]


def test_a_pause_does_not_last_through_unrelated_writes(project):
    def resources(n):
        used = [r.dataset(f"d{k}", "s", description=str(n)) for k in range(20)]
        unrelated = [r.pipeline(f"u{k}", r.wait(seconds=n)) for k in range(20)]
        runs = r.pipeline("p", r.wait(seconds=n), *(r.lookup(f"d{k}") for k in range(20)))
        return [r.linked_service("s"), *used, *unrelated, runs, r.trigger("t", "p", interval=n)]

    project.released(*resources(1))
    project.publish(*resources(2))
    project.release()
    events = project.events()
    assert all(event.startswith("write datasets") for event in events[:20])
    assert (events[20], set(events[21:23])) == ("stop triggers/t", {"write pipelines/p", "write triggers/t"})
    assert [len(each["template"]["resources"]) for each in project.deployments()] == [20, 1, 20]


def test_dependents_stop_first_and_start_last(either_way):
    chain = [r.pipeline("p"), r.window("c", "p", after="b"), r.window("b", "p", after="a")]
    either_way.released(*chain, r.window("a", "p"))
    either_way.publish(*chain, r.window("a", "p", maxConcurrency=2))
    either_way.release()
    assert either_way.events() == [
        *("stop triggers/c", "stop triggers/b", "stop triggers/a", "write triggers/a"),
        *("start triggers/a", "start triggers/b", "start triggers/c"),
    ]


def test_a_dependent_waits_for_its_new_upstream(project):
    project.released(r.pipeline("p"), r.window("b", "p"))
    project.publish(r.pipeline("p"), r.window("a", "p"), r.window("b", "p", after="a"))
    project.release()
    assert project.events()[-2:] == ["start triggers/a", "start triggers/b"]


def test_a_renamed_trigger_never_runs_beside_its_successor(project):
    project.released(r.pipeline("p"), r.trigger("old", "p"))
    project.publish(r.pipeline("p"), r.trigger("new", "p"))
    project.release()
    assert project.events().index("stop triggers/old") < project.events().index("start triggers/new")
    assert project.factory.running() == {"new"}


def test_an_ignored_trigger_is_never_stopped(project):
    project.group("ignore: [triggers/app_*]\npause: ['*']")
    project.released(r.pipeline("p"))
    project.put("triggers", "app_1", r.trigger("app_1", "p"), start=True)
    project.forget()
    project.publish(r.pipeline("p", r.wait(seconds=2)), r.trigger("app_2", "p"))
    project.release()
    assert project.events() == ["write pipelines/p"]


def test_a_start_waits_for_the_event_subscription(either_way):
    either_way.sandbox.settings = replace(either_way.sandbox.settings, delays=Delays(subscription=0.2))
    either_way.released(r.pipeline("p"), r.event_trigger("e", "p"))
    either_way.publish(r.pipeline("p"), r.event_trigger("e", "p", path="/other/blobs/"))
    either_way.release()
    assert either_way.factory.running() == {"e"}
    assert either_way.factory.subscription("e") == "Enabled"


def test_the_wait_for_a_subscription_has_a_deadline(project):
    project.sandbox.settings = replace(project.sandbox.settings, delays=Delays(subscription=1e6))
    project.publish(r.pipeline("p"), r.event_trigger("e", "p"), r.trigger("t", "p"))
    result = project.release(code=1, env={"ARMDEPLOY_TIME_SCALE": "0.001"})
    assert result.codes == ["trigger-left-off"]
    assert project.factory.running() == {"t"}


def test_one_of_51_starts_answering_500_is_retried(project):
    failures = iter([Reply.error(500, "InternalServerError", "Oops")])
    project.sandbox.before = lambda request: next(failures, None) if request.path.endswith("t7/start") else None
    project.released(r.pipeline("p"), *(r.trigger(f"t{n}", "p") for n in range(51)))
    assert len(project.factory.running()) == 51


def test_a_trigger_that_will_not_start_holds_nothing_back_and_is_remembered_until_it_runs(project):
    project.released(r.pipeline("p"), r.pipeline("old"), r.trigger("a", "p"), r.trigger("b", "p"))
    project.publish(r.pipeline("p"), r.trigger("a", "p", interval=2), r.trigger("b", "p", interval=2))
    project.sandbox.before = lambda request: (
        Reply.error(400, "BadRequest", "No way") if request.path.endswith("a/start") else None
    )
    for _ in range(2):
        result = project.release(code=1)
        assert "triggers/a is off" in result.text
        assert "No way" in result.text
    assert project.factory.running() == {"b"}
    assert "pipelines/old" not in project.factory.contents()
    assert "triggers/a" in project.run("status", "prod", "--exit-code", code=4).out
    project.sandbox.before = None
    project.release()
    assert project.factory.running() == {"a", "b"}
    project.factory.stop("a")
    project.release()
    assert project.factory.running() == {"b"}


def test_a_lost_subscription_is_reported_by_status_and_mended_by_recover(either_way):
    either_way.released(r.pipeline("p"), r.event_trigger("e", "p"))
    either_way.factory.lose_subscription("e")
    assert "lost its event subscription" in either_way.run("status", "prod", "--exit-code", code=4).out
    either_way.sandbox.set_role("reader", "reader")
    assert "not checked" in either_way.run("status", "prod", env={"ARMDEPLOY_TOKEN": "reader"}).out
    either_way.run("recover", "prod", "--yes")
    assert either_way.factory.subscription("e") == "Enabled"


def test_a_running_change_data_capture_is_paused_for_its_update(either_way):
    def capture(mode):
        return r.resource(
            "adfcdcs", "c", {"sourceConnectionsInfo": [], "targetConnectionsInfo": [], "policy": {"mode": mode}}
        )

    either_way.released(capture("Microbatch"))
    either_way.call("POST", "adfcdcs/c/start")
    either_way.forget()
    either_way.publish(capture("Realtime"))
    either_way.release()
    assert either_way.events() == ["stop adfcdcs/c", "write adfcdcs/c", "start adfcdcs/c"]


def test_recover_leaves_off_what_the_group_now_says_is_stopped(project):
    project.publish(r.pipeline("p"), r.trigger("t", "p"))
    project.sandbox.before = lambda request: Reply.error(400, "No", "No") if request.path.endswith("/start") else None
    project.release(code=1)
    project.sandbox.before = None
    project.group("triggers: {t: stopped}")
    project.run("recover", "prod", "--yes")
    assert project.factory.running() == set()
