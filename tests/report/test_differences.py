"""How an update reads."""

import pytest

from tests.support.resources import SECURE, activity, dataset, linked_service, parameter, pipeline, resource, wait, web


def after(item, *names, on="Succeeded"):
    return {**item, "dependsOn": [{"activity": name, "dependencyConditions": [on]} for name in names]}


def loop(*inner):
    return activity("Loop", "ForEach", activities=list(inner))


def switch(*values):
    return activity("Pick", "Switch", cases=[{"value": each, "activities": [wait(f"On {each}")]} for each in values])


def lines_for(project, old, new):
    project.released(old)
    project.publish(new)
    changes = project.run("plan", "prod").out.split("\nChanges\n")[1].split("\n\n")[0]
    return [line.strip() for line in changes.splitlines()[1:]]


A, B, C = wait("A", 1), wait("B", 2), wait("C", 3)
ONE_LINE = {
    "insertion": ([A, C], [A, after(B, "A"), C], "+ activities[B]  (Wait activity, after A)"),
    "removal": ([A, B, C], [A, C], "- activities[B]  (Wait activity)"),
    "move": ([A, B, C], [B, C, A], "> activities[A]  (now listed after C)"),
    "rename": ([A, B], [A, wait("D", 2)], '~ activities[D].name: "B" -> "D"'),
    "into a container": (
        [A, loop(B)],
        [loop(B, A)],
        "> activities[Loop].typeProperties.activities[A]  (moved from the top level)",
    ),
    "out of a container": ([loop(B, A)], [loop(B), A], "> activities[A]  (moved from Loop)"),
    "other predecessor": (
        [A, B, after(C, "A")],
        [A, B, after(C, "B")],
        "~ activities[C].dependsOn  (after B instead of A)",
    ),
    "one more predecessor": (
        [A, B, after(C, "B")],
        [A, B, after(C, "A", "B")],
        "~ activities[C].dependsOn  (also after A)",
    ),
    "other condition": (
        [A, after(B, "A")],
        [A, after(B, "A", on="Failed")],
        "~ activities[B].dependsOn  (after A on failure instead of A)",
    ),
    "case": ([switch("x", "z")], [switch("x", "y", "z")], "+ activities[Pick].typeProperties.cases[1]  (case y: On y)"),
    "true for 1": ([A], [wait("A", True)], "~ activities[A].typeProperties.waitTimeInSeconds: 1 -> true"),
}


@pytest.mark.parametrize(("old", "new", "expected"), ONE_LINE.values(), ids=ONE_LINE)
def test_one_edit_is_one_line(project, old, new, expected):
    assert lines_for(project, pipeline("P", *old), pipeline("P", *new)) == [expected]


def test_an_activity_that_moves_into_a_new_container_still_shows_its_edit(project):
    lines = lines_for(project, pipeline("P", A), pipeline("P", loop(wait("A", 9))))
    assert lines == [
        "+ activities[Loop]  (ForEach activity)",
        "> activities[Loop].typeProperties.activities[A]  (moved from the top level)",
        "~ activities[Loop].typeProperties.activities[A].typeProperties.waitTimeInSeconds: 1 -> 9",
    ]


def test_a_script_gets_a_line_diff_and_its_long_line_a_word_diff(project):
    def flow(column):
        select = f"select({', '.join(f'column{n}' for n in range(20))}, {column})"
        script = [*(f"step{n}" for n in range(30)), select]
        return resource("dataflows", "F", {"type": "MappingDataFlow", "typeProperties": {"scriptLines": script}})

    assert lines_for(project, flow("price"), flow("cost")) == [
        "~ typeProperties.scriptLines",
        "| (28 unchanged lines)",
        "| step28",
        "| step29",
        "~ ...column17, column18, column19, [-price-]{+cost+})",
    ]


def test_a_secret_that_changes_beside_visible_text_is_pointed_out(project):
    old, new = (pipeline("P", web("W", f"https://example.com/{n}?sig=signature{n}")) for n in (1, 2))
    assert lines_for(project, old, new) == [
        "~ activities[W].typeProperties.url  (a secret in it changes too)",
        '- "https://example.com/1?sig=********"',
        '+ "https://example.com/2?sig=********"',
    ]


def test_renaming_an_activity_does_not_change_its_secret(project):
    project.group("parameters: {code: the-same-all-along}")
    old, new = (pipeline("P", web(name, "https://example.com", body=parameter("code"), a=1, b=2)) for name in "AB")
    project.released(old, parameters={"code": SECURE})
    project.publish(new, parameters={"code": SECURE})
    assert [each["path"] for each in project.plan().json["changes"][0]["differences"]] == ["activities[B].name"]


def test_a_renamed_resource_is_paired_with_its_old_name(project):
    project.released(linked_service("S"), dataset("Old", "S"))
    project.publish(linked_service("S"), dataset("New", "S"))
    assert "- datasets/Old  (probably renamed to New)" in project.run("plan", "prod").out


def test_a_web_activity_is_named_once(project):
    assert lines_for(project, pipeline("P", A), pipeline("P", A, web("W", "u"))) == ["+ activities[W]  (Web activity)"]


def test_a_repeated_edit_is_told_once_and_an_odd_one_stands_out(project):
    def waits(usual, odd):
        return pipeline("P", wait("A", usual), wait("B", odd), loop(wait("C", usual), wait("D", usual)))

    assert lines_for(project, waits(1, 1), waits(2, 9)) == [
        "~ activities[*].typeProperties.waitTimeInSeconds: 1 -> 2",
        "3 times, in A, C, D",
        "~ activities[B].typeProperties.waitTimeInSeconds: 1 -> 9",
    ]
    for form in ("markdown", "html"):
        assert "3 times, in A, C, D" in project.run("plan", "prod", "--format", form).out
    assert len(project.plan().json["changes"][0]["differences"]) == 4


@pytest.mark.parametrize("at_hand", [True, False])
def test_the_parts_of_a_secret_connection_string_are_named_without_their_values(project, at_hand):
    project.publish(linked_service("L", "AzureSqlDatabase", connectionString=parameter("c")), parameters={"c": SECURE})
    secrets = {"SQL_PASSWORD": "abcdefghijk"}
    project.group("parameters:\n  c: Server=host1;Database=base1;User ID=u;Password=$(SQL_PASSWORD)")
    project.release(env=secrets)
    project.group("parameters:\n  c: Server=host2;Database=base2;User ID=u;Password=$(SQL_PASSWORD);Hunter=2")
    out = project.run("plan", "prod", env=secrets if at_hand else {}).out
    assert "(the secret changes in: Server, Database, others)" in out
    assert not any(word in out.lower() for word in ("host1", "host2", "base1", "base2", "hunter"))


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_what_is_allowed_is_counted_above_the_changes_and_listed_below(project, form):
    project.publish(pipeline("P"))
    project.group("parameters: {soon: 1}\nallow: ['stale-override:soon']")
    out = project.run("plan", "prod", "--format", form).out
    assert out.index("1 finding of the guards") < out.index("pipelines/P") < out.index("stale-override")


def test_an_activity_that_is_renamed_and_edited_shows_both_values(project):
    def calls(age):
        return pipeline("P", *(web(f"{age} {name}", f"https://{age}/{name}") for name in ("orders", "stock")))

    assert lines_for(project, calls("a"), calls("b")) == [
        '~ activities[b orders].name: "a orders" -> "b orders"',
        "~ activities[b orders].typeProperties.url",
        '- "https://a/orders"',
        '+ "https://b/orders"',
        '~ activities[b stock].name: "a stock" -> "b stock"',
        "~ activities[b stock].typeProperties.url",
        '- "https://a/stock"',
        '+ "https://b/stock"',
    ]


def test_an_activity_that_leaves_a_renamed_container_is_not_also_removed(project):
    old, new = pipeline("P", loop(A, B)), pipeline("P", A, loop(B) | {"name": "Each"})
    assert sorted(lines_for(project, old, new)) == [
        "> activities[A]  (moved from Loop)",
        '~ activities[Each].name: "Loop" -> "Each"',
    ]


def test_a_replaced_activity_does_not_show_the_secret_that_it_had(project):
    project.group("parameters: {code: swordfish}")
    project.released(pipeline("P", web("A", "https://a", body=parameter("code"))), parameters={"code": SECURE})
    project.group("")
    project.publish(pipeline("P", web("B", "https://b", body="plain")))
    shown = project.plan().out
    assert "https://a" in shown
    assert "swordfish" not in shown


@pytest.mark.parametrize("inwards", [True, False])
def test_an_activity_that_is_renamed_moved_and_edited_shows_both_values(project, inwards):
    old, new = pipeline("P", web("Out", "https://out"), loop(A)), pipeline("P", loop(A, web("In", "https://in")))
    lines = lines_for(project, *((old, new) if inwards else (new, old)))
    assert [line[0] for line in lines if "activities[" in line] == [">", "~", "~"]
    assert all(url in "".join(lines) for url in ("https://out", "https://in"))
