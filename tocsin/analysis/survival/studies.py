"""Survival studies over a store."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import msgspec
import numpy as np
from cachetools import TLRUCache
from numpy.typing import NDArray

from tocsin.analysis.coverage import marks_for
from tocsin.analysis.survival.design import Design, Event, Subjects
from tocsin.analysis.survival.estimates import (
    FEWEST_EVENTS,
    Comparison,
    Curve,
    Sample,
    compare,
    curve_of,
    round_hours,
)
from tocsin.analysis.survival.histories import History, expired_until, histories_of
from tocsin.analysis.survival.listening import Listening, fitting_silence
from tocsin.records import Coverage
from tocsin.storage.store import Query, Store
from tocsin.taxonomy import title_of

_REUSE = 30
"""A pass over the posts is reused for this many times as long as it took."""


@dataclass(frozen=True)
class Survival:
    """A study's result."""

    design: Design
    """With the cut and the silence that were used."""
    curves: list[Curve]
    """High then low, or one for all. A group with no subjects has none."""
    comparison: Comparison | None
    """None with no split, or with too few events."""
    left_out: int
    """Subjects that may have been running before we listened, or that have no score."""

    @property
    def question(self) -> str:
        """What was measured, as a title."""
        design = self.design
        event = (
            f"take off (reach {design.authors:,} authors)"
            if design.event is Event.TAKE_OFF
            else f"die out (stay silent for {self._silence})"
        )
        split = f", by score for {title_of(design.split)}" if design.split else ""
        return f"Time for {design.subjects} to {event}{split}"

    @property
    def finding(self) -> str:
        """What the figures allow one to say, in plain sentences."""
        subjects = self.design.subjects
        left_out = (
            f" {self.left_out:,} left out: not heard to begin after {self._silence} of listening"
            f"{', or not analysed' if self.design.split else ''}."
            if self.left_out
            else ""
        )
        if not self.curves:
            return f"There are no {subjects} to follow.{left_out}"
        return self._verdict() + left_out

    @property
    def _silence(self) -> str:
        minutes = self.design.silence.total_seconds() / 60 if self.design.silence else 0
        return f"{minutes / 60:g} h" if minutes >= 60 else f"{minutes:g} min"

    def _verdict(self) -> str:
        design, test = self.design, self.comparison
        events = {curve.group: curve.events for curve in self.curves}
        if not design.split:
            few = " That is too few events to rely on." if events["all"] < FEWEST_EVENTS else ""
            followed = f"{self.curves[0].subjects:,} {design.subjects}"
            return f"The event came for {events['all']:,} of {followed}.{few}"
        groups = f"High is a score above {design.cut:.2g} at the start."
        if test is None:
            return (
                f"Too few events to compare: {events.get('high', 0):,} in the high group and "
                f"{events.get('low', 0):,} in the low, where each needs {FEWEST_EVENTS}. {groups}"
            )
        figures = "log-rank p < 0.001" if test.p < 0.001 else f"log-rank p = {test.p:.3f}"
        verdict = "The groups differ"
        if test.hazard_ratio and test.interval:
            lower, upper = test.interval
            ratio = f"hazard ratio {test.hazard_ratio:.2f}, 95% interval {lower:.2f} to {upper:.2f}"
            figures = f"{ratio}; {figures}"
            when = "sooner" if test.hazard_ratio > 1 else "later"
            verdict = f"The event comes {when} in the high group"
        return f"{verdict if test.p < 0.05 else 'No clear difference'} ({figures}). {groups}"


class _Pass(NamedTuple):
    """The subjects, and the coverage as it stood before they were read."""

    marks: list[Coverage]
    histories: list[History]
    seconds: float


class Studies:
    """Runs studies. Keep one, since it reuses its pass over a large store. It is thread-safe."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._passes: TLRUCache[tuple[Subjects, bytes], _Pass] = TLRUCache(
            4, lambda _, one, now: now + one.seconds * _REUSE if one.seconds > 0.2 else now
        )

    def run(self, query: Query, design: Design) -> Survival:
        """Study the subjects that start in a query's period, by the posts that match the rest."""
        marks, histories, _ = self._pass(query.between(None, None), design.subjects)
        silence = design.silence or fitting_silence(marks)
        since = query.since.timestamp() if query.since else -np.inf
        until = query.until.timestamp() if query.until else np.inf
        begun = [history for history in histories if since <= history.start < until]
        rows = list(_followed(begun, design, marks, silence.total_seconds(), until))
        hours, happened, scores = np.array(rows, np.float64).reshape(-1, 3).T

        cut, groups = None, {"all": np.full(len(rows), True)}
        if design.split:
            cut = _middle(scores) if design.cut is None else design.cut
            groups = {"high": scores > cut, "low": scores <= cut}
        samples = {name: Sample(hours[one], happened[one] > 0) for name, one in groups.items()}
        ticks = round_hours(hours.max(initial=0))
        return Survival(
            design=replace(design, silence=silence, cut=cut),
            curves=[curve_of(name, one, ticks) for name, one in samples.items() if len(one.hours)],
            comparison=compare(samples["high"], samples["low"]) if design.split else None,
            left_out=len(begun) - len(rows),
        )

    def _pass(self, query: Query, subjects: Subjects) -> _Pass:
        key = (subjects, msgspec.json.encode(query))
        with self._lock:
            if (found := self._passes.get(key)) is None:
                began = time.monotonic()
                marks = marks_for(self._store, query)
                histories = histories_of(self._store, query, subjects)
                if subjects is Subjects.HASHTAGS and (expired := expired_until(self._store)):
                    marks = [
                        msgspec.structs.replace(mark, start=max(mark.start, expired))
                        for mark in marks
                        if mark.end > expired
                    ]
                found = self._passes[key] = _Pass(marks, histories, time.monotonic() - began)
            return found


def _followed(
    histories: list[History], design: Design, marks: list[Coverage], silence: float, until: float
) -> Iterator[tuple[float, bool, float]]:
    """Yield the hours, outcome and score of each subject that can be followed from its start."""

    @cache
    def listening_for(platform: str, terms: tuple[str, ...]) -> Listening:
        ours = [mark for mark in marks if mark.platform == platform]
        heard = [mark for mark in ours if not mark.terms or not set(terms).isdisjoint(mark.terms)]
        return Listening(heard, silence)

    for history in histories:
        listening = listening_for(*history.heard_by)
        end = listening.end_for(history)
        if end is None or (design.split and not history.scores):
            continue
        end = min(end, until)
        event = (
            history.take_off(design.authors)
            if design.event is Event.TAKE_OFF
            else listening.dying_out(history)
        )
        seconds = max(min(event, end) - history.start, 0)
        yield seconds / 3600, event <= end, history.score(design.split) if design.split else 0


def _middle(scores: NDArray[np.float64]) -> float:
    """Return the median or, where most scores are the top one, the next score down."""
    lower = scores[scores < scores.max(initial=0)]
    return float(min(np.median(scores), lower.max())) if len(lower) else 0.5
