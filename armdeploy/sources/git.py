"""Runs git, and finds the commit that a ref means. A bare branch name is the remote's, where Studio publishes."""

import os
import random
import re
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from armdeploy.core.problems import ArmdeployError, Problem, Refused, some_of
from armdeploy.core.shell import join
from armdeploy.core.similarity import did_you_mean
from armdeploy.secrets.masking import mask_text

_SETTINGS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "LC_ALL": "C",
}
# A git hook sets these for its own repository and folder.
_FROM_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_URL_CREDENTIALS = re.compile(r"(?<=://)\S*@")
_LOCKED = re.compile(
    rb"\.lock': File exists|but expected [0-9a-f]|reference already exists|incorrect old value|shallow file has changed"
)
_SECONDS_FOR_LOCKS = 20

# An empty refmap keeps the clone's own refspecs from moving any other ref.
_FETCH_OPTIONS = (
    "--quiet",
    "--no-tags",
    "--no-recurse-submodules",
    "--no-write-fetch-head",
    "--update-shallow",
    "--refmap=",
)


@dataclass(frozen=True)
class Answer:
    succeeded: bool
    output: bytes
    reason: str
    """What git complained of, safe to show."""
    met_lock: bool
    """Whether another git process in this clone was in the way."""

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace").strip()


@dataclass(frozen=True)
class Git:
    folder: Path
    deadline: float

    def run(self, *arguments: str, given: bytes = b"") -> Answer:
        """`given` is git's standard input."""
        process = self._start(arguments, bool(given))
        try:
            output, complaint = process.communicate(given, timeout=self.deadline)
        except subprocess.TimeoutExpired:
            message = f"git {arguments[0]} did not finish in {self.deadline:g} seconds."
            hint = "Check the network and git's sign-in, or fetch the branch yourself and name it as REMOTE/BRANCH."
            raise ArmdeployError(Problem("git-timeout", message, hint)) from None
        finally:
            if process.returncode is None:
                _end(process)
        return Answer(process.returncode == 0, output, _safe_to_show(complaint), bool(_LOCKED.search(complaint)))

    def run_in_turn(self, *arguments: str) -> Answer:
        """Runs a command that writes, and runs it again while another git process is in its way."""
        give_up_at = None
        while not (answer := self.run(*arguments)).succeeded and answer.met_lock:
            # From the first clash, since a long download may come before it.
            give_up_at = give_up_at or time.monotonic() + min(_SECONDS_FOR_LOCKS, self.deadline)
            if time.monotonic() > give_up_at:
                break
            time.sleep(random.uniform(0.05, 0.5))
        return answer

    def must(self, *arguments: str, given: bytes = b"") -> Answer:
        answer = self.run(*arguments, given=given)
        if not answer.succeeded:
            message = f"git {arguments[0]} failed: {answer.reason}"
            raise ArmdeployError(Problem("git-failed", message, "Repair the clone, or clone again."))
        return answer

    def is_shallow(self) -> bool:
        return self.must("rev-parse", "--is-shallow-repository").text == "true"

    def _start(self, arguments: tuple[str, ...], has_input: bool) -> subprocess.Popen[bytes]:
        try:
            # In a session of its own, ssh has no terminal to ask for a password on.
            return subprocess.Popen(
                ["git", "-C", str(self.folder), "-c", "gc.auto=0", "-c", "maintenance.auto=false", *arguments],
                stdin=subprocess.PIPE if has_input else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={name: value for name, value in os.environ.items() if name not in _FROM_HOOKS} | _SETTINGS,
                start_new_session=True,
            )
        except OSError as error:
            message = f"A git ref is read with git, which cannot be started: {error.strerror}."
            hint = "Install git and put it on the PATH, or name a folder or a template file as the source."
            raise ArmdeployError(Problem("git-missing", message, hint)) from None


def _end(process: subprocess.Popen[bytes]) -> None:
    """Ends git and its child processes, which would keep its pipes open."""
    import psutil

    with suppress(psutil.Error):
        parent = psutil.Process(process.pid)
        for member in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.Error):
                member.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.communicate(timeout=2)


def _safe_to_show(complaint: bytes) -> str:
    lines = [line.strip() for line in complaint.decode(errors="replace").splitlines() if line.strip()]
    text = " ".join(line.removeprefix("fatal: ") for line in lines[:3])
    return mask_text(_URL_CREDENTIALS.sub("", text))[:600]


class Commit(NamedTuple):
    name: str
    description: str
    commit: str


def resolve(git: Git, ref: str, *, fetch: bool) -> Commit:
    descriptions, hint = _candidates(git, ref, fetch=fetch)
    for revision, description in descriptions.items():
        if commit := _commit_of(git, revision):
            return Commit(ref, description, commit)
    message = f"The source '{ref}' is not a path, and this clone has no such branch, tag or commit."
    raise Refused(Problem("missing-source", message, _likely_branch(git, ref) + hint))


def fetch_commit(git: Git, commit: str) -> bool:
    """Gets a commit from any remote, unless the clone has it. Returns whether it is there now."""
    if not re.fullmatch(r"[0-9a-f]{40,64}", commit):
        return False
    for remote in git.run("remote").text.split():
        # Not every server gives out a commit by its id.
        for wanted in (commit, _refspec(remote, "*")):
            if not _commit_of(git, commit):
                git.run_in_turn("fetch", *_FETCH_OPTIONS, "--", remote, wanted)
    return _commit_of(git, commit) is not None


def name_in(ref: str) -> str:
    """Returns the name that a ref such as `main~2` starts from."""
    return re.split(r"[~^]|@\{", ref, maxsplit=1)[0]


def branches(git: Git, *options: str) -> set[str]:
    """Lists the local and remote branches by their bare names. `options` are those of `git for-each-ref`."""
    refs = git.must("for-each-ref", "--format=%(refname)", *options, "refs/heads", "refs/remotes").text.split()
    return {re.sub(r"^refs/(?:heads|remotes/[^/]+)/", "", ref) for ref in refs} - {"HEAD"}


def _candidates(git: Git, ref: str, *, fetch: bool) -> tuple[dict[str, str], str]:
    """Returns the refs that a name may mean, best first and with descriptions, and a hint for when none exists."""
    name = name_in(ref)
    remotes = git.must("remote").text.split()
    named = next((remote for remote in remotes if name.startswith(f"{remote}/")), None)
    if named:
        return {f"refs/remotes/{ref}": ref}, _how_to_fetch(named, name.removeprefix(f"{named}/"))
    if not remotes:
        hint = "The repository has no remote. Name one of its branches, or a folder or file."
        return {f"refs/heads/{ref}": ref, ref: ref}, hint
    if _is_no_branch(git, name, remotes):
        return {ref: ref}, "Check the name, and fetch it if this clone lacks it."
    remote = _remote_for(git, name, remotes)
    candidates = {f"refs/remotes/{remote}/{ref}": f"{remote}/{ref}"}
    if fetch:
        _fetch(git, remote, name)
    else:
        candidates[f"refs/heads/{ref}"] = f"{ref} (local branch)"
    return candidates, _how_to_fetch(remote, name)


def _commit_of(git: Git, revision: str) -> str | None:
    answer = git.run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    return answer.text if answer.succeeded and answer.text.isalnum() else None


def _is_no_branch(git: Git, name: str, remotes: list[str]) -> bool:
    if name in ("HEAD", "FETCH_HEAD", "@") or name.startswith("refs/"):
        return True
    if not git.run("check-ref-format", f"refs/heads/{name}").succeeded or re.fullmatch(r"[0-9a-fA-F]{40,}", name):
        return True
    if _remotes_with(git, name, remotes) or _commit_of(git, f"refs/heads/{name}"):
        return False
    return _commit_of(git, name) is not None


def _remotes_with(git: Git, branch: str, remotes: list[str]) -> list[str]:
    return [remote for remote in remotes if _commit_of(git, f"refs/remotes/{remote}/{branch}")]


def _remote_for(git: Git, branch: str, remotes: list[str]) -> str:
    for remote in (git.run("config", "--get", f"branch.{branch}.remote").text, "origin"):
        if remote in remotes:
            return remote
    candidates = _remotes_with(git, branch, remotes) or remotes
    if len(candidates) > 1:
        message = f"The branch '{branch}' could come from several remotes: {some_of(candidates)}."
        hint = f"Choose one with: {join(['git', 'config', f'branch.{branch}.remote', candidates[0]])}"
        raise Refused(Problem("ambiguous-source", message, hint))
    return candidates[0]


def _refspec(remote: str, branch: str) -> str:
    """Returns a full refspec. Without one, a single-branch clone would not keep the branch."""
    return f"+refs/heads/{branch}:refs/remotes/{remote}/{branch}"


def _how_to_fetch(remote: str, branch: str) -> str:
    return f"Fetch it with: {join(['git', 'fetch', remote, _refspec(remote, branch)])}"


def _fetch(git: Git, remote: str, branch: str) -> None:
    answer = git.run_in_turn("fetch", *_FETCH_OPTIONS, "--", remote, _refspec(remote, branch))
    if answer.succeeded:
        return
    if "couldn't find remote ref" in answer.reason:
        message = f"The source '{branch}' is not a path, and the remote '{remote}' has no such branch."
        local = _commit_of(git, f"refs/heads/{branch}")
        hint = f"Push it, or name refs/heads/{branch}." if local else "Publish in Studio, or name another source."
        raise Refused(Problem("missing-source", message, _likely_branch(git, branch) + hint))
    remedy = (
        "Wait for the other git command in this clone. If none is running, delete the .lock file."
        if answer.met_lock
        else "Check the network and git's sign-in; in Azure Pipelines, check out with persistCredentials: true."
    )
    hint = f"{remedy} To use what was fetched before, name {remote}/{branch} or a commit as the source."
    raise ArmdeployError(Problem("fetch-failed", f"Cannot fetch {branch} from {remote}: {answer.reason}", hint))


def _likely_branch(git: Git, name: str) -> str:
    known = branches(git)
    return "" if name in known else did_you_mean(name, sorted(known))
