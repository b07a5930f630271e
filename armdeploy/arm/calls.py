"""Finds a template function and calls it within the budget. The result of a secret is a secret too."""

from collections.abc import Callable

from armdeploy.arm.errors import Budget, BudgetSpent, ExpressionError, quoted
from armdeploy.arm.text_functions import TEXT_FUNCTIONS
from armdeploy.arm.value_functions import VALUE_FUNCTIONS
from armdeploy.arm.values import DeploymentScope, Function, access
from armdeploy.core.jsonvalues import Json
from armdeploy.secrets.values import ACCESS, Secret, derive, secrets_in

FUNCTIONS = {function.name.lower(): function for function in (*TEXT_FUNCTIONS, *VALUE_FUNCTIONS)}

_FROM_AZURE = "needs an answer from Azure"
_REASONS = {
    **dict.fromkeys(["reference", "references", "providers", "pickzones", "environment"], _FROM_AZURE),
    **dict.fromkeys(["deployment", "deployer", "tenant", "managementgroup"], _FROM_AZURE),
    **dict.fromkeys(["utcnow", "newguid"], "gives another value each time, so no plan could hold"),
    **dict.fromkeys(
        ["lambda", "lambdavariables", "filter", "map", "reduce", "sort", "toobject", "groupby", "mapvalues"],
        "works with lambdas, which are not supported",
    ),
    "copyindex": "belongs to a copy loop, which is not supported",
}

_PLAIN = (str, int, bool)


def find_function(name: str) -> Function:
    lower = name.lower()
    if lower in FUNCTIONS:
        return FUNCTIONS[lower]
    reason = _FROM_AZURE if lower.startswith("list") else _REASONS.get(lower, "is not one that armdeploy knows")
    hint = "Put a parameter in its place, and set that under `parameters` in the variable group."
    raise ExpressionError(f"The function {quoted(name)} {reason}", hint, "unknown-function")


def apply(function: Function, arguments: list[Json], scope: DeploymentScope | None, budget: Budget) -> Json:
    function.check_count(len(arguments))
    for argument in arguments:
        budget.spend_on(argument, function.cost)
    if _reads_a_secret(function, arguments):
        result = _derive(function.name, arguments, lambda plain: function(plain, scope))
    else:
        result = function(arguments, scope)
    budget.spend_on(result)
    return result


def read_member(holder: Json, step: Json, budget: Budget) -> Json:
    if isinstance(holder, Secret) or isinstance(step, Secret):
        budget.spend_on(holder)
        return _derive(ACCESS, [holder, step], lambda plain: access(*plain))
    if isinstance(holder, dict) and isinstance(step, str) and step not in holder:
        # A key in another case has to be searched for.
        budget.spend(len(step) + sum(map(len, holder)))
    return access(holder, step)


def _reads_a_secret(function: Function, arguments: list[Json]) -> bool:
    read = {"createArray": [], "createObject": arguments[::2]}.get(function.name, arguments)
    return any(type(argument) not in _PLAIN and any(secrets_in(argument)) for argument in read)


def _derive(name: str, arguments: list[Json], compute: Callable[[list[Json]], Json]) -> Json:
    results = []

    def compute_and_keep(plain: list[Json]) -> Json:
        results.append(compute(plain))
        return results[0]

    try:
        secret = derive(name, arguments, compute_and_keep)
    except BudgetSpent:
        raise
    except ExpressionError as error:
        code = error.code
    else:
        # A secret that holds null would pass for one that is missing.
        return None if results == [None] else secret
    # Raised outside the handler, so that the first error, which may reveal the secret, is not chained to it.
    action = "Reading a property or item" if name == ACCESS else f"{name}()"
    message = f"{action} failed on a value that comes from the secret {quoted(next(secrets_in(arguments)).label)}"
    raise ExpressionError(message, "Check that the secret has the form that the expression expects.", code)
