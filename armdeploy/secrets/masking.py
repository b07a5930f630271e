"""Replaces secrets with asterisks, in bodies and in any text that is shown."""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import quote, quote_plus

from armdeploy.core.jsonvalues import Json, keys_and_strings, map_leaves, strings_in
from armdeploy.secrets.classifier import inline_secrets
from armdeploy.secrets.inline import inline_spans
from armdeploy.secrets.looks import Span
from armdeploy.secrets.passing import ANY
from armdeploy.secrets.repeats import DISTINCTIVE_LENGTH
from armdeploy.secrets.structure import SecureParameters, locate_secrets
from armdeploy.secrets.values import MASK, Secret, is_asterisks


@lru_cache(maxsize=16384)
def mask_text(text: str) -> str:
    return _masked_spans(text, inline_spans(text))


def mask(value: Json, parameters: SecureParameters | None = None, name: str = ANY) -> Json:
    """Returns a body that is safe to show. Without `parameters`, arguments are judged only by name and look."""
    replacements: dict[Json, Json] = {}
    for steps, secret, spans in locate_secrets(value, parameters, name=name):
        if not steps:
            return _masked_leaf(secret, spans)
        holder = replacements
        for step in steps[:-1]:
            holder = holder.setdefault(step, {})
        holder[steps[-1]] = _masked_leaf(secret, spans)
    return _with_replacements(value, replacements) if replacements else value


def _masked_leaf(value: Json, spans: Iterable[Span] | None) -> str:
    return MASK if spans is None else _masked_spans(value.shown if isinstance(value, Secret) else value, spans)


def _with_replacements(value: Json, replacements: Json) -> Json:
    if isinstance(replacements, str):
        return replacements
    copy = value.copy()
    for step, inner in replacements.items():
        copy[step] = _with_replacements(value[step], inner)
    return copy


def _masked_spans(text: str, spans: Iterable[Span]) -> str:
    pieces, position = [], 0
    for start, end in spans:
        pieces += [text[position:start], MASK]
        position = end
    return "".join(pieces) + text[position:]


def hidden_parts(text: str, masked: str) -> list[str]:
    """Lists what the asterisks in a masked text stand for."""
    first, *visible = masked.split(MASK)
    parts, position = [], len(first)
    for number, piece in enumerate(visible, 1):
        end = len(text) - len(piece) if number == len(visible) else text.find(piece, position + 1)
        parts.append(text[position:end])
        position = end + len(piece)
    return [part for part in parts if not is_asterisks(part)]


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
        keys, strings = keys_and_strings(value)
        known = self.within("".join(keys) + "".join(strings))
        if not known and all(mask_text(key) == key for key in keys):
            return value
        return map_leaves(value, lambda leaf: known.redact_known(leaf) if isinstance(leaf, str) else leaf, known)

    def __call__(self, text: str) -> str:
        return mask_text(self.redact_known(text))


def _spellings(text: str) -> set[str]:
    if len(text.strip()) < 3 or is_asterisks(text):
        return set()
    escaped = {json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}
    twice = {json.dumps(form)[1:-1] for form in escaped}
    return {text, quote(text, safe="", errors="replace"), quote_plus(text, errors="replace"), *escaped, *twice}
