"""Puts the template, the generated resources and one environment's values together."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import TypeAlias

from armdeploy.adf.endpoints import without_filled_fqdns
from armdeploy.adf.kinds import GLOBAL_PARAMETERS, TRIGGERS
from armdeploy.adf.resources import GLOBALS, Key, Resource, Resources, global_set, key_of, split_globals
from armdeploy.config.group import Group
from armdeploy.config.placeholders import placeholder_problems
from armdeploy.config.rules import is_glob, matches
from armdeploy.core.jsonvalues import Json, dig, transform
from armdeploy.core.paths import PropertyPath, overlap, value_at
from armdeploy.core.problems import Location, Problem
from armdeploy.core.similarity import did_you_mean
from armdeploy.desired import model, parameters
from armdeploy.desired.patches import Applied, apply_patches, merge_globals
from armdeploy.desired.plain_values import follows_target, paths_to_decide, plain_values, undecided_problem
from armdeploy.secrets.masking import Redactor
from armdeploy.secrets.values import Secret, is_asterisks, is_secure_string
from armdeploy.sources.expansion import expand, expand_as_published
from armdeploy.sources.template import Template

_Origins: TypeAlias = dict[Key, dict[PropertyPath, model.Origin]]


def build_environment(template: Template, group: Group, redactor: Redactor) -> model.Environment:
    """Builds the desired state. Problems are collected, not raised. `redactor` learns every secret on the way."""
    return _Builder(template, group, redactor).build()


class _Builder:
    def __init__(self, template: Template, group: Group, redactor: Redactor) -> None:
        self._template, self._group, self._redactor = template, group, redactor
        self._binding = parameters.bind_parameters(template, group, redactor)
        self._expansion = expand(template, self._binding.values, group.target)
        self._resources = dict(self._expansion.resources)
        self._problems = [*self._binding.problems, *self._expansion.problems]
        self._set_directly: defaultdict[Key, dict[PropertyPath, model.Origin]] = defaultdict(dict)
        self._replacements: list[model.Replacement] = []
        self._stale_patches: dict[int, str | None] = {}
        self._applied: list[Applied] = []

    def build(self) -> model.Environment:
        template, group, rules = self._template, self._group, self._group.rules
        is_whole = self._generate()
        published = split_globals(self._resources)
        self._set_globals()
        self._patch()
        final = {
            key: _with_secrets(without_filled_fqdns(each.without_service_fields()))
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
        undecided = self._decide_plain_values(wanted, origins)
        self._problems += self._placeholders(used, evaluated)
        self._problems += _stale_trigger_names(group, final)
        if not is_whole:
            # What seems to match nothing may be meant for a resource that failed to render.
            self._problems = [problem for problem in self._problems if problem.code != "stale-override"]
            self._stale_patches = {}
        secrets = [secret for each in evaluated.values() for secret in each.secrets.values()]
        for value in (*group.variables.secret_values, *(secret.value for secret in secrets)):
            self._redactor.learn(value)
        stale = parameters.stale_overrides(self._binding, template, group)
        absent, source = group.variables.absent_secrets, template.source
        desired = model.DesiredState(
            group.environment,
            group.target,
            model.Revision(
                source.description, source.commit, source.commit_time, source.repository, source.is_git_mode
            ),
            wanted,
            origins,
            model.SourceInputs(evaluated, template.digest, group.digest),
        )
        problems = list(dict.fromkeys([*stale, *group.variables.problems, *self._problems]))
        diagnostics = model.Diagnostics(
            problems=problems,
            missing_secrets=list(_missing_secrets(secrets, absent, problems)),
            notes=[*self._binding.notes, *_unmatched_trigger_patterns(group, final)],
            published=published,
            template_is_empty=not self._expansion.resources.keys() - {GLOBALS},
            replacements=[] if parameters.is_own_factory(template, group) else list(self._all_replacements()),
            parameters=model.ParameterUse(
                frozenset(used),
                {name: override.location for name, override in self._binding.overrides.items()},
                frozenset(parameters.overlooked(self._binding, template, group)),
            ),
            undecided=undecided,
            stale_patches=self._stale_patches,
        )
        scope = model.Scope(rules, ignored, owns_globals=GLOBALS in self._expansion.resources)
        return model.Environment(desired, scope, diagnostics, group, template)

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
        patched = apply_patches(self._resources, self._group.patches, self._group.variables)
        self._resources, self._stale_patches, self._applied = patched.resources, patched.stale, patched.applied
        self._problems += patched.problems
        for each in patched.applied:
            where = each.patch.resource.location
            self._set_directly[each.key][each.path] = model.Origin(f"the patch in {where}", set_at=where)
            new = value_at(self._resources[each.key].properties, each.path)
            self._replacements.append(model.Replacement(each.patch.path, each.old, new, where))

    def _origins(self, resources: Resources) -> tuple[_Origins, dict[str, list[tuple[Key, PropertyPath]]]]:
        """Returns where each value came from, and where each parameter is used. A patch replaces the one under it."""
        origins: _Origins = {}
        readers: dict[str, list[tuple[Key, PropertyPath]]] = {}
        for key in resources:
            direct = self._set_directly.get(key, {})
            origins[key] = dict(direct)
            for path, names in self._expansion.uses.get(key, {}).items():
                if not any(path[:length] in direct for length in range(len(path) + 1)):
                    for name in names:
                        readers.setdefault(name, []).append((key, path))
                    origins[key][path] = self._origin_of(sorted(names), resources[key].secrets.get(path))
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
        needs_no_entry = group.approved or parameters.is_own_factory(self._template, group)
        # One that the group names and fails to set has a problem already.
        named = {key_of(GLOBAL_PARAMETERS, name) for name in group.global_parameters}
        for key, resource in resources.items():
            set_paths = self._set_directly.get(resource.arm_key, {})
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

    def _origin_of(self, names: list[str], secret: Secret | None) -> model.Origin:
        overrides = [self._binding.overrides[name] for name in names if name in self._binding.overrides]
        if overrides:
            whole = next((name for name in names if secret and self._binding.values.get(name) is secret), None)
            return model.Origin(", ".join(f"{each.name} in {each.location}" for each in overrides), parameter=whole)
        inherited = ", ".join(self._template.parameters[name].name for name in names)
        return model.Origin(f"{inherited}, inherited from dev", decided=False)

    def _all_replacements(self) -> Iterator[model.Replacement]:
        for name, override in self._binding.overrides.items():
            published = self._template.published_value(name)
            if not self._binding.faults[name]:
                yield model.Replacement(override.name, published, self._binding.values[name], override.location)
        yield from self._replacements


def _with_secrets(resource: Resource) -> Resource:
    """Turns each SecureString that is typed into the template into a Secret."""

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
            yield Problem("stale-override", message, hint, name.location, (f"{TRIGGERS}/{name}",))


def _unmatched_trigger_patterns(group: Group, resources: Resources) -> Iterator[str]:
    for section, patterns in (("triggers", filter(is_glob, group.trigger_names)), ("pause", group.rules.pause)):
        for name in patterns:
            if (names := _unmatched(name, resources)) is not None:
                note = f"{name.location}: '{name}' under `{section}` matches no trigger in the template."
                yield f"{note} {did_you_mean(name, names)}".strip()
