"""What a variable group says about handling resources, and the patterns that select them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TypeVar

from armdeploy.adf.kinds import CREDENTIALS, DATAFLOWS, DATASETS, GLOBAL_PARAMETERS, KINDS, PIPELINES
from armdeploy.adf.resources import Key, Resource
from armdeploy.core.problems import Location, Problem
from armdeploy.core.similarity import did_you_mean
from armdeploy.core.yamltext import Text

NEGATION = "!"
"""Starts a pattern under `ignore` that takes resources back in."""
TYPES_IN_FOLDERS = (PIPELINES, DATASETS, DATAFLOWS)
WAIT_FOR_RUNS = 300

_GUARDS_OF_A_DELETION = ("delete-infrastructure", "drift", "lost-credential", "running-trigger")
_Pattern = TypeVar("_Pattern", bound=str)


@dataclass(frozen=True)
class Allowance:
    code: str
    pattern: str | None = None
    location: Location | None = field(default=None, compare=False)
    """Its line in a variable group, if it comes from one."""

    @classmethod
    def parse(cls, text: str) -> "Allowance":
        code, colon, pattern = text.partition(":")
        return cls(code.strip().lower(), pattern.strip() if colon else None, getattr(text, "location", None))

    def __str__(self) -> str:
        return self.code if self.pattern is None else f"{self.code}:{self.pattern}"

    def covers(self, problem: Problem) -> bool:
        return self.applies_to(problem.code, problem.subjects, problem.folder)

    def applies_to(self, code: str, names: Sequence[str], folder: str | None = None) -> bool:
        if self.code != code or self.pattern is None:
            return self.code == code
        bare_names = [name.partition("/")[2] for name in names if name.partition("/")[0] in KINDS]
        return any(matches(self.pattern, name, folder) for name in (*names, *bare_names))


@dataclass(frozen=True)
class Selection:
    """The patterns of --only and --except."""

    only: tuple[str, ...] = ()
    excepted: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.only or self.excepted)

    @property
    def options(self) -> list[tuple[str, str]]:
        return [*(("--only", each) for each in self.only), *(("--except", each) for each in self.excepted)]

    def takes(self, *versions: Resource) -> bool:
        """`versions` are one resource in the source and in the factory, where its folder may differ."""
        is_named = not self.only or any(any_matches(self.only, each) for each in versions)
        return is_named and self.excepted_by(*versions) is None

    def excepted_by(self, *versions: Resource) -> str | None:
        return next((each for each in self.excepted if any(any_matches([each], one) for one in versions)), None)


@dataclass(frozen=True)
class Rules:
    triggers: tuple[tuple[Text, str], ...] = ()
    """Each pattern with its state, in the order given."""
    pause: tuple[Text, ...] = ()
    ignore: tuple[Text, ...] = ()
    allow: tuple[Allowance, ...] = ()
    silence: tuple[Allowance, ...] = ()
    delete: bool = True
    drain: tuple[Text, ...] = ()
    wait_for_runs: float = WAIT_FOR_RUNS
    verify: bool = True
    selection: Selection = Selection()
    left_out: frozenset[Key] = frozenset()
    """More resources to ignore."""
    deferred: frozenset[str] = frozenset()
    """The labels of the deletions that passed the guards in an earlier release, which had to defer them."""

    def ignores(self, resource: Resource | None) -> bool:
        return resource is not None and (resource.key in self.left_out or ignored_by(self.ignore, resource) is not None)

    def ignores_label(self, label: str) -> bool:
        """Whether the resource is ignored in whichever folder it is."""
        resource_type, _, name = label.partition("/")
        patterns: Sequence[str] = self.ignore
        if resource_type in TYPES_IN_FOLDERS:
            patterns = [each.partition("@")[0] if each.startswith(NEGATION) else each for each in patterns]
        return ignored_by(patterns, Resource(resource_type, name, {})) is not None

    def state_for(self, trigger: Resource) -> str | None:
        found = (state for pattern, state in reversed(self.triggers) if matches(pattern, trigger.name, trigger.folder))
        return next(found, None)

    def pauses(self, trigger: Resource) -> bool:
        return any(matches(pattern, trigger.name, trigger.folder) for pattern in (*self.pause, *self.drain))

    def drains(self, trigger: Resource) -> bool:
        return any(matches(pattern, trigger.name, trigger.folder) for pattern in self.drain)

    def allows(self, problem: Problem) -> bool:
        return self._allows(problem.code, problem.subjects, problem.folder)

    def allows_for(self, code: str, resource: Resource) -> bool:
        return self._allows(code, resource.labels, resource.folder)

    def _allows(self, code: str, names: Sequence[str], folder: str | None) -> bool:
        was_allowed = code in _GUARDS_OF_A_DELETION and not self.deferred.isdisjoint(names[:1])
        return was_allowed or any(allowance.applies_to(code, names, folder) for allowance in self.allow)

    def unsilenced(self, advice: Iterable[Problem]) -> list[Problem]:
        return [each for each in advice if not any(silencer.covers(each) for silencer in self.silence)]

    def blocking(self, problems: Iterable[Problem]) -> list[Problem]:
        return [problem for problem in dict.fromkeys(problems) if not self.allows(problem)]


def pattern_fault(pattern: str, where: Location, *, with_type: bool) -> Problem | None:
    """Returns a problem if the pattern can never match, since it would silently protect nothing."""
    bare = pattern.removeprefix(NEGATION) if with_type else pattern
    if not bare.strip() or bare.endswith("@"):
        return Problem("bad-pattern", "A pattern is empty.", 'Remove it, or write "*" to match everything.', where)
    first, slash, name = bare.partition("@")[0].partition("/")
    if not with_type:
        hint = f"Here a pattern matches the bare name: write '{name}'."
        return Problem("bad-pattern", f"'{pattern}' holds a /.", hint, where) if slash else None
    if not first or (any(matches(first, kind) for kind in KINDS) and (name or (not slash and "*" in first))):
        return None
    if first.startswith("*") and not slash:
        return None
    as_folder = f"{pattern.removesuffix(bare)}@{bare}"
    is_typed = "@" in bare or any(matches(first, kind) for kind in KINDS)
    folder = "" if is_typed else f"For a folder, write '{as_folder}'. "
    hint = (
        f"{did_you_mean(first, KINDS)}{folder}For resources, write type/name, as in triggers/app_*. "
        f"The types are {', '.join(KINDS)}."
    )
    return Problem("bad-pattern", f"'{pattern}' can match no resource.", hint, where)


def inherit_fault(pattern: str, where: Location) -> Problem | None:
    """Returns a problem unless the pattern is for parameters, global parameters or credentials."""
    first, slash, name = pattern.partition("/")
    if not slash:
        return pattern_fault(pattern, where, with_type=False)
    if name and any(matches(first, kind) for kind in (GLOBAL_PARAMETERS, CREDENTIALS)):
        return None
    hint = f"Write a parameter's bare name, {GLOBAL_PARAMETERS}/NAME or {CREDENTIALS}/NAME."
    return Problem("bad-pattern", f"'{pattern}' can match nothing that is inherited.", hint, where)


def is_glob(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")


def matches(pattern: str, text: str, folder: str | None = None) -> bool:
    """Matches a glob with an optional `@folder`, ignoring case. A folder includes its subfolders."""
    if _glob(pattern, text):
        return True
    name_pattern, at, folder_pattern = pattern.rpartition("@")
    if not at or folder is None or not _glob(name_pattern or "*", text):
        return False
    folder_pattern = folder_pattern.strip("/")
    return _glob(folder_pattern, folder) or _glob(f"{folder_pattern}/*", folder)


def any_matches(patterns: Iterable[str], resource: Resource) -> bool:
    return any(matches(pattern, label, resource.folder) for pattern in patterns for label in resource.labels)


def ignored_by(patterns: Sequence[_Pattern], resource: Resource) -> _Pattern | None:
    """Returns the pattern under `ignore` that leaves the resource out. The last match wins."""
    last = next((each for each in reversed(patterns) if selects(each, resource)), None)
    return None if last is None or last.startswith(NEGATION) else last


def selects(pattern: str, resource: Resource) -> bool:
    """Whether a pattern under `ignore` is about the resource, negated or not."""
    return any_matches([pattern.removeprefix(NEGATION)], resource)


def _glob(pattern: str, text: str) -> bool:
    pattern, text = pattern.lower(), text.lower()
    # Brackets are legal in names, so a name always matches itself.
    return pattern == text or (is_glob(pattern) and fnmatchcase(text, pattern))
