"""Posts from records that are only named fields: a table's rows, and JSON of no known shape."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from tocsin.errors import InputError
from tocsin.ingest.files.columns import Columns, flag_for
from tocsin.ingest.files.identity import RecentIds, clean_id, identify, is_missing, platform_named
from tocsin.ingest.files.layout import Layout
from tocsin.ingest.files.opening import UnreadableError
from tocsin.ingest.files.text import unescaped
from tocsin.ingest.files.times import Times, is_time
from tocsin.ingest.intake import UNDATED
from tocsin.records import UNKNOWN_ORIGINAL, Post

_REPOSTED = frozenset(("true", "1", "yes", "retweet", "repost", "share"))
_FORMULA_ERRORS = ("#NAME?", "#NOM?", "#¿NOMBRE?", "#NOME?", "#VALUE!", "#REF!", "#ERROR!")
_CUT_SHORT = re.compile(r"…(?: https?://\S+)?\Z")
_TWEET_ID = re.compile(r"\d{15,19}")
_LINK = re.compile(r"https?://[!-~]{1,2000}")


class Rows:
    """Makes posts of one file's rows. Those of a file with no times get `fallback`."""

    def __init__(self, layout: Layout, times: Times, fallback: datetime) -> None:
        self._layout = layout
        self._times = times
        self._fallback = fallback
        self._ids = RecentIds()
        self._dated = False
        self.undated = 0

    def post(self, columns: Columns, fields: Mapping[str, Any], seen_at: datetime) -> Post:
        """Return a row's post."""
        text = _text(columns, fields)
        time = self._time(columns, fields)
        id_ = clean_id(columns.text("id", fields))
        # Each edit of a tweet has a new id, and the first one names them all.
        first_id = _TWEET_ID.search(columns.text("edits", fields))
        edited = first_id is not None and first_id[0] != id_
        url = columns.text("url", fields).strip()
        platform, id_, link = identify(
            first_id[0] if first_id else id_,
            url if url and _LINK.fullmatch(url) else "",
            self._platform(columns, fields),
            time,
            text,
        )
        author = clean_id(columns.text("author", fields))
        id_ = id_ if first_id else self._ids.distinct(id_, time, author, text)
        self.undated += time is None
        return Post(
            id=id_ or ("" if time else UNDATED),
            platform=platform,
            created_at=time or self._fallback,
            seen_at=seen_at,
            text=text,
            lang=columns.text("lang", fields)[:40] or None,
            author=None if is_missing(author) else author,
            url=link,
            repost_of=_original(columns, fields),
            edited_at=time if edited else None,
            truncated="…" in text and bool(_CUT_SHORT.search(text[-40:])),
        )

    def _time(self, columns: Columns, fields: Mapping[str, Any]) -> datetime | None:
        if "time" in columns.roles or self._dated:
            self._dated = True
            if "talkwalker" in columns.signs and "published" in fields:
                self._times.order = self._times.order or "ymd"
            return self._times.read(columns.text("time", fields))
        if not self.undated and "time" not in self._layout.columns:
            for name, cell in fields.items():
                if isinstance(cell, str) and cell != columns.text("text", fields) and is_time(cell):
                    raise UnreadableError(
                        f"no column is named as the time, though {name[:30]!r} holds one: "
                        f"{flag_for('time')}, or pass --time-column '' if there is none"
                    )
        return None

    def _platform(self, columns: Columns, fields: Mapping[str, Any]) -> str | None:
        if self._layout.platform:
            return self._layout.platform
        if "platform" in columns.roles and (
            name := platform_named(columns.text("platform", fields))
        ):
            return name
        return next((name for name in ("x", "reddit") if name in columns.signs), None)


def _text(columns: Columns, fields: Mapping[str, Any]) -> str:
    if not (text := columns.text("text", fields)):
        raise InputError("it has no text")
    if text in _FORMULA_ERRORS:
        raise InputError(f"a spreadsheet took its text for a formula, and left only {text}")
    if "?? ??" in text and 3 * text.count("?") > len(text):
        raise InputError("its letters were saved as question marks: save it as CSV UTF-8, or XLSX")
    if "twarc" in columns.signs:
        text = text.replace("\\n", "\n")
    return unescaped(text).replace("\r\n", "\n")


def _original(columns: Columns, fields: Mapping[str, Any]) -> str | None:
    if "original" in columns.roles and not is_missing(cell := columns.text("original", fields)):
        return clean_id(cell)[:400] or UNKNOWN_ORIGINAL
    if "repost" in columns.roles and columns.text("repost", fields).strip().lower() in _REPOSTED:
        return UNKNOWN_ORIGINAL
    return None
