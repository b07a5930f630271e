"""Runs work in parallel. The threads are daemons, so that a blocked request cannot hold up a cancelled run."""

import signal
import threading
from collections.abc import Callable, Collection, Hashable, Iterable
from concurrent.futures import Future
from graphlib import TopologicalSorter
from queue import SimpleQueue
from typing import TypeVar

WIDTH = 96
CANCELLING = [signal.Signals[name] for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
"""The signals with which a person or a pipeline agent cancels a run."""

_Item = TypeVar("_Item", bound=Hashable)
_Result = TypeVar("_Result")


def spawn(work: Callable[[], _Result]) -> Future[_Result]:
    future: Future[_Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def run_in_order(graph: dict[_Item, list[_Item]], work: Callable[[_Item], object]) -> dict[_Item, Exception]:
    """Runs `work` on each item when the items that it lists have ended, even in failure. Returns the failures."""
    sorter = TopologicalSorter(graph)
    sorter.prepare()
    ready: SimpleQueue[list[_Item]] = SimpleQueue()
    over: SimpleQueue[_Item] = SimpleQueue()
    failures: dict[_Item, Exception] = {}

    def worker() -> None:
        while job := ready.get():
            try:
                work(job[0])
            except Exception as error:
                failures[job[0]] = error
            finally:
                over.put(job[0])

    workers = [spawn(worker) for _ in range(min(WIDTH, len(graph)))]
    while sorter.is_active():
        for item in sorter.get_ready():
            ready.put([item])
        sorter.done(over.get())
    for _ in workers:
        ready.put([])
    return failures


def parallel_map(items: Collection[_Item], work: Callable[[_Item], _Result]) -> dict[_Item, _Result]:
    """Runs `work` on all items at once. Raises the first failure."""
    results: dict[_Item, _Result] = {}
    raise_first(run_in_order({item: [] for item in items}, lambda item: results.update({item: work(item)})).values())
    return {item: results[item] for item in items}


def raise_first(errors: Iterable[Exception]) -> None:
    for error in errors:
        raise error
