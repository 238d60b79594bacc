"""The whole of `tocsin replay` against the paper's recipe, in one run.

The recipe is roberta-base and a BiLSTM of 256 in eager fp32 PyTorch, in batches of 16 in arrival
order. It is timed warm and on the network alone; replay is timed from a cold start to its exit.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

from xopen import xopen

POSTS = Path(__file__).parents[2] / "shared/data/bench/en.jsonl.gz"


def recipe_rate(texts):
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    name = "FacebookAI/roberta-base"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    encoder = transformers.AutoModel.from_pretrained(name, attn_implementation="eager").eval()
    lstm = torch.nn.LSTM(768, 256, batch_first=True, bidirectional=True).eval()

    @torch.inference_mode()
    def run(batch):
        inputs = tokenizer(batch, padding=True, truncation=True, return_tensors="pt")
        lstm(encoder(**inputs).last_hidden_state)

    run(texts[:16])
    started = time.perf_counter()
    for start in range(0, len(texts), 16):
        run(texts[start : start + 16])
    return len(texts) / (time.perf_counter() - started)


def replay(file, model):
    """Return the seconds that a replay into an empty store takes, and its peak megabytes."""
    with tempfile.TemporaryDirectory() as data:
        command = [sys.executable, "-m", "tocsin", "replay", file, "--model", model, "--data", data]
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"This failed: {command}")
        return time.perf_counter() - started, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=POSTS, help="JSON Lines of posts")
    parser.add_argument("--model", action="append", help="compact unless given; repeat for more")
    parser.add_argument("--sample", type=int, default=480, help="posts to time the recipe on")
    parser.add_argument("--runs", type=int, default=3, help="replays to take the median of")
    arguments = parser.parse_args()
    with xopen(arguments.file, encoding="utf-8") as lines:
        texts = [json.loads(line)["text"] for line in lines]

    # In a process of its own, or its memory would be counted in that of each replay forked later.
    with ProcessPoolExecutor(1) as pool:
        spread = texts[:: max(len(texts) // arguments.sample, 1)][: arguments.sample]
        recipe = pool.submit(recipe_rate, spread).result()
    print(f"{'recipe':16}{recipe:8.1f} posts/s")
    for model in arguments.model or ["compact"]:
        seconds, peaks = zip(
            *(replay(arguments.file, model) for _ in range(arguments.runs)), strict=True
        )
        rate = len(texts) / median(seconds)
        print(
            f"{'replay ' + model:16}{rate:8.1f} posts/s {rate / recipe:6.1f}x {max(peaks):5.0f} MB"
        )


if __name__ == "__main__":
    main()
