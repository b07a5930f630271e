import pytest

from tests.groups.helpers import only_problem, place, problems, publish_parameters, values

BOMB = "variables:\n  a0: &a0 [x, x]\n" + "".join(f"  a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))


@pytest.fixture(autouse=True)
def published(project):
    publish_parameters(project, a="dev")


@pytest.mark.parametrize(
    ("text", "code", "line", "said"),
    [
        ("\nparamters: {}", "bad-group", 2, "'parameters'"),
        ("target:\n  factroy: x", "bad-group", 2, "'factory'"),
        ("target:\n  cloud: usgv", "bad-group", 2, "'usgov'"),
        ("target:\n  resource_group: a/b", "bad-group", 2, "slashes"),
        ("triggers:\n  x: startd", "bad-group", 2, "'started'"),
        ("triggers:\n  x: started\n  X: stopped", "bad-group", 3, "ignore case"),
        ("version: 2", "bad-group", 1, "later armdeploy"),
        ("parameters:\n  a:x", "bad-group", 1, "space after each colon"),
        ("parameters:\n  a: 1\n  A: 2", "bad-group", 3, "ignore case"),
        ("parameters:\n  a: 1\n  a: 2", "bad-yaml", 3, "line 2"),
        ("parameters:\n\ta: 1", "bad-yaml", 2, "spaces"),
        ('parameters:\n  a: "c:\\dir"', "bad-yaml", 2, "single quotes"),
        ("inherit:\n  - *_url", "bad-yaml", 2, "quotes"),
        ("parameters:\n  a:", "unset-parameter", 2, "no value"),
        ("patches:\n  - {resource: pipelines/x, path: y}", "bad-group", 2, "either"),
        ("ignore: ['']", "bad-pattern", 1, "empty"),
        ("allow: [drift]", "bad-allow", 1, "drift:PATTERN"),
        ("allow: ['mass-delete:*']", "bad-allow", 1, "one run"),
        ("inherit: a\nsilence: [unusd]", "bad-group", 2, "'unused'"),
        ("inherit: a\nsilence: ['unused:']", "bad-pattern", 2, "empty"),
        ("```yaml\ninherit: a\n```", "bad-yaml", 1, "Markdown"),
        ("- a", "bad-group", 1, "mapping"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_the_way_out(project, text, code, line, said):
    project.group("#").write_text(text)
    problem = only_problem(project)
    assert (problem["code"], place(problem)) == (code, f"prod.yml:{line}")
    assert said in problem["message"] + problem["hint"]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("#" * 1_100_000, "too-large"),
        ("parameters: {a: " + "[" * 300 + "]" * 300 + "}", "too-deep"),
        (BOMB, "too-large"),
    ],
    ids=["size", "nesting", "aliases"],
)
def test_a_flood_meets_a_limit(project, text, code):
    project.group(text)
    assert only_problem(project)["code"] == code


@pytest.mark.parametrize("values", ["[" + "A, " * 60_000 + "]", "\n- {a: b}" * 20_000], ids=["flow", "block"])
def test_too_many_values_are_refused_before_they_are_parsed(project, values):
    project.group(f"@broken\nsecrets: {values}")
    assert only_problem(project)["message"] == "The file holds over 50,000 values."


def test_commas_in_comments_and_quotes_are_no_values(project):
    commas = "a, " * 60_000
    project.group(f"# {commas}\nparameters: {{a: '{commas}'}}\nvariables: {{b: \"{commas}\"}}")
    project.run("check")


def test_a_mistyped_environment_gets_a_suggestion(project):
    assert "Did you mean 'prod'?" in project.run("check", "prd", code=2).err
    assert "no environment 'common'" in project.run("render", "common", code=2).err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(project, encoding):
    project.write("variable_groups/prod.yml", "parameters:\r\n  a: |-\r\n    é\r\n    b\r\n".encode(encoding))
    assert values(project, environment="PROD") == {"a": "é\nb"}


def test_anchors_merge_keys_and_other_spellings_are_read(project):
    project.group("variables: &all {a: shared}\nparameters: {<<: *all}\nglobalParameters:\ntarget: {resourceGroup: x}")
    assert values(project) == {"a": "shared"}


def test_two_files_for_one_environment_are_refused(project):
    project.write("variable_groups/prod.yaml", "")
    assert "same group" in only_problem(project)["message"]


def test_paths_start_from_the_folder_that_holds_the_groups(project):
    project.group("inherit: a")
    (project.root / "team").mkdir()
    for name in ("variable_groups", "publish"):
        (project.root / name).rename(project.root / "team" / name)
    assert problems(project, "--groups", "team/variable_groups", code=0) == []
