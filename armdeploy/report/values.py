"""Picks out the changed values that tie a factory to its environment, so that an approver sees them first.

These are what the variable group sets, inherits or once set, the global parameters, the settings of connections,
and any new host name or resource id.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from armdeploy.adf.addresses import SHARED_HOST, address_spans
from armdeploy.adf.kinds import CREDENTIALS, ENDPOINTS, LINKED_SERVICES
from armdeploy.adf.resources import GLOBALS, Resource
from armdeploy.core.jsonvalues import ABSENT, Json, dig, keys_and_strings, strings_in
from armdeploy.core.paths import PropertyPath, format_path, overlap, value_at, walk
from armdeploy.desired.model import Origin
from armdeploy.report.document import ValueEntry
from armdeploy.secrets.masking import Redactor

_REMARKS = {"description", "annotations", "folder", "userProperties"}
_CONNECTIONS = (LINKED_SERVICES, CREDENTIALS, ENDPOINTS)
_MAY_BE_ADDRESS = re.compile(r"[./\\=]")


class Edit(NamedTuple):
    """A difference in masked values, or at the empty path a whole new resource."""

    path: PropertyPath
    old: Json
    new: Json
    secret_changes: bool = False


def changed_values(
    resource: Resource,
    edits: Iterable[Edit],
    origins: Mapping[PropertyPath, Origin],
    earlier: Iterable[PropertyPath],
    otherwise: Origin,
    redactor: Redactor,
) -> Iterator[ValueEntry]:
    """`earlier` has the paths that the variable group once set. `otherwise` is the origin where it has no say."""
    now_set = [at for at in origins if at]
    let_go = (path for path in earlier if path not in origins and not any(overlap(path, at) for at in now_set))
    # A copy, so that these count as set.
    origins = {**dict.fromkeys(let_go, replace(otherwise)), **origins}
    below: dict[PropertyPath, dict[PropertyPath, Origin]] = {}
    for at, origin in origins.items():
        for length in range(len(at) + 1) if at else ():
            below.setdefault(at[:length], {})[at] = origin

    def covering(path: PropertyPath) -> dict[PropertyPath, Origin]:
        """Returns the origins inside the value at a path, or else the one around it."""
        around = (origins[path[:length]] for length in range(len(path), 0, -1) if path[:length] in origins)
        return below.get(path) or dict(zip([path], around, strict=False))

    for edit in edits:
        unset = (path for path in _unset_places(resource, edit) if not covering(path))
        places = {**covering(edit.path), **dict.fromkeys(unset, otherwise)}
        for path, origin in sorted(places.items(), key=lambda place: format_path(place[0])):
            old, new = (redactor.redact_value(value_at(each, path[len(edit.path) :])) for each in (edit.old, edit.new))
            had = _addresses(old, path)
            addresses = [each for each in _addresses(new, path) if each not in had]
            is_set = origin is not otherwise and (origin.decided or not (is_harmless(old) and is_harmless(new)))
            matters = resource.key == GLOBALS or is_set or _redirects(resource, edit)
            # A global parameter that is dropped is one of the deletions.
            is_there = new is not ABSENT or (old is not ABSENT and resource.key != GLOBALS)
            if is_there and (addresses or matters):
                yield ValueEntry(
                    resource=resource.label,
                    path=redactor(format_path(path)),
                    is_new=old is ABSENT,
                    old=None if old is ABSENT else old,
                    is_removed=new is ABSENT,
                    new=None if new is ABSENT else new,
                    origin=origin.description,
                    inherited=not origin.decided,
                    addresses=addresses,
                    secret_changes=edit.secret_changes,
                )


def is_harmless(value: Json) -> bool:
    """Whether a value from dev says nothing of dev: it is empty, or an expression that is worked out at run time."""
    text = value["value"] if dig(value, "type") == "Expression" and "value" in value else value
    is_expression = isinstance(text, str) and text.startswith("@") and not _addresses(text, ())
    return is_expression or text in (ABSENT, "", None, {}, [])


def by_urgency(values: Iterable[ValueEntry]) -> list[ValueEntry]:
    """Puts dev's addresses first. Then comes what replaces a value, and last what is new."""
    return sorted(values, key=lambda each: (not (each.inherited and each.addresses), each.is_new, not each.addresses))


def _unset_places(resource: Resource, edit: Edit) -> Iterator[PropertyPath]:
    """Yields the places in an edit that count even if no parameter fills them."""
    if resource.key == GLOBALS:
        names = edit.path[:1] or tuple(edit.new)
        yield from [edit.path] if len(edit.path) > 1 else ((name, "value") for name in names)
        return
    if _redirects(resource, edit):
        yield edit.path
        return
    # Few texts can hold an address, and finding those needs no paths.
    likely = set(filter(_is_address_anywhere, keys_and_strings(edit.new)[1]))
    for path, leaf in walk(edit.new, edit.path) if likely else ():
        if isinstance(leaf, str) and leaf in likely and _REMARKS.isdisjoint(path) and _addresses(leaf, path):
            yield path


@lru_cache(maxsize=16384)
def _is_address_anywhere(text: str) -> bool:
    """Under the key `host`, a text has every address that it has under any other."""
    return bool(_addresses(text, ("host",)))


def _redirects(resource: Resource, edit: Edit) -> bool:
    """Whether it replaces a setting of a connection, such as its database, its login or its runtime."""
    is_replaced = edit.old is not ABSENT and edit.new is not ABSENT
    return is_replaced and resource.type in _CONNECTIONS and _REMARKS.isdisjoint(edit.path)


def _addresses(value: Json, path: PropertyPath) -> list[str]:
    texts = filter(_MAY_BE_ADDRESS.search, strings_in(value))
    found = (text[start:end] for text in texts for start, end in address_spans(text, path))
    return [each for each in dict.fromkeys(found) if "@" not in each and not SHARED_HOST.fullmatch(each)]
