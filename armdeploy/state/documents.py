"""Keeps text in the resource group's deployment history, as deployments that have no resources."""

import base64
import zlib
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from armdeploy.azure.client import AzureError, Reply
from armdeploy.azure.deployments import OVER, Deployments, request_body, state_of
from armdeploy.core.files import MEGABYTE
from armdeploy.core.jsonvalues import dig, lower_keys

PART_SIZE = 1_000_000
"""The most characters in one deployment. As base64, they compress to well under ARM's 1 MB."""

# ARM may limit parameters to 64 KB. Longer text goes into outputs, which show once the deployment has succeeded.
_LONGEST_PARAMETER = 56_000
_LONGEST_OUTPUT = 20_000
_MAX_BYTES = 128 * MEGABYTE
_DEADLINE = 120


@dataclass(frozen=True)
class Document:
    packed: str
    """Empty if the deployment holds no text."""
    written: float
    read: float
    """Like `written`, by Azure's clock."""


def pack(text: str) -> str:
    return base64.b64encode(zlib.compress(text.encode())).decode()


def unpack(packed: str) -> str:
    """Returns the text, or "" if it is damaged."""
    try:
        return zlib.decompressobj().decompress(base64.b64decode(packed, validate=True), _MAX_BYTES).decode()
    except (ValueError, zlib.error):
        return ""


def write_document(deployments: Deployments, purpose: str, packed: str) -> bool:
    """Writes a document, after any earlier write has ended. Returns whether a copy of the request may land late."""
    is_short = len(packed) <= _LONGEST_PARAMETER
    body = request_body({"record": {"type": "string"}}, {"record": {"value": packed if is_short else ""}}, [])
    if not is_short:
        body["properties"]["template"]["outputs"] = {
            f"text{number:02}": {"type": "string", "value": packed[start : start + _LONGEST_OUTPUT]}
            for number, start in enumerate(range(0, len(packed), _LONGEST_OUTPUT))
        }

    check, repeats = deployments.client.before_retry, list[object]()
    deployments = replace(deployments, client=replace(deployments.client, before_retry=lambda: repeats.append(check())))

    def try_again() -> bool:
        check()
        return deployments.try_submit(purpose, body) is not None

    if not (deployments.try_submit(purpose, body) or deployments.client.poll(try_again, _DEADLINE)):
        reason = "An earlier write is still running."
        raise AzureError(f"write {deployments.name(purpose)}", 409, "DeploymentActive", reason)
    return bool(repeats)


def read_document(deployments: Deployments, purpose: str) -> Document | None:
    def is_readable(reply: Reply | None) -> bool:
        return reply is None or bool(_packed_in(reply)) or state_of(reply.body) in OVER

    reply = deployments.client.retry(
        lambda: deployments.read(purpose),
        lambda last: None if is_readable(last.result) or last.waited > _DEADLINE else 0.2,
    )
    if reply is None:
        return None
    try:
        written = datetime.fromisoformat(dig(reply.body, "properties", "timestamp"))
    except (ValueError, TypeError):
        return Document("", reply.time, reply.time)
    return Document(_packed_in(reply), written.replace(tzinfo=written.tzinfo or UTC).timestamp(), reply.time)


def _packed_in(reply: Reply) -> str:
    outputs = lower_keys(dig(reply.body, "properties", "outputs"))
    values = [dig(reply.body, "properties", "parameters", "record"), *(outputs[name] for name in sorted(outputs))]
    return "".join(str(dig(each, "value") or "") for each in values)
