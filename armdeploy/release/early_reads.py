"""Reads a resource while a request about it is ending, so that its read-back needs no round trip of its own."""

import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial

from armdeploy.adf.resources import Key, Resource
from armdeploy.core.threads import spawn
from armdeploy.state.clients import FactoryClients
from armdeploy.state.lock import Lock

# In seconds. About how long these requests take in public recordings and reports.
START, WRITE, DELETE = 7, 1.2, 0.8
_MARGIN = 0.02
_OLDEST = 30
_TRIES = 4
# For a whole run, so that these reads leave enough of Azure's quota.
_MOST_READS = 100


class EarlyReads:
    """Such a read may come too soon. It then looks like one that lags, and the read-back asks again."""

    def __init__(self, clients: FactoryClients, lock: Lock) -> None:
        self._clients, self._lock = clients, lock
        self._reads: dict[Key, tuple[float, Future[dict[Key, Resource | None]]]] = {}
        self._quota = threading.Semaphore(_MOST_READS)

    @contextmanager
    def beside(self, resource: Resource, seconds: float) -> Iterator[None]:
        """Wraps a request that takes about so long."""
        self._reads.pop(resource.key, None)
        is_over = threading.Event()
        is_useful = self._clients.records.is_slow and resource.kind.in_factory
        reading = spawn(partial(self._read, resource, seconds, is_over)) if is_useful else None
        try:
            yield
        finally:
            is_over.set()
        if reading:
            self._reads[resource.key] = time.monotonic(), reading

    def seen(self, keys: Iterable[Key]) -> dict[Key, Resource | None]:
        """Returns what was read of these a short while ago. None stands for one that was gone."""
        reads = filter(None, map(self._reads.get, keys))
        recent = [reading for ended, reading in reads if time.monotonic() - ended < _OLDEST]
        return {key: each for reading in recent if not reading.exception() for key, each in reading.result().items()}

    def _read(self, resource: Resource, seconds: float, is_over: threading.Event) -> dict[Key, Resource | None]:
        """Returns the first read that ends after the request has."""
        clients = self._clients
        is_over.wait(seconds * clients.client.time_scale - clients.records.round_trip + _MARGIN)
        for _ in range(_TRIES):
            if is_over.is_set() or not self._quota.acquire(blocking=False):
                break
            self._lock.check_ahead()
            found = clients.factory.read_some([resource])
            if is_over.is_set():
                return {resource.key: found.get(resource.key)}
        return {}
