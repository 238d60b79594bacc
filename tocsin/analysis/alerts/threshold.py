"""The fixed threshold, which needs no history."""

from collections.abc import Iterator
from math import inf

import numpy as np

from tocsin.analysis.alerts.surges import CLOSING_EVIDENCE, Surge, Surges
from tocsin.analysis.trends import Values


class Threshold:
    """Finds the hours with at least `posts` posts that are at least `share` of their total."""

    def __init__(self, posts: int, share: float) -> None:
        self._posts, self._share = posts, share
        self._surges = Surges(quiet=6, longest=inf)
        self._hour = 0
        self.hours_left: Values = np.zeros(0)

    def feed(self, total: Values, count: Values) -> Iterator[Surge]:
        """Take the next hours, as `Detector.feed` does."""
        self.hours_left = np.zeros(total.shape[1])
        limit = np.maximum(self._posts, np.round(self._share * total, 6))
        evidence = np.where(count >= limit, 1, -1) * (CLOSING_EVIDENCE + 1)
        for hour in np.stack([count, limit, total, evidence], 1):
            self._hour += 1
            yield from self._surges.follow(self._hour, hour)
            for series in np.flatnonzero(hour[3] > 0).tolist():
                if series not in self._surges.open:
                    observed, least, posts, _ = hour[:, series].tolist()
                    times = self._hour, self._hour - 1, self._hour
                    surge = Surge(series, *times, observed, least, posts, observed / least)
                    yield self._surges.begin(surge)
