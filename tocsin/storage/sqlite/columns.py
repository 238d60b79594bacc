"""What counting reads, as NumPy columns that are kept for as long as their hour is unchanged.

A page asks many questions of the same posts, again and again, while only the latest hour moves.
"""

import sqlite3
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import groupby

import msgspec
import numpy as np
from numpy.typing import NDArray

from tocsin.storage.entries import Field
from tocsin.storage.sqlite.encoding import HOUR, POST_FIELDS, first_id
from tocsin.storage.sqlite.selecting import CREATED, select
from tocsin.storage.store import Query

Integers = NDArray[np.int64]
Hours = list[tuple[int, int]]
"""Hours that hold posts, in order, each with its revision."""

MOST_BYTES = 128 * 2**20
_OVERHEAD_BYTES = 200
"""What Python spends on each array or name that is kept."""

_integers = msgspec.json.Decoder(list[int]).decode
_strings = msgspec.json.Decoder(list[str]).decode


class Columns:
    """Thread-safe. It only ever grows, so whoever holds it starts a new one once it is `full`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bytes = 0
        self._kept: defaultdict[Hashable, dict[int, tuple[int, Integers]]] = defaultdict(dict)
        self._codes: dict[str, int] = {}
        self._last_profile = 0
        self._profile_facets: dict[str, Integers] = {}
        self.names: list[str] = []
        """The value of a field that each code stands for."""

    @property
    def full(self) -> bool:
        """Whether it has outgrown its share of memory."""
        return self._bytes > MOST_BYTES

    def posts(self, db: sqlite3.Connection, query: Query, hours: Hours) -> Integers:
        """Return the id, time, profile and author of posts, by id.

        They are those of whole hours that meet the parts of a query that profiles do not settle.
        """
        fields = sorted(POST_FIELDS.intersection(query.having))
        having = {field: tuple(sorted(query.having[field])) for field in fields}
        narrow = Query(having=having, words=query.words, author=query.author)

        def read(since: int, until: int) -> Integers:
            picked = select(narrow, None, (since, until))
            # One string a column crosses into NumPy many times faster than one tuple a row.
            columns = ("facts.id", CREATED, "facts.profile", "facts.author")
            arrays = ", ".join(f"json_group_array({column})" for column in columns)
            statement = f"SELECT {arrays} FROM {picked.tables} WHERE {picked.conditions}"
            row = db.execute(statement, picked.parameters).fetchone()
            return np.array([_integers(column) for column in row], np.int64)

        return self._hourly(repr(narrow), hours, read, width=4)

    def post_facets(self, db: sqlite3.Connection, field: Field, hours: Hours) -> Integers:
        """Return (post id, code) for each value of a many-valued field, by id."""

        def read(since: int, until: int) -> Integers:
            ids, values = db.execute(
                "SELECT json_group_array(id), json_group_array(value) FROM post_facets "
                "WHERE field = ? AND id >= ? AND id < ?",
                (field, first_id(since), first_id(until)),
            ).fetchone()
            with self._lock:
                return np.array([_integers(ids), self._coded(_strings(values))], np.int64)

        return self._hourly(field, hours, read, width=2)

    def profile_facets(self, db: sqlite3.Connection, field: Field) -> Integers:
        """Return (profile, code) for each value of a field that profiles hold, by profile."""
        self._read_new_profiles(db)
        return self._profile_facets.get(field, np.zeros((2, 0), np.int64))

    def allowed_profiles(self, db: sqlite3.Connection, query: Query) -> NDArray[np.bool_] | None:
        """Return whether a query allows each profile; None if it says nothing of them."""
        having = {name: values for name, values in query.having.items() if name not in POST_FIELDS}
        if not having and query.analysed is None:
            return None
        self._read_new_profiles(db)
        size = self._last_profile + 1

        def with_any(field: Field, values: Iterable[str] | None) -> NDArray[np.bool_]:
            profiles, codes = self.profile_facets(db, field)
            if values is not None:
                profiles = profiles[np.isin(codes, [self._codes.get(one, -1) for one in values])]
            return np.bincount(profiles, minlength=size)[:size] > 0

        tests = [with_any(field, values) for field, values in having.items()]
        if query.analysed is not None:
            tests.append(with_any(Field.MODEL, None) == query.analysed)
        return np.logical_and.reduce(tests)  # type: ignore[no-any-return]

    def _read_new_profiles(self, db: sqlite3.Connection) -> None:
        """A profile never changes, and each new one has a higher id."""
        with self._lock:
            found = db.execute(
                "SELECT field, json_group_array(profile), json_group_array(value) "
                "FROM profile_facets WHERE profile > ? GROUP BY field",
                (self._last_profile,),
            ).fetchall()
            for field, profiles, values in found:
                new = _in_order(np.array([_integers(profiles), self._coded(_strings(values))]))
                self._profile_facets[field] = np.hstack(
                    [self._profile_facets.get(field, new[:, :0]), new]
                )
                self._last_profile = max(self._last_profile, int(new[0, -1]))

    def _hourly(
        self, key: Hashable, hours: Hours, read: Callable[[int, int], Integers], width: int
    ) -> Integers:
        """Join the hours' columns, reading each run of hours that are new or changed at once."""
        kept = self._kept[key]
        found = [(hour, revision, kept.get(hour)) for hour, revision in hours]
        blocks = [np.zeros((width, 0), np.int64)]
        for fresh, group in groupby(found, lambda one: one[2] is not None and one[2][0] == one[1]):
            run = list(group)
            if fresh:
                blocks += [old[1] for _, _, old in run if old]
                continue
            columns = _in_order(read(run[0][0] * HOUR, (run[-1][0] + 1) * HOUR))
            edges = [(first_id(hour * HOUR), first_id((hour + 1) * HOUR)) for hour, _, _ in run]
            cuts = np.searchsorted(columns[0], edges).tolist()
            for (hour, revision, old), (start, end) in zip(run, cuts, strict=True):
                blocks.append(columns[:, start:end].copy())
                kept[hour] = (revision, blocks[-1])
                self._bytes += blocks[-1].nbytes + (-old[1].nbytes if old else _OVERHEAD_BYTES)
        return np.concatenate(blocks, axis=1)

    def _coded(self, values: list[str]) -> list[int]:
        for value in set(values).difference(self._codes):
            self.names.append(value)
            self._codes[value] = len(self._codes)
            self._bytes += _OVERHEAD_BYTES
        return [self._codes[value] for value in values]


def _in_order(columns: Integers) -> Integers:
    return columns[:, np.argsort(columns[0], kind="stable")]
