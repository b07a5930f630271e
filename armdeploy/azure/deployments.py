"""Runs ARM deployments under a few names per factory, so that the history does not fill."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from armdeploy.adf.kinds import find_kind
from armdeploy.adf.resources import Key, Target, key_of
from armdeploy.azure.client import Attempt, AzureError, Client, Reply, segment
from armdeploy.azure.factory import group_path
from armdeploy.core.jsonvalues import Json, dig
from armdeploy.core.threads import parallel_map

API_VERSION = "2024-11-01"
SCHEMA = "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#"

CHANGES, RESEND, UNDO, RECORD = "changes", "resend", "undo", "record"

# Deadlines, in seconds.
RUNNING = 3600
CANCELLING = 300

_OVER = ("Succeeded", "Failed", "Canceled")
_BUSY = ("DeploymentActive", "DeploymentBeingDeleted")
_FULL = "DeploymentQuotaExceeded"
# Azure prunes a long history by itself, though not at once.
_PRUNING = (1, 5)


@dataclass(frozen=True)
class Result:
    written: set[Key] = field(default_factory=set)
    """The resources written before it failed. Empty after a success."""
    errors: list[AzureError] = field(default_factory=list)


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
        return self.client.find(self._url(purpose), "read the deployment history", ("DeploymentNotFound", "NotFound"))

    def try_submit(self, purpose: str, body: Json) -> Reply | None:
        """Submits a deployment. Returns None while an earlier one of this name is in the way."""
        submit = partial(
            self.client.send, "PUT", self._url(purpose), f"submit the deployment {self.name(purpose)}", body
        )
        try:
            return self.client.retry_error(submit, lambda error: error.code == _FULL, _PRUNING)
        except AzureError as error:
            if error.code in _BUSY:
                return None
            raise

    def run(self, purpose: str, body: Json) -> Result:
        try:
            accepted = self._submit(purpose, body)
        except AzureError as error:
            if error.code != _FULL or purpose == CHANGES:
                raise
            # Reusing a name that is already in the history needs no free entry.
            purpose = CHANGES
            accepted = self._submit(purpose, body)
        operation = f"finish the deployment {self.name(purpose)}"
        url = self.client.trusted_url(accepted.headers.get("azure-asyncoperation") or self._url(purpose), operation)

        def ending() -> Json:
            status = self.client.send("GET", url, operation).body
            return status if _state(status) in _OVER else None

        latest = accepted.body if _state(accepted.body) in _OVER else self.client.poll_overlapping(ending, RUNNING)
        if latest is None:
            raise AzureError(operation, 200, "Timeout", "It was still running after an hour.")
        return Result() if _state(latest) == "Succeeded" else self._failure(purpose, latest, operation)

    def cancel(self, purpose: str) -> None:
        # Azure refuses if it has already ended, which is fine.
        with suppress(AzureError):
            self.client.send("POST", self._url(purpose, "/cancel"), "cancel the deployment")

    def cancel_all(self) -> None:
        """Cancels every running deployment of this factory's releases, and waits for them to end."""
        parallel_map((CHANGES, RESEND, UNDO), self._cancel_and_wait)

    def _cancel_and_wait(self, purpose: str) -> None:
        if not self._is_idle(purpose):
            self.cancel(purpose)
            if not self.client.poll(lambda: self._is_idle(purpose), CANCELLING):
                raise AzureError(f"cancel {self.name(purpose)}", 200, "Timeout", "It ran on for five minutes.")

    def _is_idle(self, purpose: str) -> bool:
        reply = self.read(purpose)
        return reply is None or _state(reply.body) in _OVER

    def _submit(self, purpose: str, body: Json) -> Reply:
        def wait_for_earlier(attempt: Attempt[Reply | None]) -> float | None:
            # The earlier one is ours, as when an answer was lost and the request was sent again.
            may_go_on = not attempt.result and attempt.number < 10
            return 0.2 if may_go_on and self.client.poll(lambda: self._is_idle(purpose), RUNNING) else None

        if accepted := self.client.retry(lambda: self.try_submit(purpose, body), wait_for_earlier):
            return accepted
        raise AzureError(f"submit {self.name(purpose)}", 409, _BUSY[0], "An earlier one of that name does not end.")

    def _failure(self, purpose: str, status: Json, operation: str) -> Result:
        result = Result()
        url = (
            f"{group_path(self.target)}/deployments/{segment(self.name(purpose))}/operations?api-version={API_VERSION}"
        )
        # Without the list, the deployment's own error still gives the reasons.
        with suppress(AzureError):
            for operation in self.client.items(url, "list the deployment's operations"):
                _note_operation(dig(operation, "properties"), result)
        if not result.errors:
            error = dig(status, "error") or dig(status, "properties", "error")
            fallback = {"code": _state(status), "message": "Someone cancelled it, or Azure gave no reason."}
            result.errors.append(AzureError.from_body(operation, 400, error or fallback))
        return result

    def _url(self, purpose: str, action: str = "") -> str:
        path = f"{group_path(self.target)}/providers/Microsoft.Resources/deployments/{segment(self.name(purpose))}"
        return f"{path}{action}?api-version={API_VERSION}"


def _state(body: Json) -> str:
    return str(dig(body, "status") or dig(body, "properties", "provisioningState"))


def _note_operation(operation: Json, result: Result) -> None:
    kind = find_kind(str(dig(operation, "targetResource", "resourceType")))
    name = str(dig(operation, "targetResource", "resourceName")).rpartition("/")[2]
    if kind and dig(operation, "provisioningState") == "Succeeded":
        result.written.add(key_of(kind.type, name))
    elif kind and dig(operation, "provisioningState") == "Failed":
        # The status comes as a name, such as BadRequest.
        status = 500 if dig(operation, "statusCode") in ("InternalServerError", "TooManyRequests", "429") else 400
        result.errors.append(AzureError.from_body(f"write {kind.type}/{name}", status, dig(operation, "statusMessage")))
