"""Finding the table in a text file or a sheet: its delimiter, its header and its rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice, zip_longest
from typing import NamedTuple

from tocsin.ingest.files.columns import Columns
from tocsin.ingest.files.delimited import DELIMITERS, Row, is_unquoted, literal_rows, quoted_rows
from tocsin.ingest.files.layout import Layout
from tocsin.ingest.files.opening import Record, UnreadableError
from tocsin.ingest.files.text import NOT_DECODED, undecoded
from tocsin.ingest.files.times import is_time

SAMPLE_ROWS = 100

_SAMPLE_CHARACTERS = 1_000_000
_TITLE_ROWS = 30
_EXCEL_BLOCK = 16
"""For each block of so many rows, Excel decides afresh whether to write empty last cells."""
_MOST_COLUMNS = 16_384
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
    """Return the rows of delimited text; or its lines, if it is no table."""
    sample = [] if layout.plain else _sample(lines)
    delimiters = [layout.delimiter] if layout.delimiter else DELIMITERS
    split = {delimiter: list(quoted_rows(sample, delimiter)) for delimiter in delimiters}
    found = {one: header for one, rows in split.items() if (header := header_of(rows, layout))}
    lines = chain(sample, lines)
    delimiter = max(found, key=lambda one: found[one].merit, default=None)
    if delimiter:
        check_headed(found[delimiter], split.values(), layout)
    told = suffix in _TABLE_SUFFIXES or layout.columns or layout.delimiter or not layout.header
    if delimiter and (told or _is_table(found[delimiter], sample, delimiter)):
        if not told and (problem := found[delimiter].columns.problem):
            raise UnreadableError(f"{problem} (or, for prose, pass --plain)")
        header = found[delimiter]
        rows = _rows(lines, sample, header, delimiter)
        return table_records(_filled_out(rows, split[delimiter], header), header)
    rows = literal_rows(map(str.rstrip, lines), "\n", 1)
    return table_records(rows, Header(Columns(["text"], {}), 0, 1))


def header_of(sample: Sequence[Row], layout: Layout) -> Header | None:
    """Return the row, among any titles, that best names the columns; None if there are no rows."""
    filled = [
        (index, row)
        for index, row in enumerate(sample)
        if 0 < len(row.cells) <= _MOST_COLUMNS and not row.blank
    ]
    if not filled:
        return None
    widths = [len(row.cells) for _, row in filled]
    if not layout.header:
        width, count = Counter(sorted(widths, key=lambda one: (one == 1, one))).most_common(1)[0]
        names = [str(number + 1) for number in range(width)]
        return Header(Columns(names, layout.columns), 0, count / len(widths) * (width > 1))
    candidates = []
    for place, (index, row) in enumerate(filled[:_TITLE_ROWS]):
        below = widths[place + 1 :]
        fit = below.count(len(row.cells)) / len(below) if below else 0
        columns = Columns(_distinct(row.cells), layout.columns)
        candidates.append(Header(columns, index + 1, round(2 * fit) / 2))
    return max(candidates, key=lambda header: header.merit)


def check_headed(header: Header, samples: Iterable[Sequence[Row]], layout: Layout) -> None:
    """Refuse a table that begins with its posts, as a column of times from the top down shows."""
    if not layout.header or not (header.columns.problem or _times_in(header.columns.header)):
        return
    for sample in samples:
        top = [row.cells for row in sample if not row.blank][:2]
        if top and len(top[0]) > 1 and (times := set.intersection(*map(_times_in, top))):
            text = top[0].index(max(top[0], key=lambda cell: (not is_time(cell), len(cell)))) + 1
            raise UnreadableError(
                "it has no header: pass --no-header and each column's number, as in "
                f"--no-header --time-column {min(times)} --text-column {text} "
                "(or, for prose, pass --plain)"
            )


def table_records(rows: Iterable[Row], header: Header) -> Iterator[Record]:
    """Yield the rows under a header, but for blank ones and the header come again."""
    columns, names = header.columns, header.columns.header
    if columns.problem:
        raise UnreadableError(NOT_DECODED if undecoded("".join(names)) else columns.problem)
    rows = iter(rows)
    above = list(islice(rows, header.skip))
    heading = above[-1].cells[1:] if above and len(names) > 1 else None
    for row in rows:
        cells, problem = row.cells, row.problem
        if row.blank or (cells[1:] == heading and above[-1].cells[0] in cells[0]):
            continue
        if len(cells) != len(names):
            problem = problem or _misfit(cells, columns)
            cells = cells + [""] * (len(names) - len(cells))
        yield Record(row.where, row.raw, dict(zip(names, cells, strict=False)), columns, problem)


def _misfit(cells: Sequence[str], columns: Columns) -> str | None:
    width = len(columns.header)
    if len(cells) > width and not any(map(str.strip, cells[width:])):
        return None
    cause = "a line break" if len(cells) < width else "the delimiter"
    return (
        f"it should have {width} cells, and has {len(cells)}: a text with {cause} in it must be "
        "in quotation marks, or it is cut there"
    )


def _rows(lines: Iterator[str], sample: list[str], header: Header, delimiter: str) -> Iterator[Row]:
    names = header.columns.header
    if len(names) == 1:
        return quoted_rows(lines, _NO_DELIMITER)
    text_is_last = header.columns.roles.get("text") == [[names[-1]]]
    if text_is_last and is_unquoted(sample, delimiter, len(names)):
        return literal_rows(lines, delimiter, len(names))
    return quoted_rows(lines, delimiter, spaced=_is_spaced(sample, header, delimiter))


def _filled_out(rows: Iterator[Row], sample: Sequence[Row], header: Header) -> Iterator[Row]:
    """Put back the empty cells at rows' ends, once the file shows that it leaves them out."""
    width, ragged = len(header.columns.header), _is_ragged(sample[header.skip :], header.columns)
    yield from islice(rows, header.skip)
    for short, run in groupby(rows, lambda row: len(row.cells) < width):
        if not short:
            yield from run
            continue
        block = list(islice(run, _EXCEL_BLOCK))
        ragged = ragged or (len(block) == _EXCEL_BLOCK and _is_ragged(block, header.columns))
        for row in chain(block, run):
            lacking = [""] * (width - len(row.cells))
            yield row._replace(cells=row.cells + lacking) if ragged else row


def _is_ragged(sample: Sequence[Row], columns: Columns) -> bool:
    """Tell short rows that are whole posts from the halves of rows that a line break has cut."""
    names = columns.header
    rows = [row.cells for row in sample if row.cells and not row.blank]
    short = [cells for cells in rows if len(cells) < len(names)]
    whole = 0
    for cells in short:
        fields = dict(zip_longest(names, cells, fillvalue=""))
        time = columns.text("time", fields).strip()
        dated = "time" not in columns.roles or time[:5].isdigit() or is_time(time)
        whole += dated and bool(columns.text("text", fields))
    return 2 * whole > len(short) and (whole > 1 or short == rows)


def _is_spaced(sample: Sequence[str], header: Header, delimiter: str) -> bool:
    return header.skip > 0 and f"{delimiter} " in sample[header.skip - 1]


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
    if not columns.problem and len(columns.roles) > 1:
        return True
    return header.fit == 1 and header.skip == 1 and not _is_spaced(sample, header, delimiter)


def _times_in(cells: Sequence[str]) -> set[int]:
    return {number for number, cell in enumerate(cells[:100], 1) if is_time(cell)}


def _distinct(cells: Sequence[str]) -> list[str]:
    """Name each column after its heading, with its number where that is empty or taken."""
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = cell.strip()
        names[name if name and name not in names else f"{name} ({number})".strip()] = None
    return list(names)
