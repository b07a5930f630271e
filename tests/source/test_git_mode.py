"""Git-mode files as a source, and the commands `export` and `render --out`."""

import io
import json
import subprocess
import zipfile

import pytest

from armdeploy import Project
from armdeploy.adf.resources import key_of
from armdeploy.core.paths import parse_path
from armdeploy.core.problems import Refused
from armdeploy.sources.locate import read_source
from armdeploy.sources.trees import MAX_SIZE
from tests.source.conftest import Repository
from tests.source.git_mode import factory_file, git_files, load, write
from tests.support import resources as r
from tests.support.project import TARGET

URL = "Web_properties_typeProperties_url"
READS_ENV = r.pipeline("Load", r.web("Call", {"value": "@pipeline().globalParameters.env", "type": "Expression"}))
FILES = git_files(READS_ENV, r.linked_service("Web", url="https://dev", encryptedCredential="x")) | factory_file(
    env="dev"
)
GROUP = f"parameters: {{{URL}: 'https://prod', Web_password: $(PASSWORD)}}\nglobal_parameters: {{env: prod}}\n"
SECRET = {"PASSWORD": "hunter2-hunter2"}


def refusal(folder, files, **options):
    with pytest.raises(Refused) as caught:
        load(folder, files, **options)
    (problem,) = caught.value.problems
    return problem


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


@pytest.fixture
def team(project):
    write(project.root / "publish", FILES)
    project.group(GROUP)
    return project


def test_a_release_from_git_mode_files_equals_one_from_their_export(team):
    team.group(GROUP.replace("global_parameters: {env: prod}", ""))
    changes = team.release(env=SECRET).changes
    assert changes == ["create globalParameters/default", "create linkedServices/Web", "create pipelines/Load"]
    team.run("export", "--source", "publish", "--out", "build")
    assert team.plan("--source", "build", env=SECRET).changes == ["resend linkedServices/Web"]


def test_a_problem_points_at_the_git_file_and_line(team):
    team.group("")
    found = {each["message"].split("'")[1]: each for each in team.plan(code=3).json["problems"]}
    assert (found[URL]["file"], found[URL]["line"]) == ("publish/linkedService/Web.json", 6)


@pytest.mark.parametrize("is_git_mode", [True, False])
def test_a_propertys_line_is_found(tmp_path, is_git_mode):
    pipeline = r.pipeline("Load", r.wait("A"), r.wait("B", 77))
    files = git_files(pipeline) if is_git_mode else {"arm_template.json": json.dumps(r.template([pipeline]), indent=1)}
    ((name, text),) = files.items()
    text = "// a comment, with [\r\n" + text
    template = load(tmp_path, {name: text})
    where = template.location_of_property(
        key_of("pipelines", "load"), parse_path("activities[B].typeProperties.waitTimeInSeconds.absent")
    )
    assert where.file.endswith(name)
    assert "77" in text.splitlines()[where.line - 1]


def test_a_ref_is_read_with_the_same_few_git_commands_at_any_size(remote, monkeypatch):
    remote.git("switch", "main")
    started, popen, counts = [], subprocess.Popen, []
    monkeypatch.setattr(subprocess, "Popen", lambda *given, **more: started.append(given) or popen(*given, **more))
    for size in (1, 60):
        commit = remote.commit(git_files(*(r.pipeline(f"P{n}") for n in range(size)), under="adf/"))
        started.clear()
        source = read_source("main", remote.path, fetch=False)
        # pipeline/Load.json at the top is not a resource, so it makes no root.
        assert (source.file, source.commit, len(source.git_files.contents)) == ("main:adf", commit, size)
        counts.append(len(started))
    assert counts[0] == counts[1]


def test_a_folder_has_a_commit_only_while_its_factory_is_as_committed(remote):
    commit = remote.commit(git_files(r.pipeline("A"), r.dataset("D", "L"), under="adf/"))
    write(remote.path, {"adf/notes.txt": "unrelated"})
    assert read_source("adf", remote.path, fetch=False).commit == commit
    (remote.path / "adf/dataset/D.json").unlink()
    assert read_source("adf", remote.path, fetch=False).commit is None


@pytest.mark.parametrize(
    ("more", "code", "named"),
    [
        ({"a/pipeline/B.json": '{\n"name": "B"\n"x": 1}'}, "bad-json", "a/pipeline/B.json:3"),
        ({"a/pipeline/B.json": "[]"}, "bad-json", "a/pipeline/B.json"),
        ({"a/pipeline/B.json": {"properties": {}}}, "bad-resource", "a/pipeline/B.json"),
        ({"a/pipeline/A copy.json": {"name": "a"}}, "duplicate-resource", "a/pipeline/A copy.json"),
        (git_files(r.pipeline("A"), under="b/c/"), "several-factories", "a, b/c"),
    ],
)
def test_files_that_cannot_be_read_get_one_message(tmp_path, more, code, named):
    problem = refusal(tmp_path, git_files(r.pipeline("A"), under="a/") | more)
    assert problem.code == code
    assert named in f"{problem.location} {problem.message}"


def test_what_lies_beside_the_resources_is_left_alone(tmp_path):
    others = dict.fromkeys(["templates/T/T.json", "pipeline/ci/x.json", "pipeline/._A.json", "sqlscript/s.json"], "{")
    others |= {"factory/template.json": {"resources": []}, "arm-template-parameters-definition.json": ""}
    template = load(tmp_path, git_files(r.linked_service("Web")) | others)
    assert (len(template.main.resources), template.published_factory) == (1, None)
    assert URL.lower() in template.parameters


def test_of_two_files_that_differ_in_case_the_one_that_fits_is_read(remote):
    write(remote.path, {"adf/pipeline/LOAD.json": {"name": "Load", "properties": {"description": "old"}}})
    if (remote.path / "adf/pipeline/Load.json").exists():
        pytest.skip("The file system ignores case")
    (resource,) = load(remote.path, git_files(r.pipeline("Load"), under="adf/"), "adf").main.resources
    assert "description" not in resource["properties"]


def test_a_linked_folder_is_refused_since_its_resources_would_be_deleted(tmp_path):
    write(tmp_path, git_files(r.pipeline("A"), under="elsewhere/") | git_files(r.linked_service("L"), under="adf/"))
    (tmp_path / "adf/pipeline").symlink_to(tmp_path / "elsewhere/pipeline")
    assert "symbolic link" in refusal(tmp_path, {}, source="adf").message


def test_files_past_the_limit_are_refused(tmp_path):
    write(tmp_path, {"pipeline/A.json": "", "pipeline/B.json": ""})
    for name in "AB":
        with (tmp_path / f"pipeline/{name}.json").open("wb") as file:
            file.truncate(MAX_SIZE // 2 + 1)
    assert refusal(tmp_path, {}).code == "too-large"


def test_several_factory_files_are_refused_only_where_it_matters(team):
    write(team.root / "publish", factory_file("adf-old", env="old"))
    assert "create pipelines/Load" in team.plan(env=SECRET).changes
    team.group(GROUP.replace("global_parameters: {env: prod}", ""))
    assert team.plan(code=3).codes == ["several-factories"]
    assert "create globalParameters/default" in team.plan("--source", "publish/factory/adf-dev.json").changes
    assert "[several-factories]" in team.run("export", "--source", "publish", "--out", "build", code=3).text
    team.run("export", "--source", "publish", "--out", "build", "--factory", "ADF-old")
    assert json.loads((team.root / "build/ADF-old_GlobalParameters.json").read_text())["env"]["value"] == "old"


def test_export_needs_no_groups_and_writes_nothing_for_a_fault(project):
    for path in (project.root / "variable_groups").iterdir():
        path.unlink()
    (project.root / "variable_groups").rmdir()
    write(project.root, git_files(r.pipeline("A", r.call("Gone")), r.trigger("T", "Gone", "Stopped")))
    refused = project.run("export", "--out", "build/arm", "--format", "json", code=3)
    assert [each["file"] for each in refused.json["problems"]] == ["pipeline/A.json"]
    assert not (project.root / "build").exists()
    allowed = project.run("export", "--out", "build/arm", "--allow", "missing-reference:A", "--format", "json")
    assert "trigger/T.json" in [each["file"] for each in allowed.json["advice"]]
    assert sorted(contents(project.root / "build/arm")) == [
        "ARMTemplateForFactory.json",
        "ARMTemplateParametersForFactory.json",
    ]
    assert read_source(".", project.root, fetch=False).is_git_mode
    assert not read_source("build", project.root, fetch=False).is_git_mode


def test_export_writes_all_files_or_none(team):
    write(team.root / "build", {"ARMTemplateForFactory.json": "earlier", "ARMTemplateParametersForFactory.json/x": ""})
    before = contents(team.root / "build")
    assert "[unwritable-file]" in team.run("export", "--source", "publish", "--out", "build", code=3).text
    assert contents(team.root / "build") == before


def test_render_writes_the_environments_values_and_removes_only_its_own_files(team):
    write(team.root, {"out/pipeline/Mine.json": "mine"} | git_files(r.pipeline("Old é"), under="publish/"))
    team.run("render", "prod", "--out", "out", env=SECRET)
    assert contents(team.root / "out")["pipeline/Old é.json"].isascii()
    (team.root / "publish/pipeline/Old é.json").unlink()
    team.run("render", "prod", "--out", "out", env=SECRET)
    files = contents(team.root / "out")
    assert {name for name in files if name.startswith("pipeline")} == {"pipeline/Load.json", "pipeline/Mine.json"}
    settings = json.loads(files["linkedService/Web.json"])["properties"]["typeProperties"]
    assert settings == {"url": "https://prod", "password": r.secure_string("********")}
    assert json.loads(files["factory/adf-prod.json"])["properties"]["globalParameters"]["env"]["value"] == "prod"


def test_render_never_writes_over_the_source_or_a_copy_of_it(team):
    write(team.root / "copy", FILES)
    before = contents(team.root)
    for out in ("publish", "copy"):
        assert team.run("render", "prod", "--out", out, code=3).text.count("[foreign-file]") == 1
    assert contents(team.root) == before


@pytest.mark.parametrize("name", ["arm_template.json", "dev\\ARMTemplateForFactory.json"])
def test_a_zipped_template_is_read(project, name):
    files = {name: json.dumps(r.template([r.pipeline("A")])), "factory/adf_ARMTemplateForFactory.json": "{}"}
    project.write("export.zip", zipped(files))
    assert project.plan("--source", "export.zip").changes == ["create pipelines/A"]


def test_a_zip_that_is_damaged_or_too_large_is_refused(tmp_path):
    data = zipped({"arm_template.json": b" " * (MAX_SIZE + 1)})
    assert refusal(tmp_path, {"a.zip": data}, source="a.zip").code == "too-large"
    assert refusal(tmp_path, {"a.zip": data[:-30]}, source="a.zip").code == "unreadable-file"


@pytest.mark.parametrize("name", ["dataFactoryName", "adf"])
def test_the_target_sets_the_factorys_parameter_under_any_name(project, name):
    text = json.dumps(r.template([r.pipeline("A")])).replace("factoryName", name)
    project.write("publish/arm_template.json", text)
    assert project.plan().changes == ["create pipelines/A"]
    assert project.plan("--set", f"{name}=adf-other", code=3).codes == ["other-factory"]


@pytest.mark.parametrize("folder", ["", "src/adf/"])
def test_publish_config_names_the_default_source(project, folder):
    repository = Repository(project.root)
    repository.git("init", "--initial-branch", "adf_publish_dev")
    project.publish(r.pipeline("A"))
    repository.commit({f"{folder}publish_config.json": '\ufeff{"publishBranch": "adf_publish_dev"}'})
    project.write("variable_groups/common.yml", TARGET)
    assert project.plan().changes == ["create pipelines/A"]
    assert f"(commit {repository.git('rev-parse', 'HEAD')[:10]} of 2023-11-14" in project.run("check").out
    assert "from adf_publish_dev" in project.run("init", "test").out
    (project.root / "variable_groups/test.yml").unlink()
    project.write(f"{folder}../other/publish_config.json" if folder else "other/publish_config.json", "{}")
    assert project.plan(code=None).codes == (["ambiguous-source"] if folder else [])


def test_the_python_api_exports_and_renders(team):
    project = Project(team.root, environ=SECRET)
    assert all(path.is_file() for path in project.export(team.root / "build", source=team.root / "publish"))
    assert "Web" in [each["name"] for each in project.render("prod", out=team.root / "out")]
    assert (team.root / "out/pipeline/Load.json").is_file()
