"""Merging sources through a bounded queue into batches that flush on size or time."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import suppress

from tocsin.errors import SourceError
from tocsin.ingest.intake import Intake
from tocsin.ingest.source import Source
from tocsin.records import Event, Post

log = logging.getLogger(__name__)

BATCH_EVENTS = 512
BATCH_CHARACTERS = 500_000
BATCH_SECONDS = 0.2
QUEUE_CHUNKS = 8


async def batches(
    sources: Sequence[Source], intake: Intake, positions: Mapping[str, str]
) -> AsyncGenerator[list[Event]]:
    """Yield the admitted events of all the sources, each source's in its own order.

    A `SourceError` stops its own source alone, and is raised once the others have ended. Any other
    error is raised as soon as what came before it has been yielded.
    """
    merger = _Merger(len(sources))
    pumps = [
        asyncio.create_task(merger.pump(source, intake, positions.get(source.name)))
        for source in sources
    ]
    try:
        while batch := await merger.next_batch():
            yield batch
    finally:
        for pump in pumps:
            pump.cancel()
        await asyncio.gather(*pumps, return_exceptions=True)
    if merger.failure:
        raise merger.failure


class _Merger:
    """The queue. Each source puts lists of events on it, and last its error or None."""

    def __init__(self, sources: int) -> None:
        self._queue: asyncio.Queue[list[Event] | Exception | None] = asyncio.Queue(QUEUE_CHUNKS)
        self._running = sources
        self.failure: Exception | None = None

    async def pump(self, source: Source, intake: Intake, position: str | None) -> None:
        try:
            async for events in source.read(position):
                if admitted := intake.admit(events):
                    await self._queue.put(admitted)
        except Exception as error:  # noqa: BLE001 - it is raised on the other side of the queue.
            await self._queue.put(error)
        else:
            await self._queue.put(None)

    async def next_batch(self) -> list[Event]:
        """Gather until the batch is full or its first event has waited; empty at the end."""
        batch: list[Event] = []
        characters = 0
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as clock:
                while self._running and len(batch) < BATCH_EVENTS and characters < BATCH_CHARACTERS:
                    item = await self._queue.get()
                    if not isinstance(item, list):
                        self._end(item)
                        continue
                    if not batch:
                        clock.reschedule(asyncio.get_running_loop().time() + BATCH_SECONDS)
                    batch += item
                    characters += sum(len(one.text) for one in item if isinstance(one, Post))
        return batch

    def _end(self, error: Exception | None) -> None:
        self._running -= 1
        self.failure = error or self.failure
        if error and not isinstance(error, SourceError):
            self._running = 0
        elif error and self._running:
            log.error("%s The other sources go on.", error)
