"""What the store keeps of each narrative. It holds keys, and never text."""

import heapq
from collections.abc import Iterable, Sequence
from datetime import datetime
from hashlib import sha256

import msgspec
from msgspec import Struct

from tocsin.analysis.narratives.members import Member
from tocsin.storage.store import Store

ACTIVE = "narrative"
RETIRED = "narrative-retired"
"""The kinds of state record: narratives that posts can still join, and the rest."""

FOUNDERS = 3
"""The number of like posts that makes a narrative."""

_SAMPLE = 16


class Coordination(Struct, frozen=True):
    """The largest burst of near-identical posts in a narrative."""

    authors: int
    start: datetime
    end: datetime


class Story(Struct, kw_only=True, omit_defaults=True):
    """A narrative's state record."""

    first_seen: datetime
    last_seen: datetime
    centre: bytes
    """The mean direction of the exemplars, as an embedding."""
    cohesion: float = 1.0
    """The length of that mean. Closeness to the centre, times this, is mean closeness to them."""
    exemplars: list[str] = []
    """The keys of its first posts that differ in wording."""
    sample: list[str] = []
    """The keys of some of its posts, each as likely as any other to be here."""
    coordination: Coordination | None = None

    def note(self, members: Sequence[Member]) -> None:
        """Take posts into the period and the sample. Taking one twice changes nothing."""
        self.first_seen = min(self.first_seen, *(member.time for member in members))
        self.last_seen = max(self.last_seen, *(member.time for member in members))
        keys = {*self.sample, *(member.key for member in members)}
        self.sample = heapq.nsmallest(_SAMPLE, keys, key=lambda key: sha256(key.encode()).digest())


_decode = msgspec.json.Decoder(Story).decode


def stories_of(store: Store, kind: str) -> dict[str, Story]:
    """Return every record of a kind, by the narrative's id."""
    return {id_: _decode(state.value) for id_, state in store.states(kind).items()}


def stories_named(store: Store, ids: Iterable[str]) -> dict[str, Story]:
    """Return the records of those of these narratives that exist."""
    states = {id_: store.state(ACTIVE, id_) or store.state(RETIRED, id_) for id_ in ids}
    return {id_: _decode(state.value) for id_, state in states.items() if state}
