"""Finds what one environment sets and another has forgotten."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from armdeploy.adf.resources import GLOBALS
from armdeploy.config.group import Group
from armdeploy.config.rules import matches
from armdeploy.core.paths import format_path, overlap
from armdeploy.core.problems import Location, Problem, some_of
from armdeploy.desired.model import Desired
from armdeploy.desired.parameters import is_own_factory
from armdeploy.sources.template import Template

FORGOTTEN = "forgotten-override"


@dataclass(frozen=True)
class Environment:
    group: Group
    template: Template
    desired: Desired

    @property
    def name(self) -> str:
        return self.group.environment


def forgotten_in(environment: Environment, every: Sequence[Environment]) -> list[Problem]:
    """Each once, however many other environments set it."""
    if is_own_factory(environment.template, environment.group):
        return []
    found: dict[tuple[str, ...], Problem] = {}
    for other in every:
        if other is not environment:
            for problem in (*_parameters(environment, other), *_places(environment, other)):
                found.setdefault(problem.subjects, problem)
    return list(found.values())


def _parameters(environment: Environment, other: Environment) -> Iterator[Problem]:
    use = environment.desired.parameters
    for name, where in other.desired.parameters.set_at.items():
        if name in use.overlooked and name in use.used:
            spelt = environment.template.parameters[name].name
            pattern = next((each for each in environment.group.inherit if matches(each, name)), None)
            result = f", which keeps dev's value only through '{pattern}' under inherit:" if pattern else "."
            hint = "Set it here too, or list its exact name under inherit:."
            yield _finding(f"The parameter '{spelt}'", where, result, hint, (spelt,), environment, other)


def _places(environment: Environment, other: Environment) -> Iterator[Problem]:
    """Patches and global parameters. A place counts as set, whichever way sets it."""
    desired = environment.desired
    lacking: dict[tuple[Location, str], list[str]] = {}
    for key, origins in other.desired.origins.items():
        if key not in desired.resources and (key != GLOBALS or key in desired.ignored or not desired.merge_globals):
            continue
        decided = [place for place, origin in desired.origins.get(key, {}).items() if place and origin.decided]
        for place, origin in origins.items():
            if origin.set_at and not any(overlap(place, each) for each in decided):
                label = other.desired.resources[key].label
                lacking.setdefault((origin.set_at, format_path(place[:1] if key == GLOBALS else place)), []).append(
                    label
                )
    for (where, path), labels in lacking.items():
        is_global = labels == [str(GLOBALS)]
        what = f"The global parameter '{path}'" if is_global else f"{path} of {some_of(labels, 3)}"
        hint = (
            f"Set it here too. If that is meant, list '{FORGOTTEN}:{path if is_global else labels[0]}' under silence:."
        )
        yield _finding(what, where, ".", hint, (*labels, path), environment, other)


def _finding(
    what: str, where: Location, end: str, hint: str, subjects: tuple[str, ...], here: Environment, other: Environment
) -> Problem:
    message = f"{what} is set for {other.name} in {where}, but not for {here.name}{end}"
    return Problem(FORGOTTEN, message, hint, here.group.location, subjects)
