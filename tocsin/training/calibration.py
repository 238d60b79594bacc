"""Fitting scores and thresholds on held-out posts, through the same int8 graph that users run."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from tocsin.inference import layout
from tocsin.inference.deciding import decide
from tocsin.inference.manifest import Decision, Manifest, Scheme
from tocsin.inference.model import Model
from tocsin.taxonomy import TECHNIQUES, THEMES
from tocsin.training.corpora import Example
from tocsin.training.measures import measure
from tocsin.training.tallies import Pair, technique_tallies, theme_tallies

CUTS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
LOWEST_THRESHOLD = 0.2
PRIOR_STRENGTH = 2.0
"""How firmly a label with few positives keeps the network's own score."""


def calibrate(
    model: Model, manifest: Manifest, index: int, examples: Sequence[Example], max_flagged: float
) -> Manifest:
    """Return the manifest with scheme number `index`, the one `model` reads by, fitted."""
    reading = model.read([example.text for example in examples])
    logits = reading.strongest(reading.logits).astype(np.float64)
    decisions = _theme_decisions(logits, examples) if index == 0 else {}
    decisions |= technique_decisions(logits[:, layout.SHARED_LABELS :], examples, max_flagged)
    scheme = Scheme(name=manifest.schemes[index].name, decisions=decisions)

    def with_scheme(fitted: Scheme) -> Manifest:
        schemes = (*manifest.schemes[:index], fitted, *manifest.schemes[index + 1 :])
        return replace(manifest, schemes=schemes)

    def pairs(candidate: Manifest) -> list[Pair]:
        return list(zip(examples, decide(reading, candidate, index), strict=True))

    def best_cut(figure: str, candidate: Callable[[float], Manifest]) -> float:
        return max(CUTS, key=lambda cut: measure(pairs(candidate(cut))).get(figure, cut == 0.5))

    span_cut = best_cut("spans", lambda cut: with_scheme(replace(scheme, span_cut=cut)))
    scheme = replace(scheme, span_cut=span_cut)
    if index == 0:
        cut = best_cut("targets", lambda cut: replace(with_scheme(scheme), target_cut=cut))
        manifest = replace(manifest, target_cut=cut)
    return with_scheme(with_record(scheme, pairs(with_scheme(scheme))))


def _theme_decisions(
    logits: NDArray[np.float64], examples: Sequence[Example]
) -> dict[str, Decision]:
    themed = [example.themes is not None for example in examples]
    truth = np.array([[name in (one.themes or ()) for name in THEMES] for one in examples])
    return {
        name: _decision(logits[themed, column], truth[themed, column])
        for column, name in enumerate(THEMES)
        if any(themed)
    }


def technique_decisions(
    logits: NDArray[np.float64], examples: Sequence[Example], max_flagged: float
) -> dict[str, Decision]:
    """Fit a decision for each of `SCHEME_LABELS`, which are the logits' columns."""
    decisions = {}
    labelled = [example.techniques is not None for example in examples]
    logits = logits[labelled]
    truth = np.array([[name in (one.techniques or ()) for name in TECHNIQUES] for one in examples])
    truth = truth[labelled]
    found = np.zeros(len(truth), bool)
    for column, name in enumerate(TECHNIQUES):
        decisions[name] = _decision(logits[:, column], truth[:, column])
        found |= calibrated(decisions[name], logits[:, column]) >= decisions[name].threshold

    # The gate holds back the least convincing posts, until few enough clean ones are flagged.
    has_any = truth.sum(1) > 0
    gate = _decision(logits[:, -1], has_any)
    clean = (calibrated(gate, logits[:, -1]) * found)[~has_any]
    threshold = float(np.quantile(clean, 1 - max_flagged)) if len(clean) else 0.0
    decisions[layout.ANY_TECHNIQUE] = replace(gate, threshold=round(threshold, 3))
    return decisions


def _decision(logits: NDArray[np.float64], truth: NDArray[np.bool_]) -> Decision:
    """Platt-scale a label, and threshold it at half its best F1, which is where F1 peaks.

    (Lipton, Elkan and Narayanaswamy, 2014.) That is steadier than the best cut on a small sample.
    """

    def cost(line: NDArray[np.float64]) -> float:
        scaled = logits * line[0] + line[1]
        prior = PRIOR_STRENGTH * (10 * (line[0] - 1) ** 2 + line[1] ** 2)
        return float((np.logaddexp(0, scaled) - truth * scaled).sum() + prior)

    slope, intercept = minimize(cost, np.array([1.0, 0.0])).x.round(3).tolist()
    if not truth.any():
        return Decision(slope=slope, intercept=intercept)
    hits = truth[np.argsort(-logits)].cumsum()
    best_f1 = float((2 * hits / (truth.sum() + np.arange(1, len(hits) + 1))).max())
    threshold = max(round(best_f1 / 2, 3), LOWEST_THRESHOLD)
    return Decision(slope=slope, intercept=intercept, threshold=threshold)


def calibrated(decision: Decision, logits: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the probabilities that a label's logits stand for."""
    scores: NDArray[np.float64] = expit(logits * decision.slope + decision.intercept)
    return scores


def with_record(scheme: Scheme, pairs: Sequence[Pair]) -> Scheme:
    """Note beside each decision how it did."""
    decisions = dict(scheme.decisions)
    for name, tally in (theme_tallies(pairs) | technique_tallies(pairs)).items():
        if name in decisions:
            decisions[name] = replace(
                decisions[name],
                precision=round(tally.precision, 3),
                recall=round(tally.recall, 3),
                positives=tally.wanted,
            )
    return replace(scheme, decisions=decisions)
