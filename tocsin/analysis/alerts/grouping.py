"""From surges to episodes: one alert for one lot of posts, and none for a few accounts."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from math import sqrt
from typing import NamedTuple

from msgspec.structs import replace

from tocsin.analysis.alerts.episodes import Episode, Signal, episode_id
from tocsin.analysis.alerts.rules import Rule
from tocsin.storage.entries import Entry, Field, facets_of
from tocsin.storage.store import Store

SAMPLE = 2000
"""The most posts that are read to decide about a surge; the latest ones."""


class Change(NamedTuple):
    """A surge, which `key` stands for, as it is now."""

    key: object
    rule: Rule
    signal: Signal
    closed: bool


class Grouper:
    """Keeps the episodes that surges make. It must be told of the hours in order."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.episodes: dict[str, Episode] = {}
        self._open: dict[object, tuple[str, int]] = {}
        """For each open surge that is in an episode: the episode, and which signal it is."""

    def note(self, at: datetime, changes: Sequence[Change]) -> None:
        """Take in an hour's changes, with those that should lead an episode first."""
        new = []
        for change in changes:
            if change.key in self._open:
                self._update(change, at)
            elif not change.closed:
                posts = self._store.search(change.signal.query, limit=SAMPLE)
                if posts and _is_broad(change.rule, change.signal, posts):
                    new.append((change, [facets_of(entry) for entry in posts]))
        # A surge that joins an episode may explain the next, so none starts one while any can join.
        while new:
            joins = (
                (place, episode)
                for place, (change, facets) in enumerate(new)
                for episode in self.episodes.values()
                if _explains(episode, change, facets)
            )
            place, episode = next(joins, None) or (0, _begun_by(new[0][0], at))
            change, _ = new.pop(place)
            self.episodes[episode.id] = episode
            self._open[change.key] = episode.id, len(episode.signals)
            self._update(change, at)

    def _update(self, change: Change, at: datetime) -> None:
        id_, place = self._open.pop(change.key) if change.closed else self._open[change.key]
        signals = self.episodes[id_].signals
        self.episodes[id_] = replace(
            self.episodes[id_],
            signals=(*signals[:place], change.signal, *signals[place + 1 :]),
            closed_at=None if any(id_ == other for other, _ in self._open.values()) else at,
        )


def _begun_by(change: Change, at: datetime) -> Episode:
    rule, id_ = change.rule, episode_id(change.rule.name, change.signal)
    return Episode(id=id_, rule=rule.name, kind=rule.settings.kind, opened_at=at, signals=())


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


def _explains(episode: Episode, change: Change, posts: Sequence[set[tuple[Field, str]]]) -> bool:
    """Say whether a new surge, given as its posts' facets, is made of an episode's posts."""
    _, rule, signal, _ = change
    kinds = episode.kind, rule.settings.kind
    if episode.until <= signal.since or not (
        episode.rule == rule.name or (kinds == ("share", "volume") and not episode.lead.among.words)
    ):
        return False
    hosts = [
        one
        for one in episode.signals
        if one.until > signal.since and bool(one.technique) == bool(episode.lead.technique)
    ]
    # The same surge on another platform is the same alert.
    wanted = [one.query.without(Field.PLATFORM).having for one in hosts]
    shared = sum(
        any(
            all(any((field, value) in facets for value in values) for field, values in one.items())
            for one in wanted
        )
        for facets in posts
    ) / len(posts)
    needed = (1 - signal.expected / signal.observed) / 2
    if kinds == ("share", "share"):
        # A model misses many of a campaign's techniques, so an overlap far beyond chance will do.
        chance = sum(one.expected / one.total for one in hosts)
        needed = min(needed, 0.15 + 3 * chance)
    return shared > 0 and shared >= needed
