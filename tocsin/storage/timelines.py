"""The course of each hashtag or narrative: when its posts came, and from how many accounts."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tocsin.storage.entries import Entry, Field, facets_of


class Timeline(NamedTuple):
    """The posts that have one value of a field, oldest first."""

    name: str
    opening: list[Entry]
    """The first few."""
    seconds: Sequence[int]
    """When each was created, in whole seconds since 1970."""
    authors: Sequence[int]
    """A number that stands for each one's author, within this answer alone; 0 for a repost."""


def timelines_in(entries: Iterable[Entry], by: Field, opening: int) -> Iterator[Timeline]:
    """Answer `Store.timelines` from entries that come oldest first."""
    found: dict[str, tuple[list[Entry], list[int], list[int]]] = {}
    for entry in entries:
        post = entry.post
        for name in (value for field, value in facets_of(entry) if field is by):
            first, seconds, authors = found.setdefault(name, ([], [], []))
            if len(first) < opening:
                first.append(entry)
            seconds.append(int(post.created_at.timestamp() // 1))
            authors.append(0 if post.is_repost else hash(post.author or post.key))
    return (Timeline(name, *one) for name, one in found.items() if len(one[0]) == opening)
