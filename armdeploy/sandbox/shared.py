"""What every part of one sandbox shares: its settings, its lock, and a clock that a test can move forward."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeAlias

from armdeploy.core.jsonvalues import Json
from armdeploy.sandbox.access import Access
from armdeploy.sandbox.exchange import Reply, copied, crashed
from armdeploy.sandbox.settings import Behaviour, Delays, Settings
from armdeploy.sandbox.store import Store

WriteHook: TypeAlias = Callable[[str, Json], Reply | None]
RewriteHook: TypeAlias = Callable[[str, Json], Json]


class Clock:
    def __init__(self) -> None:
        self._ahead = 0.0

    def advance(self, seconds: float) -> None:
        self._ahead += seconds

    def ticks(self) -> float:
        """Returns monotonic seconds."""
        return time.monotonic() + self._ahead

    def now(self) -> datetime:
        return datetime.fromtimestamp(time.time() + self._ahead, UTC)

    def timestamp(self) -> str:
        """Returns the time with Azure's seven digits of fraction."""
        return self.now().strftime("%Y-%m-%dT%H:%M:%S.%f0Z")


@dataclass(frozen=True)
class Phase:
    """A state that may pass through another first. The clock decides which is current, so it needs no timer."""

    final: str
    transient: str = ""
    until: float = float("-inf")

    def is_transient(self, clock: Clock) -> bool:
        return clock.ticks() < self.until

    def read(self, clock: Clock) -> str:
        return self.transient if self.is_transient(clock) else self.final


class SharedState:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings = settings
        self.store = store
        self.clock = Clock()
        self.lock = threading.RLock()
        """Guards all state. Never held during a delay, or a hook that may block."""
        self.closing = threading.Event()
        self.access = Access()
        self.vault: dict[str, str | None] = {}
        self.on_write: WriteHook | None = None
        self.rewrite: RewriteHook | None = None
        self.logging = True
        self._busy = 0
        self._idle = threading.Condition()

    @property
    def delays(self) -> Delays:
        return self.settings.delays

    @property
    def behaviour(self) -> Behaviour:
        return self.settings.behaviour

    def wait(self, seconds: float) -> None:
        if seconds > 0:
            self.closing.wait(seconds)

    @contextmanager
    def after(self, seconds: float) -> Iterator[None]:
        """Waits as long as Azure would, then takes the lock."""
        self.wait(seconds)
        with self.lock:
            yield

    def ask_write_hook(self, key: str, properties: Json) -> Reply | None:
        """Returns the failure that a test wants for this write, if any."""
        hook = self.on_write
        try:
            return hook(key, copied(properties)) if hook else None
        except Exception:
            return crashed()

    def phase(self, transient: str, seconds: float, final: str) -> Phase:
        return Phase(final, transient, self.clock.ticks() + seconds)

    @contextmanager
    def working(self) -> Iterator[None]:
        self.begin_work()
        try:
            yield
        finally:
            self.end_work()

    def begin_work(self) -> None:
        with self._idle:
            self._busy += 1

    def end_work(self) -> None:
        with self._idle:
            self._busy -= 1
            self._idle.notify_all()

    def wait_until_idle(self, timeout: float) -> bool:
        with self._idle:
            return self._idle.wait_for(lambda: not self._busy, timeout)
