"""From surges to episodes: one alert for one lot of posts, and none for a few accounts."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from math import sqrt

from msgspec.structs import replace

from tocsin.analysis.alerts.episodes import Episode, Signal, episode_id
from tocsin.analysis.alerts.rules import Rule
from tocsin.storage.entries import Entry, Field, facets_of
from tocsin.storage.store import Store

SAMPLE = 2000
"""The most posts that are read to decide about a surge; the latest ones."""


class Grouper:
    """Keeps the episodes that surges make. It must be told of them in time order."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.episodes: dict[str, Episode] = {}
        self._open: dict[object, tuple[str, int]] = {}
        """For each open surge that is in an episode: the episode, and which signal it is."""

    def note(self, key: object, rule: Rule, signal: Signal, at: datetime, *, closed: bool) -> None:
        """Take in the surge that `key` stands for, as it is now."""
        if key not in self._open and (closed or not self._admit(key, rule, signal, at)):
            return
        id_, place = self._open.pop(key) if closed else self._open[key]
        signals = self.episodes[id_].signals
        self.episodes[id_] = replace(
            self.episodes[id_],
            signals=(*signals[:place], signal, *signals[place + 1 :]),
            closed_at=None if any(id_ == other for other, _ in self._open.values()) else at,
        )

    def _admit(self, key: object, rule: Rule, signal: Signal, at: datetime) -> bool:
        """Give a surge its place in an episode, unless so far it is a few accounts' doing."""
        posts = self._store.search(signal.query, limit=SAMPLE)
        if not posts or not _is_broad(rule, signal, posts):
            return False
        hosts = (one for one in self.episodes.values() if _explains(one, rule, signal, posts))
        episode = next(hosts, None) or Episode(
            id=episode_id(rule.name, signal),
            rule=rule.name,
            kind=rule.settings.kind,
            opened_at=at,
            signals=(),
        )
        self.episodes[episode.id] = episode
        self._open[key] = episode.id, len(episode.signals)
        return True


def _is_broad(rule: Rule, signal: Signal, posts: Sequence[Entry]) -> bool:
    """Say whether a surge stands when its busiest accounts count for one post each."""
    fewest = min(rule.settings.authors, rule.tuning.posts)
    authors = Counter(entry.post.author or entry.post.key for entry in posts)
    repeats = sum(count - 1 for _, count in authors.most_common(fewest - 1))
    repeated = signal.observed * repeats / len(posts)
    rest, usual = signal.observed - repeated, signal.expected
    if rule.settings.kind == "share":
        usual *= 1 - repeated / signal.total
    plain = rule.tuning.ratio * usual + 3 * sqrt(usual)
    if rule.settings.kind == "threshold":
        usual, plain = 0, signal.expected
    # Either the repeats are a small part of the excess, or what is left is plainly a surge.
    return len(authors) >= fewest and (repeated <= (signal.observed - usual) / 4 or rest >= plain)


def _explains(episode: Episode, rule: Rule, signal: Signal, posts: Sequence[Entry]) -> bool:
    """Say whether an episode's posts make up at least half of a new surge's excess."""
    kinds = episode.kind, rule.settings.kind
    if episode.until <= signal.since or not (
        episode.rule == rule.name or (kinds == ("share", "volume") and not episode.lead.among.words)
    ):
        return False
    # The same surge on another platform is the same alert.
    wanted = [
        one.query.without(Field.PLATFORM).having
        for one in episode.signals
        if one.until > signal.since and bool(one.technique) == bool(episode.lead.technique)
    ]
    shared = sum(
        any(
            all(any((field, value) in facets for value in values) for field, values in one.items())
            for one in wanted
        )
        for facets in (facets_of(entry) for entry in posts)
    )
    return shared / len(posts) * signal.observed >= (signal.observed - signal.expected) / 2
