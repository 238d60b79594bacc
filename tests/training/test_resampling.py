import random
import re
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.servers.process import skip
from tocsin.errors import ModelError
from tocsin.records import Extent, Span
from tocsin.training.corpora import Example
from tocsin.training.papers.resampling import edited, read_wordnet, resampled
from tocsin.training.recipe import Recipe
from tocsin.training.variant import Edit, Variant

# The words of the span are in capitals, and so are their synonyms.
TEXT = "Well, their jab is PURE DEADLY POISON, say 😷 doctors\n(and nurses)."
POST = Example(
    id="1",
    text=TEXT,
    techniques=("loaded_language",),
    spans=(Span(TEXT.index("PURE"), TEXT.index(", say"), "loaded_language"),),
    targets=(Extent(TEXT.index("jab"), TEXT.index(" is")),),
)
SYNONYMS = {"deadly": ["LETHAL"], "poison": ["TOXICANT"], "doctors": ["medics"]}


def covered(example, marks):
    return [word for mark in marks for word in example.text[mark.start : mark.end].split()]


@given(st.sampled_from(["synonym", "swap", "delete"]), st.integers())
def test_a_span_follows_its_words(edit, seed):
    copy = edited(POST, edit, SYNONYMS, random.Random(seed))
    assert covered(copy, copy.spans) == re.findall("[A-Z]{2,}", copy.text) != []
    assert covered(copy, copy.targets) == re.findall("jab", copy.text)


@given(st.integers())
def test_an_inserted_word_joins_a_span_only_from_within(seed):
    copy = edited(POST, "insert", SYNONYMS, random.Random(seed))
    (span,) = copy.spans
    assert re.fullmatch("PURE .*DEADLY .*POISON", copy.text[span.start : span.end])
    assert len(re.findall("LETHAL|TOXICANT|medics", copy.text)) == 2


@pytest.mark.parametrize("edit", get_args(Edit))
def test_each_edit_makes_new_posts_and_takes_any_text(edit):
    dice = random.Random(0)
    assert len({edited(POST, edit, SYNONYMS, dice).text for _ in range(20)}) > 2
    for text in ("", " ", "!"):
        assert edited(Example(id="1", text=text), edit, SYNONYMS, dice).text == text.strip()


def test_the_classes_are_evened_out():
    posts = (
        [POST] * 3 + [Example(id="2", text="a", techniques=())] * 9 + [Example(id="3", text="b")]
    )

    def ids(**settings):
        plan = Recipe(name="any", corpora=(), variant=Variant(**settings))
        return "".join(sorted(post.id for post in resampled(posts, plan)))

    assert ids(undersample=True) == "1112223"
    assert ids(augment=("swap", "delete")) == "1" * 9 + "2" * 9 + "3"


def test_synonyms_come_from_wordnet():
    with pytest.raises(ModelError, match="wordnet-base"):
        read_wordnet(Path("nowhere"))
    if not Path(Variant().wordnet).exists():
        skip("WordNet is not installed.")
    synonyms = read_wordnet(Path(Variant().wordnet))
    assert "physician" in synonyms["doctor"]
    assert "in" not in synonyms
