"""The statuses taken in, by the server's own id, which is all that a deletion gives."""

import asyncio
from collections.abc import Mapping
from datetime import datetime, timedelta

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tocsin.ingest.live.source import now
from tocsin.ingest.platforms.mastodon import PLATFORM
from tocsin.records import post_key
from tocsin.storage.store import Store

FIRST_LOOK = timedelta(minutes=15)
LOOK_GROWTH = 4
"""Each look at a status comes when it is this many times as old as at the last."""
LONGEST_IN_QUEUE = timedelta(days=1)


class _Status(Struct, frozen=True):
    uri: str
    seen: datetime
    due: datetime


class Followed:
    """Keeps each status's `uri` in the store, with when to ask the server about it again."""

    def __init__(self, store: Store, host: str) -> None:
        self._store = store
        self._kind = f"mastodon/{host}"
        self._statuses: dict[str, _Status] = {}

    async def load(self) -> None:
        """Read what earlier runs kept."""
        states = await asyncio.to_thread(self._store.states, self._kind)
        self._statuses = {
            id_: msgspec.json.decode(state.value, type=_Status) for id_, state in states.items()
        }

    def uri(self, id_: str) -> str | None:
        """Return the id of the post that a status became."""
        return self._statuses[id_].uri if id_ in self._statuses else None

    async def add(self, uris: Mapping[str, str]) -> None:
        """Follow these statuses, unless they are followed already."""
        time = now()
        new = uris.keys() - self._statuses.keys()
        await self._save({id_: _Status(uris[id_], time, time + FIRST_LOOK) for id_ in new})

    def due(self) -> list[str]:
        """Return the ids that it is time to look at."""
        time = now()
        return [id_ for id_, status in self._statuses.items() if status.due <= time]

    async def is_stored(self, id_: str) -> bool:
        """Say whether the store holds a status's text."""
        key = post_key(PLATFORM, self._statuses[id_].uri)
        entries = await asyncio.to_thread(self._store.get, [key])
        return key in entries and not entries[key].erased

    async def put_off(self, id_: str, *, stored: bool) -> None:
        """Set the next look, or let go of a status that is neither stored nor on its way there."""
        status = self._statuses[id_]
        age = now() - status.seen
        later = replace(status, due=status.seen + age * LOOK_GROWTH)
        await self._save({id_: later if stored or age < LONGEST_IN_QUEUE else None})

    async def _save(self, changes: Mapping[str, _Status | None]) -> None:
        if not changes:
            return
        values = {id_: msgspec.json.encode(one) if one else None for id_, one in changes.items()}
        await asyncio.to_thread(self._store.put_states, self._kind, values)
        for id_, status in changes.items():
            if status:
                self._statuses[id_] = status
            else:
                del self._statuses[id_]
