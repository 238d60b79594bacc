"""How often each label was right."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from tocsin.records import Analysis
from tocsin.training.corpora import Example

Pair = tuple[Example, Analysis]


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


def _tallies(pairs: Iterable[tuple[Collection[str], Collection[str]]]) -> dict[str, Tally]:
    """Count each label over (wanted, given) pairs of label sets."""
    hits, wanted, given = Counter[str](), Counter[str](), Counter[str]()
    for want, got in pairs:
        hits.update(label for label in want if label in got)
        wanted.update(want)
        given.update(got)
    return {label: Tally(hits[label], wanted[label], given[label]) for label in wanted | given}


def technique_tallies(pairs: Sequence[Pair], *, count_none: bool = False) -> dict[str, Tally]:
    """Count each technique; with `count_none`, 'no technique' is a label too, as in WANLP."""
    none = ("none",) if count_none else ()
    return _tallies(
        (example.techniques or none, analysis.techniques or none)
        for example, analysis in pairs
        if example.techniques is not None
    )


def theme_tallies(pairs: Sequence[Pair]) -> dict[str, Tally]:
    """Count each theme."""
    return _tallies((want.themes, got.themes) for want, got in pairs if want.themes is not None)
