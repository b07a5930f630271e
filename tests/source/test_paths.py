import pytest

from armdeploy.core.problems import Refused
from armdeploy.sources.locate import read_source

FULL = "ARMTemplateForFactory.json"
MASTER = "linkedTemplates/ArmTemplate_master.json"


def write(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)


@pytest.mark.parametrize(
    ("chosen", "others"),
    [
        (f"a/b/{FULL.lower()}", [f"node_modules/x/{FULL}", f".armdeploy/{FULL}"]),
        (f"dev/{FULL}", [f"dev/{MASTER}"]),
        (f"dev/{MASTER}", ["dev/linkedTemplates/ArmTemplate_0.json"]),
    ],
)
def test_a_folder_is_searched_downwards(tmp_path, chosen, others):
    write(tmp_path, chosen, *others)
    source = read_source(".", tmp_path, fetch=True)
    assert (source.data.decode(), source.commit) == (chosen, None)


@pytest.mark.parametrize(
    ("files", "spec", "message"),
    [
        ([f"a/{FULL}", f"b/{MASTER}"], ".", "2 factories: a, b"),
        ([FULL, f"old/{FULL}"], ".", f"2 factories: {FULL}, old/{FULL}"),
        (["a/other.json"], "a", "holds no ARMTemplateForFactory.json"),
        ([], "./build", "./build does not exist"),
        ([], "build/template.json", "does not exist"),
        ([], "https://example.com/repository", "cannot be a URL"),
    ],
)
def test_refusals(tmp_path, files, spec, message):
    write(tmp_path, *files)
    with pytest.raises(Refused, match=message):
        read_source(spec, tmp_path, fetch=False)


def test_a_path_beats_a_ref(remote):
    write(remote.path, f"adf_publish/{FULL}")
    assert read_source("adf_publish", remote.path, fetch=True).data.decode() == f"adf_publish/{FULL}"


def test_reading_beside_stays_within_the_source(tmp_path):
    write(tmp_path, f"dev/{MASTER}", "dev/inside", "outside")
    (tmp_path / "dev/linkedTemplates/link").symlink_to(tmp_path / "outside")
    source = read_source("dev", tmp_path, fetch=False)
    assert source.read_beside("../inside") == b"dev/inside"
    for name in ("../../outside", str(tmp_path / "outside"), "link", ".", "nope", "a\0"):
        assert source.read_beside(name) is None


def test_a_checked_out_file_has_the_commit_that_last_touched_it(remote):
    commit = remote.git("rev-parse", "HEAD")
    remote.commit({"top.json": "later"}, time=1_800_000_000)
    source = read_source("dev", remote.path, fetch=False)
    assert (source.commit, source.commit_time) == (commit, 1_700_000_000)


def test_in_a_shallow_clone_it_has_the_head(remote):
    head = remote.commit({"top.json": "later"})
    clone = remote.clone("--depth", "2", "--branch", "adf_publish")
    assert read_source("dev", clone.path, fetch=False).commit == head


def test_an_edited_or_ignored_file_has_no_commit(remote):
    remote.commit({".gitignore": "build\n"})
    write(remote.path, f"dev/{FULL}", f"build/{FULL}")
    assert [read_source(spec, remote.path, fetch=False).commit for spec in ("dev", "build")] == [None, None]


def test_a_masters_commit_covers_its_linked_files(remote):
    remote.commit({f"big/{MASTER}": "master"})
    later = remote.commit({"big/linkedTemplates/ArmTemplate_0.json": "chunk"})
    assert read_source("big", remote.path, fetch=False).commit == later
    write(remote.path, "big/linkedTemplates/ArmTemplate_0.json")
    assert read_source("big", remote.path, fetch=False).commit is None
