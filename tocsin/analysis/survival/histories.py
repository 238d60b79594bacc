"""Each subject's history: all that any study needs of it."""

from array import array
from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from tocsin.analysis.narratives.stories import FOUNDERS
from tocsin.analysis.survival.design import Subjects
from tocsin.storage.entries import Entry, Field
from tocsin.storage.store import Query, Store


class History(NamedTuple):
    """One narrative or hashtag. Times are seconds since 1970."""

    heard_by: tuple[str, tuple[str, ...]]
    """The platform and terms of its first post, which say whose coverage applies to it."""
    opening: int
    """The number of posts that it takes to start."""
    times: Sequence[int]
    authors: Sequence[int]
    """Of its posts, oldest first. A repost's author is 0."""
    scores: list[dict[str, float]]
    """Of those of its opening posts that were analysed."""

    @property
    def start(self) -> float:
        """When its clock starts. A narrative cannot end before it has the posts to exist."""
        return self.times[self.opening - 1]

    def score(self, name: str) -> float:
        """Return its score for a theme or technique, as it was known at its start."""
        return sum(scores.get(name, 0) for scores in self.scores) / len(self.scores)

    def take_off(self, authors: int) -> float:
        """Return when it reaches so many distinct authors; infinity if it has not."""
        seen = {0}
        for time, author in zip(self.times, self.authors, strict=True):
            seen.add(author)
            if len(seen) > authors:
                return time
        return float("inf")


def histories_of(store: Store, query: Query, subjects: Subjects) -> list[History]:
    """Read the subjects of a query's posts."""
    by, opening = (
        (Field.HASHTAG, 1) if subjects is Subjects.HASHTAGS else (Field.NARRATIVE, FOUNDERS)
    )
    return [
        History(
            heard_by=(first[0].post.platform, first[0].post.terms),
            opening=opening,
            times=array("q", seconds),
            authors=array("q", authors),
            scores=[_scores(entry) for entry in first if entry.labels],
        )
        for _, first, seconds, authors in store.timelines(query, by, opening=opening)
    ]


def expired_until(store: Store) -> datetime | None:
    """Return the time up to which hashtags have expired with their posts' text, if any have."""
    if (extent := store.extent()) is None:
        return None
    seconds = range(int(extent[0].timestamp()) - 1, int(extent[1].timestamp()) + 1)

    def latest(second: int) -> list[Entry]:
        until = datetime.fromtimestamp(second + 1, UTC)
        return store.search(Query(until=until).where(Field.KIND, "original"), limit=1)

    # Only retention erases an original, and it takes every one before some time.
    kept = bisect_left(seconds, True, key=lambda one: any(not e.erased for e in latest(one)))
    last = latest(seconds[kept - 1]) if kept else []
    return last[0].post.created_at if last else None


def _scores(entry: Entry) -> dict[str, float]:
    """Return the model's scores. An analyst's labels and the agency's own themes count as 1."""
    if entry.notes.correction or not entry.analysis:
        return dict.fromkeys((*entry.techniques, *entry.themes), 1.0)
    return entry.analysis.scores | dict.fromkeys(entry.notes.themes or (), 1.0)
