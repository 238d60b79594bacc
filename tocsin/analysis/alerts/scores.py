"""How unusual a window of hours is, and how unusual it must be to raise an alert."""

from math import log
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.analysis.alerts.baseline import TINY, WINDOWS, Baseline
from tocsin.analysis.trends import Values

HOURS_A_MONTH = 30 * 24
LEAST_SPREAD = 0.05
CLUMPING = 0.8
"""Between 0, where extra variance is a swing in the odds, and 1, where it is clumps of posts."""
TAIL = 7
"""The degrees of freedom that an hour's bursts are taken to have."""
FULL_WINDOW = 36
"""Shorter windows only gain time, so they get less of the false alarms, in proportion."""


class Sums(NamedTuple):
    """Weighted posts, each [hour, window, series] for the window that ends with that hour."""

    observed: Values
    expected: Values
    total: Values
    variance: Values
    """Of `observed`, from sampling alone."""
    covered: Values
    """Hours."""

    @property
    def whole(self) -> NDArray[np.bool_]:
        """Whether enough of a window was covered for it to stand for its length."""
        return np.asarray(self.covered > 0.6 * WINDOWS[:, None])

    def errors(self) -> tuple[Values, Values]:
        """Return the relative error in the odds, and the variance that sampling gives it."""
        slope = self.expected * (1 - self.expected / (self.total + TINY)) + TINY
        return (self.observed - self.expected) / slope, self.variance / slope**2


def scores_of(sums: Sums, baseline: Baseline, least_ratio: float) -> Values:
    """Return each window's log odds ratio as a normal score; 0 where it is too small to matter."""
    cells = np.nonzero((sums.observed > sums.expected + np.sqrt(sums.variance)) & sums.whole)
    _, window, series = cells
    observed, expected, total, variance, _ = (one[cells] for one in sums)
    others, usual_others = np.maximum(total - observed, 0.1), np.maximum(total - expected, 0.1)
    up, down = np.log(observed / expected), np.log(others / usual_others)
    effect, slope = up - down, expected * usual_others / total
    # The deviance gives sampling's part, since it holds for a handful of posts too.
    deviance = 2 * (observed * up + others * down) * slope / variance

    doubt = baseline.doubt[series]
    thinness = (variance / slope**2 + doubt) / baseline.usual_sampling[window, series]
    spread = np.log1p(baseline.spread[window, series] * np.maximum(thinness, 1) ** CLUMPING)
    error = effect**2 / np.maximum(deviance, TINY) + np.maximum(spread + doubt, LEAST_SPREAD**2)

    # The spread is only an estimate, and bursts have long tails, so the ratio is Student's.
    unsure = np.exp(-2 * spread) / baseline.spread_weight[window, series]
    freedom = error**2 / (unsure + spread**2 / TAIL / WINDOWS[window]) + 2
    normal = np.sqrt((freedom - 0.5) * np.log1p(effect**2 / error / freedom))
    scores = np.zeros_like(sums.observed)
    scores[cells] = normal * (effect >= log(least_ratio))
    return scores


def limits_for(false_alarms: float) -> Values:
    """Return the score that each window must pass, for so many false alarms a month."""
    chances = false_alarms / HOURS_A_MONTH * np.minimum(WINDOWS / FULL_WINDOW, 1)
    return np.array([-NormalDist().inv_cdf(chance) for chance in chances])
