"""What a figure shows, said once: the page, the report and the CSV are all drawn from this."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal

import numpy as np
from pydantic_core import core_schema

from tocsin.analysis.coverage import Period
from tocsin.analysis.trends import Values

# Okabe and Ito's colours for colour-blind readers, less the two that vanish on white or on black.
BLUE, ORANGE, GREEN, PINK, SKY, RED = COLOURS = (
    "#1f7fbf", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00",
)  # fmt: skip
GREY = "#8a94a0"

MOSTLY_COVERED = 0.9

Filters = Mapping[str, str]
"""Parameters of the page's address, which pick the posts behind a part of a figure."""

Row = dict[str, object]


@dataclass(frozen=True)
class Series:
    """One line or one layer of bars. NaN is not drawn."""

    name: str
    values: Values
    colour: str = BLUE
    mark: Literal["line", "dashes", "steps", "bars"] = "line"
    band: tuple[Values, Values] | None = None
    """The lower and upper ends of an interval."""
    filters: Filters = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Chart:
    """Series in buckets of `step` that start at `x`; with no step, over plain numbers."""

    title: str
    x: Sequence[datetime] | Sequence[float]
    series: Sequence[Series]
    y_title: str
    percent: bool = False
    step: timedelta | None = None
    zone: tzinfo = UTC
    x_title: str = ""
    x_ticks: Sequence[float] = ()
    gaps: Sequence[Period] = ()
    """Shaded: nothing was listening."""
    covered: Values | None = None
    """The share of each bucket in which we were listening."""
    marked: Period | None = None
    """Tinted: the time that the figure is about."""

    @property
    def x_label(self) -> str:
        """What the horizontal axis measures."""
        return self.x_title or f"Time ({self.zone})"

    def opacities(self) -> list[float]:
        """Return how solid each bar is: pale where it falls short because its time does."""
        covered = np.ones(len(self.x)) if self.covered is None else self.covered
        return [0.45 if share < MOSTLY_COVERED else 1 for share in covered]

    def on_clock(self, time: datetime) -> datetime:
        """Return a time as the zone's clocks show it, which is how plotting libraries want it."""
        return time.astimezone(self.zone).replace(tzinfo=None)

    def places(self) -> list[datetime | float]:
        """Return where each value is drawn: a bucket's in its middle."""
        half = (self.step or timedelta(0)) / 2
        return [self.on_clock(x + half) if isinstance(x, datetime) else x for x in self.x]

    def rows(self) -> Iterator[Row]:
        """Yield the figure as a table. A missing value is None, never zero."""
        columns = {}
        for series in self.series:
            columns[series.name] = listed(series.values)
            for end, values in zip(("lower", "upper"), series.band or (), strict=False):
                columns[f"{series.name} ({end})"] = listed(values)
        if self.covered is not None:
            columns["covered"] = listed(self.covered)
        for index, x in enumerate(self.x):
            place = x.astimezone(self.zone).isoformat() if isinstance(x, datetime) else x
            yield {self.x_title or "start": place} | {
                name: values[index] for name, values in columns.items()
            }

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        """In the API a chart is its rows."""
        rows = core_schema.list_schema(core_schema.dict_schema())
        as_rows = core_schema.plain_serializer_function_ser_schema(
            lambda chart: list(chart.rows()), return_schema=rows
        )
        return core_schema.any_schema(serialization=as_rows)


@dataclass(frozen=True, kw_only=True)
class Grid:
    """Counts in a table of rows by columns, shaded by size."""

    title: str
    row_names: Sequence[str]
    column_names: Sequence[str]
    cells: Sequence[Sequence[int]]


def noticeable(gaps: Sequence[Period]) -> list[Period]:
    """Leave out the instants between one source's mark and the next, or its last post."""
    return [(start, end) for start, end in gaps if end - start >= timedelta(seconds=5)]


def gaps_in(values: Values, starts: Sequence[datetime], step: timedelta) -> list[Period]:
    """Return the runs of buckets whose values are missing."""
    edges = np.flatnonzero(np.diff(np.isnan(values), prepend=False, append=False))
    return [(starts[first], starts[end - 1] + step) for first, end in edges.reshape(-1, 2)]


def listed(values: Values) -> list[float | None]:
    """Return values as JSON and CSV take them: whole where they are, and None for NaN."""
    return [
        None if np.isnan(value) else int(value) if value.is_integer() else value
        for value in np.round(np.asarray(values, float), 5).tolist()
    ]
