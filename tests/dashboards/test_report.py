import io
import re

import docx
import pytest

from tests.dashboards.furnishing import ARABIC, CLAIM, furnish
from tests.making import post, write
from tocsin.dashboards.report.blocks import Paragraph, deidentified
from tocsin.dashboards.report.formats import as_word


def test_the_command_writes_both_files_from_the_pages_figures(tocsin, store, tmp_path):
    furnish(store)
    names = tocsin("report", "--since", "7d").stdout.split()
    assert names == ["tocsin-report-2026-03-12.html", "tocsin-report-2026-03-12.docx"]
    page = (tmp_path / names[0]).read_text()
    document = docx.Document(tmp_path / names[1])
    words = "\n".join(paragraph.text for paragraph in document.paragraphs)

    assert page.count('src="data:image/png') == len(document.inline_shapes) == 3
    assert "<script" not in page
    for text in (re.sub(r'src="data:[^"]+"', "", page), words):
        for said in ("205 posts collected", "40 posts against 2 expected", CLAIM, "(6 hours)"):
            assert said in text
        for heading in ("What changed", "Top narratives", "Targets", "Method and limits"):
            assert heading in text
        assert not re.search(r"nurse_|example\.org|92\d{9}|https?:", text)

    assert "may hold edits" in tocsin("report", exits=1).stderr


@pytest.mark.usefixtures("store")
def test_an_empty_store_has_no_report(tocsin):
    assert "no posts" in tocsin("report", exits=1).stderr


def test_a_period_with_nothing_found_still_has_a_report(client_for, store):
    write(store, post())
    assert "No technique or theme was found" in client_for(store).get("/api/report.html").text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RT @some_one: ask @dr.who.bsky.social.", "ask [account]."),
        ("cc @nurse@example.social and ＠wide", "cc [account] and [account]"),
        ("by /u/some-one, or u/other", "by [account], or [account]"),
        ("see HTTP://t.co/a, www.example.org or example.org/p/1", "see [link] [link] or [link]"),
        ("see pic.twitter.com/abc or nurse.bsky.social", "see [link] or [account]"),
        ("write to a.b@example.org, ring +44 20 7946 0000", "write to [address], ring [number]"),
        ("1,200,000 doses, 3.5/10 and/or 2020-2021", "1,200,000 doses, 3.5/10 and/or 2020-2021"),
    ],
)
def test_examples_name_nobody(text, expected):
    assert deidentified(text) == expected


def test_word_takes_any_text_and_runs_arabic_from_the_right():
    blocks = [Paragraph("a\x00b\x0b\ufffe"), Paragraph(ARABIC, "quote")]
    first, second = docx.Document(io.BytesIO(as_word(blocks))).paragraphs
    assert first.text.split() == ["a", "b"]
    assert ["<w:bidi" in one._p.xml for one in (first, second)] == [False, True]
