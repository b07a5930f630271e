"""Advice on a factory's resources. It never blocks a release."""

import re
from collections.abc import Collection
from itertools import chain

from armdeploy.adf.activities import Activity, activities_in
from armdeploy.adf.expressions import expressions_in, used_global_parameters
from armdeploy.adf.kinds import DATASETS, LINKED_SERVICES, PIPELINES
from armdeploy.adf.resources import Key, Resource, Resources, report_order
from armdeploy.core.jsontext import Json
from armdeploy.core.paths import dig, format_path, leaves
from armdeploy.core.problems import Problem, some_of
from armdeploy.secrets.classifier import could_be_real, find_typed_secrets, may_contain_secret

_WHY = {
    "written-secret": "Whoever can read the repository has it, for good: change it, and keep the new one in Key Vault.",
    "environment-name": "A name is the same in every environment, so it misleads in all but one: name it for its job.",
    "seven-day-timeout": "A hung activity then runs, and bills, for a week before anyone is told: set a real timeout.",
    "parallel-set-variable": (
        "All iterations share one variable and overwrite each other: "
        "make the loop sequential, or move its body to a pipeline of its own."
    ),
    "missing-global-parameter": (
        "It deploys, then fails when it runs: set it under global_parameters:, "
        "or have Studio include global parameters in the ARM template."
    ),
    "unused": "It still has to be configured, secured and released everywhere: delete it in dev.",
}

CODES = tuple(_WHY)

_SEVEN_DAYS = re.compile(r"0*7\.0?0:00:00")
_DIFFERS_BY_ITERATION = re.compile(r"\b(?:item|items|activity|variables|utcnow|guid|rand)\s*\(", re.IGNORECASE)

_USUAL_ENVIRONMENTS = {"dev", "development", "uat", "qa", "preprod", "nonprod", "prod", "prd", "production"}
# In data work these name a layer far more often than an environment.
_ALSO_LAYERS = {"staging", "stage", "stg", "integration", "int", "live", "main", "default"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")


def advise(
    resources: Resources,
    published: Resources,
    *,
    others: Resources,
    global_parameters: Collection[str] | None,
    environments: Collection[str],
) -> list[Problem]:
    """At most one finding for each resource and rule.

    `published` is `resources` before patches, `others` is what else the factory will hold, and `global_parameters`
    is None when the target's are not known.
    """
    used = {key for resource in chain(resources.values(), others.values()) for key in resource.references}
    known_globals = None if global_parameters is None else {name.lower() for name in global_parameters}
    words = environment_words(environments)
    findings = []
    for key in sorted(resources, key=report_order):
        resource = resources[key]
        messages = {
            "written-secret": written_secret(published.get(key, resource)),
            "environment-name": named_after_environment(resource, words),
            "seven-day-timeout": seven_day_timeouts(resource),
            "parallel-set-variable": racing_variables(resource),
            "missing-global-parameter": missing_global_parameters(resource, known_globals),
            "unused": unused(resource, used),
        }
        findings += [
            resource.problem(code, f"{resource.label} {message}.", _WHY[code])
            for code, message in messages.items()
            if message
        ]
    return findings


def seven_day_timeouts(resource: Resource) -> str | None:
    names = [
        _name(activity)
        for activity in _activities(resource)
        # Until and Validation keep theirs under typeProperties.
        if any(_SEVEN_DAYS.fullmatch(str(dig(activity.body, part, "timeout"))) for part in ("policy", "typeProperties"))
    ]
    return f"leaves the old seven-day timeout on {some_of(names)}" if names else None


def racing_variables(resource: Resource) -> str | None:
    paths = [
        f"{_name(activity)} in {_name(loop)}"
        for activity in _activities(resource)
        if activity.body.get("type") == "SetVariable" and _varies(dig(activity.body, "typeProperties", "value"))
        for loop in [each for each in activity.containers if _is_parallel(each.body)][-1:]
    ]
    return f"sets a variable inside a parallel ForEach: {some_of(paths)}" if paths else None


def _activities(resource: Resource) -> list[Activity]:
    return [each for each in activities_in(resource.properties) if each.is_active] if resource.type == PIPELINES else []


def _is_parallel(activity: dict[str, Json]) -> bool:
    return (
        activity.get("type") == "ForEach"
        and str(dig(activity, "typeProperties", "isSequential")).lower() != "true"
        and str(dig(activity, "typeProperties", "batchCount")) != "1"
    )


def _varies(value: Json) -> bool:
    """Iterations that all set the same value, such as a flag for failure, cannot spoil it for each other."""
    texts = (leaf for _, leaf in leaves(value) if isinstance(leaf, str))
    return any(_DIFFERS_BY_ITERATION.search(expression) for text in texts for expression in expressions_in(text))


def _name(activity: Activity) -> str:
    return "an activity without a name" if activity.name is None else f"'{activity.name}'"


def environment_words(environments: Collection[str]) -> set[str]:
    return _USUAL_ENVIRONMENTS | {_words(name) for name in environments} - _ALSO_LAYERS - {""}


def named_after_environment(resource: Resource, environments: set[str]) -> str | None:
    if resource.type != LINKED_SERVICES:
        return None
    # DevOps is a product.
    words = f" {_words(resource.name)} ".replace(" dev ops ", " ")
    found = sorted(name for name in environments if f" {name} " in words)
    return f"is named after the environment '{found[0]}'" if found else None


def missing_global_parameters(resource: Resource, known: set[str] | None) -> str | None:
    """`known` is in lower case."""
    if known is None or resource.type != PIPELINES:
        return None
    names = sorted(name for name in used_global_parameters(resource) if name.lower() not in known)
    what = "a global parameter" if len(names) == 1 else "global parameters"
    return f"uses {what} that the target will lack: {some_of(names)}" if names else None


def unused(resource: Resource, used: set[Key]) -> str | None:
    return "is used by nothing" if resource.type in (DATASETS, LINKED_SERVICES) and resource.key not in used else None


def _words(name: str) -> str:
    return " ".join(_WORD.findall(name)).lower()


def written_secret(resource: Resource) -> str | None:
    """The rest of a sentence about the resource, or None."""
    if not may_contain_secret(resource.text):
        return None
    found = [(path, text) for path, text in find_typed_secrets(resource.properties) if could_be_real(path, text)]
    if not found:
        return None
    # An activity called "Get Bearer Token_copy1" looks like a header, wherever it is named.
    names = [name for path, name in leaves(resource.properties) if path[-1:] == ("name",) and isinstance(name, str)]
    words = {word for name in names for word in name.split()[1:]}
    paths = dict.fromkeys(format_path(path) for path, text in found if text not in words)
    return f"has a secret written in it, at {some_of(paths)}" if paths else None
