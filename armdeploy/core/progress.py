"""The steps of a run, reported to a listener as they start and end."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal


@dataclass(eq=False)
class Step:
    title: str
    total: int | None = None
    done: int = 0
    outcome: Literal["running", "done", "failed"] = "running"
    began: float = field(default_factory=time.monotonic)
    ended: float | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def seconds(self) -> float:
        return (self.ended or time.monotonic()) - self.began

    def advance(self, count: int = 1) -> None:
        with self._lock:
            self.done += count


class Progress:
    def __init__(self, listener: Callable[[Step], None] = lambda _: None) -> None:
        self.steps: list[Step] = []
        self._listener = listener

    @contextmanager
    def step(self, title: str, total: int | None = None) -> Iterator[Step]:
        step = Step(title, total)
        self.steps.append(step)
        self._listener(step)
        try:
            yield step
        except BaseException:
            step.outcome = "failed"
            raise
        finally:
            step.outcome = "done" if step.outcome == "running" else step.outcome
            step.ended = time.monotonic()
            self._listener(step)
