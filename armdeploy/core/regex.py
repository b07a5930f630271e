"""Regular expressions that are compiled on first use. Most runs need few, and a command's start would wait for all."""

import re
from typing import Any, cast


class _LazyPattern:
    def __init__(self, source: str, flags: int) -> None:
        self._arguments = source, flags

    def __getattr__(self, name: str) -> Any:
        found = vars(self)[name] = getattr(re.compile(*self._arguments), name)
        return found


def lazy_pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """Works as `re.compile` does. Call the result's own methods, as `re`'s functions do not take it."""
    return cast(re.Pattern[str], _LazyPattern(source, flags))
