"""How far a post shares rare words with a group.

Embeddings alone put two vague posts on one topic as close as two wordings of one claim. The second
pair is the one that shares names, numbers and uncommon words.
"""

import math
from collections import defaultdict

from tocsin.analysis.narratives.members import STEMS, Member

MOST_CREDIT = 0.2
"""What shared words can add to a post's closeness in meaning."""

_FULL_OVERLAP = 0.4
_UNSEEN_TEXTS = 50
"""Texts supposed to have come before, so that the first few do not make their own words common."""

Weights = dict[int, float]


class Rarity:
    """Counts the texts that each word has been seen in."""

    def __init__(self) -> None:
        self._texts = _UNSEEN_TEXTS
        self._seen = [0] * STEMS

    def weigh(self, member: Member) -> Weights:
        """Count a text, and return its words as a unit vector in which the rare ones weigh most."""
        self._texts += 1
        weights = {}
        for stem in member.stems:
            self._seen[stem] += 1
            weights[stem] = math.log(self._texts / self._seen[stem])
        length = math.hypot(*weights.values())
        return {stem: weight / length for stem, weight in weights.items()}


class Vocabulary:
    """The words of a group's exemplars. It is held only in memory."""

    __slots__ = ("_langs", "_weights")

    def __init__(self) -> None:
        self._langs: list[str | None] = []
        self._weights: defaultdict[int, float] = defaultdict(float)

    def add(self, lang: str | None, weights: Weights) -> None:
        """Take in an exemplar."""
        self._langs.append(lang)
        for stem, weight in weights.items():
            self._weights[stem] += weight

    def credit(self, lang: str | None, weights: Weights) -> float:
        """Return what a text's words add to its closeness; half, if it is in another language."""
        if lang not in self._langs:
            return MOST_CREDIT / 2
        shared = sum(
            weights[stem] * self._weights[stem] for stem in weights.keys() & self._weights.keys()
        )
        return MOST_CREDIT * min(shared / self._langs.count(lang) / _FULL_OVERLAP, 1)
