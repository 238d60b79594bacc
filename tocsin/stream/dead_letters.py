"""Records that a worker could not take in, kept whole on a topic of their own with the reason."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple

from tocsin.stream import metrics
from tocsin.stream.kafka import MAX_RECORD_BYTES, Kafka, Offsets, Record

_SENT_AT_ONCE = 500
_LONGEST_LABEL = 1000


class DeadLetter(NamedTuple):
    """A record, where it was found, and what was wrong."""

    where: str
    reason: str
    key: bytes | None
    value: bytes | None
    at: datetime | None = None


class DeadLetters:
    """The dead-letter topic. Letters wait there until they are sent again, or expire."""

    def __init__(self, kafka: Kafka) -> None:
        self._kafka = kafka
        self._topic = kafka.dead_topic
        self._group = f"{kafka.settings.group}-dead"

    def add(self, letters: Sequence[DeadLetter]) -> None:
        """Keep letters, returning once Kafka has them."""
        if letters:
            self._kafka.send(self._topic, map(_record, letters))
        metrics.count(dead_letter=len(letters))

    def waiting(self) -> Iterator[DeadLetter]:
        """Yield the letters that have not been sent again, oldest first."""
        return self._before(self._kafka.ends(self._topic))

    def resend(self) -> int:
        """Put the waiting letters back on the topic of posts, and return how many there were."""
        ends = self._kafka.ends(self._topic)
        letters, sent = self._before(ends), 0
        while some := list(islice(letters, _SENT_AT_ONCE)):
            self._kafka.send(self._kafka.topic, (Record(one.key, one.value) for one in some))
            sent += len(some)
        self._kafka.commit(self._topic, self._group, ends)
        return sent

    def _before(self, ends: Offsets) -> Iterator[DeadLetter]:
        """Yield each letter once, though a record that was read twice failed twice."""
        seen = set()
        starts = self._kafka.committed(self._topic, self._group)
        for record in self._kafka.read(self._topic, starts, ends):
            headers = {name: value.decode(errors="replace") for name, value in record.headers}
            where = headers.get("where", f"{self._topic}@{record.offset}")
            if (identity := (where, hash(record.value))) not in seen:
                seen.add(identity)
                at = datetime.fromtimestamp(record.timestamp / 1000, UTC)
                yield DeadLetter(where, headers.get("reason", ""), record.key, record.value, at)


def _record(letter: DeadLetter) -> Record:
    """Cut what is longer than Tocsin ever sends, so that keeping a letter cannot itself fail."""
    headers = (
        ("where", letter.where.encode()),
        ("reason", letter.reason[:_LONGEST_LABEL].encode()),
    )
    key = (letter.key or letter.where.encode())[:_LONGEST_LABEL]
    return Record(key, (letter.value or b"")[:MAX_RECORD_BYTES], headers)
