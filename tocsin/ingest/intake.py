"""The door between a source and the queue: limits, the term filter, keys and pseudonyms."""

import hashlib
import re
from collections.abc import Iterable

from msgspec.structs import replace

from tocsin.ingest.pseudonyms import Pseudonyms
from tocsin.ingest.terms import Terms
from tocsin.records import (
    MAX_TEXT_LENGTH,
    REPOST_PREFIX,
    UNKNOWN_ORIGINAL,
    Coverage,
    Deletion,
    Event,
    Post,
    Reject,
)
from tocsin.words import fold, hashtags_of

MAX_ID_LENGTH = 400
MAX_RAW_LENGTH = 10_000

TEXT_TOO_LONG = f"its text is over the limit of {MAX_TEXT_LENGTH:,} characters"

UNDATED = "?"
"""`Post.id` where a source knows neither a post's id nor its true time."""

_REPOST = re.compile(REPOST_PREFIX)


class Intake:
    """Readies events for the queue. Nothing that it returns names an author."""

    def __init__(self, terms: Terms, pseudonyms: Pseudonyms) -> None:
        self._terms = terms
        self._pseudonyms = pseudonyms
        self.read = 0
        """Posts and rejects seen so far."""
        self.unmatched = 0
        """Posts that the terms left out."""

    def admit(self, events: Iterable[Event]) -> list[Event]:
        """Return the events to queue, in order."""
        return [admitted for event in events if (admitted := self._admit(event))]

    def _admit(self, event: Event) -> Event | None:
        match event:
            case Post():
                self.read += 1
                return self._post(event)
            case Reject():
                self.read += 1
                return replace(event, raw=event.raw[:MAX_RAW_LENGTH])
            case Deletion(author=str(author)):
                return replace(event, author=self._pseudonyms(event.platform, author))
            case Coverage():
                return replace(event, terms=event.terms or self._terms.wanted)
        return event

    def _post(self, post: Post) -> Post | Reject | None:
        if len(post.text) > MAX_TEXT_LENGTH:
            return _reject(post, TEXT_TOO_LONG)
        hashtags = hashtags_of(post.text)
        if post.hashtags:
            hashtags = tuple(dict.fromkeys([*hashtags, *map(fold, post.hashtags)]))
        terms = self._terms.match(post.text, hashtags)
        if terms is None:
            self.unmatched += 1
            if post.edited_at is None:
                return None
        if len(post.id.encode()) > MAX_ID_LENGTH or not post.id.isprintable():
            return _reject(post, f"the id is over {MAX_ID_LENGTH} bytes or has control characters")
        author = self._pseudonyms(post.platform, post.author) if post.author else None
        return replace(
            post,
            id=_content_id(post, author) if post.id in ("", UNDATED) else post.id,
            author=author,
            hashtags=hashtags,
            terms=terms or (),
            only_if_stored=terms is None,
            repost_of=post.repost_of or (UNKNOWN_ORIGINAL if _REPOST.match(post.text) else None),
        )


def _content_id(post: Post, author: str | None) -> str:
    """Name a post that has no sound id by what it is, so that its place in a file is no matter."""
    time = "" if post.id == UNDATED else post.created_at.isoformat()
    content = f"{author}\0{time}\0{post.text}"
    return "h" + hashlib.sha256(content.encode()).hexdigest()[:24]


def _reject(post: Post, reason: str) -> Reject:
    return Reject(
        source=post.platform,
        where=f"post {post.id[:80]!r}",
        reason=reason,
        raw=post.text[:MAX_RAW_LENGTH],
        seen_at=post.seen_at,
    )
