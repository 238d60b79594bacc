"""Running the embedded pipeline, the monitor and the web page together in one process."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass

import msgspec

from tocsin.analysis.monitor import Monitor
from tocsin.cli.wiring import Parts
from tocsin.ingest.intake import Intake
from tocsin.ingest.source import Source
from tocsin.ingest.terms import Terms
from tocsin.storage.store import CURSORS, Batch, Store, Written
from tocsin.stream import embedded
from tocsin.stream.batching import batches
from tocsin.stream.step import BatchStep

Job = Coroutine[None, None, None]


@dataclass
class Tally:
    """What became of the records that were read."""

    read: int = 0
    unmatched: int = 0
    added: int = 0
    known: int = 0
    not_analysed: int = 0
    refused: int = 0
    deleted: int = 0
    rejected: int = 0


async def take_in(
    parts: Parts,
    sources: Sequence[Source],
    terms: Terms,
    tally: Tally,
    on_progress: Callable[[], None] = lambda: None,
) -> None:
    """Run sources into the store until they end, keeping the tally up to date."""
    intake = Intake(terms, parts.pseudonyms)

    def on_written(batch: Batch, written: Written) -> None:
        tally.read, tally.unmatched = intake.read, intake.unmatched
        tally.added += written.added
        tally.known += written.known
        tally.not_analysed += sum(item.analysis is None for item in batch.posts)
        tally.refused += written.refused
        tally.deleted += written.deleted
        tally.rejected += len(batch.rejects) + len(written.failed)
        on_progress()

    step = BatchStep(parts.analyser, parts.store)
    try:
        await embedded.run(batches(sources, intake, positions(parts.store)), step, on_written)
    finally:
        tally.read, tally.unmatched = intake.read, intake.unmatched


def positions(store: Store) -> dict[str, str]:
    """Return where each live source left off."""
    return {name: msgspec.json.decode(state.value) for name, state in store.states(CURSORS).items()}


async def keep_watch(monitor: Monitor) -> None:
    """Run a monitor on a thread until cancelled."""
    stop = threading.Event()
    try:
        await asyncio.to_thread(monitor.run, stop)
    finally:
        stop.set()


def run_together(*jobs: Job) -> None:
    """Run jobs until all have ended. The first error stops the others, and is raised as it is."""

    async def run_all() -> None:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job)

    try:
        asyncio.run(run_all())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
