"""Volume, and each technique's or theme's share of posts, over time."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np
from numpy.typing import NDArray

from tocsin.analysis import coverage
from tocsin.analysis.periods import floor, period_of, step_for
from tocsin.storage.entries import Field
from tocsin.storage.store import Query, Store

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Trends:
    """Counts by bucket. NaN marks a bucket in which nothing listened and nothing is known."""

    starts: list[datetime]
    step: timedelta
    covered: Values
    """The share of each bucket in which we were listening."""
    gaps: list[coverage.Period]
    posts: Values
    """Every matching post, reposts included."""
    reposts: Values
    not_analysed: Values
    """Originals in a language that no model covers."""
    analysed: Values
    """Analysed originals, whatever their value of the field: what shares are taken over."""
    counts: dict[str, Values]
    """Analysed originals with each value of the field, commonest first."""

    def shares(self, name: str) -> Values:
        """Return a value's share of analysed originals; NaN where there were none."""
        return self.counts[name] / np.where(self.analysed > 0, self.analysed, np.nan)


def trends(
    store: Store,
    query: Query,
    by: Field = Field.TECHNIQUE,
    *,
    step: timedelta | None = None,
    zone: tzinfo = UTC,
    top: int = 50,
) -> Trends:
    """Count a query's posts over time. The period starts on a whole step of the zone's clock."""
    since, until = period_of(query, store)
    step = step or step_for(since, until)
    since = floor(since, step, zone)
    query = query.between(since, until)
    starts = query.bucket_starts(step)
    periods = coverage.covered_periods(coverage.marks_for(store, query))
    covered = coverage.covered_shares(periods, [*starts, since + step * len(starts)])

    kinds = store.count(query, by=[Field.KIND], step=step)
    posts = kinds.values.sum(0)
    reposts = kinds.values[[group == ("repost",) for group in kinds.groups]].sum(0)
    base = query.without(by).originals()
    analysed = store.count(base, step=step).values[0]
    matching = (
        store.count(query.originals(), step=step).values[0] if by in query.having else analysed
    )
    counts = store.count(query.originals(), by=[by], step=step, top=top)
    known = np.where((covered > 0) | (posts > 0), 1.0, np.nan)
    return Trends(
        starts=starts,
        step=step,
        covered=covered,
        gaps=coverage.gaps(periods, since, until),
        posts=posts * known,
        reposts=reposts * known,
        not_analysed=(posts - reposts - matching) * known,
        analysed=analysed * known,
        counts={
            name: values * known
            for (name,), values in zip(counts.groups, counts.values, strict=True)
            if name in query.having.get(by, (name,))
        },
    )
