"""Tells a renamed parameter, global parameter or trigger from one that is gone, using earlier publishes."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from armdeploy.adf.graph import pipelines_of
from armdeploy.adf.kinds import TRIGGERS
from armdeploy.adf.resources import GLOBALS, Key, Resource, Resources
from armdeploy.core.jsonvalues import Json, dig
from armdeploy.core.paths import PropertyPath
from armdeploy.core.similarity import closest
from armdeploy.core.yamltext import Text
from armdeploy.desired.model import Environment
from armdeploy.sources.earlier_publishes import earlier_publishes
from armdeploy.sources.expansion import Expansion, expand_as_published
from armdeploy.sources.template import Template, name_parts, short_name, similar_parameters

_NO_HISTORY = "no earlier publish is available to compare with"
_SIMILAR_NAME = "the names are alike"
_SAME_PROPERTY = "that fills the same property"
_SAME_VALUE = "that has the same value in dev"
_SAME_PIPELINE = "that is new and may run the same pipeline"


class Publish:
    def __init__(self, template: Template) -> None:
        self.template = template

    @property
    def resources(self) -> Resources:
        return self._expansion.resources

    def paths_of(self, parameter: str) -> set[tuple[Key, PropertyPath]]:
        return self._paths.get(parameter, set())

    @cached_property
    def _expansion(self) -> Expansion:
        return expand_as_published(self.template)

    @cached_property
    def _paths(self) -> dict[str, set[tuple[Key, PropertyPath]]]:
        properties: dict[str, set[tuple[Key, PropertyPath]]] = {}
        for key, uses in self._expansion.uses.items():
            for path, names in uses.items():
                for name in names if path else ():
                    properties.setdefault(name, set()).add((key, path))
        return properties


class History:
    def __init__(self, environment: Environment) -> None:
        self.now = Publish(environment.template)
        self._read: list[Publish] = []
        group = environment.group
        self._unread = map(Publish, earlier_publishes(environment.template, group.source, group.root))

    def latest(self, has_it: Callable[[Publish], bool]) -> Publish | None:
        """Returns the newest earlier publish that passes the test. It reads no further back than needed."""
        if found := next(filter(has_it, self._read), None):
            return found
        for publish in self._unread:
            self._read.append(publish)
            if has_it(publish):
                return publish
        return None


class Successors(NamedTuple):
    """What an old name may have become, and why."""

    names: Sequence[str]
    reason: str


class Renames:
    def __init__(self, environment: Environment) -> None:
        self._environment, self._template = environment, environment.template
        self._use, self._history = environment.diagnostics.parameters, History(environment)

    def certain_name(self, name: str) -> str | None:
        new = next((new for new, stale in self._stale_names_by_successor.items() if stale == {name.lower()}), None)
        return new and self._template.parameters[new].name

    def of_parameter(self, name: Text) -> Successors | None:
        """Returns the parameters that this one may have become, or None."""
        old, parameters = name.lower(), self._template.parameters
        typed = {new: where for new, where in self._use.set_at.items() if new not in self._use.replaced}
        unset = [new for new in parameters if new != self._template.factory_parameter and new not in typed]
        # If common.yml has the new name and prod.yml still has the old, prod's value must not be removed.
        own_files = (name.location.file, self._environment.group.location.file)
        shared = [new for new, where in typed.items() if where.file not in own_files]
        if earlier := self._last_with(old):
            evidence = self._evidence(old, earlier, [*unset, *shared])
        else:
            evidence = {
                _SIMILAR_NAME: similar_parameters(old, unset) + [new for new in shared if _is_respelt(old, new)],
                # Studio's names tell the resource and the property, and a rename changes only one of the two.
                _NO_HISTORY: [new for new in unset if not ("_properties_" in old and "_properties_" in new)],
            }
        return _strongest({why: [parameters[new].name for new in names] for why, names in evidence.items()})

    def of_global(self, name: str, undecided: Collection[str]) -> Successors | None:
        earlier = self._history.latest(lambda publish: name.lower() in _global_values(publish))
        if earlier is None:
            return _strongest({_SIMILAR_NAME: _nearest(name, undecided), _NO_HISTORY: sorted(undecided)})
        before, now = _global_values(earlier), _global_values(self._history.now)
        new = sorted(each for each in undecided if each.lower() not in before)
        same_value = [each for each in new if now.get(each.lower()) == before[name.lower()]]
        readers = _readers(name, earlier)
        same_place = [each for each in new if readers & _readers(each, self._history.now)]
        return _strongest(
            {_SAME_VALUE: same_value, "the same resource reads it": same_place, _SIMILAR_NAME: _nearest(name, new)}
        )

    def of_trigger(self, name: str, unnamed: Collection[Resource]) -> Successors | None:
        earlier = self._history.latest(lambda publish: name.lower() in _triggers(publish))
        if earlier is None:
            names = sorted(each.name for each in unnamed)
            return _strongest({_SIMILAR_NAME: _nearest(name, names), _NO_HISTORY: names})
        before = _triggers(earlier)
        new = [each for each in unnamed if each.name.lower() not in before]
        ran = pipelines_of(before[name.lower()])
        # If its pipelines are gone too, they may have been renamed with it.
        is_untraceable = not ran & self._history.now.resources.keys()
        same = [each.name for each in new if is_untraceable or ran & set(each.references)]
        return _strongest({_SAME_PIPELINE: same, _SIMILAR_NAME: _nearest(name, [each.name for each in new])})

    def _evidence(self, old: str, earlier: Publish, candidates: list[str]) -> dict[str, list[str]]:
        now, filled = self._history.now, earlier.paths_of(old)
        # A parameter that already existed is a successor only if it now fills the old one's property.
        new = [name for name in candidates if name not in earlier.template.parameters]
        properties = {(key.type, path[-1]) for key, path in filled}
        value = earlier.template.published_value(old)
        return {
            _SAME_PROPERTY: [name for name in candidates if filled & now.paths_of(name)]
            or [name for name in new if any((key.type, path[-1]) in properties for key, path in now.paths_of(name))],
            _SAME_VALUE: [name for name in new if self._template.published_value(name) == value],
            _SIMILAR_NAME: similar_parameters(old, new),
        }

    @cached_property
    def _stale_names_by_successor(self) -> dict[str, set[str]]:
        """For each new parameter, the stale names that match no other."""
        matched = defaultdict(set)
        for old in {each.name.lower() for each in self._environment.group.overrides} - self._template.parameters.keys():
            matches = [new for new in self._use.overlooked | self._use.replaced if self._is_same(old, new)]
            if len(matches) == 1:
                matched[matches[0]].add(old)
        return matched

    def _is_same(self, old: str, new: str) -> bool:
        """Whether a rename is certain. A similar name proves nothing, as another linked service may have come."""
        earlier = self._last_with(old)
        if earlier and new in earlier.template.parameters:
            return False
        if _letters(old) == _letters(new):
            return True
        if earlier is None:
            return False
        value = earlier.template.published_value(old)
        # Not a blank, a number or a word such as `daily`, which many parameters share.
        is_telling = isinstance(value, str) and re.search(r"\w[./_-]+\w", value) and not value.startswith("@")
        if not is_telling or value != self._template.published_value(new):
            return False
        properties = earlier.paths_of(old)
        return name_parts(old)[1] == name_parts(new)[1] or (
            bool(properties) and properties == self._history.now.paths_of(new)
        )

    def _last_with(self, name: str) -> Publish | None:
        return self._history.latest(lambda publish: name in publish.template.parameters)


def _strongest(evidence: Mapping[str, Sequence[str]]) -> Successors | None:
    return next((Successors(names, reason) for reason, names in evidence.items() if names), None)


def _nearest(name: str, candidates: Collection[str]) -> list[str]:
    return [match] if (match := closest(name, candidates)) else []


def _is_respelt(old: str, new: str) -> bool:
    return name_parts(new)[1] == name_parts(old)[1] and closest(name_parts(old)[0], [name_parts(new)[0]]) is not None


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", short_name(name))


def _global_values(publish: Publish) -> dict[str, Json]:
    entries = publish.resources[GLOBALS].properties if GLOBALS in publish.resources else {}
    return {name.lower(): dig(entry, "value") for name, entry in entries.items()}


def _readers(global_name: str, publish: Publish) -> set[str]:
    """Wider than `used_global_parameters`: a deactivated activity is evidence of a rename too."""
    use = re.compile(rf"globalParameters\W{{1,3}}{re.escape(global_name)}\b", re.IGNORECASE)
    return {each.label for each in publish.resources.values() if use.search(each.text)}


def _triggers(publish: Publish) -> dict[str, Resource]:
    return {each.name.lower(): each for each in publish.resources.values() if each.type == TRIGGERS}
