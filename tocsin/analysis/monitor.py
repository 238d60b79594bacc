"""The monitor: the one loop that runs narratives, alert rules, delivery and retention."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Protocol, runtime_checkable

import msgspec

from tocsin.errors import UnavailableError
from tocsin.storage.store import Store

log = logging.getLogger(__name__)

LEASE = timedelta(seconds=30)
RENEW_AFTER = timedelta(seconds=1)
ROUND_SECONDS = 1.0
OUTAGE_SECONDS = 5.0
RETENTION_EVERY = timedelta(hours=1)
LEASE_RECORD = ("lease", "monitor")


class Duty(Protocol):
    """One of the monitor's jobs. It keeps its place in the store, so any process can take over."""

    def perform(self, now: datetime) -> bool:
        """Do a few seconds' work at most, and say whether more is waiting."""


@runtime_checkable
class Summary(Protocol):
    """A duty that sums up the others' work on a timer, and so must have the last word."""

    def conclude(self, now: datetime) -> None:
        """Bring the summary up to date, however long that takes."""


class _Lease(msgspec.Struct):
    holder: str
    expires: datetime


class Monitor:
    """Performs the duties in turn, for as long as it holds the store's lease."""

    def __init__(
        self,
        store: Store,
        make_duties: Callable[[], Sequence[Duty]],
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._store = store
        self._make_duties = make_duties
        self._clock = clock
        self._name = secrets.token_hex(8)
        self._duties: Sequence[Duty] | None = None

    @property
    def leading(self) -> bool:
        """Whether this monitor held the lease when it last looked."""
        return self._duties is not None

    def round(self) -> bool:
        """Give each duty a turn if this monitor leads, and say whether more work is waiting.

        A part that one duty needs being down does not cost the others their turn.
        """
        waiting, outage = False, None
        for duty in self._current_duties():
            try:
                waiting |= self._lead() and duty.perform(self._clock())
            except UnavailableError as error:
                outage = error
        if outage:
            raise outage
        return waiting

    def catch_up(self) -> None:
        """Finish each duty in order, as after a replay, unless a running monitor will do so."""
        try:
            self._outwait_dead_holder()
            duties = self._current_duties()
            for duty in duties:
                while self._lead() and duty.perform(self._clock()):
                    pass
            for duty in duties:
                if isinstance(duty, Summary) and self._lead():
                    duty.conclude(self._clock())
        finally:
            self._step_down()

    def run(self, stop: threading.Event) -> None:
        """Work until told to stop, waiting out any time that a part is unavailable."""
        try:
            while not stop.is_set():
                try:
                    stop.wait(0 if self.round() else ROUND_SECONDS)
                except UnavailableError as error:
                    log.warning("%s The monitor will try again.", error)
                    self._duties = None
                    stop.wait(OUTAGE_SECONDS)
        finally:
            self._step_down()

    def _current_duties(self) -> Sequence[Duty]:
        """Duties start afresh with each new lease, since another monitor may have worked since."""
        if self._lead() and self._duties is None:
            self._duties = self._make_duties()
        return self._duties or ()

    def _outwait_dead_holder(self) -> None:
        """Wait until the lease is ours, or changes, which shows that its holder is alive."""
        first = self._store.state(*LEASE_RECORD)
        for looks in count():
            if self._lead() or self._store.state(*LEASE_RECORD) != first:
                return
            if looks == 20:
                log.info("Waiting up to %d s for another monitor to answer.", LEASE.seconds)
            time.sleep(0.1)

    def _lead(self) -> bool:
        """Take or renew the lease."""
        now, state = self._clock(), self._store.state(*LEASE_RECORD)
        lease = msgspec.json.decode(state.value, type=_Lease) if state else _Lease("", now)
        ours = lease.holder == self._name
        if ours and lease.expires - now > LEASE - RENEW_AFTER:
            return True
        renewed = msgspec.json.encode(_Lease(self._name, now + LEASE))
        held = (ours or lease.expires <= now) and self._store.swap_state(
            *LEASE_RECORD, renewed, state.version if state else None
        )
        if not (held and ours):
            self._duties = None
        return held

    def _step_down(self) -> None:
        with suppress(UnavailableError):  # Then the lease runs out by itself.
            state = self._store.state(*LEASE_RECORD)
            if state and msgspec.json.decode(state.value, type=_Lease).holder == self._name:
                self._store.swap_state(*LEASE_RECORD, None, state.version)
        self._duties = None


class Retention:
    """The duty that drops spent tombstones and, where a period is set, old text."""

    def __init__(self, store: Store, period: timedelta | None) -> None:
        self._store = store
        self._period = period
        self._due: datetime | None = None

    def perform(self, now: datetime) -> bool:
        """Expire what is due, once an hour."""
        if self._due and now < self._due:
            return False
        waiting = self._store.expire(now, now - self._period if self._period else None)
        self._due = None if waiting else now + RETENTION_EVERY
        return waiting
