"""The five dashboards."""

from collections.abc import Collection, Sequence
from typing import Any

from grafana_foundation_sdk.builders import table, timeseries, trend
from grafana_foundation_sdk.builders.dashboard import (
    CustomVariable,
    Dashboard,
    TextBoxVariable,
    TimePicker,
)
from grafana_foundation_sdk.builders.elasticsearch import Dataquery
from grafana_foundation_sdk.models.dashboard import VariableHide, VariableOption

from tocsin.analysis.survival import Event, Subjects
from tocsin.dashboards.grafana import panels
from tocsin.dashboards.grafana.panels import ALL_TIME, bars, lines, listing, total
from tocsin.dashboards.grafana.queries import Sources, commonest, formula, kinds
from tocsin.dashboards.grafana.results import MOST_NARRATIVES, study_name
from tocsin.taxonomy import STANCES, TECHNIQUES, THEMES

ORIGINALS = "kind:original AND _exists_:model"
"""The posts that shares are taken over."""
OPEN_ALERTS = "type:alert AND open:true"

_FILTERS = ("theme", "technique", "stance", "lang", "platform")
_ANY = "(* OR *:*)"
"""What All stands for. A bare * would leave out the posts that have no value at all."""
_NOT_A_LIE = "A technique describes wording, not truth."


def dashboards(sources: Sources, page: str, themes: Collection[str]) -> list[Dashboard]:
    """Return the dashboards, with links to the web page at an address."""
    return [
        _trends(sources),
        _alerts(sources, page),
        _narratives(sources, page),
        _survival(sources, themes),
        _health(sources),
    ]


def _trends(sources: Sources) -> Dashboard:
    posts, originals = sources.posts, f"{ORIGINALS} AND {_filtered()}"
    volume = kinds(
        {
            "Analysed": ORIGINALS,
            "Not analysed": "kind:original AND NOT _exists_:model",
            "Reposts": "kind:repost",
        }
    )
    parts = [
        bars(
            "Posts",
            "Not analysed: in a language that no model covers. Where there is no bar, Listening "
            "tells a quiet hour from a gap.",
            posts.series(_filtered(), volume),
        )
        .span(24)
        .interval("5m"),
        _listening(sources),
        _shares(sources, "technique", TECHNIQUES, _NOT_A_LIE),
        _shares(sources, "theme", THEMES, "A post can have several themes, or none."),
        _shares(sources, "stance", STANCES, "Towards vaccines and public-health measures."),
        *(
            listing(
                f"{heading}s",
                "Among analysed posts, reposts left out.",
                posts.totals(originals, field, 20),
                columns={field: heading, "Count": "Posts"},
            ).span(4)
            for field, heading in (
                ("technique", "Technique"),
                ("target", "Target"),
                ("hashtag", "Hashtag"),
            )
        ),
        _latest(sources, _filtered()),
    ]
    choices = [posts.choice(field).all_value(_ANY).label(field.title()) for field in _FILTERS]
    search = TextBoxVariable("search").label("Search").default_value("")
    return _board(sources, "trends", "Trends", parts).variables([*choices, search])


def _filtered(but: str | None = None) -> str:
    # The clause beside the search, which excludes nothing, keeps an empty search valid.
    chosen = [f"{field}:${field}" for field in _FILTERS if field != but]
    return " AND ".join([*chosen, "(${search:raw} NOT key:none)"])


def _shares(
    sources: Sources, field: str, names: Collection[str], description: str
) -> timeseries.Panel:
    among = f"{ORIGINALS} AND {_filtered(but=field)}"
    panel = lines(
        f"{field.title()}s, as a share of posts",
        f"Of analysed posts, reposts left out, under all the other filters. {description}",
        sources.posts.series(among, commonest(field, 20), zeros=True).hide(True),
        sources.posts.series(among, zeros=True).ref_id("B").hide(True),
        formula("C", "$A / $B"),
        unit="percentunit",
    )
    return panels.in_plain_names(panel, names).interval("1h")


def _listening(sources: Sources) -> timeseries.Panel:
    panel = bars(
        "Listening",
        "The share of each hour in which a source was listening. Below 100%, counts are too low.",
        sources.results.series("type:hour", mean_of="covered").alias("Listening"),
        unit="percentunit",
    )
    return panel.max(1).interval("1h").span(24).height(4)


def _latest(sources: Sources, lucene: str) -> table.Panel:
    return listing(
        "Latest posts",
        _NOT_A_LIE,
        sources.posts.rows(f"erased:false AND {lucene}", 100),
        columns={
            "created_at": "Time",
            "text": "Text",
            "technique": "Techniques",
            "theme": "Themes",
            "stance": "Stance",
            "platform": "Platform",
        },
    ).height(12)


def _alerts(sources: Sources, page: str) -> Dashboard:
    results = sources.results
    columns = {
        "title": "Alert",
        "summary": "What was seen",
        "since": "Since",
        "time": "Until",
        "status": "Status",
        "alert": "Evidence",
    }
    still_open = listing(
        "Open alerts",
        "Not yet over, and not dismissed.",
        results.rows(OPEN_ALERTS),
        columns=columns,
    )
    every = listing(
        "All alerts", "By their last unusual hour.", results.rows("type:alert"), columns=columns
    )
    parts = [
        panels.linked(still_open, "Evidence", f"{page}/alerts/").time_from(ALL_TIME).height(7),
        _monitor(sources),
        bars("Alerts", "By status.", results.series("type:alert", commonest("status", 3)))
        .interval("1h")
        .span(24)
        .height(6),
        panels.linked(every, "Evidence", f"{page}/alerts/").height(12),
    ]
    return _board(sources, "alerts", "Alerts", parts)


def _monitor(sources: Sources) -> table.Panel:
    columns = {"time": "Monitor last ran", "until": "Judged up to", "summary": "Rules"}
    query = sources.results.rows("type:monitor")
    panel = listing(
        "Can an alert be raised?", "No alert is not always good news.", query, columns=columns
    )
    return panel.time_from(ALL_TIME).height(4)


def _narratives(sources: Sources, page: str) -> Dashboard:
    posts, results = sources.posts, sources.results
    # The text is read from the post itself, so that deleting the post takes it off this table.
    largest = listing(
        "Largest narratives",
        f"The {MOST_NARRATIVES} largest of the data's last week, with their counts for that week.",
        results.rows("type:narrative"),
        posts.rows("key:$typical").ref_id("B"),
        columns={
            "narrative": "Narrative",
            "text": "Typical post",
            "status": "Status",
            "posts": "Posts",
            "authors": "Authors",
            "coordinated": "Coordinated",
            "techniques": "Techniques",
            "themes": "Themes",
            "since": "First seen",
        },
        joined_on="narrative",
    )
    largest = panels.linked(largest, "Narrative", f"{page}/narratives/")
    parts = [
        panels.largest_first(largest, "Posts").time_from(ALL_TIME).height(14),
        bars(
            "Posts in the largest narratives",
            "Reposts included.",
            posts.series("narrative:$narrative", commonest("narrative", 8)),
        )
        .interval("1h")
        .span(24),
        _listening(sources),
        _latest(sources, "narrative:$narrative"),
    ]
    variables = [
        results.choice("narrative", "type:narrative").label("Narrative").all_value("*"),
        results.choice("typical", "type:narrative").hide(VariableHide.HIDE_VARIABLE),
    ]
    return _board(sources, "narratives", "Narratives", parts).variables([*variables])


def _survival(sources: Sources, themes: Collection[str]) -> Dashboard:
    study = study_name("${subjects:raw}", "${event:raw}", "${split:raw}")

    def rows(type_: str) -> Dataquery:
        return sources.results.rows(f'type:{type_} AND study:"{study}"')

    parts: list[table.Panel | trend.Panel] = [
        listing(
            "Finding",
            "Over all the posts in the store.",
            rows("study"),
            columns={"title": "Question", "summary": "Finding", "time": "Worked out"},
        ).height(5),
        panels.curves(
            "Share still waiting for the event",
            "Kaplan-Meier estimates, with 95% confidence bands.",
            rows("point"),
        ),
        listing(
            "Groups",
            "High and low are scores for the theme at a subject's start.",
            rows("group"),
            columns={
                "group": "Group",
                "subjects": "Followed",
                "events": "Events",
                "median": "Median hours",
                "at_risk": "At risk",
            },
        ).height(5),
    ]
    variables = [
        _one_of("subjects", "Follow", list(Subjects)),
        _one_of("event", "Until", list(Event)),
        _one_of("split", "Split by theme", ["none", *THEMES, *themes]),
    ]
    made = _board(sources, "survival", "Survival", [one.time_from(ALL_TIME) for one in parts])
    return made.variables([*variables]).timepicker(TimePicker().hidden(True))


def _one_of(name: str, label: str, values: Sequence[str]) -> CustomVariable:
    first = VariableOption(text=values[0], value=values[0])
    return CustomVariable(name).label(label).values(",".join(values)).current(first)


def _health(sources: Sources) -> Dashboard:
    posts, results = sources.posts, sources.results

    def latest(field: str) -> Dataquery:
        return results.series("type:monitor", mean_of=field, interval="1y")

    parts = [
        total("Posts", "Made in this period.", posts.series("*")),
        total(
            "Not analysed", "No model covers their language.", posts.series("NOT _exists_:model")
        ),
        total("Silent sources", "Not heard lately.", latest("silent"), "lastNotNull").time_from(
            ALL_TIME
        ),
        total("Rejected records", "All that are kept.", latest("rejects"), "lastNotNull").time_from(
            ALL_TIME
        ),
        _monitor(sources),
        listing(
            "Live sources",
            "As the monitor last saw them.",
            results.rows("type:source"),
            columns={"source": "Source", "status": "Status", "until": "Last heard"},
        )
        .time_from(ALL_TIME)
        .span(12),
        bars(
            "Posts by platform", "Reposts included.", posts.series("*", commonest("platform", 10))
        ),
        _listening(sources),
    ]
    if sources.has_prometheus:
        parts += [
            lines(title, description, sources.promql(expression, legend), unit=unit)
            for title, description, expression, legend, unit in _METRICS
        ]
    return _board(sources, "health", "Pipeline health", parts).time("now-24h", "now")


def _rate(metric: str, by: str = "") -> str:
    return f"sum by ({by}) (rate(tocsin_{metric}[$__rate_interval]))"


_METRICS = [
    ("Records", "By what became of them.", _rate("records_total", "outcome"), "{{outcome}}", "ops"),
    (
        "Waiting in Kafka",
        "If this keeps growing, add workers.",
        "sum(max by (partition) (tocsin_lag_records))",
        "Records",
        "short",
    ),
    (
        "Latency",
        "From being sent to Kafka to being stored.",
        f"histogram_quantile(0.99, {_rate('latency_seconds_bucket', 'le')})",
        "99th percentile",
        "s",
    ),
    (
        "Batch size",
        "Batches fill up as workers near their limit.",
        f"{_rate('batch_records_sum')} / {_rate('batch_records_count')}",
        "Mean",
        "short",
    ),
    (
        "Time in each stage",
        "The mean for a batch.",
        f"{_rate('stage_seconds_sum', 'stage')} / {_rate('stage_seconds_count', 'stage')}",
        "{{stage}}",
        "s",
    ),
    ("Monitors leading", "This should be 1.", "sum(tocsin_monitor_leading)", "Monitors", "short"),
]


def _board(sources: Sources, name: str, title: str, parts: Sequence[Any]) -> Dashboard:
    return panels.board(f"{sources.name}-{name}", title, sources.name, parts)
