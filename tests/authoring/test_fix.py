import json
import subprocess

import pytest

from tests.groups.helpers import common, parameter_file, problems, publish_parameters, values
from tests.support.resources import (
    SECURE,
    global_parameters,
    linked_service,
    parameter,
    pipeline,
    template,
    trigger,
    web,
)

OLD, NEW = "Sql_properties_typeProperties_url", "Warehouse_properties_typeProperties_url"


def fix(project, *arguments, code=0):
    """Also sees that a second run changes nothing."""
    result = project.run("check", "--fix", *arguments, code=code)
    files = {path: path.read_bytes() for path in project.root.rglob("*") if path.suffix in (".yml", ".json")}
    assert "Fixed" not in project.run("check", "--fix", *arguments, code=code).out
    assert files == {path: path.read_bytes() for path in files}
    return result.out


def commit(project):
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.com"
    for step in ("init --initial-branch=adf_publish", "add publish", "commit --allow-empty --message=Publish"):
        subprocess.run(["git", *identity, *step.split()], cwd=project.root, check=True, capture_output=True)


def marked(text):
    """The text with, and without, what stands between « and »."""
    pieces = text.replace("»", "«").split("«")
    return "".join(pieces), "".join(pieces[::2])


GROUPS = [
    "# top\nparameters:   # why\n  # about it\n«  gone: 1  # with it\n»\n  a:   'x'  \n# end",
    "parameters:\n«  gone: |\n    one\n\n    # two\n»\n  # stays\n  a: >\n    x\n«  lost: one\n    two»",
    "parameters:\n    a: x\n«    'gone':\n      - k: [1,\n         2]\n      - z:\n    lost:\n»# stays\ninherit: []\n",
    "parameters: {«gone: 1, »a: x«, lost: {k: '}'}, went: 2»}  # stays\n",
    "parameters: {\n«  gone: 1,  # with it\n»  a: x«,»  # stays\n«  lost: 2\n»}\n",
    '{"parameters": {"a": "é😀"«, "gone": "x"»}}',
    "variables: {v: &v x}\nparameters:\n  a: *v\n«  gone: *v\n  lost: &l y\n  went: *l\n»",
    "---\ninherit: a\nglobalParameters:\n«  zzz: 1\n»  lake: x\n"
    "triggers:\n«  Zzz: started\n»  'Z*': stopped\n  Daily: started\n",
    "inherit: a\npatches:\n«- resource: datasets/X\n  path: y\n  value: 1\n»# stays\n"
    "- {resource: pipelines/Load, path: description, value: x}\n"
    "«-\n  resource: pipelines/Load\n  path: z\n  value: 1\n»",
    "inherit: a\n«patches:\n  resource: datasets/X\n  path: y\n  remove: true\n»",
    "inherit: a\npatches: [«{resource: datasets/X, path: y, value: 1}»]\n",
]
PARAMETER_FILES = [
    '{\n\t"parameters": {\n«\t\t"gone": {\n\t\t\t"value": "}"\n\t\t},\n»\t\t// stays\n\t\t"a": {"value": "x"}«,»\n'
    '«\t\t"lost": {"value": [1]}\n»\t}\n}',
    '{"parameters":{«"gone":{"value":1},»"a":{"value":"x"} /* a, b */,«"lost":{"value":1},»}}',
    '{"a": {"value": "x"}«, "gone": {"value": null, "reference": {}}»}',
]


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")])
@pytest.mark.parametrize("text", GROUPS + PARAMETER_FILES, ids=range(len(GROUPS + PARAMETER_FILES)))
def test_stale_entries_go_and_every_other_byte_stays(project, text, newline, encoding):
    more = global_parameters(lake="x"), pipeline("Load", description="dev"), trigger("Daily", "Load")
    publish_parameters(project, {"a": "dev"}, *more)
    project.group("parameter_files: prod.json")
    before, after = (each.replace("\n", newline).encode(encoding) for each in marked(text))
    path = project.write("variable_groups/prod.yml" if text in GROUPS else "prod.json", before)
    mode = path.stat().st_mode
    assert "removed" in fix(project)
    assert (path.read_bytes(), path.stat().st_mode) == (after, mode)


@pytest.mark.parametrize(
    "text",
    [
        "parameters:\n  gone: &shared x\n  a: *shared\n",
        "parameters: &all\n  gone: x\n  a: x\nvariables: *all\n",
        "variables: &all {gone: x}\nparameters:\n  <<: *all\n  a: x\n",
    ],
)
def test_an_entry_that_an_alias_reaches_is_left_and_named(project, text):
    publish_parameters(project, a="dev")
    path = project.group(text + "triggers: {Zzz: started}")
    assert "kept the parameter 'gone'" in fix(project, code=3)
    assert path.read_text() == text + "triggers: {}"


@pytest.mark.parametrize(
    "text",
    [
        "parameters:  # ours\r\n«    # b:   # dev: dev\r\n»    a: x\r\n",
        "«# b:   # dev: dev\n»parameters: {a: x}",
        "inherit: a«\nparameters:\n  # b:   # dev: dev\n»",
        "inherit: a\nparameters:\n«  # b:   # dev: dev\n»triggers:\n",
    ],
)
def test_a_new_parameter_is_offered_and_not_chosen(project, text):
    publish_parameters(project, a="dev", b="dev")
    after, before = marked(text)
    path = project.write("variable_groups/prod.yml", before)
    assert "unset-parameter" in fix(project, code=3)
    assert path.read_bytes() == after.encode()


def test_an_offer_holds_no_secret(project):
    publish_parameters(project, login=SECURE, connection="Server=s;Password=hunter2")
    fix(project, code=3)
    text = (project.root / "variable_groups/prod.yml").read_text()
    assert "# login: $(LOGIN)" in text
    assert "# connection:   # dev: Server=s;Password=$(CONNECTION__SECRET)" in text


def test_a_name_that_is_only_spelt_anew_is_renamed_everywhere(project):
    publish_parameters(project, {OLD: "dev"})
    file = project.write("prod.json", parameter_file(Sql_url="file"))
    group = project.group("parameter_files: prod.json\nparameters:\n  Sql_url:  prod # ours\n")
    fix(project)
    assert group.read_text().endswith(f"  {OLD}:  prod # ours\n")
    assert json.loads(file.read_text()) == parameter_file(**{OLD: "file"})


@pytest.mark.parametrize("declaration", ["dev", SECURE], ids=["plain", "secure"])
@pytest.mark.parametrize("place", ["own", "common", "parameter file"])
def test_an_offer_goes_when_an_old_entry_takes_its_name(project, place, declaration):
    publish_parameters(project, {OLD: declaration, "other": "dev"})
    path = project.group("parameter_files: prod.json\n")
    project.write("prod.json", parameter_file())
    fix(project, code=3)
    offered = path.read_text() + f"  # {OLD}: a value of last year\n"
    assert offered.count(f"# {OLD}:") == 2
    path.write_text(offered + "  Sql_url: $(URL)\n" * (place == "own"))
    if place == "common":
        common(project, "parameters: {Sql_url: $(URL)}")
    if place == "parameter file":
        project.write("prod.json", parameter_file(Sql_url="prod"))
    assert f"removed the comment that offered '{OLD}'" in " ".join(fix(project, "--set", "URL=prod", code=3).split())
    kept = [line for line in offered.splitlines() if OLD not in line or "last year" in line]
    assert path.read_text().splitlines() == kept + [f"  {OLD}: $(URL)"] * (place == "own")


@pytest.mark.parametrize("elsewhere", ["inherit: '*'", "parameters: {Sql2_properties_typeProperties_url: all}"])
def test_a_value_that_may_have_been_renamed_is_kept(project, elsewhere):
    new = NEW if "inherit" in elsewhere else "Sql2_properties_typeProperties_url"
    publish_parameters(project, {new: "dev"})
    common(project, elsewhere)
    path = project.group(f"parameters: {{{OLD}: prod}}")
    assert f"it may be '{new}' now" in fix(project, code=3)
    assert path.read_text() == f"parameters: {{{OLD}: prod}}"


@pytest.mark.parametrize(
    ("before", "after", "text"),
    [
        ({OLD: "sql-dev"}, {NEW: "sql-dev"}, f"{NEW}: prod"),
        ({OLD: "sql-dev"}, {NEW: "other-dev"}, f"{OLD}: prod"),
        ({OLD: "sql-dev", NEW: "sql-dev"}, {NEW: "sql-dev"}, ""),
    ],
    ids=["renamed", "unsure", "gone"],
)
def test_earlier_publishes_tell_a_rename_from_a_removal(project, before, after, text):
    for parameters in (before, after, after):
        publish_parameters(project, parameters)
        commit(project)
    path = project.group(f"source: adf_publish\ninherit: '*'\nparameters: {{{OLD}: prod}}")
    fix(project, code=3 if OLD in text else 0)
    assert path.read_text().endswith(f"parameters: {{{text}}}")


@pytest.mark.parametrize(
    "text",
    [
        "global_parameters: {lake: prod}",
        "triggers: {Daily: started}",
        "patches: {resource: pipelines/Old name, path: 'activities[Call].typeProperties.url', value: x}",
        "patches: {resource: pipelines/Load, path: 'activities[Old name].typeProperties.url', value: x}",
    ],
)
def test_other_entries_that_may_have_been_renamed_are_kept(project, text):
    project.publish(global_parameters(lake_name="x"), pipeline("Load", web("Call", "u")), trigger("Daily 2", "Load"))
    path = project.group(text)
    assert "it may be" in fix(project, code=3)
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("staging", "reason"), [("source: next", "staging still uses it"), ("source: ./lost", "staging cannot be checked")]
)
def test_what_another_environment_may_use_stays_in_shared_files(project, staging, reason):
    publish_parameters(project, a="dev")
    project.write("next/ARMTemplateForFactory.json", template([pipeline("Load")], {"b": "", "c": ""}))
    file = project.write("all.json", parameter_file(c="1"))
    shared = common(project, "parameter_files: all.json\nparameters: {a: 1, b: 1}")
    untouched = project.group(f"{staging}\nparameters: {{zzz: 1}}", "staging")
    own = project.group("parameters: {b: 2}")
    before = [path.read_text() for path in (file, shared, untouched)]
    assert fix(project, "prod", "--source", "publish", code=3).count(reason) == 2
    assert [path.read_text() for path in (file, shared, untouched, own)] == [*before, "parameters: {}"]


def test_a_broken_publish_costs_no_value(project):
    project.publish(global_parameters())
    path = project.group("parameters: {a: prod}")
    assert "is empty" in fix(project, code=3)
    assert path.read_text() == "parameters: {a: prod}"


def test_what_is_allowed_to_be_stale_stays(project):
    publish_parameters(project, a="dev")
    path = project.group("parameters: {a: x, soon: 1, gone: 1}\nallow: ['stale-override:soon']")
    fix(project)
    assert path.read_text().startswith("parameters: {a: x, soon: 1}")
    assert values(project) == {"a": "x"}


def test_without_the_flag_nothing_changes(project):
    publish_parameters(project, a="dev")
    path = project.group("parameters: {zzz: 1}")
    assert len(problems(project)) == 2
    assert path.read_text() == "parameters: {zzz: 1}"


def service(name, parameter_name, value="https://dev.example.com", setting="url"):
    return [linked_service(name, **{setting: parameter(parameter_name)})], {parameter_name: value}


def others(*resources):
    return [pipeline("Load"), pipeline("Other"), *resources], {}


SET_OLD = f"parameters: {{{OLD}: prod}}"


def deactivated_reader(name):
    return pipeline("Reader", web("Call", f"@pipeline().globalParameters.{name}") | {"state": "Inactive"})


SUCCESSIONS = {
    "inherited by name": (service("Sql", OLD), service("Warehouse", NEW), f"inherit: {NEW}\n{SET_OLD}", True),
    "same place": (service("Sql", OLD), service("Sql", "crm", "other"), f"inherit: crm\n{SET_OLD}", True),
    "same value": (service("Sql", OLD), service("B", "crm", setting="host"), f"inherit: crm\n{SET_OLD}", True),
    "unrelated": (service("Sql", OLD), service("B", "crm", "other", "host"), f"inherit: crm\n{SET_OLD}", False),
    "global": (
        others(global_parameters(lake="x")),
        others(global_parameters(st="x")),
        "global_parameters: {lake: p}",
        True,
    ),
    "global in a deactivated activity": (
        others(global_parameters(lake="x"), deactivated_reader("lake")),
        others(global_parameters(st="y"), deactivated_reader("st")),
        "global_parameters: {lake: p}",
        True,
    ),
    "other global": (
        others(global_parameters(lake="x")),
        others(global_parameters(st="y")),
        "global_parameters: {lake: p}",
        False,
    ),
    "trigger": (others(trigger("Daily", "Load")), others(trigger("At 6", "Load")), "triggers: {Daily: stopped}", True),
    "other trigger": (
        others(trigger("Daily", "Load")),
        others(trigger("At 6", "Other")),
        "triggers: {Daily: stopped}",
        False,
    ),
}


@pytest.mark.parametrize("has_history", [True, False])
@pytest.mark.parametrize("case", SUCCESSIONS)
def test_an_entry_goes_only_if_nothing_could_be_its_successor(project, case, has_history):
    *publishes, text, is_successor = SUCCESSIONS[case]
    for resources, parameters in publishes:
        project.publish(*resources, parameters=parameters)
        commit(project)
    text = f"source: {'adf_publish' if has_history else 'publish'}\n{text}"
    path, stays = project.group(text), is_successor or not has_history
    assert ("it may be" if stays else "removed") in fix(project, code=3 if stays else 0)
    assert (path.read_text() == text) == stays


def test_a_parameter_with_the_same_place_and_value_is_renamed_whatever_its_name(project):
    for resources, parameters in (service("Sql", OLD), service("Sql", "crm")):
        project.publish(*resources, parameters=parameters)
        commit(project)
    path = project.group(f"source: adf_publish\n{SET_OLD}")
    fix(project)
    assert path.read_text().endswith("parameters: {crm: prod}")
