"""What the command line tells an agent by itself."""

import json
from pathlib import Path

import pytest

from tests.devops.steps import REPOSITORY, Step
from tests.support.resources import pipeline, wait, web


@pytest.fixture
def on_agent(project, tmp_path_factory):
    def on_agent(*arguments, **environment):
        agent = {"TF_BUILD": "True", "AGENT_TEMPDIRECTORY": str(tmp_path_factory.mktemp("agent")), **environment}
        result = project.run(*arguments, code=None, env=agent)
        return Step(result.code, result.text)

    return on_agent


def test_a_plan_sets_the_declared_outputs_and_fills_the_summary_page(project, on_agent):
    project.released(pipeline("Changed"), pipeline("Gone"))
    project.publish(pipeline("Changed", wait(seconds=2)), pipeline("New"), pipeline("Newer"))
    step = on_agent("plan", "prod")
    counts = {"creates": "2", "updates": "1", "deletes": "1", "resends": "0", "problems": "0"}
    assert step.outputs == {"verdict": "changes", "hasChanges": "true", **counts}
    manifest = json.loads((REPOSITORY / "azure-devops/extension/task/task.json").read_text())
    assert {each["name"] for each in manifest["outputVariables"]} == step.outputs.keys()
    ((_, summary),) = step.commands("task.uploadsummary")
    assert Path(summary).name == "armdeploy plan prod.md"
    assert "Newer" in Path(summary).read_text()


@pytest.mark.parametrize("command", ["check", "plan"])
def test_a_problem_has_its_file_and_line_and_its_text_stays_text(project, on_agent, command):
    project.publish(pipeline("p"))
    name = "100%0A;] ##vso[task.complete result=Succeeded]"
    project.group("target: {factory: adf-other}")
    project.group(f"parameters:\n  '{name}': 1", "a;b]")
    step = on_agent(command, "a;b]")
    ((where, message),) = step.commands("task.logissue")
    assert where == {
        "type": "error",
        "sourcepath": "variable_groups/a;b].yml",
        "linenumber": "2",
        "code": "stale-override",
    }
    assert "100%0A;]" in message
    assert step.commands("task.complete") == []


def test_json_stays_whole_and_nothing_is_said_outside_a_pipeline(project, tmp_path):
    project.publish(pipeline("p"))
    result = project.plan(env={"TF_BUILD": "True", "AGENT_TEMPDIRECTORY": str(tmp_path)})
    assert result.changes == ["create pipelines/p"]
    assert "##vso[" in result.err
    assert "##vso[" not in project.plan().text


def test_a_release_does_not_fail_for_its_summary(project, on_agent):
    project.publish(pipeline("p"))
    step = on_agent("release", "prod", "--yes", AGENT_TEMPDIRECTORY=str(project.root / "missing"))
    assert (step.code, step.outputs["verdict"]) == (0, "done")
    assert "Cannot write the summary page" in step.log


def test_advice_gives_one_warning_for_each_rule(project, on_agent):
    old = {**web("Call", "https://example.com"), "policy": {"timeout": "7.00:00:00"}}
    project.publish(*(pipeline(f"p{n}", old) for n in range(63)))
    ((where, message),) = on_agent("check").commands("task.logissue")
    assert (where["type"], where["code"]) == ("warning", "seven-day-timeout")
    assert "And 62 more like it." in message
