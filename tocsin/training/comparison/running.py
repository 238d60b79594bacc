"""Training and testing each method once. Its answers and costs are kept, so that it resumes."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tocsin.config.settings import overlaid
from tocsin.errors import ModelError
from tocsin.inference.analyser import LocalAnalyser
from tocsin.inference.manifest import DETECTOR_FILE
from tocsin.records import Analysis
from tocsin.training.card import digest, save_json
from tocsin.training.comparison.plan import Dataset, Plan
from tocsin.training.corpora import Example
from tocsin.training.papers.detectors import Detector
from tocsin.training.recipe import recipe_of
from tocsin.training.run import train
from tocsin.training.splits import main_language

log = logging.getLogger(__name__)


class Outcome(Struct, frozen=True):
    """What a method said of the test posts, and the CPU time that it took."""

    analyses: list[Analysis]
    reading_seconds: float
    training_seconds: float | None


class Results(NamedTuple):
    """One dataset's outcomes, by method."""

    dataset: Dataset
    training_posts: int
    test: list[Example]
    outcomes: dict[str, Outcome]


def run_dataset(plan: Plan, dataset: Dataset, methods: Sequence[str], folder: Path) -> Results:
    """Run the methods whose recipe, model or posts have changed, and recall the others."""
    training, test = dataset.read()
    language = main_language(test)
    folder.mkdir(parents=True, exist_ok=True)
    save_json(folder / "train.json", training)
    save_json(folder / "test.json", test)
    corpus = {"path": str(folder / "train.json"), "hold_out": dataset.hold_out}
    outcomes = {}
    for name in methods:
        model, recipe = plan.method(name).model, plan.recipe(name)
        if model:
            made_from: object = LocalAnalyser(model).versions().get(language)
        else:
            made_from = [recipe, dataset.hold_out, training]
        key = digest(msgspec.json.encode([made_from, test], order="sorted"))
        kept = folder / name / f"outcome-{key}.json"
        if not kept.exists():
            log.info("Running %s on %s", name, dataset.title)
            kept.parent.mkdir(exist_ok=True)
            table = overlaid(recipe, {"name": name, "language": language, "corpora": [corpus]})
            seconds = None if model else _train(table, kept.parent, kept.with_suffix(".seconds"))
            save_json(kept, Outcome(*_test(model or str(kept.parent), test, language), seconds))
        outcomes[name] = msgspec.json.decode(kept.read_bytes(), type=Outcome)
    return Results(dataset, len(training), test, outcomes)


def _train(table: dict[str, Any], folder: Path, clock: Path) -> float:
    """Return the CPU time that training took, with that of any attempts that were stopped."""
    earlier, started = float(clock.read_text()) if clock.exists() else 0, time.process_time()

    def note(*_: int) -> float:
        save_json(clock, seconds := earlier + time.process_time() - started)
        return seconds

    train(recipe_of(table), folder, note)
    return note()


def _test(model: str, test: Sequence[Example], language: str) -> tuple[list[Analysis], float]:
    is_detector = (Path(model) / DETECTOR_FILE).exists()
    analyser = Detector(Path(model)) if is_detector else LocalAnalyser(model, threads=1)
    if None in analyser.analyse(["Loading is not timed."], [language]):
        raise ModelError(f"{model} does not cover {language!r}: choose the others with --method.")
    started = time.process_time()
    analyses = analyser.analyse([example.text for example in test], [language] * len(test))
    seconds = time.process_time() - started
    return [replace(one, embedding=b"", links=()) for one in analyses if one], seconds
