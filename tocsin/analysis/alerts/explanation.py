"""Why an episode was raised. It is read from the posts each time, so a forgotten one is gone."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import chain
from math import fsum, log

import numpy as np

from tocsin.analysis import coverage
from tocsin.analysis.alerts.episodes import Episode
from tocsin.analysis.alerts.series import HOUR
from tocsin.analysis.periods import span_of
from tocsin.analysis.trends import Values
from tocsin.storage.entries import Entry
from tocsin.storage.store import Query, Store
from tocsin.words import words_of

SAMPLE = 1000
BEFORE, AFTER = timedelta(hours=48), timedelta(hours=12)
SHOWN = 8
EXAMPLES = 5
NAMELESS = "These posts name no accounts, so they could all be from one."


@dataclass(frozen=True)
class Explanation:
    """The evidence for an episode's leading series. A silence has none."""

    query: Query | None = None
    """Every post that was observed."""
    examples: list[Entry] = field(default_factory=list)
    """The most typical of them, no two alike or by one author."""
    words: list[str] = field(default_factory=list)
    hashtags: list[str] = field(default_factory=list)
    """What sets them apart from the slice's earlier posts, most distinctive first."""
    authors: int | None = 0
    """None where most of the posts name none. Then the rule could not check that they are many."""


@dataclass(frozen=True)
class Course:
    """Posts an hour, from two days before an episode. NaN marks an hour that was not covered."""

    starts: list[datetime]
    observed: Values
    expected: Values
    """At the share, or the mean rate, that was expected over the episode."""


def explain(store: Store, episode: Episode) -> Explanation:
    """Gather the evidence for an episode."""
    if episode.kind == "silence":
        return Explanation()
    lead = episode.lead
    during = _with_text(store, lead.query)
    before = _with_text(store, lead.among.between(None, lead.since))
    wordings = [_words(entry) for entry in during]
    words = _distinctive(wordings, [_words(entry) for entry in before])
    hashtags = _distinctive(*([one.post.hashtags for one in some] for some in (during, before)))
    nameless = 2 * sum(not entry.post.author for entry in during) > len(during)
    return Explanation(
        query=lead.query,
        examples=_typical(zip(during, wordings, strict=True), words),
        words=[word for word in words if word not in hashtags][:SHOWN],
        hashtags=list(hashtags)[:SHOWN],
        authors=None if nameless else int(store.count(lead.query, authors=True).values.sum()),
    )


def course_of(store: Store, episode: Episode) -> Course:
    """Return observed against expected, hour by hour, for any episode but a silence."""
    lead = episode.lead
    _, last = span_of(store) or (None, lead.until)
    period = lead.since - BEFORE, max(lead.until, min(lead.until + AFTER, last))
    among = lead.among.between(*period)
    starts = among.bucket_starts(HOUR)
    heard = coverage.covered_periods(coverage.marks_for(store, among))
    covered = coverage.covered_shares(heard, [*starts, starts[-1] + HOUR])
    totals = store.count(among, step=HOUR).values[0]
    known = np.where((covered > 0) | (totals > 0), 1.0, np.nan)
    if episode.kind == "share":
        expected = totals * lead.expected / lead.total
    else:
        expected = covered * lead.expected / ((lead.until - lead.since) / HOUR)
    observed = store.count(lead.query.between(*period), step=HOUR).values[0]
    return Course(starts, observed * known, expected * known)


def _with_text(store: Store, query: Query) -> list[Entry]:
    return [entry for entry in store.search(query, limit=SAMPLE) if not entry.erased]


def _words(entry: Entry) -> set[str]:
    """Return a post's words, less the accounts that it mentions: people are not the subject."""
    text = " ".join(piece for piece in entry.post.text.split() if "@" not in piece)
    return {word for word in words_of(text) if len(word) > 2 and not word.isdigit()}


def _distinctive(
    during: Sequence[Iterable[str]], before: Sequence[Iterable[str]]
) -> dict[str, float]:
    """Weigh what is at least three times as common as before by its part in the divergence."""
    now, then = Counter(chain(*during)), Counter(chain(*before))
    weights = {
        item: posts * log(lift)
        for item, posts in now.items()
        if posts >= 3 and (lift := posts / len(during) * (len(before) + 1) / (then[item] + 1)) >= 3
    }
    return dict(sorted(weights.items(), key=lambda pair: (-pair[1], pair[0])))


def _typical(posts: Iterable[tuple[Entry, set[str]]], weights: dict[str, float]) -> list[Entry]:
    """Choose the posts that are densest in distinctive words, passing over near copies."""

    def density(pair: tuple[Entry, set[str]]) -> tuple[float, str]:
        entry, words = pair
        weight = fsum(weights[word] for word in words & weights.keys())
        return -weight / (len(words) + 5), entry.post.key

    chosen: list[tuple[Entry, set[str]]] = []
    for entry, words in sorted(posts, key=density):
        if len(chosen) < EXAMPLES and not any(
            2 * len(words & seen) >= len(words | seen)
            or (entry.post.author and entry.post.author == other.post.author)
            for other, seen in chosen
        ):
            chosen.append((entry, words))
    return [entry for entry, _ in chosen]
