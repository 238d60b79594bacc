import pytest

from tests.making import analysis
from tocsin.records import Span
from tocsin.training.corpora import Example
from tocsin.training.measures import intervals, measure

PAIRS = [
    (
        Example(
            id="1", text="x" * 20, techniques=("doubt", "smears"), spans=(Span(0, 10, "doubt"),)
        ),
        analysis("doubt", spans=(Span(5, 10, "doubt"),)),
    ),
    (
        Example(id="2", text="x", techniques=(), spans=()),
        analysis("doubt", spans=(Span(0, 1, "doubt"),)),
    ),
    (Example(id="3", text="x", techniques=(), stance="neutral"), analysis()),
]


def test_measures_match_working_by_hand():
    assert measure(PAIRS) == pytest.approx(
        {
            "techniques_micro": 2 * 1 / (2 + 2),
            "techniques_macro": (2 / 3 + 0) / 2,
            "clean_posts_flagged": 1 / 2,
            "spans": 1 / 2,
            "stance_macro": 1,
        }
    )
    assert measure(PAIRS, count_none=True)["techniques_micro"] == 2 * 2 / (4 + 3)


def test_intervals_narrow_with_more_posts():
    few, many = (intervals(PAIRS * copies, measure)["spans"] for copies in (5, 50))
    assert few[0] < many[0] < 0.5 < many[1] < few[1]
