"""Connections, transactions and the file's format version."""

import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from tocsin.errors import StoreError, UnavailableError

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"Tocs")
BUSY_SECONDS = 30

_NOT_WRITABLE = (
    "cannot be written, which even reading it needs: fix the permissions of the folder and its "
    "files, or copy it and pass --data"
)
_FAULTS = {
    "SQLITE_FULL": "is on a full disk: free some space and run again; nothing stored is lost",
    "SQLITE_IOERR": "is on a disk that is full or failing: free some space, or move the folder",
    "SQLITE_READONLY": _NOT_WRITABLE,
    "SQLITE_CANTOPEN": _NOT_WRITABLE,
    "SQLITE_NOTADB": "is damaged or not Tocsin's: restore it from a backup, or move it away",
    "SQLITE_CORRUPT": "is damaged: restore it from a backup, or move it away to start afresh",
}


class Database:
    """One SQLite file in WAL mode, for any number of threads and processes."""

    def __init__(self, path: Path, *, create: bool) -> None:
        self.path = path
        self._idle: list[sqlite3.Connection] = []
        self._writer = threading.Lock()
        weakref.finalize(self, _close, self._idle)  # At exit too, so the log joins the file.
        try:
            if create and not path.exists():
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.touch(mode=0o600)
            ready = path.exists() and self._is_ready()
        except OSError as error:
            raise StoreError(
                f"{path.parent} cannot hold a store ({error.strerror}): "
                "mend that, or choose another folder with --data."
            ) from error
        if not (ready or create):
            raise StoreError(
                f"There is no store in {path.parent}: check --data, or make one with "
                "tocsin replay or tocsin watch."
            )
        if not ready:
            self._create()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Lend a connection that sees one moment of the store."""
        with self._connection() as db, db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Lend a connection whose changes are applied together or not at all."""
        with self._writer, self._connection() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def truncate_log(self) -> None:
        """Empty the write-ahead log, which holds old copies of changed pages."""
        with self._writer, self._connection() as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        """Close the connections."""
        _close(self._idle)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            try:
                db = self._idle.pop()
            except IndexError:
                db = self._connect()
            try:
                yield db
            finally:
                self._idle.append(db)
        except sqlite3.DatabaseError as error:
            code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
            if code == "SQLITE_BUSY":
                raise UnavailableError(
                    f"Another program has held {self.path} locked for {BUSY_SECONDS} s: close it."
                ) from error
            raise self._fault(_FAULTS.get(code, f"failed: {error}")) from error
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self._fault(_FAULTS["SQLITE_CORRUPT"]) from error

    def _fault(self, what: str) -> StoreError:
        return StoreError(f"The store {self.path} {what}.")

    def _connect(self) -> sqlite3.Connection:
        # A cached statement would keep its last parameters, which can be a whole batch of posts.
        db = sqlite3.connect(
            self.path,
            BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=0,
        )
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA secure_delete = ON")
        db.execute("PRAGMA temp_store = MEMORY")  # Or posts would pass through temporary files.
        db.execute("PRAGMA cache_size = -8000")
        db.execute("PRAGMA journal_size_limit = 67108864")
        return db

    def _is_ready(self) -> bool:
        """Say whether the file holds a store already, refusing one that is not ours to read."""
        with self.reading() as db:
            if _is_empty(db):
                return False
            if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise self._fault(_FAULTS["SQLITE_NOTADB"])
            if (found := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise self._fault(
                    f"is in format {found}, and this Tocsin reads {FORMAT}: upgrade it"
                )
        return True

    def _create(self) -> None:
        deadline = time.monotonic() + BUSY_SECONDS
        while time.monotonic() < deadline:
            # Of two processes that ask for this at once, one is refused without any wait.
            with suppress(UnavailableError), self._connection() as db:
                db.execute("PRAGMA journal_mode = WAL")
                break
            time.sleep(0.01)
        with self.writing() as db:
            if not _is_empty(db):  # Another process was first.
                return
            # One statement at a time, since executescript would commit and let another process in.
            for statement in Path(__file__).with_name("schema.sql").read_text("utf-8").split(";\n"):
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {FORMAT}")


def _is_empty(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM sqlite_master").fetchone() is None


def _close(connections: list[sqlite3.Connection]) -> None:
    while connections:
        connections.pop().close()
