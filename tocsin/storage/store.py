"""The `Store` protocol, with its one filter and the shapes of its answers."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple, Protocol

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from tocsin.errors import ConfigError
from tocsin.records import AnalysedPost, Coverage, Cursor, Deletion, Reject
from tocsin.storage.entries import Entry, Field, NoteName, Notes
from tocsin.storage.timelines import Timeline
from tocsin.words import spellings_of, words_of

CURSORS = "cursor"
"""The kind of state record that holds each live source's position."""

TOMBSTONE_LIFE = timedelta(days=7)
"""How long a deletion of a post that was never stored is remembered: the queue's retention."""

EXPIRED_AT_ONCE = 1000

MAX_BUCKETS = 100_000

_NO_KIND = "none"
"""A kind that no post has: asking for it matches nothing."""


class Query(Struct, frozen=True, kw_only=True):
    """Which posts. Every part that is given must hold."""

    since: datetime | None = None
    until: datetime | None = None
    """Half-open, on `created_at`."""
    having: dict[Field, tuple[str, ...]] = {}
    """For each field, the post has at least one of these values."""
    words: str = ""
    """Words that must all occur; "quoted words" must occur together."""
    analysed: bool | None = None
    author: str | None = None
    """A pseudonym. It is here so that an author can be forgotten, not followed."""

    def where(self, name: Field, *values: str) -> "Query":
        """Return this query with a field's values set; with none given, the query as it is."""
        return replace(self, having={**self.having, name: values}) if values else self

    def without(self, name: Field) -> "Query":
        """Return this query with any values of a field allowed."""
        return replace(self, having={key: one for key, one in self.having.items() if key != name})

    def between(self, since: datetime | None, until: datetime | None) -> "Query":
        """Return this query over another period."""
        return replace(self, since=since, until=until)

    def originals(self) -> "Query":
        """Return those of the posts that shares are taken over: analysed, and not reposts."""
        some = self.analysed is not False and "original" in self.having.get(
            Field.KIND, ["original"]
        )
        return replace(self.where(Field.KIND, "original" if some else _NO_KIND), analysed=True)

    def phrases(self) -> list[list[str]]:
        """Return the folded spellings of each word or phrase, free of any query syntax."""
        pieces = self.words.replace("“", '"').replace("”", '"').split('"')
        parts = [*pieces[1::2], *" ".join(pieces[::2]).split()]
        phrases = [phrase for part in parts if (phrase := " ".join(words_of(part)))]
        if self.words.strip() and not phrases:
            raise ConfigError(f"There are no letters or digits to search for in {self.words!r}.")
        return list(map(spellings_of, phrases))

    def bucket_starts(self, step: timedelta) -> list[datetime]:
        """Return the start of each bucket from `since` up to `until`."""
        if self.since is None or self.until is None:
            raise ValueError("Counting in buckets needs both ends of the period.")
        buckets = -((self.since - self.until) // step)
        if buckets > MAX_BUCKETS:
            raise ConfigError(
                f"That is {buckets:,} steps, over the limit of {MAX_BUCKETS:,}: "
                "choose a longer step or a shorter period."
            )
        return [self.since + step * number for number in range(buckets)]


class Counts(NamedTuple):
    """A table of counts, with the largest group first and ties in order of name."""

    groups: list[tuple[str, ...]]
    """One value for each field grouped by. With no grouping there is always one group, `()`."""
    values: NDArray[np.int64]
    """[group, bucket]; a single column where no step was given."""

    def totals(self) -> dict[tuple[str, ...], int]:
        """Return each group's sum over the buckets."""
        return dict(zip(self.groups, self.values.sum(1).tolist(), strict=True))


@dataclass(slots=True)
class Batch:
    """What one write holds. Its cursors are saved only once all the rest is."""

    posts: list[AnalysedPost] = field(default_factory=list)
    deletions: list[Deletion] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    cursors: list[Cursor] = field(default_factory=list)


class Written(NamedTuple):
    """What a write did."""

    added: int = 0
    known: int = 0
    """Posts that were there already, whether or not this changed them."""
    refused: int = 0
    """Posts kept out because they had been deleted."""
    deleted: int = 0
    failed: tuple[Reject, ...] = ()
    """Posts that the store will never take, each with the reason."""


class State(NamedTuple):
    """A small record that some part of Tocsin keeps in the store."""

    value: bytes
    """JSON."""
    version: str


class Store(Protocol):
    """Holds posts and state. Every method is thread-safe, and several processes may share a store.

    A call that may succeed later raises `UnavailableError`; any other failure, `StoreError`.
    """

    def write(self, batch: Batch) -> Written:
        """Apply a batch by the rules in `entries`. Writing it twice is the same as once."""

    def annotate(self, notes: Mapping[str, Notes], *, clear: Collection[NoteName] = ()) -> None:
        """Set notes on posts, by key, and `clear` others from them. Unknown keys are ignored."""

    def expire(self, now: datetime, text_before: datetime | None = None) -> bool:
        """Drop spent tombstones, and erase older posts and rejects; say whether more may be left.

        One call takes `EXPIRED_AT_ONCE` of each. The last also overwrites what was deleted, where
        the store can.
        """

    def get(self, keys: Sequence[str]) -> dict[str, Entry]:
        """Return the entries that are stored under these keys."""

    def search(self, query: Query, *, limit: int, offset: int = 0) -> list[Entry]:
        """Return matching entries, newest first, to the second."""

    def scan(self, query: Query) -> Iterator[Entry]:
        """Yield every matching entry, oldest first, without holding them all."""

    def changes(self, after: str | None, *, limit: int) -> tuple[list[Entry], str | None]:
        """Return entries in the order that `write` added or changed them, and the next `after`."""

    def count(
        self,
        query: Query,
        *,
        by: Sequence[Field] = (),
        step: timedelta | None = None,
        authors: bool = False,
        top: int | None = None,
    ) -> Counts:
        """Count posts, or distinct authors, by group and in buckets of `step` from `query.since`.

        A post counts in each group that it has a value for. One with no author counts as its own.
        Elasticsearch estimates distinct authors past about 3,000 in a cell.
        """

    def timelines(self, query: Query, by: Field, *, opening: int) -> Iterator[Timeline]:
        """Yield each hashtag or narrative that has at least `opening` posts, in no order."""

    def extent(self) -> tuple[datetime, datetime] | None:
        """Return the times of the first and last posts; None if there are none."""

    def coverage(self, since: datetime | None, until: datetime | None) -> list[Coverage]:
        """Return the marks that touch a period, by start; those of a kind that meet are joined."""

    def rejects(self, *, limit: int) -> tuple[list[Reject], int]:
        """Return the latest rejected records, and how many there are in all."""

    def erase_rejects(self, rejects: Sequence[Reject]) -> None:
        """Keep each reject's `erased()` form under its old name, so a replay cannot restore it."""

    def state(self, kind: str, key: str) -> State | None:
        """Return one state record."""

    def states(self, kind: str) -> dict[str, State]:
        """Return all the state records of a kind, by key."""

    def swap_state(self, kind: str, key: str, value: bytes | None, expected: str | None) -> bool:
        """Set a record (None removes it) if its version is still `expected` (None: absent)."""

    def put_states(self, kind: str, values: Mapping[str, bytes | None]) -> None:
        """Set or remove many records, whatever their versions: for a kind with one writer."""

    def close(self) -> None:
        """Release connections."""
