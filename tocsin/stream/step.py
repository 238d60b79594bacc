"""The batch step, which both runners call: normalise, analyse what is new, and write."""

from collections.abc import Iterable, Sequence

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
from tocsin.stream.remembering import Memory, Text


class BatchStep:
    """Takes admitted events to the store. `prepare` may run on several threads at once."""

    def __init__(self, analyser: Analyser, store: Store) -> None:
        self._memory = Memory(analyser)
        self._store = store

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

    def _analyses(self, posts: Sequence[Post]) -> dict[Text, Analysis]:
        """Analyse what is not stored already, so that a replay soon gets back to where it was."""
        stored = [
            ((entry.post.text, entry.post.lang), entry.analysis)
            for entry in self._store.get([post.key for post in posts]).values()
            if entry.analysis and not entry.erased
        ]
        return self._memory.analyses(((post.text, post.lang) for post in posts), stored)
