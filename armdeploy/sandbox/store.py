"""Keeps state in a SQLite file, a row at a time, so that it survives a kill."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from armdeploy.core.files import display_path
from armdeploy.core.jsonvalues import Json
from armdeploy.core.problems import Problem, Refused

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"adsb")
_CREATE = f"""
    BEGIN;
    CREATE TABLE state (kind TEXT, owner TEXT, key TEXT, body TEXT, PRIMARY KEY (kind, owner, key));
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""


class Store:
    """The state file. Without a path it keeps nothing. Callers hold the sandbox's lock."""

    def __init__(self, path: Path | None) -> None:
        self._name = display_path(path) if path else ""
        self._database: sqlite3.Connection | None = None
        if path:
            with self.reading():
                self._open(path)

    @property
    def is_open(self) -> bool:
        return self._database is not None

    def save(self, kind: str, owner: str, key: str, body: Json) -> None:
        if self._database:
            self._database.execute("REPLACE INTO state VALUES (?, ?, ?, ?)", (kind, owner, key, json.dumps(body)))

    def remove(self, kind: str, owner: str, key: str) -> None:
        if self._database:
            self._database.execute("DELETE FROM state WHERE kind = ? AND owner = ? AND key = ?", (kind, owner, key))

    def remove_all(self, owner: str) -> None:
        if self._database:
            self._database.execute("DELETE FROM state WHERE owner = ?", (owner,))

    def rows(self, kind: str) -> Iterator[tuple[str, Json]]:
        """Yields each owner and body, in the order that they were saved."""
        if self._database:
            query = "SELECT owner, body FROM state WHERE kind = ? ORDER BY rowid"
            for owner, body in self._database.execute(query, (kind,)).fetchall():
                yield owner, json.loads(body)

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Closes and refuses a file that cannot be used, whichever layer notices."""
        try:
            yield
        except (Refused, OSError, sqlite3.Error, ValueError, LookupError, TypeError, AttributeError) as error:
            self.close()
            raise error if isinstance(error, Refused) else Refused(self._explain(error)) from None

    def _open(self, path: Path) -> None:
        # Closing any descriptor of the file would give up this process's lock on it, so never touch an existing one.
        if not path.exists():
            path.touch(mode=0o600)
        self._database = database = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
        database.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF; BEGIN EXCLUSIVE; COMMIT;")
        if not database.execute("SELECT 1 FROM sqlite_master").fetchall():
            database.executescript(_CREATE)
        query = "SELECT * FROM pragma_application_id, pragma_user_version"
        [(application, version)] = database.execute(query).fetchall()
        if application != _APPLICATION_ID:
            raise ValueError(application)
        if version > FORMAT_VERSION:
            message = f"The sandbox's state in {self._name} was written by a newer armdeploy."
            hint = "Upgrade armdeploy, or delete the file to start the sandbox afresh."
            raise Refused(Problem("newer-sandbox-state", message, hint))
        database.executescript("PRAGMA journal_mode = WAL;")

    def _explain(self, error: Exception) -> Problem:
        cause = getattr(error, "sqlite_errorname", "")
        if cause.startswith("SQLITE_BUSY"):
            message = f"Another sandbox is using {self._name}."
            return Problem("sandbox-in-use", message, "Wait for that command to end, or stop it.")
        if isinstance(error, OSError) or cause.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_FULL")):
            message = f"Cannot keep the sandbox's state in {self._name}: {getattr(error, 'strerror', error)}."
            return Problem("unwritable-file", message, "Make the file and its folder writable.")
        message = f"The sandbox's state in {self._name} is damaged."
        return Problem("damaged-sandbox-state", message, "Delete the file to start the sandbox afresh.")
