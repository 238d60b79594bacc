"""Each way of analysing posts, from a cold start, by language, length and number of posts.

Real posts are repeated with a word added, so that every text is new. A long post is eight joined.
"""

import argparse
import json
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from xopen import xopen

from benchmarks.replay import POSTS
from benchmarks.timing import run_command, run_python

KINDS = {"English": ("en", 1), "Arabic": ("ar", 1), "long": ("en", 8)}
FROM_PYTHON = "import json, sys, tocsin; tocsin.analyse(json.loads(l)['text'] for l in open(sys.argv[1], 'rb'))"  # noqa: E501
START, PERIOD = datetime(2026, 1, 1, tzinfo=UTC), timedelta(days=30)


def write_posts(path, kind, size, distinct):
    lang, joined = KINDS[kind]
    with xopen(POSTS.with_name(f"{lang}.jsonl.gz"), encoding="utf-8") as lines:
        real = cycle([json.loads(line)["text"] for line in lines])
    texts = (f"{' '.join(islice(real, joined))} n{number}" for number in range(distinct or size))
    with path.open("w", encoding="utf-8") as file:
        for number, text in enumerate(islice(cycle(texts), size)):
            when = START + PERIOD * (number / size)
            post = {"id": number, "text": text, "created_at": when.isoformat(), "author": number}
            print(json.dumps(post), file=file)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, action="append", help="1, 100 and 10,000 unless given")
    parser.add_argument("--kind", choices=KINDS, action="append", help="all unless given")
    parser.add_argument("--way", choices=["replay", "classify", "analyse"], action="append")
    parser.add_argument("--distinct", type=int, help="repeat this many texts, as real streams do")
    arguments = parser.parse_args()
    for kind in arguments.kind or KINDS:
        for size in arguments.size or (1, 100, 10_000):
            with TemporaryDirectory() as folder:
                file = Path(folder) / "posts.jsonl"
                write_posts(file, kind, size, arguments.distinct)
                ways = {
                    "replay": (run_command, "replay", file, "--data", folder),
                    "classify": (run_command, "classify", file),
                    "analyse": (run_python, "-c", FROM_PYTHON, file),
                }
                for way in arguments.way or ways:
                    run, *rest = ways[way]
                    seconds, peak = run(*rest)
                    print(f"{kind:8}{size:10,} {way:9}{seconds:8.2f} s{peak:6.0f} MB", flush=True)


if __name__ == "__main__":
    main()
