"""What the service hides of a body, and how `encryptedCredential` brings it back."""

import base64
import json
import re
from collections.abc import Collection, Iterator
from typing import TypeAlias
from uuid import uuid4

from armdeploy.core.jsontext import Json
from armdeploy.core.paths import map_leaves
from armdeploy.sandbox.exchange import at, copied, without
from armdeploy.sandbox.settings import Behaviour

MASK = "*" * 10
ENCRYPTED_CREDENTIAL = "encryptedCredential"

PropertyPath: TypeAlias = tuple[str | int, ...]
Hidden: TypeAlias = dict[PropertyPath, Json]
"""The true value of each place that is shown differently."""

_CONNECTION_STRING: PropertyPath = ("typeProperties", "connectionString")
_PART = re.compile(r"""(?:=\s*+(?:"[^"]*+"|'[^']*+'|\{(?:[^}]|\}\})*+\})|[^;])++""")
_SECRET_PART = re.compile(r"\s*(?:password|pwd|accountkey|sharedaccess(?:key|signature))\s*=(?!\s*['\"]?@)", re.I)
_SECRET_PROPERTIES = (
    "accessToken",
    "accountKey",
    "clientSecret",
    "functionKey",
    "password",
    "sasToken",
    "sasUri",
    "secretAccessKey",
    "servicePrincipalKey",
)


def mask_secure_strings(value: Json) -> Json:
    """The same object when there is nothing to mask."""
    if '"securestring"' not in json.dumps(value).lower():
        return value
    masked = copied(value)
    for path in list(_secure_strings(masked, ())):
        at(masked, *path)["value"] = MASK
    return masked


def mask_strings(value: Json, strings: Collection[str]) -> Json:
    return map_leaves(value, lambda leaf: MASK if isinstance(leaf, str) and leaf in strings else leaf)


def hide_linked_service(properties: dict[str, Json], *, mask_others: bool) -> tuple[dict[str, Json], Hidden]:
    shown, hidden = copied(properties), {}
    for path in [*_secure_strings(properties, ()), *_plain_secrets(properties)]:
        holder, step = at(shown, *path[:-1]), path[-1]
        hidden[path] = secret = holder[step]
        if mask_others or path == _CONNECTION_STRING or path[0] != "typeProperties" or isinstance(step, int):
            holder[step] = {**secret, "value": MASK} if isinstance(secret, dict) else MASK
        else:
            del holder[step]
    text = at(properties, *_CONNECTION_STRING)
    if isinstance(text, str) and _parts(text, secret=True):
        hidden[_CONNECTION_STRING] = text
        shown["typeProperties"]["connectionString"] = _parts(text, secret=False)
    return shown, hidden


def restore(properties: dict[str, Json], hidden: Hidden) -> dict[str, Json]:
    """Fills in what is still masked, absent or stripped. What the client replaced stays."""
    restored: dict[str, Json] = copied(properties)
    for path, secret in hidden.items():
        holder, sent = at(restored, *path[:-1]), at(restored, *path)
        if path == _CONNECTION_STRING and isinstance(secret, str):
            if isinstance(sent, str) and not _parts(sent, secret=True):
                rest = _parts(sent, secret=False)
                holder[path[-1]] = (
                    secret if rest == _parts(secret, secret=False) else rest + _parts(secret, secret=True)
                )
        elif MASK in (sent, at(sent, "value")) or (sent is None and isinstance(holder, dict)):
            holder[path[-1]] = secret
    return restored


def is_masked(secret: Json) -> bool:
    return MASK in (secret, at(secret, "value"))


def new_pointer(factory: str) -> str:
    pointer = {
        "Version": "2017-11-30",
        "ProtectionMode": "Key",
        "SecretContentType": "Plaintext",
        "CredentialId": f"{factory.upper()}_{uuid4()}",
    }
    return base64.b64encode(json.dumps(pointer, indent=2).replace("\n", "\r\n").encode()).decode()


def pointer_of(properties: dict[str, Json]) -> str | None:
    pointer = at(properties, "typeProperties", ENCRYPTED_CREDENTIAL)
    return pointer if isinstance(pointer, str) else None


def with_pointer(properties: dict[str, Json], pointer: str | None) -> dict[str, Json]:
    inner = properties.get("typeProperties")
    if not isinstance(inner, dict):
        return properties
    return {
        **properties,
        "typeProperties": {**inner, ENCRYPTED_CREDENTIAL: pointer} if pointer else without(inner, ENCRYPTED_CREDENTIAL),
    }


def _secure_strings(value: Json, path: PropertyPath) -> Iterator[PropertyPath]:
    if isinstance(value, dict):
        if path and "value" in value and str(value.get("type")).lower() == "securestring":
            yield path
        else:
            for key, child in value.items():
                yield from _secure_strings(child, (*path, key))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from _secure_strings(child, (*path, index))


def _plain_secrets(properties: dict[str, Json]) -> Iterator[PropertyPath]:
    for name in _SECRET_PROPERTIES:
        value = at(properties, "typeProperties", name)
        if isinstance(value, str) and value and not value.startswith("@"):
            yield "typeProperties", name


def _parts(connection_string: str, *, secret: bool) -> str:
    parts = _PART.findall(connection_string)
    return "".join(f"{part};" for part in parts if part.strip() and bool(_SECRET_PART.match(part)) == secret)


class Keyring:
    def __init__(self, factory: str) -> None:
        self._factory = factory
        self._by_pointer: dict[str, Hidden] = {}

    def take_in(self, sent: dict[str, Json], behaviour: Behaviour) -> tuple[dict[str, Json], dict[str, Json]]:
        """A linked service as it really is, and as it is shown."""
        pointer = pointer_of(sent)
        written = with_pointer(sent, None)
        _, sent_secrets = hide_linked_service(written, mask_others=True)
        if pointer in self._by_pointer:
            written = restore(written, self._by_pointer[pointer])
        shown, hidden = hide_linked_service(written, mask_others=behaviour.other_secrets_masked)
        if hidden and not (pointer and all(map(is_masked, sent_secrets.values()))):
            pointer = new_pointer(self._factory)
            self._by_pointer[pointer] = hidden
        return written, with_pointer(shown, pointer)

    def retire(self, old: dict[str, Json], new: dict[str, Json], behaviour: Behaviour) -> None:
        """Called with the shown bodies when one replaces the other."""
        pointer = pointer_of(old)
        if pointer and pointer != pointer_of(new) and not behaviour.old_pointers_resolve:
            self._by_pointer.pop(pointer, None)
