"""Hybrid features: TF-IDF, n-gram counts and length, the best of them fed to a small classifier."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import skops.io
from numpy.typing import NDArray
from scipy.special import logit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import LinearSVC
from spellchecker import SpellChecker

from tocsin.errors import ModelError
from tocsin.inference.layout import IMPOSSIBLE, SCHEME_LABELS
from tocsin.training.corpora import Example
from tocsin.training.papers.stems import plain_text, stem_of
from tocsin.training.variant import Features

TREES = 50

_CLASSIFIERS: dict[str, Callable[[int], Any]] = {
    "perceptron": lambda seed: MLPClassifier(
        activation="logistic", learning_rate_init=0.01, max_iter=100, random_state=seed
    ),
    "logistic": lambda _: OneVsRestClassifier(LogisticRegression(max_iter=1000)),
    "svm": lambda seed: OneVsRestClassifier(LinearSVC(random_state=seed)),
    "bayes": lambda _: OneVsRestClassifier(MultinomialNB()),
}
_TRUSTED = ["sklearn.neural_network._stochastic_optimizers.AdamOptimizer"]


@dataclass(frozen=True)
class FeatureModel:
    """Fitted scikit-learn parts. They are saved with skops, so loading them runs no code."""

    extractor: Any
    kept: NDArray[np.intp]
    """The features that the classifier sees."""
    classifier: Any
    learnt: NDArray[np.bool_]
    """Which of `SCHEME_LABELS` the training posts had both with and without."""

    @classmethod
    def fit(cls, examples: Sequence[Example], settings: Features, seed: int) -> Self:
        """Choose the features that best tell propaganda from the rest, and learn every label."""
        labels = np.array([[one.score(name) >= 0.5 for name in SCHEME_LABELS] for one in examples])
        extractor = make_pipeline(
            make_column_transformer(
                (TfidfVectorizer(sublinear_tf=True, min_df=2), 0),
                (CountVectorizer(ngram_range=(1, 3), min_df=2), 0),
                (MaxAbsScaler(), [1]),
            ),
            MaxAbsScaler(),
        )
        try:
            features = extractor.fit_transform(_table([example.text for example in examples]))
        except ValueError as error:
            raise ModelError("The posts share no English words: label more of them.") from error
        kept = np.arange(features.shape[1])
        if settings.keep:
            forest = RandomForestClassifier(TREES, min_samples_leaf=2, random_state=seed)
            importances = forest.fit(features, labels[:, -1]).feature_importances_
            kept = np.argsort(-importances, kind="stable")[: settings.keep]
        learnt = labels.std(0) > 0
        classifier = _CLASSIFIERS[settings.classifier](seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            classifier.fit(features[:, kept], labels[:, learnt])
        return cls(extractor, kept, classifier, learnt)

    def logits(self, texts: Sequence[str]) -> NDArray[np.float64]:
        """Return [post, label]."""
        features = self.extractor.transform(_table(texts))[:, self.kept]
        logits = np.full((len(texts), len(SCHEME_LABELS)), IMPOSSIBLE)
        if hasattr(self.classifier, "decision_function"):
            logits[:, self.learnt] = self.classifier.decision_function(features)
        else:
            logits[:, self.learnt] = logit(self.classifier.predict_proba(features))
        return logits.clip(IMPOSSIBLE, -IMPOSSIBLE)

    def save(self, path: Path) -> None:
        """Write the model to one file."""
        skops.io.dump(vars(self), path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        return cls(**skops.io.load(path, trusted=_TRUSTED))


def cleaned(texts: Sequence[str]) -> list[str]:
    """Return each post's words without numbers or stop words, spelt right and stemmed."""
    posts = [re.findall("[a-z]+", plain_text(text).lower()) for text in texts]
    stems = {word: stem_of(word) and stem_of(_corrected(word)) for word in set().union(*posts)}
    return [" ".join(filter(None, map(stems.get, words))) for words in posts]


def _table(texts: Sequence[str]) -> NDArray[np.object_]:
    return np.array(list(zip(cleaned(texts), map(len, texts), strict=True)), object)


def _corrected(word: str) -> str:
    speller = _speller()
    return max(sorted(speller.candidates(word) or [word]), key=speller.__getitem__)


@cache
def _speller() -> SpellChecker:
    return SpellChecker(distance=1)  # Two edits take a hundred times as long.
