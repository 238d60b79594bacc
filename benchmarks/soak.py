"""A long run of `tocsin watch` with its dashboard in use: is memory flat, and is anything lost?

A local Jetstream server sends real posts at a steady rate, each with a word of its own. One in
twenty is deleted later, and the connection is cut twice. Meanwhile the dashboard's pages are asked
for in turn. It fails unless the store ends with exactly the posts that were sent and not deleted.
"""

import argparse
import json
import os
import random
import re
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import cycle, islice, takewhile
from pathlib import Path

import httpx
import psutil
from xopen import xopen

from benchmarks.replay import POSTS
from tests.servers.jetstream import Jetstream
from tests.servers.process import Server, wait_for
from tocsin.storage.sqlite import SqliteStore
from tocsin.storage.store import Query

PAGES = (
    *("/", "/?theme=vaccinated", "/?words=vaccine", "/trends", "/alerts", "/narratives"),
    *("/targets", "/posts", "/posts?technique=doubt", "/survival"),
)
SAMPLES = 15


def send(jetstream, texts, rate, running):
    """Return the texts, by id, of the posts that were sent and not deleted."""
    dice, started, ids, standing = random.Random(0), time.monotonic(), [], {}
    for number, text in enumerate(texts):
        time.sleep(max(started + number / rate - time.monotonic(), 0))
        if not running():
            break
        text = f"{text} measles post{number}"
        ids.append(jetstream.post(text, did=f"did:plc:{dice.randrange(50_000)}"))
        standing[ids[-1]] = text
        if number % 20 == 19 and standing.pop(deleted := dice.choice(ids), None):
            jetstream.delete(deleted)
        if number in (len(texts) // 3, 2 * len(texts) // 3):
            jetstream.drop()
    return standing


def browse(address, pause, done):
    """Return how many requests got each status."""
    statuses = Counter()
    with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
        for page in takewhile(lambda _: not done(), cycle(PAGES)):
            statuses[client.get(page).status_code] += 1
            time.sleep(pause)
    return statuses


def sample(process, store, seconds):
    print("minute     stored      MB  threads  files")
    for number in range(1, SAMPLES + 1):
        time.sleep(seconds / SAMPLES)
        print(
            f"{number * seconds / SAMPLES / 60:6.1f}{store.count(Query()).totals()[()]:11,}"
            f"{process.memory_info().rss / 2**20:8.0f}{process.num_threads():9}"
            f"{process.num_fds():7}",
            flush=True,
        )


def held(store):
    return {entry.post.id: entry.post.text for entry in store.scan(Query())}


def soak(jetstream, watch, store, texts, arguments):
    """Print what happened, and say whether all was well."""
    address = wait_for(lambda: re.search(r"dashboard is at (\S+)", watch.log.read_text()))[1]
    with ThreadPoolExecutor(2) as pool:
        sending = pool.submit(send, jetstream, texts, arguments.rate, lambda: watch.running)
        browsing = pool.submit(browse, address, arguments.pause, sending.done)
        try:
            sample(psutil.Process(watch.process.pid), store, len(texts) / arguments.rate)
        except BaseException:
            watch.kill()
            raise
    standing, statuses = sending.result(), browsing.result()
    with suppress(TimeoutError):
        wait_for(lambda: held(store) == standing)
    watch.stop()
    stored = held(store)
    print(
        f"Sent {len(texts):,} and deleted {len(texts) - len(standing):,}, over "
        f"{len(jetstream.requests)} connections. Stored {len(stored):,}: "
        f"{len(standing.items() - stored.items()):,} missing or changed, "
        f"{len(stored.keys() - standing.keys()):,} that should not be there.\n"
        f"Pages by status: {dict(statuses)}. The command said:\n{watch.log.read_text()}"
    )
    return stored == standing and statuses.keys() == {200}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=POSTS, help="JSON Lines of posts")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=int, default=50, help="posts a second")
    parser.add_argument("--pause", type=float, default=0.5, help="seconds between pages")
    arguments = parser.parse_args()
    with xopen(arguments.file, encoding="utf-8") as lines:
        endless = cycle(json.loads(line)["text"] for line in lines)
        texts = list(islice(endless, round(arguments.minutes * 60 * arguments.rate)))
    with tempfile.TemporaryDirectory() as folder, Jetstream() as jetstream:
        command = [sys.executable, "-m", "tocsin", "watch", "measles", "--source", "bluesky"]
        command += ["--port", "0", "--data", folder]
        env = os.environ | {"TOCSIN_SOURCES__BLUESKY__HOSTS": json.dumps([jetstream.url_v2])}
        options = {"ready": lambda: jetstream.connections, "log": Path(folder, "log"), "env": env}
        with (
            Server("tocsin watch", command, cwd=folder, **options) as watch,
            closing(SqliteStore(Path(folder))) as store,
        ):
            sys.exit(not soak(jetstream, watch, store, texts, arguments))


if __name__ == "__main__":
    main()
