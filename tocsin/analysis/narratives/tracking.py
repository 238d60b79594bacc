"""The monitor's duty that puts posts in narratives as they are written."""

from collections import deque
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

import msgspec

from tocsin.analysis.following import PAGE, Place, keep_place, place_of
from tocsin.analysis.narratives.coordination import Bursts
from tocsin.analysis.narratives.grouping import Grouping, Outcome
from tocsin.analysis.narratives.members import members_of
from tocsin.analysis.narratives.stories import ACTIVE, RETIRED, Story, stories_named, stories_of
from tocsin.config.narratives import NarrativeSettings
from tocsin.records import UNKNOWN_ORIGINAL, post_key
from tocsin.storage.entries import Entry, Notes
from tocsin.storage.store import Store

REWIND = 15_000
"""The posts read again after a restart, to recall those that are still waiting for a narrative."""

_DUTY = "narratives"
_OPENED_AT_ONCE = 500


class Tracking:
    """Follows the store. Every step may be repeated, so a crash at any point does no harm."""

    def __init__(self, store: Store, settings: NarrativeSettings) -> None:
        self._store = store
        self._settings = settings
        self._bursts = Bursts(settings)
        self._place = place_of(store, _DUTY) or Place()
        self._read = 0
        self._pages: deque[tuple[int, str | None]] = deque()
        """For each recent page: how many posts had been read before it, and where it began."""

    def perform(self, now: datetime) -> bool:
        """Place the next page of posts."""
        position = self._place.position
        if not self._read:
            if not self._store.changes(position, limit=1)[0]:
                return False
            position = self._place.rewind
        entries, reached = self._store.changes(position, limit=PAGE)
        if entries:
            self._recall(entries)
            for member in members_of(entries):
                self._grouping.add(member)
            self._save(self._grouping.take_outcome())
            self._pages.append((self._read, position))
            self._read += len(entries)
            while len(self._pages) > 1 and self._read - self._pages[1][0] >= REWIND:
                self._pages.popleft()
        if self._pages and reached != position:
            self._place = Place(position=reached, rewind=self._pages[0][1])
            keep_place(self._store, _DUTY, self._place)
        return len(entries) == PAGE

    @cached_property
    def _grouping(self) -> Grouping:
        grouping = Grouping(self._settings.similarity)
        stories = stories_of(self._store, ACTIVE)
        self._open(grouping, sorted(stories.items(), key=lambda item: item[1].last_seen))
        return grouping

    def _open(self, grouping: Grouping, stories: Sequence[tuple[str, Story]]) -> None:
        for start in range(0, len(stories), _OPENED_AT_ONCE):
            some = stories[start : start + _OPENED_AT_ONCE]
            found = self._store.get([key for _, story in some for key in story.exemplars])
            for id_, story in some:
                exemplars = (found[key] for key in story.exemplars if key in found)
                grouping.open(id_, story, members_of(exemplars))

    def _recall(self, entries: Sequence[Entry]) -> None:
        """Bring back from the store the narratives of these posts, and of what they repost."""
        grouping = self._grouping
        origins = {
            post_key(entry.post.platform, entry.post.repost_of)
            for entry in entries
            if entry.post.repost_of and entry.post.repost_of != UNKNOWN_ORIGINAL
        }
        unknown = [origin for origin in origins if not grouping.knows(origin)]
        placed = {
            entry.post.key: entry.notes.narrative
            for entry in (*self._store.get(unknown).values(), *entries)
            if entry.notes.narrative
        }
        closed = {id_ for id_ in placed.values() if not grouping.has(id_)}
        self._open(grouping, list(stories_named(self._store, closed).items()))
        for key, id_ in placed.items():
            grouping.remember(key, id_)

    def _save(self, outcome: Outcome) -> None:
        """Write narratives before their members, so that no post is ever in one that is unknown."""
        for id_, story in outcome.stories.items():
            story.note(outcome.members[id_])
            burst = self._bursts.largest(id_, outcome.members[id_])
            if burst and (not story.coordination or burst.authors > story.coordination.authors):
                story.coordination = burst
        encode = msgspec.json.encode
        if retired := {id_: encode(story) for id_, story in outcome.retired.items()}:
            self._store.put_states(RETIRED, retired)
        active = {id_: encode(story) for id_, story in outcome.stories.items()}
        if active or retired:
            self._store.put_states(ACTIVE, active | dict.fromkeys(retired))
        if notes := {
            member.key: Notes(narrative=id_)
            for id_, members in outcome.members.items()
            for member in members
            if not member.narrative
        }:
            self._store.annotate(notes)
