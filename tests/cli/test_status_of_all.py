"""`armdeploy status` with no environment."""

import threading

import pytest

from armdeploy import Project
from tests.support import resources as r
from tests.support.project import GROUP, SUBSCRIPTION


@pytest.fixture
def both(project):
    project.sandbox.add_factory(SUBSCRIPTION, GROUP, "adf-test")
    project.group("target: {factory: adf-test}", "staging")
    project.released(r.pipeline("P"))
    project.run("release", "staging", "--yes")
    return project


def test_every_environment_is_shown(both):
    assert "As last released: prod, staging." in both.run("status", "--exit-code").out
    both.put("pipelines", "Hotfix", r.pipeline("Hotfix"))
    assert "pipelines/Hotfix" in both.run("status").out
    prod, staging = both.run("status", "--exit-code", "--format", "json", code=4).json["environments"]
    assert (prod["clean"], staging["clean"]) == (False, True)
    assert prod == {"environment": "prod", "read": True, **both.run("status", "prod", "--format", "json").json}


@pytest.mark.parametrize(
    ("group", "cause"),
    [("target: {factory: adf-gone}", "has no factory 'adf-gone'"), ("target: [", "dev.yml"), ("source: $(X)", "'X'")],
)
def test_one_that_cannot_be_read_hides_no_other(both, group, cause):
    both.group(group, "dev")
    text = both.run("status", code=1).out
    assert cause in text
    assert "As last released: prod, staging. Could not be read: dev." in text
    found = both.run("status", "--exit-code", "--format", "json", code=1).json["environments"]
    assert [(each["environment"], each["read"]) for each in found] == [
        ("dev", False),
        ("prod", True),
        ("staging", True),
    ]


def test_environments_are_read_at_once(both):
    meeting = threading.Barrier(2, timeout=20)

    def meet(request):
        if request.path.endswith("/pipelines"):
            meeting.wait()

    both.sandbox.before = meet
    both.run("status")
    assert not meeting.broken


def test_all_environments_share_one_sandbox(both):
    both.release("--sandbox")
    assert "As last released: prod. Not as last released: staging." in both.run("status", "--sandbox").out


def test_no_environment_is_not_clean(project):
    (project.root / "variable_groups/prod.yml").unlink()
    assert "armdeploy init" in project.run("status", code=3).text


@pytest.mark.parametrize(
    "command",
    [
        "history prod",
        "rollback prod --yes",
        "rollback prod --dry-run",
        "release prod --dry-run",
        "status",
        "diff publish prod",
    ],
)
def test_each_command_names_the_nearest_factory(project, command):
    project.publish(r.pipeline("P"))
    project.group("target: {factory: adf-prd}")
    assert "Did you mean the factory 'adf-prod'" in project.run(*command.split(), code=1).text


def test_the_python_api_reads_and_compares_the_environments(both):
    api = Project(both.root, environ=both.env)
    assert api.statuses().is_clean
    assert not api.diff("staging", "prod").has_changes
    both.put("pipelines", "Hotfix", r.pipeline("Hotfix"))
    assert not api.statuses().is_clean
    assert [(each.action, each.label) for each in api.diff("staging", "prod").changes] == [
        ("create", "pipelines/Hotfix")
    ]
