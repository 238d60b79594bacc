"""Counting by bucket and group, in requests that each stay within the server's limits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tocsin.storage.elasticsearch.connection import Json
from tocsin.storage.elasticsearch.documents import CREATED, VOICE, matching
from tocsin.storage.elasticsearch.index import Index
from tocsin.storage.entries import Field
from tocsin.storage.store import Counts, Query
from tocsin.storage.times import MICROSECOND, micros

CELLS = 30_000
"""The groups times buckets in one request. The server allows 65,535 by default."""
AUTHOR_CELLS = 4_000
"""The same when counting authors, which takes the server 16 kB a cell."""
GROUPS_AT_ONCE = 25
"""A period is cut into stretches short enough to count this many groups in one request."""

Group = tuple[str, ...]


def count(
    posts: Index,
    query: Query,
    *,
    by: Sequence[Field],
    step: timedelta | None,
    authors: bool,
    top: int | None,
) -> Counts:
    """Answer `Store.count`."""
    starts = query.bucket_starts(step) if step else []
    buckets = len(starts) if step else 1
    rows: defaultdict[Group, NDArray[np.int64]] = defaultdict(lambda: np.zeros(buckets, np.int64))
    cells = AUTHOR_CELLS if authors else CELLS
    measure = {"authors": {"cardinality": {"field": VOICE}}} if authors else {}
    only = _commonest(posts, query, by[0], top) if top and len(by) == 1 and not authors else None

    if step is None:
        for group, found in _groups(posts, query, by, measure, cells, only):
            rows[group][0] = _value(found)
    elif starts:
        first, width = micros(starts[0]), step // MICROSECOND
        histogram = {"field": CREATED, "interval": width, "offset": first % width}
        inner = {"times": {"histogram": {**histogram, "min_doc_count": 1}, "aggs": measure}}
        stretch = min(buckets, cells // GROUPS_AT_ONCE)
        edges = [*starts[::stretch], query.until]
        for since, until in pairwise(edges):
            part = query.between(since, until)
            for group, found in _groups(posts, part, by, inner, cells // stretch, only):
                for cell in found["times"]["buckets"]:
                    rows[group][round((cell["key"] - first) / width)] = _value(cell)

    ranked = sorted(rows, key=lambda group: (-rows[group].sum(), group))
    groups: list[Group] = ranked[:top] if by else [()]
    values = np.array([rows[group] for group in groups], np.int64)
    return Counts(groups, values.reshape(len(groups), buckets))


def _commonest(posts: Index, query: Query, field: Field, top: int) -> list[str] | None:
    """Find the largest groups on the server, so that millions of hashtags need not be listed."""
    if top > CELLS:
        return None
    terms = {"field": field, "size": top, "shard_size": CELLS}
    return [one["key"] for one in _aggregate(posts, query, {"terms": terms})["buckets"]]


def _groups(
    posts: Index, query: Query, by: Sequence[Field], inner: Json, size: int, only: list[str] | None
) -> Iterator[tuple[Group, Json]]:
    """Yield every group, or those of some values `only`, with its inner aggregations."""
    if not by:
        yield (), _aggregate(posts, query, {"filter": {"match_all": {}}, "aggs": inner})
    elif only is not None:
        for start in range(0, len(only), size):
            terms = {"field": by[0], "include": only[start : start + size], "size": size}
            for found in _aggregate(posts, query, {"terms": terms, "aggs": inner})["buckets"]:
                yield (found["key"],), found
    else:
        names = [str(number) for number in range(len(by))]
        sources = [{name: {"terms": {"field": by[int(name)]}}} for name in names]
        composite: Json = {"sources": sources, "size": size}
        while True:
            page = _aggregate(posts, query, {"composite": composite, "aggs": inner})
            for found in page["buckets"]:
                yield tuple(found["key"][name] for name in names), found
            if len(page["buckets"]) < size:
                return
            composite["after"] = page["after_key"]


def _aggregate(posts: Index, query: Query, aggregation: Json) -> Json:
    body = {"size": 0, "query": matching(query), "aggs": {"counted": aggregation}}
    counted: Json = posts.search(body)["aggregations"]["counted"]
    return counted


def _value(cell: Json) -> int:
    # The count of authors is an estimate, which must not exceed the posts that they wrote.
    value: int = min(cell["doc_count"], cell.get("authors", {}).get("value", cell["doc_count"]))
    return value
