"""Finds the few words that explain many of the differences between dev and a live factory, for `replace`."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from armdeploy.config.replacing import WORD, Replacer
from armdeploy.core.jsonvalues import Json, canonical, strings_in
from armdeploy.core.paths import PropertyPath

_HYPHENATED = re.compile(r"([^\W_]++(?:-[^\W_]++)*+)")
_SHORTEST_WORD = 3
_MOST_WORDS = 12


class ValuePair(NamedTuple):
    dev: Json
    live: Json
    path: PropertyPath | None = None
    """Set for text that is typed into a resource, where `replace` changes only addresses."""


def swapped_words(pair: ValuePair, word: re.Pattern[str] = WORD) -> list[tuple[str, str]]:
    """Lists the words that were swapped, dev's in lower case. A text in which anything else differs has none.

    A number, or a letter or two, turns up everywhere and is left out.
    """
    swaps: list[tuple[str, str]] = []
    for dev, live in zip(strings_in(pair.dev), strings_in(pair.live), strict=False):
        before, after = word.split(dev), word.split(live)
        if before[::2] == after[::2]:
            swaps += zip(map(str.lower, before[1::2]), after[1::2], strict=True)
    telling = ((old, new) for old, new in swaps if len(old) >= _SHORTEST_WORD and not old.isdigit())
    return list(dict.fromkeys((old, new) for old, new in telling if old != new.lower()))


def choose_replace_words(pairs: Sequence[ValuePair], unknown: Json) -> dict[str, str]:
    """Returns the entries that save the most lines. A whole name is safer than one of its words, and wins a tie.

    No entry touches `unknown`: dev's values for which the factory shows none. They would count as decided.
    """
    choices = [_choose(pairs, unknown, word) for word in (_HYPHENATED, WORD)]
    return max(choices, key=lambda choice: choice[0])[1]


def _choose(pairs: Sequence[ValuePair], unknown: Json, word: re.Pattern[str]) -> tuple[int, dict[str, str]]:
    entries: dict[str, str] = {}
    for (old, new), number in Counter(swap for pair in pairs for swap in swapped_words(pair, word)).most_common():
        if number > 1 and len(entries) < _MOST_WORDS:
            entries.setdefault(old, new)
    unsafe = {old for old, new in entries.items() if Replacer({old: new}).words_in(unknown)}
    entries = {old: new for old, new in entries.items() if old not in unsafe}
    while True:
        explained = _explained(pairs, Replacer(entries))
        uses = Counter(old for words in explained for old in words)
        kept = {old: new for old, new in entries.items() if uses[old] > 1}
        if kept == entries:
            return len(explained) - len(entries), entries
        entries = kept


def _explained(pairs: Sequence[ValuePair], replacer: Replacer[str]) -> list[tuple[str, ...]]:
    """Returns the words of each pair for which they give exactly the live value."""
    results = (
        (replacer.in_value(each.dev) if each.path is None else replacer.in_addresses(each.dev, each.path), each.live)
        for each in pairs
    )
    return [result.words for result, live in results if result.words and canonical(result.value) == canonical(live)]
