"""Guesses what a misspelt name means, and which new thing replaces a removed one."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Set
from itertools import chain, product
from typing import NamedTuple

from armdeploy.core.jsonvalues import Json
from armdeploy.core.paths import leaves

# Past this many pairs of one kind, only the promising ones are compared.
_MOST_PAIRS = 20_000
_RARE = 8


class Candidate(NamedTuple):
    """Something that was removed or added. Only two of the same kind can be a rename."""

    kind: str
    name: str
    body: Json


def closest(name: str, candidates: Iterable[str]) -> str | None:
    by_lower_case = {candidate.lower(): candidate for candidate in candidates}
    matches = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None


def did_you_mean(name: str, candidates: Iterable[str]) -> str:
    """Returns a sentence that suggests the closest name, or ""."""
    match = closest(name, candidates)
    return f"Did you mean '{match}'? " if match else ""


def likely_renames(
    removed: Iterable[Candidate], added: Iterable[Candidate], threshold: float
) -> dict[tuple[str, str], str]:
    """Maps the kind and old name to the new name. `threshold` is the least share of values in common."""
    by_kind: defaultdict[str, tuple[list[Candidate], list[Candidate]]] = defaultdict(lambda: ([], []))
    for side, candidates in enumerate((removed, added)):
        for candidate in candidates:
            by_kind[candidate.kind][side].append(candidate)
    renames: dict[tuple[str, str], str] = {}
    for kind, (olds, news) in by_kind.items():
        taken = set()
        for *_, old, new in sorted(_scored(olds, news, threshold), key=lambda pair: pair[:2], reverse=True):
            if (kind, old) not in renames and new not in taken:
                renames[kind, old] = new
                taken.add(new)
    return renames


def _scored(olds: list[Candidate], news: list[Candidate], threshold: float) -> Iterator[tuple[float, float, str, str]]:
    """Yields how alike the bodies are, how alike the names are, and the two names."""
    if not (olds and news):
        return
    before, after = (
        {each.name: frozenset((path, repr(leaf)) for path, leaf in leaves(each.body)) for each in side}
        for side in (olds, news)
    )
    pairs = product(before, after) if len(olds) * len(news) <= _MOST_PAIRS else _promising(before, after)
    for old, new in pairs:
        if (share := len(before[old] & after[new]) / (len(before[old] | after[new]) or 1)) >= threshold:
            yield share, difflib.SequenceMatcher(None, old.lower(), new.lower()).quick_ratio(), old, new


def _promising(before: Mapping[str, Set[Hashable]], after: Mapping[str, Set[Hashable]]) -> Iterator[tuple[str, str]]:
    """Yields a few pairs for each new name: those that share the most rare values, and its neighbours by name."""
    holders: defaultdict[Hashable, list[str]] = defaultdict(list)
    for name, values in before.items():
        for value in values:
            holders[value].append(name)
    olds = sorted(before)
    for position, new in enumerate(sorted(after)):
        rare = (holders[value] for value in after[new] if len(holders[value]) <= _RARE)
        sharing = [name for name, _ in Counter(chain.from_iterable(rare)).most_common(_RARE)]
        near = position * len(olds) // len(after)
        yield from ((old, new) for old in sorted({*sharing, *olds[max(near - 1, 0) : near + 2]}))
