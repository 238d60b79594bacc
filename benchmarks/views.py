"""Every way of reading a store, at 100, 10,000 and 1,000,000 posts: commands, routes and Python.

A command is timed from a cold start to its exit. A route or a call is timed on a store that has
just been opened, and then again. Last, the pages of the largest store are timed while one process
serves them and takes in posts through the model, as `tocsin watch` does, but with no monitor.
All of it is done on copies, so the stores in the folder stay as they were built.
"""

import argparse
import asyncio
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path

import httpx
from fastapi.testclient import TestClient
from playwright.sync_api import sync_playwright

import tocsin
from benchmarks.stores import SIZES, repeated
from tocsin.analysis.narratives import narratives
from tocsin.analysis.survival import Design, Studies
from tocsin.analysis.targets import targets
from tocsin.analysis.trends import trends
from tocsin.cli.running import Tally, run_together, take_in
from tocsin.cli.serve import desk_of, serve_page
from tocsin.cli.wiring import Parts
from tocsin.config import load_settings
from tocsin.dashboards.app import VIEWS, create_app
from tocsin.ingest.terms import Terms
from tocsin.records import Coverage, Post
from tocsin.storage.store import Query

COMMANDS = (
    *("search", "search the", "search لقاح", """search '"of the"' --technique doubt""", "rejects"),
    *("export -o {out}.jsonl", "export --since 12h -o {out}.csv"),
    *("export --since 12h -o {out}.xlsx", "trends", "narratives", "narratives {narrative_id}"),
    *("targets", "survival --by doubt", "alerts list", "alerts show {alert_id}"),
    *("alerts backtest", "report --force --out {out}"),
    *("forget {key}", "forget https://a.example/none --platform x"),
)
OPENING = "import sys, tocsin; tocsin.open_store(sys.argv[1]).extent()"
# A process is reported to have peaked no lower than its parent, so a small one starts it.
LAUNCHER = "import sys; from benchmarks.timing import run_python; print(*run_python(*sys.argv[1:]))"
PAGES = (
    *(f"{path.replace('/overview', '/')}?since=7d" for path in VIEWS),
    *("/?since=7d&words=vaccine", "/?since=7d&theme=vaccinated&lang=ar", "/?since=all"),
    *("/trends?since=all", "/narratives?since=all", "/targets?since=all"),
    *("/posts?since=all&words=vaccine", "/posts?since=all&technique=obfuscation&lang=ar"),
)
ROUTES = (
    *PAGES,
    *("/analyse", "/api", "/api/pulse"),
    *(f"/api{path}?since=7d" for path in VIEWS),
    *("/api/trends/chart.csv?since=7d", "/api/posts.csv?since=12h", "/api/corrections.jsonl"),
    *("/api/report.html?since=7d", "/api/report.docx?since=7d"),
)
CALLS = {
    "search": lambda store: store.search(Query(words="vaccine"), limit=20),
    "scan, 10,000 posts": lambda store: list(islice(store.scan(Query()), 10_000)),
    "trends": lambda store: trends(store, Query()),
    "narratives": lambda store: narratives(store, Query()),
    "targets": lambda store: targets(store, Query()),
    "Studies.run": lambda store: Studies(store).run(Query(), Design(split="doubt")),
}
RATE, ROUNDS = 50, 8
"""Live posts a second, and the requests for each page meanwhile."""


def cpu_time():
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def milliseconds(work, clock=time.perf_counter):
    began = clock()
    work()
    return 1000 * (clock() - began)


def in_a_new_process(arguments, clock):
    command, began = [sys.executable, "-c", LAUNCHER, *arguments], clock()
    seconds, peak = map(float, subprocess.check_output(command).split())
    seconds = clock() - began if clock is cpu_time else seconds
    return f"{1000 * seconds:,.0f} ({peak:,.0f} MB)"


def twice(work, clock):
    return " / ".join(f"{milliseconds(work, clock):,.0f}" for _ in range(2))


def fetch(client, path):
    """Ask until the answer is whole."""
    while any(
        mark in client.get(path).raise_for_status().content
        for mark in (b'id="pending"', b'"pending":true')
    ):
        time.sleep(0.05)


def ids_in(folder):
    with closing(tocsin.open_store(folder)) as store:
        newest = narratives(store, Query(since=store.extent()[1] - timedelta(days=7)), top=1)
        (latest,) = store.search(Query(), limit=1)
    return {"alert_id": "surge", "narrative_id": newest[0].id, "key": latest.post.key}


def readings(folder):
    """Yield each reading's name, and what takes it by a clock."""
    ids = ids_in(folder)
    yield "tocsin --help", partial(in_a_new_process, ["-m", "tocsin", "--help"])
    for line in COMMANDS:
        words = (word.format(out=folder / "out", **ids) for word in shlex.split(line))
        command = ["-m", "tocsin", *words, "--data", folder]
        yield f"tocsin {line}", partial(in_a_new_process, command)
    yield "tocsin.open_store", partial(in_a_new_process, ["-c", OPENING, folder])
    for path in ROUTES:
        parts = Parts(load_settings(data=folder))
        with closing(parts.store):
            client = TestClient(create_app(desk_of(parts)), "http://localhost")
            yield path, partial(twice, partial(fetch, client, path.format(**ids)))
    for name, call in CALLS.items():
        with closing(tocsin.open_store(folder)) as store:
            yield name, partial(twice, partial(call, store))


class Firehose:
    """A live source whose clock goes on from the store's last post."""

    name = "firehose"

    def __init__(self, texts, behind):
        self.texts, self.behind = cycle(texts), behind

    async def read(self, _):
        """Yield a few posts every tenth of a second."""
        began = datetime.fromtimestamp(time.time() - self.behind, UTC)
        for tick in count(time.time_ns()):
            now = datetime.fromtimestamp(time.time() - self.behind, UTC)
            fields = {"platform": "bluesky", "created_at": now, "seen_at": now, "lang": "en"}
            ids = (f"{tick}-{n}" for n in range(RATE // 10))
            posts = [Post(id=id_, text=f"{next(self.texts)} {id_[-8:]}", **fields) for id_ in ids]
            mark = Coverage(source=self.name, platform="bluesky", start=began, end=now, live=True)
            yield [*posts, mark]
            await asyncio.sleep(0.1)


def serve(folder, behind):
    sys.setswitchinterval(0.0005)  # As the command does.
    parts = Parts(load_settings(data=folder, web={"port": 0}))
    texts = [entry.post.text for entry in islice(parts.store.scan(Query()), 1000)]
    reading = take_in(parts, [Firehose(texts, behind)], Terms(), Tally())
    run_together(serve_page(parts, open_browser=False), reading)


def live(folder):
    """Return each page's p95 while posts arrive, and the ages of the newest post in a browser."""
    with closing(tocsin.open_store(folder)) as store:
        behind = time.time() - store.extent()[1].timestamp()
    ids, slowest = ids_in(folder), {}
    command = [sys.executable, "-m", "benchmarks.views", folder, "--serve-behind", str(behind)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(line for line in server.stderr if "http://" in line).split()[-1]
            ages = [age - behind for age in newest_ages(address)]
            with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
                for path in PAGES:
                    work = partial(fetch, client, path.format(**ids))
                    work()
                    slowest[path] = p95([milliseconds(work) for _ in range(ROUNDS)])
        finally:
            server.kill()
    return slowest, ages


def newest_ages(address):
    """Sample the age of the newest post on the page: no later post has waited longer."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"{address}/posts?since=7d")
        page.wait_for_timeout(3000)
        for _ in range(100):
            newest = datetime.fromisoformat(page.locator("time").first.get_attribute("datetime"))
            yield time.time() - newest.timestamp()
            page.wait_for_timeout(100)


def p95(values):
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the stores are built once, and kept")
    parser.add_argument("--size", action="append", choices=SIZES, help="all unless given")
    parser.add_argument("--only", default="", help="time just what has this in its name")
    parser.add_argument("--cpu", action="store_true", help="go by CPU time, and take in no posts")
    parser.add_argument("--serve-behind", type=float, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.serve_behind is not None:
        serve(given.folder, given.serve_behind)
        return
    sizes, cells = given.size or list(SIZES), defaultdict(list)
    clock = cpu_time if given.cpu else time.perf_counter
    with tempfile.TemporaryDirectory() as scratch:
        for size in sizes:
            folder = shutil.copytree(repeated(given.folder, size), Path(scratch) / size)
            for name, take in readings(folder):
                if given.only in name:
                    cells[name].append(take(clock))
        slowest, ages = ({}, []) if given.cpu or given.only else live(folder)
    print("| Milliseconds, cold / warm |", *(f"{SIZES[size]:,} |" for size in sizes), "Live, p95 |")
    print("|---" * (len(sizes) + 2) + "|")
    for name, row in cells.items():
        last = f"{slowest[name]:,.0f}" if name in slowest else ""
        print(f"| `{name}` |", *(f"{cell} |" for cell in (*row, last)))
    if ages:
        print(f"\nFrom a source to the page in Chromium: p95 {p95(ages):.2f} s.")


if __name__ == "__main__":
    main()
