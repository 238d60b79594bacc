"""The whole of `tocsin replay` against the paper's recipe and against int8 roberta-base.

The baselines are timed warm and on the network alone; replay is timed from a cold start to its
exit. They take turns, so that a machine whose speed drifts slows them all alike.
"""

import argparse
import json
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from xopen import xopen

from benchmarks.timing import run_command

POSTS = Path(__file__).parents[2] / "shared/data/bench/en.jsonl.gz"
BASELINES = ("recipe", "int8_onnx")


def baseline_rate(name, texts):
    from benchmarks import baselines

    run = getattr(baselines, name)
    run(texts[:4])
    started = time.perf_counter()
    run(texts)
    return len(texts) / (time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=POSTS, help="JSON Lines of posts")
    parser.add_argument("--model", action="append", help="compact unless given; repeat for more")
    parser.add_argument("--sample", type=int, default=160, help="posts a round for each baseline")
    parser.add_argument("--rounds", type=int, default=3, help="rounds to take the median of")
    arguments = parser.parse_args()
    with xopen(arguments.file, encoding="utf-8") as lines:
        texts = [json.loads(line)["text"] for line in lines]

    rates, peaks = defaultdict(list), {}
    # In a process of their own, or their memory would be counted in that of each forked replay.
    with ProcessPoolExecutor(1) as pool:
        for turn in range(arguments.rounds):
            spread = texts[turn :: max(len(texts) // arguments.sample, 1)][: arguments.sample]
            for name in BASELINES:
                rates[name].append(pool.submit(baseline_rate, name, spread).result())
            for model in arguments.model or ["compact"]:
                with TemporaryDirectory() as data:
                    seconds, peaks[model] = run_command(
                        "replay", arguments.file, "--model", model, "--data", data
                    )
                rates[model].append(len(texts) / seconds)

    print(f"{'':10}{'posts/s':>9}" + "".join(f"{'x ' + name:>13}" for name in BASELINES))
    for name, some in rates.items():
        ratios = "".join(f"{median(some) / median(rates[base]):13.1f}" for base in BASELINES)
        memory = f"{peaks[name]:6.0f} MB" if name in peaks else ""
        rounds = ", ".join(f"{rate:.1f}" for rate in some)
        print(f"{name:10}{median(some):9.1f}{ratios}{memory:10} ({rounds})")


if __name__ == "__main__":
    main()
