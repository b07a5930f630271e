"""Marks that tell a template's own JSON syntax from the values that it prints.

Values are never escaped while a template runs, so macros, includes and filters cannot escape one twice. The template's
quotes are replaced with marks instead, and `output` escapes the rest once, at the end. Marks are lone surrogates.
No valid text holds those, so no value can forge one.
"""

import re

from armdeploy.core.problems import Location, Problem

QUOTE = "\ud800"
BACKSLASH = "\ud801"
JSON_START = "\ud802"
JSON_END = "\ud803"
"""These two stand around the result of `tojson`."""
NOTHING = "\ud804"
"""An empty value: null outside a string, a problem inside one."""
LOOKALIKE = "\ud805"
"""Opens a value that would pass for JSON syntax outside a string."""
LINE = "\ud806"
SECRET = "\ud807"
"""These two are followed by a number, in two more surrogates."""

NUMBER = "[\udc00-\udfff]{2}"
ANY_MARK = re.compile("[\ud800-\udfff]")

_SYNTAX_WITHOUT_STRINGS = re.compile(r"(?:[\s0-9.,:+\-eE\[\]{}]|true|false|null)*+(?:/[/*].*)?", re.DOTALL)


def numbered(mark: str, number: int) -> str:
    return mark + "".join(chr(0xDC00 + digit) for digit in divmod(number, 1024))


def number_of(mark: str) -> int:
    return (ord(mark[1]) - 0xDC00) * 1024 + ord(mark[2]) - 0xDC00


def looks_like_syntax(text: str) -> bool:
    return _SYNTAX_WITHOUT_STRINGS.fullmatch(text) is not None and any(sign in text for sign in "[]{},/")


def as_typed(text: str) -> str:
    """Restores the template's quotes, and removes all marks but those of secrets and empty values."""
    if text.isascii():
        return text
    text = text.replace(QUOTE, '"').replace(BACKSLASH, "\\")
    return re.sub(f"{LINE}{NUMBER}|[{JSON_START}{JSON_END}{LOOKALIKE}]", "", text)


def printable(text: str) -> str:
    return ANY_MARK.sub("", as_typed(text))


def whole_characters(text: str) -> str:
    """Joins surrogate pairs, as JSON writes an emoji. Raises UnicodeError for half of one."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16")


class Fault(Exception):
    """Raised while a template runs, where its line is known only to the traceback."""

    def __init__(self, code: str, message: str, hint: str, location: Location | None = None) -> None:
        super().__init__(message)
        self.problem = Problem(code, printable(message), printable(hint), location)


def empty_value(where: Location | None = None) -> Fault:
    """The fault for printing an empty key. A forgotten `name:` would otherwise rename a resource, and delete it."""
    hint = 'Fill it in ("" is empty text), or write value | default(...).'
    return Fault("missing-key", "A key that has no value is used as text.", hint, where)


def misplaced_secret(name: str, misuse: str, where: Location | None = None) -> Fault:
    hint = (
        "A secret can only be printed, as it is, inside a string value. "
        "A variable is secret if it is listed under `secrets` or its name ends in password, secret, key or token."
    )
    return Fault("misplaced-secret", f"The secret variable '{name}' {misuse}.", hint, where)
