"""HTTP/1.1 on loopback, a thread per connection. It knows nothing of Azure."""

import os
import socket
import ssl
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any, cast
from urllib.parse import parse_qsl, unquote
from weakref import WeakSet

from armdeploy.core.files import MEGABYTE
from armdeploy.core.problems import Problem, Refused
from armdeploy.sandbox.exchange import DROP, Call, Drop, Reply, encoded
from armdeploy.sandbox.shared import Clock

_HOST = "127.0.0.1"
_MAX_BODY = 4 * MEGABYTE


class Server(ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = os.name == "posix"
    request_queue_size = 1024

    def __init__(
        self, port: int, answer: Callable[[Call], Reply | Drop], clock: Clock, tls: tuple[Path, Path] | None = None
    ) -> None:
        self.answer, self.clock = answer, clock
        self.scheme = "https" if tls else "http"
        self._connections: WeakSet[socket.socket] = WeakSet()
        try:
            super().__init__((_HOST, port), _Handler)
        except (OSError, OverflowError):
            message = f"The sandbox cannot listen on port {port}: it is in use, or not open to this user."
            raise Refused(Problem("sandbox-port", message, "Choose another port.")) from None
        if tls:
            # The handshake happens in each client's own thread, so that a silent client holds up no other.
            self.socket = _tls_context(*tls).wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{self.scheme}://{_HOST}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), name="sandbox-server", daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Ignores a client that went away."""
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


def _tls_context(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _handle(self) -> None:
        server = cast(Server, self.server)
        host, length = self.headers.get("Host", ""), self.headers.get("Content-Length", "0")
        reply: Reply | Drop
        if "Transfer-Encoding" in self.headers or not length.isdecimal() or len(length) > 12:
            self.close_connection = True
            reply = Reply.error(411, "LengthRequired", "The request needs a Content-Length.")
        elif (body := self._read(int(length))) is None:
            reply = DROP
        elif len(body) > _MAX_BODY:
            message = "The request content size exceeds the maximum size of 4 MB."
            reply = Reply.error(413, "RequestContentTooLarge", message)
        elif host.partition(":")[0].lower() not in (_HOST, "localhost"):
            # Any token is accepted, so a web page must not reach us under a name of its own.
            reply = Reply.error(421, "MisdirectedRequest", "The sandbox answers to loopback names only.")
        else:
            reply = server.answer(self._call(body, f"{server.scheme}://{host}"))
        if reply is DROP:
            self.close_connection = True
        else:
            self._send(reply, server.clock)

    do_GET = do_HEAD = do_PUT = do_POST = do_PATCH = do_DELETE = _handle  # noqa: N815

    def log_message(self, format: str, *args: object) -> None:
        """Logs nothing, as `Sandbox.requests` is the log."""

    def _read(self, length: int) -> bytes | None:
        """Reads the body, even an oversized one, so that the client gets the refusal. None if the client left."""
        body = self.rfile.read(min(length, _MAX_BODY + 1))
        left = length - len(body)
        while left and (skipped := self.rfile.read(min(left, MEGABYTE))):
            left -= len(skipped)
        return None if left else body

    def _call(self, body: bytes, origin: str) -> Call:
        path, _, query = self.path.partition("?")
        segments = tuple(map(unquote, path.strip("/").split("/")))
        headers = {name.lower(): value for name, value in self.headers.items()}
        return Call(self.command, segments, dict(parse_qsl(query)), headers, body, origin)

    def _send(self, reply: Reply, clock: Clock) -> None:
        body = b"" if reply.body is None else reply.body if isinstance(reply.body, bytes) else encoded(reply.body)
        headers = {"Date": format_datetime(clock.now(), usegmt=True), "Content-Length": str(len(body))}
        if body:
            headers["Content-Type"] = "application/json; charset=utf-8"
        lines = [f"HTTP/1.1 {reply.status} {self.responses.get(reply.status, ('Unknown',))[0]}"]
        lines += [f"{name}: {value}" for name, value in {**headers, **reply.headers}.items()]
        self.wfile.write("\r\n".join([*lines, "", ""]).encode() + (b"" if self.command == "HEAD" else body))
