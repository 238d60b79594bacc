"""`tocsin alerts`, and the duties that the rules give the monitor."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tocsin.cli.options import AsJson, existing_parts_from, takes
from tocsin.cli.output import plain, print_json_lines, print_rows, progress_bars, say
from tocsin.cli.wiring import Parts
from tocsin.errors import ConfigError, UnavailableError

if TYPE_CHECKING:
    from tocsin.analysis.alerts.episodes import Alert, Episode
    from tocsin.analysis.monitor import Duty
    from tocsin.ingest.files.layout import Layout

app = typer.Typer()
alerts = typer.Typer(no_args_is_help=True, help="List, explain, judge and backtest alerts.")
app.add_typer(alerts, name="alerts")

Id = Annotated[str, Argument(metavar="ID", help="As tocsin alerts list shows it.")]
Since = Annotated[str | None, Option(help="From this ISO time, or the data's last 12h, 7d…")]
Until = Annotated[str | None, Option(help="Before this time.")]

_COLUMNS = ["id", "opened_at", "closed_at", "rule", "series", "observed", "expected", "status"]


def duties(parts: Parts, *, notify: bool) -> "list[Duty]":
    """Return the rules and their delivery. Without `notify`, episodes are only recorded."""
    from tocsin.analysis.alerts.delivery import Outbox, channels_of
    from tocsin.analysis.alerts.messages import message_for
    from tocsin.analysis.alerts.rules import rules_of
    from tocsin.analysis.alerts.silence import Silence
    from tocsin.analysis.alerts.watching import Watch

    store, settings = parts.store, parts.settings.alerts
    rules, outbox = rules_of(settings, parts.settings.themes), None
    if notify and (channels := channels_of(settings)):
        address = parts.settings.web.address
        write = partial(message_for, store, address=address, examples=settings.examples)
        outbox = Outbox(store, channels, write)
    # Only a process that sources are meant to be running beside can say that they are silent.
    silences = [rule for rule in rules if rule.settings.kind == "silence" and notify]
    return [
        Watch(store, settings, rules, lambda: parts.analyser.unreliable(), outbox),
        *(Silence(store, rule, outbox) for rule in silences),
        *([outbox] if outbox else []),
    ]


def check(parts: Parts) -> None:
    """Refuse a wrong rule or URL now, rather than when the monitor first needs it."""
    from tocsin.analysis.alerts.delivery import channels_of
    from tocsin.analysis.alerts.rules import rules_of

    rules_of(parts.settings.alerts, parts.settings.themes)
    channels_of(parts.settings.alerts)


def notifying_replays(parts: Parts) -> Parts:
    """Return the parts for a replay whose alerts are to be sent."""
    _need_channels(parts)
    return parts.with_flags(
        alerts=parts.settings.alerts.model_copy(update={"notify_replays": True})
    )


def outcome(parts: Parts) -> list[str]:
    """Return a few sentences on the alerts in the store, and on rules that cannot raise one yet."""
    from tocsin.analysis.alerts.episodes import list_alerts
    from tocsin.analysis.alerts.status import read_status

    new = sum(alert.verdict is None for alert in list_alerts(parts.store))
    raised = [f"{new:,} new alert{'s' * (new > 1)}: see tocsin alerts list."] if new else []
    return [*raised, *read_status(parts.store).notices]


@alerts.command("list")
@takes(parts=existing_parts_from)
def list_(
    parts: Parts,
    since: Since = None,
    until: Until = None,
    new: Annotated[bool, Option("--new", help="Only those that have no verdict.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the alerts that have been raised, newest first."""
    from tocsin.analysis.alerts.episodes import list_alerts
    from tocsin.analysis.alerts.status import read_status
    from tocsin.analysis.filters import query_of

    period = query_of(parts.store, {}, since=since, until=until)
    found = list_alerts(parts.store, period.since, period.until)
    rows = [_judged_row(alert) for alert in found if not (new and alert.verdict)]
    print_rows(rows, as_json=as_json, columns=_COLUMNS, empty="There are no alerts.")
    for notice in read_status(parts.store).notices:
        say(notice)


@alerts.command()
@takes(parts=existing_parts_from)
def show(id_: Id, parts: Parts, as_json: AsJson = False) -> None:
    """Explain an alert: observed against expected, distinctive words, and example posts."""
    from tocsin.analysis.alerts.episodes import find_alert
    from tocsin.analysis.alerts.explanation import NAMELESS, explain

    alert = find_alert(parts.store, id_)
    episode, evidence = alert.episode, explain(parts.store, alert.episode)
    facts = {"authors": evidence.authors, "words": evidence.words, "hashtags": evidence.hashtags}
    examples = {entry.post.key: entry.post.text for entry in evidence.examples}
    if as_json:
        quoted = [{"key": key, "text": text} for key, text in examples.items()]
        print_json_lines([_judged_row(alert) | facts | {"examples": quoted}])
        return
    lines = {
        episode.title: episode.summary,
        "Status": f"{alert.status}. {alert.verdict.reason if alert.verdict else ''}".strip(),
        "Accounts": NAMELESS
        if evidence.authors is None
        else evidence.authors and f"{evidence.authors:,}",
        "Words": ", ".join(evidence.words),
        "Hashtags": ", ".join(evidence.hashtags),
        "Also in": "; ".join(signal.series for signal in episode.signals[1:]),
    }
    for name, text in (lines | examples).items():
        if text:
            print(plain(f"{name}: {text}"))


@alerts.command()
@takes(parts=existing_parts_from)
def ack(id_: Id, parts: Parts) -> None:
    """Acknowledge an alert: someone has seen it, and takes it to be real."""
    from tocsin.analysis.alerts.episodes import acknowledge

    acknowledge(parts.store, id_)
    say(f"Acknowledged {id_}.")


@alerts.command()
@takes(parts=existing_parts_from)
def dismiss(
    id_: Id, parts: Parts, reason: Annotated[str, Option(help="Why it needs no action.")]
) -> None:
    """Dismiss an alert, with a reason."""
    from tocsin.analysis.alerts import episodes

    episodes.dismiss(parts.store, id_, reason)
    say(f"Dismissed {id_}.")


@alerts.command("test")
@takes(parts=existing_parts_from)
def test_channels(parts: Parts) -> None:
    """Send a test message to every channel."""
    from tocsin.analysis.alerts.delivery import channels_of
    from tocsin.analysis.alerts.messages import Message

    _need_channels(parts)
    message = Message("Tocsin: a test", "Alerts will arrive here.")
    channels = channels_of(parts.settings.alerts)
    if failed := [channel.name for channel in channels if not channel.send(message)]:
        raise UnavailableError(f"The test did not reach {' or '.join(failed)}: check the URL.")
    say(f"The test reached {' and '.join(channel.name for channel in channels)}.")


def _of_counts(help_: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = Option(help=help_, rich_help_panel="Counts")
    return option


@alerts.command()
@takes(parts=existing_parts_from)
def backtest(
    parts: Parts,
    false_alarms: Annotated[
        float | None, Option(help="A month: for each rule, or with --counts for each series.")
    ] = None,
    rule: Annotated[list[str] | None, Option(help="Run only this rule; repeat for more.")] = None,
    counts: Annotated[
        Path | None, _of_counts("Judge this hourly table of series,time,total,count instead.")
    ] = None,
    date_format: Annotated[
        str | None, _of_counts("dmy or mdy, if the dates could be either.")
    ] = None,
    timezone: Annotated[str | None, _of_counts("Of times that have none; UTC by default.")] = None,
    encoding: Annotated[str | None, _of_counts("If not UTF-8 or UTF-16: cp1252…")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what the rules would have raised on the stored history. Nothing is stored or sent."""
    from tocsin.config.alerts import FEWEST_FALSE_ALARMS, MOST_FALSE_ALARMS

    if false_alarms is not None and not FEWEST_FALSE_ALARMS <= false_alarms <= MOST_FALSE_ALARMS:
        raise ConfigError(f"--false-alarms takes {FEWEST_FALSE_ALARMS} to {MOST_FALSE_ALARMS:g}.")
    if counts and rule:
        raise ConfigError("--rule is for the store's history: leave it out with --counts.")
    if counts:
        from tocsin.cli.file_flags import dated_layout_from, layout_from

        layout = layout_from(encoding=encoding)
        layout = dated_layout_from(layout, date_format=date_format, timezone=timezone)
        episodes = _on_counts(counts, layout, false_alarms or parts.settings.alerts.false_alarms)
    else:
        episodes = _on_store(parts, rule or (), false_alarms)
    rows = [_row(episode) for episode in episodes]
    print_rows(rows, as_json=as_json, columns=_COLUMNS[1:-1], empty="No alert would be raised.")


def _on_counts(path: Path, layout: "Layout", false_alarms: float) -> "list[Episode]":
    import numpy as np

    from tocsin.analysis.alerts.backtest import episodes_in_counts
    from tocsin.analysis.alerts.detector import SHARE
    from tocsin.cli.counts import read_counts

    names, starts, total, count = read_counts(path, layout)
    if short := np.count_nonzero(np.isfinite(total).sum(0) <= SHARE.warm_up):
        say(f"{short:,} series could not be judged: each needs over {SHARE.warm_up} hours.")
    return episodes_in_counts(names, starts, total, count, false_alarms)


def _on_store(parts: Parts, names: Sequence[str], false_alarms: float | None) -> "list[Episode]":
    from dataclasses import replace

    from tocsin.analysis.alerts.judging import Judge, closed_until
    from tocsin.analysis.alerts.rules import rules_of

    rules = {rule.name: rule for rule in rules_of(parts.settings.alerts, parts.settings.themes)}
    if unknown := set(names) - rules.keys():
        raise ConfigError(f"No rule {min(unknown)!r} is on: give one of {', '.join(rules)}.")
    chosen = [
        replace(rule, false_alarms=false_alarms or rule.false_alarms)
        for rule in rules.values()
        if not names or rule.name in names
    ]
    judge = Judge(parts.store, chosen, parts.analyser.unreliable())
    marks = parts.store.coverage(None, None)
    until = closed_until(marks, parts.settings.alerts.grace, datetime.now(UTC))
    with progress_bars() as bars:
        bar = bars.add_task("Running the rules", total=1)
        while until and judge.advance(until, marks):
            left = until - (judge.judged_until or until)
            bars.update(bar, completed=1 - left / (until - marks[0].start))
    for notice in filter(None, (rule.notice for rule in judge.readiness)):
        say(notice)
    return judge.episodes


def _need_channels(parts: Parts) -> None:
    if not parts.settings.alerts.notify:
        raise ConfigError("There is nowhere to send alerts: set TOCSIN_ALERTS__NOTIFY to a URL.")


def _row(episode: "Episode") -> dict[str, object]:
    lead = episode.lead
    return {
        "id": episode.id,
        "rule": episode.rule,
        "kind": episode.kind,
        "series": lead.series,
        "technique": lead.technique,
        "opened_at": episode.opened_at,
        "closed_at": episode.closed_at,
        "since": lead.since,
        "until": lead.until,
        "observed": lead.observed,
        "expected": lead.expected,
        "total": lead.total,
        "summary": episode.summary,
        "also": [signal.series for signal in episode.signals[1:]],
    }


def _judged_row(alert: "Alert") -> dict[str, object]:
    reason = alert.verdict.reason if alert.verdict else ""
    return _row(alert.episode) | {
        "title": alert.episode.title,
        "status": alert.status,
        "reason": reason,
    }
