"""The web app. Each view is served twice: as a page, and as JSON under /api."""

import logging
import mimetypes
from collections.abc import Callable
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException

from tocsin.dashboards import downloads
from tocsin.dashboards.desk import Desk
from tocsin.dashboards.guard import Guard
from tocsin.dashboards.pages import PLOTLY_PATH, page
from tocsin.dashboards.selection import AtDesk, Selected
from tocsin.dashboards.views import alerts, narratives, overview, posts, reference, survival, trends
from tocsin.errors import ConfigError, TocsinError, UnavailableError
from tocsin.storage.store import Query

log = logging.getLogger(__name__)

View = Callable[..., Any]

VIEWS: dict[str, View] = {
    "/overview": overview.overview,
    "/trends": trends.trends,
    "/alerts": alerts.alerts,
    "/alerts/{alert_id}": alerts.evidence,
    "/narratives": narratives.narratives,
    "/narratives/{narrative_id}": narratives.narrative,
    "/targets": narratives.targets,
    "/survival": survival.survival,
    "/posts": posts.posts,
    "/glossary": reference.glossary,
    "/rejects": reference.rejects,
}
"""By path. A view's template has the name of its function."""


def create_app(desk: Desk) -> FastAPI:
    """Return the page and its API."""
    app = FastAPI(
        title="Tocsin",
        version=version("tocsin"),
        summary="What the page shows, as JSON and CSV. A technique describes wording, not truth.",
        openapi_url="/api/openapi.json",
        docs_url=None,  # Both load their scripts from another host.
        redoc_url=None,
    )
    app.state.desk = desk
    app.state.studies = survival.Background(desk.store)
    app.add_middleware(Guard, settings=desk.settings.web)
    for kind in (TocsinError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)

    app.include_router(downloads.router)
    for path, view in VIEWS.items():
        _add_view(app, path, view)
    app.get("/api/pulse")(pulse)
    app.put("/api/alerts/{alert_id}/verdict")(alerts.judge)
    app.put("/api/corrections")(posts.correct)
    app.delete("/api/corrections")(posts.uncorrect)
    app.post("/api/analyse")(posts.analyse)
    _add_other_pages(app)
    return app


def pulse(desk: AtDesk) -> int:
    """Count every stored post. The page looks again when this changes."""
    return int(desk.store.count(Query()).values.sum())


def _add_view(app: FastAPI, path: str, view: View) -> None:
    name, answer = view.__name__, get_type_hints(view)["return"]
    adapter = TypeAdapter(answer)

    @app.get(f"/api{path}", name=name, response_model=answer, description=view.__doc__)
    def as_json(data: Annotated[Any, Depends(view)]) -> Response:
        return Response(adapter.dump_json(data), media_type="application/json")

    if tables := downloads.TABLES.get(name):
        downloads.add_tables(app, path, view, tables)

    @app.get("/" if view is overview.overview else path, include_in_schema=False)
    def as_page(
        request: Request, selection: Selected, data: Annotated[Any, Depends(view)]
    ) -> Response:
        return page(request, name, selection, data=data)


def _add_other_pages(app: FastAPI) -> None:
    @app.get("/analyse", include_in_schema=False)
    def paste_box(request: Request, selection: Selected) -> Response:
        return page(request, "analyse", selection)

    @app.post("/analyse", include_in_schema=False)
    def pasted(request: Request, data: Annotated[Any, Depends(posts.analyse)]) -> Response:
        return page(request, "reading", None, data=data)

    @app.get("/api", include_in_schema=False)
    def api_reference(request: Request, selection: Selected) -> Response:
        return page(request, "api", selection, data=app.openapi())

    @app.get(PLOTLY_PATH, include_in_schema=False)
    def plotly_script() -> Response:
        script = str(files("plotly") / "package_data" / "plotly.min.js")
        return FileResponse(script, headers={"Cache-Control": "max-age=31536000, immutable"})

    # Windows often lists scripts as plain text, which a browser will not run.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))


def _explain(request: Request, error: Exception) -> Response:
    """Answer an error with its sentence: in JSON to a program, and on a page to a person."""
    match error:
        case RequestValidationError():
            first = error.errors()[0]
            *_, name = (part for part in first["loc"] if isinstance(part, str))
            status, detail = 422, f"Check {name}: {first['msg']}."
        case HTTPException():
            status, detail = error.status_code, error.detail
        case ConfigError():
            status, detail = 400, str(error)
        case _:
            log.warning("%s", error)
            status, detail = 503 if isinstance(error, UnavailableError) else 500, str(error)
    if request.method == "GET" and "text/html" in request.headers.get("accept", ""):
        return page(request, "error", None, status=status, detail=detail)
    return JSONResponse({"detail": detail}, status)
