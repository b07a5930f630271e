"""What a source holds is read or named. Nothing is passed over in silence."""

import json

import pytest

from armdeploy.sources.expansion import expand_as_published
from tests.source.conftest import Repository
from tests.source.git_mode import DEFINITION, TYPE, factory_file, git_files, load, write
from tests.support import resources as r

JSON = ("--format", "json")
DAY = {"parameters": {"day": {"type": "string", "defaultValue": "all"}}}


def save(project, *resources, more=None):
    write(project.root / "publish", git_files(*resources) | (more or {}))


def advice(result):
    return [each["code"] for each in result.json["advice"] if each["code"] != "unused"]


def export(project):
    return project.run("export", "--source", "publish", "--out", "build", *JSON)


def running(*runs, state="Started"):
    entries = [{"pipelineReference": r.reference("Pipeline", name), "parameters": given} for name, given in runs]
    return r.trigger("T", None, state, pipelines=entries)


@pytest.mark.parametrize("edit", [r.pipeline("A", r.wait(seconds=2)), r.pipeline("New")])
def test_an_old_template_does_not_beat_the_files_beside_it(project, edit):
    project.publish(r.pipeline("A", policy={"cancelAfter": {}}))
    project.write("old.json", r.template([r.pipeline("A")]))
    save(project, r.pipeline("A"), more={"publish_config.json": {}})
    assert "adf-dev/ARMTemplateForFactory.json" in project.run("plan", "prod").out
    save(project, edit)
    (problem,) = project.refused().json["problems"]
    assert problem["code"] == "ambiguous-source"
    ways = [line.rpartition("source: ")[2] for line in problem["hint"].splitlines()]
    assert len({project.run("render", "prod", "--source", way).out for way in ways}) == 2
    save(project, r.pipeline("Broken", r.call("Gone")))
    assert project.run("validate", *JSON, code=3).codes == ["missing-reference"]
    assert "pipelines/Broken" in project.run("diff", "old.json", "publish").out


def test_several_roots_are_refused_unless_one_is_named(project):
    write(project.root, git_files(r.pipeline("A")) | git_files(r.pipeline("B"), under="adf/"))
    write(project.root, git_files(r.pipeline("C"), under="adf/old/") | {"publish_config.json": {}})
    assert project.plan("--source", ".", code=3).codes == ["several-factories"]
    assert project.plan("--source", "adf").changes == ["create pipelines/B"]
    assert project.plan("--source", "publish_config.json").changes == ["create pipelines/A"]


def test_exports_never_count_beside_their_files(project):
    write(project.root, git_files(r.pipeline("A")))
    for out in "ab":
        assert "from the current folder." in project.run("export", "--source", ".", "--out", out).out
    assert project.plan("--source", ".").changes == ["create pipelines/A"]


def test_a_sparse_checkout_is_refused(project):
    repository = Repository(project.root)
    repository.git("init")
    repository.commit(git_files(r.pipeline("A"), r.trigger("T", "A"), under="publish/"))
    repository.git("sparse-checkout", "set", "publish/pipeline", "variable_groups")
    assert project.refused().codes == ["sparse-checkout"]
    assert "create triggers/T" in project.plan("--source", "HEAD").changes


TOO_SOON = r.pipeline("P", r.wait() | {"policy": {"retryIntervalInSeconds": 5}})
MISSPELT = r.activity("Delete", "Delete", dataset=r.reference("Dataset", "D") | {"parameters": {"dya": "1"}})
SUPPORT = r.pipeline("A", **DAY), r.dataset("D", "L", **DAY), r.linked_service("L", x=1)
REPAIRED = [
    ("unknown-argument", r.pipeline("P", MISSPELT)),
    ("unknown-argument", running(("A", {"dya": "1"}))),
    ("missing-reference", running(("A", {}), ("Gone", {}))),
    ("out-of-range", TOO_SOON),
]


@pytest.mark.parametrize(("code", "resource"), REPAIRED)
def test_what_studio_repairs_is_a_fault_that_an_export_only_names(project, code, resource):
    save(project, *SUPPORT, resource)
    (problem,) = project.run("validate", *JSON, code=3).json["problems"]
    assert (problem["code"], problem["line"] > 3) == (code, True)
    project.run("validate", "--base", "publish")
    project.run("validate", "--allow", code)
    assert advice(export(project)) == advice(project.run("check", *JSON)) == [code]


@pytest.mark.parametrize(("code", "resource"), REPAIRED)
def test_a_plan_refuses_a_repair_in_what_it_writes_or_runs(project, code, resource):
    project.group("inherit: ['*']")
    save(project, *SUPPORT, resource)
    assert project.refused().codes == [code]
    export(project)
    project.release("--source", "build")
    assert project.plan(code=None).codes == ([code] if code == "missing-reference" else [])


def test_a_move_into_a_subfolder_deletes_nothing(project):
    save(project, r.pipeline("A"), r.pipeline("D"))
    project.release()
    folder = project.root / "publish/pipeline"
    (folder / "sales").mkdir()
    (folder / "D.json").rename(folder / "sales/D.json")
    assert project.refused().codes == ["nested-file"]
    assert project.release("--allow", "nested-file:D").changes == ["delete pipelines/D"]
    project.plan()


def test_a_resource_in_a_subfolder_is_named(project):
    save(project, r.pipeline("A"), more={"pipeline/sales/D.json": {"name": "D", "properties": {}}})
    assert advice(project.run("validate", *JSON)) == advice(export(project)) == ["nested-file"]


def test_a_stopped_trigger_may_name_a_pipeline_that_is_gone(project):
    save(project, *SUPPORT, running(("A", {}), ("Gone", {}), state="Stopped"))
    assert advice(project.run("validate", *JSON)) == ["missing-reference"]
    project.release()


def test_two_values_never_share_a_parameter_that_has_no_default(project):
    section = {"properties": {"pipelines": [{"parameters": {"*": "-"}}, "pipelineReference.referenceName"]}}
    runs = running(("A", {"day": "eu"}), ("A", {"day": "us"}))
    save(project, *SUPPORT, runs, more={DEFINITION: {f"{TYPE}/triggers": section}})
    assert advice(export(project)) == ["parameter-collision"]
    project.group("parameters: {T_properties_A_parameters_day: eu}")
    assert "T_properties_A_parameters_day_2" in project.refused().text


def test_a_definition_gives_no_parameter_that_cannot_work(tmp_path):
    definition = {
        f"{TYPE}/pipelines": {"properties": {"activities": [{"typeProperties": {"*": "=::int"}}]}},
        f"{TYPE}/linkedServices": {"properties": {"typeProperties": {"password": {"value": "-::secureString"}}}},
    }
    wait = r.wait(seconds={"value": "@add(1, 2)", "type": "Expression"})
    files = git_files(r.pipeline("P", wait), r.linked_service("F", "Sftp", encryptedCredential="x"))
    template = load(tmp_path, files | {DEFINITION: definition})
    types = {name: each.type for name, each in template.parameters.items()}
    assert types == dict.fromkeys(["factoryname", "f_password", "p_properties_0_typeproperties"], "string")
    assert expand_as_published(template).problems == []


def test_an_export_names_a_typed_password(project):
    save(project, r.linked_service("S", "AzureSqlDatabase", connectionString="Server=s;Password=Hunter2Secret9"))
    result = export(project)
    assert advice(result) == ["written-secret"]
    assert "Hunter2Secret9" not in result.text


def test_a_connection_string_with_an_encrypted_credential_is_validated(project):
    service = r.linked_service("S", connectionString="Database=@{linkedService().db}", encryptedCredential="x")
    save(project, service)
    assert project.run("validate", *JSON, code=3).codes == ["undefined-parameter"]
    service["properties"]["parameters"] = {"db": {"type": "string"}}
    save(project, service, r.dataset("D", "S"), r.pipeline("P", r.lookup("D")))
    assert project.run("validate", *JSON, code=3).codes == ["missing-argument"]


def test_validate_knows_the_global_parameters_in_the_factorys_file(project):
    save(project, r.pipeline("P", r.web("W", "@pipeline().globalParameters.evn")))
    project.run("validate")
    save(project, more=factory_file(env="dev"))
    assert project.run("validate", *JSON, code=3).codes == ["undefined-global"]
    assert advice(export(project)) == ["undefined-global"]


def test_a_diff_takes_several_factory_files(project):
    for side in ("old", "new"):
        write(
            project.root / side, git_files(r.pipeline("A")) | factory_file("a", env="a") | factory_file("b", env=side)
        )
    result = project.run("diff", "old", "new", *JSON)
    assert result.changes == ["update globalParameters/default"]
    assert "factory/b.json" in json.dumps(result.json["notes"])
