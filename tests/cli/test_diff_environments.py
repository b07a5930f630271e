"""`armdeploy diff BASE HEAD --environments`: what a pull request changes for each environment."""

import json
import random
import shutil

import jsonschema
import pytest

from tests.cli.test_compare import SCHEMA, commit, git, in_git
from tests.support import resources as r
from tests.support.project import SUBSCRIPTION

COMMON = f"""
target: {{subscription: {SUBSCRIPTION}, resource_group: rg, factory: adf-$(env)}}
inherit: ["*"]
"""
GENERATE = "generate: [{template: jinja/p.json.j2, each: tables/*.yml, type: pipelines}]\n"
JINJA = (
    '{% import "lib/m.txt" as m %}{"name": "{{ name }}", "properties": {"description": "{{ m.text(variables.env) }}"}}'
)
SECRET = "machine-secret-4711"


def publish(project, url="https://dev.example.com", seconds=1, *more):
    pipeline = r.pipeline("P", r.wait(seconds=seconds), r.web("W", r.parameter("url")))
    project.publish(pipeline, r.trigger("T", "P"), *more, parameters={"url": url})


def group(project, text="", name="prod"):
    project.group(f"variables: {{env: {name}}}\n{text}", name)


@pytest.fixture
def repo(project):
    project.group(f"source: publish{COMMON}", "common")
    group(project, "parameters: {url: https://prod.example.com}")
    group(project, name="staging")
    publish(project)
    git(project, "init", "-b", "main")
    commit(project)
    return project


def with_generator(project):
    project.write("jinja/p.json.j2", JINJA)
    project.write("lib/m.txt", "{% macro text(env) %}for {{ env }}{% endmacro %}")
    project.write("tables/a.yml", "name: A")
    project.write("tables/b.yml", "name: B")
    group(project, GENERATE)
    commit(project)


def diff(project, *more, sides=("HEAD~1", "HEAD"), **options):
    if sides == ("HEAD~1", "HEAD"):
        commit(project)
    result = project.run("diff", *sides, "--environments", "--format", "json", *more, **options)
    assert project.sandbox.requests == []
    assert "armdeploy-" not in result.out.replace("armdeploy-report", "")
    return result


def entry(result, name="prod"):
    return next(each for each in result.json["environments"] if each["name"] == name)


def changes(result, name="prod"):
    return [f"{each['action']} {each['type']}/{each['name']}" for each in entry(result, name)["changes"]]


def edits(result, name="prod"):
    found = (each for change in entry(result, name)["changes"] for each in change["differences"])
    return [(each["path"], each["old"], each["new"], each["origin"]) for each in found]


def codes(result, name="prod"):
    return [each["code"] for each in entry(result, name)["problems"]]


def test_a_value_shows_with_old_new_and_origin_and_only_for_its_environment(repo):
    group(repo, "parameters: {url: https://other.example.com}")
    result = diff(repo, "--exit-code", code=4)
    jsonschema.validate(result.json, SCHEMA)
    path, origin = "activities[W].typeProperties.url", "url in variable_groups/prod.yml:2"
    assert edits(result) == [(path, "https://prod.example.com", "https://other.example.com", origin)]
    assert (result.changes, changes(result, "staging"), result.json["verdict"]) == ([], [], "changes")
    repo.run("diff", "HEAD~1", "HEAD", "--environments", *(f"--report=d.{each}" for each in ("txt", "md", "html")))
    assert all("other.example.com" in (repo.root / f"d.{each}").read_text() for each in ("txt", "md", "html"))


def test_what_the_changes_show_is_not_repeated(repo):
    publish(repo, "https://dev2.example.com", 2, r.pipeline("New"), r.pipeline("Uses", r.web("W", r.parameter("url"))))
    group(repo, "parameters: {url: https://other.example.com}")
    result = diff(repo)
    assert result.changes == ["create pipelines/New", "create pipelines/Uses", "update pipelines/P"]
    assert [each[0] for each in edits(result)] == ["activities[W].typeProperties.url"]
    assert changes(result) == ["update pipelines/P", "create pipelines/Uses"]
    [created] = entry(result, "staging")["changes"]
    assert [(each["value"], each["inherited"]) for each in created["settings"]] == [("https://dev2.example.com", True)]


def test_files_are_read_from_each_commit_and_not_from_the_checkout(repo):
    with_generator(repo)
    repo.write("values/prod.json", {"parameters": {"url": {"value": "https://file.example.com"}}})
    group(repo, f"{GENERATE}parameter_files: values/prod.json")
    repo.write("lib/m.txt", "{% macro text(env) %}into {{ env }}{% endmacro %}")
    (repo.root / "tables/b.yml").rename(repo.root / "tables/c.YAML")
    repo.write("tables/c.YAML", b"\xef\xbb\xbfname: C\r\n")
    commit(repo)
    for folder in ("variable_groups", "tables", "lib", "values", "publish"):
        shutil.rmtree(repo.root / folder)
    result = diff(repo, sides=("main~1", "main"))
    assert changes(result) == ["update pipelines/A", "delete pipelines/B", "create pipelines/C", "update pipelines/P"]
    assert edits(result)[0][:3] == ("description", "for prod", "into prod")
    assert edits(result)[1][3] == "url in values/prod.json:3"
    assert entry(result)["changes"][2]["generated_from"] == "tables/c.YAML"


def test_rules_that_alter_no_body(repo):
    group(repo, "triggers: {T: started, 'X*': stopped}\nignore: [pipelines/Old]")
    commit(repo)
    rules = (
        "triggers: {'X*': stopped, T: stopped}\nignore: [pipelines/P]\nallow: [mass-delete]\ntarget: {factory: other}"
    )
    group(repo, rules)
    result = diff(repo)
    assert changes(result) == ["update variableGroups/prod"]
    assert {each[:3] for each in edits(result)} == {
        ("target.factory", "adf-prod", "other"),
        ("triggers.T", "started", "stopped"),
        ("triggers", None, None),
        ("ignore", "pipelines/Old", None),
        ("ignore", None, "pipelines/P"),
        ("allow", None, "mass-delete"),
    }
    assert ("allow", None, "mass-delete", "variable_groups/prod.yml:4") in edits(result)


def test_new_removed_and_broken_environments_hide_no_other(repo):
    group(repo, "parameters: [", "broken")
    group(repo, "parameters: [", "repaired")
    commit(repo)
    (repo.root / "variable_groups/staging.yml").unlink()
    group(repo, "parameters: {url: https://eu.example.com}", "eu")
    group(repo, "parameters: {url: https://r.example.com}", "repaired")
    group(repo, "parameters: {url: https://other.example.com, gone: 1}")
    result = diff(repo)
    assert (changes(result, "broken"), codes(result, "broken")) == ([], ["bad-yaml"])
    assert changes(result, "staging") == ["delete variableGroups/staging"]
    assert changes(result, "eu") == ["create variableGroups/eu", "create pipelines/P"]
    assert entry(result, "eu")["changes"][1]["settings"][0]["value"] == "https://eu.example.com"
    assert entry(result, "repaired")["problems"][0]["message"].startswith("Before this change")
    assert (changes(result), codes(result)) == (["update pipelines/P"], ["stale-override"])
    assert entry(result)["problems"][0]["file"] == "variable_groups/prod.yml"


def test_a_body_that_only_one_environment_gets_names_it(repo):
    with_generator(repo)
    assert "pipelines/A  (new in prod)" in repo.run("diff", "HEAD~1", "HEAD", "--environments").out


def test_a_generator_that_fails_deletes_nothing(repo):
    with_generator(repo)
    repo.write("tables/a.yml", "name: [")
    result = diff(repo)
    assert (changes(result), codes(result)) == ([], ["bad-yaml"])


def test_pipeline_variables_are_never_read(repo):
    with_generator(repo)
    repo.write("lib/m.txt", "{% macro text(env) %}{{ variables.LEAK }} {{ variables.OTHER }}{% endmacro %}")
    group(repo, f"{GENERATE}parameters: {{url: https://$(LEAK)/x}}\ntarget: {{subscription: $(LEAK)}}")
    result = diff(repo, env={"LEAK": SECRET, "OTHER": SECRET})
    assert SECRET not in result.text
    assert {each[2] for each in edits(result)} == {"<LEAK>", "<LEAK> <OTHER>", "https://<LEAK>/x"}
    assert (codes(result), "pipeline variable" in result.json["notes"][0]) == ([], True)
    assert edits(diff(repo, "--set", "LEAK=given", sides=("main~1", "main")))[-1][2] == "https://given/x"


def test_a_pipeline_variable_where_no_text_fits_is_named_as_the_cause(repo):
    group(repo, "triggers: {T: $(STATE)}")
    [problem] = entry(diff(repo))["problems"]
    assert ("pipeline variable" in problem["message"], problem["line"]) == (True, 2)


def test_more_templates_and_smoke_tests(repo):
    def alerts(address):
        receivers = [{"name": "team", "emailAddress": address}]
        body = {"location": "global", "properties": {"groupShortName": "ops", "emailReceivers": receivers}}
        kind = {"type": "Microsoft.Insights/actionGroups", "apiVersion": "2023-01-01"}
        repo.write("monitoring/alerts.json", r.template([{**kind, "name": "ops", **body}]))

    alerts("a@example.com")
    group(repo, "templates: monitoring/alerts.json")
    assert changes(diff(repo)) == ["update pipelines/P", "create actionGroups/ops"]
    alerts("b@example.com")
    group(repo, "templates: monitoring/alerts.json\nverify: [{pipeline: P, parameters: {password: typed-words}}]")
    result = diff(repo)
    assert [each[:3] for each in edits(result)] == [
        ("verify", None, {"pipeline": "P", "parameters": {"password": "********"}}),
        ("emailReceivers[team].emailAddress", "a@example.com", "b@example.com"),
    ]


def test_typed_secrets_stay_masked_and_now_is_no_change(repo):
    service = r.linked_service("L", password=r.secure_string(r.parameter("password")))
    repo.publish(service, r.pipeline("P"), r.trigger("T", "P"), parameters={"password": r.SECURE})
    once = "patches: [{resource: triggers/T, path: typeProperties.recurrence.startTime, value: $(NOW), once: true}]"
    group(repo, f"parameters: {{password: first-words}}\n{once}")
    commit(repo)
    group(repo, f"parameters: {{password: second-words}}\n{once}")
    result = diff(repo)
    assert changes(result) == ["update linkedServices/L"]
    assert "-words" not in result.text


@pytest.mark.parametrize("in_folders", [False, True])
def test_no_file_outside_the_side_is_read(repo, tmp_path_factory, in_folders):
    with_generator(repo)
    outside = tmp_path_factory.mktemp("outside")
    (outside / "values.json").write_text(json.dumps({"parameters": {"url": {"value": SECRET}}}))
    (outside / f"{SECRET}.yml").write_text(f"name: {SECRET}")
    (outside / "group.txt").write_text(f"variables: {{env: {SECRET}}}")
    (outside / "ARMTemplateForFactory.json").write_text(json.dumps(r.template([r.pipeline(SECRET)])))
    up = f"{'../' * 20}{outside}"
    groups = {
        "absolute": f"parameter_files: {outside}/values.json",
        "relative": f"parameter_files: {up}/values.json",
        "templates": f"templates: {outside}/ARMTemplateForFactory.json",
        "each": GENERATE.replace("tables", up),
        "stars": GENERATE.replace("tables/*.yml", "'**/../*.yml'"),
        "source": f"source: {outside}",
        "file-link": "parameter_files: link.json",
        "folder-link": GENERATE.replace("tables", "linked"),
    }
    base = shutil.copytree(repo.root, tmp_path_factory.mktemp("base"), dirs_exist_ok=True)
    for name, text in groups.items():
        group(repo, text, name)
    (repo.root / "link.json").symlink_to(outside / "values.json")
    (repo.root / "linked").symlink_to(outside)
    (repo.root / "variable_groups/group-link.yml").symlink_to(outside / "group.txt")
    result = diff(repo, sides=(base, ".")) if in_folders else diff(repo)
    assert SECRET not in result.text
    assert [name for name in (*groups, "group-link") if codes(result, name) != ["unreadable-file"]] == []


def test_a_side_cannot_be_swapped_for_other_files(repo, tmp_path_factory):
    outside = shutil.copytree(repo.root, tmp_path_factory.mktemp("outside"), dirs_exist_ok=True)
    (repo.root / "main").symlink_to(outside)
    assert diff(repo, sides=("main", "HEAD"), code=3).codes == ["ambiguous-source"]
    template = "publish/adf-dev/ARMTemplateForFactory.json"
    (repo.root / template).unlink()
    (repo.root / template).symlink_to(outside / template)
    assert diff(repo, sides=("HEAD", "."), code=3).codes == ["unreadable-file"]


def test_the_template_is_on_a_branch_of_its_own(repo):
    git(repo, "branch", "adf_publish")
    shutil.rmtree(repo.root / "publish")
    repo.group(COMMON, "common")
    with_generator(repo)
    group(repo, f"{GENERATE}parameters: {{url: https://other.example.com}}\nallow: drift")
    (repo.root / "tables/b.yml").unlink()
    result = diff(repo)
    assert (result.changes, codes(result)) == ([], [])
    assert changes(result) == ["update variableGroups/prod", "delete pipelines/B", "update pipelines/P"]
    git(repo, "branch", "-D", "adf_publish")
    result = diff(repo, sides=("main~1", "main"))
    assert (changes(result), codes(result)) == (
        ["update variableGroups/prod", "delete pipelines/B"],
        ["missing-source"],
    )


def test_git_mode_files_stand_in_for_the_publish_branch(repo):
    shutil.rmtree(repo.root / "publish")
    repo.group(f"{COMMON}replace: {{dev: $(env)}}", "common")
    group(repo)
    for host in ("a", "b"):
        commit(repo)
        vault = r.linked_service("L", "AzureKeyVault", baseUrl=f"https://{host}-dev.vault.azure.net/")
        in_git(repo, "adf", "linkedService", "L", vault)
    for result in (diff(repo), diff(repo, sides=("HEAD~1:adf", "adf"))):
        assert [each[1:3] for each in edits(result)] == [tuple(f"https://{x}-prod.vault.azure.net/" for x in "ab")]


def test_the_example_which_holds_two_factories_in_a_subfolder(project):
    shutil.rmtree(project.root / "variable_groups")
    (project.root / "team").mkdir()
    git(project, "init", "-b", "main")
    commit(project)
    top, project.root = project.root, project.root / "team"
    project.run("init", "--example")
    project.root = top
    first = diff(project, "--groups", "team/variable_groups")
    assert (first.json["headline"].startswith("The factory is new"), codes(first)) == (True, [])
    feed = top / "team/example/sources/feeds/pricing.yml"
    feed.write_text(feed.read_text().replace("interval: ", "interval: 1"))
    result = diff(project, "--groups", "team/variable_groups")
    assert result.changes == []
    assert changes(result) == changes(result, "staging") == ["update triggers/Feed system_pricing_plans"]


@pytest.mark.parametrize("seed", range(3))
def test_an_environment_lists_exactly_the_values_that_the_changes_do_not_show(project, seed):
    chance, names, values = random.Random(seed), [f"p{n}" for n in range(12)], {}
    for side in "ab":
        dev = {name: chance.choice("xy") for name in names}
        own = {name: chance.choice("xyz") for name in names if chance.random() < 0.5}
        values[side] = dev, dev | own
        pipeline = r.pipeline("P", *(r.web(name, r.parameter(name)) for name in names))
        project.write(f"{side}/publish/ARMTemplateForFactory.json", r.template([pipeline], dev))
        project.write(f"{side}/variable_groups/common.yml", f"source: publish{COMMON}")
        project.write(f"{side}/variable_groups/prod.yml", {"variables": {"env": "prod"}, "parameters": own})
    (old_dev, old), (new_dev, new) = values.values()
    expected = [
        (f"activities[{name}].typeProperties.url", old[name], new[name])
        for name in names
        if old[name] != new[name] and (old[name], new[name]) != (old_dev[name], new_dev[name])
    ]
    assert [each[:3] for each in edits(diff(project, sides=("a", "b")))] == expected
