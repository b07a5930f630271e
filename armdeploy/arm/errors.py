"""Why an expression has no value, and the limits that stop a small template from using up time or memory.

Messages name functions, types and keys. They never quote a value.
"""

from armdeploy.core.jsontext import MAX_DEPTH
from armdeploy.core.jsonvalues import Json
from armdeploy.secrets.values import ComputedSecret, Secret

FIX_IT = "Fix the expression in the template."

MAX_EXPRESSION_LENGTH = 24_576
MAX_NESTING = 128
MAX_CHAIN = 64
"""The longest chain of variables and defaults that refer to one another."""
MAX_VALUE_SIZE = 4 * 1024 * 1024
BUDGET = 16 * MAX_VALUE_SIZE
ITEM_SIZE = 40
"""What an item of an array or object counts for, in characters."""

SIMPLIFY = "Simplify the expression, or write the value out."


class ExpressionError(Exception):
    def __init__(self, message: str, hint: str = FIX_IT, code: str = "bad-expression") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.code = code
        self.origin: str | None = None
        """The variable or default in which it arose, such as "the variable 'id'"."""

    def __str__(self) -> str:
        return f"{self.message} (in {self.origin})" if self.origin else self.message


class BudgetSpent(ExpressionError):
    """The template has used up its budget, so nothing more can be evaluated."""


def quoted(name: str) -> str:
    """Puts a name in quotes. A computed name can have any length, so a long one is cut."""
    return f"'{name}'" if len(name) <= 300 else f"'{name[:300]}...'"


def over_limit(message: str) -> ExpressionError:
    return ExpressionError(message, SIMPLIFY, "too-large")


def check_size(size: int) -> None:
    """Refuses a size over the limit. Call it before building a value that can be far larger than its inputs."""
    if size > MAX_VALUE_SIZE:
        raise over_limit("The value would be over 4 MB")


class Budget:
    """Counts all that the expressions of one template read and build."""

    def __init__(self) -> None:
        self._left = BUDGET

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise BudgetSpent("The template's expressions read and build over 64 MB in all", SIMPLIFY, "too-large")

    def spend_on(self, value: Json, times: int = 1) -> None:
        size = len(value) if type(value) is str else self._measure(value)
        self.spend(min(size, MAX_VALUE_SIZE) * times)
        check_size(size)

    def _measure(self, value: Json) -> int:
        """Returns a value's size. It stops at the limit, because shared parts can make a value endless to walk."""
        size, level = 0, [value]
        for _ in range(MAX_DEPTH + 1):
            below: list[Json] = []
            for item in level:
                if type(item) is str:
                    size += len(item)
                elif parts := _parts(item):
                    size += ITEM_SIZE * len(parts) + (sum(map(len, item)) if type(item) is dict else 0)
                    if size > MAX_VALUE_SIZE:
                        return size
                    below += parts
            if not below:
                return size
            level = below
        self.spend(size)
        raise over_limit(f"The value would be nested over {MAX_DEPTH} levels deep")


def _parts(value: Json) -> Json:
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, ComputedSecret):
        return value.arguments
    if isinstance(value, Secret):
        return (value.value,)
    return value if isinstance(value, list) else ()
