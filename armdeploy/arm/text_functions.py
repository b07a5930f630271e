"""Template functions of text: strings, formats, encodings, URIs and hashes."""

import base64
import hashlib
import re
import struct
import uuid
from urllib.parse import quote, unquote, unquote_plus

from armdeploy.arm.errors import ITEM_SIZE, MAX_VALUE_SIZE, ExpressionError, check_size, over_limit
from armdeploy.arm.values import SLOW, Function, as_text
from armdeploy.core.jsontext import parse_json
from armdeploy.core.jsonvalues import Json
from armdeploy.core.problems import Refused

_WIDE = re.compile("[\U00010000-\U0010ffff]")

_MAX_DELIMITER_TEXT = 256

_PIECE = re.compile(r"\{\{|\}\}|\{([0-9]{1,6}) *+(?:, *+(-?[0-9]{1,6}) *+)?(?::([^{}]*+))?\}|[{}]")
_NUMBER_FORMAT = re.compile(r"([DdNnFfXx])([0-9]{0,2})|0{1,99}")

_URI = re.compile(
    r"(?:(?P<scheme>[A-Za-z][\w+.-]*+):)?(?://(?P<host>[^/?#]*+))?(?P<path>[^?#]*+)(?P<query>[^#]*+)(?P<fragment>.*)",
    re.DOTALL,
)
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}

_NAMESPACE = uuid.UUID("11fb06fb-712d-4ddd-98c7-e71bbd588830")
_WORD = 0xFFFFFFFF
_FIRST, _SECOND = 0x239B961B, 0xAB0E9789


def to_units(text: str) -> str:
    """Splits text into UTF-16 units, which is what ARM's lengths and positions count."""
    if text.isascii() or not _WIDE.search(text):
        return text
    return "".join(map(chr, memoryview(text.encode("utf-16", "surrogatepass")).cast("H")[1:]))


def from_units(text: str) -> str:
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def upper(text: str) -> str:
    """Converts letter by letter as .NET does, so that ß stays."""
    if text.isascii():
        return text.upper()
    return text.translate({ord(c): c.upper() for c in set(text) if len(c.upper()) == 1})


def lower(text: str) -> str:
    return (
        text.lower()
        if text.isascii()
        else text.translate({ord(c): c.lower() for c in set(text) if len(c.lower()) == 1})
    )


def utf8(text: str) -> bytes:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def _substring(text: str, start: int, length: int | None = None) -> str:
    units = to_units(text)
    end = len(units) if length is None else start + length
    if not 0 <= start <= end <= len(units):
        raise ExpressionError("substring() reaches outside its string")
    return from_units(units[start:end])


def _replace(text: str, old: str, new: str) -> str:
    if not old:
        raise ExpressionError("replace() cannot replace an empty string")
    check_size(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _pad_left(value: str | int, width: int, padding: str = " ") -> str:
    if len(to_units(padding)) != 1 or width < 0:
        raise ExpressionError("padLeft() takes a length that is not negative, and one character to pad with")
    check_size(width)
    return from_units(to_units(str(value)).rjust(width, padding))


def _split(text: str, delimiter: Json) -> list[str]:
    given = delimiter if isinstance(delimiter, list) else [delimiter]
    if not all(isinstance(item, str) for item in given):
        raise ExpressionError("split() takes strings as delimiters")
    delimiters = [item for item in given if item]
    # Splitting stops one piece past the size limit, which is enough to refuse the value.
    most = MAX_VALUE_SIZE // ITEM_SIZE + 1
    if not given:
        return re.split(r"\s", text, maxsplit=most)
    if len(delimiters) <= 1:
        return text.split(delimiters[0], most) if delimiters else [text]
    if sum(map(len, delimiters)) > _MAX_DELIMITER_TEXT:
        raise over_limit(f"The delimiters of split() have over {_MAX_DELIMITER_TEXT} characters in all")
    return re.split("|".join(map(re.escape, delimiters)), text, maxsplit=most)


def _join(items: list[Json], delimiter: str) -> str:
    if not all(isinstance(item, str | int) for item in items):
        raise ExpressionError("join() takes an array of strings, ints and bools")
    check_size(len(items) * len(delimiter))
    return delimiter.join(map(as_text, items))


def _format(pattern: str, *values: Json) -> str:
    size = len(pattern)
    texts = [value if isinstance(value, str) else as_text(value).replace('"', "'") for value in values]

    def fill(match: re.Match[str]) -> str:
        nonlocal size
        if match[0] in ("{{", "}}"):
            return match[0][0]
        if match[1] is None or int(match[1]) >= len(values):
            raise ExpressionError("format() has a lone brace, or a placeholder with no argument")
        index, width = int(match[1]), int(match[2] or 0)
        text = _number(values[index], match[3]) if match[3] and type(values[index]) in (int, float) else texts[index]
        size += max(len(text), abs(width))
        check_size(size)
        return text.rjust(width) if width > 0 else text.ljust(-width)

    return _PIECE.sub(fill, pattern)


def _number(number: int | float, specifier: str) -> str:
    match = _NUMBER_FORMAT.fullmatch(specifier)
    if not match or not isinstance(number, int):
        raise ExpressionError("format() knows the number formats D, N, F, X and 000, for ints")
    letter, digits = (match[1], match[2]) if match[1] else ("D", str(len(specifier)))
    if letter in "Xx":
        return format(number % 2**64, letter).zfill(int(digits or 0))
    if letter in "Dd":
        return "-" * (number < 0) + str(abs(number)).zfill(int(digits or 0))
    return (format(number, "," if letter in "Nn" else "") + "." + "0" * int(digits or 2)).removesuffix(".")


def _json(text: str) -> Json:
    try:
        return parse_json(text, "", loose=True)
    except Refused:
        raise ExpressionError("The text is not valid JSON, or is nested too deeply") from None


def _base64(text: str) -> str:
    return base64.b64encode(utf8(text)).decode()


def _from_base64(text: str) -> str:
    try:
        return base64.b64decode("".join(text.split()), validate=True).decode(errors="replace")
    except ValueError:
        raise ExpressionError("The text is not valid base64") from None


def _from_data_uri(text: str) -> str:
    header, comma, data = text.partition(",")
    if not comma or not header.lower().startswith("data:"):
        raise ExpressionError("The text is not a data URI")
    return _from_base64(data) if header.lower().endswith(";base64") else unquote(data)


def _uri(base: str, relative: str) -> str:
    """Resolves a URI as in RFC 3986. urljoin() would drop empty segments, and knows few schemes."""
    start, reference = _uri_parts(base), _uri_parts(relative)
    if not (start["scheme"] and start["host"]):
        raise ExpressionError("uri() takes an absolute URI first")
    path, query = reference["path"], reference["query"]
    if reference["scheme"] and not reference["host"]:
        raise ExpressionError("uri() takes a path, or a URI with a host, second")
    if not reference["host"] and not path:
        path, query = start["path"], query or start["query"]
    elif not reference["host"] and not path.startswith("/"):
        path = f"{start['path'].rpartition('/')[0]}/{path}"
    scheme = (reference["scheme"] or start["scheme"]).lower()
    user, at, host = (reference["host"] or start["host"]).rpartition("@")
    authority = user + at + host.lower().removesuffix(_DEFAULT_PORTS.get(scheme, ""))
    whole = f"{scheme}://{authority}{_without_dots(path)}{query}{reference['fragment']}"
    return quote(utf8(whole), safe="%/:?#[]@!$&'()*+,;=")


def _uri_parts(text: str) -> dict[str, str]:
    return next(_URI.finditer(text.strip())).groupdict("")


def _without_dots(path: str) -> str:
    kept: list[str] = []
    for segment in path.split("/")[1:]:
        if segment == "..":
            del kept[-1:]
        elif segment != ".":
            kept.append(segment)
    return "/" + "/".join([*kept, ""] if path.endswith(("/.", "/..")) else kept)


def _guid(*parts: str) -> str:
    hashed = hashlib.sha1(_NAMESPACE.bytes + utf8("-".join(parts)), usedforsecurity=False)
    return str(uuid.UUID(bytes=hashed.digest()[:16], version=5))


def _unique_string(*parts: str) -> str:
    return base64.b32encode(_murmur64(utf8("-".join(parts))).to_bytes(8)).decode().rstrip("=").lower()


def _murmur64(data: bytes) -> int:
    """ARM's two-lane variant of MurmurHash3."""
    low = high = 0
    padded = data + bytes(-len(data) % 8)
    for index, (first, second) in enumerate(struct.iter_unpack("<II", padded)):
        is_tail = index == len(data) // 8
        low ^= _rotate(first * _FIRST, 15) * _SECOND & _WORD
        if not is_tail:
            low = ((_rotate(low, 19) + high) * 5 + 0x561CCD1B) & _WORD
        high ^= _rotate(second * _SECOND, 17) * _FIRST & _WORD
        if not is_tail:
            high = ((_rotate(high, 13) + low) * 5 + 0x0BCAA747) & _WORD
    low, high = _cross(low ^ len(data), high ^ len(data))
    low, high = _cross(_avalanche(low), _avalanche(high))
    return high << 32 | low


def _rotate(word: int, bits: int) -> int:
    word &= _WORD
    return (word << bits | word >> (32 - bits)) & _WORD


def _cross(low: int, high: int) -> tuple[int, int]:
    return (low + high) & _WORD, (low + 2 * high) & _WORD


def _avalanche(word: int) -> int:
    word = (word ^ word >> 16) * 0x85EBCA6B & _WORD
    word = (word ^ word >> 13) * 0xC2B2AE35 & _WORD
    return word ^ word >> 16


TEXT_FUNCTIONS = (
    Function("string", "string|int|bool|array|object", as_text),
    Function("toLower", "string", lower, cost=4),
    Function("toUpper", "string", upper, cost=4),
    Function("trim", "string", str.strip),
    Function("startsWith", "string string", lambda text, part: upper(text).startswith(upper(part)), cost=4),
    Function("endsWith", "string string", lambda text, part: upper(text).endswith(upper(part)), cost=4),
    Function("substring", "string int int?", _substring, cost=4),
    Function("replace", "string string string", _replace),
    Function("padLeft", "string|int int string?", _pad_left, cost=4),
    Function("split", "string string|array", _split, cost=SLOW),
    Function("join", "array string", _join),
    Function("format", "string any*", _format, cost=SLOW // 2),
    Function("json", "string", _json, cost=SLOW),
    Function("base64", "string", _base64),
    Function("base64ToString", "string", _from_base64, cost=4),
    Function("base64ToJson", "string", lambda text: _json(_from_base64(text)), cost=SLOW),
    Function("dataUri", "string", lambda text: "data:text/plain;charset=utf-8;base64," + _base64(text)),
    Function("dataUriToString", "string", _from_data_uri, cost=SLOW),
    Function("uri", "string string", _uri, cost=SLOW),
    Function("uriComponent", "string", lambda text: quote(utf8(text), safe=""), cost=SLOW),
    Function("uriComponentToString", "string", unquote_plus, cost=SLOW),
    Function("guid", "string+", _guid),
    Function("uniqueString", "string+", _unique_string, cost=2 * SLOW),
)
