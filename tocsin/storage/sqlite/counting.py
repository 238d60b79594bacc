"""Counting by bucket and group: from the hourly roll-ups where they can answer, else from posts."""

import sqlite3
from collections.abc import Sequence
from datetime import timedelta

import msgspec
import numpy as np
from numpy.typing import NDArray

from tocsin.storage.entries import Field
from tocsin.storage.sqlite.encoding import HOUR, MICROSECOND, POST_FIELDS
from tocsin.storage.sqlite.selecting import (
    CREATED,
    matching_profiles,
    needs_posts,
    period_of,
    select,
)
from tocsin.storage.store import Counts, Query

Integers = NDArray[np.int64]
Table = dict[str, Integers]
"""Columns of equal length: `time`, `profile` and `posts`; from posts, `id` and `author` too."""

_integers = msgspec.json.Decoder(list[int]).decode


def count(
    db: sqlite3.Connection,
    query: Query,
    *,
    by: Sequence[Field],
    step: timedelta | None,
    authors: bool,
    top: int | None,
) -> Counts:
    """Answer `Store.count`."""
    since, until = period_of(query)
    width = step // MICROSECOND if step else until - since
    buckets = len(query.bucket_starts(step)) if step else 1
    profiles = matching_profiles(db, query)
    if authors or width < HOUR or needs_posts(query) or POST_FIELDS.intersection(by):
        table = _from_posts(db, query, profiles, (since, until), authors=authors)
    else:
        table = _from_rollups(db, query, profiles, width)

    table["group"] = np.zeros_like(table["time"])
    groups: list[tuple[str, ...]] = [()]
    for field in by:
        table, groups = _split(db, table, groups, field)
    cells = table["group"] * buckets + (table["time"] - since) // width
    weights = _first_sightings(cells, table["author"]) if authors else table["posts"]

    totals = np.bincount(table["group"], weights, len(groups)).tolist()
    order = sorted(range(len(groups)), key=lambda group: (-totals[group], groups[group]))[:top]
    rank = np.full(len(groups), len(order))
    rank[order] = range(len(order))
    cells = rank[table["group"]] * buckets + cells % max(buckets, 1)
    values = np.bincount(cells, weights, (len(order) + 1) * buckets).astype(np.int64)
    return Counts([groups[group] for group in order], values.reshape(len(order) + 1, buckets)[:-1])


def _from_posts(
    db: sqlite3.Connection,
    query: Query,
    profiles: str | None,
    period: tuple[int, int],
    *,
    authors: bool = False,
) -> Table:
    columns = {"id": "facts.id", "time": CREATED, "profile": "facts.profile"}
    if authors:
        columns["author"] = "facts.author"
    picked = select(query, profiles, period)
    # One string a column crosses into NumPy many times faster than one tuple a row.
    arrays = ", ".join(f"json_group_array({column})" for column in columns.values())
    statement = f"SELECT {arrays} FROM {picked.tables} WHERE {picked.conditions}"
    row = db.execute(statement, picked.parameters).fetchone()
    table = {name: _array(values) for name, values in zip(columns, row, strict=True)}
    return table | {"posts": np.ones_like(table["id"])}


def _from_rollups(db: sqlite3.Connection, query: Query, profiles: str | None, width: int) -> Table:
    """Take whole hours from the roll-ups, and the hours that a bucket's edge cuts from posts."""
    since, until = period_of(query)
    statement = "SELECT hour, counts FROM rollups WHERE hour BETWEEN ? AND ?"
    starts, blobs, parts = [], [], []
    for hour, counts in db.execute(statement, (since // HOUR, (until - 1) // HOUR)).fetchall():
        start, end = hour * HOUR, (hour + 1) * HOUR
        if end <= until and (start - since) // width == (end - 1 - since) // width:
            starts.append(start)
            blobs.append(counts)
        else:
            parts.append(_from_posts(db, query, profiles, (max(start, since), min(end, until))))
    pairs = np.frombuffer(b"".join(blobs), "<i4").reshape(-1, 2).astype(np.int64)
    times = np.repeat(np.array(starts, np.int64), [len(blob) // 8 for blob in blobs])
    table = {"time": times, "profile": pairs[:, 0], "posts": pairs[:, 1]}
    if profiles is not None:
        table = _rows(table, np.flatnonzero(np.isin(table["profile"], _array(profiles))))
    return {name: np.concatenate([table[name], *(part[name] for part in parts)]) for name in table}


def _split(
    db: sqlite3.Connection, table: Table, groups: list[tuple[str, ...]], field: Field
) -> tuple[Table, list[tuple[str, ...]]]:
    """Repeat each row once for each of its values of a field, and regroup the rows by them."""
    if field in POST_FIELDS:
        keys = table["id"]
        statement = (
            "SELECT value, json_group_array(id) FROM post_facets "
            "WHERE field = ? AND id BETWEEN ? AND ? GROUP BY +value"
        )
        span = (int(keys.min()), int(keys.max())) if len(keys) else (0, -1)
        found = db.execute(statement, (field, *span)).fetchall()
    else:
        keys = table["profile"]
        statement = (
            "SELECT value, json_group_array(profile) FROM profile_facets "
            "WHERE field = ? GROUP BY value"
        )
        found = db.execute(statement, (field,)).fetchall()
    members = [_integers(owners) for _, owners in found]
    owners = np.array([owner for some in members for owner in some], np.int64)
    values = np.repeat(np.arange(len(found)), [len(some) for some in members])
    rows, matches = _join(keys, owners)
    table = _rows(table, rows)
    pairs, table["group"] = np.unique(
        table["group"] * len(found) + values[matches], return_inverse=True
    )
    parents, children = np.divmod(pairs, max(len(found), 1))
    return table, [
        (*groups[parent], found[child][0])
        for parent, child in zip(parents.tolist(), children.tolist(), strict=True)
    ]


def _join(left: Integers, right: Integers) -> tuple[Integers, Integers]:
    """Return the indices of every pair of equal values."""
    order = np.argsort(right)
    firsts = np.searchsorted(right[order], left)
    sizes = np.searchsorted(right[order], left, "right") - firsts
    rows = np.repeat(np.arange(len(left)), sizes)
    return rows, order[np.arange(len(rows)) + (firsts - sizes.cumsum() + sizes)[rows]]


def _first_sightings(cells: Integers, authors: Integers) -> Integers:
    """Return 1 for one row of each author in each cell, and 0 for the others."""
    numbers = np.unique(authors, return_inverse=True)[1]
    first = np.zeros_like(cells)
    first[np.unique(cells * len(authors) + numbers, return_index=True)[1]] = 1
    return first


def _rows(table: Table, rows: Integers) -> Table:
    return {name: column[rows] for name, column in table.items()}


def _array(json: str) -> Integers:
    return np.array(_integers(json), np.int64)
