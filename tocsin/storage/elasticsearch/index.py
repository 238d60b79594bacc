"""One index behind its alias: created on first use, read in real time, written in bulk."""

import hashlib
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from tocsin.errors import StoreError, UnavailableError
from tocsin.storage.elasticsearch.connection import Connection, Json, is_passing

FORMAT = 1
PAGE = 1000
BULK_BYTES = 5_000_000
RETRY_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
MAX_ID_BYTES = 512

CONFLICT = ("version_conflict_engine_exception",)
MALFORMED = ("mapper_parsing_exception", "document_parsing_exception")
"""The errors that are one document's own fault: OpenSearch's name, and Elasticsearch's."""

KEYWORD = {"type": "keyword", "ignore_above": 8191}
"""A longer value might not fit in a Lucene term, and would have its whole document rejected."""
DATE = {"type": "date"}
UNSEARCHED = {"type": "object", "enabled": False}


class Version(NamedTuple):
    """What changes each time that a document does."""

    seq_no: int
    primary_term: int


def version_of(hit: Json) -> Version:
    """Return the version of a document that was read."""
    return Version(hit["_seq_no"], hit["_primary_term"])


def id_of(name: str) -> str:
    """Return a name as a document's id: itself, unless it is too long to be one."""
    encoded = name.encode()
    return name if len(encoded) <= MAX_ID_BYTES else hashlib.sha256(encoded).hexdigest()


class Action(NamedTuple):
    """One item of a bulk request. With a version, it applies only to that version."""

    verb: Literal["create", "index", "delete"]
    name: str
    source: Json | None = None
    version: Version | None = None

    def lines(self) -> bytes:
        """Return the item as it is sent."""
        target: Json = {"_id": id_of(self.name)}
        if self.version:
            target["if_seq_no"], target["if_primary_term"] = self.version
        parts = [{self.verb: target}, *([] if self.source is None else [self.source])]
        return b"".join(msgspec.json.encode(part) + b"\n" for part in parts)


class Index:
    """A search through this object sees everything that was written through it before."""

    def __init__(
        self, connection: Connection, name: str, fields: Json, settings: Json | None = None
    ) -> None:
        self.alias = f"{connection.settings.index}-{name}"
        self._connection = connection
        self._template = {
            "aliases": {self.alias: {}},
            "settings": {"number_of_shards": 1, "auto_expand_replicas": "0-1", **(settings or {})},
            "mappings": {"_meta": {"tocsin": FORMAT}, "dynamic": "strict", "properties": fields},
        }
        self._lock = threading.RLock()
        self._exists = False
        self._stale = True  # Another process may have written just before this one started.

    def request(self, method: str, path: str, body: Json | bytes | None, **options: Any) -> Json:
        """Send a request to a path under the alias."""
        self.ensure()
        return self._connection.request(method, f"/{self.alias}/{path}", body, **options)

    def ensure(self) -> None:
        """Create the index if it is missing, and refuse one that is not ours to read."""
        if not self._exists:
            with self._lock:
                self._exists = self._exists or self._is_there() or self._create()

    def get(self, names: Iterable[str], *fields: str) -> dict[str, Json]:
        """Return some fields of the documents with these names, as they are at this instant."""
        wanted, found = list(dict.fromkeys(names)), {}
        for start in range(0, len(wanted), PAGE):
            page = wanted[start : start + PAGE]
            body = {"ids": [id_of(name) for name in page]}
            answer = self.request("POST", "_mget", body, _source_includes=",".join(fields))
            for name, hit in zip(page, answer["docs"], strict=True):
                if error := hit.get("error"):
                    raise self._connection.failure(503, error)
                if hit["found"]:
                    found[name] = hit
        return found

    def bulk(self, actions: Sequence[Action], *, allow: Sequence[str] = ()) -> list[Json]:
        """Return each action's outcome, retrying those that are refused for the moment.

        An error of a type to `allow` is an outcome; any other is raised.
        """
        outcomes: dict[int, Json] = {}
        waiting = dict(enumerate(action.lines() for action in actions))
        for pause in (0, *RETRY_SECONDS):
            time.sleep(pause)
            outcomes.update(zip(waiting, self._send(waiting.values()), strict=True))
            waiting = {
                number: lines
                for number, lines in waiting.items()
                if is_passing(outcomes[number]["status"], outcomes[number].get("error"))
            }
            if not waiting:
                break
        for outcome in outcomes.values():
            if "error" in outcome and outcome["error"]["type"] not in allow:
                raise self._connection.failure(outcome["status"], outcome["error"])
        return list(outcomes.values())

    def mark_stale(self) -> None:
        """Have the next search see all that any process has written up to now."""
        self._stale = True

    def search(self, body: Json, **parameters: str) -> Json:
        """Return the answer to a search, from every shard or not at all."""
        self._refresh()
        body = {"track_total_hits": False, **body}
        return self.request(
            "POST", "_search", body, allow_partial_search_results="false", **parameters
        )

    def pages(
        self, query: Json, sort: list[Json], fields: Sequence[str], size: int = PAGE
    ) -> Iterator[list[Json]]:
        """Yield all of a query's hits. The sort must be total, and on fields that never change."""
        body = {"query": query, "sort": sort, "_source": fields, "size": size}
        while hits := self.search({**body, "seq_no_primary_term": True})["hits"]["hits"]:
            yield hits
            if len(hits) < size:
                return
            body["search_after"] = hits[-1]["sort"]

    def delete_where(self, query: Json, limit: int) -> int:
        """Delete some of what matches, bar any document that changes meanwhile; return how many."""
        self.mark_stale()
        self._refresh()
        body = {"query": query, "max_docs": limit, "conflicts": "proceed"}
        try:
            return int(self.request("POST", "_delete_by_query", body)["deleted"])
        finally:
            self.mark_stale()

    def _refresh(self) -> None:
        with self._lock:
            if not self._stale:
                return
            self._stale = False
            try:
                # A login that may only read cannot refresh, and has no writes of its own to see.
                answer = self.request("POST", "_refresh", None, allow=[403])
                if answer.get("_shards", {}).get("failed"):
                    raise UnavailableError(f"A shard of {self.alias} could not be refreshed.")
            except BaseException:
                self._stale = True
                raise

    def _send(self, items: Iterable[bytes]) -> Iterator[Json]:
        for body in _bodies(items):
            try:
                # Were the index deleted, a plain write would make a new one with guessed types.
                answer = self.request("POST", "_bulk", body, require_alias="true")
            finally:
                self.mark_stale()
            for item in answer["items"]:
                yield from item.values()

    def _is_there(self) -> bool:
        answer = self._connection.request("GET", f"/{self.alias}/_mapping", allow=[404])
        if "error" in answer:
            return False
        formats = [
            one.get("mappings", {}).get("_meta", {}).get("tocsin") for one in answer.values()
        ]
        if len(formats) != 1 or formats[0] is None:
            raise StoreError(
                f"{self.alias} is not one index made by Tocsin: choose another elasticsearch.index."
            )
        if formats[0] > FORMAT:
            raise StoreError(
                f"{self.alias} is in format {formats[0]}; this Tocsin reads {FORMAT}: upgrade it."
            )
        return True

    def _create(self) -> bool:
        name = f"{self.alias}-v{FORMAT}"
        template = {
            "index_patterns": [f"{name}*"],
            "version": FORMAT,
            "priority": 200,  # Above Elasticsearch's own, for names such as logs-*-*.
            "template": self._template,
        }
        self._connection.request("PUT", f"/_index_template/{name}", template)
        answer = self._connection.request("PUT", f"/{name}", allow=[400])
        if "error" in answer and not self._is_there():  # Another process may have been first.
            raise self._connection.failure(400, answer["error"])
        return True


def _bodies(items: Iterable[bytes]) -> Iterator[bytes]:
    body = bytearray()
    for item in items:
        body += item
        if len(body) >= BULK_BYTES:
            yield bytes(body)
            body.clear()
    if body:
        yield bytes(body)
