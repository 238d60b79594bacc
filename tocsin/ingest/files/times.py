"""Times as files write them."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import cached_property

from tocsin.errors import InputError
from tocsin.ingest.files.opening import UnreadableError
from tocsin.ingest.files.translating import in_english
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
_YEAR_FIRST = re.compile(r"(\d{4}) ?([./-]) ?(\d\d?) ?\2 ?(\d\d?)(?!\d)\.?")
_CLOCK = re.compile(
    r"(?:([AP])M +|(?<![\d.:+-]))(\d\d?)(?:[:.]| ?H ?)(\d\d)(?:[:.](\d\d))?"
    r"(?![\d:]|[.,]\d)(?: *([AP])\.? ?M\b\.?)?"
)
_NAMED_MONTH = re.compile(r"[A-Z]{3}.*\d{4}|\d{4}.*[A-Z]{3}")
_SHORT_YEAR = re.compile(r"\d\d?[ -][A-Z]{3,9}\.?[ -]\d\d\b")
_DECORATION = re.compile(
    r"(?:GMT|UTC) ?(?=[+-]\d)|(?<= [+-]\d{4}) [A-Z]+$|\([^()]*\)$|·|(?<= )-(?= )|^'"
)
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
        if text[13:14] != ".":  # To ISO 8601, the .31 of 16.31 is a fraction.
            try:
                return datetime.fromisoformat(text)
            except ValueError:
                pass
        return self._from_parts(_DECORATION.sub("", in_english(text)).strip())

    def _from_parts(self, text: str) -> datetime:
        if found := _YEAR_FIRST.match(text):
            day = date(int(found[1]), int(found[3]), int(found[4]))
        elif found := _NUMERIC.search(text):
            day = self._day(found)
        elif _NAMED_MONTH.search(text) or _SHORT_YEAR.match(text):
            return self._from_words(_in_24_hours(text))
        else:
            raise ValueError(text)
        rest = f"{text[: found.start()]} {text[found.end() :]}".strip(" ,_-")
        rest = _in_24_hours(rest if ":" in rest else rest.replace("-", ":"))
        clock, _, zone = rest.partition(" ")
        if zone in _ZONE_HOURS:
            rest = f"{clock}{_ZONE_HOURS[zone]:+03}"
        try:
            return datetime.fromisoformat(f"{day} {rest}".strip())
        except ValueError:
            return self._from_words(f"{day} {rest}")

    def _from_words(self, text: str) -> datetime:
        from dateutil import parser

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
            orders, usual = self._survey
            if len(fitting := orders & days.keys()) != 1:
                # A few such dates, among times written in another way, cost only their own rows.
                raise (UnreadableError if usual else InputError)(
                    f"the date {numeric[0]!r} could be "
                    + " or ".join(f"{ORDERS[order]} first" for order in days)
                    + ": pass "
                    + " or ".join(f"--date-format {order}" for order in days)
                )
            (self.order,) = fitting
        if not days or (self.order and self.order not in days):
            raise ValueError(numeric[0])
        return days[self.order] if self.order else next(iter(days.values()))

    @cached_property
    def _survey(self) -> tuple[set[str], bool]:
        """The orders that fit every such date in the file, and whether its times are often such."""
        orders, such, total = set(ORDERS), 0, 0
        for text in self._every():
            total += 1
            if numeric := _NUMERIC.search(fold(text[:100])):
                such += 1
                orders.intersection_update(self._readings(numeric) or orders)
        return orders, 4 * such >= total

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


def _in_24_hours(text: str) -> str:
    """Write the time of day in a text, such as 4.31 P.M. or 16H31, as 16:31:00."""
    if not (clock := _CLOCK.search(text)):
        return text
    before, hour, minute, second, after = clock.groups("")
    if (half := before or after) and int(hour) <= 12:
        hour = str(int(hour) % 12 + 12 * (half == "P"))
    return f"{text[: clock.start()]}{hour:0>2}:{minute}:{second:0>2}{text[clock.end() :]}"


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
