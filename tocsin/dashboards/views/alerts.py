"""Alerts, their evidence, and an analyst's verdict."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import fastapi
from msgspec.structs import replace
from pydantic import BaseModel, ConfigDict, Field

from tocsin.analysis.alerts import episodes
from tocsin.analysis.alerts.explanation import course_of, explain
from tocsin.analysis.alerts.status import read_status
from tocsin.dashboards.figures.alerts import course_chart
from tocsin.dashboards.figures.chart import Chart
from tocsin.dashboards.selection import AtDesk, InZone, Selected, address, parameters_of
from tocsin.dashboards.views.posts import ShownPost, shown
from tocsin.dashboards.wording import counted, length
from tocsin.errors import ConfigError
from tocsin.storage.store import Query, Store


@dataclass(frozen=True, kw_only=True)
class Alert:
    """One surge, or one silence."""

    id: str
    title: str
    finding: str
    """Observed against expected, in words."""
    kind: str
    rule: str
    open: bool
    since: datetime
    until: datetime
    raised_at: datetime
    observed: int
    expected: float
    """What usual times would have given; under a threshold rule, the limit."""
    total: int
    """The posts that a share was taken over."""
    status: str
    """new, acknowledged or dismissed."""
    reason: str


@dataclass(frozen=True)
class Alerts:
    """Alerts, newest first, and whether any could have been raised."""

    alerts: list[Alert]
    judged_until: datetime | None
    notices: list[str]
    """Rules that cannot raise an alert yet."""
    new_elsewhere: int
    """Alerts with no verdict that the filters leave out."""


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Why an alert was raised. A silence has no posts to show."""

    alert: Alert
    authors: int | None
    """None where the posts name no accounts."""
    words: list[str]
    hashtags: list[str]
    examples: list[ShownPost]
    filters: dict[str, list[str]]
    """What picks every post behind it."""
    also: dict[str, str]
    """Other series that the same posts lifted, each with the address of its posts."""
    chart: Chart | None


class Verdict(BaseModel):
    """An analyst's verdict. Dismissing needs a reason."""

    model_config = ConfigDict(extra="forbid")

    status: Literal["acknowledged", "dismissed"]
    reason: str = Field("", max_length=episodes.MAX_REASON_LENGTH)


def alerts(selection: Selected) -> Alerts:
    """List the alerts that touch the period, less those that the other filters rule out."""
    store = selection.desk.store
    status = read_status(store)
    # A silence that is going on starts where the data ends.
    until = selection.until if "until" in selection.parameters else None
    listed = [
        _row(alert)
        for alert in episodes.list_alerts(store, selection.since, until)
        if any(_may_overlap(one.query, selection.query) for one in alert.episode.signals)
    ]
    new = sum(alert.verdict is None for alert in episodes.list_alerts(store))
    elsewhere = max(0, new - sum(alert.status == "new" for alert in listed))
    return Alerts(listed, status.judged_until, status.notices, elsewhere)


def evidence(desk: AtDesk, zone: InZone, alert_id: str) -> Evidence:
    """Show observed against expected, what sets the posts apart, and the most typical of them."""
    alert = _find(desk.store, alert_id)
    episode = alert.episode
    found = explain(desk.store, episode)
    return Evidence(
        alert=_row(alert),
        authors=found.authors,
        words=found.words,
        hashtags=found.hashtags,
        examples=[shown(entry) for entry in found.examples],
        filters=parameters_of(found.query) if found.query else {},
        also={
            replace(episode, signals=(signal,)).title: address(
                "/posts", parameters_of(signal.query)
            )
            for signal in episode.signals[1:]
        },
        chart=course_chart(episode, course_of(desk.store, episode), zone) if found.query else None,
    )


def judge(desk: AtDesk, alert_id: str, verdict: Verdict) -> Alert:
    """Acknowledge an alert, or dismiss it with a reason."""
    _find(desk.store, alert_id)
    if verdict.status == "dismissed":
        episodes.dismiss(desk.store, alert_id, verdict.reason)
    else:
        episodes.acknowledge(desk.store, alert_id)
    return _row(_find(desk.store, alert_id))


def _find(store: Store, alert_id: str) -> episodes.Alert:
    try:
        return episodes.find_alert(store, alert_id)
    except ConfigError as error:
        raise fastapi.HTTPException(404, "There is no such alert in this store.") from error


def _may_overlap(one: Query, other: Query) -> bool:
    shared = one.having.keys() & other.having.keys()
    return all(set(one.having[field]) & set(other.having[field]) for field in shared)


def _row(alert: episodes.Alert) -> Alert:
    episode, lead = alert.episode, alert.episode.lead
    return Alert(
        id=episode.id,
        title=episode.title,
        finding=_finding(episode),
        kind=episode.kind,
        rule=episode.rule,
        open=episode.closed_at is None,
        since=lead.since,
        until=lead.until,
        raised_at=episode.opened_at,
        observed=lead.observed,
        expected=lead.expected,
        total=lead.total,
        status=alert.status,
        reason=alert.verdict.reason if alert.verdict else "",
    )


def _finding(episode: episodes.Episode) -> str:
    lead = episode.lead
    if episode.kind == "silence":
        return f"Nothing heard for {length(lead.until - lead.since)}"
    if episode.kind == "threshold":
        return counted(lead.observed, "post")
    expected = f"{lead.expected:,.0f}" if lead.expected >= 1 else "under 1"
    return f"{counted(lead.observed, 'post')} against {expected} expected"
