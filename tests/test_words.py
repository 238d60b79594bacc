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
        "ℹ️vaccine",
    ],
)
def test_a_word_is_found_however_it_is_dressed(written):
    assert words_of(f"the {written} https://t.co/abc") == ["the", "vaccine"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don’t—ÉCOLE 1️⃣ Straße", "don t ecole 1 strasse"),
        ("إِنّ الجُرعــة ٢، واکسن", "ان الجرعه 2 واكسن"),
        ("חִסּוּן टीका १९ 백신", "חסון टीका 19 백신"),
        ("mRNA疫苗 ﾃﾞﾏ", "mrna 疫 苗 デ マ"),
        ("a" + "\u20d0\u200b\u20d2" * 30_000, "a"),
    ],
    ids=["latin", "arabic", "others", "unspaced", "a pile of marks"],
)
def test_the_form_that_stores_keep(text, words):
    assert words_of(text) == words.split()


def test_hashtags_are_whole_in_any_script():
    text = "#टीका #لِقَاح_كورونا #واکسن\u200cها #AŞI #نبيﷺ #1 a#b https://x.org/#part"
    assert hashtags_of(text) == ("टीका", "لقاح_كورونا", "واكسنها", "asi", "نبي")


@pytest.mark.parametrize(
    ("term", "name"),
    [(" #Flu ", "#flu"), ("Bird  Flu", "bird flu"), ("#covid-19", "covid 19"), ("?", "")],
)
def test_a_term_has_one_name(term, name):
    assert term_name(term) == name


@given(st.text())
def test_words_hold_nothing_that_a_query_could_take_for_syntax(text):
    assert all(word and not set(word) & set('"*:() ') for word in words_of(text))
