"""Template functions of arrays, objects, booleans, numbers and resource ids."""

import operator
import re
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import chain

from armdeploy.arm.errors import ExpressionError, check_size
from armdeploy.arm.syntax import INTEGERS
from armdeploy.arm.text_functions import from_units, to_units, upper
from armdeploy.arm.values import SLOW, DeploymentScope, Function, access, as_text, find_key, identity, member
from armdeploy.core.jsonvalues import Json

_COLLATION = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz"
_RANKS = {ord(character): rank for rank, character in enumerate(_COLLATION)}

_MAX_RANGE = 10_000

_GUID = re.compile(r"[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}")


def _all_of(kind: type, values: Json) -> bool:
    return all(isinstance(value, kind) for value in values)


def _concat(*parts: Json) -> Json:
    if _all_of(list, parts):
        return list(chain(*parts))
    if any(isinstance(part, list) for part in parts):
        raise ExpressionError("concat() cannot mix arrays with other values")
    texts = list(map(as_text, parts))
    check_size(sum(map(len, texts)))
    return from_units("".join(texts))


def _part(value: Json, part: slice) -> Json:
    return from_units(to_units(value)[part]) if isinstance(value, str) else value[part]


def _end(value: Json, part: slice) -> Json:
    return _part(value, part) if isinstance(value, str) else next(iter(value[part]), None)


def _contains(holder: Json, item: Json) -> bool:
    if isinstance(holder, list):
        return identity(item) in map(identity, holder)
    if not isinstance(item, str):
        raise ExpressionError("contains() can only look for a string in a string or an object")
    return item in holder if isinstance(holder, str) else find_key(holder, item) is not None


def _index_of(holder: Json, item: Json, *, last: bool = False) -> int:
    if isinstance(holder, list):
        wanted = identity(item)
        found = [index for index, candidate in enumerate(holder) if identity(candidate) == wanted]
        return found[-1 if last else 0] if found else -1
    if not isinstance(item, str):
        raise ExpressionError("Only a string can be looked for in a string")
    text, part = to_units(upper(holder)), to_units(upper(item))
    if not last:
        return text.find(part)
    # Searched forwards, as rfind() can take quadratic time.
    from_end = text[::-1].find(part[::-1])
    return -1 if from_end < 0 else max(len(text) - from_end - max(len(part), 1), 0)


def _create_object(*parts: Json) -> dict[str, Json]:
    keys = parts[::2]
    if len(parts) % 2 or not _all_of(str, keys) or len(set(keys)) < len(keys):
        raise ExpressionError("createObject() takes pairs of a string and a value, and no key twice")
    return dict(zip(keys, parts[1::2], strict=True))


def _shape(value: Json) -> type | None:
    return type(value) if isinstance(value, dict | list) else None


def _merge(objects: Json) -> dict[str, Json]:
    """Merges objects deeply. The last spelling and position of a key win, and null replaces nothing."""
    gathered: dict[str, tuple[str, list[Json]]] = {}
    for key, value in chain.from_iterable(each.items() for each in objects):
        earlier = gathered.pop(key.lower(), (key, []))[1]
        if earlier and earlier[0] is not None and value is not None and _shape(value) != _shape(earlier[0]):
            raise ExpressionError("union() cannot merge an array or object with another type of value")
        if earlier and isinstance(earlier[0], dict) and value is not None:
            earlier.append(value)
        elif value is not None or not earlier:
            earlier = [value]
        gathered[key.lower()] = (key, earlier)
    return {key: _merge(values) if len(values) > 1 else values[0] for key, values in gathered.values()}


def _union(*parts: Json) -> Json:
    if _all_of(dict, parts):
        return _merge(parts)
    if not _all_of(list, parts):
        raise ExpressionError("union() cannot mix arrays and objects")
    return _distinct(list(chain(*parts)))


def _distinct(items: list[Json]) -> list[Json]:
    first: dict[object, Json] = {}
    for item in items:
        first.setdefault(identity(item), item)
    return list(first.values())


def _intersection(first: Json, *others: Json) -> Json:
    if not _all_of(type(first), others):
        raise ExpressionError("intersection() cannot mix arrays and objects")
    if isinstance(first, dict):
        pairs = set.intersection(*({(key, identity(value)) for key, value in other.items()} for other in others))
        return {key: value for key, value in first.items() if (key, identity(value)) in pairs}
    common = set.intersection(*(set(map(identity, other)) for other in others))
    return [item for item in _distinct(first) if identity(item) in common]


def _shallow_merge(objects: list[Json]) -> dict[str, Json]:
    if not _all_of(dict, objects):
        raise ExpressionError("shallowMerge() takes an array of objects")
    spellings: dict[str, str] = {}
    return {spellings.setdefault(key.lower(), key): value for each in objects for key, value in each.items()}


def _flatten(arrays: list[Json]) -> list[Json]:
    if not _all_of(list, arrays):
        raise ExpressionError("flatten() takes an array of arrays")
    return list(chain(*arrays))


def _try_get(holder: Json, first: Json, *further: Json) -> Json:
    """Reads a nested value. A missing first step gives null; a missing later step is an error."""
    if isinstance(first, str):
        value = member(holder, first)
    else:
        value = holder[first] if isinstance(holder, list) and 0 <= first < len(holder) else None
    return None if value is None else reduce(access, further, value)


def _in_key_order(item_for: Callable[[str, Json], Json]) -> Callable[[dict[str, Json]], list[Json]]:
    return lambda holder: [item_for(key, holder[key]) for key in sorted(holder, key=upper)]


def _bool(value: str | int) -> bool:
    if not isinstance(value, str):
        return bool(value)
    word = value.strip().lower()
    if word not in ("true", "false"):
        raise ExpressionError("bool() takes no other text than true and false")
    return word == "true"


def _equals(left: Json, right: Json) -> bool:
    return bool(left == right if {type(left), type(right)} == {int, float} else identity(left) == identity(right))


def _sort_key(text: str) -> tuple[str, str]:
    """Orders text as a dictionary does: case decides only between texts that are otherwise equal."""
    if not (text.isascii() and text.isprintable()):
        raise ExpressionError("Only printable ASCII text can be put in order offline")
    return text.lower().translate(_RANKS), text.swapcase()


def _comparison(name: str, holds: Callable[[Json, Json], bool]) -> Function:
    def compare(left: Json, right: Json) -> bool:
        if type(left) is not type(right):
            raise ExpressionError(f"{name}() takes two ints or two strings")
        return holds(_sort_key(left), _sort_key(right)) if isinstance(left, str) else holds(left, right)

    return Function(name, "int|string int|string", compare, cost=SLOW)


def _int(value: str | int) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,100}", str(value).strip()) or int(value) not in INTEGERS:
        raise ExpressionError("int() takes text that is a 64-bit whole number")
    return int(value)


def _float(value: str | float) -> float:
    if not re.fullmatch(r"[+-]?(?:[0-9]{1,100}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?", str(value).strip()):
        raise ExpressionError("float() takes text that is a number")
    return float(value)


def _divide(left: int, right: int) -> int:
    """Divides, rounding towards zero."""
    if right == 0:
        raise ExpressionError("The expression divides by zero")
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _arithmetic(name: str, operation: Callable[[int, int], int]) -> Function:
    def compute(left: int, right: int) -> int:
        result = operation(left, right)
        if result not in INTEGERS:
            raise ExpressionError(f"The result of {name}() does not fit in 64 bits")
        return result

    return Function(name, "int int", compute)


def _extreme(name: str, pick: Callable[[Json], Json]) -> Function:
    def compute(*arguments: Json) -> Json:
        numbers = arguments[0] if len(arguments) == 1 and isinstance(arguments[0], list) else arguments
        if not numbers or any(type(number) is not int for number in numbers):
            raise ExpressionError(f"{name}() takes ints, or one array of them")
        return pick(numbers)

    return Function(name, "int|array+", compute)


def _range(start: int, count: int) -> list[int]:
    if not 0 <= count <= _MAX_RANGE or not -(2**31) <= start < 2**31 - count:
        raise ExpressionError(f"range() gives 0 to {_MAX_RANGE:,} numbers, which must fit in 32 bits")
    return list(range(start, start + count))


def _split_at_type(arguments: Sequence[str], defaults: Sequence[str]) -> tuple[list[str], str]:
    """Splits arguments at the resource type. Returns the scope, filled from `defaults`, and the rest of the id."""
    position = next((index for index, argument in enumerate(arguments) if "/" in argument), len(arguments))
    if position > len(defaults) or position == len(arguments):
        raise ExpressionError("A resource id needs a full type, such as Microsoft.Storage/storageAccounts")
    if defaults and position == len(defaults) and arguments[0] != defaults[0] and not _GUID.fullmatch(arguments[0]):
        raise ExpressionError("The subscription in a resource id must be a GUID")
    namespace, *types = arguments[position].strip("/").split("/", len(arguments))
    names = arguments[position + 1 :]
    if len(types) != len(names) or not names or any("/" in name for name in names):
        raise ExpressionError("A resource id needs one name for each level of its type, with no / in it")
    levels = "".join(f"/{level}/{name}" for level, name in zip(types, names, strict=True))
    return [*defaults[: len(defaults) - position], *arguments[:position]], f"/providers/{namespace}{levels}"


def _resource_id(scope: DeploymentScope, *arguments: str) -> str:
    (subscription, group), rest = _split_at_type(arguments, [scope.subscription, scope.resource_group])
    return f"/subscriptions/{subscription}/resourceGroups/{group}{rest}"


def _subscription_resource_id(scope: DeploymentScope, *arguments: str) -> str:
    (subscription,), rest = _split_at_type(arguments, [scope.subscription])
    return f"/subscriptions/{subscription}{rest}"


def _tenant_resource_id(*arguments: str) -> str:
    return _split_at_type(arguments, [])[1]


def _subscription(scope: DeploymentScope) -> dict[str, str]:
    return {"id": f"/subscriptions/{scope.subscription}", "subscriptionId": scope.subscription}


def _resource_group(scope: DeploymentScope) -> dict[str, str]:
    group = {"id": f"/subscriptions/{scope.subscription}/resourceGroups/{scope.resource_group}"}
    return group | {"name": scope.resource_group} | ({} if scope.location is None else {"location": scope.location})


VALUE_FUNCTIONS = (
    Function("concat", "string|int|bool|array+", _concat),
    Function("createArray", "any*", lambda *items: list(items)),
    Function("createObject", "any*", _create_object),
    Function("array", "any", lambda value: value if isinstance(value, list) else [value]),
    Function(
        "length", "string|array|object", lambda value: len(to_units(value) if type(value) is str else value), cost=4
    ),
    Function("empty", "string|array|object|null", lambda value: not value),
    Function("first", "string|array", lambda value: _end(value, slice(1)), cost=4),
    Function("last", "string|array", lambda value: _end(value, slice(-1, None)), cost=4),
    Function("take", "string|array int", lambda value, count: _part(value, slice(max(count, 0))), cost=4),
    Function("skip", "string|array int", lambda value, count: _part(value, slice(max(count, 0), None)), cost=4),
    Function("contains", "string|array|object any", _contains, cost=4),
    Function("indexOf", "string|array any", _index_of, cost=8),
    Function("lastIndexOf", "string|array any", lambda holder, item: _index_of(holder, item, last=True), cost=8),
    Function("union", "array|object array|object+", _union, cost=4),
    Function("intersection", "array|object array|object+", _intersection, cost=4),
    Function("shallowMerge", "array", _shallow_merge),
    Function("flatten", "array", _flatten),
    Function("tryGet", "any string|int+", _try_get),
    Function("items", "object", _in_key_order(lambda key, value: {"key": key, "value": value})),
    Function("objectKeys", "object", _in_key_order(lambda key, _: key)),
    Function("true", "", lambda: True),
    Function("false", "", lambda: False),
    Function("null", "", lambda: None),
    Function("bool", "string|int|bool", _bool),
    Function("not", "bool", operator.not_),
    Function("and", "bool bool+", lambda *operands: all(operands)),
    Function("or", "bool bool+", lambda *operands: any(operands)),
    Function("if", "bool any any", lambda condition, yes, no: yes if condition else no),
    Function("coalesce", "any+", lambda *values: next((value for value in values if value is not None), None)),
    Function("equals", "any any", _equals, cost=4),
    _comparison("less", operator.lt),
    _comparison("lessOrEquals", operator.le),
    _comparison("greater", operator.gt),
    _comparison("greaterOrEquals", operator.ge),
    Function("int", "string|int", _int),
    Function("float", "string|int|float", _float),
    _arithmetic("add", operator.add),
    _arithmetic("sub", operator.sub),
    _arithmetic("mul", operator.mul),
    _arithmetic("div", _divide),
    _arithmetic("mod", lambda left, right: left - right * _divide(left, right)),
    _extreme("min", min),
    _extreme("max", max),
    Function("range", "int int", _range),
    Function("resourceId", "string string+", _resource_id, scoped=True),
    Function("subscriptionResourceId", "string string+", _subscription_resource_id, scoped=True),
    Function("tenantResourceId", "string string+", _tenant_resource_id),
    Function("extensionResourceId", "string string string+", lambda base, *rest: base + _tenant_resource_id(*rest)),
    Function("subscription", "", _subscription, scoped=True),
    Function("resourceGroup", "", _resource_group, scoped=True),
)
