import pytest

from tocsin.analysis.export import given_id
from tocsin.ingest.intake import Intake
from tocsin.ingest.pseudonyms import Pseudonyms
from tocsin.ingest.terms import Terms

TWEET = "1382370945604624386"


def keys(outcome):
    return [post.key for post in Intake(Terms(), Pseudonyms("key")).admit(outcome.posts)]


def test_row_numbers_of_two_files_never_merge(read):
    one = read("id,date,text\n1,2026-03-02,first file\n")
    other = read("id,date,text\n1,2026-03-02,second file\n")
    assert keys(one) != keys(other)
    assert given_id(one.posts[0].id) == "1"


@pytest.mark.parametrize(
    "id_",
    [
        "1.38E+18",
        '"1,38237E+18"',
        "1380000000000000000",
        "1382370945604620000",
        "1.382.370.945.604.620.000",
        "NaN",
        "",
    ],
)
def test_ids_that_a_spreadsheet_spoilt_never_merge_posts(read, id_):
    one, other = (read(f"id,date,text\n{id_},2021-04-14,{text}\n") for text in "ab")
    assert keys(one) != keys(other)


def test_a_link_restores_a_spoilt_id(read):
    outcome = read(f"id,url,text\n1.38E+18,https://twitter.com/ana/status/{TWEET}?s=1,a\n")
    assert (outcome.posts[0].key, outcome.posts[0].url) == (
        f"x:{TWEET}",
        f"https://x.com/i/status/{TWEET}",
    )


def test_a_true_id_that_ends_in_zeros_is_kept(read):
    id_ = int(TWEET) // 2_560_000 * 2_560_000
    assert keys(read(f"id,date,text\n{id_},2021-04-14,a\n")) == [f"x:{id_}"]


@pytest.mark.parametrize("column", ["post_id", "link"])
def test_an_id_that_rows_only_refer_to_never_merges_them(read, column):
    shared = f"https://x.com/ana/status/{TWEET}"
    outcome = read(f"{column},date,text\n{shared},2021-04-14,a\n{shared},2021-04-15,b\n")
    assert len(set(keys(outcome))) == 2


@pytest.mark.parametrize(("time", "other"), [("2021-04-14", "ana"), ("2021-04-14 16:31", "bo")])
def test_replies_to_one_post_at_one_time_never_merge(read, time, other):
    outcome = read(f"post_id,date,author,text\n{TWEET},{time},ana,a\n{TWEET},{time},{other},b\n")
    assert len(set(keys(outcome))) == 2


def test_authors_whose_ids_a_spreadsheet_spoilt_are_unknown(read):
    outcome = read("user_id,text\n1.2E+18,a\n77.0,b\n")
    assert [post.author for post in outcome.posts] == [None, "77"]


@pytest.mark.parametrize(
    "content",
    ["a\nb\n", "author,text\nana,a\nbo,a\n", "date,text\n2026-03-02,a\n2026-03-03,a\n"],
)
def test_keys_do_not_depend_on_a_files_name_age_or_order(read, content):
    *header, first, second = content.splitlines(keepends=True)
    before = keys(read(content, "one.txt"))
    assert len(set(before)) == 2
    assert keys(read("".join([*header, second, first]), "other.txt")) == before[::-1]


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://www.facebook.com/10/posts/737", "facebook:737"),
        ("https://www.facebook.com/10/posts/737?comment_id=9", "facebook:"),
        ("https://www.instagram.com/p/Ab-c/", "instagram:Ab-c"),
        ("https://www.reddit.com/r/jabs/comments/lt74vw/title/", "reddit:lt74vw"),
        ("https://www.reddit.com/r/jabs/comments/lt74vw/title/haflpmt/", "reddit:haflpmt"),
        ("https://news.example/status/12", "file:"),
    ],
)
def test_a_link_shows_the_platform(read, url, key):
    assert read(f"date,url,text\n2026-03-02,{url},a\n").posts[0].key == key


def test_the_platform_can_be_a_column_or_a_flag(read):
    content = f"id,platform,text\n{TWEET},Twitter,a\n"
    assert keys(read(content)) == [f"x:{TWEET}"]
    assert keys(read(content, platform="other")) == [f"other:{TWEET}"]
