"""The term filter: hashtags, words and phrases, in any script."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from tocsin.errors import ConfigError
from tocsin.words import spellings_of, term_name, words_of

_MINUS = ("-", "–", "—", "−")
"""A word processor turns the first into the others."""
_QUOTES = " \"'“”„‘’«»"
# Search engines' syntax. Read as the words of one phrase, it would quietly match next to nothing.
_SEVERAL = re.compile(r"[,;|،؛，、](?<!\d,(?=\d))|\s(?:OR|AND|NOT)\s|\s[-+]\S|^#\S+\s+#")


class Term(NamedTuple):
    """One thing to look for."""

    written: str
    """As the user wrote it, without its minus sign: what a service's own search is given."""
    name: str
    """Its folded form, under which matches are stored."""
    excludes: bool


def parse_term(text: str) -> Term:
    """Read `word`, `a phrase` or `#hashtag`; a leading minus makes it exclude."""
    bare = text.strip().lstrip(_QUOTES)
    excludes = bare.startswith(_MINUS)
    written = bare[excludes:].strip(_QUOTES)
    if not (name := term_name(written)):
        raise ConfigError(f"The term {text!r} has no letters or digits to look for.")
    if written.encode(errors="ignore").decode() != written:
        raise ConfigError(f"The term {text!r} is garbled: set the terminal or script to UTF-8.")
    if "*" in written:
        raise ConfigError(
            f"The term {text!r} has a *, but only whole words match: give each form as a term."
        )
    if several := _SEVERAL.search(written):
        raise ConfigError(
            f"The term {text!r} looks like several, as it has {several[0].strip()!r}: give each "
            "on its own or, for a phrase, use only its words, in small letters."
        )
    return Term(written, name, excludes)


class Terms:
    """A set of terms. A word or phrase matches whole words, in a hashtag too."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.terms = tuple(map(parse_term, texts))
        self.wanted = tuple(sorted({term.name for term in self.terms if not term.excludes}))
        self._excluded = {term.name for term in self.terms if term.excludes}
        self._names: defaultdict[str, set[str]] = defaultdict(set)
        """The terms that each spelling stands for."""
        for term in self.terms:
            for spelling in spellings_of(term.name):
                self._names[spelling].add(term.name)
        self._phrases: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
        """Spellings of several words, by their first two."""
        for spelling in self._names:
            if " " in spelling:
                self._phrases[tuple(spelling.split()[:2])].add(spelling)

    def match(self, text: str, hashtags: Sequence[str]) -> tuple[str, ...] | None:
        """Return the names of the terms that a post matches; None if it is to be left out."""
        if not self.terms:
            return ()
        words = words_of(text)
        spelt = self._names.keys() & [*words, *(f"#{tag}" for tag in hashtags)]
        if self._phrases and (openings := self._phrases.keys() & pairwise(words)):
            joined = f" {' '.join(words)} "
            spelt.update(
                one for pair in openings for one in self._phrases[pair] if f" {one} " in joined
            )
        found = {name for spelling in spelt for name in self._names[spelling]}
        if not found.isdisjoint(self._excluded) or (self.wanted and not found):
            return None
        return tuple(sorted(found))
