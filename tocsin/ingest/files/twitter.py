"""Tweets in the shape of API v1.1, which X's own web page still uses within its answers."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from tocsin.ingest.files.times import Times
from tocsin.ingest.platforms import x
from tocsin.ingest.platforms.shapes import Name, shaped
from tocsin.records import Deletion, Event, Post

_NOTICES = frozenset(
    ("delete", "limit", "scrub_geo", "status_withheld", "user_withheld", "warning")
)


class _User(Struct):
    screen_name: str | None = None
    id_str: str | None = None


class _Extension(Struct):
    full_text: str | None = None


class _Tweet(Struct):
    id_str: Name
    created_at: str = ""
    text: str | None = None
    full_text: str | None = None
    extended_tweet: _Extension | None = None
    truncated: bool | None = None
    lang: str | None = None
    user: _User | None = None
    retweeted_status: "_Tweet | None" = None


def is_v1(record: dict[str, Any]) -> bool:
    """Say whether a record is a tweet, or one of the notices that a stream puts among them."""
    if len(record) == 1:
        return not _NOTICES.isdisjoint(record)
    return "id_str" in record and "created_at" in record and isinstance(record.get("user"), dict)


def v1_events(record: dict[str, Any], seen_at: datetime, times: Times) -> list[Event]:
    """Return a tweet, with the full text of its original if it is a retweet; or a deletion."""
    if "id_str" not in record:
        id_ = _within(record, "delete", "status", "id_str")
        return [Deletion(platform=x.PLATFORM, id=str(id_), seen_at=seen_at)] if id_ else []
    tweet = shaped(record, _Tweet, "a tweet")
    shown = tweet.retweeted_status or tweet
    extended = shown.extended_tweet.full_text if shown.extended_tweet else None
    return [
        Post(
            id=tweet.id_str,
            platform=x.PLATFORM,
            created_at=times.read(tweet.created_at),
            seen_at=seen_at,
            text=x.unescaped(extended or shown.full_text or shown.text or ""),
            lang=tweet.lang,
            author=tweet.user.screen_name or tweet.user.id_str if tweet.user else None,
            url=x.link_to(tweet.id_str),
            repost_of=tweet.retweeted_status.id_str if tweet.retweeted_status else None,
            truncated=bool(shown.truncated and not extended),
        )
    ]


def web_events(record: dict[str, Any], seen_at: datetime, times: Times) -> list[Event]:
    """Return a tweet that Zeeschuimer took from the web page."""
    tweet = _as_v1(record["data"])
    if original := _within(tweet, "retweeted_status_result", "result"):
        tweet["retweeted_status"] = _as_v1(original) or None
    return v1_events({"id_str": None} | tweet, seen_at, times)


def _as_v1(result: object) -> dict[str, Any]:
    """Return nothing for a tweet that was withheld."""
    result = _within(result, "tweet") or result  # One with a warning on it is wrapped.
    legacy = _within(result, "legacy")
    if not isinstance(legacy, dict):
        return result if isinstance(result, dict) and "id_str" in result else {}
    user = _within(result, "core", "user_results", "result")
    name = _within(user, "core", "screen_name") or _within(user, "legacy", "screen_name")
    note = _within(result, "note_tweet", "note_tweet_results", "result", "text")
    return legacy | {
        "id_str": _within(result, "rest_id") or legacy.get("id_str"),
        "user": {"screen_name": name, "id_str": legacy.get("user_id_str")},
        "extended_tweet": {"full_text": note},
    }


def _within(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value
