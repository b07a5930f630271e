"""Asks git how two commits stand to each other, and which commit a folder is at."""

import re
from dataclasses import dataclass
from pathlib import Path

from armdeploy.core.problems import ArmdeployError
from armdeploy.sources.git import Git

MOST_LISTED = 20

_DEADLINE = 30.0


@dataclass(frozen=True)
class Commits:
    count: int = 0
    newest: tuple[str, ...] = ()
    """Each as its short id and its subject."""


@dataclass(frozen=True)
class Lineage:
    new: Commits
    """What the source has, and the deployed commit lacks."""
    lost: Commits
    """What the deployed commit has, and the source lacks."""


def lineage_of(repository: Path, deployed: str, source: str) -> Lineage | None:
    """Returns None if the clone lacks the history to tell."""
    if deployed == source:
        return Lineage(Commits(), Commits())
    if not re.fullmatch(r"[0-9a-f]{40,64}", deployed):
        return None
    git = Git(repository, _DEADLINE)
    try:
        lineage = Lineage(_commits(git, deployed, source), _commits(git, source, deployed))
        # A shallow clone may lack the commits that join the two.
        is_cut = lineage.new.count and lineage.lost.count and git.is_shallow()
        return None if is_cut and not git.run("merge-base", deployed, source).succeeded else lineage
    except ArmdeployError:
        return None


def commit_of_folder(folder: Path) -> str | None:
    """Returns the commit that is checked out. It ends in `-dirty` if the folder differs from it."""
    try:
        status = (
            Git(folder, _DEADLINE).must("status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--", ".").text
        )
    except ArmdeployError:
        return None
    commit = re.search(r"^# branch\.oid ([0-9a-f]+)$", status, re.MULTILINE)
    is_dirty = any(not line.startswith("#") for line in status.splitlines())
    return commit and commit[1] + "-dirty" * is_dirty


def _commits(git: Git, after: str, up_to: str) -> Commits:
    lines = git.must("log", "--no-show-signature", "--format=%H %<(100,trunc)%s", f"{after}..{up_to}", "--").text
    found = [f"{line[:10]} {line.partition(' ')[2]}".strip() for line in lines.split("\n") if line]
    return Commits(len(found), tuple(found[:MOST_LISTED]))
