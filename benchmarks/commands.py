"""The commands that work on stored posts, from a cold start, at 100, 10,000 and 1,000,000 posts.

Each size is timed on a copy of its store, since `forget` changes it.
"""

import argparse
import shutil
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.stores import SIZES, repeated
from benchmarks.timing import run_command, run_python
from tocsin.storage.sqlite import SqliteStore
from tocsin.storage.store import Query

FROM_PYTHON = "import sys, tocsin; tocsin.open_store(sys.argv[1]).extent()"


def show(name, seconds, peak):
    print(f"  {name:32}{seconds:8.2f} s{peak:6.0f} MB", flush=True)


def commands(folder, formats):
    with closing(SqliteStore(folder)) as store:
        (newest,) = store.search(Query(), limit=1)
    return {
        "search": ["search"],
        "search, a common word": ["search", "the"],
        "search, a phrase and a filter": ["search", '"of the"', "--technique", "doubt"],
        "rejects": ["rejects"],
        **{f"export {name}": ["export", "-o", folder / f"posts.{name}"] for name in formats},
        "forget, by key": ["forget", newest.post.key],
        "forget, by a link of no post": ["forget", "https://a.example/1", "--platform", "x"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the stores are kept, and made if missing")
    parser.add_argument("--size", choices=SIZES, action="append", help="all unless given")
    parser.add_argument("--format", choices=["jsonl", "csv", "xlsx"], action="append")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        show("--help", *run_command("--help"))
        show("init", *run_command("init", "--config", Path(scratch) / "tocsin.toml"))
        for size in arguments.size or SIZES:
            print(f"{SIZES[size]:,} posts")
            copy = shutil.copytree(repeated(arguments.folder, size), Path(scratch) / size)
            show("open_store()", *run_python("-c", FROM_PYTHON, copy))
            for name, command in commands(copy, arguments.format or ["jsonl"]).items():
                show(name, *run_command(*command, "--data", copy))


if __name__ == "__main__":
    main()
