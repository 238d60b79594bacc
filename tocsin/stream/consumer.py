"""Reading the topic with a Faust agent, in a way that loses nothing.

Faust's own acknowledgements are off. It gives them to records that it skips in a rebalance, can
commit over a hole, and restarts a failed agent without seeking back. Here an offset is committed
only when asked, and any failure ends the process, so that the next one starts from that offset.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from tempfile import TemporaryDirectory
from typing import Any

from tocsin.errors import UnavailableError, needs_extra
from tocsin.stream.batching import BATCH_EVENTS
from tocsin.stream.kafka import Kafka, Offsets

with needs_extra("cluster"):
    import faust
    from faust.exceptions import ConsumerNotStarted
    from faust.types import TP

GATHER_SECONDS = 0.1
"""Short, since ingest has gathered the records into bursts already."""

LEAVE_SECONDS = 10

Delivery = Any
"""Faust's `Message`: a record with its `partition`, `offset`, `timestamp`, `key` and `value`."""


class Consumer:
    """One member of a consumer group."""

    def __init__(self, kafka: Kafka, group: str, folder: str) -> None:
        self._topic = kafka.topic
        self._taken: asyncio.Queue[list[Delivery]] = asyncio.Queue(1)
        self._failure: BaseException | None = None
        self._expected: dict[tuple[int, int], int] = {}
        session = kafka.settings.session_timeout.total_seconds()
        self._app: Any = faust.App(
            group,
            broker=[f"kafka://{broker}" for broker in kafka.access.brokers],
            broker_credentials=_credentials(kafka),
            broker_session_timeout=session,
            broker_heartbeat_interval=min(1.0, session / 4),
            broker_max_poll_records=BATCH_EVENTS,
            consumer_auto_offset_reset="earliest",
            key_serializer="raw",
            value_serializer="raw",
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            web_enabled=False,
            web_bind="127.0.0.1",
            datadir=folder,
        )
        self._app.agent(self._app.topic(kafka.topic, acks=False), name="take")(self._take)

    @classmethod
    @asynccontextmanager
    async def joined(cls, kafka: Kafka, group: str) -> AsyncIterator["Consumer"]:
        """Join a group, and leave it afterwards so that the others take over at once."""
        with TemporaryDirectory() as folder:
            consumer = cls(kafka, group, folder)
            starting = asyncio.create_task(consumer._start())
            try:
                yield consumer
            finally:
                starting.cancel()
                with suppress(TimeoutError):
                    await asyncio.wait_for(consumer._app.stop(), LEAVE_SECONDS)

    async def batches(self) -> AsyncGenerator[list[Delivery]]:
        """Yield micro-batches, each partition's records in order and with none left out."""
        while True:
            if failure := self._failure or self._app.crash_reason:
                raise UnavailableError(
                    f"Reading from Kafka failed ({failure!r}): start the worker again."
                )
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    deliveries = await self._taken.get()
                yield deliveries

    async def commit(self, offsets: Offsets) -> None:
        """Commit offsets. Those of a partition that has moved are dropped: it is read again."""
        owned = self.partitions()
        if ours := {TP(self._topic, one): offsets[one] for one in owned & offsets.keys()}:
            await self._app.consumer._commit(ours)  # Its public commit takes no offsets.

    def partitions(self) -> set[int]:
        """Return the partitions that this member reads."""
        with suppress(ConsumerNotStarted):
            return {place.partition for place in self._app.consumer.assignment()}
        return set()

    async def _start(self) -> None:
        try:
            await self._app.start()
        except Exception as error:  # noqa: BLE001 - `batches` raises it.
            self._failure = error

    async def _take(self, stream: Any) -> None:
        try:
            async for events in stream.noack_take(BATCH_EVENTS, within=GATHER_SECONDS):
                await self._taken.put([self._in_turn(event.message) for event in events])
        except Exception as error:  # noqa: BLE001 - `batches` raises it.
            self._failure = error
            await asyncio.Future()  # Were the agent to end, Faust would start it further on.

    def _in_turn(self, delivery: Delivery) -> Delivery:
        reading = (delivery.generation_id, delivery.partition)
        if delivery.offset > (expected := self._expected.get(reading, delivery.offset)):
            raise LookupError(
                f"partition {delivery.partition} leapt from offset {expected} to {delivery.offset}"
            )
        self._expected[reading] = delivery.offset + 1
        return delivery


def _credentials(kafka: Kafka) -> Any:
    settings, tls = kafka.settings, kafka.access.tls
    if settings.password:
        return faust.SASLCredentials(
            username=settings.username,
            password=settings.password.get_secret_value(),
            mechanism=settings.mechanism,
            ssl_context=tls,
        )
    return faust.SSLCredentials(tls) if tls else None
