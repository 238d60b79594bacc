"""Bluesky's Jetstream events, in both versions."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from tocsin.errors import InputError
from tocsin.ingest.platforms.shapes import Name, Time, believed, in_utc, shaped
from tocsin.records import Deletion, Event, Post

PLATFORM = "bluesky"
POSTS = "app.bsky.feed.post"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_WHAT = "a Jetstream event"
_GONE = ("deleted", "takendown")
"""An account that is inactive in any other way is expected back."""


class _Commit(Struct):
    operation: str
    collection: str
    rkey: Name
    record: Any = None


class _Account(Struct):
    active: bool
    status: str | None = None


class _Envelope(Struct):
    did: Name
    time_us: Annotated[int, Meta(ge=0, lt=2**57)] | None = None
    time: Time | None = None
    witnessed_at: Time | None = field(name="witnessedAt", default=None)
    commit: _Commit | None = None
    account: _Account | None = None


class _Feature(Struct):
    tag: str | None = None


class _Facet(Struct):
    features: tuple[_Feature, ...] = ()


class _Record(Struct):
    text: str
    created_at: Any = field(name="createdAt", default=None)
    langs: tuple[str, ...] | None = None
    tags: tuple[str, ...] | None = None
    facets: tuple[_Facet, ...] | None = None


def events_of(record: dict[str, Any], seen_at: datetime) -> list[Event]:
    """Return the post or deletion in an event. Likes, follows, reposts and notices hold none."""
    return timed_events_of(record, seen_at)[1]


def timed_events_of(
    record: dict[str, Any], seen_at: datetime
) -> tuple[datetime | None, list[Event]]:
    """Return when Jetstream witnessed an event (None for its own notices), and what it holds."""
    if record.get("$type") in ("error", "info"):
        return None, []
    if isinstance(payload := record.get("payload"), dict):
        # Version 2 wraps the event, and spreads a commit's fields among the envelope's.
        kind = str(payload.get("$type")).rpartition("#")[2]
        if kind == "info":
            return None, []
        record = {kind: payload, **payload}
    event = shaped(record, _Envelope, _WHAT)
    if event.time_us is not None:
        time = EPOCH + timedelta(microseconds=event.time_us)
    elif stamp := event.witnessed_at or event.time:
        time = in_utc(stamp)
    else:
        raise InputError(f"it is not {_WHAT} (it has no time)")

    if event.commit and event.commit.collection == POSTS:
        return time, [_change(event.did, event.commit, time, seen_at)]
    if event.account and not event.account.active and event.account.status in _GONE:
        return time, [Deletion(platform=PLATFORM, author=event.did, seen_at=seen_at)]
    return time, []


def _change(did: str, commit: _Commit, witnessed: datetime, seen_at: datetime) -> Post | Deletion:
    uri = f"at://{did}/{POSTS}/{commit.rkey}"
    if commit.operation == "delete":
        return Deletion(platform=PLATFORM, id=uri, seen_at=seen_at)
    post = shaped(commit.record, _Record, "a Bluesky post")
    edited = commit.operation == "update"
    claimed = _claimed(post) or witnessed
    marked = [one.tag for facet in post.facets or () for one in facet.features if one.tag]
    return Post(
        id=uri,
        platform=PLATFORM,
        # An edit comes long after its post, which is no reason to doubt the post's time.
        created_at=min(claimed, witnessed) if edited else believed(claimed, witnessed),
        seen_at=seen_at,
        text=post.text,
        lang=post.langs[0] if post.langs and len(post.langs) == 1 else None,
        author=did,
        url=f"https://bsky.app/profile/{did}/post/{commit.rkey}",
        hashtags=(*marked, *(post.tags or ())),
        edited_at=witnessed if edited else None,
    )


def _claimed(post: _Record) -> datetime | None:
    """Return `createdAt`, which is whatever the author's app wrote, if it is a time at all."""
    try:
        claimed = datetime.fromisoformat(post.created_at)
        return claimed.astimezone(UTC) if claimed.tzinfo and claimed > EPOCH else None
    except (TypeError, ValueError, OverflowError):
        return None
