"""Global parameters are planned one by one, and deployed as one resource."""

import pytest

from tests.support import resources as r

LOAD = r.pipeline("Load")


def live(project):
    return project.factory.contents().get("globalparameters/default") or {}


def text(value):
    return {"type": "string", "value": value}


def test_rolling_back_the_first_ones_is_no_mass_delete(project):
    project.released(LOAD)
    project.released(LOAD, r.global_parameters(a="1", b="2", c="3", d="4"))
    project.rollback()
    assert live(project) == {}


def test_names_that_differ_only_in_case_both_survive_a_release_and_its_rollback(project):
    before = {"env": text("1"), "ENV": text("2")}
    project.factory.put("globalParameters", "default", before)
    project.publish(LOAD)
    project.group("global_parameters: {other: x, ENV: new}")
    project.release()
    assert live(project) == {"env": text("1"), "ENV": text("new"), "other": text("x")}
    project.rollback()
    assert live(project) == before


def test_they_are_deployed_after_what_they_refer_to(project):
    entry = {"type": "object", "value": r.reference("LinkedService", "Lake")}
    project.released(r.linked_service("Lake"), r.resource("globalparameters", "default", {"service": entry}))
    assert live(project) == {"service": entry}


def test_a_null_entry_is_no_parameter(project):
    project.released(LOAD, r.resource("globalparameters", "default", {"gone": None, "kept": text("1")}))
    assert (live(project), project.plan().changes) == ({"kept": text("1")}, [])


def test_an_ignored_one_need_not_fit_the_live_type(project):
    before = {"count": {"type": "int", "value": 1}}
    project.factory.put("globalParameters", "default", before)
    project.publish(LOAD)
    project.group("global_parameters: {count: many}\nignore: [globalParameters/count]")
    project.release()
    assert live(project) == before


@pytest.mark.parametrize("spelling", ["count", "COUNT"])
def test_a_patched_one_keeps_the_type_and_spelling_that_the_factory_has(project, spelling):
    project.factory.put("globalParameters", "default", {"count": {"type": "int", "value": 1}, "other": text("x")})
    project.publish(LOAD)
    patch = f"{{resource: globalParameters/default, path: {spelling}.value, value: 9}}"
    project.group(f"global_parameters: {{{spelling}: '5'}}\npatches: [{patch}]")
    project.release()
    assert live(project) == {"count": {"type": "int", "value": 9}, "other": text("x")}
