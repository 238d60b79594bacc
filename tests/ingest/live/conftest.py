import asyncio
import threading
from contextlib import ExitStack, aclosing, suppress
from datetime import timedelta

import pytest

from tests.servers.jetstream import Jetstream
from tests.servers.mastodon import MastodonServer
from tests.servers.process import wait_for
from tests.servers.x import XApi
from tocsin.analysis.coverage import covered_periods
from tocsin.cli.watch import live_sources
from tocsin.cli.wiring import Parts
from tocsin.config import load_settings
from tocsin.ingest.terms import Terms
from tocsin.records import Coverage, Cursor, Post


class Reading:
    """A source being read on a thread, with all that it has yielded."""

    def __init__(self, source, position):
        self.events = []
        self.longest_chunk = 0
        self.error = None
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._read(source, position))
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    async def _read(self, source, position):
        async with aclosing(source.read(position)) as chunks:
            async for chunk in chunks:
                self.longest_chunk = max(self.longest_chunk, len(chunk))
                self.events += chunk

    def _run(self):
        try:
            self._loop.run_until_complete(self._task)
        except (Exception, asyncio.CancelledError) as error:  # noqa: BLE001
            self.error = error
        self._loop.close()

    def stop(self):
        """Stop, and return the position that a store would hold."""
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join()
        return next((cursor.position for cursor in reversed(self.of(Cursor))), None)

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def posts(self):
        return {post.id: post for post in self.of(Post)}

    @property
    def covered(self):
        return covered_periods(self.of(Coverage))

    def until(self, condition):
        """Wait for a condition, failing at once if the source does."""
        found = wait_for(lambda: condition() or self.error, seconds=60)
        assert self.error is None
        return found

    def until_posts(self, ids):
        self.until(lambda: self.posts.keys() >= set(ids))

    def until_marked(self):
        """Wait for a cursor or a coverage mark behind the last post."""
        self.until(lambda: self.events and isinstance(self.events[-1], Cursor | Coverage))

    def failure(self):
        return wait_for(lambda: self.error, seconds=60)


@pytest.fixture(autouse=True)
def _hurried(monkeypatch):
    """Shorten the waits that are made for the real services' sake."""
    for name, value in {
        "source.MARK_SECONDS": 0.02,
        "mastodon.source.MARK_SECONDS": 0.02,
        "mastodon.api.CALL_SECONDS": 0,
        "x.api.JOB_POLL_SECONDS": 0,
        "x.source.IDLE_SECONDS": 0.02,
        "x.source.DELIVERY_DELAY": timedelta(seconds=0.2),
    }.items():
        monkeypatch.setattr(f"tocsin.ingest.live.{name}", value)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def jetstream(stack):
    return stack.enter_context(Jetstream())


@pytest.fixture
def x_api(stack):
    return stack.enter_context(XApi())


@pytest.fixture
def mastodon(stack):
    return stack.enter_context(MastodonServer())


@pytest.fixture
def make(store):
    """Make the one source that a `[sources]` table sets up. Bluesky is off unless it is in it."""

    def make(terms=("measles",), **sources):
        parts = Parts(load_settings(sources={"bluesky": {"enabled": False}} | sources))
        parts.store = store
        (source,) = live_sources(parts, Terms(terms))
        return source

    return make


@pytest.fixture
def read(make, stack):
    def read(position=None, **options):
        reading = Reading(make(**options), position)
        stack.callback(reading.stop)
        return reading

    return read
