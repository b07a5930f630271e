"""`rename`: another name for a resource in one environment."""

from random import Random

import pytest

from tests.groups.helpers import only_problem, rendered
from tests.support import resources as r


def on_runtime(name, runtime):
    service = r.linked_service(name)
    service["properties"]["connectVia"] = r.reference("IntegrationRuntime", runtime)
    return service


@pytest.mark.parametrize("seed", range(6))
def test_no_reference_is_left_dangling(project, seed):
    random = Random(seed)
    names = ["aaa", "bbb", "ccc"]

    def any_name():
        return random.choice([str.upper, str.lower])(random.choice(names))

    resources = [
        *(r.runtime(name) for name in names),
        *(on_runtime(name, any_name()) for name in names),
        *(r.dataset(name, any_name()) for name in names),
        *(r.pipeline(name, r.activity("Each", "ForEach", activities=[r.lookup(any_name())])) for name in names),
        *(r.window(name, any_name(), "Stopped", after=None if name == "aaa" else "aaa") for name in names),
    ]
    entries = {}
    for kind in ("integrationRuntimes", "linkedServices", "datasets", "pipelines", "triggers"):
        old = random.sample(names, 2)
        entries |= {f"{kind}/{a}": b for a, b in zip(old, random.choice([old[::-1], ["xxx", old[0]]]), strict=True)}
    project.publish(*resources)
    before = {f"{c['type']}/{c['name']}": c["uses"]["names"] for c in project.plan().json["changes"]}
    project.group(f"rename: {entries}")

    def new(label):
        return f"{label.split('/')[0]}/{entries[label]}" if label in entries else label

    # The sandbox, like Azure, refuses a reference to nothing.
    after = {f"{c['type']}/{c['name']}": set(c["uses"]["names"]) for c in project.release().json["changes"]}
    assert after == {new(label): set(map(new, uses)) for label, uses in before.items()}
    assert project.plan().changes == []


def test_other_keys_use_the_new_name(project):
    project.publish(r.runtime("ir-dev"), on_runtime("Sql", "ir-dev"))
    rename = "rename: {integrationRuntimes/ir-dev: ir-prod}\n"
    patch = "patches: {resource: integrationRuntimes/NAME, path: description, value: x, add: true}"
    project.group(rename + patch.replace("NAME", "ir-dev"))
    assert "integrationRuntimes/ir-prod" in only_problem(project)["hint"]
    project.group(rename + patch.replace("NAME", "ir-prod"))
    assert rendered(project)["integrationRuntimes/ir-prod"]["description"] == "x"
    project.put("integrationRuntimes", "ir-prod", r.runtime("ir-prod"))
    project.group(rename + "ignore: integrationRuntimes/ir-prod")
    [change] = project.plan().json["changes"]
    assert change["settings"][0]["origin"] == "rename 'integrationRuntimes/ir-dev' in variable_groups/prod.yml:1"


def test_a_resource_that_is_only_referred_to_can_be_renamed(project):
    project.publish(on_runtime("Sql", "ir-dev"))
    project.group("rename: {integrationRuntimes/ir-dev: ir-prod}")
    assert rendered(project)["linkedServices/Sql"]["connectVia"]["referenceName"] == "ir-prod"


@pytest.mark.parametrize(
    ("entries", "code"),
    [
        ("pipelines/a: B", "duplicate-resource"),
        ("pipelines/a: c, pipelines/b: C", "duplicate-resource"),
        ("pipelines/gone: c", "stale-override"),
        ("pipelines/a: a", "stale-override"),
        ("pipelines/a: pipelines/c", "bad-group"),
        ("a: c", "bad-group"),
        ("globalParameters/a: c", "bad-group"),
    ],
)
def test_a_bad_entry_is_refused(project, entries, code):
    project.publish(r.pipeline("a"), r.pipeline("b"))
    project.group(f"rename: {{{entries}}}")
    assert only_problem(project)["code"] == code


def test_fix_removes_an_entry_only_if_no_other_resource_may_be_meant(project):
    project.publish(r.pipeline("a"))
    group = project.group("rename:\n  datasets/gone: x\n  pipelines/gone: y\n")
    project.run("check", "--fix", code=3)
    assert group.read_text() == "rename:\n  pipelines/gone: y\n"


def test_a_rename_that_only_another_environment_has_is_pointed_out(project):
    project.publish(r.pipeline("a"))
    project.group("target: {factory: adf-test}\nrename: {pipelines/a: b}", "test")
    assert "The name of pipelines/a is set for test" in project.run("check").out


@pytest.mark.parametrize("interval", [1, 5])
def test_a_renamed_trigger_keeps_its_state(project, interval):
    project.publish(r.pipeline("A"), r.trigger("N", "A", interval=1), r.trigger("S", "A", "Stopped", interval=interval))
    project.release()
    project.factory.stop("N")
    project.factory.start("S")
    project.group("rename: {triggers/N: N-prod, triggers/S: S-prod}")
    project.release()
    assert set(project.factory.running()) == {"s-prod"}
    assert project.plan().changes == []


@pytest.mark.parametrize(
    ("rule", "for_new_name"),
    [
        ("triggers: {'*': started, 'Night*': stopped MORE}", ", Daily: started"),
        ("pause: ['Night*' MORE]", ", Daily"),
        ("ignore: [triggers/Nightly MORE]", ", triggers/Daily"),
        (
            "patches: [{resource: 'triggers/Night*', path: description, value: x, add: true} MORE]",
            ", {resource: triggers/Daily, path: description, value: x, add: true}",
        ),
    ],
)
def test_a_rule_that_matches_only_the_old_name_is_refused(project, rule, for_new_name):
    project.publish(r.pipeline("A"), r.trigger("Nightly", "A"), r.trigger("Nightly2", "A"))
    rename = "rename: {triggers/Nightly: Daily}\n"
    project.group(rename + rule.replace("MORE", ""))
    assert "`rename`" in only_problem(project)["message"]
    project.group(rename + rule.replace("MORE", for_new_name))
    project.run("check")
    project.group(rename + rule.replace("MORE", "") + "\nallow: ['stale-override:triggers/Nightly']")
    project.run("check")


def test_an_exact_old_trigger_name_is_told_the_new_one_and_fix_keeps_it(project):
    project.publish(r.pipeline("A"), r.trigger("Nightly", "A"))
    group = project.group("rename: {triggers/Nightly: Daily}\ntriggers: {Nightly: stopped}")
    problem = only_problem(project)
    assert "`rename`" in problem["message"]
    assert "'Daily'" in problem["hint"]
    project.run("check", "--fix", code=3)
    assert "Nightly: stopped" in group.read_text()
