"""Finding surges in many hourly series at once.

Each hour, every window that ends with it is set against the baseline: the logarithm of the odds
ratio, over the standard error that sampling and the series' own past errors give it. The result
depends on the hours alone, not on how many are fed at a time.
"""

from collections import deque
from collections.abc import Iterator
from math import log
from typing import NamedTuple

import numpy as np

from tocsin.analysis.alerts.baseline import BLOCK, WINDOWS, Baseline, Forecast, widened
from tocsin.analysis.alerts.scores import Sums, limits_for, scores_of
from tocsin.analysis.alerts.surges import Surge, Surges
from tocsin.analysis.trends import Values

LONGEST_SURGE = 7 * 24
"""After so many hours a surge is the new level."""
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
    """What scales the limits to the false alarms that are asked for. It was set by simulation."""
    quiet: int
    """The fewest usual hours that end a surge."""


SHARE = Tuning(
    ratio=1.5, posts=5, warm_up=3 * 24, spread=0.15, drift=1e-4, wait=1, chances=0.22, quiet=8
)
VOLUME = Tuning(
    ratio=3.0, posts=10, warm_up=7 * 24, spread=0.4, drift=4e-5, wait=4, chances=0.14, quiet=30
)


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
        self._surges = Surges(tuning.quiet, LONGEST_SURGE)
        self._limits = limits_for(false_alarms / tuning.chances)
        self._hour = 0
        self._waiting: deque[_Block] = deque()
        self._posts = np.zeros((4, _REACH + self._tuning.wait * BLOCK, 0))
        """The latest hours, up to the end of this block: observed, expected, total, unusual."""
        self._weighted = np.zeros((5, _REACH, 0))
        """The same hours' parts in `Sums`."""
        self._clocks = np.zeros((3, 0))
        """The hours of history; the last hour with a total; the end of the last surge."""

    @property
    def hours_left(self) -> Values:
        """For each series that has had posts of late, the hours until it can raise an alert."""
        return self._hours_left(since=self._clocks[1].max(initial=0) - BLOCK)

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

    def _hours_left(self, since: float) -> Values:
        history, heard, _ = self._clocks
        return np.asarray(np.maximum(self._tuning.warm_up - history, 0)[heard > max(since, 0)])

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

        sums = Sums(*(_IN_WINDOW @ self._weighted).reshape(5, BLOCK, len(WINDOWS), -1))

        hours = np.arange(len(total))[:, None] + self._hour + 1
        begun = np.logical_or.accumulate(total > 0) | (self._clocks[0] > 0)
        history = self._clocks[0] + (covered & begun).cumsum(0)
        self._clocks[0] = history[-1]
        self._clocks[1] = np.maximum(self._clocks[1], (hours * (total > 0)).max(0))
        scores = scores_of(sums, self._baseline, self._tuning.ratio)[rows]
        scores *= (scores > self._limits[:, None]) & (history > self._tuning.warm_up)[:, None]
        if self._surges.open or scores.any():
            rise, share = max(2, self._tuning.ratio), odds / (1 + odds)
            evidence = weights * (count * log(rise) - total * np.log1p(share * (rise - 1)))
            for index, hour in enumerate(np.stack([count, expected, total, evidence], 1)):
                self._hour += 1
                yield from self._follow(hour, rows[index])
                yield from self._begin(scores[index], rows[index])
        self._hour = int(hours[-1, 0])
        if self._hour % BLOCK == 0:
            self._end_block(forecast, sums)

    def _follow(self, hour: Values, row: int) -> Iterator[Surge]:
        self._posts[3, row, list(self._surges.open)] = 1
        for surge in self._surges.follow(self._hour, hour):
            self._clocks[2, surge.series] = surge.until
            if surge.at - surge.since >= LONGEST_SURGE:
                self._baseline.reset_level(surge.series, surge.total, surge.observed)
                self._clocks[2, surge.series] = surge.at + BLOCK
            yield surge

    def _begin(self, passed: Values, row: int) -> Iterator[Surge]:
        """Open a surge from each series' best window that starts after its last surge."""
        for series in sorted(
            set(np.flatnonzero(passed.any(0)).tolist()) - self._surges.open.keys()
        ):
            scores = passed[:, series] * (self._hour - self._clocks[2, series] >= WINDOWS)
            for window in np.argsort(-scores)[: np.count_nonzero(scores)]:
                hours = np.arange(row + 1 - WINDOWS[window], row + 1)
                observed, expected, total = self._posts[:3, hours, series].sum(1).tolist()
                if observed >= self._tuning.posts:
                    self._posts[3, hours, series] = 1
                    times = self._hour, self._hour - len(hours), self._hour
                    surge = Surge(series, *times, observed, expected, total, scores[window])
                    yield self._surges.begin(surge)
                    break

    def _end_block(self, forecast: Forecast, sums: Sums) -> None:
        """Put this block to wait, learn the one that has waited, and make room for the next."""
        error, sampling = sums.errors()
        usable = sums.whole * (sums.variance > 0) * (self._clocks[0] > 24 + WINDOWS[:, None])
        self._waiting.append(_Block(forecast, error, sampling + self._baseline.doubt, usable))
        if len(self._waiting) > self._tuning.wait:
            block = self._waiting.popleft()
            count, _, total, unusual = self._posts[:, _REACH - BLOCK : _REACH]
            first, usual = self._hour - (self._tuning.wait + 1) * BLOCK, 1 - unusual
            touched = (_IN_WINDOW @ self._posts[3, :_REACH]).reshape(block.usable.shape)
            self._baseline.learn_spread(block.error, block.sampling, block.usable * (touched == 0))
            self._baseline.learn_level(first, block.forecast, total * usual, count * usual)
        if self._shared:
            series = max(1, int((self._hours_left(self._hour - LONGEST_SURGE) < BLOCK).sum()))
            self._limits = limits_for(self._false_alarms / self._tuning.chances / series)
        for hours in (self._posts, self._weighted):
            hours[:, :-BLOCK] = hours[:, BLOCK:]
            hours[:, -BLOCK:] = 0
