"""Three jobs: paging through each hashtag's timeline, the stream, and second looks at statuses.

Paging alone finds every post. The stream, where there is a token, brings posts, edits and deletions
at once. It replays nothing, so the second looks find the edits and deletions that it missed.
"""

import asyncio
import logging
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tocsin.config.sources import MastodonSettings
from tocsin.errors import ConfigError, InputError, SourceError, UnavailableError
from tocsin.ingest.live.backoff import persist
from tocsin.ingest.live.mastodon.api import Api, refused
from tocsin.ingest.live.mastodon.followed import Followed
from tocsin.ingest.live.network import Network
from tocsin.ingest.live.source import MARK_SECONDS, Job, LiveSource, now, record_of
from tocsin.ingest.live.tags import tag_of
from tocsin.ingest.platforms.mastodon import PLATFORM, post_of
from tocsin.ingest.platforms.shapes import believed
from tocsin.ingest.terms import Terms
from tocsin.records import Deletion
from tocsin.storage.store import Store

log = logging.getLogger(__name__)

LOOK_BACK = timedelta(days=1)
"""How much of a new hashtag's latest page is taken in."""


class _Place(Struct, omit_defaults=True):
    host: str = ""
    newest: dict[str, str] = {}
    """For each hashtag, the id that paging goes on from."""
    polled: datetime | None = None
    """When the last whole round of the hashtags began."""


class Mastodon(LiveSource[_Place]):
    """The posts under the terms' hashtags, as one server knows them."""

    name = PLATFORM

    def __init__(
        self, settings: MastodonSettings, network: Network, terms: Terms, store: Store
    ) -> None:
        if settings.server is None:
            raise ConfigError("Mastodon needs a server: set sources.mastodon.server.")
        tags = {term: tag_of(term) for term in terms.terms if not term.excludes}
        super().__init__(_Place(), tuple(sorted({term.name for term in tags if tags[term]})))
        self._tags = sorted({tag.lower() for tag in tags.values() if tag})
        self._unheard = [term.written for term in tags if not tags[term]]
        self._settings = settings
        token = settings.token.get_secret_value() if settings.token else None
        self._api = Api(str(settings.server), token, network)
        self._stall = timedelta(seconds=network.stall_seconds)
        self._followed = Followed(store, self._api.host)

    async def check(self) -> str:
        """Ask the server what it shows, and try the token on its stream."""
        url = await self._api.streaming_url()
        if not self._settings.token:
            return f"Mastodon at {self._api.host} shows its hashtags. With a token it would stream."
        async with self._api.stream(url, ()):
            return f"Mastodon at {self._api.host} shows its hashtags, and accepts the token."

    def _jobs(self) -> list[Job]:
        return [self._listen()]

    async def _listen(self) -> None:
        if not self._tags:
            raise SourceError("Mastodon is read by hashtag: add a term that is one, or one word.")
        if self._unheard:
            log.warning("Mastodon is read by hashtag, so not for: %s.", ", ".join(self._unheard))
        kept = self._place.newest if self._place.host == self._api.host else {}
        newest = {tag: kept[tag] for tag in self._tags if tag in kept}
        polled = self._place.polled if len(newest) == len(self._tags) else None
        self._place = _Place(self._api.host, newest, polled)
        url = await persist(self._api.streaming_url)
        await persist(self._followed.load)
        log.info("Listening to Mastodon at %s.", self._api.host)
        await self._page_through()  # First, or the stream's coverage would close the hours missed.
        async with asyncio.TaskGroup() as group:
            group.create_task(self._poll())
            group.create_task(self._look_again())
            if self._settings.token:
                group.create_task(persist(partial(self._stream, url)))

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(self._settings.poll_every.total_seconds())
            await self._page_through()

    async def _page_through(self) -> None:
        began = now()
        for tag in self._tags:
            while await persist(partial(self._turn_page, tag)):
                pass
        self._cover(self._place.polled or began, began)
        self._place.polled = began

    async def _turn_page(self, tag: str) -> bool:
        """Take in a hashtag's next page, and say whether there may be another."""
        after = self._place.newest.get(tag)
        statuses = await self._api.page(tag, after)
        await self._take(statuses, self._place.polled, None if after else now() - LOOK_BACK)
        ids = (str(status.get("id", "")) for status in statuses)
        self._place.newest[tag] = max([after or "0", *ids], key=lambda id_: (len(id_), id_))
        return after is not None and self._place.newest[tag] != after

    async def _stream(self, url: str) -> None:
        async with self._api.stream(url, self._tags) as socket:
            heard = now()
            while True:
                try:
                    async with asyncio.timeout(MARK_SECONDS):
                        frame = await socket.recv(decode=False)
                except TimeoutError:
                    frame = b"{}"
                try:
                    await self._take_frame(record_of(frame))
                except InputError as error:
                    await self._reject(frame, error)
                before, heard = heard, now()
                if heard - before < self._stall:  # Longer, and this machine was asleep.
                    self._cover(before, heard)

    async def _take_frame(self, frame: dict[str, Any]) -> None:
        match frame:
            case {"event": "update" | "status.update", "payload": str(payload)}:
                await self._take([record_of(payload)], now())
            case {"event": "delete", "payload": id_}:
                await self._delete(str(id_))
            case {"error": _, "status": 401}:
                raise refused()
            case {"error": reason}:
                raise UnavailableError(f"Mastodon's stream failed ({reason}).")

    async def _look_again(self) -> None:
        while True:
            for id_ in self._followed.due():
                await persist(partial(self._look_at, id_))
            await asyncio.sleep(self._settings.poll_every.total_seconds())

    async def _look_at(self, id_: str) -> None:
        if stored := await self._followed.is_stored(id_):
            status = await self._api.status(id_)
            if status is None:
                await self._delete(id_)
            elif status.get("edited_at"):
                await self._take([status])
        await self._followed.put_off(id_, stored=stored)

    async def _take(
        self,
        statuses: Iterable[dict[str, Any]],
        arrived_after: datetime | None = None,
        not_before: datetime | None = None,
    ) -> None:
        """Emit statuses. One dated far outside the time in which it arrived is moved into it."""
        time, posts, uris = now(), [], {}
        for status in statuses:
            try:
                post = post_of(status, time)
            except InputError as error:
                await self._reject(msgspec.json.encode(status), error)
                continue
            if not_before and post.created_at < not_before:
                continue
            earliest = arrived_after if arrived_after and not post.edited_at else post.created_at
            arrived = min(max(post.created_at, earliest), time)
            posts.append(replace(post, created_at=believed(post.created_at, arrived)))
            uris[str(status.get("id"))] = post.id
        await self._followed.add(uris)
        await self._emit(posts)

    async def _delete(self, id_: str) -> None:
        if uri := self._followed.uri(id_):
            await self._emit([Deletion(platform=PLATFORM, id=uri, seen_at=now())])
