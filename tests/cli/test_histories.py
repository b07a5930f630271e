"""Real publish histories, released one publish after another."""

import json
import subprocess

import pytest

from tests.support.project import FACTORY, GROUP, SUBSCRIPTION

FACTORIES = (
    *("adftest", "cumulus", "das-data-factory", "data-migration", "datadevops", "dual-write"),
    *("escaped-keys", "factory-resource", "mlops", "procfwk", "runtimes"),
)
NOT_COMPARED = ("lastPublishTime", "runtimeState", "encryptedCredential")


def tidy(value):
    if isinstance(value, dict):
        return {key: tidy(child) for key, child in value.items() if child is not None and key not in NOT_COMPARED}
    return [tidy(child) for child in value] if isinstance(value, list) else value


def release_each(project, folder):
    for publish in sorted(folder.glob("[0-9]*")):
        project.group(f"source: {publish}\nparameter_files: [{publish}/prod.parameters.json]\ninherit: ['*']")
        project.forget()
        result = project.release("--allow", "delete-infrastructure", "--allow", "lookup-shape:DW Electronic Address")
        yield result, json.loads((publish / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", FACTORIES)
def test_each_publish_leaves_the_factory_as_microsofts_engine_would(either_way, shared, name):
    publishes = 0
    for _, expected in release_each(either_way, shared / "factories" / name):
        assert tidy(either_way.factory.contents()) == expected
        assert {change["action"] for change in either_way.plan("--exit-code").json["changes"]} <= {"resend"}
        either_way.run("status", "prod", "--exit-code")
        publishes += 1
    assert publishes


def test_microsofts_engine_expands_our_deployments_to_the_planned_resources(project, shared):
    requests, wanted = [], []
    for name in FACTORIES:
        for result, expected in release_each(project, shared / "factories" / name):
            planned = [
                f"{each['type']}/{each['name']}".lower()
                for each in result.json["changes"]
                if each["action"] != "delete"
            ]
            requests.append(project.deployments())
            wanted.append({key: expected[key] for key in planned})
        project.sandbox.remove_factory(SUBSCRIPTION, GROUP, FACTORY)
        project.factory = project.sandbox.add_factory(SUBSCRIPTION, GROUP, FACTORY)
    lines = "".join(json.dumps(body) + "\n" for bodies in requests for body in bodies)
    engine = subprocess.run(
        ["bash", shared / "tools" / "arm-expand"], input=lines, capture_output=True, text=True, check=True
    )
    answers = iter(map(json.loads, engine.stdout.splitlines()))
    for bodies, expected in zip(requests, wanted, strict=True):
        resources = [each for _ in bodies for each in next(answers)["resources"]]
        keyed = {f"{each['type'].split('/')[-1]}/{each['name'].split('/')[-1]}".lower(): each for each in resources}
        assert {key: tidy(each["properties"]) for key, each in keyed.items()} == expected
