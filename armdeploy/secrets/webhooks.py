"""The addresses that an action group calls. Most are secret as a whole: whoever knows one can post to it."""

from collections.abc import Sequence

from armdeploy.core.regex import lazy_pattern

_KEYS = ("serviceuri", "callbackurl", "httptriggerurl")
# Words with an optional small number, as in https://ops.contoso.com/api/v2/adf-alerts.
_WORD = r"(?:[A-Z]?[a-z]{1,15}+[0-9]{0,2}+|[0-9]{1,5}+)"
_PLAIN_ADDRESS = lazy_pattern(rf"https?://{_WORD}(?:[-_./:]{_WORD})*+/?")


def has_receivers(body: object) -> bool:
    return isinstance(body, dict) and any(map(_is_receivers, body))


def _is_receivers(key: object) -> bool:
    return str(key).lower().endswith("receivers")


def is_secret_webhook(steps: Sequence[object], text: str) -> bool:
    """Whether this is a receiver's address that may hold a key, in its query, its path or its host's name."""
    is_address = len(steps) == 3 and _is_receivers(steps[0]) and str(steps[2]).lower() in _KEYS
    return is_address and bool(text) and not _PLAIN_ADDRESS.fullmatch(text)
