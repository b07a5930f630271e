"""Finds where a live resource differs from the desired one, and tells an environment's own values from the rest."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from armdeploy.adf.addresses import address_spans
from armdeploy.authoring.replace_words import ValuePair, swapped_words
from armdeploy.config.replacing import DEV_WORD, WORD
from armdeploy.config.values import type_of
from armdeploy.core.jsonvalues import ABSENT, Json, canonical, strings_in
from armdeploy.core.paths import Named, PropertyPath, children
from armdeploy.secrets.values import Secret

# The id of a tenant, an identity or a workspace.
_GUID = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")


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
        is_object = isinstance(self.dev, dict)
        return ABSENT not in (self.dev, self.live) and (is_object or _type(self.dev) != _type(self.live))


def differences(dev: Json, live: Json, path: PropertyPath = ()) -> Iterator[Difference]:
    """Yields the smallest parts that a patch can make equal."""
    if canonical(dev, default=id) == canonical(live, default=id):
        return
    ours, theirs = children(dev), children(live)
    if isinstance(dev, dict) and isinstance(live, dict) and not _is_other_kind(dev, live, path):
        for key in {**ours, **theirs}:
            yield from differences(ours.get(key, ABSENT), theirs.get(key, ABSENT), (*path, key))
        return
    if isinstance(dev, list) and isinstance(live, list):
        if [(step, _type(each)) for step, each in ours.items()] == [(s, _type(each)) for s, each in theirs.items()]:
            yield from (each for step in ours for each in differences(ours[step], theirs[step], (*path, step)))
            return
        shared = [step for step in ours if isinstance(step, Named) and step in theirs]
        if shared and shared == list(theirs):
            # Dev has only added items, which is what most unreleased work looks like.
            for step, each in ours.items():
                yield from differences(each, theirs.get(step, ABSENT), (*path, step))
            return
        for step in shared:
            inner = differences(ours[step], theirs[step], (*path, step))
            yield from (replace(each, is_covered=True) for each in inner)
    yield Difference(path, dev, live)


def _is_other_kind(dev: dict[str, Json], live: dict[str, Json], path: PropertyPath) -> bool:
    """Whether two objects must be swapped whole, as a password and a Key Vault reference must."""
    return (
        bool(path) and isinstance(path[-1], str) and "type" in dev.keys() & live.keys() and dev["type"] != live["type"]
    )


def _addresses(value: Json, path: PropertyPath) -> set[str]:
    texts = [text.lower() for text in strings_in(value)]
    found = {text[start:end] for text in texts for start, end in address_spans(text, path)}
    return found.union(*map(_GUID.findall, texts))


def _type(value: Json) -> str | None:
    found = "string" if isinstance(value, Secret) else type_of(value)
    return "float" if found == "int" else found


class EnvironmentWords:
    """Knows the words by which dev and one environment differ, from the values that are known to be their own."""

    def __init__(self, environment: str, own_values: Iterable[ValuePair]) -> None:
        self._in_target = {environment.lower(), "prod", "prd", "production"}
        self._in_dev = {old for pair in own_values for old, _ in swapped_words(pair)}

    def explain(self, difference: Difference) -> bool:
        """Whether dev's side names another address or another environment, so that it must not be released here."""
        if difference.live is ABSENT or "description" in difference.path[-1:]:
            return False
        dev, live = (" ".join(strings_in(side)).lower() for side in (difference.dev, difference.live))
        here, there = (_addresses(side, difference.path) for side in (difference.live, difference.dev))
        dev_words, live_words = set(WORD.findall(dev)), set(WORD.findall(live))
        return (
            bool(here - there and there - here)
            or any(word in self._in_dev or DEV_WORD.search(word) for word in dev_words - live_words)
            or not self._in_target.isdisjoint(live_words - dev_words)
        )
