"""How well analyses agree with labels, measured as the shared tasks and the papers measure it.

Each measure is a formula over counts that add up from post to post. So a bootstrap draw is only
another set of weights for the posts.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import entr

from tocsin.inference.layout import ANY_TECHNIQUE
from tocsin.records import Extent, Span
from tocsin.training.tallies import Pair

DRAWS = 1000
DRAWS_AT_ONCE = 50
SCORE_STEPS = 1000
LENGTHS = (60, 120, 200, 320)

Marks = Sequence[Span] | Sequence[Extent]
_Floats = NDArray[np.float64]
_Figures = dict[str, _Floats]


class Estimate(NamedTuple):
    """A figure, and its value in each bootstrap draw of the posts."""

    value: float
    draws: _Floats

    @property
    def low(self) -> float:
        """The bottom of its 95% interval."""
        return float(np.quantile(self.draws, 0.025))

    @property
    def high(self) -> float:
        """The top of its 95% interval."""
        return float(np.quantile(self.draws, 0.975))

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Return the paired difference: the same posts are always drawn in the same way."""
        return Estimate(self.value - other.value, self.draws - other.draws)


class _Aspect(NamedTuple):
    counts: Any
    """[post, count], dense or sparse."""
    formula: Callable[[_Floats], _Figures]
    """From totals [count, draw] to figures [draw]."""


def measure(pairs: Sequence[Pair], *, count_none: bool = False) -> dict[str, float]:
    """Return every measure that the examples have labels for."""
    figures = _figures(_aspects(pairs, count_none), np.ones((len(pairs), 1)))
    return {name: float(values[0]) for name, values in figures.items()}


def estimates(pairs: Sequence[Pair], *, count_none: bool = False) -> dict[str, Estimate]:
    """Return those measures with their bootstrap draws."""
    if not pairs:
        return {}
    aspects, dice = list(_aspects(pairs, count_none)), np.random.default_rng(0)
    chances = np.full(len(pairs), 1 / len(pairs))
    blocks = [
        _figures(aspects, dice.multinomial(len(pairs), chances, DRAWS_AT_ONCE).T.astype(float))
        for _ in range(DRAWS // DRAWS_AT_ONCE)
    ]
    return {
        name: Estimate(value, np.concatenate([block[name] for block in blocks]))
        for name, value in measure(pairs, count_none=count_none).items()
    }


def by_length(pairs: Sequence[Pair]) -> dict[str, list[Pair]]:
    """Group posts by their number of characters."""
    names = [f"{low + 1}–{high}" for low, high in zip((0, *LENGTHS), LENGTHS, strict=False)]
    names.append(f"over {LENGTHS[-1]}")

    def band(pair: Pair) -> int:
        return bisect_left(LENGTHS, len(pair[0].text))

    return {names[index]: list(some) for index, some in groupby(sorted(pairs, key=band), band)}


def span_f1(pairs: Iterable[tuple[Marks, Marks]]) -> float:
    """Return F1 where a span earns the part of it that a span of the same kind covers."""
    totals = sum((np.array(_overlaps(*pair)) for pair in pairs), np.zeros(4))
    return float(_overlap_f1("f1", totals)["f1"])


def _figures(aspects: Iterable[_Aspect], weights: _Floats) -> _Figures:
    return {
        name: values
        for counts, formula in aspects
        for name, values in formula(counts.T @ weights).items()
    }


def _aspects(pairs: Sequence[Pair], count_none: bool) -> Iterator[_Aspect]:
    """Yield what the posts are labelled for. A post that is not labelled counts for nothing."""
    none = ("none",) if count_none else ()
    yield from _labels(
        "techniques",
        [
            (want.techniques or none, got.techniques or none)
            if want.techniques is not None
            else ((), ())
            for want, got in pairs
        ],
        micro=True,
    )
    yield from _any_technique(pairs)
    for field in ("spans", "targets", "entities"):
        marks = [(getattr(want, field), getattr(got, field)) for want, got in pairs]
        if any(want is not None for want, _ in marks):
            counts = [_overlaps(want or (), () if want is None else got) for want, got in marks]
            yield _Aspect(np.array(counts), partial(_overlap_f1, field))
    themes = [(want.themes or (), () if want.themes is None else got.themes) for want, got in pairs]
    yield from _labels("themes", themes)
    stances = [([want.stance], [got.stance]) if want.stance else ([], []) for want, got in pairs]
    yield from _labels("stance", stances)


def _labels(
    aspect: str, sets: Sequence[tuple[Collection[str], Collection[str]]], *, micro: bool = False
) -> Iterator[_Aspect]:
    """F1 over all labels together, and the mean F1 of those that are wanted at least once."""

    def formula(totals: _Floats) -> _Figures:
        hits, wanted, given = np.split(totals, 3)
        figures = {"micro": _ratio(2 * hits.sum(0), (wanted + given).sum(0))} if micro else {}
        figures["macro"] = _ratio(_ratio(2 * hits, wanted + given).sum(0), (wanted > 0).sum(0))
        return {f"{aspect}_{kind}": values for kind, values in figures.items()}

    if names := sorted({name for pair in sets for labels in pair for name in labels}):
        wanted, given = (
            np.array([[name in labels for name in names] for labels in side], float)
            for side in zip(*sets, strict=True)
        )
        yield _Aspect(np.hstack([wanted * given, wanted, given]), formula)


def _any_technique(pairs: Sequence[Pair]) -> Iterator[_Aspect]:
    """Propaganda or not. As in the papers, the answer is whichever is likelier."""
    marked = np.array([bool(want.techniques) for want, _ in pairs], bool)
    clean = np.array([want.techniques == () for want, _ in pairs], bool)
    if clean.any():
        counts = np.column_stack([clean & [bool(got.techniques) for _, got in pairs], clean])
        yield _Aspect(counts, lambda totals: {"clean_posts_flagged": _ratio(*totals)})
    if clean.any() and marked.any():
        scores = np.array([got.scores.get(ANY_TECHNIQUE, 0) for _, got in pairs])
        cells = [
            truth & said for truth in (clean, marked) for said in (scores < 0.5, scores >= 0.5)
        ]
        yield _Aspect(np.column_stack(cells), _confusion)
        ranks = np.rint((1 - scores) * SCORE_STEPS).astype(int) + marked * (SCORE_STEPS + 1)
        places = (np.arange(len(pairs)), ranks)
        shape = (len(pairs), 2 * (SCORE_STEPS + 1))
        yield _Aspect(sparse.csr_array((1.0 * (clean | marked), places), shape), _ranking)


def _confusion(totals: _Floats) -> _Figures:
    cleared, alarms, misses, hits = totals
    precision, recall = _ratio(hits, hits + alarms), _ratio(hits, hits + misses)
    table = totals.reshape(2, 2, -1)
    truths, answers = table.sum(1), table.sum(0)
    of_truth, of_answer, of_both = (
        entr(_ratio(counts, totals.sum(0))).sum(0) for counts in (truths, answers, totals)
    )
    spread = np.sqrt(truths.prod(0) * answers.prod(0))
    return {
        "any_accuracy": _ratio(hits + cleared, totals.sum(0)),
        "any_precision": precision,
        "any_recall": recall,
        "any_f1": _ratio(2 * precision * recall, precision + recall),
        "any_mcc": _ratio(hits * cleared - alarms * misses, spread),
        "any_g_mean": np.sqrt(precision * recall),
        "any_nmi": _ratio(of_truth + of_answer - of_both, np.maximum(of_truth, of_answer)),
    }


def _ranking(totals: _Floats) -> _Figures:
    """Take the clean posts at each score, from the highest down, and then the others."""
    clean, marked = np.split(totals, 2)
    precisions = _ratio(marked.cumsum(0), (marked + clean).cumsum(0))
    return {"any_average_precision": _ratio((precisions * marked).sum(0), marked.sum(0))}


def _overlaps(wanted: Marks, given: Marks) -> tuple[float, int, float, int]:
    precise = recalled = 0.0
    for ours in given:
        for theirs in wanted:
            if getattr(ours, "technique", None) == getattr(theirs, "technique", None):
                shared = max(min(ours.end, theirs.end) - max(ours.start, theirs.start), 0)
                precise += shared / (ours.end - ours.start)
                recalled += shared / (theirs.end - theirs.start)
    return precise, len(given), recalled, len(wanted)


def _overlap_f1(name: str, totals: _Floats) -> _Figures:
    precision, recall = _ratio(*totals[:2]), _ratio(*totals[2:])
    return {name: _ratio(2 * precision * recall, precision + recall)}


def _ratio(part: Any, whole: Any) -> _Floats:
    """Divide, giving 0 for nothing out of nothing."""
    shares: _Floats = part / np.where(whole, whole, 1)
    return shares
