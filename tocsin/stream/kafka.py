"""The connection to Kafka: topics, offsets, and sends that wait to be acknowledged."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple, TypeVar

from tocsin.config.cluster import KafkaSettings
from tocsin.errors import needs_extra
from tocsin.stream.access import Access

with needs_extra("cluster"):
    from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetSpec, errors
    from kafka.net.compat import KafkaNetClient
    from kafka.protocol.consumer import OffsetTimestamp
    from kafka.structs import OffsetAndMetadata, TopicPartition

CONNECT_SECONDS = 10
SEND_SECONDS = 30
MAX_RECORD_BYTES = 2_000_000
_MAX_REQUEST_BYTES = 2 * MAX_RECORD_BYTES
_SEGMENT = timedelta(hours=1)
_PAUSE_SECONDS = 0.2
_PRODUCING = {
    "acks": "all",
    "enable_idempotence": True,
    "compression_type": "gzip",
    "linger_ms": 1000,  # The flush is what sends them.
    "batch_size": 256_000,
    "max_request_size": _MAX_REQUEST_BYTES,
    "max_block_ms": CONNECT_SECONDS * 1000,
    "allow_auto_create_topics": False,
}

Answer = TypeVar("Answer")

Offsets = dict[int, int]
"""For each partition, the offset of the next record."""


class Record(NamedTuple):
    """A Kafka record to send. With no partition, its key chooses one."""

    key: bytes | None
    value: bytes | None
    headers: tuple[tuple[str, bytes], ...] = ()
    partition: int | None = None


class Kafka:
    """Connects when first used, and afresh after any failure. Thread-safe.

    A call that may succeed later raises `UnavailableError`; a refusal, `ConfigError`.
    """

    def __init__(self, settings: KafkaSettings) -> None:
        self.settings = settings
        self.access = Access(settings)
        self.topic = settings.topic
        self.dead_topic = f"{settings.topic}-dead"
        self._clients: dict[type, Any] = {}
        self._locks = {kind: threading.RLock() for kind in (KafkaAdminClient, KafkaProducer)}

    def topics(self) -> set[str]:
        """Return the names of the topics that exist."""
        return self._ask(lambda admin: set(admin.list_topics()))

    def create_topics(self, retention: timedelta | None = None) -> None:
        """Create the topics that are missing, keeping records no longer than `retention`."""
        kept = min(self.settings.retention, retention or timedelta.max)
        partitions = {self.topic: self.settings.partitions, self.dead_topic: 1}

        def create(admin: Any) -> None:
            for name in partitions.keys() - admin.list_topics():
                brokers = len(admin.describe_cluster()["brokers"])
                replicas = self.settings.replicas or min(3, brokers)
                configs = {
                    "cleanup.policy": "delete",
                    "retention.ms": _milliseconds(kept),
                    "segment.ms": _milliseconds(_SEGMENT),  # Only a closed segment expires.
                    "max.message.bytes": _MAX_REQUEST_BYTES,
                    "min.insync.replicas": min(2, max(1, replicas - 1)),
                }
                topic = {
                    "num_partitions": partitions[name],
                    "replication_factor": replicas,
                    "configs": {key: str(value) for key, value in configs.items()},
                }
                with suppress(errors.TopicAlreadyExistsError):  # Another process got there first.
                    admin.create_topics({name: topic}, wait_for_metadata=True)

        self._ask(create)

    def send(self, topic: str, records: Iterable[Record]) -> Offsets:
        """Send records in order, and once every replica has them, return where they end."""
        with self._translated(), self._client(KafkaProducer, **_PRODUCING) as producer:
            sent = [
                producer.send(topic, value, key, list(headers), partition)
                for key, value, headers, partition in records
            ]
            producer.flush(SEND_SECONDS)
            places = [future.get(SEND_SECONDS) for future in sent]
        return {place.partition: place.offset + 1 for place in places}

    def read(self, topic: str, starts: Offsets, ends: Offsets) -> Iterator[Any]:
        """Yield a topic's records between two sets of offsets, outside any group."""
        with (
            self._translated(),
            closing(self._connect(KafkaConsumer, auto_offset_reset="earliest")) as consumer,
        ):
            for partition, end in ends.items():
                place = TopicPartition(topic, partition)
                consumer.assign([place])
                consumer.seek(place, starts[partition])
                while consumer.position(place) < end:
                    records = consumer.poll(SEND_SECONDS * 1000).get(place)
                    if not records:
                        raise errors.KafkaTimeoutError(f"{topic} could not be read")
                    yield from (record for record in records if record.offset < end)

    def ends(self, topic: str) -> Offsets:
        """Return where the next record will go in each partition."""
        return self._offsets(topic, OffsetSpec.LATEST)

    def offsets_at(self, topic: str, since: datetime) -> Offsets:
        """Return the first record that each partition received at or after a time."""
        ends = self.ends(topic)
        found = self._offsets(topic, OffsetTimestamp(max(0, int(since.timestamp() * 1000))))
        return {partition: ends[partition] if at < 0 else at for partition, at in found.items()}

    def committed(self, topic: str, group: str) -> Offsets:
        """Return where a group would go on reading each partition."""
        offsets = self._offsets(topic, OffsetSpec.EARLIEST)
        for place, done in self._ask(lambda admin: admin.list_group_offsets(group))[group].items():
            if place.topic == topic:
                offsets[place.partition] = max(done.offset, offsets.get(place.partition, 0))
        return offsets

    def commit(self, topic: str, group: str, offsets: Offsets) -> None:
        """Set the offsets of a group that has no members."""
        places = {
            TopicPartition(topic, partition): OffsetAndMetadata(offset, "", None)
            for partition, offset in offsets.items()
        }

        def alter(admin: Any) -> None:
            for error in admin.alter_group_offsets(group, places).values():
                if error is not errors.NoError:
                    raise error

        self._ask(alter)

    def close(self) -> None:
        """Release connections, giving up whatever has not been acknowledged."""
        for kind in self._locks:
            self._drop(kind)

    def _offsets(self, topic: str, spec: object) -> Offsets:
        def look_up(admin: Any) -> Any:
            [described] = admin.describe_topics([topic])
            if described["error_code"]:
                raise errors.for_code(described["error_code"])(topic)
            places = [
                TopicPartition(topic, one["partition_index"]) for one in described["partitions"]
            ]
            return admin.list_partition_offsets(dict.fromkeys(places, spec))

        return {place.partition: one.offset for place, one in self._ask(look_up).items()}

    def _ask(self, question: Callable[[Any], Answer]) -> Answer:
        """Use the admin client, again while a new topic, group or broker answers "not yet"."""
        deadline, timeout_ms = time.monotonic() + SEND_SECONDS, CONNECT_SECONDS * 1000
        with self._translated():
            while True:
                try:
                    with self._client(KafkaAdminClient, request_timeout_ms=timeout_ms) as admin:
                        return question(admin)
                except errors.BrokerResponseError as error:
                    if not error.retriable or time.monotonic() > deadline:
                        raise
                time.sleep(_PAUSE_SECONDS)

    @contextmanager
    def _client(self, kind: type, **options: object) -> Iterator[Any]:
        with self._locks[kind]:
            try:
                if kind not in self._clients:
                    self._clients[kind] = self._connect(kind, **options)
                yield self._clients[kind]
            except errors.KafkaError:
                self._drop(kind)
                raise

    def _drop(self, kind: type) -> None:
        if client := self._clients.pop(kind, None):
            with suppress(errors.KafkaError):
                client.close(0) if kind is KafkaProducer else client.close()

    def _connect(self, kind: type, **options: object) -> Any:
        """A client that fails to connect would leave its thread and sockets open, at each try."""
        with ExitStack() as on_failure:
            client = kind(
                kafka_client=lambda **config: on_failure.enter_context(
                    closing(KafkaNetClient(**config))
                ),
                bootstrap_servers=self.access.brokers,
                bootstrap_timeout_ms=CONNECT_SECONDS * 1000,
                reconnect_backoff_max_ms=2000,
                **self.access.options,
                **options,
            )
            on_failure.pop_all()
        return client

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except errors.KafkaError as error:
            raise self.access.explained(error) from error


def reached(offsets: Mapping[int, int], goal: Mapping[int, int]) -> bool:
    """Say whether every partition has come as far as the goal."""
    return all(offsets.get(partition, offset) >= offset for partition, offset in goal.items())


def _milliseconds(duration: timedelta) -> int:
    return duration // timedelta(milliseconds=1)
