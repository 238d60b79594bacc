"""The cluster's second half: records from Kafka go through the batch step, then offsets move."""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import AsyncGenerator, Iterable, Sequence
from datetime import datetime
from functools import partial

import msgspec

from tocsin.errors import InputError, UnavailableError
from tocsin.records import Analyser, Event, Post
from tocsin.storage.store import Batch, Store, Written
from tocsin.stream import embedded, metrics
from tocsin.stream.checkpoints import checkpoints
from tocsin.stream.consumer import Consumer, Delivery
from tocsin.stream.dead_letters import DeadLetter, DeadLetters
from tocsin.stream.embedded import patiently
from tocsin.stream.kafka import Kafka, Offsets, reached
from tocsin.stream.step import BatchStep
from tocsin.stream.wire import MARKS_PARTITION, Mark, message_of, reject_of

ROUND_SECONDS = 1.0
STALLED_ROUNDS = 300


class Worker:
    """Stores its share of the topic."""

    def __init__(self, kafka: Kafka, analyser: Analyser, store: Store) -> None:
        self._kafka = kafka
        self._store = store
        self._dead = DeadLetters(kafka)
        self._step = _ClusterStep(analyser, store, self._dead)
        self._group = kafka.settings.group
        self._held = f"held-coverage-{kafka.topic}"
        """The kind of state record that holds a mark until the records before it are stored."""
        self._unwritten: deque[list[Delivery]] = deque()
        self.records = 0
        """How many records it has dealt with."""

    @property
    def _reprocessing(self) -> bool:
        return self._group != self._kafka.settings.group

    async def reprocess(self, since: datetime) -> None:
        """Store again what Kafka received from a time until now, beside the other workers."""
        kafka = self._kafka
        self._group += f"-reprocess-{secrets.token_hex(4)}"
        starts = await patiently(partial(kafka.offsets_at, kafka.topic), since)
        await patiently(partial(kafka.commit, kafka.topic, self._group), starts)
        await self.run(drain=True)

    async def run(self, *, drain: bool = False) -> None:
        """Work until cancelled or, with `drain`, until what is now in the topic is stored."""
        goal = await patiently(self._kafka.ends, self._kafka.topic) if drain else None
        async with Consumer.joined(self._kafka, self._group) as consumer:
            jobs = [
                asyncio.create_task(self._work(consumer)),
                asyncio.create_task(self._follow(consumer, goal)),
            ]
            try:
                await next(asyncio.as_completed(jobs))
            finally:
                for job in jobs:
                    job.cancel()
                await asyncio.gather(*jobs, return_exceptions=True)

    async def _work(self, consumer: Consumer) -> None:
        async with checkpoints(consumer.commit) as note:

            def on_written(batch: Batch, written: Written) -> None:
                deliveries = self._unwritten.popleft()
                note({one.partition: one.offset + 1 for one in deliveries})
                self.records += len(deliveries)
                _measure(deliveries, batch, written)

            await embedded.run(self._batches(consumer), self._step, on_written)

    async def _batches(self, consumer: Consumer) -> AsyncGenerator[list[Event]]:
        async for deliveries in consumer.batches():
            events = await patiently(self._events, deliveries)
            self._unwritten.append(deliveries)
            yield events

    def _events(self, deliveries: Sequence[Delivery]) -> list[Event]:
        """Decode records, having first put those that are not for the batch step somewhere safe."""
        events: list[Event] = []
        marks, letters = {}, []
        for one in deliveries:
            where = f"{one.topic}/{one.partition}@{one.offset}"
            try:
                message = message_of(one.value)
            except InputError as error:
                letters.append(DeadLetter(where, str(error), one.key, one.value))
                events.append(reject_of(where, str(error), one.value))
                continue
            if isinstance(message, Mark):
                marks[where] = one.value
            else:
                events.append(message)
        self._dead.add(letters)
        if marks and not self._reprocessing:
            self._store.put_states(self._held, marks)
        return events

    async def _follow(self, consumer: Consumer, goal: Offsets | None) -> None:
        """Follow the whole group's progress, until it reaches the goal."""
        stalled, before = 0, None
        while stalled < STALLED_ROUNDS:
            stored, lag = await patiently(self._progress, self._group)
            ours = {partition: stored.get(partition) for partition in consumer.partitions()}
            done = goal is not None and reached(stored, goal)
            if not self._reprocessing and (done or MARKS_PARTITION in ours):
                await patiently(self._release_coverage, stored)
            if done:
                return
            idle = any(map(lag.get, ours)) and not self._unwritten and ours == before
            stalled, before = stalled + 1 if idle else 0, ours
            await asyncio.sleep(ROUND_SECONDS)
        raise UnavailableError("Records wait in Kafka but none arrive: start the worker again.")

    def _progress(self, group: str) -> tuple[Offsets, dict[int, int]]:
        """Return how far each partition is stored, and how many records wait in it."""
        stored = self._kafka.committed(self._kafka.topic, group)
        ends = self._kafka.ends(self._kafka.topic)
        lag = {partition: end - stored.get(partition, 0) for partition, end in ends.items()}
        for partition, records in lag.items():
            metrics.LAG.labels(partition).set(records)
        return stored, lag

    def _release_coverage(self, stored: Offsets) -> None:
        held = self._store.states(self._held).items()
        marks = {name: msgspec.json.decode(state.value, type=Mark) for name, state in held}
        if due := {name: mark for name, mark in marks.items() if reached(stored, mark.after)}:
            coverage = [one for mark in due.values() for one in mark.coverage]
            self._store.write(Batch(coverage=coverage))
            self._store.put_states(self._held, dict.fromkeys(due))


class _ClusterStep(BatchStep):
    """The batch step, timed, and with the posts that the model or the store refuses kept."""

    def __init__(self, analyser: Analyser, store: Store, dead: DeadLetters) -> None:
        super().__init__(analyser, store)
        self._dead = dead

    def prepare(self, events: Iterable[Event]) -> Batch:
        events = list(dict.fromkeys(events))  # An author's deletion comes from each partition.
        with metrics.STAGE_SECONDS.labels("analyse").time():
            try:
                return super().prepare(events)
            except InputError:
                return super().prepare([self._screened(event) for event in events])

    def write(self, batch: Batch) -> Written:
        with metrics.STAGE_SECONDS.labels("write").time():
            written = super().write(batch)
        reasons = {reject.where: reject.reason for reject in written.failed}
        posts = [item.post for item in batch.posts] if reasons else []
        self._dead.add([_letter(post, reasons[post.key]) for post in posts if post.key in reasons])
        return written

    def _screened(self, event: Event) -> Event:
        """Try a post alone, to tell the one that the model fails on from its neighbours."""
        if isinstance(event, Post):
            try:
                super().prepare([event])
            except InputError as error:
                letter = _letter(event, str(error))
                self._dead.add([letter])
                return reject_of(letter.where, letter.reason, letter.value)
        return event


def _letter(post: Post, reason: str) -> DeadLetter:
    return DeadLetter(post.key, reason, post.key.encode(), msgspec.json.encode(post))


def _measure(deliveries: Sequence[Delivery], batch: Batch, written: Written) -> None:
    now = time.time()
    for delivery in deliveries:
        metrics.LATENCY_SECONDS.observe(now - delivery.timestamp)
    metrics.BATCH_RECORDS.observe(len(deliveries))
    metrics.count(
        added=written.added,
        known=written.known,
        refused=written.refused,
        deleted=written.deleted,
        rejected=len(batch.rejects) + len(written.failed),
    )
