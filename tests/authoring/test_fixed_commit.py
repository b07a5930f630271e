"""`init --source` with a commit that never moves."""

import re

import pytest

from tests.source.conftest import Repository, plain_git  # noqa: F401
from tests.support import resources as r
from tests.support.adopting import TARGET, changes, group_text, publish_and_deploy, without_groups
from tests.support.fixtures import echoing

pytestmark = echoing

FOLDER = "publish/adf-dev"


def two_publishes(project, branch="adf_publish"):
    """The factory has the first, which is tagged v1. Returns its commit."""
    repository = Repository(without_groups(project).root)
    repository.git("init", "--initial-branch", branch)
    publish_and_deploy(project, r.pipeline("Old"))
    old = repository.commit({})
    repository.git("tag", "--annotate", "--message", "First", "v1")
    project.publish(r.pipeline("Old"), r.pipeline("New"))
    repository.commit({})
    repository.git("remote", "add", "origin", project.root)
    repository.git("fetch", "origin")
    return old


def init(project, source, *arguments):
    return " ".join(project.run("init", "prod", "--source", source, *TARGET, *arguments).out.split())


def sources(project, name):
    return re.findall(r"(?m)^source: (.*)", group_text(project, name))


@pytest.mark.parametrize(
    ("branch", "given", "written"),
    [
        ("adf_publish", "{}", "adf_publish"),
        ("adf_publish", f"{{:.8}}:{FOLDER}", f"adf_publish:{FOLDER}"),
        ("adf_publish", "v1", "adf_publish"),
        ("adf_publish", "refs/tags/v1^0", "adf_publish"),
        ("adf_publish", "HEAD~1", "adf_publish"),
        ("live", f"live~1:{FOLDER}", f"live:{FOLDER}"),
        ("live", "origin/live^", "live"),
        ("main", f"v1:{FOLDER}", f"main:{FOLDER}"),
    ],
)
def test_the_commit_is_compared_and_its_branch_is_written(project, branch, given, written):
    out = init(project, given.format(two_publishes(project, branch)), "--from-factory")
    assert "has no changes" in out
    assert f"not saved. Plans and releases will read {written}." in out
    assert sources(project, "common") == [written]
    assert changes(project) == ["create pipelines/New"]


def test_the_publish_branch_stands_in_for_an_unknown_one(project):
    two_publishes(project, "frozen")
    project.write("publish_config.json", {"publishBranch": "published"})
    init(project, "v1")
    assert sources(project, "common") == ["published"]


@pytest.mark.parametrize("given", ["live", "origin/live", "refs/heads/live", "HEAD", f"live:{FOLDER}", "publish"])
def test_a_source_that_moves_is_written_as_given(project, given):
    two_publishes(project, "live")
    assert "fixed commit" not in init(project, given)
    assert sources(project, "common") == [given]


@pytest.mark.parametrize(
    ("common", "own"),
    [
        ("inherit: []", []),
        ("source: publish", []),
        (f"source: adf_publish:{FOLDER}", []),
        ("source: adf_publish:another", [f"adf_publish:{FOLDER}"]),
    ],
)
def test_a_later_environment_follows_common(project, common, own):
    two_publishes(project)
    project.write("variable_groups/common.yml", common)
    init(project, "v1" if "inherit" in common else f"v1:{FOLDER}", "--from-factory")
    assert sources(project, "prod") == own
    assert changes(project) == ["create pipelines/New"]


def test_the_pipelines_of_the_same_run_follow_the_branch(project):
    old = two_publishes(project)
    init(project, old, "--from-factory", "--ci", "azure", "--branch", "main", "--requirement", ".")
    text = (project.root / "azure-pipelines.yml").read_text()
    assert "adf_publish" in text
    assert old not in text
