import json

import pytest

from tests.groups.helpers import VAULT, common, only_problem, place, problems, publish_parameters, rendered
from tests.support.resources import (
    global_parameters,
    linked_service,
    parameter,
    pipeline,
    resource,
    secure_string,
    trigger,
    wait,
    web,
)

DEV_URL, PROD_URL = "https://api-dev.example.com/", "https://api.example.com/"
URL = "activities[Call API].typeProperties.url"


def patch(resource, path, **what):
    return json.dumps({"resource": resource, "path": path, **what})


def test_a_dev_host_that_was_replaced_elsewhere_is_refused_until_patched(project):
    publish_parameters(project, {"url": DEV_URL}, pipeline("Load", web("Call API", DEV_URL + "v1")))
    project.group(f"parameters:\n  url: {PROD_URL}")
    problem = only_problem(project)
    assert (problem["code"], place(problem)) == ("dev-value", "prod.yml:2")
    assert URL in problem["hint"]
    assert problems(project, "--allow", "dev-value:pipelines/Load", code=0) == []
    common(project, f"patches: [{patch('pipelines/load', URL, value=PROD_URL)}]")
    assert rendered(project)["pipelines/Load"]["activities"][0]["typeProperties"]["url"] == PROD_URL


def test_a_description_or_a_longer_host_is_no_dev_value(project):
    other = web("Call API", "https://my-api-dev.example.com/")
    publish_parameters(project, {"url": DEV_URL}, pipeline("Load", other, description=f"Was {DEV_URL}"))
    project.group(f"parameters: {{url: '{PROD_URL}'}}")
    assert problems(project, code=0) == []


@pytest.mark.parametrize("start", ["2024-03-01T09:00:00+10:00", "2024-03-01T09:00:00"])
def test_dates_are_sent_as_written(project, start):
    project.publish(pipeline("Load"), trigger("Daily", "Load", start=start))
    end = start.replace("2024", "2099")
    project.group(
        f"patches:\n- {{resource: triggers/Daily, path: typeProperties.recurrence.endTime, add: true, value: {end}}}"
    )
    project.release()
    sent = json.dumps(project.deployments())
    assert f'"{start}"' in sent
    assert f'"{end}"' in sent


def test_patches_keep_types_remove_add_and_go_by_pattern(project):
    project.publish(pipeline("Load a", wait(), description="dev"), pipeline("Load b"), pipeline("Other"))
    seconds = "activities[0].typeProperties.waitTimeInSeconds"
    patches = [
        patch("pipelines/Load*", seconds, value="$(n)"),
        patch("pipelines/Load a", "properties.description", remove=True),
        patch("pipelines/Other", "concurrency", value=2, add=True),
    ]
    project.group(f"variables: {{n: 30}}\npatches: [{', '.join(patches)}]")
    got = rendered(project)
    assert [each["activities"][0]["typeProperties"]["waitTimeInSeconds"] for each in got.values()] == [30, 30, 1]
    assert "description" not in got["pipelines/Load a"]
    assert got["pipelines/Other"]["concurrency"] == 2


def test_a_variable_may_name_the_resource_of_a_patch(project):
    project.publish(pipeline("Load", description="dev"))
    project.group("variables: {it: pipelines/Load}\npatches: {resource: $(it), path: description, value: prod}")
    assert rendered(project)["pipelines/Load"]["description"] == "prod"


def test_a_patch_takes_over_from_a_parameter_and_keeps_a_secure_string_secret(project):
    service = linked_service("Api", url=parameter("url"), password=secure_string("*****"))
    project.publish(service, parameters={"url": "dev"})
    patches = [patch("*/Api", "typeProperties.url", value="x"), patch("*/Api", "typeProperties.password", value="$(P)")]
    project.group(f"patches: [{', '.join(patches)}]")
    settings = rendered(project, env={"P": "hunter2"})["linkedServices/Api"]["typeProperties"]
    assert settings == {"url": "x", "password": secure_string("********")}


@pytest.mark.parametrize(
    ("resource", "path", "code", "hint"),
    [
        ("pipelines/Lode", URL, "stale-override", "'pipelines/Load'"),
        ("pipelines/Load", "activities[Call].typeProperties.url", "stale-override", URL),
        ("pipelines/Load", "concurrency", "stale-override", "add: true"),
        ("pipeline/Load", URL, "bad-pattern", "'pipelines'"),
        ("pipelines/Load", "activities[", "bad-group", "Write it as"),
    ],
)
def test_a_patch_that_matches_nothing_says_what_would(project, resource, path, code, hint):
    project.publish(pipeline("Load", web("Call API", DEV_URL)))
    project.group(f"patches:\n  - {patch(resource, path, value='x')}")
    problem = only_problem(project)
    assert (problem["code"], place(problem)) == (code, "prod.yml:2")
    assert hint in problem["hint"]


def test_global_parameters_merge_by_key_and_keep_their_types(project):
    published = {"Lake": ("string", "dev"), "size": ("int", 1), "kept": ("string", "dev")}
    body = {name: {"type": type, "value": value} for name, (type, value) in published.items()}
    project.publish(resource("globalparameters", "default", body))
    common(project, "global_parameters: {lake: common, size: '5'}\ninherit: globalParameters/kept")
    project.group("global_parameters: {LAKE: 007}")
    got = rendered(project)["globalParameters/default"]
    assert {name: each["value"] for name, each in got.items()} == {"Lake": "007", "size": 5, "kept": "dev"}


def test_global_parameters_take_their_type_from_the_value_when_the_template_has_none(project):
    project.publish(pipeline("Load"))
    vault = f"{{reference: {{keyVault: {{id: {VAULT}}}, secretName: s}}}}"
    project.group(f"global_parameters: {{a: 1, b: '1', c: null, d: {{type: float, value: 2}}, e: {vault}}}")
    got = rendered(project)["globalParameters/default"]
    assert [each["type"] for each in got.values()] == ["int", "string", "string", "float", "string"]


def test_a_global_parameter_or_trigger_that_the_template_lacks_is_stale(project):
    project.publish(global_parameters(lake="dev"), pipeline("Load"), trigger("Nightly", "Load"))
    project.group("global_parameters: {lak: x}\ntriggers: {Nightl: started, 'None*': stopped}")
    found = [(each["code"], place(each), each["hint"].split("'")[1]) for each in problems(project)]
    assert found == [("stale-override", "prod.yml:1", "lake"), ("stale-override", "prod.yml:2", "Nightly")]
