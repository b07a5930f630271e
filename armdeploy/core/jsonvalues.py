"""Reads, copies, compares and hashes JSON values."""

import hashlib
import json
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

Json: TypeAlias = Any
"""A JSON value. In a desired body, a leaf may also be a `Secret`."""
ABSENT: Json = object()
"""Stands for no value, where None would be JSON's null."""
OBJECTS_BETWEEN_COLLECTIONS = 5_000_000
"""For the garbage collector. A factory is millions of small objects and no garbage, so looking for some is wasted."""
_NESTING = (dict, list, tuple)


def canonical(value: Json, default: Callable[[Json], Json] | None = None) -> str:
    """Returns text that is equal exactly when the values are. `==` would take `true` for `1`."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), check_circular=False, default=default)


def digest(value: Json) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def dig(value: Json, *steps: str | int) -> Json:
    """Returns the nested value, or None. Live bodies come in any shape."""
    for step in steps:
        if isinstance(value, dict):
            value = value.get(step)
        else:
            value = value[step] if isinstance(value, list) and isinstance(step, int) and step < len(value) else None
    return value


def lower_keys(value: Json) -> dict[str, Json]:
    return {key.lower(): child for key, child in value.items()} if isinstance(value, dict) else {}


def values_in(value: Json) -> Iterator[Json]:
    """Yields the leaves without their paths, which is far quicker than `leaves`."""
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, _NESTING):
            pending += reversed(value.values() if isinstance(value, dict) else value)
        else:
            yield value


def strings_in(value: Json) -> Iterator[str]:
    return (leaf for leaf in values_in(value) if isinstance(leaf, str))


def keys_and_strings(value: Json) -> tuple[set[str], set[str]]:
    """Returns the distinct keys and strings at any depth. A body repeats most, so asking about these is quicker."""
    keys: set[str] = set()
    strings: set[str] = set()
    pending: list[Json] = [[value]]
    for holder in pending:
        if isinstance(holder, dict):
            keys.update(holder)
        for child in holder.values() if isinstance(holder, dict) else holder:
            if isinstance(child, str):
                strings.add(child)
            elif isinstance(child, _NESTING):
                pending.append(child)
    return keys, strings


def transform(value: Json, change: Callable[[Json, str], Json], key: str = "") -> Json:
    """Copies a value from the top down. `change` replaces each part, given the part and its key ("" in a list)."""
    value = change(value, key)
    if isinstance(value, dict):
        return {name: transform(child, change, name) for name, child in value.items()}
    return [transform(item, change) for item in value] if isinstance(value, list) else value


def without_nulls(value: Json) -> Json:
    """Copies a value without its null properties, which ARM takes for absent."""

    def drop(part: Json, _: str) -> Json:
        return {key: child for key, child in part.items() if child is not None} if isinstance(part, dict) else part

    return transform(value, drop)


def map_leaves(value: Json, change: Callable[[Json], Json], change_key: Callable[[str], str] = lambda key: key) -> Json:
    """Copies a value, with `change` applied to all that is neither an object nor a list."""
    if isinstance(value, dict):
        return {change_key(key): map_leaves(child, change, change_key) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [map_leaves(item, change, change_key) for item in value]
    return change(value)
