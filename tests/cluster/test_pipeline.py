"""The cluster's processes, doing what the embedded run does."""

import asyncio
import csv
import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from unittest.mock import Mock

import pytest
from kafka import KafkaAdminClient, errors
from msgspec.structs import replace

from tests.cluster.rig import POSTS
from tests.making import coverage, deletion, post
from tests.servers.jetstream import Jetstream, iso
from tests.servers.process import wait_for
from tocsin.cli.running import positions
from tocsin.errors import InputError, StoreError, UnavailableError
from tocsin.records import Cursor
from tocsin.storage.entries import Notes, facets_of
from tocsin.storage.sqlite import SqliteStore
from tocsin.storage.store import Query
from tocsin.stream.dead_letters import DeadLetters
from tocsin.stream.worker import Worker

pytestmark = pytest.mark.cluster

STREAM = Path(__file__).parents[3] / "shared/data/streams/vaccine_burst_2021_04.csv.gz"


def drain(rig, analyser):
    asyncio.run(Worker(rig.kafka, analyser, rig.store).run(drain=True))


@pytest.mark.skipif(not STREAM.exists(), reason="The real stream is not beside the repository.")
def test_a_real_stream_comes_out_as_it_does_embedded(
    make_rig, elasticsearch_store, tocsin, tmp_path, monkeypatch
):
    with gzip.open(STREAM, "rt", newline="") as whole, Path("part.csv").open("w") as part:
        csv.writer(part).writerows(islice(csv.reader(whole), POSTS + 1))
    with make_rig(elasticsearch_store) as rig:
        sent = json.loads(tocsin("replay", "part.csv", "--kafka", "--json").stdout)["sent"]
        tocsin("worker", "--drain")
        monkeypatch.delenv("TOCSIN_TRITON__ADDRESS")
        monkeypatch.delenv("TOCSIN_ELASTICSEARCH__URL")
        assert json.loads(tocsin("replay", "part.csv", "--json").stdout)["stored"] == sent == POSTS
        with closing(SqliteStore(tmp_path / "data")) as store:
            embedded = {entry.post.key: entry for entry in store.scan(Query())}
            assert elasticsearch_store.coverage(None, None) == store.coverage(None, None) != []
        cluster = {entry.post.key: entry for entry in rig.entries(len(embedded))}

    def posts(entries):
        return {key: replace(one.post, seen_at=None) for key, one in entries.items()}

    def labels(entry):
        return facets_of(replace(entry, notes=Notes())), entry.spans

    assert posts(cluster) == posts(embedded)
    differing = sum(labels(cluster[key]) != labels(embedded[key]) for key in embedded)
    print(f"Labels or spans differ on {differing} of {len(embedded):,} posts.")
    assert differing <= len(embedded) // 1000


def test_ingest_moves_its_cursor_only_once_kafka_has_the_posts(rig, broker):
    with Jetstream() as jetstream:
        hosts = {"TOCSIN_SOURCES__BLUESKY__HOSTS": json.dumps([jetstream.url])}
        ingest = rig.start("ingest", "measles", **hosts)
        wait_for(lambda: jetstream.connections, "ingest to connect")
        ids = [jetstream.post("Measles is back")]
        jetstream.post("Nothing to do with it")
        wait_for(lambda: ingest.metric("tocsin_records_total", outcome="sent"), "the first post")
        wait_for(lambda: jetstream.post("Noise") and positions(rig.store), "a cursor")

        broker.kill()
        ids.append(jetstream.post("Measles while Kafka is down"))
        missed = datetime.fromisoformat(iso(jetstream.log[-1]["time_us"]))
        wait_for(lambda: jetstream.post("Noise") and not ingest.get("/health").is_success)
        ingest.kill()
        [position] = positions(rig.store).values()
        assert datetime.fromisoformat(json.loads(position)["time"]) < missed

        broker.start()
        rig.start("ingest", "measles", **hosts)
        rig.worker()
        keys = [f"bluesky:{id_}" for id_ in ids]
        wait_for(lambda: len(rig.store.get(keys)) == 2, "both posts")
    assert [entry.post.author.isalnum() for entry in rig.entries(2)] == [True, True]


def test_a_broker_that_answers_not_yet_is_asked_again(rig, monkeypatch):
    answers = Mock(side_effect=[errors.CoordinatorLoadInProgressError, {"group": {}}])
    monkeypatch.setattr(KafkaAdminClient, "list_group_offsets", answers)
    assert rig.kafka.committed(rig.kafka.topic, "group") == {0: 0, 1: 0, 2: 0}


def test_posts_reach_kafka_while_the_store_is_down(rig, monkeypatch):
    write, down = rig.store.write, True

    def write_unless_down(batch):
        if down:
            raise UnavailableError("The store is down.")
        return write(batch)

    monkeypatch.setattr(rig.store, "write", write_unless_down)
    with rig.feeding() as feed:
        for number in range(3):
            feed([post(number), Cursor(source="test", position=str(number))])
        wait_for(lambda: sum(rig.kafka.ends(rig.kafka.topic).values()) == 3, "the posts")
        down = False
    assert positions(rig.store) == {"test": "2"}


def test_coverage_waits_for_the_posts_ahead_of_it_in_every_partition(rig, analyser):
    rig.send(*map(post, range(30)))
    rig.send(coverage(0, 1))  # From another run of ingest, which never saw those posts.
    kafka, held = rig.kafka, f"held-coverage-{rig.kafka.topic}"
    committed, lagging = kafka.committed, True

    def with_a_slow_partition(topic, group):
        return committed(topic, group) | ({2: 0} if lagging else {})

    kafka.committed = with_a_slow_partition
    with ThreadPoolExecutor(1) as thread:
        draining = thread.submit(drain, rig, analyser)
        try:
            wait_for(lambda: committed(kafka.topic, rig.settings.group) == kafka.ends(kafka.topic))
            assert rig.store.states(held)
            assert not rig.store.coverage(None, None)
        finally:
            lagging = False
        draining.result()
    assert rig.store.coverage(None, None) == [coverage(0, 1)]
    assert not rig.store.states(held)


def test_an_authors_deletion_follows_their_posts_in_every_partition(rig, analyser):
    theirs = [post(number, author="leaver") for number in range(30)]
    rig.send(*theirs, post("kept", author="stayer"), deletion(author="leaver"))
    topic, ends = rig.kafka.topic, rig.kafka.ends(rig.kafka.topic)
    last = rig.kafka.read(topic, {partition: end - 1 for partition, end in ends.items()}, ends)
    assert [json.loads(record.value)["type"] for record in last] == ["deletion"] * 3
    drain(rig, analyser)
    assert [entry.post.id for entry in rig.entries(1)] == ["kept"]


def test_a_post_that_defeats_the_model_is_a_dead_letter_and_the_rest_are_stored(rig, analyser):
    class Fragile:
        versions = analyser.versions

        def analyse(self, texts, langs):
            if "poison" in texts:
                raise InputError("Too much.")
            return analyser.analyse(texts, langs)

    rig.send(post(1), post(2, "poison"), post(3))
    drain(rig, Fragile())
    assert {entry.post.id for entry in rig.entries(2)} == {"1", "3"}
    [letter] = DeadLetters(rig.kafka).waiting()
    assert (letter.where, letter.reason) == ("test:2", "Too much.")


def test_a_worker_that_fails_commits_nothing_that_it_did_not_store(rig, analyser, monkeypatch):
    rig.send(*map(post, range(9)))
    with monkeypatch.context() as patch:
        patch.setattr(rig.store, "write", Mock(side_effect=StoreError("The disk is full.")))
        with pytest.raises(StoreError):
            drain(rig, analyser)
    assert not any(rig.kafka.committed(rig.kafka.topic, rig.settings.group).values())


def test_reprocessing_applies_a_new_model_from_a_time_on(rig, analyser):
    class Newer:
        def versions(self):
            return {"en": "newer@1"}

        def analyse(self, texts, langs):
            return [replace(one, model="newer@1") for one in analyser.analyse(texts, langs)]

    rig.send(post("before"))
    drain(rig, analyser)
    since = datetime.now(UTC)
    rig.send(post("after"))
    drain(rig, analyser)
    asyncio.run(Worker(rig.kafka, Newer(), rig.store).reprocess(since))
    models = {entry.post.id: entry.analysis.model for entry in rig.entries(2)}
    assert models == {"before": analyser.versions()["en"], "after": "newer@1"}


def test_each_process_tells_its_health_and_its_metrics(rig, tocsin):
    worker, monitor = rig.worker(), rig.start("monitor", TOCSIN_METRICS__TOKEN="a-token")
    rig.send(post(1), post(2), deletion("2"))
    wait_for(lambda: worker.metric("tocsin_latency_seconds_count") == 3, "the records")
    wait_for(lambda: worker.metric("tocsin_lag_records") == 0, "no lag")
    assert worker.metric("tocsin_batch_records_sum") == 3
    assert worker.get("/health").json() == {"kafka": True, "model": True, "store": True}

    assert monitor.get("/health").json() == {"store": True}
    assert monitor.get("/metrics").status_code == 401
    token = {"Authorization": "Bearer a-token"}
    wait_for(lambda: "tocsin_monitor_leading 1.0" in monitor.get("/metrics", headers=token).text)

    rows = map(json.loads, tocsin("doctor", "model", "kafka", "--json").stdout.splitlines())
    found = {row["part"]: row["found"] for row in rows}
    assert "on Triton at" in found["model"]
    assert "partitions 3" in found["kafka"]
