import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from tests import making
from tests.servers.mastodon import STATUS, TOKEN
from tocsin.errors import SourceError
from tocsin.records import Coverage, Deletion, Reject


@pytest.fixture
def listen(read, mastodon):
    def listen(position=None, connects=True, poll_every="0.05s", **options):
        table = {"server": mastodon.url, "poll_every": poll_every}
        reading = read(position, mastodon=table, **options)
        if connects:
            reading.until(lambda: reading.covered)
        return reading

    return listen


@pytest.fixture
def stream(listen, mastodon, monkeypatch):
    """Listen with a token."""
    monkeypatch.setenv("TOCSIN_SOURCES__MASTODON__TOKEN", TOKEN)

    def stream(position=None, poll_every="1h"):
        mastodon.streaming.drop()
        reading = listen(position, poll_every=poll_every)
        reading.until(lambda: mastodon.streaming.listeners("measles"))
        return reading

    return stream


def uris(statuses):
    return [status["uri"] for status in statuses]


def test_paging_catches_up_on_many_pages_and_covers_the_absence(mastodon, listen):
    first = listen()
    position = first.stop()
    missed = [mastodon.post("#measles") for _ in range(130)]
    second = listen(position)
    second.until_posts(uris(missed))
    assert second.covered[0][0] == first.covered[-1][1]


def test_a_first_start_takes_only_the_last_day(mastodon, listen):
    _, recent = mastodon.post("#measles", ago=90_000), mastodon.post("#measles", ago=3600)
    reading = listen()
    assert list(reading.posts) == [recent["uri"]]
    assert reading.posts[recent["uri"]].created_at.isoformat() == recent["created_at"]


def test_a_post_dated_far_from_its_arrival_counts_when_it_arrived(mastodon, listen):
    reading = listen()
    odd = uris(mastodon.post("#measles", ago=ago) for ago in (10**8, -(10**8)))
    reading.until_posts(odd)
    for post in reading.posts.values():
        assert reading.covered[0][0] <= post.created_at <= post.seen_at


def test_coverage_names_only_the_terms_heard_and_only_since_they_were_added(listen, caplog):
    position = listen().stop()
    added = datetime.now(UTC)
    reading = listen(position, terms=["measles", "#Mpox", "bird flu", "-spam"])
    assert {mark.terms for mark in reading.of(Coverage)} == {("#mpox", "measles")}
    assert reading.covered[0][0] > added
    assert "not for: bird flu" in caplog.text


def test_the_stream_brings_posts_edits_and_deletions(mastodon, stream):
    reading = stream()
    status = mastodon.post("#measles is back")
    mastodon.post("#measles", uri=None)
    mastodon.edit(status, "It is not")
    mastodon.delete(status)
    reading.until(lambda: reading.of(Deletion))
    assert reading.posts[status["uri"]].text == "It is not"
    assert reading.of(Deletion)[0].id == status["uri"]
    assert "$.uri" in reading.of(Reject)[0].reason


def test_time_asleep_is_not_taken_as_heard(stream, monkeypatch):
    reading = stream()
    reading.until(lambda: reading.covered)
    hour = timedelta(hours=1)
    monkeypatch.setattr("tocsin.ingest.live.mastodon.source.now", lambda: datetime.now(UTC) + hour)
    reading.until(lambda: len(reading.covered) == 2)
    assert reading.covered[1][0] - reading.covered[0][1] >= hour


def test_a_deletion_finds_its_post_after_a_restart(mastodon, stream):
    first = stream()
    status = mastodon.post("#measles")
    first.until_posts([status["uri"]])
    second = stream(first.stop())
    mastodon.delete(status)
    assert second.until(lambda: second.of(Deletion))[0].id == status["uri"]


def test_paging_goes_on_while_the_stream_is_down(mastodon, stream):
    reading = stream(poll_every="0.05s")
    mastodon.streaming.down = True
    mastodon.streaming.drop()
    reading.until_posts([mastodon.post("#measles")["uri"]])
    mastodon.streaming.down = False
    assert reading.until(lambda: mastodon.streaming.listeners("measles"))


def test_second_looks_find_edits_and_deletions_with_no_token(mastodon, listen, store, monkeypatch):
    monkeypatch.setattr("tocsin.ingest.live.mastodon.followed.FIRST_LOOK", timedelta(0))
    monkeypatch.setattr("tocsin.ingest.live.mastodon.followed.LOOK_GROWTH", 1)
    edited, deleted, unstored = statuses = [mastodon.post("#measles") for _ in range(3)]
    reading = listen()
    reading.until_posts(uris(statuses))
    making.write(store, *(reading.posts[uri] for uri in uris([edited, deleted])))
    mastodon.faults += [(b"A gateway's own page", 404)] * 2
    reading.until(lambda: not mastodon.faults)
    mastodon.edit(edited, "Corrected")
    mastodon.delete(deleted)

    reading.until(lambda: reading.of(Deletion) and reading.posts[edited["uri"]].edited_at)
    assert {deletion.id for deletion in reading.of(Deletion)} == {deleted["uri"]}
    assert not mastodon.calls_to(STATUS + unstored["id"])

    monkeypatch.setattr("tocsin.ingest.live.mastodon.followed.LONGEST_IN_QUEUE", timedelta(0))
    kind = f"mastodon/{mastodon.url.partition('//')[2]}"
    reading.until(lambda: store.states(kind).keys() == {edited["id"], deleted["id"]})


def test_a_rate_limit_is_waited_out_until_its_reset(mastodon, listen):
    reset = datetime.now(UTC) + timedelta(seconds=0.5)
    mastodon.faults = [({}, 429, {"X-RateLimit-Reset": reset.isoformat()})]
    assert listen().covered[0][0] >= reset


@pytest.mark.parametrize(
    ("feeds", "token", "terms", "told"),
    [
        ("public", "wrong", ["measles"], "TOCSIN_SOURCES__MASTODON__TOKEN"),
        ("authenticated", "", ["measles"], "TOCSIN_SOURCES__MASTODON__TOKEN"),
        ("disabled", TOKEN, ["measles"], "shows no hashtags"),
        ("public", "", ["bird flu"], "read by hashtag"),
    ],
)
def test_what_would_look_like_silence_stops_the_source(
    mastodon, listen, monkeypatch, feeds, token, terms, told
):
    monkeypatch.setenv("TOCSIN_SOURCES__MASTODON__TOKEN", token)
    mastodon.hashtag_feeds = {"local": feeds, "remote": feeds}
    reading = listen(terms=terms, connects=False)
    assert isinstance(reading.failure(), SourceError)
    assert told in str(reading.error)
    assert not reading.covered


def test_check_tries_the_token_on_the_stream(mastodon, make, monkeypatch):
    monkeypatch.setenv("TOCSIN_SOURCES__MASTODON__TOKEN", TOKEN)
    assert "accepts the token" in asyncio.run(make(mastodon={"server": mastodon.url}).check())
    monkeypatch.setenv("TOCSIN_SOURCES__MASTODON__TOKEN", "wrong")
    with pytest.raises(SourceError, match="refused access"):
        asyncio.run(make(mastodon={"server": mastodon.url}).check())
