"""Remembers how Azure respells a body, and turns what it shows back into what was sent.

A value is kept as JSON, as "" if it is absent, or as # and a hash if it may be long or secret.
"""

import json

from armdeploy.adf.resources import Resource
from armdeploy.core.jsonvalues import ABSENT, Json, canonical, short_hash
from armdeploy.core.paths import parse_path, value_at, with_value
from armdeploy.state.record import Spelling


def exactly(value: Json) -> str:
    return "" if value is ABSENT else canonical(value)


def hashed(value: Json) -> str:
    return "" if value is ABSENT else f"#{short_hash(canonical(value, default=repr))}"


def as_sent(live: Resource, spelling: Spelling, wanted: Resource | None = None) -> Resource:
    """Undoes the remembered spelling. Where only a hash is kept, `wanted` supplies the value if it still has it."""
    body = live.properties
    for text, (sent, shown) in spelling.items():
        path = parse_path(text)
        if hashed(value_at(live.properties, path)) != shown:
            continue
        if not sent.startswith("#"):
            body = with_value(body, path, json.loads(sent) if sent else ABSENT)
        elif wanted and hashed(value := value_at(wanted.properties, path)) == sent:
            body = with_value(body, path, value)
    return live if body is live.properties else live.with_properties(body)


def hides_values(spelling: Spelling) -> bool:
    """Whether Azure leaves out or replaces a value that was sent."""
    return any(sent.startswith("#") for sent, _ in spelling.values())
