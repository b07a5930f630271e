"""Puts the template, the generated resources and one environment's values together."""

from collections import defaultdict
from collections.abc import Iterator

from armdeploy.adf.endpoints import without_filled_fqdns
from armdeploy.adf.kinds import GLOBAL_PARAMETERS, TRIGGERS
from armdeploy.adf.resources import GLOBALS, Key, Resource, Resources, global_set, key_of, split_globals
from armdeploy.config.group import Group
from armdeploy.config.rules import is_glob, matches
from armdeploy.core.jsonvalues import Json, dig, transform
from armdeploy.core.paths import PropertyPath, value_at
from armdeploy.core.problems import Problem
from armdeploy.core.similarity import did_you_mean
from armdeploy.desired import model, parameters
from armdeploy.desired.patches import apply_patches, merge_globals
from armdeploy.secrets.masking import Redactor
from armdeploy.secrets.values import Secret, is_asterisks, is_secure_string
from armdeploy.sources.expansion import expand
from armdeploy.sources.template import Template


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
        origins, used = self._origins(evaluated)
        self._problems += parameters.undecided(used, self._binding, template, group)
        self._problems += _stale_trigger_names(group, final)
        if not is_whole:
            # What seems to match nothing may be meant for a resource that failed to render.
            self._problems = [problem for problem in self._problems if problem.code != "stale-override"]
            self._stale_patches = {}
        secrets = [secret for each in evaluated.values() for secret in each.secrets.values()]
        for value in (*group.variables.secret_values, *(secret.value for secret in secrets)):
            self._redactor.learn(value)
        stale = parameters.stale_overrides(self._binding, template, group)
        absent, source, resources = group.variables.absent_secrets, template.source, split_globals(final)
        ignored = {key: each for key, each in resources.items() if rules.ignores(each)}
        desired = model.DesiredState(
            group.environment,
            group.target,
            model.Revision(source.description, source.commit, source.commit_time, source.repository),
            {key: each for key, each in resources.items() if key not in ignored},
            origins,
            model.SourceInputs(evaluated, template.digest, group.digest),
        )
        diagnostics = model.Diagnostics(
            problems=list(dict.fromkeys([*stale, *group.variables.problems, *self._problems])),
            missing_secrets=[
                problem for each in secrets if each.missing for problem in _missing_secret_problems(each, absent)
            ],
            notes=[*self._binding.notes, *_unmatched_pauses(group, final)],
            published=published,
            template_is_empty=not self._expansion.resources.keys() - {GLOBALS},
            replacements=[] if parameters.is_own_factory(template, group) else list(self._all_replacements()),
            parameters=model.ParameterUse(
                frozenset(used),
                {name: override.location for name, override in self._binding.overrides.items()},
                frozenset(parameters.overlooked(self._binding, template, group)),
            ),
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
        for key, name in applied.items():
            self._set_directly[GLOBALS][key, "value"] = model.Origin(
                f"global_parameters in {name.location}", set_at=name.location
            )
            old = dig(resource.properties, key, "value")
            self._replacements.append(model.Replacement(key, old, merged[key]["value"], name.location))

    def _patch(self) -> None:
        patched = apply_patches(self._resources, self._group.patches, self._group.variables)
        self._resources, self._stale_patches = patched.resources, patched.stale
        self._problems += patched.problems
        for each in patched.applied:
            where = each.patch.resource.location
            self._set_directly[each.key][each.path] = model.Origin(f"the patch in {where}", set_at=where)
            new = value_at(self._resources[each.key].properties, each.path)
            self._replacements.append(model.Replacement(each.patch.path, each.old, new, where))

    def _origins(self, resources: Resources) -> tuple[dict[Key, dict[PropertyPath, model.Origin]], set[str]]:
        """Returns where each value came from, and the parameters in use. A patch replaces the parameter under it."""
        origins: dict[Key, dict[PropertyPath, model.Origin]] = {}
        used = set(self._expansion.left_out_by)
        for key in resources:
            direct = self._set_directly.get(key, {})
            origins[key] = dict(direct)
            for path, names in self._expansion.uses.get(key, {}).items():
                if not any(path[:length] in direct for length in range(len(path) + 1)):
                    used |= names
                    origins[key][path] = self._origin_of(sorted(names), resources[key].secrets.get(path))
        for path, origin in origins.pop(GLOBALS, {}).items():
            if path:
                origins.setdefault(key_of(GLOBAL_PARAMETERS, str(path[0])), {})[path] = origin
        return origins, used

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


def _missing_secret_problems(secret: Secret, absent: dict[str, list[Problem]]) -> list[Problem]:
    fallback = Problem("missing-variable", f"The secret '{secret.label}' has no value.", "Set it in the environment.")
    return absent.get(secret.label, [fallback])


def _unmatched(pattern: str, resources: Resources) -> list[str] | None:
    """If an exact name matches no trigger, returns the triggers' names. Otherwise returns None."""
    triggers = [each for each in resources.values() if each.type == TRIGGERS]
    if is_glob(pattern) or any(matches(pattern, each.name, each.folder) for each in triggers):
        return None
    return [each.name for each in triggers]


def _stale_trigger_names(group: Group, resources: Resources) -> Iterator[Problem]:
    for name in group.trigger_names:
        if (names := _unmatched(name, resources)) is not None:
            hint = f"{did_you_mean(name, names)}Rename or remove it."
            message = f"The template has no trigger '{name}'."
            yield Problem("stale-override", message, hint, name.location, (f"{TRIGGERS}/{name}",))


def _unmatched_pauses(group: Group, resources: Resources) -> Iterator[str]:
    for name in group.rules.pause:
        if (names := _unmatched(name, resources)) is not None:
            yield f"The template has no trigger '{name}' to pause. {did_you_mean(name, names)}".strip()
