"""Decides the global parameters of a template that has none of its own. That takes the live factory.

Dev's then stand outside the template, in `Template.outside_global_parameters`, and the target may keep its own.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from armdeploy.adf.expressions import used_global_parameters
from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.adf.resources import GLOBALS, Key, Resource, Resources, global_set, key_of, split_globals
from armdeploy.config.group import Group
from armdeploy.core.jsonvalues import canonical
from armdeploy.core.problems import Problem, Refused, some_of
from armdeploy.core.similarity import did_you_mean
from armdeploy.desired.model import INHERITED, Environment
from armdeploy.desired.parameters import is_own_factory
from armdeploy.desired.partly_replaced import PartlyReplaced
from armdeploy.desired.patches import apply_patches, merge_globals
from armdeploy.desired.plain_values import paths_to_decide
from armdeploy.desired.replacements import origin_of, rewrites_in, rewritten
from armdeploy.sources.template import Template


def global_readers(resources: Iterable[Resource]) -> dict[Key, list[str]]:
    """Returns, for each global parameter that is read, the labels of what reads it."""
    readers: dict[Key, list[str]] = {}
    for resource in resources:
        for key in sorted({key_of(GLOBAL_PARAMETERS, name) for name in used_global_parameters(resource)}):
            readers.setdefault(key, []).append(resource.label)
    return readers


def unknown_outside_globals(
    template: Template, group: Group, published: Resources, final: Resources
) -> Iterator[Problem]:
    """Yields the group's global parameters that dev lacks and that nothing reads, if dev's are known."""
    in_dev = template.outside_global_parameters.resources if group.global_parameters else {}
    names = {key_of(GLOBAL_PARAMETERS, name): name for name in group.global_parameters} if in_dev else {}
    unknown = names.keys() - in_dev.keys() - published.keys()
    unread = unknown - global_readers(final.values()).keys() if unknown else ()
    for key, name in names.items():
        if key in unread and not group.rules.ignores_label(str(key)):
            yield Problem(
                "stale-override",
                f"Dev has no global parameter '{name}', and nothing in the template reads it.",
                f"{did_you_mean(name, [each.name for each in in_dev.values()])}Rename or remove it. "
                f"To add it on purpose, list 'stale-override:{name}' under `allow`.",
                name.location,
                (str(name), f"{GLOBAL_PARAMETERS}/{name}"),
            )


def unset_outside_globals(environment: Environment) -> dict[Key, list[str]]:
    """Returns the global parameters outside the template that are read and not set or ignored, with their readers."""
    desired, outside = environment.desired, environment.template.outside_global_parameters
    if environment.scope.owns_globals or not (outside.resources or outside.problems):
        return {}
    return {
        key: labels
        for key, labels in global_readers(desired.resources.values()).items()
        if (key in outside.resources or outside.problems)
        and key not in desired.resources
        and not environment.scope.rules.ignores_label(str(key))
    }


def inherits_outside(environment: Environment, resource: Resource) -> bool:
    """Whether a global parameter may be released from outside the template, as it is or changed by `replace`."""
    group = environment.group
    is_replaced = any(rewrites_in(resource, group, {}, {}))
    return is_replaced or is_own_factory(environment.template, group) or group.inherits(resource, by_star=False)


def with_live_globals(
    environment: Environment,
    live: Resources,
    was_released: Callable[[Key], bool],
    was_inherited: Callable[[Resource], bool],
) -> Environment:
    """Completes the desired global parameters. Raises Refused if the target needs one that nobody has decided."""
    if environment.scope.owns_globals:
        return environment
    outside = environment.template.outside_global_parameters
    inherited, problems = {}, list[Problem]()
    for key, readers in unset_outside_globals(environment).items():
        published, held = outside.resources.get(key), live.get(key)
        if held and not was_released(key):
            continue
        if published is None:
            problems += () if held else outside.problems
        elif inherits_outside(environment, published):
            inherited[key] = published
        # A value that never was dev's stays: a variable group or a person set it.
        elif held is None or was_inherited(held) or _values(held) == _values(published):
            problems.append(_undecided(environment, published, readers, is_held=held is not None))
    if problems:
        raise Refused(*dict.fromkeys(problems))
    return _with_inherited(_with_known_types(environment, {**outside.resources, **live}), inherited)


def _values(resource: Resource) -> str:
    return canonical([entry.get("value") for entry in resource.properties.values() if isinstance(entry, dict)])


def _undecided(environment: Environment, published: Resource, readers: list[str], *, is_held: bool) -> Problem:
    state = "has dev's value from an earlier release" if is_held else "lacks it"
    return published.problem(
        "unset-parameter",
        f"The global parameter '{published.name}' is neither set nor inherited, and the factory {state}. "
        f"It is read by {some_of(readers, 3)}.",
        f"Set it under `global_parameters` in {environment.group.location}, or list {published.label} under `inherit` "
        'to release its dev value. It stands outside the template, so "*" does not cover it.',
        published.location,
    )


def _with_known_types(environment: Environment, known: Resources) -> Environment:
    """Gives the global parameters that the group sets the type and spelling that they have in `known`."""
    group, desired = environment.group, environment.desired
    if not group.global_parameters:
        return environment
    given = group.global_parameters.items()
    wanted = {name: value for name, value in given if key_of(GLOBAL_PARAMETERS, name) in desired.resources}
    base = global_set(each for key, each in known.items() if key in desired.resources)
    merged, _, problems = merge_globals(base.properties, wanted, group.variables, may_add=True)
    patched = apply_patches({GLOBALS: base.with_properties(merged)}, group)
    # The patches of all other resources match nothing here.
    if problems := [*problems, *(each for each in patched.problems if each.code != "stale-override")]:
        raise Refused(*problems)
    retyped = split_globals(patched.resources)
    resources = {key: retyped.get(key, each) for key, each in desired.resources.items()}
    return replace(environment, desired=replace(desired, resources=resources))


def _with_inherited(environment: Environment, inherited: Resources) -> Environment:
    if not inherited:
        return environment
    desired = environment.desired
    origins = {key: dict.fromkeys(paths_to_decide(each), INHERITED) for key, each in inherited.items()}
    rewrites = {key: list(rewrites_in(each, environment.group, {}, {})) for key, each in inherited.items()}
    inherited = {key: rewritten(each, rewrites[key]) for key, each in inherited.items()}
    for key, found in rewrites.items():
        origins[key] |= {each.path: origin_of(each) for each in found}
    diagnostics = environment.diagnostics
    if not is_own_factory(environment.template, environment.group):
        judge = PartlyReplaced(environment.group)
        partly = [problem for key, each in inherited.items() for problem in judge.problems(each, origins[key])]
        diagnostics = replace(diagnostics, problems=[*diagnostics.problems, *partly])
    # A saved plan must notice if these change, and the template's digest does not cover them.
    evaluated = desired.inputs.evaluated
    whole = global_set([*inherited.values(), *([evaluated[GLOBALS]] if GLOBALS in evaluated else [])])
    desired = replace(
        desired,
        resources={**desired.resources, **inherited},
        origins={**desired.origins, **origins},
        inputs=replace(desired.inputs, evaluated={**evaluated, GLOBALS: whole}),
    )
    return replace(environment, desired=desired, diagnostics=diagnostics)
