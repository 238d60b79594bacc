"""Times as files write them."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo

from dateutil import parser

from tocsin.errors import InputError
from tocsin.ingest.files.opening import UnreadableError
from tocsin.words import fold

ORDERS = {"dmy": "day", "mdy": "month", "ymd": "year"}
EARLIEST = datetime(1990, 1, 1, tzinfo=UTC)
FURTHEST_AHEAD = timedelta(days=366)

# Left out, since each names several zones: CST, IST, BST, AST.
_ZONE_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2}
_ZONE_HOURS |= {"EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "EDT": -4}
_ZONE_HOURS |= {"EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_TWITTER = re.compile(rf"\w{{3}} ({'|'.join(_MONTHS)}) (\d\d) ([\d:]{{8}}) ([+-]\d{{4}}) (\d{{4}})")
_NUMBER = re.compile(r"(\d{5,19})(?:[.,](\d+))?")
_NUMERIC = re.compile(r"(?<![\d:./-])(\d\d?) ?([./-]) ?(\d\d?) ?\2 ?(\d{4}|\d\d)(?![\d:])\.?")
_PLAIN_DAY = re.compile(r"\d{4} ?[./-] ?\d\d? ?[./-] ?\d|[A-Za-z]{3}.*\d{4}|\d{4}.*[A-Za-z]{3}")
_SHORT_YEAR = re.compile(r"\d\d?[ -][A-Za-z]{3,9}[ -]\d\d\b")
_DECORATION = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)|\([^()]*\)$|[\u200e\u200f·]")
_SPREADSHEET_ZERO = datetime(1899, 12, 30)  # noqa: DTZ001 - a spreadsheet's times have no zone.


class Times:
    """Reads one file's times. `every` gives all of them, should one alone be ambiguous."""

    def __init__(
        self,
        date_format: str | None = None,
        zone: tzinfo | None = None,
        every: Callable[[], Iterable[str]] = tuple,
    ) -> None:
        self._pattern = None if date_format in ORDERS else date_format
        self.order = date_format if date_format in ORDERS else None
        self._zone = zone
        self._every = every
        self._latest = datetime.now(UTC) + FURTHEST_AHEAD
        self.taken_as_utc = 0
        """How many had no zone, with none given."""

    def read(self, text: str) -> datetime:
        """Return a time in UTC."""
        if not (text := text.strip()):
            raise InputError("it has no time")
        try:
            time = self._parse(text)
            if time.tzinfo is None:
                self.taken_as_utc += self._zone is None
                time = time.replace(tzinfo=self._zone or UTC)
            return self.plausible(time.astimezone(UTC))
        except (ValueError, ArithmeticError, OSError, re.error) as error:
            raise InputError(
                f"{text[:40]!r} cannot be read as a time: check --time-column and --date-format"
            ) from error

    def plausible(self, time: datetime) -> datetime:
        """Return a time, unless no post could have it."""
        if not EARLIEST <= time <= self._latest:
            raise InputError(f"its date, {time.date()}, is before 1990 or over a year ahead")
        return time

    def _parse(self, text: str) -> datetime:
        if len(text) > 100:
            raise ValueError(text)
        if self._pattern:
            return datetime.strptime(text, self._pattern)  # noqa: DTZ007 - `read` adds the zone.
        if number := _NUMBER.fullmatch(text):
            return _from_number(number[1], number[2] or "0")
        if tweet := _TWITTER.fullmatch(text):
            month, day, clock, offset, year = tweet.groups()
            text = f"{year}-{_MONTHS.index(month) + 1:02}-{day}T{clock}{offset}"
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            return self._from_words(text)

    def _from_words(self, text: str) -> datetime:
        text = _DECORATION.sub("", text if text.isascii() else fold(text).upper()).strip()
        if numeric := _NUMERIC.search(text):
            text = f"{self._day(numeric)} {text[: numeric.start()]} {text[numeric.end() :]}".strip()
            with suppress(ValueError):
                return datetime.fromisoformat(" ".join(text.split()))
        elif not (_PLAIN_DAY.search(text) or _SHORT_YEAR.match(text)):
            raise ValueError(text)
        # The parser fills what is missing from its default, which only a second default shows.
        time = parser.parse(text, default=datetime.min, tzinfos=self._zone_named)  # noqa: DTZ901
        if 1 in (time.day, time.month):
            other = parser.parse(text, default=datetime(4, 3, 2), ignoretz=True)  # noqa: DTZ001
            if other.date() != time.date():
                raise ValueError(text)
        return time

    def _zone_named(self, name: str | None, seconds: int | None) -> tzinfo | None:
        if seconds is not None:
            return timezone(timedelta(seconds=seconds))
        if name in _ZONE_HOURS:
            return timezone(timedelta(hours=_ZONE_HOURS[name]))
        if name and not self._zone:
            raise InputError(f"{name} could be one of several zones: name it with --timezone")
        return self._zone

    def _day(self, numeric: re.Match[str]) -> date:
        days = self._readings(numeric)
        if not self.order and len(set(days.values())) > 1:
            self.order = self._order_of_all(numeric)
        if not days or (self.order and self.order not in days):
            raise ValueError(numeric[0])
        return days[self.order] if self.order else next(iter(days.values()))

    def _order_of_all(self, example: re.Match[str]) -> str:
        """Return the one order that fits every date in the file."""
        possible = self._readings(example)
        orders = set(possible)
        for text in self._every():
            if numeric := _NUMERIC.search(fold(text[:100])):
                orders.intersection_update(self._readings(numeric) or orders)
        if len(orders) != 1:
            raise UnreadableError(
                f"the date {example[0]!r} could be "
                + " or ".join(f"{ORDERS[order]} first" for order in possible)
                + ": pass "
                + " or ".join(f"--date-format {order}" for order in possible)
            )
        return orders.pop()

    def _readings(self, numeric: re.Match[str]) -> dict[str, date]:
        """Return the day that each order makes of a date such as 03/04/26, where it makes one."""
        days = {}
        parts = numeric[1], numeric[3], numeric[4]
        for order in ORDERS:
            year, month, day = (parts[order.index(letter)] for letter in "ymd")
            with suppress(ValueError):
                read = date(int(year) + 2000 * (len(year) == 2), int(month), int(day))
                if len(year) == 4 or (len(year) == 2 and read <= self._latest.date()):
                    days[order] = read
        return days


def is_time(text: str) -> bool:
    """Say whether a cell is surely a date. A bare number could be anything."""
    try:
        return not _NUMBER.fullmatch(text.strip()) and bool(Times(zone=UTC).read(text))
    except InputError as error:
        return isinstance(error, UnreadableError)  # It is a date, in one order or another.


def _from_number(whole: str, fraction: str) -> datetime:
    """Tell the kinds apart by length: each is a plausible time at one length only."""
    if len(whole) == 5:
        return _SPREADSHEET_ZERO + timedelta(seconds=round(float(f"{whole}.{fraction}") * 86400))
    if len(whole) in (8, 14):
        return datetime.fromisoformat(f"{whole[:8]}T{whole[8:] or '00'}")
    if len(whole) not in (10, 13, 16, 19):
        raise ValueError(whole)
    micros = int(f"{whole[10:]}{fraction}000000"[:6])
    return datetime.fromtimestamp(int(whole[:10]), UTC).replace(microsecond=micros)
