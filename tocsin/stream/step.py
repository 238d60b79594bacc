"""The batch step, which both runners call: normalise, analyse what is new, and write."""

import threading
from collections.abc import Iterable, Sequence

from cachetools import LRUCache
from msgspec.structs import replace

from tocsin.inference.language import language_of
from tocsin.records import (
    AnalysedPost,
    Analyser,
    Analysis,
    Coverage,
    Cursor,
    Deletion,
    Event,
    Post,
    Reject,
)
from tocsin.storage.store import Batch, Store, Written

REMEMBERED_CHARACTERS = 4_000_000
_ANALYSIS_OVERHEAD = 200

_Text = tuple[str, str | None]
"""A text and its language: all that an analysis depends on, given the model."""


class BatchStep:
    """Takes admitted events to the store. `prepare` may run on several threads at once."""

    def __init__(self, analyser: Analyser, store: Store) -> None:
        self._analyser = analyser
        self._store = store
        self._lock = threading.Lock()
        self._recent: LRUCache[_Text, tuple[int, Analysis]] = LRUCache(
            REMEMBERED_CHARACTERS, getsizeof=lambda sized: sized[0]
        )

    def prepare(self, events: Iterable[Event]) -> Batch:
        """Sort events into a batch, with every post analysed."""
        batch, posts = Batch(), []
        for event in events:
            match event:
                case Post():
                    posts.append(replace(event, lang=language_of(event.text, event.lang)))
                case Deletion():
                    batch.deletions.append(event)
                case Coverage():
                    batch.coverage.append(event)
                case Reject():
                    batch.rejects.append(event)
                case Cursor():
                    batch.cursors.append(event)
        analyses = self._analyses(posts) if posts else {}
        batch.posts = [AnalysedPost(post, analyses.get((post.text, post.lang))) for post in posts]
        return batch

    def write(self, batch: Batch) -> Written:
        """Write a prepared batch. Only after this may an offset move."""
        if edits := [item.post.key for item in batch.posts if item.post.only_if_stored]:
            held = {item.post.key for item in batch.posts if not item.post.only_if_stored}
            held.update(self._store.get(edits))
            batch.posts = [
                AnalysedPost(replace(item.post, only_if_stored=False), item.analysis)
                for item in batch.posts
                if item.post.key in held
            ]
        return self._store.write(batch)

    def _analyses(self, posts: Sequence[Post]) -> dict[_Text, Analysis]:
        """Analyse each text once: not if it was seen lately, or this model's work is stored."""
        versions = self._analyser.versions()
        texts: set[_Text] = {(post.text, post.lang) for post in posts if post.lang in versions}
        with self._lock:
            known = {text: self._recent[text][1] for text in texts if text in self._recent}
        keys = [post.key for post in posts if (post.text, post.lang) not in known]
        for entry in self._store.get(keys).values():
            if entry.analysis and not entry.erased:
                known[entry.post.text, entry.post.lang] = entry.analysis
        known = {
            text: one for text, one in known.items() if one.model == versions.get(text[1] or "")
        }

        new = [text for text in texts if text not in known]
        analyses = self._analyser.analyse([text for text, _ in new], [lang for _, lang in new])
        with self._lock:
            for text, analysis in zip(new, analyses, strict=True):
                if analysis:
                    known[text] = analysis
                    self._recent[text] = (len(text[0]) + _ANALYSIS_OVERHEAD, analysis)
        return known
