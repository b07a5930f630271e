"""Placeholders that nothing replaced, and variables that arrive empty."""

import pytest

from tests.groups.helpers import common, only_problem, parameter_file, place, problems, publish_parameters, values
from tests.support import resources as r


@pytest.fixture(autouse=True)
def nothing_inherited(project):
    common(project, "")


@pytest.mark.parametrize("text", ["#{sql}#", "a=#{Sql.Host}#;b", "${sql}", "${{ secrets.SQL }}", "__sql__", "x$(sql)"])
def test_a_placeholder_in_a_parameter_file_is_refused_unseen(project, text):
    publish_parameters(project, login=r.SECURE)
    project.write("prod.json", parameter_file(login=text))
    project.group("parameter_files: prod.json")
    result = project.refused()
    assert (result.codes, result.json["problems"][0]["file"]) == (["placeholder"], "prod.json")
    assert "sql" not in result.text.lower()
    project.release("--allow", "placeholder:login")


@pytest.mark.parametrize(
    ("group", "flags"),
    [
        ("parameters: {a: '#{x}#'}", ()),
        ("parameters: {a: $(v)}\nvariables: {v: $(w), w: __x__}", ()),
        ("inherit: a\nglobal_parameters: {g: [{k: '${x}'}]}", ()),
        ("inherit: a\npatches: {resource: linkedServices/Api, path: description, add: true, value: '#{x}#'}", ()),
        ("", ("--set", "a=#{x}#")),
        ("parameters: {a: $(v)}", ("--set", "v=#{x}#")),
        ("", ("--override-parameters", "-a ${x}")),
    ],
)
def test_a_placeholder_is_found_in_any_file_or_flag(project, group, flags):
    publish_parameters(project, a="dev")
    project.group(group)
    assert only_problem(project, *flags)["code"] == "placeholder"


@pytest.mark.parametrize("text", ["a__b__", "__a", "____", "$5 {x}", "@{item()}#", "$.a", "$(FROM_OUTSIDE)", "$$(x)"])
def test_other_text_and_values_from_the_environment_are_no_placeholder(project, text):
    publish_parameters(project, a="dev")
    project.group(f"parameters: {{a: '{text}'}}\nvariables: {{unused: __x__}}")
    assert problems(project, code=0, env={"FROM_OUTSIDE": "#{x}#"}) == []


def test_a_variable_that_arrives_empty_is_missing(project):
    publish_parameters(project, url="dev")
    project.group("parameters:\n  url: https://$(lake).dfs.core.windows.net")
    problem = only_problem(project, env={"LAKE": ""})
    assert (problem["code"], place(problem)) == ("missing-variable", "prod.yml:2")
    assert values(project, "--set", "lake=") == {"url": "https://.dfs.core.windows.net"}
