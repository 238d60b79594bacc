"""`Store` on Elasticsearch or OpenSearch."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import chain, islice
from typing import Literal

import msgspec

from tocsin.config.elasticsearch import ElasticsearchSettings
from tocsin.records import Coverage, Reject
from tocsin.storage.elasticsearch import changes, counting
from tocsin.storage.elasticsearch.connection import Connection
from tocsin.storage.elasticsearch.documents import ENTRY, by_time, entry_of, matching, posts_index
from tocsin.storage.elasticsearch.index import (
    CONFLICT,
    DATE,
    KEYWORD,
    PAGE,
    UNSEARCHED,
    Action,
    Index,
)
from tocsin.storage.elasticsearch.states import States
from tocsin.storage.elasticsearch.tombstones import Tombstones
from tocsin.storage.elasticsearch.writing import Writer
from tocsin.storage.entries import Entry, Field, NoteName, Notes, annotated
from tocsin.storage.store import (
    CURSORS,
    EXPIRED_AT_ONCE,
    TOMBSTONE_LIFE,
    Batch,
    Counts,
    Query,
    State,
    Written,
)
from tocsin.storage.timelines import Timeline, timelines_in

_REJECT_FIELDS = {
    **dict.fromkeys(["name", "type", "source", "where", "reason"], KEYWORD),
    "seen_at": DATE,
    "raw": UNSEARCHED,
}


class ElasticsearchStore:
    """Makes no request until it is used, so a process can start before the server does.

    A search or count sees this object's own writes at once, and another's within a second.
    """

    def __init__(self, settings: ElasticsearchSettings) -> None:
        self.connection = Connection(settings)
        self.posts = posts_index(self.connection)
        self._tombstones = Tombstones(self.connection)
        self._writer = Writer(self.posts, self._tombstones)
        self._states = States(self.connection)
        self._rejects = Index(self.connection, "rejects", _REJECT_FIELDS)

    def describe(self) -> str:
        """Search the posts, and say what server holds how many."""
        posts = self.count(Query()).totals()[()]
        version = self.connection.request("GET", "/")["version"]
        engine = "OpenSearch" if version.get("distribution") == "opensearch" else "Elasticsearch"
        return f"{engine} {version['number']}, with {posts:,} posts in {self.posts.alias}"

    def write(self, batch: Batch) -> Written:
        written = self._writer.write(batch.posts)
        deleted = self._writer.delete(batch.deletions)
        rejects = [_keeping(one.name, one) for one in (*batch.rejects, *written.failed)]
        self._rejects.bulk(rejects, allow=CONFLICT)
        self._states.cover(batch.coverage)
        positions = {one.source: msgspec.json.encode(one.position) for one in batch.cursors}
        self._states.put(CURSORS, positions)
        return written._replace(deleted=deleted)

    def annotate(self, notes: Mapping[str, Notes], *, clear: Collection[NoteName] = ()) -> None:
        self._writer.amend(notes, lambda entry: annotated(entry, notes[entry.post.key], clear))

    def expire(self, now: datetime, text_before: datetime | None = None) -> bool:
        counts = [self._tombstones.expire(now - TOMBSTONE_LIFE, EXPIRED_AT_ONCE)]
        if text_before:
            old = {"range": {"seen_at": {"lt": text_before}}}
            counts.append(self._rejects.delete_where(old, EXPIRED_AT_ONCE))
            counts.append(self._writer.erase(matching(Query(until=text_before)), EXPIRED_AT_ONCE))
        return EXPIRED_AT_ONCE in counts

    def get(self, keys: Sequence[str]) -> dict[str, Entry]:
        return {key: entry_of(hit) for key, hit in self.posts.get(keys, *ENTRY).items()}

    def search(self, query: Query, *, limit: int, offset: int = 0) -> list[Entry]:
        # Paging from hit to hit, since the server refuses an offset past 10,000.
        pages = self.posts.pages(matching(query), by_time("desc"), ENTRY, min(offset + limit, PAGE))
        return [entry_of(hit) for hit in islice(chain.from_iterable(pages), offset, offset + limit)]

    def scan(self, query: Query) -> Iterator[Entry]:
        for page in self.posts.pages(matching(query), by_time("asc"), ENTRY):
            yield from map(entry_of, page)

    def changes(self, after: str | None, *, limit: int) -> tuple[list[Entry], str | None]:
        return changes.changes(self.posts, after, limit)

    def count(
        self,
        query: Query,
        *,
        by: Sequence[Field] = (),
        step: timedelta | None = None,
        authors: bool = False,
        top: int | None = None,
    ) -> Counts:
        return counting.count(self.posts, query, by=by, step=step, authors=authors, top=top)

    def timelines(self, query: Query, by: Field, *, opening: int) -> Iterator[Timeline]:
        return timelines_in(self.scan(query), by, opening)

    def extent(self) -> tuple[datetime, datetime] | None:
        ends = [
            entry_of(page[0]).post.created_at
            for direction in ("asc", "desc")
            for page in islice(self.posts.pages(matching(Query()), by_time(direction), ENTRY, 1), 1)
        ]
        return (ends[0], ends[-1]) if ends else None

    def coverage(self, since: datetime | None, until: datetime | None) -> list[Coverage]:
        marks = self._states.coverage()
        self.posts.mark_stale()  # Whoever is told that a period was covered must see its posts.
        return [
            mark
            for mark in marks
            if (since is None or mark.end >= since) and (until is None or mark.start <= until)
        ]

    def rejects(self, *, limit: int) -> tuple[list[Reject], int]:
        total = self._rejects.search({"size": 0, "track_total_hits": True})["hits"]["total"]
        order = [{"seen_at": "desc"}, {"name": "asc"}]
        pages = self._rejects.pages({"match_all": {}}, order, ["*"], min(limit, PAGE))
        hits = islice(chain.from_iterable(pages), limit)
        return [msgspec.convert(hit["_source"], Reject) for hit in hits], total["value"]

    def erase_rejects(self, rejects: Sequence[Reject]) -> None:
        self._rejects.bulk([_keeping(one.name, one.erased(), "index") for one in rejects])

    def state(self, kind: str, key: str) -> State | None:
        return self._states.one(kind, key)

    def states(self, kind: str) -> dict[str, State]:
        return self._states.of_kind(kind)

    def swap_state(self, kind: str, key: str, value: bytes | None, expected: str | None) -> bool:
        return self._states.swap(kind, key, value, expected)

    def put_states(self, kind: str, values: Mapping[str, bytes | None]) -> None:
        self._states.put(kind, values)

    def close(self) -> None:
        self.connection.close()


def _keeping(name: str, reject: Reject, verb: Literal["create", "index"] = "create") -> Action:
    return Action(verb, name, {"name": name, **msgspec.to_builtins(reject)})
