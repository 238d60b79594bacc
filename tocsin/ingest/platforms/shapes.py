"""What the platforms' readers share: checking a record's shape, and doubting its time."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, TypeVar

import msgspec

from tocsin.errors import InputError

SKEW = timedelta(minutes=5)
"""How far a post's own time may lie from when it was witnessed."""

Name = Annotated[str, msgspec.Meta(min_length=1)]
Time = Annotated[datetime, msgspec.Meta(tz=True)]

Shape = TypeVar("Shape")


def shaped(record: object, shape: type[Shape], what: str) -> Shape:
    """Return parsed JSON as a typed record, or say how it differs."""
    try:
        return msgspec.convert(record, shape, strict=False)  # Other tools respell numbers.
    except msgspec.ValidationError as error:
        raise InputError(f"it is not {what} ({error})") from error


def in_utc(time: datetime) -> datetime:
    """Return an aware time in UTC."""
    try:
        return time.astimezone(UTC)
    except OverflowError as error:
        raise InputError(f"the time {time.isoformat()} is out of range") from error


def believed(claimed: datetime, witnessed: datetime) -> datetime:
    """Return the time that a post claims, unless that is far from when it was witnessed."""
    return in_utc(claimed) if abs(claimed - witnessed) <= SKEW else witnessed
