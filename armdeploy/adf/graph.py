"""The graph of references: what a resource needs, what uses it, and in which order to handle them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias

from armdeploy.adf.activities import without_inactive
from armdeploy.adf.kinds import PIPELINES, TRIGGERS
from armdeploy.adf.resources import DEFAULT_RUNTIME, GLOBALS, Key, Resource, Resources, join_globals
from armdeploy.core.jsonvalues import dig
from armdeploy.core.problems import Problem

Edges: TypeAlias = Callable[[Key], Iterable[Key]]
Graph: TypeAlias = dict[Key, list[Key]]

_EVENT_TRIGGERS = ("blobeventstrigger", "customeventstrigger")


def reach(starts: Iterable[Key], edges: Edges) -> set[Key]:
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


def pipelines_of(trigger: Resource) -> set[Key]:
    return {key for key in trigger.references if key.type == PIPELINES}


def upstream_of(trigger: Resource) -> set[Key]:
    return {key for key in trigger.references if key.type == TRIGGERS}


def trigger_type(resource: Resource) -> str:
    return str(dig(resource.properties, "type")).lower() if resource.type == TRIGGERS else ""


def runs_on_events(resource: Resource) -> bool:
    return trigger_type(resource) in _EVENT_TRIGGERS


def dangling_references(resources: Iterable[Resource], exists: Callable[[Key], bool], hint: str) -> Iterator[Problem]:
    for resource in resources:
        missing = {key for key in resource.references if key != DEFAULT_RUNTIME and not exists(key)}
        active = resource.with_properties(without_inactive(resource.properties)).references if missing else {}
        for key, name in active.items():
            if key in missing:
                message = f"{resource.label} refers to {key.type}/{name}, which does not exist."
                yield resource.problem("missing-reference", message, hint, resource.location)
