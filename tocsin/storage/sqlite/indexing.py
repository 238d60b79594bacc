"""Keeping entries' rows, facets, words and roll-ups in step, inside one transaction."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from tocsin.storage.entries import Entry, Values, common_values, origin_of, paired, rare_values
from tocsin.storage.sqlite.bulk import json_list, look_up, run_on
from tocsin.storage.sqlite.encoding import (
    HOUR,
    SECOND,
    SERIAL_BITS,
    author_number,
    decode_entry,
    encode,
    first_id,
)
from tocsin.storage.times import micros
from tocsin.words import words_of


class Row(NamedTuple):
    """An entry and its id."""

    id: int
    entry: Entry


class _Change(NamedTuple):
    id: int
    old: Entry | None
    new: Entry | None


def rows(db: sqlite3.Connection, condition: str, *parameters: object) -> list[Row]:
    """Return the rows of `entries` that meet an SQL condition."""
    found = db.execute(f"SELECT id, body FROM entries WHERE {condition}", parameters)
    return [Row(id_, decode_entry(body)) for id_, body in found]


def rows_by_key(db: sqlite3.Connection, keys: Iterable[str]) -> dict[str, Row]:
    """Return the rows stored under these keys."""
    found = rows(db, "key IN (SELECT value FROM json_each(?))", json_list(keys))
    return {row.entry.post.key: row for row in found}


def write(db: sqlite3.Connection, entries: Iterable[tuple[Row | None, Entry]]) -> None:
    """Store entries, each new or in place of a row, at the end of the write order."""
    altered = [(row, entry) for row, entry in entries if row is None or entry != row.entry]
    if not altered:
        return
    ids = iter(_new_ids(db, [entry for row, entry in altered if row is None]))
    changes = [
        _Change(row.id, row.entry, entry) if row else _Change(next(ids), None, entry)
        for row, entry in altered
    ]
    (last,) = db.execute("SELECT value FROM counters WHERE name = 'written'").fetchone()
    db.execute("UPDATE counters SET value = ? WHERE name = 'written'", (last + len(changes),))
    records = [
        (id_, new.post.key, written, origin_of(new.post), new.erased, encode(new))
        for written, (id_, _, new) in enumerate(changes, last + 1)
        if new
    ]
    run_on(db, "INSERT OR REPLACE INTO entries {}", records)
    _reindex(db, changes)


def amend(db: sqlite3.Connection, entries: Iterable[tuple[Row, Entry]]) -> None:
    """Replace rows' entries, keeping their place in the write order."""
    changes = [_Change(row.id, row.entry, entry) for row, entry in entries if entry != row.entry]
    run_on(
        db,
        "UPDATE entries SET erased = column2, body = column3 FROM ({}) WHERE id = column1",
        [(id_, new.erased, encode(new)) for id_, _, new in changes if new],
    )
    _reindex(db, changes)


def remove(db: sqlite3.Connection, found: Sequence[Row]) -> None:
    """Remove rows."""
    for table in ("entries", "facts"):
        run_on(db, f"DELETE FROM {table} WHERE id IN ({{}})", [(row.id,) for row in found])
    _reindex(db, [_Change(row.id, row.entry, None) for row in found])


def _new_ids(db: sqlite3.Connection, entries: Sequence[Entry]) -> list[int]:
    """Return for each entry the next id in the second of its creation."""
    firsts = [first_id(micros(entry.post.created_at)) for entry in entries]
    highest = f"SELECT max(id) FROM facts WHERE id >= value AND id < value + {2**SERIAL_BITS}"
    free = {
        first: count(first if last is None else last + 1)
        for first, last in zip(firsts, look_up(db, highest, firsts), strict=True)
    }
    return [next(free[first]) for first in firsts]


def _reindex(db: sqlite3.Connection, changes: Sequence[_Change]) -> None:
    if changes:
        _index_rare_values(db, changes)
        _index_words(db, changes)
        _index_counts(db, changes)


def _index_rare_values(db: sqlite3.Connection, changes: Sequence[_Change]) -> None:
    gone: list[tuple[str, int, str]] = []
    added: list[tuple[str, int, str]] = []
    for id_, old, new in changes:
        before, after = dict(rare_values(old) if old else ()), dict(rare_values(new) if new else ())
        for field in before or after:
            if (was := before.get(field, ())) != (now := after.get(field, ())):
                gone += [(field, id_, value) for value in set(was)]
                added += [(field, id_, value) for value in set(now)]
    db.executemany("DELETE FROM post_facets WHERE field = ? AND id = ? AND value = ?", gone)
    run_on(db, "INSERT INTO post_facets {}", added)


def _index_words(db: sqlite3.Connection, changes: Sequence[_Change]) -> None:
    records = []
    # The text index starts a new segment whenever ids go backwards, so feed it in order.
    for id_, old, new in sorted(changes, key=lambda change: change.id):
        old_text, new_text = old.post.text if old else "", new.post.text if new else ""
        if old_text != new_text:
            for command, text in (("delete", old_text), (None, new_text)):
                if text and (words := " ".join(words_of(text))):
                    records.append((command, id_, words))
    run_on(db, "INSERT INTO words (words, rowid, text) {}", records)
    if any(command for command, _, _ in records):
        db.execute("UPDATE counters SET value = 1 WHERE name = 'unscrubbed'")


def _index_counts(db: sqlite3.Connection, changes: Sequence[_Change]) -> None:
    values = [
        (common_values(old) if old else None, common_values(new) if new else None)
        for _, old, new in changes
    ]
    profiles = _profiles(db, dict.fromkeys(filter(None, chain.from_iterable(values))))
    hours: defaultdict[int, Counter[int]] = defaultdict(Counter)
    facts = []
    for (id_, old, new), (before, after) in zip(changes, values, strict=True):
        counts = hours[(id_ >> SERIAL_BITS) * SECOND // HOUR]
        if old and new and before == after and old.post.author == new.post.author:
            continue
        if before:
            counts[profiles[before]] -= 1
        if new and after:
            post, profile = new.post, profiles[after]
            counts[profile] += 1
            author = author_number(post.author or post.key)
            facts.append((id_, profile, author, post.created_at.microsecond))
    run_on(db, "INSERT OR REPLACE INTO facts {}", facts)
    revise = "INSERT INTO hours {} ON CONFLICT (hour) DO UPDATE SET revision = revision + 1"
    run_on(db, revise, [(hour, 1) for hour in hours])
    _roll_up(db, {hour: counts for hour, counts in hours.items() if any(counts.values())})


def _profiles(db: sqlite3.Connection, wanted: Iterable[Values]) -> dict[Values, int]:
    """Return the profile of each combination of values, adding those that are new."""
    facets = {values: sorted(paired(values)) for values in wanted}
    names = {values: json_list(pairs) for values, pairs in facets.items()}
    known = look_up(db, "SELECT id FROM profiles WHERE facets = value", names.values())
    ids = {name: id_ for name, id_ in zip(names.values(), known, strict=True) if id_}
    if new := {names[values]: facets[values] for values in names if names[values] not in ids}:
        (last,) = db.execute("SELECT coalesce(max(id), 0) FROM profiles").fetchone()
        ids.update(zip(new, count(last + 1)))
        run_on(db, "INSERT INTO profiles {}", [(ids[name], name) for name in new])
        pairs = [(*pair, ids[name]) for name in new for pair in new[name]]
        run_on(db, "INSERT INTO profile_facets {}", pairs)
    return {values: ids[name] for values, name in names.items()}


def _roll_up(db: sqlite3.Connection, hours: dict[int, Counter[int]]) -> None:
    statement = "SELECT hour, counts FROM json_each(?) CROSS JOIN rollups ON hour = value"
    for hour, stored in db.execute(statement, (json_list(hours),)):
        hours[hour].update(dict(np.frombuffer(stored, "<i4").reshape(-1, 2).tolist()))
    records = [
        (hour, np.array([pair for pair in counts.items() if pair[1]], "<i4").tobytes())
        for hour, counts in hours.items()
    ]
    run_on(db, "INSERT OR REPLACE INTO rollups {}", records)
