import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.making import at, coverage, deletion, post
from tocsin.errors import ConfigError, StoreError
from tocsin.ingest.intake import Intake
from tocsin.ingest.pseudonyms import KEY_FILE, Pseudonyms, folder_key
from tocsin.ingest.terms import Terms
from tocsin.records import MAX_TEXT_LENGTH, UNKNOWN_ORIGINAL, Reject

PSEUDONYMS = Pseudonyms("key")


def admitted(*events, terms=()):
    return Intake(Terms(terms), PSEUDONYMS).admit(events)


@pytest.mark.parametrize(
    ("term", "matching", "other"),
    [
        ("#टीका", "आज #टीका लगा", "आज #ट और #टीकाकरण"),
        ("#لقاح_كورونا", "#لَقَاح_كُورونا اليوم", "#لقاح اليوم"),
        ("لقاح كورونا", "#لقاح_كورونا", "كورونا لقاح"),
        ("#واکسن\u200cها", "#واكسنها", "#واکسن"),
        ("aşı", "AŞI oldum", "aşılar"),
        ("วัคซีน", "ฉีดวัคซีนแล้ว", "ฉีดยาแล้ว"),
        ("疫苗", "我打了疫苗。", "疫情下的树苗"),
        ("flu", "#Flu season", "influence https://a.example/flu"),
        ("#flu", "(#FLU)", "flu #fluid"),
        ("covid-19", "COVID 19!", "covid in 19 states"),
        ("side effects of", "Side  effects\nof it", "side effects often"),
    ],
)
def test_terms_match_whole_words_in_any_script(term, matching, other):
    assert [one.id for one in admitted(post(1, matching), post(2, other), terms=[term])] == ["1"]


def test_terms_can_exclude():
    posts = post(1, "flu shot"), post(2, "flu shot #ad"), post(3, "weather")
    assert [one.id for one in admitted(*posts, terms=["flu", "-#ad"])] == ["1"]
    assert [one.id for one in admitted(*posts, terms=["-flu shot"])] == ["3"]


PHRASES = st.lists(st.sampled_from("abc"), min_size=1, max_size=4).map(" ".join)


@given(st.lists(PHRASES, min_size=1), PHRASES)
def test_a_post_carries_every_term_that_occurs_in_it(terms, text):
    occurring = tuple(sorted({term for term in terms if term in text}))
    assert Terms(terms).match(text, ()) == (occurring or None)


def test_a_term_needs_something_to_look_for():
    with pytest.raises(ConfigError, match="no letters"):
        Terms(["#"])


def test_an_edit_that_no_longer_matches_can_only_replace():
    (edit,) = admitted(post(1, "weather", edited_at=at(1)), terms=["flu"])
    assert edit.only_if_stored


def test_authors_leave_as_pseudonyms():
    written, removal = admitted(post(author="@Ana"), deletion(author="ana"))
    assert written.author == removal.author == PSEUDONYMS("test", "ana")
    assert written.author not in (Pseudonyms("other")("test", "ana"), PSEUDONYMS("x", "ana"))


def test_a_post_with_no_id_is_named_by_author_time_and_text():
    posts = post(""), post(""), post("", "other"), post("", hours=1), post("", author="ana")
    ids = [one.id for one in admitted(*posts)]
    assert ids[0] == ids[1]
    assert len(set(ids)) == 4


def test_a_repost_is_known_by_its_text():
    reposts = admitted(post(1, "RT @ana: news"), post(2, "Please RT @ana: news"))
    assert [one.repost_of for one in reposts] == [UNKNOWN_ORIGINAL, None]


@pytest.mark.parametrize(
    "bad", [post(text="x" * (MAX_TEXT_LENGTH + 1)), post("é" * 300), post("\0")]
)
def test_a_post_past_a_limit_becomes_a_reject(bad):
    assert [type(event) for event in admitted(bad)] == [Reject]


def test_coverage_says_what_was_listened_for():
    assert admitted(coverage(0, 1), terms=["Flu", "-ad"])[0].terms == ("flu",)


def test_the_key_is_made_once_and_private(tmp_path):
    assert folder_key(tmp_path / "new") == folder_key(tmp_path / "new") != folder_key(tmp_path)
    assert stat.S_IMODE((tmp_path / KEY_FILE).stat().st_mode) == 0o600


def test_an_emptied_key_is_refused(tmp_path):
    (tmp_path / KEY_FILE).write_text("\n")
    with pytest.raises(StoreError, match="under 16"):
        folder_key(tmp_path)
