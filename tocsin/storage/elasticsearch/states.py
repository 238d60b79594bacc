"""State records, and coverage, which is kept as one such record for each listener."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import msgspec
from msgspec.structs import replace

from tocsin.records import Coverage
from tocsin.storage.elasticsearch.connection import Connection, Json
from tocsin.storage.elasticsearch.index import (
    CONFLICT,
    KEYWORD,
    UNSEARCHED,
    Action,
    Index,
    Version,
    id_of,
    version_of,
)
from tocsin.storage.store import State

_COVERAGE = "elasticsearch/coverage"
_FIELDS = {"id": KEYWORD, "kind": KEYWORD, "key": UNSEARCHED, "value": UNSEARCHED}

_decode_marks = msgspec.json.Decoder(list[Coverage]).decode


class States:
    """Every read here sees every write before it, whichever process made it."""

    def __init__(self, connection: Connection) -> None:
        self._index = Index(connection, "state", _FIELDS)

    def one(self, kind: str, key: str) -> State | None:
        """Answer `Store.state`."""
        return next(map(_state, self._index.get([_name(kind, key)], "value").values()), None)

    def of_kind(self, kind: str) -> dict[str, State]:
        """Answer `Store.states`."""
        self._index.mark_stale()
        pages = self._index.pages({"term": {"kind": kind}}, [{"id": "asc"}], ["key", "value"])
        return {hit["_source"]["key"]: _state(hit) for page in pages for hit in page}

    def swap(self, kind: str, key: str, value: bytes | None, expected: str | None) -> bool:
        """Answer `Store.swap_state`."""
        action = _setting(kind, key, value)
        if expected is not None:
            action = action._replace(version=Version(*map(int, expected.split("."))))
        elif value is not None:
            action = action._replace(verb="create")
        else:
            return self.one(kind, key) is None
        return "error" not in self._index.bulk([action], allow=CONFLICT)[0]

    def put(self, kind: str, values: Mapping[str, bytes | None]) -> None:
        """Answer `Store.put_states`."""
        self._index.bulk([_setting(kind, key, value) for key, value in values.items()])

    def cover(self, marks: Iterable[Coverage]) -> None:
        """Add marks of coverage, joining those of one listener that meet."""
        listeners = defaultdict(list)
        for mark in marks:
            terms = tuple(sorted(mark.terms))
            key = msgspec.json.encode([mark.source, mark.platform, terms, mark.live]).decode()
            listeners[key].append(replace(mark, terms=terms))
        for key, new in listeners.items():
            while True:
                state = self.one(_COVERAGE, key)
                joined = _joined([*(_decode_marks(state.value) if state else []), *new])
                version = state.version if state else None
                if self.swap(_COVERAGE, key, msgspec.json.encode(joined), version):
                    break

    def coverage(self) -> list[Coverage]:
        """Return every mark, by start."""
        states = sorted(self.of_kind(_COVERAGE).items())
        marks = (mark for _, state in states for mark in _decode_marks(state.value))
        return sorted(marks, key=lambda mark: mark.start)


def _name(kind: str, key: str) -> str:
    return id_of(msgspec.json.encode([kind, key]).decode())


def _setting(kind: str, key: str, value: bytes | None) -> Action:
    name = _name(kind, key)
    if value is None:
        return Action("delete", name)
    return Action("index", name, {"id": name, "kind": kind, "key": key, "value": value.decode()})


def _state(hit: Json) -> State:
    return State(hit["_source"]["value"].encode(), ".".join(map(str, version_of(hit))))


def _joined(marks: Iterable[Coverage]) -> list[Coverage]:
    joined: list[Coverage] = []
    for mark in sorted(marks, key=lambda mark: mark.start):
        if joined and mark.start <= joined[-1].end:
            joined[-1] = replace(joined[-1], end=max(mark.end, joined[-1].end))
        else:
            joined.append(mark)
    return joined
