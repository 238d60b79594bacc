"""Offsets survive the trip to the model and back."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer

from tocsin.inference.language import language_of
from tocsin.inference.loading import WEIGHTS
from tocsin.inference.manifest import TOKENIZER_FILE
from tocsin.inference.spans import whole_words
from tocsin.inference.view import view_of
from tocsin.inference.windows import Windower

PIECES = [
    "RT @a_b: ",
    "@some.one ",
    "https://t.co/x ",
    "poison ",
    "لِقَــاح ",
    "💉",
    "𝐛𝐨𝐥𝐝",
    "\n",
    "ﷺ",
    "#tag",
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=6), max_size=12).map("".join)


def test_the_model_sees_no_names_links_or_vowel_marks():
    view = view_of("RT @ann: @bob.bsky.social 𝐧𝐨 https://t.co/x أَمـل\na@b.org")
    assert view.text == "@user no http امل a@b.org"


@pytest.mark.parametrize(
    ("seen", "stored"),
    [("poison", "poison"), ("@user", "@someone"), ("us", "@someone"), ("لقاح", "لِقَاح")],
)
def test_a_stretch_of_the_view_maps_to_the_words_it_stands_for(seen, stored):
    text = "RT @a: 💉 @someone https://t.co/abc poison لِقَاح"
    view = view_of(text)
    start = view.text.index(seen)
    assert text[slice(*view.to_stored(start, start + len(seen)))] == stored


@given(texts, st.data())
def test_any_stretch_of_the_view_maps_inside_the_text_and_back_over_itself(text, data):
    view = view_of(text)
    if view.text:
        start = data.draw(st.integers(0, len(view.text) - 1))
        end = data.draw(st.integers(start + 1, len(view.text)))
        first, last = view.to_stored(start, end)
        assert 0 <= first < last <= len(text)
        again = view.from_stored(first, last)
        assert again[0] <= start
        assert again[1] >= end


@pytest.mark.parametrize(
    ("text", "ranges", "expected"),
    [
        ("the sheeple obey", [(6, 8)], ["sheeple"]),
        ("say #NoJab now", [(7, 9)], ["#NoJab"]),
        ("#one#two", [(4, 5)], ["#two"]),
        ("I don't trust it", [(6, 13)], ["don't trust"]),
        ("a big lie here", [(1, 6), (3, 9)], ["big lie"]),
        ("a  b", [(1, 3)], []),
    ],
)
def test_spans_take_whole_words(text, ranges, expected):
    assert [text[start:end] for start, end in whole_words(text, ranges)] == expected


@settings(max_examples=60)
@given(texts, st.sampled_from(["en", "ar"]))
def test_marks_stay_inside_any_text(analyser, noise, lang):
    text = f"{noise} Big Pharma poison, the liars! {noise}"
    (analysis,) = analyser.analyse([text], [lang])
    mentions = [mention for link in analysis.links for mention in link.mentions]
    for mark in [*analysis.spans, *analysis.targets, *analysis.entities, *mentions]:
        assert 0 <= mark.start < mark.end <= len(text)
    assert {span.technique for span in analysis.spans} <= set(analysis.techniques)


@cache
def windower(model):
    return Windower(Tokenizer.from_file(str(WEIGHTS / model / TOKENIZER_FILE)))


@settings(max_examples=150, deadline=None, derandomize=True)
@given(texts, texts, st.sampled_from(["compact-en", "compact-ar", "roberta-en"]))
def test_a_words_tokens_lead_back_to_that_word_amid_any_text(before, after, model):
    text = f"{before} sheeple {after}"
    view = view_of(text)
    start, end = view.from_stored(len(before) + 1, len(before) + 8)
    offsets = [token for window in windower(model)([view.text]) for token in window.offsets]
    own = [token for token in offsets if token[0] < end and token[1] > start]
    ((first, past),) = [view.to_stored(*word) for word in whole_words(view.text, own)]
    assert text[first:past] == "sheeple"


@pytest.mark.parametrize(
    ("text", "claimed", "expected"),
    [
        ("RT @abc: วัคซีน Pfizer ดีมาก https://t.co/x", None, "th"),
        ("La vacuna es segura y gratuita", "und", "es"),
        ("اللقاح ده مش كويس خالص", "", "ar"),
        ("NO VACCINE PASSPORTS", None, "en"),
        ("#COVID19", "qht", "en"),
        ("𝐓𝐡𝐞 𝐯𝐚𝐜𝐜𝐢𝐧𝐞 𝐢𝐬 𝐩𝐨𝐢𝐬𝐨𝐧", None, "en"),
        ("😷 https://t.co/x @abc", None, "und"),
        ("anything", "EN-gb", "en"),
    ],
)
def test_language_is_detected_where_none_is_given(text, claimed, expected):
    assert language_of(text, claimed) == expected
