"""Spreadsheets: XLSX, and the XLS and ODS that the same library reads."""

import io
import zipfile
from collections.abc import Iterator
from datetime import date, time
from itertools import chain, islice
from typing import IO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from tocsin.ingest.files.delimited import Row
from tocsin.ingest.files.layout import Layout
from tocsin.ingest.files.opening import Record, UnreadableError
from tocsin.ingest.files.tables import SAMPLE_ROWS, check_headed, header_of, table_records

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

MAX_WORKBOOK_BYTES = 200_000_000
"""Unpacked. A workbook, unlike every other format, is held in memory."""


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
        if _size(content) > MAX_WORKBOOK_BYTES:
            raise UnreadableError(
                f"unpacked, it is over a workbook's limit of {MAX_WORKBOOK_BYTES // 10**6} MB: "
                "save it as CSV"
            )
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


def _size(content: io.BytesIO) -> int:
    if content.getbuffer().nbytes > MAX_WORKBOOK_BYTES or not zipfile.is_zipfile(content):
        return content.getbuffer().nbytes
    return sum(member.file_size for member in zipfile.ZipFile(content).infolist())


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    for number, values in enumerate(sheet.iter_rows() if sheet.height else (), 1):
        cells = list(map(_cell, values))
        yield Row(f"sheet {sheet.name}, row {number}", "\t".join(cells), cells)


def _cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        # Past 15 digits a spreadsheet's number has been rounded, which the exponent shows.
        return str(int(value)) if abs(value) < 1e15 else f"{value:.14E}"
    return value.isoformat() if isinstance(value, date | time) else str(value)
