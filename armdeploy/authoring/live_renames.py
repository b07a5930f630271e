"""Finds the resources that have another name in a live factory, from the references to them."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from armdeploy.adf.kinds import CREDENTIALS, RUNTIMES
from armdeploy.adf.resources import DEFAULT_RUNTIME, Key, Resource, Resources, key_of
from armdeploy.authoring.live_differences import Difference, EnvironmentWords, differences
from armdeploy.sources.expansion import Expansion


def live_renames(dev: Expansion, live: Resources, words: EnvironmentWords) -> dict[str, Resource]:
    """Maps dev's label to the live resource that stands wherever dev refers to it."""
    in_live = {key for each in live.values() for key in each.references}
    in_dev = {key: name for each in dev.resources.values() for key, name in each.references.items()}
    in_dev |= {key: each.name for key, each in dev.resources.items()}

    def can_be_one(old: Key, new: Key) -> bool:
        if old in in_live or new in in_dev or new not in live or DEFAULT_RUNTIME in (old, new):
            return False
        ours = dev.resources.get(old)
        if ours and (dev.uses[old].get(()) or ours.properties.get("type") != live[new].properties.get("type")):
            return False
        # For the other types, a new name is more often work in dev that is not released yet.
        return old.type in (RUNTIMES, CREDENTIALS) or words.explain(Difference((), old.name, new.name))

    found: defaultdict[Key, set[Key]] = defaultdict(set)
    pending = [(key, key) for key in dev.resources if key in live]
    while pending:
        ours, theirs = pending.pop()
        for old, new in _swapped_references(dev, ours, live[theirs]):
            if new not in found[old] and old in dev.resources and can_be_one(old, new):
                pending.append((old, new))
            found[old].add(new)
    uses = Counter(new for news in found.values() for new in news)
    return {
        f"{old.type}/{in_dev[old]}": live[new]
        for old, (new, *others) in sorted(found.items())
        if not others and uses[new] == 1 and can_be_one(old, new)
    }


def _swapped_references(dev: Expansion, key: Key, live: Resource) -> Iterator[tuple[Key, Key]]:
    """Yields dev's and the factory's resource for each reference that differs, and that no parameter fills."""
    ours = dev.resources[key]
    types = {each.type for each in ours.references.keys() - live.references.keys()}
    for each in differences(ours.properties, live.properties) if types else ():
        if each.path[-1:] == ("referenceName",) and not dev.uses[key].get(each.path):
            pairs = ((key_of(kind, str(each.dev)), key_of(kind, str(each.live))) for kind in types)
            yield from ((old, new) for old, new in pairs if old in ours.references and new in live.references)
