"""Lists a factory in the background, and lets other threads follow how far it has got."""

import threading
import time
from collections import Counter
from collections.abc import Mapping
from queue import SimpleQueue

from armdeploy.adf.resources import Resource
from armdeploy.azure.factory import Factory, LiveFactory
from armdeploy.core.progress import Step
from armdeploy.core.threads import spawn

_PAGE_SIZE = 50
# In seconds. A listing that ended longer ago than this, as during a slow `git fetch`, is made again.
_OLDEST = 2


class Listing:
    def __init__(self, factory: Factory) -> None:
        self.began = time.monotonic()
        self._arriving: SimpleQueue[Resource | None] = SimpleQueue()
        self._listed = Counter[str]()
        self._progress = threading.Condition()
        self._ended: float | None = None
        self._reading = spawn(lambda: self._read(factory))

    @property
    def is_fresh(self) -> bool:
        return self._ended is None or time.monotonic() - self._ended < _OLDEST

    def wait_for_last_page(self, expected: Mapping[str, int]) -> None:
        """Returns when at most a page of each type is still to come. `expected` has their likely numbers."""

        def is_at_last_page() -> bool:
            left = (count - self._listed[kind] for kind, count in expected.items())
            return bool(self._ended) or all(each <= _PAGE_SIZE for each in left)

        with self._progress:
            self._progress.wait_for(is_at_last_page)

    def result(self, step: Step) -> LiveFactory:
        for resource in iter(self._arriving.get, None):
            # Every comparison needs the text and its hash. Now there is time, while the next page is on its way.
            _ = resource.text_hash
            step.advance()
        return self._reading.result()

    def _read(self, factory: Factory) -> LiveFactory:
        try:
            return factory.read(self._count)
        finally:
            self._arriving.put(None)
            with self._progress:
                self._ended = time.monotonic()
                self._progress.notify()

    def _count(self, resource: Resource) -> None:
        self._arriving.put(resource)
        with self._progress:
            self._listed[resource.type] += 1
            self._progress.notify()
