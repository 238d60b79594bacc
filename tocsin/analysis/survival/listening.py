"""How long each subject was followed. It is followed only while something was listening."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import timedelta

from tocsin.analysis.coverage import covered_periods
from tocsin.analysis.survival.histories import History
from tocsin.records import Coverage

_SILENCES = [timedelta(minutes=minutes) for minutes in (24 * 60, 12 * 60, 6 * 60, 180, 60, 15, 5)]
_BLINK = 0.02
"""A gap up to this share of the silence, such as a reconnection, does not end a follow-up."""


def fitting_silence(marks: Sequence[Coverage]) -> timedelta:
    """Return the longest usual silence that fits eight times into some unbroken listening."""
    for silence in _SILENCES:
        seconds = silence.total_seconds()
        if any(end - start >= 8 * seconds for start, end in Listening(marks, seconds).stretches):
            return silence
    return _SILENCES[-1]


class Listening:
    """When some listeners were listening. Times are seconds since 1970."""

    def __init__(self, marks: Sequence[Coverage], silence: float) -> None:
        self._silence = silence
        self.stretches: list[tuple[float, float]] = []
        self._blinks: list[tuple[float, float]] = []
        for period in covered_periods(marks):
            start, end = (time.timestamp() for time in period)
            if self.stretches and start - self.stretches[-1][1] <= silence * _BLINK:
                self._blinks.append((self.stretches[-1][1], start))
                start = self.stretches.pop()[0]
            self.stretches.append((start, end))

    def end_for(self, history: History) -> float | None:
        """Return when we stop hearing a subject; None if we cannot tell that we heard it begin."""
        first: float = history.times[0]
        index = bisect_right(self.stretches, first, key=lambda stretch: stretch[0]) - 1
        if index < 0:
            return None
        start, end = self.stretches[index]
        return end if self._silent_by(start) <= first and history.start <= end else None

    def dying_out(self, history: History) -> float:
        """Return when a subject's first whole silence ends, if we listen for so long."""
        last = history.start
        for time in history.times[history.opening :]:
            if time - last > self._silence and time > self._silent_by(last):
                break
            last = time
        return self._silent_by(last)

    def _silent_by(self, last: float) -> float:
        """Return when we have listened for a whole silence since a time. Gaps do not count."""
        end = last + self._silence
        for index in range(bisect_left(self._blinks, (last,)), len(self._blinks)):
            start, stop = self._blinks[index]
            if start >= end:
                break
            end += stop - start
        return end
