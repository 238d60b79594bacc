"""The monitor's duty that runs the rules, and keeps the stored episodes up to date."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from tocsin.analysis.alerts.delivery import Outbox
from tocsin.analysis.alerts.episodes import Episode, save_episodes, stored_episodes
from tocsin.analysis.alerts.judging import Judge, closed_until
from tocsin.analysis.alerts.rules import Rule
from tocsin.analysis.alerts.status import Status, read_status, save_status
from tocsin.config.alerts import AlertSettings
from tocsin.errors import UnavailableError
from tocsin.records import Coverage
from tocsin.storage.entries import Field
from tocsin.storage.store import Query, Store

log = logging.getLogger(__name__)

REVIEW_EVERY = timedelta(minutes=1)


class _Past(NamedTuple):
    """The hours that have been judged, as they were then."""

    until: datetime
    marks: list[Coverage]
    posts: dict[tuple[str, ...], int]


class Watch:
    """Judges each hour as it closes.

    Baselines are kept in memory alone. They are rebuilt from the store at the start, and whenever
    the past has changed: by a file, a source that caught up, or history scored again.
    """

    def __init__(
        self,
        store: Store,
        settings: AlertSettings,
        rules: Sequence[Rule],
        unreliable: Callable[[], Mapping[str, Collection[str]]],
        outbox: Outbox | None,
    ) -> None:
        self._store, self._settings, self._outbox = store, settings, outbox
        self._new_judge: Callable[[], Judge] = lambda: Judge(store, rules, unreliable())
        self._judge: Judge | None = None
        self._goal: tuple[datetime, list[Coverage]] | None = None
        self._past: _Past | None = None
        self._reviewed_at = datetime.min.replace(tzinfo=UTC)

    def perform(self, now: datetime) -> bool:
        """Judge a stride of hours; once none are left, record what they showed."""
        self._goal = self._goal or self._next_goal(now)
        if self._goal is None:
            return False
        try:
            judge = self._judge = self._judge or self._new_judge()
        except UnavailableError:  # The model is down. That must not stop the silence rule too.
            return False
        until, marks = self._goal
        if not judge.advance(until, marks):
            self._record(judge, until, marks)
            self._past = _Past(until, _before(marks, until), self._posts_before(until))
            self._goal, self._reviewed_at = None, now
        return True

    def _next_goal(self, now: datetime) -> tuple[datetime, list[Coverage]] | None:
        """Return the hour to judge up to, and the coverage to go by, if there is work to do."""
        marks, past = self._store.coverage(None, None), self._past
        until = closed_until(marks, self._settings.grace, now)
        if until is None or past is None:
            return (until, marks) if until else None
        closed = until > past.until
        if not closed and now - self._reviewed_at < REVIEW_EVERY:
            return None
        self._reviewed_at = now
        if _before(marks, past.until) != past.marks or (closed and self._moved(past)):
            self._judge = None
            return max(until, past.until), marks
        return (until, marks) if closed else None

    def _posts_before(self, time: datetime) -> dict[tuple[str, ...], int]:
        by_model, by_theme = (
            self._store.count(Query(until=time), by=[field]) for field in (Field.MODEL, Field.THEME)
        )
        return by_model.totals() | by_theme.totals()

    def _moved(self, past: _Past) -> bool:
        """Say whether the judged hours have changed by more than a trickle of posts."""
        was, now = past.posts, self._posts_before(past.until)
        return any(
            abs(now.get(group, 0) - was.get(group, 0)) > 20 + was.get(group, 0) / 100
            for group in was.keys() | now.keys()
        )

    def _record(self, judge: Judge, until: datetime, marks: Sequence[Coverage]) -> None:
        """Write messages, then episodes, then the status, so that a crash loses none of them."""
        before = read_status(self._store).judged_until
        stored = {one.id: one for one in stored_episodes(self._store) if one.kind != "silence"}
        changed = [
            episode
            for episode in _reconciled(judge.episodes, stored, until)
            if episode != stored.get(episode.id)
        ]
        for episode in changed:
            new = episode.id not in stored
            live = any(m.live and m.start < episode.until and episode.since < m.end for m in marks)
            # Late posts tell nobody: only an episode that reaches into a newly closed hour does.
            timely = before is None or episode.until > before
            due = timely if live else new and self._settings.notify_replays
            if due and self._outbox:
                self._outbox.add(episode.id)
            if due and new:
                log.warning("Alert %s: %s. %s", episode.id, episode.title, episode.summary)
        save_episodes(self._store, changed)
        status = Status(judged_until=max(until, before or until), rules=judge.readiness)
        save_status(self._store, status)
        if self._past is None and any(mark.live for mark in marks):
            for notice in status.notices:
                log.info(notice)


def _before(marks: Sequence[Coverage], time: datetime) -> list[Coverage]:
    return [replace(mark, end=min(mark.end, time)) for mark in marks if mark.start < time]


def _reconciled(
    found: Sequence[Episode], stored: Mapping[str, Episode], until: datetime
) -> list[Episode]:
    """Let an episode that was raised before keep its id, though it now looks a little different.

    One that is no longer found stays on record, since somebody may have acted on it, but closed.
    """
    left = {id_: stored[id_] for id_ in sorted(stored.keys() - {episode.id for episode in found})}
    episodes = []
    for episode in found:
        twins = (one for one in left.values() if _overlap(one, episode))
        if known := stored.get(episode.id) or next(twins, None):
            left.pop(known.id, None)
            episode = replace(episode, id=known.id, opened_at=known.opened_at)
        episodes.append(episode)
    return [*episodes, *(replace(one, closed_at=one.closed_at or until) for one in left.values())]


def _overlap(one: Episode, other: Episode) -> bool:
    return (
        one.rule == other.rule
        and one.since < other.until
        and other.since < one.until
        and not {s.series for s in one.signals}.isdisjoint(s.series for s in other.signals)
    )
