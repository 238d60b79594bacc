"""The cluster beside the embedded run, on the same cores: throughput, latency and CPU by stage.

Each real text has a number added, so that no analysis is reused. Latency runs from a post's arrival
at the source until a search, from another connection, returns it.
"""

import asyncio
import gzip
import json
import os
import tempfile
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from itertools import cycle
from pathlib import Path

import httpx
import numpy as np
import psutil

from tests.cluster.rig import Rig
from tests.servers.kafka import Broker, environment_of
from tests.servers.opensearch import running_opensearch
from tests.servers.triton import Triton
from tocsin.cli.cluster import send_in
from tocsin.cli.running import Tally, take_in
from tocsin.cli.wiring import Parts
from tocsin.config import load_settings
from tocsin.ingest.terms import Terms
from tocsin.records import Post
from tocsin.storage.store import Query

POSTS = Path(__file__).parents[2] / "shared/data/bench/en.jsonl.gz"
WARM_UP, FLOOD, PACED = 2000, 7000, 750
RATE = 50
POLL_SECONDS = 0.1


class Arrivals:
    """A source of texts, as fast as they are taken or at a rate. Each is dated when it is due."""

    name = "bench"

    def __init__(self, texts, rate=None):
        self.texts, self.rate = texts, rate
        self.start = datetime.now(UTC)

    async def read(self, position):
        """Yield each post when it is due."""
        step = 1 if self.rate else 250
        for first in range(0, len(self.texts), step):
            due = self.start + timedelta(seconds=first / self.rate if self.rate else 0)
            await asyncio.sleep((due - datetime.now(UTC)).total_seconds())
            fields = {"platform": "bench", "created_at": due, "seen_at": due, "lang": "en"}
            yield [
                Post(id=f"{self.start:%X%f}-{n}", text=text, author=f"a{n % 997}", **fields)
                for n, text in enumerate(self.texts[first : first + step], first)
            ]


def wait_for_all(store, source):
    """Return the seconds that the posts took, from the first arrival until all are searchable."""
    while store.count(Query(since=source.start)).values.sum() < len(source.texts):
        time.sleep(2 * POLL_SECONDS)
    return (datetime.now(UTC) - source.start).total_seconds()


def latencies(store, source):
    """Return the seconds that each post took to be searchable."""
    found, number = {}, 0
    while len(found) < len(source.texts):
        while f"{source.start:%X%f}-{number}" in found:
            number += 1
        since = source.start + timedelta(seconds=number / source.rate)
        entries = store.search(Query(since=since - timedelta(milliseconds=1)), limit=1000)
        now = datetime.now(UTC)
        for entry in entries:
            found.setdefault(entry.post.id, (now - entry.post.created_at).total_seconds())
        time.sleep(POLL_SECONDS)
    return list(found.values())


def observed(run, parts, source, observe):
    async def both(reader):
        observing = asyncio.to_thread(observe, reader, source)
        return await asyncio.gather(run(parts, [source], Terms(), Tally()), observing)

    with closing(Parts(parts.settings).store) as reader:
        return asyncio.run(both(reader))[1]


def cpu_seconds(servers):
    spent = {"this process": time.process_time()}
    for name, server in servers.items():
        process = psutil.Process(server.process.pid)
        spent[name] = sum(sum(one.cpu_times()[:2]) for one in [process, *process.children(True)])
    return spent


def measure(name, run, texts, servers):
    """Print one runner's figures, and return its posts a second."""
    parts = Parts(load_settings())
    warm_up, flood, paced = texts[:WARM_UP], texts[WARM_UP:-PACED], texts[-PACED:]
    observed(run, parts, Arrivals(warm_up), wait_for_all)
    before = cpu_seconds(servers)
    rate = len(flood) / observed(run, parts, Arrivals(flood), wait_for_all)
    after = cpu_seconds(servers)
    median, worst = np.percentile(observed(run, parts, Arrivals(paced, RATE), latencies), [50, 99])
    print(f"{name}: {rate:.0f} posts a second over {len(flood):,} posts")
    print(f"  latency at {RATE} a second: p50 {median:.2f} s, p99 {worst:.2f} s")
    for stage in before:
        print(f"  {stage}: {1000 * (after[stage] - before[stage]) / len(flood):.2f} CPU ms a post")
    return rate


def print_sizes(folder, url, posts):
    with httpx.Client(base_url=f"{url}/tocsin-posts", timeout=120, trust_env=False) as index:
        for action in ("_forcemerge?max_num_segments=1", "_flush", "_refresh"):
            index.post(action).raise_for_status()
        stored = index.get("_stats").json()["_all"]["primaries"]["store"]["size_in_bytes"]
    queued = sum(log.stat().st_size for log in folder.glob("data/test-*/*.log"))
    print(f"  bytes a post: {queued / posts:.0f} in Kafka, {stored / posts:.0f} in the index")


def main():
    with gzip.open(POSTS) as lines:
        real = cycle([json.loads(line)["text"] for line in lines])
    texts = [f"{next(real)} {number}" for number in range(WARM_UP + FLOOD + PACED)]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["TOCSIN_DATA"] = str(folder / "embedded")
        os.chdir(folder)
        embedded = measure("Embedded", take_in, texts, {})

        servers = {
            "Kafka": stack.enter_context(Broker(folder)),
            "Triton": stack.enter_context(Triton(folder)),
            "OpenSearch": stack.enter_context(running_opensearch()),
        }
        settings = servers["Kafka"].settings(partitions=6)
        os.environ |= environment_of(settings) | {
            "TOCSIN_TRITON__ADDRESS": servers["Triton"].settings.address,
            "TOCSIN_ELASTICSEARCH__URL": servers["OpenSearch"].url,
        }
        servers["worker"] = stack.enter_context(Rig(folder, settings, None)).worker()
        cluster = measure("Cluster (this process is ingest)", send_in, texts, servers)
        print_sizes(folder, servers["OpenSearch"].url, len(texts))
    print(f"The cluster has {cluster / embedded:.0%} of the embedded run's throughput.")


if __name__ == "__main__":
    main()
