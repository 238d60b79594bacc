"""How fast each view answers over a large SQLite store with ingest running, and a post shows.

The store holds made-up posts and analyses over 30 days. One process serves the page and takes in
live posts through the real model, as `tocsin watch` does, but runs no monitor.
"""

import argparse
import asyncio
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import accumulate, count
from pathlib import Path

import httpx
import msgspec
from playwright.sync_api import sync_playwright

from tocsin.analysis.alerts.episodes import Episode, Signal, save_episodes
from tocsin.analysis.narratives.stories import ACTIVE, Story
from tocsin.cli.running import Tally, run_together, take_in
from tocsin.cli.serve import serve_page
from tocsin.cli.wiring import Parts
from tocsin.config import load_settings
from tocsin.ingest.terms import Terms
from tocsin.records import AnalysedPost, Analysis, Coverage, Extent, Link, Post, Span
from tocsin.storage.entries import Notes
from tocsin.storage.sqlite import SqliteStore
from tocsin.storage.store import Batch, Query
from tocsin.taxonomy import STANCES, TECHNIQUES, THEMES

PERIOD = timedelta(days=30)
WORDS = [f"word{rank}" for rank in range(20_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
RANKS = range(len(WORDS))
PLATFORMS = ("bluesky", "mastodon", "x")
TERMS = ("vaccine", "measles", "covid")
VIEWS = (
    "/",
    "/?theme=vaccinated&lang=en",
    "/?words=vaccine",
    "/?tz=Asia/Kolkata",
    "/?since=all",
    "/trends",
    "/trends?since=all",
    "/alerts",
    "/alerts/surge",
    "/narratives",
    "/narratives?since=all",
    "/narratives/n{latest}x0",
    "/targets",
    "/targets?since=all",
    "/posts",
    "/posts?since=all&words=vaccine",
    "/posts?since=all&technique=obfuscation&lang=ar",
    "/survival",
)


def text_of(dice):
    """Return 25 words by Zipf's law. Two posts in five have `vaccine`."""
    words = dice.choices(WORDS, cum_weights=ZIPF, k=25)
    return " ".join(words) + (" vaccine" if dice.random() < 0.4 else "")


def made_up(dice, number, when):
    tags = dice.choices(RANKS, cum_weights=ZIPF, k=dice.choice([0, 0, 1, 2]))
    post = Post(
        id=str(number),
        platform=dice.choices(PLATFORMS, [6, 1, 3])[0],
        created_at=when,
        seen_at=when,
        text=text_of(dice),
        lang=dice.choices(["en", "ar", "fr", "th"], [75, 15, 6, 4])[0],
        author=str(dice.randrange(200_000)),
        hashtags=tuple({f"tag{tag}" for tag in tags}),
        terms=tuple(dice.choices(TERMS, [6, 1, 3])),
        repost_of="elsewhere" if dice.random() < 0.3 else None,
    )
    if post.lang not in ("en", "ar"):
        return AnalysedPost(post, None)
    used = dice.choices(list(TECHNIQUES), [1 / n**1.3 for n in range(1, 21)], k=dice.randint(1, 4))
    techniques = tuple(sorted(set(used))) if dice.random() < 0.35 else ()
    themes = tuple(theme for theme in THEMES if dice.random() < 0.12)
    target = f"target{dice.choices(RANKS, cum_weights=ZIPF)[0]}"
    analysis = Analysis(
        model="made-up@1",
        stance=dice.choice(list(STANCES)),
        techniques=techniques,
        themes=themes,
        scores={name: dice.uniform(0.5, 1) for name in (*techniques, *themes)},
        spans=tuple(Span(20 * n, 20 * n + 30, name) for n, name in enumerate(techniques)),
        links=tuple(Link(target, name, 0.7, (Extent(0, 5),)) for name in techniques),
        embedding=dice.randbytes(128),
    )
    return AnalysedPost(post, analysis)


def build(folder, posts):
    """Write the store. Half the posts are in narratives, each of which lasts three days."""
    dice, end = random.Random(0), datetime.now(UTC)
    start, stories = end - PERIOD, {}
    with closing(SqliteStore(folder)) as store:
        for first in range(0, posts, 5000):
            numbers = range(first, min(first + 5000, posts))
            batch = [made_up(dice, n, start + PERIOD * (n / posts)) for n in numbers]
            store.write(Batch(posts=batch))
            notes = {}
            for item in batch[::2]:
                when = item.post.created_at
                rank = dice.choices(RANKS[:2000], cum_weights=ZIPF[:2000])[0]
                name = f"n{(when - start).days // 3}x{rank}"
                notes[item.post.key] = Notes(narrative=name)
                story = stories.setdefault(name, Story(first_seen=when, last_seen=when, centre=b""))
                story.last_seen = when
                if len(story.exemplars) < 16:
                    story.exemplars.append(item.post.key)
                    story.sample.append(item.post.key)
            store.annotate(notes)
        store.put_states(ACTIVE, {name: msgspec.json.encode(one) for name, one in stories.items()})
        marks = [Coverage(source=name, platform=name, start=start, end=end) for name in PLATFORMS]
        store.write(Batch(coverage=marks))
        signal = Signal(
            series="doubt",
            since=end - timedelta(hours=12),
            until=end,
            technique="doubt",
            among=Query().originals(),
            observed=900,
            expected=300,
            total=9000,
        )
        surge = Episode(id="surge", rule="share", kind="share", opened_at=end, signals=(signal,))
        save_episodes(store, [surge])


class Firehose:
    """A live source whose clock goes on from the store's last post."""

    name = "firehose"

    def __init__(self, rate, behind):
        self.rate, self.behind = rate, behind

    async def read(self, _):
        """Yield a few posts every tenth of a second."""
        dice, began = random.Random(), datetime.now(UTC) - self.behind
        for tick in count(time.time_ns()):
            now = datetime.now(UTC) - self.behind
            fields = {"platform": "bluesky", "created_at": now, "seen_at": now, "lang": "en"}
            ids = (f"{tick}-{n}" for n in range(self.rate // 10))
            posts = [Post(id=id_, text=text_of(dice)[:100], **fields) for id_ in ids]
            mark = Coverage(source=self.name, platform="bluesky", start=began, end=now, live=True)
            yield [*posts, mark]
            await asyncio.sleep(0.1)


def serve(folder, rate, behind):
    sys.setswitchinterval(0.0005)  # As the command does.
    parts = Parts(load_settings(data=folder, web={"port": 0}))
    source = Firehose(rate, timedelta(seconds=behind))
    run_together(serve_page(parts, open_browser=False), take_in(parts, [source], Terms(), Tally()))


def time_views(address, rounds):
    print(f"{'view':50} {'first':>8} {'median':>8} {'p95':>8}  (ms)")
    with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
        for view in VIEWS:
            path, times = view.format(latest=PERIOD.days // 3 - 1), []
            for _ in range(rounds + 1):
                began = time.perf_counter()
                client.get(path).raise_for_status()
                times.append(1000 * (time.perf_counter() - began))
            first, *later = times
            print(f"{path:50} {first:8.0f} {statistics.median(later):8.0f} {p95(later):8.0f}")
        began = time.perf_counter()
        while client.get("/api/survival").json()["pending"]:
            time.sleep(0.2)
        waited = time.perf_counter() - began + sum(times) / 1000
        print(f"Survival answered 'pending' for {waited:.1f} s, while it read every post.")


def time_arrivals(address, behind):
    """Sample the age of the newest post on the page: no later post has waited longer."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"{address}/posts")
        page.wait_for_timeout(3000)
        ages = []
        for _ in range(100):
            newest = datetime.fromisoformat(page.locator("time").first.get_attribute("datetime"))
            ages.append(time.time() - behind - newest.timestamp())
            page.wait_for_timeout(100)
    print(
        f"From its source to the page in Chromium: p95 {p95(ages):.2f} s, most {max(ages):.2f} s."
    )


def p95(values):
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


def measure(folder, rate, rounds):
    with closing(SqliteStore(folder)) as store:
        behind = time.time() - store.extent()[1].timestamp()
        print(f"{store.count(Query()).values.sum():,} posts, and {rate} more a second.")
    flags = ["--store", str(folder), "--rate", str(rate), "--serve-behind", str(behind)]
    command = [sys.executable, "-m", "benchmarks.dashboard", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(line for line in server.stderr if "http://" in line).split()[-1]
            time_arrivals(address, behind)
            time_views(address, rounds)
        finally:
            server.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", type=Path, help="keep the store here, since it takes minutes")
    parser.add_argument("--posts", type=int, default=1_000_000)
    parser.add_argument("--rate", type=int, default=50, help="live posts a second")
    parser.add_argument("--rounds", type=int, default=20, help="0 only builds the store")
    parser.add_argument("--serve-behind", type=float, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.serve_behind is not None:
        return serve(given.store, given.rate, given.serve_behind)
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.store or Path(scratch, "store")
        if not folder.exists():
            build(folder, given.posts)
        return measure(folder, given.rate, given.rounds) if given.rounds else None


if __name__ == "__main__":
    main()
