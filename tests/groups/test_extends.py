"""`extends`: a base file that several environments share."""

from types import SimpleNamespace

import pytest

from armdeploy.cli.options import complete_environment
from tests.groups.helpers import only_problem, publish_parameters, values


def test_a_base_is_read_after_common_and_before_the_environment_and_is_no_environment(project):
    publish_parameters(project, a="dev", b="dev", c="dev")
    project.group("parameters: {a: root, b: root, c: root}", "root")
    project.group("extends: root\nparameters: {b: base, c: base}", "base")
    project.group("extends: [Base.yml, root]\nparameters: {c: own}")
    assert values(project) == {"a": "root", "b": "base", "c": "own"}
    assert "base" not in project.run("check").out
    assert "base for prod" in project.run("plan", "base", code=2).text
    shell = SimpleNamespace(params={"groups": project.root / "variable_groups"})
    assert complete_environment(shell, "") == ["prod"]


def test_a_change_to_the_base_makes_a_saved_plan_stale(project):
    publish_parameters(project, a="dev")
    project.group("parameters: {a: one}", "base")
    project.group("extends: base")
    project.run("plan", "prod", "--out", "plan.json")
    project.group("parameters: {a: two}", "base")
    assert project.refused("--plan", "plan.json").codes == ["stale-plan"]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"prod": "extends: prod"}, "prod > prod"),
        ({"prod": "extends: b", "b": "extends: c", "c": "extends: a", "a": "extends: b"}, "a > b > c > a"),
        ({"prod": "extends: bsae", "base": "target: {factory: other}"}, "no file 'bsae'"),
        ({"prod": "extends: test", "test": "target: {factory: other}"}, "'test' names a factory"),
        ({"prod": "extends: base", "base": "a: [b"}, "Not valid YAML"),
    ],
)
def test_what_cannot_be_extended_is_refused_by_name(project, files, words):
    project.publish()
    for name, text in files.items():
        project.group(text, name)
    assert words in only_problem(project)["message"]


def test_fix_keeps_an_entry_of_a_base_that_one_environment_still_uses(project):
    publish_parameters(project, a="dev")
    base = project.group("replace: {dev: shared}\n", "base")
    project.group("extends: base\nparameters: {a: own}")
    project.group("extends: base\ntarget: {factory: adf-test}", "test")
    assert "test still uses it" in project.run("check", "--fix", code=3).text
    assert base.read_text() == "replace: {dev: shared}\n"


def test_the_plan_names_the_base_that_gave_a_value(project):
    publish_parameters(project, a="dev")
    project.group("parameters: {a: one}", "base")
    project.group("extends: base")
    [origin] = [each["origin"] for change in project.plan().json["changes"] for each in change["settings"]]
    assert "variable_groups/base.yml:1" in origin
