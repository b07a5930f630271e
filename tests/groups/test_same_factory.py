"""Two environments that name one factory are refused."""

import pytest

from tests.groups.helpers import common, only_problem
from tests.support import resources as r
from tests.support.project import FACTORY, SUBSCRIPTION


@pytest.fixture(autouse=True)
def nothing_inherited(project):
    common(project, "")


def test_two_environments_cannot_name_one_factory(project):
    project.released(r.pipeline("Load"))
    project.group("variables: {name: ADF-prod}\ntarget: {factory: $(name), subscription: $(FROM_THE_STAGE)}", "prod-eu")
    assert only_problem(project, env={"FROM_THE_STAGE": SUBSCRIPTION})["code"] == "same-factory"
    assert project.plan(code=3).codes == project.refused().codes == ["same-factory"]
    project.run("status", "prod")
    project.rollback()


@pytest.mark.parametrize("other", ["target: {factory: $(FACTORY)}", "target: {factory: adf-eu}", "broken: ["])
def test_a_factory_that_each_stage_names_for_itself_is_not_the_same(project, other):
    project.publish(r.pipeline("Load"))
    project.group("target: {factory: $(FACTORY)}")
    project.group(other, "prod-eu")
    project.plan(env={"FACTORY": FACTORY})


@pytest.mark.parametrize("way_out", ["flag", "renamed", "moved"])
@pytest.mark.parametrize("variable", ["FACTORY", "ONLY_IN_ITS_STAGE"])
def test_the_record_shows_that_another_environment_releases_to_the_factory(project, way_out, variable):
    project.publish(r.pipeline("Load"))
    project.env["FACTORY"] = FACTORY
    project.group("target: {factory: $(FACTORY)}")
    other = project.group(f"target: {{factory: $({variable})}}", "eu")
    project.run("release", "eu", "--yes", env={variable: FACTORY})
    assert project.plan(code=3).codes == project.refused().codes == ["same-factory"]
    if way_out == "renamed":
        other.unlink()
    elif way_out == "moved":
        project.group("target: {factory: adf-eu}", "eu")
    project.release(*["--allow=same-factory"] * (way_out == "flag"))
    project.release()
