"""Reads Data Factory's own expressions, the ones that start with @."""

import re
from collections.abc import Iterator

from armdeploy.adf.activities import without_inactive
from armdeploy.adf.resources import Resource
from armdeploy.core.jsonvalues import Json, strings_in, transform
from armdeploy.secrets.values import Secret

_LITERAL = r"'(?:[^']++|'')*+'?"
_INTERPOLATION = re.compile(rf"@@|@\{{((?:[^'}}]++|{_LITERAL})*+)")
# String literals are matched only to skip them.
_GLOBAL_PARAMETER = re.compile(
    rf"""{_LITERAL}
    | \bpipeline \s*+ \( \s*+ \) [\s?]*+ (?: \. \s*+ globalParameters | \[ \s*+ 'globalParameters' \s*+ \] ) [\s?]*+
      (?: \. \s*+ (?P<dotted> [\w-]++ ) | \[ \s*+ '(?P<indexed> (?:[^']++|'')++ )' \s*+ \] )""",
    re.IGNORECASE | re.VERBOSE,
)


def expressions_in(text: str) -> list[str]:
    """Returns the whole of `@...`, or each `@{...}` in other text. `@@` is a literal @."""
    if text.startswith("@") and not text.startswith(("@@", "@{")):
        return [text[1:]]
    return [found for found in _INTERPOLATION.findall(text) if found]


def used_global_parameters(resource: Resource) -> set[str]:
    """Returns the names that the body reads from `pipeline().globalParameters`, spelt as written."""
    if "globalparameters" not in resource.text.lower() and not resource.secrets:
        return set()
    return {
        match["dotted"] or match["indexed"].replace("''", "'")
        for text in _evaluated_texts(resource.properties)
        for expression in expressions_in(text)
        for match in _GLOBAL_PARAMETER.finditer(expression)
        if match.lastgroup
    }


def _evaluated_texts(body: Json) -> Iterator[str]:
    """Yields the strings that can hold an expression. Descriptions and deactivated activities are left out."""

    def evaluated(value: Json, _: str) -> Json:
        is_described = value is body or (isinstance(value, dict) and "name" in value and "type" in value)
        return value.outline if isinstance(value, Secret) else {**value, "description": ""} if is_described else value

    return strings_in(without_inactive(transform(body, evaluated)))
