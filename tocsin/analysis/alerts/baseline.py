"""What is usual for each series: its level, its rhythms, and how far it strays from them.

Every array has the series on its last axis, and zeros stand for a series with no history.
"""

from typing import NamedTuple

import numpy as np

from tocsin.analysis.trends import Values

BLOCK = 6
"""The hours that are predicted, and later learnt, at one time."""
WINDOWS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 36, 48])
"""The lengths, in hours, of the windows that are tested."""

SPREAD_MEMORY = 35 * 24
RHYTHM_MEMORY = 56 * 24
PRIOR_WINDOWS = 8
OUTLIER = 3.0
TINY = 1e-12


class Forecast(NamedTuple):
    """What was predicted for a block, each [hour, series]."""

    odds: Values
    daily: Values
    weekly: Values
    """The logarithms of the rhythms' profiles, before they were discounted."""


class Rhythm:
    """A repeating profile, believed as far as it has predicted hours that it had not yet seen."""

    def __init__(self, slots: int, slot_hours: int) -> None:
        self._slots, self._slot_hours = slots, slot_hours
        apart = np.abs(np.subtract.outer(range(slots), range(slots)))
        self._smoothing = 0.5 ** np.minimum(apart, slots - apart) ** 2
        self.sums = np.zeros((2, slots, 0))
        """Posts by slot: those observed, and those expected without this rhythm."""
        self.record = np.zeros((2, 0))
        """The two sums of the regression of what happened on the profile."""

    @property
    def trust(self) -> Values:
        """How much of the profile to apply, from 0 to 1."""
        return np.asarray(np.clip((self.record[0] + 1) / (self.record[1] + 4), 0, 1))

    def profile(self, first: int) -> Values:
        """Return the log profile for the block that starts at an hour."""
        observed, expected = self._smoothing @ self.sums + 5
        logs = np.log(observed / expected)
        return np.asarray((logs - logs.mean(0))[self._slots_of(first)])

    def learn(self, first: int, profile: Values, observed: Values, expected: Values) -> None:
        """Take in a block's weighted posts."""
        applied = self.trust * profile
        kept = 1 - BLOCK / RHYTHM_MEMORY
        self.record = self.record * kept + [
            (profile * (observed - expected * (1 - applied))).sum(0),
            (profile**2 * expected).sum(0),
        ]
        self.sums *= kept
        for hour, slot in enumerate(self._slots_of(first)):
            self.sums[:, slot] += observed[hour], expected[hour] * np.exp(-applied[hour])

    def _slots_of(self, first: int) -> list[int]:
        return [hour // self._slot_hours % self._slots for hour in range(first, first + BLOCK)]


class Baseline:
    """The odds that a post counts, and the variance of their logarithm over each window."""

    def __init__(self, spread: float, drift: float) -> None:
        self._prior, self._drift = spread**2, drift
        self._daily, self._weekly = Rhythm(24, 1), Rhythm(7 * 24 // BLOCK, BLOCK)
        self._level = np.zeros((2, 0))
        """Weighted posts that counted, and that did not."""
        self._strays = np.zeros((3, len(WINDOWS), 0))
        """By window: weighted squared errors beyond sampling's own; the weights; sampling's own."""

    def grow(self, series: int) -> None:
        """Make room for new series."""
        self._level, self._strays = widened(self._level, series), widened(self._strays, series)
        for rhythm in (self._daily, self._weekly):
            rhythm.sums, rhythm.record = (
                widened(rhythm.sums, series),
                widened(rhythm.record, series),
            )

    @property
    def doubt(self) -> Values:
        """The variance of the level itself."""
        return np.asarray((1 / (self._level + 0.5)).sum(0))

    @property
    def spread_weight(self) -> Values:
        """[window, series]: twice the precision of `spread`."""
        return np.asarray(self._strays[1] + PRIOR_WINDOWS / (2 * self._prior) ** 2)

    @property
    def spread(self) -> Values:
        """[window, series]: the variance that bursts, drift and the unforeseen add."""
        prior = PRIOR_WINDOWS / (4 * self._prior)
        return np.asarray(np.maximum((self._strays[0] + prior) / self.spread_weight, 0))

    @property
    def usual_sampling(self) -> Values:
        """[window, series]: the sampling variance of the windows that `spread` was learnt from."""
        return np.asarray((self._strays[2] + TINY) / (self._strays[1] + TINY**2))

    def forecast(self, first: int) -> Forecast:
        """Predict the block that starts at an hour."""
        daily, weekly = self._daily.profile(first), self._weekly.profile(first)
        rhythm = np.exp(self._daily.trust * daily + self._weekly.trust * weekly)
        return Forecast(self._odds * rhythm, daily, weekly)

    def weights(self, variance: Values) -> Values:
        """Return what each of an hour's posts is worth: in a busy hour they say the same thing."""
        return np.asarray(1 / (1 + variance * self.spread[0]))

    def learn_level(self, first: int, forecast: Forecast, total: Values, count: Values) -> None:
        """Take in a block, in which hours that are missing or unusual are zero."""
        rhythm = np.exp(self._daily.trust * forecast.daily + self._weekly.trust * forecast.weekly)
        others = (total - count) * rhythm
        first_odds = (count.sum(0) + 0.5) / (others.sum(0) + 0.5)
        odds = np.where(self._level.any(0), self._odds, first_odds) * rhythm
        expected = total * odds / (1 + odds)
        weights = self.weights(expected / (1 + odds))
        # As in a Kalman filter, the surer the level the faster it is forgotten.
        self._level /= 1 + self._drift * BLOCK / self.doubt
        self._level += (weights * count).sum(0), (weights * others).sum(0)
        self._daily.learn(first, forecast.daily, weights * count, weights * expected)
        self._weekly.learn(first, forecast.weekly, weights * count, weights * expected)

    def learn_spread(self, error: Values, sampling: Values, usable: Values) -> None:
        """Take in the relative errors of a block's windows, each [hour, window, series]."""
        variance = sampling + self.spread
        excess = np.minimum(error**2, OUTLIER**2 * variance) - sampling
        # Windows that overlap, or nearly, are not separate evidence.
        weights = usable / variance**2 / (0.7 * WINDOWS[:, None] + 1)
        self._strays *= 1 - BLOCK / SPREAD_MEMORY
        self._strays += (weights * excess).sum(0), weights.sum(0), (weights * sampling).sum(0)

    def reset_level(self, series: int, total: float, count: float) -> None:
        """Take a lasting surge to be the new level, though not a sure one."""
        self._level[:, series] = np.array([count, total - count]) * min(1, 10 / count)

    @property
    def _odds(self) -> Values:
        return np.asarray((self._level[0] + 0.5) / (self._level[1] + 0.5))


def widened(array: Values, series: int) -> Values:
    """Return an array with zeros for the series that it lacks."""
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, series - array.shape[-1])])
