"""Finding surges in many hourly series at once.

Each hour, every window that ends with it is set against the baseline: the logarithm of the odds
ratio, over the standard error that sampling and the series' own past errors give it. The result
depends on the hours alone, not on how many are fed at a time.
"""

from collections import deque
from collections.abc import Iterator
from math import log
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from tocsin.analysis.alerts.baseline import BLOCK, TINY, WINDOWS, Baseline, Forecast, widened
from tocsin.analysis.alerts.surges import Surge, Surges
from tocsin.analysis.trends import Values

HOURS_A_MONTH = 30 * 24
LONGEST_SURGE = 7 * 24
"""After so many hours a surge is the new level."""
LEAST_SPREAD = 0.05
CLUMPING = 0.6
"""Between 0, where extra variance is a swing in the odds, and 1, where it is clumps of posts."""
TAIL = 10
"""The degrees of freedom that an hour's bursts are taken to have."""
FULL_WINDOW = 12
"""Shorter windows only gain time, so they get less of the false alarms, in proportion."""
VOLUME_TOTAL = 1e9
"""A volume is tested as a share of so many posts an hour that it is a Poisson count."""

_REACH = int(WINDOWS[-1]) + BLOCK
_AGES = np.arange(_REACH - BLOCK, _REACH)[:, None, None] - np.arange(_REACH)
_IN_WINDOW = ((_AGES >= 0) & (WINDOWS[:, None] > _AGES)).reshape(-1, _REACH).astype(float)


class Tuning(NamedTuple):
    """What counts as a surge."""

    ratio: float
    """The least rise worth an alert, however sure it is."""
    posts: int
    warm_up: int
    """The hours of history that a series needs."""
    spread: float
    """The standard deviation of the log odds that is assumed until a series shows its own."""
    drift: float
    """The variance that the level's logarithm is taken to gain in an hour."""
    wait: int
    """The blocks that pass before one is learnt, so that a surge's start can still be kept out."""
    chances: float
    """How many separate tests an hour's overlapping windows amount to, by simulation."""


SHARE = Tuning(ratio=1.4, posts=5, warm_up=3 * 24, spread=0.15, drift=4e-5, wait=2, chances=0.8)
VOLUME = Tuning(ratio=3.0, posts=10, warm_up=7 * 24, spread=0.4, drift=4e-5, wait=4, chances=0.25)


class _Block(NamedTuple):
    """A block that is waiting to be learnt."""

    forecast: Forecast
    error: Values
    sampling: Values
    usable: Values


class Detector:
    """Raises `false_alarms` a month in each series or, if they are `shared`, in all together."""

    def __init__(self, tuning: Tuning, false_alarms: float, *, shared: bool = False) -> None:
        self._tuning, self._false_alarms, self._shared = tuning, false_alarms, shared
        self._baseline = Baseline(tuning.spread, tuning.drift)
        self._surges = Surges(LONGEST_SURGE)
        self._hour = 0
        self._waiting: deque[_Block] = deque()
        self._posts = np.zeros((4, _REACH + self._tuning.wait * BLOCK, 0))
        """The latest hours, up to the end of this block: observed, expected, total, unusual."""
        self._weighted = np.zeros((5, _REACH, 0))
        """Observed, expected and total, weighted; their variance; whether there was a total."""
        self._clocks = np.zeros((3, 0))
        """The hours of history; the last hour with a total; the end of the last surge."""

    @property
    def hours_left(self) -> Values:
        """For each series heard from in the past week, the hours until it can raise an alert."""
        history, heard, _ = self._clocks
        recent = (history > 0) & (self._hour - heard <= LONGEST_SURGE)
        return np.asarray(np.maximum(self._tuning.warm_up - history, 0)[recent])

    def feed(self, total: Values, count: Values) -> Iterator[Surge]:
        """Take the next hours, [hour, series], and yield each change to a surge, in time order.

        A total of NaN marks an hour that was not covered. Series may be added at the end.
        """
        self._grow(total.shape[1])
        done = 0
        while done < len(total):
            hours = slice(done, done + BLOCK - self._hour % BLOCK)
            yield from self._judge(total[hours], count[hours])
            done = hours.stop

    def _grow(self, series: int) -> None:
        if series > self._clocks.shape[1]:
            self._baseline.grow(series)
            self._posts, self._weighted, self._clocks = (
                widened(one, series) for one in (self._posts, self._weighted, self._clocks)
            )
            self._waiting = deque(
                _Block(
                    Forecast(*(widened(one, series) for one in block.forecast)),
                    *(widened(one, series) for one in block[1:]),
                )
                for block in self._waiting
            )

    def _judge(self, total: Values, count: Values) -> Iterator[Surge]:
        """Judge some hours of one block."""
        into = self._hour % BLOCK
        covered = ~np.isnan(total)
        total, count = np.where(covered, total, 0), np.where(covered, count, 0)
        forecast = self._baseline.forecast(self._hour - into)
        odds = forecast.odds[into : into + len(total)]
        expected = total * odds / (1 + odds)
        weights = self._baseline.weights(expected / (1 + odds))
        rows = np.arange(len(total)) + into - BLOCK
        self._posts[:3, rows] = count, expected, total
        self._weighted[:3, rows] = weights * self._posts[:3, rows]
        self._weighted[3:, rows] = weights**2 * expected / (1 + odds), covered

        sums = (_IN_WINDOW @ self._weighted).reshape(5, BLOCK, len(WINDOWS), -1)
        whole = sums[4] > 0.6 * WINDOWS[:, None]
        strengths = self._strengths(sums, whole)
        rise = max(2, self._tuning.ratio)
        evidence = weights * (count * log(rise) - total * np.log1p(odds / (1 + odds) * (rise - 1)))
        for index, hour in enumerate(np.stack([count, expected, total, evidence], 1)):
            self._hour += 1
            self._clocks[0] += covered[index] & ((self._clocks[0] > 0) | (total[index] > 0))
            self._clocks[1, total[index] > 0] = self._hour
            yield from self._follow(hour, rows[index])
            yield from self._begin(strengths[rows[index]], rows[index])
        if self._hour % BLOCK == 0:
            self._end_block(forecast, sums, whole)

    def _strengths(self, sums: Values, whole: Values) -> Values:
        """Return [hour, window, series] normal scores; 0 where the rise is too small to matter."""
        observed, expected = sums[:2]
        cells = np.nonzero((observed > expected * 1.02 + np.sqrt(sums[3])) & whole)
        observed, expected, total, variance, _ = sums[(slice(None), *cells)]
        others, usual_others = np.maximum(total - observed, 0.1), np.maximum(total - expected, 0.1)
        up, down = np.log(observed / expected), np.log(others / usual_others)
        deviance = 2 * (observed * up + others * down) * expected * usual_others / total / variance
        effect = up - down
        sampling = (
            variance * (total / expected / usual_others) ** 2 + self._baseline.doubt[cells[2]]
        )
        # Extra variance may come from clumps of posts, and then it grows as posts get fewer.
        thin = np.maximum(sampling / self._baseline.usual_sampling[cells[1:]], 1)
        spread = np.log1p(self._baseline.spread[cells[1:]] * thin**CLUMPING)
        variance = effect**2 / np.maximum(deviance, TINY) + np.maximum(
            spread + self._baseline.doubt[cells[2]], LEAST_SPREAD**2
        )
        # The spread is only an estimate, and bursts have long tails, so the ratio is Student's.
        unsure = (
            np.exp(-2 * spread) / self._baseline.spread_weight[cells[1:]]
            + spread**2 / TAIL / WINDOWS[cells[1]]
        )
        freedom = variance**2 / unsure + 2
        scores = np.sqrt((freedom - 0.5) * np.log1p(effect**2 / variance / freedom))
        strengths = np.zeros(whole.shape)
        strengths[cells] = scores * (effect >= log(self._tuning.ratio))
        return strengths

    def _follow(self, hour: Values, row: int) -> Iterator[Surge]:
        self._posts[3, row, list(self._surges.open)] = 1
        for surge in self._surges.follow(self._hour, hour):
            self._clocks[2, surge.series] = surge.until
            if surge.at - surge.since >= LONGEST_SURGE:
                self._baseline.reset_level(surge.series, surge.total, surge.observed)
                self._clocks[2, surge.series] = surge.at + BLOCK
            yield surge

    def _begin(self, strengths: Values, row: int) -> Iterator[Surge]:
        history, _, ended = self._clocks
        tests = max(1, np.count_nonzero(self.hours_left == 0)) if self._shared else 1
        margins = strengths - _limits(self._false_alarms / tests / self._tuning.chances)[:, None]
        for series in np.flatnonzero((margins.max(0) > 0) & (history > self._tuning.warm_up)):
            if series in self._surges.open:
                continue
            clear = (margins[:, series] > 0) & (self._hour - ended[series] >= WINDOWS)
            scores = strengths[:, series] * clear
            for window in np.argsort(-scores)[: clear.sum()]:
                hours = np.arange(row + 1 - WINDOWS[window], row + 1)
                observed, expected, total = self._posts[:3, hours, series].sum(1).tolist()
                if observed >= self._tuning.posts:
                    self._posts[3, hours, series] = 1
                    times = self._hour, self._hour - len(hours), self._hour
                    surge = Surge(int(series), *times, observed, expected, total, scores[window])
                    yield self._surges.begin(surge)
                    break

    def _end_block(self, forecast: Forecast, sums: Values, whole: Values) -> None:
        """Put this block to wait, learn the one that has waited, and make room for the next."""
        observed, expected, total, variance, _ = sums
        information = expected * (1 - expected / (total + TINY)) + TINY
        sampling = variance / information**2 + self._baseline.doubt
        usable = whole * (variance > 0) * (self._clocks[0] > 24 + WINDOWS[:, None])
        self._waiting.append(
            _Block(forecast, (observed - expected) / information, sampling, usable)
        )
        if len(self._waiting) > self._tuning.wait:
            block = self._waiting.popleft()
            count, _, total, unusual = self._posts[:, _REACH - BLOCK : _REACH]
            first = self._hour - (self._tuning.wait + 1) * BLOCK
            touched = (_IN_WINDOW @ self._posts[3, :_REACH]).reshape(block.usable.shape)
            self._baseline.learn_spread(
                block.error, block.sampling + TINY, block.usable * (touched == 0)
            )
            self._baseline.learn_level(
                first, block.forecast, total * (1 - unusual), count * (1 - unusual)
            )
        for hours in (self._posts, self._weighted):
            hours[:, :-BLOCK] = hours[:, BLOCK:]
            hours[:, -BLOCK:] = 0


def _limits(false_alarms: float) -> Values:
    """Return the score that each window must pass, for so many false alarms a month."""
    chances = false_alarms / HOURS_A_MONTH * np.minimum(WINDOWS / FULL_WINDOW, 1)
    return np.array([-NormalDist().inv_cdf(chance) for chance in chances])
