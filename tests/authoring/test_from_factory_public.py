"""`init --from-factory` on public factories that were deployed with values of their own."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from armdeploy.core.jsonvalues import map_leaves
from benchmarks import az
from benchmarks.isolation import isolated
from tests.groups.helpers import parameter_file
from tests.support.adopting import adopt, changes, deploy, group_text, without_groups
from tests.support.fixtures import echoing

pytestmark = echoing

FACTORIES = (
    *("adftest", "cumulus", "das-data-factory", "data-migration", "datadevops", "dual-write", "escaped-keys"),
    *("factory-resource", "mlops", "procfwk", "runtimes"),
)
PASSWORD = "Only-in-prod-4711"


def read(path):
    return json.loads(path.read_text(encoding="utf-8-sig"))


def own_values(folder):
    """Gives each host and Key Vault secret another name, and each secure parameter a password."""

    def own(leaf):
        return re.sub(r"(?<=://)(?=\w)|(?<=/resourceGroups/)", "prd", leaf) if isinstance(leaf, str) else leaf

    values = {name: each["value"] for name, each in read(folder / "prod.parameters.json")["parameters"].items()}
    for name, declared in read(folder / "ARMTemplateForFactory.json")["parameters"].items():
        default = declared.get("defaultValue")
        if declared["type"].lower() == "securestring":
            is_connection = name.lower().endswith("connectionstring")
            values[name] = f"Server=sql-prd.example.com;User ID=etl;Password={PASSWORD}" if is_connection else PASSWORD
        elif name not in values and map_leaves(default, own) != default and not str(default).startswith("["):
            values[name] = map_leaves(default, own)
        elif name not in values and name.endswith("secretName"):
            values[name] = f"{default}-prd"
    return values


@pytest.mark.parametrize("name", FACTORIES)
def test_the_plan_is_empty_with_no_editing(either_way, shared, name):
    project, folder = without_groups(either_way), max((shared / "factories" / name).glob("0*"))
    shutil.copytree(folder, project.root / "publish")
    deploy(project, read(folder / "ARMTemplateForFactory.json"), **own_values(folder))
    result = adopt(project)
    assert project.writes() == []
    assert "has no changes" in result.out
    assert PASSWORD not in group_text(project) + result.text
    assert changes(project) == []


def test_a_factory_that_az_deployed_is_adopted(shared, tmp_path, pytestconfig):
    if reason := az.why_az_cannot_run():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    folder = max((shared / "factories/datadevops").glob("0*"))
    shutil.copytree(folder, tmp_path / "publish")
    (tmp_path / "values.json").write_text(json.dumps(parameter_file(**own_values(folder))))
    command = isolated(sys.executable, "-m", "tests.authoring.az_adoption", str(tmp_path))
    ran = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, timeout=600)
    assert ran.returncode == 0, ran.stderr
    assert PASSWORD not in ran.stdout
    assert json.loads(ran.stdout)["changes"] == []
