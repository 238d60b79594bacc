"""The monitor's duty that raises an alert when a live source stops being heard."""

import logging
from datetime import datetime, timedelta

from msgspec.structs import replace

from tocsin.analysis.alerts.delivery import Outbox
from tocsin.analysis.alerts.episodes import (
    Episode,
    Signal,
    episode_id,
    save_episodes,
    stored_episodes,
)
from tocsin.analysis.alerts.rules import Rule
from tocsin.analysis.alerts.status import SourceHealth, source_health
from tocsin.storage.entries import Field
from tocsin.storage.store import Store

log = logging.getLogger(__name__)

RETIRED_AFTER = timedelta(days=7)
"""A source unheard for this long is taken to have been given up."""


class Silence:
    """Runs one silence rule. It goes by coverage, not posts: a quiet topic is not a dead source."""

    def __init__(self, store: Store, rule: Rule, outbox: Outbox | None) -> None:
        self._store, self._rule, self._outbox = store, rule, outbox
        self._open = {
            episode.lead.series: episode
            for episode in stored_episodes(store)
            if episode.rule == rule.name and episode.kind == "silence" and not episode.closed_at
        }
        self._moved: dict[str, tuple[datetime, datetime]] = {}
        """How far each source's coverage has got, and when it was seen to get there.

        So a source has time to connect after a start, and one that is catching up is not silent.
        """

    def perform(self, now: datetime) -> bool:
        """Open and close episodes as sources fall silent and come back."""
        platforms = self._rule.among.having.get(Field.PLATFORM)
        for health in source_health(self._store, now):
            if not platforms or health.platform in platforms:
                self._check(health, now)
        return False

    def _check(self, health: SourceHealth, now: datetime) -> None:
        source, _, heard_at, _ = health
        if source not in self._moved or self._moved[source][0] != heard_at:
            self._moved[source] = heard_at, now
        retired = now - heard_at > RETIRED_AFTER + self._rule.settings.after
        if episode := self._open.get(source):
            if heard_at > episode.since or retired:
                signal = replace(episode.lead, until=now)
                save_episodes(self._store, [replace(episode, closed_at=now, signals=(signal,))])
                del self._open[source]
        elif now - self._moved[source][1] > self._rule.settings.after and not retired:
            name, signal = self._rule.name, Signal(series=source, since=heard_at, until=now)
            episode = Episode(
                id=episode_id(name, signal),
                rule=name,
                kind="silence",
                opened_at=now,
                signals=(signal,),
            )
            if self._outbox:
                self._outbox.add(episode.id)
            save_episodes(self._store, [episode])
            self._open[source] = episode
            log.warning("Alert %s: %s. %s", episode.id, episode.title, episode.summary)
