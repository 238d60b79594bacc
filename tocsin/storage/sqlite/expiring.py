"""Dropping what has had its time, in steps short enough not to hold up other writers."""

import sqlite3
from datetime import datetime

from tocsin.storage.entries import erased
from tocsin.storage.sqlite import indexing
from tocsin.storage.sqlite.encoding import first_id
from tocsin.storage.store import EXPIRED_AT_ONCE, TOMBSTONE_LIFE
from tocsin.storage.times import micros


def step(db: sqlite3.Connection, now: datetime, text_before: datetime | None) -> bool:
    """Answer `Store.expire`."""
    waiting = _drop(db, "tombstones", now - TOMBSTONE_LIFE)
    if text_before:
        waiting |= _drop(db, "rejects", text_before) | _erase(db, text_before)
    # The text index only marks words as deleted; merging it is what overwrites them.
    scrub = "UPDATE counters SET value = 0 WHERE name = 'unscrubbed' AND value"
    if not waiting and db.execute(scrub).rowcount:
        db.execute("INSERT INTO words (words) VALUES ('optimize')")
    return waiting


def _drop(db: sqlite3.Connection, table: str, before: datetime) -> bool:
    old = f"SELECT name FROM {table} WHERE seen_at < ? LIMIT {EXPIRED_AT_ONCE}"
    dropped = db.execute(f"DELETE FROM {table} WHERE name IN ({old})", (micros(before),))
    return dropped.rowcount == EXPIRED_AT_ONCE


def _erase(db: sqlite3.Connection, before: datetime) -> bool:
    rows = indexing.rows(
        db,
        "id IN (SELECT id FROM entries INDEXED BY entries_with_text "
        f"WHERE id < ? AND NOT erased LIMIT {EXPIRED_AT_ONCE})",
        first_id(micros(before)),
    )
    indexing.amend(db, [(row, erased(row.entry)) for row in rows])
    return len(rows) == EXPIRED_AT_ONCE
