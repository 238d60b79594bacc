"""Describing narratives from the posts that the store holds now."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np
from numpy.typing import NDArray

from tocsin.analysis import coverage
from tocsin.analysis.narratives.momentum import Status, status_of
from tocsin.analysis.narratives.stories import (
    ACTIVE,
    RETIRED,
    Coordination,
    Story,
    stories_named,
    stories_of,
)
from tocsin.analysis.narratives.wording import label_of, most_typical_first
from tocsin.analysis.periods import floor, period_of, step_for
from tocsin.analysis.targets import TargetTable, targets
from tocsin.storage.entries import Entry, Field
from tocsin.storage.store import Query, Store

NO_TEXT = "(The text of its posts is no longer kept.)"


@dataclass(frozen=True)
class Narrative:
    """One narrative. Its counts are of the posts that match a query; the rest is of all of it."""

    id: str
    label: str
    examples: list[Entry]
    """Posts that differ in wording, the most typical first."""
    first_seen: datetime
    last_seen: datetime
    coordination: Coordination | None
    status: Status
    posts: int
    """Reposts included."""
    reposts: int
    authors: int
    """Distinct authors of originals."""
    techniques: dict[str, float]
    themes: dict[str, float]
    stances: dict[str, float]
    """Shares of its originals, largest first; of its reposts, where no original was collected."""
    starts: list[datetime]
    step: timedelta
    trend: NDArray[np.float64]
    """Posts in each bucket. NaN: nothing was listening."""

    @property
    def typical(self) -> Entry | None:
        """The post that stands for it; None once all its text is gone."""
        return self.examples[0] if self.examples else None


@dataclass(frozen=True)
class NarrativeDetail:
    """A narrative, with whom it attacks and where it runs."""

    narrative: Narrative
    targets: TargetTable
    hashtags: dict[str, int]
    platforms: dict[str, int]
    langs: dict[str, int]


def narratives(
    store: Store,
    query: Query,
    *,
    top: int = 20,
    by_authors: bool = False,
    coordinated: bool = False,
    zone: tzinfo = UTC,
) -> list[Narrative]:
    """Describe the narratives with the most posts, or authors, that match a query."""
    if coordinated:
        stories = stories_of(store, RETIRED) | stories_of(store, ACTIVE)
        asked = query.having.get(Field.NARRATIVE, stories)
        marked = [id_ for id_ in asked if id_ in stories and stories[id_].coordination]
        if not marked:
            return []
        query = query.where(Field.NARRATIVE, *marked)
    if not by_authors:
        return _described(store, query, top, zone)
    widest = store.count(query.originals(), by=[Field.NARRATIVE], authors=True, top=top).groups
    chosen = query.where(Field.NARRATIVE, *(id_ for (id_,) in widest))
    return sorted(_described(store, chosen, top, zone), key=lambda one: -one.authors)


def narrative(
    store: Store, query: Query, id_: str, *, zone: tzinfo = UTC
) -> NarrativeDetail | None:
    """Describe one narrative in full; None if none of its posts match the query."""
    members = query.where(Field.NARRATIVE, id_)
    if not (found := narratives(store, members, top=1, zone=zone)):
        return None
    # Counting reads each field over the whole period, of which a narrative takes up little.
    since, until = found[0].first_seen, found[0].last_seen + timedelta(seconds=1)
    members = members.between(max(since, query.since or since), min(until, query.until or until))
    hashtags, platforms, langs = (
        {name: posts for (name,), posts in store.count(members, by=[by], top=10).totals().items()}
        for by in (Field.HASHTAG, Field.PLATFORM, Field.LANG)
    )
    return NarrativeDetail(found[0], targets(store, members, top=10), hashtags, platforms, langs)


def _described(store: Store, query: Query, top: int, zone: tzinfo) -> list[Narrative]:
    since, until = period_of(query, store)
    step = step_for(since, until)
    # Buckets start on a whole step, unless that would take in posts from before the period.
    period = query.between(query.since or floor(since, step, zone), until)
    counts = store.count(period, by=[Field.NARRATIVE], step=step, top=top)
    stories = stories_named(store, [id_ for (id_,) in counts.groups])
    if not stories:
        return []

    starts = period.bucket_starts(step)
    edges = [*starts, until]
    covered = coverage.covered_periods(coverage.marks_for(store, period))
    listened = coverage.covered_shares(covered, edges) * np.diff([one.timestamp() for one in edges])
    all_posts = store.count(period.without(Field.NARRATIVE), step=step).values[0]
    known = np.where((listened > 0) | (all_posts > 0), 1.0, np.nan)
    members = period.where(Field.NARRATIVE, *stories)
    authors = store.count(members.originals(), by=[Field.NARRATIVE], authors=True).totals()
    kinds = store.count(members, by=[Field.NARRATIVE, Field.KIND]).totals()
    techniques, themes, stances = (
        _shares(store, members, field, kinds)
        for field in (Field.TECHNIQUE, Field.THEME, Field.STANCE)
    )
    examples = _examples(store, stories)
    return [
        Narrative(
            id=id_,
            label=label_of(examples[id_]) if examples[id_] else NO_TEXT,
            examples=examples[id_],
            first_seen=story.first_seen,
            last_seen=story.last_seen,
            coordination=story.coordination,
            status=status_of(
                posts,
                first_seen=story.first_seen,
                starts=starts,
                listened=listened,
                all_posts=all_posts,
            ),
            posts=int(posts.sum()),
            reposts=kinds.get((id_, "repost"), 0),
            authors=authors.get((id_,), 0),
            techniques=techniques[id_],
            themes=themes[id_],
            stances=stances[id_],
            starts=starts,
            step=step,
            trend=posts * known,
        )
        for (id_,), posts in zip(counts.groups, counts.values, strict=True)
        if (story := stories.get(id_))
    ]


def _shares(
    store: Store, members: Query, field: Field, kinds: Mapping[tuple[str, ...], int]
) -> defaultdict[str, dict[str, float]]:
    shares: defaultdict[str, dict[str, float]] = defaultdict(dict)
    counts = store.count(members, by=[Field.NARRATIVE, Field.KIND, field]).totals()
    for (id_, kind, name), posts in counts.items():
        if kind == ("original" if (id_, "original") in kinds else "repost"):
            # Posts may have arrived between the two counts.
            shares[id_][name] = posts / max(kinds.get((id_, kind), 0), posts)
    return shares


def _examples(store: Store, stories: Mapping[str, Story]) -> dict[str, list[Entry]]:
    """Return what is left of each narrative's sample or, failing that, its latest posts."""
    found = store.get([key for story in stories.values() for key in story.sample])
    return {
        id_: most_typical_first(found[key] for key in story.sample if key in found)
        or most_typical_first(store.search(Query().where(Field.NARRATIVE, id_), limit=50))
        for id_, story in stories.items()
    }
