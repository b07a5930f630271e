"""Real Git-mode files, against the template that Studio published from them."""

import json
import subprocess

import pytest

from armdeploy.core.paths import format_path, walk
from armdeploy.sources.expansion import expand_as_published
from armdeploy.sources.locate import read_source
from armdeploy.sources.template import load_template


@pytest.fixture(scope="module")
def pairs(shared):
    found = []
    for folder in sorted((shared / "pairs").iterdir()):
        published = load_template(read_source("ARMTemplateForFactory.json", folder, fetch=False))
        exported = load_template(read_source("source", folder, fetch=False), published.published_factory)
        found.append((folder.name, published, exported))
    assert found
    return found


def facts(template):
    """Every leaf and empty container, by path. The order of resources and dependencies does not matter."""
    content = template.main.content
    whole = {
        "parameters": {name: {**each, "metadata": None} for name, each in content["parameters"].items()},
        "variables": content["variables"],
        **{f"{r['type']} {r['name']}": {**r, "dependsOn": sorted(r["dependsOn"])} for r in content["resources"]},
    }
    return {format_path(path): value for path, value in walk(whole) if value in ({}, []) or is_leaf(value)}


def is_leaf(value):
    return value is not None and not isinstance(value, dict | list)


def test_each_export_is_what_studio_published(pairs):
    for name, published, exported in pairs:
        theirs, ours = facts(published), facts(exported)
        if int(name[-4:]) < 2024:
            theirs, ours = in_todays_spelling(theirs, ours), in_todays_spelling(ours, ours)
        assert ours == theirs, name
        assert expand_as_published(exported).problems == []


def test_each_pair_agrees_with_itself_and_is_exported(project, shared):
    for folder in sorted((shared / "pairs").iterdir()):
        published = load_template(read_source(".", folder, fetch=False))
        assert published.source.rival
        project.run("export", "--source", folder, "--out", folder.name, "--factory", published.published_factory)


def in_todays_spelling(found, today):
    """Older Studios wrote `cancelAfter` and fewer empty policies, and sometimes cut `.000` from a time."""
    policies = (".policy.elapsedTimeMetric", ".policy.secureInput", ".policy.secureOutput")
    added = {path: value for path, value in today.items() if path.endswith(policies) and not value}
    return added | {
        path: value.replace(".000Z", "Z") if path.endswith(".startTime") else value
        for path, value in found.items()
        if not (path.endswith(".policy.cancelAfter") and value == {})
    }


def test_microsofts_engine_accepts_each_export(pairs, shared):
    requests = [
        {"template": exported.main.content, "parameters": exported.export.parameters_file()["parameters"]}
        for _, _, exported in pairs
    ]
    lines = "".join(json.dumps(each) + "\n" for each in requests)
    ran = subprocess.run([shared / "tools/arm-expand"], input=lines, capture_output=True, text=True, check=True)
    for (name, _, exported), line in zip(pairs, ran.stdout.splitlines(), strict=True):
        answer = json.loads(line)
        assert "error" not in answer, name
        assert len(answer["resources"]) == len(exported.main.resources)
