"""Reads Data Factory's own expressions, the ones that start with @."""

import re
from collections.abc import Iterator

from armdeploy.adf.resources import Resource
from armdeploy.core.jsontext import Json
from armdeploy.secrets.values import Secret

_LITERAL = r"'(?:[^']++|'')*+'?"
_INTERPOLATION = re.compile(rf"@@|@\{{((?:[^'}}]++|{_LITERAL})*+)")
# A literal is matched so that it is passed over: what it holds is text.
_GLOBAL_PARAMETER = re.compile(
    rf"""{_LITERAL}
    | \bpipeline \s*+ \( \s*+ \) [\s?]*+ (?: \. \s*+ globalParameters | \[ \s*+ 'globalParameters' \s*+ \] ) [\s?]*+
      (?: \. \s*+ (?P<dotted> [\w-]++ ) | \[ \s*+ '(?P<indexed> (?:[^']++|'')++ )' \s*+ \] )""",
    re.IGNORECASE | re.VERBOSE,
)


def expressions_in(text: str) -> list[str]:
    """The whole of `@...`, or each `@{...}` in other text. `@@` is a literal @."""
    if text.startswith("@") and not text.startswith(("@@", "@{")):
        return [text[1:]]
    return [found for found in _INTERPOLATION.findall(text) if found]


def used_global_parameters(resource: Resource) -> set[str]:
    """The names, as written, that the body reads from `pipeline().globalParameters`."""
    return {
        match["dotted"] or match["indexed"].replace("''", "'")
        for text in _evaluated_texts(resource.properties)
        if "@" in text and "globalparameters" in text.lower()
        for expression in expressions_in(text)
        for match in _GLOBAL_PARAMETER.finditer(expression)
        if match.lastgroup
    }


def _evaluated_texts(body: Json) -> Iterator[str]:
    """Not descriptions, nor what stands in a deactivated activity."""
    pending = [body]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, dict) and value.get("state") != "Inactive":
            described = value is body or ("name" in value and "type" in value)
            pending += [child for key, child in value.items() if not (described and key == "description")]
        elif isinstance(value, Secret) and value.outline:
            yield value.outline
