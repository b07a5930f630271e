"""Neither what `init` offers nor a secret that a plan lacks lets a dev value through."""

import json
import re

import pytest

from tests.groups.dev_values import BESIDE, credential, entries, group_text, init, reader
from tests.groups.helpers import common, declared, problems, publish_parameters
from tests.support import resources as r


@pytest.fixture(autouse=True)
def nothing_inherited(project):
    common(project, "")


# What init and check --fix offer


def publish_one_of_each(project):
    more = r.global_parameters(stage="dev-stage", apiKey="hunter2"), credential("etl", "/dev-identity")
    publish_parameters(project, {"url": "https://dev.example.com/", "size": declared("int", 4)}, *more)


@pytest.mark.parametrize("offered_by", ["init", "check --fix"])
def test_removing_every_comment_mark_ships_nothing(project, offered_by):
    publish_one_of_each(project)
    if offered_by == "init":
        init(project)
    else:
        project.run("check", "--fix", code=3)
        assert "Fixed" not in project.run("check", "--fix", code=3).out
    offered = group_text(project)
    assert all(f"# dev: {each}" in offered for each in ("https://dev.example.com/", "4", "dev-stage", "/dev-identity"))
    assert "hunter2" not in offered
    for name in ("common", "prod"):
        project.write(f"variable_groups/{name}.yml", re.sub(r"(?m)^( +)# ", r"\1", group_text(project, name)))
    assert project.refused().codes == ["unset-parameter"]
    project.write("variable_groups/prod.yml", group_text(project).replace("value: }", "value: /prod-identity}"))
    assert [each["code"] for each in problems(project)] == ["unset-parameter"] * 4
    project.write("variable_groups/prod.yml", group_text(project).replace(":   # dev", ": 7   # dev"))
    project.release()
    assert "dev" not in json.dumps(project.factory.contents())


def test_init_offers_the_global_parameters_beside_the_template_that_are_read(project):
    project.publish(reader("stage"))
    project.write(BESIDE, entries(stage="DEV", unread="x"))
    init(project)
    assert "global_parameters:\n  # stage:   # dev: DEV\n\n" in group_text(project)


# dev-value and secrets


@pytest.mark.parametrize(
    ("given", "secret", "code"),
    [
        ("$(SQL_SECRET)", "Server=shared.example.com", 0),
        ("Server=$(SQL_SECRET);Database=sales", "shared.example.com", 0),
        ("Server=shared.$(SQL_SECRET)", "example.com", 0),
        ("Server=shared.example.com;Password=$(SQL_SECRET)", "hunter2", 0),
        ("Server=prod.example.com;Password=$(SQL_SECRET)", "hunter2", 3),
    ],
)
def test_a_plan_without_a_secret_agrees_with_the_release(project, given, secret, code):
    publish_parameters(
        project, {"sql": "Server=shared.example.com"}, r.pipeline("p", r.web("Call", "https://shared.example.com"))
    )
    project.group(f"parameters:\n  sql: {given}")
    project.plan(code=code)
    project.release(code=code, env={"SQL_SECRET": secret})
