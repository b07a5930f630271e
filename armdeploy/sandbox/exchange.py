"""Requests, replies and pages as plain data, with small helpers for their JSON."""

import base64
import json
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import islice
from typing import Final
from urllib.parse import quote, urlencode

from armdeploy.core.jsontext import Json, parse_json
from armdeploy.core.problems import Refused

_TOKEN = "$skipToken"


@dataclass
class Request:
    """What the log and the hooks see."""

    method: str
    path: str
    """Unquoted, without the query."""
    body: bytes
    token: str | None
    status: int | None = None
    """None until it is answered, and when the connection was dropped."""


@dataclass(frozen=True)
class Reply:
    status: int = 200
    body: Json = None
    """JSON, bytes to send as they are, or None for no body."""
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def error(cls, status: int, code: str, message: str, retry_after: float | None = None) -> "Reply":
        headers = {} if retry_after is None else {"Retry-After": f"{retry_after:g}"}
        return cls(status, {"error": {"code": code, "message": message}}, headers)


class Drop(Enum):
    DROP = "Close the connection without an answer."


DROP: Final = Drop.DROP


class Rejected(Exception):
    """Azure would answer with this error."""

    def __init__(self, status: int, code: str, message: str, **more: Json) -> None:
        super().__init__(f"{code}: {message}")
        self.status, self.code, self.message = status, code, message
        self.reply = Reply(status, {"error": {"code": code, "message": message, **more}})


def factory_error(message: str, target: str | None = None, code: str = "BadRequest", status: int = 400) -> Rejected:
    """In Data Factory's form, which has two more keys than Resource Manager's."""
    return Rejected(status, code, message, target=target, details=None)


def not_simulated(what: str) -> Rejected:
    return Rejected(400, "NotSimulated", f"The sandbox does not simulate {what}.")


def crashed() -> Reply:
    """For a fault in the sandbox or in a hook, which would otherwise leave a client waiting."""
    traceback.print_exc()
    return Reply.error(500, "SandboxError", "The sandbox failed; its standard error has the traceback.")


@dataclass(frozen=True)
class Call:
    """A request as the routes see it."""

    method: str
    segments: tuple[str, ...]
    """Unquoted one by one, so that a name may hold a slash."""
    query: Mapping[str, str]
    headers: Mapping[str, str]
    """Names in lower case."""
    body: bytes
    origin: str

    @property
    def path(self) -> str:
        return "/" + "/".join(self.segments)

    @property
    def token(self) -> str | None:
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        return token.strip() or None if scheme.lower() == "bearer" else None

    def link(self, *more_segments: str, **query: str) -> str:
        """An absolute URL at or below this one."""
        path = "/".join(quote(segment, safe="") for segment in (*self.segments, *more_segments))
        return f"{self.origin}/{path}?{urlencode({'api-version': self.query['api-version'], **query})}"

    def unsupported(self) -> Rejected:
        return not_simulated(f"{self.method} {self.path}")

    def json(self) -> dict[str, Json]:
        """As lenient as ARM: az sends comments, and leaves the key `template` unquoted."""
        try:
            value = parse_json(self.body.decode("utf-8-sig"), "request", loose=True)
        except (Refused, UnicodeDecodeError):
            value = None
        if not isinstance(value, dict):
            raise Rejected(
                400, "InvalidRequestContent", "The request content was invalid and could not be deserialized."
            )
        return value


def cursor_of(call: Call) -> str:
    """Where the page before this one ended; empty on the first."""
    try:
        return base64.b64decode(call.query.get(_TOKEN, ""), validate=True).decode()
    except ValueError:
        raise Rejected(400, "InvalidSkipToken", "The skip token is not one that was handed out.") from None


def page(call: Call, rest: Iterable[tuple[str, Json]], size: int) -> Reply:
    """`rest` is what follows the cursor: each item, with the cursor that would follow it."""
    items = list(islice(rest, size + 1))
    body: dict[str, Json] = {"value": [item for _, item in items[:size]]}
    if len(items) > size:
        body["nextLink"] = call.link(**{_TOKEN: base64.b64encode(items[size - 1][0].encode()).decode()})
    return Reply(200, body)


def page_by_position(call: Call, items: Sequence[Json], show: Callable[[Json], Json], size: int) -> Reply:
    cursor = cursor_of(call)
    first = int(cursor) if cursor.isdecimal() else 0
    return page(call, ((str(index + 1), show(items[index])) for index in range(first, len(items))), size)


def at(value: Json, *steps: str | int) -> Json:
    """The nested value, or None."""
    for step in steps:
        if isinstance(value, list) and isinstance(step, int):
            value = value[step] if step < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def copied(value: Json) -> Json:
    return json.loads(json.dumps(value))


def encoded(value: Json) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode(errors="backslashreplace")


def without(mapping: dict[str, Json], *keys: str) -> dict[str, Json]:
    return {key: value for key, value in mapping.items() if key not in keys}


def without_nulls(value: Json) -> Json:
    """Drops null properties. A null in an array keeps its place."""
    if isinstance(value, dict):
        return {key: without_nulls(child) for key, child in value.items() if child is not None}
    return [without_nulls(child) for child in value] if isinstance(value, list) else value


def strings_in(value: Json) -> Iterator[str]:
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list):
            pending += value
