"""Works out the variable group with which a template gives a live factory as it is."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from glob import escape

from armdeploy.adf.kinds import GLOBAL_PARAMETERS, TRIGGERS
from armdeploy.adf.resources import GLOBALS, Key, Resources, join_globals, key_of
from armdeploy.arm.syntax import is_bracketed
from armdeploy.arm.values import member
from armdeploy.authoring.entries import Entries, Entry, item, patch
from armdeploy.authoring.live_differences import EnvironmentWords, differences
from armdeploy.authoring.live_parameters import HIDDEN, LiveValue, live_parameters
from armdeploy.authoring.live_patches import LivePatches
from armdeploy.authoring.live_renames import live_renames
from armdeploy.authoring.replace_words import ValuePair, choose_replace_words
from armdeploy.authoring.scaffold import Scaffold
from armdeploy.authoring.secret_gaps import (
    has_gap,
    is_free_of_secrets,
    reads_its_secret,
    secrets_behind,
    with_gaps,
    with_named_gaps,
    with_stripped_parts,
)
from armdeploy.authoring.secret_variables import GapVariables
from armdeploy.authoring.yaml_writing import global_parameter_value, parameter_value, scalar, with_macros_escaped
from armdeploy.azure.factory import LiveFactory
from armdeploy.checks.registry import offline_problems
from armdeploy.checks.validation.scopes import new_factory
from armdeploy.config.values import type_of
from armdeploy.core.jsonvalues import ABSENT, Json, canonical, dig, strings_in
from armdeploy.core.paths import PropertyPath, value_at
from armdeploy.core.problems import some_of
from armdeploy.desired.global_parameters import global_readers
from armdeploy.desired.model import Environment
from armdeploy.desired.once import with_live_values
from armdeploy.desired.parameters import bind_parameters, has_usable_default, is_inherited
from armdeploy.desired.renaming import apply_renames, new_label
from armdeploy.plan.compare import compare
from armdeploy.secrets.computed import is_computed
from armdeploy.secrets.connection_strings import parts_of
from armdeploy.secrets.masking import Redactor
from armdeploy.secrets.structure import SecureParameters
from armdeploy.secrets.values import SECRET_GAP, Secret, is_asterisks, secrets_in
from armdeploy.sources.expansion import expand
from armdeploy.sources.template import Parameter

_SAME = "These are the same in this factory as in dev."
_UNKNOWN = "The factory does not show these. Set or inherit each one; a release is refused until then."
_COVERED = "The factory does not show these. They are inherited, so a release sends dev's value unless you set them."
_EXPRESSION = (
    "Dev has an expression in these, and Azure hides what this factory has. Inherit each one, unless the factory\n"
    "has a fixed secret there."
)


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
        self._set_rename()
        renames = self._base.group.renames
        renamed = apply_renames(scaffold.expansion.resources, renames, may_keep_name=True)
        dev, new_keys = renamed.resources, renamed.new_keys
        self._live: Resources = {
            key: with_stripped_parts(each, dev.get(key)) for key, each in join_globals(live.resources).items()
        }
        secure = SecureParameters([*self._live.values(), *dev.values()])
        self._blanked = {key: with_gaps(each.properties, secure) for key, each in self._live.items()}
        for name, entry in self._blanked.get(GLOBALS, {}).items():
            if isinstance(entry, dict) and "value" in entry:
                entry["value"] = with_named_gaps(name, entry["value"])
        target = self._base.group.target
        # The template knows its resources by dev's names.
        found = live_parameters(
            self._template,
            target,
            {**self._live, **{old: self._live[new] for old, new in new_keys.items() if new in self._live}},
            {**self._blanked, **{old: self._blanked[new] for old, new in new_keys.items() if new in self._live}},
        )
        self._values = {name: self._judged(self._template.parameters[name], each) for name, each in found.items()}
        known = [
            text for key, each in self._live.items() for text in secrets_behind(each.properties, self._blanked[key])
        ]
        known += [text for each in self._values.values() for text in secrets_behind(each.value, each.blanked)]
        whole = [scaffold.secrets.whole(each) for each in scaffold.parameters.values() if each.secure]
        self._variables = GapVariables([*whole, *self._base.group.variables.definitions()], known)
        self._left: list[str] = []
        self._covered: list[str] = []
        self._computed_in_dev: list[str] = []
        expansion = expand(self._template, {name: each.value for name, each in self._values.items()}, target)
        renamed = apply_renames(expansion.resources, renames, may_keep_name=True)
        uses = {renamed.new_keys.get(key, key): each for key, each in expansion.uses.items()}
        self._expansion = replace(expansion, resources=renamed.resources, uses=uses)

    def run(self) -> Adopted:
        entries, uses = self._entries, self._uses()
        own = self._own_values(uses)
        words = choose_replace_words([*own, *self._typed_texts()], list(self._unknown_values(uses)))
        self._set_replace({old: new for old, new in words.items() if old not in self._shared_words})
        given = self._given()
        unknown = [name for name in self._scaffold.parameters if name in uses and not self._set_parameter(name, given)]
        self._set_globals()
        built = self._build(entries)
        for name in (each for each in unknown if each not in given):
            self._decide_by_its_places(self._template.parameters[name], uses[name], built)
        built = with_live_values(self._build(entries), self._factory.resources, self._factory.time)
        factories = ValuePair(self._template.published_factory, built.group.target.factory)
        known_words = EnvironmentWords(built.name, [*own, factories])
        patches = LivePatches(self._factory, self._live, self._blanked, self._variables, known_words)
        patches.add(built, entries)
        self._decide_plain_values(built, patches.places)
        stale = {
            _replace_entry(word, words[word]) for word in self._build(entries).diagnostics.stale_words if word in words
        }
        entries.replace = [each for each in entries.replace if each not in stale]
        left = [f"Set or inherit {some_of(self._left)}, which the factory does not show."] if self._left else []
        if self._covered:
            left.append(f"The factory does not show {some_of(self._covered)}. A release would send dev's value.")
        if self._computed_in_dev:
            left.append(
                f"Dev has an expression in {some_of(self._computed_in_dev)}, where the factory hides a secret. "
                "If the factory has that expression too, write it in place of the variable."
            )
        if entries.rename:
            left.append("`rename` keeps this factory's own names. Check that none hides a rename in dev.")
        left += [
            *patches.undecided(),
            *self._keep_trigger_states(built),
            *self._allow_what_is_there(self._build(entries)),
        ]
        return Adopted(self._variables.made, left)

    def _set_rename(self) -> None:
        group, entries = self._base.group, self._entries
        factories = ValuePair(self._template.published_factory, group.target.factory)
        words = EnvironmentWords(self._base.name, [factories])
        for label, live in live_renames(self._scaffold.expansion, self._factory.resources, words).items():
            if not new_label(label, group.renames) and live.kind.accepts_name(live.name):
                old, new = (scalar(with_macros_escaped(text)) for text in (label, live.name))
                entries.rename.append(
                    Entry(f"{old}: {new}", "Where dev refers to the first, this factory has the second.")
                )
                if group.rules.ignores_label(label) and not group.rules.ignores(live):
                    entries.ignore.append(Entry(item(escape(live.label)), "Ignored under dev's name too."))
        self._base = self._build(entries)

    def _keep_trigger_states(self, built: Environment) -> Iterator[str]:
        """Writes the live state where common.yml would change it, and tells of the new triggers that start."""
        rules, entries = built.scope.rules, self._entries
        will_run = new_factory(built.desired.resources, rules, None).will_run
        kept, offers, starting = [], [], []
        for trigger in (each for each in built.desired.resources.values() if each.type == TRIGGERS):
            live, name = self._factory.resources.get(trigger.key), scalar(with_macros_escaped(escape(trigger.name)))
            if live is None and will_run(trigger):
                reason = "Only dev has these, and a release starts them. Remove the # from what must not run here."
                offers.append(Entry(f"{name}: stopped", reason, is_offer=True))
                starting.append(trigger.label)
            elif live and rules.state_for(trigger) and will_run(trigger) != live.running:
                reason = "Their state in this factory, which `triggers` in common.yml would change."
                entries.triggers.append(Entry(f"{name}: {'started' if live.running else 'stopped'}", reason))
                kept.append(trigger.label)
        entries.triggers += offers
        if kept:
            yield f"`triggers` keeps the state of {some_of(kept)}, which common.yml would change."
        if starting:
            yield f"A release starts {some_of(starting)}, which only dev has. See `triggers`."

    def _uses(self) -> dict[str, list[tuple[Key, PropertyPath]]]:
        """Returns the places of each parameter that the group has to decide. A patch in common.yml decides a place."""
        uses: dict[str, list[tuple[Key, PropertyPath]]] = {name: [] for name in self._expansion.left_out_by}
        for key, resource in self._expansion.resources.items():
            origins = self._base.desired.origins.get(key, {})
            patched = {path for path, origin in origins.items() if origin.set_at and not origin.replaced}
            for path, names in () if self._base.scope.rules.ignores(resource) else self._expansion.uses[key].items():
                for name in names if patched.isdisjoint(path[:end] for end in range(len(path) + 1)) else ():
                    uses.setdefault(name, []).append((key, path))
        return uses

    def _own_values(self, uses: Collection[str]) -> list[ValuePair]:
        """Pairs dev's value with the factory's, for the parameters and global parameters that hold no secret."""
        pairs = [
            ValuePair(self._template.published_value(n), each.blanked) for n, each in self._values.items() if n in uses
        ]
        pairs += [
            ValuePair(each.value, value_at(self._blanked.get(GLOBALS), each.path))
            for each in self._base.diagnostics.undecided
            if each.resource.type == GLOBAL_PARAMETERS
        ]
        return list(filter(self._is_usable, pairs))

    def _typed_texts(self) -> Iterator[ValuePair]:
        """Pairs the texts that differ where the template has no parameter."""
        for key, resource in self._base.desired.resources.items():
            if key.type != GLOBAL_PARAMETERS and (live := self._factory.resources.get(key)):
                comparison, origins = compare(resource, live), self._base.desired.origins.get(key, {})
                for each in differences(comparison.new, comparison.old) if comparison.differs else ():
                    pair = ValuePair(each.dev, value_at(self._blanked[key], each.live_path), each.path)
                    if isinstance(each.dev, str) and each.path not in origins and self._is_usable(pair):
                        yield pair

    def _is_usable(self, pair: ValuePair) -> bool:
        is_pair = ABSENT not in (pair.dev, pair.live) and pair.dev != pair.live
        return is_pair and not has_gap([self._variables.blank_known(pair.live), with_gaps(pair.dev)])

    def _unknown_values(self, uses: Collection[str]) -> Iterator[Json]:
        yield from (self._template.published_value(name) for name in uses if name not in self._values)
        yield from (
            each.value for each in self._scaffold.plain_values if each.resource.key not in self._factory.resources
        )

    @property
    def _shared_words(self) -> set[str]:
        return {word.lower() for word in self._base.group.replacer.entries}

    def _set_replace(self, words: dict[str, str]) -> None:
        self._entries.replace = [_replace_entry(*each) for each in words.items()]
        self._base = self._build(self._entries)

    def _given(self) -> dict[str, Json]:
        """Returns the values that parameters already get, from common.yml or from `replace`."""
        values = bind_parameters(self._template, self._base.group, Redactor()).values
        return {name: value for name, value in values.items() if name in self._base.diagnostics.parameters.set_at}

    def _judged(self, parameter: Parameter, live: LiveValue) -> LiveValue:
        """Also blanks what the parameter's own type or name shows to be a secret."""
        if parameter.secure and is_computed(live.value):
            return live
        if parameter.secure:
            parts = parts_of(live.value) if live.in_linked_service and isinstance(live.value, str) else None
            is_whole = not parts or (len(parts) < 2 and not live.value.endswith(";"))
            return LiveValue(live.value, SECRET_GAP * max(len(str(live.value)), 1)) if is_whole else live
        if isinstance(live.value, str) and has_gap(live.blanked):
            return live
        return LiveValue(live.value, with_named_gaps(parameter.name, live.blanked))

    def _set_parameter(self, name: str, given: dict[str, Json]) -> bool:
        """Sets or inherits a parameter by its live value. Returns False if that is not known."""
        parameter, published = self._template.parameters[name], self._template.published_value(name)
        live = self._values.get(name, HIDDEN if parameter.secure else None)
        if live is None:
            return False
        is_hidden = has_gap(live.blanked) and any("***" in text for text in strings_in(live.value))
        if name in given and _fits(given[name], live, is_hidden=is_hidden):
            return True
        if not is_hidden and _is_devs(live, published) and self._can_inherit(parameter):
            self._inherit(parameter)
            return True
        is_whole = isinstance(live.blanked, str) and has_gap(live.blanked) and not live.blanked.strip(SECRET_GAP)
        if not is_whole and type_of(live.value) != parameter.type:
            return False
        if is_hidden and is_whole and is_computed(published) and self._can_inherit(parameter):
            # A variable would put one fixed secret in place of what each caller passes.
            self._entries.parameters.append(self._scaffold.offer(parameter, _EXPRESSION))
            is_covered = is_inherited(parameter, self._template, self._base.group)
            (self._covered if is_covered else self._left).append(parameter.name)
            return True
        if is_hidden and reads_its_secret(published):
            self._computed_in_dev.append(parameter.name)
        if is_whole and parameter.secure:
            variable = self._scaffold.secrets.whole(parameter)
            text, self._variables.made[variable] = f"$({variable})", f"all of {parameter.name}"
        else:
            text = parameter_value(self._variables.fill(live.blanked, parameter.name, parameter.name), published)
        self._entries.parameters.append(Entry(f"{scalar(parameter.name)}: {text}"))
        return True

    def _can_inherit(self, parameter: Parameter) -> bool:
        default = member(parameter.declaration, "defaultValue")
        # A default that is worked out from other parameters follows them, and not dev.
        is_derived = any(is_bracketed(text) and not text.startswith("[[") for text in strings_in(default))
        name, use = parameter.name.lower(), self._base.diagnostics.parameters
        is_free = (name not in use.set_at or name in use.replaced) and "/" not in name
        # Else dev's next password would be released to this factory.
        is_safe = not parameter.secure or is_free_of_secrets(self._template.published_value(name))
        return is_free and is_safe and not is_derived and has_usable_default(parameter, self._template)

    def _inherit(self, parameter: Parameter) -> None:
        # Only its exact name keeps `replace` away from it.
        is_replaced = parameter.name.lower() in self._base.diagnostics.parameters.replaced
        if is_replaced or not is_inherited(parameter, self._template, self._base.group):
            self._entries.inherit.append(Entry(item(parameter.name), _SAME))

    def _decide_by_its_places(
        self, parameter: Parameter, places: list[tuple[Key, PropertyPath]], built: Environment
    ) -> None:
        """Decides a parameter whose value cannot be read off: dev's if that fits, or else a patch for each place."""
        name, evaluated = parameter.name.lower(), built.desired.inputs.evaluated
        live = (
            join_globals(self._factory.resources)
            if any(key == GLOBALS for key, _ in places)
            else self._factory.resources
        )
        if all(key in live and key in evaluated for key, _ in places):
            fits = not any(compare(evaluated[key], live[key]).differs_at(path) for key, path in places)
            may_decide_more = name in self._expansion.left_out_by and self._live.keys() - evaluated.keys()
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
        is_covered = is_inherited(parameter, self._template, built.group) and has_usable_default(
            parameter, self._template
        )
        self._entries.parameters.append(self._scaffold.offer(parameter, _COVERED if is_covered else _UNKNOWN))
        return (self._covered if is_covered else self._left).append(parameter.name)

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
            elif key not in base.desired.resources and not base.group.inherits(published, by_star=False):
                self._entries.inherit.append(Entry(item(published.label), _SAME))

    def _offer_outside_global(self, key: Key) -> None:
        for value in () if key in self._base.desired.resources else self._scaffold.plain_values:
            if value.resource.key == key and not self._base.group.inherits(value.resource, by_star=False):
                self._entries.offer_plain_value(value, _UNKNOWN, self._scaffold.secrets)
                self._left.append(value.resource.label)

    def _decide_plain_values(self, built: Environment, patched: set[tuple[Key, PropertyPath]]) -> None:
        for value in built.diagnostics.undecided:
            live = self._factory.resources.get(value.resource.key)
            if live and not compare(value.resource, live).differs_at(value.path):
                self._entries.inherit.append(Entry(item(value.resource.label), _SAME))
            elif (value.resource.key, value.path) not in patched:
                self._entries.offer_plain_value(value, _UNKNOWN, self._scaffold.secrets)
                self._left.append(value.resource.label)
        self._entries.inherit = list(dict.fromkeys(self._entries.inherit))

    def _allow_what_is_there(self, built: Environment) -> Iterator[str]:
        """Lifts the guards that would refuse what the factory already holds."""
        holders, own_file, stale_words = [], built.group.location.file, built.diagnostics.stale_words
        live = {each.label.lower(): each for each in self._factory.resources.values()}
        for problem in built.scope.rules.blocking(offline_problems(built)):
            if problem.code == "placeholder" and problem.location and problem.location.file == own_file:
                reason = "The factory holds text that looks like a placeholder. Check that it is meant."
            elif problem.code == "stale-override" and problem.subjects and problem.subjects[0] in stale_words:
                reason = "This factory has other values wherever this word from common.yml would apply."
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


def _replace_entry(old: str, new: str) -> Entry:
    reason = "Dev's word and this factory's, in parameters, global parameters, host names and resource ids."
    return Entry(f"{scalar(old)}: {scalar(new)}", reason)


def _is_devs(live: LiveValue, published: Json) -> bool:
    """Whether the factory has dev's value. Azure may respell a connection string."""
    if live.in_linked_service and isinstance(live.value, str) and isinstance(published, str):
        return (parts_of(live.value) or live.value) == (parts_of(published) or published)
    return canonical(live.value) == canonical(published, id)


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
