"""The `Secret` value. It stands in a body as an object, so that it cannot be printed or serialised by accident."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from armdeploy.core.jsonvalues import Json, map_leaves, values_in

MASK = "********"
SECRET_GAP = "\0"
"""Marks the position of a secret variable in an outline."""

ACCESS = "[]"
"""The `function` of a ComputedSecret that reads a property or item of its first argument."""


@dataclass(frozen=True, eq=False, repr=False)
class Secret:
    label: str
    """The parameter or variable that it comes from."""
    value: Json = None
    """None if it is not available, as in a plan stage without secrets."""
    outline: str | None = None
    """The text around the secret variables in it, which a plan can compare without them."""
    public_outline: bool = False
    """False for a secure parameter, all of which is secret."""

    def __repr__(self) -> str:
        return MASK

    @property
    def shown(self) -> str:
        """The outline with asterisks in its gaps, or only asterisks if all of it is secret."""
        return self.outline.replace(SECRET_GAP, MASK) if self.outline and self.public_outline else MASK

    @property
    def missing(self) -> bool:
        """Whether the value is unknown, and ARM cannot supply it either."""
        return self.value is None


@dataclass(frozen=True, eq=False, repr=False)
class VaultSecret(Secret):
    """A Key Vault reference, which ARM resolves."""

    reference: Json = None

    @property
    def missing(self) -> bool:
        return False


@dataclass(frozen=True, eq=False, repr=False)
class ComputedSecret(Secret):
    """A template function of a Key Vault reference, which is left for ARM to work out."""

    function: str = ""
    arguments: Sequence[Json] = field(default=())

    @property
    def missing(self) -> bool:
        return False


def secrets_in(value: Json) -> Iterator[Secret]:
    return (leaf for leaf in values_in(value) if isinstance(leaf, Secret))


def map_secrets(value: Json, change: Callable[[Secret], Json]) -> Json:
    return map_leaves(value, lambda leaf: change(leaf) if isinstance(leaf, Secret) else leaf)


def derive(function: str, arguments: Sequence[Json], compute: Callable[[list[Json]], Json]) -> Secret:
    """Calls a template function that has a secret among its arguments. The result is a secret too."""
    inputs = list(secrets_in(arguments))
    if missing := [secret for secret in inputs if secret.missing]:
        return Secret(missing[0].label)
    if any(secret.value is None for secret in inputs):
        return ComputedSecret(inputs[0].label, function=function, arguments=tuple(arguments))
    return Secret(inputs[0].label, compute(map_secrets(arguments, lambda secret: secret.value)))


def is_asterisks(value: Json) -> bool:
    """Whether this is the mask that Azure and Studio put in place of a secret."""
    return isinstance(value, str) and len(value) >= 3 and not value.strip("*")


def is_secure_string(value: Json) -> bool:
    return isinstance(value, dict) and "value" in value and str(value.get("type")).lower() == "securestring"
