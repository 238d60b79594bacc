"""Figures as pictures, for a report that must print and open anywhere."""

import threading
from datetime import timedelta
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import dates, rc_context, ticker
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from tocsin.analysis.trends import Values
from tocsin.dashboards.figures.chart import GREY, ORANGE, Chart, Series

_STYLE: Any = {
    "font.size": 8,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "ytick.left": False,
}
_drawing = threading.Lock()  # The style is global.


def picture_of(chart: Chart) -> bytes:
    """Return a chart as a PNG as wide as a printed page."""
    with _drawing, rc_context(_STYLE):
        figure = Figure(figsize=(6.8, 2.5), dpi=170, layout="constrained")
        axes = figure.subplots()
        _draw_series(axes, chart)
        _draw_axes(axes, chart)
        figure.legend(loc="outside upper left", ncols=5, frameon=False)
        picture = BytesIO()
        figure.savefig(picture, format="png")
    return picture.getvalue()


def _draw_series(axes: Axes, chart: Chart) -> None:
    x: Any = chart.places()
    below = np.zeros(len(x))
    for series in chart.series:
        look: Any = {"color": series.colour, "label": series.name}
        if series.mark == "bars":
            above = below + np.nan_to_num(series.values)
            axes.add_collection(_bars(chart, series, below, above))
            axes.autoscale_view()
            below = above
            continue
        look["drawstyle"] = "steps-post" if series.mark == "steps" else "default"
        line = "--" if series.mark == "dashes" else "-"
        axes.plot(x, series.values, line, linewidth=1.3, marker=".", markersize=1.5, **look)
        if series.band:
            step: Any = "post" if series.mark == "steps" else None
            axes.fill_between(x, *series.band, step=step, color=series.colour, alpha=0.14, lw=0)


def _bars(chart: Chart, series: Series, below: Values, above: Values) -> PolyCollection:
    """Return bars as one shape, which draws faster than one for each."""
    half = 0.44 * ((chart.step or timedelta(0)) / timedelta(days=1))
    middles = dates.date2num(chart.places())  # type: ignore[no-untyped-call]
    sides = np.add.outer(middles, [-half, -half, half, half])
    corners = np.dstack([sides, np.column_stack([below, above, above, below])])
    colours = [(series.colour, opacity) for opacity in chart.opacities()]
    return PolyCollection(list(corners), facecolors=colours, label=series.name)


def _draw_axes(axes: Any, chart: Chart) -> None:
    shades = [(gap, GREY, None if n else "Not listening") for n, gap in enumerate(chart.gaps)]
    if chart.marked:
        shades.append((chart.marked, ORANGE, "Alert"))
    for period, colour, name in shades:
        axes.axvspan(
            *map(chart.on_clock, period), color=colour, alpha=0.22, lw=0, zorder=0, label=name
        )
    if chart.step:
        locator = dates.AutoDateLocator(minticks=4, maxticks=9)  # type: ignore[no-untyped-call]
        formats = ["%Y", "%b %Y", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
        firsts = ["%Y", "%b %Y", "%d %b", "%d %b", "%H:%M", "%H:%M"]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(
            dates.ConciseDateFormatter(  # type: ignore[no-untyped-call]
                locator, formats=formats, zero_formats=firsts, show_offset=False
            )
        )
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1) if chart.percent else "{x:,g}")
    axes.set(xlabel=chart.x_label, ylabel=chart.y_title, xmargin=0, ylim=(0, None))
    axes.grid(axis="y", color=GREY, alpha=0.2)
