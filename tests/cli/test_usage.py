"""An error about a command line never repeats a word that may be part of a secret."""

import pytest

from tests.groups.helpers import publish_parameters
from tests.support.resources import SECURE

FLAG = "--override-parameters"


@pytest.fixture(autouse=True)
def published(project):
    publish_parameters(project, login=SECURE, connection="", size="1")
    project.group("inherit: '*'")


@pytest.mark.parametrize("command", ["check", "check prod", "plan prod", "plan", "release prod --yes"])
@pytest.mark.parametrize(
    "words",
    [
        ["--set", "login=ab", "Horse9"],
        ["--set=login=ab", "Horse9", "Horse9=x"],
        ["--set", "login=ab", "--Horse9"],
        ["--set", "login=ab", "-Horse9"],
        ["--set", "login=ab", "--", "Horse9"],
        ["login=Horse9"],
        [FLAG, "-login", "Horse9"],
    ],
    ids=" ".join,
)
def test_a_word_that_the_shell_split_off(project, command, words):
    text = project.run(*command.split(), *words, code=2).text
    assert "part of a secret" in text
    assert "Horse9" not in text
    assert "-H" not in text


@pytest.mark.parametrize(
    "words",
    [
        [FLAG, "-login correct -Horse9 staple"],
        [FLAG, '-login "correct" battery -Horse9 staple'],
        [FLAG, "-connection Server=s;Password=correct -Horse9 staple -Horse9b x"],
        [FLAG, "-oldPassword correct -Horse9 staple"],
        ["--set", "login=first line", "--set", "Horse9=="],
        ["--set", "Horse9!x=y"],
        ["--set", "Horse9YmFyU2VjcmV0S2V5MQ=="],
    ],
    ids=" ".join,
)
def test_a_word_that_reads_as_a_name(project, words):
    text = project.run("plan", "prod", *words, code=3).text
    assert "part of a secret" in text
    assert "Horse9" not in text


def test_init_writes_no_file_named_after_such_a_word(project):
    assert "Horse9" not in project.run("init", "uat", FLAG, "login=ab", "Horse9", code=2).text
    assert not (project.root / "variable_groups/uat.yml").exists()


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ([FLAG, "-size 2 -gone 1"], "'gone'"),
        ([FLAG, '-login "a b" -gone 1'], "'gone'"),
        ([FLAG, "-login $(PW) -gone 1"], "'gone'"),
        ([FLAG, "-login x -Gone_properties_url 1"], "'Gone_properties_url'"),
        (["--set", "size=2", "--set", "gone=1"], "'gone'"),
        (["--set", "vaultAddressForProduction=1"], "'vaultAddressForProduction'"),
        (["--sorce", "x", "--set", "size=2"], "--sorce"),
        (["--set", "size=2", "--sorce", "x"], "--source"),
    ],
)
def test_other_mistakes_are_still_named(project, words, named):
    assert named in project.run("plan", "prod", *words, code=None).text


def test_the_environment_may_follow_a_value(project):
    project.run("plan", "--set", "login=x", "PROD")
