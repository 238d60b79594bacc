"""Following posts in the order that they were written, by each shard's own sequence numbers.

No clock can do this: a write may become visible after one that was stamped later. A shard's global
checkpoint is the number up to which every operation has reached every copy. So once the checkpoint
has been read and the index refreshed, nothing at or below it can still appear.
"""

from tocsin.errors import UnavailableError
from tocsin.storage.elasticsearch.connection import Json
from tocsin.storage.elasticsearch.documents import ENTRY, WRITTEN, entry_of, written_of
from tocsin.storage.elasticsearch.index import PAGE, Index
from tocsin.storage.entries import Entry

SMALLEST_WINDOW = 250


def changes(posts: Index, after: str | None, limit: int) -> tuple[list[Entry], str]:
    """Answer `Store.changes`. A position is the index's identity and a number for each shard."""
    identity, checkpoints = _checkpoints(posts)
    known, *numbers = (after or "").split(" ")
    # An index that was restored or rebuilt may number its operations afresh.
    reached = list(map(int, numbers)) if known == identity else [-1] * len(checkpoints)
    posts.mark_stale()
    hits: list[Json] = []
    while (room := limit - len(hits)) > 0:
        shard = max(range(len(reached)), key=lambda one: checkpoints[one] - reached[one])
        width = min(max(room, SMALLEST_WINDOW), PAGE)
        last = min(reached[shard] + width, checkpoints[shard])
        if last <= reached[shard]:
            break
        found = _written_between(posts, shard, reached[shard], last)
        reached[shard] = written_of(found[room - 1]) if len(found) > room else last
        hits += found[:room]
    return [entry_of(hit) for hit in hits], " ".join([identity, *map(str, reached)])


def _checkpoints(posts: Index) -> tuple[str, list[int]]:
    answer = posts.request("GET", "_stats/docs", None, level="shards")
    indices = list(answer["indices"].values())
    settings = posts.request("GET", "_settings/index.number_of_shards", None)
    (shards,) = (int(one["settings"]["index"]["number_of_shards"]) for one in settings.values())
    checkpoints = {
        int(shard): copy["seq_no"]["global_checkpoint"]
        for index in indices
        for shard, copies in index["shards"].items()
        for copy in copies
        if copy["routing"]["primary"] and copy.get("seq_no")
    }
    if len(checkpoints) < shards:
        raise UnavailableError(f"Some shards of {posts.alias} are not running.")
    return indices[0]["uuid"], [checkpoints[shard] for shard in range(shards)]


def _written_between(posts: Index, shard: int, after: int, last: int) -> list[Json]:
    window = {"gt": after, "lte": last}
    untouched = {
        "filter": {"range": {"_seq_no": window}},
        "must_not": {"exists": {"field": WRITTEN}},
    }
    body = {
        "query": {"bool": {"should": [{"bool": untouched}, {"range": {WRITTEN: window}}]}},
        "_source": ENTRY,
        "seq_no_primary_term": True,
        "size": last - after,
    }
    return sorted(posts.search(body, preference=f"_shards:{shard}")["hits"]["hits"], key=written_of)
