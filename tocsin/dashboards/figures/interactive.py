"""Figures for a browser, as plain Plotly JSON, which is far quicker to build than its objects."""

from datetime import timedelta
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from tocsin.analysis.coverage import Period
from tocsin.dashboards.figures.chart import BLUE, GREY, ORANGE, Chart, Grid, Series, listed
from tocsin.dashboards.wording import period

Json = dict[str, Any]

_AXIS = {"automargin": True, "fixedrange": True, "zeroline": False, "gridcolor": "#8a94a02e"}
_TITLE = {"font": {"size": 12}, "standoff": 10}
_DAY_MS = 86_400_000
_DATE_TICKS = [
    {"dtickrange": [None, _DAY_MS - 1], "value": "%H:%M\n%-d %b"},
    {"dtickrange": [_DAY_MS, 27 * _DAY_MS], "value": "%-d %b"},
    {"dtickrange": [27 * _DAY_MS, None], "value": "%b\n%Y"},
]


def figure_of(chart: Chart) -> Json:
    """Return a chart's `data` and `layout`. Each trace's `meta` holds its filters."""
    step = chart.step
    x = chart.places()
    x_axis = _AXIS | {
        "showgrid": False,
        "title": {"text": chart.x_label} | _TITLE,
        "ticks": "outside",
    }
    x_axis |= {"linecolor": GREY, "tickcolor": GREY, "tickangle": 0, "spikethickness": -2}
    traces = [trace for series in chart.series for trace in _traces(chart, series, x)]
    shapes = []
    if step and x:
        traces.insert(0, _buckets(chart, step, x))
        x_axis |= {"type": "date", "range": [x[0] - step / 2, x[-1] + step / 2]}  # type: ignore[operator]
        x_axis |= {
            "tickformatstops": _DATE_TICKS,
            "unifiedhovertitle": {"text": " "},
        }
        shapes = [
            _shade(chart, gap, GREY, "Not listening", not n) for n, gap in enumerate(chart.gaps)
        ]
    if chart.x_ticks:
        x_axis |= {"tickvals": chart.x_ticks, "hoverformat": ".1~f"}
    if chart.marked:
        shapes.append(_shade(chart, chart.marked, ORANGE, "Alert", legend=True))
    y_axis = _AXIS | {"title": {"text": chart.y_title} | _TITLE, "rangemode": "tozero", "nticks": 6}
    return {
        "data": traces,
        "layout": {
            "xaxis": x_axis,
            "yaxis": y_axis | {"tickformat": ".1~%" if chart.percent else ",~r"},
            "shapes": shapes,
            "barmode": "stack",
            "bargap": 0.12,
            "hovermode": "x unified",
            "hoverlabel": {"namelength": -1},
            "showlegend": True,
            "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.02, "traceorder": "normal"},
            "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
            "paper_bgcolor": "#0000",
            "plot_bgcolor": "#0000",
        },
    }


def write_html(figure: Chart | Grid, path: Path) -> None:
    """Write a figure as one HTML file that needs no network."""
    from plotly.io import to_html

    drawn = figure_of(figure) if isinstance(figure, Chart) else _heat_map(figure)
    drawn["layout"] |= {"title": {"text": _text(figure.title)}, "margin": {"t": 110}}
    page = to_html(drawn, {"displaylogo": False}, include_plotlyjs=True, validate=False)
    path.write_text(page, "utf-8")


def _traces(chart: Chart, series: Series, x: list[Any]) -> list[Json]:
    name = _text(series.name)
    shape = "hv" if series.mark == "steps" else "linear"
    trace: Json = {
        "name": name,
        "legendgroup": name,
        "x": x,
        "y": listed(series.values),
        "meta": dict(series.filters),
        "marker": {"color": series.colour},
        "yhoverformat": ".1%" if chart.percent else ",.1~f",
    }
    if series.mark == "bars":
        trace["marker"] |= {"line": {"width": 0}, "opacity": chart.opacities()}
        return [trace | {"type": "bar"}]
    dash = "dash" if series.mark == "dashes" else "solid"
    trace["line"] = {"color": series.colour, "width": 2, "shape": shape, "dash": dash}
    # A line cannot show a value that has a gap on each side, so that one gets a dot.
    known = np.pad(~np.isnan(series.values), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]
    trace["mode"] = "lines+markers" if alone.any() else "lines"
    trace["marker"] |= {"size": (alone * 5).tolist(), "line": {"width": 0}, "opacity": 1}
    edge: Json = {
        "x": x,
        "mode": "lines",
        "line": {"width": 0, "shape": shape},
        "legendgroup": name,
    }
    edge |= {"showlegend": False, "hoverinfo": "skip", "fillcolor": f"{series.colour}24"}
    band = [
        edge | {"y": listed(values), "fill": fill}
        for values, fill in zip(series.band or (), ("none", "tonexty"), strict=False)
    ]
    return [*band, trace]


def _buckets(chart: Chart, step: timedelta, x: list[Any]) -> Json:
    """Return an unseen trace, which names the bucket under the pointer and holds its ends."""
    starts: Any = chart.x
    covered = np.ones(len(x)) if chart.covered is None else chart.covered
    notes = [f" ({share:.0%} covered)" if share < 0.995 else "" for share in covered]
    return {
        "x": x,
        "y": [0] * len(x),
        "customdata": [
            (start, start + step, period(start, start + step, chart.zone) + note)
            for start, note in zip(starts, notes, strict=True)
        ],
        "hovertemplate": "<b>%{customdata[2]}</b><extra></extra>",
        "mode": "none",
        "showlegend": False,
    }


def _shade(chart: Chart, time: Period, colour: str, name: str, legend: bool) -> Json:
    return {
        "type": "rect",
        "x0": chart.on_clock(time[0]),
        "x1": chart.on_clock(time[1]),
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "layer": "below",
        "fillcolor": f"{colour}38",
        "line": {"width": 0},
        "name": name,
        "legendgroup": name,
        "showlegend": legend,
    }


def _heat_map(grid: Grid) -> Json:
    trace = {
        "type": "heatmap",
        "x": [_text(name) for name in grid.column_names],
        "y": [_text(name) for name in grid.row_names],
        "z": grid.cells,
        "colorscale": [[0, "#ffffff"], [1, BLUE]],
        "texttemplate": "%{z:,}",
        "hovertemplate": "%{y}, %{x}: %{z:,} posts<extra></extra>",
    }
    axis = {"type": "category", "automargin": True}
    return {"data": [trace], "layout": {"xaxis": axis, "yaxis": axis | {"autorange": "reversed"}}}


def _text(hostile: str) -> str:
    """Plotly reads tags and formulas in any label, and lays every one out from left to right."""
    text = escape(hostile, quote=False).replace("$", "&#36;")
    return text if text.isascii() else f"\N{FIRST STRONG ISOLATE}{text}\N{POP DIRECTIONAL ISOLATE}"
