"""The life of a surge in one series: it opens, is extended by each unusual hour, and closes."""

from collections.abc import Iterator
from typing import NamedTuple

from tocsin.analysis.trends import Values

CLOSING_EVIDENCE = 4.0
"""The log-likelihood ratio in favour of usual times that ends a surge."""
FEWEST_QUIET_HOURS, MOST_QUIET_HOURS = 6, 24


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
    """The surges that are open. One that lasts `longest` hours is closed, however it stands."""

    def __init__(self, longest: float) -> None:
        self.open: dict[int, Surge] = {}
        self._longest = longest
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
            new = hour[:, series].tolist()
            lull = [sum_ + one for sum_, one in zip(self._lulls[series], new, strict=True)]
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
            patience = FEWEST_QUIET_HOURS if evidence < -CLOSING_EVIDENCE else MOST_QUIET_HOURS
            if at - surge.until >= patience or at - surge.since >= self._longest:
                del self.open[series], self._lulls[series]
                yield surge._replace(at=at, closed=True)
            elif evidence > 0:
                yield surge
