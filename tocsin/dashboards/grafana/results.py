"""What Grafana cannot work out from the posts, as flat rows. No row holds any of a post's text."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from itertools import product

import numpy as np

from tocsin.analysis.alerts.episodes import list_alerts
from tocsin.analysis.alerts.status import read_status, source_health
from tocsin.analysis.coverage import covered_periods, covered_shares
from tocsin.analysis.narratives import narratives
from tocsin.analysis.periods import floor, span_of
from tocsin.analysis.survival import Curve, Design, Event, Studies, Subjects, Survival
from tocsin.storage.elasticsearch.connection import Json
from tocsin.storage.elasticsearch.index import DATE, KEYWORD
from tocsin.storage.store import Query, Store
from tocsin.taxonomy import THEMES, title_of

NARRATIVE_PERIOD = timedelta(days=7)
MOST_NARRATIVES = 50
COVERAGE_PERIOD = timedelta(days=90)
MOST_POINTS = 100
GROUPS = ("all", "high", "low")

_HOUR = timedelta(hours=1)
_FLAG = {"type": "boolean"}
_NUMBER = {"type": "double"}

FIELDS: Json = {
    **dict.fromkeys(["id", "type", "title", "summary", "status", "alert", "source"], KEYWORD),
    **dict.fromkeys(["narrative", "typical", "techniques", "themes"], KEYWORD),
    **dict.fromkeys(["study", "group", "at_risk"], KEYWORD),
    **dict.fromkeys(["time", "since", "until"], DATE),
    **dict.fromkeys(["open", "coordinated"], _FLAG),
    **dict.fromkeys(["posts", "authors", "rejects", "silent", "covered"], _NUMBER),
    **dict.fromkeys(["subjects", "events", "median", "hours"], _NUMBER),
    **{f"{group}{end}": _NUMBER for group in GROUPS for end in ("", "_lower", "_upper")},
}
"""Every row has an `id`, a `type` and the `time` that Grafana's time picker looks at."""

Rows = Iterator[Json]


def alerts(store: Store, _: datetime) -> Rows:
    """Yield each episode, at the time of its latest unusual hour."""
    for alert in list_alerts(store):
        episode = alert.episode
        yield {
            "id": f"alert/{episode.id}",
            "type": "alert",
            "time": episode.until,
            "alert": episode.id,
            "since": episode.since,
            "title": episode.title,
            "summary": episode.summary,
            "status": alert.status,
            "open": episode.closed_at is None and alert.status != "dismissed",
        }


def health(store: Store, now: datetime) -> Rows:
    """Yield the monitor's heartbeat, and each live source's state."""
    status, sources = read_status(store), source_health(store, now)
    yield {
        "id": "monitor",
        "type": "monitor",
        "time": now,
        "until": status.judged_until,
        "summary": " ".join(status.notices) or "Every rule can raise an alert.",
        "silent": sum(source.silent for source in sources),
        "rejects": store.rejects(limit=0)[1],
    }
    for source in sources:
        yield {
            "id": f"source/{source.source}",
            "type": "source",
            "time": now,
            "source": source.source,
            "until": source.heard_at,
            "status": "silent" if source.silent else "listening",
        }


def coverage(store: Store, now: datetime) -> Rows:
    """Yield the share of each hour in which any source was listening."""
    marks = store.coverage(None, None)
    if not (periods := covered_periods(marks)):
        return
    end = periods[-1][1]
    if any(mark.live for mark in marks):  # Then each whole hour since is a gap.
        end = max(end, floor(now, _HOUR))
    start = floor(max(periods[0][0], end - COVERAGE_PERIOD), _HOUR)
    hours = Query(since=start, until=end).bucket_starts(_HOUR)
    for hour, share in zip(hours, covered_shares(periods, [*hours, end]).tolist(), strict=True):
        yield {"id": f"hour/{hour}", "type": "hour", "time": hour, "covered": round(share, 3)}


def top_narratives(store: Store, _: datetime) -> Rows:
    """Yield the largest narratives of the data's last week, each with its typical post's key."""
    if (span := span_of(store)) is None:
        return
    query = Query(since=max(span[0], span[1] - NARRATIVE_PERIOD), until=span[1])
    for one in narratives(store, query, top=MOST_NARRATIVES):
        yield {
            "id": f"narrative/{one.id}",
            "type": "narrative",
            "time": one.last_seen,
            "narrative": one.id,
            "typical": one.typical and one.typical.post.key,
            "since": one.first_seen,
            "status": one.status,
            "coordinated": one.coordination is not None,
            "posts": one.posts,
            "authors": one.authors,
            "techniques": _leading(one.techniques),
            "themes": _leading(one.themes),
        }


def studies(store: Store, now: datetime, themes: Collection[str] = ()) -> Rows:
    """Yield each usual survival study, whole and split by each theme, the agency's own too."""
    runner = Studies(store)
    for subjects, event, split in product(Subjects, Event, (None, *THEMES, *themes)):
        result = runner.run(Query(), Design(subjects=subjects, event=event, split=split))
        name = study_name(subjects, event, split or "none")
        for number, row in enumerate(_study(result)):
            yield {"id": f"study/{name}/{number}", "time": now, "study": name, **row}


def study_name(subjects: str, event: str, split: str) -> str:
    """Return the name by which a dashboard picks a study."""
    return f"{subjects} {event} {split}"


def _leading(shares: dict[str, float]) -> str:
    return ", ".join(f"{title_of(name)} {share:.0%}" for name, share in list(shares.items())[:3])


def _study(result: Survival) -> Rows:
    yield {"type": "study", "title": result.question, "summary": result.finding}
    for curve in result.curves:
        yield {
            "type": "group",
            "group": curve.group,
            "subjects": curve.subjects,
            "events": curve.events,
            "median": curve.median,
            "at_risk": ", ".join(f"{left:,} at {hour:.4g} h" for hour, left in curve.at_risk),
        }
    # Grafana draws curves over a number from one table, so they must share their hours.
    hours = sorted({hour for curve in result.curves for hour in curve.hours})
    if len(hours) > MOST_POINTS:
        picks = np.linspace(0, len(hours) - 1, MOST_POINTS).round().astype(int)
        hours = sorted(
            {*(hours[pick] for pick in picks), *(one.hours[-1] for one in result.curves)}
        )
    for hour in hours:
        values = {name: value for curve in result.curves for name, value in _at(curve, hour)}
        yield {"type": "point", "hours": hour, **values}


def _at(curve: Curve, hour: float) -> Iterator[tuple[str, float]]:
    """Yield a curve's values at an hour; none once nobody in its group is followed."""
    if hour <= curve.hours[-1]:
        step = int(np.searchsorted(curve.hours, hour, "right")) - 1
        yield curve.group, curve.surviving[step]
        yield f"{curve.group}_lower", curve.lower[step]
        yield f"{curve.group}_upper", curve.upper[step]
