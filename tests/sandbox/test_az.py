"""The real az CLI drives the sandbox, in a network namespace that has only loopback."""

import json
import os
import subprocess
import sys

import pytest

from armdeploy.sandbox.az_profile import TOKEN
from benchmarks import az
from benchmarks.isolation import isolated


def states(listing):
    return {each["name"]: each["properties"]["provisioningState"] for each in json.loads(listing["out"])}


def test_az_creates_lists_and_deletes_deployments_and_sees_one_fail(tmp_path, pytestconfig):
    if reason := az.why_az_cannot_run():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    command = isolated(sys.executable, "-m", "tests.sandbox.az_session", str(tmp_path))
    ran = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, timeout=600)
    assert ran.returncode == 0, ran.stderr
    seen = json.loads(ran.stdout)

    assert seen["good"]["code"] == 0, seen["good"]["err"]
    [made] = json.loads(seen["good"]["out"])["properties"]["outputResources"]
    assert made["id"].endswith("/adf-prod/linkedServices/Sftp")
    assert list(seen["contents"]) == ["linkedservices/sftp"]
    assert seen["contents"]["linkedservices/sftp"]["typeProperties"]["password"]["value"] == "hunter2"

    assert seen["bad"]["code"] == 1
    assert "DeploymentFailed" in seen["bad"]["err"]
    assert "invalid reference 'nothing'" in seen["bad"]["err"]

    assert states(seen["listed"]) == {"good": "Succeeded", "bad": "Failed"}
    assert "hunter2" not in seen["listed"]["out"]
    assert seen["deleted"]["code"] == 0, seen["deleted"]["err"]
    assert states(seen["listed_again"]) == {"good": "Succeeded"}
    assert seen["tokens"] == [TOKEN]


def test_az_is_not_set_up_where_it_could_reach_a_network(tmp_path, monkeypatch):
    monkeypatch.setattr(az, "is_isolated", lambda: False)
    with pytest.raises(RuntimeError, match="nothing but loopback"):
        az.Az(tmp_path, "https://127.0.0.1:1", tmp_path / "certificate.pem", "subscription")
