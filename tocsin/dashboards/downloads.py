"""Files to take away: a view's charts and tables as CSV, posts, corrections and the report."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Response
from fastapi.responses import StreamingResponse

from tocsin.analysis.export import correction_records, csv_lines, flat_record
from tocsin.analysis.targets import TargetTable
from tocsin.dashboards.figures.chart import Chart, Row
from tocsin.dashboards.selection import AtDesk, Selected
from tocsin.errors import ConfigError
from tocsin.storage.entries import Field
from tocsin.storage.store import Query

MOST_EXPORTED = 1_000_000
_LINES_A_CHUNK = 500
_MEDIA = {
    "csv": "text/csv",
    "jsonl": "application/x-ndjson",
    "html": "text/html",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
}

TABLES = {
    "overview": ("chart", "techniques", "themes"),
    "trends": ("chart", "volume", "shares"),
    "alerts": ("alerts",),
    "evidence": ("chart",),
    "narratives": ("chart", "narratives"),
    "narrative": ("chart",),
    "targets": ("targets",),
    "survival": ("chart",),
}
"""The parts of each view that can be had as CSV."""

router = APIRouter(prefix="/api", default_response_class=Response)


@router.get("/posts.csv")
def export_posts(selection: Selected) -> Response:
    """Export the posts that the filters pick, oldest first, as `tocsin export` does."""
    store = selection.desk.store
    if (total := int(store.count(selection.query).values.sum())) > MOST_EXPORTED:
        raise ConfigError(
            f"That is {total:,} posts, and the page exports at most {MOST_EXPORTED:,}: "
            "narrow the filters, or use tocsin export."
        )
    return _file("posts.csv", _chunks(csv_lines(map(flat_record, store.scan(selection.query)))))


@router.get("/corrections.jsonl")
def export_corrections(desk: AtDesk) -> Response:
    """Export every corrected post, in the form that `tocsin train` reads."""
    records = correction_records(desk.store.scan(Query().where(Field.CORRECTED, "yes")))
    return _file("corrections.jsonl", (msgspec.json.encode(one) + b"\n" for one in records))


@router.get("/report.{extension}")
def report(selection: Selected, extension: Literal["html", "docx"]) -> Response:
    """Write the report on the posts that the filters pick."""
    from tocsin.dashboards.report.content import report_of
    from tocsin.dashboards.report.formats import FORMATS

    return _file(f"report.{extension}", [FORMATS[extension](report_of(selection))])


def add_tables(app: FastAPI, path: str, view: Callable[..., Any], tables: Sequence[str]) -> None:
    """Serve some parts of a view as CSV."""

    @app.get(
        f"/api{path}/{{table}}.csv",
        name=f"{view.__name__} as CSV",
        description=f"One part of {path} as CSV: {', '.join(tables)}. An empty cell is not a zero.",
        response_class=Response,
    )
    def as_csv(table: str, data: Annotated[Any, Depends(view)]) -> Response:
        if table not in tables:
            raise HTTPException(404, f"There is no such table: give one of {', '.join(tables)}.")
        if not (rows := _rows(data, table)):
            raise HTTPException(404, "There is nothing in that table under these filters yet.")
        return _file(f"{view.__name__}-{table}.csv", _chunks(csv_lines(rows, list(rows[0]))))


def _rows(data: Any, table: str) -> list[Row]:
    if isinstance(data, TargetTable):
        return [
            {"target": one.name, "posts": one.posts, "authors": one.authors}
            | {name: one.techniques.get(name, 0) for name in data.techniques}
            for one in data.targets
        ]
    part = getattr(data, table)
    return list(part.rows() if isinstance(part, Chart) else map(asdict, part or ()))


def _chunks(lines: Iterator[str]) -> Iterator[bytes]:
    """Each chunk costs a trip to a thread and back."""
    while chunk := "".join(islice(lines, _LINES_A_CHUNK)):
        yield chunk.encode()


def _file(name: str, content: Iterable[bytes]) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="tocsin-{name}"'}
    return StreamingResponse(content, headers=headers, media_type=_MEDIA[name.rpartition(".")[2]])
