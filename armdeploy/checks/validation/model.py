"""A fault, and the factory in which the rules look for one."""

from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from armdeploy.adf.activities import Activity, setting
from armdeploy.adf.expressions import Evaluated, Steps
from armdeploy.adf.graph import active_references, reach
from armdeploy.adf.kinds import GLOBAL_PARAMETERS, PIPELINES
from armdeploy.adf.resources import Key, Resource, Resources
from armdeploy.checks.validation.dependencies import Dependencies
from armdeploy.core.jsonvalues import Json, lower_keys
from armdeploy.secrets.values import Secret


@dataclass(frozen=True)
class Fault:
    code: str
    resource: Resource
    activity: Activity | None
    steps: Steps
    text: str
    """The rest of a sentence about the place. It quotes no value, other than `name` where it has {name}."""
    hint: str
    name: str = ""
    candidates: Iterable[str] = ()
    """What `name` may be a misspelling of."""
    is_secret: bool = False
    refuses: bool = True
    """False for advice."""
    stops_release: bool = True
    """False where a release may well be right. `validate` refuses it, and a plan gives advice."""

    @property
    def identity(self) -> Hashable:
        """Stays the same when activities or list items move, and when Studio wraps a string as an expression."""
        place = tuple(step.lower() for step in self.steps if isinstance(step, str) and step != "value")
        activity = (self.activity.name or "").lower() if self.activity else None
        return self.code, self.refuses, self.resource.key, activity, place


class Subject(Evaluated):
    """One resource, as the rules read it."""

    def __init__(self, resource: Resource) -> None:
        super().__init__(resource)
        self.resource = resource
        self.active = [each for each in self.activities if each.is_active]

    @cached_property
    def dependencies(self) -> Dependencies:
        return Dependencies(self.activities)

    @cached_property
    def parameters(self) -> "Declared":
        return Declared(setting(self.resource.properties, "parameters"))

    @cached_property
    def variables(self) -> "Declared":
        return Declared(setting(self.resource.properties, "variables"))


class Declared:
    """The parameters or the variables of a resource. Their names ignore case."""

    def __init__(self, declarations: Json) -> None:
        self.names = list(declarations) if isinstance(declarations, dict) else []
        self._is_known, self._by_name = not isinstance(declarations, Secret), lower_keys(declarations)

    def lacks(self, name: str) -> bool:
        return self._is_known and name.lower() not in self._by_name

    def type_of(self, name: str) -> str:
        """In lower case, or "" if it is not known."""
        found = setting(self._by_name.get(name.lower()), "type")
        return found.lower() if isinstance(found, str) else ""

    def has_no_default(self, name: str) -> bool:
        declaration = self._by_name.get(name.lower())
        return isinstance(declaration, dict) and setting(declaration, "defaultValue") is None


@dataclass(frozen=True)
class ValidatedFactory:
    resources: Resources
    will_run: Callable[[Resource], bool]
    """Whether a trigger is to run."""
    existing: Collection[Key] = ()
    """What Azure holds already, and so need not create."""
    global_names: Collection[str] | None = None
    """None if the global parameters are not known."""
    is_managed_elsewhere: Callable[[str], bool] = lambda label: False
    """Whether the target may have it, though it is not here."""
    _subjects: dict[Key, Subject] = field(default_factory=dict)

    def subject(self, key: Key) -> Subject:
        if key not in self._subjects:
            self._subjects[key] = Subject(self.resources[key])
        return self._subjects[key]

    def parameters_of(self, key: Key) -> Declared:
        return Declared(setting(self.resources[key].properties, "parameters"))

    def lacks_global(self, name: str) -> bool:
        is_absent = self.global_names is not None and name.lower() not in self._lower_global_names
        return is_absent and not self.is_managed_elsewhere(f"{GLOBAL_PARAMETERS}/{name}")

    @cached_property
    def _lower_global_names(self) -> set[str]:
        return {name.lower() for name in self.global_names or ()}

    def names_of(self, resource_type: str) -> Iterable[str]:
        return (each.name for each in self.resources.values() if each.type == resource_type)

    @cached_property
    def used_by_pipelines(self) -> set[Key]:
        pipelines = (key for key in self.resources if key.type == PIPELINES)
        return reach(pipelines, lambda key: active_references(self.resources[key]) if key in self.resources else ())


def literal(value: Json) -> Json:
    """Returns a setting's value, or None if only a run, or a missing variable, would tell."""
    if isinstance(value, dict) and str(value.get("type")).lower() == "expression":
        value = value.get("value")
    is_computed = isinstance(value, str) and (value.startswith("@") or "@{" in value or "$(" in value)
    return None if is_computed or isinstance(value, Secret) else value
