import pytest
from pydantic import TypeAdapter, ValidationError

from tests.analysis.claims import saying
from tests.making import at, post, write
from tocsin.analysis.following import behind
from tocsin.analysis.monitor import Monitor
from tocsin.analysis.themes import OwnTheme, Theming
from tocsin.config.narratives import STARTER_THEMES, OwnThemes, ThemeSettings
from tocsin.errors import ConfigError
from tocsin.ingest.terms import Terms
from tocsin.storage.entries import Field
from tocsin.storage.store import Query


def analyse(texts):
    return [None if text == "ไทย" else saying(text, "example")[1] for text in texts]


def apply(store, **themes):
    own = [OwnTheme(name, ThemeSettings(**one), Terms, analyse) for name, one in themes.items()]
    Monitor(store, lambda: [Theming(store, own)]).catch_up()


def having(store, theme):
    return {entry.post.id for entry in store.scan(Query().where(Field.THEME, theme))}


def test_a_changed_definition_is_applied_to_stored_posts(any_store):
    write(any_store, post(1, "MEASLES is back"), post(2, "A red rash"), post(3, "عودة الحَصبة"))
    apply(any_store, measles={"keywords": ["measles", "حصبة"]})
    assert having(any_store, "measles") == {"1", "3"}
    apply(any_store, measles={"keywords": ["red rash"]})
    assert having(any_store, "measles") == {"2"}
    apply(any_store)
    assert having(any_store, "measles") == set()
    write(any_store, post(4))
    assert not behind(any_store)


def test_examples_find_like_posts_unless_a_keyword_excludes(store):
    write(
        store,
        saying("garlic cures", "like"),
        saying("garlic cures", "excluded", text="A recipe with garlic"),
        saying("football", "unlike"),
        (post("not analysed", "an onion"), None),
    )
    apply(store, remedies={"examples": ["garlic cures"], "keywords": ["onion", "-recipe"]})
    assert having(store, "remedies") == {"like", "not analysed"}


def test_an_edit_is_judged_again_and_an_erased_post_keeps_its_themes(store):
    write(store, post("old", "measles"), post("edited", "measles", 5))
    apply(store, measles={"keywords": ["measles"]})
    store.expire(at(9), text_before=at(1))
    write(store, post("edited", "mumps", 5, edited_at=at(6)))
    apply(store, measles={"keywords": ["measles"]})
    assert having(store, "measles") == {"old"}
    apply(store, measles={"keywords": ["rubeola"]})
    assert having(store, "measles") == {"old"}


def test_an_example_that_no_model_covers_is_refused(store):
    write(store, saying("claim", 1))
    with pytest.raises(ConfigError, match="of the theme mine is in no language"):
        apply(store, mine={"examples": ["ไทย"]})


@pytest.mark.parametrize(
    ("themes", "message"),
    [
        ({"mine": {}}, "give it keywords"),
        ({"mine": {"keywords": ["-only"]}}, "give it keywords"),
        ({"Loaded language": {"keywords": ["a"]}}, "is built in"),
        ({"a|b": {"keywords": ["a"]}}, "letters, digits"),
    ],
)
def test_a_theme_that_cannot_work_is_refused(themes, message):
    with pytest.raises(ValidationError, match=message):
        TypeAdapter(OwnThemes).validate_python(themes)


def test_the_starters_sort_plain_cases(store):
    texts = {
        "cause": "It was a lab leak",
        "illness": "أعراض جديدة",
        "treatment": "#Ivermectin works",
        "interventions": "No more lockdowns",
        "information": "That is fake news",
    }
    write(store, *(post(name, text) for name, text in texts.items()))
    apply(store, **{name: one.model_dump() for name, one in STARTER_THEMES.items()})
    assert {name: having(store, name) for name in STARTER_THEMES} == {n: {n} for n in texts}
