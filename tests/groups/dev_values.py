"""Shorthands for the tests of dev values."""

import shutil

from tests.support import resources as r
from tests.support.project import FACTORY, GROUP, SUBSCRIPTION

STUDIO = "publish/adf-dev/ARMTemplateParametersForFactory.json"
BESIDE = "publish/adf-dev/globalParameters/adf-dev_GlobalParameters.json"
INIT = (
    "init",
    "prod",
    "--source=publish",
    f"--subscription={SUBSCRIPTION}",
    f"--resource-group={GROUP}",
    f"--factory={FACTORY}",
)


def credential(name, identity, key="resourceId", type="ManagedIdentity"):
    return r.resource("credentials", name, {"type": type, "typeProperties": {key: identity}})


def reader(*names):
    calls = [r.web(f"Use {name}", f"@pipeline().globalParameters.{name}") for name in names]
    return r.pipeline("Reader", *calls)


def entries(**given):
    return {name: {"type": "int" if type(each) is int else "string", "value": each} for name, each in given.items()}


def live_globals(project):
    return {
        name: each["value"] for name, each in (project.factory.contents().get("globalparameters/default") or {}).items()
    }


def group_text(project, name="prod"):
    return (project.root / f"variable_groups/{name}.yml").read_text()


def init(project, *arguments):
    shutil.rmtree(project.root / "variable_groups")
    return project.run(*INIT, *arguments)
