import csv
import io

import openpyxl
import pytest

from tests.making import analysis, post
from tocsin.analysis import export
from tocsin.analysis.export import COLUMNS, csv_lines, flat_record, write_xlsx
from tocsin.records import Span
from tocsin.storage.entries import Correction, Entry, Notes

ID = "1382370945604624386"
FORMULAS = ["=1+1", "+1", "-1", "@ana", " =1", "\t=1", "{=1}"]


def records(*texts):
    return [flat_record(Entry(post(ID, text), analysis("doubt"))) for text in texts]


def sheets(*texts):
    file = io.BytesIO()
    write_xlsx(records(*texts), file)
    return [list(sheet.rows) for sheet in openpyxl.load_workbook(file)]


def test_not_analysed_is_not_nothing_found():
    unread, clean = flat_record(Entry(post())), flat_record(Entry(post(), analysis()))
    assert tuple(unread) == tuple(clean) == COLUMNS
    assert (unread["techniques"], unread["themes"], unread["analysed"]) == (None, None, False)
    assert (clean["techniques"], clean["themes"], clean["analysed"]) == ((), (), True)


def test_a_correction_stands_in_place_of_the_models_labels():
    found = analysis("doubt", spans=(Span(0, 3, "doubt"),))
    notes = Notes(correction=Correction(techniques=("smears",), themes=(), stance="opposes"))
    record = flat_record(Entry(post(), found, notes))
    assert (record["techniques"], record["spans"], record["stance"]) == (("smears",), (), "opposes")


def test_csv_keeps_ids_whole_and_formulas_inert():
    content = "".join(csv_lines(records('اللقاح,\n"آمن"', *FORMULAS[:-1])))
    assert content.startswith("\ufeffid,")
    first, *rest = csv.DictReader(io.StringIO(content[1:], newline=""))
    assert (first["id"], first["text"]) == (f'="{ID}"', 'اللقاح,\n"آمن"')
    assert [row["text"] for row in rest] == [f"'{text}" for text in FORMULAS[:-1]]


@pytest.mark.parametrize("text", [*FORMULAS, "اللقاح", "https://a.example", "007"])
def test_xlsx_cells_are_text(text):
    ((_, row),) = sheets(text)
    cells = dict(zip(COLUMNS, row, strict=True))
    assert (cells["text"].value, cells["text"].data_type, cells["id"].value) == (text, "s", ID)
    assert cells["created_at"].is_date


def test_xlsx_loses_nothing_to_a_sheets_limits(monkeypatch):
    monkeypatch.setattr(export, "SHEET_ROWS", 3)
    long = "".join(f"{number} " for number in range(15_000))
    first, (_, row) = sheets("a", "b", long)
    assert len(first) == 3
    assert (
        "".join(cell.value for cell in (row[COLUMNS.index("text")], *row[len(COLUMNS) :])) == long
    )
