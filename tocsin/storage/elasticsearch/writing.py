"""Writing and deleting posts while other processes do the same, with no transactions.

A post is replaced only if it is still the version that was read. A deleter leaves its tombstone
and then looks for posts; a writer stores its posts and then looks again for tombstones. So in a
race at least one of them sees the other. What shows that work remains is removed last, so a batch
that was cut short is finished by writing it again.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime

import msgspec

from tocsin.records import AnalysedPost, Deletion, Post, Reject
from tocsin.storage import entries
from tocsin.storage.elasticsearch import documents
from tocsin.storage.elasticsearch.connection import Json, reason_of
from tocsin.storage.elasticsearch.documents import ENTRY, document_of, entry_of, written_of
from tocsin.storage.elasticsearch.index import (
    CONFLICT,
    MALFORMED,
    PAGE,
    Action,
    Index,
    id_of,
    version_of,
)
from tocsin.storage.elasticsearch.tombstones import Tombstones
from tocsin.storage.entries import Entry, Field
from tocsin.storage.store import Query, Written


class Writer:
    """Changes the index of posts."""

    def __init__(self, posts: Index, tombstones: Tombstones) -> None:
        self._posts = posts
        self._tombstones = tombstones

    def write(self, items: Sequence[AnalysedPost]) -> Written:
        """Store posts, bar those that a tombstone refuses."""
        origins = {origin for item in items if (origin := entries.origin_of(item.post))}
        names = origins.union(*(entries.names_of(item.post) for item in items))
        self._tombstones.note_reposted(origins)
        buried = self._tombstones.among(names)
        written = self._write_once(items, buried)
        while (latest := self._tombstones.among(names)).keys() - buried.keys():
            buried = latest
            self._write_once(items, buried)
        return written

    def delete(self, deletions: Sequence[Deletion]) -> int:
        """Apply deletions, and return how many posts they removed."""
        self._tombstones.leave(deletions)
        keys = {entries.tombstone_for(one) for one in deletions if one.id is not None}
        self._bury(self._tombstones.reposted(keys))
        removed = self._remove(
            [entry_of(hit).post for hit in self._posts.get(keys, *ENTRY).values()]
        )
        return removed + sum(self._remove_author(one) for one in deletions if one.id is None)

    def amend(self, keys: Iterable[str], change: Callable[[Entry], Entry]) -> None:
        """Change the entries stored under these keys, keeping their place in the write order."""

        def amended(_: str, hit: Json | None) -> Json | None:
            if hit is None or (new := change(old := entry_of(hit))) == old:
                return None
            return document_of(new, written_of(hit))

        self._swap(keys, amended)

    def erase(self, condition: Json, limit: int) -> int:
        """Erase the text of some of the posts that meet a condition, and return how many."""
        search = documents.matching(Query(), {"term": {"erased": False}}, condition)
        self._posts.mark_stale()
        hits = self._posts.search({"query": search, "_source": False, "size": limit})["hits"][
            "hits"
        ]
        self.amend([hit["_id"] for hit in hits], entries.erased)
        return len(hits)

    def _write_once(
        self, items: Sequence[AnalysedPost], buried: Mapping[str, datetime | None]
    ) -> Written:
        copies: defaultdict[str, list[AnalysedPost]] = defaultdict(list)
        refused = []
        for item in items:
            if buried and not buried.keys().isdisjoint(entries.names_of(item.post)):
                refused.append(item.post)
            else:
                copies[item.post.key].append(item)

        def merged(key: str, hit: Json | None) -> Json | None:
            entry = stored = entry_of(hit) if hit else None
            for item in copies[key]:
                entry = entries.merged(entry, item)
                if buried and entries.origin_of(item.post) in buried:
                    entry = entries.erased(entry)
            return document_of(entry) if entry and entry != stored else None

        outcomes = self._swap(copies, merged, *MALFORMED)
        self._bury({name for name, seen_at in buried.items() if seen_at})
        self._remove(refused)
        failed = tuple(
            _reject(item.post, outcome["error"])
            for key, outcome in outcomes.items()
            if "error" in outcome
            for item in copies[key]
        )
        added = sum(outcome.get("result") == "created" for outcome in outcomes.values())
        known = len(items) - added - len(refused) - len(failed)
        return Written(added=added, known=known, refused=len(refused), failed=failed)

    def _swap(
        self, keys: Iterable[str], decide: Callable[[str, Json | None], Json | None], *allow: str
    ) -> dict[str, Json]:
        """Store what `decide` makes of each document, if anything, and return the outcomes."""
        outcomes: dict[str, Json] = {}
        waiting = list(keys)
        while waiting:
            hits = self._posts.get(waiting, *ENTRY)
            actions = [
                Action("index", key, new, version_of(hits[key]))
                if key in hits
                else Action("create", key, new)
                for key in waiting
                if (new := decide(key, hits.get(key)))
            ]
            waiting = []
            results = self._posts.bulk(actions, allow=[*CONFLICT, *allow])
            for action, outcome in zip(actions, results, strict=True):
                if outcome.get("error", {}).get("type") in CONFLICT:
                    waiting.append(action.name)
                else:
                    outcomes[action.name] = outcome
        return outcomes

    def _remove_author(self, deletion: Deletion) -> int:
        if not deletion.author:
            return 0
        query = Query(author=deletion.author).where(Field.PLATFORM, deletion.platform)
        removed = 0
        self._posts.mark_stale()
        for page in self._posts.pages(documents.matching(query), documents.by_time("asc"), ENTRY):
            self._tombstones.keep([entries.tombstone_for(deletion)])
            removed += self._remove([entry_of(hit).post for hit in page])
        return removed

    def _remove(self, posts: Sequence[Post]) -> int:
        self._bury({name for post in posts for name in entries.remains_of(post)})
        outcomes = self._posts.bulk([Action("delete", post.key) for post in posts])
        return sum(outcome["result"] == "deleted" for outcome in outcomes)

    def _bury(self, names: Collection[str]) -> None:
        """Keep tombstones for good, and erase the reposts of whatever they name."""
        self._tombstones.keep(names)
        origins = [id_of(name) for name in self._tombstones.reposted(names)]
        for start in range(0, len(origins), PAGE):
            reposts = {"terms": {documents.ORIGIN: origins[start : start + PAGE]}}
            while self.erase(reposts, PAGE) == PAGE:
                pass


def _reject(post: Post, error: Json) -> Reject:
    return Reject(
        source="elasticsearch",
        where=post.key,
        reason=reason_of(error),
        raw=msgspec.json.encode(post).decode(),
        seen_at=post.seen_at,
    )
