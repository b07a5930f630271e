"""Decides which values Azure may hide, and which ones a variable group must treat as secret.

What a report masks is decided in `structure.py`. That is more, and never affects a comparison.
"""

import re
from collections.abc import Hashable, Iterator
from functools import lru_cache

from armdeploy.core.jsonvalues import Json
from armdeploy.core.paths import PropertyPath, walk
from armdeploy.secrets.inline import inline_spans
from armdeploy.secrets.names import NAME_WORD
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

_ENDING = re.compile(r"(?i:key|(?<!by)(?<!com)pass|passcode|credentials?)\d?\Z")
_ABBREVIATIONS = ("pat", "sas", "pw", "pin")
_DATA_KEY = re.compile(r"(?:partition|sort|row|business|foreign|surrogate|natural|unique|merge|join)_?key\Z", re.I)
_HEXADECIMAL = re.compile(r"[0-9a-fA-F]{32,}")
_TOKEN = re.compile(r"[A-Za-z0-9+/_~.-]{20,}={0,2}")

_PLACEHOLDER = re.compile(
    r"""(?:bearer|basic)?\W*+ | (?:(?:bearer|basic)\ )? (?:
        x++ | 0 | true | false | null | none | n/?a | todo | tbd | dummy | placeholder | change[-_ ]?me
        | (?:your|enter|insert|replace)[-_ ].*
        | <.*> | \{.*\} | \[.*\] | [$\#]\{.*\}\#? | \$\(.*\) | %\w+% | __\w+__
        | @.* | \$[.\[].*  # an expression, or a JSON path
    )""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
# A pointer to a credential that the service keeps, and the names of paging tokens.
_HOLD_NO_SECRET = ("encryptedCredential", "paginationRules")


@lru_cache(maxsize=8192)
def is_secret_name(name: Hashable) -> bool:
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
    last_word = "".join(NAME_WORD.findall(name)[-1:]).lower()
    return (
        is_secret_name(name) or last_word in _ABBREVIATIONS or bool(_ENDING.search(name) and not _DATA_KEY.search(name))
    )


def looks_random(text: str) -> bool:
    """Whether text looks like a generated key. Names, paths and ids have longer words or more punctuation."""
    if _HEXADECIMAL.fullmatch(text):
        return True
    if not _TOKEN.fullmatch(text):
        return False
    if text.endswith("="):
        return True
    words = NAME_WORD.findall(text)
    letters = sum(map(len, words))
    return letters >= 0.9 * len(text) and letters < 3 * len(words)


def could_be_real(path: PropertyPath, text: str) -> bool:
    return not ("@{" in text or _PLACEHOLDER.fullmatch(text.strip()) or any(step in _HOLD_NO_SECRET for step in path))
