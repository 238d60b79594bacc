"""Running the rules over a store's closed hours. Live, in a replay or in a backtest, it is this."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import groupby

from msgspec.structs import replace

from tocsin.analysis.alerts.episodes import Episode, Signal
from tocsin.analysis.alerts.grouping import Change, Grouper
from tocsin.analysis.alerts.rules import Rule
from tocsin.analysis.alerts.series import HOUR, Series, Table
from tocsin.analysis.alerts.status import Readiness
from tocsin.analysis.alerts.surges import Surge
from tocsin.analysis.coverage import covered_periods
from tocsin.analysis.periods import floor
from tocsin.records import Coverage
from tocsin.storage.store import Store

PATIENCE = timedelta(minutes=30)
"""A live source this far behind the others no longer holds an hour open."""
STRIDE = timedelta(days=14)
LONGEST_GAP = timedelta(days=28)
"""After so long with no coverage at all, what was usual before says nothing."""


def closed_until(marks: Sequence[Coverage], grace: timedelta, now: datetime) -> datetime | None:
    """Return the end of the last hour that coverage has passed everywhere, by the grace period."""
    if not marks:
        return None
    ends = sorted(marks, key=lambda mark: mark.end)
    live = {mark.source: mark.end for mark in ends if mark.live}.values()
    # A file with a date in the future must not close the hours that live sources have yet to hear.
    newest = min(ends[-1].end, max(now, *live)) if live else ends[-1].end
    return floor(min([newest, *(end for end in live if newest - end < PATIENCE)]) - grace, HOUR)


class Judge:
    """Goes through history from its first covered hour. The episodes depend on the store alone."""

    def __init__(
        self, store: Store, rules: Sequence[Rule], unreliable: Mapping[str, Collection[str]]
    ) -> None:
        self._store, self._unreliable = store, unreliable
        self._rules = [rule for rule in rules if rule.settings.kind != "silence"]
        self._grouper = Grouper(store)
        self._start_afresh()
        self._origin: datetime | None = None
        self.judged_until: datetime | None = None

    @property
    def episodes(self) -> list[Episode]:
        """Every episode so far, oldest first."""
        return list(self._grouper.episodes.values())

    @property
    def readiness(self) -> tuple[Readiness, ...]:
        """How near each rule is to having the history that it needs."""
        return tuple(
            Readiness(
                rule=rule.name,
                series=len(left := detector.hours_left.tolist()),
                ready=left.count(0),
                hours_left=int(min(left, default=rule.tuning.warm_up)),
            )
            for rule, _, detector in self._watches
        )

    def advance(self, until: datetime, marks: Sequence[Coverage]) -> bool:
        """Judge a stride of the hours before `until`, and say whether any are left."""
        start, end = self._era(marks)
        since = self.judged_until or start
        if start != self._origin:
            self._start_afresh()
            self._origin = since = self.judged_until = start
        if since < until:
            self.judged_until = min(since + STRIDE, until, end)
            touching = [one for one in marks if one.end > since and one.start < self.judged_until]
            self._judge(start, since, self.judged_until, touching)
        return (self.judged_until or until) < until

    def _era(self, marks: Sequence[Coverage]) -> tuple[datetime, datetime]:
        """Return the run of coverage that is to be judged next, with the gap that ends it."""
        eras: list[tuple[datetime, datetime]] = []
        for start, end in covered_periods(marks):
            start = eras.pop()[0] if eras and start < eras[-1][1] else floor(start, HOUR)
            eras.append((start, floor(end, HOUR) + LONGEST_GAP))
        return next(
            (era for era in eras if not self.judged_until or self.judged_until < era[1]), eras[-1]
        )

    def _start_afresh(self) -> None:
        self._watches = [
            (rule, Table(self._store, rule, self._unreliable), rule.detector())
            for rule in self._rules
        ]

    def _judge(
        self, origin: datetime, since: datetime, until: datetime, marks: Sequence[Coverage]
    ) -> None:
        changes = [
            (surge, rule, table.series[surge.series])
            for rule, table, detector in self._watches
            for surge in detector.feed(*table.read(since, until, marks))
        ]
        for hour, some in groupby(sorted(changes, key=_precedence), lambda change: change[0].at):
            self._grouper.note(origin + hour * HOUR, [_change(origin, *one) for one in some])


def signal_of(surge: Surge, origin: datetime, name: str) -> Signal:
    """Return a surge with its hours as times."""
    return Signal(
        series=name,
        since=origin + surge.since * HOUR,
        until=origin + surge.until * HOUR,
        observed=round(surge.observed),
        expected=round(surge.expected, 2),
        total=round(surge.total),
    )


def _change(origin: datetime, surge: Surge, rule: Rule, series: Series) -> Change:
    signal = replace(
        signal_of(surge, origin, series.name),
        technique=series.technique,
        among=series.among,
        total=0 if rule.settings.kind == "volume" else round(surge.total),
    )
    return Change((rule.name, origin, surge.series), rule, signal, surge.closed)


def _precedence(change: tuple[Surge, Rule, Series]) -> tuple[int, bool, bool, float, str]:
    """Order an hour's changes so that the share that is surest of all leads its episode."""
    surge, rule, series = change
    volume = rule.settings.kind == "volume"
    return surge.at, surge.closed, volume, -round(surge.strength, 6), series.name
