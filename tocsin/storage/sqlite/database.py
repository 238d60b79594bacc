"""Connections, transactions and the file's format version."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tocsin.errors import StoreError, UnavailableError

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"Tocs")
BUSY_SECONDS = 30

_ADVICE = {
    "SQLITE_FULL": "the disk is full. Free some space and run again; nothing stored is lost",
    "SQLITE_READONLY": "it is read-only. Fix its permissions, or choose another folder with --data",
    "SQLITE_CANTOPEN": "it cannot be opened. Fix its permissions, or choose another with --data",
    "SQLITE_NOTADB": "it is not a Tocsin store. Move it away, or choose another folder with --data",
    "SQLITE_CORRUPT": "it is damaged. Restore it from a backup, or move it away to start afresh",
}


class Database:
    """One SQLite file in WAL mode, for any number of threads and processes."""

    def __init__(self, path: Path, *, create: bool) -> None:
        self.path = path
        self._idle: list[sqlite3.Connection] = []
        self._writer = threading.Lock()
        try:
            if not (create or path.exists()):
                raise StoreError(
                    f"There is no store in {path.parent}: check --data, or make one with "
                    "tocsin replay or tocsin watch."
                )
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(f"{path.parent} cannot hold a store: {error.strerror}.") from error
        with self.reading() as db:
            ready = self._is_ready(db)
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
        while self._idle:
            self._idle.pop().close()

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
                raise UnavailableError(f"Another process is holding {self.path}.") from error
            raise StoreError(
                f"The store {self.path} failed: {_ADVICE.get(code, error)}."
            ) from error

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA secure_delete = ON")
        db.execute("PRAGMA cache_size = -24000")
        db.execute("PRAGMA journal_size_limit = 67108864")
        return db

    def _is_ready(self, db: sqlite3.Connection) -> bool:
        """Say whether the file holds a store already, refusing one that is not ours to read."""
        if not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            return False
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise StoreError(f"The store {self.path} failed: {_ADVICE['SQLITE_NOTADB']}.")
        if (found := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise StoreError(
                f"{self.path} is in format {found} and this Tocsin reads {FORMAT}: upgrade it."
            )
        return True

    def _create(self) -> None:
        with self._connection() as db:
            db.execute("PRAGMA journal_mode = WAL")
        with self.writing() as db:
            if self._is_ready(db):
                return
            # One statement at a time, since executescript would commit and let another process in.
            for statement in Path(__file__).with_name("schema.sql").read_text().split(";\n"):
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {FORMAT}")
