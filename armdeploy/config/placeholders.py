"""Finds the placeholders that another tool should have filled in, such as `#{name}#`."""

import re

from armdeploy.core.jsonvalues import Json, strings_in
from armdeploy.core.problems import Location, Problem
from armdeploy.core.yamltext import Text

_FORMS = {
    "#{name}#": re.compile(r"#\{[^{}\n]++\}#"),
    "${{ name }}": re.compile(r"\$\{\{[^{}\n]++\}\}"),
    "${name}": re.compile(r"\$\{ *+[A-Za-z_][\w.: -]*+\}"),
    "__name__": re.compile(r"\A\s*+__[^\W_][\w.-]*+(?<=__)\s*+\Z"),
}
_LITERAL_FORMS = {**_FORMS, "$(name)": re.compile(r"\$\( *+[A-Za-z_][\w. -]*+\)")}


def placeholder_form(value: Json) -> str | None:
    """Returns the form of the first placeholder in a value as it was typed. In `Text`, `$(name)` is a variable."""
    for text in strings_in(value):
        for form, pattern in (_FORMS if isinstance(text, Text) else _LITERAL_FORMS).items():
            if pattern.search(text):
                return form
    return None


def placeholder_problems(what: str, value: Json, where: Location, *subjects: str) -> list[Problem]:
    """Returns the problem of a value with a placeholder. It quotes nothing, as the value may be a real password."""
    if (form := placeholder_form(value)) is None:
        return []
    hint = (
        "Run the step that replaces it, or set the value in the variable group with $(VARIABLE). "
        f"If the text is meant as it is, pass --allow 'placeholder:{subjects[0]}'."
    )
    message = f"{what} holds a placeholder that nothing replaced, of the form {form}."
    return [Problem("placeholder", message, hint, where, tuple(map(str, subjects)))]
