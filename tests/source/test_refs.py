import subprocess
import sys
import threading
from contextlib import ExitStack
from functools import partial

import pytest

from armdeploy.core.problems import ArmdeployError, Exit, Refused
from armdeploy.sources.locate import read_source
from armdeploy.sources.trees import MAX_SIZE

TEMPLATE = "dev/ARMTemplateForFactory.json"


def failure(spec, repository, *, fetch=True, exit_code=Exit.REFUSED, **options):
    with pytest.raises(ArmdeployError) as caught:
        read_source(spec, repository.path, fetch=fetch, **options)
    assert caught.value.exit_code == exit_code
    return caught.value.problems[0]


@pytest.mark.parametrize("options", [(), ("--depth", "1"), ("--single-branch",), ("--origin", "azure")])
def test_a_bare_name_is_the_remotes_branch_fetched_first(remote, options):
    clone = remote.clone(*options)
    commit = remote.commit({TEMPLATE: "second"}, time=1_800_000_000)
    source = read_source("adf_publish", clone.path / "pipeline", fetch=True)
    name = f"{clone.git('remote')}/adf_publish"
    assert (source.data, source.commit, source.commit_time) == (b"second", commit, 1_800_000_000)
    assert (source.description, source.file) == (name, f"{name}:{TEMPLATE}")
    assert read_source("adf_publish", clone.path, fetch=False).commit == commit


def test_a_stale_local_branch_and_the_work_tree_stay_as_they_are(remote):
    clone = remote.clone()
    clone.git("switch", "adf_publish")
    (clone.path / TEMPLATE).write_text("edited")
    before = clone.git("rev-parse", "HEAD")
    remote.commit({TEMPLATE: "second"})
    assert read_source("adf_publish", clone.path, fetch=True).data == b"second"
    assert (clone.git("rev-parse", "HEAD"), (clone.path / TEMPLATE).read_text()) == (before, "edited")


def test_a_rewritten_branch_is_followed(remote):
    clone = remote.clone()
    remote.git("switch", "--orphan", "other")
    remote.commit({TEMPLATE: "rewritten"})
    remote.git("branch", "-M", "adf_publish")
    assert read_source("adf_publish", clone.path, fetch=True).data == b"rewritten"


def test_what_is_no_bare_branch_is_not_fetched(remote):
    remote.git("tag", "--annotate", "--message", "One", "v1")
    commit = remote.git("rev-parse", "HEAD")
    clone = remote.clone()
    clone.git("remote", "set-url", "origin", remote.path / "gone")
    for spec in ("origin/adf_publish", "refs/remotes/origin/adf_publish", "v1", commit, commit[:8]):
        assert read_source(spec, clone.path, fetch=True).commit == commit


def test_ancestry_counts_from_the_remotes_branch(remote):
    clone = remote.clone()
    remote.commit({TEMPLATE: "second"})
    remote.commit({TEMPLATE: "third"})
    assert read_source("adf_publish~1", clone.path, fetch=True).data == b"second"


def test_without_fetching_the_hint_is_a_command_that_works(remote):
    clone = remote.clone("--depth", "1")
    command = failure("adf_publish", clone, fetch=False).hint.partition("with: git ")[2]
    clone.git(*command.split())
    remote.commit({TEMPLATE: "second"})
    assert read_source("adf_publish", clone.path, fetch=False).data == b"first"


def test_without_a_remote_it_is_the_local_branch(remote):
    assert read_source("adf_publish", remote.path, fetch=True).description == "adf_publish"


def test_a_branch_that_was_never_pushed_serves_only_offline(remote):
    clone = remote.clone()
    clone.git("branch", "--no-track", "mine", "origin/adf_publish")
    assert read_source("mine", clone.path, fetch=False).description == "mine (local branch)"
    assert "refs/heads/mine" in failure("mine", clone).hint


def test_several_remotes_need_a_choice(remote):
    clone = remote.clone("--single-branch", "--origin", "one")
    clone.git("remote", "add", "two", remote.path)
    assert failure("adf_publish", clone).code == "ambiguous-source"
    clone.git("config", "branch.adf_publish.remote", "two")
    assert read_source("adf_publish", clone.path, fetch=True).description == "two/adf_publish"


@pytest.mark.parametrize("fetch", [True, False])
def test_a_mistyped_branch_gets_a_suggestion(remote, fetch):
    assert "Did you mean 'adf_publish'?" in failure("adf-publish", remote.clone(), fetch=fetch).hint


def test_a_failed_fetch_is_an_error_without_the_urls_credentials(remote):
    clone = remote.clone()
    # Git repeats the path of a file URL whole.
    clone.git("remote", "set-url", "origin", f"{remote.path.as_uri()}/x://t0ps3cret@host/repo")
    problem = failure("adf_publish", clone, exit_code=Exit.FAILED)
    assert "x://host/repo" in problem.message
    assert "t0ps3cret" not in repr(problem)
    assert "origin/adf_publish" in problem.hint


def test_a_fetch_that_hangs_is_ended(remote):
    clone = remote.clone()
    clone.git("config", "remote.origin.uploadpack", "sleep 600 #")
    assert failure("adf_publish", clone, exit_code=Exit.FAILED, deadline=1).code == "git-timeout"


@pytest.mark.parametrize("spec", ["--help", "-q:dev", "", "a\0b", ":dev", "a b", "*", "x" * 5000, "main..x", "^main"])
def test_odd_text_is_refused(remote, spec):
    assert failure(spec, remote.clone()).code in ("bad-source", "missing-source")


def test_a_folder_or_file_within_a_ref(remote):
    remote.commit({"other dev/armtemplateforfactory.JSON": "other"})
    problem = failure("adf_publish", remote)
    assert "2 factories: dev, other dev" in problem.message
    assert problem.hint.endswith("source: adf_publish:dev")
    assert read_source("adf_publish:./other dev/", remote.path, fetch=False).data == b"other"
    assert read_source("adf_publish:top.json", remote.path, fetch=False).data == b"top"
    assert "Did you mean 'dev'?" in failure("adf_publish:deb", remote).hint


def test_reading_beside_stays_within_the_source(remote):
    source = read_source("adf_publish:dev", remote.path, fetch=False)
    assert [source.read_beside(name) for name in ("beside.json", "../top.json", "nope")] == [b"beside", None, None]


def test_the_collaboration_branch_is_recognised(remote):
    assert read_source("main", remote.path, fetch=False).is_git_mode


def test_an_oversized_template_is_refused(remote):
    with (remote.path / TEMPLATE).open("wb") as file:
        file.truncate(MAX_SIZE + 1)
    remote.commit({})
    assert failure("adf_publish", remote).code == failure("dev", remote).code == "too-large"


def test_without_git_only_a_ref_fails(remote, monkeypatch):
    monkeypatch.setenv("PATH", str(remote.path))
    assert failure("adf_publish", remote, exit_code=Exit.FAILED).code == "git-missing"
    assert read_source("dev", remote.path, fetch=True).commit is None


def test_a_ref_needs_a_repository(tmp_path):
    with pytest.raises(Refused, match="git finds no repository"):
        read_source("adf_publish", tmp_path, fetch=True)


FETCH = """
import sys
from pathlib import Path
from armdeploy.sources.locate import read_source
for _ in sys.stdin:
    print(read_source("adf_publish", Path.cwd(), fetch=True).commit, flush=True)
"""


@pytest.mark.parametrize("options", [(), ("--depth", "1")])
def test_several_processes_fetch_in_one_clone_at_once(remote, options):
    clone = remote.clone(*options)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with ExitStack() as stack:
        start = partial(subprocess.Popen, [sys.executable, "-c", FETCH], cwd=clone.path, **pipes)
        processes = [stack.enter_context(start()) for _ in range(4)]
        for number in range(4):
            commit = remote.commit({TEMPLATE: str(number)})
            for process in processes:
                process.stdin.write("\n")
            assert [process.stdout.readline().strip() for process in processes] == [commit] * 4


def test_a_lock_is_waited_for_and_one_that_stays_is_named(remote):
    clone = remote.clone()
    remote.commit({TEMPLATE: "second"})
    lock = clone.path / ".git/refs/remotes/origin/adf_publish.lock"
    lock.touch()
    assert "delete the .lock file" in failure("adf_publish", clone, exit_code=Exit.FAILED, deadline=2).hint
    threading.Timer(0.5, lock.unlink).start()
    assert read_source("adf_publish", clone.path, fetch=True).data == b"second"
