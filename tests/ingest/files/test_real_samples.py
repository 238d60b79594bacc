"""Other people's files, which are not in the repository."""

from pathlib import Path

import pytest

from tests.ingest.files.conftest import read_path

DATA = Path(__file__).parents[4] / "shared/data"
pytestmark = pytest.mark.skipif(
    not DATA.is_dir(), reason="the samples are not beside the repository"
)

SAMPLES = {
    "formats/bluesky_jetstream.jsonl": ("bluesky", 17, "2026-07-04T14:38:06"),
    "formats/crowdtangle_5_columns.csv": ("facebook", 12, "2023-11-06T03:56:36"),
    "formats/mastodon_statuses.json": ("mastodon", 20, "2025-07-17T20:03:39"),
    "formats/reddit_pushshift_comments.ndjson": ("reddit", 27, "2021-08-26T15:12:41"),
    "formats/twitter_v1.jsonl": ("x", 6, "2019-10-21T10:13:02"),
    "formats/x_twarc_csv.csv": ("x", 20, "2021-04-08T19:34:16"),
    "formats/x_v2_stream.jsonl": ("x", 7, "2021-04-01T15:52:31"),
    "formats/x_v2_twarc2_flat.jsonl": ("x", 20, "2021-04-08T19:34:16"),
    "formats/x_v2_twarc2_pages.jsonl": ("x", 100, "2021-09-22T16:37:29"),
    "formats/zeeschuimer_twitter.ndjson": ("x", 12, "2023-10-10T07:57:53"),
    "streams/arabic_covid_news_2020.csv.gz": ("x", 1931, "2020-03-16T13:11:06"),
    "streams/health_news_2011_2015.txt.gz": ("x", 63_326, "2011-06-13T19:15:27"),
    "streams/pfizer_vaccination_tweets.csv.gz": ("x", 4739, "2020-12-20T06:06:44"),
    "streams/reddit_vaccine_myths.csv.gz": ("reddit", 1596, "2021-02-27T04:33:45"),
    "streams/vaccine_burst_2021_04.csv.gz": ("x", 26_985, "2021-04-14T16:31:31"),
}
HEADERLESS = {"header": False, "columns": {"id": ["1"], "time": ["2"], "text": ["3"]}}


@pytest.mark.parametrize("name", SAMPLES)
def test_count_platform_and_time(name):
    platform, count, first = SAMPLES[name]
    outcome = read_path(DATA / name, **HEADERLESS if "health_news" in name else {})
    assert len(outcome.posts) == len({post.key for post in outcome.posts}) == count
    assert {post.platform for post in outcome.posts} == {platform}
    assert not any("~" in post.id for post in outcome.posts)
    assert outcome.posts[0].created_at.isoformat().startswith(first)
    assert len(outcome.rejects) == ("twitter_v1" in name)


def test_a_csv_gives_the_posts_of_the_json_that_it_was_made_from():
    table = read_path(DATA / "formats/x_twarc_csv.csv")
    lines = read_path(DATA / "formats/x_v2_twarc2_flat.jsonl")
    assert table.facts == lines.facts
    assert [post.repost_of for post in table.posts] == [post.repost_of for post in lines.posts]
