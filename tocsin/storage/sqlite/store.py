"""`Store` on SQLite."""

import secrets
import sqlite3
from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path

import msgspec

from tocsin.records import Coverage, Reject
from tocsin.storage.entries import Entry, Field, NoteName, Notes, annotated
from tocsin.storage.sqlite import counting, expiring, indexing, writing
from tocsin.storage.sqlite.bulk import json_list
from tocsin.storage.sqlite.columns import Columns
from tocsin.storage.sqlite.database import Database
from tocsin.storage.sqlite.encoding import (
    SERIAL_BITS,
    decode_entry,
    encode,
)
from tocsin.storage.sqlite.selecting import CREATED, period_of, select
from tocsin.storage.store import CURSORS, Batch, Counts, Query, State, Written
from tocsin.storage.timelines import Timeline
from tocsin.storage.times import time_at

FILE_NAME = "tocsin.db"
PAGE = 2000


class SqliteStore:
    """The store in a folder, made if need be unless told not to. `Store` documents each method."""

    def __init__(self, folder: Path, *, create: bool = True) -> None:
        self._database = Database(folder / FILE_NAME, create=create)
        self._kept = Columns()

    @property
    def _columns(self) -> Columns:
        if self._kept.full:
            self._kept = Columns()
        return self._kept

    def write(self, batch: Batch) -> Written:
        positions = {
            cursor.source: msgspec.json.encode(cursor.position) for cursor in batch.cursors
        }
        with self._database.writing() as db:
            _put_states(db, CURSORS, positions)
            return writing.apply(db, batch)

    def annotate(self, notes: Mapping[str, Notes], *, clear: Collection[NoteName] = ()) -> None:
        with self._database.writing() as db:
            rows = indexing.rows_by_key(db, notes).items()
            indexing.amend(
                db, [(row, annotated(row.entry, notes[key], clear)) for key, row in rows]
            )

    def expire(self, now: datetime, text_before: datetime | None = None) -> bool:
        with self._database.writing() as db:
            waiting = expiring.step(db, now, text_before)
        if not waiting:
            self._database.truncate_log()
        return waiting

    def get(self, keys: Sequence[str]) -> dict[str, Entry]:
        statement = "SELECT key, body FROM entries WHERE key IN (SELECT value FROM json_each(?))"
        with self._database.reading() as db:
            rows = db.execute(statement, (json_list(keys),))
            return {key: decode_entry(body) for key, body in rows}

    def search(self, query: Query, *, limit: int, offset: int = 0) -> list[Entry]:
        with self._database.reading() as db:
            ids = _ids(db, self._columns, query, "DESC", limit, offset)
            return list(_entries(db, ids).values())

    def scan(self, query: Query) -> Iterator[Entry]:
        # The ids are fixed first, so that a slow reader does not hold a transaction open.
        with self._database.reading() as db:
            ids = _ids(db, self._columns, query, "ASC")
        for start in range(0, len(ids), PAGE):
            with self._database.reading() as db:
                page = _entries(db, ids[start : start + PAGE])
            yield from page.values()

    def changes(self, after: str | None, *, limit: int) -> tuple[list[Entry], str | None]:
        statement = "SELECT written, body FROM entries WHERE written > ? ORDER BY written LIMIT ?"
        with self._database.reading() as db:
            rows = db.execute(statement, (int(after or 0), limit)).fetchall()
            return [decode_entry(body) for _, body in rows], str(rows[-1][0]) if rows else after

    def count(
        self,
        query: Query,
        *,
        by: Sequence[Field] = (),
        step: timedelta | None = None,
        authors: bool = False,
        top: int | None = None,
    ) -> Counts:
        with self._database.reading() as db:
            return counting.count(
                db, self._columns, query, by=by, step=step, authors=authors, top=top
            )

    def timelines(self, query: Query, by: Field, *, opening: int) -> Iterator[Timeline]:
        with self._database.reading() as db:
            courses = counting.courses(db, self._columns, query, by, opening)
        for start in range(0, len(courses), PAGE):
            page = courses[start : start + PAGE]
            wanted = sorted({id_ for _, ids, _, _ in page for id_ in ids})
            with self._database.reading() as db:
                found = _entries(db, wanted)
            for name, ids, seconds, authors in page:
                if all(id_ in found for id_ in ids):  # Or one has just been deleted.
                    yield Timeline(name, [found[id_] for id_ in ids], seconds, authors)

    def extent(self) -> tuple[datetime, datetime] | None:
        with self._database.reading() as db:
            first, last = _extreme_time(db, "min"), _extreme_time(db, "max")
        return (first, last) if first and last else None

    def coverage(self, since: datetime | None, until: datetime | None) -> list[Coverage]:
        statement = "SELECT * FROM coverage WHERE stop >= ? AND start <= ? ORDER BY start, listener"
        with self._database.reading() as db:
            rows = db.execute(statement, period_of(Query(since=since, until=until))).fetchall()
        return [
            Coverage(
                source=source,
                platform=platform,
                start=time_at(start),
                end=time_at(stop),
                terms=tuple(terms),
                live=live,
            )
            for listener, start, stop in rows
            for source, platform, terms, live in [msgspec.json.decode(listener)]
        ]

    def rejects(self, *, limit: int) -> tuple[list[Reject], int]:
        statement = "SELECT body FROM rejects ORDER BY seen_at DESC, rowid DESC LIMIT ?"
        with self._database.reading() as db:
            rows = db.execute(statement, (limit,)).fetchall()
            (total,) = db.execute("SELECT count(*) FROM rejects").fetchone()
            return [msgspec.msgpack.decode(body, type=Reject) for (body,) in rows], total

    def erase_rejects(self, rejects: Sequence[Reject]) -> None:
        rows = [(encode(reject.erased()), reject.name) for reject in rejects]
        with self._database.writing() as db:
            db.executemany("UPDATE rejects SET body = ? WHERE name = ?", rows)

    def state(self, kind: str, key: str) -> State | None:
        with self._database.reading() as db:
            return _state(db, kind, key)

    def states(self, kind: str) -> dict[str, State]:
        with self._database.reading() as db:
            rows = db.execute("SELECT key, value, version FROM states WHERE kind = ?", (kind,))
            return {key: State(value, version) for key, value, version in rows}

    def swap_state(self, kind: str, key: str, value: bytes | None, expected: str | None) -> bool:
        with self._database.writing() as db:
            current = _state(db, kind, key)
            if unchanged := (current.version if current else None) == expected:
                _put_states(db, kind, {key: value})
        return unchanged

    def put_states(self, kind: str, values: Mapping[str, bytes | None]) -> None:
        with self._database.writing() as db:
            _put_states(db, kind, values)

    def close(self) -> None:
        self._database.close()


def _ids(
    db: sqlite3.Connection,
    columns: Columns,
    query: Query,
    direction: str,
    limit: int = -1,
    offset: int = 0,
) -> Sequence[int]:
    allowed = columns.allowed_profiles(db, query)
    profiles = None if allowed is None else allowed.tobytes()
    picked = select(query, profiles, period_of(query))
    rows = db.execute(
        f"SELECT facts.id FROM {picked.tables} WHERE {picked.conditions} "
        f"ORDER BY {picked.id} {direction} LIMIT ? OFFSET ?",
        (*picked.parameters, limit, offset),
    )
    return array("q", (id_ for (id_,) in rows))


def _extreme_time(db: sqlite3.Connection, which: str) -> datetime | None:
    """Return the `min` or `max` time of creation. Ids order posts only to the second."""
    (id_,) = db.execute(f"SELECT {which}(id) FROM facts").fetchone()
    if id_ is None:
        return None
    second = id_ >> SERIAL_BITS
    statement = f"SELECT {which}({CREATED}) FROM facts WHERE id >= ? AND id < ?"
    ends = (second << SERIAL_BITS, (second + 1) << SERIAL_BITS)
    return time_at(db.execute(statement, ends).fetchone()[0])


def _entries(db: sqlite3.Connection, ids: Sequence[int]) -> dict[int, Entry]:
    """Return the entries with these ids, in the order given."""
    statement = "SELECT entries.id, body FROM json_each(?) CROSS JOIN entries ON entries.id = value"
    return {id_: decode_entry(body) for id_, body in db.execute(statement, (json_list(ids),))}


def _state(db: sqlite3.Connection, kind: str, key: str) -> State | None:
    statement = "SELECT value, version FROM states WHERE kind = ? AND key = ?"
    row = db.execute(statement, (kind, key)).fetchone()
    return State(*row) if row else None


def _put_states(db: sqlite3.Connection, kind: str, values: Mapping[str, bytes | None]) -> None:
    version = secrets.token_hex(8)
    for key, value in values.items():
        if value is None:
            db.execute("DELETE FROM states WHERE kind = ? AND key = ?", (kind, key))
        else:
            row = (kind, key, value, version)
            db.execute("INSERT OR REPLACE INTO states VALUES (?, ?, ?, ?)", row)
