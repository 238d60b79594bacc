"""A real crash. A server that is starting up answers in ways that no stand-in would think of."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

import pytest

from tests.making import START, coverage, post, write
from tests.servers.opensearch import fresh_indices
from tocsin.errors import UnavailableError
from tocsin.storage.elasticsearch import ElasticsearchStore
from tocsin.storage.store import Query

pytestmark = pytest.mark.cluster


def test_through_a_restart_every_call_is_right_or_unavailable(opensearch):
    def keep_calling(call):
        while not restarted.is_set():
            with suppress(UnavailableError):
                call()
            time.sleep(0.02)

    def reopened():
        with closing(ElasticsearchStore(settings)) as other:
            return other.state("kind", "key")

    def check(read):
        expected = read()

        def call():
            assert read() == expected

        return call

    restarted, numbers, stored = threading.Event(), count(), set()

    def write_one():
        one = post(next(numbers), hours=5)
        write(store, one)
        stored.add(one.key)

    with (
        fresh_indices(opensearch.url) as settings,
        closing(ElasticsearchStore(settings)) as store,
        ThreadPoolExecutor(9) as pool,
    ):
        write(store, post("early", hours=-1), coverage=[coverage(0, 1)])
        store.put_states("kind", {"key": b"1"})
        _, position = store.changes(None, limit=9)
        store.expire(START)
        reads = [
            lambda: store.get(["test:early"]),
            lambda: store.count(Query(until=START)).totals(),
            lambda: store.changes(None, limit=1)[0],
            lambda: store.coverage(None, None),
            lambda: store.expire(START),
            lambda: store.put_states("other", {"key": b"1"}),
            reopened,
        ]
        callers = [pool.submit(keep_calling, call) for call in [*map(check, reads), write_one]]
        try:
            opensearch.kill()
            opensearch.start()
        finally:
            restarted.set()
        for caller in callers:
            caller.result()
        write_one()
        assert stored <= {entry.post.key for entry in store.changes(position, limit=9999)[0]}
