import json

import pytest

from armdeploy.adf.resources import Resource
from armdeploy.core.problems import Refused
from armdeploy.secrets.values import Secret
from armdeploy.sources.git_mode import Sync, sync_git_files

MANIFEST = ".armdeploy-generated.json"
LOAD = Resource("pipelines", "Load é", {"activities": [], "concurrency": 1})
DAILY = Resource("triggers", "Daily", {"type": "ScheduleTrigger"})


def sync(out, *resources, check=False):
    return sync_git_files(resources, out, check=check)


def contents(out):
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*") if path.is_file()}


def refusal(out, *resources):
    before = contents(out)
    with pytest.raises(Refused) as caught:
        sync(out, *resources)
    assert contents(out) == before
    return caught.value.problems[0]


def test_writes_studios_layout_and_form(tmp_path):
    out = tmp_path / "new" / "adf"
    assert sync(out, LOAD, DAILY) == Sync([out / "pipeline/Load é.json", out / "trigger/Daily.json"], [], 0)
    assert contents(out)["trigger/Daily.json"] == (
        b'{\n\t"name": "Daily",\n\t"properties": {\n\t\t"type": "ScheduleTrigger"\n\t}\n}\n'
    )
    assert sync(out, LOAD, DAILY) == Sync([], [], 2)


def test_check_tells_what_a_run_then_does_and_others_files_stay(tmp_path):
    sync(tmp_path, LOAD, DAILY)
    (tmp_path / "trigger/Theirs.json").write_text("{}")
    edited, before = Resource("pipelines", LOAD.name, {"activities": [], "concurrency": True}), contents(tmp_path)
    expected = Sync([tmp_path / "pipeline/Load é.json"], [tmp_path / "trigger/Daily.json"], 0)
    assert sync(tmp_path, edited, check=True) == expected
    assert contents(tmp_path) == before
    assert sync(tmp_path, edited) == expected
    assert contents(tmp_path).keys() == {MANIFEST, "pipeline/Load é.json", "trigger/Theirs.json"}


def test_studios_saving_and_crlf_are_no_change(tmp_path):
    sync(tmp_path, LOAD)
    properties = {"concurrency": 1, "activities": [], "lastPublishTime": "2026-01-01T00:00:00Z"}
    saved = {"name": LOAD.name, "properties": properties, "type": LOAD.kind.arm_type}
    (tmp_path / "pipeline/Load é.json").write_text(json.dumps(saved, indent=4), "utf-8-sig", newline="\r\n")
    (tmp_path / MANIFEST).write_text((tmp_path / MANIFEST).read_text(), newline="\r\n")
    before = contents(tmp_path)
    assert sync(tmp_path, LOAD) == Sync([], [], 1)
    assert contents(tmp_path) == before


def test_a_broken_file_of_ours_is_written_again(tmp_path):
    sync(tmp_path, DAILY)
    before = contents(tmp_path)
    (tmp_path / "trigger/Daily.json").write_text("<<<<<<< HEAD")
    sync(tmp_path, DAILY)
    assert contents(tmp_path) == before


def test_a_rename_by_case_leaves_one_file(tmp_path):
    sync(tmp_path, DAILY)
    renamed = Resource("triggers", "DAILY", DAILY.properties)
    sync(tmp_path, renamed)
    assert contents(tmp_path).keys() == {MANIFEST, "trigger/DAILY.json"}
    (tmp_path / "trigger/DAILY.json").rename(tmp_path / "trigger/Daily.json")
    sync(tmp_path, renamed)
    assert contents(tmp_path).keys() == {MANIFEST, "trigger/DAILY.json"}


def test_a_file_deleted_by_hand_leaves_the_list(tmp_path):
    sync(tmp_path, DAILY)
    (tmp_path / "trigger/Daily.json").unlink()
    assert sync(tmp_path) == Sync([tmp_path / MANIFEST], [], 0)
    (tmp_path / "trigger/Daily.json").write_text("{}")
    assert sync(tmp_path) == Sync([], [], 0)


@pytest.mark.parametrize("name", ["Daily", "daily"])
def test_never_overwrites_what_it_did_not_write(tmp_path, name):
    (tmp_path / "trigger").mkdir()
    (tmp_path / f"trigger/{name}.json").write_text("{}")
    assert refusal(tmp_path, LOAD, DAILY).code == "foreign-file"


def test_never_follows_a_link_out(tmp_path):
    sync(tmp_path / "out", DAILY)
    (tmp_path / "out/trigger").rename(tmp_path / "elsewhere")
    (tmp_path / "out/trigger").symlink_to(tmp_path / "elsewhere")
    assert refusal(tmp_path / "out").code == "foreign-file"
    assert (tmp_path / "elsewhere/Daily.json").exists()


def test_never_writes_a_secret(tmp_path):
    problem = refusal(tmp_path, DAILY, Resource("pipelines", "P", {"a": [Secret("sql_password", "hunter2")]}))
    assert (problem.code, "sql_password" in problem.message) == ("secret-in-file", True)


def test_a_name_too_long_for_a_file(tmp_path):
    assert refusal(tmp_path, DAILY, Resource("pipelines", "P" * 260, {})).code == "bad-name"


def test_out_is_a_file(tmp_path):
    (tmp_path / "out").write_text("")
    assert refusal(tmp_path / "out", DAILY).code == "unwritable-file"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        *((text, "damaged") for text in ("", "[]", '{"version": 1}', '{"version": true, "files": []}')),
        ('{"version": 2}', "format 2"),
        *(
            (json.dumps({"version": 1, "files": [entry]}), "not a resource's file")
            for entry in ("../x.json", "/x.json", "pipeline/../../x.json", "pipeline/..\\..\\x.json", "x.json", 1)
        ),
    ],
)
def test_a_bad_manifest_is_refused_by_name(tmp_path, text, words):
    (tmp_path / MANIFEST).write_text(text)
    problem = refusal(tmp_path, DAILY)
    assert MANIFEST in problem.message
    assert words in problem.message
