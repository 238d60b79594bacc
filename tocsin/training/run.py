"""One training run, from a recipe to a model folder."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from tocsin.errors import ConfigError, needs_extra
from tocsin.inference.analyser import LocalAnalyser
from tocsin.inference.language import UNKNOWN, language_of
from tocsin.training import tagging
from tocsin.training.card import WORK_FOLDER, Card, digest, save_json
from tocsin.training.corpora import Example
from tocsin.training.distillation import taught
from tocsin.training.fitting import OnProgress
from tocsin.training.papers.resampling import resampled
from tocsin.training.recipe import Recipe
from tocsin.training.splits import Split, main_language, read_splits


def train(recipe: Recipe, folder: Path, on_progress: OnProgress = lambda *_: None) -> Card:
    """Train a model into a folder. Run again on the same recipe and data, it resumes."""
    splits = read_splits(recipe)
    recipe = replace(recipe, language=_language(recipe.language, splits))
    work = _work_folder(recipe, splits, folder)
    splits = [
        split._replace(training=resampled(_taught(split, recipe, work, number), recipe))
        for number, split in enumerate(splits)
    ]
    if recipe.variant.search:
        with needs_extra("compare"):
            from tocsin.training.papers.search import best_recipe
        recipe = best_recipe(recipe, recipe.variant.search, splits, work)
    if recipe.variant.is_detector:
        with needs_extra("compare"):
            from tocsin.training.papers import detectors
        return detectors.train(recipe, splits, folder, work, on_progress)
    return tagging.train(recipe, splits, folder, work, on_progress)


def _language(given: str, splits: list[Split]) -> str:
    if not given:
        return main_language([example for split in splits for example in split.training])
    if (code := language_of("", given)) == UNKNOWN:
        raise ConfigError(f"The language is a two-letter code such as en, not {given!r}.")
    return code


def _work_folder(recipe: Recipe, splits: list[Split], folder: Path) -> Path:
    """Name the run's checkpoints by all that decides what it learns."""
    settings = replace(recipe, max_clean_flagged=0)  # That one only moves a threshold.
    work = folder / WORK_FOLDER / digest(msgspec.json.encode([settings, splits]))
    work.mkdir(parents=True, exist_ok=True)
    return work


def _taught(split: Split, recipe: Recipe, work: Path, number: int) -> list[Example]:
    if recipe.teacher is None:
        return split.training
    saved = work / f"taught-{number}.json"
    if not saved.exists():
        teacher = LocalAnalyser(recipe.teacher, scheme=split.corpus.scheme)
        save_json(saved, taught(split.training, teacher, recipe.language))
    return msgspec.json.decode(saved.read_bytes(), type=list[Example])
