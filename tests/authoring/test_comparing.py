import pytest

from tests.groups.helpers import common, publish_parameters
from tests.support.resources import DEV, global_parameters, pipeline

STAGING = "target: {factory: adf-staging}"
PATCH = "patches: {resource: pipelines/Load, path: description, value: x}"


@pytest.fixture(autouse=True)
def published(project):
    publish_parameters(project, {"url": "dev"}, pipeline("Load", description="dev"), global_parameters(lake="dev"))
    common(project, "inherit: ['u*', globalParameters/*]")


def forgotten(project, *arguments, code=0):
    advice = project.run("check", "--format", "json", *arguments, code=code).json["advice"]
    return [each for each in advice if each["code"] == "forgotten-override"]


@pytest.mark.parametrize(
    ("text", "named"),
    [("parameters: {url: x}", "'u*'"), (PATCH, "pipelines/Load"), ("global_parameters: {lake: x}", "'lake'")],
)
def test_what_only_staging_sets_is_pointed_out_with_both_places(project, text, named):
    project.group(f"{STAGING}\n{text}", "staging")
    (finding,) = forgotten(project, "prod")
    assert finding["file"] == "variable_groups/prod.yml"
    assert "variable_groups/staging.yml:2" in finding["message"]
    assert named in finding["message"]
    project.group(text.replace(": x", ": y"))
    assert forgotten(project) == []


def test_an_unset_parameter_shows_where_it_is_set(project):
    common(project, "")
    project.group(f"{STAGING}\nparameters: {{url: x}}", "staging")
    assert len(forgotten(project, code=3)) == 1


@pytest.mark.parametrize(
    "prod",
    [
        "inherit: URL\nsilence: ['forgotten-override:pipelines/Load']",
        "ignore: [linkedServices/Api, pipelines/Load]",
        f"target: {{factory: {DEV}}}",
    ],
)
def test_a_difference_that_is_meant_is_not(project, prod):
    project.group(f"{STAGING}\nparameters: {{url: x}}\n{PATCH}", "staging")
    project.group(prod)
    assert forgotten(project) == []


def test_a_global_parameter_that_is_inherited_by_name_is_not(project):
    project.group(f"{STAGING}\nglobal_parameters: {{lake: x}}", "staging")
    project.group("inherit: globalParameters/Lake")
    assert forgotten(project) == []
