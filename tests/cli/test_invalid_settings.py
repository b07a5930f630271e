"""Settings with which a trigger cannot run, or a private endpoint cannot be created."""

import pytest

from tests.support import resources as r

P = r.pipeline("p")
SERVICE = "/subscriptions/0/resourceGroups/rg/providers/Microsoft.Network/privateLinkServices/onprem"
NO_Z = "2024-01-01T06:00:00"


def schedule(state="Started", **recurrence):
    trigger = r.trigger("t", "p", state)
    trigger["properties"]["typeProperties"]["recurrence"].update({"timeZone": "UTC", **recurrence})
    return trigger


def blob_trigger(state="Started", **settings):
    trigger = r.event_trigger("t", "p", state)
    trigger["properties"]["typeProperties"].update(settings)
    return trigger


def endpoint(**properties):
    published = r.endpoint("e")
    published["properties"].update(properties)
    return published


def service_endpoint(**properties):
    return endpoint(privateLinkResourceId=SERVICE, groupId="", **properties)


def check(project, code=0):
    return project.run("check", "--format", "json", code=code)


def advice(result):
    return [each["code"] for each in result.json["advice"]]


CANNOT_START = {
    "start without Z": ("trigger-time", schedule(), schedule(startTime=NO_Z)),
    "end without Z": ("trigger-time", schedule(), schedule(endTime="2100-01-01T06:00:00.000", timeZone="utc")),
    "only a date": ("trigger-time", schedule(), schedule(startTime="2024-01-01")),
    "not a Windows zone": ("trigger-time", schedule(), schedule(startTime=NO_Z, timeZone="Europe/Oslo")),
    "no blobs segment": ("blob-path", blob_trigger(), blob_trigger(blobPathBeginsWith="/sales/in/")),
    "blobs too late": ("blob-path", blob_trigger(), blob_trigger(blobPathBeginsWith="/sales/in/blobs/")),
    "no first slash": ("blob-path", blob_trigger(), blob_trigger(blobPathBeginsWith="sales/blobs/in/")),
}


@pytest.mark.parametrize(("code", "good", "bad"), CANNOT_START.values(), ids=CANNOT_START)
def test_an_edit_that_would_leave_a_trigger_off_is_refused(project, code, good, bad):
    project.released(P, good)
    project.publish(P, bad)
    result = project.refused()
    assert (result.codes, advice(result)) == ([code], [])
    assert "triggers/t" in result.json["problems"][0]["message"]
    assert project.factory.running() == {"t"}
    project.release("--allow", f"{code}:triggers/t", code=1)


@pytest.mark.parametrize(
    ("code", "trigger"),
    [
        ("trigger-time", schedule(startTime="01/31/2024 06:00:00")),
        ("trigger-time", schedule(startTime=NO_Z, timeZone="CET")),
        ("trigger-time", r.window("t", "p", endTime="2100-13-01T00:00:00Z")),
        ("blob-path", blob_trigger(blobPathEndsWith="*.csv")),
    ],
)
def test_what_is_only_believed_to_fail_can_be_allowed(project, code, trigger):
    project.publish(P, trigger)
    assert project.refused().codes == [code]
    project.group(f"allow: ['{code}:triggers/t']")
    project.release()
    assert project.factory.running() == {"t"}


def test_what_azure_takes_is_not_refused(project):
    triggers = [
        schedule(startTime="2024-01-01T06:00:00.1234567Z", endTime=None),
        schedule(startTime=f"{NO_Z}+10:00"),
        *(
            schedule(startTime=NO_Z, timeZone=zone)
            for zone in (
                "UTC-11",
                "Russia Time Zone 3",
                "Cen. Australia Standard Time",
                "Central Standard Time (Mexico)",
            )
        ),
        r.window("t", "p", start="2100-01-01T00:00:00"),
        *(blob_trigger(blobPathBeginsWith=path) for path in ("", "/in", "/in/", "/in/blobs", "/in/blobs/a/b.csv")),
        blob_trigger(blobPathBeginsWith=None, blobPathEndsWith="december/boxes.csv"),
    ]
    project.publish(P, *(r.resource("triggers", f"t{n}", each["properties"]) for n, each in enumerate(triggers)))
    assert advice(check(project)) == []
    project.release()
    assert len(project.factory.running()) == len(triggers)


OVERRIDES = {
    "parameter": "parameters: {start: '%s'}",
    "patch": "patches: [{resource: triggers/t, path: typeProperties.recurrence.startTime, value: %s}]",
}


@pytest.mark.parametrize("override", OVERRIDES.values(), ids=OVERRIDES)
def test_a_time_is_judged_after_overrides(project, override):
    project.publish(P, schedule(startTime=r.parameter("start")), parameters={"start": f"{NO_Z}Z"})
    project.group(override % NO_Z)
    assert "prod.yml:1" in project.refused().json["problems"][0]["hint"]
    project.publish(P, schedule(startTime=r.parameter("start")), parameters={"start": NO_Z})
    project.group(override % f"{NO_Z}Z")
    project.release()
    assert project.factory.running() == {"t"}


@pytest.mark.parametrize(
    ("code", "draft"),
    [
        ("trigger-time", schedule("Stopped", startTime=NO_Z)),
        ("blob-path", blob_trigger("Stopped", blobPathBeginsWith="/sales/in/")),
    ],
)
def test_a_draft_blocks_nothing_until_it_is_to_run(project, code, draft):
    project.publish(P, draft)
    assert advice(check(project)) == advice(project.release()) == [code]
    project.group(f"silence: [{code}]")
    assert advice(check(project)) == []
    project.group("triggers: {t: started}")
    assert project.refused().codes == [code]


def test_a_trigger_that_runs_only_in_this_factory_is_guarded(project):
    project.released(P, schedule())
    project.publish(P, schedule("Stopped", startTime=NO_Z))
    assert project.refused().codes == ["trigger-time"]


def test_a_rollback_does_not_judge_settings(project):
    project.publish(P, blob_trigger(blobPathEndsWith="*.csv"))
    project.release("--allow", "blob-path")
    project.released(P, blob_trigger())
    project.rollback()
    assert project.factory.contents()["triggers/t"]["typeProperties"]["blobPathEndsWith"] == "*.csv"


def test_a_z_that_overrules_the_time_zone_is_only_advice(project):
    project.publish(P, schedule(timeZone="Tokyo Standard Time"))
    assert advice(check(project)) == advice(project.release()) == ["ignored-time-zone"]


@pytest.mark.parametrize("properties", [{}, {"fqdns": []}, {"fqdns": None}])
def test_a_new_endpoint_to_a_private_link_service_needs_host_names(project, properties):
    project.publish(r.network(), service_endpoint(**properties))
    assert project.refused().codes == ["missing-fqdns"]
    assert "Invalid payload" in project.release("--allow", "missing-fqdns", code=1).text
    project.group("patches: [{resource: managedPrivateEndpoints/e, path: fqdns, value: [sql.example.com], add: true}]")
    project.release()
    assert project.factory.contents()["managedprivateendpoints/e"]["fqdns"] == ["sql.example.com"]


def test_devs_host_names_are_no_change_to_an_endpoint_whose_names_azure_fills_in(either_way):
    either_way.released(r.network(), endpoint())
    either_way.publish(r.network(), endpoint(fqdns=["stdev.blob.core.windows.net"]))
    assert either_way.release().changes == []


def test_host_names_are_compared_for_a_private_link_service(project):
    project.released(r.network(), service_endpoint(fqdns=["a.example.com", "b.example.com"]))
    for same in (["B.example.com", "a.example.com"], []):
        project.publish(r.network(), service_endpoint(fqdns=same))
        assert project.release().changes == []
    for other in (["a.example.com"], ["dev.example.com"]):
        project.publish(r.network(), service_endpoint(fqdns=other))
        result = project.refused()
        assert result.codes == ["private-endpoint"]
        assert '["a.example.com","b.example.com"]' in result.json["problems"][0]["hint"]


@pytest.mark.parametrize(("code", "_", "bad"), CANNOT_START.values(), ids=CANNOT_START)
def test_check_refuses_a_trigger_that_a_new_factory_could_not_start(project, code, _, bad):
    project.publish(P, bad)
    result = check(project, 3)
    assert (result.codes, advice(result)) == ([code], [])
    project.group("triggers: {t: stopped}")
    assert advice(check(project)) == [code]


@pytest.mark.parametrize("override", OVERRIDES.values(), ids=OVERRIDES)
def test_check_judges_a_time_after_overrides(project, override):
    project.publish(P, schedule(startTime=r.parameter("start")), parameters={"start": f"{NO_Z}Z"})
    project.group(override % NO_Z)
    assert check(project, 3).codes == ["trigger-time"]
    project.group(override % "$(START)")
    assert check(project, 3).codes == ["missing-variable"]


def test_check_refuses_an_endpoint_without_host_names(project):
    project.publish(r.network(), service_endpoint())
    assert check(project, 3).codes == ["missing-fqdns"]


def test_devs_host_names_are_not_sent_with_a_new_endpoint(either_way):
    either_way.released(r.network(), endpoint(fqdns=["stdev.blob.core.windows.net"]))
    assert "fqdns" not in either_way.factory.contents()["managedprivateendpoints/e"]
    assert either_way.plan().changes == []
