"""All that Tocsin reads from a store, as plain data with no default left out."""

from datetime import datetime

import msgspec

from tocsin.analysis.alerts.delivery import Delivery
from tocsin.analysis.alerts.episodes import Episode, Verdict
from tocsin.analysis.alerts.status import Status
from tocsin.analysis.following import Place
from tocsin.analysis.narratives.stories import Story
from tocsin.ingest.live import bluesky
from tocsin.ingest.live.mastodon import followed
from tocsin.ingest.live.mastodon import source as mastodon
from tocsin.ingest.live.x import source as x
from tocsin.storage.entries import Field
from tocsin.storage.store import CURSORS, Query

KEY = "the key of an invented store"

STATES = {
    "episode": Episode,
    "verdict": Verdict,
    "delivery": Delivery,
    "alerts": Status,
    "narrative": Story,
    "narrative-retired": Story,
    "place": Place,
    "pseudonyms": str,
    "mastodon/social.example": followed._Status,
}
POSITIONS = {"bluesky": bluesky._Place, "x": x._Place, "mastodon": mastodon._Place}


def contents(store):
    found = {
        "posts": {entry.post.key: entry for entry in store.scan(Query())},
        "order": [entry.post.key for entry in store.changes(None, limit=999)[0]],
        "counts": {
            field: list(store.count(Query(), by=[field]).totals().items()) for field in Field
        },
        "authors": store.count(Query(), authors=True).totals()[()],
        "found": {
            words: [entry.post.key for entry in store.scan(Query(words=words))]
            for words in ("VÉRRANIA", '"reed fever"', "اللقاح")
        },
        "coverage": store.coverage(None, None),
        "rejects": store.rejects(limit=99),
        "positions": {
            name: msgspec.json.decode(msgspec.json.decode(state.value), type=POSITIONS[name])
            for name, state in store.states(CURSORS).items()
        },
    }
    for kind, shape in STATES.items():
        states = store.states(kind).items()
        found[kind] = {key: msgspec.json.decode(one.value, type=shape) for key, one in states}
    return _plain(found)


def _plain(value):
    match value:
        case msgspec.Struct():
            return _plain(msgspec.structs.asdict(value))
        case dict():
            return {str(key): _plain(one) for key, one in value.items()}
        case list() | tuple():
            return list(map(_plain, value))
        case bytes() | datetime():
            return msgspec.to_builtins(value)
    return value
