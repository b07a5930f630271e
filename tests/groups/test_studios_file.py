"""Studio's own parameters file decides nothing where it holds dev's value."""

import subprocess

import pytest

from tests.authoring.test_fix import commit
from tests.groups.dev_values import STUDIO, init
from tests.groups.helpers import common, declared, only_problem, parameter_file, publish_parameters, values
from tests.support import resources as r
from tests.support.project import FACTORY


@pytest.fixture(autouse=True)
def nothing_inherited(project):
    common(project, "")


@pytest.mark.parametrize("flags", [(), ("--override-parameters", f"-factoryName {FACTORY}")])
def test_studios_file_decides_only_what_someone_changed_in_it(project, flags):
    publish_parameters(project, vault="kv-dev", size=declared("int", 4), blank={"type": "string"}, edited="dev")
    project.write(STUDIO, parameter_file(factoryName="ADF-dev", Vault="kv-dev", size=4, blank="", edited="prod"))
    project.group(f"parameter_files: {STUDIO}")
    found = project.refused(*flags).json["problems"]
    assert [(each["code"], each["message"].split("'")[1]) for each in found] == [
        ("unset-parameter", name) for name in ("vault", "size", "blank")
    ]
    assert STUDIO in found[0]["message"]
    common(project, "parameters: {vault: kv-prod, blank: x}\ninherit: size")
    assert values(project, *flags) == {"vault": "kv-prod", "size": 4, "blank": "x", "edited": "prod"}


@pytest.mark.parametrize(
    ("old", "declaration"),
    [("https://kv-dev.vault.azure.net/", "kv-dev2"), ("stsalesdev", {"type": "string"}), ("Server=sql-dev", r.SECURE)],
)
def test_an_old_copy_of_studios_file_is_refused_where_it_names_dev(project, old, declaration):
    publish_parameters(project, vault=declaration, synapse="dev", other="dev")
    own = {"synapse": "https://ws.dev.azuresynapse.net", "other": "kv-devices"}
    project.write("copy.json", parameter_file(factoryName=r.DEV, vault=old, **own))
    project.group("parameter_files: copy.json\ninherit: '*'")
    result = project.refused()
    assert [(each["code"], each["file"]) for each in result.json["problems"]] == [("dev-value", "copy.json")]
    assert old not in result.text
    project.plan("--allow", "dev-value:vault")
    project.group("parameter_files: copy.json\nparameters: {vault: kv-prod}")
    assert values(project).items() >= own.items()
    assert "'vault' has a word that names dev" in init(project, "--parameter-file", "copy.json").out
    assert "'vault'" in only_problem(project)["message"]


@pytest.mark.parametrize(("dev", "value", "code"), [("adf-lab", "kv-lab", 3), ("acme-adf-lab", "kv-acme", 0)])
def test_the_word_by_which_the_factories_differ_names_dev(project, dev, value, code):
    publish_parameters(project, vault="kv-new", factoryName=dev)
    project.write("copy.json", parameter_file(factoryName=dev, vault=value))
    project.group("parameter_files: copy.json")
    project.plan(code=code)


def test_an_old_copy_is_known_by_an_earlier_publish(project):
    for vault in ("kv-one", "kv-two", "kv-three"):
        publish_parameters(project, vault=vault, edited="a", shared="kv-prod" if vault == "kv-one" else vault)
        commit(project)
    project.write("copy.json", parameter_file(factoryName=r.DEV, vault="kv-one", edited="b", shared="kv-prod"))
    project.group("source: adf_publish:publish\nparameter_files: copy.json")
    assert "'vault' has the value that dev had earlier" in only_problem(project)["message"]
    init(project, "--source=adf_publish:publish", "--parameter-file", "copy.json")
    assert "'vault' is neither set nor inherited" in only_problem(project)["message"]


def test_a_teams_own_file_may_repeat_devs_value(project):
    publish_parameters(project, vault="shared")
    project.write("prod.json", parameter_file(factoryName=FACTORY, vault="shared"))
    project.group("parameter_files: prod.json")
    assert values(project) == {"vault": "shared"}


def test_studios_file_is_not_imported_where_it_repeats_dev(project):
    publish_parameters(project, vault="kv-dev", edited="dev")
    project.write(STUDIO, parameter_file(factoryName=r.DEV, vault="kv-dev", edited="prod"))
    assert (
        "names the dev factory"
        in init(project, "--parameter-file", STUDIO, "--override-parameters", f"-factoryName {FACTORY}").out
    )
    assert "'vault'" in only_problem(project)["message"]


@pytest.mark.parametrize("imported", [False, True])
@pytest.mark.parametrize(("factory", "own"), [(r.DEV, "[own].[T]"), (FACTORY, "[[own].[T]")])
def test_studios_escaped_brackets_arrive_single(project, factory, own, imported):
    escaped = "[[sales].[Orders]"
    publish_parameters(project, tables=declared("array", [escaped]), map=declared("object", {escaped: {"t": escaped}}))
    given = {"tables": [escaped, "[[own].[T]", "[[x] y"], "map": {escaped: {"t": escaped}, "more": 1}}
    project.write("prod.json", parameter_file(factoryName=factory, **given))
    project.group("parameter_files: prod.json")
    if imported:
        init(project, "--parameter-file", "prod.json")
    single = escaped[1:]
    assert values(project) == {"tables": [single, own, "[[x] y"], "map": {single: {"t": single}, "more": 1}}


def git(project, *arguments):
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.com"
    done = subprocess.run(["git", *identity, *arguments], cwd=project.root, check=True, capture_output=True, text=True)
    return done.stdout


def publish_history(project, *vaults, with_file=True):
    for number, vault in enumerate(vaults):
        publish_parameters(project, {"vault": vault, "edited": "a"}, r.pipeline(f"p{number}"))
        if with_file:
            project.write(STUDIO, parameter_file(factoryName=r.DEV, vault=vault, edited="a"))
        commit(project)
    project.write("copy.json", parameter_file(factoryName=r.DEV, vault="kv-one", edited="b"))


@pytest.mark.parametrize("with_file", [True, False])
def test_an_old_copy_is_known_from_far_back_and_for_a_folder(project, with_file):
    publish_history(project, "kv-one", *["kv-two"] * 12, with_file=with_file)
    for source in ("adf_publish", "adf_publish:publish", "publish", "publish/adf-dev/ARMTemplateForFactory.json"):
        project.group(f"source: {source}\nparameter_files: copy.json")
        (problem,) = project.refused().json["problems"]
        assert "'vault' has the value that dev had earlier" in problem["message"]
    publish_parameters(project, vault="kv-uncommitted", edited="a")
    assert project.refused().codes == ["dev-value"]


@pytest.mark.parametrize("source", ["adf_publish:publish", "publish"])
def test_an_old_copy_is_known_from_git_mode_files(project, source):
    for host in ("one", "two"):
        vault = {"type": "AzureKeyVault", "typeProperties": {"baseUrl": f"https://{host}.vault.azure.net/"}}
        project.write("publish/linkedService/Vault.json", {"name": "Vault", "properties": vault})
        project.write(f"publish/factory/{r.DEV}.json", {"name": r.DEV, "location": "westeurope"})
        commit(project)
    old = {"Vault_properties_typeProperties_baseUrl": "https://one.vault.azure.net/"}
    project.write("copy.json", parameter_file(factoryName=r.DEV, **old))
    project.group(f"source: {source}\nparameter_files: copy.json")
    assert "has the value that dev had earlier" in only_problem(project)["message"]


@pytest.mark.parametrize("source", ["adf_publish:publish", "publish"])
def test_a_shallow_clone_cannot_clear_a_value(project, source):
    publish_history(project, "kv-one", "kv-two")
    project.write(".git/shallow", git(project, "rev-parse", "HEAD"))
    project.group(f"source: {source}\nparameter_files: copy.json")
    found = project.refused().json["problems"]
    assert [(each["code"], "shallow" in each["message"]) for each in found] == [("dev-value", True)] * 2
    project.write("copy.json", parameter_file(factoryName=r.DEV, vault="kv-prod", edited="b"))
    project.plan("--allow", "dev-value:edited")
    project.write("copy.json", parameter_file(factoryName=FACTORY, vault="kv-one", edited="b"))
    project.plan()


def test_a_clone_that_is_shallow_only_on_another_branch_can(project):
    publish_history(project, "kv-two", "kv-three")
    first = git(project, "commit-tree", "HEAD^{tree}", "-m", "First").strip()
    project.write(".git/shallow", git(project, "commit-tree", "HEAD^{tree}", "-p", first, "-m", "Second"))
    project.group("source: adf_publish:publish\nparameter_files: copy.json")
    project.plan()


def test_a_history_that_is_too_long_to_read_clears_no_value(project, monkeypatch):
    monkeypatch.setattr("armdeploy.sources.earlier_publishes._MOST_VERSIONS", 2)
    publish_history(project, "kv-one", "kv-two", "kv-three")
    project.group("parameter_files: copy.json")
    assert project.refused().codes == ["dev-value"]


def test_without_history_the_values_that_count_as_set_are_named(project):
    publish_parameters(project, vault="kv-two", same="a")
    project.write("copy.json", parameter_file(factoryName=r.DEV, vault="kv-one", same="a"))
    project.group("parameter_files: copy.json\ninherit: same")
    (note,) = [each for each in project.plan().json["notes"] if "copy.json" in each]
    assert "count as set: vault." in note
    project.write("copy.json", parameter_file(factoryName=FACTORY, vault="kv-one"))
    assert not any("copy.json" in each for each in project.plan().json["notes"])


def test_init_knows_an_old_copy_from_far_back(project):
    publish_history(project, "kv-one", *["kv-two"] * 12)
    assert "dev had earlier" in init(project, "--parameter-file", "copy.json").out
