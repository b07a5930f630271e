"""Requests, replies and pages as plain data, with small helpers for their JSON."""

import base64
import json
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import islice
from typing import Final
from urllib.parse import quote, urlencode

from armdeploy.core.jsontext import parse_json
from armdeploy.core.jsonvalues import Json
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
    """Makes an error in Data Factory's form, which has two more keys than Resource Manager's."""
    return Rejected(status, code, message, target=target, details=None)


def not_simulated(what: str) -> Rejected:
    return Rejected(400, "NotSimulated", f"The sandbox does not simulate {what}.")


def crashed() -> Reply:
    """Prints the current exception and returns a 500, so that a bug in a hook does not leave a client waiting."""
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
        """Returns an absolute URL at or below this one."""
        path = "/".join(quote(segment, safe="") for segment in (*self.segments, *more_segments))
        return f"{self.origin}/{path}?{urlencode({'api-version': self.query['api-version'], **query})}"

    def unsupported(self) -> Rejected:
        return not_simulated(f"{self.method} {self.path}")

    def json(self) -> dict[str, Json]:
        """Parses the body as leniently as ARM: az sends comments, and leaves the key `template` unquoted."""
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
    """Returns where the previous page ended, or "" for the first page."""
    try:
        return base64.b64decode(call.query.get(_TOKEN, ""), validate=True).decode()
    except ValueError:
        raise Rejected(400, "InvalidSkipToken", "The skip token is not one that was handed out.") from None


def page(call: Call, rest: Iterable[tuple[str, Json]], size: int) -> Reply:
    """Answers one page. `rest` has each item after the cursor, with the cursor that would follow it."""
    items = list(islice(rest, size + 1))
    body: dict[str, Json] = {"value": [item for _, item in items[:size]]}
    if len(items) > size:
        body["nextLink"] = call.link(**{_TOKEN: base64.b64encode(items[size - 1][0].encode()).decode()})
    return Reply(200, body)


def page_by_position(call: Call, items: Sequence[Json], show: Callable[[Json], Json], size: int) -> Reply:
    cursor = cursor_of(call)
    first = int(cursor) if cursor.isdecimal() else 0
    return page(call, ((str(index + 1), show(items[index])) for index in range(first, len(items))), size)


def copied(value: Json) -> Json:
    return json.loads(json.dumps(value))


def encoded(value: Json) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode(errors="backslashreplace")


def without(mapping: dict[str, Json], *keys: str) -> dict[str, Json]:
    return {key: value for key, value in mapping.items() if key not in keys}


def without_nulls(value: Json, _: str) -> Json:
    """For `transform`: drops null properties. A null in an array stays."""
    return {key: child for key, child in value.items() if child is not None} if isinstance(value, dict) else value
