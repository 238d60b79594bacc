"""`tocsin serve` and `report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli.options import existing_parts_from, query_from, takes
from tocsin.cli.output import replacing, say
from tocsin.cli.wiring import Parts
from tocsin.errors import ConfigError

if TYPE_CHECKING:
    from tocsin.dashboards.desk import Desk
    from tocsin.storage.store import Query

app = typer.Typer()

Host = Annotated[str | None, typer.Option(help="The address that the page listens on.")]
Port = Annotated[
    int | None, typer.Option(min=0, max=65535, help="The page's port; 0 picks a free one.")
]


def listening_on(parts: Parts, host: str | None = None, port: int | None = None) -> Parts:
    """Return the parts with the page's address overridden by whichever flags were given."""
    given = {
        name: value for name, value in {"host": host, "port": port}.items() if value is not None
    }
    return parts.with_flags(web=parts.settings.web.model_copy(update=given))


async def serve_page(parts: Parts, *, open_browser: bool) -> None:
    """Serve the page until cancelled. The port is bound before any other job gets a turn."""
    import threading
    import webbrowser

    from tocsin.dashboards import server

    with server.listen(parts.settings.web) as listener:
        web = parts.settings.web.model_copy(update={"port": listener.getsockname()[1]})
        from tocsin.dashboards.app import create_app

        page = create_app(desk_of(parts))
        say(f"The dashboard is at {web.address}")
        if open_browser:  # A browser that runs in the terminal would not return.
            threading.Thread(target=webbrowser.open, args=[web.address], daemon=True).start()
        await server.serve(page, listener)


@app.command()
@takes(parts=existing_parts_from)
def serve(
    parts: Parts,
    host: Host = None,
    port: Port = None,
    open_browser: Annotated[bool, typer.Option("--open", help="Open it in a browser.")] = False,
) -> None:
    """Show the dashboard over an existing store."""
    from tocsin.cli.running import run_together

    run_together(serve_page(listening_on(parts, host, port), open_browser=open_browser))


@app.command()
@takes(parts=existing_parts_from, query=query_from)
def report(
    parts: Parts,
    query: "Query",
    out: Annotated[
        Path | None, typer.Option(help="A folder, or the name that .html and .docx are added to.")
    ] = None,
    timezone: Annotated[
        str, typer.Option(help="The zone of its times, such as Asia/Amman.")
    ] = "UTC",
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier report.")] = False,
) -> None:
    """Write a report to print (HTML) and to edit (Word), on the last 7 days unless told."""
    from tocsin.analysis.periods import parse_time
    from tocsin.dashboards.report.content import report_of
    from tocsin.dashboards.report.formats import FORMATS
    from tocsin.dashboards.selection import DEFAULT_PERIOD, select, zone_named

    if not (query.since or query.until):
        query = query.between(parse_time(DEFAULT_PERIOD, parts.store), None)
    selection = select(desk_of(parts), query, zone_named(timezone), moving=query.until is None)
    if selection.empty_store:
        raise ConfigError("The store has no posts to report on: run tocsin replay or watch first.")
    if out is None or out.is_dir():
        out = (
            out or Path()
        ) / f"tocsin-report-{selection.until.astimezone(selection.zone):%Y-%m-%d}"
    stem = out.with_suffix("") if out.suffix[1:] in FORMATS else out
    paths = {Path(f"{stem}.{extension}"): write for extension, write in FORMATS.items()}
    if (word := Path(f"{stem}.docx")).exists() and not force:
        raise ConfigError(f"{word} is there already, and may hold edits: give --out or --force.")
    blocks = report_of(selection)
    stem.parent.mkdir(parents=True, exist_ok=True)
    for path, write in paths.items():
        with replacing(path) as file:
            file.write(write(blocks))
        print(path)


def desk_of(parts: Parts) -> "Desk":
    """Return what the page and the report work with."""
    from tocsin.dashboards.desk import Accuracy, Desk
    from tocsin.inference.language import language_of
    from tocsin.inference.loading import model_folders
    from tocsin.inference.manifest import read_manifest

    folders = model_folders(parts.settings.model)
    manifests = {lang: read_manifest(folder) for lang, folder in folders.items()}
    return Desk(
        store=parts.store,
        settings=parts.settings,
        analyser=parts.analyser,
        language_of=language_of,
        models={lang: manifest.version_under(0) for lang, manifest in manifests.items()},
        accuracy={
            lang: {
                name: Accuracy(one.precision, one.recall, one.positives, one.reliable)
                for name, one in manifest.schemes[0].decisions.items()
            }
            for lang, manifest in manifests.items()
        },
    )
