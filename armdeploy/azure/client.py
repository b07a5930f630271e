"""Sends requests, with shared throttling, retries and a deadline on every wait."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Generic, Protocol, TypeVar
from urllib.parse import quote, urlsplit

from armdeploy.core.jsonvalues import Json, dig
from armdeploy.core.problems import ArmdeployError, Problem
from armdeploy.core.threads import spawn

_SIGN_IN = "Sign in again with `az login`, or renew ARMDEPLOY_TOKEN."
_TARGET = "Check target: in the variable group, and that you are signed in to its tenant."
_HINTS = {
    "AuthorizationFailed": (
        "A plan needs Reader on the resource group; a release needs Data Factory Contributor there. "
        "A new role can take some minutes to apply."
    ),
    "LinkedAuthorizationFailed": "Grant the action that Azure names, on the resource that it names.",
    "ResourceNotFound": _TARGET,
    "ResourceGroupNotFound": _TARGET,
    "SubscriptionNotFound": _TARGET,
    "InvalidSubscriptionId": "target.subscription takes the subscription's id, not its name.",
    "MissingSubscriptionRegistration": "Run `az provider register --namespace Microsoft.DataFactory`.",
    "ScopeLocked": "Remove the lock and release again, or pass --no-delete.",
    "DeploymentQuotaExceeded": (
        "Delete a few old entries from the resource group's deployment history (`az deployment group delete`); "
        "that touches no resource. armdeploy needs four."
    ),
    "TokenNotRenewed": "Sign in again, or verify the service connection.",
    "InvalidAuthenticationTokenTenant": "Sign in to the subscription's tenant, with `az login --tenant TENANT`.",
    "Unreachable": "Check the network, any proxy (HTTPS_PROXY) and ARMDEPLOY_ENDPOINT.",
}
_TRANSIENT_CODES = ("InternalServerError", "ServiceUnavailable", "GatewayTimeout", "BadGateway", "TooManyRequests")

# Deadlines, in seconds.
TRANSIENT = 20
PROVISIONING = 300
THROTTLED = 900

_LONGEST_PAUSE = 4
MOST_PAGES = 1000
_MOST_PROBES = 4

_Result = TypeVar("_Result")


class Interrupted(Exception):
    """The run was cancelled or taken over, so this request was not sent."""


class AzureError(ArmdeployError):
    def __init__(self, operation: str, status: int, code: str, reason: str) -> None:
        self.status, self.code, self.reason = status, code, reason
        hint = _HINTS.get(code, _SIGN_IN if status == 401 else "")
        super().__init__(Problem("azure", f"Could not {operation}: {code}: {reason}", hint))

    @classmethod
    def from_body(cls, operation: str, status: int, body: Json) -> "AzureError":
        reasons = _reasons(body) or [(f"HTTP {status}", "Azure gave no reason.")]
        return cls(operation, status, reasons[0][0], " ".join(dict.fromkeys(message for _, message in reasons)))

    def about(self, label: str) -> "AzureError":
        """Names the resource that could not be written or deleted, as the subject of the problem."""
        self.problems = tuple(replace(each, subjects=(label,)) for each in self.problems)
        return self

    @property
    def retry_for(self) -> float:
        """Seconds for which a transient error is retried. An event subscription can take minutes to change."""
        return PROVISIONING if "during provisioning" in self.reason else TRANSIENT

    @property
    def is_transient(self) -> bool:
        if self.status in (0, 408, 429) or self.status >= 500 or self.code in _TRANSIENT_CODES:
            return self.status != 501
        return self.retry_for == PROVISIONING


def _reasons(error: Json) -> list[tuple[str, str]]:
    """Returns the innermost codes and messages. ARM wraps a provider's error, at times as JSON inside a string."""
    error = dig(error, "error") or error
    details, message = dig(error, "details"), dig(error, "message")
    inner = [reason for detail in details for reason in _reasons(detail)] if isinstance(details, list) else []
    if not inner and isinstance(message, str):
        with suppress(ValueError):
            inner = _reasons(json.loads(message))
    return inner or ([(str(dig(error, "code")), str(message).strip())] if message else [])


@dataclass(frozen=True)
class Reply:
    status: int
    """0 when no answer came; the body then holds the cause."""
    headers: Mapping[str, str]
    body: Json
    raw: object = field(default=None, repr=False)
    """The SDK's own response, for its typed clients."""

    @property
    def succeeded(self) -> bool:
        return 200 <= self.status < 300

    @property
    def time(self) -> float:
        """When Azure answered, by its clock."""
        date = self.headers.get("date")
        return parsedate_to_datetime(date).timestamp() if date else time.time()


@dataclass(frozen=True)
class Attempt(Generic[_Result]):
    result: _Result
    number: int
    waited: float
    """Seconds since the first attempt began."""

    def pause_from(self, pauses: Sequence[float]) -> float | None:
        return pauses[self.number - 1] if self.number <= len(pauses) else None


class Transport(Protocol):
    endpoint: str

    def exchange(self, method: str, url: str, content: bytes | None, headers: Mapping[str, str]) -> Reply: ...


def segment(name: str) -> str:
    return quote(name, safe="", errors="replace")


@dataclass(frozen=True)
class Client:
    transport: Transport
    time_scale: float = 1
    """Multiplies every wait and deadline."""
    halt: threading.Event = field(default_factory=threading.Event)
    """Once set, nothing more is sent."""
    _resume_at: dict[str, float] = field(default_factory=dict)
    before_retry: Callable[[], object] = lambda: None
    """Called before a write is sent again, or after it waited for the throttle. It may raise to stop the write."""

    def unhalted(self) -> "Client":
        """Returns a client that still sends after this one was halted, for cleaning up."""
        return replace(self, halt=threading.Event())

    def with_own_throttle(self) -> "Client":
        """Returns a client for requests that have their own quota, so that their 429 holds no others back."""
        return replace(self, _resume_at={})

    def send(
        self,
        method: str,
        url: str,
        operation: str,
        body: Json = None,
        *,
        retry: bool = True,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """Sends a request until it succeeds or fails for good. `operation` completes the message "Could not ...".

        Without `retry` it is sent once. It still waits for the shared throttle, and a 429 still holds others back.
        """
        content = None if body is None else json.dumps(body, separators=(",", ":")).encode()
        # ARM has one bucket for reads, one for deletes and one for all other writes.
        bucket = method if method in ("GET", "DELETE") else "PUT"
        failures, is_repeated = 0, False

        def exchange() -> Reply:
            nonlocal is_repeated
            throttled = self._resume_at.get(bucket, 0) - time.monotonic()
            self.sleep(throttled / self.time_scale)
            if method != "GET" and (is_repeated or throttled > 0):
                self.before_retry()
            is_repeated = True
            return self.transport.exchange(method, url, content, headers or {})

        def pause(attempt: Attempt[Reply]) -> float | None:
            nonlocal failures
            reply, asked = attempt.result, retry_after(attempt.result)
            if reply.status == 429 and attempt.waited + asked < THROTTLED:
                resume_at = time.monotonic() + (asked or self.time_scale)
                self._resume_at[bucket] = max(self._resume_at.get(bucket, 0), resume_at)
                return 0 if retry else None
            if reply.succeeded or reply.status == 429 or not retry:
                return None
            failures += 1
            # Counted as well as timed, so that one slow failure is still retried.
            error = AzureError.from_body(operation, reply.status, reply.body)
            if not error.is_transient or (failures > 3 and attempt.waited > error.retry_for):
                return None
            return min(asked / self.time_scale, 60) or min(0.1 * 2 ** min(failures, 6), _LONGEST_PAUSE)

        reply = self.retry(exchange, pause)
        if not reply.succeeded:
            raise AzureError.from_body(operation, reply.status, reply.body)
        return reply

    def retry(self, work: Callable[[], _Result], pause: Callable[[Attempt[_Result]], float | None]) -> _Result:
        """Repeats `work`, and returns its last result. `pause` gives the seconds to wait first, or None to stop."""
        began, number = time.monotonic(), 0
        while True:
            result, number = work(), number + 1
            seconds = pause(Attempt(result, number, (time.monotonic() - began) / self.time_scale))
            if seconds is None:
                return result
            self.sleep(seconds)

    def retry_error(
        self, work: Callable[[], _Result], is_temporary: Callable[[AzureError], bool], pauses: Sequence[float]
    ) -> _Result:
        """Repeats `work` after each of the pauses, while it fails with a temporary error."""
        return self._retry_failure(work, lambda last: last.pause_from(pauses) if is_temporary(last.result) else None)

    def retry_outage(self, work: Callable[[], _Result]) -> _Result:
        """Repeats `work` after a transient error, for as long as throttling is waited out."""

        def pause(last: Attempt[AzureError]) -> float | None:
            # `send` gives a 429 up only when its own time is over.
            is_outage = last.result.is_transient and last.result.status != 429
            return _LONGEST_PAUSE if is_outage and last.waited < THROTTLED else None

        return self._retry_failure(work, pause)

    def _retry_failure(
        self, work: Callable[[], _Result], pause: Callable[[Attempt[AzureError]], float | None]
    ) -> _Result:
        def result_or_error() -> _Result | AzureError:
            try:
                return work()
            except AzureError as error:
                return error

        def pause_after_error(last: Attempt[_Result | AzureError]) -> float | None:
            error = last.result
            return pause(Attempt(error, last.number, last.waited)) if isinstance(error, AzureError) else None

        if isinstance(result := self.retry(result_or_error, pause_after_error), AzureError):
            raise result
        return result

    def find(self, url: str, operation: str, absent_codes: tuple[str, ...]) -> Reply | None:
        """Reads a URL. Returns None only for a 404 with one of these codes, so a missing factory is still an error."""
        try:
            return self.send("GET", url, operation)
        except AzureError as error:
            if error.status == 404 and error.code in absent_codes:
                return None
            raise

    def items(self, url: str, operation: str) -> Iterator[Json]:
        """Yields a listing's items. The next page is on its way while the caller works on these."""
        page = self.send("GET", url, operation).body
        for _ in range(MOST_PAGES):
            if not isinstance(dig(page, "value"), list):
                raise AzureError(operation, 200, "BadListing", "The answer is not a listing.")
            link = page.get("nextLink") and self.trusted_url(page["nextLink"], operation)
            following = spawn(partial(self.send, "GET", link, operation)) if link else None
            yield from page["value"]
            if following is None:
                return
            page = following.result().body
        raise AzureError(operation, 200, "BadListing", f"The listing goes on for over {MOST_PAGES} pages.")

    def trusted_url(self, url: str, operation: str) -> str:
        """Refuses a link to another host, because the token would be sent there."""
        if not url.startswith("/") and _origin(url) != _origin(self.transport.endpoint):
            raise AzureError(
                operation, 200, "ForeignLink", f"The answer links to another host, {urlsplit(url).hostname}."
            )
        return url.replace("{", "%7B").replace("}", "%7D")

    def sleep(self, seconds: float) -> None:
        if self.halt.wait(max(seconds, 0) * self.time_scale):
            raise Interrupted

    def poll(self, is_over: Callable[[], bool], deadline: float) -> bool:
        """Asks often at first and more rarely later. Returns False if the deadline passed."""
        return self.retry(
            is_over, lambda last: None if last.result or last.waited > deadline else min(0.02 + last.waited / 50, 5)
        )

    def poll_overlapping(self, probe: Callable[[], _Result | None], pause: float, deadline: float) -> _Result | None:
        """Polls with overlapping requests, at least `pause` apart, so that the end is seen sooner.

        Returns None if the deadline passed.
        """
        began = time.monotonic()
        asking: set[Future[_Result | None]] = set()
        while (waited := (time.monotonic() - began) / self.time_scale) <= deadline:
            asking |= {spawn(probe)} if len(asking) < _MOST_PROBES else set()
            interval = max(pause, min(0.02 + waited / 10, 0.2)) if waited < 120 else 3
            next_at = time.monotonic() + interval * self.time_scale
            while asking and (left := next_at - time.monotonic()) > 0:
                answered, asking = wait(asking, left, FIRST_COMPLETED)
                for answer in answered:
                    if (found := answer.result()) is not None:
                        return found
            self.sleep((next_at - time.monotonic()) / self.time_scale)
        return None


def retry_after(reply: Reply) -> float:
    value = reply.headers.get("retry-after", "0")
    try:
        return max(float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - reply.time, 0)
    except ValueError:
        return 0


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
