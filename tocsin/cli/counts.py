"""Reading the hourly counts that `tocsin alerts backtest --counts` judges."""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tocsin.analysis.trends import Values
from tocsin.errors import InputError
from tocsin.ingest.files.formats import records_of
from tocsin.ingest.files.layout import Layout
from tocsin.ingest.files.opening import File, Record, UnreadableError
from tocsin.ingest.files.text import check_decoded
from tocsin.ingest.files.times import Times

COLUMNS = ("series", "time", "total", "count")
MAX_CELLS = 30_000_000
"""Series times the hours of the longest one."""

_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '’\u00a0\u202f])\d{3}(?:\1\d{3}){0,2}(?:[.,]00?)?")
_WHOLE = re.compile(r"\+?(\d{1,12})(?:[.,]0*)?")
_EXPONENT = re.compile(r"\d(?:\.\d+)?[eE]\+?0?\d")
_NOT_COLLECTED = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_NO_HEADER = f"it needs a header with the columns {', '.join(COLUMNS)}"


class HourlyCounts(NamedTuple):
    """Series that each start at an hour of their own."""

    names: list[str]
    starts: list[datetime]
    totals: Values
    """[hour, series]; NaN where nothing was collected."""
    counts: Values


def read_counts(path: Path, layout: Layout) -> HourlyCounts:
    """Read a table in any order. An hour with no row, like one with no total, was not collected."""
    file = File(path)
    # The reader of posts looks for the header by the columns of a text and a time.
    layout = replace(layout, columns={"text": ["series"], "time": ["time"]})
    rows: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
    times = Times(layout.date_format, layout.zone, lambda: _every_time(file, layout))
    second_of, number_of = cache(lambda text: times.read(text).timestamp()), cache(_number)
    try:
        for record, (series, time, total, count) in _cells(file, layout):
            try:
                posts, counted = number_of(total), number_of(count)
                if posts == posts and not counted <= posts:
                    raise InputError(f"its count, {count!r}, is not from 0 up to its total")
                rows[series.strip()].extend((second_of(time), posts, counted))
            except InputError as error:
                raise UnreadableError(f"{record.where} is wrong: {error}") from error
        check_decoded("".join(rows))
        return _table(_respelt(rows))
    except InputError as error:
        reason = str(error).replace("--time-column and ", "")
        raise InputError(
            f"{file.name} cannot be read, as {_NO_HEADER if '-column' in reason else reason}."
        ) from error


def _cells(file: File, layout: Layout) -> Iterator[tuple[Record, Iterable[str]]]:
    columns, pick = None, itemgetter(*COLUMNS)
    for record in records_of(file, layout):
        if record.problem:
            raise InputError(f"{record.where} is wrong: {record.problem}")
        if record.columns is not columns:
            columns, names = record.columns, {name.casefold(): name for name in record.fields}
            pick = itemgetter(*(names.get(name, name) for name in COLUMNS))
        try:
            cells = pick(record.fields)
        except KeyError:
            raise InputError(_NO_HEADER) from None
        yield record, cells if columns else map(str, cells)


def _every_time(file: File, layout: Layout) -> Iterator[str]:
    again = file.again()
    return (time for _, (_, time, _, _) in (_cells(again, layout) if again else ()))


def _number(text: str) -> float:
    """Read a number of posts. It is whole, so 1.234 and 1,234 mean the same."""
    if (text := text.strip()).casefold() in _NOT_COLLECTED:
        return np.nan
    if grouped := _GROUPED.fullmatch(text):
        if re.fullmatch(r"\d+[.,]000", text):
            raise InputError(f"{text!r} could be thousands or not: save the numbers unformatted")
        return float(re.sub(r"[.,]00?$|\D", "", grouped[0]))
    if whole := _WHOLE.fullmatch(text):
        return float(whole[1])
    if _EXPONENT.fullmatch(text) and float(text).is_integer():
        return float(text)
    raise InputError(f"{text[:40]!r} is not a whole number of posts")


def _respelt(rows: "dict[str, array[float]]") -> dict[str, Values]:
    """Join the names that differ only in case or letter form, under the commonest spelling."""
    spellings = defaultdict(list)
    for name in sorted(rows, key=lambda name: (-len(rows[name]), name)):
        spellings[unicodedata.normalize("NFKC", name).casefold()].append(name)
    return {
        names[0]: np.concatenate([rows[name] for name in names]).reshape(-1, 3)
        for names in sorted(spellings.values())
    }


def _table(rows: dict[str, Values]) -> HourlyCounts:
    if not rows:
        raise InputError("it has no rows")
    starts = [one[:, 0].min() for one in rows.values()]
    hours = [round(np.ptp(one[:, 0]) / 3600) + 1 for one in rows.values()]
    if max(hours) * len(rows) > MAX_CELLS:
        raise InputError(
            f"{len(rows):,} series of up to {max(hours):,} hours are over the limit of "
            f"{MAX_CELLS:,} hours in all: check the dates, or split the file"
        )
    table = np.full((2, max(hours), len(rows)), np.nan)
    for column, (name, one) in enumerate(rows.items()):
        offsets = (one[:, 0] - starts[column]) / 3600
        places, values = offsets.round().astype(int), one[:, 1:].T
        table[:, places, column] = values
        differ = ~np.isclose(table[:, places, column], values, 0, 0, equal_nan=True).all(0)
        for wrong, problem in (
            (np.abs(offsets - places) > 1 / 60, "is not a whole number of hours after its first"),
            (differ, "has two rows that differ"),
        ):
            if wrong.any():
                time = datetime.fromtimestamp(one[wrong.argmax(), 0], UTC)
                raise InputError(f"{time:%Y-%m-%d %H:%M} UTC in the series {name[:40]!r} {problem}")
    first_hours = [datetime.fromtimestamp(start, UTC) for start in starts]
    return HourlyCounts(list(rows), first_hours, table[0], table[1])
