"""Reading and filtering alone: posts a second with 500 terms, and memory as a file grows.

The posts are the bench sets' texts, four English to one Arabic, each with its own id, author and
time. Each file is read in a fresh process, through the batcher as `tocsin replay` reads it.
"""

import argparse
import asyncio
import csv
import json
import multiprocessing
import random
import resource
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import cycle, pairwise
from pathlib import Path

from xopen import xopen

from tocsin.ingest.files.source import FileSource
from tocsin.ingest.intake import Intake
from tocsin.ingest.pseudonyms import Pseudonyms
from tocsin.ingest.terms import Terms
from tocsin.records import Post
from tocsin.stream.batching import batches
from tocsin.words import hashtags_of, words_of

BENCH = Path(__file__).parents[2] / "shared/data/bench"
START = datetime(2025, 1, 1, tzinfo=UTC)


def read_texts(paths):
    texts = []
    for path in paths:
        with xopen(path, encoding="utf-8") as lines:
            texts += [json.loads(line)["text"] for line in lines]
    random.Random(0).shuffle(texts)
    return texts


def terms_in(texts):
    """Return 300 words, 100 phrases and 100 hashtags, all common enough to match often."""
    words, pairs, tags = Counter(), Counter(), Counter()
    for text in texts:
        split = words_of(text)
        words.update(split)
        pairs.update(map(" ".join, pairwise(split)))
        tags.update(f"#{tag}" for tag in hashtags_of(text))
    commonest = [*words.most_common(400)[100:], *pairs.most_common(100), *tags.most_common(100)]
    return [term for term, _ in commonest]


def posts(texts, count):
    for number, text in zip(range(count), cycle(texts)):
        yield 10**18 + 7 * number + 1, START + timedelta(seconds=9 * number), f"u{number}", text


def write_csv(file, rows):
    writer = csv.writer(file)
    writer.writerow(["id", "created_at", "author", "text"])
    writer.writerows(rows)


def write_jetstream(file, rows):
    for id_, created, author, text in rows:
        record = {"$type": "app.bsky.feed.post", "createdAt": created.isoformat(), "text": text}
        commit = {"operation": "create", "collection": record["$type"], "rkey": f"{id_:x}"}
        event = {"did": f"did:plc:{author}", "time_us": int(created.timestamp() * 1e6)}
        event |= {"kind": "commit", "commit": commit | {"record": record, "cid": "b" * 59}}
        print(json.dumps(event, ensure_ascii=False), file=file)


async def matched_in(path, intake):
    found = 0
    async for batch in batches([FileSource([path])], intake, {}):
        found += sum(isinstance(event, Post) for event in batch)
    return found


def measure(path, terms):
    intake = Intake(Terms(terms), Pseudonyms("a key for the benchmark"))
    started, cpu = time.perf_counter(), time.process_time()
    matched = asyncio.run(matched_in(path, intake))
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    return (
        f"{intake.read:>9,} posts: {intake.read / seconds:>7,.0f} a second "
        f"({intake.read / cpu:,.0f} a CPU second), {matched / intake.read:.0%} matched, "
        f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", nargs="*", type=Path, default=sorted(BENCH.glob("*.jsonl.gz")))
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    arguments = parser.parse_args()
    texts = read_texts(arguments.texts)
    terms = terms_in(texts)
    print(f"{len(terms)} terms; {sum(map(len, texts)) / len(texts):.0f} characters a post")
    for name, write in (("posts.csv", write_csv), ("jetstream.jsonl", write_jetstream)):
        for count in arguments.rows:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, name)
                with path.open("w", encoding="utf-8", newline="") as file:
                    write(file, posts(texts, count))
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    print(f"{name:16}", pool.apply(measure, (path, terms)), flush=True)


if __name__ == "__main__":
    main()
