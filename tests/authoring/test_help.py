import subprocess

import pytest
from typer.main import get_command

from armdeploy.cli.app import app
from tests.support.resources import pipeline


def output_of(project, *arguments, env):
    process = project.start(*arguments, env=env, stderr=subprocess.PIPE)
    out, err = process.communicate()
    assert process.returncode == 0, err
    return out, err


@pytest.mark.parametrize("command", ["", *get_command(app).commands])
def test_help_has_examples(project, command):
    assert f"armdeploy {command}" in project.run(*command.split(), "--help").out.partition("Examples:")[2]


@pytest.mark.parametrize(
    ("typed", "offered"), [("rel", "release"), ("check --fi", "--fix"), ("plan p", "prod"), ("check prod p", "prod")]
)
def test_the_shell_completes_commands_options_and_environments(project, typed, offered):
    words = {"COMP_WORDS": f"armdeploy {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert output_of(project, env={"_ARMDEPLOY_COMPLETE": "complete_bash", **words})[0].split() == [offered]


@pytest.mark.parametrize("argument", ["--help", "check"])
def test_offline_commands_import_no_azure_sdk(project, argument):
    project.publish(pipeline("Load"))
    log = output_of(project, argument, env={"PYTHONPROFILEIMPORTTIME": "1"})[1]
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & {"azure", "msal", "requests", "deepdiff"}
