from tests.making import post
from tocsin.records import UNKNOWN_ORIGINAL, AnalysedPost
from tocsin.storage.entries import Entry, merged, origin_of, remains_of


def is_repost_of(repost_text, text):
    return origin_of(post(2, repost_text, repost_of=UNKNOWN_ORIGINAL)) in remains_of(post(1, text))


def test_a_cut_repost_is_known_by_its_opening():
    text = "#AVeryLongCampaignHashtagIndeed " * 8
    assert is_repost_of(f"RT @someone: {text}"[:139] + "…", text)


def test_posts_that_only_begin_alike_are_not_confused():
    assert not is_repost_of("RT @a: Read this https://t.co/a", "Read this https://t.co/b")
    assert not is_repost_of("RT @a: 💉 https://t.co/a", "https://t.co/b")


def test_a_later_copy_supplies_what_the_first_lacked():
    bare, full = post(repost_of=UNKNOWN_ORIGINAL), post(repost_of="7", author="a", url="u")
    for first, second in ((bare, full), (full, bare)):
        assert merged(Entry(first), AnalysedPost(second, None)).post == full
