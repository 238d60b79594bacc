"""Saving how far the work has come, without holding the work up."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import TypeVar

Key = TypeVar("Key")
Position = TypeVar("Position")


@asynccontextmanager
async def checkpoints(
    save: Callable[[dict[Key, Position]], Awaitable[object]],
) -> AsyncIterator[Callable[[Mapping[Key, Position]], None]]:
    """Give a function that notes positions; the latest of each is saved in the background.

    Leaving without an error waits for the last save. A failure to save is raised as it is.
    """
    unsaved: dict[Key, Position] = {}
    due = asyncio.Event()
    ending = False

    def note(positions: Mapping[Key, Position]) -> None:
        unsaved.update(positions)
        due.set()

    async def keep_saving() -> None:
        while unsaved or not ending:
            await due.wait()
            due.clear()
            if positions := unsaved.copy():
                unsaved.clear()
                await save(positions)

    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(keep_saving())
            yield note
            ending = True
            due.set()
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
