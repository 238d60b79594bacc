"""Several processes at once, and processes that die, at every request of a write."""

import random
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx
import pytest

from tests.making import at, coverage, deletion, post, write
from tests.servers.opensearch import fresh_indices
from tocsin.errors import UnavailableError
from tocsin.storage.entries import Notes
from tocsin.storage.store import Query

pytestmark = pytest.mark.cluster


class Interruption:
    """Does something just before one request. If that returns a response, it stands for it."""

    def __init__(self):
        self.arm(None, None)

    def arm(self, number, act):
        self._requests, self._number, self._act = count(), number, act
        self.happened = False

    def __call__(self, request, forward):
        if next(self._requests) == self._number:
            self.happened = True
            if isinstance(response := self._act(), httpx.Response):
                return response
        return forward(request)


def family(name):
    original = post(name, f"rumour {name}", author=name)
    return original, post(f"{name}-repost", original.text, repost_of=name)


def assert_gone(store, name):
    found = store.get([f"test:{name}", f"test:{name}-repost"])
    assert [(entry.post.id, entry.post.text) for entry in found.values()] == [
        (f"{name}-repost", "")
    ]


@pytest.mark.parametrize("by", ["id_", "author"])
@pytest.mark.parametrize("interrupted", ["write", "deletion"])
def test_a_deletion_wins_wherever_it_meets_a_write(connect, by, interrupted):
    interruption = Interruption()
    slow, quick = connect(interruption), connect()
    for number in count():
        name = str(number)
        steps = [
            lambda store, name=name: write(store, *family(name)),
            lambda store, name=name: write(store, deletions=[deletion(**{by: name})]),
        ]
        first, second = steps if interrupted == "write" else steps[::-1]
        interruption.arm(number, lambda second=second: second(quick))
        first(slow)
        if not interruption.happened:
            break
        assert_gone(quick, name)
    assert number >= 3


@pytest.mark.parametrize("by", ["id_", "author"])
def test_a_deletion_cut_short_anywhere_is_finished_by_sending_it_again(connect, by):
    interruption = Interruption()
    dying, next_one = connect(interruption), connect()
    for number in count():
        name = str(number)
        write(next_one, *family(name))
        interruption.arm(number, lambda: httpx.Response(503))
        try:
            write(dying, deletions=[deletion(**{by: name})])
        except UnavailableError:
            write(next_one, deletions=[deletion(**{by: name})])
        assert_gone(next_one, name)
        if not interruption.happened:
            break
    assert number >= 5


def test_a_writer_that_dies_after_losing_a_race_cleans_up_when_it_writes_again(connect):
    deleter, died = connect(), []

    def delete_then_die(request, forward):
        if not died and request.url.path.endswith("-posts/_bulk"):
            write(deleter, deletions=[deletion("1")])
            died.append(forward(request))
            return httpx.Response(503)
        return forward(request)

    writer = connect(delete_then_die)
    with pytest.raises(UnavailableError):
        write(writer, *family("1"))
    assert write(writer, *family("1")).refused == 1
    assert_gone(deleter, "1")


def test_writers_of_the_same_posts_lose_none_of_each_others_changes(connect):
    def work(worker):
        store, added = stores[worker], 0
        for turn in range(3):
            posts = [post(number, terms=(f"{worker}-{turn}",)) for number in range(20)]
            hour = 4 * turn + worker
            added += write(store, *posts, coverage=[coverage(hour, hour + 1)]).added
            store.annotate({one.key: Notes(narrative="n") for one in posts})
        return added

    stores = [connect() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(work, range(4))) == 20
    entries = list(connect().scan(Query()))
    assert [(len(entry.post.terms), entry.notes.narrative) for entry in entries] == [(12, "n")] * 20
    assert stores[0].coverage(None, None) == [coverage(0, 12)]


@pytest.mark.parametrize("shards", [1, 3])
def test_a_follower_sees_each_post_once_while_others_write_and_annotate(
    connect, elasticsearch_url, shards
):
    def work(worker):
        store, dice = stores[worker], random.Random(worker)
        for turn in range(10):
            posts = [post(f"{worker}-{turn}-{number}") for number in range(30)]
            write(store, *posts)
            store.annotate({one.key: Notes(narrative="n") for one in dice.sample(posts, 15)})

    with fresh_indices(elasticsearch_url) as settings, ThreadPoolExecutor(3) as pool:
        stores = [connect(index=settings.index, shards=shards) for _ in range(4)]
        write(stores[3], post("first"))
        writers = [pool.submit(work, worker) for worker in range(3)]
        seen, position, ended, entries = [], None, False, []
        while entries or not ended:
            ended = all(writer.done() for writer in writers)
            entries, position = stores[3].changes(position, limit=70)
            assert len(entries) <= 70
            seen += [entry.post.id for entry in entries]
        for writer in writers:
            writer.result()
    assert len(seen) == len(set(seen)) == 901


def test_a_follower_waits_at_a_write_that_has_not_reached_every_copy(connect):
    behind = 2

    def hold_checkpoint(request, forward):
        response = forward(request)
        if "/_stats" not in request.url.path:
            return response
        answer = response.json()
        for index in answer["indices"].values():
            index["shards"]["0"][0]["seq_no"]["global_checkpoint"] -= behind
        return httpx.Response(200, json=answer)

    store = connect(hold_checkpoint)
    write(store, post(1), post(2), post(3))
    first, position = store.changes(None, limit=9)
    behind = 0
    rest, _ = store.changes(position, limit=9)
    assert [[entry.post.id for entry in some] for some in (first, rest)] == [["1"], ["2", "3"]]


def test_whoever_reads_coverage_sees_the_posts_in_it(connect):
    writer, reader = connect(), connect()
    assert reader.count(Query()).totals() == {(): 0}
    write(writer, post(), coverage=[coverage(0, 1)])
    assert reader.coverage(at(0), at(1))
    assert reader.count(Query()).totals() == {(): 1}


def test_writing_forces_no_refresh_even_with_deletions(connect):
    paths = []
    store = connect(lambda request, forward: paths.append(request.url.path) or forward(request))
    for number in range(3):
        deletions = [deletion(f"unseen-{number}"), deletion(str(number - 1))]
        write(store, post(number), post(f"r{number}", repost_of="x"), deletions=deletions)
    assert not [path for path in paths if "_refresh" in path]
    store.count(Query())
    store.count(Query())
    assert len([path for path in paths if "_refresh" in path]) == 1
