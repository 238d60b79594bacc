"""Events as Kafka records: JSON, with a `type` field that says which kind each is."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

import msgspec

from tocsin.errors import InputError
from tocsin.ingest.intake import MAX_RAW_LENGTH
from tocsin.records import MAX_TEXT_LENGTH, Coverage, Deletion, Post, Reject, post_key
from tocsin.stream.kafka import MAX_RECORD_BYTES, Offsets, Record

MARKS_PARTITION = 0


class Mark(msgspec.Struct, frozen=True, tag="mark"):
    """Coverage that holds only once every record before these offsets has been stored."""

    coverage: tuple[Coverage, ...]
    after: Offsets


Message = Post | Deletion | Reject | Mark

_decoder = msgspec.json.Decoder(Message)


def records_of(message: Message, partitions: Iterable[int]) -> Iterator[Record]:
    """Yield the records that carry a message, placed so that no deletion overtakes its post."""
    value = msgspec.json.encode(message)
    match message:
        case Post() if len(value) > MAX_RECORD_BYTES:
            reason = f"the post is over the limit of {MAX_RECORD_BYTES:,} bytes"
            yield from records_of(reject_of(message.key, reason, value), partitions)
        case Post(id=str(native_id)) | Deletion(id=str(native_id)):
            yield Record(post_key(message.platform, native_id).encode(), value)
        case Deletion():  # An author's posts are in every partition.
            yield from (Record(None, value, partition=partition) for partition in partitions)
        case Reject():
            yield Record(message.name.encode(), value)
        case Mark():
            yield Record(None, value, partition=MARKS_PARTITION)


def message_of(value: bytes | None) -> Message:
    """Read a record's value, which any program may have written; raise `InputError` if unsound."""
    try:
        message: Message = _decoder.decode(value or b"")
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not one of Tocsin's records ({error})") from error
    for part in message.coverage if isinstance(message, Mark) else [message]:
        for field in msgspec.structs.astuple(part):
            if isinstance(field, datetime) and field.tzinfo is not UTC:
                raise InputError(f"the time {field.isoformat()} is not in UTC")
    match message:
        case Post() if not message.id or len(message.text) > MAX_TEXT_LENGTH:
            raise InputError(f"the post has no id, or over {MAX_TEXT_LENGTH:,} characters")
        case Deletion(id=None, author=None):
            raise InputError("the deletion names neither a post nor an author")
    return message


def reject_of(where: str, reason: str, value: bytes | None) -> Reject:
    """Return what the store keeps of a record that could not be taken in."""
    raw = (value or b"")[:MAX_RAW_LENGTH].decode(errors="replace")
    return Reject(source="kafka", where=where, reason=reason, raw=raw, seen_at=datetime.now(UTC))
