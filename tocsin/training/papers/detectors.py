"""The feature and graph methods as models that `tocsin evaluate` can score.

They name a post's techniques, by thresholds fitted as the network's are, and give nothing else.
"""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Literal, Protocol

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from tocsin.errors import ModelError
from tocsin.inference.layout import SCHEME_LABELS
from tocsin.inference.manifest import DETECTOR_FILE, MANIFEST_FILE, Scheme
from tocsin.records import Analysis
from tocsin.taxonomy import TECHNIQUES
from tocsin.training.calibration import calibrated, technique_decisions, with_record
from tocsin.training.card import Card, digest, save_json
from tocsin.training.corpora import Example
from tocsin.training.fitting import OnProgress, fit
from tocsin.training.papers.features import FeatureModel
from tocsin.training.papers.graphs import GraphCourse, GraphModel
from tocsin.training.recipe import Recipe
from tocsin.training.splits import Split

Kind = Literal["features", "graphs"]

WEIGHTS_FILE = "detector.zip"


class _Scorer(Protocol):
    def logits(self, texts: Sequence[str]) -> NDArray[np.float64]:
        """Return [post, label], for `SCHEME_LABELS`."""

    def save(self, path: Path) -> None:
        """Write the model to one file."""


class Detector:
    """A saved feature or graph model."""

    def __init__(self, folder: Path) -> None:
        try:
            content = (folder / DETECTOR_FILE).read_bytes()
            kind, self._card = msgspec.json.decode(content, type=tuple[Kind, Card])
        except msgspec.DecodeError as error:
            raise ModelError(f"{folder} is not a model made by tocsin train: {error}.") from error
        if not self._card.model.endswith(digest((folder / WEIGHTS_FILE).read_bytes())):
            raise ModelError(f"{folder / WEIGHTS_FILE} is damaged: train the model again.")
        load = FeatureModel.load if kind == "features" else GraphModel.load
        self._scorer: _Scorer = load(folder / WEIGHTS_FILE)

    def analyse(self, texts: Sequence[str], langs: Sequence[str | None]) -> list[Analysis | None]:
        """Analyse each text; None for one in another language than the model's."""
        covered = [lang == self._card.language for lang in langs]
        if not any(covered):
            return [None] * len(texts)
        analyses = iter(_decide(self._scorer.logits(list(compress(texts, covered))), self._card))
        return [next(analyses) if wanted else None for wanted in covered]


def train(
    recipe: Recipe, splits: Sequence[Split], folder: Path, work: Path, on_progress: OnProgress
) -> Card:
    """Fit the recipe's feature or graph model, and then its thresholds."""
    training, held_out = labelled(recipe, splits)
    kind: Kind
    scorer: _Scorer
    if recipe.variant.graphs:
        course = GraphCourse(recipe, recipe.variant.graphs, training, held_out)
        fit(course, recipe, work, on_progress)
        kind, scorer = "graphs", course.model
    elif recipe.variant.features:
        kind, scorer = "features", FeatureModel.fit(training, recipe.variant.features, recipe.seed)
    scorer.save(folder / WEIGHTS_FILE)

    logits = scorer.logits([example.text for example in held_out])
    decisions = technique_decisions(logits, held_out, recipe.max_clean_flagged)
    version = digest((folder / WEIGHTS_FILE).read_bytes())
    scheme = Scheme(name=recipe.schemes[0], decisions=decisions)
    card = Card(f"{recipe.name}@{version}", recipe.language, scheme)
    pairs = list(zip(held_out, _decide(logits, card), strict=True))
    card = replace(card, scheme=with_record(scheme, pairs))
    (folder / MANIFEST_FILE).unlink(missing_ok=True)
    save_json(folder / DETECTOR_FILE, (kind, card))
    return card


def labelled(recipe: Recipe, splits: Sequence[Split]) -> tuple[list[Example], list[Example]]:
    """Return the training and held-out posts that are labelled for techniques."""
    if recipe.language != "en":
        raise ModelError(f"The feature and graph methods read English, not {recipe.language!r}.")
    training = [one for split in splits for one in split.training * split.corpus.repeat]
    held_out = [one for split in splits for one in split.held_out]
    if {bool(one.techniques) for one in training if one.techniques is not None} != {True, False}:
        raise ModelError("The feature and graph methods need posts with and without techniques.")
    return (
        [example for example in training if example.techniques is not None],
        [example for example in held_out if example.techniques is not None],
    )


def _decide(logits: NDArray[np.float64], card: Card) -> list[Analysis]:
    decisions = [card.scheme.decision(name) for name in SCHEME_LABELS]
    scores = np.column_stack(list(map(calibrated, decisions, logits.T)))
    passed = scores >= [decision.threshold for decision in decisions]
    return [
        Analysis(
            model=card.model,
            stance="neutral",
            techniques=tuple(compress(TECHNIQUES, found)),
            scores=dict(zip(SCHEME_LABELS, row, strict=True)),
        )
        for row, found in zip(scores.round(3).tolist(), passed & passed[:, -1:], strict=True)
    ]
