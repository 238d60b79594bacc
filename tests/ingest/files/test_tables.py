import bz2
import csv
import gzip
import io
import lzma
import subprocess
import sys
from datetime import UTC, datetime

import openpyxl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from xopen import xopen

from tocsin.ingest.files import delimited, opening, workbooks
from tocsin.ingest.files.opening import MAX_LINE_LENGTH
from tocsin.records import MAX_TEXT_LENGTH

HEADER = ["id", "created_at", "author", "text"]
ROWS = [
    ["500000000000000011", "2026-03-02 09:00:00", "ana", 'They lie, again; "safe" café\tshots'],
    ["500000000000000012", "2026-03-02 09:01:00", "bo", "اللقاح آمن | #كورونا"],
    ["500000000000000013", "2026-03-02 09:02:00", "cy", "two\nlines"],
]
FACTS = [
    (f"file:{id_}", datetime.fromisoformat(f"{time}Z"), author, text)
    for id_, time, author, text in ROWS
]


def table(rows=(HEADER, *ROWS), **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return file.getvalue()


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


SAVED = {
    "clean": table(),
    "semicolons": table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "bars": table(delimiter="|"),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "windows": table().replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": table(delimiter="\t").encode("utf-16"),
    "utf-16 with no mark": table().encode("utf-16-be"),
    "sep line": "sep=;\n" + table(delimiter=";"),
    "titles": table([["Title", "March report"], ["Comments"], [], HEADER, *ROWS]),
    "empty rows": table([[""] * 4, HEADER, [], ROWS[0], [""] * 4, *ROWS[1:], [" "]]),
    "shouted header": table([[" ID", "Created At ", "AUTHOR", "Text"], *ROWS]),
    "index column": table([["", *HEADER], *([str(n), *row] for n, row in enumerate(ROWS))]),
    "trailing delimiter": table([HEADER, *([*row, ""] for row in ROWS)]),
    "empty ends left out": table([[*HEADER, "note"], *ROWS[:2], [*ROWS[2], "seen"]]),
    "grouped ids": table([HEADER, *([f"{int(row[0]):,}.00", *row[1:]] for row in ROWS)]),
    "two files joined": table([HEADER, ROWS[0]]) + "\ufeff" + table([HEADER, *ROWS[1:]]),
    "guarded ids": table([HEADER, *([f'="{row[0]}"', *row[1:]] for row in ROWS)]),
    "gzip": gzip.compress(table().encode(), mtime=0),
    "bzip2": bz2.compress(table().encode()),
    "xz": lzma.compress(table().encode()),
    "xlsx": workbook(notes=[["Title"], ["March"]], posts=[["Report"], [], HEADER, *ROWS]),
    "xlsx dates": workbook(
        posts=[HEADER, *([row[0], datetime.fromisoformat(row[1]), *row[2:]] for row in ROWS)]
    ),
    "xlsx in two sheets": workbook(one=[HEADER, ROWS[0]], two=[HEADER, *ROWS[1:]]),
}


@pytest.mark.parametrize("name", ["posts.csv", "posts"])
@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, way, name):
    outcome = read(SAVED[way], name)
    assert (outcome.facts, outcome.rejects, outcome.reading.failure) == (FACTS, [], None)


def test_zstandard(read, tmp_path):
    with xopen(tmp_path / "packed.zst", "w", encoding="utf-8", threads=0) as file:
        file.write(table())
    assert read((tmp_path / "packed.zst").read_bytes()).facts == FACTS


def test_spaces_after_delimiters(read):
    assert read('date, text\n2026-03-02, "a, b"\n2026-03-02, c\n').texts == ["a, b", "c"]


@given(
    st.lists(st.text('ab é",;|\t\n', min_size=1).filter(str.strip), min_size=1, max_size=6),
    st.sampled_from(delimited.DELIMITERS),
)
def test_any_text_survives_any_delimiter(read, texts, delimiter):
    rows = [["date", "text"], *(["2026-03-02", text] for text in texts)]
    assert read(table(rows, delimiter=delimiter)).texts == texts


@given(
    st.binary(max_size=200), st.sampled_from([b"", b"date,text\n", b'{"text":', b"[{", b"PK\3\4"])
)
def test_no_bytes_crash_the_reader(read, junk, start):
    outcome = read(start + junk, "posts")
    for text in (*outcome.texts, *(one.raw + one.reason for one in outcome.rejects)):
        text.encode()
    assert outcome.posts or outcome.reading.failure


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'2026-03-02,"never closed', "quotation mark"),
        (b"2026-03-02,one,too many", "2 cells, and has 3"),
        (b"2026-03-02", "2 cells, and has 1"),
        (b"2026-03-02,#NAME?", "formula"),
        (b"2026-03-02,?????? ??? #??????", "CSV UTF-8"),
        (b"2026-03-02,", "no text"),
        (b",no time", "no time"),
        (b"soon,when", "--date-format"),
        (b"0001-01-01,too early", "before 1990"),
        (b"2026-03-02,caf\xe9", "--encoding"),
        (b"2026-03-02," + b"x" * (MAX_TEXT_LENGTH + 1), "100,000"),
        (b"2026-03-02," + b"x" * 2 * MAX_LINE_LENGTH, "16,000,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_is_kept_with_its_reason_and_costs_no_other(read, line, reason):
    outcome = read(b"date,text\n2026-03-02,a\n" + line + b'\n2026-03-02,b\n2026-03-02,"c, d"\n')
    assert outcome.texts == ["a", "b", "c, d"]
    (reject,) = outcome.rejects
    assert (reject.where, reject.raw[:4]) == ("line 3", line[:4].decode())
    assert reason in reject.reason


def test_rows_that_a_line_break_has_cut_are_not_taken_for_whole_ones(read):
    outcome = read("date,text,lang\n" + "2026-03-02,one\nhalf,en\n2026-03-02,whole,en\n" * 3)
    assert (outcome.texts, len(outcome.rejects)) == (["whole"] * 3, 6)


def test_empty_ends_may_be_left_out_from_any_block_of_rows_on(read):
    outcome = read("date,text,note\n" + "2026-03-02,a,seen\n" * 111 + "2026-03-02,b\n" * 20)
    assert (outcome.texts, outcome.rejects) == (["a"] * 111 + ["b"] * 20, [])


def test_the_rest_of_a_last_cell_that_was_not_quoted_is_kept_with_the_remedy(read):
    (reject,) = read("date,text\n2026-03-02,one\nhalf\n2026-03-02,whole\n").rejects
    assert reject.raw == "half"
    assert "line break in it must be in quotation marks" in reject.reason


def test_a_word_is_not_taken_for_the_mark_of_an_archive(read):
    text = f"{'a' * 255} mustard"
    assert read(text, "notes.txt").texts == [text]


def test_stray_quotes_on_every_line_are_not_read_over_and_over():
    assert len(list(delimited.quoted_rows(['a","b\n'] * 30_000, ","))) == 30_000


def test_an_encoding_can_be_named(read):
    assert read("text\nاللقاح\n".encode("cp1256"), encoding="cp1256").texts == ["اللقاح"]
    assert read("text\nاللقاح\n".encode("utf-8-sig"), encoding="cp1256").texts == ["اللقاح"]


def test_entities_are_undone_once_and_nuls_dropped(read):
    outcome = read("text\nR&amp;D &amp;lt; \0&#x263A; https://a.example/?b&copy=1\n")
    assert outcome.texts == ["R&D &lt; ☺ https://a.example/?b&copy=1"]


def test_a_file_with_no_header_gets_the_flags_that_read_it(read):
    content = '1|2026-03-02|a | b\n2|2026-03-02|"Safe" they say\n"3|2026-03-02|c ""d"""\n'
    assert "--no-header --time-column 2" in read(content, "news.txt").reading.failure
    outcome = read(content, "news.txt", header=False, columns={"time": ["2"], "text": ["3"]})
    assert outcome.texts == ["a | b", '"Safe" they say', 'c "d"']


@pytest.mark.parametrize(
    ("content", "layout", "advice"),
    [
        ("foo,bar\n1,2\n", {}, "--text-column"),
        ("id,text\n1,a\n", {"columns": {"time": ["when"]}}, "'when'"),
        ("when,text\n2026-03-02,a\n", {}, "--time-column"),
        ("", {}, "holds no posts"),
        ("date,text\n,a\n,b\n2026-03-02,c\n", {}, "Most of"),
        (b"%PDF-1.7\n", {}, "not text"),
        (bytes(1000), {}, "not text"),
        ("<html>\n<table>\n", {}, "save it as CSV"),
        ("التاريخ;النص\n2026-03-02;اللقاح\n".encode("cp1256"), {}, "--encoding"),
        (gzip.compress(table().encode())[:-20], {}, "cut short"),
        (b"PK\3\4 and no more", {}, "workbook"),
        (SAVED["xlsx"], {"sheet": "other"}, "--sheet"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 16 else "",
)
def test_a_file_that_cannot_be_used_says_why(read, content, layout, advice):
    assert advice in read(content, **layout).reading.failure


def test_a_workbook_is_refused_by_its_unpacked_size(read, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_WORKBOOK_BYTES", len(SAVED["xlsx"]) + 1)
    assert "save it as CSV" in read(SAVED["xlsx"]).reading.failure


@pytest.mark.parametrize(
    ("cells", "advice"),
    [({"XFD1048576": "stray"}, "stray cell"), (dict.fromkeys(("A2", "A3"), "a" * 30_000), "MB")],
)
def test_a_small_workbook_that_would_fill_memory_is_refused(read, monkeypatch, cells, advice):
    monkeypatch.setattr(workbooks, "MAX_WORKBOOK_BYTES", 55_000)
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for place, value in {"A1": "text", **cells}.items():
            sheet.write(place, value)
    assert advice in read(file.getvalue()).reading.failure


def test_a_far_cell_that_is_only_formatted_does_not_count(read):
    book, file = openpyxl.load_workbook(io.BytesIO(SAVED["xlsx"])), io.BytesIO()
    book["posts"]["XFD9999"].number_format = "0.0"
    book.save(file)
    assert read(file.getvalue()).facts == FACTS


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_an_archive_that_expands_hugely_is_refused_before_it_is_parsed(read, monkeypatch, compress):
    monkeypatch.setattr(opening, "_FREE_BYTES", 2_000_000)
    block = compress(b"a\n" * 100_000)
    outcome = read(compress(b"text\n") + block * 5000)
    assert "500 times" in outcome.reading.failure
    assert not outcome.posts


def test_an_archive_that_is_cut_short_gives_the_posts_before_the_cut(read):
    outcome = read(gzip.compress(table([HEADER, *ROWS * 200]).encode())[:-20])
    assert outcome.facts[:3] == FACTS
    assert "cut short" in outcome.reading.failure


def test_a_plain_file_loads_no_library_that_it_does_not_need(tmp_path):
    (tmp_path / "posts.csv").write_text(table(), "utf-8")
    script = (
        "import pathlib, sys; from tocsin.ingest.files.source import FileSource;"
        "assert list(FileSource([pathlib.Path('posts.csv')]).readings[0].events());"
        "assert not {'dateutil', 'python_calamine', 'xopen'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_columns_can_be_joined_or_stand_in_for_each_other(read):
    content = "head,rest\nA,\nB,b\n"
    assert read(content, columns={"text": ["head+rest"]}).texts == ["A", "B\n\nb"]
    assert read(content, columns={"text": ["rest", "HEAD"]}).texts == ["A", "b"]


def test_prose_is_a_post_a_line(read):
    lines = ["Well, message", '"Safe", they say', "post", "[BREAKING] on 2 March 2026, more"]
    outcome = read("\n\n".join(lines), "notes.txt")
    assert (outcome.texts, outcome.coverage) == (lines, [])
    assert read("id,text\n{}\n", plain=True).texts == ["id,text", "{}"]


LINK = "https://twitter.com/clinic/status/1382370945604624386"
VENDORS = {
    "brandwatch": [
        *(["Report:", "Bulk mentions"], ["Brand:", "Jabs"], ["From:", "x"], ["To:", "y"], []),
        ["Query Id", "Date", "Title", "Snippet", "Url", "Author", "Full Text", "Resource Id"],
        ["7", "2021-04-14 16:31:00.0", "T", "It…", LINK, "clinic", "It works", "ab12"],
    ],
    "meltwater": [
        ["Date", "Time", "Headline", "URL", "Opening Text", "Hit Sentence", "Influencer"],
        ["14-Apr-2021 04:31PM", "4:31 PM", "", LINK, "", "It works", "clinic"],
    ],
    "talkwalker": [
        ["url", "published", "title", "content", "extra_author_attributes.name"],
        [LINK, "21/04/14 16:31:00", "T", "It works", "clinic"],
    ],
    "crowdtangle": [
        ["Page Name", "User Name", "Post Created", "URL", "Message", "Link Text", "Description"],
        ["clinic", "", "2021-04-14 18:31:00 CEST", LINK, "", "L", "It works"],
    ],
    "crowdtangle for instagram": [
        ["Account", "User Name", "Post Created", "URL", "Title", "Description", "Image Text"],
        ["Clinic", "clinic", "2021-04-14 12:31:00 EDT", LINK, "", "It works", "I"],
    ],
    "content library": [
        ["id", "creation_time", "text", "post_owner.name", "surface.name", "mcl_url"],
        ["1382370945604624386", "2021-04-14T16:31:00+00:00", "It works", "clinic", "S", ""],
    ],
}  # fmt: skip


@pytest.mark.parametrize("vendor", VENDORS)
def test_vendors_columns(read, vendor):
    time = datetime(2021, 4, 14, 16, 31, tzinfo=UTC)
    assert read(table(VENDORS[vendor])).facts == [
        ("x:1382370945604624386", time, "clinic", "It works")
    ]
