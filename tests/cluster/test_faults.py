"""Whatever fails while posts flow, every post is stored once. TEST_POSTS sets how many flow."""

import json
import re
import threading
from contextlib import closing, contextmanager

import pytest

from tests.cluster.rig import POSTS
from tests.making import at, coverage, deletion, post
from tests.servers.opensearch import fresh_indices, use_elasticsearch
from tests.servers.process import wait_for
from tests.servers.proxy import OVERLOADED, proxy, refusing_items
from tocsin.storage.elasticsearch import ElasticsearchStore
from tocsin.stream.dead_letters import DeadLetters
from tocsin.stream.kafka import Record

pytestmark = pytest.mark.cluster

DISTINCT_TEXTS = 120
"""Spread through the stream, so that Triton is needed throughout without being what is tested."""


def posts(quarter):
    numbers = range(POSTS * quarter // 4, POSTS * (quarter + 1) // 4)
    return [post(n, f"Clinic {n * DISTINCT_TEXTS // POSTS} opens at nine") for n in numbers]


@pytest.fixture
def rig(make_rig, opensearch, monkeypatch):
    with (
        fresh_indices(opensearch.start().url) as settings,
        closing(ElasticsearchStore(settings)) as store,
    ):
        use_elasticsearch(monkeypatch, settings)
        with make_rig(store) as rig:
            yield rig


@contextmanager
def flowing(rig, *, less=()):
    """Yield, once posts are being stored, a function that sends more. Then check all of them."""
    with rig.feeding() as feed:

        def send(quarter):
            some = posts(quarter)
            for start in range(0, len(some), 250):
                feed(some[start : start + 250])

        send(0)
        wait_for(rig.count, "the first posts")
        send(1)
        yield lambda: send(2)
        send(3)
        feed([coverage(0, 1)])
    rig.settle()
    expected = [one.key for n in range(4) for one in posts(n) if one.id not in less]
    entries = rig.entries(len(expected))
    assert sorted(entry.post.key for entry in entries) == sorted(expected)
    assert all(entry.analysis for entry in entries)
    [mark] = wait_for(lambda: rig.store.coverage(None, None), "the coverage")
    assert (mark.start, mark.end) == (at(0), at(1))


@pytest.mark.parametrize("written", [False, True], ids=["before its write", "before its commit"])
def test_a_worker_is_killed(rig, opensearch, written):
    armed, killed = threading.Event(), threading.Event()

    def kill_in_a_write(request, forward):
        if armed.is_set() and b'"test:' in request.content and "_bulk" in request.url.path:
            if written:
                forward(request)
            doomed.kill()
            killed.set()
            raise ConnectionAbortedError
        return forward(request)

    with proxy(opensearch.url, kill_in_a_write) as url:
        doomed = rig.worker(TOCSIN_ELASTICSEARCH__URL=url)
        with flowing(rig) as send_more:
            armed.set()
            send_more()
            wait_for(killed.is_set, "the kill")
            heir = rig.worker()
    assert heir.metric("tocsin_records_total", outcome="known") >= written


def test_a_second_worker_joins_and_leaves(rig):
    rig.worker()
    with flowing(rig) as send_more:
        second = rig.worker()

        def shares_the_work():
            rig.send(*posts(1)[:20])
            return second.metric("tocsin_batch_records_count")

        wait_for(shares_the_work, "the second worker to take a partition")
        send_more()
        leaving = second.process
        second.stop()
        assert leaving.returncode == 0


def test_kafka_restarts(rig, broker):
    worker = rig.worker()
    with flowing(rig) as send_more:
        broker.kill()
        send_more()
        worker.wait_to_say("Kafka at")
        broker.start()


def test_triton_restarts(rig, triton):
    worker = rig.worker()
    with flowing(rig) as send_more:
        triton.stop()
        send_more()
        worker.wait_to_say("Triton at")
        health = worker.get("/health")
        assert health.status_code == 503
        assert health.json() == {"kafka": True, "model": False, "store": True}
        triton.start()
    assert worker.get("/health").status_code == 200


def test_opensearch_restarts(rig, opensearch):
    worker = rig.worker()
    with flowing(rig) as send_more:
        opensearch.kill()
        send_more()
        worker.wait_to_say("Trying again")
        opensearch.start()


def test_single_bulk_items_are_refused_with_429(rig, opensearch):
    unlucky = {f"test:{number}" for number in range(0, POSTS, 7)}

    def refuse_once(key):
        if key in unlucky:
            unlucky.remove(key)
            return OVERLOADED
        return None

    with proxy(opensearch.url, refusing_items(refuse_once)) as url:
        rig.worker(TOCSIN_ELASTICSEARCH__URL=url)
        with flowing(rig) as send_more:
            send_more()
    assert not unlucky
    assert not list(DeadLetters(rig.kafka).waiting())


def test_malformed_records_become_dead_letters(rig, tocsin):
    values = [b"\xff\x00 not JSON", b'{"type": "post", "id": 7}', None]
    rig.worker()
    with flowing(rig) as send_more:
        rig.kafka.send(rig.kafka.topic, [Record(b"odd", value) for value in values])
        send_more()
    listed = map(json.loads, tocsin("dead-letters", "list", "--json").stdout.splitlines())
    reasons = {letter["record"]: letter["reason"] for letter in listed}
    assert list(reasons) == ["\\xff\x00 not JSON", values[1].decode(), ""]
    assert "$.id" in reasons[values[1].decode()]
    assert rig.store.rejects(limit=10)[1] == 3


def test_a_post_that_the_store_refuses_can_be_sent_again(rig, opensearch, tocsin):
    refusals = {"test:1": {"status": 400, "error": {"type": "mapper_parsing_exception"}}}
    with proxy(opensearch.url, refusing_items(refusals.get)) as url:
        rig.worker(TOCSIN_ELASTICSEARCH__URL=url)
        rig.send(post(1), post(2))
        rig.settle()
        [letter] = DeadLetters(rig.kafka).waiting()
        assert letter.where == "test:1"
        assert "mapper_parsing_exception" in letter.reason

        refusals.clear()
        assert "again: 1." in tocsin("dead-letters", "resend").stderr
        rig.settle()
    assert {entry.post.id for entry in rig.entries(2)} == {"1", "2"}
    assert not list(DeadLetters(rig.kafka).waiting())


def test_a_post_deleted_midway_stays_deleted_after_reprocessing(rig, tocsin):
    worker = rig.worker()
    with flowing(rig, less={"3"}) as send_more:
        rig.send(deletion("3"))
        send_more()
    worker.stop()
    rig.send(post("late"))
    said = tocsin("worker", "--reprocess-from", "1h").stderr.replace(",", "")
    assert int(re.search(r"(\d+) records", said)[1]) >= POSTS + 3  # Some may come twice.
    keys = {entry.post.key for entry in rig.entries(POSTS)}
    assert len(keys) == POSTS
    assert "test:late" in keys
    assert "test:3" not in keys
