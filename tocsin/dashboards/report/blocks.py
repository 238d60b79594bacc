"""What a report is made of, and making a post's words fit to go in one."""

from collections.abc import Sequence
from dataclasses import dataclass

import regex

from tocsin.records import REPOST_PREFIX

QUOTE_LENGTH = 400

_IDENTIFYING = [
    (regex.compile(pattern, regex.IGNORECASE), stand_in)
    for pattern, stand_in in (
        (REPOST_PREFIX, ""),
        (r"[\w.+-]{1,64}@[\w-]+(\.[\w-]+)+", "[address]"),
        (r"(https?://|www\.)\S*|\b[\w-]{1,63}(\.[a-z][\w-]{1,62}){1,5}/\S+", "[link]"),
        (r"[@＠][\w.@-]*\w|(?<!\w)/?u/[\w-]+|\bdid:\w+:\S+", "[account]"),
        (r"[@＠]\[address\]|\b[\w-]{1,63}\.bsky\.social\b", "[account]"),
        (r"\+?\d(?:[ ()-]{0,2}\d){8,}", "[number]"),
    )
]
# What Word refuses in a file, and the marks that reorder what follows them.
_UNPRINTABLE = regex.compile(r"[\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Heading:
    """Level 0 is the report's title."""

    text: str
    level: int = 1


@dataclass(frozen=True)
class Paragraph:
    """Running text, or one of the kinds that are set apart from it."""

    text: str
    style: str = "body"
    """body, note, bullet or quote."""


@dataclass(frozen=True)
class Table:
    """The first column names a row, and the others hold figures."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Picture:
    """A chart, as PNG."""

    title: str
    png: bytes


Block = Heading | Paragraph | Table | Picture


def printable(text: str) -> str:
    """Return hostile text with nothing in it that would break or rearrange a document."""
    return _UNPRINTABLE.sub(" ", text)


def deidentified(text: str) -> str:
    """Return the start of a text without its links, account names, addresses and long numbers."""
    text = printable(text[: 4 * QUOTE_LENGTH])
    for pattern, stand_in in _IDENTIFYING:
        text = pattern.sub(stand_in, text)
    text = " ".join(text.split())
    return text if len(text) <= QUOTE_LENGTH else f"{text[:QUOTE_LENGTH]}…"
