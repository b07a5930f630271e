"""Tells a secret from an expression that stands in its place, such as `@{linkedService().password}`."""

from armdeploy.core.jsonvalues import Json
from armdeploy.secrets.literals import typed_texts
from armdeploy.secrets.structure import locate_secrets


def is_computed(value: Json) -> bool:
    """Whether a value is an expression that reads its secret at run time, and has none typed into it.

    A leading `@` is not enough, since a password may start with one.
    """
    if isinstance(value, dict) and value.keys() == {"type", "value"} and value["type"] == "Expression":
        value = value["value"]
    if not isinstance(value, str) or not any(each.reads for each in typed_texts(value)):
        return False
    # A part of a connection string may be quoted.
    value = value.strip("'\"")
    return not locate_secrets({"typeProperties": {"password": value}})
