"""A stored post, and the rules that every store follows when it writes one."""

import hashlib
import re
from collections.abc import Collection, Iterator
from enum import StrEnum
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from tocsin.records import (
    REPOST_PREFIX,
    UNKNOWN_ORIGINAL,
    AnalysedPost,
    Analysis,
    Deletion,
    Post,
    Span,
    post_key,
)

_REPOST_PREFIX = re.compile(REPOST_PREFIX)
_LEAD_LENGTH = 90


class Field(StrEnum):
    """What posts can be filtered and grouped by."""

    PLATFORM = "platform"
    LANG = "lang"
    KIND = "kind"
    """`original` or `repost`."""
    MODEL = "model"
    """The analysis's `name@version`. A post that was not analysed has none."""
    TERM = "term"
    TECHNIQUE = "technique"
    FLAGGED = "flagged"
    """`yes` or `no`: whether an analysed post has any technique."""
    THEME = "theme"
    STANCE = "stance"
    HASHTAG = "hashtag"
    NARRATIVE = "narrative"
    TARGET = "target"
    """The folded name of an object that a technique is aimed at."""
    AIM = "aim"
    """`target|technique`."""
    CORRECTED = "corrected"
    """`yes`, where an analyst has corrected the labels."""


class Correction(Struct, frozen=True, kw_only=True):
    """An analyst's labels for a post, which stand in place of the model's."""

    techniques: tuple[str, ...]
    themes: tuple[str, ...]
    stance: str


class Notes(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is added to a post after it is written. Writing the post again never changes it."""

    narrative: str | None = None
    themes: tuple[str, ...] | None = None
    """The agency's own themes."""
    correction: Correction | None = None


NoteName = Literal["narrative", "themes", "correction"]


class Entry(Struct, frozen=True, omit_defaults=True):
    """A post as the store holds it."""

    post: Post
    analysis: Analysis | None = None
    notes: Notes = Notes()
    erased: bool = False
    """The text is gone for good, by retention or with its original. The post still counts."""

    @property
    def labels(self) -> Analysis | Correction | None:
        """The labels in force: the analyst's, or else the model's."""
        return self.notes.correction or self.analysis

    @property
    def techniques(self) -> tuple[str, ...]:
        """The techniques in force."""
        return self.labels.techniques if self.labels else ()

    @property
    def themes(self) -> tuple[str, ...]:
        """The themes in force, the agency's own included."""
        return (*(self.labels.themes if self.labels else ()), *(self.notes.themes or ()))

    @property
    def spans(self) -> tuple[Span, ...]:
        """The model's spans for the techniques in force."""
        spans = self.analysis.spans if self.analysis else ()
        return tuple(span for span in spans if span.technique in self.techniques)


def merged(stored: Entry | None, incoming: AnalysedPost) -> Entry:
    """Return what the store should hold once a post has been written, perhaps again.

    The newest edit gives the text, then the copy that is not cut short, then the longer one. Times
    never move, terms add up, either copy supplies what the other lacks, and the analysis is the
    latest one of the text that is kept.
    """
    if stored is None:
        return Entry(incoming.post, incoming.analysis)
    old, new = stored.post, incoming.post
    fuller = not stored.erased and _fullness(new) > _fullness(old)
    reposts = [post.repost_of for post in (old, new) if post.repost_of]
    post = replace(
        new if fuller else old,
        created_at=old.created_at,
        seen_at=old.seen_at,
        terms=tuple(sorted({*old.terms, *new.terms})),
        author=old.author or new.author,
        url=None if stored.erased else old.url or new.url,
        repost_of=min(reposts, key=lambda original: original == UNKNOWN_ORIGINAL, default=None),
    )
    reanalysed = incoming.analysis if new.text == old.text and not stored.erased else None
    analysis = incoming.analysis if fuller else reanalysed or stored.analysis
    return replace(stored, post=post, analysis=analysis)


def _fullness(post: Post) -> tuple[float, bool, int]:
    return post.edited_at.timestamp() if post.edited_at else 0, not post.truncated, len(post.text)


def annotated(entry: Entry, change: Notes, clear: Collection[NoteName]) -> Entry:
    """Return the entry without the notes to `clear`, and with each note that `change` sets."""
    given = {name: value for name, value in asdict(change).items() if value is not None}
    return replace(entry, notes=replace(entry.notes, **dict.fromkeys(clear) | given))


def erased(entry: Entry) -> Entry:
    """Return the entry without its text or anything that points into it, but with its labels."""
    post = replace(entry.post, text="", url=None, hashtags=())
    analysis = entry.analysis and replace(
        entry.analysis, spans=(), targets=(), entities=(), links=(), embedding=b""
    )
    return Entry(post, analysis, entry.notes, erased=True)


Values = tuple[tuple[Field, tuple[str, ...]], ...]
"""Fields, each with a post's values for it."""


def facets_of(entry: Entry) -> set[tuple[Field, str]]:
    """Return every (field, value) under which an entry is found and counted."""
    return paired(common_values(entry) + rare_values(entry))


def paired(fields: Values) -> set[tuple[Field, str]]:
    """Return each field with each of its values."""
    return {(field, value) for field, values in fields for value in values}


def common_values(entry: Entry) -> Values:
    """Return an entry's fields of few values, in a combination that many posts share."""
    post, labels = entry.post, entry.labels
    return (
        (Field.PLATFORM, (post.platform,)),
        (Field.LANG, (post.lang or "und",)),
        (Field.KIND, ("repost" if post.is_repost else "original",)),
        (Field.TERM, post.terms),
        (Field.THEME, entry.themes),
        (Field.TECHNIQUE, labels.techniques if labels else ()),
        (Field.FLAGGED, ("yes" if labels.techniques else "no",) if labels else ()),
        (Field.STANCE, (labels.stance,) if labels else ()),
        (Field.MODEL, (entry.analysis.model,) if entry.analysis else ()),
        (Field.CORRECTED, ("yes",) if entry.notes.correction else ()),
    )


def rare_values(entry: Entry) -> Values:
    """Return an entry's fields of many values."""
    links = entry.analysis.links if entry.analysis else ()
    aims = [link for link in links if link.technique in entry.techniques]
    return (
        (Field.HASHTAG, entry.post.hashtags),
        (Field.NARRATIVE, (entry.notes.narrative,) if entry.notes.narrative else ()),
        (Field.TARGET, tuple(link.target for link in aims) if aims else ()),
        (Field.AIM, tuple(f"{link.target}|{link.technique}" for link in aims) if aims else ()),
    )


# Tombstones. Each is a name. A post is refused if one names it or its author, and a repost is
# stored without its text if one names its original.


def tombstone_for(deletion: Deletion) -> str:
    """Return the tombstone that a deletion leaves."""
    if deletion.id is not None:
        return post_key(deletion.platform, deletion.id)
    return _author_name(deletion.platform, deletion.author or "")


def names_of(post: Post) -> Iterator[str]:
    """Yield the tombstones that would refuse a post."""
    yield post.key
    if post.author:
        yield _author_name(post.platform, post.author)


def origin_of(post: Post) -> str | None:
    """Return the name by which a repost knows its original: its key, or else how it begins."""
    if post.repost_of is None:
        return None
    if post.repost_of == UNKNOWN_ORIGINAL:
        return _lead_name(post)
    return post_key(post.platform, post.repost_of)


def remains_of(post: Post) -> list[str]:
    """Return the tombstones to leave for good when a stored post is deleted."""
    return [post.key] if post.is_repost or not post.text else [post.key, _lead_name(post)]


def _author_name(platform: str, author: str) -> str:
    return f"author/{platform}/{author}"


def _lead_name(post: Post) -> str:
    """Name a text by its opening, which survives the cut that `RT @name:` reposts make."""
    lead = " ".join(_REPOST_PREFIX.sub("", post.text).split())[:_LEAD_LENGTH]
    return f"lead/{post.platform}/{hashlib.sha256(lead.encode()).hexdigest()[:24]}"
