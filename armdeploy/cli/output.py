"""Writes stdout and stderr from one background thread, so that a reader who is slow or gone holds no release up."""

import errno
import io
import os
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from typing import Any, TextIO

from armdeploy.core.problems import Exit
from armdeploy.core.threads import spawn

_MOST_IN_MEMORY = 1024 * 1024
_CHUNK = 64 * 1024
# Windows reports a closed pipe as an invalid argument.
_READER_LEFT = (errno.EPIPE, errno.ECONNRESET, errno.EINVAL)


class _Stream(io.RawIOBase):
    """Stands in for stdout or stderr. A write only joins the backlog."""

    def __init__(self, real: TextIO | None, backlog: "_Backlog") -> None:
        # Below Python's buffer, whose lock a blocked thread would still hold when the process exits.
        self._file: Any = None if real is None or real.closed else getattr(real.buffer, "raw", real.buffer)
        self._backlog = backlog
        self.error: OSError | None = None
        self.is_product = True

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return bool(self._file and self._file.isatty())

    def write(self, data: Any) -> int:
        self._backlog.add(self, bytes(data))
        return len(data)

    def deliver(self, data: bytes) -> None:
        """Writes to the real stream, and blocks while it does. After an error the stream gets nothing more."""
        rest = memoryview(data)
        try:
            while rest and not self.error:
                if self._file is None:
                    raise OSError(errno.EBADF, os.strerror(errno.EBADF))
                if (count := self._file.write(rest)) is None:
                    # The pipe is full, and another process that shares it has made it non-blocking.
                    time.sleep(0.01)
                rest = rest[count or 0 :]
        except OSError as error:
            self.error = error


@dataclass
class _Piece:
    stream: _Stream
    content: bytes | range
    """The bytes, or their place in the backlog's file."""


class _Backlog:
    """What both streams have yet to write, in order. Beyond a megabyte it waits in a temporary file."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._pieces: deque[_Piece] = deque()
        self._in_memory = 0
        self._is_writing = False
        self._file: io.FileIO | None = None
        spawn(self._write_all)

    def add(self, stream: _Stream, data: bytes) -> None:
        with self._changed:
            if self._in_memory + len(data) > _MOST_IN_MEMORY:
                # With no room on the disk either, memory is better than waiting or losing it.
                with suppress(OSError):
                    data = self._put_in_file(stream, data)
            if data:
                self._pieces.append(_Piece(stream, data))
                self._in_memory += len(data)
            self._changed.notify_all()

    def wait_until_written(self) -> None:
        with self._changed:
            # In short waits, as Windows delivers no signal during a long one.
            while self._pieces or self._is_writing:
                self._changed.wait(0.25)

    def _put_in_file(self, stream: _Stream, data: bytes) -> bytes:
        """Returns what did not fit."""
        self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        start = self._file.seek(0, os.SEEK_END)
        count = self._file.write(data)
        last = self._pieces[-1] if self._pieces else None
        if last and last.stream is stream and isinstance(last.content, range) and last.content.stop == start:
            last.content = range(last.content.start, start + count)
        else:
            self._pieces.append(_Piece(stream, range(start, start + count)))
        return data[count:]

    def _write_all(self) -> None:
        while True:
            with self._changed:
                self._is_writing = False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._pieces)
                self._is_writing = True
                stream, data = self._take()
            stream.deliver(data)

    def _take(self) -> tuple[_Stream, bytes]:
        piece = self._pieces.popleft()
        if isinstance(piece.content, bytes):
            self._in_memory -= len(piece.content)
            return piece.stream, piece.content
        if rest := piece.content[_CHUNK:]:
            self._pieces.appendleft(_Piece(piece.stream, rest))
        try:
            assert self._file
            self._file.seek(piece.content.start)
            return piece.stream, self._file.read(len(piece.content[:_CHUNK]))
        except OSError as error:
            piece.stream.error = error
            return piece.stream, b""


def set_stdout_is_product(is_product: bool) -> None:
    """Says whether the command fails if its output cannot be written. A release's product is the factory."""
    if isinstance(stream := getattr(sys.stdout, "buffer", None), _Stream):
        stream.is_product = is_product


@contextmanager
def background_output() -> Iterator[None]:
    """Replaces stdout and stderr for a block that ends in SystemExit. Then waits until all is written."""
    for real in (sys.stdout, sys.stderr):
        # For whatever is printed after the block.
        if isinstance(real, io.TextIOWrapper) and not real.closed:
            real.reconfigure(encoding="utf-8", errors="backslashreplace")
    backlog = _Backlog()
    out, err = _Stream(sys.stdout, backlog), _Stream(sys.stderr, backlog)
    with redirect_stdout(_as_text(out)), redirect_stderr(_as_text(err)):
        try:
            yield
        except SystemExit as ending:
            if not _finish(backlog, out) and out.is_product and ending.code in (None, Exit.DONE, Exit.PENDING):
                raise SystemExit(Exit.FAILED) from None
            raise
        except BaseException:
            _finish(backlog, out)
            raise


def _as_text(stream: Any) -> TextIO:
    return io.TextIOWrapper(stream, encoding="utf-8", errors="backslashreplace", write_through=True)


def _finish(backlog: _Backlog, out: _Stream) -> bool:
    """Waits for the reader, or for Ctrl+C. Returns False if output was lost that the reader still wanted."""
    try:
        backlog.wait_until_written()
        if not out.error or out.error.errno in _READER_LEFT:
            return True
        sys.stderr.write(f"Cannot write the output: {out.error.strerror}.\n")
        backlog.wait_until_written()
    except KeyboardInterrupt:
        pass
    return False
