"""The `Source` protocol."""

from collections.abc import AsyncIterator, Sequence
from typing import Protocol

from tocsin.records import Event

CHUNK_EVENTS = 256
"""How many events a source gathers before it yields them."""


class Source(Protocol):
    """A live service or a file. What it yields has not yet been filtered or pseudonymised."""

    @property
    def name(self) -> str:
        """The name that its cursor, coverage and rejects are kept under."""

    def read(self, position: str | None) -> AsyncIterator[Sequence[Event]]:
        """Yield events, a few hundred at most at a time, going on from a cursor's position.

        A bad record becomes a `Reject`. A passing fault is waited out; a lasting one raises.
        """
