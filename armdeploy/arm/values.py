"""ARM's view of JSON values (types, equality, text and members), and of the functions that take them."""

import json
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from armdeploy.arm.errors import ExpressionError, quoted
from armdeploy.core.jsonvalues import Json

_TYPE_NAMES = {str: "string", int: "int", bool: "bool", float: "float", list: "array", dict: "object"}

SLOW = 32
"""The cost of a function that goes through text piece by piece in Python."""


def type_name(value: Json) -> str:
    return "null" if value is None else _TYPE_NAMES.get(type(value), "secret")


def identity(value: Json) -> Hashable:
    """Returns a key that is equal when ARM takes the values for equal: 1 is neither 1.0 nor true."""
    if isinstance(value, dict):
        return frozenset((key, identity(child)) for key, child in value.items())
    if isinstance(value, list):
        return tuple(map(identity, value))
    # Numbers go in as text, whose hashes a template cannot make collide.
    return value if isinstance(value, str) else repr(value).encode()


def as_text(value: Json) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return "" if value is None else str(value)


def find_key(holder: dict[str, Json], name: str) -> str | None:
    """Returns the key as the object spells it, since ARM ignores case."""
    if name in holder:
        return name
    lower = name.lower()
    for key in holder:
        if key.lower() == lower:
            return key
    return None


def member(holder: Json, name: str, default: Json = None) -> Json:
    key = find_key(holder, name) if isinstance(holder, dict) else None
    return default if key is None else holder[key]


def access(holder: Json, step: Json) -> Json:
    if isinstance(holder, dict) and isinstance(step, str):
        key = find_key(holder, step)
        if key is None:
            raise ExpressionError(f"The object has no property {quoted(step)}")
        return holder[key]
    if isinstance(holder, list) and type(step) is int:
        if not 0 <= step < len(holder):
            raise ExpressionError(f"An array of {len(holder)} has no item {step}")
        return holder[step]
    raise ExpressionError(f"A value of type {type_name(holder)} cannot be indexed by one of type {type_name(step)}")


@dataclass(frozen=True)
class DeploymentScope:
    subscription: str
    resource_group: str
    location: str | None = None


GROUP_LOCATION = "[resourceGroup().location]"
"""Stands for the resource group's location until Azure is asked."""

_ONLY_AZURE_KNOWS = {
    "resourcegroup": ("location", "tags", "managedby", "properties", "type"),
    "subscription": ("tenantid", "displayname"),
}
"""Properties of these functions' results that a scope may lack."""


def refuse_unknown_offline(function: str, result: Json, step: Json) -> None:
    if (
        isinstance(step, str)
        and step.lower() in _ONLY_AZURE_KNOWS.get(function.lower(), ())
        and not find_key(result, step)
    ):
        raise _not_known_offline(f"{function}().{step}")


def _not_known_offline(what: str) -> ExpressionError:
    return ExpressionError(
        f"{what} is not known offline",
        "Make it a parameter of the template, and set that under `parameters` in the variable group.",
        "not-known-offline",
    )


class Function:
    """A template function. `signature` lists the arguments' types, as in "string|array int int?".

    A type that ends in ? is optional. The last may end in * (any number) or + (at least one).
    """

    def __init__(
        self, name: str, signature: str, compute: Callable[..., Json], *, cost: int = 1, scoped: bool = False
    ) -> None:
        self.name = name
        self.cost = cost
        """How many times the size of its arguments counts against the budget."""
        self._compute = compute
        self._scoped = scoped
        words = signature.split()
        self._types = [word.rstrip("?*+").split("|") for word in words]
        self._fewest = sum(not word.endswith(("?", "*")) for word in words)
        self._most = None if signature.endswith(("*", "+")) else len(words)

    def check_count(self, count: int) -> None:
        if count < self._fewest or (self._most is not None and count > self._most):
            span = {None: f"at least {self._fewest}", self._fewest: str(self._fewest)}
            wanted = span.get(self._most, f"{self._fewest} to {self._most}")
            raise ExpressionError(f"{self.name}() takes {wanted} argument(s), not {count}")

    def __call__(self, arguments: list[Json], scope: DeploymentScope | None) -> Json:
        for position, argument in enumerate(arguments):
            types = self._types[min(position, len(self._types) - 1)]
            if type_name(argument) not in types and types != ["any"]:
                raise ExpressionError(f"{self.name}() takes {' or '.join(types)} there, not {type_name(argument)}")
        if self._scoped and scope is None:
            raise _not_known_offline(f"{self.name}()")
        return self._compute(scope, *arguments) if self._scoped else self._compute(*arguments)
