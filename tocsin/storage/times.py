"""Times as whole microseconds since 1970, the form in which the stores compare them."""

from datetime import UTC, datetime, timedelta

MICROSECOND = timedelta(microseconds=1)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def micros(time: datetime) -> int:
    """Return a time as microseconds since 1970."""
    return (time - _EPOCH) // MICROSECOND


def time_at(microseconds: int) -> datetime:
    """Undo `micros`."""
    return _EPOCH + microseconds * MICROSECOND
