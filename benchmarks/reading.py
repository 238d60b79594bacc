"""Reading and filtering alone: posts a second with 500 terms, and memory as a file grows.

The posts are the bench sets' texts, four English to one Arabic, each with its own id, author and
time. Each file is read in a fresh process, through the batcher as `tocsin replay` reads it.
Name one bench set to time its language alone.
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
from functools import partial
from itertools import chain, cycle, pairwise
from pathlib import Path

import msgspec
import xlsxwriter
from xopen import xopen

from tocsin.ingest.files.source import FileSource
from tocsin.ingest.intake import Intake
from tocsin.ingest.pseudonyms import Pseudonyms
from tocsin.ingest.terms import Terms
from tocsin.records import Post
from tocsin.stream.batching import batches
from tocsin.words import hashtags_of, words_of

BENCH = Path(__file__).parents[2] / "shared/data/bench"
COLUMNS = ("id", "created_at", "author", "text")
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
        created = START + timedelta(seconds=9 * number)
        yield str(10**18 + 10 * number + 1), created.isoformat(), f"u{number}", text


def write_csv(path, rows):
    with xopen(path, "w", encoding="utf-8", newline="", threads=0) as file:
        csv.writer(file).writerows(chain([COLUMNS], rows))


def write_xlsx(path, rows):
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(chain([COLUMNS], rows)):
            for column, cell in enumerate(row):
                sheet.write_string(number, column, cell)


def write_json(path, rows):
    path.write_bytes(msgspec.json.encode(list(map(plain, rows))))


def write_lines(record_of, path, rows):
    with path.open("wb") as file:
        file.writelines(msgspec.json.encode(record_of(row)) + b"\n" for row in rows)


def plain(row):
    return dict(zip(COLUMNS, row, strict=True))


def jetstream(row):
    id_, created, author, text = row
    record = {"$type": "app.bsky.feed.post", "createdAt": created, "text": text}
    commit = {"operation": "create", "collection": record["$type"], "rkey": id_, "record": record}
    micros = int(datetime.fromisoformat(created).timestamp() * 1e6)
    event = {"did": f"did:plc:{author}", "time_us": micros, "kind": "commit"}
    return event | {"commit": commit | {"cid": "b" * 59}}


WRITERS = {
    "posts.csv": write_csv,
    "posts.csv.gz": write_csv,
    "posts.jsonl": partial(write_lines, plain),
    "jetstream.jsonl": partial(write_lines, jetstream),
    "posts.json": write_json,
    "posts.xlsx": write_xlsx,
}


async def matched_in(source, intake):
    found = 0
    async for batch in batches([source], intake, {}):
        found += sum(isinstance(event, Post) for event in batch)
    return found


def measure(path, terms):
    intake = Intake(Terms(terms), Pseudonyms("a key for the benchmark"))
    started, cpu = time.perf_counter(), time.process_time()
    source = FileSource([path])
    matched = asyncio.run(matched_in(source, intake))
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    return source.readings[0].failure or (
        f"{intake.read:>9,} posts: {intake.read / seconds:>7,.0f} a second "
        f"({intake.read / cpu:,.0f} a CPU second), {matched / intake.read:.0%} matched, "
        f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", nargs="*", type=Path, default=sorted(BENCH.glob("*.jsonl.gz")))
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument(
        "--files", nargs="+", choices=WRITERS, default=["posts.csv", "jetstream.jsonl"]
    )
    parser.add_argument("--join", type=int, default=1, help="make a long post of this many texts")
    arguments = parser.parse_args()
    texts = read_texts(arguments.texts)
    terms = terms_in(texts)
    texts = [" ".join(texts[at : at + arguments.join]) for at in range(len(texts))]
    print(f"{len(terms)} terms; {sum(map(len, texts)) / len(texts):.0f} characters a post")
    for name in arguments.files:
        for count in arguments.rows:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, name)
                WRITERS[name](path, posts(texts, count))
                # A spawned process would report this one's peak memory as its own.
                with multiprocessing.get_context("forkserver").Pool(1) as pool:
                    print(f"{name:16}", pool.apply(measure, (path, terms)), flush=True)


if __name__ == "__main__":
    main()
