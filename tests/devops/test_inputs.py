import json
import re

import pytest
import typer

from armdeploy.cli.app import app
from armdeploy.cli.task import COMMANDS, OPTIONS, Inputs
from armdeploy.core.problems import WrongUsage
from tests.devops.steps import REPOSITORY

TASK = REPOSITORY / "azure-devops/extension/task"
DECLARED = {each["name"]: each for each in json.loads((TASK / "task.json").read_text())["inputs"]}


def inputs(environ=None, **given):
    return Inputs({**(environ or {}), **{f"INPUT_{name.upper()}": value for name, value in given.items()}})


def test_the_code_reads_the_inputs_that_task_json_declares_and_the_manual_lists_them():
    python = (REPOSITORY / "armdeploy/cli/task.py").read_text()
    in_shim = re.findall(r"env\.INPUT_([A-Z]+)", (TASK / "launch.js").read_text())
    assert {*OPTIONS, *re.findall(r'\.(?:text|is_on)\("(\w+)"\)', python), *map(str.lower, in_shim)} == DECLARED.keys()
    assert tuple(DECLARED["command"]["options"]) == COMMANDS
    manual = (REPOSITORY / "docs/azure-devops.md").read_text()
    assert [name for name in DECLARED if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("name", OPTIONS)
def test_each_flag_exists_and_its_input_is_shown_for_that_command(name):
    commands = typer.main.get_command(app).commands
    shown_for = re.findall(r"command = (\w+)", DECLARED[name].get("visibleRule", "")) or COMMANDS
    assert (DECLARED[name]["type"] == "boolean") == (OPTIONS[name].kind == "switch")
    for command, flag in OPTIONS[name].flags.items():
        assert command in shown_for
        assert any(flag in parameter.opts for parameter in commands[command].params)


def test_text_stays_one_argument_and_recovery_takes_no_allowance():
    given = inputs(
        command="release", environment="--help", allow="takeover\r\n\r\ndrift:a b", set="a=--yes", backup="b"
    )
    flags = ["--set=a=--yes", "--allow=takeover", "--allow=drift:a b"]
    assert given.arguments() == ["release", *flags, "--yes", "--", "--help"]
    assert given.recovery_arguments() == ["recover", "--set=a=--yes", "--yes", "--", "--help"]


def test_a_dry_run_does_not_write_and_check_needs_nothing():
    assert not inputs(command="release", dryRun="True").writes
    assert (inputs(command="check").arguments(), inputs(command="check").connection) == (["check"], "")


def test_a_pasted_secret_gets_its_name_back():
    secrets = {"VSTS_SECRET_VARIABLES": '["a.b", "c"]', "SECRET_A_B": "two\nlines.*", "SECRET_C": "x"}
    assert inputs(secrets, command="check", set="x=two\nlines.*").arguments() == ["check", "--set=x=$(a.b)"]
    short = inputs(secrets | {"SECRET_C": "4711"}, command="check", overrideParameters='-a "4711" -b st4711 -c 4711')
    assert short.arguments() == ["check", '--override-parameters=-a "$(c)" -b st4711 -c $(c)']


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"command": "init"}, "'command'"),
        ({"command": "release"}, "'environment'"),
        ({"command": "release", "environment": "prod", "dryRun": "$(dry)"}, "'dryRun'"),
        ({"command": "recover", "environment": "prod", "dryRun": "true"}, "no dry run"),
    ],
)
def test_a_wrong_input_is_named(given, named):
    with pytest.raises(WrongUsage, match=named):
        inputs(**given).arguments()
