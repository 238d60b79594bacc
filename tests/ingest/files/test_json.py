import json
from datetime import UTC, datetime

import pytest

from tocsin.ingest.files.opening import MAX_LINE_LENGTH

TIME = datetime(2021, 4, 14, 16, 31, tzinfo=UTC)
POSTS = [
    {"id": 500000000000000011, "Date": 1618417860, "user": {"screen_name": "ana"}, "text": "a"},
    {"text": "b", "id": "500000000000000012", "date": "2021-04-14T16:31Z", "author": "bo"},
]
FACTS = [
    ("file:500000000000000011", TIME, "ana", "a"),
    ("file:500000000000000012", TIME, "bo", "b"),
]
LINES = "\n".join(map(json.dumps, POSTS))
SAVED = {
    "lines": LINES,
    "windows": ("\n" + LINES + "\n\n").replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": LINES.encode("utf-16"),
    "array": json.dumps(POSTS),
    "indented array": json.dumps(POSTS, indent=2),
    "indented objects": "\n".join(json.dumps(post, indent=2) for post in POSTS),
    "wrapped": json.dumps({"count": 2, "data": POSTS}),
    "indented and wrapped": json.dumps({"count": 2, "posts": POSTS}, indent=2),
    "not a number": LINES.replace('"text"', '"likes": NaN, "text"'),
}


@pytest.mark.parametrize("way", SAVED)
def test_json_reads_the_same_however_it_was_saved(read, way):
    outcome = read(SAVED[way], "posts")
    assert (outcome.facts, outcome.rejects) == (FACTS, [])


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("line", ['{"text": "cut', "junk", "7", '{"id": 3}', '{"a":' * 5000])
def test_a_bad_line_costs_no_other(read, line, first):
    outcome = read(f"{line}\n{LINES}" if first else LINES.replace("\n", f"\n{line}\n"), "posts")
    assert outcome.facts == FACTS
    assert [reject.raw for reject in outcome.rejects] == [line[:10_000]]


def test_an_oversized_first_line_costs_no_other(read):
    outcome = read(json.dumps({"text": "a" * MAX_LINE_LENGTH}) + f"\n{LINES}", "posts")
    assert (outcome.facts, len(outcome.rejects)) == (FACTS, 1)


def test_half_a_character_is_replaced(read):
    assert read([{"text": "cut \ud83d", "lang": "\udc80"}]).texts == ["cut \ufffd"]


@pytest.mark.parametrize("indent", [1, None])
@pytest.mark.parametrize("value", [{"text": "café"}, {"data": [{"text": "café"}]}])
def test_another_encoding_is_noticed_at_any_depth(read, value, indent):
    content = json.dumps(value, ensure_ascii=False, indent=indent).encode("cp1252")
    assert "--encoding" in read(content, "posts.json").reading.failure


def test_a_first_line_that_was_broken_in_two_costs_no_other(read):
    assert read(f'{{"text": "one\ntwo"}}\n{LINES}', "posts").facts == FACTS


def test_a_post_with_no_time_among_dated_ones_is_rejected(read):
    assert [reject.reason for reject in read([*POSTS, {"text": "c"}]).rejects] == ["it has no time"]


def test_no_field_for_the_text_gets_one_sentence(read):
    outcome = read([{"words": "a"}] * 500)
    assert "--text-column" in outcome.reading.failure
    assert not outcome.rejects


def test_a_long_document_is_read_up_to_where_it_breaks(read):
    document = json.dumps([{"text": f"post {number}"} for number in range(9000)], indent=1)
    assert len(read(document, "posts.json").posts) == 9000
    outcome = read(document[:-8], "posts.json")
    assert len(outcome.posts) == 8999
    assert "cut short" in outcome.reading.failure


def tweet(id_, **fields):
    created = "Wed Apr 14 16:31:00 +0000 2021"
    return {"id_str": id_, "created_at": created, "user": {"screen_name": "ana"}} | fields


def test_twitter_v1_gives_a_retweet_its_originals_full_text(read):
    original = tweet(
        "1", text="cut…", truncated=True, extended_tweet={"full_text": "R&amp;D whole"}
    )
    notices = [{"limit": {"track": 3}}, {"delete": {"status": {"id_str": "9"}}}]
    outcome = read([tweet("2", text="RT @ana: cut…", retweeted_status=original), *notices])
    assert outcome.facts == [("x:2", TIME, "ana", "R&D whole")]
    assert (outcome.posts[0].repost_of, outcome.posts[0].truncated) == ("1", False)
    assert [deletion.id for deletion in outcome.deletions] == ["9"]


def test_one_tweet_has_one_key_in_every_format(read):
    id_, time, text = "1382370945604624386", "2021-04-14T16:31:00.000Z", "R&amp;D\nworks"
    v2 = {"id": id_, "created_at": time, "text": text, "author_id": "7"}
    users = {"users": [{"id": "7", "username": "ana"}]}
    result = {
        "rest_id": id_,
        "core": {"user_results": {"result": {"core": {"screen_name": "ana"}}}},
        "note_tweet": {"note_tweet_results": {"result": {"text": text}}},
        "legacy": {"created_at": tweet("")["created_at"], "full_text": "R…"},
    }
    files = [
        [tweet(id_, full_text=text)],
        [{"data": [v2], "includes": users}],
        [{"data": v2, "includes": users}],
        [v2 | {"author": users["users"][0]}],
        [{"source_platform": "twitter.com", "data": {"tweet": result}}],
        f"id,created_at,text,author.username,__twarc.version\n{id_},{time},R&amp;D\\nworks,ana,2\n",
        f'id,date,text,screen_name\n{id_},{time},"{text}",ana\n',
    ]
    for content in files:
        assert read(content).facts == [(f"x:{id_}", TIME, "ana", "R&D\nworks")]


def test_reddit(read):
    common = {"subreddit": "jabs", "created_utc": "1618417860", "author": "[deleted]"}
    outcome = read(
        [
            common | {"id": "a", "title": "Head", "selftext": "R&amp;D"},
            common | {"id": "b", "title": "Head", "selftext": "[removed]"},
            common | {"id": "c", "body": "Reply", "author": "bo", "created_utc": 1618417860.0},
            common | {"id": "d", "body": "[deleted]"},
        ]
    )
    assert outcome.facts == [
        ("reddit:a", TIME, None, "Head\n\nR&D"),
        ("reddit:b", TIME, None, "Head"),
        ("reddit:c", TIME, "bo", "Reply"),
    ]
    assert [deletion.id for deletion in outcome.deletions] == ["d"]


@pytest.mark.parametrize("indent", [1, None])
def test_telegram(read, indent):
    times = {"date": "2021-04-14T19:31:00", "date_unixtime": "1618417860", "from_id": "user5"}
    messages = [
        {"id": 1, "type": "service", "text": ""} | times,
        {"id": "2", "type": "message", "text": ["See ", {"type": "hashtag", "text": "#jab"}]}
        | times,
    ]
    chats = [
        {"name": "News", "type": "channel", "id": id_, "messages": messages} for id_ in (7, 8.0)
    ]
    facts = [(f"telegram:{id_}/2", TIME, "user5", "See #jab") for id_ in (7, 8)]
    account = {"about": "An export", "contacts": {"list": []}, "chats": {"list": chats}}
    assert read(json.dumps(chats[0], indent=indent), "result.json").facts == facts[:1]
    assert read(json.dumps(account, indent=indent), "result.json").facts == facts


def test_zeeschuimer_beyond_x(read):
    video = {"id": "71", "desc": "a", "createTime": 1618417860, "author": {"uniqueId": "ana"}}
    photo = {"code": "Ab", "taken_at": 1618417860, "user": {"username": "bo"}}
    outcome = read(
        [
            {"source_platform": "tiktok.com", "data": video},
            {"source_platform": "instagram.com", "data": photo | {"caption": {"text": "b"}}},
            {"source_platform": "instagram.com", "data": photo | {"caption": None}},
        ]
    )
    assert outcome.facts == [("tiktok:71", TIME, "ana", "a"), ("instagram:Ab", TIME, "bo", "b")]
    assert outcome.reading.passed_over == 1
