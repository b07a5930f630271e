"""Connection strings, which the service rewrites: it takes the secret parts out and adds a semicolon."""

import re

_VALUE = r""""(?:[^"]|"")*+"|'(?:[^']|'')*+'|\{(?:[^}]|\}\})*+\}|[^;]*+"""
_PART = re.compile(rf"\s*+([A-Za-z][\w .-]{{0,60}}?)\s*+=\s*+({_VALUE})\s*+(?:;[\s;]*+|\Z)")
_SECRET_PART = re.compile(r"(?:password|pwd|key|secret|token|signature)\Z")


def parts_of(text: str) -> dict[str, str] | None:
    """By lower-case name; None if the text is no connection string."""
    parts, position = {}, 0
    while position < len(text):
        match = _PART.match(text, position)
        if not match:
            return None
        parts[match[1].lower()], position = match[2].strip(), match.end()
    return parts or None


def is_secret_part(name: str) -> bool:
    return _SECRET_PART.search(name) is not None


def with_secret_parts(stripped: str, source: str) -> str:
    """The stripped string, completed with the secret parts of another."""
    present = {name for name, value in (parts_of(stripped) or {}).items() if value.strip("*")}
    kept = [match for match in _PART.finditer(stripped) if match[1].lower() in present or match[2] == ""]
    added = [match for match in _PART.finditer(source) if is_secret_part(match[1].lower())]
    pairs = kept + [match for match in added if match[1].lower() not in present]
    return ";".join(f"{match[1]}={match[2].strip()}" for match in pairs)
