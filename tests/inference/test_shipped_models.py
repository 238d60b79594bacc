"""The shipped weights, on cases that nobody would dispute."""

import random

import numpy as np
import pytest

import tocsin
from tocsin.errors import ModelError
from tocsin.inference.analyser import LocalAnalyser
from tocsin.inference.loading import WEIGHTS

RANT = "Big Pharma wants you sheeple to inject their poison. #NoVaccinePassports"
NEWS = "The county reported 14 new confirmed cases and two deaths on Tuesday."
ARABIC_RANT = "هذا اللقاح سم قاتل ومؤامرة قذرة من المجرمين ولن نكون فئران تجارب"


def marked(text, analysis, technique):
    return [text[span.start : span.end] for span in analysis.spans if span.technique == technique]


def test_a_rant_is_marked_on_the_right_words(analyser):
    text = f"RT @someone: 💉💉 @another https://t.co/abc {RANT}"
    (analysis,) = analyser.analyse([text], ["en"])
    assert analysis.stance == "opposes"
    assert "poison" in " ".join(marked(text, analysis, "loaded_language"))
    assert "Big Pharma" in " ".join(marked(text, analysis, "name_calling"))
    assert marked(text, analysis, "slogans") == ["#NoVaccinePassports"]
    assert ("big pharma", "name_calling") in [(one.target, one.technique) for one in analysis.links]


def test_plain_news_has_themes_and_no_technique(analyser):
    (analysis,) = analyser.analyse([NEWS], ["en"])
    assert (analysis.techniques, analysis.themes) == ((), ("confirmed", "deceased"))
    assert analysis.stance == "neutral"


def test_posts_are_routed_by_language():
    english, arabic, thai = tocsin.analyse([RANT, ARABIC_RANT, "ฉีดวัคซีนแล้ววันนี้"])
    assert english.model.startswith("compact-en@")
    assert arabic.model.startswith("compact-ar@")
    assert "loaded_language" in arabic.techniques
    assert thai is None


def test_the_end_of_a_long_post_is_read(analyser):
    text = f"{NEWS} " * 60 + RANT
    (analysis,) = analyser.analyse([text], ["en"])
    assert marked(text, analysis, "slogans") == ["#NoVaccinePassports"]


def test_a_posts_analysis_does_not_depend_on_its_neighbours(analyser):
    dice = random.Random(0)
    words = f"{RANT} {NEWS}".split()
    texts = ["", NEWS * 30, *(" ".join(dice.choices(words, k=12)) for _ in range(60))]
    alone = [analyser.analyse([text], ["en"])[0] for text in texts]
    assert analyser.analyse(texts, ["en"] * len(texts)) == alone


def test_embeddings_lie_in_one_space_for_both_languages():
    texts = [NEWS, "سجلت الوزارة 20 إصابة جديدة وحالتي وفاة اليوم", RANT]
    news, arabic_news, rant = (
        np.frombuffer(analysis.embedding, np.int8).astype(float)
        for analysis in tocsin.analyse(texts)
    )
    assert news @ arabic_news > 2 * abs(news @ rant)


@pytest.mark.comparison
def test_roberta_is_joined_on_first_use_and_leaves_arabic_to_compact():
    english, arabic = LocalAnalyser("roberta").analyse([RANT, ARABIC_RANT], ["en", "ar"])
    assert english.model.startswith("roberta-en@")
    assert marked(RANT, english, "slogans") == ["#NoVaccinePassports"]
    assert arabic.model.startswith("compact-ar@")


def test_all_the_weights_fit_in_fifty_megabytes():
    assert sum(file.stat().st_size for file in WEIGHTS.rglob("*.*")) < 50_000_000


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"model": "large"}, "compact or roberta"),
        ({"model": "."}, "not a model"),
        ({"scheme": "x"}, "health"),
    ],
)
def test_a_wrong_choice_of_model_says_what_there_is(choice, message):
    with pytest.raises(ModelError, match=message):
        LocalAnalyser(**choice)
