"""Problems, the errors that carry them to the caller, and helpers for their wording."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    REFUSED = 3
    PENDING = 4


@dataclass(frozen=True)
class Location:
    """A file, as the user would name it, or a flag."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True)
class Problem:
    code: str
    message: str
    hint: str = ""
    """What the user can do about it."""
    location: Location | None = None
    subjects: tuple[str, ...] = ()
    """The names that the pattern of `--allow CODE:PATTERN` can match. A resource's label comes first."""
    folder: str | None = None


class ArmdeployError(Exception):
    """Ends the command with its problems and no traceback."""

    exit_code = Exit.FAILED

    def __init__(self, *problems: Problem) -> None:
        super().__init__("; ".join(problem.message for problem in problems))
        self.problems = problems

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), self.problems


class Refused(ArmdeployError):
    """Bad input or a guard. Nothing was written."""

    exit_code = Exit.REFUSED


class WrongUsage(ArmdeployError):
    exit_code = Exit.USAGE


@contextmanager
def collecting_refusals(problems: list[Problem]) -> Iterator[None]:
    """Adds a refusal's problems to the list and goes on, so that all are reported together."""
    try:
        yield
    except Refused as refusal:
        problems += refusal.problems


def internal_error(error: Exception) -> Problem:
    message = f"armdeploy failed: {type(error).__name__}: {error}"
    return Problem("internal", message, "Please report this, with the output of --verbose.")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def some_of(names: Iterable[str], most: int = 5) -> str:
    every = list(names)
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def numbered(noun: str, numbers: Sequence[int], most: int = 5) -> str:
    """Gives "release 2", or "releases 2, 3 and 4"."""
    words = list(map(str, numbers))
    if len(words) == 1:
        return f"{noun} {words[0]}"
    listed = some_of(words, most) if len(words) > most else f"{', '.join(words[:-1])} and {words[-1]}"
    return f"{noun}s {listed}"


def format_time(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
