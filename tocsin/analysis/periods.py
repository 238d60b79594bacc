"""Periods as people give them, and the steps that suit them."""

from datetime import UTC, datetime, timedelta, tzinfo

from tocsin.config.section import duration_of
from tocsin.errors import ConfigError
from tocsin.storage.store import Query, Store

STEPS = tuple(
    timedelta(minutes=minutes) for minutes in (1, 5, 15, 60, 3 * 60, 6 * 60, 24 * 60, 7 * 24 * 60)
)
MOST_STEPS = 240

_INSTANT = timedelta(microseconds=1)
_A_MONDAY = datetime(2001, 1, 1)  # noqa: DTZ001 - buckets line up on the wall clock of any zone.


def span_of(store: Store) -> tuple[datetime, datetime] | None:
    """Return the half-open period that the store's posts and coverage take up; None if empty."""
    times = [time for mark in store.coverage(None, None) for time in (mark.start, mark.end)]
    if extent := store.extent():
        times += [extent[0], extent[1] + _INSTANT]
    return (min(times), max(times)) if times else None


def parse_time(text: str, store: Store) -> datetime:
    """Read an ISO time (UTC if it has no zone), or an age such as `7d`.

    An age counts back from the end of the store's data, so it means the same on a replayed file.
    """
    try:
        if (age := duration_of(text)) is not None:
            span = span_of(store)
            return (span[1] if span else datetime.now(UTC)) - age
        time = datetime.fromisoformat(text.strip())
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError) as error:
        raise ConfigError(
            f"{text!r} is not a time: write it as 2026-03-01, 2026-03-01T09:30+03:00, 12h or 7d."
        ) from error


def period_of(query: Query, store: Store) -> tuple[datetime, datetime]:
    """Return a query's period, taking any end that it leaves open from the store's data."""
    if query.since and query.until:
        return query.since, query.until
    first, last = span_of(store) or (datetime.now(UTC),) * 2
    since = query.since or min(first, query.until or first)
    return since, query.until or max(last, since)


def step_for(since: datetime, until: datetime) -> timedelta:
    """Return the finest usual step that draws a period in a readable number of points."""
    return next((step for step in STEPS if until - since <= step * MOST_STEPS), STEPS[-1])


def floor(time: datetime, step: timedelta, zone: tzinfo = UTC) -> datetime:
    """Return the start of the step that a time falls in: a whole hour, midnight or Monday there."""
    into_step = (time.astimezone(zone).replace(tzinfo=None) - _A_MONDAY) % step
    return time.astimezone(UTC) - into_step
