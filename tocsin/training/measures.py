"""How well analyses agree with labels, measured as the shared tasks measure it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tocsin.records import Analysis, Extent, Span
from tocsin.training.corpora import Example

Pair = tuple[Example, Analysis]
Marks = Sequence[Span] | Sequence[Extent]


class Tally(NamedTuple):
    """One label's hits, and how often it was wanted and given."""

    hits: int
    wanted: int
    given: int

    @property
    def precision(self) -> float:
        """The share of the times it was given that were right."""
        return self.hits / max(self.given, 1)

    @property
    def recall(self) -> float:
        """The share of the times it was wanted that it was given."""
        return self.hits / max(self.wanted, 1)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return 2 * self.hits / max(self.wanted + self.given, 1)


def tallies(pairs: Iterable[tuple[Collection[str], Collection[str]]]) -> dict[str, Tally]:
    """Count each label over (wanted, given) pairs of label sets."""
    hits, wanted, given = Counter[str](), Counter[str](), Counter[str]()
    for want, got in pairs:
        hits.update(label for label in want if label in got)
        wanted.update(want)
        given.update(got)
    return {label: Tally(hits[label], wanted[label], given[label]) for label in wanted | given}


def micro_f1(by_label: dict[str, Tally]) -> float:
    """Return F1 over all labels together."""
    return Tally(*map(sum, zip(*by_label.values(), strict=True))).f1


def macro_f1(by_label: dict[str, Tally]) -> float:
    """Return the mean F1 of the labels that were wanted at least once."""
    return float(np.mean([tally.f1 for tally in by_label.values() if tally.wanted] or [0]))


def span_f1(pairs: Iterable[tuple[Marks, Marks]]) -> float:
    """Return F1 where a span earns the part of it that a span of the same kind covers."""
    precise = recalled = 0.0
    wanted = given = 0
    for want, got in pairs:
        wanted, given = wanted + len(want), given + len(got)
        for ours in got:
            for theirs in want:
                if getattr(ours, "technique", None) == getattr(theirs, "technique", None):
                    shared = max(min(ours.end, theirs.end) - max(ours.start, theirs.start), 0)
                    precise += shared / (ours.end - ours.start)
                    recalled += shared / (theirs.end - theirs.start)
    precision, recall = precise / max(given, 1), recalled / max(wanted, 1)
    return 2 * precision * recall / (precision + recall) if precision else 0.0


def technique_tallies(pairs: Sequence[Pair], *, count_none: bool = False) -> dict[str, Tally]:
    """Count each technique; with `count_none`, 'no technique' is a label too, as in WANLP."""
    none = ("none",) if count_none else ()
    return tallies(
        (example.techniques or none, analysis.techniques or none)
        for example, analysis in pairs
        if example.techniques is not None
    )


def theme_tallies(pairs: Sequence[Pair]) -> dict[str, Tally]:
    """Count each theme."""
    return tallies((want.themes, got.themes) for want, got in pairs if want.themes is not None)


def measure(pairs: Sequence[Pair], *, count_none: bool = False) -> dict[str, float]:
    """Return every measure that the examples have labels for."""
    figures = {}
    if techniques := technique_tallies(pairs, count_none=count_none):
        figures["techniques_micro"] = micro_f1(techniques)
        figures["techniques_macro"] = macro_f1(techniques)
    if clean := [bool(got.techniques) for want, got in pairs if want.techniques == ()]:
        figures["clean_posts_flagged"] = sum(clean) / len(clean)
    for field in ("spans", "targets", "entities"):
        marks = [(getattr(want, field), getattr(got, field)) for want, got in pairs]
        if marks := [pair for pair in marks if pair[0] is not None]:
            figures[field] = span_f1(marks)
    if themes := theme_tallies(pairs):
        figures["themes_macro"] = macro_f1(themes)
    if stances := [([want.stance], [got.stance]) for want, got in pairs if want.stance]:
        figures["stance_macro"] = macro_f1(tallies(stances))
    return figures


def intervals(
    pairs: Sequence[Pair], measured: Callable[[Sequence[Pair]], dict[str, float]], draws: int = 200
) -> dict[str, tuple[float, float]]:
    """Return a 95% bootstrap interval over posts for each measure."""
    random = np.random.default_rng(0)
    samples = [
        measured([pairs[index] for index in random.integers(len(pairs), size=len(pairs))])
        for _ in range(draws)
    ]
    return {
        name: tuple(np.quantile([s[name] for s in samples if name in s], [0.025, 0.975]).tolist())
        for name in measured(pairs)
    }
