"""Finds where a live resource differs from the desired one, and tells an environment's own values from the rest."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from armdeploy.adf.activities import RENAMED_LIKENESS, WHAT_IT_DOES, Activity, activities_in, holds_activities
from armdeploy.adf.addresses import address_spans
from armdeploy.authoring.replace_words import ValuePair, swapped_words
from armdeploy.config.replacing import DEV_WORD, WORD
from armdeploy.config.values import type_of
from armdeploy.core.jsonvalues import ABSENT, Json, canonical, strings_in
from armdeploy.core.paths import Named, PropertyPath, children
from armdeploy.core.similarity import Candidate, likely_renames
from armdeploy.secrets.values import Secret

# The id of a tenant, an identity or a workspace.
_GUID = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")
_ENVIRONMENTS = ("dev", "development", "sandbox", "test", "tst", "qa", "uat", "stg", "stage", "staging", "live")


@dataclass(frozen=True)
class Difference:
    path: PropertyPath
    dev: Json
    live: Json
    """Either is ABSENT if that side lacks the property."""
    is_covered: bool = False
    """Whether it lies in a list that also differs as a whole."""
    moved_from: PropertyPath | None = None
    """Its path in the live body, if dev has renamed or moved the activity that holds it."""

    @property
    def live_path(self) -> PropertyPath:
        return self.moved_from or self.path

    @property
    def changes_type(self) -> bool:
        is_object = isinstance(self.dev, dict)
        return ABSENT not in (self.dev, self.live) and (is_object or _type(self.dev) != _type(self.live))


def differences(dev: Json, live: Json) -> Iterator[Difference]:
    """Yields the smallest parts that a patch can make equal."""
    yield from _differences(dev, live, ())
    for ours, theirs in _moved_activities(dev, live):
        for each in _differences(_settings(ours), _settings(theirs), ours.path):
            if len(each.path) > len(ours.path) + 1:
                yield replace(each, is_covered=True, moved_from=(*theirs.path, *each.path[len(ours.path) :]))


def _moved_activities(dev: Json, live: Json) -> Iterator[tuple[Activity, Activity]]:
    """Pairs the activities that dev has moved to another container, or has likely renamed."""
    ours, theirs = ({each.name: each for each in activities_in(side) if each.name} for side in (dev, live))
    removed, added = (
        [_candidate(name, each) for name, each in side.items() if name not in other]
        for side, other in ((theirs, ours), (ours, theirs))
    )
    old_names = {new: old for (_, old), new in likely_renames(removed, added, RENAMED_LIKENESS).items()}
    for name, activity in ours.items():
        old = theirs.get(old_names.get(name, name))
        if old and old.path != activity.path and old.type == activity.type:
            yield activity, old


def _candidate(name: str, activity: Activity) -> Candidate:
    # Word by word, since an address with this environment's word in it may be all that the activity holds.
    words = WORD.findall(" ".join(strings_in(_settings(activity))).lower())
    return Candidate(activity.type, name, dict.fromkeys(words, True))


def _settings(activity: Activity) -> dict[str, Json]:
    """Returns what an activity does, without the activities in it."""
    settings = {key: activity.body[key] for key in WHAT_IT_DOES if key in activity.body}
    if activity.is_container:
        own = children(settings.get("typeProperties")).items()
        settings["typeProperties"] = {key: each for key, each in own if key != "cases" and not holds_activities([key])}
    return settings


def _differences(dev: Json, live: Json, path: PropertyPath) -> Iterator[Difference]:
    if canonical(dev, default=id) == canonical(live, default=id):
        return
    ours, theirs = children(dev), children(live)
    if isinstance(dev, dict) and isinstance(live, dict) and not _is_other_kind(dev, live, path):
        for key in {**ours, **theirs}:
            yield from _differences(ours.get(key, ABSENT), theirs.get(key, ABSENT), (*path, key))
        return
    if isinstance(dev, list) and isinstance(live, list):
        if [(step, _type(each)) for step, each in ours.items()] == [(s, _type(each)) for s, each in theirs.items()]:
            yield from (each for step in ours for each in _differences(ours[step], theirs[step], (*path, step)))
            return
        shared = [step for step in ours if isinstance(step, Named) and step in theirs]
        if shared and shared == list(theirs):
            # Dev has only added items, which is what most unreleased work looks like.
            for step, each in ours.items():
                yield from _differences(each, theirs.get(step, ABSENT), (*path, step))
            return
        for step in shared:
            inner = _differences(ours[step], theirs[step], (*path, step))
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
        names = sorted({*self._in_target, *_ENVIRONMENTS}, key=lambda name: (-len(name), name))
        self._any_environment = re.compile(f"(?:{'|'.join(map(re.escape, names))})[0-9]{{0,3}}")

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
            or not self._stems(dev_words - live_words).isdisjoint(self._stems(live_words - dev_words))
        )

    def _stems(self, words: Iterable[str]) -> set[str]:
        """Takes the environment out of each word. `devraw` and `prodraw` then meet, while `device` meets nothing."""
        return {self._any_environment.sub("", word) for word in words}
