"""Which running triggers hand schedules over to which others, and what follows when only some have done their part."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from armdeploy.adf.graph import reach, referrers, upstream_of
from armdeploy.adf.resources import Key, Resource


@dataclass(frozen=True)
class Handovers:
    """A predecessor gives work up by stopping for good, or by an edit. A successor takes it by starting, or by an edit.

    A trigger has *switched* once it has its new body or, if it is not edited, once it has started.
    """

    successors: Mapping[Key, Set[Key]]
    """By predecessor."""
    edited: Set[Key]
    """All triggers that run before and after their edit, also those in no handover."""
    updated: Set[Key]
    """The edited triggers, and those that get a new body and stop for good."""
    old_bodies: Sequence[Resource]
    """Of the triggers that are edited, or stop for good."""
    new_bodies: Sequence[Resource]
    """Of the triggers that are edited, or start."""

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

    def going_back_with(self, keys: Iterable[Key]) -> set[Key]:
        """Returns these triggers, and all that must be as before the run if they are."""
        return reach(keys, lambda key: self._ties.get(key, ()))

    def restartable(self, failed: Set[Key]) -> set[Key]:
        """Returns the retiring triggers whose successors failed to start, if a restart alone puts all as before."""
        off = failed - self.edited
        unchanged = off | (self.retiring.keys() - self.updated)
        return {old for old, news in self.retiring.items() if news <= off and self.going_back_with([old]) <= unchanged}

    @cached_property
    def _ties(self) -> dict[Key, set[Key]]:
        ties: defaultdict[Key, set[Key]] = defaultdict(set)
        for old, new in self.pairs():
            ties[old].add(new)
            ties[new].add(old)
        # A tumbling window is of no use without the windows that it depends on.
        ending = {each.key for each in self.old_bodies} - self.edited
        for each in self.old_bodies:
            ties[each.key] |= upstream_of(each) & ending
        dependents = referrers(self.new_bodies)
        for key in {each.key for each in self.new_bodies} - self.edited:
            ties[key].update(dependents[key])
        return dict(ties)
