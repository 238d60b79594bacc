"""The JSON of platforms and their collectors, each recognised by its shape."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from msgspec import Struct

from tocsin.ingest.files import twitter
from tocsin.ingest.files.identity import clean_id
from tocsin.ingest.files.json_values import CHAT
from tocsin.ingest.files.text import unescaped
from tocsin.ingest.files.times import Times
from tocsin.ingest.platforms import bluesky, mastodon, x
from tocsin.ingest.platforms.shapes import Name, shaped
from tocsin.records import UNKNOWN_ORIGINAL, Deletion, Event, Post

Reader = Callable[[dict[str, Any], datetime, Times], list[Event]]

_X_FIELDS = ("edit_history_tweet_ids", "edit_history_post_ids", "referenced_tweets", "__twarc")
_REDDIT_GONE = ("[deleted]", "[removed]")


def reader_for(record: dict[str, Any]) -> Reader | None:
    """Return the reader that knows a record's shape; None if it is only named fields."""
    if ("did" in record and "time_us" in record) or record.get("$type") in ("message", "error"):
        return lambda record, seen_at, _: bluesky.events_of(record, seen_at)
    if "source_platform" in record and isinstance(record.get("data"), dict):
        return _ZEESCHUIMER.get(str(record["source_platform"]).removeprefix("www."))
    if twitter.is_v1(record):
        return twitter.v1_events
    if _is_x(record):
        return lambda record, seen_at, _: x.events_of(record, seen_at)
    if "content" in record and "uri" in record and isinstance(record.get("account"), dict):
        return lambda record, seen_at, _: mastodon.events_of(record, seen_at)
    if "created_utc" in record and "subreddit" in record and "id" in record:
        return _reddit
    return _telegram if CHAT in record and "date" in record and "type" in record else None


def _is_x(record: dict[str, Any]) -> bool:
    if "id" not in record:
        data = record.get("data")
        if data is None:
            return bool(record) and record.keys() <= {"meta", "errors", "__twarc"}
        is_post = isinstance(data, dict) and "id" in data and _is_x(data)
        return is_post or "includes" in record or (isinstance(data, list) and "meta" in record)
    id_, time = record["id"], record.get("created_at", "Z")
    if not (isinstance(id_, str) and id_.isdigit() and str(time).endswith("Z")):
        return False
    return any(name in record for name in _X_FIELDS) or (len(id_) > 16 and "author_id" in record)


class _Reddit(Struct):
    id: Name
    created_utc: str | int | float
    author: str | None = None
    title: str | None = None
    selftext: str | None = None
    body: str | None = None
    permalink: str | None = None


def _reddit(record: dict[str, Any], seen_at: datetime, times: Times) -> list[Event]:
    item = shaped(record, _Reddit, "a Reddit post or comment")
    parts = [part for part in (item.title, item.selftext, item.body) if part not in _REDDIT_GONE]
    meta = record.get("_meta")
    if item.body in _REDDIT_GONE or (isinstance(meta, dict) and meta.get("was_deleted_later")):
        return [Deletion(platform="reddit", id=item.id, seen_at=seen_at)]
    path = item.permalink or ""
    return [
        Post(
            id=item.id,
            platform="reddit",
            created_at=times.read(str(item.created_utc)),
            seen_at=seen_at,
            text=unescaped("\n\n".join(filter(None, parts))),
            author=None if item.author in _REDDIT_GONE else item.author,
            url=f"https://www.reddit.com{path}" if path.startswith("/r/") else None,
        )
    ]


class _Piece(Struct):
    text: str


class _Message(Struct):
    id: int
    type: str
    date: str
    date_unixtime: str | int | None = None
    edited_unixtime: str | int | None = None
    from_id: str | int | None = None
    text: str | list[str | _Piece] | None = None


def _telegram(record: dict[str, Any], seen_at: datetime, times: Times) -> list[Event]:
    message, chat = shaped(record, _Message, "a Telegram message"), record[CHAT]
    text = "".join(piece if isinstance(piece, str) else piece.text for piece in message.text or "")
    if message.type == "service" or not text:
        return []
    chat_id = clean_id(str(chat.get("id"))) if isinstance(chat, dict) else ""
    return [
        Post(
            id=f"{chat_id}/{message.id}" if chat_id else "",  # Each chat counts its own messages.
            platform="telegram",
            created_at=times.read(str(message.date_unixtime or message.date)),
            seen_at=seen_at,
            text=text,
            author=str(message.from_id or "") or None,
            repost_of=UNKNOWN_ORIGINAL if "forwarded_from" in record else None,
            edited_at=times.read(str(message.edited_unixtime)) if message.edited_unixtime else None,
        )
    ]


class _Account(Struct, rename={"unique_id": "uniqueId"}):
    unique_id: str | None = None
    username: str | None = None


class _Video(Struct, rename="camel"):
    id: Name
    create_time: str | int
    desc: str = ""
    author: _Account | str | None = None


def _tiktok(record: dict[str, Any], seen_at: datetime, times: Times) -> list[Event]:
    video = shaped(record["data"], _Video, "a TikTok video")
    if not video.desc:
        return []
    post = Post(
        id=video.id,
        platform="tiktok",
        created_at=times.read(str(video.create_time)),
        seen_at=seen_at,
        text=video.desc,
        author=video.author.unique_id if isinstance(video.author, _Account) else video.author,
        url=f"https://www.tiktok.com/@/video/{video.id}",
    )
    return [post]


class _Photo(Struct):
    code: Name
    taken_at: str | int
    caption: _Piece | None = None
    user: _Account | None = None


def _instagram(record: dict[str, Any], seen_at: datetime, times: Times) -> list[Event]:
    photo = shaped(record["data"], _Photo, "an Instagram post")
    if not (photo.caption and photo.caption.text):
        return []
    post = Post(
        id=photo.code,
        platform="instagram",
        created_at=times.read(str(photo.taken_at)),
        seen_at=seen_at,
        text=photo.caption.text,
        author=photo.user.username if photo.user else None,
        url=f"https://www.instagram.com/p/{photo.code}/",
    )
    return [post]


_ZEESCHUIMER: dict[str, Reader] = {
    "twitter.com": twitter.web_events,
    "x.com": twitter.web_events,
    "tiktok.com": _tiktok,
    "instagram.com": _instagram,
}
