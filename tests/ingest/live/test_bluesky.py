import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.servers.jetstream import POSTS, Jetstream
from tests.servers.process import wait_for
from tocsin.errors import UnavailableError
from tocsin.records import Coverage, Cursor, Deletion, Post, Reject


@pytest.fixture(params=["url", "url_v2"])
def host(request, jetstream):
    return getattr(jetstream, request.param)


@pytest.fixture
def listen(read, host, jetstream):
    def listen(position=None, **options):
        reading = read(position, bluesky={"hosts": [host]}, **options)
        reading.until(lambda: position or jetstream.connections)
        return reading

    return listen


def left_off(host, ago):
    time = datetime.now(UTC) - timedelta(seconds=ago)
    return json.dumps({"host": host, "time": time.isoformat()})


def test_posts_deletions_and_bad_frames_arrive_in_order(jetstream, listen):
    reading = listen()
    first = jetstream.post("measles")
    jetstream.add({"raw": "{not json", "time_us": jetstream.time_us()})
    jetstream.add({"raw": '{"$type": "error", "error": "ConsumerTooSlow"}', "time_us": 0})
    jetstream.delete(first)
    jetstream.close_account("did:plc:gone", "deleted")
    reading.until(lambda: len(reading.of(Deletion)) == 2)

    post, reject, deletion, account = reading.of(Post | Reject | Deletion)
    assert (post.id, deletion.id, account.author) == (first, first, "did:plc:gone")
    assert (reject.raw, reject.source) == ("{not json", "bluesky")
    assert list(jetstream.requests[0].values()) == [POSTS]


def test_a_dropped_connection_loses_nothing_and_leaves_no_gap(jetstream, listen):
    reading = listen()
    ids = [jetstream.post("measles")]
    for _ in range(2):
        reading.until_posts(ids)
        jetstream.drop()
        ids += [jetstream.post("measles") for _ in range(50)]
    reading.until_posts(ids)

    first, last = (reading.posts[id_].created_at for id_ in (ids[0], ids[-1]))
    reading.until(lambda: reading.covered == [(first, last)])
    assert all(mark.live for mark in reading.of(Coverage))


def test_a_connection_lost_before_its_first_event_is_replayed(jetstream, listen):
    reading = listen()
    reading.until_marked()
    jetstream.drop()
    missed = jetstream.post("measles")
    reading.until_posts([missed])
    assert reading.posts[missed].text == "measles"


def test_no_cursor_runs_ahead_of_its_posts(jetstream, listen, host):
    ids = [jetstream.post("measles", ago=3000 - number) for number in range(3000)]
    reading = listen(left_off(host, 3010))
    reading.until_posts(ids)
    reading.until_marked()

    newest = None
    for event in reading.events:
        if isinstance(event, Post):
            newest = event.created_at
        elif newest and isinstance(event, Cursor):
            assert datetime.fromisoformat(json.loads(event.position)["time"]) <= newest
        elif isinstance(event, Coverage):
            assert event.end <= newest


def test_a_stretch_too_old_to_replay_is_a_gap(jetstream, listen, host, caplog):
    lost = jetstream.post("measles", ago=7200)
    kept = [jetstream.post("measles", ago=ago) for ago in (20, 10)]
    jetstream.oldest = 1
    reading = listen(left_off(host, 7300))
    reading.until(lambda: reading.covered)

    assert lost not in reading.posts
    assert reading.covered == [tuple(reading.posts[id_].created_at for id_ in kept)]
    assert "that is a gap" in caplog.text
    assert not reading.of(Reject)


def test_an_outage_of_the_host_itself_is_a_gap(jetstream, listen, host):
    ids = [jetstream.post("measles", ago=ago) for ago in (610, 600, 10, 0)]
    reading = listen(left_off(host, 611))
    reading.until(lambda: len(reading.covered) == 2)
    times = [reading.posts[id_].created_at for id_ in ids]
    assert reading.covered == [tuple(times[:2]), tuple(times[2:])]


@pytest.mark.parametrize("fault", ["down", "stalled"])
def test_another_host_takes_over_from_a_little_earlier(jetstream, read, stack, fault):
    other = stack.enter_context(Jetstream())
    missed = other.post("measles", ago=40)  # The first host lagged, and never sent it.
    setattr(jetstream, fault, True)
    hosts = [jetstream.url_v2, other.url]
    reading = read(left_off(hosts[0], 10), bluesky={"hosts": hosts}, stall_timeout="0.5s")
    reading.until_posts([missed])
    assert jetstream.requests


def test_a_slow_reader_does_not_hold_up_the_socket(jetstream, make):
    source = make(bluesky={"hosts": [jetstream.url]})

    async def read_nothing_for_a_while():
        chunks = source.read(None)
        await anext(chunks)
        for _ in range(2000):
            jetstream.post("measles")
        await asyncio.to_thread(wait_for, lambda: source._buffer.qsize() >= 2000)
        (connection,) = jetstream.connections
        answered = await asyncio.to_thread(lambda: connection.ping().wait(60))
        await chunks.aclose()
        return answered

    assert asyncio.run(read_nothing_for_a_while())


def test_check_names_each_host_that_failed(jetstream, make):
    jetstream.down = True
    with pytest.raises(UnavailableError, match=r"503 Service Unavailable.*503"):
        asyncio.run(make(bluesky={"hosts": [jetstream.url, jetstream.url_v2]}).check())
