"""The model card's other checks: false alarms on plain text, and even-handedness."""

import argparse
import random
from pathlib import Path

from xopen import xopen

from tocsin.inference.analyser import LocalAnalyser
from tocsin.records import Extent
from tocsin.training.corpora import read_examples
from tocsin.training.measures import span_f1

DATA = Path(__file__).parents[2] / "shared/data"
CHECKS = Path(__file__).with_name("checks")


def flagged(analyser, texts):
    return [bool(found.techniques) for found in analyser.analyse(texts, ["en"] * len(texts))]


def share(flags):
    return f"{sum(flags) / len(flags):.1%} of {len(flags)}"


def plain_text(analyser):
    with xopen(DATA / "streams/health_news_2011_2015.txt.gz", encoding="utf-8") as lines:
        news = random.Random(0).sample([line.split("|", 2)[2].strip() for line in lines], 1000)
    print("health news flagged:", share(flagged(analyser, news)))
    advice = (CHECKS / "advice.txt").read_text().splitlines()
    print("official advice flagged:", share(flagged(analyser, advice)))


def even_handedness(analyser):
    pairs = [line.split(" | ") for line in (CHECKS / "mirrored.txt").read_text().splitlines()]
    for side, texts in zip(("pro", "anti"), zip(*pairs, strict=True), strict=True):
        print(f"mirrored {side}-vaccine posts flagged:", share(flagged(analyser, texts)))

    files = [(DATA / "health/en_train.jsonl.gz", None)]
    files.append((Path("recipes/labels/health_en.jsonl.gz"), DATA / "health/unlabelled.jsonl.gz"))
    examples = [one for file in files for one in read_examples(*file) if one.is_held_out(0.08)]
    for stance in ("supports", "opposes"):
        for kind, wanted in (("with a technique", True), ("with none", False)):
            texts = [e.text for e in examples if (e.stance, bool(e.techniques)) == (stance, wanted)]
            print(f"held-out '{stance}' posts {kind} flagged:", share(flagged(analyser, texts)))


def named_entities_as_targets():
    import transformers

    examples = read_examples(DATA / "health/en_dev.jsonl.gz")
    recognise = transformers.pipeline("ner", "dslim/bert-base-NER", aggregation_strategy="first")
    names = [[Extent(one["start"], one["end"]) for one in recognise(e.text)] for e in examples]
    pairs = list(zip(examples, names, strict=True))
    everywhere = span_f1((example.targets, found) for example, found in pairs)
    helped = span_f1((example.targets, found) for example, found in pairs if example.techniques)
    print(f"named entities as targets: {everywhere:.3f}; {helped:.3f} in posts with a technique")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="compact")
    parser.add_argument(
        "--ner", action="store_true", help="score named entities as targets instead"
    )
    arguments = parser.parse_args()
    if arguments.ner:
        named_entities_as_targets()
    else:
        analyser = LocalAnalyser(arguments.model)
        plain_text(analyser)
        even_handedness(analyser)


if __name__ == "__main__":
    main()
