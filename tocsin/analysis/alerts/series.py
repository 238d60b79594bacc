"""The hourly series that a rule watches, read from the store."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from tocsin.analysis.alerts.detector import VOLUME_TOTAL
from tocsin.analysis.alerts.episodes import slice_of
from tocsin.analysis.alerts.rules import Rule
from tocsin.analysis.coverage import covered_periods, covered_shares
from tocsin.analysis.trends import Values
from tocsin.records import Coverage
from tocsin.storage.entries import Field
from tocsin.storage.store import Query, Store

HOUR = timedelta(hours=1)
LEAST_COVERED = 0.5
"""An hour with less coverage than this is missing."""

Listeners = tuple[tuple[str, tuple[str, ...]], ...]
"""The sources that were listening, each with what it listened for."""


class Series(NamedTuple):
    """What is counted."""

    among: Query
    technique: str | None

    @property
    def name(self) -> str:
        """The technique and the slice, as in `doubt platform=bluesky lang=en`."""
        parts = (f"{name}={'|'.join(values)}" for name, values in sorted(slice_of(self.among)))
        return " ".join([self.technique or "posts", *parts])


class Table:
    """One rule's series, in the order that they were first seen.

    Posts gathered by other listeners, or scored by another model, are not comparable. They make a
    series of their own, with its own baseline, so that no such change can look like a surge.
    """

    def __init__(self, store: Store, rule: Rule, unreliable: Mapping[str, Collection[str]]) -> None:
        self._store, self._rule, self._unreliable = store, rule, unreliable
        self.series: list[Series] = []
        self._columns: dict[tuple[str, Listeners, tuple[str, ...]], dict[str | None, int]] = {}
        """For a slice, its listeners, and its language and model: each technique's column."""

    def read(
        self, since: datetime, until: datetime, marks: Sequence[Coverage]
    ) -> tuple[Values, Values]:
        """Return totals and counts, [hour, series]. A total is NaN where nobody listened."""
        found = [
            column
            for among in self._rule.slices(marks)
            for column in self._read_slice(among.between(since, until), marks)
        ]
        total = np.full(((until - since) // HOUR, len(self.series)), np.nan)
        count = np.zeros_like(total)
        for column, totals, counts in found:
            total[:, column], count[:, column] = totals, counts
        return total, count

    def _read_slice(
        self, among: Query, marks: Sequence[Coverage]
    ) -> Iterator[tuple[int, Values, Values]]:
        kind, edges = self._rule.settings.kind, among.bucket_starts(HOUR)
        zeros, name = np.zeros(len(edges)), Series(among, None).name
        always: dict[Listeners, Values] = {(): zeros + 1}
        heard = always if kind == "threshold" else _heard(among, marks, edges)
        if not heard:
            return
        by = [Field.LANG, Field.MODEL] if kind == "share" else []
        totals = self._counts(among, by)
        counts = self._counts(among, [*by, Field.TECHNIQUE]) if by or self._rule.techniques else {}
        for listeners, covered in heard.items():
            for group, posts in totals.items():
                if (name, listeners, group) not in self._columns and (not by or posts @ covered):
                    self._columns[name, listeners, group] = self._add(among, group)
        for (other, listeners, group), columns in self._columns.items():
            if other == name and listeners in heard:
                posts, covered = totals.get(group, zeros), heard[listeners]
                total = covered * VOLUME_TOTAL if kind == "volume" else posts
                total = np.where(covered > 0, total, np.nan)
                for technique, column in columns.items():
                    count = counts.get((*group, technique), zeros) if technique else posts
                    yield column, total, count

    def _counts(self, among: Query, by: Sequence[Field]) -> dict[tuple[str, ...], Values]:
        counts = self._store.count(among, by=by, step=HOUR)
        return dict(zip(counts.groups, counts.values.astype(float), strict=True))

    def _add(self, among: Query, group: tuple[str, ...]) -> dict[str | None, int]:
        among = among.between(None, None).where(Field.LANG, *group[:1])
        techniques: Sequence[str | None] = self._rule.techniques or [None]
        if group:
            techniques = self._rule.techniques_in(group[0], self._unreliable)
        first = len(self.series)
        self.series += [Series(among, technique) for technique in techniques]
        return {technique: column for column, technique in enumerate(techniques, first)}


def _heard(
    among: Query, marks: Sequence[Coverage], starts: Sequence[datetime]
) -> dict[Listeners, Values]:
    """Return, for each set of listeners, the share of each hour that just that set covered."""
    edges, terms = [*starts, starts[-1] + HOUR], among.having.get(Field.TERM)
    by_listener = defaultdict(list)
    for mark in marks:
        wanted = tuple(term for term in terms if term in mark.terms) if terms else mark.terms
        if (wanted or not terms) and mark.platform in among.having[Field.PLATFORM]:
            by_listener[mark.source, wanted].append(mark)
    names = sorted(by_listener)
    shares = [covered_shares(covered_periods(by_listener[name]), edges) for name in names]
    heard: dict[Listeners, Values] = defaultdict(lambda: np.zeros(len(starts)))
    for hour, covered in enumerate(np.round(shares, 9).T.tolist()):
        listening = {name: share for name, share in zip(names, covered, strict=True) if share}
        if listening and min(listening.values()) >= LEAST_COVERED:
            heard[tuple(listening)][hour] = min(listening.values())
    return dict(heard)
