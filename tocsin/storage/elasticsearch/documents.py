"""A post's document, and a `Query` over such documents. The fields are a public interface."""

import msgspec
from msgspec.structs import replace

from tocsin.storage.elasticsearch.connection import Connection, Json
from tocsin.storage.elasticsearch.index import DATE, KEYWORD, UNSEARCHED, Index, id_of
from tocsin.storage.entries import Entry, Field, facets_of, origin_of
from tocsin.storage.store import Query
from tocsin.storage.times import micros
from tocsin.words import words_of

CREATED = "internal.created"
"""`created_at` in microseconds, since a date field keeps only milliseconds."""
VOICE = "internal.voice"
"""What distinct authors are counted on: the pseudonym, or the key where there is none."""
ORIGIN = "internal.origin"
"""The name by which a repost knows its original."""
WRITTEN = "internal.written"
"""The sequence number that `write` last gave the document, if something has changed it since."""

ENTRY = ("text", "record", WRITTEN)
"""The fields to read in order to have the entry, and to write it again."""

FIELDS: Json = {
    "key": KEYWORD,
    "created_at": DATE,
    "seen_at": DATE,
    "author": KEYWORD,
    "url": KEYWORD,
    "text": {
        "type": "text",
        "fields": {
            "en": {"type": "text", "analyzer": "english"},
            "ar": {"type": "text", "analyzer": "arabic"},
        },
    },
    "words": {"type": "text", "analyzer": "whitespace", "norms": False},
    "erased": {"type": "boolean"},
    **dict.fromkeys(map(str, Field), KEYWORD),
    "record": UNSEARCHED,
    "internal": {
        "properties": {
            "created": {"type": "long"},
            "voice": KEYWORD,
            "origin": KEYWORD,
            "written": {"type": "long"},
        }
    },
}

_LISTS = (Field.TERM, Field.HASHTAG, Field.TECHNIQUE, Field.THEME, Field.TARGET, Field.AIM)


def posts_index(connection: Connection) -> Index:
    """Return the index of posts."""
    settings = {
        "number_of_shards": connection.settings.shards,
        "query.default_field": ["text", "text.en", "text.ar"],
    }
    return Index(connection, "posts", FIELDS, settings)


def document_of(entry: Entry, written: int | None = None) -> Json:
    """Return the document that holds an entry."""
    post, origin = entry.post, origin_of(entry.post)
    facets: Json = {str(field): [] for field in _LISTS}
    for field, value in sorted(facets_of(entry)):
        if field in _LISTS:
            facets[field].append(value)
        else:
            facets[str(field)] = value
    return {
        "key": id_of(post.key),
        "created_at": post.created_at,
        "seen_at": post.seen_at,
        "author": post.author,
        "url": post.url,
        "text": post.text,
        "words": " ".join(words_of(post.text)),
        "erased": entry.erased,
        **facets,
        "record": replace(entry, post=replace(post, text="")),
        "internal": {
            "created": micros(post.created_at),
            "voice": id_of(post.author or post.key),
            "origin": origin and id_of(origin),
            "written": written,
        },
    }


def entry_of(hit: Json) -> Entry:
    """Return the entry in a document whose `ENTRY` fields were read."""
    entry = msgspec.convert(hit["_source"]["record"], Entry)
    return replace(entry, post=replace(entry.post, text=hit["_source"]["text"]))


def written_of(hit: Json) -> int:
    """Return a document's place in its shard's order of writes."""
    kept: int | None = hit["_source"].get("internal", {}).get("written")
    return hit["_seq_no"] if kept is None else kept


def by_time(direction: str) -> list[Json]:
    """Return a total order of posts by time, `asc` or `desc`."""
    return [{CREATED: direction}, {"key": direction}]


def matching(query: Query, *conditions: Json) -> Json:
    """Return the search for a query's posts that meet some further conditions too."""
    required = [
        *conditions,
        *({"terms": {str(field): values}} for field, values in query.having.items()),
        *map(_any_spelling, query.phrases()),
    ]
    ends = {"gte": query.since, "lt": query.until}
    if period := {end: micros(time) for end, time in ends.items() if time}:
        required.append({"range": {CREATED: period}})
    if query.author:
        required.append({"term": {"author": query.author}})
    if query.analysed is not None:
        analysed = {"exists": {"field": Field.MODEL}}
        required.append(analysed if query.analysed else {"bool": {"must_not": analysed}})
    return {"bool": {"filter": required}}


def _any_spelling(spellings: list[str]) -> Json:
    if len(spellings) > 1 and " " not in spellings[0]:
        return {"terms": {"words": spellings}}  # One clause, where a search may have 1,024.
    return {"bool": {"should": [{"match_phrase": {"words": one}} for one in spellings]}}
