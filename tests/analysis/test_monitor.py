from datetime import timedelta
from itertools import count

import pytest

from tests.making import START, post, write
from tocsin.analysis.monitor import LEASE, LEASE_RECORD, Monitor, Retention
from tocsin.errors import UnavailableError
from tocsin.storage.store import EXPIRED_AT_ONCE, Query


class Clock:
    now = START

    def __call__(self):
        return self.now


class Noting:
    def __init__(self, log, name, backlog=0):
        self.log, self.name, self.backlog = log, name, backlog
        log.append(f"{name} starts")

    def perform(self, now):
        self.log.append(self.name)
        self.backlog -= 1
        return self.backlog > 0


def monitors(store, clock, log, *names, backlog=0):
    return [Monitor(store, lambda n=name: [Noting(log, n, backlog)], clock) for name in names]


def test_one_monitor_works_at_a_time_and_another_takes_over_afresh(store):
    clock, log = Clock(), []
    first, second = monitors(store, clock, log, "first", "second")
    for wait, turns in [
        (0, [first, second]),
        (0.9, [first]),
        (0.9, [second]),
        (1, [second, first]),
    ]:
        clock.now += LEASE * wait
        for monitor in turns:
            monitor.round()
    clock.now += LEASE
    first.round()
    assert log == [
        "first starts",
        "first",
        "first",
        "second starts",
        "second",
        "first starts",
        "first",
    ]


def test_catching_up_clears_the_backlog_and_frees_the_lease(store):
    log = []
    for monitor in monitors(store, Clock(), log, "a", "b", backlog=2):
        monitor.catch_up()
    assert log == ["a starts", "a", "a", "b starts", "b", "b"]


def test_catching_up_outwaits_a_monitor_that_was_killed(store):
    log, times = [], (START + LEASE * step / 4 for step in count())
    killed, successor = monitors(store, lambda: next(times), log, "killed", "successor")
    killed.round()
    successor.catch_up()
    assert log == ["killed starts", "killed", "successor starts", "successor"]


def test_ctrl_c_while_catching_up_frees_the_lease(store):
    class Interrupted:
        def perform(self, now):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Monitor(store, lambda: [Interrupted()]).catch_up()
    assert store.state(*LEASE_RECORD) is None


def test_an_outage_in_one_duty_does_not_cost_the_others_their_turn(store):
    class Failing:
        def perform(self, now):
            raise UnavailableError("Down.")

    log = []
    with pytest.raises(UnavailableError):
        Monitor(store, lambda: [Failing(), Noting(log, "alerts")]).round()
    assert log == ["alerts starts", "alerts"]


def test_nothing_expires_unless_a_period_is_set(store):
    write(store, post())
    later = START + timedelta(days=400)
    Retention(store, None).perform(later)
    assert not store.get(["test:1"])["test:1"].erased
    Retention(store, timedelta(days=365)).perform(later)
    assert store.get(["test:1"])["test:1"].erased


def test_retention_works_off_a_backlog_in_turns(store):
    write(store, *map(post, range(EXPIRED_AT_ONCE + 1)))
    retention, later = Retention(store, timedelta(days=1)), START + timedelta(days=2)
    assert [retention.perform(later) for _ in range(3)] == [True, False, False]
    assert all(entry.erased for entry in store.scan(Query()))
