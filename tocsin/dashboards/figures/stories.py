"""Narratives, their targets, and how soon they take off or die out."""

from collections.abc import Sequence
from datetime import UTC, tzinfo
from textwrap import shorten

import numpy as np

from tocsin.analysis.narratives import Narrative
from tocsin.analysis.survival import Curve, Event, Survival
from tocsin.analysis.targets import TargetTable
from tocsin.analysis.trends import Values
from tocsin.dashboards.figures.chart import BLUE, COLOURS, RED, Chart, Grid, Series, gaps_in
from tocsin.dashboards.wording import step_name
from tocsin.taxonomy import title_of

GROUPS = {"high": "High score", "low": "Low score", "all": "All"}


def narratives_chart(narratives: Sequence[Narrative], zone: tzinfo = UTC) -> Chart:
    """Stack the first few narratives' posts over time. There must be at least one."""
    first, alone = narratives[0], len(narratives) == 1
    return Chart(
        title="Posts over time" if alone else "The largest narratives over time",
        x=first.starts,
        step=first.step,
        zone=zone,
        gaps=gaps_in(first.trend, first.starts, first.step),
        y_title=f"Posts per {step_name(first.step)}",
        series=[
            Series(
                f"{rank}. {shorten(one.label, 34, placeholder='…')}" if not alone else "Posts",
                one.trend,
                colour,
                "bars",
                filters={"narrative": one.id},
            )
            for rank, (one, colour) in enumerate(zip(narratives, COLOURS, strict=False), 1)
        ],
    )


def targets_grid(table: TargetTable) -> Grid:
    """Lay targets out against techniques."""
    return Grid(
        title="Posts that aim each technique at each target",
        row_names=[target.name for target in table.targets],
        column_names=[title_of(name) for name in table.techniques],
        cells=[[one.techniques.get(name, 0) for name in table.techniques] for one in table.targets],
    )


def survival_chart(survival: Survival) -> Chart:
    """Draw Kaplan-Meier curves with their 95% bands. Each ends with its last subject."""
    hours = np.unique([hour for curve in survival.curves for hour in curve.hours])

    def held(curve: Curve, values: list[float]) -> Values:
        latest = np.searchsorted(curve.hours, hours, "right") - 1
        return np.where(hours <= curve.hours[-1], np.array(values)[latest], np.nan)

    return Chart(
        title=survival.question,
        x=hours.tolist(),
        x_title="Hours since the start",
        x_ticks=[hour for curve in survival.curves[:1] for hour, _ in curve.at_risk],
        y_title="Yet to take off" if survival.design.event is Event.TAKE_OFF else "Still running",
        percent=True,
        series=[
            Series(
                GROUPS[curve.group],
                held(curve, curve.surviving),
                RED if curve.group == "high" else BLUE,
                "steps",
                (held(curve, curve.lower), held(curve, curve.upper)),
            )
            for curve in survival.curves
        ],
    )
