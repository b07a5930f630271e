"""Finds what a pulled file would take from the live factory that may point dev at that environment's data."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from armdeploy.adf.addresses import SHARED_HOST, addresses
from armdeploy.adf.kinds import LINKED_SERVICES
from armdeploy.adf.resources import Resource, Resources
from armdeploy.authoring.dev_form import is_name_or_prose, telling
from armdeploy.authoring.free_text import databases_in, named_after
from armdeploy.config.replacing import Replacer
from armdeploy.core.jsonvalues import Json
from armdeploy.core.paths import PropertyPath, format_path, leaves
from armdeploy.secrets.connection_strings import parts_of
from armdeploy.secrets.values import is_asterisks

_NAMES_A_STORE = re.compile(
    r"(?:server|srv|host|data ?source|database|db|catalog|account|bucket|workspace|warehouse|vault|cluster|secret)"
    r"[ _]?(?:name|id)?\Z",
    re.IGNORECASE,
)
_CHOOSES_AN_OPTION = re.compile(r"(?:type|mode|version|option|authentication|encrypt\w*)\Z", re.IGNORECASE)
_WRAPPERS = ("value", "defaultValue")
_DATABASE = "database"


class _Piece(NamedTuple):
    text: str
    role: str = ""
    """Dev has the piece only if it has the text in the same role."""


class LiveValues:
    def __init__(self, files: Resources, environment: str) -> None:
        """`files` are dev's, before the pull."""
        self._files, self._environment = files, environment
        self._known: dict[_Piece, bool] = {}

    def paths_in(self, file: Resource, live: Resource, parameters: Collection[PropertyPath]) -> list[PropertyPath]:
        """Finds where a pulled file has such a value, and no file had it. `parameters` are the template's."""
        in_live, old = self._all_pieces(live), self._files.get(file.key)
        in_live -= self._all_pieces(old) if old else set()
        found = []
        for path, leaf in leaves(file.properties):
            is_setting = _is_setting(file, path) or any(path[: len(at)] == at for at in parameters)
            values = _values_in(leaf, path) if is_setting else _own_addresses(leaf, path) | _stores_in(leaf, path)
            if not all(map(self._is_in_files, in_live & {*map(_Piece, values), *self._in_free_text(leaf, path)})):
                found.append(path)
        return found

    def _is_in_files(self, piece: _Piece) -> bool:
        """Compares whole values, since `api.contoso.com` is a part of `dev.api.contoso.com`."""
        if piece not in self._known:
            may_match = Replacer({piece.text: ""}).may_match
            files = (each for each in self._files.values() if may_match(each.text))
            self._known[piece] = any(piece in self._all_pieces(each) for each in files)
        return self._known[piece]

    def _all_pieces(self, resource: Resource) -> set[_Piece]:
        found: set[_Piece] = set()
        for path, leaf in leaves(resource.properties):
            values = _values_in(leaf, path)
            stores = values if values and _is_setting(resource, path) else _stores_in(leaf, path)
            found.update(
                map(_Piece, values), (_Piece(each, _DATABASE) for each in stores), self._in_free_text(leaf, path)
            )
        return found

    def _in_free_text(self, text: Json, path: PropertyPath) -> Iterator[_Piece]:
        if isinstance(text, str) and not is_name_or_prose(path):
            yield from (_Piece(each, _DATABASE) for each in telling(databases_in(text, path)))
            # Dev may compare something with the bare word `prod`. That says nothing about the word in another place.
            for name in named_after(self._environment, text):
                yield _Piece(name, format_path(path) if name in (self._environment.lower(), "prod", "prd") else "")


def _own_addresses(text: Json, path: PropertyPath) -> set[str]:
    """Returns the host names and resource ids in a value, in lower case. Those in a remark lead nowhere."""
    if not isinstance(text, str) or is_name_or_prose(path):
        return set()
    return {each for each in addresses(text, path) if not SHARED_HOST.fullmatch(each)}


def _is_setting(resource: Resource, path: PropertyPath) -> bool:
    """Whether a place says what to connect to: in a linked service, in an argument to one, or by its name."""
    keys = [step for step in path if isinstance(step, str) and step not in _WRAPPERS] or [""]
    is_argument = keys[-3:-1] in (["linkedServiceName", "parameters"], ["linkedService", "parameters"])
    is_own = resource.type == LINKED_SERVICES and not _CHOOSES_AN_OPTION.search(keys[-1])
    return is_argument or is_own or _NAMES_A_STORE.search(keys[-1]) is not None


def _stores_in(text: Json, path: PropertyPath) -> set[str]:
    """Returns the server, database or account in a connection string."""
    parts = (parts_of(text) or {}) if isinstance(text, str) and not is_name_or_prose(path) else {}
    return {value.lower() for name, value in parts.items() if _NAMES_A_STORE.search(name)}


def _values_in(text: Json, path: PropertyPath) -> set[str]:
    """Returns the addresses in a value, and the value itself or what it names if it is a connection string."""
    if not isinstance(text, str) or is_name_or_prose(path):
        return set()
    parts = telling(_stores_in(text, path) if parts_of(text) else [text])
    typed = (each for each in parts if not (is_asterisks(each) or each[0] == "@" or "@{" in each))
    return _own_addresses(text, path) | {each.lower() for each in typed if not SHARED_HOST.fullmatch(each)}
