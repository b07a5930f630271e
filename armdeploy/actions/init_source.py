"""For `init`: the source to write down when --source names a fixed commit, which would hide every later publish."""

import os
from pathlib import Path

from armdeploy.config.publish_branch import publish_branch
from armdeploy.sources.git import Git, branches, name_in, resolve
from armdeploy.sources.locate import FETCH_DEADLINE

_CHECKOUT = ("HEAD", "@")


def names_fixed_commit(spec: str, root: Path) -> bool:
    """`spec` is a source that could be read."""
    if os.path.exists(root / spec):  # noqa: PTH110
        return False
    ref = spec.partition(":")[0]
    return ref not in _CHECKOUT and not _is_branch(Git(root, FETCH_DEADLINE), ref)


def following_source(spec: str, root: Path, shared: str | None) -> str:
    """Returns the source that has the later versions of a fixed commit. `shared` is the one in common.yml."""
    git, (ref, _, inside) = Git(root, FETCH_DEADLINE), spec.partition(":")
    if (name := name_in(ref)) not in _CHECKOUT and _is_branch(git, name):
        # Only a bare name is fetched before a plan.
        branch = name.removeprefix("refs/remotes/").removeprefix("origin/")
    elif shared and os.path.exists(root / shared):  # noqa: PTH110
        return shared
    elif shared:
        branch, _, shared_inside = shared.partition(":")
        # Another folder of the branch is another factory.
        inside = shared_inside and (inside or shared_inside)
    else:
        branch = _branch_with(git, resolve(git, ref, fetch=False).commit)
    return f"{branch}:{inside}".removesuffix(":")


def _is_branch(git: Git, ref: str) -> bool:
    full = git.run("rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", ref).text
    return full.startswith(("refs/heads/", "refs/remotes/")) or ref in branches(git)


def _branch_with(git: Git, commit: str) -> str:
    """Returns the publish branch, unless the commit is only on the main one. Any other may never move again."""
    publish, holding = publish_branch(git.folder), branches(git, "--contains", commit)
    default = git.run("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD").text.removeprefix("refs/remotes/origin/")
    return next((each for each in (publish, default, "main", "master") if each in holding), publish)
