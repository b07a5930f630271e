"""What each command does with a fault."""

import shutil
import subprocess

import pytest

from tests.support import resources as r
from tests.validation import faults as f

BROKEN = f.reads("@variables('gone')")


def advice(result):
    return [each["code"] for each in result.json["advice"] if each["code"] != "unused"]


@pytest.mark.parametrize("code", ["expression-syntax", "missing-argument", "trigger-without-pipeline"])
def test_a_release_refuses_what_check_gives_as_advice(project, code):
    project.publish(*f.SUPPORT, *f.resources_with(code))
    assert project.refused().codes == [code]
    assert advice(project.run("check", "--format", "json")) == [code]
    project.group(f"allow: ['{code}:p*']")
    assert [each["code"] for each in project.plan().json["allowed"]] == [code]
    assert advice(project.run("check", "--format", "json")) == []


def test_a_missing_reference_cannot_be_allowed_in_a_release(project):
    project.publish(*f.SUPPORT, *f.resources_with("missing-reference"))
    result = project.refused("--allow", "missing-reference:pipelines/p")
    assert (result.codes, result.json["allowed"]) == (["missing-reference"], [])


def test_an_old_draft_blocks_nothing_until_it_is_edited(project):
    secret = r.web("Typed", "u", password=r.secure_string("typed-in"))
    project.publish(f.pipeline(BROKEN, secret))
    project.release("--allow", "undefined-variable")
    project.publish(f.pipeline(BROKEN, secret), r.pipeline("other", r.call("p")))
    assert project.release().changes == ["create pipelines/other", "resend pipelines/p"]
    project.publish(f.pipeline(BROKEN, secret, r.wait()))
    assert project.refused().codes == ["undefined-variable"]


def test_a_global_parameter_is_undefined_once_the_targets_are_known(project):
    reader = f.pipeline(f.reads("@{pipeline().globalParameters.Env}@{pipeline().globalParameters?.optional}"))
    project.publish(reader, r.global_parameters(other="a"))
    assert advice(project.run("check", "--format", "json")) == ["undefined-global"]
    project.group("silence: [missing-global-parameter]")
    assert advice(project.run("check", "--format", "json")) == []
    project.publish(reader)
    project.run("validate")
    project.group("")
    assert advice(project.plan()) == ["undefined-global"]
    project.put("globalParameters", "default", r.global_parameters(other="1"))
    assert project.refused().codes == ["undefined-global"]
    project.put("globalParameters", "default", r.global_parameters(env="prod"))
    project.release()


def test_a_rollback_brings_a_fault_back(project):
    project.publish(f.pipeline(BROKEN))
    project.release("--allow", "undefined-variable")
    project.released(f.pipeline())
    assert project.rollback().changes == ["update pipelines/p"]


def test_a_change_is_refused_for_what_it_breaks_elsewhere(project):
    run = r.activity("Run", "ExecuteDataFlow", dataFlow=r.reference("DataFlow", "x"))
    stay = r.linked_service("planted"), f.flow("x", f.SCRIPT, sinks=(), dataset="d"), f.pipeline(run)
    project.released(*stay, f.needing("d", defaultValue="a"))
    project.group("ignore: [pipelines/theirs]")
    project.put("pipelines", "theirs", f.pipeline(f.uses("d"), f.reads("@broken(", "Old")))
    project.publish(*stay, f.needing("d"))
    problems = project.refused().json["problems"]
    assert [(each["code"], each["message"].split(",")[0]) for each in problems] == [
        ("missing-argument", "In pipelines/p"),
        ("missing-argument", "In pipelines/theirs"),
    ]
    project.release("--allow", "missing-argument")
    project.released(*stay, f.needing("d", description="They were broken before this change."))


def test_a_dataset_without_its_argument_is_refused_once_it_is_used(project):
    service = r.linked_service("s", url="@linkedService().host")
    service["properties"]["parameters"] = {"host": {"type": "string"}}
    project.publish(service, r.dataset("d", "s"))
    assert advice(project.release()) == ["missing-argument"]
    project.publish(service, r.dataset("d", "s"), f.pipeline(f.uses("d")))
    assert project.refused().codes == ["missing-argument"]


def test_a_plan_judges_the_environments_values(project):
    project.publish(f.pipeline(f.loop("Each", r.wait(), batchCount=5)))
    project.group("patches: [{resource: pipelines/p, path: 'activities[Each].typeProperties.batchCount', value: 99}]")
    project.run("validate")
    (problem,) = project.refused().json["problems"]
    assert (problem["code"], problem["file"], problem["line"]) == ("out-of-range", "variable_groups/prod.yml", 1)


def test_validate_needs_no_variable_groups_and_uses_those_there_are(project):
    project.publish(f.pipeline(BROKEN))
    project.write("variable_groups/common.yml", "source: publish\nallow: ['undefined-variable:p']")
    project.run("validate")
    project.write("variable_groups/common.yml", "")
    project.group("source: publish")
    project.run("validate", code=3)
    project.group("source: elsewhere", "test")
    assert "--source" in project.run("validate", code=2).text
    shutil.rmtree(project.root / "variable_groups")
    assert project.run("validate", "--source", "publish", "--format", "json", code=3).codes == ["undefined-variable"]
    project.run("validate", "--source", "publish", "--allow", "undefined-varible", code=2)


def test_only_faults_that_the_base_lacks_are_refused(project):
    cycle = f.IN_RESOURCES["pipeline-cycle"]
    project.write("base.json", r.template([f.pipeline(r.web("Planted", "@variables('gone')")), *cycle]))
    moved = [r.wait(), f.branch("If", f.reads("@trim(variables('gone'))"))]
    project.publish(*cycle, f.pipeline(*moved))
    assert "2 faults" in project.run("validate", "--base", "base.json").out
    project.publish(*cycle, f.pipeline(f.reads("@variables('gone')", "New"), *moved))
    (problem,) = project.run("validate", "--base", "base.json", "--format", "json", code=3).json["problems"]
    assert "activity 'New'" in problem["message"]
    project.publish(f.pipeline(f.reads("@concat(variables('second'), variables('gone'))")))
    (problem,) = project.run("validate", "--base", "base.json", "--format", "json", code=3).json["problems"]
    assert "'second'" in problem["message"]


@pytest.mark.parametrize(
    "text",
    ["@concat(" + "'a'," * 30_000 + "'a')", "@{guid()}" * 20_000, "@" + "trim(" * 30_000],
    ids=["long", "many", "deep"],
)
def test_an_oversized_expression_is_refused_as_the_source_is_read(project, text):
    project.publish(f.pipeline(f.reads(text)))
    for command in (("validate",), ("check",), ("plan", "prod", "--allow", "expression-syntax")):
        problems = project.run(*command, "--format", "json", code=3).json["problems"]
        assert [each["code"] for each in problems] == ["too-large"]
    project.publish(r.pipeline("p", r.wait(), description=text))
    project.run("validate")


def test_a_base_that_is_broken_excuses_nothing_and_one_that_is_absent_is_an_error(project):
    project.publish(f.pipeline())
    project.write("base.json", '{"resources": [')
    assert "cannot be read" in project.run("validate", "--base", "base.json").out
    project.run("validate", "--base", "mian", code=3)


def test_advice_is_grouped_by_rule_in_every_format(project):
    old = {**f.reads("@utcNow('YYYY')"), "policy": {"timeout": "7.00:00:00"}}
    project.publish(*(f.pipeline(old, name=f"p{n}") for n in range(63)))
    reports = [project.root / f"report.{suffix}" for suffix in ("md", "html", "txt")]
    result = project.plan(*(part for path in reports for part in ("--report", path)))
    assert advice(result) == ["seven-day-timeout"] * 63 + ["date-format"] * 63
    printed = [project.run(command).out for command in ("check", "validate")]
    for text in (*printed, *(path.read_text(encoding="utf-8") for path in reports)):
        assert (text.count("63 findings"), text.count("seven-day-timeout"), text.count("An activity that hangs")) == (
            2,
            1,
            1,
        )
    assert all(len(text.splitlines()) < 40 for text in printed)


@pytest.mark.parametrize("command", ["validate", "check", "plan prod"])
def test_a_finding_points_at_the_git_file_and_line(project, command):
    body = f.pipeline(r.wait(), f.branch("If", BROKEN))["properties"]
    file = project.write("adf/pipeline/p.json", {"name": "p", "properties": body})
    project.write("adf/factory/adf-dev.json", {"name": "adf-dev"})
    report = project.run(*command.split(), "--source", "adf", "--format", "json", code=None).json
    (finding,) = report["problems"] + report["advice"]
    assert finding["file"] == "adf/pipeline/p.json"
    assert "variables('gone')" in file.read_text().splitlines()[finding["line"] - 1]


def test_a_base_without_the_factorys_new_folder_excuses_nothing(project):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-C", project.root]
    subprocess.run([*git, "init", "-q", "-b", "main"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    project.publish(r.pipeline("p"))
    assert "every fault counts as new" in project.run("validate", "--base", "main:publish").out
    project.run("validate", "--base", "main:pubilsh", code=3)
