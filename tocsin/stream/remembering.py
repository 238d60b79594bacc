"""Analysing each text once: reposts and copies are most of a real stream."""

import threading
from collections.abc import Iterable

from cachetools import LRUCache

from tocsin.records import Analyser, Analysis

REMEMBERED_CHARACTERS = 4_000_000
_ANALYSIS_OVERHEAD = 200

Text = tuple[str, str | None]
"""A text and its language: all that an analysis depends on, given the model."""


class Memory:
    """An analyser's recent work. Thread-safe."""

    def __init__(self, analyser: Analyser) -> None:
        self._analyser = analyser
        self._lock = threading.Lock()
        self._recent: LRUCache[Text, tuple[int, Analysis]] = LRUCache(
            REMEMBERED_CHARACTERS, getsizeof=lambda sized: sized[0]
        )

    def analyses(
        self, texts: Iterable[Text], earlier: Iterable[tuple[Text, Analysis]] = ()
    ) -> dict[Text, Analysis]:
        """Return the analysis of each text in a covered language.

        Recent and `earlier` work is used again only if today's model did it.
        """
        versions = self._analyser.versions()
        wanted = [text for text in dict.fromkeys(texts) if text[1] in versions]
        with self._lock:
            recent = [(text, self._recent[text][1]) for text in wanted if text in self._recent]
        known = {
            text: one
            for text, one in (*earlier, *recent)
            if one.model == versions.get(text[1] or "")
        }
        new = [text for text in wanted if text not in known]
        analyses = self._analyser.analyse([text for text, _ in new], [lang for _, lang in new])
        with self._lock:
            for text, analysis in zip(new, analyses, strict=True):
                if analysis:
                    known[text] = analysis
                    self._recent[text] = (len(text[0]) + _ANALYSIS_OVERHEAD, analysis)
        return known
