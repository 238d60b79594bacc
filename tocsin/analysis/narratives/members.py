"""The little of a post that grouping holds in memory."""

import zlib
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from tocsin.analysis.embeddings import embedding_of
from tocsin.analysis.narratives.wording import claim_words
from tocsin.storage.entries import Entry, origin_of, remains_of

Name = str | bytes

STEMS = 2**18
FEWEST_WORDS = 5
"""A shorter text makes no claim."""


class Member(NamedTuple):
    """A post that may belong to a narrative."""

    key: str
    time: datetime
    lang: str | None
    narrative: str | None
    """The one that it is in already."""
    embedding: bytes
    """Empty if it makes no claim of its own, and can only follow its original."""
    author: str | None
    """None for a repost, which says nothing of coordination."""
    stems: tuple[int, ...]
    """A number below `STEMS` for each distinct beginning of a word."""
    seeks: tuple[Name, ...]
    """Names under which its original, its reposts or its copies may be known, the surest first."""
    leaves: tuple[Name, ...]
    """Names by which those will find it."""


def members_of(entries: Iterable[Entry]) -> Iterator[Member]:
    """Yield the posts that could be in a narrative. A text is read once for all its reposts."""
    reposts: dict[tuple[str, str, str], Member | None] = {}
    for entry in entries:
        post = entry.post
        if entry.erased:
            continue
        if post.repost_of is None:
            member = _member_of(entry)
        else:
            if (same := (post.platform, post.repost_of, post.text)) not in reposts:
                reposts[same] = _member_of(entry)
            member = (first := reposts[same]) and first._replace(
                key=post.key, time=post.created_at, narrative=entry.notes.narrative
            )
        if member:
            yield member


def _member_of(entry: Entry) -> Member | None:
    post, origin = entry.post, origin_of(entry.post)
    words = claim_words(post.text)
    embedding = embedding_of(entry) if len(words) >= FEWEST_WORDS else b""
    if not (embedding or origin):
        return None
    own = (embedding,) if embedding else ()
    if origin:
        seeks, leaves = (origin, *own), (origin, f"reposted {origin}", *own)
    else:
        # Two originals that open alike may go on to differ, so only a repost ties them by that.
        names = remains_of(post)
        seeks, leaves = (
            (*(f"reposted {name}" for name in names), post.key, *own),
            (*names, embedding),
        )
    # Five letters, after Arabic's article, bring most forms of a word together.
    stems = {zlib.crc32(word.removeprefix("ال")[:5].encode()) % STEMS for word in words}
    return Member(
        key=post.key,
        time=post.created_at,
        lang=post.lang,
        narrative=entry.notes.narrative,
        embedding=embedding,
        author=None if origin else post.author,
        stems=tuple(stems),
        seeks=seeks,
        leaves=leaves,
    )
