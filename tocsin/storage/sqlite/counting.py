"""Counting by bucket and group: from the hourly roll-ups where they can answer, else from posts."""

import sqlite3
from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from tocsin.storage.entries import Field
from tocsin.storage.sqlite.bulk import json_list
from tocsin.storage.sqlite.columns import Columns, Hours, Integers
from tocsin.storage.sqlite.encoding import HOUR, POST_FIELDS, SERIAL_BITS
from tocsin.storage.sqlite.selecting import needs_posts, period_of
from tocsin.storage.store import Counts, Query
from tocsin.storage.times import MICROSECOND


def count(
    db: sqlite3.Connection,
    columns: Columns,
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
    hours = _hours(db, query)
    if authors or needs_posts(query) or POST_FIELDS.intersection(by):
        ids, times, profiles, people = columns.posts(db, query, hours)
        posts = None
    else:
        times, profiles, posts = _rolled_up(db, columns, hours, since, until, width)

    rows = _matching(db, columns, query, times, profiles)
    groups, codes = np.zeros_like(rows), np.zeros((1, 0), np.int64)
    for field in by:
        if field in POST_FIELDS:
            keys, (owners, owned) = rows, _by_row(ids, *columns.post_facets(db, field, hours))
        else:
            keys, (owners, owned) = profiles[rows], columns.profile_facets(db, field)
        sizes = np.bincount(owners, minlength=keys.max(initial=0) + 1)
        copies, taken = _runs(sizes.cumsum()[keys], sizes[keys])
        rows, known = rows[copies], len(columns.names) + 1
        pairs, groups = _numbered(groups[copies] * known + owned[taken])
        codes = np.column_stack([codes[pairs // known], pairs % known])

    places = (times[rows] - since) // width if step else np.zeros_like(rows)
    if authors:
        groups, places = np.divmod(
            _once_an_author(groups * buckets + places, people[rows]), buckets
        )
    weights = None if posts is None else posts[rows]
    ranked = _ranked(np.bincount(groups, weights, len(codes)), codes, columns.names, top)
    rank = np.full(len(codes), len(ranked))
    rank[list(ranked)] = range(len(ranked))
    cells = np.bincount(rank[groups] * buckets + places, weights, (len(ranked) + 1) * buckets)
    table = cells.astype(np.int64).reshape(len(ranked) + 1, buckets)
    return Counts(list(ranked.values()), table[:-1])


def courses(
    db: sqlite3.Connection, columns: Columns, query: Query, by: Field, opening: int
) -> list[tuple[str, list[int], list[int], list[int]]]:
    """Return the parts of `Store.timelines`, with the ids of the opening posts."""
    hours = _hours(db, query)
    posts = columns.posts(db, query, hours)
    ids, _, profiles, people = posts[:, _matching(db, columns, query, posts[1], posts[2])]
    if (reposts := columns.allowed_profiles(db, Query().where(Field.KIND, "repost"))) is not None:
        people[reposts[profiles]] = 0
    rows, codes = _by_row(ids, *columns.post_facets(db, by, hours))
    rows, sizes = rows[np.argsort(codes, kind="stable")], np.bincount(codes)
    ids, seconds, people = ids[rows], ids[rows] >> SERIAL_BITS, people[rows]
    chosen = np.flatnonzero(sizes >= opening)
    ends = sizes.cumsum()[chosen]
    return [
        (
            columns.names[code],
            ids[a : a + opening].tolist(),
            seconds[a:b].tolist(),
            people[a:b].tolist(),
        )
        for code, a, b in np.column_stack([chosen, ends - sizes[chosen], ends]).tolist()
    ]


def _hours(db: sqlite3.Connection, query: Query) -> Hours:
    since, until = period_of(query)
    statement = "SELECT hour, revision FROM hours WHERE hour BETWEEN ? AND ?"
    return db.execute(statement, (since // HOUR, (until - 1) // HOUR)).fetchall()


def _matching(
    db: sqlite3.Connection, columns: Columns, query: Query, times: Integers, profiles: Integers
) -> Integers:
    """Return the rows that are in a query's period, and whose profiles it allows."""
    since, until = period_of(query)
    wanted = (times >= since) & (times < until)
    if (allowed := columns.allowed_profiles(db, query)) is not None:
        wanted &= allowed[profiles]
    return np.flatnonzero(wanted)


def _rolled_up(
    db: sqlite3.Connection, columns: Columns, hours: Hours, since: int, until: int, width: int
) -> tuple[Integers, Integers, Integers]:
    """Return times, profiles and numbers of posts. An hour that an edge cuts comes post by post."""
    whole, cut = [], []
    for hour, revision in hours:
        start, end = hour * HOUR, (hour + 1) * HOUR
        if end <= until and (start - since) // width == (end - 1 - since) // width:
            whole.append(hour)
        else:
            cut.append((hour, revision))
    statement = "SELECT hour, counts FROM json_each(?) CROSS JOIN rollups ON hour = value"
    rolled: dict[int, bytes] = dict(db.execute(statement, (json_list(whole),)))
    blobs = rolled.values()
    profiles, posts = np.frombuffer(b"".join(blobs), "<i4").reshape(-1, 2).T
    _, cut_times, cut_profiles, _ = columns.posts(db, Query(), cut)
    if width >= until - since:  # In a single bucket, each profile needs only one row.
        posts = np.bincount(profiles, posts).astype(np.int64)
        profiles = np.flatnonzero(posts)
        times, posts = np.full_like(profiles, since), posts[profiles]
    else:
        times = np.repeat(np.array(list(rolled), np.int64) * HOUR, [len(one) // 8 for one in blobs])
    return (
        np.concatenate([times, cut_times]),
        np.concatenate([profiles, cut_profiles]),
        np.concatenate([posts, np.ones_like(cut_times)]),
    )


def _by_row(ids: Integers, owners: Integers, owned: Integers) -> tuple[Integers, Integers]:
    """Name each owner by its place among `ids`, less any not there. Look up the shorter list."""
    if len(ids) <= len(owners):
        ends = np.searchsorted(owners, ids, "right")
        places, taken = _runs(ends, ends - np.searchsorted(owners, ids))
        return places, owned[taken]
    places = np.searchsorted(ids, owners)
    among = ids.take(places, mode="clip") == owners
    return places[among], owned[among]


def _runs(ends: Integers, sizes: Integers) -> tuple[Integers, Integers]:
    """Spell out runs of consecutive numbers: return which run each is in, and the numbers."""
    runs = np.repeat(np.arange(len(sizes)), sizes)
    return runs, np.arange(len(runs)) + (ends - sizes.cumsum())[runs]


def _numbered(values: Integers) -> tuple[Integers, Integers]:
    """Return the distinct values, and each value's place among them."""
    if values.max(initial=0) > 8 * len(values):
        return np.unique(values, return_inverse=True)
    present = np.bincount(values) > 0  # Several times faster than sorting.
    return np.flatnonzero(present), (present.cumsum() - 1)[values]


def _once_an_author(cells: Integers, authors: Integers) -> Integers:
    """Return each cell once for each of its distinct authors."""
    pairs = np.sort(cells * len(authors) + np.unique(authors, return_inverse=True)[1])
    return pairs[np.diff(pairs, prepend=-1) > 0] // len(authors)


def _ranked(
    totals: Integers, codes: Integers, names: Sequence[str], top: int | None
) -> dict[int, tuple[str, ...]]:
    """Return the largest groups with their names. Only those that could make the cut are named."""
    least = np.sort(totals)[-top] if top and top < len(totals) else 0
    chosen = np.flatnonzero(totals >= least)
    named = [tuple(names[code] for code in group) for group in codes[chosen].tolist()]
    order = sorted(zip((-totals[chosen]).tolist(), named, chosen.tolist(), strict=True))
    return {group: name for _, name, group in order[:top]}
