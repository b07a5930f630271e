import pytest

from armdeploy.secrets.values import SECRET_GAP, Secret

GROUP = "variables: {Lake: st$(env), env: prod, Build.Id: 007, conn: 'a;$(SQL_PASSWORD)'}\nsecrets: [CODE]\n"
ENVIRON = {"SQL_PASSWORD": 'hunter"2$(env)', "CODE": "opensesame", "REGION": "north"}


def test_variables_by_either_spelling(project):
    snippet = '"{{ variables.LAKE }} {{ lake }} {{ variables["build.id"] }} {{ variables.region }}"'
    assert project.value(snippet, group=GROUP, environ=ENVIRON) == "stprod stprod 007 north"
    assert "lake" in project.group.variables.used


def test_a_source_key_hides_only_the_bare_name(project):
    assert project.value('"{{ env }} {{ variables.env }}"', "env: mine", group=GROUP) == "mine prod"


def test_a_bare_name_never_reads_the_process_environment(project):
    assert project.problem(project.around('"{{ region }}"'), environ=ENVIRON).code == "missing-key"


def test_a_source_file_cannot_shadow_the_variables(project):
    problem = project.problem(project.around("1"), "name: A\nvariables: {}")
    assert (problem.code, str(problem.location)) == ("bad-source", "sources/a.yml:2")


def test_an_imported_macro_reaches_the_variables(project):
    project.write({"templates/m.j2": "{% macro m() %}{{ variables.env }} {{ env }}{% endmacro %}"})
    assert project.value('{% from "templates/m.j2" import m %}"{{ m() }}"', group=GROUP) == "prod prod"


def test_a_missing_variable_is_a_problem_unless_it_has_a_default(project):
    problem = project.problem(project.around('"{{ variables.laek }}"'), group=GROUP)
    assert (problem.code, str(problem.location)) == ("missing-variable", "templates/t.j2:3")
    assert "'lake'" in problem.hint
    assert project.value('["{{ variables.x | default(1) }}", {{ "x" in variables }}]') == ["1", False]
    assert project.group.variables.problems == []


@pytest.mark.parametrize(
    "snippet",
    [
        '"${{ variables.conn }}"',
        '"${{ conn }}"',
        '"{{ "$a;" ~ variables.sql_password }}"',
        '{% macro m(x) %}"${{ x }}"{% endmacro %}{{ m(conn) | indent }}',
        '{{ ("$" ~ conn) | tojson }}',
        '"{{ ["$", conn | default("")] | join }}"',
    ],
)
def test_a_string_that_takes_in_a_secret_is_one(project, snippet):
    secret = project.value(snippet, group=GROUP, environ=ENVIRON)
    assert isinstance(secret, Secret)
    assert (secret.value, secret.outline) == ('$a;hunter"2$(env)', f"$a;{SECRET_GAP}")


def test_an_absent_secret_is_left_for_the_release_to_ask_for(project):
    secret = project.value('"{{ variables.code }}:{{ conn }}"', group=GROUP, environ={"CODE": "opensesame"})
    assert (secret.missing, secret.outline) == (True, f"{SECRET_GAP}:a;{SECRET_GAP}")
    assert "SQL_PASSWORD" in project.group.variables.absent_secrets[secret.label][0].message


@pytest.mark.parametrize(
    "snippet",
    [
        *(f'"{{{{ {use} }}}}"' for use in ("conn | upper", "conn | length", "conn[:3]", "conn.upper()", "conn + 'a'")),
        *(f'"{{{{ ("a" ~ conn){use} }}}}"' for use in (" | trim", "[1:]", ".split()", " == 'a'", " | list | join")),
        '"{{ [conn] | map("lower") | join }}"',
        '"{{ "%s" % conn }}"',
        '"{{ "{}".format(conn) }}"',
        "{% if conn %}1{% endif %}",
        '{% filter upper %}"{{ conn }}"{% endfilter %}',
        "{{ conn }}",
        '{"{{ conn }}": 1}',
        '{"referenceName": "{{ conn }}"}',
    ],
)
def test_a_secret_is_refused_where_it_cannot_stay_one(project, snippet):
    problem = project.problem(project.around(snippet), group=GROUP, environ=ENVIRON)
    assert problem.code == "misplaced-secret"
    assert "'conn'" in problem.message
    assert "hunter" not in repr(problem)


def test_a_secret_cannot_be_a_name(project):
    template = '{"name": "{{ variables.code }}", "properties": {"activities": []}}'
    assert project.problem(template, group=GROUP, environ=ENVIRON).code == "misplaced-secret"
