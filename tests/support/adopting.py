"""A factory that another tool deployed, and `init --from-factory` on it."""

import json
import re
import shutil

from tests.sandbox.client import Client
from tests.support.project import FACTORY, FACTORY_PATH, GROUP, SUBSCRIPTION

TARGET = "--subscription", SUBSCRIPTION, "--resource-group", GROUP, "--factory", FACTORY


def without_groups(project):
    shutil.rmtree(project.root / "variable_groups")
    return project


def deploy(project, template, factory_path=FACTORY_PATH, **values):
    """As the ARM task does."""
    given = {name: {"value": value} for name, value in {"factoryName": factory_path.split("/")[-1], **values}.items()}
    body = {"properties": {"mode": "Incremental", "template": template, "parameters": given}}
    with project.without_surprises():
        outcome = Client(project.sandbox.url, factory_path).deploy(body, "old-flow")
    assert outcome["status"] == "Succeeded", outcome
    project.forget()


def publish_and_deploy(project, *resources, parameters=None, **values):
    deploy(project, json.loads(project.publish(*resources, parameters=parameters).read_text()), **values)


def adopt(project, *arguments, **options):
    return project.run("init", "prod", "--from-factory", "--source", "publish", *TARGET, *arguments, **options)


def group_text(project, name="prod"):
    return (project.root / f"variable_groups/{name}.yml").read_text(encoding="utf-8")


def changes(project, environment="prod", **options):
    """What a plan that is not refused would change. A resend is no change."""
    planned = project.run("plan", environment, "--format", "json", **options)
    return [each for each in planned.changes if not each.startswith("resend")]


def take_offers(project):
    project.group(re.sub(r"(?m)^  # - ", "  - ", group_text(project)))


def secret_variables(result):
    return re.findall(r"(?m)^  (\w+) for \w+: ", result.out)
