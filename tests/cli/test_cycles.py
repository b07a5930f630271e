"""Resources that refer to each other."""

import random

import pytest

from armdeploy.adf.graph import cycle_through, cyclic_groups, reach
from armdeploy.adf.resources import key_of
from tests.support import resources as r


def calls(name, *callees):
    return r.pipeline(name, *map(r.call, callees))


def service(name, uses):
    return r.linked_service(name, "AzureKeyVault", credential=r.reference("Credential", uses))


def message(result):
    (problem,) = result.json["problems"]
    return problem["message"]


SECRET = {"type": "AzureKeyVaultSecret", "store": r.reference("LinkedService", "vault"), "secretName": "key"}
CREDENTIAL = r.resource("credentials", "app", {"type": "ServicePrincipal", "typeProperties": {"key": SECRET}})
IN_A_LOOP = r.pipeline("B", r.activity("Each", "ForEach", activities=[r.call("a")]))
CYCLES = {
    "pipelines/A -> pipelines/B -> pipelines/A": ("pipeline-cycle", [calls("A", "B"), IN_A_LOOP]),
    "pipelines/B -> pipelines/C -> pipelines/D -> pipelines/B": (
        "pipeline-cycle",
        [calls("A", "B"), calls("B", "C"), calls("C", "D", "E"), calls("D", "B"), calls("E")],
    ),
    "credentials/app -> linkedServices/vault -> credentials/app": (
        "reference-cycle",
        [CREDENTIAL, service("vault", "app")],
    ),
    "triggers/a -> triggers/b -> triggers/a": (
        "reference-cycle",
        [calls("p"), r.window("a", "p", "Stopped", after="b"), r.window("b", "p", "Stopped", after="a")],
    ),
}


@pytest.mark.parametrize("cycle", CYCLES)
def test_a_new_cycle_is_refused_by_name(project, cycle):
    code, resources = CYCLES[cycle]
    project.publish(*resources)
    result = project.refused()
    assert result.codes == [code]
    assert message(result).endswith(f": {cycle}.")
    advice = project.run("check", "--format", "json").json["advice"]
    assert [each["message"] for each in advice if each["code"] == code] == [message(result)]
    assert "invalid reference" in project.release("--allow", code, code=1).text


def test_a_cycle_is_built_in_two_releases_and_then_changes_freely(project):
    project.released(calls("A", "B"), calls("B"))
    project.released(calls("A", "B"), calls("B", "A"))
    project.publish(calls("A", "B", "A"), calls("B", "A", "B"))
    assert project.release().changes == ["update pipelines/A", "update pipelines/B"]


def test_a_new_pipeline_that_calls_itself_needs_an_allowance(project):
    project.publish(calls("A", "A"))
    assert message(project.refused()).endswith(": pipelines/A -> pipelines/A.")
    assert project.release("--allow", "pipeline-cycle:A").changes == ["create pipelines/A"]


def test_a_window_may_depend_on_itself(project):
    project.publish(calls("p"), r.window("w", "p", "Stopped", after="w"))
    assert "create triggers/w" in project.release().changes


def test_a_cycle_that_cannot_be_deleted_is_refused_with_a_way_out(project):
    project.released(calls("A", "B"), calls("B"), calls("stays"))
    project.released(calls("A", "B"), calls("B", "A"), calls("stays"))
    project.publish(calls("stays"))
    assert "pipelines/A -> pipelines/B -> pipelines/A" in message(project.refused())
    assert "referenced by" in project.release("--allow", "pipeline-cycle", code=1).text
    project.released(calls("A"), calls("stays"))
    project.released(calls("stays"))
    assert list(project.factory.contents()) == ["pipelines/stays"]


@pytest.mark.parametrize("seed", range(100))
def test_the_groups_are_the_keys_that_reach_each_other(seed):
    rng = random.Random(seed)
    keys = [key_of("pipelines", str(n)) for n in range(rng.randint(2, 10))]
    edges = {key: rng.sample(keys, rng.randrange(3)) for key in keys}.get
    reached = {key: reach(edges(key), edges) for key in keys}
    expected = {frozenset(other for other in reached[key] if key in reached[other]) for key in keys} - {frozenset()}
    groups = cyclic_groups(set(keys), edges)
    assert sorted(map(sorted, groups)) == sorted(map(sorted, expected))
    for cycle in (cycle_through(group, edges) for group in groups):
        assert all(key in edges(cycle[n - 1]) for n, key in enumerate(cycle))


def test_a_cycle_through_a_whole_factory_is_named_briefly(project):
    project.publish(*(calls(f"p{n}", f"p{(n + 1) % 2000}") for n in range(2000)))
    assert message(project.plan(code=3)).endswith("pipelines/p19 -> 1,980 more -> pipelines/p0.")


@pytest.mark.parametrize(("old", "new"), ["AB", "BA"])
def test_a_new_pipeline_can_close_a_cycle_and_be_rolled_back(project, old, new):
    project.released(calls(old))
    project.released(calls(old, new), calls(new, old))
    assert len(project.factory.contents()) == 2
    project.rollback()
    assert list(project.factory.contents()) == [f"pipelines/{old.lower()}"]


@pytest.mark.parametrize(("caller", "callee"), ["AB", "BA"])
def test_a_deactivated_call_closes_no_cycle(project, caller, callee):
    deactivated = r.pipeline(callee, {**r.call(caller), "state": "Inactive"})
    project.released(calls("stays"), calls(caller, callee), deactivated)
    assert len(project.factory.contents()) == 3
    project.released(calls("stays"))
    assert len(project.factory.contents()) == 1


@pytest.mark.parametrize("seed", range(25))
def test_a_release_is_refused_exactly_when_no_order_could_create_it(project, seed):
    rng = random.Random(seed)
    names = [f"p{n}" for n in range(7)]
    existing = set(rng.sample(names, 3))
    callees = {name: rng.sample(names, rng.randint(1, 2)) for name in names}
    project.released(*map(calls, sorted(existing)))
    project.publish(*(calls(name, *callees[name]) for name in names))
    for _ in names:
        existing |= {name for name in names if existing.issuperset(callees[name])}
    if existing == set(names):
        assert len(project.release().changes) == len(names)
    else:
        assert project.refused().codes == ["pipeline-cycle"]
