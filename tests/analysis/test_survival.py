from datetime import timedelta

import numpy as np
import pytest
from lifelines.datasets import load_leukemia

from benchmarks.survival import comparisons
from tests.analysis.claims import saying, track
from tests.making import analysis, at, coverage, post, write
from tocsin.analysis.survival import Design, Event, Studies, Subjects
from tocsin.analysis.survival.estimates import Sample, compare, curve_of
from tocsin.analysis.survival.histories import expired_until
from tocsin.errors import ConfigError
from tocsin.storage.entries import Notes
from tocsin.storage.store import Query


def test_the_leukaemia_trial_gives_its_published_figures():
    """Freireich and co-authors' 6-MP trial (1963). The test and ratio are as R's survival gives."""
    trial = load_leukemia()
    placebo, treated = (
        Sample(arm["t"].to_numpy(float), arm["status"].to_numpy(bool))
        for arm in (trial[trial["Rx"] == 1], trial[trial["Rx"] == 0])
    )
    curve = curve_of("treated", treated, [0, 10, 22])
    assert curve.hours[1:8] == [6, 7, 10, 13, 16, 22, 23]
    published = [0.8571, 0.8067, 0.7529, 0.6902, 0.6275, 0.5378, 0.4482]
    assert curve.surviving[1:8] == pytest.approx(published, abs=1e-4)
    assert (curve.lower[1], curve.upper[1]) == pytest.approx((0.620, 0.952), abs=1e-3)
    assert curve.at_risk == [(0, 21), (10, 15), (22, 7)]
    assert (curve.median, curve.median_interval) == (23, (13, None))
    assert curve_of("placebo", placebo, []).median == 8

    result = compare(placebo, treated)
    assert result.p == pytest.approx(4.17e-5, rel=0.01)  # Chi-squared 16.79.
    assert result.hazard_ratio == pytest.approx(4.82, abs=0.01)  # With Efron's rule for ties.
    assert result.interval == pytest.approx((2.15, 10.81), abs=0.01)


def test_groups_that_never_overlap_have_no_ratio():
    early, late = (Sample(np.arange(6.0) + start, np.full(6, True)) for start in (1, 10))
    result = compare(early, late)
    assert (result.hazard_ratio, result.interval) == (None, None)
    assert result.p < 0.01


def tagged(tag, *hours, score=0.0, **fields):
    found = analysis(scores={"doubt": score})
    return [
        (post(f"{tag}-{hour}-{n}", hours=hour, hashtags=(tag,), **fields), found)
        for n, hour in enumerate(hours)
    ]


def study(store, query=None, **design):
    defaults = {"subjects": Subjects.HASHTAGS, "authors": 3, "silence": timedelta(hours=10)}
    return Studies(store).run(query or Query(), Design(**defaults | design))


def outcome(store, query=None, **design):
    """Return how long the only subject was followed, and whether the event came."""
    (curve,) = study(store, query, **design).curves
    assert curve.subjects == 1
    return curve.hours[-1], bool(curve.events)


def test_take_off_counts_distinct_authors_of_originals(any_store):
    posts = [
        *tagged("tag", 20, 21, author="one"),
        *tagged("tag", 22, 23, repost_of="x"),
        *tagged("tag", 24, 27, 30),
    ]
    write(any_store, *reversed(posts), coverage=[coverage(0, 100)])
    assert outcome(any_store) == (7, True)
    assert outcome(any_store, authors=5) == (80, False)
    assert outcome(any_store, Query(until=at(25))) == (5, False)
    assert study(any_store, Query(since=at(21))).curves == []


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        pytest.param([(0, 100)], (15, True), id="the first silence ends it"),
        pytest.param([(0, 30)], (10, False), id="coverage ends first"),
        pytest.param([(0, 26), (49, 100)], (6, False), id="a gap is not silence"),
        pytest.param([(0, 26), (26.125, 100)], (15.125, True), id="nor is a reconnection"),
    ],
)
def test_dying_out(store, marks, expected):
    write(store, *tagged("tag", 20, 25, 50), coverage=[coverage(*mark) for mark in marks])
    assert outcome(store, event=Event.DYING_OUT) == expected


def test_subjects_that_may_have_been_running_unheard_are_left_out(store):
    old = {"terms": ("old",)}
    write(
        store,
        *tagged("atstart", 5, 50, **old),
        *tagged("aftergap", 61, **old),
        *tagged("newterm", 81, terms=("new",)),
        *tagged("elsewhere", 30, platform="other"),
        *tagged("heard", 20, **old),
        coverage=[
            coverage(0, 40, **old),
            coverage(60, 99, **old),
            coverage(80, 99, terms=("new",)),
        ],
    )
    assert outcome(store) == (20, False)
    assert "4 left out: not heard to begin after 10 h" in study(store).finding


def test_a_hashtag_whose_first_posts_have_expired_is_not_taken_for_new(store):
    write(store, *tagged("old", 20, 28, 32), *tagged("new", 60), coverage=[coverage(0, 100)])
    store.expire(at(100), text_before=at(30))
    assert outcome(store) == (40, False)
    assert expired_until(store) == at(28)


def test_groups_are_set_by_what_was_known_at_the_start(store):
    write(
        store,
        *tagged("turns", 20, score=0.1),
        *tagged("turns", 21, 22, 23, score=1),
        *tagged("high", 20, score=0.9),
        coverage=[coverage(0, 100)],
    )
    result = study(store, split="doubt")
    assert [(one.group, one.events) for one in result.curves] == [("high", 0), ("low", 1)]
    assert result.comparison is None
    assert result.finding.startswith("Too few events to compare: 0 in the high group and 1 in")

    store.annotate({"test:turns-20-0": Notes(themes=("mine",))})
    assert [one.events for one in study(store, split="mine").curves] == [1, 0]


def test_a_narratives_clock_starts_when_it_has_the_posts_to_exist(store):
    posts = [saying("claim", hour, hour) for hour in (20, 40, 41, 45)]
    write(store, *posts, coverage=[coverage(0, 100)])
    track(store)
    assert outcome(store, subjects=Subjects.NARRATIVES, authors=4) == (4, True)
    assert outcome(store, subjects=Subjects.NARRATIVES, event=Event.DYING_OUT) == (14, True)


def test_a_planted_hazard_ratio_is_recovered_from_posts(store):
    rng = np.random.default_rng(0)
    posts = []
    for n in range(1200):
        start, high = rng.uniform(0, 200), n % 2
        hours = [start, start + rng.exponential(30 if high else 60)]
        posts += tagged(f"tag{n}", *(one for one in hours if one < 200), score=0.9 if high else 0)
    write(store, *posts, coverage=[coverage(0, 200)])
    result = study(store, split="doubt", authors=2)
    assert result.comparison.hazard_ratio == pytest.approx(2, rel=0.15)
    assert result.finding.startswith("The event comes sooner in the high group")


def test_with_no_effect_few_studies_are_significant():
    chances = [one.p for one in comparisons(ratio=1, runs=12)]
    assert sum(p < 0.05 for p in chances) <= 2
    assert 0.25 < np.mean(chances) < 0.75


def test_the_default_silence_suits_the_time_listened(store):
    assert study(store, silence=None).finding == "There are no hashtags to follow."
    write(store, coverage=[coverage(0, 70)])
    assert study(store, silence=None).design.silence == timedelta(hours=6)
    write(store, coverage=[coverage(70, 1000)])
    assert study(store, silence=None).design.silence == timedelta(hours=24)


@pytest.mark.parametrize("wrong", [{"authors": 1}, {"cut": 1.5}, {"silence": timedelta(0)}])
def test_a_senseless_design_is_refused(wrong):
    with pytest.raises(ConfigError):
        Design(**wrong)
