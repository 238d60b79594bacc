"""The agency's own themes: given to posts by keywords or by example, with no training."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Protocol

import msgspec

from tocsin.analysis.embeddings import Vectors, directions, embedding_of
from tocsin.analysis.following import PAGE, Place, keep_place, place_of
from tocsin.config.narratives import ThemeSettings
from tocsin.errors import ConfigError
from tocsin.records import Analysis
from tocsin.storage.entries import Entry, Notes
from tocsin.storage.store import Store

log = logging.getLogger(__name__)

Analyse = Callable[[Sequence[str]], Sequence[Analysis | None]]

_DUTY = "themes"


class Keywords(Protocol):
    """The term filter, so that a theme's keywords match just as watched terms do."""

    def match(self, text: str, hashtags: Sequence[str]) -> tuple[str, ...] | None:
        """Return the names of the terms that a post matches; None if it is to be left out."""


class OwnTheme:
    """One `[themes.NAME]` table, ready to judge posts."""

    def __init__(
        self,
        name: str,
        settings: ThemeSettings,
        keywords_of: Callable[[Iterable[str]], Keywords],
        analyse: Analyse,
    ) -> None:
        self.name = name
        self.settings = settings
        self._keywords = keywords_of(settings.keywords)
        self._exclusions = keywords_of(one for one in settings.keywords if one.strip()[:1] == "-")
        self._analyse = analyse

    def fits(self, entry: Entry) -> bool:
        """Say whether a post has a keyword or is like an example, and nothing excludes it."""
        post = entry.post
        if self._keywords.match(post.text, post.hashtags):
            return True
        if not (self.settings.examples and (embedding := embedding_of(entry))):
            return False
        alike = (self._examples @ directions([embedding])[0]).max() >= self.settings.similarity
        return bool(alike) and self._exclusions.match(post.text, post.hashtags) is not None

    @cached_property
    def _examples(self) -> Vectors:
        examples = self.settings.examples
        embeddings = []
        for example, analysis in zip(examples, self._analyse(examples), strict=True):
            if analysis is None:
                raise ConfigError(
                    f"The example {example!r} of the theme {self.name} is in no language that "
                    "the model covers: write it as a whole sentence in English or Arabic."
                )
            embeddings.append(analysis.embedding)
        return directions(embeddings)


class Theming:
    """The duty that gives posts their own themes, afresh whenever a definition changes."""

    def __init__(self, store: Store, themes: Sequence[OwnTheme]) -> None:
        self._store = store
        self._themes = sorted(themes, key=lambda theme: theme.name)
        definitions = {theme.name: theme.settings for theme in themes}
        self._place = place_of(store, _DUTY)
        if not applied(store, definitions):
            if self._place:
                log.info("The themes have changed: applying them to the stored posts.")
            self._move_to(Place(definition=_fingerprint(definitions)))

    def perform(self, now: datetime) -> bool:
        """Theme the next page of posts."""
        if self._place is None:
            return False
        entries, position = self._store.changes(self._place.position, limit=PAGE)
        notes = {}
        for entry in entries:
            themes = tuple(theme.name for theme in self._themes if theme.fits(entry))
            # A post whose text is gone cannot be judged again, so it keeps what it had.
            if not entry.erased and themes != (entry.notes.themes or ()):
                notes[entry.post.key] = Notes(themes=themes)
        if notes:
            self._store.annotate(notes)
        if not self._themes and len(entries) < PAGE:
            self._move_to(None)
        elif position != self._place.position:
            self._move_to(Place(position=position, definition=self._place.definition))
        return len(entries) == PAGE

    def _move_to(self, place: Place | None) -> None:
        keep_place(self._store, _DUTY, place)
        self._place = place


def applied(store: Store, themes: Mapping[str, ThemeSettings]) -> bool:
    """Say whether these are the definitions that a store's posts are being themed by."""
    place = place_of(store, _DUTY)
    return place.definition == _fingerprint(themes) if place else not themes


def _fingerprint(themes: Mapping[str, ThemeSettings]) -> str:
    definitions = {name: theme.model_dump() for name, theme in themes.items()}
    return hashlib.sha256(msgspec.json.encode(definitions, order="sorted")).hexdigest()[:16]
