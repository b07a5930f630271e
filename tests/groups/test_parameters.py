import json

import pytest

from tests.groups.helpers import (
    common,
    declared,
    only_problem,
    parameter_file,
    place,
    problems,
    publish_parameters,
    values,
)
from tests.support.resources import DEV, SECURE, pipeline


def test_each_layer_wins_over_those_before_it(project):
    publish_parameters(project, dict.fromkeys("abcdefg", "dev"))
    project.write("common.json", parameter_file(**dict.fromkeys("bcdefg", "common file")))
    project.write("prod.json", parameter_file(**dict.fromkeys("defg", "prod file")))
    common(project, "inherit: a\nparameter_files: common.json\nparameters: {c: common, d: common}")
    project.group("parameters: {E: prod, f: prod, g: prod}\nparameter_files: [prod.json]")
    got = values(project, "--set", "G=set", "--override-parameters", "-f string -g string")
    assert list(got.values()) == ["dev", "common file", "common", "prod file", "prod", "string", "set"]


def test_lists_add_up(project):
    publish_parameters(project, a="1", b="2")
    common(project, "inherit: [a]")
    project.group("inherit: [B*]")
    assert values(project) == {"a": "1", "b": "2"}


def test_text_stays_as_typed(project):
    texts = ["007", "no", "1.10", "2024-01-02", "1e3", "0x1F", "12:30", "True", "~", "null", "1_000", "+44"]
    publish_parameters(project, {f"p{n}": "" for n in range(len(texts))})
    project.group("parameters:\n" + "".join(f"  p{n}: {text}\n" for n, text in enumerate(texts)))
    assert list(values(project).values()) == texts


def test_a_value_is_not_an_arm_expression(project):
    publish_parameters(project, a="")
    project.group("parameters: {a: '[dbo].[t]'}")
    assert values(project) == {"a": "[dbo].[t]"}


@pytest.mark.parametrize(
    ("type", "typed", "expected"),
    [
        ("int", "'007'", 7),
        ("bool", "False", False),
        ("array", "[1, '1', 01, no]", [1, "1", "01", "no"]),
        ("array", "'[1, 2]'", [1, 2]),
        ("object", "{a: {b: true}}", {"a": {"b": True}}),
    ],
)
def test_a_value_is_cast_to_the_declared_type(project, type, typed, expected):
    publish_parameters(project, a={"type": type})
    project.group(f"parameters:\n  a: {typed}")
    assert json.dumps(values(project)["a"]) == json.dumps(expected)


@pytest.mark.parametrize(
    ("declaration", "typed"),
    [
        ({"type": "int"}, "1.5"),
        ({"type": "int"}, "true"),
        ({"type": "bool"}, "yes"),
        ({"type": "string"}, "[a]"),
        ({"type": "object"}, "[]"),
        ({"type": "string", "allowedValues": ["x"]}, "y"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_by_line(project, declaration, typed):
    publish_parameters(project, a=declaration)
    project.group(f"parameters:\n  a: {typed}")
    problem = only_problem(project)
    assert (problem["code"], place(problem)) == ("wrong-type", "prod.yml:2")


def test_all_problems_come_together_with_place_and_way_out(project):
    publish_parameters(project, unset="dev", count=declared("int", 1), url="")
    project.group("parameters:\n  count: many\n  url: $(NOWHERE)\n  gone: 1")
    found = problems(project)
    assert sorted(each["code"] for each in found) == [
        "missing-variable",
        "stale-override",
        "unset-parameter",
        "wrong-type",
    ]
    assert all(each["file"] and each["line"] and each["hint"] for each in found)


def test_a_secure_parameter_is_never_inherited_or_set_blank(project):
    publish_parameters(project, a=declared("secureString", ""), b=SECURE, c=SECURE)
    project.group("inherit: '*'\nvariables: {blank: ''}\nparameters: {b: '', c: $(blank)}")
    assert [each["code"] for each in problems(project)] == ["unset-parameter"] * 3


def test_nothing_needs_inheriting_in_the_factory_that_published(project):
    publish_parameters(project, a="dev")
    project.group(f"target: {{factory: {DEV.upper()}}}")
    assert values(project) == {"a": "dev"}


def test_a_parameter_that_nothing_deployed_uses_needs_no_value(project):
    publish_parameters(project, {"a": SECURE}, pipeline("Load"))
    assert only_problem(project)["code"] == "unset-parameter"
    project.group("ignore: linkedServices/Api")
    assert problems(project, code=0) == []


def test_an_override_that_outlives_its_parameter_names_its_line_and_the_likely_name(project):
    publish_parameters(project, Warehouse_properties_typeProperties_url="dev")
    project.group("inherit: '*'\nparameters:\n  Sql_properties_typeProperties_url: prod")
    (problem,) = project.refused().json["problems"]
    assert (problem["code"], place(problem)) == ("stale-override", "prod.yml:3")
    assert "'Warehouse_properties_typeProperties_url'" in problem["hint"]
    assert list(values(project, "--allow", "stale-override:Sql_*").values()) == ["dev"]


def test_a_parameter_that_is_inherited_by_name_is_not_the_likely_new_name(project):
    publish_parameters(project, Public_url="dev")
    project.group("inherit: Public_url\nparameters: {Gone_url: prod}")
    assert "Public_url" not in only_problem(project)["hint"]


def test_a_name_and_a_value_with_spaces_arrive_as_typed(project):
    publish_parameters(project, {"Load sales_path": ""})
    expected = {"Load sales_path": "two  words"}
    assert values(project, "--override-parameters", '-Load sales_path "two  words"') == expected
    assert values(project, "--set", "Load sales_path=two  words") == expected
    project.group("parameters:\n  Load sales_path: two  words")
    assert values(project) == expected


def test_a_mistyped_parameter_file_is_refused_by_its_path(project):
    publish_parameters(project, a="dev")
    project.write("prod.parameters.json", parameter_file(a="prod"))
    project.group("inherit: '*'\nparameter_files: [prod.paramters.json]")
    (problem,) = project.refused().json["problems"]
    assert "prod.paramters.json" in problem["message"]
    assert "'prod.parameters.json'" in problem["hint"]


def test_a_parameter_file_is_literal_and_may_come_from_windows(project):
    publish_parameters(project, a="")
    text = '{"parameters": { // prod\r\n "containerUri": {"value": "x"},\r\n "A": {"Value": "$(x)"},}}'
    project.write("files/prod.json", text.encode("utf-16"))
    project.group(r"parameter_files: files\prod.json")
    assert values(project, "--allow", "placeholder:a", env={"X": "expanded"}) == {"a": "$(x)"}


@pytest.mark.parametrize(
    ("text", "code", "line"),
    [
        ('{"parameters": {\n"a": {"value": "1"},\n"old": {"value": 1}}}', "stale-override", 3),
        ('{"parameters": {\n"a": {"valeu": "1"}}}', "bad-parameter-file", 2),
        ('{"parameters": {\n"a": "1"}}', "bad-parameter-file", 2),
        ('{"parameters": {\n"a": {"value": "1"},\n"a": {"value": "2"}}}', "bad-group", 3),
        ('{"parameters": {\n"a": {"value": "1"},\n"factoryName": {"value": "other"}}}', "other-factory", 3),
        ('{"parameters": {}, "resources": []}', "bad-parameter-file", None),
    ],
)
def test_a_fault_in_a_parameter_file_has_its_line(project, text, code, line):
    publish_parameters(project, a="")
    project.write("prod.json", text)
    project.group("parameter_files: prod.json")
    problem = only_problem(project)
    assert (problem["code"], problem["file"], problem["line"]) == (code, "prod.json", line)
