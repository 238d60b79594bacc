"""The first screen: are we listening, is anything unusual, and what is being said?"""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from tocsin.analysis import coverage
from tocsin.analysis.alerts.status import source_health
from tocsin.dashboards.figures.chart import Chart
from tocsin.dashboards.figures.trends import volume_chart
from tocsin.dashboards.selection import Selected, Selection
from tocsin.dashboards.views.alerts import Alerts, alerts
from tocsin.dashboards.views.narratives import Narrative, narratives
from tocsin.dashboards.views.trends import Share, over_time, shares
from tocsin.records import Coverage
from tocsin.storage.entries import Field
from tocsin.storage.store import Query, Store

NARRATIVES_SHOWN = 5
LEAST_COVERAGE_TO_COMPARE = 0.5


@dataclass(frozen=True, kw_only=True)
class Source:
    """A live service or a file that posts came from."""

    name: str
    platform: str
    state: str
    """listening, silent, or file."""
    heard_until: datetime
    covered: float
    """The share of the period in which it was listening."""


@dataclass(frozen=True, kw_only=True)
class Volume:
    """How many posts there were, and how much of the period we heard."""

    posts: int
    reposts: int
    not_analysed: int
    analysed: int
    covered: float
    change: float | None
    """In posts per hour of listening, on the period before. None: too little of one was heard."""
    flagged: Share | None
    """The analysed originals that use any technique."""


@dataclass(frozen=True, kw_only=True)
class Overview:
    """The state of things over a period."""

    volume: Volume
    sources: list[Source]
    rejected: int
    """Records that could not be taken in, at any time."""
    alerts: Alerts
    techniques: list[Share]
    themes: list[Share]
    narratives: list[Narrative]
    """Of the largest, those that are new or growing come first."""
    chart: Chart


def overview(selection: Selected) -> Overview:
    """Give source health, alerts, change on the period before, and rising narratives."""
    volume, chart = volume_of(selection)
    largest = narratives(selection).narratives
    return Overview(
        volume=volume,
        sources=sources_of(selection),
        rejected=selection.desk.store.rejects(limit=1)[1],
        alerts=alerts(selection),
        techniques=shares(selection, Field.TECHNIQUE),
        themes=shares(selection, Field.THEME),
        narratives=sorted(largest, key=lambda one: not one.rising)[:NARRATIVES_SHOWN],
        chart=chart,
    )


def volume_of(selection: Selection) -> tuple[Volume, Chart]:
    """Count the selected posts, in all and over time."""
    store, query, before = selection.desk.store, selection.query, selection.before
    counted = over_time(selection, Field.FLAGGED, selection.step)
    posts, reposts, not_analysed = (
        int(np.nansum(values)) for values in (counted.posts, counted.reposts, counted.not_analysed)
    )
    covered, covered_before = (
        _covered(store, query.between(selection.since, selection.until)),
        _covered(store, before),
    )
    earlier = int(store.count(before).values.sum())
    comparable = earlier and min(covered, covered_before) >= LEAST_COVERAGE_TO_COMPARE
    volume = Volume(
        posts=posts,
        reposts=reposts,
        not_analysed=not_analysed,
        analysed=posts - reposts - not_analysed,
        covered=covered,
        change=(posts / covered) / (earlier / covered_before) - 1 if comparable else None,
        flagged=next((one for one in shares(selection, Field.FLAGGED) if one.name == "yes"), None),
    )
    return volume, volume_chart(counted, selection.zone)


def sources_of(selection: Selection) -> list[Source]:
    """Return every live source, and the files that touch the period."""
    store = selection.desk.store
    period = Query(since=selection.since, until=selection.until)
    marks = store.coverage(period.since, period.until)
    live = {one.source: one for one in source_health(store, datetime.now(UTC))}
    heard = {mark.source: (mark.platform, mark.end) for mark in sorted(marks, key=lambda m: m.end)}
    heard |= {name: (one.platform, one.heard_at) for name, one in live.items()}
    return [
        Source(
            name=name,
            platform=platform,
            state="file" if name not in live else "silent" if live[name].silent else "listening",
            heard_until=until,
            covered=_share_heard([mark for mark in marks if mark.source == name], period),
        )
        for name, (platform, until) in sorted(heard.items())
    ]


def _covered(store: Store, query: Query) -> float:
    return _share_heard(coverage.marks_for(store, query), query)


def _share_heard(marks: list[Coverage], period: Query) -> float:
    edges = [time for time in (period.since, period.until) if time]
    return float(coverage.covered_shares(coverage.covered_periods(marks), edges)[0])
