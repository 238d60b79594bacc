"""Following the store in write order, for the duties that add notes to posts."""

import msgspec
from msgspec import Struct

from tocsin.storage.store import Store

PAGE = 2000
"""The posts that a duty reads in one turn."""

_PLACES = "place"


class Place(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How far a duty has got. It is saved after the notes, so work is repeated but never lost."""

    position: str | None = None
    rewind: str | None = None
    """Where to read from after a restart, to rebuild what was held only in memory."""
    definition: str = ""
    """A fingerprint of the settings that the notes were made under."""


def place_of(store: Store, duty: str) -> Place | None:
    """Return a duty's place; None if it has none."""
    state = store.state(_PLACES, duty)
    return msgspec.json.decode(state.value, type=Place) if state else None


def keep_place(store: Store, duty: str, place: Place | None) -> None:
    """Save a duty's place; None gives it up."""
    store.put_states(_PLACES, {duty: msgspec.json.encode(place) if place else None})


def behind(store: Store, posts: int = 1) -> bool:
    """Say whether so many posts still wait for their narrative or their own themes."""
    places = (msgspec.json.decode(one.value, type=Place) for one in store.states(_PLACES).values())
    return any(len(store.changes(place.position, limit=posts)[0]) == posts for place in places)
