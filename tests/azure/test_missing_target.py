"""A target that does not exist is named, with the nearest one that does."""

import pytest

from armdeploy.sandbox import Reply
from tests.support.project import SUBSCRIPTION
from tests.support.resources import pipeline


@pytest.mark.parametrize("command", [["plan"], ["release", "--yes"], ["status"], ["recover", "--yes"]])
@pytest.mark.parametrize(
    ("target", "message", "hint"),
    [
        ("{factory: adf-prd}", "'rg' has no factory 'adf-prd'", "Did you mean the factory 'adf-prod' in 'rg'?"),
        ("{factory: warehouse}", "'rg' has no factory 'warehouse'", "az datafactory create -g rg -n warehouse"),
        ("{resource_group: rg-sale}", "no resource group 'rg-sale'", "Did you mean the factory 'adf-prod' in 'rg'?"),
        ("{resource_group: rg-sale, factory: new}", "no resource group 'rg-sale'", "Did you mean 'rg-sales'?"),
        ("{resource_group: rg-sales}", "'rg-sales' has no factory 'adf-prod'", "'adf-prod' in 'rg'?"),
    ],
)
def test_a_missing_group_is_told_from_a_missing_factory(project, command, target, message, hint):
    project.sandbox.add_factory(SUBSCRIPTION, "rg-sales", "ingestion")
    project.publish(pipeline("P"))
    project.group(f"target: {target}")
    result = project.run(command[0], "prod", *command[1:], code=1)
    assert message in result.text
    assert hint in result.text
    assert project.writes() == []


def test_a_caller_who_may_not_list_still_learns_what_is_missing(project):
    project.publish(pipeline("P"))
    project.group("target: {factory: adf-prd}")
    refusal = Reply.error(403, "AuthorizationFailed", "No.")
    project.sandbox.before = lambda request: refusal if request.path.count("/") <= 4 else None
    assert "has no factory 'adf-prd'" in project.plan(code=1).json["problems"][0]["message"]


def test_the_token_does_not_follow_a_link_to_another_host(project):
    project.publish(pipeline("P"))
    project.group("target: {factory: adf-prd}")
    page = Reply(200, {"value": [], "nextLink": "https://elsewhere.invalid/page"})
    project.sandbox.before = lambda request: page if request.path.endswith("/resources") else None
    assert "has no factory 'adf-prd'" in project.plan(code=1).json["problems"][0]["message"]
