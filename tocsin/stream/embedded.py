"""The embedded runner: while one batch is written, the next are being analysed."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import TypeVar

from tocsin.errors import UnavailableError
from tocsin.records import Event
from tocsin.storage.store import Batch, Written
from tocsin.stream.step import BatchStep

log = logging.getLogger(__name__)

BATCHES_AHEAD = 2
LONGEST_WAIT_SECONDS = 15

OnWritten = Callable[[Batch, Written], None]

Argument = TypeVar("Argument")
Result = TypeVar("Result")


async def run(batches: AsyncGenerator[list[Event]], step: BatchStep, on_written: OnWritten) -> None:
    """Run the batches through the step, writing them in order, until they end."""
    ahead: asyncio.Queue[asyncio.Task[Batch] | None] = asyncio.Queue()
    room = asyncio.Semaphore(BATCHES_AHEAD)

    async def start_each() -> None:
        try:
            async with aclosing(batches):
                async for events in batches:
                    await room.acquire()
                    ahead.put_nowait(asyncio.create_task(patiently(step.prepare, events)))
        finally:
            ahead.put_nowait(None)

    starter = asyncio.create_task(start_each())
    try:
        while preparing := await ahead.get():
            batch = await preparing
            room.release()
            on_written(batch, await patiently(step.write, batch))
        await starter
    finally:
        unfinished = [starter, *filter(None, (ahead.get_nowait() for _ in range(ahead.qsize())))]
        for task in unfinished:
            task.cancel()
        await asyncio.gather(*unfinished, return_exceptions=True)


async def patiently(call: Callable[[Argument], Result], argument: Argument) -> Result:
    """Make a blocking call on a thread, again and again for as long as a part is unavailable."""
    wait = 0.25
    while True:
        try:
            return await asyncio.to_thread(call, argument)
        except UnavailableError as error:
            log.warning("%s Trying again in %.0f s.", error, max(wait, 1))
            await asyncio.sleep(wait)
            wait = min(2 * wait, LONGEST_WAIT_SECONDS)
