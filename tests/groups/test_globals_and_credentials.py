"""Each global parameter and each credential's identity is set or inherited."""

import re

import pytest

from tests.groups.dev_values import BESIDE, credential, entries, group_text, init, live_globals, reader
from tests.groups.helpers import common, declared, only_problem, place, problems, publish_parameters
from tests.support import resources as r
from tests.support.fixtures import echoing


@pytest.fixture(autouse=True)
def nothing_inherited(project):
    common(project, "")


# Global parameters and credentials in the template


@pytest.mark.parametrize(
    ("group", "result"),
    [
        ("", None),
        ("inherit: [stage, '*e', credentials/*]", None),
        ("global_parameters: {Stage: PROD}", "PROD"),
        ("patches: {resource: globalParameters/default, path: stage.value, value: PROD}", "PROD"),
        ("ignore: globalParameters/stage", "PROD"),
        ("inherit: globalparameters/STAGE", "DEV"),
        ("inherit: '*'", "DEV"),
    ],
)
def test_a_plain_global_parameter_is_set_or_inherited(project, group, result):
    project.factory.put("globalParameters", "default", entries(stage="PROD"))
    project.publish(r.global_parameters(stage="DEV"))
    project.group(group)
    if result is None:
        (problem,) = project.refused().json["problems"]
        assert problem["code"] == "unset-parameter"
        assert "globalParameters/stage" in problem["hint"]
    else:
        project.release()
        assert live_globals(project) == {"stage": result}


@pytest.mark.parametrize("value", [[], {"host": "dev", "port": r.parameter("port")}, "[concat('d', 'ev')]"])
def test_a_global_parameter_with_any_plain_part_needs_a_decision(project, value):
    project.publish(
        r.resource("globalparameters", "default", {"a": {"type": "object", "value": value}}), parameters={"port": "1"}
    )
    project.group("parameters: {port: 2}")
    assert only_problem(project)["code"] == "unset-parameter"


def test_what_the_template_works_out_from_the_target_or_a_parameter_needs_none(project):
    identity = "[resourceId('Microsoft.ManagedIdentity/userAssignedIdentities', 'etl')]"
    whole = r.resource("credentials", "whole", r.parameter("body"))
    parameters = {"body": declared("object", {})}
    project.publish(
        r.global_parameters(me=r.parameter("factoryName")), credential("etl", identity), whole, parameters=parameters
    )
    project.group("parameters: {body: {type: ManagedIdentity, typeProperties: {resourceId: /prod}}}")
    assert problems(project, code=0) == []


def test_inheriting_one_covers_the_parameter_that_fills_only_it(project):
    resources = r.global_parameters(a=r.parameter("a"), b=r.parameter("b")), credential("etl", r.parameter("id"))
    project.publish(
        *resources, r.linked_service("Api", url=r.parameter("b")), parameters=dict.fromkeys(["a", "b", "id"], "dev")
    )
    project.group("inherit: [globalParameters/*, credentials/etl]")
    assert "parameter 'b'" in only_problem(project)["message"]


@pytest.mark.parametrize(
    ("type", "key"), [("ManagedIdentity", "resourceId"), ("ServicePrincipal", "servicePrincipalId")]
)
@echoing
def test_a_credentials_identity_is_set_or_inherited(project, type, key):
    project.put("credentials", "etl", credential("etl", "prod", key, type))
    project.publish(credential("etl", "dev", key, type))
    (problem,) = project.refused().json["problems"]
    assert problem["code"] == "unset-parameter"
    project.group("patches: " + re.search(r"\{.*\}", problem["hint"])[0].replace("...", "prod"))
    assert project.plan().changes == []
    project.group("inherit: credentials/etl")
    assert project.plan().changes == ["update credentials/etl"]
    project.group(f"target: {{factory: {r.DEV}}}")
    assert problems(project, code=0) == []


def test_only_those_two_types_can_be_inherited(project):
    project.publish(r.pipeline("Load"))
    project.group("inherit: pipelines/Load")
    assert only_problem(project)["code"] == "bad-pattern"


# Global parameters beside the template


@pytest.mark.parametrize("file", [BESIDE, BESIDE.replace("globalParameters/", "")])
def test_one_that_is_read_and_lacking_is_released_once_decided(project, file):
    project.factory.put("globalParameters", "default", entries(own="prod", other="prod"))
    project.publish(reader("size", "Stage", "own"))
    project.write(file, entries(size=5, stage="DEV", own="dev", unread="dev"))
    project.group("inherit: '*'")
    assert "size, stage, own" in project.run("check").out
    assert [each["code"] for each in project.refused().json["problems"]] == ["unset-parameter"] * 2
    project.group("inherit: globalParameters/*\nglobal_parameters: {SIZE: '7'}")
    project.release()
    assert live_globals(project) == {"size": 7, "stage": "DEV", "own": "prod", "other": "prod"}
    assert project.plan().changes == []


def test_an_inherited_one_follows_dev_for_as_long_as_it_is_inherited(project):
    project.publish(reader("size"))
    project.group("inherit: globalParameters/size")
    for size in (5, 6):
        project.write(BESIDE, entries(size=size))
        project.release()
        assert live_globals(project) == {"size": size}
    project.group("")
    assert project.refused().codes == ["unset-parameter"]


@pytest.mark.parametrize("rolled_back", [False, True])
def test_an_earlier_value_of_dev_does_not_stay_undecided(project, rolled_back):
    project.publish(reader("stage"))
    project.write(BESIDE, entries(stage="DEV"))
    project.group("inherit: globalParameters/stage")
    project.release()
    if rolled_back:
        project.group("global_parameters: {stage: PROD}")
        project.release()
        project.rollback()
    project.write(BESIDE, entries(stage="DEV2"))
    project.group("")
    assert project.refused().codes == ["unset-parameter"]


def test_a_name_that_dev_lacks_and_nothing_reads_is_stale(project):
    project.publish(reader("env", "extra"))
    project.write(BESIDE, entries(env="DEV", unread="dev"))
    group = "inherit: globalParameters/*\nglobal_parameters: {ENV: PROD, extra: a, unread: b}"
    project.group(group)
    project.release()
    project.group(group := group.replace("ENV", "evn"))
    assert (project.refused().codes, place(only_problem(project))) == (["stale-override"], "prod.yml:2")
    assert "added on purpose" in project.run("check", "--fix", code=3).out
    assert group_text(project) == group
    project.group("global_parameters: {env: PROD, new: c}\nallow: stale-override:new")
    project.release()
    assert live_globals(project) == {"env": "PROD", "extra": "a", "unread": "b", "new": "c"}


def test_the_way_out_of_a_dev_value_in_an_inherited_one_works(project):
    publish_parameters(project, {"url": "https://dev.example.com/"}, reader("api"))
    project.write(BESIDE, entries(api="https://dev.example.com/"))
    group = "parameters: {url: 'https://prod.example.com/'}\ninherit: globalParameters/*\n"
    project.group(group)
    (problem,) = project.refused().json["problems"]
    project.group(group + re.search("`(global_parameters.*?)`", problem["hint"])[1].replace("...", "prod"))
    project.release()
    assert live_globals(project) == {"api": "prod"}


def test_one_that_the_group_once_set_stays(project):
    project.publish(reader("stage"))
    project.write(BESIDE, entries(stage="DEV"))
    for group in ("inherit: globalParameters/stage", "global_parameters: {stage: PROD}", ""):
        project.group(group)
        project.release()
    assert live_globals(project) == {"stage": "PROD"}


def test_a_saved_plan_notices_that_an_inherited_one_changed(project):
    project.publish(reader("size"))
    project.group("inherit: globalParameters/size")
    project.write(BESIDE, entries(size=5))
    project.plan("--out", "saved")
    project.write(BESIDE, entries(size=6))
    assert project.refused("--plan", "saved").codes == ["stale-plan"]


@pytest.mark.parametrize("content", ["{broken", [], {"stage": "DEV"}])
def test_a_broken_file_refuses_only_a_release_that_needs_it(project, content):
    project.publish(reader("stage"))
    project.write(BESIDE, content)
    assert [each["file"] for each in project.refused().json["problems"]] == [BESIDE]
    project.factory.put("globalParameters", "default", entries(stage="PROD"))
    project.release()
    assert BESIDE in init(project).out


def test_an_approved_plan_decides_what_it_showed(project):
    """As with a plan that was saved before global parameters needed an entry."""
    project.publish(r.global_parameters(stage="DEV"), credential("etl", "/dev"))
    project.group("inherit: [globalParameters/*, credentials/*]")
    project.plan("--out", "saved")
    project.group("")
    project.publish(r.global_parameters(stage="DEV 2"), credential("etl", "/dev"))
    assert project.refused("--plan", "saved").codes == ["stale-plan"]
    project.publish(r.global_parameters(stage="DEV"), credential("etl", "/dev"))
    project.release("--plan", "saved")
    assert project.refused().codes == ["unset-parameter"]
