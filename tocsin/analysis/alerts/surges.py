"""The life of a surge in one series: it opens, is extended by each unusual hour, and closes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tocsin.analysis.trends import Values

CLOSING_EVIDENCE = 4.0
"""The log-likelihood ratio in favour of usual times that ends a surge."""
PATIENCE = 18
"""The further hours that a surge stays open for where there is too little evidence."""


class Surge(NamedTuple):
    """A surge as it stood at the time `at`. Times are hours from the first one fed."""

    series: int
    at: int
    since: int
    until: int
    observed: float
    expected: float
    total: float
    strength: float
    """How far from usual it was when it opened."""
    closed: bool = False


class Surges:
    """The open surges. Each closes after `quiet` usual hours, or once it has lasted `longest`."""

    def __init__(self, quiet: int, longest: float) -> None:
        self.open: dict[int, Surge] = {}
        self._quiet, self._longest = quiet, longest
        self._lulls: dict[int, list[float]] = {}
        """For the hours since each one's `until`: observed, expected, total and evidence."""

    def begin(self, surge: Surge) -> Surge:
        """Open a surge."""
        self.open[surge.series], self._lulls[surge.series] = surge, [0.0] * 4
        return surge

    def follow(self, at: int, hour: Values) -> Iterator[Surge]:
        """Yield the surges that an hour extends or closes.

        `hour` is [observed, expected, total, evidence for a surge] by series.
        """
        for series, surge in list(self.open.items()):
            lull = np.add(self._lulls[series], hour[:, series]).tolist()
            # However deep the lull, a fresh burst carries the surge on.
            lull[3] = max(lull[3], -CLOSING_EVIDENCE)
            observed, expected, total, evidence = self._lulls[series] = lull
            if evidence > 0:
                surge = self.begin(
                    surge._replace(
                        at=at,
                        until=at,
                        observed=surge.observed + observed,
                        expected=surge.expected + expected,
                        total=surge.total + total,
                    )
                )
            patience = self._quiet + PATIENCE * (evidence > -CLOSING_EVIDENCE)
            if at - surge.until >= patience or at - surge.since >= self._longest:
                del self.open[series], self._lulls[series]
                yield surge._replace(at=at, closed=True)
            elif evidence > 0:
                yield surge
