"""Reads the templates that a source held before the current one."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from armdeploy.core.problems import ArmdeployError, Refused
from armdeploy.sources.git import Git
from armdeploy.sources.locate import Source, read_source
from armdeploy.sources.template import Template, load_template

_PUBLISHES_BACK = 10
_MOST_VERSIONS = 100
_DEADLINE = 30.0
_PARAMETERS_FILE = "ARMTemplateParametersForFactory.json"


class HistoryUnread(Exception):
    """The source has earlier publishes that cannot all be read. The text says why."""


def earlier_publishes(template: Template, spec: str, root: Path) -> Iterator[Template]:
    """Yields earlier publishes, newest first, as far as the clone has them. `spec` is what named the source."""
    commit = template.source.commit
    if commit is None or (root / spec).exists():
        return
    with suppress(ArmdeployError):
        for back in range(1, _PUBLISHES_BACK + 1):
            earlier = f"{commit}~{back}:{spec.partition(':')[2]}".removesuffix(":")
            yield load_template(read_source(earlier, root, fetch=False))


def earlier_values(template: Template, spec: str, root: Path) -> Iterator[Template]:
    """Yields a publish for each set of values that dev's parameters have had, for a git ref or a committed folder.

    Raises HistoryUnread if some would be missing. A source that git does not track has none.
    """
    source = template.source
    if source.repository is None:
        return
    git, tip, path = Git(source.repository, _DEADLINE), source.commit or "HEAD", source.path
    try:
        if (root / spec).exists():
            tip = git.must("rev-parse", "--verify", "HEAD").text
            path = git.must("rev-parse", "--show-prefix").text + (
                "" if source.root_folder else posixpath.basename(path)
            )
        git = Git(git.folder / git.must("rev-parse", "--show-cdup").text, _DEADLINE)
    except ArmdeployError:
        # A folder needs no git.
        return
    try:
        commits = _commits_with_new_values(git, tip, path, source)
        if commits and _is_cut(git, tip):
            raise HistoryUnread("this clone is too shallow to tell")
        if len(commits) > _MOST_VERSIONS:
            raise HistoryUnread("the source has too many versions to search")
        for commit in commits:
            # A commit may have deleted the template, or broken it.
            with suppress(Refused):
                earlier = read_source(f"{commit}:{path}", git.folder, fetch=False, prefer_git_mode=source.is_git_mode)
                yield load_template(earlier)
    except ArmdeployError:
        raise HistoryUnread("git cannot read the source's history") from None


def _commits_with_new_values(git: Git, tip: str, path: str, source: Source) -> list[str]:
    def changing(*paths: str) -> list[str]:
        return git.must("rev-list", "--full-history", tip, "--", *paths).text.split()

    if source.git_files and not path.lower().endswith(".zip"):
        return changing(*(posixpath.join(path, name) for name in source.git_files.top_names))
    # Most publishes change no parameter, and those leave Studio's parameters file as it was.
    publishes, with_values = changing(path), changing(posixpath.join(posixpath.dirname(path), _PARAMETERS_FILE))
    return list(dict.fromkeys([*publishes[: _PUBLISHES_BACK + 1], *(with_values or publishes)]))


def _is_cut(git: Git, tip: str) -> bool:
    """Whether a first commit has a parent that the clone lacks. A shallow clone may still hold all of one branch."""
    firsts = git.must("rev-list", "--max-parents=0", tip, "--").text.split()
    return any(git.must("cat-file", "commit", each).text.split("\n")[1].startswith("parent ") for each in firsts)
