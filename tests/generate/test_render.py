import json

import pytest

PIPELINE = '{"name": "{{ name }}", "properties": {"activities": []}}'


def labels(result):
    resources, problems = result
    assert problems == []
    return [resource.label for resource in resources]


def test_each_file_yields_its_resources(project):
    project.write({"sources/b.YAML": "name: B", "sources/.#a.yml": "[", "sources/notes.md": "["})
    result = project.generate(PIPELINE)
    assert labels(result) == ["pipelines/A", "pipelines/B"]
    assert [str(resource.location) for resource in result[0]] == ["sources/a.yml", "sources/b.YAML"]


def test_a_template_may_yield_nothing(project):
    assert labels(project.generate("{% if on %}" + PIPELINE + "{% endif %}\n", "on: false")) == []


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"properties": {"type": "TumblingWindowTrigger", "typeProperties": {}}}, "triggers"),
        ({"properties": {"type": "AzureBlobFS", "typeProperties": {}}}, "linkedServices"),
        ({"properties": {"type": "Json", "linkedServiceName": {}, "typeProperties": {}}}, "datasets"),
        ({"properties": {"type": "MappingDataFlow", "typeProperties": {}}}, "dataflows"),
        ({"properties": {"type": "SelfHosted"}}, "integrationRuntimes"),
        ({"properties": {"type": "ManagedIdentity", "typeProperties": {}}}, "credentials"),
        ({"properties": {"privateLinkResourceId": "x"}}, "managedPrivateEndpoints"),
        ({"type": "Microsoft.DataFactory/factories/linkedservices", "properties": {}}, "linkedServices"),
        ({"type": "pipeline", "properties": {}}, "pipelines"),
    ],
)
def test_type_is_inferred_or_stated(project, fields, expected):
    assert labels(project.generate(json.dumps({"name": "One", **fields}))) == [f"{expected}/One"]


def test_the_generator_states_the_type_unless_the_resource_does(project):
    template = '[{"name": "A", "properties": {}}, {"name": "A", "type": "datasets", "properties": {}}]'
    generator = r"generate: {template: templates\t.j2, each: sources\**\*.yml, type: $(kind)}" + "\n"
    result = project.generate(template, generator=generator, group="variables: {kind: triggers}")
    assert labels(result) == ["triggers/A", "datasets/A"]


@pytest.mark.parametrize(
    ("template", "code", "line", "words"),
    [
        ('{\n"name": "{{ nmae }}"}', "missing-key", 2, "Did you mean 'name'"),
        ("\n\n{{ name.first }}", "missing-key", 3, "no mapping there"),
        ("\n{{ [1][5] }}", "missing-key", 2, "sources/a.yml"),
        ("\n{{ [nope] | tojson }}", "missing-key", 2, "'nope'"),
        ("\n{% for x in %}", "bad-template", 2, "Not a valid template"),
        ("\n{{ name | nope }}", "bad-template", 2, "nope"),
        ("\n{{ name + 1 }}", "bad-template", 2, "joined with ~"),
        ("\n{{ [name] }}", "bad-template", 2, "tojson"),
        ("\n{{ variables }}", "bad-template", 2, "variables.env"),
        ("\n{% for x in name %}{% endfor %}", "bad-template", 2, "Make it a list"),
        ("\n{{ name.__class__.__mro__ }}", "bad-template", 2, "sandbox"),
        ("\n{% autoescape true %}{% endautoescape %}", "bad-template", 2, "already escaped"),
        ('\n"C:\\{{ name }}"', "bad-template", 2, "twice"),
        ('\n{% include "templates/tt.j2" %}', "unreadable-file", 2, "Did you mean 'templates/t.j2'"),
        ('{\n{% for x in range(9) %}\n"a": 1,\n{%- endfor %}\n"b": 1\n"c": 2}', "bad-output", 6, "Expecting ','"),
        ('{\n"a": "C:\\data"}', "bad-output", 2, "backslash"),
        ('{\n"a": "b}', "bad-output", 2, "never closed"),
        (f"{PIPELINE}\n{PIPELINE}", "bad-output", 2, "in a list"),
        ("\n", "bad-template", 1, "empty"),
        ("Hello\n" + PIPELINE, "bad-output", 1, "outside a string"),
        ("[1]", "bad-output", None, "not a resource"),
        ('{"properties": {}}', "bad-output", None, "no name"),
        ('{"name": "A", "properties": {}, "activities": []}', "bad-output", None, "'activities'"),
        ('{"name": "A", "properties": {}}', "unknown-type", None, '"type": "pipelines"'),
        ('{"name": "A", "type": "triger", "properties": {}}', "unknown-type", None, "Did you mean 'triggers'"),
        ('{"name": "default", "type": "globalParameters", "properties": {}}', "unknown-type", None, "global_param"),
    ],
)
def test_a_bad_template_is_named_with_its_line(project, template, code, line, words):
    problem = project.problem(template)
    assert (problem.code, problem.location.file, problem.location.line) == (code, "templates/t.j2", line)
    assert words in problem.message + problem.hint


def test_a_fault_in_an_include_is_blamed_on_it(project):
    project.write({"templates/part.j2": "\n\n{{ nope }}"})
    assert str(project.problem('{% include "part.j2" %}').location) == "templates/part.j2:3"


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("", "bad-source"),
        ("- a", "bad-source"),
        ('name: "\\ud800"', "bad-source"),
        ("name: [", "bad-yaml"),
        (b"name: \xe9t\xe9", "bad-encoding"),
        ("name: a.b", "bad-name"),
    ],
)
def test_a_bad_source_file_is_named(project, source, code):
    problem = project.problem(PIPELINE, source)
    assert (problem.code, problem.location.file) == (code, "sources/a.yml")


def test_all_problems_come_together_and_a_shared_one_once(project):
    project.write({"sources/b.yml": "name: a", "sources/c.yml": "x: 1", "sources/d.yml": "x: 2", "sources/e.yml": "["})
    generator = "generate:\n- {template: templates/t.j2, each: sources/*.yml}\n- {template: no.j2, each: no/*.yml}\n"
    _, problems = project.generate(PIPELINE, generator=generator)
    assert [(problem.code, str(problem.location)) for problem in problems] == [
        ("missing-key", "templates/t.j2:1"),
        ("bad-yaml", "sources/e.yml:1"),
        ("duplicate-resource", "sources/b.yml"),
        ("no-sources", "variable_groups/prod.yml:4"),
        ("unreadable-file", "variable_groups/prod.yml:4"),
    ]
    assert "sources/c.yml, sources/d.yml" in problems[0].message
    assert "sources/a.yml" in problems[2].message


@pytest.mark.parametrize("name", ["../../outside.j2", "link.j2", "{outside}"])
def test_includes_come_only_from_under_the_root(project, name):
    outside = project.root / "outside.j2"
    outside.write_text(PIPELINE)
    project.root /= "project"
    project.write({"templates/t.j2": ""})
    (project.root / "templates/link.j2").symlink_to(outside)
    assert "outside" in project.problem(f'{{% include "{name.format(outside=outside)}" %}}').message


@pytest.mark.parametrize(
    "template",
    [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        "{% for a in range(9999) %}" + "x" * 9999 + "{% endfor %}",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        '{% include "t.j2" %}',
        "{% set n = namespace(s='x') %}{% for a in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
        "{% set n = namespace(s=[]) %}{% for a in range(99) %}{% set n.s = [n.s, n.s] %}{% endfor %}{{ n.s | tojson }}",
        "{% set l = [1] %}{% for a in range(99) %}{% do l.extend(l) %}{% endfor %}",
        "{% set r = range(99999) %}{% for a in r %}{{ r | sum }}{% endfor %}",
        "{{ 'x' * 10 ** 10 }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ name | center(10 ** 10) }}",
        "{{ ('x' * 99999).replace('x', 'y' * 99999) }}",
        "{{ '%9999999999d' % 1 }}",
    ],
    ids=lambda template: template[:60],
)
def test_a_runaway_template_is_refused(project, template):
    project.write({"sources/b.yml": "name: B"})
    problem = project.problem(template)
    assert (problem.code, "b.yml" in problem.message) == ("runaway-template", False)


def test_the_limits_are_for_each_file(project):
    project.write({"sources/b.yml": "name: B"})
    template = "{% for a in range(60000) %}{% endfor %}" * 2 + PIPELINE
    assert labels(project.generate(template)) == ["pipelines/A", "pipelines/B"]
