"""Puts the template, the generated resources and one environment's values together."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TypeAlias

from armdeploy.adf.endpoints import without_filled_fqdns
from armdeploy.adf.kinds import GLOBAL_PARAMETERS, TRIGGERS
from armdeploy.adf.monitoring import typed_secret_paths
from armdeploy.adf.resources import GLOBALS, Key, Resource, Resources, global_set, key_of, split_globals
from armdeploy.config.group import Group
from armdeploy.config.placeholders import placeholder_problems
from armdeploy.config.rules import is_glob, matches
from armdeploy.core.jsonvalues import Json, dig, transform
from armdeploy.core.paths import PropertyPath, overlap, replaced, value_at
from armdeploy.core.problems import Location, Problem
from armdeploy.core.similarity import did_you_mean
from armdeploy.core.yamltext import Text
from armdeploy.desired import model, once, parameters, replacements
from armdeploy.desired.global_parameters import unknown_outside_globals
from armdeploy.desired.old_names import rules_for_old_names
from armdeploy.desired.parameter_files import notes_on_edits, old_dev_values
from armdeploy.desired.partly_replaced import PartlyReplaced
from armdeploy.desired.patches import Applied, apply_patches, merge_globals
from armdeploy.desired.plain_values import follows_target, paths_to_decide, plain_values, undecided_problem
from armdeploy.desired.renaming import Renamed, apply_renames, new_label
from armdeploy.desired.smoke_tests import read_smoke_tests
from armdeploy.desired.watched_factory import misdirected_monitoring
from armdeploy.secrets.masking import Redactor
from armdeploy.secrets.values import Secret, is_asterisks, is_secure_string
from armdeploy.sources.earlier_publishes import earlier_values
from armdeploy.sources.expansion import expand, expand_as_published
from armdeploy.sources.more_templates import differing_defaults, with_more_templates
from armdeploy.sources.template import Template

_Origins: TypeAlias = dict[Key, dict[PropertyPath, model.Origin]]


def build_environment(template: Template, group: Group, redactor: Redactor) -> model.Environment:
    """Builds the desired state. Problems are collected, not raised. `redactor` learns every secret on the way."""
    return _Builder(with_more_templates(template, group.root, group.templates), group, redactor).build()


class _Builder:
    def __init__(self, template: Template, group: Group, redactor: Redactor) -> None:
        self._template, self._group, self._redactor = template, group, redactor
        self._binding = parameters.bind_parameters(template, group, redactor)
        self._expansion = expand(template, self._binding.values, group.target)
        if (
            self._binding.replaced
            and (naming := replacements.naming_parameters(self._expansion)) & self._binding.replaced.keys()
        ):
            self._binding = parameters.bind_parameters(template, group, redactor, unreplaced=naming)
            self._expansion = expand(template, self._binding.values, group.target)
        self._is_own_factory = parameters.is_own_factory(template, group)
        self._resources = dict(self._expansion.resources)
        self._rewrites: dict[Key, list[replacements.Rewrite]] = {}
        self._problems = [*self._binding.problems, *self._expansion.problems]
        self._notes = list(self._binding.notes)
        self._set_directly: defaultdict[Key, dict[PropertyPath, model.Origin]] = defaultdict(dict)
        self._replacements: list[model.Replacement] = []
        self._stale_patches: dict[int, str | None] = {}
        self._applied: list[Applied] = []

    def build(self) -> model.Environment:
        template, group, rules = self._template, self._group, self._group.rules
        published_keys = set(self._resources)
        is_whole = self._generate()
        generated = self._resources.keys() - published_keys
        renamed = self._rename()
        published = split_globals(self._resources)
        self._replace({renamed.new_keys.get(key, key) for key in generated})
        self._set_globals()
        self._patch()
        final = {
            key: with_typed_secrets(without_filled_fqdns(each.without_service_fields()))
            for key, each in self._resources.items()
        }
        evaluated = {key: each for key, each in final.items() if not rules.ignores(each)}
        resources = split_globals(final)
        ignored = {key: each for key, each in resources.items() if rules.ignores(each)}
        wanted = {key: each for key, each in resources.items() if key not in ignored}
        origins, readers = self._origins(evaluated)
        used = {*readers, *self._expansion.left_out_by}
        inherited = {name for name, places in readers.items() if all(self._is_inherited(resources, *p) for p in places)}
        self._problems += parameters.undecided(used, inherited, self._binding, template, group)
        self._problems += differing_defaults(template, sorted(used - self._binding.overrides.keys()))
        undecided = self._decide_plain_values(wanted, origins)
        self._problems += self._placeholders(used, evaluated)
        self._judge_studios_file(used)
        self._problems += self._partly_replaced(wanted, origins)
        self._problems += misdirected_monitoring(wanted, origins, group.target, template)
        self._problems += _stale_trigger_names(group, final)
        if GLOBALS not in self._expansion.resources and not group.approved:
            self._problems += unknown_outside_globals(template, group, published, final)
        stale_words = self._stale_words()
        self._problems += [replacements.stale_entry(word, group) for word in stale_words]
        if not is_whole:
            # What seems to match nothing may be meant for a resource that failed to render.
            self._problems = [problem for problem in self._problems if problem.code != "stale-override"]
            self._stale_patches, stale_words, renamed.stale = {}, [], {}
        secrets = [secret for each in evaluated.values() for secret in each.secrets.values()]
        for value in (*group.variables.secret_values, *(secret.value for secret in secrets)):
            self._redactor.learn(value)
        stale = parameters.stale_overrides(self._binding, template, group)
        absent, source = group.variables.absent_secrets, template.source
        set_once = once.set_once(self._applied, final)
        smoke_tests, faults = read_smoke_tests(group, final)
        self._problems += faults if is_whole and rules.verify else []
        desired = model.DesiredState(
            group.environment,
            group.target,
            model.Revision(
                source.description,
                source.commit,
                source.commit_time,
                source.repository,
                source.is_git_mode,
                lambda: template.digest,
            ),
            once.with_once_values(wanted, set_once, {}, time.time()),
            origins,
            model.SourceInputs(evaluated, group.digest),
            set_once=set_once,
            published_keys={new: old for old, new in renamed.new_keys.items()},
            smoke_tests=smoke_tests,
        )
        problems = list(dict.fromkeys([*stale, *group.variables.problems, *self._problems]))
        diagnostics = model.Diagnostics(
            problems=problems,
            missing_secrets=list(_missing_secrets(secrets, absent, problems)),
            notes=[*self._notes, *_unmatched_trigger_patterns(group, final)],
            published=published,
            template_is_empty=self._is_empty(),
            replacements=[] if self._is_own_factory else list(self._all_replacements()),
            parameters=self._parameter_use(used),
            undecided=undecided,
            stale_patches=self._stale_patches,
            stale_words=frozenset(stale_words),
            stale_renames=renamed.stale,
            locate=template.location_of_property,
            repairs=[replace(each, key=renamed.new_keys.get(each.key, each.key)) for each in template.repairs],
        )
        scope = model.Scope(rules, ignored, owns_globals=GLOBALS in self._expansion.resources)
        return model.Environment(desired, scope, diagnostics, group, template)

    def _is_empty(self) -> bool:
        """Whether the source itself has nothing for the factory. `templates:` must not hide that."""
        more = {each.file for each in self._template.more}
        own = (
            each for each in self._expansion.resources.values() if not each.location or each.location.file not in more
        )
        return not any(each.kind.in_factory and each.key != GLOBALS for each in own)

    def _generate(self) -> bool:
        """Adds the generated resources. Returns False if some could not be rendered."""
        if not self._group.generate:
            return True
        from armdeploy.sources.generate.render import generate_resources  # Jinja is slow to load.

        generated, problems = generate_resources(self._group)
        self._problems += problems
        for resource in generated:
            if self._resources.setdefault(resource.key, resource) is not resource:
                message = f"{resource.label} is both generated and in the published template."
                hint = "Rename one. If Studio publishes the generated files, keep `generate` out of this environment."
                self._problems.append(resource.problem("duplicate-resource", message, hint, resource.location))
        return not problems

    def _rename(self) -> Renamed:
        renamed = apply_renames(self._resources, self._group.renames, may_keep_name=self._is_own_factory)
        before, expansion, new_keys = self._resources, self._expansion, renamed.new_keys
        self._resources = renamed.resources
        pairs = [(before[old], self._resources[new]) for old, new in new_keys.items() if old in before]
        self._problems += [*renamed.problems, *rules_for_old_names(pairs, self._resources, self._group)]
        self._expansion = replace(
            expansion,
            resources={new_keys.get(key, key): each for key, each in expansion.resources.items()},
            uses={new_keys.get(key, key): each for key, each in expansion.uses.items()},
            from_parameters=frozenset(new_keys.get(key, key) for key in expansion.from_parameters),
        )
        for key, path, label in renamed.references:
            self._set_directly[key][path] = model.Origin(f"rename '{label}' in {label.location}", set_at=label.location)
        return renamed

    def _replace(self, generated: Collection[Key]) -> None:
        """Applies `replace` to what no parameter fills."""
        group = self._group
        if not group.replacer.entries:
            return
        variables = group.variables.plain_values() if generated else {}
        # Names are never replaced, so the ids of the factory and of its own monitoring must stay too.
        monitoring = (each for each in self._resources.values() if not each.kind.in_factory)
        own_ids = {each.lower() for each in (group.target.factory_id, *map(group.target.id_of, monitoring))}
        for key, resource in self._resources.items():
            # A generator may have put any variable anywhere.
            uses = self._expansion.uses.get(key, {(): frozenset(variables)})
            supplied = variables if key in generated else self._binding.values
            found = replacements.rewrites_in(resource, group, uses, supplied)
            if rewrites := [each for each in found if resource.kind.in_factory or each.old.lower() not in own_ids]:
                self._rewrites[key], self._resources[key] = rewrites, replacements.rewritten(resource, rewrites)

    def _is_set_directly(self, key: Key, path: PropertyPath) -> bool:
        direct = self._set_directly.get(key, {})
        return any(path[:length] in direct for length in range(len(path) + 1))

    def _kept_rewrites(self, key: Key) -> list[replacements.Rewrite]:
        return [each for each in self._rewrites.get(key, ()) if not self._is_set_directly(key, each.path)]

    def _stale_words(self) -> list[Text]:
        entries = self._group.replacer.entries
        if not entries:
            return []
        used = {word for key in self._rewrites for each in self._kept_rewrites(key) for word in each.words}
        for key, uses in self._expansion.uses.items():
            names = (name for path, each in uses.items() if not self._is_set_directly(key, path) for name in each)
            used.update(word for name in names for word in self._binding.replaced.get(name, ()))
        if GLOBALS not in self._expansion.resources:
            outside = replacements.outside_rewrites(self._template, self._group).values()
            used.update(word for rewrites in outside for each in rewrites for word in each.words)
        # `dev: $(env)` in common.yml is also read for dev itself.
        return [old for old, new in entries.items() if old not in used and not (self._is_own_factory and old == new)]

    def _parameter_use(self, used: Collection[str]) -> model.ParameterUse:
        binding = self._binding
        set_at = {name: words[0].location for name, words in binding.replaced.items()}
        set_at |= {name: override.location for name, override in binding.overrides.items()}
        overlooked = frozenset(parameters.overlooked(binding, self._template, self._group)) - set_at.keys()
        return model.ParameterUse(frozenset(used), set_at, overlooked, frozenset(binding.replaced))

    def _set_globals(self) -> None:
        if not self._group.global_parameters:
            return
        resource = self._resources.get(GLOBALS, global_set([]))
        merged, applied, problems = merge_globals(
            resource.properties,
            self._group.global_parameters,
            self._group.variables,
            may_add=GLOBALS not in self._resources,
        )
        self._resources[GLOBALS] = resource.with_properties(merged)
        self._problems += problems
        outside = {} if GLOBALS in self._expansion.resources else self._template.outside_global_parameters.resources
        for key, name in applied.items():
            self._set_directly[GLOBALS][key, "value"] = model.Origin(
                f"global_parameters in {name.location}", set_at=name.location
            )
            dev = outside.get(key_of(GLOBAL_PARAMETERS, key))
            old = dig(dev.properties, dev.name, "value") if dev else dig(resource.properties, key, "value")
            self._replacements.append(model.Replacement(key, old, merged[key]["value"], name.location))

    def _patch(self) -> None:
        patched = apply_patches(self._resources, self._group)
        self._resources, self._stale_patches, self._applied = patched.resources, patched.stale, patched.applied
        self._problems += patched.problems
        self._notes += patched.notes
        for each in patched.applied:
            where = each.patch.resource.location
            self._set_directly[each.key][each.path] = model.Origin(
                f"the patch in {where}{', once' if each.patch.once else ''}", set_at=where
            )
            new = value_at(self._resources[each.key].properties, each.path)
            self._replacements.append(model.Replacement(each.patch.path, each.old, new, where))

    def _origins(self, resources: Resources) -> tuple[_Origins, dict[str, list[tuple[Key, PropertyPath]]]]:
        """Returns where each value came from, and where each parameter is used. A patch replaces the one under it."""
        origins: _Origins = {}
        readers: dict[str, list[tuple[Key, PropertyPath]]] = {}
        for key in resources:
            origins[key] = dict(self._set_directly.get(key, {}))
            for path, names in self._expansion.uses.get(key, {}).items():
                if not self._is_set_directly(key, path):
                    for name in names:
                        readers.setdefault(name, []).append((key, path))
                    origins[key][path] = self._origin_of(sorted(names), resources[key].secrets.get(path))
            origins[key] |= {each.path: replacements.origin_of(each) for each in self._kept_rewrites(key)}
        for path, origin in origins.pop(GLOBALS, {}).items():
            if path:
                origins.setdefault(key_of(GLOBAL_PARAMETERS, str(path[0])), {})[path] = origin
        return origins, readers

    def _is_inherited(self, resources: Resources, key: Key, path: PropertyPath) -> bool:
        """Whether a place is a global parameter or an identity that `inherit:` names."""
        resource = resources.get(key_of(GLOBAL_PARAMETERS, str(path[0])) if key == GLOBALS and path else key)
        if resource is None or not path or not any(overlap(path, each) for each in paths_to_decide(resource)):
            return False
        return self._group.inherits(resource)

    def _decide_plain_values(self, resources: Resources, origins: _Origins) -> list[model.PlainValue]:
        """Marks the plain values that are inherited, and returns those that nobody has decided."""
        group, undecided = self._group, []
        needs_no_entry = group.approved or self._is_own_factory
        # One that the group names and fails to set has a problem already.
        named = {key_of(GLOBAL_PARAMETERS, name) for name in group.global_parameters}
        set_by_key = {
            key: {*self._set_directly.get(key, ()), *(each.path for each in self._rewrites.get(key, ()))}
            for key in (*self._set_directly, *self._rewrites)
        }
        for key, resource in resources.items():
            set_paths = set_by_key.get(resource.arm_key, ())
            for value in () if key in named else plain_values(resource, self._expansion, set_paths):
                if needs_no_entry or group.inherits(resource):
                    origins.setdefault(key, {}).setdefault(value.path, model.INHERITED)
                else:
                    undecided.append(value)
        if undecided:
            in_dev = expand_as_published(self._template)
            undecided = [each for each in undecided if not follows_target(each, self._expansion, in_dev)]
        self._problems += [undecided_problem(each, group, Location(self._template.source.file)) for each in undecided]
        return undecided

    def _placeholders(self, used: Collection[str], resources: Resources) -> Iterator[Problem]:
        """Looks at the values as they were typed, so never at one from the process's environment."""
        group = self._group
        for name, each in self._binding.overrides.items():
            if name in used:
                yield from placeholder_problems(f"The parameter '{each.name}'", each.value, each.location, each.name)
        for name, value in group.global_parameters.items():
            if not group.rules.ignores_label(label := f"{GLOBAL_PARAMETERS}/{name}"):
                yield from placeholder_problems(f"The global parameter '{name}'", value, name.location, label)
        for patch in {id(each.patch): each.patch for each in self._applied if each.key in resources}.values():
            where, subjects = patch.resource.location, (patch.resource, patch.path)
            yield from placeholder_problems(f"The patch of {patch.path}", patch.value, where, *subjects)
        for name, text in group.variables.definitions().items():
            # A generator may read any variable.
            if name in group.variables.used or (group.generate and name not in self._template.parameters):
                yield from placeholder_problems(f"The variable '{name}'", text, text.location, name)

    def _judge_studios_file(self, used: Collection[str]) -> None:
        template, group = self._template, self._group
        if group.approved or self._is_own_factory:
            return
        in_use = [each for name, each in self._binding.overrides.items() if name in used]
        earlier = earlier_values(template, group.source, group.root)
        old = list(old_dev_values(in_use, template, earlier, group.environment, group.target.factory))
        refused = {each.name for each, _ in old}
        self._notes += notes_on_edits((each for each in in_use if each.name not in refused), template)
        self._problems += [
            Problem(
                "dev-value",
                f"'{each.name}' {reason}, in a file that names the dev factory. It may be an old copy of Studio's.",
                f"Give it this environment's value, or remove it there and list it under `inherit`. If the value is "
                f"right, set it under `parameters` in {group.location}, or pass --allow 'dev-value:{each.name}'.",
                each.location,
                (str(each.name),),
            )
            for each, reason in old
        ]

    def _partly_replaced(self, wanted: Resources, origins: _Origins) -> Iterator[Problem]:
        if self._is_own_factory or not self._group.replacer.entries:
            return
        judge = PartlyReplaced(self._group, [self._binding.values[name] for name in self._binding.overrides])
        # In `wanted`, a typed SecureString can no longer be told from a secret that the group supplies.
        for key, resource in split_globals(self._resources).items():
            yield from judge.problems(resource, origins.get(key, {})) if key in wanted else ()

    def _origin_of(self, names: list[str], secret: Secret | None) -> model.Origin:
        overrides = [self._binding.overrides[name] for name in names if name in self._binding.overrides]
        words = dict.fromkeys(word for name in names for word in self._binding.replaced.get(name, ()))
        if overrides or words:
            whole = next((name for name in names if secret and self._binding.values.get(name) is secret), None)
            sources = [*(f"{each.name} in {each.location}" for each in overrides), replacements.describe(words)]
            changed = tuple(self._template.parameters[name].name for name in names if name in self._binding.replaced)
            description = ", ".join(filter(None, sources))
            return model.Origin(description, parameter=whole, replaced=bool(words), replaced_parameters=changed)
        inherited = ", ".join(self._template.parameters[name].name for name in names)
        return model.Origin(f"{inherited}, inherited from dev", decided=False)

    def _all_replacements(self) -> Iterator[model.Replacement]:
        for name, override in self._binding.overrides.items():
            published = self._template.published_value(name)
            if not self._binding.faults[name]:
                yield model.Replacement(override.name, published, self._binding.values[name], override.location)
        for name, words in self._binding.replaced.items():
            published, spelt = self._template.published_value(name), self._template.parameters[name].name
            yield model.Replacement(spelt, published, self._binding.values[name], words[0].location, by_replace=True)
        rewrites = {str(each.old): each for found in self._rewrites.values() for each in found}
        for each in rewrites.values():
            yield model.Replacement(each.words[0], each.old, each.new, each.words[0].location, by_replace=True)
        yield from self._replacements


def with_typed_secrets(resource: Resource) -> Resource:
    """Turns each SecureString that is typed into the template into a Secret, and each key in a receiver."""
    if not resource.kind.in_factory:
        body = resource.properties
        for path in typed_secret_paths(body):
            body = replaced(body, path, lambda value: Secret(resource.label, value))
        return resource.with_properties(body)

    def convert(value: Json, _: str) -> Json:
        is_typed = is_secure_string(value) and isinstance(value["value"], str) and not is_asterisks(value["value"])
        return {**value, "value": Secret(resource.label, value["value"])} if is_typed else value

    has_any = "securestring" in resource.text.lower()
    return resource.with_properties(transform(resource.properties, convert)) if has_any else resource


def _missing_secrets(
    secrets: list[Secret], absent: dict[str, list[Problem]], found: list[Problem]
) -> Iterator[Problem]:
    # A plain value that is lacking also stands in the body as a missing secret, and has its problem already.
    is_explained = any(each.code in ("unset-parameter", "wrong-type", "missing-variable") for each in found)
    for label in (each.label for each in secrets if each.missing):
        fallback = Problem("missing-variable", f"The secret '{label}' has no value.", "Set it in the environment.")
        yield from absent.get(label, [] if is_explained else [fallback])


def _unmatched(pattern: str, resources: Resources) -> list[str] | None:
    """If a pattern matches no trigger, returns the triggers' names. Otherwise returns None."""
    triggers = [each for each in resources.values() if each.type == TRIGGERS]
    if any(matches(pattern, each.name, each.folder) for each in triggers):
        return None
    return [each.name for each in triggers]


def _stale_trigger_names(group: Group, resources: Resources) -> Iterator[Problem]:
    for name in group.trigger_names:
        if not is_glob(name) and (names := _unmatched(name, resources)) is not None:
            hint = f"{did_you_mean(name, names)}Rename or remove it."
            message = f"The template has no trigger '{name}'."
            if renamed := new_label(f"{TRIGGERS}/{name}", group.renames):
                message = f"The trigger '{name}' has another name here, by `rename`."
                hint = f"Write '{renamed.partition('/')[2]}' under `triggers`."
            yield Problem("stale-override", message, hint, name.location, (f"{TRIGGERS}/{name}",))


def _unmatched_trigger_patterns(group: Group, resources: Resources) -> Iterator[str]:
    globs = [each for each in group.trigger_names if is_glob(each)]
    for section, patterns in (("triggers", globs), ("pause", group.rules.pause), ("drain", group.rules.drain)):
        for name in patterns:
            if (names := _unmatched(name, resources)) is not None:
                note = f"{name.location}: '{name}' under `{section}` matches no trigger in the template."
                yield f"{note} {did_you_mean(name, names)}".strip()
