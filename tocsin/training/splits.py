"""A recipe's posts, parted into those that are learnt from and those that are held out."""

import random
from collections.abc import Sequence
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from tocsin.errors import ModelError
from tocsin.inference.language import language_of
from tocsin.training.corpora import Example, read_examples
from tocsin.training.recipe import Corpus, Recipe

FEWEST_HELD_OUT = 5


class Split(NamedTuple):
    """One corpus, with the number of its labelling scheme."""

    corpus: Corpus
    scheme: int
    training: list[Example]
    held_out: list[Example]


def read_splits(recipe: Recipe) -> list[Split]:
    """Read a recipe's corpora, refusing those that leave too little to learn from or judge by."""
    splits = _splits(recipe)
    held_out = [example for split in splits for example in split.held_out]
    if len(held_out) < FEWEST_HELD_OUT or not any(example.techniques for example in held_out):
        raise ModelError(
            f"The {len(held_out)} held-out posts are too few, or have too few techniques, "
            "to fit thresholds on: label more posts, or hold out a larger share."
        )
    if not any(split.training for split in splits):
        raise ModelError("Every post is held out, and none is left to learn: hold out fewer.")
    return splits


def main_language(examples: Sequence[Example]) -> str:
    """Return the language that most of the posts are in."""
    return mode(language_of(example.text, example.lang) for example in examples)


def sample(examples: Sequence[Example], size: int | None, seed: int = 0) -> list[Example]:
    """Return at most `size` of the examples, the same ones for the same seed."""
    if size is None or size >= len(examples):
        return list(examples)
    return random.Random(seed).sample(examples, size)


def _splits(recipe: Recipe) -> list[Split]:
    """Read the corpora. A post that a later one labels again, in the same scheme, is left to it."""
    splits: list[Split] = []
    later: set[tuple[str, str, str]] = set()
    for corpus in reversed(recipe.corpora):
        read = read_examples(Path(corpus.path), Path(corpus.texts) if corpus.texts else None)
        examples = [one for one in read if (corpus.scheme, one.id, one.text) not in later]
        labelled = (one for one in examples if one.techniques is not None)
        later.update((corpus.scheme, one.id, one.text) for one in labelled)
        training = [one for one in examples if not one.is_held_out(corpus.hold_out)]
        held_out = [one for one in examples if one.is_held_out(corpus.hold_out)]
        splits.insert(0, Split(corpus, recipe.schemes.index(corpus.scheme), training, held_out))
    return splits
