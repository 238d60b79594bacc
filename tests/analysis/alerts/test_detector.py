import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import alerts as comparison
from benchmarks.simulated_series import WORLDS, World, simulate
from tocsin.analysis.alerts.detector import SHARE, VOLUME, VOLUME_TOTAL, Detector

SHORT = simulate(World(days=20, quiet_days=4), 6, seed=7)


def steady(hours=600, rate=100, share=0.1, series=1):
    random = np.random.default_rng(1)
    total = random.poisson(rate, (hours, series))
    return total.astype(float), random.binomial(total, share).astype(float)


def ended(total, count, tuning=SHARE, false_alarms=0.01):
    return [one for one in Detector(tuning, false_alarms).feed(total, count) if one.closed]


def add(total, count, hours, posts):
    total[hours] += posts
    count[hours] += posts


@pytest.mark.parametrize("name", ["usual", "bursty", "fast drift", "strong rhythm"])
def test_it_finds_nine_campaigns_in_ten_within_its_budget(name):
    made = simulate(WORLDS[name], 200, seed=500)
    alarms = comparison.tocsin(made.total, made.count, false_alarms=0.2)
    found, false_alarms, delay = comparison.score(alarms, made, WORLDS[name])
    assert found >= 0.9
    assert false_alarms <= 0.2
    assert delay <= 4


def test_a_shared_budget_holds_for_all_the_series_together():
    total, count = steady(hours=90 * 24, rate=30, series=100)
    assert (
        len([one for one in Detector(SHARE, 1, shared=True).feed(total, count) if one.closed]) <= 3
    )


def test_a_long_campaign_is_one_surge_against_a_baseline_that_it_does_not_move():
    total, count = steady()
    add(total, count, slice(300, 400), 20)
    (surge,) = ended(total, count)
    assert (surge.since, surge.until) == (300, 400)
    assert 408 <= surge.at <= 412
    assert surge.observed == count[300:400].sum()
    assert surge.expected / surge.total == pytest.approx(0.1, abs=0.015)


def test_a_lasting_change_is_one_surge_and_then_the_new_level():
    total, count = steady(hours=1200)
    add(total, count, slice(300, None), 20)
    add(total, count, slice(900, 910), 60)
    assert [(one.since, one.until) for one in ended(total, count)] == [(300, 468), (900, 910)]


def test_an_outage_raises_nothing_and_blinds_nothing():
    total, count = steady()
    total[300:340] = np.nan
    assert ended(total, count) == []
    add(total, count, slice(340, 350), 20)
    assert [one.until for one in ended(total, count)] == [350]


def test_news_that_lifts_every_kind_of_post_is_no_surge():
    total, count = steady()
    total[300:330], count[300:330] = steady(30, rate=2000, share=0.12)
    assert ended(total, count) == []


def test_a_few_posts_are_no_surge_even_where_there_were_none():
    total, count = steady(share=0)
    add(total, count, 300, 4)
    assert ended(total, count) == []
    add(total, count, 300, 16)
    assert len(ended(total, count)) == 1


def test_a_volume_may_swing_with_the_day_and_the_week():
    hours = np.arange(60 * 24)[:, None]
    rate = 200 * np.where(hours % 24 < 8, 0.1, 1) * np.where(hours % 168 < 120, 1, 0.25)
    rate[1010:1013] *= 6  # At night, when that is still fewer posts than any weekday's noon.
    count = np.random.default_rng(2).poisson(rate).astype(float)
    surges = ended(np.full(count.shape, VOLUME_TOTAL), count, VOLUME, 1)
    assert [one.until for one in surges] == [1013]


def test_a_volume_that_takes_off_from_a_few_clumps_is_found():
    random = np.random.default_rng(3)
    count = random.poisson(0.02, (1500, 1)) * random.integers(1, 5, (1500, 1)).astype(float)
    count[1400:] = random.poisson(0.7, (100, 1))
    first = next(
        one for one in Detector(VOLUME, 1).feed(count * 0 + VOLUME_TOTAL, count) if one.at > 1400
    )
    assert first.at <= 1424


@pytest.mark.parametrize(("total", "count"), [(0, 0), (50, 50), (np.nan, 0), (1e9, 1e9), (1, 0)])
@pytest.mark.filterwarnings("error")
def test_a_series_that_never_changes_raises_nothing(total, count):
    assert ended(np.full((400, 1), float(total)), np.full((400, 1), float(count))) == []


@settings(max_examples=10)
@given(st.lists(st.integers(0, len(SHORT.total)), max_size=30), st.integers(0, 5))
def test_a_series_gives_the_same_surges_alone_and_fed_in_any_pieces(cuts, series):
    whole = [
        one for one in Detector(SHARE, 5).feed(SHORT.total, SHORT.count) if one.series == series
    ]
    detector = Detector(SHARE, 5)
    pieces = zip(
        *(np.split(one[:, [series]], sorted(cuts)) for one in (SHORT.total, SHORT.count)),
        strict=True,
    )
    alone = [surge for piece in pieces for surge in detector.feed(*piece)]
    assert whole
    assert np.allclose([one[1:] for one in alone], [one[1:] for one in whole])


def test_the_comparison_has_episomers_formula():
    days = np.array([[150, 130, 122, 160, 155, 128, 144], [130, 122, 160, 155, 128, 144, 300]])
    assert comparison.episomer_limit(days) == pytest.approx([179.752, 180.824], abs=1e-3)
