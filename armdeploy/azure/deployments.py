"""Runs ARM deployments under a few names per factory, so that the history does not fill."""

import hashlib
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from armdeploy.adf.kinds import find_kind
from armdeploy.adf.resources import Key, Target, key_of
from armdeploy.azure.client import Attempt, AzureError, Client, Reply, segment
from armdeploy.azure.factory import group_path
from armdeploy.core.jsonvalues import Json, dig
from armdeploy.core.threads import parallel_map, spawn

API_VERSION = "2024-11-01"
SCHEMA = "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#"

CHANGES, RESEND, UNDO = "changes", "resend", "undo"
HISTORY_FULL = "DeploymentQuotaExceeded"

# Deadlines, in seconds.
RUNNING = 3600
CANCELLING = 300
INVISIBLE = 120
"""How long a deployment that Azure accepted may read as missing."""
LATE = 5
"""How long a request that got no answer is given to land."""

OVER = ("Succeeded", "Failed", "Canceled")
_MISSING = ("DeploymentNotFound", "NotFound")
_BUSY = ("DeploymentActive", "DeploymentBeingDeleted")
_TAG = "armdeploy-submission"
# Azure prunes a long history by itself, though not at once.
_PRUNING = (1, 5)
_LOOKS = (0.3, 1)
# A longer chain is not waited for unasked, since it may fail early.
_MOST_DEPTH = 4


@dataclass(frozen=True)
class Result:
    written: set[Key] = field(default_factory=set)
    """The resources written before it failed. Empty after a success."""
    errors: list[AzureError] = field(default_factory=list)
    was_cancelled: bool = False


@dataclass
class Submission:
    """One deployment that a run sends. Names are reused and reads can lag, so a tag tells it from earlier ones."""

    purpose: str
    depth: int = 0
    """How many of its resources must be written one after another."""
    tag: str = field(default_factory=lambda: secrets.token_hex(6))
    correlation_id: str | None = None
    """Set once Azure has accepted it."""
    is_repeated: bool = False
    """Whether it was sent more than once, so that a copy may still land."""
    status_url: str | None = None
    """Where Azure reports on this one, even after its name is reused."""
    has_ended: bool = False

    def is_shown_by(self, body: Json) -> bool:
        correlation_id = dig(body, "properties", "correlationId")
        return dig(body, "tags", _TAG) == self.tag or bool(correlation_id and correlation_id == self.correlation_id)


def request_body(parameters: dict[str, Json], values: dict[str, Json], resources: list[Json]) -> Json:
    template = {"$schema": SCHEMA, "contentVersion": "1.0.0.0", "parameters": parameters, "resources": resources}
    return {"properties": {"mode": "Incremental", "template": template, "parameters": values}}


@dataclass(frozen=True)
class Deployments:
    client: Client
    target: Target

    def name(self, purpose: str) -> str:
        factory = self.target.factory.lower()
        short = factory if len(factory) <= 45 else f"{factory[:36]}-{hashlib.sha256(factory.encode()).hexdigest()[:8]}"
        return f"armdeploy-{short}-{purpose}"

    def read(self, purpose: str) -> Reply | None:
        return self.client.find(self._url(purpose), "read the deployment history", _MISSING)

    def try_submit(self, purpose: str, body: Json) -> Reply | None:
        """Submits a deployment. Returns None while an earlier one of this name is in the way."""
        submit = partial(
            self.client.send, "PUT", self._url(purpose), f"submit the deployment {self.name(purpose)}", body
        )
        try:
            return self.client.retry_error(submit, lambda error: error.code == HISTORY_FULL, _PRUNING)
        except AzureError as error:
            if error.code in _BUSY:
                return None
            raise

    def run(
        self, submission: Submission, body: Json, check_lock: Callable[[], None], on_poll: Callable[[], None]
    ) -> Result:
        """Submits a deployment and waits for its end. `check_lock` is called whenever time may have passed."""

        def before_retry() -> None:
            submission.is_repeated = True
            check_lock()

        guarded = replace(self, client=replace(self.client, before_retry=before_retry))
        body, began = {**body, "tags": {_TAG: submission.tag}}, time.monotonic()
        try:
            accepted = guarded._submit(submission.purpose, body)
        except AzureError as error:
            if error.code != HISTORY_FULL or submission.purpose == CHANGES:
                raise
            # Reusing a name that is already in the history needs no free entry.
            submission.purpose = CHANGES
            accepted = guarded._submit(CHANGES, body)
        submission.correlation_id = dig(accepted.body, "properties", "correlationId") or submission.tag
        # The request itself may have been slow. ARM takes a moment before it writes, so a cancel can still stop it.
        spawn(check_lock)
        operation = f"finish the deployment {self.name(submission.purpose)}"
        status = self._wait_for_end(submission, accepted, operation, time.monotonic() - began, on_poll)
        submission.has_ended = True
        return Result() if state_of(status) == "Succeeded" else self._failure(submission.purpose, status, operation)

    def end(self, submission: Submission) -> None:
        """Cancels a submission whose end was not seen, and waits for it. Raises if it may still write."""
        if submission.status_url and not submission.has_ended:
            with suppress(AzureError):
                status = self.client.send("GET", submission.status_url, "read the deployment's status").body
                submission.has_ended = state_of(status) in OVER
        if submission.has_ended:
            return
        # One that Azure refused outright is looked for only briefly.
        patience = INVISIBLE / 2 if submission.correlation_id or submission.is_repeated else 1
        if self.client.poll(lambda: self._find(submission) is not None, patience):
            self.cancel(submission.purpose)
            submission.has_ended = self.client.poll(lambda: state_of(self._find(submission)) in OVER, CANCELLING)
        if submission.correlation_id and not submission.has_ended:
            reason = "Azure accepted it and does not show its end, so it may still write."
            raise AzureError(f"cancel {self.name(submission.purpose)}", 200, "Timeout", reason)

    def ended_at(self, submission: Submission) -> Json:
        """Returns the timestamp of a submission's end, if Azure shows it."""
        body = self._find(submission)
        return dig(body, "properties", "timestamp") if state_of(body) in OVER else None

    def wait_until_idle(self, purpose: str) -> bool:
        return self.client.poll(lambda: self._is_idle(purpose), RUNNING)

    def cancel(self, purpose: str) -> None:
        # Azure refuses if it has already ended, which is fine. A new one may not be visible yet.
        with suppress(AzureError):
            send = partial(self.client.send, "POST", self._url(purpose, "/cancel"), "cancel the deployment")
            self.client.retry_error(send, lambda error: error.status == 404, (0.1, 0.3, 0.6))

    def cancel_all(self) -> None:
        """Cancels every running deployment of this factory's releases, and waits for them to end."""
        parallel_map((CHANGES, RESEND, UNDO), self._cancel_and_wait)

    def _wait_for_end(
        self, submission: Submission, accepted: Reply, operation: str, round_trip: float, on_poll: Callable[[], None]
    ) -> Json:
        link = accepted.headers.get("azure-asyncoperation")
        url = self.client.trusted_url(link, operation) if link and not submission.is_repeated else None
        submission.status_url = url
        began = time.monotonic()

        def ending() -> Json:
            on_poll()
            reply = self.client.find(url, operation, _MISSING) if url else None
            status = reply.body if reply else None if url else self._find(submission)
            if status is None and (time.monotonic() - began) / self.client.time_scale > INVISIBLE:
                raise AzureError(operation, 404, "DeploymentNotFound", "Azure accepted it, and does not show it.")
            return status if state_of(status) in OVER else None

        if submission.is_repeated:
            # The unanswered copy may land after this one, and run again.
            self.client.sleep(LATE)
            for _ in range(2):
                self.read(submission.purpose)
        elif state_of(accepted.body) in OVER:
            return accepted.body
        # In public recordings, ARM's overhead and each write take about two round trips.
        round_trip = min(round_trip / self.client.time_scale, 1)
        self.client.sleep(round_trip * (2 * min(submission.depth, _MOST_DEPTH) + 0.25))
        if (status := ending() or self.client.poll_overlapping(ending, round_trip / 2, RUNNING)) is None:
            raise AzureError(operation, 200, "Timeout", "It was still running after an hour.")
        return status

    def _find(self, submission: Submission) -> Json:
        reply = self.read(submission.purpose)
        return reply.body if reply and submission.is_shown_by(reply.body) else None

    def _cancel_and_wait(self, purpose: str) -> None:
        # One read may miss a deployment that was submitted a moment ago.
        if not self.client.retry(
            lambda: self._is_idle(purpose), lambda last: last.pause_from(_LOOKS) if last.result else None
        ):
            self.cancel(purpose)
            if not self.client.poll(lambda: self._is_idle(purpose), CANCELLING):
                raise AzureError(f"cancel {self.name(purpose)}", 200, "Timeout", "It ran on for five minutes.")

    def _is_idle(self, purpose: str) -> bool:
        reply = self.read(purpose)
        return reply is None or state_of(reply.body) in OVER

    def _submit(self, purpose: str, body: Json) -> Reply:
        def wait_for_earlier(attempt: Attempt[Reply | None]) -> float | None:
            # The earlier one is ours, as when an answer was lost and the request was sent again.
            may_go_on = not attempt.result and attempt.number < 10
            if not (may_go_on and self.wait_until_idle(purpose)):
                return None
            self.client.before_retry()
            return 0.2

        if accepted := self.client.retry(lambda: self.try_submit(purpose, body), wait_for_earlier):
            return accepted
        raise AzureError(f"submit {self.name(purpose)}", 409, _BUSY[0], "An earlier one of that name does not end.")

    def _failure(self, purpose: str, status: Json, operation: str) -> Result:
        result = Result(was_cancelled=state_of(status) == "Canceled")
        url = (
            f"{group_path(self.target)}/deployments/{segment(self.name(purpose))}/operations?api-version={API_VERSION}"
        )
        # Without the list, the deployment's own error still gives the reasons.
        with suppress(AzureError):
            for each in self.client.items(url, "list the deployment's operations"):
                _note_operation(dig(each, "properties"), result)
        if not result.errors:
            error = dig(status, "error") or dig(status, "properties", "error")
            fallback = {"code": state_of(status), "message": "Someone cancelled it, or Azure gave no reason."}
            result.errors.append(AzureError.from_body(operation, 400, error or fallback))
        return result

    def _url(self, purpose: str, action: str = "") -> str:
        path = f"{group_path(self.target)}/providers/Microsoft.Resources/deployments/{segment(self.name(purpose))}"
        return f"{path}{action}?api-version={API_VERSION}"


def state_of(body: Json) -> str:
    return str(dig(body, "status") or dig(body, "properties", "provisioningState"))


def _note_operation(operation: Json, result: Result) -> None:
    kind = find_kind(str(dig(operation, "targetResource", "resourceType")))
    name = str(dig(operation, "targetResource", "resourceName")).rpartition("/")[2]
    if kind and dig(operation, "provisioningState") == "Succeeded":
        result.written.add(key_of(kind.type, name))
    elif kind and dig(operation, "provisioningState") == "Failed":
        # The status comes as a name, such as BadRequest.
        status = 500 if dig(operation, "statusCode") in ("InternalServerError", "TooManyRequests", "429") else 400
        error = AzureError.from_body(f"write {kind.type}/{name}", status, dig(operation, "statusMessage"))
        result.errors.append(error.about(f"{kind.type}/{name}"))
