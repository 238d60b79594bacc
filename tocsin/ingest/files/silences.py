"""When a file's collector was listening, judged from the times of its posts alone."""

from datetime import UTC, datetime
from itertools import pairwise

Period = tuple[datetime, datetime]

_MOST_BINS = 50_000
_NEIGHBOURS = 100
_IMPLAUSIBLE = 15
"""A silence counts as a gap at this many times the length that nine in ten near it stay under.

For posts that come at random that is 35 times the mean wait, which chance does not bring about.
"""


class Rhythm:
    """The minutes in which there were posts, in any order; longer spans once there are many."""

    def __init__(self) -> None:
        self._width = 60.0
        self._bins: dict[int, list[float]] = {}
        """The first and last time in each."""

    def add(self, time: datetime) -> None:
        """Note a post."""
        self._note(time.timestamp())
        while len(self._bins) > _MOST_BINS:
            self._width *= 2
            finer, self._bins = self._bins, {}
            for ends in finer.values():
                for second in ends:
                    self._note(second)

    def periods(self, *, gaps: bool = True) -> list[Period]:
        """Return the time from the first post to the last, less the implausible silences."""
        bins = sorted(self._bins)
        if not bins:
            return []
        waits = [after - before for before, after in pairwise(bins)]
        breaks = [index for index in range(len(waits)) if gaps and _is_gap(waits, index)]
        starts = [self._bins[bins[index + 1]][0] for index in (-1, *breaks)]
        ends = [self._bins[bins[index]][1] for index in (*breaks, -1)]
        return [
            (datetime.fromtimestamp(start, UTC), datetime.fromtimestamp(end, UTC))
            for start, end in zip(starts, ends, strict=True)
        ]

    def _note(self, second: float) -> None:
        ends = self._bins.setdefault(int(second // self._width), [second, second])
        if second < ends[0]:
            ends[0] = second
        elif second > ends[1]:
            ends[1] = second


def _is_gap(waits: list[int], index: int) -> bool:
    if waits[index] <= _IMPLAUSIBLE:
        return False
    near = sorted(waits[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS + 1])
    return waits[index] > _IMPLAUSIBLE * near[(len(near) - 1) * 9 // 10]
