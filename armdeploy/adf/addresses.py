"""Finds host names and resource ids in a text. `dbo.orders` and `data.csv` have dots too, so the text must say so."""

import re
from collections.abc import Iterator

from armdeploy.core.paths import PropertyPath
from armdeploy.core.regex import lazy_pattern

HOST_ENDING = lazy_pattern(
    r"\.(?:com|net|org|io|cn|us|uk|de|eu|au|ca|gov|cloud|local|internal|corp|lan)\Z|\A[0-9.]{7,}\Z", re.IGNORECASE
)
ID_SEGMENT = r"""/[^/\s"'?;,\\]++"""
"""The pattern of one step in a resource id, with its slash."""
# Microsoft's own endpoints, and the endings that an expression puts after a name. They belong to no environment.
SHARED_HOST = lazy_pattern(
    r"(?:(?:schema\.)?management|storage|vault|dev|monitor|cognitiveservices)\.azure\.(?:com|net)"
    r"|(?:(?:management|blob|dfs|file|queue|table)\.core|core|database|analysis|login|accounts\.accesscontrol)\.windows\.net"
    r"|(?:dev|sql)\.azuresynapse\.net"
    r"|(?:login\.microsoftonline|graph\.microsoft|api\.powerbi)\.com|(?:www\.w3|json-schema|schema)\.org",
    re.IGNORECASE,
)

_HOST = r"[\w-]++(?:\.[\w-]++)*+"
_RESOURCE_ID = lazy_pattern(rf"((?:/subscriptions|/resourcegroups)(?:{ID_SEGMENT})++)", re.IGNORECASE)
_IN_URL = lazy_pattern(rf"(?:://(?:[^\s/@'\"]++@)?|(?<![\w\\])\\\\|\btcp:)({_HOST})", re.IGNORECASE)
_IN_CONNECTION = lazy_pattern(
    rf"""(?:\A|[;'"]) ?(?:server|data source|host|hostname|address) ?= ?(?!tcp:|\w++://)({_HOST})""", re.IGNORECASE
)
_DOTTED = lazy_pattern(r"(?<![\w-])[\w-]++(?:\.[\w-]++)++")
_CLOUD_ENDING = lazy_pattern(
    r"\.(?:windows|azure[\w-]*+|microsoft|\w++(?<=cloudapi)|dynamics|sharepoint|amazonaws|snowflakecomputing)"
    r"\.(?:net|com|io|us|cn)\Z",
    re.IGNORECASE,
)
_ALONE = lazy_pattern(rf"\s*+({_HOST})(?:[:,][0-9]++|\\\w++)?(?:/\S*+)?\s*+")
_SERVER_PROPERTY = lazy_pattern(r"(?:host|server)(?:_?name)?\Z", re.IGNORECASE)
_URL_PROPERTY = lazy_pattern(r"(?:endpoint|domain|(?<!relative)ur[li]|fqdns)\Z", re.IGNORECASE)
_DATA_PROPERTY = lazy_pattern(r"table|schema|file|folder|path|procedure|column", re.IGNORECASE)
_EMAIL = lazy_pattern(r"(?<![\w.+-])(?<!://)([\w.+-]++)@([\w-]++(?:\.[\w-]++)++)")
_TOP_LEVEL_DOMAIN = lazy_pattern(
    r"\.([a-z]{2}|com|net|org|gov|edu|info|biz|dev|app|cloud|page|tech|site|online|live|team|tools)\Z", re.IGNORECASE
)
_SQL = lazy_pattern(
    r"""(?:\A|['"\n;(]|\*/)[ \t]*+(?:select|insert|update|delete|merge|truncate|exec|execute|call|create|alter|drop"""
    r"|declare|with|use|copy|grant)(?:\s|(?<=use)\[)",
    re.IGNORECASE,
)


def looks_like_sql(text: str) -> bool:
    return _SQL.search(text) is not None


def address_spans(text: str, path: PropertyPath = ()) -> Iterator[tuple[int, int]]:
    """Yields where each host name and resource id starts and ends. `path` is where the text stands in a body."""
    is_sql = looks_like_sql(text)
    for pattern in (_RESOURCE_ID, _IN_URL) if is_sql else (_RESOURCE_ID, _IN_URL, _IN_CONNECTION):
        yield from (found.span(1) for found in pattern.finditer(text))
    for found in _DOTTED.finditer(text):
        is_domain = not is_sql and found[0].count(".") > 1 and found[0].lower().endswith((".com", ".net"))
        if is_domain or _CLOUD_ENDING.search(found[0]):
            yield found.span()
    if (alone := _ALONE.fullmatch(text)) and _is_host(alone[1], path):
        yield alone.span(1)


def addresses(text: object, path: PropertyPath) -> set[str]:
    """Returns the host names and resource ids in a value, in lower case."""
    return {text[start:end].lower() for start, end in address_spans(text, path)} if isinstance(text, str) else set()


def mailbox_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yields the part before the @ of each mail address. A container or a login at an Azure host is none."""
    return (found.span(1) for found in _EMAIL.finditer(text) if not _CLOUD_ENDING.search(found[2]))


def top_level_domain_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yields the public ending of each host name, such as the `dev` of `api.contoso.dev`."""
    hosts = [*address_spans(text, ("url",)), *(found.span(2) for found in _EMAIL.finditer(text))]
    hosts += [found.span() for found in _DOTTED.finditer(text) if found[0].count(".") > 1]
    return (found.span(1) for span in hosts if (found := _TOP_LEVEL_DOMAIN.search(text, *span)))


def own_names(address: str) -> list[str]:
    """Returns the parts of a host name or resource id that its owner chose, and not the cloud."""
    if address.startswith("/"):
        steps = address.split("/")
        return [name for kind, name in zip(steps[1::2], steps[2::2], strict=False) if kind.lower() != "providers"]
    return [address.partition(".")[0] if _CLOUD_ENDING.search(address) else address]


def _is_host(name: str, path: PropertyPath) -> bool:
    keys = (step for step in reversed(path) if isinstance(step, str) and step not in ("value", "defaultValue"))
    key = next(keys, "")
    if _SERVER_PROPERTY.search(key):
        return True
    return "." in name and bool(
        _URL_PROPERTY.search(key) or (HOST_ENDING.search(name) and not _DATA_PROPERTY.search(key))
    )
