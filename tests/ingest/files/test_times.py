import os
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.ingest.files.conftest import read_path
from tocsin.errors import InputError
from tocsin.ingest.files.times import Times

TIME = datetime(2021, 4, 14, 16, 31, tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    [
        "2021-04-14T16:31:00.000Z",
        "2021-04-14 19:31+03:00",
        "2021-04-14 16:31:00 UTC",
        "2021-04-14 12:31:00 EDT",
        "2021/4/14 16:31",
        "2021-04-14T00:00:00 16:31:00",
        "Wed Apr 14 16:31:00 +0000 2021",
        "Wed, 14 Apr 2021 18:31:00 +0200",
        "Wed Apr 14 2021 19:31:00 GMT+0300 (Arabian Standard Time)",
        "April 14, 2021 at 4:31 PM",
        "Apr 14, 2021 · 4:31 PM UTC",
        "14-Apr-21 16:31",
        "14/04/2021 16:31",
        "14.04.2021, 16:31",
        "4/14/21 4:31\u202fPM",
        "٢٠٢١-٠٤-١٤ ١٦:٣١",
        "14\u200f/04\u200f/2021 ٤:٣١ م",
        "١٤ نيسان ٢٠٢١، ٤:٣١ م",
        "14 avril 2021 à 16h31",
        "14 de abril de 2021 4:31 p. m.",
        "14.4.2021 klo 16.31",
        "2021-04-14 16.31",
        "2021-04-14 16-31-00",
        "2021. 04. 14. 16:31",
        "2021年4月14日 下午4:31",
        "2021년 4월 14일 오후 4:31",
        "4:31 PM - 14 Apr 2021",
        "2021-04-14 12:31:00 -0400 EDT",
        "1618417860",
        "1618417860.0",
        "1618417860000",
        "1618417860000000",
        "20210414163100",
        "44300.688194444",
    ],
)
def test_spellings(text):
    assert Times().read(text) == TIME


@pytest.mark.parametrize(
    "text",
    ["April 2021", "14 April", "16:31", "7", "2021", "1.61842E+12", "9999-12-31", "31/31/2021"],
)
def test_part_of_a_time_is_never_made_whole(text):
    with pytest.raises(InputError):
        Times().read(text)


@given(st.text("0123456789/-.: TZ+AprM٣²", max_size=30))
def test_any_text_is_a_time_or_a_reason(text):
    try:
        assert Times().read(text).tzinfo is UTC
    except InputError as error:
        str(error).encode()


def test_a_zone_applies_only_to_times_that_have_none():
    times = Times(zone=ZoneInfo("Asia/Kolkata"))
    for text in ("2021-04-14 22:01", "2021-04-14 22:01 IST", "2021-04-14T16:31Z", "1618417860"):
        assert times.read(text) == TIME
    with pytest.raises(InputError, match="--timezone"):
        Times().read("2021-04-14 22:01 IST")


def test_zoneless_times_are_remarked_on(read):
    assert "read as UTC" in next(read("date,text\n2021-04-14 16:31,a\n").reading.remarks())
    assert not list(read("date,text\n2021-04-14 16:31Z,a\n").reading.remarks())


@pytest.mark.parametrize(("last", "month"), [("25/04/2021", 4), ("04/25/2021", 3)])
def test_one_telling_date_anywhere_settles_the_order(read, last, month):
    outcome = read("date,text\n" + "03/04/2021,a\n" * 500 + f"{last},b\n")
    assert {post.created_at.month for post in outcome.posts[:500]} == {month}


@pytest.mark.parametrize(
    "dates", [["03/04/2021"], ["25/03/21"], ["03/04/2021", "25/04/2021", "04/25/2021"]]
)
def test_an_order_is_never_guessed(read, dates):
    outcome = read("date,text\n" + "".join(f"{date},a\n" for date in dates))
    assert not outcome.posts
    assert "--date-format dmy" in outcome.reading.failure


def test_a_stray_date_of_unknown_order_costs_only_its_row(read):
    outcome = read("date,text\n03/04/2021,a\n" + "2021-04-14,b\n" * 9)
    assert outcome.texts == ["b"] * 9
    assert "--date-format dmy" in outcome.rejects[0].reason


def test_posts_with_no_time_are_kept_whatever_the_files_own_time(tmp_path):
    (tmp_path / "notes.txt").write_text("a\n")
    os.utime(tmp_path / "notes.txt", (0, 0))
    assert read_path(tmp_path / "notes.txt").texts == ["a"]


@pytest.mark.parametrize(("pattern", "month"), [("dmy", 4), ("mdy", 3), ("%m/%d/%Y", 3)])
def test_an_order_can_be_given(pattern, month):
    assert Times(pattern).read("03/04/2021").month == month
