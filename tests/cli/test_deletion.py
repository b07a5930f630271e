"""What goes, in which order, and what stays."""

from tests.support import resources as r
from tests.support.project import GROUP, SUBSCRIPTION

FILLER = [r.pipeline(f"filler{n}") for n in range(20)]


def kept(result):
    return {each["resource"]: each["reason"] for each in result.json["kept"]}


def test_referrers_go_first_however_deep_the_reference_and_only_after_the_deployment(project):
    switch = r.activity("Switch", "Switch", cases=[{"value": "x", "activities": [r.call("b")]}])
    loop = r.activity("Loop", "ForEach", activities=[switch])
    chain = [
        r.event_trigger("t", "a"),
        r.pipeline("a", loop),
        r.pipeline("b", r.lookup("d")),
        r.dataset("d", "s"),
        r.linked_service("s"),
    ]
    project.released(*chain, *FILLER)
    project.publish(*FILLER, r.pipeline("new"))
    project.release()
    assert project.events() == [
        *("write pipelines/new", "stop triggers/t", "delete triggers/t", "delete pipelines/a"),
        *("delete pipelines/b", "delete datasets/d", "delete linkedservices/s"),
    ]


def test_what_a_survivor_refers_to_stays_and_the_plan_names_the_referrer(project):
    project.released(r.linked_service("s"), r.dataset("d", "s"), r.pipeline("p"))
    project.put("pipelines", "theirs", r.pipeline("theirs", r.lookup("d"), folder={"name": "Ops/Daily"}))
    project.group("ignore: ['pipelines/*@ops']")
    project.publish(r.pipeline("p"))
    result = project.release()
    assert result.changes == []
    assert kept(result) == {
        "datasets/d": "it is used by pipelines/theirs",
        "linkedServices/s": "it is used by datasets/d",
    }


def test_an_ignored_ssis_runtime_keeps_its_linked_service(project):
    project.released(r.linked_service("s"), r.pipeline("p"))
    ssis = r.runtime(
        "ssis",
        "Managed",
        ssisProperties={"dataProxyProperties": {"stagingLinkedService": r.reference("LinkedService", "s")}},
    )
    project.put("integrationRuntimes", "ssis", ssis)
    project.group("ignore: [integrationRuntimes/*]")
    project.publish(r.pipeline("p"))
    assert kept(project.release()) == {"linkedServices/s": "it is used by integrationRuntimes/ssis"}


def test_infrastructure_stays_unless_allowed(project):
    project.released(r.runtime("own"), r.runtime("other"), r.network(), r.endpoint("blob"), *FILLER)
    project.publish(*FILLER)
    assert len(kept(project.release())) == 4
    assert project.release("--allow", "delete-infrastructure:integrationRuntimes/own").changes == [
        "delete integrationRuntimes/own"
    ]
    assert kept(project.release("--allow", "delete-infrastructure")) == {
        "managedVirtualNetworks/default": "Azure cannot delete it"
    }
    assert len(project.factory.contents()) == 21


def test_under_a_delete_lock_all_else_is_done_and_what_is_left_is_named(project):
    project.released(r.pipeline("p"), r.trigger("t", "p"), r.pipeline("child"), r.pipeline("old", r.call("child")))
    project.sandbox.lock_deletes(SUBSCRIPTION, GROUP)
    project.publish(r.pipeline("p"), r.trigger("t", "p", interval=2))
    for flags, cause in (((), "sandbox-lock"), (("--allow", "preflight"), "ScopeLocked")):
        result = project.release(*flags, code=1)
        assert all(word in result.err for word in (cause, "pipelines/old", "pipelines/child"))
        assert project.factory.running() == {"t"}
    project.sandbox.unlock_deletes(SUBSCRIPTION, GROUP)
    assert project.release().changes == ["delete pipelines/child", "delete pipelines/old"]


def global_values(project):
    return {name: each["value"] for name, each in project.factory.contents()["globalparameters/default"].items()}


def test_dropping_a_global_parameter_is_a_deletion(project):
    reader = r.pipeline("p", r.web("Call", {"type": "Expression", "value": "@pipeline().globalParameters.b"}))
    project.released(r.global_parameters(a="1", b="2", c="3"), reader)
    project.publish(r.global_parameters(a="10"), reader)
    project.release("--no-delete")
    assert global_values(project) == {"a": "10", "b": "2", "c": "3"}
    result = project.release()
    assert result.json["dropped_global_parameters"] == ["c"]
    assert kept(result) == {"globalParameters/b": "it is used by pipelines/p"}
    assert global_values(project) == {"a": "10", "b": "2"}
    assert project.plan().changes == []


def test_live_global_parameters_stay_when_the_template_has_none(project):
    project.factory.put(
        "globalParameters", "default", {"a": {"type": "int", "value": 1}, "b": {"type": "string", "value": "x"}}
    )
    project.released(r.pipeline("p"))
    project.factory.put(
        "globalParameters",
        "default",
        {**project.factory.contents()["globalparameters/default"], "hand": {"type": "bool", "value": True}},
    )
    project.group("global_parameters: {A: '007', b: 5, c: 007}")
    project.release()
    assert global_values(project) == {"a": 7, "b": "5", "hand": True, "c": "007"}


def test_a_global_parameter_added_by_hand_stays_theirs_while_it_is_kept(project):
    project.released(r.pipeline("p"), r.global_parameters(a="1"))
    project.put("globalParameters", "default", r.global_parameters(a="1", hand="x"))
    project.publish(r.pipeline("p"), r.global_parameters(a="2"))
    project.release("--no-delete")
    project.run("status", "prod", "--exit-code")
    assert project.refused().codes == ["drift"]


def test_an_ignored_global_parameter_is_never_written_or_rolled_back(project):
    project.group("ignore: [globalParameters/mark]")
    project.put("globalParameters", "default", r.global_parameters(mark="one"))
    project.released(r.global_parameters(a="1", mark="dev"))
    assert global_values(project) == {"a": "1", "mark": "one"}
    project.released(r.global_parameters(a="2", b="2", mark="dev"))
    project.put("globalParameters", "default", r.global_parameters(a="2", b="2", mark="two", hand="x"))
    project.rollback()
    assert global_values(project) == {"a": "1", "mark": "two", "hand": "x"}
