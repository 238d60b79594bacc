import html
import json
from contextlib import suppress
from datetime import UTC, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.making import START, at
from tests.servers.jetstream import DID, POSTS, commit, in_version_2
from tests.servers.mastodon import status
from tocsin.errors import InputError
from tocsin.ingest.platforms import bluesky, mastodon, x
from tocsin.records import Deletion, Post, Reject

SAMPLES = Path(__file__).parents[3] / "shared" / "data" / "formats"
SEEN = at(1000)
WITNESSED = int(START.timestamp() * 1e6)
URI = f"at://{DID}/{POSTS}/k"


def skeet(operation="create", **record):
    return commit(operation, "k", WITNESSED, {"text": "flu"} | record)


def tweet(id_="12", text="flu", **fields):
    return {"id": id_, "text": text, "created_at": "2026-03-02T00:00:00.000Z"} | fields


@pytest.fixture(params=[dict, in_version_2])
def from_jetstream(request):
    return lambda event: bluesky.events_of(request.param(event), SEEN)


def test_a_bluesky_post_is_the_same_in_both_versions(from_jetstream):
    facets = [{"features": [{"tag": "Flu"}, {"uri": "https://a.example"}]}]
    event = skeet(text="a &amp; b", langs=["de"], tags=["extra"], facets=facets)
    (post,) = from_jetstream(event)
    assert (post.id, post.platform, post.author, post.lang) == (URI, "bluesky", DID, "de")
    assert (post.text, post.hashtags, post.edited_at) == ("a &amp; b", ("Flu", "extra"), None)


@pytest.mark.parametrize(
    ("claimed", "seconds"),
    [
        ("2026-03-02T01:59:58+02:00", -2),
        ("2019-01-01T00:00:00Z", 0),
        ("9999-12-31T23:59:59-12:00", 0),
        ("2026-03-01T23:59:00", 0),
        ("yesterday", 0),
        (7, 0),
    ],
)
def test_a_bluesky_time_that_cannot_be_believed_gives_way(from_jetstream, claimed, seconds):
    (post,) = from_jetstream(skeet(createdAt=claimed))
    assert post.created_at == START + timedelta(seconds=seconds)
    assert post.created_at.tzinfo == UTC


def test_a_bluesky_edit_keeps_its_id_and_time(from_jetstream):
    (post,) = from_jetstream(skeet("update", createdAt=at(-48).isoformat()))
    assert (post.id, post.created_at, post.edited_at) == (URI, at(-48), START)


@pytest.mark.parametrize("state", ["deleted", "takendown", "deactivated", "throttled"])
def test_only_an_account_that_is_gone_is_deleted(from_jetstream, state):
    account = {"active": False, "status": state}
    events = from_jetstream({"did": DID, "time_us": 1, "kind": "account", "account": account})
    gone = [Deletion(platform="bluesky", author=DID, seen_at=SEEN)]
    assert events == (gone if state in ("deleted", "takendown") else [])


def test_only_a_posts_deletion_is_one(from_jetstream):
    assert from_jetstream(commit("delete", "k", 1))[0].id == URI
    assert from_jetstream(commit("delete", "k", 1, collection="app.bsky.feed.like")) == []


@pytest.mark.parametrize("word", ["tweet", "post"])
def test_a_repost_on_x_has_the_whole_of_its_original(word):
    note = {f"note_{word}": {"text": "flu &amp;amp; more"}, f"edit_history_{word}_ids": ["8", "9"]}
    repost = tweet(text="RT @a: fl…", **{f"referenced_{word}s": [{"type": "retweeted", "id": "9"}]})
    line = {"data": repost, "includes": {f"{word}s": [tweet("9", "flu…", **note)]}}
    (post,) = x.events_of(line, SEEN)
    assert (post.id, post.text, post.repost_of) == ("12", "flu &amp; more", "8")
    assert not post.truncated

    (alone,) = x.events_of({"data": repost}, SEEN)
    assert (alone.text, alone.repost_of, alone.truncated) == ("RT @a: fl…", "9", True)


def test_an_edit_on_x_keeps_the_first_id():
    history = {"edit_history_tweet_ids": ["12", "13"]}
    first, edit = x.events_of({"data": [tweet(**history), tweet("13", **history)]}, SEEN)
    assert (first.id, first.edited_at, edit.id, edit.edited_at) == ("12", None, "12", START)


def test_a_post_on_x_with_no_time_has_its_ids():
    (post,) = x.events_of({"data": {"id": "1377650090978992134", "text": "flu"}}, SEEN)
    assert f"{post.created_at:%F %T}" == "2021-04-01 15:52:31"


def test_one_bad_post_does_not_cost_its_page():
    good, bad = x.events_of({"data": [tweet(), tweet(13)]}, SEEN)
    assert (good.id, type(bad)) == ("12", Reject)
    assert "$.id" in bad.reason
    assert x.events_of({"meta": {"result_count": 0}}, SEEN) == []


def test_a_status_is_plain_text_with_its_warning_first():
    content = (
        '<p>1 &lt;b&gt; &amp;amp;<br />see <a href="https://a.example/"><span class="invisible">'
        'https://</span>a.example/long</a></p><p><a href="#">#<span>Flu</span></a></p>'
    )
    own = status(1, "", content=content, spoiler_text="Health", account={"acct": "local"})
    (post,) = mastodon.events_of(own, SEEN)
    assert post.text == "Health\n\n1 <b> &amp;\nsee https://a.example/long\n\n#Flu"
    assert (post.id, post.author) == (own["uri"], "local@home.example")

    (boost,) = mastodon.events_of(status(2, "", reblog=own), SEEN)
    assert (boost.text, boost.repost_of) == (post.text, post.id)


@given(st.text("ab<>&;#pltgm /").map(str.strip))
def test_escaping_is_undone_exactly_once(text):
    assert mastodon.events_of(status(1, text), SEEN)[0].text == text
    assert x.events_of(tweet(text=html.escape(text, quote=False)), SEEN)[0].text == text


WHOLE = [
    (bluesky, skeet(createdAt="2026-03-02T00:00:00Z", langs=["en"], facets=[{"features": []}])),
    (bluesky, in_version_2(skeet("update", createdAt=""))),
    (x, {"data": [tweet(referenced_tweets=[{"id": "9"}])], "includes": {"tweets": [tweet("9")]}}),
    (mastodon, status(1, "#flu", reblog=status(2, "flu"))),
]
ODD = [None, "", "x", -1, 10**30, 1.5, True, [], [[]], {}, "0001-01-01T00:00:00+12:00"]


def damaged(value):
    """Yield copies with one part replaced by each odd value in turn."""
    yield from ODD
    if isinstance(value, dict):
        yield from (value | {key: part} for key in value for part in damaged(value[key]))
    elif isinstance(value, list) and value:
        yield from ([part] for part in damaged(value[0]))


@pytest.mark.parametrize(("platform", "record"), WHOLE)
def test_a_damaged_record_is_read_soundly_or_refused(platform, record):
    posts = []
    for copy in damaged(record):
        with suppress(InputError):
            events = platform.events_of(copy, SEEN) if isinstance(copy, dict) else []
            posts += [event for event in events if isinstance(event, Post)]
    assert posts
    assert all(post.id and isinstance(post.text, str) for post in posts)
    assert {post.created_at.tzinfo for post in posts} == {UTC}


@pytest.mark.skipif(not SAMPLES.exists(), reason="The real samples are not here.")
@pytest.mark.parametrize(
    ("platform", "name", "count"),
    [
        (bluesky, "bluesky_jetstream.jsonl", 17),
        (x, "x_v2_stream.jsonl", 7),
        (x, "x_v2_twarc2_flat.jsonl", 20),
        (x, "x_v2_twarc2_pages.jsonl", 100),
        (mastodon, "mastodon_statuses.json", 20),
    ],
)
def test_real_samples_give_whole_posts(platform, name, count):
    data = (SAMPLES / name).read_bytes()
    records = json.loads(data) if name.endswith(".json") else map(json.loads, data.splitlines())
    events = [event for record in records for event in platform.events_of(record, SEEN)]
    posts = {event.id: event for event in events if isinstance(event, Post)}
    assert len(posts) == count
    assert not any(post.truncated or "&amp;" in post.text for post in posts.values())
