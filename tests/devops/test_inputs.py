"""The inputs of the task and the Action, and the command lines that they give."""

import json
import re

import pytest
import typer

from armdeploy.ci.azure_pipelines import AzurePipelines
from armdeploy.ci.github_actions import GitHubActions
from armdeploy.ci.inputs import COMMANDS, OPTIONS, Inputs
from armdeploy.cli.app import app
from armdeploy.core.problems import WrongUsage
from tests.devops.action_job import MANIFEST
from tests.devops.steps import REPOSITORY
from tests.support.resources import pipeline, trigger, wait

TASK = json.loads((REPOSITORY / "azure-devops/extension/task/task.json").read_text())
DECLARED = {each["name"]: each for each in TASK["inputs"]}
COMMON = {*OPTIONS, "command", "environment", "patterns", "python"}
kebab = GitHubActions({}, print).spell


@pytest.fixture(params=[AzurePipelines, GitHubActions])
def inputs(request):
    def inputs(environ=None, **given):
        spell = request.param({}, print).spell
        named = {f"INPUT_{spell(name).upper()}": value for name, value in given.items()}
        return Inputs(request.param({**(environ or {}), **named}, print))

    return inputs


def test_both_manifests_declare_the_same_and_the_manual_lists_it():
    assert DECLARED.keys() == COMMON | {"azureSubscription", "attachBackup"}
    own = {"client-id", "tenant-id", "audience", "secret-names", "working-directory"}
    assert MANIFEST["inputs"].keys() == {*map(kebab, COMMON), *own}
    assert list(MANIFEST["outputs"]) == [kebab(each["name"]) for each in TASK["outputVariables"]]
    assert tuple(DECLARED["command"]["options"]) == COMMANDS
    for name in COMMON:
        assert MANIFEST["inputs"][kebab(name)].get("default", "") == DECLARED[name]["defaultValue"]
    manual = (REPOSITORY / "docs/reference/task.md").read_text()
    names = [*DECLARED, *MANIFEST["inputs"], *MANIFEST["outputs"], *COMMANDS]
    assert [name for name in names if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("name", OPTIONS)
def test_each_flag_exists_and_its_input_is_shown_for_that_command(name):
    commands = typer.main.get_command(app).commands
    shown_for = re.findall(r"command = (\w+)", DECLARED[name].get("visibleRule", "")) or COMMANDS
    assert (DECLARED[name]["type"] == "boolean") == (OPTIONS[name].kind == "switch")
    for command, flag in OPTIONS[name].flags.items():
        assert command in shown_for
        assert any(flag in parameter.opts for parameter in commands[command].params), command


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_takes_the_line_that_all_its_inputs_give(inputs, command):
    taken = {name: option for name, option in OPTIONS.items() if command in option.flags}
    given = {name: "true" if option.kind == "switch" else "1" for name, option in taken.items()}
    given = {"environment": "prod", "base": "a", "source": "b", **given}
    given |= {"patterns": "x\ny"} if command in ("pull", "pause") else {}
    _, *line = inputs({"SYSTEM_DEBUG": "true", "RUNNER_DEBUG": "1"}, command=command, **given).arguments()
    declared = typer.main.get_command(app).commands[command]
    _, spare, _ = declared.make_parser(typer.Context(declared)).parse_args(line)
    assert spare == []


def test_the_inputs_select_pause_and_roll_back_with_a_saved_plan(project):
    def step(command, **given):
        named = {f"INPUT_{kebab(name).upper()}": value for name, value in {"command": command, **given}.items()}
        return project.run(*Inputs(GitHubActions({"INPUT_ENVIRONMENT": "prod", **named}, print)).arguments())

    first = [pipeline("p"), trigger("t", "p"), trigger("u", "p")]
    project.released(*first)
    before = project.factory.contents()
    project.publish(*first, pipeline("a"), pipeline("b"), pipeline("c", wait(seconds=2)))
    step("plan", only="pipelines/a\npipelines/b", planFile="release.plan", noVerify="true", **{"except": "pipelines/b"})
    step("release", planFile="release.plan")
    assert project.factory.contents().keys() - before.keys() == {"pipelines/a"}

    step("pause", patterns="t", dryRun="true")
    assert project.factory.running() == {"t", "u"}
    step("pause", patterns="t")
    assert project.factory.running() == {"u"}
    step("resume")
    assert project.factory.running() == {"t", "u"}

    step("rollback", to="1", dryRun="true", planFile="rollback.plan")
    assert "pipelines/a" in project.factory.contents()
    step("rollback", to="1", planFile="rollback.plan")
    assert project.factory.contents() == before
    assert "rollback" in step("history").out.lower()


def test_text_stays_one_argument_and_recovery_takes_no_allowance(inputs):
    given = inputs(
        command="release", environment="--help", allow="takeover\r\n\r\ndrift:a b", set="a=--yes", backup="b"
    )
    flags = ["--set=a=--yes", "--allow=takeover", "--allow=drift:a b"]
    assert given.arguments() == ["release", *flags, "--yes", "--", "--help"]
    assert given.recovery_arguments() == ["recover", "--set=a=--yes", "--yes", "--", "--help"]


def test_guards_may_share_a_line_and_a_name_keeps_its_semicolon(inputs):
    given = inputs(command="check", allow="mass-delete; drift:pipelines/a;b;drift:c;")
    assert given.arguments() == ["check", "--allow=mass-delete", "--allow=drift:pipelines/a;b", "--allow=drift:c"]


def test_a_dry_run_does_not_write_and_check_needs_nothing(inputs):
    assert not inputs(command="release", dryRun="True").writes
    assert (inputs(command="check").arguments(), inputs(command="check").may_reach_azure) == (["check"], False)


def test_a_pasted_secret_gets_its_name_back(inputs):
    secrets = {"VSTS_SECRET_VARIABLES": '["a.b", "c"]', "SECRET_A_B": "two\nlines.*", "SECRET_C": "x"}
    assert inputs(secrets, command="check", set="x=two\nlines.*").arguments() == ["check", "--set=x=$(a.b)"]
    short = inputs(secrets | {"SECRET_C": "4711"}, command="check", overrideParameters='-a "4711" -b st4711 -c 4711')
    assert short.arguments() == ["check", '--override-parameters=-a "$(c)" -b st4711 -c $(c)']


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"command": "init"}, "'command'"),
        ({"command": "release"}, "'environment'"),
        ({"command": "diff", "source": "main"}, "'base'"),
        ({"command": "export"}, "'out'"),
        ({"command": "release", "environment": "prod", "dryRun": "$(dry)"}, "'dry(R|-r)un'"),
        ({"command": "recover", "environment": "prod", "dryRun": "true"}, "no dry run"),
        ({"command": "pause", "environment": "prod", "only": "triggers/a"}, "'only'"),
        ({"command": "rollback", "environment": "prod", "except": "pipelines/a"}, "'except'"),
        ({"command": "release", "environment": "prod", "patterns": "pipelines/a"}, "'patterns'"),
    ],
)
def test_a_wrong_input_is_named(inputs, given, named):
    with pytest.raises(WrongUsage, match=named):
        inputs(**given).arguments()
