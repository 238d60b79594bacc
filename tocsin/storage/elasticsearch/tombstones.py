"""The index of what has been deleted, and of what has been reposted.

Most deletions concern posts that were never stored. Knowing by id whether one has reposts spares
each of them a search, and the refresh that a search would need.
"""

from collections.abc import Collection, Iterable
from datetime import datetime

from tocsin.records import Deletion
from tocsin.storage.elasticsearch.connection import Connection
from tocsin.storage.elasticsearch.index import CONFLICT, DATE, Action, Index
from tocsin.storage.entries import tombstone_for

_REPOSTED = "reposted/"


class Tombstones:
    """Each document's id is a name. One with a `seen_at` expires; any other is kept for good."""

    def __init__(self, connection: Connection) -> None:
        self._index = Index(connection, "tombstones", {"seen_at": DATE})

    def among(self, names: Iterable[str]) -> dict[str, datetime | None]:
        """Return the names that have a tombstone, each with its `seen_at`."""
        found = self._index.get(names, "seen_at")
        return {
            name: (seen_at := hit["_source"].get("seen_at")) and datetime.fromisoformat(seen_at)
            for name, hit in found.items()
        }

    def leave(self, deletions: Collection[Deletion]) -> None:
        """Leave the tombstones of deletions, without shortening the life of any."""
        passing = [
            Action("create", tombstone_for(one), {"seen_at": one.seen_at})
            for one in deletions
            if not one.lasting
        ]
        self._index.bulk(passing, allow=CONFLICT)
        self.keep(tombstone_for(one) for one in deletions if one.lasting)

    def keep(self, names: Iterable[str]) -> None:
        """Leave tombstones for good."""
        self._index.bulk([Action("index", name, {}) for name in names])

    def expire(self, before: datetime, limit: int) -> int:
        """Drop some of the passing tombstones that were left before a time; return how many."""
        return self._index.delete_where({"range": {"seen_at": {"lt": before}}}, limit)

    def note_reposted(self, origins: Iterable[str]) -> None:
        """Record that reposts of these originals are about to be stored."""
        marks = [Action("create", _REPOSTED + origin, {}) for origin in origins]
        self._index.bulk(marks, allow=CONFLICT)

    def reposted(self, names: Iterable[str]) -> list[str]:
        """Return the names that may have reposts."""
        return [
            mark.removeprefix(_REPOSTED) for mark in self.among(_REPOSTED + one for one in names)
        ]
