import asyncio
import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import making
from tests.servers.x import JOBS, RULES, SEARCH, STREAM, TOKEN
from tocsin.errors import SourceError
from tocsin.ingest.live.x.api import pause
from tocsin.ingest.live.x.rules import queries_of
from tocsin.ingest.terms import Terms
from tocsin.records import Deletion, Reject


@pytest.fixture
def listen(read, x_api, monkeypatch):
    monkeypatch.setenv("TOCSIN_SOURCES__X__TOKEN", TOKEN)
    monkeypatch.setattr("tocsin.ingest.live.x.source.pause", lambda *fault: pause(*fault) / 1000)

    def listen(position=None, x=(), connects=True, **options):
        reading = read(position, x={"url": x_api.url, **dict(x)}, **options)
        if connects:
            reading.until(lambda: reading.covered)
        return reading

    return listen


def test_terms_become_one_quoted_query():
    terms = Terms(["#टीका", "bird  flu", "from:someone", "OR", '-say "no"', "-#ad"])
    assert queries_of(Terms(["#㊃"])) == ["(#㊃)"]
    assert queries_of(terms) == ['("OR" OR "bird flu" OR "from:someone" OR #टीका) -"say no" -#ad']


@given(st.lists(st.from_regex(r"-?[a-z]{1,40}", fullmatch=True), min_size=20, max_size=120))
def test_queries_hold_every_term_and_fit_the_limit(texts):
    queries = queries_of(Terms(texts))
    asked = [one for query in queries for one in query[1:].partition(")")[0].split(" OR ")]
    assert sorted(asked) == sorted({f'"{text}"' for text in texts if text[0] != "-"})
    assert all(len(query) <= 512 for query in queries)


def test_pauses_follow_the_documented_rules():
    assert [pause(None, earlier) for earlier in (0, 1, 2, 99)] == [0.25, 0.5, 0.75, 16]
    assert [pause(503, earlier) for earlier in (0, 1, 2, 99)] == [5, 10, 20, 320]
    assert [pause(429, earlier) for earlier in (0, 1, 2)] == [60, 120, 240]


def test_only_tocsins_own_rules_are_touched(x_api, listen):
    theirs = [{"id": "1", "value": '("flu")'}, {"id": "2", "value": '("mpox")', "tag": "other"}]
    x_api.rules = [*theirs, {"id": "3", "value": '("polio")', "tag": "tocsin"}]
    listen().stop()
    rules = list(x_api.rules)
    assert rules[:2] == theirs
    assert [(rule["value"], rule["tag"]) for rule in rules[2:]] == [('("measles")', "tocsin")]

    reading = listen()
    reading.until_posts([x_api.post("flu, by a rule with no tag")])
    assert x_api.rules == rules


def test_a_bad_line_is_kept_and_the_stream_goes_on(x_api, listen):
    reading = listen()
    x_api.send(b'{"data": {"id": "5"')
    id_ = x_api.post("measles &amp; mumps")
    reading.until_posts([id_])
    assert (reading.posts[id_].text, reading.posts[id_].author) == ("measles & mumps", "someone")
    assert [reject.raw for reject in reading.of(Reject)] == ['{"data": {"id": "5"']
    assert len(x_api.calls_to(STREAM)) == 1


@pytest.mark.parametrize("fault", ["cut", "closed", "told", "stalled"])
def test_search_fills_the_gap_after_a_lost_stream(x_api, listen, fault):
    reading = listen(stall_timeout="1s" if fault == "stalled" else "30s")
    x_api.page_size = 2
    x_api.faults[SEARCH] = [({"title": "Service Unavailable"}, 503)]
    x_api.faults[STREAM] = [({}, 503)] * 1000
    if fault == "told":
        x_api.send(b'{"errors": [{"title": "operational-disconnect"}]}')
    elif fault == "stalled":
        x_api.keep_alive = 60
    else:
        x_api.drop(cleanly=fault == "closed")
    reading.until(lambda: len(x_api.calls_to(STREAM)) > 1)
    x_api.stream, x_api.keep_alive = None, 0.05
    missed = [x_api.post("measles") for _ in range(5)]
    del x_api.faults[STREAM][1:]

    reading.until_posts(missed)
    last = reading.posts[missed[-1]].created_at
    reading.until(lambda: len(reading.covered) == 1 and reading.covered[0][1] > last)


def test_time_asleep_is_searched_and_not_taken_as_heard(x_api, listen, monkeypatch):
    reading = listen()
    hour = timedelta(hours=1)
    x_api.faults[SEARCH] = [({}, 403)]
    monkeypatch.setattr("tocsin.ingest.live.x.source.now", lambda: datetime.now(UTC) + hour)
    reading.until(lambda: x_api.calls_to(SEARCH) and len(reading.covered) == 2)
    assert reading.covered[1][0] - reading.covered[0][1] >= hour


def test_a_long_absence_is_searched_only_so_far_back(x_api, listen):
    now = datetime.now(UTC)
    old, recent = (
        x_api.post("measles", created_at=(now - timedelta(hours=hours)).isoformat())
        for hours in (30, 3)
    )
    reading = listen(json.dumps({"heard": (now - timedelta(days=9)).isoformat()}))
    reading.until(lambda: reading.covered[0][0] < now)
    assert recent in reading.posts
    assert old not in reading.posts
    assert reading.covered[0][0] >= now - timedelta(days=1)


def test_a_gap_that_cannot_be_searched_stays_a_gap(x_api, listen, caplog):
    x_api.faults[SEARCH] = [({"detail": "Not in your plan"}, 403)]
    began = datetime.now(UTC)
    reading = listen(json.dumps({"heard": (began - timedelta(hours=1)).isoformat()}))
    reading.until(lambda: "Not in your plan" in caplog.text)
    reading.until_posts([x_api.post("measles")])
    assert reading.covered[0][0] > began


def test_the_cap_stops_the_stream_and_survives_a_restart(x_api, listen, caplog):
    reading = listen(x={"monthly_cap": 3})
    x_api.post("measles", includes=[{"id": "9", "text": "quoted, and charged for"}])
    for _ in range(5):
        x_api.post("measles")
    reading.until(lambda: "cap of 3 posts" in caplog.text and not x_api.stream)
    reading.until_marked()
    assert len(reading.posts) == 2

    position, calls = reading.stop(), len(x_api.calls)
    caplog.clear()
    again = listen(position, x={"monthly_cap": 3}, connects=False)
    again.until(lambda: "cap of 3 posts" in caplog.text)
    again.stop()
    assert len(x_api.calls) == calls

    last_month = json.dumps(json.loads(position) | {"month": "2020-01"})
    assert listen(last_month, x={"monthly_cap": 3}).covered


def test_a_rate_limit_is_waited_out_until_its_reset(x_api, listen):
    reset = int(time.time()) + 1
    x_api.faults[STREAM] = [
        ({"connection_issue": "TooManyConnections"}, 429, {"x-rate-limit-reset": reset + 900}),
        ({}, 503),
        ({}, 429, {"x-rate-limit-reset": reset, "x-rate-limit-remaining": 0}),
    ]
    assert listen().covered[0][0].timestamp() >= reset


def test_compliance_deletes_what_x_has_removed(x_api, listen, store):
    posts = [making.post(id_, platform="x") for id_ in ("1", "2", "3", "hashed")]
    repost = making.post("4", platform="x", repost_of="5")
    making.write(store, *posts, repost, making.post("6"))
    x_api.removed = {"1": "deleted", "2": "scrub_geo", "5": "protected", "6": "deleted"}
    reading = listen()
    reading.until(lambda: len(reading.of(Deletion)) == 2)

    assert {deletion.id for deletion in reading.of(Deletion)} == {"1", "5"}
    upload, download = x_api.calls_to("/signed")
    assert sorted(upload.body.split()) == [b"1", b"2", b"3", b"4", b"5"]
    assert "Authorization" not in [*upload.headers, *download.headers]
    reading.until_marked()
    listen(reading.stop())
    assert len(x_api.calls_to(JOBS)) == 1


@pytest.mark.parametrize(
    ("route", "status", "told"),
    [(RULES, 401, "TOCSIN_SOURCES__X__TOKEN"), (STREAM, 402, "add credit"), (STREAM, 403, "Why")],
)
def test_a_refusal_stops_the_source_with_its_reason(x_api, listen, route, status, told):
    x_api.faults[route] = [({"detail": "Why"}, status)]
    error = listen(connects=False).failure()
    assert isinstance(error, SourceError)
    assert told in str(error)
    assert TOKEN not in str(error)


def test_a_refused_rule_stops_the_source(listen):
    assert "RuleTooLong" in str(listen(terms=["a" * 1100], connects=False).failure())


def test_check_tries_the_token(x_api, make, monkeypatch):
    monkeypatch.setenv("TOCSIN_SOURCES__X__TOKEN", f" Bearer {TOKEN}\n")
    assert "accepts the token" in asyncio.run(make(x={"url": x_api.url}).check())
    monkeypatch.setenv("TOCSIN_SOURCES__X__TOKEN", "wrong")
    with pytest.raises(SourceError, match="refused access"):
        asyncio.run(make(x={"url": x_api.url}).check())
