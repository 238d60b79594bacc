"""X's API v2: pages, stream lines and flattened posts, under the old field names or the new."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from msgspec import Struct

from tocsin.errors import InputError
from tocsin.ingest.platforms.shapes import Name, Time, in_utc, shaped
from tocsin.records import Event, Post, Reject

PLATFORM = "x"

_FIRST_ID_TIME = datetime(2010, 11, 4, 1, 42, 54, 657_000, tzinfo=UTC)


class _Note(Struct):
    text: str


class _User(Struct):
    id: str | None = None
    username: str | None = None


class _Tweet(Struct):
    """A post, or a reference to one, which holds the post itself once it has been flattened."""

    id: Name
    type: str | None = None
    text: str | None = None
    created_at: Time | None = None
    lang: str | None = None
    author_id: str | None = None
    author: _User | None = None
    note_tweet: _Note | None = None
    note_post: _Note | None = None
    referenced_tweets: "tuple[_Tweet, ...] | None" = None
    referenced_posts: "tuple[_Tweet, ...] | None" = None
    edit_history_tweet_ids: tuple[Name, ...] | None = None
    edit_history_post_ids: tuple[Name, ...] | None = None

    @property
    def first_id(self) -> str:
        """Each edit has a new id; the first one names them all."""
        return (self.edit_history_tweet_ids or self.edit_history_post_ids or (self.id,))[0]

    @property
    def full_text(self) -> str | None:
        note = self.note_tweet or self.note_post
        return note.text if note else self.text

    @property
    def reposted(self) -> "_Tweet | None":
        references = self.referenced_tweets or self.referenced_posts or ()
        return next((one for one in references if one.type in ("retweeted", "reposted")), None)


class _Includes(Struct):
    tweets: list[dict[str, Any]] = []
    posts: list[dict[str, Any]] = []
    users: list[_User] = []


class _Response(Struct):
    data: list[Any] | dict[str, Any] | None = None
    includes: _Includes = msgspec.field(default_factory=_Includes)


def events_of(record: dict[str, Any], seen_at: datetime) -> list[Event]:
    """Return a record's posts. Those it only refers to are context, and are left out.

    A malformed post on a page becomes a `Reject`, so that the rest of the page is kept.
    """
    if "id" in record or record.keys().isdisjoint(("data", "meta", "errors")):
        return [_post(record, {}, {}, seen_at)]
    response = shaped(record, _Response, "a response from X")
    included = response.includes
    originals = {str(one.get("id")): one for one in (*included.tweets, *included.posts)}
    names = {user.id: user.username for user in included.users}
    if isinstance(response.data, dict):
        return [_post(response.data, originals, names, seen_at)]
    events: list[Event] = []
    for item in response.data or ():
        try:
            events.append(_post(item, originals, names, seen_at))
        except InputError as error:
            raw = msgspec.json.encode(item).decode()
            events.append(
                Reject(source=PLATFORM, where="a page", reason=str(error), raw=raw, seen_at=seen_at)
            )
    return events


def link_to(id_: str) -> str:
    """Return a link to a post that, unlike X's usual one, does not name its author."""
    return f"https://x.com/i/status/{id_}"


def unescaped(text: str) -> str:
    """Undo, once, the three HTML entities that X writes."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _post(
    item: object,
    originals: Mapping[str, object],
    names: Mapping[str | None, str | None],
    seen_at: datetime,
) -> Post:
    tweet = shaped(item, _Tweet, "a post from X")
    original = tweet.reposted
    if original and original.id in originals:
        original = shaped(originals[original.id], _Tweet, "a repost of a post from X")
    whole = original.full_text if original else None
    text = whole or tweet.full_text
    if text is None:
        raise InputError("the post has no text")
    # X sends `created_at` only to those who ask for it.
    created_at = in_utc(tweet.created_at) if tweet.created_at else time_in(tweet.id)
    if created_at is None:
        raise InputError("the post has no created_at")
    name = tweet.author.username if tweet.author else names.get(tweet.author_id)
    return Post(
        id=tweet.first_id,
        platform=PLATFORM,
        created_at=created_at,
        seen_at=seen_at,
        text=unescaped(text),
        lang=tweet.lang,
        author=name or tweet.author_id,
        url=link_to(tweet.id),
        repost_of=original.first_id if original else None,
        edited_at=created_at if tweet.id != tweet.first_id else None,
        truncated=bool(original and not whole and text.endswith("…")),
    )


def time_in(id_: str) -> datetime | None:
    """Return the time that an id holds, if it has the form of a post's."""
    if not (id_.isascii() and id_.isdigit() and 17 <= len(id_) <= 19):
        return None
    return _FIRST_ID_TIME + timedelta(milliseconds=int(id_) >> 22)
