"""Keeping an entry's row, facets, words and roll-ups in step, inside one transaction."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tocsin.storage.entries import Entry, Field, facets_of, origin_of
from tocsin.storage.sqlite.encoding import (
    HOUR,
    POST_FIELDS,
    SECOND,
    SERIAL_BITS,
    author_number,
    decode_entry,
    encode,
    first_id,
    json_list,
)
from tocsin.storage.times import micros
from tocsin.words import words_of


class Row(NamedTuple):
    """An entry and its id."""

    id: int
    entry: Entry


class Indexer:
    """Changes entries. Use it as a context manager: leaving it writes what it gathered."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        (self._written,) = db.execute(
            "SELECT value FROM counters WHERE name = 'written'"
        ).fetchone()
        self._profiles: dict[frozenset[tuple[Field, str]], int] = {}
        self._rollups: defaultdict[int, Counter[int]] = defaultdict(Counter)
        self._words: list[tuple[str | None, int, str]] = []

    def __enter__(self) -> "Indexer":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            return
        self._db.execute("UPDATE counters SET value = ? WHERE name = 'written'", (self._written,))
        # The text index starts a new segment whenever ids go backwards, so feed it in order.
        self._words.sort(key=lambda change: change[1])
        self._db.executemany("INSERT INTO words (words, rowid, text) VALUES (?, ?, ?)", self._words)
        if any(command for command, _, _ in self._words):
            self._db.execute("UPDATE counters SET value = 1 WHERE name = 'unscrubbed'")
        for hour, changes in self._rollups.items():
            self._db.execute(
                "INSERT INTO hours VALUES (?, 1) ON CONFLICT DO UPDATE SET revision = revision + 1",
                (hour,),
            )
            if any(changes.values()):
                self._roll_up(hour, changes)

    def rows(self, condition: str, *parameters: object) -> list[Row]:
        """Return the rows of `entries` that meet an SQL condition."""
        found = self._db.execute(f"SELECT id, body FROM entries WHERE {condition}", parameters)
        return [Row(id_, decode_entry(body)) for id_, body in found]

    def rows_by_key(self, keys: Iterable[str]) -> dict[str, Row]:
        """Return the rows stored under these keys."""
        rows = self.rows("key IN (SELECT value FROM json_each(?))", json_list(keys))
        return {row.entry.post.key: row for row in rows}

    def add(self, entry: Entry) -> Row:
        """Store a new entry."""
        first = first_id(micros(entry.post.created_at))
        (last,) = self._db.execute(
            "SELECT max(id) FROM facts WHERE id >= ? AND id < ?", (first, first + 2**SERIAL_BITS)
        ).fetchone()
        row = Row(first if last is None else last + 1, entry)
        self._written += 1
        self._db.execute(
            "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)",
            (
                row.id,
                entry.post.key,
                self._written,
                origin_of(entry.post),
                entry.erased,
                encode(entry),
            ),
        )
        self._reindex(row.id, None, entry)
        return row

    def change(self, row: Row, entry: Entry, *, rewritten: bool = False) -> Row:
        """Replace a stored entry. A `rewritten` one moves to the end of the write order."""
        if entry != row.entry:
            self._db.execute(
                "UPDATE entries SET erased = ?, body = ? WHERE id = ?",
                (entry.erased, encode(entry), row.id),
            )
            if rewritten:
                self._written += 1
                self._db.execute(
                    "UPDATE entries SET written = ?, origin = ? WHERE id = ?",
                    (self._written, origin_of(entry.post), row.id),
                )
            self._reindex(row.id, row.entry, entry)
        return Row(row.id, entry)

    def remove(self, row: Row) -> None:
        """Remove a stored entry."""
        self._db.execute("DELETE FROM entries WHERE id = ?", (row.id,))
        self._db.execute("DELETE FROM facts WHERE id = ?", (row.id,))
        self._reindex(row.id, row.entry, None)

    def _reindex(self, id_: int, old: Entry | None, new: Entry | None) -> None:
        before, after = (facets_of(entry) if entry else set() for entry in (old, new))
        for statement, facets in (
            ("DELETE FROM post_facets WHERE field = ? AND id = ? AND value = ?", before - after),
            ("INSERT INTO post_facets VALUES (?, ?, ?)", after - before),
        ):
            if rows := [(field, id_, value) for field, value in facets if field in POST_FIELDS]:
                self._db.executemany(statement, rows)

        hour = (id_ >> SERIAL_BITS) * SECOND // HOUR
        if old:
            self._rollups[hour][self._profile(before)] -= 1
        if new:
            profile = self._profile(after)
            self._rollups[hour][profile] += 1
            post = new.post
            self._db.execute(
                "INSERT OR REPLACE INTO facts VALUES (?, ?, ?, ?)",
                (id_, profile, author_number(post.author or post.key), post.created_at.microsecond),
            )

        old_text, new_text = (entry.post.text if entry else "" for entry in (old, new))
        if old_text != new_text:
            for command, text in (("delete", old_text), (None, new_text)):
                if words := " ".join(words_of(text)):
                    self._words.append((command, id_, words))

    def _profile(self, facets: set[tuple[Field, str]]) -> int:
        shared = frozenset(facet for facet in facets if facet[0] not in POST_FIELDS)
        if shared not in self._profiles:
            name = json_list(sorted(shared))
            known = self._db.execute("SELECT id FROM profiles WHERE facets = ?", (name,)).fetchone()
            if known is None:
                insert = "INSERT INTO profiles (facets) VALUES (?)"
                known = (self._db.execute(insert, (name,)).lastrowid,)
                rows = [(*facet, *known) for facet in shared]
                self._db.executemany("INSERT INTO profile_facets VALUES (?, ?, ?)", rows)
            self._profiles[shared] = known[0]
        return self._profiles[shared]

    def _roll_up(self, hour: int, counts: Counter[int]) -> None:
        stored = self._db.execute("SELECT counts FROM rollups WHERE hour = ?", (hour,)).fetchone()
        if stored:
            counts.update(dict(np.frombuffer(stored[0], "<i4").reshape(-1, 2).tolist()))
        pairs = np.array([pair for pair in counts.items() if pair[1]], "<i4")
        self._db.execute("INSERT OR REPLACE INTO rollups VALUES (?, ?)", (hour, pairs.tobytes()))
