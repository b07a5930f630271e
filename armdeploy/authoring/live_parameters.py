"""Works out which values a template's parameters had when a live factory was deployed.

The template is expanded with a marker for each parameter. Where a marker comes out, the live body has the value.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from armdeploy.adf.resources import Key, Resource, Resources, Target
from armdeploy.authoring.secret_gaps import has_gap
from armdeploy.core.jsonvalues import Json, canonical
from armdeploy.core.paths import children
from armdeploy.secrets.classifier import is_secret_part, may_be_withheld
from armdeploy.secrets.connection_strings import parts_of
from armdeploy.secrets.values import MASK, SECRET_GAP, map_secrets
from armdeploy.sources.expansion import Expansion, expand
from armdeploy.sources.template import Template

# Valid in every kind of name, and the same after toLower().
_MARKER = re.compile(r"zq7x(\d+)x7qz")
# Each costs one expansion of the template.
_MOST_CONDITIONS = 20


@dataclass(frozen=True)
class LiveValue:
    value: Json
    """As Azure gave it, so it may hold a secret."""
    blanked: Json
    in_linked_service: bool = False

    def part(self, start: int, end: int) -> "LiveValue":
        return LiveValue(self.value[start:end], self.blanked[start:end], self.in_linked_service)

    def members(self) -> dict[Json, "LiveValue"]:
        """Returns what is inside, by its step. If all of it is one secret, nothing is."""
        pairs = zip(children(self.value).items(), children(self.blanked).values(), strict=False)
        return {step: LiveValue(value, blanked, self.in_linked_service) for (step, value), blanked in pairs}


HIDDEN = LiveValue(MASK, SECRET_GAP * len(MASK))


def live_parameters(
    template: Template, target: Target, live: Resources, blanked: Mapping[Key, Json]
) -> dict[str, LiveValue]:
    """Returns the values that the factory shows, by lower-case name. The resources are in ARM's form."""
    return _Solver(template, target, live, blanked).solve()


class _Solver:
    def __init__(self, template: Template, target: Target, live: Resources, blanked: Mapping[Key, Json]) -> None:
        self._template, self._live, self._blanked = template, live, blanked
        self._expand = partial(expand, template, target=target)
        self._names = [name for name in template.parameters if name != template.factory_parameter]
        self._markers = {name: f"zq7x{number}x7qz" for number, name in enumerate(self._names)}

    def solve(self) -> dict[str, LiveValue]:
        as_published = self._expand({})
        deciders = {
            *as_published.left_out_by,
            *(name for uses in as_published.uses.values() for name in uses.get((), ())),
        }
        found = self._conditions([name for name in self._names if name in deciders], as_published)
        # What names a resource or leaves it out comes first, as it decides which bodies there are to compare.
        if texts := [name for name in deciders if self._template.parameters[name].type == "string"]:
            found |= self._probe(texts, found)
        return found | self._probe([name for name in self._names if name not in deciders], found)

    def _conditions(self, deciders: list[str], as_published: Expansion) -> dict[str, LiveValue]:
        """Gives each true-or-false decider the value with which the template has the factory's resources."""
        chosen: dict[str, bool] = {}
        distance = len(as_published.resources.keys() ^ self._live.keys())
        switches = [name for name in deciders if self._template.parameters[name].type == "bool"]
        for name in switches[:_MOST_CONDITIONS]:
            chosen[name] = self._template.published_value(name) is True
            flipped = len(self._expand({**chosen, name: not chosen[name]}).resources.keys() ^ self._live.keys())
            if flipped < distance:
                chosen[name], distance = not chosen[name], flipped
        return {name: LiveValue(value, value) for name, value in chosen.items()}

    def _probe(self, names: list[str], known: Mapping[str, LiveValue]) -> dict[str, LiveValue]:
        values = {name: each.value for name, each in known.items()} | {name: self._markers[name] for name in names}
        resources = self._expand(values).resources
        spare = [each for key, each in self._live.items() if key not in resources]
        places: list[tuple[str, LiveValue]] = []
        for resource in resources.values():
            if _MARKER.search(resource.name):
                live = self._namesake(resource, spare)
                places += [(resource.name, LiveValue(live.name, live.name))] if live else []
            else:
                live = self._live.get(resource.key)
            if live and (resource.secrets or "zq7x" in resource.text):
                body = map_secrets(resource.properties, lambda secret: secret.value)
                places += _places(body, LiveValue(live.properties, self._blanked[live.key], live.kind.drops_secrets))
        return self._values_in(places)

    def _namesake(self, marked: Resource, spare: list[Resource]) -> Resource | None:
        """Finds the live resource for one whose name holds a parameter: the one named as in dev, or the only one."""
        same_type = [each for each in spare if each.type == marked.type]
        in_dev = _MARKER.sub(lambda found: str(self._published(found)), marked.name).lower()
        fitting = [each for each in same_type if each.key.name == in_dev]
        fitting = fitting or [each for each in same_type if _spans(marked.name, each.name) is not None]
        return fitting[0] if len(fitting) == 1 else None

    def _published(self, marker: re.Match[str]) -> Json:
        return self._template.published_value(self._names[int(marker[1])])

    def _values_in(self, places: list[tuple[str, LiveValue]]) -> dict[str, LiveValue]:
        seen: defaultdict[str, list[LiveValue]] = defaultdict(list)
        hidden: set[str] = set()
        # A place with one parameter is certain, and helps to divide the text of a place with several.
        for pattern, live in sorted(places, key=lambda place: len(set(_MARKER.findall(place[0])))):
            if _MARKER.fullmatch(pattern):
                seen[self._names[int(pattern[4:-4])]].append(live)
            elif isinstance(live.value, str):
                spans = _spans(self._narrowed(pattern, live.value, seen), live.value)
                for number, span in (spans or {}).items():
                    seen[self._names[number]].append(live.part(*span))
                if spans is None and not live.blanked.strip(SECRET_GAP):
                    hidden.update(self._names[int(number)] for number in _MARKER.findall(pattern))
        return dict.fromkeys(hidden, HIDDEN) | {name: self._best(name, values) for name, values in seen.items()}

    def _narrowed(self, pattern: str, text: str, seen: dict[str, list[LiveValue]]) -> str:
        """Fills in each parameter whose value elsewhere, or else in dev, fits. One is always left to find."""
        markers = {found[0]: found for found in _MARKER.finditer(pattern)}.values()
        for marker in sorted(markers, key=lambda found: self._names[int(found[1])] not in seen):
            name = self._names[int(marker[1])]
            likely = seen[name][0].value if name in seen else self._published(marker)
            filled = pattern.replace(marker[0], str(likely))
            spans = _spans(filled, text) if type(likely) in (str, int) and _MARKER.search(filled) else None
            if spans is not None and not self._template.parameters[name].secure:
                pattern = filled
                seen.setdefault(name, [LiveValue(likely, likely)])
        return pattern

    def _best(self, name: str, values: list[LiveValue]) -> LiveValue:
        """Chooses among a parameter's places: a secret first, then the most usual value, then one that is not dev's."""
        if self._template.parameters[name].type == "int":
            values = list(map(_as_number, values))
        votes = Counter(canonical(each.value) for each in values)
        dev = canonical(self._template.published_value(name), default=id)
        return max(values, key=lambda each: (has_gap(each.blanked), votes[text := canonical(each.value)], text != dev))


def _as_number(live: LiveValue) -> LiveValue:
    is_number = isinstance(live.blanked, str) and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", live.blanked)
    return LiveValue(int(live.blanked), int(live.blanked)) if is_number else live


def _places(marked: Json, live: LiveValue) -> Iterator[tuple[str, LiveValue]]:
    """Yields each text that holds a marker, with what the factory has in its place."""
    if isinstance(marked, str):
        if _MARKER.search(marked) and live.value is not None:
            yield from _connection_parts(marked, live) or [(marked, live)]
        return
    inside, counterparts = children(marked), live.members() if isinstance(marked, dict | list) else {}
    if isinstance(marked, list) and len(inside) == len(counterparts) and _MARKER.search(str(list(inside))):
        counterparts = dict(zip(inside, counterparts.values(), strict=True))
    for step, child in inside.items():
        if (counterpart := counterparts.get(step)) is not None:
            yield from _places(child, counterpart)
        elif live is HIDDEN or (live.in_linked_service and isinstance(step, str) and may_be_withheld(step)):
            # A Key Vault reference is never withheld, so the factory really lacks it.
            yield from () if isinstance(child, dict) and "secretName" in child else _places(child, HIDDEN)


def _connection_parts(marked: str, live: LiveValue) -> list[tuple[str, LiveValue]]:
    """Pairs a connection string part by part, since Azure moves or drops the secret ones."""
    if not (live.in_linked_service and isinstance(live.value, str) and (parts := parts_of(marked))):
        return []
    found, blanked = parts_of(live.value) or {}, parts_of(live.blanked) or {}
    if not found or not any(map(is_secret_part, parts)):
        return []
    shown = {name: LiveValue(value, value) for name, value in found.items() if blanked.get(name) == value}
    wanted = {name: value for name, value in parts.items() if name in found or is_secret_part(name)}
    return [(value, shown.get(name, HIDDEN)) for name, value in wanted.items() if _MARKER.search(value)]


def _spans(pattern: str, text: str) -> dict[int, tuple[int, int]] | None:
    """Returns where each marker's value stands in the text, or None if the text does not fit the pattern."""
    first, *rest = _MARKER.split(pattern)
    numbers, literals = list(map(int, rest[::2])), rest[1::2]
    # With one unknown, its length follows from the rest, however often it is repeated.
    length = (len(text) - len(first) - sum(map(len, literals))) // len(numbers) if len(set(numbers)) == 1 else None
    spans: dict[int, tuple[int, int]] = {}
    position, rebuilt = len(first), first
    for index, (number, literal) in enumerate(zip(numbers, literals, strict=True), 1):
        if length is not None:
            end = position + length
        else:
            end = len(text) - len(literal) if index == len(numbers) else text.find(literal, position)
        if end < position:
            return None
        start, stop = spans.setdefault(number, (position, end))
        position, rebuilt = end + len(literal), rebuilt + text[start:stop] + literal
    return spans if rebuilt == text else None
