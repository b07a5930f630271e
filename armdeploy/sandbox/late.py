"""Requests that take effect later than their client thinks: held by a test, or late by themselves."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from armdeploy.sandbox.catalog import COLLECTIONS
from armdeploy.sandbox.exchange import DROP, Drop, Reply, Request
from armdeploy.sandbox.shared import SharedState

_TIMEOUT = Reply.error(504, "GatewayTimeout", "The gateway did not receive a response within the specified time.")


class Hold:
    """Keeps one request from taking effect until `land` is called. A `before` hook returns it.

    The client gets `answer` at once. Without one, it waits for the landing and gets the real answer.
    A hold takes only the first request that it is returned for, and lets later ones pass.
    """

    def __init__(self, answer: Reply | Drop | None = None) -> None:
        self.answer = answer
        self.request: Request | None = None
        self._carry_out: Callable[[], Reply] | None = None
        self._reply: Reply | None = None
        self._taken, self._landed = threading.Event(), threading.Event()
        self._taking, self._landing = threading.Lock(), threading.Lock()

    def wait(self, timeout: float = 60) -> bool:
        """Waits for the request to arrive. Returns whether it has."""
        return self._taken.wait(timeout)

    def land(self) -> Reply:
        """Lets the request take effect, once. Returns the real answer."""
        with self._landing:
            if not self._carry_out:
                raise RuntimeError("No request is held yet. Call wait() first.")
            self._reply = self._reply or self._carry_out()
        self._landed.set()
        return self._reply

    # The rest is for the sandbox.

    def take(self, request: Request, carry_out: Callable[[], Reply]) -> bool:
        with self._taking:
            if self.request:
                return False
            self.request, self._carry_out = request, carry_out
        self._taken.set()
        return True

    def answer_for_client(self, closing: threading.Event) -> Reply | Drop:
        while not (self.answer or closing.is_set() or self._landed.wait(0.05)):
            pass
        return self.answer or self._reply or DROP


@dataclass(eq=False)
class _Late:
    request: Request
    carry_out: Callable[[], Reply]
    deadline: float
    answers_left: int | None = None
    """None until the retry was answered."""

    def is_repeated_by(self, request: Request) -> bool:
        own = self.request
        return request is not own and (request.method, request.path) == (own.method, own.path)


class LateRequests:
    """Carries out the surprise `late_requests`. It counts requests, and needs no timer."""

    def __init__(self, shared: SharedState) -> None:
        self._shared = shared
        self._writes = 0
        self._pending: list[_Late] = []

    def delay(self, request: Request, carry_out: Callable[[], Reply]) -> Reply | Drop | None:
        """Returns what the client gets instead of an answer, if this request is to be late. A retry never is."""
        surprises = self._shared.settings.surprises
        if not surprises.late_requests or not _may_be_late(request):
            return None
        with self._shared.lock:
            if any(late.answers_left is None and late.is_repeated_by(request) for late in self._pending):
                return None
            self._writes += 1
            turn, remainder = divmod(self._writes, surprises.late_every)
            if remainder:
                return None
            self._pending.append(_Late(request, carry_out, self._shared.clock.ticks() + surprises.lag_seconds))
        return _TIMEOUT if turn % 2 else DROP

    def note_answer(self, request: Request) -> None:
        """Lands each request whose turn has come with this answer."""
        if self._pending:
            with self._shared.lock:
                for late in self._pending:
                    if late.answers_left:
                        late.answers_left -= 1
                    elif late.answers_left is None and late.is_repeated_by(request):
                        late.answers_left = self._shared.settings.surprises.late_by
            self._land(lambda late: late.answers_left == 0)

    def land_overdue(self) -> None:
        if self._pending:
            self._land(lambda late: late.deadline <= self._shared.clock.ticks())

    def land_all(self) -> None:
        self._land(lambda _: True)

    def _land(self, is_due: Callable[[_Late], bool]) -> None:
        with self._shared.lock:
            due = list(filter(is_due, self._pending))
            self._pending = [late for late in self._pending if late not in due]
        for late in due:
            late.carry_out()


def _may_be_late(request: Request) -> bool:
    *_, holder, last = f"/{request.path.lower()}".split("/")
    is_write = request.method == "PUT" and holder in ("deployments", *COLLECTIONS)
    return is_write or request.method == "DELETE" or (request.method == "POST" and last in ("start", "stop"))
