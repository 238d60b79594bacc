"""X's API through tweepy, whose calls block, retry by themselves, and know one address alone."""

import asyncio
import threading
from collections.abc import Callable, Collection, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar

import requests
import tweepy

from tocsin.errors import InputError, SourceError, TocsinError, UnavailableError
from tocsin.ingest.live.backoff import BusyError
from tocsin.ingest.live.network import Network, bad_token, busy, host_of, unreachable
from tocsin.ingest.live.source import record_of

RULE_TAG = "tocsin"
JOB_POLL_SECONDS = 10.0

_TWEEPY_URL = "https://api.twitter.com"
_FIELDS = {
    "tweet_fields": "created_at,lang,author_id,referenced_tweets,note_tweet",
    "expansions": "author_id,referenced_tweets.id",
}

Result = TypeVar("Result")
OnLine = Callable[[bytes], Coroutine[None, None, None]]


def pause(status: int | None, earlier: int) -> float:
    """X's rule for trying again after a network error, a rate limit, or another HTTP error."""
    if status is None:
        return min(0.25 * (earlier + 1), 16)
    doubled = 2.0 ** min(earlier, 6)
    return 60 * doubled if status == 429 else 5 * doubled


class Api:
    """Each call is one attempt. It raises `UnavailableError`, or `SourceError` for a refusal."""

    def __init__(self, url: str, token: str, network: Network) -> None:
        self.url = url.rstrip("/")
        self._token = token
        self._network = network

    async def rules(self) -> list[dict[str, str]]:
        """Return all the app's rules, whoever made them."""
        reply = await self._call(tweepy.StreamingClient, "get_rules")
        return reply.get("data") or []

    async def set_rules(self, queries: Sequence[str]) -> None:
        """Make the rules that carry Tocsin's tag be these queries, and leave the others alone."""
        rules = await self.rules()
        held = {rule["value"] for rule in rules}
        ours = (rule for rule in rules if rule.get("tag") == RULE_TAG)
        if stale := [rule["id"] for rule in ours if rule["value"] not in queries]:
            await self._call(tweepy.StreamingClient, "delete_rules", stale)
        if new := [tweepy.StreamRule(query, RULE_TAG) for query in queries if query not in held]:
            reply = await self._call(tweepy.StreamingClient, "add_rules", new)
            for problem in reply.get("errors", ()):
                raise SourceError(
                    f"X refused the rule {problem.get('value')} ({_told(problem)}): "
                    "change the terms."
                )

    async def stream(self, on_line: OnLine) -> None:
        """Hand over each line until the stream is lost. An empty one means that it is alive."""
        stream = _Stream(self._token, on_line, self.url)
        stream.session = _Session(self.url, self._network)
        try:
            await _detached(lambda: stream.filter(**_FIELDS))
        finally:
            stream.disconnect()

    async def search(
        self, query: str, start: datetime, end: datetime, size: int, token: str | None
    ) -> dict[str, Any]:
        """Return one page of the last week's posts."""
        period = {"start_time": start.replace(microsecond=0), "end_time": end}
        page = {"max_results": size, "next_token": token}
        return await self._call(
            tweepy.Client, "search_recent_tweets", query, **period, **page, **_FIELDS
        )

    async def removed(self, ids: Collection[str]) -> list[str]:
        """Return those of these posts that were deleted, protected or suspended."""
        job = (await self._call(tweepy.Client, "create_compliance_job", "tweets"))["data"]
        await self._transfer("PUT", job["upload_url"], "\n".join(ids).encode())
        while job["status"] != "complete":
            if job["status"] in ("failed", "expired"):
                raise BusyError(f"X's check for deleted posts has {job['status']}.", 500)
            await asyncio.sleep(JOB_POLL_SECONDS)
            job |= (await self._call(tweepy.Client, "get_compliance_job", job["id"]))["data"]
        lines = (await self._transfer("GET", job["download_url"])).splitlines()
        return [
            result["id"]
            for result in map(self._parsed, filter(bytes.strip, lines))
            if result.get("action") == "delete" and result.get("reason") != "scrub_geo"
        ]

    async def _call(self, kind: type, method: str, *values: Any, **named: Any) -> dict[str, Any]:
        client = kind(self._token, return_type=requests.Response)
        with _Session(self.url, self._network) as client.session:
            response = await _detached(lambda: getattr(client, method)(*values, **named))
        return self._parsed(response.content)

    async def _transfer(self, method: str, url: str, body: bytes | None = None) -> bytes:
        """Use one of a job's signed addresses, which are not X's and are not given the token."""
        headers = {"Content-Type": "text/plain"} if body else {}
        with _Session(self.url, self._network) as session:
            reply = await _detached(
                lambda: session.request(method, url, data=body, headers=headers)
            )
        return reply.content

    def _parsed(self, raw: bytes) -> dict[str, Any]:
        try:
            return record_of(raw)
        except InputError as error:
            raise UnavailableError(f"{host_of(self.url)} does not answer as X does.") from error


class _Session(requests.Session):
    """Sends tweepy's calls our way, and raises our errors before tweepy can retry."""

    def __init__(self, url: str, network: Network) -> None:
        super().__init__()
        self._url = url
        self._network = network

    def request(self, method: str, url: str, **options: Any) -> requests.Response:  # type: ignore[override]
        network = self._network
        url = url.replace(_TWEEPY_URL, self._url, 1)
        options |= {
            "timeout": network.stall_seconds,
            "verify": network.ca_file or True,
            "proxies": dict.fromkeys(("http", "https"), network.proxy) if network.proxy else {},
        }
        try:
            response = super().request(method, url, **options)
            if not response.ok:
                raise _refusal(response)
        except requests.RequestException as error:
            raise unreachable("X", url, error) from error
        return response


class _Stream(tweepy.StreamingClient):  # type: ignore[misc]
    """One connection. Tweepy's callbacks for a lost one raise, which keeps it from reconnecting."""

    def __init__(self, token: str, on_line: OnLine, url: str) -> None:
        super().__init__(token)
        self._on_line = on_line
        self._url = url
        self._loop = asyncio.get_running_loop()

    def on_data(self, line: bytes = b"") -> None:
        if self.running:
            asyncio.run_coroutine_threadsafe(self._on_line(line), self._loop).result()

    on_connect = on_keep_alive = on_data

    def on_closed(self, _: requests.Response) -> None:
        raise UnavailableError("X closed the stream.")

    def on_connection_error(self) -> None:
        raise  # Tweepy calls this while it handles the error, and does not pass it.

    def on_exception(self, error: Exception) -> None:
        raise unreachable("X", self._url, error) if isinstance(error, OSError) else error

    def on_disconnect(self) -> None:
        pass


def _refusal(response: requests.Response) -> TocsinError:
    status, headers = response.status_code, response.headers
    problem = {}
    with suppress(InputError):
        problem = record_of(response.content)
    if status == 401:
        return bad_token("X", "your app's bearer token")
    if status == 402:
        return SourceError("X has stopped serving this app: add credit in its developer console.")
    if status in (400, 403):
        return SourceError(f"X refused a call ({_told(problem)}): check the terms and your plan.")
    if problem.get("connection_issue") == "TooManyConnections":
        return BusyError("X allows this app one stream, and another is still connected.", status)
    spent = status == 429 and headers.get("x-rate-limit-remaining", "0") == "0"
    reset = headers.get("x-rate-limit-reset", "")
    return busy("X", response.url, status, int(reset) if spent and reset.isdecimal() else None)


def _told(problem: dict[str, Any]) -> str:
    return str(problem.get("detail") or problem.get("title") or "no reason given").rstrip(".")


async def _detached(call: Callable[[], Result]) -> Result:
    """Make a blocking call on a thread that, unlike a pool's, does not hold up the exit."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:  # noqa: BLE001 - it is raised where the outcome is awaited.
            outcome.set_exception(error)

    outcome.set_running_or_notify_cancel()
    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
