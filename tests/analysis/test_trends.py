from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.making import analysis, at, coverage, post, write
from tocsin.analysis.filters import query_of
from tocsin.analysis.trends import trends
from tocsin.errors import ConfigError
from tocsin.storage.entries import Field
from tocsin.storage.store import Query

HOUR = timedelta(hours=1)
NAN = np.nan


@pytest.fixture
def filled(store):
    write(
        store,
        (post(1, hours=0.1), analysis("doubt")),
        (post(2, hours=0.2), analysis("smears")),
        (post(3, hours=0.3, repost_of="1"), analysis("doubt")),
        (post(4, hours=0.4, lang="th"), None),
        (post(5, hours=3.5), analysis("doubt")),
        coverage=[coverage(0, 1.5, terms=("flu",)), coverage(3, 4, terms=("flu", "jab"))],
    )
    return store


def test_a_gap_is_not_a_zero(filled):
    result = trends(filled, Query(), step=HOUR)
    assert_array_equal(result.posts, [4, 0, NAN, 1])
    assert_array_equal(result.covered, [1, 0.5, 0, 1])
    assert result.gaps == [(at(1.5), at(3))]


def test_shares_leave_out_reposts_and_what_was_not_analysed(filled):
    result = trends(filled, Query(), step=HOUR)
    assert_array_equal(result.shares("doubt"), [0.5, NAN, NAN, 1])
    assert (result.reposts[0], result.not_analysed[0]) == (1, 1)


def test_filtering_on_a_technique_does_not_make_its_share_one(filled):
    result = trends(filled, Query().where(Field.TECHNIQUE, "smears"), step=HOUR)
    assert list(result.counts) == ["smears"]
    assert result.shares("smears")[0] == 0.5


def test_a_filter_for_reposts_has_no_originals_to_take_shares_over(filled):
    result = trends(filled, Query().where(Field.KIND, "repost"), step=HOUR)
    assert (result.posts[0], result.analysed[0], result.not_analysed[0]) == (1, 0, 0)


def test_a_term_is_not_covered_before_it_was_added(filled):
    result = trends(filled, Query().where(Field.TERM, "jab"), step=HOUR)
    assert_array_equal(result.posts, [NAN, NAN, NAN, 0])


def test_days_start_at_the_viewers_midnight(filled):
    result = trends(filled, Query(), step=24 * HOUR, zone=ZoneInfo("Asia/Kolkata"))
    assert result.starts == [at(-5.5)]


def test_an_empty_store_has_no_buckets(store):
    assert trends(store, Query(since=at(0), until=at(0))).starts == []


def test_filters_are_read_as_people_type_them(filled):
    having = {Field.TECHNIQUE: ["Casting Doubt", "name-calling"], Field.HASHTAG: ["#Flu"]}
    assert query_of(filled, having, since="90m", until="2026-03-02T09:00+03:00") == Query(
        since=at(2.5),
        until=at(6),
        having={Field.TECHNIQUE: ("doubt", "name_calling"), Field.HASHTAG: ("flu",)},
    )


@pytest.mark.parametrize(
    ("having", "times", "message"),
    [
        ({Field.THEME: ["weather"]}, {}, "no theme 'weather'"),
        ({}, {"since": "03/04/2026"}, "not a time"),
        ({}, {"since": "999999w"}, "not a time"),
        ({}, {"since": "2026-02-01", "until": "2026-01-01"}, "before it starts"),
    ],
)
def test_a_filter_that_cannot_be_meant_is_refused(store, having, times, message):
    with pytest.raises(ConfigError, match=message):
        query_of(store, having, **times)
