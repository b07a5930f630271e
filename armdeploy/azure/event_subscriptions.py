"""Waits for a change to an event trigger's subscription, which Azure accepts first and carries out later."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from armdeploy.azure.client import PROVISIONING, TRANSIENT, AzureError, Client, Reply
from armdeploy.core.jsonvalues import dig

_AT_REST = ("Enabled", "Disabled")
_FAILED = ("failed", "canceled", "cancelled")


class SubscriptionFailed(AzureError):
    """Azure accepted the change, and it then failed or never ended."""


@dataclass
class SubscriptionChange:
    """Follows the operation that Azure links to, which has the reason for a failure, and then the status."""

    client: Client
    operation: str
    wanted: str
    read_status: Callable[[], str]
    _link: str | None = None
    _link_gives_result: bool = False
    """True for `Location`, which answers as the request would have. `Azure-AsyncOperation` answers with a state."""
    _possible_cause: AzureError | None = None
    _wrong_since: float | None = None

    def wait(self, accepted: Reply) -> None:
        self._raise_if_failed(accepted)
        state_link = accepted.headers.get("azure-asyncoperation")
        with suppress(AzureError):
            link = state_link or accepted.headers.get("location")
            self._link = link and self.client.trusted_url(link, self.operation)
        self._link_gives_result = not state_link
        # Beside a 202 and its link, the status may still be that of the earlier subscription.
        if dig(accepted.body, "status") == self.wanted and not (accepted.status == 202 and self._link):
            return
        if not (self.client.poll(self._has_changed, PROVISIONING) or self.read_status() == self.wanted):
            raise self._failure("Timeout", f"Its event subscription was not {self.wanted} within five minutes.")

    def _has_changed(self) -> bool:
        # A poll of the status spends a write token.
        self.client.sleep(0.2)
        if self._link and self._is_running(self._link):
            return False
        self._link = None
        if (status := self.read_status()) == self.wanted:
            return True
        now = time.monotonic() / self.client.time_scale
        self._wrong_since = (self._wrong_since or now) if status in _AT_REST else None
        # Just after the request, a read may still give the old status.
        if self._wrong_since and now - self._wrong_since > TRANSIENT:
            raise self._failure("NotChanged", f"Its event subscription stayed {status}, and Azure gave no reason.")
        return False

    def _is_running(self, link: str) -> bool:
        try:
            reply = self.client.send("GET", link, self.operation)
        except AzureError as error:
            # These may be about the link and not the operation, so the status decides.
            is_unclear = error.is_transient or error.status == 404 or error.code == "AuthorizationFailed"
            if is_unclear or not self._link_gives_result:
                self._possible_cause = error if self._link_gives_result else None
                return False
            raise SubscriptionFailed(self.operation, error.status, error.code, error.reason) from None
        self._raise_if_failed(reply)
        if self._link_gives_result:
            return reply.status == 202
        return str(dig(reply.body, "status")).lower() not in ("succeeded", self.wanted.lower())

    def _raise_if_failed(self, reply: Reply) -> None:
        if str(state := dig(reply.body, "status")).lower() in _FAILED:
            unexplained = {"code": state, "message": "Azure gave no reason."}
            raise SubscriptionFailed.from_body(self.operation, 400, dig(reply.body, "error") or unexplained)

    def _failure(self, code: str, reason: str) -> SubscriptionFailed:
        if cause := self._possible_cause:
            return SubscriptionFailed(self.operation, cause.status, cause.code, cause.reason)
        return SubscriptionFailed(self.operation, 200, code, reason)
