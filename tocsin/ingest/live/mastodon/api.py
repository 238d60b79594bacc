"""A Mastodon server's API. Each call is one attempt, made within the server's rate limit."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct, field
from websockets.asyncio.client import ClientConnection

from tocsin.errors import SourceError, UnavailableError
from tocsin.ingest.live.backoff import BusyError
from tocsin.ingest.live.network import Network, bad_token, busy, host_of

CALL_SECONDS = 1.2
"""The time between calls: 250 in five minutes, of the 300 allowed."""
PAGE_SIZE = 40

Shape = TypeVar("Shape")


class _Feeds(Struct):
    local: str = "public"
    remote: str = "public"


class _Access(Struct):
    hashtag_feeds: _Feeds = field(default_factory=_Feeds)


class _Configuration(Struct):
    urls: dict[str, Any] = {}
    timelines_access: _Access = field(default_factory=_Access)


class _Instance(Struct):
    configuration: _Configuration


class Api:
    """The calls that Tocsin makes."""

    def __init__(self, url: str, token: str | None, network: Network) -> None:
        self.host = host_of(url)
        self._url = url.rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._network = network
        self._next_call = 0.0

    async def streaming_url(self) -> str:
        """Return where the server streams, having made sure that it shows hashtags at all.

        One that does not would answer with empty pages, which look like a quiet day.
        """
        instance = await self._get("/api/v2/instance", _Instance)
        if instance is None:
            raise SourceError(f"{self.host} is not Mastodon 4: mend sources.mastodon.server.")
        feeds = instance.configuration.timelines_access.hashtag_feeds
        if feeds.local == feeds.remote == "disabled":
            raise SourceError(f"{self.host} shows no hashtags: change sources.mastodon.server.")
        if not self._headers and "authenticated" in (feeds.local, feeds.remote):
            raise refused()
        url = instance.configuration.urls.get("streaming") or self._url
        scheme = "wss" if self._url.startswith("https") else "ws"
        return f"{scheme}://{host_of(url)}/api/v1/streaming"

    async def page(self, tag: str, after: str | None) -> list[dict[str, Any]]:
        """Return the statuses that come next after an id; with no id, the latest."""
        params = {"limit": str(PAGE_SIZE)} | ({"min_id": after} if after else {})
        path = f"/api/v1/timelines/tag/{quote(tag, safe='')}"
        return await self._get(path, list[dict[str, Any]], **params) or []

    async def status(self, id_: str) -> dict[str, Any] | None:
        """Return a status as it is now; None if it is gone."""
        return await self._get(f"/api/v1/statuses/{quote(id_, safe='')}", dict[str, Any])

    @asynccontextmanager
    async def stream(self, url: str, tags: Iterable[str]) -> AsyncIterator[ClientConnection]:
        """Open one connection that carries every hashtag's stream."""
        try:
            async with self._network.websocket("Mastodon", url, self._headers, ping=True) as socket:
                for tag in tags:
                    order = {"type": "subscribe", "stream": "hashtag", "tag": tag}
                    await socket.send(msgspec.json.encode(order), text=True)
                yield socket
        except BusyError as error:
            if error.status == 401:
                raise refused() from error
            raise

    async def _get(self, path: str, shape: type[Shape], **params: str) -> Shape | None:
        time = asyncio.get_running_loop().time()
        turn = max(time, self._next_call)
        self._next_call = turn + CALL_SECONDS
        await asyncio.sleep(turn - time)
        response = await self._network.get("Mastodon", self._url + path, params, self._headers)
        # A gateway in front of a server that is down may say 404 too, but not in JSON.
        if "json" in response.headers.get("Content-Type", ""):
            if response.status_code in (404, 410):
                return None
            if response.status_code in (401, 403, 422):
                raise refused()
        if not response.is_success:
            reset = response.headers.get("X-RateLimit-Reset", "")
            limited = _epoch_seconds(reset) if response.status_code == 429 else None
            raise busy("Mastodon", self._url, response.status_code, limited)
        try:
            return msgspec.json.decode(response.content, type=shape)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise UnavailableError(f"{self.host} does not answer as Mastodon does.") from error


def refused() -> SourceError:
    """Say that the server wants a token, or another one."""
    return bad_token("Mastodon", "a user's token with the scope read:statuses")


def _epoch_seconds(reset: str) -> float | None:
    """Mastodon gives a date; GoToSocial, a number."""
    with suppress(ValueError):
        return float(reset) if reset.isdecimal() else datetime.fromisoformat(reset).timestamp()
    return None
