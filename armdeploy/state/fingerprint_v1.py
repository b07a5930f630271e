"""Fingerprints as version 1 of the record and of the saved plan hold them.

Frozen: users have these hashes stored, and any change to the result would show them false drift. That is why this
file keeps its own copy of the masking rules. tests/stored/v1/fingerprints.json holds it to them.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache

from armdeploy.adf.kinds import ENDPOINTS, GLOBAL_PARAMETERS, LINKED_SERVICES, NETWORKS, RUNTIMES, TRIGGERS
from armdeploy.adf.resources import Resource
from armdeploy.core.jsonvalues import Json, canonical, transform
from armdeploy.core.paths import PropertyPath, blanked
from armdeploy.secrets.values import SECRET_GAP, Secret

_MASK = "********"
_NEEDS_TIDYING = (":null", ".0,", ".0}", ".0]", "encryptedCredential")
_PART_VALUE = r""""(?:[^"]|"")*+"|'(?:[^']|'')*+'|\{(?:[^}]|\}\})*+\}|[^;]*+"""
_PART = re.compile(rf"\s*+([A-Za-z][\w .-]{{0,60}}?)\s*+=\s*+({_PART_VALUE})\s*+(?:;[\s;]*+|\Z)")
_SECRET_PART = re.compile(r"(?:password|pwd|key|secret|token|signature)\Z")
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
_CLUES = (
    *("pass", "pwd", "secret", "token", "key", "sig", "code=", "bearer ", "basic ", "dapi", "eyj"),
    *("securestring", "authorization", "credential", "pfx"),
)
_matches_secret_name = lru_cache(maxsize=8192)(_SECRET_NAME.search)


def fingerprint(resource: Resource, secret_paths: Iterable[PropertyPath] = ()) -> str:
    """Hashes a body without its secrets, and without what Azure adds or respells."""
    body = _normalized(resource)
    for path in {*secret_paths, *resource.secrets}:
        body = blanked(body, path)
    if resource.type == ENDPOINTS:
        body = {key: value for key, value in body.items() if key != "fqdns"}
    if resource.type in (LINKED_SERVICES, RUNTIMES):
        body = _without_droppable(body)
    if _may_contain_secret(resource.text) or resource.secrets:
        body = mask(body)
    text = resource.text if body is resource.properties else canonical(body)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def mask(value: Json, parent_key: object = None) -> Json:
    if isinstance(value, str):
        bounds = [0, *(position for span in _inline_spans(value) for position in span), len(value)]
        return _MASK.join(value[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True))
    if isinstance(value, dict):
        return {key: _MASK if _holds_secret(parent_key, value, key) else mask(value[key], key) for key in value}
    if isinstance(value, Secret):
        return mask(value.outline.replace(SECRET_GAP, _MASK)) if value.outline and value.public_outline else _MASK
    return [mask(item) for item in value] if isinstance(value, list) else value


def _normalized(resource: Resource) -> Json:
    body = resource.properties
    if any(map(resource.text.__contains__, _NEEDS_TIDYING)):
        body = transform(body, _tidy)
    if resource.type == TRIGGERS and "typeProperties" in body:
        return {**body, "typeProperties": _with_plain_times(body["typeProperties"])}
    if resource.type == NETWORKS:
        return {key: value for key, value in body.items() if (key, value) != ("preventDataExfiltration", False)}
    if resource.type == GLOBAL_PARAMETERS:
        typed = {key: entry for key, entry in body.items() if isinstance(entry, dict) and "type" in entry}
        return body | {key: {**entry, "type": str(entry["type"]).lower()} for key, entry in typed.items()}
    return body


def _tidy(value: Json, _: str) -> Json:
    if isinstance(value, dict):
        return {key: child for key, child in value.items() if child is not None and key != "encryptedCredential"}
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _with_plain_times(value: Json, key: str = "") -> Json:
    if isinstance(value, dict):
        return {name: _with_plain_times(child, name) for name, child in value.items()}
    try:
        time = datetime.fromisoformat(value) if key.endswith("Time") else None
    except (ValueError, TypeError):
        time = None
    if time is None or time.year in (1, 9999):
        return value
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z") if time.tzinfo else time.isoformat()


def _without_droppable(value: Json, parent_key: str = "") -> Json:
    if isinstance(value, str):
        return _without_secret_parts(value) if "=" in value else value
    if not isinstance(value, dict):
        return value
    kept = {
        key: _without_droppable(child, key)
        for key, child in value.items()
        if not (_holds_secret(parent_key, value, key) or key == "interactiveQuery")
        and not (isinstance(child, str) and (_is_secret_name(key) or key == "sasUri" or re.fullmatch(r"\*{3,}", child)))
    }
    return {} if _is_secure(value) else {key: each for key, each in kept.items() if each != {}}


def _without_secret_parts(text: str) -> str:
    parts, position = {}, 0
    while position < len(text):
        if not (match := _PART.match(text, position)):
            return text
        parts[match[1].lower()], position = match[2].strip(), match.end()
    return ";".join(f"{name}={value}" for name, value in sorted(parts.items()) if not _SECRET_PART.search(name))


def _holds_secret(parent_key: object, holder: dict[str, Json], key: str) -> bool:
    value = holder[key]
    if key == "value" and _is_secure(holder):
        return True
    if not isinstance(value, str) or not value or value.startswith("@"):
        return False
    if key in ("value", "defaultValue"):
        names = parent_key, holder.get("name") or holder.get("variableName")
        return any(map(_is_secret_name, names)) or _is_secure(holder)
    return _is_secret_name(key)


def _is_secure(holder: dict[str, Json]) -> bool:
    return str(holder.get("type")).lower() == "securestring"


def _is_secret_name(name: object) -> bool:
    return isinstance(name, str) and _matches_secret_name(name) is not None


def _may_contain_secret(text: str) -> bool:
    return ("://" in text and "@" in text) or any(map(text.lower().__contains__, _CLUES))


def _inline_spans(text: str) -> Iterator[tuple[int, int]]:
    if len(text) < 5 or not _may_contain_secret(text):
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
    rest = _REST_OF_PART.match(text, start, start + _SURROUNDINGS)
    end = rest.end() if rest else start
    follows_a_part = "=" in earlier and _LATER_PART.match(clause)
    stands_alone = not earlier and _FIRST_PART.match(clause) and not text[end : end + 3].strip(";\r\n ")
    if not (follows_a_part or stands_alone or _NEXT_PART.match(text, end)) or end - start == _SURROUNDINGS:
        return None
    # The connection string may itself be quoted, in JSON or SQL.
    closing = (each.start() for each in _CLOSING_QUOTE.finditer(text, start, end) if each[1] in earlier + clause)
    return next(closing, end)
