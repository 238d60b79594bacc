"""`tocsin watch`."""

from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tocsin.cli import alerts
from tocsin.cli.options import ModelName, parts_from, takes
from tocsin.cli.output import progress_bars, say
from tocsin.cli.serve import Host, Port, listening_on, serve_page
from tocsin.cli.wiring import Parts
from tocsin.errors import ConfigError, needs_extra

if TYPE_CHECKING:
    from tocsin.ingest.live.source import LiveSource
    from tocsin.ingest.terms import Terms

app = typer.Typer()


class SourceName(StrEnum):
    """The live sources."""

    BLUESKY = "bluesky"
    X = "x"
    MASTODON = "mastodon"


TermTexts = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="TERM",
        help="Words, 'phrases' and '#hashtags'; after --, a -term excludes. None: the config's.",
    ),
]
SourceNames = Annotated[
    list[SourceName] | None,
    typer.Option("--source", help="Listen to this source alone; repeat for several."),
]


def terms_to_watch(parts: Parts, texts: Sequence[str] | None) -> "Terms":
    """Return the terms given, or else the config's. Without any, all of Bluesky would match."""
    from tocsin.ingest.terms import Terms

    terms = Terms(texts or parts.settings.terms)
    if not terms.wanted:
        raise ConfigError(
            "There is nothing to watch for: give terms, as in tocsin watch measles '#vaccine', "
            "or set terms in tocsin.toml."
        )
    return terms


def live_sources(
    parts: Parts, terms: "Terms", names: Sequence[str] | None = None
) -> "list[LiveSource[Any]]":
    """Return the sources named, or else all those that the settings turn on."""
    from tocsin.ingest.live.bluesky import Bluesky
    from tocsin.ingest.live.mastodon import Mastodon
    from tocsin.ingest.live.network import Network

    settings = parts.settings.sources
    network = Network(settings)
    sources: list[LiveSource[Any]] = []
    if SourceName.BLUESKY in names if names else settings.bluesky.enabled:
        sources.append(Bluesky(settings.bluesky, network))
    if SourceName.X in names if names else settings.x.token:
        with needs_extra("x"):
            from tocsin.ingest.live.x import X
        sources.append(X(settings.x, network, terms, parts.store))
    if SourceName.MASTODON in names if names else settings.mastodon.server:
        sources.append(Mastodon(settings.mastodon, network, terms, parts.store))
    if not sources:
        raise ConfigError("No live source is on: set one up under [sources], or pass --source.")
    return sources


@app.command()
@takes(parts=parts_from)
def watch(
    parts: Parts,
    texts: TermTexts = None,
    source: SourceNames = None,
    serve: Annotated[bool, typer.Option(help="Serve the dashboard.")] = True,
    open_browser: Annotated[
        bool, typer.Option("--open/--no-open", help="Open it in a browser.")
    ] = False,
    host: Host = None,
    port: Port = None,
    model: ModelName = None,
) -> None:
    """Monitor live posts, with alerts and the dashboard, until Ctrl-C."""
    from tocsin.cli.running import Tally, keep_watch, run_together, take_in

    parts = listening_on(parts.with_flags(model=model), host, port)
    terms = terms_to_watch(parts, texts)
    sources = live_sources(parts, terms, source)
    alerts.check(parts)
    monitor = parts.monitor(notify=True)
    tally = Tally()

    def counts() -> str:
        return (
            f"Posts read: {tally.read:,}; stored: {tally.added:,}; "
            f"deleted: {tally.deleted:,}; rejected: {tally.rejected:,}."
        )

    try:
        with progress_bars() as bars:
            bar = bars.add_task(counts(), total=None)
            run_together(
                *([serve_page(parts, open_browser=open_browser)] if serve else []),
                take_in(
                    parts, sources, terms, tally, lambda: bars.update(bar, description=counts())
                ),
                keep_watch(monitor),
            )
    except KeyboardInterrupt:
        say(f"Stopped. {counts()}")
