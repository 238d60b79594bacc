"""How times, ids, authors and entries are written in the SQLite file."""

import hashlib

import msgspec

from tocsin.storage.entries import Entry, Field

SERIAL_BITS = 24
"""A post's id leaves room for this many bits of posts created in the same second."""

SECOND = 1_000_000
HOUR = 3600 * SECOND

POST_FIELDS = frozenset({Field.HASHTAG, Field.NARRATIVE, Field.TARGET, Field.AIM})
"""The fields with too many values to be part of a profile."""

encode = msgspec.msgpack.Encoder().encode
decode_entry = msgspec.msgpack.Decoder(Entry).decode


def first_id(microseconds: int) -> int:
    """Return the lowest id of the second that a time falls in."""
    return microseconds // SECOND << SERIAL_BITS


def author_number(name: str) -> int:
    """Return a 64-bit stand-in for a pseudonym."""
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest(), signed=True)
