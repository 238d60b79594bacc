"""Applying a batch inside one transaction."""

import sqlite3
from collections.abc import Iterable, Sequence

from tocsin.records import AnalysedPost, Coverage, Deletion
from tocsin.storage import entries
from tocsin.storage.sqlite.encoding import author_number, encode, json_list
from tocsin.storage.sqlite.indexing import Indexer
from tocsin.storage.store import Batch, Written
from tocsin.storage.times import micros


def apply(db: sqlite3.Connection, batch: Batch) -> Written:
    """Write a batch's posts, deletions, coverage and rejects."""
    with Indexer(db) as indexer:
        written = _write_posts(db, indexer, batch.posts)
        deleted = sum(_delete(db, indexer, deletion) for deletion in batch.deletions)
    for mark in batch.coverage:
        _cover(db, mark)
    db.executemany(
        "INSERT OR IGNORE INTO rejects VALUES (?, ?, ?)",
        [(reject.name, micros(reject.seen_at), encode(reject)) for reject in batch.rejects],
    )
    return written._replace(deleted=deleted)


def _write_posts(
    db: sqlite3.Connection, indexer: Indexer, posts: Sequence[AnalysedPost]
) -> Written:
    origins = [entries.origin_of(item.post) for item in posts]
    names = [name for item in posts for name in entries.names_of(item.post)]
    found = db.execute(
        "SELECT name FROM tombstones WHERE name IN (SELECT value FROM json_each(?))",
        (json_list([*names, *origins]),),
    )
    buried = {name for (name,) in found}
    _bury(db, indexer, buried)
    rows = indexer.rows_by_key(item.post.key for item in posts)
    added = refused = 0
    remains = []
    for item, origin in zip(posts, origins, strict=True):
        if buried and not buried.isdisjoint(entries.names_of(item.post)):
            refused += 1
            remains += entries.remains_of(item.post)
            continue
        row = rows.get(item.post.key)
        entry = entries.merged(row.entry if row else None, item)
        if origin in buried:
            entry = entries.erased(entry)
        added += row is None
        rows[item.post.key] = (
            indexer.change(row, entry, rewritten=True) if row else indexer.add(entry)
        )
    _bury(db, indexer, remains)
    return Written(added=added, known=len(posts) - added - refused, refused=refused)


def _delete(db: sqlite3.Connection, indexer: Indexer, deletion: Deletion) -> int:
    name = entries.tombstone_for(deletion)
    if deletion.id is not None:
        rows = indexer.rows("key = ?", name)
    else:
        number = author_number(deletion.author or "")
        rows = indexer.rows("id IN (SELECT id FROM facts WHERE author = ?)", number)
        rows = [row for row in rows if name in entries.names_of(row.entry.post)]
    for row in rows:
        indexer.remove(row)
    reposted = db.execute("SELECT 1 FROM entries WHERE origin = ?", (name,)).fetchone()
    if rows or reposted or deletion.lasting:
        remains = [remain for row in rows for remain in entries.remains_of(row.entry.post)]
        _bury(db, indexer, [name, *remains])
    else:
        db.execute(
            "INSERT OR IGNORE INTO tombstones VALUES (?, ?)", (name, micros(deletion.seen_at))
        )
    return len(rows)


def _bury(db: sqlite3.Connection, indexer: Indexer, names: Iterable[str]) -> None:
    """Keep tombstones for good, and erase the reposts of whatever they name."""
    for name in names:
        db.execute("INSERT OR REPLACE INTO tombstones VALUES (?, NULL)", (name,))
        for row in indexer.rows("origin = ? AND NOT erased", name):
            indexer.change(row, entries.erased(row.entry))


def _cover(db: sqlite3.Connection, mark: Coverage) -> None:
    listener = json_list([mark.source, mark.platform, sorted(mark.terms), mark.live])
    start, stop = micros(mark.start), micros(mark.end)
    meeting = "FROM coverage WHERE listener = ? AND stop >= ? AND start <= ?"
    periods = db.execute(f"SELECT start, stop {meeting}", (listener, start, stop)).fetchall()
    db.execute(f"DELETE {meeting}", (listener, start, stop))
    starts, stops = zip((start, stop), *periods, strict=True)
    db.execute("INSERT INTO coverage VALUES (?, ?, ?)", (listener, min(starts), max(stops)))
