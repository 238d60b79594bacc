"""Which platform a row is from, and whether its id can be trusted to name one post."""

import hashlib
import re
from datetime import datetime, timedelta
from typing import NamedTuple

from tocsin.ingest.platforms import x

UNKNOWN_PLATFORM = "file"

_REMEMBERED_IDS = 50_000
_OPENING = 30
"""So much of a text survives any cut that an export makes."""

_END = r"/?(?:\?(?!.*comment)[^#]*)?$"
_POST_PATHS = {
    "x": r"/status(?:es)?/(\d+)",
    "facebook": rf"/(?:posts|permalink|videos|reel)/(\w+){_END}",
    "instagram": rf"/(?:p|reel|tv)/([\w-]+){_END}",
    "tiktok": rf"/video/(\d+){_END}",
    "reddit": rf"/comments/(?:\w+/[^/]+/(\w+)|(\w+)(?:/[^/]+)?){_END}",
}
_HOST = re.compile(rf"https?://(?:[\w-]+\.)?(twitter|{'|'.join(_POST_PATHS)})\.com/")
_ALIASES = {"twitter": "x", "x-twitter": "x", "twitter-x": "x", "bsky": "bluesky"}
_DRESSED = re.compile(r"""'?(\d+)(?:[.,]0+)?|="(.*)\"""")
_GROUPED = re.compile(r"\d{1,3}(?:[,. '’\u00a0\u202f]\d{3})+(?=(?:[.,]00?)?\Z)")
_DAMAGED = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+|\d[.,]\d+[eE]\d+")
_MISSING = frozenset(("", "0", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null"))


class Identity(NamedTuple):
    """Where a post is from. An empty id leaves it to be named by its content."""

    platform: str
    id: str
    url: str | None


def platform_named(name: str) -> str:
    """Return a platform's name as Tocsin spells it; empty if it has no letters or digits."""
    plain = re.sub(r"[\W_]+", "-", name[:40].lower()).strip("-")
    return _ALIASES.get(plain, plain)


def is_missing(cell: str) -> bool:
    """Say whether a cell holds one of the usual ways of writing nothing."""
    return cell.strip().lower() in _MISSING


def clean_id(cell: str) -> str:
    """Return an id without what spreadsheets add to it; empty if they have destroyed it."""
    id_ = cell.strip()
    if id_.isdigit():
        return id_
    if len(id_) > 7 and (grouped := _GROUPED.match(id_)):
        return re.sub(r"\D", "", grouped[0])
    if dressed := _DRESSED.fullmatch(id_):
        id_ = dressed[1] or dressed[2]
    return "" if _DAMAGED.fullmatch(id_) or (id_ != "0" and is_missing(id_)) else id_


def identify(
    id_: str, url: str, platform: str | None, time: datetime | None, text: str
) -> Identity:
    """Name a row's post. `platform` is the one that the file or the user states, if any."""
    host, linked_id = linked(url)
    rounded = _is_rounded(id_)
    # A row's link may be to something that the post shares, so the id has to agree with it.
    if host and (not id_ or id_ in url or (rounded and linked_id[:14] == id_[:14])):
        platform = platform or host
        if linked_id and platform == host and (not id_ or rounded or id_ == linked_id):
            return _sound(platform, linked_id, url)
    platform = platform or _platform_of(id_, time)
    if platform == "reddit" and host != platform:
        url = ""
    unique = len(id_) >= (15 if id_.isdigit() else 20) or (platform == "reddit" and len(id_) >= 5)
    if not id_ or (unique and not rounded):
        return _sound(platform, id_, url)
    # It may be a row number, and name another post in the next file.
    opening = text[:_OPENING] if time and not rounded else text
    return Identity(platform, _qualified(id_, time, opening), url or None)


class RecentIds:
    """Notices an id that names several posts, as a parent's or a shared link's does."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[datetime | None, str, str]] = {}

    def distinct(self, id_: str, time: datetime | None, author: str, text: str) -> str:
        """Return an id, qualified if it came lately with other words that are not an edit's."""
        if len(self._first) > _REMEMBERED_IDS:
            self._first.clear()
        row = (time, author, text[:_OPENING])
        first = self._first.setdefault(id_, row)
        if first is row or not id_ or text.startswith(first[2].rstrip("…")):
            return id_
        # A date alone, which is read as midnight, is shared by too many to show the same post.
        same = time and (time.hour or time.minute) and first[:2] == row[:2]
        return id_ if same else _qualified(id_, time, text)


def _qualified(id_: str, time: datetime | None, text: str) -> str:
    content = f"{time}\0{text}"
    return f"{id_}~{hashlib.sha256(content.encode()).hexdigest()[:12]}"


def _sound(platform: str, id_: str, url: str) -> Identity:
    if platform == x.PLATFORM and id_.isdigit():
        url = x.link_to(id_)
    return Identity(platform, id_, url or None)


def linked(url: str) -> tuple[str | None, str]:
    """Return the platform that a link is to, and the id of the post there."""
    if not (url and (host := _HOST.match(url))):
        return None, ""
    platform = _ALIASES.get(host[1], host[1])
    path = re.search(_POST_PATHS[platform], url)
    return platform, path[path.lastindex or 0] if path else ""


def _is_rounded(id_: str) -> bool:
    """Spreadsheets keep 15 digits. A true id that ends in zeros mostly does in binary too."""
    if not (15 < len(id_) < 25 and id_.endswith("0") and id_.isdecimal()) or id_[15:].strip("0"):
        return False
    return id_.endswith("0" * 9) or int(id_) % 4096 != 0


def _platform_of(id_: str, time: datetime | None) -> str:
    """A tweet's id holds its time, which no other id matches by chance."""
    if id_.startswith("at://"):
        return "bluesky"
    if time and (held := x.time_in(id_)) and abs(held - time) < timedelta(days=2):
        return x.PLATFORM
    return UNKNOWN_PLATFORM
