from hypothesis import given
from hypothesis import strategies as st

from tocsin.dashboards.highlighting import Piece, pieces_of
from tocsin.records import Extent, Span

ends = st.integers(0, 30)
spans = st.lists(st.builds(Span, ends, ends, st.sampled_from(["doubt", "smears", "slogans"])))


def test_overlapping_spans_share_their_common_words():
    marks = [Span(0, 7, "doubt"), Span(4, 13, "smears")]
    assert pieces_of("one two three", marks, [Extent(8, 13)]) == [
        Piece("one ", ("doubt",), (), False),
        Piece("two", ("doubt", "smears"), ("doubt",), False),
        Piece(" ", ("smears",), (), False),
        Piece("three", ("smears",), ("smears",), True),
    ]


def test_a_span_never_splits_an_emoji():
    pieces = pieces_of("a 👨‍👩‍👧 b", [Span(4, 5, "doubt")])
    assert [piece.text for piece in pieces] == ["a ", "👨‍👩‍👧", " b"]


@given(st.text("ab 😷ق", max_size=25), spans)
def test_each_character_has_exactly_the_techniques_of_its_spans(text, marks):
    pieces = pieces_of(text, marks)
    assert "".join(piece.text for piece in pieces) == text
    assert [set(piece.techniques) for piece in pieces for _ in piece.text] == [
        {span.technique for span in marks if span.start <= place < span.end}
        for place in range(len(text))
    ]
