"""Splitting delimited text into rows, so that one broken row costs no other."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tocsin.ingest.files.opening import MAX_LINE_LENGTH, TOO_LONG

DELIMITERS = (",", "\t", ";", "|")

_OFTEN_UNQUOTED = ("\t", "|")
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))


class Row(NamedTuple):
    """A table's row, before anything is known of its columns."""

    where: str
    raw: str
    cells: list[str]
    problem: str | None = None

    @property
    def blank(self) -> bool:
        """Whether there is nothing in it."""
        return not self.problem and not any(map(str.strip, self.cells))


def quoted_rows(lines: Iterable[str], delimiter: str, *, spaced: bool = False) -> Iterator[Row]:
    """Yield rows by the rules of CSV. After a stray quote, reading goes on from the next line."""
    feed = _Feed(iter(lines))
    reader = csv.reader(feed, delimiter=delimiter, skipinitialspace=spaced, strict=True)
    number = 1
    while True:
        try:
            cells, problem = next(reader), None
        except StopIteration:
            return
        except csv.Error:
            cells, problem = _alone(feed.keep_first(), delimiter)
        taken = feed.finish()
        yield Row(f"line {number}", "".join(taken), cells, problem)
        number += len(taken)


def literal_rows(lines: Iterable[str], delimiter: str, width: int) -> Iterator[Row]:
    """Yield rows in which a quote is only a character, and the last cell runs to the line's end."""
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE_LENGTH:
            yield Row(f"line {number}", line, [], TOO_LONG)
            continue
        joined = line.rstrip("\r\n")
        # A spreadsheet that took the line for one cell has quoted the whole of it.
        if width > 1 and _QUOTED.fullmatch(joined):
            joined = joined[1:-1].replace('""', '"')
        yield Row(f"line {number}", line, joined.split(delimiter, width - 1))


def is_unquoted(sample: Sequence[str], delimiter: str, width: int) -> bool:
    """Say whether a file was written by joining its cells, with no care for what they held."""
    if delimiter not in _OFTEN_UNQUOTED:
        return False
    mark, quoted = re.escape(delimiter), _QUOTED.pattern
    quoted_cell = re.compile(rf"^{quoted}{mark}|{mark}{quoted}(?:{mark}|\r?$)", re.MULTILINE)
    misfit = any(row.problem or any(row.cells[width:]) for row in quoted_rows(sample, delimiter))
    return misfit and not quoted_cell.search("".join(sample))


def _alone(line: str, delimiter: str) -> tuple[list[str], str | None]:
    """Read a line whose quotes break the rules, if they can be taken for part of its text."""
    if len(line) > MAX_LINE_LENGTH:
        return [], TOO_LONG
    cells = line.rstrip("\r\n").split(delimiter)
    unclosed = delimiter not in _OFTEN_UNQUOTED and any(cell.count('"') % 2 for cell in cells)
    if not unclosed and not any(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in cells):
        return cells, None
    return [], "a quotation mark is not closed, or not doubled"


class _Feed:
    """Gives lines to the CSV reader, and can take back those of a row that failed."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines
        self._returned: deque[str] = deque()
        self._taken: list[str] = []
        self._length = 0
        self._credit = 0
        """Lines that may yet be read again, so that many stray quotes take no more than a few."""

    def __iter__(self) -> "_Feed":
        return self

    def __next__(self) -> str:
        if self._taken and self._returned and self._credit < 0:
            raise csv.Error
        self._credit += -1 if self._returned else 4
        line = self._returned.popleft() if self._returned else next(self._lines)
        self._taken.append(line)
        self._length += len(line)
        if self._length > MAX_LINE_LENGTH:
            raise csv.Error
        return line

    def keep_first(self) -> str:
        """Take back all of this row's lines but the first, and return that."""
        self._returned.extendleft(reversed(self._taken[1:]))
        del self._taken[1:]
        return self._taken[0]

    def finish(self) -> list[str]:
        """End a row, and return its lines."""
        taken, self._taken, self._length = self._taken, [], 0
        return taken
