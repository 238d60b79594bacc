"""Mastodon's statuses."""

import html
import re
from datetime import datetime
from typing import Any

from msgspec import Struct

from tocsin.ingest.platforms.shapes import Name, Time, in_utc, shaped
from tocsin.records import Event, Post

PLATFORM = "mastodon"

# A server sends only the few tags that its sanitiser allows, with every other < escaped.
_PARAGRAPH_END = re.compile(r"</(?:p|blockquote|pre|h[1-6])> *", re.IGNORECASE)
_LINE_END = re.compile(r"<br ?/?>|</li>", re.IGNORECASE)
_TAG = re.compile(r"<[^<>]*>")
_HOST = re.compile(r"https?://([^/]+)")


class _Account(Struct):
    acct: Name


class _Tag(Struct):
    name: str


class _Status(Struct):
    uri: Name
    created_at: Time
    content: str
    account: _Account
    url: str | None = None
    edited_at: Time | None = None
    spoiler_text: str | None = None
    language: str | None = None
    tags: tuple[_Tag, ...] | None = None
    reblog: "_Status | None" = None


def events_of(record: dict[str, Any], seen_at: datetime) -> list[Event]:
    """Return the one post that a status is."""
    return [post_of(record, seen_at)]


def post_of(record: dict[str, Any], seen_at: datetime) -> Post:
    """Return a status as a post, under its `uri`: its `id` differs from server to server."""
    status = shaped(record, _Status, "a Mastodon status")
    shown = status.reblog or status
    return Post(
        id=status.uri,
        platform=PLATFORM,
        created_at=in_utc(status.created_at),
        seen_at=seen_at,
        text="\n\n".join(filter(None, (shown.spoiler_text, _text_of(shown.content)))),
        lang=shown.language,
        author=_address(status),
        url=status.url,
        hashtags=tuple(tag.name for tag in shown.tags or ()),
        repost_of=status.reblog.uri if status.reblog else None,
        edited_at=in_utc(shown.edited_at) if shown.edited_at else None,
    )


def _text_of(content: str) -> str:
    broken = _LINE_END.sub("\n", _PARAGRAPH_END.sub("\n\n", content))
    return html.unescape(_TAG.sub("", broken)).strip()


def _address(status: _Status) -> str:
    """Return `name@server`. A server leaves its own name off its own accounts."""
    host = _HOST.match(status.uri)
    name = status.account.acct
    return f"{name}@{host[1]}" if host and "@" not in name else name
