import errno
import stat
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.making import at, coverage, deletion, post
from tocsin.errors import ConfigError, StoreError
from tocsin.ingest.intake import Intake
from tocsin.ingest.pseudonyms import KEY_FILE, Pseudonyms, folder_key
from tocsin.ingest.terms import Terms, parse_term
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
        ("لقاح", "أخذت اللقاح", "اللقاحات"),
        ("لقاح كورونا", "مطعّم بلقاح كورونا", "لقاح بكورونا"),
        ("الحصبة", "وللحصبة أعراض", "حصبة"),
        ("اللقاح", "لا للقاح", "لقاح"),
        ("سم", "هذا هو السم", "وسم جديد"),
        ("#لقاح", "#لقاح", "#اللقاح"),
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


@pytest.mark.parametrize(
    "term", ["vaccin*", "flu,mpox", "flu, mpox", "لقاح، كورونا", "flu OR mpox", "flu -ad", "#a #b"]
)
def test_a_search_engines_syntax_is_refused_and_not_taken_for_a_phrase(term):
    with pytest.raises(ConfigError, match="give each"):
        Terms([term])


@pytest.mark.parametrize(
    ("term", "parsed"),
    [
        ("“#Flu”", ("#Flu", "#flu", False)),
        ("'-bird flu'", ("bird flu", "bird flu", True)),
        ("–football", ("football", "football", True)),
        ("1,000 cases or more", ("1,000 cases or more", "1 000 cases or more", False)),
    ],
)
def test_a_term_can_be_pasted_from_a_document(term, parsed):
    assert parse_term(term) == parsed


@given(st.text() | st.text("#＃-_ '*aİß٣لأ疫が\u3099\u0301\u200c\ufe0f\udc80™½"))
def test_any_term_is_refused_or_matches_itself_under_a_name_that_holds(text):
    with suppress(ConfigError):
        written, name, _ = parse_term(text)
        assert written.encode()
        assert parse_term(name).name == name
        assert admitted(post(text=written), terms=[name])[0].terms == (name,)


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


def test_the_key_can_be_kept_on_a_drive_with_no_links(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "hardlink_to", Mock(side_effect=OSError(errno.EPERM, "No links")))
    assert folder_key(tmp_path) == folder_key(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [KEY_FILE]


def test_an_emptied_key_is_refused(tmp_path):
    (tmp_path / KEY_FILE).write_text("\n")
    with pytest.raises(StoreError, match="under 16"):
        folder_key(tmp_path)
