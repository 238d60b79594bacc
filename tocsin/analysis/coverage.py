"""When we were listening. Time with no coverage is missing data, never a zero."""

from collections.abc import Iterable, Sequence
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from tocsin.records import Coverage
from tocsin.storage.entries import Field
from tocsin.storage.store import Query, Store

Period = tuple[datetime, datetime]


def marks_for(store: Store, query: Query) -> list[Coverage]:
    """Return the coverage marks of the listeners that could have heard a query's posts."""
    platforms, terms = query.having.get(Field.PLATFORM), query.having.get(Field.TERM)
    return [
        mark
        for mark in store.coverage(query.since, query.until)
        if (not platforms or mark.platform in platforms)
        and (not terms or not set(terms).isdisjoint(mark.terms))
    ]


def covered_periods(marks: Iterable[Coverage]) -> list[Period]:
    """Return, in order, the separate periods in which any of the marks was listening."""
    periods: list[Period] = []
    for start, end in sorted((mark.start, mark.end) for mark in marks):
        if periods and start <= periods[-1][1]:
            periods[-1] = (periods[-1][0], max(end, periods[-1][1]))
        else:
            periods.append((start, end))
    return periods


def gaps(covered: Sequence[Period], since: datetime, until: datetime) -> list[Period]:
    """Return the parts of a period that are not covered."""
    edges = [since, *(min(max(time, since), until) for period in covered for time in period), until]
    return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]


def covered_shares(covered: Sequence[Period], edges: Sequence[datetime]) -> NDArray[np.float64]:
    """Return the share of each bucket, between one edge and the next, that is covered."""
    times = np.array([edge.timestamp() for edge in edges])
    if not covered:
        return np.zeros(len(times) - 1)
    corners = np.array([time.timestamp() for period in covered for time in period])
    listened = np.diff(corners, prepend=corners[0])
    listened[::2] = 0
    seconds: NDArray[np.float64] = np.diff(np.interp(times, corners, listened.cumsum()))
    return seconds / np.diff(times)
