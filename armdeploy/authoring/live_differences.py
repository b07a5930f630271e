"""Finds where a live resource differs from the desired one, and tells an environment's own values from the rest."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from armdeploy.config.values import type_of
from armdeploy.core.jsonvalues import ABSENT, Json, canonical, strings_in
from armdeploy.core.paths import Named, PropertyPath, children
from armdeploy.secrets.values import Secret

_WORD = re.compile(r"([^\W_]++)")
_HYPHENATED = re.compile(r"([^\W_]++(?:-[^\W_]++)*+)")
# A host, a resource id, or the id of a tenant, an identity or a workspace.
_ADDRESS = re.compile(
    r"(?://|\\\\|tcp:|(?:server|source|host) ?= ?(?!tcp:))[\w.@-]++|/subscriptions/[\w./()-]++"
    r"|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9]{1,3}(?:\.[0-9]{1,3}){3}\b"
    r"|(?<![\w.@-])[\w.@-]++(?<=\.com|\.net|\.org)"
)
_DEV_WORD = re.compile(r"(?:dev|development|sandbox)[0-9]{0,3}\Z")
_SHORTEST_WORD = 3


@dataclass(frozen=True)
class Difference:
    path: PropertyPath
    dev: Json
    live: Json
    """Either is ABSENT if that side lacks the property."""
    is_covered: bool = False
    """Whether it lies in a list that also differs as a whole."""

    @property
    def changes_type(self) -> bool:
        return ABSENT not in (self.dev, self.live) and _type(self.dev) != _type(self.live)


def differences(dev: Json, live: Json, path: PropertyPath = ()) -> Iterator[Difference]:
    """Yields the smallest parts that a patch can make equal."""
    if canonical(dev, default=id) == canonical(live, default=id):
        return
    ours, theirs = children(dev), children(live)
    if isinstance(dev, dict) and isinstance(live, dict):
        for key in {**ours, **theirs}:
            yield from differences(ours.get(key, ABSENT), theirs.get(key, ABSENT), (*path, key))
        return
    if isinstance(dev, list) and isinstance(live, list):
        if [(step, _type(each)) for step, each in ours.items()] == [(s, _type(each)) for s, each in theirs.items()]:
            yield from (each for step in ours for each in differences(ours[step], theirs[step], (*path, step)))
            return
        for step in (each for each in ours if isinstance(each, Named) and each in theirs):
            inner = differences(ours[step], theirs[step], (*path, step))
            yield from (replace(each, is_covered=True) for each in inner)
    yield Difference(path, dev, live)


def _type(value: Json) -> str | None:
    found = "string" if isinstance(value, Secret) else type_of(value)
    return "float" if found == "int" else found


def swapped_words(dev: str, live: str, *, hyphenated: bool = False) -> set[tuple[str, str]]:
    """Returns the words that were swapped, dev's in lower case. There are none if anything else differs."""
    before, after = ((_HYPHENATED if hyphenated else _WORD).split(text) for text in (dev, live))
    if before[::2] != after[::2]:
        return set()
    return {(old.lower(), new) for old, new in zip(before[1::2], after[1::2], strict=True) if old != new}


def is_telling(word: str) -> bool:
    """Whether a word can stand for an environment. A number or a letter or two turns up everywhere."""
    return len(word) >= _SHORTEST_WORD and not word.isdigit()


def common_swaps(texts: Iterable[tuple[str, str]], least: int, *, hyphenated: bool) -> dict[str, str]:
    """Returns the swaps that at least so many of the pairs of texts share, the most usual first."""
    votes = Counter(swap for pair in texts for swap in sorted(swapped_words(*pair, hyphenated=hyphenated)))
    found: dict[str, str] = {}
    for (old, new), number in votes.most_common():
        if number >= least and is_telling(old) and old != new.lower():
            found.setdefault(old, new)
    return found


class EnvironmentWords:
    """Knows the words by which dev and one environment differ, from the values that are known to be their own."""

    def __init__(self, environment: str, own_values: Iterable[tuple[str, str]]) -> None:
        self._in_target = {environment.lower(), "prod", "prd", "production"}
        self._in_dev = {old for pair in own_values for old, _ in swapped_words(*pair) if is_telling(old)}

    def explain(self, difference: Difference) -> bool:
        """Whether dev's side names another address or another environment, so that it must not be released here."""
        if difference.live is ABSENT or "description" in difference.path[-1:]:
            return False
        dev, live = (" ".join(strings_in(side)).lower() for side in (difference.dev, difference.live))
        here, there = set(_ADDRESS.findall(live)), set(_ADDRESS.findall(dev))
        dev_words, live_words = set(_WORD.findall(dev)), set(_WORD.findall(live))
        return (
            bool(here - there and there - here)
            or any(word in self._in_dev or _DEV_WORD.search(word) for word in dev_words - live_words)
            or not self._in_target.isdisjoint(live_words - dev_words)
        )
