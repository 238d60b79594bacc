"""What every live source does alike: buffer its events, mark its coverage, and keep its place."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Coroutine, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

import msgspec

from tocsin.errors import InputError
from tocsin.ingest.source import CHUNK_EVENTS
from tocsin.records import Coverage, Cursor, Event, Reject

BUFFERED_EVENTS = 20_000
"""Over ten minutes of Bluesky, so that a slow store does not keep a socket from being read."""
MARK_SECONDS = 1.0

Place = TypeVar("Place", bound=msgspec.Struct)
Job = Coroutine[None, None, None]


class LiveSource(ABC, Generic[Place]):
    """A `Source` made of jobs that run side by side.

    A job emits events first, and only then calls `_cover` or moves `_place`. Both go out behind
    those events, so neither is ever saved ahead of them.
    """

    name: str

    def __init__(self, place: Place, terms: tuple[str, ...] = ()) -> None:
        self._place = place
        self._terms = terms
        """The terms that it can listen for, if not all of them."""
        self._saved = ""
        self._covered: list[tuple[datetime, datetime]] = []
        self._buffer: asyncio.Queue[Event | Exception] = asyncio.Queue(BUFFERED_EVENTS)

    @abstractmethod
    async def check(self) -> str:
        """Make one real call that costs nothing. Say what it showed, or raise a `TocsinError`."""

    @abstractmethod
    def _jobs(self) -> list[Job]:
        """Return the work to do, going on from `_place`."""

    async def read(self, position: str | None) -> AsyncIterator[Sequence[Event]]:
        """Yield events until a job fails for good."""
        if position:
            self._place = msgspec.json.decode(position, type=type(self._place))
        work = asyncio.create_task(self._work())
        try:
            while True:
                chunk = [await self._buffer.get()]
                while len(chunk) < CHUNK_EVENTS and not self._buffer.empty():
                    chunk.append(self._buffer.get_nowait())
                yield [item for item in chunk if not isinstance(item, Exception)]
                if isinstance(chunk[-1], Exception):
                    raise chunk[-1]
        finally:
            work.cancel()
            await asyncio.wait([work])

    async def _work(self) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                for job in self._jobs():
                    group.create_task(job)
                while True:
                    await asyncio.sleep(MARK_SECONDS)
                    await self._mark()
        except ExceptionGroup as errors:
            error: Exception = errors
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            await self._mark()
            await self._buffer.put(error)

    async def _emit(self, events: Iterable[Event]) -> None:
        for event in events:
            await self._buffer.put(event)

    def _cover(self, start: datetime, end: datetime) -> None:
        """Record that every post from `start` to `end` has been emitted."""
        if self._covered and self._covered[-1][0] <= start <= self._covered[-1][1]:
            self._covered[-1] = (self._covered[-1][0], max(end, self._covered[-1][1]))
        elif start < end:
            self._covered.append((start, end))

    async def _mark(self) -> None:
        marks: list[Event] = [
            Coverage(
                source=self.name,
                platform=self.name,
                start=start,
                end=end,
                terms=self._terms,
                live=True,
            )
            for start, end in self._covered
        ]
        self._covered = []
        if (position := msgspec.json.encode(self._place).decode()) != self._saved:
            marks.append(Cursor(source=self.name, position=position))
            self._saved = position
        await self._emit(marks)

    async def _reject(self, raw: bytes, error: InputError) -> None:
        text = raw.decode(errors="replace")
        await self._emit(
            [Reject(source=self.name, where="live", reason=str(error), raw=text, seen_at=now())]
        )


def now() -> datetime:
    """Return the wall clock's time."""
    return datetime.now(UTC)


def record_of(raw: bytes | str) -> dict[str, Any]:
    """Parse one JSON object from a service."""
    try:
        return msgspec.json.decode(raw, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"it is not a JSON object ({error})") from error
