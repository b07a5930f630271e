"""Real publish histories, released one publish after another."""

import json
import subprocess
from functools import cache

import pytest

from armdeploy.sandbox import Behaviour, Settings
from tests.report.reading import validate
from tests.support.fixtures import SurprisingSandbox, chosen_surprises
from tests.support.project import Project

FACTORIES = (
    *("adftest", "cumulus", "das-data-factory", "data-migration", "datadevops", "dual-write"),
    *("escaped-keys", "factory-resource", "mlops", "procfwk", "runtimes"),
)
BEHAVIOURS = {"assumed": Behaviour(), "opposite": Behaviour.opposite()}
NOT_COMPARED = ("lastPublishTime", "runtimeState", "encryptedCredential")


def tidy(value):
    if isinstance(value, dict):
        return {key: tidy(child) for key, child in value.items() if child is not None and key not in NOT_COMPARED}
    return [tidy(child) for child in value] if isinstance(value, list) else value


def release_each(project, folder):
    """Releases and checks each publish. Returns its deployments, what they should hold, and its report."""
    found = []
    for publish in sorted(folder.glob("[0-9]*")):
        project.group(f"source: {publish}\nparameter_files: [{publish}/prod.parameters.json]\ninherit: ['*']")
        project.forget()
        result = project.release("--allow", "delete-infrastructure", "--allow", "lookup-shape:DW Electronic Address")
        expected = json.loads((publish / "expected.json").read_text(encoding="utf-8"))
        written = (each for each in result.json["changes"] if each["action"] != "delete")
        planned = {f"{each['type']}/{each['name']}".lower() for each in written}
        planned -= set(map(str.lower, project.written_directly()))
        found.append((project.deployments(), {key: expected[key] for key in planned}, result.json))
        assert tidy(project.factory.contents()) == expected
        assert {change["action"] for change in project.plan("--exit-code").json["changes"]} <= {"resend"}
        project.run("status", "prod", "--exit-code")
    return found


@pytest.fixture(scope="module")
def history(shared, tmp_path_factory):
    """Releases a factory's history once, for all tests."""

    @cache
    def released(name, way):
        with SurprisingSandbox(chosen_surprises()) as sandbox:
            sandbox.settings = Settings(behaviour=BEHAVIOURS[way])
            return release_each(Project(tmp_path_factory.mktemp(name), sandbox), shared / "factories" / name)

    return released


@pytest.mark.parametrize("name", FACTORIES)
@pytest.mark.parametrize("way", BEHAVIOURS)
def test_each_publish_leaves_the_factory_as_microsofts_engine_would(history, way, name):
    assert history(name, way)


@pytest.mark.parametrize("name", FACTORIES)
def test_the_reports_of_real_publishes_follow_the_schema_and_explain_each_update(history, name):
    documents = [document for *_, document in history(name, "assumed")]
    assert documents
    for document in documents:
        validate(document)
        assert all(change["differences"] for change in document["changes"] if change["action"] == "update")


def test_microsofts_engine_expands_our_deployments_to_the_planned_resources(history, shared):
    requests, wanted, _ = zip(*(each for name in FACTORIES for each in history(name, "assumed")), strict=True)
    lines = "".join(json.dumps(body) + "\n" for bodies in requests for body in bodies)
    engine = subprocess.run(
        ["bash", shared / "tools" / "arm-expand"], input=lines, capture_output=True, text=True, check=True
    )
    answers = iter(map(json.loads, engine.stdout.splitlines()))
    for bodies, expected in zip(requests, wanted, strict=True):
        resources = [each for _ in bodies for each in next(answers)["resources"]]
        keyed = {f"{each['type'].split('/')[-1]}/{each['name'].split('/')[-1]}".lower(): each for each in resources}
        assert {key: tidy(each["properties"]) for key, each in keyed.items()} == expected
