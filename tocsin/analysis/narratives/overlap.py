"""How far a post shares rare words with a group.

Embeddings alone put two vague posts on one topic as close as two wordings of one claim. The second
pair is the one that shares names, numbers and uncommon words.
"""

import math
from itertools import repeat
from operator import mul, truediv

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
        texts, seen, stems = self._texts, self._seen, member.stems
        for stem in stems:
            seen[stem] += 1
        weights = [math.log(texts / seen[stem]) for stem in stems]
        return dict(zip(stems, map(truediv, weights, repeat(math.hypot(*weights))), strict=True))


class Vocabulary:
    """The words of a group's exemplars. It is held only in memory."""

    __slots__ = ("_langs", "_weights")

    def __init__(self) -> None:
        self._langs: list[str | None] = []
        self._weights: Weights = {}

    def add(self, lang: str | None, weights: Weights) -> None:
        """Take in an exemplar."""
        self._langs.append(lang)
        both = weights.keys() & self._weights.keys()
        sums = {stem: self._weights[stem] + weights[stem] for stem in both}
        self._weights |= weights
        self._weights |= sums

    def credit(self, lang: str | None, weights: Weights) -> float:
        """Return what a text's words add to its closeness; half, if it is in another language."""
        if lang not in self._langs:
            return MOST_CREDIT / 2
        shared = sum(map(mul, weights.values(), map(self._weights.get, weights, repeat(0.0))))
        return MOST_CREDIT * min(shared / self._langs.count(lang) / _FULL_OVERLAP, 1)
