"""What the name of a property, parameter, header or flag says about its value."""

import re
from enum import IntEnum
from functools import lru_cache

from armdeploy.core.regex import lazy_pattern


class Suspicion(IntEnum):
    """How strongly a name or a position suggests a secret. The stronger it is, the less the value's look counts."""

    IDENTIFIER = 0
    """It names an id, a path or the like, which may look random and is still no secret."""
    NONE = 1
    WEAK = 2
    """As `key` and `code`: a secret only if the value looks like one."""
    SECURE_INPUT = 3
    """An activity with Secure input sends it. Teams set that on whole pipelines, so names and dates stay readable."""
    LIKELY = 4
    """As `token` and `AccountKey`: a secret unless the value reads like a column's name."""
    CERTAIN = 5


NAME_WORD = lazy_pattern(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
STEMS = "pass|pw|secret|token|key|sig|code|auth|cred|cookie|session|pat|sas|pin|pfx|jwt|bearer"
"""Each name that is more than `Suspicion.NONE` holds one of these."""

_PASSWORD = lazy_pattern(r"password|passwd|passwort|pwd|passphrase|passcode")
# Hadoop's settings end in the storage account's host.
_STORAGE_SETTING = lazy_pattern(r"fs\.azure\.(?:account\.key|sas\.(?!token\.provider)|account\.oauth2\.client\.secret)")
# Each is matched against the end of a name, without its punctuation. The first match decides.
_ENDINGS = {
    r"(?:partition|sort|row|business|foreign|surrogate|natural|unique|merge|join|hash|public|idempotency|cache)keys?"
    r"|(?:page|paging|next|continuation|skip|delta|sync)token|(?:by|com)pass": Suspicion.IDENTIFIER,
    # These mostly hold the name of a secret in Key Vault.
    r"(?:vault|kv)[a-z]*secret|(?:password|key|token|string)secret": Suspicion.WEAK,
    rf"{_PASSWORD.pattern}|secret|authorization|cookies?|^pfx|(?:principal|encrypted)credential"
    r"|(?:access|api|auth|encryption|functions?|principal|private|secret|shared|signing|apimsubscription)key"
    r"|(?:access|api|auth|bearer|private|refresh|sas|security|session)token|accesssignature|keyfilecontent": (
        Suspicion.CERTAIN
    ),
    r"(?:account|app|application|client|consumer|license|master|storage|subscription)key"
    r"|token|signature|credentials?|sessionid": Suspicion.LIKELY,
    r"keys?|code|secrets|tokens|passwords": Suspicion.WEAK,
}
_BY_ENDING = [(lazy_pattern(rf"(?:{endings})(?:content)?\Z"), suspicion) for endings, suspicion in _ENDINGS.items()]
# Too short to be told from the end of another word.
_BY_LAST_WORD = {
    "pw": Suspicion.CERTAIN,
    **dict.fromkeys(("pass", "pat", "sas", "sig", "pin", "creds", "jwt", "bearer"), Suspicion.LIKELY),
    **dict.fromkeys(("auth", "session"), Suspicion.WEAK),
}
_IDENTIFIES = lazy_pattern(
    r"ids?|guid|names?|path|files?|folders?|directory|container|bucket|table|columns?|fields?|scope|type|version"
    r"|hash|checksum|md|sha|etag|commit|thumbprint|fingerprint|activity|user|account"
    # The collections whose members have random ids in the URLs of Google and Microsoft Graph.
    r"|d|drives|items|sites|spreadsheets"
)
_ADDRESS_WORDS = ("url", "uri", "endpoint", "resource", "audience", "tenant", "issuer")
# Before another word, as in `token_github`, these still suggest a secret.
_LEADING_WORDS = frozenset(("secret", "token", "key", "pat", "sas", "pw", "pass", "jwt", "credential", "creds"))
_SUFFIX = lazy_pattern(
    r"[0-9]+|value|val|text|plain|str|string|base|encoded|header|param|var|old|new|dev|test|qa|uat|prod"
)
_LONGEST_NAME = 200


def lower_ascii(text: str) -> str:
    """Returns the text in lower case and of the same length, which `lower` does not promise."""
    return text.encode("ascii", "replace").decode().lower()


def words_of(name: str) -> list[str]:
    return [word.lower() for word in NAME_WORD.findall(name)]


@lru_cache(maxsize=16384)
def suspicion_of(name: str) -> Suspicion:
    """Judges a name by its last word, so `dbPassword` holds a secret, and `passwordColumn` and `tokenUrl` do not."""
    words = words_of(name[-_LONGEST_NAME:])
    while words and _SUFFIX.fullmatch(words[-1]):
        words.pop()
    if not words:
        return Suspicion.NONE
    if _STORAGE_SETTING.search(name):
        return Suspicion.CERTAIN
    joined = "".join(words)
    for ending, suspicion in _BY_ENDING:
        if ending.search(joined):
            return suspicion
    if words[-1] in _BY_LAST_WORD:
        return _BY_LAST_WORD[words[-1]]
    if _IDENTIFIES.fullmatch(words[-1]):
        return Suspicion.IDENTIFIER
    is_suspect = _PASSWORD.search(joined) or "apikey" in joined or joined.endswith("pass")
    is_leading = not _LEADING_WORDS.isdisjoint(words_of(re.sub(r"(?i)key[-_ ]?vault", " ", name[-_LONGEST_NAME:])))
    is_qualified = (is_suspect or is_leading) and words[-1] not in _ADDRESS_WORDS
    return Suspicion.WEAK if is_qualified else Suspicion.NONE


def suspicion_of_header(name: str) -> Suspicion:
    """Judges the name of an HTTP header. There, a key or a token is nearly always a credential."""
    suspicion, last = suspicion_of(name), "".join(words_of(name)[-1:])
    if suspicion is Suspicion.LIKELY or last in ("auth", "authentication", "session"):
        return Suspicion.CERTAIN
    return Suspicion.LIKELY if suspicion is Suspicion.WEAK and last != "code" else suspicion


def is_password_name(name: str) -> bool:
    """Whether a person may have chosen the value, so that it can be any word and hold any character."""
    return suspicion_of(name) is Suspicion.CERTAIN and bool(_PASSWORD.search(name.lower()))
