"""`tocsin demo`."""

from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli.output import progress_bars, say
from tocsin.cli.serve import Host, Port, listening_on, serve_page
from tocsin.cli.wiring import Parts
from tocsin.errors import ConfigError

if TYPE_CHECKING:
    from tocsin.ingest.demo.story import Story
    from tocsin.storage.store import Store

app = typer.Typer()


@app.command()
def demo(
    data: Annotated[
        Path | None, typer.Option(help="Keep the demo's store in this folder; else it is removed.")
    ] = None,
    open_browser: Annotated[
        bool, typer.Option("--open/--no-open", help="Open the dashboard in a browser.")
    ] = True,
    load_only: Annotated[
        bool, typer.Option("--load-only", help="Fill the store and exit, serving nothing.")
    ] = False,
    host: Host = None,
    port: Port = None,
) -> None:
    """Play a fictional outbreak through the real pipeline, and open the dashboard."""
    from tocsin.cli.running import Tally, keep_watch, run_together, take_in
    from tocsin.config import Settings, load_settings
    from tocsin.ingest.demo.sources import Present
    from tocsin.ingest.demo.story import Story
    from tocsin.ingest.terms import Terms

    with ExitStack() as stack:
        # Windows cannot remove a database that a thread still has open.
        scratch = partial(TemporaryDirectory, prefix="tocsin-demo-", ignore_cleanup_errors=True)
        folder = data or Path(stack.enter_context(scratch()))
        # Of the user's settings only the page's apply: fiction must reach no store or channel.
        settings = Settings.model_construct(data=folder.expanduser(), web=load_settings().web)
        parts = listening_on(Parts(settings), host, port)
        now = datetime.now(UTC)
        story = Story(_claim(stack.enter_context(closing(parts.store)), folder, now))
        _load(parts, story, now)
        if not load_only:
            run_together(
                serve_page(parts, open_browser=open_browser),
                take_in(parts, [Present(story, now)], Terms(), Tally()),
                keep_watch(parts.monitor(notify=False)),
            )


def _claim(store: "Store", folder: Path, now: datetime) -> datetime:
    """Mark an empty store as fiction, and return when the story that it holds begins."""
    import msgspec

    from tocsin.analysis.periods import floor, span_of
    from tocsin.ingest.demo.story import HOURS

    if kept := store.state("store", "fiction_start"):
        return msgspec.json.decode(kept.value, type=datetime)
    if span_of(store):
        raise ConfigError(f"{folder} holds real posts: give the demo an empty folder of its own.")
    start = floor(now, timedelta(hours=1)) - timedelta(hours=HOURS)
    store.put_states("store", {"fiction": b"true", "fiction_start": msgspec.json.encode(start)})
    return start


def _load(parts: Parts, story: "Story", until: datetime) -> None:
    from tocsin.cli.running import Tally, run_together, take_in
    from tocsin.ingest.demo.sources import Past
    from tocsin.ingest.terms import Terms

    say("Reed fever in Verrania: every place, body and post in this demo is invented.")
    tally = Tally()
    with progress_bars() as bars:
        task = bars.add_task("Analysing ten days of posts", total=9000)

        def show() -> None:
            bars.update(task, completed=tally.added + tally.known)

        run_together(take_in(parts, [Past(story, until)], Terms(), tally, show))
        parts.monitor(notify=False).catch_up()
    say(f"{tally.read:,} posts are stored.")
