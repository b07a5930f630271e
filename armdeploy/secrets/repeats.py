"""Finds a secret that is typed in one place again in other text."""

from collections.abc import Iterable, Iterator

from armdeploy.secrets.looks import Span, is_more_than_a_word, is_placeholder
from armdeploy.secrets.names import Suspicion, suspicion_of

DISTINCTIVE_LENGTH = 8
"""A secret that is shorter is also part of many innocent values, so finding it in one proves nothing."""

_START = 6


class KnownSecrets:
    """Secrets, indexed by how they start, so that a search takes no longer when there are many."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = set(filter(_is_distinctive, secrets))
        self._lengths: dict[str, set[int]] = {}
        for secret in self._secrets:
            self._lengths.setdefault(secret[:_START], set()).add(len(secret))

    def __bool__(self) -> bool:
        return bool(self._secrets)

    def spans(self, text: str) -> Iterator[Span]:
        for start in range(len(text) - _START + 1) if self else ():
            for length in self._lengths.get(text[start : start + _START], ()):
                if start + length <= len(text) and text[start : start + length] in self._secrets:
                    yield start, start + length


def _is_distinctive(secret: str) -> bool:
    # A default such as `password` only says what belongs there.
    is_label = secret.isalpha() and suspicion_of(secret) >= Suspicion.WEAK
    return (len(secret) >= DISTINCTIVE_LENGTH or is_more_than_a_word(secret)) and not (
        is_label or is_placeholder(secret)
    )
