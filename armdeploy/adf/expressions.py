"""Finds the expressions in a resource, and the references that pass arguments."""

import re
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from armdeploy.adf.activities import Activity, activities_in, holds_activities
from armdeploy.adf.expression_parser import Parsed, parse
from armdeploy.adf.kinds import DATASETS, LINKED_SERVICES, PIPELINES, TRIGGERS
from armdeploy.adf.resources import Key, Resource, referenced_key
from armdeploy.core.jsonvalues import Json
from armdeploy.secrets.values import SECRET_GAP, Secret, is_secure_string

Steps: TypeAlias = tuple[str | int, ...]
"""The keys and list positions that lead to a value, from its activity or else from the resource's properties."""

_OF_AN_ACTIVITY = ("typeproperties", "inputs", "outputs", "linkedservicename", "policy", "userproperties")
_EVALUATED = {
    DATASETS: ("typeproperties", "linkedservicename"),
    LINKED_SERVICES: ("typeproperties", "connectvia"),
    TRIGGERS: ("pipelines", "pipeline"),
}
_STARTS_A_CALL = re.compile(r"(?:^@|@\{)\s*+\w++\s*+\(")


class Expression(NamedTuple):
    """A string with an @ in it, in a place that Data Factory evaluates."""

    activity: Activity | None
    steps: Steps
    parsed: Parsed
    is_secret: bool


class Reference(NamedTuple):
    activity: Activity | None
    steps: Steps
    body: dict[str, Json]
    key: Key


class Evaluated:
    """What Data Factory evaluates in a resource. It leaves out descriptions, defaults and deactivated activities."""

    def __init__(self, resource: Resource) -> None:
        self.activities = list(activities_in(resource.properties)) if resource.type == PIPELINES else []
        self.expressions: list[Expression] = []
        self.references: list[Reference] = []
        self._search(None, resource.properties, _EVALUATED.get(resource.type, ()))
        for activity in self.activities:
            if activity.is_active:
                self._search(activity, activity.body, _OF_AN_ACTIVITY)

    def _search(self, activity: Activity | None, body: dict[str, Json], parts: tuple[str, ...]) -> None:
        self._visit(activity, (), body, [(key, value) for key, value in body.items() if key.lower() in parts])

    def _visit(self, activity: Activity | None, steps: Steps, holder: Json, members: Iterable[Json]) -> None:
        for step, value in members:
            if isinstance(value, str):
                if "@" in value:
                    self._add(activity, (*steps, step), value, is_secret=is_secure_string(holder))
            elif isinstance(value, dict):
                if "referenceName" in value:
                    self._add_reference(activity, (*steps, step), value)
                self._visit(activity, (*steps, step), value, value.items())
            elif isinstance(value, list):
                # An inner activity is searched by itself.
                if not (activity and activity.is_container and holds_activities([step])):
                    self._visit(activity, (*steps, step), value, enumerate(value))
            elif isinstance(value, Secret) and isinstance(text := value.outline or value.value, str):
                self._add(activity, (*steps, step), text, is_secret=True)

    def _add(self, activity: Activity | None, steps: Steps, text: str, *, is_secret: bool) -> None:
        # A password, or a column such as @odata.etag, may start with @ by chance.
        if (is_secret or steps[-1] == "name") and not _STARTS_A_CALL.search(text):
            return
        parsed = parse(text)
        if SECRET_GAP in text:
            parsed = parsed._replace(error=None)
        self.expressions.append(Expression(activity, steps, parsed, is_secret))

    def _add_reference(self, activity: Activity | None, steps: Steps, body: dict[str, Json]) -> None:
        if key := key_referred_to(steps, body):
            self.references.append(Reference(activity, steps, body, key))


def key_referred_to(path: Iterable[object], reference: dict[str, Json]) -> Key | None:
    """Returns the resource that the object at this path names, if it names one."""
    return referenced_key(["", *(step for step in path if isinstance(step, str))][-1], reference)


def used_global_parameters(resource: Resource) -> set[str]:
    """Returns the names that the body reads from `pipeline().globalParameters`, spelt as written."""
    if "globalparameters" not in resource.text.lower() and not resource.secrets:
        return set()
    return {
        call.key(1)
        for expression in Evaluated(resource).expressions
        for call in expression.parsed.calls
        if call.function == "pipeline" and call.key(0).lower() == "globalparameters" and call.key(1)
    }
