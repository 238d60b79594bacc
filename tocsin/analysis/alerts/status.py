"""Whether an alert could be raised now: how far the rules have got, and which sources are heard."""

from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec import Struct

from tocsin.config.alerts import SILENT_AFTER
from tocsin.storage.store import Store

_PLACE = "alerts", "status"


class Readiness(Struct, frozen=True, kw_only=True):
    """How much of what a rule watches has the history that it needs."""

    rule: str
    series: int = 0
    ready: int = 0
    hours_left: int = 0
    """The hours of coverage until the first series is ready; 0 if one is."""

    @property
    def notice(self) -> str | None:
        """What to tell the user, if the rule cannot raise an alert yet."""
        if not self.hours_left:
            return None
        hours = f"{self.hours_left} more hour{'s' * (self.hours_left != 1)}"
        state = "is learning what is usual" if self.series else "has had nothing to watch yet"
        return f"The rule '{self.rule}' {state}: it needs {hours} of posts."


class Status(Struct, frozen=True, kw_only=True):
    """Where the rules stood when the monitor last ran them."""

    judged_until: datetime | None = None
    rules: tuple[Readiness, ...] = ()

    @property
    def notices(self) -> list[str]:
        """A sentence for each rule that cannot raise an alert yet."""
        return [rule.notice for rule in self.rules if rule.notice]


class SourceHealth(NamedTuple):
    """When a live source was last known to be listening."""

    source: str
    platform: str
    heard_at: datetime
    silent: bool


def read_status(store: Store) -> Status:
    """Return where the rules stand."""
    state = store.state(*_PLACE)
    return msgspec.json.decode(state.value, type=Status) if state else Status()


def save_status(store: Store, status: Status) -> None:
    """Record where the rules stand. Only the monitor does."""
    kind, key = _PLACE
    store.put_states(kind, {key: msgspec.json.encode(status)})


def source_health(store: Store, now: datetime) -> list[SourceHealth]:
    """Return each live source that the store has heard from, by name. Files are not listed."""
    marks = sorted(store.coverage(None, None), key=lambda mark: (mark.source, mark.end))
    latest = {mark.source: mark for mark in marks if mark.live}
    return [
        SourceHealth(mark.source, mark.platform, mark.end, now - mark.end > SILENT_AFTER)
        for mark in latest.values()
    ]
