"""Applying a batch inside one transaction."""

import sqlite3
from collections.abc import Collection, Sequence

from tocsin.records import AnalysedPost, Coverage, Deletion
from tocsin.storage import entries
from tocsin.storage.sqlite import indexing
from tocsin.storage.sqlite.bulk import json_list, run_on
from tocsin.storage.sqlite.encoding import author_number, encode
from tocsin.storage.store import Batch, Written
from tocsin.storage.times import micros


def apply(db: sqlite3.Connection, batch: Batch) -> Written:
    """Write a batch's posts, deletions, coverage and rejects."""
    written = _write_posts(db, batch.posts)
    deleted = _delete(db, batch.deletions) if batch.deletions else 0
    for mark in batch.coverage:
        _cover(db, mark)
    db.executemany(
        "INSERT OR IGNORE INTO rejects VALUES (?, ?, ?)",
        [(reject.name, micros(reject.seen_at), encode(reject)) for reject in batch.rejects],
    )
    return written._replace(deleted=deleted)


def _write_posts(db: sqlite3.Connection, posts: Sequence[AnalysedPost]) -> Written:
    origins = [entries.origin_of(item.post) for item in posts]
    names = [name for item in posts for name in entries.names_of(item.post)]
    found = db.execute(
        "SELECT name FROM tombstones WHERE name IN (SELECT value FROM json_each(?))",
        (json_list([*names, *filter(None, origins)]),),
    )
    buried = {name for (name,) in found}
    _bury(db, buried)
    rows = indexing.rows_by_key(db, (item.post.key for item in posts))
    latest = {key: row.entry for key, row in rows.items()}
    refused = []
    for item, origin in zip(posts, origins, strict=True):
        if buried and not buried.isdisjoint(entries.names_of(item.post)):
            refused.append(item.post)
            continue
        key = item.post.key
        entry = entries.merged(latest.pop(key, None), item)
        latest[key] = entries.erased(entry) if origin in buried else entry
    indexing.write(db, [(rows.get(key), entry) for key, entry in latest.items()])
    _bury(db, {name for post in refused for name in entries.remains_of(post)})
    added = len(latest) - len(rows)
    return Written(added=added, known=len(posts) - added - len(refused), refused=len(refused))


def _delete(db: sqlite3.Connection, deletions: Sequence[Deletion]) -> int:
    seen = {entries.tombstone_for(one): one.seen_at for one in reversed(deletions)}
    authors = [author_number(one.author) for one in deletions if one.author]
    candidates = indexing.rows(
        db,
        "key IN (SELECT value FROM json_each(?)) OR "
        "id IN (SELECT id FROM facts WHERE author IN (SELECT value FROM json_each(?)))",
        json_list(seen),
        json_list(authors),
    )
    rows = [row for row in candidates if seen.keys() & entries.names_of(row.entry.post)]
    indexing.remove(db, rows)
    reposted = db.execute(
        "SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM entries WHERE origin = value)",
        (json_list(seen),),
    )
    lasting = {name for (name,) in reposted}
    lasting.update(entries.tombstone_for(one) for one in deletions if one.lasting)
    for _, entry in rows:
        lasting.update(seen.keys() & entries.names_of(entry.post), entries.remains_of(entry.post))
    _bury(db, lasting)
    passing = [(name, micros(seen_at)) for name, seen_at in seen.items()]
    run_on(db, "INSERT OR IGNORE INTO tombstones {}", passing)
    return len(rows)


def _bury(db: sqlite3.Connection, names: Collection[str]) -> None:
    """Keep tombstones for good, and erase the reposts of whatever they name."""
    if names:
        run_on(db, "INSERT OR REPLACE INTO tombstones {}", [(name, None) for name in names])
        condition = "origin IN (SELECT value FROM json_each(?)) AND NOT erased"
        reposts = indexing.rows(db, condition, json_list(names))
        indexing.amend(db, [(row, entries.erased(row.entry)) for row in reposts])


def _cover(db: sqlite3.Connection, mark: Coverage) -> None:
    listener = json_list([mark.source, mark.platform, sorted(mark.terms), mark.live])
    start, stop = micros(mark.start), micros(mark.end)
    meeting = "FROM coverage WHERE listener = ? AND stop >= ? AND start <= ?"
    periods = db.execute(f"SELECT start, stop {meeting}", (listener, start, stop)).fetchall()
    db.execute(f"DELETE {meeting}", (listener, start, stop))
    starts, stops = zip((start, stop), *periods, strict=True)
    db.execute("INSERT INTO coverage VALUES (?, ?, ?)", (listener, min(starts), max(stops)))
