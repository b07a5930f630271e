"""The steps of a run, reported to a listener as they start and end."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from queue import SimpleQueue
from typing import Literal

from armdeploy.core.threads import spawn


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


class BackgroundListener:
    """Passes steps on to a listener in order, from one thread of its own, so that a slow one holds no run up."""

    def __init__(self, listener: Callable[[Step], None]) -> None:
        self._listener = listener
        self._events: SimpleQueue[tuple[Step, Step] | None] = SimpleQueue()
        self._delivering = spawn(self._deliver)

    def __call__(self, step: Step) -> None:
        self._events.put((step, replace(step)))

    def close(self, timeout: float = math.inf) -> None:
        """Waits until the listener has had every step so far."""
        self._events.put(None)
        give_up_at = time.monotonic() + timeout
        # In short waits, as Windows delivers no signal during a long one.
        while not wait([self._delivering], timeout=0.25).done and time.monotonic() < give_up_at:
            pass

    def _deliver(self) -> None:
        # The listener gets one object for a step's start and its end, each time as the step was at that moment.
        copies: dict[Step, Step] = {}
        while event := self._events.get():
            step, then = event
            copy = copies.setdefault(step, then)
            copy.done, copy.outcome, copy.ended = then.done, then.outcome, then.ended
            self._listener(copy)
