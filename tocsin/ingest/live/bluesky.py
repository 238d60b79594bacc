"""Listening to Bluesky through Jetstream, which sends every post and can replay a day and a half.

The place is a time, which both versions take as a cursor and which means the same on every host.
Coverage comes from the events' own times alone, so a stretch that was not replayed has none.
"""

import asyncio
import logging
from collections import deque
from datetime import datetime, timedelta

import httpx
from msgspec import Struct

from tocsin.config.sources import BlueskySettings
from tocsin.errors import InputError, UnavailableError
from tocsin.ingest.live.backoff import persist
from tocsin.ingest.live.network import Network, host_of
from tocsin.ingest.live.source import Job, LiveSource, now, record_of
from tocsin.ingest.platforms.bluesky import EPOCH, PLATFORM, POSTS, timed_events_of

log = logging.getLogger(__name__)

REWIND = timedelta(seconds=5)
REWIND_ON_ANOTHER_HOST = timedelta(minutes=1)
"""Each host stamps events as it sees them, and one may lag behind another."""
LONGEST_SILENCE = timedelta(seconds=30)
"""Bluesky has dozens of posts a second, so a longer step between two events is an outage."""


class _Place(Struct, omit_defaults=True):
    host: str = ""
    time: datetime | None = None


class Bluesky(LiveSource[_Place]):
    """Bluesky's posts, edits and deletions."""

    name = PLATFORM

    def __init__(self, settings: BlueskySettings, network: Network) -> None:
        super().__init__(_Place())
        self._hosts = deque(map(str, settings.hosts))
        self._network = network

    async def check(self) -> str:
        """Wait for one event, from the first host that has any."""
        faults = []
        for host in self._hosts:
            try:
                async with self._network.websocket("Bluesky", _address(host, None)) as socket:
                    await asyncio.wait_for(socket.recv(), self._network.stall_seconds)
                return f"Bluesky at {host_of(host)} is sending events."
            except UnavailableError as error:
                faults.append(str(error))
        raise UnavailableError(" ".join(faults))

    def _jobs(self) -> list[Job]:
        if self._place.host in self._hosts:
            self._hosts.rotate(-self._hosts.index(self._place.host))
        return [persist(self._try_a_host)]

    async def _try_a_host(self) -> None:
        """Keep to a host for as long as each connection to it brings something new."""
        before = self._place
        try:
            await self._listen(self._hosts[0])
        finally:
            if self._place == before:
                self._hosts.rotate(-1)

    async def _listen(self, host: str) -> None:
        left_off = self._place.time
        rewind = REWIND if host == self._place.host else REWIND_ON_ANOTHER_HOST
        began = now()
        address = _address(host, left_off - rewind if left_off else None)
        async with self._network.websocket("Bluesky", address) as socket:
            log.info("Listening to Bluesky at %s.", host_of(host))
            if left_off is None:  # So that a connection lost before its first event is replayed.
                self._place = _Place(host, began)
            previous = None
            while True:
                async with asyncio.timeout(self._network.stall_seconds):
                    frame = await socket.recv(decode=False)
                if (time := await self._take(frame)) is None:
                    continue
                last = previous or left_off
                if last and time - last > LONGEST_SILENCE:
                    log.warning("Bluesky has nothing from %s to %s: that is a gap.", last, time)
                elif previous:
                    self._cover(previous, time)
                previous = time
                if not (left_off and left_off - rewind <= time <= left_off):
                    self._place = _Place(host, time)

    async def _take(self, frame: bytes) -> datetime | None:
        """Emit what a frame holds, and return its time."""
        try:
            time, events = timed_events_of(record_of(frame), now())
        except InputError as error:
            await self._reject(frame, error)
            return None
        await self._emit(events)
        return time


def _address(host: str, since: datetime | None) -> str:
    url = httpx.URL(host)
    params = {"collections" if url.path.startswith("/xrpc/") else "wantedCollections": POSTS}
    if since:
        params["cursor"] = str((since - EPOCH) // timedelta(microseconds=1))
    path = "/subscribe" if url.path == "/" else url.path
    return str(url.copy_with(path=path).copy_merge_params(params))
