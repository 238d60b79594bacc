"""Techniques, themes and stances: over time, and against the period before."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Literal

import fastapi

from tocsin.analysis import trends as analysis
from tocsin.analysis.filters import stored_name
from tocsin.analysis.periods import STEPS
from tocsin.dashboards.figures.chart import COLOURS, Chart
from tocsin.dashboards.figures.trends import trend_chart, volume_chart
from tocsin.dashboards.selection import Selected, Selection
from tocsin.errors import ConfigError
from tocsin.storage.entries import Field
from tocsin.storage.store import Query, Store

FEWEST_TO_COMPARE = 30
"""With fewer analysed posts than this in either period, a change in share is mostly chance."""

POSTS_A_POINT = 50
FEWEST_POINTS, MOST_POINTS = 12, 2500


@dataclass(frozen=True)
class Share:
    """How many analysed original posts have a label."""

    name: str
    posts: int
    share: float
    share_before: float | None
    change: float | None
    """The difference from the period before; None where either has too few posts to tell."""


@dataclass(frozen=True)
class Trends:
    """A field's values over time, commonest first."""

    by: str
    measure: str
    step: str
    drawn: list[str]
    shares: list[Share]
    chart: Chart
    volume: Chart


def trends(
    selection: Selected,
    by: Literal["technique", "theme", "stance"] = "technique",
    measure: Literal["share", "count"] = "share",
    step: Literal["auto", "hour", "day", "week"] = "auto",
    draw: Annotated[
        tuple[str, ...],
        fastapi.Query(max_length=len(COLOURS), description="What to draw; else the commonest."),
    ] = (),
) -> Trends:
    """Follow techniques, themes or stances over time. Null marks a time with no coverage."""
    field, zone = Field(by), selection.zone
    counted = over_time(selection, field, _step(selection, step))
    wanted = [stored_name(field, name, selection.desk.settings.themes) for name in draw]
    drawn = [name for name in wanted if name in counted.counts] or list(counted.counts)[:4]
    return Trends(
        by=by,
        measure=measure,
        step=step,
        drawn=drawn,
        shares=shares(selection, field),
        chart=trend_chart(counted, field, zone, share=measure == "share", names=drawn),
        volume=volume_chart(counted, zone),
    )


def over_time(selection: Selection, by: Field, step: timedelta) -> analysis.Trends:
    """Count the selected posts on the clock of the selection's zone."""
    store = selection.desk.store
    return analysis.trends(store, selection.query, by, step=step, zone=selection.zone)


def shares(selection: Selection, by: Field) -> list[Share]:
    """Return each value's share of the selected posts, and of those in the period before."""
    total, now = _tally(selection.desk.store, selection.query, by)
    total_before, before = _tally(selection.desk.store, selection.before, by)
    comparable = min(total, total_before) >= FEWEST_TO_COMPARE
    rows = []
    for name in now | (before if comparable else {}):
        share = now.get(name, 0) / max(total, 1)
        earlier = before.get(name, 0) / total_before if comparable else None
        change = None if earlier is None else share - earlier
        rows.append(Share(name, now.get(name, 0), share, earlier, change))
    return rows


def _step(selection: Selection, wanted: str) -> timedelta:
    """Left to itself, lengthen the step until a point has the posts to give a steady share."""
    period = selection.until - selection.since
    if wanted != "auto":
        step = timedelta(**{f"{wanted}s": 1})
        if period / step > MOST_POINTS:
            raise ConfigError(f"That period has too many {wanted}s to draw: choose a longer step.")
        return step
    posts = int(selection.desk.store.count(selection.query.originals()).values.sum())
    steps = [step for step in STEPS if selection.step < step <= period / FEWEST_POINTS]
    steps.insert(0, selection.step)
    return next((step for step in steps if posts * (step / period) >= POSTS_A_POINT), steps[-1])


def _tally(store: Store, query: Query, by: Field) -> tuple[int, dict[str, int]]:
    """Return the posts that shares are taken over, and how many have each wanted value."""
    total = int(store.count(query.originals().without(by)).values.sum())
    counts = store.count(query.originals(), by=[by]).totals()
    return total, {
        name: posts for (name,), posts in counts.items() if name in query.having.get(by, (name,))
    }
