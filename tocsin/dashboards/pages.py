"""Filling the templates."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from typing import Any

import msgspec
from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from tocsin import taxonomy
from tocsin.analysis.alerts.explanation import NAMELESS
from tocsin.dashboards import wording
from tocsin.dashboards.figures.chart import Chart
from tocsin.dashboards.figures.interactive import figure_of
from tocsin.dashboards.figures.stories import GROUPS
from tocsin.dashboards.highlighting import pieces_of
from tocsin.dashboards.selection import Selection, address
from tocsin.dashboards.views.posts import MAX_PASTED
from tocsin.storage.entries import Field
from tocsin.storage.store import Query

PLOTLY_PATH = f"/plotly-{version('plotly')}.js"


def sparkline(values: Sequence[float | None], points: int = 42) -> str:
    """Return an SVG path for a box 100 by 24, which breaks where nothing was listening."""
    size = -(-len(values) // points) or 1
    groups = [
        [value for value in values[start : start + size] if value is not None]
        for start in range(0, len(values), size)
    ]
    means = [sum(group) / len(group) if group else None for group in groups]
    highest = max((mean for mean in means if mean), default=1)
    path, pen = [], "M"
    for index, mean in enumerate(means):
        if mean is not None:
            path.append(
                f"{pen}{100 * (index + 0.5) / len(means):.1f} {23 - 22 * mean / highest:.1f}"
            )
        pen = "M" if mean is None else "L"
    return "".join(path)


def _present(selection: Selection, field: str) -> list[str]:
    """Return the values of a field that the period's posts have, commonest first."""
    period = Query().between(selection.since, selection.until)
    return [
        name for (name,) in selection.desk.store.count(period, by=[Field(field)], top=30).groups
    ]


def _plotly_json(chart: Chart) -> str:
    return msgspec.json.encode(figure_of(chart)).decode()


templates = Environment(
    loader=PackageLoader("tocsin.dashboards"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= {
    "counted": wording.counted,
    "duration": wording.length,
    "language": wording.language,
    "number": wording.number,
    "percent": wording.percent,
    "points": wording.points,
    "plain": taxonomy.title_of,
    "plotly": _plotly_json,
    "sparkline": sparkline,
}
templates.globals |= {
    "TECHNIQUES": taxonomy.TECHNIQUES,
    "THEMES": taxonomy.THEMES,
    "STANCES": taxonomy.STANCES,
    "GROUPS": GROUPS,
    "MAX_PASTED": MAX_PASTED,
    "NAMELESS": NAMELESS,
    "PLOTLY_PATH": PLOTLY_PATH,
    "UNREAD": wording.UNREAD,
    "address": address,
    "pieces_of": pieces_of,
    "present": _present,
}


def page(
    request: Request, name: str, selection: Selection | None, *, status: int = 200, **values: Any
) -> Response:
    """Fill a template. With no selection, it reads nothing of the store."""
    zone = selection.zone if selection else UTC
    html = templates.get_template(f"{name}.html").render(
        request=request,
        selection=selection,
        link=selection.link if selection else lambda path, **given: address(path, given),
        clock=partial(wording.clock, zone=zone),
        period=partial(wording.period, zone=zone),
        now=datetime.now(UTC),
        status=status,
        **values,
    )
    return HTMLResponse(html, status)
