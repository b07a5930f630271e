"""Decides which values Azure may hide, and which ones a variable group must treat as secret.

What a report masks is decided in `structure.py`. That is more, and never affects a comparison.
"""

import re
from collections.abc import Hashable, Iterator
from functools import lru_cache

from armdeploy.core.jsonvalues import Json
from armdeploy.core.paths import PropertyPath, walk
from armdeploy.secrets.inline import inline_spans
from armdeploy.secrets.looks import is_placeholder
from armdeploy.secrets.looks import looks_random as looks_random
from armdeploy.secrets.names import Suspicion, suspicion_of
from armdeploy.secrets.values import is_secure_string

_SECRET_ENDINGS = ("password", "secret", "key", "token")
_KEY_KINDS = "account|access|api|app|auth|client|encryption|functions?|master|principal|private|secret|subscription"
_WORD = rf"password|passwd|pwd|passphrase|secret|token|signature|(?:{_KEY_KINDS})[-_ ]?key"
_SECRET_NAME = re.compile(
    rf"(?:{_WORD}|authorization|principalcredential|encryptedcredential|privatekeycontent|^pfx)\Z", re.IGNORECASE
)
_SECRET_WORDS = (
    *("pass", "pwd", "secret", "token", "key", "sig", "code=", "bearer ", "basic ", "dapi", "eyj"),
    *("securestring", "authorization", "credential", "pfx"),
)

_MAY_BE_KEY = re.compile(r"(?:key|pass)\d?\Z", re.IGNORECASE)
# A pointer to a credential that the service keeps, and the names of paging tokens.
_HOLD_NO_SECRET = ("encryptedCredential", "paginationRules")


@lru_cache(maxsize=8192)
def is_secret_name(name: Hashable) -> bool:
    """Whether Azure may hide a value of this name. Unlike `suspicion_of`, a wider test would compare less."""
    return isinstance(name, str) and _SECRET_NAME.search(name) is not None


def has_secret_ending(name: str) -> bool:
    """Whether a variable of this name is secret without being listed under `secrets:`."""
    return name.lower().endswith(_SECRET_ENDINGS)


def is_secret_part(name: str) -> bool:
    """Whether Azure may take this part out of a connection string."""
    return name.lower().endswith((*_SECRET_ENDINGS, "pwd", "signature"))


def may_be_withheld(key: str) -> bool:
    """Whether Azure may leave this setting out of a linked service. It may take any SAS URI for a secret."""
    return is_secret_name(key) or key == "sasUri"


def may_contain_secret(text: str) -> bool:
    """A quick test of a serialised body, before `find_typed_secrets`. It does not say whether to call `mask`."""
    return ("://" in text and "@" in text) or any(map(text.lower().__contains__, _SECRET_WORDS))


def inline_secrets(text: str) -> list[str]:
    """Lists the passwords, keys and signatures inside an ordinary string."""
    return [text[start:end] for start, end in inline_spans(text)]


def is_secret_property(parent_key: Hashable, holder: dict[str, Json], key: str) -> bool:
    """Whether `holder[key]` is a whole secret because of its name or its surroundings."""
    value = holder[key]
    if key == "value" and is_secure_string(holder):
        return True
    if not isinstance(value, str) or not value or value.startswith("@"):
        return False
    if key in ("value", "defaultValue"):
        named = is_secret_name(parent_key) or is_secret_name(str(holder.get("name") or holder.get("variableName")))
        return named or str(holder.get("type")).lower() == "securestring"
    return is_secret_name(key)


def find_typed_secrets(body: Json) -> Iterator[tuple[PropertyPath, str]]:
    """Yields each secret in a body's plain text that Azure may hide in a linked service, with its path."""
    whole: set[PropertyPath] = set()
    for path, value in walk(body):
        if path[:1] in (("description",), ("annotations",)):
            continue
        if isinstance(value, dict):
            whole.update((*path, key) for key in value if is_secret_property(path and path[-1], value, key))
        elif isinstance(value, str):
            yield from ((path, secret) for secret in ([value] if path in whole else inline_secrets(value)))


def is_named_like_secret(name: str) -> bool:
    """Whether the name alone is a reason to keep a value out of a file or a message."""
    least = Suspicion.WEAK if _MAY_BE_KEY.search(name) else Suspicion.LIKELY
    return is_secret_name(name) or suspicion_of(name) >= least


def could_be_real(path: PropertyPath, text: str) -> bool:
    return not (is_placeholder(text) or any(step in _HOLD_NO_SECRET for step in path))
