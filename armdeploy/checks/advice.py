"""Rules that give advice. Each returns the rest of a sentence about the resource, or None."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from armdeploy.adf.activities import Activity, activities_in
from armdeploy.adf.expression_parser import parse
from armdeploy.adf.kinds import DATASETS, LINKED_SERVICES, PIPELINES
from armdeploy.adf.resources import Key, Resource, Resources
from armdeploy.core.jsonvalues import Json, dig, strings_in
from armdeploy.core.paths import format_path, leaves
from armdeploy.core.problems import some_of
from armdeploy.secrets.classifier import could_be_real
from armdeploy.secrets.masking import mask_text
from armdeploy.secrets.structure import SecureParameters, typed_in_secrets

_SEVEN_DAYS = re.compile(r"0*7\.0?0:00:00")
_DIFFERS_BY_ITERATION = ("item", "items", "activity", "variables", "utcnow", "guid", "rand")

_USUAL_ENVIRONMENTS = {"dev", "development", "uat", "qa", "preprod", "nonprod", "prod", "prd", "production"}
# In data work these name a layer far more often than an environment.
_ALSO_LAYERS = {"staging", "stage", "stg", "integration", "int", "live", "main", "default"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")


@dataclass(frozen=True)
class AdviceContext:
    """What a rule may know about the rest of the factory."""

    published: Resources
    """The resources before patches."""
    used: set[Key]
    environment_words: set[str]
    secure_parameters: SecureParameters


def seven_day_timeouts(resource: Resource, _: AdviceContext) -> str | None:
    names = [
        _name(activity)
        for activity in _activities(resource)
        # Until and Validation activities keep their timeout under typeProperties.
        if any(_SEVEN_DAYS.fullmatch(str(dig(activity.body, part, "timeout"))) for part in ("policy", "typeProperties"))
    ]
    return f"leaves the old seven-day timeout on {some_of(names)}" if names else None


def racing_variables(resource: Resource, _: AdviceContext) -> str | None:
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
    """Whether the value can differ between iterations. If all set the same value, the race does no harm."""
    return any(call.function in _DIFFERS_BY_ITERATION for text in strings_in(value) for call in parse(text).calls)


def _name(activity: Activity) -> str:
    return "an activity without a name" if activity.name is None else f"'{activity.name}'"


def environment_words(environments: Collection[str]) -> set[str]:
    return _USUAL_ENVIRONMENTS | {_words(name) for name in environments} - _ALSO_LAYERS - {""}


def named_after_environment(resource: Resource, context: AdviceContext) -> str | None:
    if resource.type != LINKED_SERVICES:
        return None
    # "DevOps" in a name does not mean the dev environment.
    words = f" {_words(resource.name)} ".replace(" dev ops ", " ")
    found = sorted(name for name in context.environment_words if f" {name} " in words)
    return f"is named after the environment '{found[0]}'" if found else None


def unused(resource: Resource, context: AdviceContext) -> str | None:
    is_unused = resource.type in (DATASETS, LINKED_SERVICES) and resource.key not in context.used
    return "is used by nothing" if is_unused else None


def _words(name: str) -> str:
    return " ".join(_WORD.findall(name)).lower()


def written_secret(resource: Resource, context: AdviceContext) -> str | None:
    resource = context.published.get(resource.key, resource)
    # Secure input is mostly set for a secret that arrives at run time, beside text that is none.
    typed = typed_in_secrets(resource.properties, context.secure_parameters, name=resource.name, secure_inputs=False)
    found = [(path, text) for path, text in typed if could_be_real(path, text)]
    if not found:
        return None
    # An activity called "Get Bearer Token_copy1" looks like a header, wherever it is named.
    names = [name for path, name in leaves(resource.properties) if path[-1:] == ("name",) and isinstance(name, str)]
    words = {word for name in names for word in name.split()[1:]}
    paths = dict.fromkeys(mask_text(format_path(path)) for path, text in found if text not in words)
    return f"has a secret written in it, at {some_of(paths)}" if paths else None
