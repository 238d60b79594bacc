"""A term as a hashtag, for the services that are asked for hashtags."""

import regex

from tocsin.ingest.terms import Term

_TAG = regex.compile(r"[\p{L}\p{M}\p{N}_\u200c\u200d]+")


def tag_of(term: Term) -> str | None:
    """Return a hashtag or single word as written, without any #; None for a phrase."""
    words: list[str] = _TAG.findall(term.written)
    return words[0] if len(words) == 1 or term.name.startswith("#") else None
