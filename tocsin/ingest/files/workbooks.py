"""Spreadsheets: XLSX, and the XLS and ODS that the same library reads."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from datetime import date, time
from itertools import chain, islice
from typing import IO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from tocsin.ingest.files.delimited import Row
from tocsin.ingest.files.layout import Layout
from tocsin.ingest.files.opening import Record, UnreadableError
from tocsin.ingest.files.tables import SAMPLE_ROWS, check_headed, header_of, table_records

MAX_WORKBOOK_BYTES = 200_000_000
"""Unpacked. A workbook, unlike every other format, is held in memory."""
MAX_WORKBOOK_CELLS = 20_000_000
"""Up to each sheet's last filled row and column, since the empty cells take memory too."""

_FILLED_COLUMN = re.compile(rb' r="([A-Z]{1,3})\d+"[^<>/]*>\s*<[^/]')
_FILLED_ROW = re.compile(rb'.* r="[A-Z]{1,3}(\d{1,9})"[^<>/]*>\s*<[^/]', re.DOTALL)
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[ >/]")
_SHARED_TEXT_USE = re.compile(rb' t="s"[^<>]*><(?:\w+:)?v>(\d{1,9})<')


def workbook_records(stream: IO[bytes], layout: Layout) -> Iterator[Record]:
    """Yield the rows of the sheet whose header is best; of each, if several are as good."""
    tables = []
    for sheet in _sheets(stream, layout.sheet):
        rows = _rows(sheet)
        sample = list(islice(rows, SAMPLE_ROWS))
        if header := header_of(sample, layout):
            tables.append((header.merit[:2], header, sample, rows))
    best = max((merit for merit, *_ in tables), default=None)
    for merit, header, sample, rows in tables:
        if merit == best:
            check_headed(header, [sample], layout)
            yield from table_records(chain(sample, rows), header)


def _sheets(stream: IO[bytes], wanted: str | None) -> list[CalamineSheet]:
    content = io.BytesIO(stream.read(MAX_WORKBOOK_BYTES + 1))
    try:
        _check_size(content)
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        names = [one.name for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
        chosen = [name for name in names if not wanted or name.casefold() == wanted.casefold()]
        if wanted and not chosen:
            raise UnreadableError(f"it has no sheet {wanted!r}: give --sheet one of {names}")
        return [book.get_sheet_by_name(name, load_merged_cells=False) for name in chosen]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UnreadableError(
            f"it cannot be opened as a workbook ({error}): "
            "unpack it if it is an archive, or else save it again with no password"
        ) from error


def _check_size(content: io.BytesIO) -> None:
    """Refuse what would not fit in memory: the library, when it runs out, ends the process."""
    size, cells = content.getbuffer().nbytes, 0
    if size <= MAX_WORKBOOK_BYTES and zipfile.is_zipfile(content):
        archive = zipfile.ZipFile(content)
        size = sum(member.file_size for member in archive.infolist())
        if size <= MAX_WORKBOOK_BYTES:
            size, cells = _contents(archive)
    if size > MAX_WORKBOOK_BYTES:
        raise UnreadableError(
            f"unpacked, it is over a workbook's limit of {MAX_WORKBOOK_BYTES // 10**6} MB: "
            "save it as CSV"
        )
    if cells > MAX_WORKBOOK_CELLS:
        raise UnreadableError(
            f"it spans over a workbook's limit of {MAX_WORKBOOK_CELLS:,} cells: "
            "clear any stray cell far from the table, or save it as CSV"
        )


def _contents(archive: zipfile.ZipFile) -> tuple[int, int]:
    """Return the size of the shared texts, counted at each use, and the cells that are spanned."""
    lengths: dict[int, int] = {}
    uses, cells = Counter[bytes](), 0
    for name in archive.namelist():
        if name.lower().endswith("sharedstrings.xml"):
            lengths = dict(enumerate(map(len, _SHARED_TEXT.split(archive.read(name))), -1))
        elif "worksheets/" in name and (last := _FILLED_ROW.match(sheet := archive.read(name))):
            cells += int(last[1]) * max(map(_column_number, set(_FILLED_COLUMN.findall(sheet))))
            uses.update(_SHARED_TEXT_USE.findall(sheet))
    return sum(lengths.get(int(index), 0) * count for index, count in uses.items()), cells


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    for number, values in enumerate(sheet.iter_rows() if sheet.height else (), 1):
        cells = list(map(_cell, values))
        yield Row(f"sheet {sheet.name}, row {number}", "\t".join(cells), cells)


def _cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        # Past 15 digits a spreadsheet's number has been rounded, which the exponent shows.
        return str(int(value)) if abs(value) < 1e15 else f"{value:.14E}"
    return value.isoformat() if isinstance(value, date | time) else str(value)
