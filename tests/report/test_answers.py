"""The top of a report answers an approver's questions, and the rest can be read whole."""

import json

import pytest
from playwright.sync_api import expect

from tests.cli.test_approval import at_the_prompt
from tests.report.browsing import PHONE, change, rows
from tests.report.reading import assert_all_say, assert_all_say_in_order, plan_in_every_form, readable
from tests.support import resources as r

DEV_URL = "https://orders-dev.example.com/run"
SQL = "SELECT id\nFROM dbo.Orders\nWHERE day = 'today'"


@pytest.fixture
def busy(project):
    """A release in which a dev URL hides among harmless expressions."""
    project.group("parameters: {api: 'https://old.example.com'}")
    api = r.linked_service("Api", url=r.parameter("api"))
    retired = r.pipeline("Retired", r.activity("Purge", "Script", scripts=[{"text": SQL}]))
    triggers = [r.trigger("Hourly", "Load"), r.trigger("Weekly", "Retired")]
    project.released(api, retired, r.pipeline("Load"), *triggers, parameters={"api": "dev"})
    project.group("parameters: {api: 'https://new.example.com'}\ninherit: ['path*', zurl]")
    paths = {f"path{n}": f"@concat('part', '{n}')" for n in range(13)}
    sets = [r.dataset(name, "Api", typeProperties={"relativeUrl": r.parameter(name)}) for name in paths]
    notify = r.pipeline("Zebra", r.web("Notify", r.parameter("zurl"), body="All is loaded"))
    triggers = [r.trigger("Hourly", "Load", interval=2), r.trigger("Daily", "Zebra")]
    project.publish(
        api, *sets, notify, r.pipeline("Load"), *triggers, parameters={"api": "dev", "zurl": DEV_URL, **paths}
    )
    return project


def test_every_form_answers_before_it_lists_the_changes(busy):
    forms = plan_in_every_form(busy)
    values = [DEV_URL, "zurl, inherited from dev", "https://old.example.com", "https://new.example.com", "prod.yml:1"]
    assert_all_say_in_order(forms, "pipelines/Retired", "no longer runs", "starts to run", "Hourly", *values, "path0")
    assert [(each["old"], each["new"], each["inherited"]) for each in json.loads(forms["json"])["values"]] == [
        (None, DEV_URL, True),
        ("https://old.example.com", "https://new.example.com", False),
    ]


def test_the_first_screen_answers_and_leads_to_each_resource_in_full(busy, open_plan):
    page = open_plan(viewport={"width": 1280, "height": 800})
    assert rows(page, "Deletions") == ["delete pipelines/Retired", "delete triggers/Weekly"]
    assert rows(page, "Schedules") == ["end Weekly no longer runs Retired", "begin Daily starts to run Zebra"]
    assert [row.split()[:2] for row in rows(page, "Triggers")] == [
        ["pause", "Hourly"],
        ["stop", "Weekly"],
        ["start", "Daily"],
    ]
    expect(page.locator("#values").get_by_text(DEV_URL)).to_be_in_viewport()
    expect(page.locator("#values").get_by_text("https://new.example.com")).to_be_in_viewport()
    page.get_by_role("searchbox").fill("zebra")
    page.locator("#deletions").get_by_role("link", name="Retired").click()
    for label, name, text in (("Retired", "Purge", "FROM dbo.Orders"), ("Zebra", "Notify", "body: All is loaded")):
        change(page, f"pipelines/{label}").get_by_role("link", name=name).click()
        expect(page.locator("pre.chosen", has_text=text)).to_be_in_viewport()


def test_a_refused_plan_gives_its_problem_and_then_the_same_answers(busy, open_plan):
    busy.put("pipelines", "Load", r.pipeline("Load", description="A hotfix"))
    page = open_plan(code=3, viewport=PHONE)
    assert page.locator("h2").first.inner_text().startswith("Problems")
    assert "delete pipelines/Retired" in rows(page, "Deletions")
    assert DEV_URL in rows(page, "Environment values")[0]
    expect(page.locator(".outcome, #state")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_a_rollback_answers_too(busy, open_page):
    busy.release()
    page = open_page("rollback", "prod", "--yes", "--allow", "mass-delete")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Rolled back")
    assert "delete pipelines/Zebra" in rows(page, "Deletions")
    assert "begin Weekly starts to run Retired" in rows(page, "Schedules")
    [value] = rows(page, "Environment values")
    assert value.endswith('"https://new.example.com" "https://old.example.com" from the backup')
    expect(change(page, "pipelines/Retired").get_by_role("link", name="Purge")).to_be_visible()


def test_what_does_not_happen_is_said(project):
    project.released(r.pipeline("P"), r.trigger("T", "P"))
    project.publish(r.pipeline("P", r.wait(seconds=2), description="See https://wiki.example.com"), r.trigger("T", "P"))
    said = ["Nothing is deleted.", "No schedules begin or end.", "No triggers pause.", "No environment values change."]
    assert_all_say_in_order(plan_in_every_form(project), *said, "waitTimeInSeconds")


def test_a_secret_that_azure_hides_is_not_said_to_be_unchanged(project):
    project.group("parameters: {pw: the-password}")
    service = r.linked_service("S", "Sftp", password=r.secure_string(r.parameter("pw")))
    project.released(service, parameters={"pw": r.SECURE})
    assert "No environment values change, unless a resent secret does." in project.run("plan", "prod").out


def test_an_address_counts_without_a_parameter_unless_it_is_microsofts_or_was_there(project):
    project.released(r.pipeline("P", r.web("Old", "https://kept.example.com/1")), r.global_parameters(size="1"))
    calls = [
        r.web("Old", "https://kept.example.com/2"),
        r.web("Arm", "https://management.azure.com/subscriptions/@{pipeline().RunId}"),
        r.web("Typed", "@concat('https://stdev.blob.core.windows.net/', pipeline().RunId)"),
    ]
    project.publish(r.pipeline("P", *calls), r.global_parameters(size="2"))
    assert [(each["path"], each["addresses"]) for each in project.plan().json["values"]] == [
        ("activities[Typed].typeProperties.url", ["stdev.blob.core.windows.net"]),
        ("size.value", []),
    ]


def test_a_value_that_is_no_longer_patched_is_shown_going_back_to_devs(project):
    project.group(
        "patches: [{resource: linkedServices/Api, path: typeProperties.url, value: 'https://prod.example.com'}]"
    )
    project.released(r.linked_service("Api", url=DEV_URL))
    project.group("")
    assert_all_say_in_order(plan_in_every_form(project), "Environment values", "prod.example.com", DEV_URL, "as in dev")


def test_the_prompt_repeats_the_totals_and_the_deletions(busy):
    shown = at_the_prompt(busy, "n\n")[1].partition(" [y/N]")[0]
    assert shown.splitlines()[-5:] == [
        busy.plan().json["headline"],
        "To delete:",
        "  - pipelines/Retired",
        "  - triggers/Weekly",
        "Apply this to adf-prod?",
    ]


def test_new_and_deleted_resources_are_whole_in_every_form(busy):
    busy.publish(r.pipeline("Load"), r.pipeline("New", r.web("Notify", "u", body="All is loaded")))
    busy.group("")
    forms = plan_in_every_form(busy, "--allow", "mass-delete")
    assert_all_say(forms, "body: All is loaded", "WHERE day = 'today'", "interval: 1")
    assert "WHERE day = 'today'" in busy.run("plan", "prod", "--allow", "mass-delete").out
    bodies = {each["name"]: each["body"] for each in json.loads(forms["json"])["changes"]}
    assert bodies["Retired"]["activities"][0]["typeProperties"]["scripts"] == [{"text": SQL}]


def test_a_first_release_takes_a_line_a_resource_on_screen_and_is_whole_in_a_file(project):
    project.publish(
        *(r.pipeline(f"P{n}", r.web("W", f"https://host{n}.example.com", body=f"b{n}")) for n in range(500))
    )
    screen = project.run("plan", "prod", "--report", "plan.txt", "--report", "plan.md").out
    assert len(screen.splitlines()) < 600
    assert "500 left out for length" in screen
    assert "body: b499" in (project.root / "plan.txt").read_text(encoding="utf-8")
    markdown = (project.root / "plan.md").read_bytes()
    assert len(markdown) < 60_000
    assert markdown.count(b"\n+ pipelines/") == 500


def test_one_edit_in_many_resources_is_shown_once_and_an_odd_one_stands_out(project, open_plan):
    project.released(*(r.pipeline(f"P{n}", r.wait(f"W{n}", 1111)) for n in range(5)))
    project.publish(*(r.pipeline(f"P{n}", r.wait(f"W{n}", 2222 if n else 3333)) for n in range(5)))
    forms = plan_in_every_form(project)
    assert_all_say(forms, "in 4 resources", "pipelines/P4 (W4)", "3333")
    assert [text.count("2222") for text in readable(forms)] == [1, 1, 1]
    page = open_plan()
    page.get_by_role("searchbox").fill("2222")
    expect(page.locator("#count")).to_have_text("4 of 5")
    change(page, "pipelines/P4").locator("> summary").click()
    change(page, "pipelines/P4").get_by_role("link", name="W4").click()
    expect(page.locator(".edit.chosen")).to_contain_text("2222")


def changed_values(report):
    return [(each["path"], each["old"], each["new"]) for each in report.json["values"]]


def test_a_connection_that_leads_elsewhere_is_listed_also_in_a_rollback(project):
    project.group("patches: [{resource: linkedServices/Db, path: typeProperties.database, value: live}]")
    project.released(r.linked_service("Db", "AzureSqlDatabase", database="trial"))
    project.group("")
    assert changed_values(project.release()) == [("typeProperties.database", "live", "trial")]
    assert changed_values(project.rollback()) == [("typeProperties.database", "trial", "live")]


def test_a_value_that_is_removed_or_gives_way_to_devs_expression_is_listed(project):
    project.group("parameters: {body: live}")
    project.released(
        r.pipeline("P", r.web("W", "u", body=r.parameter("body")), concurrency=77), parameters={"body": "@utcnow()"}
    )
    project.group("inherit: [body]\npatches: [{resource: pipelines/P, path: concurrency, remove: true}]")
    forms = plan_in_every_form(project)
    assert_all_say_in_order(forms, "Environment values", "live", "@utcnow()", "77", "removed", "prod.yml:2")
    assert [each["is_removed"] for each in json.loads(forms["json"])["values"]] == [False, True]


def test_the_ending_of_a_host_that_an_expression_makes_is_no_address(project):
    project.publish(r.pipeline("P", r.web("W", "https://@{pipeline().DataFactory}.dev.azuresynapse.net/pipelines")))
    assert changed_values(project.plan()) == []


PAST, FUTURE = "2025-01-01T00:00:00Z", "2100-01-01T00:00:00Z"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ({}, {"endTime": PAST}, [("end", f"after {PAST}")]),
        ({}, {"endTime": FUTURE}, [("end", f"after {FUTURE}")]),
        ({}, {"startTime": FUTURE}, [("end", f"until {FUTURE}")]),
        ({"startTime": FUTURE}, {}, [("begin", f"now, and not from {FUTURE}")]),
        ({"endTime": PAST}, {}, [("begin", "again, as its end time is no longer past")]),
        ({"endTime": FUTURE}, {"startTime": PAST}, []),
    ],
)
def test_a_triggers_dates_begin_and_end_its_schedule(project, old, new, said):
    def dated(dates):
        trigger = r.trigger("T", "P")
        trigger["properties"]["typeProperties"]["recurrence"] |= dates
        return r.pipeline("P"), trigger

    project.released(*dated(old))
    project.publish(*dated(new))
    forms = plan_in_every_form(project, "--allow", "lost-schedule")
    assert [(each["action"], each["when"]) for each in json.loads(forms["json"])["schedules"]] == said
    assert_all_say(forms, said[0][1] if said else "No schedules begin or end.")


def test_a_new_schedule_in_a_paused_factory_begins_after_resume(project):
    project.released(r.pipeline("P"), r.trigger("T", "P"))
    project.run("pause", "prod", "--yes")
    project.publish(r.pipeline("P"), r.pipeline("Q"), r.trigger("T", "P"), r.trigger("New", "Q"))
    assert_all_say(plan_in_every_form(project), "starts to run Q after resume")


def test_a_rollback_counts_what_it_leaves_alone(project):
    project.released(r.pipeline("P"), r.pipeline("Same"))
    project.released(r.pipeline("P", description="new"), r.pipeline("Same"))
    assert project.rollback().json["totals"]["unchanged"] == 1


@pytest.mark.parametrize(("published", "add"), [({"concurrency": 9}, "false"), ({}, "true")])
def test_a_place_that_a_patch_once_set_is_listed_without_it_and_in_a_rollback(project, published, add):
    project.group(f"patches: [{{resource: pipelines/P, path: concurrency, value: 1, add: {add}}}]")
    project.released(r.pipeline("P", description="old", **published))
    project.group("")
    project.publish(r.pipeline("P", description="new", **published))
    assert changed_values(project.release()) == [("concurrency", 1, published.get("concurrency"))]
    assert changed_values(project.rollback()) == [("concurrency", published.get("concurrency"), 1)]
