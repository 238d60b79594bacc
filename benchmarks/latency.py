"""How long a post takes from leaving Jetstream to being found by a search, through `tocsin watch`.

A local Jetstream server sends posts at a steady rate, each with a word of its own, and every one
matches. The real command runs with its monitor and dashboard. This process searches the store for
each word in turn, every 2 ms. The first five seconds are left out.
"""

import argparse
import itertools
import json
import os
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from xopen import xopen

from benchmarks.replay import POSTS
from tests.servers.jetstream import Jetstream
from tests.servers.process import Server
from tocsin.storage.sqlite import SqliteStore
from tocsin.storage.store import Query

WARM_UP_SECONDS = 5


def send(jetstream, texts, rate, sent):
    started = time.perf_counter()
    for number, text in enumerate(texts):
        time.sleep(max(started + number / rate - time.perf_counter(), 0))
        sent.append(time.perf_counter())
        jetstream.post(f"{text} measles post{number}", did=f"did:plc:{number}")


def latencies(texts, rate, model, folder):
    """Return the seconds that each post took."""
    command = [sys.executable, "-m", "tocsin", "watch", "measles", "--source", "bluesky"]
    command += ["--port", "0", "--model", model, "--data", folder]
    with Jetstream() as jetstream:
        env = os.environ | {"TOCSIN_SOURCES__BLUESKY__HOSTS": json.dumps([jetstream.url_v2])}
        options = {"ready": lambda: jetstream.connections, "log": folder / "log", "cwd": folder}
        with Server("tocsin watch", command, env=env, **options) as watch:
            store, sent, found = SqliteStore(folder), [], []
            threading.Thread(target=send, args=[jetstream, texts, rate, sent], daemon=True).start()
            while len(found) < len(texts):
                if store.search(Query(words=f"post{len(found)}"), limit=1):
                    found.append(time.perf_counter())
                elif watch.running:
                    time.sleep(0.002)
                else:
                    sys.exit(watch.log.read_text())
            store.close()
    return np.subtract(found, sent)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=POSTS, help="JSON Lines of posts")
    parser.add_argument("--rate", type=int, default=100, help="posts a second")
    parser.add_argument("--seconds", type=int, default=45)
    parser.add_argument("--model", default="compact")
    arguments = parser.parse_args()
    warm_up, measured = arguments.rate * WARM_UP_SECONDS, arguments.rate * arguments.seconds
    with xopen(arguments.file, encoding="utf-8") as lines:
        endless = itertools.cycle(json.loads(line)["text"] for line in lines)
        texts = list(itertools.islice(endless, warm_up + measured))
    with tempfile.TemporaryDirectory() as folder:
        seconds = latencies(texts, arguments.rate, arguments.model, Path(folder))[warm_up:]
    p50, p99, worst = np.percentile(seconds, [50, 99, 100]) * 1000
    print(
        f"{len(seconds):,} posts at {arguments.rate} a second: "
        f"p50 {p50:.0f} ms, p99 {p99:.0f} ms, worst {worst:.0f} ms"
    )


if __name__ == "__main__":
    main()
