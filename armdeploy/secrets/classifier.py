"""Decides what is a secret: by where it stands, by its name, or by how it looks."""

import re
from collections.abc import Hashable, Iterator
from functools import lru_cache

from armdeploy.core.jsonvalues import Json
from armdeploy.core.paths import PropertyPath, walk
from armdeploy.secrets.values import is_secure_string

_SECRET_ENDINGS = ("password", "secret", "key", "token")
_KEY_KINDS = (
    "account|access|api|app|auth|client|encryption|functions?|master|primary|principal|private|secret|subscription"
)
_WORD = rf"password|passwd|pwd|passphrase|secret|token|signature|(?:{_KEY_KINDS})[-_ ]?key"
_SECRET_NAME = re.compile(
    rf"(?:{_WORD}|authorization|principalcredential|encryptedcredential|privatekeycontent|^pfx)\Z", re.IGNORECASE
)
# Each alternative has one group, the secret. One that starts with @ or ', is a Data Factory expression.
_INLINE = re.compile(
    "|".join(
        [
            rf"""(?:{_WORD})\\?["']?\s{{0,9}}[=:]\s{{0,9}}N?\\?"(?!@|',)((?:[^"\\\n]|\\(?!"\s*+(?:[,}}]|\Z)).)++)""",
            rf"""(?:{_WORD})\\{{3}}":\s{{0,9}}\\{{3}}"(?!@)([^"\\\n]++)""",
            r"""(?:password|pwd)\\?":\s{0,9}([0-9]++)""",
            rf"""--(?:\w{{1,20}}-)?(?:{_WORD}) ["']?+(?![@$-])([^\s"'\\]++)""",
            r"""authorization\\?["']\s{0,9}:\s{0,9}\\?["'](?:bearer |basic )?+(?!@)([^"'\\\n]++)""",
            rf"<(?:\w{{1,20}}:)?\w{{0,40}}?(?:{_WORD})>(?!@)([^<>\n]++)(?=</)",
            rf"""(?:{_WORD})["']?\s{{0,9}}[=:]\s{{0,9}}N?'(?![@,])((?:[^'\n]|'')++)""",
            r"(?:password|pwd)=\{(?!@)((?:[^}\n]|\}\})++)",
            r"""(?:password|pwd)=(?![@'"{]|\\")(?P<password>[^\s;]++)""",
            rf"""(?:{_WORD})=(?![@={{])(?P<word>[^\s;&"'\\]++)""",
            r"""(?:password|pwd) {0,3}= {0,3}(?![@={'"]|\\")(?P<spaced>[^\s;]++)""",
            r"""(?:(?<![a-z])sig|[?&](?:code|key))=(?!@)([^\s;&"'\\]++)""",
            r"\b(?:bearer|basic) (?!token|auth)(?=[a-z]{0,40}+[0-9=._~+/-]|[a-z]{20})([a-z0-9._~+/=-]{8,}+)",
            r"://[^\s/:@]{1,200}+:(?!@)([^\s/@]{1,500}+)(?=@[^{])",
            r"PRIVATE KEY-----([^-]++)",
            r"\b(dapi[0-9a-f]{32}|eyJ[\w-]{8,4000}+\.[\w-]{8,}+\.[\w-]*+)",
        ]
    ),
    re.IGNORECASE,
)
# An unquoted value is told from code by what stands around it.
_SURROUNDINGS = 2000
_NO_VALUE = re.compile(r"(?:null|none|true|false|\?|\w+\.\[?\w*(?:password|pwd)\]?)(?:[,)]|\Z)", re.IGNORECASE)
_CALL = re.compile(r"[\w.]+\(")
_SQL_STATEMENT = re.compile(r"\b(?:select\s|delete\s+from\s|update\s+(?:\S+\s+)?set\s)", re.IGNORECASE)
_SQL_COLUMN = re.compile(r"(?:\b(?:set|where|and|or|on|when|not|select)\s|,)[\s(]*+[\w.@]++\Z", re.IGNORECASE)
_SQL_NAME = re.compile(r"(?:[a-z_:][\w.]*+|\[)(?:[,()\w]|\Z)", re.IGNORECASE)
_FIRST_PART = re.compile(r"\s*+\w++\Z")
_LATER_PART = re.compile(r"\s*+(?:[\w.-]++ ){0,2}[\w.-]++\Z")
_NEXT_PART = re.compile(r";\s*+[A-Za-z][\w .-]{0,60}+=")
_REST_OF_PART = re.compile(r"[^;\n]*+")
_CLOSING_QUOTE = re.compile(r"""\\*+(["'])\s*+[,)}\]]""")
_SECRET_WORDS = (
    *("pass", "pwd", "secret", "token", "key", "sig", "code=", "bearer ", "basic ", "dapi", "eyj"),
    *("securestring", "authorization", "credential", "pfx"),
)

_ENDING = re.compile(r"(?i:key|(?<!by)(?<!com)pass|passcode|credentials?)\d?\Z")
_ABBREVIATIONS = ("pat", "sas", "pw", "pin")
_DATA_KEY = re.compile(r"(?:partition|sort|row|business|foreign|surrogate|natural|unique|merge|join)_?key\Z", re.I)
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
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
    """A quick test before masking. False means that nothing in this text or serialised body needs it."""
    return ("://" in text and "@" in text) or any(map(text.lower().__contains__, _SECRET_WORDS))


def inline_spans(text: str) -> Iterator[tuple[int, int]]:
    if len(text) < 5 or not may_contain_secret(text):
        return
    position = 0
    while match := _INLINE.search(text, position):
        start, end = match.span(match.lastindex or 0)
        if match.lastgroup:
            end = _end_of_unquoted(text, start, end, match.lastgroup)
        if end > start:
            yield start, end
        position = end


def _end_of_unquoted(text: str, start: int, end: int, form: str) -> int:
    """Returns where an unquoted secret ends, or `start` if it is not one. `end` is the end of its first word."""
    before = text[max(0, start - _SURROUNDINGS) : start].rstrip("= ")
    earlier, _, clause = before.rpartition(";")
    word = text[start:end]
    if _is_sql_column(clause) and _SQL_NAME.match(word):
        return start
    if form != "word" and (part_end := _end_of_connection_part(text, start, earlier, clause)):
        return part_end
    return start if _NO_VALUE.match(word) or (form == "spaced" and _CALL.match(word)) else end


def _is_sql_column(clause: str) -> bool:
    is_quoted = clause.count("'") % 2 == 1 and not clause.startswith("@")
    return not is_quoted and bool(_SQL_STATEMENT.search(clause) and _SQL_COLUMN.search(clause))


def _end_of_connection_part(text: str, start: int, earlier: str, clause: str) -> int | None:
    """Returns where a password ends in a connection string, where it may hold spaces. None in other text."""
    rest = _REST_OF_PART.match(text, start, start + _SURROUNDINGS)
    end = rest.end() if rest else start
    follows_a_part = "=" in earlier and _LATER_PART.match(clause)
    stands_alone = not earlier and _FIRST_PART.match(clause) and not text[end : end + 3].strip(";\r\n ")
    if not (follows_a_part or stands_alone or _NEXT_PART.match(text, end)) or end - start == _SURROUNDINGS:
        return None
    # The connection string may itself be quoted, in JSON or SQL.
    closing = (each.start() for each in _CLOSING_QUOTE.finditer(text, start, end) if each[1] in earlier + clause)
    return next(closing, end)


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
    """Yields each secret that stands in a body as plain text, with its path."""
    whole: set[PropertyPath] = set()
    for path, value in walk(body):
        if isinstance(value, dict):
            whole.update((*path, key) for key in value if is_secret_property(path and path[-1], value, key))
        elif isinstance(value, str):
            yield from ((path, secret) for secret in ([value] if path in whole else inline_secrets(value)))


def is_named_like_secret(name: str) -> bool:
    last_word = "".join(_NAME_WORD.findall(name)[-1:]).lower()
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
    words = _NAME_WORD.findall(text)
    letters = sum(map(len, words))
    return letters >= 0.9 * len(text) and letters < 3 * len(words)


def could_be_real(path: PropertyPath, text: str) -> bool:
    return not ("@{" in text or _PLACEHOLDER.fullmatch(text.strip()) or any(step in _HOLD_NO_SECRET for step in path))
