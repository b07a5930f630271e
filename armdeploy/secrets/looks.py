"""What a value's look says: a well-known key format, a generated key, a password, or a plain word."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from armdeploy.core.regex import lazy_pattern
from armdeploy.secrets.names import NAME_WORD, Suspicion, suspicion_of

Span: TypeAlias = tuple[int, int]

# Each has one group, the secret.
_KEY_FORMATS = lazy_pattern(
    r"""BEGIN\ (?:[A-Z]++\ )?PRIVATE\ KEY(?:\ BLOCK)?-----((?:[^-]++|-(?!----))++)
    | (?<![\w-])(
        eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+                             # JSON web token
        | dapi[0-9a-f]{32}(?:-[0-9]++)?                                # Databricks
        | [\w~.-]{3}[78]Q~[\w~.-]{31,}+                                # Microsoft Entra
        | (?=[a-z]{0,30}+[2-7])[a-z2-7]{52}(?![\w-])                   # Azure DevOps
        | (?:gh[pousr]|npm|hf|shpat)_[A-Za-z0-9]{30,}+ | github_pat_\w{20,}+ | glpat-[\w-]{16,}+
        | xox[abeprs]-[\w-]{10,}+                                      # Slack
        | A[KS]IA[A-Z0-9]{16}\b                                        # Amazon
        | AIza[\w-]{30,}+ | ya29\.[\w-]{20,}+ | GOCSPX-[\w-]{20,}+     # Google
        | [sr]k_(?:live|test)_[A-Za-z0-9]{16,}+                        # Stripe
        | sk-(?:proj-|ant-|(?=[A-Za-z0-9]{20}))[\w-]{20,}+             # OpenAI, Anthropic
        | SG\.[\w-]{16,}+\.[\w-]{16,}+                                 # SendGrid
    )
    | (?<![A-Za-z0-9+/])([A-Za-z0-9+/]{86}==)                          # Azure Storage, Cosmos DB, Batch
    """,
    re.VERBOSE,
)
_SHORTEST_KEY = 16
_TOKEN = lazy_pattern(rf"[A-Za-z0-9+/_~-]{{{_SHORTEST_KEY},}}+(?:(?:=|%3[Dd]){{1,2}}+(?![\w'\"@]\w))?")
_LONG_RUN = lazy_pattern(rf"[A-Za-z0-9]{{{_SHORTEST_KEY},}}+")
_SYLLABLES = lazy_pattern(r"[A-Z]?[a-z]{3,}+")
_VOWEL = lazy_pattern(r"[aeiouyAEIOU]")
_NAME_BEFORE = lazy_pattern(r"""(?<![\w-])([\w-]++)(?:[\s\\"'\]=:(>/]++|\s++(?i:in)[\s('"]++)\Z""")

_HEXADECIMAL = lazy_pattern(r"(?=[0-9-]*+[a-fA-F])[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3,}+[0-9a-fA-F]*+")
_BASE64 = lazy_pattern(r"[A-Za-z0-9+/_-]{14,}+={1,2}")
_MIXED = lazy_pattern(r"[a-z][0-9]++[a-z]|[0-9][A-Za-z]++[0-9]++[A-Za-z]++[0-9]")
_SYMBOL = lazy_pattern(r"[!#$%^&*?@~+]")
_ADDRESS = lazy_pattern(r"(?:[a-z][a-z0-9+]*+://|/).*|[\w./@=-]+\.[a-z]{2,8}", re.DOTALL)
_COLUMN = r"[\[\"'`]?(?:[A-Z][A-Za-z_. ]*+|[a-z]++[A-Z_.][A-Za-z_.]*+|id|[0-9]{1,3})[\]\"'`]?"
_COLUMNS = lazy_pattern(rf"{_COLUMN}(?:[,;|] ?{_COLUMN})*+")
_PIECE = r"""[^\s"'{}\[\]()<>,;:=&\\\0]"""
_ONE_VALUE = lazy_pattern(rf"(?![0-9]{{4}}-[0-9]{{2}}-){_PIECE}{{6,}}+")
_STANDS_FOR_A_VALUE = lazy_pattern(
    r"""(?i:true|false|null|none) | \*++
    | \$\([\w. -]++\) | \$\{[^{}]++\} | \#\{[^{}]++\}\#? | \{\{[^{}]++\}\} | %\w++% | \$[A-Z_]++ | \$env:\w++
    | \$(?:\.[\w.]++|\['[^']++'\])++  # a JSON path""",
    re.VERBOSE,
)
_PLACEHOLDER = lazy_pattern(
    r"""(?:bearer|basic)?\W*+ | (?:(?:bearer|basic)\ )? (?:
        x++ | 0 | true | false | null | none | n/?a | todo | tbd | dummy | placeholder | change[-_ ]?me
        | (?:your|enter|insert|replace)[-_ ].*
        | <.*> | \{.*\} | \[.*\] | [$\#]\{.*\}\#? | \$\(.*\) | %\w+% | __\w+__
        | @.* | \$[.\[].*  # an expression, or a JSON path
    )""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_ONE_KEY = lazy_pattern(r"[A-Za-z0-9+/_~.-]{20,}={0,2}")
_LONG_HEXADECIMAL = lazy_pattern(r"[0-9a-fA-F]{32,}")


def is_placeholder(text: str) -> bool:
    """Whether text only stands where a secret would, as `changeme` and `<password>` do."""
    return "@{" in text or _PLACEHOLDER.fullmatch(text.strip()) is not None


def is_secret_value(suspicion: Suspicion, value: str) -> bool:
    """Whether all of a value is a secret, given what its name or position suggests."""
    value = value.strip()
    if not value or suspicion < Suspicion.WEAK or _STANDS_FOR_A_VALUE.fullmatch(value):
        return False
    if suspicion is Suspicion.CERTAIN or _looks_secret(value.strip("'\"")):
        return True
    if suspicion is Suspicion.WEAK or _COLUMNS.fullmatch(value) or _ADDRESS.fullmatch(value):
        return False
    return suspicion is Suspicion.LIKELY or bool(_ONE_VALUE.fullmatch(value))


def is_more_than_a_word(value: str) -> bool:
    """Whether a word in a sentence may be a password, as `Hunter2` and `s3cret!` may and `required` may not."""
    value = value.rstrip(".,:!?)")
    is_mixed = any(map(str.isalpha, value)) and (any(map(str.isdigit, value)) or _SYMBOL.search(value))
    return len(value) >= 6 and bool(is_mixed) and not _ADDRESS.fullmatch(value)


def _looks_secret(value: str) -> bool:
    if len(value) < 8 or len(value.split(maxsplit=1)) > 1 or value.startswith(("{", "<")):
        return False
    if _BASE64.fullmatch(value) or _HEXADECIMAL.fullmatch(value):
        return True
    if _ADDRESS.fullmatch(value):
        return False
    if _SYMBOL.search(value) and any(map(str.isdigit, value)) and any(map(str.isalpha, value)):
        return True
    runs = re.findall(r"[A-Za-z0-9]{8,}+", value)
    return any(_MIXED.search(run) or (len(run) >= _SHORTEST_KEY and _has_no_words(run)) for run in runs)


def password_like_spans(text: str) -> Iterator[Span]:
    """Finds each word that may be a password, in text that is said to hold a secret somewhere."""
    for word in re.finditer(rf"{_PIECE}++", text):
        if _ONE_VALUE.fullmatch(word[0]) and is_more_than_a_word(word[0]):
            yield word.span()


def key_format_spans(text: str) -> Iterator[Span]:
    """Finds the keys that their issuers give a recognisable form."""
    for match in _KEY_FORMATS.finditer(text) if len(text) >= _SHORTEST_KEY else ():
        yield match.span(match.lastindex or 0)


def generated_spans(text: str) -> Iterator[Span]:
    """Finds random mixtures of capitals, small letters and digits, unless the word before calls them an id."""
    for token in _TOKEN.finditer(text):
        is_whole = _is_generated(token[0]) and not text.endswith(".", 0, token.start())
        runs = (run for run in _LONG_RUN.finditer(text, *token.span()) if _is_generated(run[0]))
        for match in [token] if is_whole else runs:
            name = _NAME_BEFORE.search(text, max(0, match.start() - 80), match.start())
            if not (name and suspicion_of(name[1]) is Suspicion.IDENTIFIER):
                yield match.span()


def looks_random(text: str) -> bool:
    """Whether all of a text may be a generated key. It says yes sooner than `generated_spans` does."""
    if not _ONE_KEY.fullmatch(text):
        return False
    is_dense = sum(map(str.isalnum, text)) >= 0.9 * len(text)
    return text.endswith("=") or bool(_LONG_HEXADECIMAL.fullmatch(text)) or (is_dense and _has_short_words(text))


def _is_generated(text: str) -> bool:
    # Hashes and GUIDs have letters of one case, and numbered ids such as Salesforce's are padded with zeros.
    is_mixed = any(map(str.isdigit, text)) and text not in (text.lower(), text.upper())
    is_padded = "000" in text and len(text) < 32
    return is_mixed and not is_padded and sum(map(text.count, "/_-")) * 8 < len(text) and _has_no_words(text)


def _has_no_words(text: str) -> bool:
    readable = sum(len(word) for word in _SYLLABLES.findall(text) if _VOWEL.search(word))
    is_unreadable = readable < len(text) * (0.3 if len(text) < 24 else 0.45)
    return is_unreadable and _has_short_words(text) and not _is_coded_name(text)


def _has_short_words(text: str) -> bool:
    """Whether text changes between capitals, small letters and digits too often to be a name."""
    words = NAME_WORD.findall(text)
    return sum(map(len, words)) < 3 * len(words)


def _is_coded_name(text: str) -> bool:
    """Whether text is words and codes in capitals, as in `SalesFY24Q3_ECC6`. A key has stray small letters."""
    small = re.findall(r"[A-Z]?[a-z]++", text)
    is_divided = "_" in text or "-" in text
    return is_divided and bool(small) and all(len(word) >= 3 and _VOWEL.search(word) for word in small)
