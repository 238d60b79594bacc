"""`tocsin replay`, `classify` and `rejects`."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from tocsin.cli import alerts
from tocsin.cli.cluster import send_in
from tocsin.cli.file_flags import Files, dated_layout_from, layout_from
from tocsin.cli.options import AsJson, ModelName, existing_parts_from, parts_from, takes
from tocsin.cli.output import print_json_lines, print_rows, progress_bars, say
from tocsin.cli.serve import Host, Port, listening_on, serve_page
from tocsin.cli.wiring import Parts
from tocsin.errors import ConfigError, InputError

if TYPE_CHECKING:
    from tocsin.analysis.monitor import Monitor
    from tocsin.cli.running import Job, Tally
    from tocsin.ingest.files.layout import Layout
    from tocsin.ingest.files.reading import Reading
    from tocsin.ingest.files.source import FileSource, PacedSource
    from tocsin.ingest.terms import Terms

app = typer.Typer()


@app.command()
@takes(parts=parts_from, layout=layout_from, dated=dated_layout_from)
def replay(
    files: Files,
    parts: Parts,
    dated: "Layout",
    term: Annotated[
        list[str] | None, Option(help="Keep only posts with this term; -term leaves them out.")
    ] = None,
    speed: Annotated[
        float | None, Option(help="Play the posts at this many times their own pace.")
    ] = None,
    serve: Annotated[bool, Option("--serve", help="Show the dashboard, and stay running.")] = False,
    host: Host = None,
    port: Port = None,
    model: ModelName = None,
    notify: Annotated[bool, Option("--notify", help="Send the alerts that are raised.")] = False,
    kafka: Annotated[
        bool, Option("--kafka", help="Send the posts to Kafka, for the workers to store.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run files through the pipeline into the store. Running one again changes nothing."""
    from tocsin.cli.running import Tally, keep_watch, run_together, take_in
    from tocsin.ingest.files.source import FileSource, PacedSource
    from tocsin.ingest.terms import Terms

    if speed is not None and not 0 < speed < 1e12:
        raise ConfigError("--speed takes a number above 0, such as 3600 for an hour a second.")
    if kafka and (serve or notify or model):
        raise ConfigError("--kafka leaves --serve, --notify and --model to the cluster.")
    parts = parts.with_flags(model=model)
    parts = listening_on(parts, host, port) if serve else parts
    parts = alerts.notifying_replays(parts) if notify else parts
    if not kafka:
        alerts.check(parts)
    terms, tally, source = Terms(term or ()), Tally(), FileSource(files, dated)
    played = PacedSource(source, speed) if speed else source

    async def load() -> None:
        reading = _read(send_in if kafka else take_in, parts, played, terms, tally)
        await (_watched(reading, parts.monitor(notify=notify)) if speed and not kafka else reading)
        _summarise(source.readings, tally, as_json=as_json, kafka=kafka)
        if serve:
            await keep_watch(parts.monitor(notify=notify))

    page = [serve_page(parts, open_browser=sys.stderr.isatty())] if serve else []
    run_together(*page, load())
    if not kafka:
        with progress_bars() as bars:
            bars.add_task("Looking for narratives and alerts", total=None)
            parts.monitor(notify=notify).catch_up()
        for line in alerts.outcome(parts) if tally.added else ():
            say(line)
    if 2 * tally.rejected > tally.read or any(reading.failure for reading in source.readings):
        raise typer.Exit(1)


async def _read(
    take_in: Callable[..., "Job"],
    parts: Parts,
    source: "FileSource | PacedSource",
    terms: "Terms",
    tally: "Tally",
) -> None:
    with progress_bars() as bars:
        bar = bars.add_task("Reading", total=None if source.progress is None else 1)

        def show() -> None:
            bars.update(bar, completed=source.progress, description=f"{tally.read:,} read")

        await take_in(parts, [source], terms, tally, show)


async def _watched(job: "Job", monitor: "Monitor") -> None:
    """Run a monitor for as long as a job lasts."""
    import asyncio

    from tocsin.cli.running import keep_watch

    tasks = [asyncio.create_task(job), asyncio.create_task(keep_watch(monitor))]
    try:
        await next(asyncio.as_completed(tasks))
    finally:
        for task in tasks:
            task.cancel()


def _summarise(
    readings: "Sequence[Reading]", tally: "Tally", *, as_json: bool, kafka: bool
) -> None:
    passed_over = sum(reading.passed_over for reading in readings)
    stored = tally.added + tally.known
    counts = {
        "left out by the terms": tally.unmatched,
        "were stored already": tally.known,
        "kept out as deleted": tally.refused,
        "removed": tally.deleted,
        "not analysed for their language": tally.not_analysed,
        "other records with no post": passed_over,
    }
    if as_json:
        totals = {"sent" if kafka else "stored": stored, "passed_over": passed_over}
        print_json_lines([vars(tally) | totals])
    elif tally.read or passed_over:
        kept = f"{'sent to Kafka' if kafka else 'stored'} {stored:,}"
        rest = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
        line = f"Read {tally.read:,}, {kept}, rejected {tally.rejected:,}"
        print(f"{line} ({rest})." if rest else f"{line}.", flush=True)
    for reading in readings:
        for remark in (*reading.remarks(), reading.failure):
            if remark:
                say(remark)
    if tally.rejected:
        say("tocsin rejects lists each rejected record with its reason.")


@app.command()
@takes(parts=parts_from, layout=layout_from)
def classify(
    files: Files,
    parts: Parts,
    layout: "Layout",
    model: ModelName = None,
    scheme: Annotated[
        str | None, Option(help="The corpus whose way of labelling to follow.")
    ] = None,
) -> None:
    """Print each post's techniques, themes and stance as a line of JSON. Nothing is stored."""
    from tocsin.cli.classifying import classify_readings
    from tocsin.ingest.files.source import FileSource

    source = FileSource(files, layout)
    classify_readings(source, parts.with_flags(model=model).analyser_under(scheme))
    if failures := [reading.failure for reading in source.readings if reading.failure]:
        raise InputError(" ".join(failures))


@app.command()
@takes(parts=existing_parts_from)
def rejects(
    parts: Parts,
    limit: Annotated[int, Option(min=1, max=10**9, help="How many of the latest to list.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List the records that could not be taken in, each with its reason."""
    from msgspec.structs import asdict

    kept, total = parts.store.rejects(limit=limit)
    rows = [asdict(reject) | {"raw": reject.raw[: None if as_json else 80]} for reject in kept]
    columns = ("source", "where", "reason", "raw")
    print_rows(rows, as_json=as_json, columns=columns, empty="Nothing has been rejected.")
    if total > len(kept):
        say(f"These are the latest {len(kept):,} of {total:,}: raise --limit for more.")
