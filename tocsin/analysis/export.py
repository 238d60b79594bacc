"""A stored post as one flat record, and tables of records that a spreadsheet leaves as they are."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain
from typing import IO

import msgspec

from tocsin.records import Analysis
from tocsin.storage.entries import Entry

LABELS = ("techniques", "spans", "themes", "stance", "targets", "entities", "scores", "model")
COLUMNS = (
    *("id", "platform", "created_at", "text", "lang", "author", "url", "hashtags", "terms"),
    *("repost_of", "truncated", "erased", "analysed", *LABELS, "narrative", "corrected", "key"),
)

SHEET_ROWS = 1_048_576
CELL_CHARACTERS = 16_383
"""A cell holds 32,767 UTF-16 units, and a character can take two."""

_NESTED = (tuple, list, dict)
_QUALIFIER = re.compile(r"~[0-9a-f]{12}\Z")
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_MISREAD_NUMBER = re.compile(r"[0-9]{12,200}|0[0-9]{1,200}|[0-9]{1,99}[eE][0-9]{1,99}")


def given_id(stored: str) -> str:
    """Return an id as its file gave it, without what was added to tell it from another file's."""
    return _QUALIFIER.sub("", stored)


def labels_of(analysis: Analysis | None) -> dict[str, object]:
    """Return what a model found; all null if it did not look, which is not finding nothing."""
    return {name: getattr(analysis, name, None) for name in LABELS}


def flat_record(entry: Entry) -> dict[str, object]:
    """Return a post with the labels in force, under `COLUMNS`."""
    post, labels = entry.post, entry.labels
    record = {name: getattr(post, name, None) for name in COLUMNS} | labels_of(entry.analysis)
    return record | {
        "id": given_id(post.id),
        "erased": entry.erased,
        "analysed": entry.analysis is not None,
        "techniques": labels and labels.techniques,
        "spans": entry.analysis and entry.spans,
        "themes": entry.themes if labels or entry.themes else None,
        "stance": labels and labels.stance,
        "narrative": entry.notes.narrative,
        "corrected": entry.notes.correction is not None,
    }


def correction_records(entries: Iterable[Entry]) -> Iterator[dict[str, object]]:
    """Yield the posts that analysts corrected, as labelled examples. They marked no spans."""
    for entry in entries:
        if entry.notes.correction and not entry.erased:
            post, labels = entry.post, msgspec.structs.asdict(entry.notes.correction)
            yield {"id": post.key, "text": post.text, "lang": post.lang, **labels}


def csv_lines(
    records: Iterable[Mapping[str, object]], columns: Sequence[str] = COLUMNS
) -> Iterator[str]:
    """Yield a CSV file, to be written as UTF-8, in which no text is run and no id is rounded."""
    line = io.StringIO()
    writer = csv.writer(line)
    line.write("\ufeff")  # Without it Excel takes the file for its own code page.
    for row in chain([columns], (map(record.__getitem__, columns) for record in records)):
        writer.writerow(map(_guarded, map(_cell, row)))
        yield line.getvalue()
        line.seek(0)
        line.truncate()


def write_xlsx(
    records: Iterable[Mapping[str, object]], file: IO[bytes], columns: Sequence[str] = COLUMNS
) -> None:
    """Write a workbook. Rows past a sheet's end go on another; text past a cell's, on the right."""
    import xlsxwriter

    options = {"constant_memory": True, "remove_timezone": True, "use_zip64": True}
    with xlsxwriter.Workbook(
        file, options | {"default_date_format": "yyyy-mm-dd hh:mm:ss"}
    ) as book:

        def new_sheet() -> "xlsxwriter.worksheet.Worksheet":
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            for place, name in enumerate(columns):
                sheet.set_column(place, place, 80 if name == "text" else 21)
                sheet.write_string(0, place, name, bold)
            return sheet

        bold = book.add_format({"bold": True})
        sheet, row = new_sheet(), 0
        for record in records:
            sheet, row = (sheet, row + 1) if row + 1 < SHEET_ROWS else (new_sheet(), 1)
            cells = [_cell(record[name]) for name in columns]
            for place, cell in enumerate(cells):
                if isinstance(cell, str) and len(cell) > CELL_CHARACTERS:
                    cell, rest = cell[:CELL_CHARACTERS], cell[CELL_CHARACTERS:]
                    cells.insert(max(place + 1, len(columns)), rest)
                if isinstance(cell, str) and cell:
                    sheet.write_string(row, place, cell)
                else:
                    sheet.write(row, place, cell)


def _cell(value: object) -> object:
    if not isinstance(value, _NESTED):
        return value
    if isinstance(value, dict) or (value and not isinstance(value[0], str)):
        return msgspec.json.encode(value).decode()
    return ", ".join(value)


def _guarded(cell: object) -> object:
    if not isinstance(cell, str):
        return cell.isoformat() if isinstance(cell, datetime) else cell
    if _MISREAD_NUMBER.fullmatch(cell):
        return f'="{cell}"'
    return f"'{cell}" if _FORMULA.match(cell) else cell
