"""What the model sees of a post, and the way back from there to the stored text."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from dataclasses import dataclass

from tocsin.records import REPOST_PREFIX

_REWRITTEN = re.compile(
    rf"(?P<repost>{REPOST_PREFIX})"
    r"|(?P<link>https?://\S+)"
    r"|(?P<mention>(?<!\w)@\w+(?:[.@-][A-Za-z0-9]+)*)"
    r"|(?P<unvoiced>[\u0640\u064b-\u065f\u0670\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]+)"
    r"|(?P<styled>[\ufb50-\ufdf9\ufe70-\ufefc\uff01-\uff5e\U0001d400-\U0001d7ff])"
    r"|(?P<surrogate>[\ud800-\udfff])"
)
_STAND_INS = {"repost": "", "link": "http", "mention": "@user", "unvoiced": "", "surrogate": " "}
_LETTER_FORMS = str.maketrans("أإآٱیک‘’“”\r\n\t\xa0", "اااايك''\"\"    ")


@dataclass(frozen=True, slots=True)
class View:
    """A text as the model sees it. Each rewritten stretch is noted in both coordinate systems."""

    text: str
    seen: list[tuple[int, int]]
    stored: list[tuple[int, int]]

    def to_stored(self, start: int, end: int) -> tuple[int, int]:
        """Map offsets in the view to offsets in the stored text."""
        return _across(start, end, self.seen, self.stored)

    def from_stored(self, start: int, end: int) -> tuple[int, int]:
        """Map offsets in the stored text to offsets in the view."""
        return _across(start, end, self.stored, self.seen)


def view_of(text: str) -> View:
    """Mask mentions and links, drop a repost's prefix, and fold letter forms."""
    seen: list[tuple[int, int]] = []
    stored: list[tuple[int, int]] = []

    def rewrite(match: re.Match[str]) -> str:
        kind = match.lastgroup or ""
        new = unicodedata.normalize("NFKC", match[0]) if kind == "styled" else _STAND_INS[kind]
        start = match.start() + (seen[-1][1] - stored[-1][1] if seen else 0)
        seen.append((start, start + len(new)))
        stored.append(match.span())
        return new

    return View(_REWRITTEN.sub(rewrite, text).translate(_LETTER_FORMS), seen, stored)


def _across(
    start: int, end: int, here: list[tuple[int, int]], there: list[tuple[int, int]]
) -> tuple[int, int]:
    """Carry a range over, widening it to take in whole any rewritten stretch that it touches."""
    if (i := bisect_right(here, start, key=lambda stretch: stretch[0]) - 1) >= 0:
        start = there[i][0] if start < here[i][1] else there[i][1] + start - here[i][1]
    if (i := bisect_left(here, end, key=lambda stretch: stretch[0]) - 1) >= 0:
        end = there[i][1] + max(end - here[i][1], 0)
    return start, end
