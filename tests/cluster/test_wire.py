from datetime import UTC

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.making import coverage, deletion, post
from tocsin.errors import InputError
from tocsin.records import MAX_TEXT_LENGTH, Reject
from tocsin.stream.kafka import MAX_RECORD_BYTES
from tocsin.stream.wire import Mark, message_of, records_of

PARTITIONS = range(3)


def record_of(message):
    [record] = records_of(message, PARTITIONS)
    return record


@given(st.text(min_size=1), st.text(), st.datetimes(timezones=st.just(UTC)))
def test_a_post_arrives_as_it_was_sent_under_the_key_of_its_deletion(id_, text, time):
    sent = post(id_, text, created_at=time, hashtags=("a",))
    assert message_of(record_of(sent).value) == sent
    assert record_of(sent).key == record_of(deletion(id_)).key == sent.key.encode()


def test_a_mark_arrives_as_it_was_sent():
    mark = Mark((coverage(0, 1, terms=("measles",)),), {0: 5, 1: 0})
    assert message_of(record_of(mark).value) == mark


def test_an_authors_deletion_goes_to_every_partition():
    records = records_of(deletion(author="someone"), PARTITIONS)
    assert [record.partition for record in records] == list(PARTITIONS)


def test_the_longest_post_fits_and_a_larger_one_becomes_a_reject():
    longest = post(text="\x01" * MAX_TEXT_LENGTH)
    assert message_of(record_of(longest).value) == longest
    assert isinstance(message_of(record_of(post(url="x" * MAX_RECORD_BYTES)).value), Reject)


@given(st.none() | st.binary() | st.text().map(msgspec.json.encode))
def test_other_bytes_are_refused(value):
    with pytest.raises(InputError):
        message_of(value)


@pytest.mark.parametrize(
    "message",
    [
        post(created_at=post().created_at.replace(tzinfo=None)),
        post(""),
        post(text="x" * (MAX_TEXT_LENGTH + 1)),
        deletion(),
        coverage(0, 1),
    ],
    ids=["no zone", "no id", "too long", "deletes nothing", "coverage with no offsets"],
)
def test_unsound_records_are_refused(message):
    with pytest.raises(InputError):
        message_of(msgspec.json.encode(message))
