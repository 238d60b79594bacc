"""Bursts in which many accounts post near-identical text. No account is named or kept."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from cachetools import LRUCache

from tocsin.analysis.narratives.members import Member
from tocsin.analysis.narratives.stories import Coordination
from tocsin.config.narratives import NarrativeSettings

SHARED_WORDS = 0.7
"""The share of their words, taken together, that two near-identical texts both have."""

_NARRATIVES, _TEXTS, _COPIES = 2000, 100, 2000
_ALL_COPIES = _TEXTS * _COPIES
_WORD_BITS = 1024


class _Text(NamedTuple):
    words: int
    """A bit for each, which makes comparing two texts quick."""
    copies: deque[tuple[datetime, str]]


class Bursts:
    """Remembers who posted the latest texts of the latest narratives, and when."""

    def __init__(self, settings: NarrativeSettings) -> None:
        self._settings = settings
        self._texts: LRUCache[str, deque[_Text]] = LRUCache(_ALL_COPIES, _copies_in)

    def largest(self, narrative: str, members: Iterable[Member]) -> Coordination | None:
        """Take in a narrative's new members, and return the largest burst among their copies."""
        texts, touched = self._texts.pop(narrative, None) or deque(maxlen=_TEXTS), {}
        for member in members:
            if member.author:
                words = sum({1 << stem % _WORD_BITS for stem in member.stems})
                text = _text_like(texts, words)
                text.copies.append((member.time, member.author))
                touched[text.words] = text.copies
        self._texts[narrative] = texts
        enough = self._settings.coordination_authors
        bursts = (
            _densest(sorted(copies), self._settings.coordination_within)
            for copies in touched.values()
            if len(copies) >= enough
        )
        largest = max(bursts, key=lambda burst: burst.authors, default=None)
        return largest if largest and largest.authors >= enough else None


def _copies_in(texts: deque[_Text]) -> int:
    """Return a narrative's share of memory. Each counts for enough that there are not too many."""
    return max(sum(len(text.copies) for text in texts), _ALL_COPIES // _NARRATIVES)


def _text_like(texts: deque[_Text], words: int) -> _Text:
    for index, text in enumerate(texts):
        if (text.words & words).bit_count() >= SHARED_WORDS * (text.words | words).bit_count():
            del texts[index]
            break
    else:
        text = _Text(words, deque(maxlen=_COPIES))
    texts.appendleft(text)
    return text


def _densest(copies: Sequence[tuple[datetime, str]], within: timedelta) -> Coordination:
    """Return the window with the most distinct authors, given copies in time order."""
    densest = Coordination(0, copies[0][0], copies[0][0])
    authors: Counter[str] = Counter()
    first = 0
    for time, author in copies:
        authors[author] += 1
        while time - copies[first][0] > within:
            leaving = copies[first][1]
            authors[leaving] -= 1
            if not authors[leaving]:
                del authors[leaving]
            first += 1
        if len(authors) > densest.authors:
            densest = Coordination(len(authors), copies[first][0], time)
    return densest
