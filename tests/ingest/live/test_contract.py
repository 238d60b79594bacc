"""What every `Source` promises: the live ones, and with them the files' and the demo's."""

import asyncio
import json
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from tests.ingest.live.conftest import Reading
from tests.servers.x import TOKEN
from tocsin.ingest.demo.sources import Past, Present
from tocsin.ingest.demo.story import HOURS, Story
from tocsin.ingest.files.source import FileSource, PacedSource
from tocsin.records import Coverage, Cursor, Event, Post, Reject

POSTS = 600
LIVE = ["bluesky", "x", "mastodon"]
FILES = ["file", "paced"]
DEMO = ["past", "present"]


@pytest.fixture
def scene(request, make, tmp_path, monkeypatch):
    """Give a way to make a source, and a way to publish a text to it; None is a bad record."""
    kind, now = request.param, datetime.now(UTC)
    if kind in DEMO:
        story = Story(now - timedelta(hours=HOURS))
        return lambda: (Past if kind == "past" else Present)(story, now), None
    if kind in FILES:
        path = tmp_path / "posts.jsonl"

        def append(text):
            with path.open("a") as file:
                print(json.dumps({"text": text, "time": "2026-03-02 09:00+03:00"}), file=file)

        append("#measles")
        paced = kind == "paced"
        return lambda: PacedSource(FileSource([path]), 1e9) if paced else FileSource([path]), append
    server = request.getfixturevalue({"bluesky": "jetstream", "x": "x_api"}.get(kind, kind))
    tables = {
        "bluesky": {"hosts": [server.url]},
        "x": {"url": server.url},
        "mastodon": {"server": server.url, "poll_every": "0.05s"},
    }
    spoilt = {"bluesky": {"langs": 7}, "x": {"lang": 7}, "mastodon": {"uri": None}}[kind]
    if kind == "x":
        monkeypatch.setenv("TOCSIN_SOURCES__X__TOKEN", TOKEN)
    return (
        lambda: make(**{kind: tables[kind]}),
        lambda text: server.post(text) if text else server.post("#measles", **spoilt),
    )


@pytest.mark.parametrize("scene", [*LIVE, *FILES], indirect=True)
def test_going_on_from_a_cursor_loses_no_post_and_no_bad_record(scene, stack):
    source, publish = scene
    first = Reading(source(), None)
    stack.callback(first.stop)

    def listening():
        publish("#measles")
        return first.of(Coverage)

    first.until(listening)
    position = first.stop()

    texts = [f"#measles {number}" for number in range(POSTS)]
    for text in (None, *texts):
        publish(text)
    second = Reading(source(), position)
    stack.callback(second.stop)
    second.until(lambda: {post.text for post in second.of(Post)} >= set(texts))
    assert len({reject.raw for reject in second.until(lambda: second.of(Reject))}) == 1
    assert second.longest_chunk < POSTS


@pytest.mark.parametrize("scene", [*LIVE, *FILES, *DEMO], indirect=True)
def test_events_can_be_queued_and_closing_leaves_nothing_running(scene):
    source, publish = scene[0](), scene[1]

    async def keep_publishing():
        while publish:
            publish("#measles")
            await asyncio.sleep(0.05)

    async def read():
        events, publisher = [], asyncio.create_task(keep_publishing())
        async with aclosing(source.read(None)) as chunks:
            while not {Post, Coverage} <= set(map(type, events)):
                events += await anext(chunks)
        async with asyncio.timeout(60):  # A library's tasks may take a few turns to end.
            while left := asyncio.all_tasks() - {asyncio.current_task(), publisher}:
                await asyncio.wait(left)
        return events

    events = asyncio.run(read())
    assert msgspec.json.decode(msgspec.json.encode(events), type=list[Event]) == events
    posts = [event for event in events if isinstance(event, Post)]
    assert {time.tzinfo for post in posts for time in (post.created_at, post.seen_at)} == {UTC}
    for event in events:
        if isinstance(event, Coverage):
            assert (event.platform, event.start.tzinfo) == (posts[0].platform, UTC)
            assert event.start <= event.end
        assert not isinstance(event, Coverage | Cursor) or event.source == source.name
