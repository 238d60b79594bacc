"""The question that a survival study asks."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from tocsin.analysis.filters import stored_name
from tocsin.errors import ConfigError
from tocsin.storage.entries import Field
from tocsin.taxonomy import TECHNIQUES, THEMES

MOST_AUTHORS = 1000


class Subjects(StrEnum):
    """What is followed."""

    NARRATIVES = "narratives"
    HASHTAGS = "hashtags"


class Event(StrEnum):
    """What is waited for."""

    TAKE_OFF = "take-off"
    DYING_OUT = "dying-out"


@dataclass(frozen=True, kw_only=True)
class Design:
    """Who is followed, until what, and in which groups."""

    subjects: Subjects = Subjects.NARRATIVES
    event: Event = Event.TAKE_OFF
    split: str | None = None
    """The theme or technique whose score parts high from low. None: one curve for all."""
    cut: float | None = None
    """A score above this is high. None: the subjects' median."""
    authors: int = 10
    """The distinct authors that make a take-off."""
    silence: timedelta | None = None
    """The quiet that ends a subject, and that must precede a new one. None: to suit the data."""

    def __post_init__(self) -> None:
        if not 2 <= self.authors <= MOST_AUTHORS:
            raise ConfigError(f"A take-off is 2 to {MOST_AUTHORS:,} authors, not {self.authors:,}.")
        if self.cut is not None and not 0 <= self.cut < 1:
            raise ConfigError(f"A cut is a score from 0 to below 1, not {self.cut}.")
        if self.silence is not None and self.silence <= timedelta(0):
            raise ConfigError("The silence must be longer than nothing: give one such as 24h.")


def split_named(typed: str, themes: Collection[str] = ()) -> str:
    """Return the theme or technique that was typed. `themes` are the agency's own."""
    for field in (Field.THEME, Field.TECHNIQUE):
        with suppress(ConfigError):
            return stored_name(field, typed, themes)
    names = ", ".join([*THEMES, *themes, *TECHNIQUES])
    raise ConfigError(f"There is no theme or technique {typed!r}: give one of {names}.")
