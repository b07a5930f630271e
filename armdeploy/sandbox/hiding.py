"""What the service hides of a body, and how `encryptedCredential` brings it back."""

import base64
import json
import re
from collections.abc import Collection, Iterator
from typing import TypeAlias
from uuid import uuid4

from armdeploy.core.jsonvalues import Json, dig, map_leaves, transform
from armdeploy.sandbox.exchange import copied, without
from armdeploy.sandbox.settings import Behaviour

MASK = "*" * 10
ENCRYPTED_CREDENTIAL = "encryptedCredential"

PropertyPath: TypeAlias = tuple[str | int, ...]
Hidden: TypeAlias = dict[PropertyPath, Json]
"""The true value at each path that is shown differently."""

_CONNECTION_STRING: PropertyPath = ("typeProperties", "connectionString")
_PART = re.compile(r"""(?:=\s*+(?:"[^"]*+"|'[^']*+'|\{(?:[^}]|\}\})*+\})|[^;])++""")
_SECRET_PART = re.compile(r"\s*(?:password|pwd|accountkey|sharedaccess(?:key|signature))\s*=(?!\s*['\"]?@)", re.I)
_SECRET_PROPERTIES = (
    *("accessToken", "accountKey", "clientSecret", "functionKey", "password"),
    *("sasToken", "sasUri", "secretAccessKey", "servicePrincipalKey"),
)


def mask_secure_strings(value: Json) -> Json:
    """Masks every SecureString. Returns the same object if there is none."""
    if '"securestring"' not in json.dumps(value).lower():
        return value
    return transform(value, lambda part, _: {**part, "value": MASK} if part is not value and _is_secure(part) else part)


def mask_strings(value: Json, strings: Collection[str]) -> Json:
    return map_leaves(value, lambda leaf: MASK if isinstance(leaf, str) and leaf in strings else leaf)


def hide_linked_service(properties: dict[str, Json], *, mask_others: bool) -> tuple[dict[str, Json], Hidden]:
    shown, hidden = copied(properties), {}
    for path in [*_secure_strings(properties, ()), *_plain_secrets(properties)]:
        holder, step = dig(shown, *path[:-1]), path[-1]
        hidden[path] = secret = holder[step]
        if mask_others or path == _CONNECTION_STRING or path[0] != "typeProperties" or isinstance(step, int):
            holder[step] = {**secret, "value": MASK} if isinstance(secret, dict) else MASK
        else:
            del holder[step]
    text = dig(properties, *_CONNECTION_STRING)
    if isinstance(text, str) and _parts(text, secret=True):
        hidden[_CONNECTION_STRING] = text
        shown["typeProperties"]["connectionString"] = _parts(text, secret=False)
    return shown, hidden


def restore(properties: dict[str, Json], hidden: Hidden) -> dict[str, Json]:
    """Fills in what is still masked, absent or stripped. What the client replaced stays."""
    restored: dict[str, Json] = copied(properties)
    for path, secret in hidden.items():
        holder, sent = dig(restored, *path[:-1]), dig(restored, *path)
        if path == _CONNECTION_STRING and isinstance(secret, str):
            if isinstance(sent, str) and not _parts(sent, secret=True):
                rest = _parts(sent, secret=False)
                holder[path[-1]] = (
                    secret if rest == _parts(secret, secret=False) else rest + _parts(secret, secret=True)
                )
        elif MASK in (sent, dig(sent, "value")) or (sent is None and isinstance(holder, dict)):
            holder[path[-1]] = secret
    return restored


def is_masked(secret: Json) -> bool:
    return MASK in (secret, dig(secret, "value"))


def new_pointer(factory: str) -> str:
    pointer = {
        "Version": "2017-11-30",
        "ProtectionMode": "Key",
        "SecretContentType": "Plaintext",
        "CredentialId": f"{factory.upper()}_{uuid4()}",
    }
    return base64.b64encode(json.dumps(pointer, indent=2).replace("\n", "\r\n").encode()).decode()


def pointer_of(properties: dict[str, Json]) -> str | None:
    pointer = dig(properties, "typeProperties", ENCRYPTED_CREDENTIAL)
    return pointer if isinstance(pointer, str) else None


def with_pointer(properties: dict[str, Json], pointer: str | None) -> dict[str, Json]:
    inner = properties.get("typeProperties")
    if not isinstance(inner, dict):
        return properties
    return {
        **properties,
        "typeProperties": {**inner, ENCRYPTED_CREDENTIAL: pointer} if pointer else without(inner, ENCRYPTED_CREDENTIAL),
    }


def _is_secure(value: Json) -> bool:
    return isinstance(value, dict) and "value" in value and str(value.get("type")).lower() == "securestring"


def _secure_strings(value: Json, path: PropertyPath) -> Iterator[PropertyPath]:
    if path and _is_secure(value):
        yield path
    elif isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _secure_strings(child, (*path, step))


def _plain_secrets(properties: dict[str, Json]) -> Iterator[PropertyPath]:
    for name in _SECRET_PROPERTIES:
        value = dig(properties, "typeProperties", name)
        if isinstance(value, str) and value and not value.startswith("@"):
            yield "typeProperties", name


def _parts(connection_string: str, *, secret: bool) -> str:
    parts = _PART.findall(connection_string)
    return "".join(f"{part};" for part in parts if part.strip() and bool(_SECRET_PART.match(part)) == secret)


class Keyring:
    def __init__(self, factory: str) -> None:
        self._factory = factory
        self._by_pointer: dict[str, Hidden] = {}

    def store_secrets(self, sent: dict[str, Json], behaviour: Behaviour) -> tuple[dict[str, Json], dict[str, Json]]:
        """Stores a linked service's secrets. Returns its true body and the body that is shown."""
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
        """Forgets the old secrets when one shown body replaces another, if the behaviour says so."""
        pointer = pointer_of(old)
        if pointer and pointer != pointer_of(new) and not behaviour.old_pointers_resolve:
            self._by_pointer.pop(pointer, None)
