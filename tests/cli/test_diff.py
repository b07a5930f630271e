"""What counts as a change, and what a deployment holds."""

import json

from tests.support import resources as r
from tests.support.project import FACTORY, GROUP, SUBSCRIPTION


def everything():
    cdc = {"sourceConnectionsInfo": [], "targetConnectionsInfo": [], "policy": {"mode": "Microbatch"}}
    managed = r.runtime("managed", "Managed", computeProperties={"location": "AutoResolve"})
    managed["properties"]["managedVirtualNetwork"] = r.reference("ManagedVirtualNetwork", "default")
    flow = {
        "type": "MappingDataFlow",
        "typeProperties": {
            "sources": [{"name": "s", "dataset": r.reference("Dataset", "d")}],
            "script": "source() ~> s",
        },
    }
    return [
        r.trigger("t", "p"),
        r.event_trigger("e", "p"),
        r.window("w", "p"),
        r.pipeline("p", r.lookup("d"), lastPublishTime="2020-01-01T00:00:00Z"),
        r.resource("dataflows", "f", flow),
        r.dataset("d", "s", structure=None),
        r.linked_service("s"),
        r.resource("credentials", "c", {"type": "ManagedIdentity", "typeProperties": {"resourceId": "/x"}}),
        r.resource("adfcdcs", "capture", cdc),
        r.global_parameters(lake="dev"),
        r.endpoint("blob"),
        managed,
        r.network(),
    ]


def test_every_type_is_created_and_then_identical_source_and_target_give_an_empty_plan(either_way):
    either_way.publish(*everything())
    assert len(either_way.release().changes) == len(either_way.factory.contents()) == 13
    assert either_way.factory.running() == {"t", "e", "w"}
    either_way.forget()
    assert either_way.release().changes == []
    assert either_way.events() == []
    either_way.run("status", "prod", "--exit-code")


def test_a_deployment_is_incremental_and_holds_only_what_changed(project):
    project.released(r.pipeline("a"), r.pipeline("b"))
    project.publish(r.pipeline("a"), r.pipeline("b", r.wait(seconds=2)))
    assert project.release().changes == ["update pipelines/b"]
    [deployment] = project.deployments()
    assert deployment["mode"] == "Incremental"
    assert [each["name"] for each in deployment["template"]["resources"]] == ["adf-prod/b"]


def test_a_plan_and_a_dry_run_send_nothing_but_gets_and_need_only_reader(project):
    project.released(*everything())
    project.publish(*everything(), r.pipeline("new"))
    project.sandbox.set_role("reader", "reader")
    assert project.plan("--exit-code", code=4, env={"ARMDEPLOY_TOKEN": "reader"}).changes == ["create pipelines/new"]
    project.run("release", "prod", "--dry-run", env={"ARMDEPLOY_TOKEN": "reader"})
    assert project.writes() == []


def test_names_written_without_a_space_give_the_same_plan(project):
    project.released(*(r.pipeline(f"p{n}") for n in range(5)))
    path = project.root / "publish/adf-dev/ARMTemplateForFactory.json"
    path.write_text(path.read_text().replace("'), '/", "'),'/"))
    assert project.plan().changes == []


def test_identity_is_type_and_name_ignoring_case(project):
    project.released(r.linked_service("Same"), r.dataset("Same", "Same"), r.pipeline("Same"))
    project.publish(r.linked_service("SAME"), r.pipeline("same"))
    assert project.release().changes == ["delete datasets/Same"]


def test_true_is_not_one_and_order_and_private_keys_count(project):
    for old, new in ((1, True), ([1, 2], [2, 1]), ({"__x": 1}, {"__x": 2}), ([], {}), ("", 0)):
        project.released(r.pipeline("p", value=old))
        project.publish(r.pipeline("p", value=new))
        assert project.release().changes == ["update pipelines/p"]
        assert json.dumps(project.factory.contents()["pipelines/p"]["value"]) == json.dumps(new)


def test_a_time_without_a_zone_differs_from_utc_and_is_sent_as_written(either_way):
    either_way.released(r.pipeline("p"), r.trigger("t", "p", start="2024-01-01T10:00:00.000Z"))
    for start in ("2024-01-01T10:00:00", "2024-01-01T10:00:00+10:00"):
        either_way.publish(r.pipeline("p"), r.trigger("t", "p", start=start))
        assert either_way.release().changes == ["update triggers/t"]
        assert either_way.factory.contents()["triggers/t"]["typeProperties"]["recurrence"]["startTime"] == start


def test_odd_names_and_bracketed_text_arrive_and_go_unharmed(project):
    names = ["with space", "curly {x}", "it's [1]", "ünï 名前", "a=b,c;d@e"]
    project.released(r.pipeline("stays"), *(r.pipeline(name, description="[[dbo].[t]") for name in names))
    assert project.factory.contents()["pipelines/curly {x}"]["description"] == "[dbo].[t]"
    project.publish(r.pipeline("stays"))
    project.release("--allow", "mass-delete")
    assert list(project.factory.contents()) == ["pipelines/stays"]


def test_a_type_newer_than_any_sdk_passes_through(project):
    novel = r.runtime("flow", "Airflow", airflowProperties={"future": [1, {"x": False}]})
    project.released(novel, r.linked_service("s", "ConnectorOf2030", knob=7))
    assert project.factory.contents()["integrationruntimes/flow"] == novel["properties"]


def test_a_pipeline_deleted_by_hand_is_created_again(project):
    project.released(r.pipeline("p"))
    project.factory.delete("pipelines", "p")
    assert project.release().changes == ["create pipelines/p"]


def test_odd_live_bodies_are_tolerated(project):
    project.released(r.pipeline("p"), r.trigger("t", "p"))
    odd = [
        r.activity("Run", "ExecutePipeline"),
        {"pipeline": None},
        "text",
        r.activity("x", "y", pipeline={"referenceName": {}}),
    ]
    project.factory.put("pipelines", "odd", {"activities": odd, "folder": "flat"})
    project.publish(r.pipeline("p"), r.trigger("t", "p", interval=2))
    project.release("--allow", "drift")
    assert project.factory.running() == {"t"}


def test_an_old_style_factory_resource_supplies_global_parameters_and_is_never_written(project):
    properties = {"globalParameters": {"env": {"type": "string", "value": "x"}}, "publicNetworkAccess": "Enabled"}
    factory = {
        "name": r.parameter("factoryName"),
        "type": "Microsoft.DataFactory/factories",
        "apiVersion": "2018-06-01",
    }
    project.publish({**factory, "location": "uksouth", "properties": properties})
    project.release()
    [deployment] = project.deployments()
    assert [each["type"] for each in deployment["template"]["resources"]] == [
        "Microsoft.DataFactory/factories/globalParameters"
    ]


def test_2300_resources_300_secrets_and_over_4_mb_release_with_one_command(either_way):
    services = [
        r.linked_service(f"s{n}", "Sftp", password=r.secure_string(r.parameter(f"s{n}_password"))) for n in range(300)
    ]
    datasets = [r.dataset(f"d{n}", f"s{n % 300}", description=f"{n} " * 500) for n in range(1100)]
    pipelines = [
        r.pipeline(f"p{n}", r.lookup(f"d{n}"), *([r.call(f"p{n + 1}")] * (n % 9 < 8)), description="x" * 2000)
        for n in range(900)
    ]
    path = either_way.publish(
        *pipelines, *datasets, *services, parameters={f"s{n}_password": r.SECURE for n in range(300)}
    )
    assert path.stat().st_size > 4 * 1024 * 1024
    either_way.group("parameters:\n" + "".join(f"  s{n}_password: $(P{n})\n" for n in range(300)))
    either_way.release(env={f"P{n}": f"secret-number-{n}" for n in range(300)})
    contents = either_way.sandbox.find_factory(SUBSCRIPTION, GROUP, FACTORY).contents()
    assert len(contents) == 2300
    assert contents["linkedservices/s299"]["typeProperties"]["password"]["value"] == "secret-number-299"


def test_asterisks_where_no_secret_stands_are_a_value_like_any_other(project):
    project.released(r.pipeline("p", r.activity("Set", "SetVariable", value="xxx")), r.global_parameters(mask="xxx"))
    project.publish(r.pipeline("p", r.activity("Set", "SetVariable", value="***")), r.global_parameters(mask="***"))
    assert project.release().changes == ["update globalParameters/default", "update pipelines/p"]


def test_text_cannot_be_patched_over_a_list(project):
    project.publish(r.pipeline("p"))
    project.group("patches: [{resource: pipelines/p, path: activities, value: x}]")
    assert project.refused().codes == ["wrong-type"]
