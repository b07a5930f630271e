"""Replaces secrets with asterisks, in bodies and in any text that is shown."""

import json
import re
from functools import lru_cache
from urllib.parse import quote, quote_plus

from armdeploy.core.jsonvalues import Json, map_leaves, strings_in, transform
from armdeploy.secrets.classifier import inline_secrets, inline_spans, is_secret_property
from armdeploy.secrets.values import MASK, SECRET_GAP, Secret, is_asterisks


@lru_cache(maxsize=16384)
def mask_text(text: str) -> str:
    pieces, position = [], 0
    for start, end in inline_spans(text):
        pieces += [text[position:start], MASK]
        position = end
    return "".join(pieces) + text[position:]


DISTINCTIVE_LENGTH = 8
"""A secret that is shorter is also part of many innocent values, so finding it in one proves nothing."""


def mask(value: Json) -> Json:
    """Returns a copy that is safe to show."""
    return transform(value, _mask_part)


def _mask_part(value: Json, key: str) -> Json:
    if isinstance(value, dict):
        return {name: MASK if is_secret_property(key, value, name) else child for name, child in value.items()}
    if isinstance(value, Secret):
        value = value.outline.replace(SECRET_GAP, MASK) if value.outline and value.public_outline else MASK
    return mask_text(value) if isinstance(value, str) else value


class Redactor:
    """Removes known secrets from text that someone else wrote, such as an error that echoes a request."""

    def __init__(self) -> None:
        self._forms: set[str] = set()

    def learn(self, secret_value: Json) -> None:
        for leaf in strings_in(secret_value):
            for text in (leaf, *inline_secrets(leaf)):
                self._forms |= _spellings(text)

    def including(self, secret_value: Json) -> "Redactor":
        """Returns a copy that also knows this secret."""
        widened = Redactor()
        widened._forms = set(self._forms)
        widened.learn(secret_value)
        return widened

    def within(self, text: str, shortest: int = 0) -> "Redactor":
        """Returns a quicker redactor that knows only the secrets in this text. It is falsy if there are none."""
        narrowed = Redactor()
        narrowed._forms = {form for form in filter(text.__contains__, self._forms) if len(form) >= shortest}
        return narrowed

    def __bool__(self) -> bool:
        return bool(self._forms)

    def redact_known(self, text: str) -> str:
        # Longest first, so that a secret which contains another is masked whole.
        for form in sorted(filter(text.__contains__, self._forms), key=len, reverse=True):
            is_short = len(form) < DISTINCTIVE_LENGTH
            text = re.sub(rf"(?<!\w){re.escape(form)}(?!\w)", MASK, text) if is_short else text.replace(form, MASK)
        return text

    def redact_value(self, value: Json) -> Json:
        """Applies `redact_known` to every string in a value. It also masks keys, which `mask` leaves alone."""
        return map_leaves(value, lambda leaf: self.redact_known(leaf) if isinstance(leaf, str) else leaf, self)

    def __call__(self, text: str) -> str:
        return mask_text(self.redact_known(text))


def _spellings(text: str) -> set[str]:
    if len(text.strip()) < 3 or is_asterisks(text):
        return set()
    escaped = {json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}
    twice = {json.dumps(form)[1:-1] for form in escaped}
    return {text, quote(text, safe="", errors="replace"), quote_plus(text, errors="replace"), *escaped, *twice}
