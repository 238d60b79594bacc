"""`tocsin trends`, `narratives`, `targets` and `survival`, and the duties behind them."""

from collections.abc import Sequence
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from tocsin.cli.options import AsJson, existing_parts_from, query_from, takes
from tocsin.cli.output import say
from tocsin.cli.wiring import Parts
from tocsin.errors import ConfigError

if TYPE_CHECKING:
    from tocsin.analysis.monitor import Duty
    from tocsin.dashboards.figures.chart import Chart, Grid
    from tocsin.records import Analysis
    from tocsin.storage.store import Query

app = typer.Typer()

_BACKLOG = 1000


def _web_page(path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"A chart is a web page: name it {path.stem}.html, not {path.name}.")
    return path


ChartFile = Annotated[
    Path | None, Option("--chart", callback=_web_page, help="Also write a chart to this HTML file.")
]
Top = Annotated[int, Option(min=1, max=1000, help="How many to show.")]
Grouping = Literal[
    "technique", "theme", "stance", "narrative", "target", "hashtag", "term", "lang", "platform"
]


def duties(parts: Parts) -> "list[Duty]":
    """Return the monitor's duties that add narratives and the agency's own themes to posts."""
    from tocsin.analysis.narratives.tracking import Tracking

    return [Tracking(parts.store, parts.settings.narratives), _theming(parts)]


def _theming(parts: Parts) -> "Duty":
    from tocsin.analysis.themes import OwnTheme, Theming
    from tocsin.ingest.terms import Terms

    def analyse(texts: Sequence[str]) -> "list[Analysis | None]":
        from tocsin.inference.language import language_of

        return parts.analyser.analyse(texts, [language_of(text) for text in texts])

    themes = [OwnTheme(name, one, Terms, analyse) for name, one in parts.settings.themes.items()]
    return Theming(parts.store, themes)


@cache
def apply_themes(parts: Parts) -> None:
    """Bring the agency's own themes up to date with the settings, or say that they are not."""
    from tocsin.analysis.following import behind
    from tocsin.analysis.monitor import Monitor
    from tocsin.analysis.themes import applied

    store, themes = parts.store, parts.settings.themes
    # Looking at a store without its settings file must not take its themes off.
    if themes and (not applied(store, themes) or behind(store, _BACKLOG)):
        Monitor(store, lambda: [_theming(parts)]).catch_up()
        if not applied(store, themes):
            say("The running monitor has other themes than these settings: restart it.")
    if behind(store, _BACKLOG):
        say("Some posts have no narrative or own theme yet: watch, replay and monitor add them.")


@app.command()
@takes(parts=existing_parts_from, query=query_from)
def trends(
    parts: Parts,
    query: "Query",
    by: Annotated[Grouping, Option(help="What to count.")] = "technique",
    step: Annotated[str | None, Option(help="Print a row for each step, such as 1h or 1d.")] = None,
    top: Top = 20,
    as_json: AsJson = False,
    chart: ChartFile = None,
) -> None:
    """Show volume, and each technique's or theme's share of posts, over time."""
    from tocsin.analysis import trends as counted
    from tocsin.cli.findings import print_trends
    from tocsin.dashboards.figures.trends import trend_chart
    from tocsin.storage.entries import Field

    apply_themes(parts)
    found = counted.trends(parts.store, query, Field(by), step=_duration("--step", step), top=top)
    print_trends(found, by, each_step=step is not None, as_json=as_json)
    if chart:
        _write(trend_chart(found, Field(by)), chart)


@app.command()
@takes(parts=existing_parts_from, query=query_from)
def narratives(
    parts: Parts,
    query: "Query",
    id_: Annotated[str | None, Argument(metavar="ID", help="Describe this one in full.")] = None,
    sort: Annotated[
        Literal["posts", "authors"], Option(help="By authors, reposts count for nothing.")
    ] = "posts",
    coordinated: Annotated[
        bool, Option("--coordinated", help="Only those with a burst of near-identical posts.")
    ] = False,
    top: Top = 20,
    as_json: AsJson = False,
    chart: ChartFile = None,
) -> None:
    """List the stories that are spreading, largest first."""
    from tocsin.analysis import narratives as stories
    from tocsin.cli.findings import print_narrative, print_narratives
    from tocsin.dashboards.figures.stories import narratives_chart

    apply_themes(parts)
    if id_ is None:
        found = stories.narratives(
            parts.store, query, top=top, by_authors=sort == "authors", coordinated=coordinated
        )
        print_narratives(found, as_json=as_json)
    elif detail := stories.narrative(parts.store, query, id_):
        found = [detail.narrative]
        print_narrative(detail, as_json=as_json)
    else:
        raise ConfigError(f"No matching post is in a narrative {id_!r}: see tocsin narratives.")
    if chart and found:
        _write(narratives_chart(found), chart)


@app.command()
@takes(parts=existing_parts_from, query=query_from)
def targets(
    parts: Parts, query: "Query", top: Top = 20, as_json: AsJson = False, chart: ChartFile = None
) -> None:
    """Show which techniques are aimed at whom."""
    from tocsin.analysis import targets as counted
    from tocsin.cli.findings import print_targets
    from tocsin.dashboards.figures.stories import targets_grid

    apply_themes(parts)
    table = counted.targets(parts.store, query, top=top)
    print_targets(table, as_json=as_json)
    if chart:
        _write(targets_grid(table), chart)


@app.command()
@takes(parts=existing_parts_from, query=query_from)
def survival(
    parts: Parts,
    query: "Query",
    subjects: Annotated[
        Literal["narratives", "hashtags"], Option(help="What to follow.")
    ] = "narratives",
    event: Annotated[
        Literal["take-off", "dying-out"], Option(help="What to wait for.")
    ] = "take-off",
    by: Annotated[
        str | None, Option(help="Compare high with low scores for this theme or technique.")
    ] = None,
    cut: Annotated[float | None, Option(help="High is above this score, not the median.")] = None,
    authors: Annotated[int, Option(help="The distinct authors that make a take-off.")] = 10,
    silence: Annotated[
        str | None,
        Option(help="The quiet, such as 24h, that ends a subject and precedes a new one."),
    ] = None,
    as_json: AsJson = False,
    chart: ChartFile = None,
) -> None:
    """Show how soon narratives or hashtags take off or die out, as Kaplan-Meier curves."""
    from tocsin.analysis.survival import Design, Event, Studies, Subjects, split_named
    from tocsin.cli.findings import print_survival
    from tocsin.dashboards.figures.stories import survival_chart

    design = Design(
        subjects=Subjects(subjects),
        event=Event(event),
        split=split_named(by, parts.settings.themes) if by else None,
        cut=cut,
        authors=authors,
        silence=_duration("--silence", silence),
    )
    apply_themes(parts)
    study = Studies(parts.store).run(query, design)
    print_survival(study, as_json=as_json)
    if chart:
        _write(survival_chart(study), chart)


def _duration(flag: str, text: str | None) -> timedelta | None:
    from tocsin.config.section import duration_of

    if text is None:
        return None
    duration = duration_of(text)
    if duration is None or not timedelta(seconds=1) <= duration <= timedelta(days=3660):
        raise ConfigError(f"{flag} takes a duration such as 90m, 12h or 7d, not {text!r}.")
    return duration


def _write(figure: "Chart | Grid", path: Path) -> None:
    from tocsin.dashboards.figures.interactive import write_html

    write_html(figure, path)
    say(f"The chart is in {path}.")
