"""The cluster's first half: batches of admitted events go to Kafka, and then cursors move."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from functools import partial

from tocsin.records import Coverage, Cursor, Event, Post, Reject
from tocsin.storage.store import Batch, Store
from tocsin.stream import metrics
from tocsin.stream.checkpoints import checkpoints
from tocsin.stream.embedded import patiently
from tocsin.stream.kafka import Kafka, Offsets
from tocsin.stream.wire import Mark, Message, records_of


async def produce(
    batches: AsyncGenerator[list[Event]],
    kafka: Kafka,
    store: Store,
    on_sent: Callable[[Sequence[Event]], None],
) -> None:
    """Send the batches until they end. While the store is down, only the cursors wait."""
    ends = await patiently(kafka.ends, kafka.topic)

    async def save(cursors: dict[str, Cursor]) -> None:
        await patiently(store.write, Batch(cursors=list(cursors.values())))

    async def send(messages: Sequence[Message]) -> None:
        if records := [record for message in messages for record in records_of(message, ends)]:
            with metrics.STAGE_SECONDS.labels("send").time():
                sent: Offsets = await patiently(partial(kafka.send, kafka.topic), records)
            ends.update(sent)

    async with checkpoints(save) as note, aclosing(batches):
        async for events in batches:
            await send([event for event in events if not isinstance(event, Coverage | Cursor)])
            if coverage := tuple(event for event in events if isinstance(event, Coverage)):
                await send([Mark(coverage, ends)])
            note({event.source: event for event in events if isinstance(event, Cursor)})
            metrics.BATCH_RECORDS.observe(len(events))
            metrics.count(
                sent=sum(isinstance(event, Post) for event in events),
                rejected=sum(isinstance(event, Reject) for event in events),
            )
            on_sent(events)
