"""The little of a post that grouping holds in memory."""

import zlib
from datetime import datetime
from typing import NamedTuple

from tocsin.analysis.embeddings import embedding_of
from tocsin.analysis.narratives.wording import FEWEST_WORDS, claim_words
from tocsin.storage.entries import Entry, origin_of, remains_of

Name = str | bytes

_WORD_BITS = 1024


class Member(NamedTuple):
    """A post that may belong to a narrative."""

    key: str
    time: datetime
    narrative: str | None
    """The one that it is in already."""
    embedding: bytes
    """Empty if it makes no claim of its own, and can only follow its original."""
    author: str | None
    """None for a repost, which says nothing of coordination."""
    words: int
    """A bit for each of its words."""
    seeks: tuple[Name, ...]
    """Names under which its original, its reposts or its copies may be known, the surest first."""
    leaves: tuple[Name, ...]
    """Names by which those will find it."""


def member_of(entry: Entry) -> Member | None:
    """Return a post as a member; None if nothing could ever put it in a narrative."""
    post, origin = entry.post, origin_of(entry.post)
    words = claim_words(post.text)
    embedding = embedding_of(entry) if len(words) >= FEWEST_WORDS else b""
    if entry.erased or not (embedding or origin):
        return None
    own = (post.key, embedding) if embedding else (post.key,)
    bits = 0
    if origin:
        seeks, leaves = (origin, *own), (origin, f"reposted {origin}", *own)
    else:
        # Two originals that open alike may go on to differ, so only a repost ties them by that.
        names = remains_of(post)
        seeks, leaves = (*(f"reposted {name}" for name in names), *own), (*names, embedding)
        for word in words:
            bits |= 1 << zlib.crc32(word.encode()) % _WORD_BITS
    author = None if origin else post.author
    return Member(
        post.key, post.created_at, entry.notes.narrative, embedding, author, bits, seeks, leaves
    )
