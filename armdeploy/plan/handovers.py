"""Which running triggers hand schedules over to which others, and what follows when only some have done their part."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from functools import cached_property

from armdeploy.adf.graph import reach
from armdeploy.adf.resources import Key


@dataclass(frozen=True)
class Handovers:
    """A predecessor gives work up by stopping for good, or by an edit. A successor takes it by starting, or by an edit.

    A trigger has *switched* once it has its new body or, if it is not edited, once it has started.
    """

    successors: Mapping[Key, Set[Key]]
    """By predecessor."""
    edited: Set[Key]
    """All triggers that run before and after their edit, also those in no handover."""

    @cached_property
    def predecessors(self) -> dict[Key, set[Key]]:
        """By successor."""
        found: defaultdict[Key, set[Key]] = defaultdict(set)
        for old, new in self.pairs():
            found[new].add(old)
        return dict(found)

    @cached_property
    def retiring(self) -> dict[Key, Set[Key]]:
        """The successors of each predecessor that stops for good."""
        return {old: news for old, news in self.successors.items() if old not in self.edited}

    def pairs(self) -> Iterator[tuple[Key, Key]]:
        return ((old, new) for old, news in sorted(self.successors.items()) for new in sorted(news))

    def replaced(self, switched: Set[Key]) -> set[Key]:
        """Returns the retiring triggers that must stay off, since a successor does some of their work."""
        return {old for old, news in self.retiring.items() if not switched.isdisjoint(news)}

    def connected(self, keys: Iterable[Key]) -> set[Key]:
        """Returns these triggers, and all that must switch together with them."""
        return reach(keys, lambda key: (*self.successors.get(key, ()), *self.predecessors.get(key, ())))
