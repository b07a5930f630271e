"""azure-pipelines.yml and its template, run against the sandbox from a git repository."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.devops.expansion import expand_file, load
from tests.devops.pipeline_run import PipelineRun, git
from tests.devops.steps import REPOSITORY, interrupt_the_write
from tests.devops.token_service import CLIENT, CONNECTION, TENANT
from tests.support.resources import SECURE, linked_service, parameter, pipeline, secure_string, trigger

PIPELINE, TEMPLATE = REPOSITORY / "azure-pipelines.yml", REPOSITORY / "azure-devops/pipeline/stages.yml"
PROD = {"name": "prod", "environment": "prod", "planConnection": "reader", "releaseConnection": "writer"}


def commit_publish(repository, folder):
    """As Studio does: on a branch that holds nothing else."""
    tree = ["--git-dir", repository / ".git", "--work-tree", folder]
    git(repository, "symbolic-ref", "HEAD", "refs/heads/adf_publish")
    git(folder, *tree, "add", "--all")
    git(folder, *tree, "commit", "--message", "Publish")


@pytest.fixture
def start(project, machine, tmp_path_factory):
    """Commits the project beside armdeploy's source, which is what `requirement: .` installs, and starts a run."""

    def start(stages, published):
        repository = tmp_path_factory.mktemp("repository")
        for name in ("armdeploy", "example"):
            shutil.copytree(REPOSITORY / name, repository / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("pyproject.toml", "README.md"):
            shutil.copy(REPOSITORY / name, repository)
        shutil.copytree(project.root / "variable_groups", repository / "variable_groups")
        git(repository, "init", "--initial-branch", "main")
        git(repository, "add", "--all")
        git(repository, "commit", "--message", "Add the variable groups")
        commit_publish(repository, published)
        run = PipelineRun(stages, repository, tmp_path_factory.mktemp("agent"), {**machine, **project.env})
        run.publish_again = lambda folder: commit_publish(repository, folder)
        return run

    return start


@pytest.fixture
def start_prod(start, project):
    def start_prod(allow=(), publish_backups=False, **settings):
        project.sandbox.set_role("token-of-reader", "reader")
        given = {"environments": [PROD | settings], "requirement": ".", "allow": list(allow)}
        stages = expand_file(TEMPLATE, given | {"publishBackups": publish_backups})["stages"]
        return start(stages, project.root / "publish")

    return start_prod


def test_the_files_and_their_expansion_fit_the_schema(tmp_path):
    expanded = tmp_path / "expanded.yml"
    expanded.write_text(json.dumps(expand_file(PIPELINE, {})))
    options = "--builtin-schema vendor.azure-pipelines --data-transform azure-pipelines --regex-variant nonunicode"
    files = [PIPELINE, *TEMPLATE.parent.glob("*.yml"), expanded]
    ran = subprocess.run([sys.executable, "-m", "check_jsonschema", *options.split(), *files], capture_output=True)
    assert ran.returncode == 0, ran.stdout[-1000:]


def test_nothing_is_pasted_into_a_script():
    def scripts(node):
        if isinstance(node, dict):
            yield from (node[key] for key in ("bash", "inlineScript") if key in node)
            node = list(node.values())
        for child in node if isinstance(node, list) else ():
            yield from scripts(child)

    found = list(scripts([load(path) for path in TEMPLATE.parent.glob("*.yml")]))
    assert found
    assert [script for script in found if "${{" in script or "$(" in script] == []


def test_the_example_reaches_staging_and_prod_at_the_commit_that_was_planned(start, project):
    shutil.copytree(REPOSITORY / "variable_groups", project.root / "variable_groups", dirs_exist_ok=True)
    factories = [
        project.sandbox.add_factory(
            "-".join(digit * n for n in (8, 4, 4, 4, 12)), f"rg-bikes-{env}", f"adf-bikes-{env}"
        )
        for digit, env in (("1", "staging"), ("2", "prod"))
    ]
    run = start(expand_file(PIPELINE, {})["stages"], REPOSITORY / "example/adf_publish")
    assert list(run.stages) == [
        "check_staging",
        "check_prod",
        "plan_staging",
        "release_staging",
        "plan_prod",
        "release_prod",
    ]
    for name in run.stages:
        if name == "release_prod":
            run.publish_again(REPOSITORY / "example/earlier_publish")
        project.forget()
        job = run.stage(name)
        assert job.status == "succeeded"
        if name.startswith("plan"):
            assert project.writes() == []
            assert {each.token for each in project.sandbox.requests} == {f"token-of-bikes-{name[5:]}-reader"}
            assert job.steps["Plan"].outputs["hasChanges"] == "true"
    assert all(factory.running() for factory in factories)
    assert job.steps["Recover"].code == 0
    report = json.loads((run.artifacts["release-prod-1-1"] / "release.json").read_text())
    assert (report["verdict"], report["source"]["commit"]) == ("done", run.commits["published"])
    assert [name for name in run.artifacts if "backup" in name] == []


def test_a_refused_plan_is_published_and_a_run_parameter_lifts_the_guard(start_prod, project):
    project.released(pipeline("Load sales"), pipeline("Other"))
    for name in ("Load sales", "Other"):
        project.put("pipelines", name, pipeline(name, description="a hotfix"))
    run = start_prod()
    assert run.stage("plan_prod").status == "failed"
    assert "drift" in (run.artifacts["plan-prod-1-1"] / "plan.html").read_text()
    assert not (run.artifacts["plan-prod-1-1"] / "saved.plan").exists()

    run = start_prod(allow=["drift:pipelines/Load sales", "drift:*/O*", "backfill:`exit 9` '\""])
    assert [run.stage(name).status for name in run.stages] == ["succeeded"] * 3
    assert "a hotfix" not in json.dumps(project.factory.contents())


def test_only_the_release_gets_secrets_and_it_runs_without_changes(start_prod, project):
    project.group("parameters: {password: $(SQL_PASSWORD), url: $(site)}")
    service = linked_service("Api", url=parameter("url"), password=secure_string(parameter("password")))
    project.publish(service, parameters={"password": SECURE, "url": "https://dev.example.com"})
    project.release(env={"SQL_PASSWORD": "the old password", "SITE": "https://example.com"})
    run = start_prod(variableGroups=["plain"], secretGroups=["secret"], secrets={"SQL_PASSWORD": "$(Sql.Password)"})
    run.library["plain"] = {"site": "https://example.com"}, {}
    assert run.stage("plan_prod").steps["Plan"].outputs["hasChanges"] == "false"
    run.library["secret"] = {}, {"Sql.Password": "the rotated password"}
    assert "condition" not in run.stages["release_prod"]
    assert run.stage("release_prod").status == "succeeded"
    assert "the rotated password" in json.dumps(project.factory.contents())


def test_a_mapped_secret_is_one_in_every_stage_whatever_its_name(start_prod, project):
    project.group("parameters: {text: $(GREETING)}")
    project.publish(pipeline("p", description=parameter("text")), parameters={"text": "dev"})
    run = start_prod(secretGroups=["secret"], secrets={"GREETING": "$(Greeting)"})
    run.library["secret"] = {}, {"Greeting": "swordfish"}
    assert [run.stage(f"{name}_prod").status for name in ("check", "plan", "release")] == ["succeeded"] * 3
    assert "swordfish" in json.dumps(project.factory.contents())
    assert "swordfish" not in json.dumps([each["template"] for each in project.deployments()])


def test_a_kill_is_recovered_a_cancel_arrives_and_retries_publish_anew(start_prod, project, entra):
    project.released(pipeline("p"), trigger("t", "p"))
    project.publish(pipeline("p"), trigger("t", "p", interval=2))
    run = start_prod(publish_backups=True)
    run.environment |= {"AZURE_AUTHORITY_HOST": entra.url, "SYSTEM_OIDCREQUESTURI": f"{entra.url}/oidctoken"}
    run.environment |= entra.trust
    names = {"SERVICE_CONNECTION_ID": CONNECTION, "CLIENT_ID": CLIENT, "TENANT_ID": TENANT}
    run.federated = {f"AZURESUBSCRIPTION_{name}": value for name, value in names.items()}
    project.forget()
    assert run.stage("plan_prod").status == "succeeded"

    interrupt_the_write(project.sandbox, "triggers/t", run.kill)
    job = run.stage("release_prod")
    assert job.status == "failed"
    assert "Started triggers/t" in job.steps["Recover"].log
    assert list(run.artifacts["backups-prod-1-1"].iterdir())

    interrupt_the_write(project.sandbox, "triggers/t", run.cancel)
    assert run.stage("release_prod").steps["Release"].outputs["verdict"] == "cancelled"
    assert (run.artifacts["release-prod-2-1"] / "release.html").exists()
    assert project.factory.running()
    assert {request.token for request in project.sandbox.requests} <= entra.grants.keys()
