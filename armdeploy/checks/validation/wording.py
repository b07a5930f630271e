"""Turns faults into problems: where each one is, what the name may have meant, and no secret."""

from collections.abc import Callable, Mapping
from functools import cached_property

from armdeploy.adf.resources import Key, Resource, Resources
from armdeploy.checks.validation.model import Fault
from armdeploy.checks.validation.references import MISSING_REFERENCE
from armdeploy.core.jsonvalues import Json
from armdeploy.core.paths import PathStep, PropertyPath, format_path, item_steps, overlap, value_at
from armdeploy.core.problems import Location, Problem
from armdeploy.core.similarity import did_you_mean
from armdeploy.desired.model import Origin
from armdeploy.secrets.masking import mask
from armdeploy.secrets.names import Suspicion, suspicion_of
from armdeploy.secrets.structure import SecureParameters
from armdeploy.secrets.values import MASK

_MOST_SUGGESTIONS = 100
"""Each one searches all names, so thousands of them would take minutes."""
_LONGEST_NAME = 260


class Wording:
    def __init__(
        self,
        resources: Resources,
        origins: Mapping[Key, Mapping[PropertyPath, Origin]] | None = None,
        locate: Callable[[Key, PropertyPath], Location | None] = lambda key, path: None,
    ) -> None:
        self._resources, self._origins, self._locate = resources, origins or {}, locate
        self._masked: dict[Key, Json] = {}
        self._suggestions = 0

    def problem(self, fault: Fault, *, offers_allow: bool = True) -> Problem:
        """Each line of the hint stands alone, so that a report can say once what many findings share."""
        resource, activity = fault.resource, fault.activity
        inner = _property_path(activity.body if activity else resource.properties, fault)
        path = (*(activity.path if activity else ()), *inner)
        is_hidden = bool(fault.name) and self._is_hidden(fault, path)
        name = MASK if is_hidden else f"'{fault.name[:_LONGEST_NAME]}'"
        origins = self._origins.get(resource.key, {}).items()
        origin = next((each for set_at, each in origins if inner and set_at and overlap(set_at, path)), None)
        hints = [
            "" if is_hidden else self._suggestion(fault),
            fault.hint,
            f"The value comes from {origin.description}." if origin else "",
            f"If you know that it works, pass --allow '{fault.code}:{resource.label}'."
            if offers_allow and fault.refuses
            else "",
        ]
        return resource.problem(
            fault.code,
            f"{_place(fault, inner)} {fault.text.replace('{name}', name)}.",
            "\n".join(filter(None, hints)),
            (origin.set_at if origin else None) or self.location(resource, path),
        )

    def location(self, resource: Resource, path: PropertyPath = ()) -> Location | None:
        found = self._locate(resource.key, path)
        # A generated resource has no line in the source.
        return found if found and found.line else resource.location

    def _suggestion(self, fault: Fault) -> str:
        if not fault.name or not fault.candidates or self._suggestions >= _MOST_SUGGESTIONS:
            return ""
        self._suggestions += 1
        return did_you_mean(fault.name[:_LONGEST_NAME], fault.candidates).strip()

    def _is_hidden(self, fault: Fault, path: PropertyPath) -> bool:
        """Whether the name is taken from text that a report would mask."""
        resource = fault.resource
        written = value_at(resource.properties, path)
        if fault.is_secret or fault.code == MISSING_REFERENCE or not isinstance(written, str):
            return fault.is_secret
        # A password that looks like a call is not masked, since it passes for an expression.
        suspicion = max(suspicion_of(str(step)) for step in ("", *fault.steps[-2:]))
        if fault.code == "unknown-function" and suspicion >= Suspicion.LIKELY:
            return True
        if resource.key not in self._masked:
            self._masked[resource.key] = mask(resource.properties, self._secure_parameters, resource.name)
        shown = value_at(self._masked[resource.key], path)
        return fault.name in written and fault.name not in str(shown)

    @cached_property
    def _secure_parameters(self) -> SecureParameters:
        return SecureParameters(self._resources.values())


def _place(fault: Fault, inner: PropertyPath) -> str:
    parts = [format_path(inner)] if inner else []
    if activity := fault.activity:
        parts.insert(0, "an activity without a name" if activity.name is None else f"activity '{activity.name}'")
    return f"In {fault.resource.label}, {', '.join(parts)}" if parts else fault.resource.label


def _property_path(value: Json, fault: Fault) -> PropertyPath:
    """Spells the fault's steps as a patch would: keys as they are written, and list items by name."""
    path: list[PathStep] = []
    for step in fault.steps:
        if isinstance(step, int) and isinstance(value, list):
            path.append(item_steps(value)[step])
            value = value[step]
        else:
            members = value if isinstance(value, dict) else {}
            key = step if step in members else next((key for key in members if key.lower() == str(step).lower()), step)
            path.append(key)
            value = members.get(key)
    return tuple(path)
