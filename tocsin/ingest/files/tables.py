"""Finding the table in a text file or a sheet: its delimiter, its header and its rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from tocsin.ingest.files.columns import Columns, flag_for
from tocsin.ingest.files.delimited import DELIMITERS, Row, is_unquoted, literal_rows, quoted_rows
from tocsin.ingest.files.layout import Layout
from tocsin.ingest.files.opening import Record, UnreadableError
from tocsin.ingest.files.times import is_time

SAMPLE_ROWS = 100

_SAMPLE_CHARACTERS = 1_000_000
_TITLE_ROWS = 30
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")
_NO_DELIMITER = "\uffff"


class Header(NamedTuple):
    """A row that could be a table's header."""

    columns: Columns
    skip: int
    """The rows to pass over before the first post."""
    fit: float
    """The share of the rows under it that are as wide."""

    @property
    def merit(self) -> tuple[bool, int, float, bool]:
        """What makes one candidate better than another."""
        columns = self.columns
        return not columns.problem, len(columns.roles), self.fit, len(columns.header) > 1


def text_records(lines: Iterator[str], layout: Layout, suffix: str) -> Iterator[Record]:
    """Yield the rows of delimited text; or its lines, if it is no table."""
    sample = [] if layout.plain else _sample(lines)
    found = {
        delimiter: header
        for delimiter in ([layout.delimiter] if layout.delimiter else DELIMITERS)
        if (header := header_of(list(quoted_rows(sample, delimiter)), layout))
    }
    lines = chain(sample, lines)
    delimiter = max(found, key=lambda one: found[one].merit, default=None)
    told = suffix in _TABLE_SUFFIXES or layout.columns or layout.delimiter or not layout.header
    if not delimiter or not (told or _is_table(found[delimiter], sample, delimiter)):
        yield from table_records(literal_rows(lines, "\n", 1), Header(Columns(["text"], {}), 0, 1))
        return
    header = found[delimiter]
    width = len(header.columns.header)
    if width == 1:
        rows = quoted_rows(lines, _NO_DELIMITER)
    elif header.columns.roles.get("text") == [[header.columns.header[-1]]] and is_unquoted(
        sample, delimiter, width
    ):
        rows = literal_rows(lines, delimiter, width)
    else:
        rows = quoted_rows(lines, delimiter)
    yield from table_records(rows, header)


def header_of(sample: Sequence[Row], layout: Layout) -> Header | None:
    """Return the row, among any titles, that best names the columns; None if there are no rows."""
    filled = [(index, row) for index, row in enumerate(sample) if row.cells and not row.blank]
    if not filled:
        return None
    widths = [len(row.cells) for _, row in filled]
    if not layout.header:
        width, count = Counter(widths).most_common(1)[0]
        names = [str(number + 1) for number in range(width)]
        return Header(Columns(names, layout.columns), 0, count / len(widths) * (width > 1))
    candidates = []
    for place, (index, row) in enumerate(filled[:_TITLE_ROWS]):
        below = widths[place + 1 :]
        fit = below.count(len(row.cells)) / len(below) if below else 0
        # Among titles, a row of posts cannot be told from a header by numbered columns alone.
        columns = Columns(_distinct(row.cells), layout.columns)
        candidates.append(Header(columns, index + 1, round(2 * fit) / 2))
    return max(candidates, key=lambda header: header.merit)


def table_records(rows: Iterable[Row], header: Header) -> Iterator[Record]:
    """Yield the rows under a header, but for blank ones and the header come again."""
    columns, names = header.columns, header.columns.header
    if columns.problem:
        raise UnreadableError(_advice(columns))
    heading = None
    rows = iter(rows)
    for row in islice(rows, header.skip):
        heading = row.cells[1:] or None  # The first cell may carry a byte-order mark.
    for row in rows:
        cells, problem = row.cells, row.problem
        if row.blank or cells[1:] == heading:
            continue
        if len(cells) != len(names):
            if any(map(str.strip, cells[len(names) :])):
                problem = f"it has {len(cells)} cells, and the table has {len(names)} columns"
            cells = cells + [""] * (len(names) - len(cells))
        yield Record(row.where, row.raw, dict(zip(names, cells, strict=False)), columns, problem)


def _sample(lines: Iterator[str]) -> list[str]:
    sample, size = [], 0
    for line in lines:
        sample.append(line)
        size += len(line)
        if len(sample) >= SAMPLE_ROWS or size > _SAMPLE_CHARACTERS:
            break
    return sample


def _is_table(header: Header, sample: Sequence[str], delimiter: str) -> bool:
    """Tell a table from prose, in which a line can happen to be `post`, or to hold a comma."""
    columns = header.columns
    if len(columns.header) == 1:
        return not columns.problem and header.skip == 1
    if any(map(is_time, columns.header)) or (not columns.problem and len(columns.roles) > 1):
        return True
    return header.fit == 1 and f"{delimiter} " not in sample[header.skip - 1] and header.skip == 1


def _distinct(cells: Sequence[str]) -> list[str]:
    """Name each column after its heading, with its number where that is empty or taken."""
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = cell.strip()
        names[name if name and name not in names else f"{name} ({number})".strip()] = None
    return list(names)


def _advice(columns: Columns) -> str:
    times = [number for number, name in enumerate(columns.header, 1) if is_time(name)]
    if times:
        longest = max(enumerate(columns.header, 1), key=lambda cell: len(cell[1]))[0]
        return (
            "it has no header: pass --no-header and each column's number, as in "
            f"--no-header --time-column {times[0]} --text-column {longest}"
        )
    return columns.problem or flag_for("text")
