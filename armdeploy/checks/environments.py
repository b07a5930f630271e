"""Compares one environment with the others, which only `armdeploy check` does."""

from collections.abc import Iterator, Sequence
from itertools import chain

from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.adf.resources import Resource
from armdeploy.config.rules import matches
from armdeploy.core.paths import format_path, overlap
from armdeploy.core.problems import Location, Problem, some_of
from armdeploy.desired.model import Environment
from armdeploy.desired.parameters import is_own_factory

FORGOTTEN = "forgotten-override"


def forgotten_in(environment: Environment, every: Sequence[Environment]) -> list[Problem]:
    """Lists what other environments set and this one does not, each once."""
    if is_own_factory(environment.template, environment.group):
        return []
    found: dict[tuple[str, ...], Problem] = {}
    for other in every:
        if other is not environment:
            for problem in chain(*(find(environment, other) for find in (_parameters, _properties, _renames))):
                found.setdefault(problem.subjects, problem)
    return list(found.values())


def _parameters(environment: Environment, other: Environment) -> Iterator[Problem]:
    use = environment.diagnostics.parameters
    for name, where in other.diagnostics.parameters.set_at.items():
        if name in use.overlooked and name in use.used:
            spelt = environment.template.parameters[name].name
            pattern = next((each for each in environment.group.inherit if matches(each, name)), None)
            result = f", which keeps dev's value only through '{pattern}' under `inherit`." if pattern else "."
            hint = "Set it here too, or list its exact name under `inherit`."
            yield _finding(f"The parameter '{spelt}'", where, result, hint, (spelt,), environment, other)


def _properties(environment: Environment, other: Environment) -> Iterator[Problem]:
    """Compares patches and global parameters. A property counts as set, whichever way sets it."""
    desired, scope = environment.desired, environment.scope
    by_name = {each.lower() for each in environment.group.inherit}
    lacking: dict[tuple[Location, str], list[Resource]] = {}
    for key, resource in other.desired.resources.items():
        is_global = key.type == GLOBAL_PARAMETERS
        could_add = is_global and not scope.owns_globals and not scope.rules.ignores(resource)
        if (key not in desired.resources and not could_add) or resource.label.lower() in by_name:
            continue
        decided = [path for path, origin in desired.origins.get(key, {}).items() if path and origin.decided]
        for path, origin in other.desired.origins.get(key, {}).items():
            if origin.set_at and not any(overlap(path, each) for each in decided):
                lacking.setdefault((origin.set_at, format_path(path[:1] if is_global else path)), []).append(resource)
    for (where, name), resources in lacking.items():
        labels, is_global = [each.arm_label for each in resources], resources[0].type == GLOBAL_PARAMETERS
        what = f"The global parameter '{name}'" if is_global else f"{name} of {some_of(labels, 3)}"
        hint = f"Set it here too, or list '{FORGOTTEN}:{name if is_global else labels[0]}' under `silence`."
        yield _finding(what, where, ".", hint, (*labels, name), environment, other)


def _renames(environment: Environment, other: Environment) -> Iterator[Problem]:
    kept = {each.label.lower() for each in environment.desired.resources.values()}
    kept -= {label.lower() for label in environment.group.renames}
    for label in other.group.renames:
        if label.lower() in kept:
            hint = f"Rename it here too, or list '{FORGOTTEN}:{label}' under `silence`."
            yield _finding(f"The name of {label}", label.location, ".", hint, (label,), environment, other)


def _finding(
    what: str, where: Location, end: str, hint: str, subjects: tuple[str, ...], here: Environment, other: Environment
) -> Problem:
    message = f"{what} is set for {other.name} in {where}, but not for {here.name}{end}"
    return Problem(FORGOTTEN, message, hint, here.group.location, subjects)
