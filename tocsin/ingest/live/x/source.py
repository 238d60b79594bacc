"""Three jobs: the filtered stream, a search of each gap in it, and a check for deleted posts."""

import asyncio
import logging
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from msgspec import Struct

from tocsin.config.sources import XSettings
from tocsin.errors import ConfigError, InputError, SourceError, UnavailableError
from tocsin.ingest.live.backoff import persist
from tocsin.ingest.live.network import Network, host_of
from tocsin.ingest.live.source import Job, LiveSource, now, record_of
from tocsin.ingest.live.x.api import Api, pause
from tocsin.ingest.live.x.rules import queries_of
from tocsin.ingest.platforms.x import PLATFORM, events_of
from tocsin.ingest.terms import Terms
from tocsin.records import Deletion
from tocsin.storage.entries import Field
from tocsin.storage.store import Query, Store

log = logging.getLogger(__name__)

DELIVERY_DELAY = timedelta(seconds=30)
"""How long a post may take to come down the stream, or to become searchable."""
CHECK_EVERY = timedelta(hours=12)
"""X's terms allow a day for a deletion to be applied."""
IDLE_SECONDS = 1.0


class _Place(Struct, omit_defaults=True):
    heard: datetime | None = None
    """When the stream last gave a sign of life."""
    gaps: list[tuple[datetime, datetime]] = []
    """The periods still to be searched."""
    checked: datetime | None = None
    month: str = ""
    read: int = 0
    """The posts read in that month."""


class X(LiveSource[_Place]):
    """X's posts and deletions, up to a monthly cap."""

    name = PLATFORM

    def __init__(self, settings: XSettings, network: Network, terms: Terms, store: Store) -> None:
        if settings.token is None:
            raise ConfigError("X needs a token: set TOCSIN_SOURCES__X__TOKEN.")
        super().__init__(_Place())
        self._settings = settings
        self._api = Api(str(settings.url), settings.token.get_secret_value(), network)
        self._queries = queries_of(terms)
        self._store = store
        self._stall = timedelta(seconds=network.stall_seconds)
        self._connected = False

    async def check(self) -> str:
        """List the rules, which needs the same access as the stream."""
        rules = await self._api.rules()
        return f"X accepts the token. The app's stream rules: {len(rules)}."

    def _jobs(self) -> list[Job]:
        return [self._stream(), self._fill_gaps(), self._follow_deletions()]

    async def _stream(self) -> None:
        while True:
            try:
                await persist(self._listen, pause)
            except _CapError:
                log.error(
                    "X is paused until next month, at its cap of %s posts: "
                    "to read more, raise sources.x.monthly_cap.",
                    f"{self._settings.monthly_cap:,}",
                )
            while self._allowance() <= 0:
                await asyncio.sleep(IDLE_SECONDS)

    async def _listen(self) -> None:
        self._connected = False
        self._keep_to_cap()
        await self._api.set_rules(self._queries)
        await self._api.stream(self._on_line)

    async def _on_line(self, line: bytes) -> None:
        place, time = self._place, now()
        if line.strip():
            try:
                record = record_of(line)
                await self._take(record)
            except InputError as error:
                await self._reject(line, error)
            else:
                if "errors" in record and "data" not in record:
                    raise UnavailableError("X is closing the stream.")
        if not self._connected:
            log.info("Listening to X at %s.", host_of(self._api.url))
        # A connection may seem to outlast a sleeping laptop, but what X sent meanwhile is lost.
        if place.heard and self._connected and time - place.heard < self._stall:
            self._cover(place.heard, time)
        elif place.heard:
            place.gaps.append((place.heard - DELIVERY_DELAY, time))
        self._connected, place.heard = True, time
        self._keep_to_cap()

    async def _take(self, record: dict[str, Any]) -> None:
        """Emit a response's posts. X charges for those that they refer to as well."""
        self._place.read += _count(record.get("data"))
        match record:
            case {"includes": {"tweets": included} | {"posts": included}}:
                self._place.read += _count(included)
        await self._emit(events_of(record, now()))

    def _allowance(self) -> int:
        """Return how many more posts may be read this month, starting its count if it is new."""
        if self._place.month != (month := f"{now():%Y-%m}"):
            self._place.month, self._place.read = month, 0
        return self._settings.monthly_cap - self._place.read

    def _keep_to_cap(self) -> None:
        if self._allowance() <= 0:
            raise _CapError

    async def _fill_gaps(self) -> None:
        gaps = self._place.gaps
        while True:
            if not gaps or now() < gaps[0][1] + DELIVERY_DELAY or self._allowance() <= 0:
                await asyncio.sleep(IDLE_SECONDS)
                continue
            start, end = max(gaps[0][0], now() - self._settings.search_back), gaps[0][1]
            try:
                for query in self._queries if start < end else ():
                    await self._search(query, start, end)
                self._cover(start, end)
            except _CapError:
                continue
            except SourceError as error:
                log.error("%s The gap in the stream from %s stays unfilled.", error, start)
            del gaps[0]

    async def _search(self, query: str, start: datetime, end: datetime) -> None:
        token = None
        while True:
            self._keep_to_cap()
            size = min(max(self._allowance() // 2, 10), 100)
            ask = partial(self._api.search, query, start, end + timedelta(seconds=1), size, token)
            page = await persist(ask, pause)
            try:
                await self._take(page)
            except InputError as error:
                raise SourceError(f"A page of X's search is unreadable: {error}.") from error
            if not (token := page.get("meta", {}).get("next_token")):
                return

    async def _follow_deletions(self) -> None:
        while True:
            if self._place.checked and now() < self._place.checked + CHECK_EVERY:
                await asyncio.sleep(IDLE_SECONDS)
                continue
            began = now()
            try:
                await persist(self._apply_deletions, pause)
                self._place.checked = began
            except SourceError as error:
                log.error("%s Posts deleted on X stay stored until the check succeeds.", error)
                await asyncio.sleep(timedelta(hours=1).total_seconds())

    async def _apply_deletions(self) -> None:
        if ids := await asyncio.to_thread(self._stored_ids):
            removed = await self._api.removed(ids)
            await self._emit(Deletion(platform=PLATFORM, id=one, seen_at=now()) for one in removed)

    def _stored_ids(self) -> set[str]:
        """Return the ids of the stored posts, and of the originals whose text reposts hold."""
        entries = self._store.scan(Query().where(Field.PLATFORM, PLATFORM))
        ids = (id_ for entry in entries for id_ in (entry.post.id, entry.post.repost_of))
        return {id_ for id_ in ids if id_ and id_.isascii() and id_.isdigit()}


def _count(posts: object) -> int:
    return len(posts) if isinstance(posts, list) else int(bool(posts))


class _CapError(SourceError):
    """This month's posts have all been read."""
