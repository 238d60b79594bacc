import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.words import hashtags_of, term_name, words_of


@pytest.mark.parametrize(
    "written",
    [
        "VACCINE",
        "vaccine™",
        "vaccine¹",
        "vac\u00adcine",
        "vac\u200bcine",
        "vaccine\ufe0e",
        "𝐯𝐚𝐜𝐜𝐢𝐧𝐞",
        "vaccíne",
    ],
)
def test_a_word_is_found_however_it_is_dressed(written):
    assert words_of(f"the {written} https://t.co/abc") == ["the", "vaccine"]


def test_hashtags_are_whole_in_any_script():
    text = "#टीका #لِقَاح_كورونا #واکسن\u200cها #AŞI #1 a#b https://x.org/#part"
    assert hashtags_of(text) == ("टीका", "لقاح_كورونا", "واكسنها", "asi")


@pytest.mark.parametrize(
    ("term", "name"),
    [(" #Flu ", "#flu"), ("Bird  Flu", "bird flu"), ("#covid-19", "covid 19"), ("?", "")],
)
def test_a_term_has_one_name(term, name):
    assert term_name(term) == name


@given(st.text())
def test_words_hold_nothing_that_a_query_could_take_for_syntax(text):
    assert all(word and not set(word) & set('"*:() ') for word in words_of(text))
