"""Input as people really give it."""

import pytest

from tests.groups.helpers import problems, publish_parameters, values
from tests.support import resources as r

TASK = """\
- task: AzureResourceManagerTemplateDeployment@3
  inputs:
    overrideParameters: >-
      -a "it's
      x"
      -b 2
    deploymentMode: Incremental
"""


@pytest.mark.parametrize(
    "text",
    [
        """'-a "it''s x" -b 2'""",
        """ "-a \\"it's x\\" -b 2"\n""",
        """    overrideParameters: '-a "it''s x"\r\n      -b 2'  # prod\r\n""",
        """overrideParameters: -a "it's x" -b 2""",
        """overrideParameters: |\n  -a "it's x"\n  -b 2\n""",
        """>-\n  -a "it's x"\n  -b 2\n""",
        """"-a" "it's x" "-b" "2\"""",
        TASK,
    ],
)
def test_an_override_string_may_come_with_its_yaml(project, text):
    publish_parameters(project, a="dev", b="dev")
    assert values(project, f"--override-parameters={text}") == {"a": "it's x", "b": "2"}


def test_a_pasted_task_is_imported_and_problems_keep_their_line(project):
    publish_parameters(project, a="dev")
    project.write("task.yml", TASK)
    result = project.run("init", "test", "--override-parameters-file", "task.yml", code=None)
    assert "task.yml:6" in result.text
    assert "it's x" in (project.root / "variable_groups/test.yml").read_text()


@pytest.mark.parametrize("spelling", ["SQL-CONN-STRING", "SQL_CONN_STRING"])
def test_a_variable_with_hyphens_is_read_as_an_agent_or_a_shell_spells_it(project, spelling):
    publish_parameters(project, a="dev")
    project.group("parameters: {a: $(sql-conn-string)}")
    assert values(project, env={spelling: "x"}) == {"a": "x"}
    assert "Set SQL_CONN_STRING" in problems(project)[0]["hint"]
    project.group("parameters: {a: $(sql-conn-string)}\nsecrets: SQL_CONN_STRING")
    assert values(project, env={spelling: "x"}) == {"a": "********"}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"Microsoft.DataFactory/factories/pipelines": {"properties": {}}}, "parameter definition"),
        (r.template([]), "an ARM template"),
        ({"name": "p", "properties": {}}, "Git mode"),
        ({"publishBranch": "adf_publish"}, "publish configuration"),
    ],
)
def test_another_of_studios_files_is_named_for_what_it_is(project, content, words):
    project.publish()
    project.write("given.json", content)
    project.group("parameter_files: given.json")
    [problem] = problems(project)
    assert words in problem["message"]


@pytest.mark.parametrize(
    "group",
    [
        "",
        "parameters: {a: }",
        "parameters: {a: $(nothing)}",
        "parameters: {a: [1]}",
        "variables: {v: x-$(nothing)}\nparameters: {a: $(v)}",
        "variables: {v: }\nparameters: {a: $(v)}",
        "parameters: {a: x}\nglobal_parameters: {g: $(nothing)}",
        "parameters: {a: x}\npatches: {resource: linkedServices/Api, path: type, value: $(nothing)}",
    ],
)
def test_a_plain_value_that_is_lacking_is_one_problem(project, group):
    service = r.linked_service("Api", url="[concat('https://', parameters('a'))]", b=r.parameter("a"))
    project.publish(service, parameters={"a": {"type": "string"}})
    project.group(group)
    for found in (problems(project), project.refused().json["problems"]):
        [problem] = found
        assert "secret" not in problem["message"]
