"""Each subject's history: all that any study needs of it, gathered in one pass over the posts."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from tocsin.analysis.narratives.stories import FOUNDERS
from tocsin.analysis.survival.design import MOST_AUTHORS, Subjects
from tocsin.storage.entries import Entry


@dataclass(slots=True)
class History:
    """One narrative or hashtag. Times are seconds since 1970."""

    heard_by: tuple[str, tuple[str, ...]]
    """The platform and terms of its first post, which say whose coverage applies to it."""
    opening: int
    """The number of posts that it takes to start."""
    times: "array[float]" = field(default_factory=lambda: array("d"))
    """Of its posts, reposts included."""
    arrivals: dict[int, float] = field(default_factory=dict)
    """When each author first wrote an original."""
    scores: list[dict[str, float]] = field(default_factory=list)
    """Of those of its opening posts that were analysed."""

    @property
    def start(self) -> float:
        """When its clock starts. A narrative cannot end before it has the posts to exist."""
        return self.times[self.opening - 1]

    def score(self, name: str) -> float:
        """Return its score for a theme or technique, as it was known at its start."""
        return sum(scores.get(name, 0) for scores in self.scores) / len(self.scores)


def histories_of(
    entries: Iterable[Entry], subjects: Subjects
) -> tuple[list[History], datetime | None]:
    """Gather the subjects of some posts, which must come oldest first.

    Also return the time up to which hashtags have expired with their posts' text, if any have.
    """
    by_hashtag = subjects is Subjects.HASHTAGS
    opening = 1 if by_hashtag else FOUNDERS
    histories: dict[str, History] = {}
    expired = None
    for entry in entries:
        post, narrative = entry.post, entry.notes.narrative
        if by_hashtag and entry.erased and not post.is_repost:
            expired = post.created_at
        for name in post.hashtags if by_hashtag else (narrative,) if narrative else ():
            if (history := histories.get(name)) is None:
                history = histories[name] = History((post.platform, post.terms), opening)
            # A store orders posts only to the second.
            time = post.created_at.timestamp() // 1
            history.times.append(time)
            if len(history.times) <= opening and entry.labels:
                history.scores.append(_scores(entry))
            if not post.is_repost and len(history.arrivals) < MOST_AUTHORS:
                history.arrivals.setdefault(hash(post.author or post.key), time)
    return [history for history in histories.values() if len(history.times) >= opening], expired


def _scores(entry: Entry) -> dict[str, float]:
    """Return the model's scores. An analyst's labels and the agency's own themes count as 1."""
    if entry.notes.correction or not entry.analysis:
        return dict.fromkeys((*entry.techniques, *entry.themes), 1.0)
    return entry.analysis.scores | dict.fromkeys(entry.notes.themes or (), 1.0)
