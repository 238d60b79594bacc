"""What narratives cost: their share of a replay, and their cost per post as a store grows.

The growing store is synthetic. A fifth of its posts are paraphrases, a fifth reposts, and the rest
like no other. One process writes them while another tracks every one.
"""

import argparse
import asyncio
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.stores import REPLAYS, STREAMS
from tests.making import analysis, at, coverage, post
from tocsin.analysis.following import PAGE
from tocsin.analysis.narratives.tracking import Tracking
from tocsin.cli.running import Tally, take_in
from tocsin.cli.wiring import Parts
from tocsin.config import Settings
from tocsin.config.narratives import NarrativeSettings
from tocsin.ingest.files.source import FileSource
from tocsin.ingest.terms import Terms
from tocsin.records import EMBEDDING_SIZE, AnalysedPost, Link
from tocsin.storage.sqlite import SqliteStore
from tocsin.storage.store import Batch

POSTS = STREAMS / REPLAYS["vaccine_burst"]
BATCH, MEASURED = 10_000, 30_000
POSTS_AN_HOUR, POSTS_A_STORY = 1400, 40


def timed(work):
    """Return the seconds that some work takes: on the clock, and of CPU."""
    clocks = time.perf_counter, time.process_time
    started = np.array([clock() for clock in clocks])
    work()
    return [clock() for clock in clocks] - started


def catch_up(tracking):
    while tracking.perform(at()):
        pass


def share_of_a_replay(file, folder):
    parts = Parts(Settings(data=folder))
    loading = timed(lambda: asyncio.run(take_in(parts, [FileSource([file])], Terms(), Tally())))
    tracking = timed(lambda: catch_up(Tracking(parts.store, NarrativeSettings())))
    for kind, rest, ours in zip(("the clock", "CPU"), loading, tracking, strict=True):
        share = ours / (rest + ours)
        print(f"{file.name}, by {kind}: {ours:.1f} s of {rest + ours:.1f} s, or {share:.1%}")


def synthetic(first):
    """Return a batch of posts. Each story's posts fall within a few thousand of each other."""
    rng = np.random.default_rng(first)
    spread = np.arange(1, EMBEDDING_SIZE + 1) ** -0.25  # As real embeddings fall off, by axis.
    centres = rng.normal(size=(BATCH // POSTS_A_STORY, EMBEDDING_SIZE))
    stories = np.minimum(rng.pareto(1, BATCH) * 30, len(centres) - 1).astype(int)
    noise = rng.normal(size=(BATCH, EMBEDDING_SIZE))
    in_story = np.arange(BATCH) % 5 == 0
    vectors = np.where(in_story[:, None], centres[stories] + 0.4 * noise, noise) * spread
    embeddings = np.rint(vectors / np.abs(vectors).max(1, keepdims=True) * 127).astype(np.int8)
    words, authors = rng.zipf(1.3, (BATCH, 20)) % 9999, rng.integers(200_000, size=BATCH)
    posts = []
    for index, number in enumerate(range(first, first + BATCH)):
        fields = {"hours": number / POSTS_AN_HOUR, "author": str(authors[index])}
        if index % 5 == 1:
            original = posts[-1]
            repost = post(number, original.post.text, repost_of=original.post.id, **fields)
            posts.append(AnalysedPost(repost, original.analysis))
            continue
        text = " ".join(f"w{word}" for word in words[index].tolist())
        found = {"embedding": embeddings[index].tobytes(), "scores": {"doubt": index % 7 / 7}}
        aimed = index % 7 > 4
        links = (Link(f"t{words[index, 0]}", "doubt", 0.9, ()),) if aimed else ()
        one = analysis(*["doubt"] * aimed, links=links, **found)
        posts.append(AnalysedPost(post(number, text, **fields), one))
    return posts, {str(first + index): stories[index] for index in np.flatnonzero(in_story)}


def write_batch(folder, first):
    store, (posts, planted) = SqliteStore(folder), synthetic(first)
    for start in range(0, BATCH, 1000):
        store.write(Batch(posts=posts[start : start + 1000]))
    store.write(Batch(coverage=[coverage(0, (first + BATCH) / POSTS_AN_HOUR)]))
    store.close()
    return planted


def grow(folder, most):
    store = SqliteStore(folder)
    tracking, seconds = Tracking(store, NarrativeSettings()), []
    with ProcessPoolExecutor(1, get_context("spawn")) as writer:
        writing = writer.submit(write_batch, folder, 0)
        for size in range(BATCH, most + 1, BATCH):
            planted = writing.result()
            if size < most:
                writing = writer.submit(write_batch, folder, size)
            seconds.append(timed(lambda: [tracking.perform(at()) for _ in range(BATCH // PAGE)])[1])
            if size in (100_000, most):
                cost = sum(seconds[-MEASURED // BATCH :]) / MEASURED * 1e6
                print(f"At {size:,} posts: {cost:.0f} µs of CPU a post; {found(store, planted)}")


def found(store, planted):
    """Say what share of the last batch's paraphrases are in their story's main narrative."""
    entries = store.get([f"test:{id_}" for id_ in planted]).values()
    pairs = Counter((planted[entry.post.id], entry.notes.narrative) for entry in entries)
    main = {story: size for (story, id_), size in reversed(pairs.most_common()) if id_}
    findable = sum(size for size in Counter(planted.values()).values() if size > 1)
    return f"{sum(main.values()) / findable:.1%} of paraphrases found"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=POSTS, help="posts to replay")
    parser.add_argument("--posts", type=int, default=1_000_000, help="the size to grow to")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        share_of_a_replay(arguments.file, Path(folder, "replay"))
        grow(Path(folder, "grown"), arguments.posts)


if __name__ == "__main__":
    main()
