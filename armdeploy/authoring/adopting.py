"""Works out the variable group with which a template gives a live factory as it is."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from glob import escape

from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.adf.resources import GLOBALS, Key, Resources, join_globals, key_of
from armdeploy.arm.syntax import is_bracketed
from armdeploy.arm.values import member
from armdeploy.authoring.entries import Entries, Entry, item, patch
from armdeploy.authoring.live_differences import EnvironmentWords
from armdeploy.authoring.live_parameters import HIDDEN, LiveValue, live_parameters
from armdeploy.authoring.live_patches import LivePatches
from armdeploy.authoring.scaffold import Scaffold
from armdeploy.authoring.secret_gaps import GapVariables, has_gap, secrets_behind, with_gaps, with_stripped_parts
from armdeploy.authoring.yaml_writing import global_parameter_value, parameter_value, scalar
from armdeploy.azure.factory import LiveFactory
from armdeploy.checks.registry import offline_problems
from armdeploy.config.values import type_of
from armdeploy.core.jsonvalues import ABSENT, Json, canonical, dig, strings_in
from armdeploy.core.paths import PropertyPath, value_at
from armdeploy.core.problems import some_of
from armdeploy.desired.global_parameters import global_readers
from armdeploy.desired.model import Environment
from armdeploy.desired.parameters import bind_parameters, has_usable_default, is_inherited
from armdeploy.plan.compare import compare
from armdeploy.secrets.classifier import looks_random
from armdeploy.secrets.connection_strings import parts_of
from armdeploy.secrets.masking import Redactor
from armdeploy.secrets.structure import SecureParameters
from armdeploy.secrets.values import SECRET_GAP, Secret, is_asterisks, secrets_in
from armdeploy.sources.expansion import expand
from armdeploy.sources.template import Parameter

_SAME = "These are the same in this factory as in dev."
_UNKNOWN = "The factory does not show these. Set or inherit each one; a release is refused until then."


@dataclass(frozen=True)
class Adopted:
    secrets: dict[str, str]
    """What each new variable stands for."""
    undecided: list[str]


def adopt(scaffold: Scaffold, live: LiveFactory, entries: Entries, build: Callable[[Entries], Environment]) -> Adopted:
    """Fills in `entries`. `build` gives the environment that a draft of them makes, together with common.yml."""
    return _Adoption(scaffold, live, entries, build).run()


class _Adoption:
    def __init__(
        self,
        scaffold: Scaffold,
        live: LiveFactory,
        entries: Entries,
        build: Callable[[Entries], Environment],
    ) -> None:
        self._scaffold, self._template, self._entries, self._build = scaffold, scaffold.template, entries, build
        self._factory, self._base = live, build(entries)
        dev = scaffold.expansion.resources
        self._live: Resources = {
            key: with_stripped_parts(each, dev.get(key)) for key, each in join_globals(live.resources).items()
        }
        secure = SecureParameters([*self._live.values(), *dev.values()])
        self._blanked = {key: with_gaps(each.properties, secure) for key, each in self._live.items()}
        found = live_parameters(self._template, self._base.group.target, self._live, self._blanked)
        self._values = {name: self._judged(self._template.parameters[name], each) for name, each in found.items()}
        known = [
            text for key, each in self._live.items() for text in secrets_behind(each.properties, self._blanked[key])
        ]
        known += [text for each in self._values.values() for text in secrets_behind(each.value, each.blanked)]
        whole = [scaffold.secrets.whole(each) for each in scaffold.parameters.values() if each.secure]
        self._variables = GapVariables([*whole, *self._base.group.variables.definitions()], known)
        self._own: list[tuple[str, str]] = [(self._template.published_factory or "", self._base.group.target.factory)]
        """Pairs of dev's text and this factory's."""
        self._left: list[str] = []

    def run(self) -> Adopted:
        uses = self._uses()
        unknown = [name for name in self._scaffold.parameters if name in uses and not self._set_parameter(name)]
        self._set_globals()
        built = self._build(self._entries)
        for name in unknown:
            self._decide_by_its_places(self._template.parameters[name], uses[name], built)
        built = self._build(self._entries) if unknown else built
        words = EnvironmentWords(self._base.name, self._own)
        patches = LivePatches(self._factory, self._live, self._blanked, self._variables, words)
        patches.add(built, self._entries)
        self._decide_plain_values(built, patches.places)
        left = [f"Set or inherit {some_of(self._left)}, which the factory does not show."] if self._left else []
        left += [*patches.undecided(), *self._allow_what_is_there(self._build(self._entries))]
        return Adopted(self._variables.made, left)

    def _uses(self) -> dict[str, list[tuple[Key, PropertyPath]]]:
        """Returns the places of each parameter that the group has to decide."""
        group, uses = self._base.group, dict[str, list[tuple[Key, PropertyPath]]]()
        expansion = expand(self._template, {name: each.value for name, each in self._values.items()}, group.target)
        for key, resource in expansion.resources.items():
            origins = self._base.desired.origins.get(key, {})
            for path, names in () if group.rules.ignores(resource) else expansion.uses[key].items():
                if not any(origins[path[:end]].set_at for end in range(len(path) + 1) if path[:end] in origins):
                    for name in names:
                        uses.setdefault(name, []).append((key, path))
        self._given = bind_parameters(self._template, group, Redactor()).values
        self._has_others = bool(self._live.keys() - expansion.resources.keys())
        self._left_out_by = expansion.left_out_by
        return {name: [] for name in expansion.left_out_by} | uses

    def _judged(self, parameter: Parameter, live: LiveValue) -> LiveValue:
        """Also blanks what the parameter's own type or name shows to be a secret."""
        if parameter.secure:
            parts = parts_of(live.value) if live.in_linked_service and isinstance(live.value, str) else None
            is_whole = not parts or (len(parts) < 2 and not live.value.endswith(";"))
            return LiveValue(live.value, SECRET_GAP * max(len(str(live.value)), 1)) if is_whole else live
        if isinstance(live.value, str) and not has_gap(live.blanked):
            name = parameter.name.removesuffix("_value")
            blanked = SECRET_GAP * len(live.value) if looks_random(live.value) else with_gaps({name: live.value})[name]
            return LiveValue(live.value, blanked)
        return live

    def _set_parameter(self, name: str) -> bool:
        """Sets or inherits a parameter by its live value. Returns False if that is not known."""
        parameter, published = self._template.parameters[name], self._template.published_value(name)
        live = self._values.get(name, HIDDEN if parameter.secure else None)
        if live is None:
            return False
        is_hidden = has_gap(live.blanked) and any("***" in text for text in strings_in(live.value))
        if name in self._given and _fits(self._given[name], live, is_hidden=is_hidden):
            return True
        if not is_hidden and canonical(live.value) == canonical(published, id) and self._can_inherit(parameter):
            self._inherit(parameter)
            return True
        is_whole = isinstance(live.blanked, str) and has_gap(live.blanked) and not live.blanked.strip(SECRET_GAP)
        if not is_whole and type_of(live.value) != parameter.type:
            return False
        if is_whole and parameter.secure:
            variable = self._scaffold.secrets.whole(parameter)
            text, self._variables.made[variable] = f"$({variable})", f"all of {parameter.name}"
        else:
            text = parameter_value(self._variables.fill(live.blanked, parameter.name, parameter.name), published)
        self._entries.parameters.append(Entry(f"{scalar(parameter.name)}: {text}"))
        self._note_own(published, live.blanked)
        return True

    def _can_inherit(self, parameter: Parameter) -> bool:
        default = member(parameter.declaration, "defaultValue")
        # A default that is worked out from other parameters follows them, and not dev.
        is_computed = any(is_bracketed(text) and not text.startswith("[[") for text in strings_in(default))
        is_free = parameter.name.lower() not in self._given and "/" not in parameter.name and not parameter.secure
        return is_free and not is_computed and has_usable_default(parameter, self._template)

    def _inherit(self, parameter: Parameter) -> None:
        if not is_inherited(parameter, self._template, self._base.group):
            self._entries.inherit.append(Entry(item(escape(parameter.name)), _SAME))

    def _note_own(self, dev: Json, live: Json) -> None:
        self._own += zip(strings_in(dev), strings_in(live), strict=False)

    def _decide_by_its_places(
        self, parameter: Parameter, places: list[tuple[Key, PropertyPath]], built: Environment
    ) -> None:
        """Decides a parameter whose value cannot be read off: dev's if that fits, or else a patch for each place."""
        name, evaluated = parameter.name.lower(), built.desired.inputs.evaluated
        if name in self._given:
            return None
        live = (
            join_globals(self._factory.resources)
            if any(key == GLOBALS for key, _ in places)
            else self._factory.resources
        )
        if all(key in live and key in evaluated for key, _ in places):
            fits = not any(compare(evaluated[key], live[key]).differs_at(path) for key, path in places)
            may_decide_more = name in self._left_out_by and self._has_others
            if fits and not may_decide_more and has_usable_default(parameter, self._template):
                return self._inherit(parameter)
            values = [value_at(self._blanked[key], path) if path else ABSENT for key, path in places]
            if places and not any(value is ABSENT or value is None for value in values):
                reason = "The template computes these, or they have another type here. This is what the factory has."
                for (key, path), value in zip(places, values, strict=True):
                    label = evaluated[key].label
                    filled = self._variables.fill(value, parameter.name, f"{parameter.name} in {label}")
                    texts = [patch(label, path), patch(label, path, filled, add=True)]
                    texts = texts if isinstance(path[-1], str) else [patch(label, path, filled)]
                    self._entries.patches += [Entry(text, reason) for text in texts]
                return None
        self._entries.parameters.append(self._scaffold.offer(parameter, _UNKNOWN))
        return self._left.append(parameter.name)

    def _set_globals(self) -> None:
        """Sets the global parameters that no template parameter fills, where they are not dev's."""
        base, outside = self._base, self._template.outside_global_parameters.resources
        if base.scope.owns_globals:
            uses = self._scaffold.expansion.uses.get(GLOBALS, {})
            filled = {key_of(GLOBAL_PARAMETERS, str(path[0])) for path in uses if path}
            dev = {key: each for key, each in base.desired.resources.items() if key.type == GLOBAL_PARAMETERS}
            keys = [key for key in dev if key not in filled]
        else:
            read = global_readers(base.desired.resources.values())
            dev = {
                **outside,
                **{key: each for key, each in base.desired.resources.items() if key.type == GLOBAL_PARAMETERS},
            }
            keys = [key for key in {**dev, **read} if not base.scope.rules.ignores_label(str(key))]
        for key in keys:
            live, published = self._factory.resources.get(key), dev.get(key)
            if live is None:
                self._offer_outside_global(key)
            elif (
                published is None
                or compare(published, live).differs
                or is_asterisks(dig(live.properties, live.name, "value"))
            ):
                entry, old = self._blanked[GLOBALS][live.name], published and published.properties[published.name]
                value = self._variables.fill(dig(entry, "value"), live.name, live.label)
                text = global_parameter_value(value, dig(entry, "type"), old)
                self._entries.global_parameters.append(Entry(f"{scalar(live.name)}: {text}"))
                self._note_own(dig(old, "value"), dig(entry, "value"))
            elif key not in base.desired.resources and not base.group.inherits(published, by_star=False):
                self._entries.inherit.append(Entry(item(escape(published.label)), _SAME))

    def _offer_outside_global(self, key: Key) -> None:
        for value in () if key in self._base.desired.resources else self._scaffold.plain_values:
            if value.resource.key == key and not self._base.group.inherits(value.resource, by_star=False):
                self._entries.offer_plain_value(value, _UNKNOWN)
                self._left.append(value.resource.label)

    def _decide_plain_values(self, built: Environment, patched: set[tuple[Key, PropertyPath]]) -> None:
        for value in built.diagnostics.undecided:
            live = self._factory.resources.get(value.resource.key)
            if live and not compare(value.resource, live).differs_at(value.path):
                self._entries.inherit.append(Entry(item(escape(value.resource.label)), _SAME))
            elif (value.resource.key, value.path) not in patched:
                self._entries.offer_plain_value(value, _UNKNOWN)
                self._left.append(value.resource.label)
        self._entries.inherit = list(dict.fromkeys(self._entries.inherit))

    def _allow_what_is_there(self, built: Environment) -> Iterator[str]:
        """Lifts the guards that would refuse what the factory already holds."""
        holders, own_file = [], built.group.location.file
        live = {each.label.lower(): each for each in self._factory.resources.values()}
        for problem in built.scope.rules.blocking(offline_problems(built)):
            if problem.code == "placeholder" and problem.location and problem.location.file == own_file:
                reason = "The factory holds text that looks like a placeholder. Check that it is meant."
            elif problem.code == "dev-value" and (held := live.get(problem.subjects[0].lower())):
                if problem.subjects[-1] not in held.text.lower():
                    continue
                reason = "The factory already holds one of dev's addresses here. If that is a mistake, patch it."
                holders.append(held.label)
            else:
                continue
            self._entries.allow.append(Entry(item(f"{problem.code}:{escape(problem.subjects[0])}"), reason))
        self._entries.allow = list(dict.fromkeys(self._entries.allow))
        if holders:
            yield f"The factory already uses an address of dev in {some_of(dict.fromkeys(holders))}. See `allow`."


def _fits(given: Json, live: LiveValue, *, is_hidden: bool) -> bool:
    """Whether the value that common.yml gives can be the live one."""
    if not isinstance(given, Secret):
        return not any(secrets_in(given)) and not is_hidden and canonical(given) == canonical(live.value)
    if not isinstance(live.blanked, str) or not live.blanked.strip(SECRET_GAP):
        return True
    shown = given.outline or SECRET_GAP
    if shown == SECRET_GAP:
        return has_gap(live.blanked)
    return bool(_outline(shown) == _outline(live.blanked))


def _outline(text: str) -> Json:
    single = re.sub(f"{SECRET_GAP}+", SECRET_GAP, text)
    return parts_of(single) or single
