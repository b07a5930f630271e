"""The graph of references: what a resource needs, what uses it, and in which order to handle them."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias, TypeVar

from armdeploy.adf.activities import without_inactive
from armdeploy.adf.expressions import used_global_parameters
from armdeploy.adf.kinds import GLOBAL_PARAMETERS, PIPELINES, TRIGGERS
from armdeploy.adf.resources import GLOBALS, Key, Resource, Resources, join_globals, key_of, keyed, references_in
from armdeploy.core.jsonvalues import dig

Edges: TypeAlias = Callable[[Key], Iterable[Key]]
Graph: TypeAlias = dict[Key, list[Key]]

_Node = TypeVar("_Node")
TUMBLING = "tumblingwindowtrigger"
_EVENT_TRIGGERS = ("blobeventstrigger", "customeventstrigger")


def reach(starts: Iterable[_Node], edges: Callable[[_Node], Iterable[_Node]]) -> set[_Node]:
    """Returns the starts and everything reachable from them."""
    seen = set(starts)
    pending = list(seen)
    while pending:
        new = set(edges(pending.pop())) - seen
        seen |= new
        pending += new
    return seen


def referrers(resources: Iterable[Resource]) -> defaultdict[Key, list[Key]]:
    found: defaultdict[Key, list[Key]] = defaultdict(list)
    for resource in resources:
        for key in resource.references:
            found[key].append(resource.key)
    return found


def graph_among(keys: Collection[Key], edges: Edges) -> Graph:
    """Returns the edges between these keys, in dependency order. A cycle is cut where it is found."""
    members = set(keys)
    graph = {key: sorted(members.intersection(edges(key)) - {key}) for key in sorted(members)}
    while True:
        try:
            return {key: graph[key] for key in TopologicalSorter(graph).static_order()}
        except CycleError as error:
            first, second = error.args[1][:2]
            graph[second].remove(first)


def longest_chain(graph: Graph) -> int:
    """Counts the keys on the longest path in a result of `graph_among`."""
    lengths: dict[Key, int] = {}
    for key, targets in graph.items():
        lengths[key] = 1 + max(map(lengths.__getitem__, targets), default=0)
    return max(lengths.values(), default=0)


def cyclic_groups(keys: Collection[Key], edges: Edges) -> list[set[Key]]:
    """Returns the groups of these keys that all reach each other. One key is a group if it has an edge to itself."""
    graph = {key: sorted(each for each in edges(key) if each in keys) for key in sorted(keys)}
    sources: Graph = {key: [] for key in graph}
    for key, targets in graph.items():
        for target in targets:
            sources[target].append(key)
    # Kosaraju's algorithm for strongly connected components.
    groups, placed = [], set[Key]()
    for key in reversed(_post_order(graph)):
        if key not in placed:
            group = reach([key], lambda each: (source for source in sources[each] if source not in placed))
            placed.update(group)
            if len(group) > 1 or key in graph[key]:
                groups.append(group)
    return sorted(groups, key=min)


def _post_order(graph: Graph) -> list[Key]:
    """Walks the graph depth first, and lists each key when all of its edges have been followed."""
    order, seen = [], set[Key]()
    pending = [(key, False) for key in graph]
    while pending:
        key, is_done = pending.pop()
        if is_done:
            order.append(key)
        elif key not in seen:
            seen.add(key)
            pending += [(key, True), *((target, False) for target in graph[key])]
    return order


def cycle_through(group: set[Key], edges: Edges) -> list[Key]:
    """Returns a shortest cycle through the first key of one of the `cyclic_groups`."""
    first = min(group)
    reached_from: dict[Key, Key] = {}
    pending = deque([first])
    while first not in reached_from:
        key = pending.popleft()
        new = sorted(each for each in edges(key) if each in group and each not in reached_from)
        reached_from.update(dict.fromkeys(new, key))
        pending += new
    backwards = [reached_from[first]]
    while backwards[-1] != first:
        backwards.append(reached_from[backwards[-1]])
    return backwards[::-1]


def write_order(resources: Iterable[Resource], existing: Collection[Key]) -> Edges:
    """Returns what each resource is written after. Within a cycle, it waits only for the new ones that it needs."""
    by_key = keyed(resources)
    return _without_cycles(
        by_key, needs(by_key), lambda key: (each for each in active_references(by_key[key]) if each not in existing)
    )


def delete_order(resources: Collection[Resource]) -> Edges:
    """Returns what each resource is deleted after. Within a cycle, a deactivated activity holds nothing back."""
    by_key, users = keyed(resources), referrers(resources)
    active = cache(lambda key: active_references(by_key[key]))
    return _without_cycles(by_key, users.__getitem__, lambda key: (each for each in users[key] if key in active(each)))


def _without_cycles(keys: Collection[Key], edges: Edges, required: Edges) -> Edges:
    """Drops the edges that lie on a cycle, unless they are required."""
    graph = {key: set(edges(key)) for key in keys}
    for group in cyclic_groups(keys, graph.__getitem__):
        for key in group:
            graph[key] = (graph[key] - group).union(required(key))
    return graph.__getitem__


def active_references(resource: Resource) -> Mapping[Key, str]:
    """Returns the references that Azure enforces: those outside deactivated activities, and any to itself."""
    if resource.parent:
        return resource.references
    has_inactive = '"Inactive"' in resource.text
    return references_in(without_inactive(resource.properties)) if has_inactive else resource.written_references


def needs(*versions: Resources) -> Edges:
    """Returns a function that gives what an ARM resource depends on, in any of these versions of the factory."""
    versions = tuple(map(join_globals, versions))

    def edges(key: Key) -> set[Key]:
        found: set[Key] = set()
        for resource in filter(None, (version.get(key) for version in versions)):
            found.update(resource.references, resource.depends_on)
            if resource.type == PIPELINES and "globalparameters" in resource.text.lower():
                found.add(GLOBALS)
        return found

    return edges


def uses(resource: Resource) -> set[Key]:
    """Returns what it refers to, and each global parameter that it reads."""
    return {*resource.references, *(key_of(GLOBAL_PARAMETERS, name) for name in used_global_parameters(resource))}


def pipelines_of(trigger: Resource) -> set[Key]:
    return {key for key in trigger.references if key.type == PIPELINES}


def upstream_of(trigger: Resource) -> set[Key]:
    return {key for key in trigger.references if key.type == TRIGGERS}


def trigger_type(resource: Resource) -> str:
    return str(dig(resource.properties, "type")).lower() if resource.type == TRIGGERS else ""


def runs_on_events(resource: Resource) -> bool:
    return trigger_type(resource) in _EVENT_TRIGGERS
