"""Finds the default source: the branch that Studio publishes to."""

import os
from pathlib import Path

from armdeploy.core.files import MEGABYTE, SKIPPED_FOLDERS, display_path, read_text
from armdeploy.core.jsontext import parse_json
from armdeploy.core.jsonvalues import lower_keys
from armdeploy.core.problems import Location, Problem, Refused, some_of

PUBLISH_CONFIG = "publish_config.json"
STUDIOS_DEFAULT = "adf_publish"

_DEEPEST = 3
_WAY_OUT = "name the source with `source:` in the variable group."


def publish_branch(root: Path) -> str:
    """Returns the branch that the nearest publish_config.json names. `root` holds the variable groups."""
    here = root.resolve()
    above = [here, *here.parents]
    top = next((folder for folder in above if os.path.lexists(folder / ".git")), here)
    for folder in above[: above.index(top) + 1]:
        if files := _files_below(folder):
            branches = {display_path(path): _branch_in(path) for path in files}
            if len(set(branches.values())) > 1:
                named = some_of(f"{branch} in {file}" for file, branch in branches.items())
                message = f"There is no default source, as several publish branches are named: {named}."
                raise Refused(Problem("ambiguous-source", message, f"To choose one, {_WAY_OUT}"))
            return next(iter(branches.values()))
    return STUDIOS_DEFAULT


def _files_below(top: Path) -> list[Path]:
    found = []
    for folder, subfolders, names in os.walk(top):
        is_last = PUBLISH_CONFIG in names or len(Path(folder).parts) - len(top.parts) >= _DEEPEST
        subfolders[:] = [] if is_last else sorted(set(subfolders) - SKIPPED_FOLDERS)
        found += [Path(folder, PUBLISH_CONFIG)] if PUBLISH_CONFIG in names else []
    return found


def _branch_in(path: Path) -> str:
    name, hint = display_path(path), f"Fix it there, or {_WAY_OUT}"
    text = read_text(path, MEGABYTE)
    branch = lower_keys(parse_json(text, name, hint=hint)).get("publishbranch") if text.strip() else None
    if not isinstance(branch, str | None):
        raise Refused(Problem("bad-source", "publishBranch is not a branch's name.", hint, Location(name)))
    return (branch or "").strip().removeprefix("refs/heads/") or STUDIOS_DEFAULT
