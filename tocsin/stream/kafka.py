"""The connection to Kafka: security, topics, offsets, and sends that wait to be acknowledged."""

import logging
import ssl
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from tocsin.config.cluster import KafkaSettings
from tocsin.errors import ConfigError, UnavailableError, needs_extra

with needs_extra("cluster"):
    from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetSpec, errors
    from kafka.protocol.consumer import OffsetTimestamp
    from kafka.structs import OffsetAndMetadata, TopicPartition

CONNECT_SECONDS = 10
SEND_SECONDS = 30
MAX_RECORD_BYTES = 2_000_000
_MAX_REQUEST_BYTES = 2 * MAX_RECORD_BYTES
_SEGMENT = timedelta(hours=1)
_CONNECTION_LOG = logging.getLogger("kafka.net.manager")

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
        if not settings.brokers:
            raise ConfigError("This needs Kafka: set kafka.brokers or TOCSIN_KAFKA__BROKERS.")
        self.settings = settings
        self.brokers = settings.brokers.split(",")
        self.topic = settings.topic
        self.dead_topic = f"{settings.topic}-dead"
        self.tls = _tls(settings) if settings.encrypted else None
        self._clients: dict[type, Any] = {}
        self._locks = {kind: threading.RLock() for kind in (KafkaAdminClient, KafkaProducer)}

    def topics(self) -> set[str]:
        """Return the names of the topics that exist."""
        with self._admin() as admin:
            return set(admin.list_topics())

    def create_topics(self, retention: timedelta | None = None) -> None:
        """Create the topics that are missing, keeping records no longer than `retention`."""
        kept = min(self.settings.retention, retention or timedelta.max)
        partitions = {self.topic: self.settings.partitions, self.dead_topic: 1}
        with self._admin() as admin:
            for name in partitions.keys() - self.topics():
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

    def send(self, topic: str, records: Iterable[Record]) -> Offsets:
        """Send records in order, and once every replica has them, return where they end."""
        with self._client(
            KafkaProducer,
            acks="all",
            enable_idempotence=True,
            compression_type="gzip",
            linger_ms=1000,  # The flush is what sends them.
            batch_size=256_000,
            max_request_size=_MAX_REQUEST_BYTES,
            max_block_ms=CONNECT_SECONDS * 1000,
            allow_auto_create_topics=False,
        ) as producer:
            sent = [
                producer.send(topic, value, key, list(headers), partition)
                for key, value, headers, partition in records
            ]
            producer.flush(SEND_SECONDS)
            places = [future.get(SEND_SECONDS) for future in sent]
        return {place.partition: place.offset + 1 for place in places}

    def read(self, topic: str, starts: Offsets, ends: Offsets) -> Iterator[Any]:
        """Yield a topic's records between two sets of offsets, outside any group."""
        with self._translated():
            consumer = KafkaConsumer(**self._connection(), auto_offset_reset="earliest")
            try:
                for partition, end in ends.items():
                    place = TopicPartition(topic, partition)
                    consumer.assign([place])
                    consumer.seek(place, starts[partition])
                    while consumer.position(place) < end:
                        records = consumer.poll(SEND_SECONDS * 1000).get(place)
                        if not records:
                            raise errors.KafkaTimeoutError(f"{topic} could not be read")
                        yield from (record for record in records if record.offset < end)
            finally:
                consumer.close()

    def ends(self, topic: str) -> Offsets:
        """Return where the next record will go in each partition."""
        return self._offsets(topic, OffsetSpec.LATEST)

    def offsets_at(self, topic: str, time: datetime) -> Offsets:
        """Return the first record that each partition received at or after a time."""
        ends = self.ends(topic)
        found = self._offsets(topic, OffsetTimestamp(max(0, int(time.timestamp() * 1000))))
        return {partition: ends[partition] if at < 0 else at for partition, at in found.items()}

    def committed(self, topic: str, group: str) -> Offsets:
        """Return where a group would go on reading each partition."""
        offsets = self._offsets(topic, OffsetSpec.EARLIEST)
        with self._admin() as admin:
            for place, done in admin.list_group_offsets(group)[group].items():
                if place.topic == topic:
                    offsets[place.partition] = max(done.offset, offsets.get(place.partition, 0))
        return offsets

    def commit(self, topic: str, group: str, offsets: Offsets) -> None:
        """Set the offsets of a group that has no members."""
        places = {
            TopicPartition(topic, partition): OffsetAndMetadata(offset, "", None)
            for partition, offset in offsets.items()
        }
        with self._admin() as admin:
            for error in admin.alter_group_offsets(group, places).values():
                if error is not errors.NoError:
                    raise error

    def close(self) -> None:
        """Release connections, giving up whatever has not been acknowledged."""
        for kind in self._locks:
            self._drop(kind)

    def _offsets(self, topic: str, spec: object) -> Offsets:
        with self._admin() as admin:
            [described] = admin.describe_topics([topic])
            if described["error_code"]:
                raise errors.for_code(described["error_code"])(topic)
            places = [
                TopicPartition(topic, one["partition_index"]) for one in described["partitions"]
            ]
            found = admin.list_partition_offsets(dict.fromkeys(places, spec))
        return {place.partition: one.offset for place, one in found.items()}

    def _admin(self) -> Any:
        return self._client(KafkaAdminClient, request_timeout_ms=CONNECT_SECONDS * 1000)

    @contextmanager
    def _client(self, kind: type, **options: object) -> Iterator[Any]:
        with self._locks[kind], self._translated():
            try:
                if kind not in self._clients:
                    self._clients[kind] = kind(**self._connection(), **options)
                yield self._clients[kind]
            except errors.KafkaError:
                self._drop(kind)
                raise

    def _drop(self, kind: type) -> None:
        if client := self._clients.pop(kind, None):
            with suppress(errors.KafkaError):
                client.close(0) if kind is KafkaProducer else client.close()

    def _connection(self) -> dict[str, object]:
        settings = self.settings
        protocol = "SSL" if self.tls else "PLAINTEXT"
        options: dict[str, object] = {
            "bootstrap_servers": self.brokers,
            "client_id": "tocsin",
            "bootstrap_timeout_ms": CONNECT_SECONDS * 1000,
            "reconnect_backoff_max_ms": 2000,
            "security_protocol": f"SASL_{protocol}" if settings.password else protocol,
            "ssl_context": self.tls,
        }
        if settings.password:
            options["sasl_mechanism"] = settings.mechanism
            options["sasl_plain_username"] = settings.username
            options["sasl_plain_password"] = settings.password.get_secret_value()
        return options

    @contextmanager
    def _translated(self) -> Iterator[None]:
        name, failures = f"Kafka at {self.settings.brokers}", _ConnectionFailures()
        _CONNECTION_LOG.addHandler(failures)
        try:
            yield
        except errors.KafkaError as error:
            cause = failures.first or error
            if isinstance(cause, _REFUSALS) or "[SSL: CERTIFICATE" in str(cause):
                raise ConfigError(
                    f"The connection to {name} is refused ({cause}): check the [kafka] settings."
                ) from error
            raise UnavailableError(f"{name} is not available ({cause}).") from error
        finally:
            _CONNECTION_LOG.removeHandler(failures)


class _ConnectionFailures(logging.Handler):
    """kafka-python raises the same time-out for a wrong password as for a dead broker.

    The true cause is only in its log.
    """

    first: Exception | None = None

    def emit(self, record: logging.LogRecord) -> None:
        causes = (one for one in record.args or () if isinstance(one, Exception))
        self.first = self.first or next(causes, None)


_REFUSALS = (
    errors.AuthorizationError,
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.InvalidReplicationFactorError,
    errors.InvalidConfigurationError,
    errors.PolicyViolationError,
    errors.MessageSizeTooLargeError,
)


def reached(offsets: Mapping[int, int], goal: Mapping[int, int]) -> bool:
    """Say whether every partition has come as far as the goal."""
    return all(offsets.get(partition, offset) >= offset for partition, offset in goal.items())


def _tls(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file)
    except ssl.SSLError as error:
        raise ConfigError(f"A certificate or key in [kafka] is not PEM: {error}.") from error
    return context


def _milliseconds(duration: timedelta) -> int:
    return duration // timedelta(milliseconds=1)
