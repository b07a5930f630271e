"""Parses connection strings."""

from armdeploy.core.jsonvalues import Json
from armdeploy.core.regex import lazy_pattern
from armdeploy.secrets.classifier import is_secret_part
from armdeploy.secrets.computed import is_computed
from armdeploy.secrets.values import SECRET_GAP, Secret, is_asterisks, is_secure_string

_VALUE = r""""(?:[^"]|"")*+"|'(?:[^']|'')*+'|\{(?:[^}]|\}\})*+\}|[^;]*+"""
_PART = lazy_pattern(rf"\s*+([A-Za-z][\w .-]{{0,60}}?)\s*+=\s*+({_VALUE})\s*+(?:;[\s;]*+|\Z)")

# Only these are named: any other "name" may be a piece of a password that holds ; or =.
_KNOWN = (
    *("Server", "Data Source", "Host", "Port", "Database", "Initial Catalog", "DB", "Schema", "Warehouse", "Role"),
    *("User", "User ID", "UID", "Username", "Authentication", "Integrated Security", "Driver", "DSN", "SID"),
    *("Encrypt", "TrustServerCertificate", "SslMode", "Connection Timeout", "ApplicationIntent", "ServiceName"),
    *("AccountName", "AccountEndpoint", "Endpoint", "BlobEndpoint", "EndpointSuffix", "DefaultEndpointsProtocol"),
    *("Password", "Pwd", "AccountKey", "SharedAccessKey", "SharedAccessKeyName", "SharedAccessSignature"),
)
_SPELLINGS = {name.lower(): name for name in _KNOWN}


def parts_of(text: str) -> dict[str, str] | None:
    """Returns the parts by lower-case name, or None if the text is not a connection string."""
    parts, position = {}, 0
    while position < len(text):
        match = _PART.match(text, position)
        if not match:
            return None
        parts[match[1].lower()], position = match[2].strip(), match.end()
    return parts or None


def outline_of(text: str) -> str | None:
    """Returns a connection string's well-known parts, with a gap for each secret one. None if it has none to show.

    An expression is no secret, so it stays in any part.
    """
    shown = {
        _SPELLINGS.get(name, name): SECRET_GAP if is_secret_part(name) and not is_computed(value) else value
        for name, value in (parts_of(text) or {}).items()
        if name in _SPELLINGS or is_computed(value)
    }
    return ";".join(f"{name}={value}" for name, value in shown.items()) if set(shown.values()) - {SECRET_GAP} else None


def has_only_known_parts(parts: dict[str, str]) -> bool:
    return all(name in _SPELLINGS or is_computed(value) for name, value in parts.items())


def with_secret_parts(stripped: str, source: str) -> str:
    """Completes a connection string that Azure stripped, with the secret parts of another."""
    present = {name for name, value in (parts_of(stripped) or {}).items() if value.strip("*")}
    kept = [match for match in _PART.finditer(stripped) if match[1].lower() in present or match[2] == ""]
    added = [match for match in _PART.finditer(source) if is_secret_part(match[1].lower())]
    pairs = kept + [match for match in added if match[1].lower() not in present]
    return ";".join(f"{match[1]}={match[2].strip()}" for match in pairs)


def differing_parts(old: Json, new: Json) -> tuple[str, ...]:
    """Names the well-known parts in which two connection strings differ."""
    before, after = _parts(old), _parts(new)
    if not (before and after):
        return ()
    names = [name for name in {**after, **before} if _differs(name, before.get(name), after.get(name))]
    known = [_SPELLINGS[name] for name in names if name in _SPELLINGS]
    return (*known, "others") if known and len(known) < len(names) else tuple(known)


def _parts(value: Json) -> dict[str, str] | None:
    if isinstance(value, Secret):
        return _parts(value.outline if value.value is None else value.value)
    if is_secure_string(value):
        return _parts(value["value"])
    return parts_of(value) if isinstance(value, str) else None


def _differs(name: str, old: str | None, new: str | None) -> bool:
    if old is None:
        # The service takes the secret parts out.
        return not is_secret_part(name)
    return new is None or (old != new and SECRET_GAP not in new and not is_asterisks(old))
