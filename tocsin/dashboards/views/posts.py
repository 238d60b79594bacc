"""Finding posts, correcting their labels, and trying the model on a pasted text."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

import fastapi
from pydantic import BaseModel, ConfigDict, Field

from tocsin.analysis.filters import stored_name
from tocsin.dashboards.selection import AtDesk, Selected
from tocsin.records import Analysis
from tocsin.storage import entries
from tocsin.storage.entries import Correction, Entry, Notes
from tocsin.storage.store import Store
from tocsin.taxonomy import TECHNIQUES

PAGE_SIZE = 25
LAST_PAGE = 400
MAX_PASTED = 20_000


@dataclass(frozen=True)
class Stretch:
    """Half-open code points into the text."""

    start: int
    end: int


@dataclass(frozen=True)
class Marked(Stretch):
    """The words that carry a technique."""

    technique: str


@dataclass(frozen=True, kw_only=True)
class Reading:
    """A text with its labels. Where it was not analysed, having none says nothing."""

    text: str
    lang: str | None
    analysed: bool
    techniques: tuple[str, ...] = ()
    themes: tuple[str, ...] = ()
    stance: str | None = None
    spans: tuple[Marked, ...] = ()
    targets: tuple[Stretch, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ShownPost(Reading):
    """A stored post, with an analyst's labels in place of the model's where there are any."""

    key: str
    platform: str
    created_at: datetime
    url: str | None
    repost: bool
    truncated: bool
    erased: bool
    corrected: bool
    narrative: str | None


@dataclass(frozen=True)
class Posts:
    """One page of posts, newest first."""

    total: int
    page: int
    more: bool
    posts: list[ShownPost]


def shown(entry: Entry) -> ShownPost:
    """Return a stored post as a reader gets it: without its author."""
    post = entry.post
    return ShownPost(
        key=post.key,
        platform=post.platform,
        created_at=post.created_at,
        text=post.text,
        lang=post.lang,
        url=post.url if post.url and post.url.startswith(("https://", "http://")) else None,
        repost=post.is_repost,
        truncated=post.truncated,
        erased=entry.erased,
        analysed=entry.analysis is not None,
        corrected=entry.notes.correction is not None,
        narrative=entry.notes.narrative,
        techniques=entry.techniques,
        themes=entry.themes,
        stance=entry.labels.stance if entry.labels else None,
        spans=tuple(Marked(span.start, span.end, span.technique) for span in entry.spans),
        targets=_targets(entry.analysis) if entry.analysis and entry.techniques else (),
    )


def posts(
    selection: Selected, page: Annotated[int, fastapi.Query(ge=1, le=LAST_PAGE)] = 1
) -> Posts:
    """Find the posts that the filters pick, 25 to a page."""
    store, query = selection.desk.store, selection.query
    total = int(store.count(query).values.sum())
    found = store.search(query, limit=PAGE_SIZE, offset=(page - 1) * PAGE_SIZE) if total else []
    more = page < LAST_PAGE and page * PAGE_SIZE < total
    return Posts(total, page, more, [shown(entry) for entry in found])


class Keyed(BaseModel):
    """A stored post, by its key."""

    model_config = ConfigDict(extra="forbid")

    key: str = Field(max_length=2000)


class Corrected(Keyed):
    """An analyst's labels for a post. Themes are the built-in ones."""

    techniques: list[str] = Field(max_length=len(TECHNIQUES))
    themes: list[str] = Field(max_length=len(TECHNIQUES))
    stance: str = Field(max_length=100)


def correct(desk: AtDesk, labels: Corrected) -> ShownPost:
    """Put an analyst's labels in place of the model's. They outlast any reprocessing."""

    def named(field: entries.Field, typed: list[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(stored_name(field, name) for name in typed))

    correction = Correction(
        techniques=named(entries.Field.TECHNIQUE, labels.techniques),
        themes=named(entries.Field.THEME, labels.themes),
        stance=stored_name(entries.Field.STANCE, labels.stance),
    )
    desk.store.annotate({labels.key: Notes(correction=correction)})
    return _stored(desk.store, labels.key)


def uncorrect(desk: AtDesk, post: Keyed) -> ShownPost:
    """Remove a post's correction, so that the model's labels stand again."""
    desk.store.annotate({post.key: Notes()}, clear=["correction"])
    return _stored(desk.store, post.key)


def _stored(store: Store, key: str) -> ShownPost:
    if entry := store.get([key]).get(key):
        return shown(entry)
    raise fastapi.HTTPException(404, "That post is not in the store: it may have been deleted.")


class Pasted(BaseModel):
    """A text to analyse."""

    model_config = ConfigDict(extra="forbid")

    text: str = Field(min_length=1, max_length=MAX_PASTED)


def analyse(desk: AtDesk, pasted: Pasted) -> Reading:
    """Mark the techniques and targets in a text. Nothing is stored."""
    text, lang = pasted.text, desk.language_of(pasted.text)
    (found,) = desk.analyser.analyse([text], [lang])
    if found is None:
        return Reading(text=text, lang=lang, analysed=False)
    return Reading(
        text=text,
        lang=lang,
        analysed=True,
        techniques=found.techniques,
        themes=found.themes,
        stance=found.stance,
        spans=tuple(Marked(span.start, span.end, span.technique) for span in found.spans),
        targets=_targets(found),
    )


def _targets(analysis: Analysis) -> tuple[Stretch, ...]:
    """Return the mentions that the table of targets counts."""
    mentions = {(one.start, one.end) for link in analysis.links for one in link.mentions}
    return tuple(Stretch(*mention) for mention in sorted(mentions))
