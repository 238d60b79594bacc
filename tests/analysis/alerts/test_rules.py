from unittest.mock import Mock

import pytest

from tests.analysis.alerts.scenes import campaign, everyday, finish, play, raised, watch
from tests.making import at, coverage, deletion, write
from tocsin.analysis.alerts.episodes import (
    EPISODES,
    acknowledge,
    list_alerts,
    stored_episodes,
)
from tocsin.analysis.alerts.explanation import NAMELESS, course_of, explain
from tocsin.analysis.alerts.judging import closed_until
from tocsin.analysis.alerts.messages import message_for
from tocsin.analysis.alerts.rules import rules_of
from tocsin.analysis.alerts.silence import Silence
from tocsin.analysis.alerts.status import read_status, source_health
from tocsin.analysis.alerts.watching import Watch
from tocsin.config.alerts import AlertSettings
from tocsin.errors import UnavailableError
from tocsin.storage.sqlite import SqliteStore

USUAL = everyday(0, 136)
HEARD = [coverage(0, 136)]


class Told(list):
    """Stands where the outbox does."""

    def __bool__(self):
        return True

    def add(self, id_):
        if id_ not in self:
            self.append(id_)


def test_a_campaign_of_copies_is_one_episode_that_explains_itself(store):
    planted = campaign(100, 108, techniques=("doubt", "smears", "slogans"))
    (episode,) = raised(store, USUAL + planted, HEARD)
    assert (episode.since, episode.opened_at, episode.until) == (at(100), at(101), at(108))
    assert episode.closed_at == at(134)
    assert {one.technique for one in episode.signals} == {"doubt", "smears", "slogans"}
    assert episode.lead.observed == 80
    assert episode.summary.startswith(f"80 of {episode.lead.total} posts")

    evidence = explain(store, episode)
    assert {"toxic", "needle"} <= set(evidence.words)
    assert (evidence.hashtags, evidence.authors, len(evidence.examples)) == (["nojab"], 80, 1)
    course = course_of(store, episode)
    assert course.observed[course.starts.index(at(103))] == 10
    assert course.expected.max() < 1


def test_two_campaigns_with_nothing_in_common_are_two_episodes(store):
    planted = campaign(100, 108) + campaign(103, 110, techniques=("smears",))
    assert [one.lead.technique for one in raised(store, USUAL + planted, HEARD)] == [
        "doubt",
        "smears",
    ]


def test_a_campaign_whose_techniques_are_often_missed_is_still_one_episode(store):
    marked = [("smears",), ("slogans",), ("smears", "slogans")]
    planted = [one for names in marked for one in campaign(100, 108, 12 // len(names), names)]
    assert len(raised(store, USUAL + planted, HEARD)) == 1


def test_one_campaign_on_two_platforms_is_one_episode(store):
    other = everyday(0, 130, name="other", platform="other") + campaign(100, 108, platform="other")
    marks = [*HEARD, coverage(0, 130, platform="other")]
    (episode,) = raised(store, USUAL + campaign(100, 108) + other, marks)
    assert len(episode.signals) == 2


@pytest.mark.parametrize(
    "planted",
    [
        campaign(200, 204, rate=80, author="one"),
        campaign(180, 220, rate=3, author="one"),
        campaign(200, 204, rate=80, repost_of="viral"),
    ],
    ids=["a flood", "a drip", "reposts"],
)
def test_one_author_or_one_reposted_post_raises_nothing(store, planted):
    rules = {"limit": {"kind": "threshold", "posts": 50}}
    assert raised(store, everyday(0, 230) + planted, [coverage(0, 230)], rules=rules) == []


def test_an_alert_on_posts_that_name_no_accounts_says_so_and_counts_none(store):
    (episode,) = raised(store, USUAL + campaign(100, 108, author=None), HEARD)
    body = message_for(store, episode, "", examples=0).body
    assert NAMELESS in body
    assert "Accounts" not in body


def test_a_flood_by_one_author_does_not_hide_a_campaign(store):
    flood = campaign(98, 110, rate=50, techniques=("doubt", "doubt"), author="one")
    (episode,) = raised(store, USUAL + flood + campaign(102, 108, rate=20), HEARD)
    assert at(102) < episode.opened_at <= at(108)


def test_an_unreliable_technique_raises_an_alert_only_by_name(store):
    assert raised(store, USUAL + campaign(100, 108), HEARD, unreliable={"doubt"}) == []
    rules = {"mine": {"kind": "share", "technique": "Casting doubt"}}
    assert [one.rule for one in raised(store, [], [], unreliable={"doubt"}, rules=rules)] == [
        "mine"
    ]


@pytest.mark.parametrize("change", [{"terms": ("flu", "jab")}, {"source": "second"}])
def test_adding_a_term_or_a_source_is_no_surge(store, change):
    posts = everyday(0, 230, terms=("flu",))
    posts += everyday(
        200, 230, rate=60, doubt=0.6, name="new", terms=change.get("terms", ("flu",))[-1:]
    )
    marks = [
        coverage(0, 200 if "terms" in change else 230, terms=("flu",)),
        coverage(200, 230, **{"terms": ("flu",)} | change),
    ]
    assert raised(store, posts, marks) == []


def test_a_term_is_still_watched_after_another_is_added(store):
    posts = everyday(0, 130, terms=("flu",)) + campaign(105, 110, terms=("flu",))
    marks = [coverage(0, 100, terms=("flu",)), coverage(100, 130, terms=("flu", "jab"))]
    (episode,) = raised(store, posts, marks)
    assert episode.lead.series == "doubt lang=en platform=test term=flu"


def test_an_outage_is_no_surge_and_nor_is_a_return_after_years(store):
    periods = [(0, 200), (260, 290), (20_000, 20_030)]
    posts = [one for start, end in periods for one in everyday(start, end, rate=12 + start // 400)]
    assert raised(store, posts, [coverage(*period) for period in periods]) == []
    assert read_status(store).judged_until == at(20_029)


def test_a_new_model_starts_a_new_baseline_unless_history_is_scored_again(store):
    later = everyday(100, 130, doubt=0.6, model="test@2")
    assert raised(store, everyday(0, 100) + later, HEARD) == []
    assert "needs 37 more hours" in read_status(store).notices[0]
    assert [one.lead.technique for one in raised(store, everyday(0, 100, model="test@2"), [])] == [
        "doubt"
    ]


def test_the_status_says_how_long_each_rule_has_yet_to_learn(store):
    raised(store, everyday(0, 50), [coverage(0, 50.5)])
    assert read_status(store).notices == [
        "The rule 'techniques' is learning what is usual: it needs 22 more hours of posts.",
        "The rule 'volume' is learning what is usual: it needs 118 more hours of posts.",
    ]


def test_a_volume_rule_sees_a_word_that_was_never_used_before(store):
    rules = {"pox": {"kind": "volume", "words": "pox"}}
    planted = campaign(200, 210, rate=4, techniques=(), text="Pox is back")
    (episode,) = raised(store, everyday(0, 240) + planted, [coverage(0, 240)], rules=rules)
    assert (episode.rule, episode.opened_at) == ("pox", at(203))
    assert episode.title == "Surge in posts on test (pox)"


def test_a_threshold_needs_no_history(store):
    rules = {"limit": {"kind": "threshold", "technique": "doubt", "share": 0.4, "posts": 8}}
    (episode,) = raised(store, everyday(0, 30) + campaign(2, 5, rate=20), HEARD, rules=rules)
    assert (episode.opened_at, episode.until, episode.closed_at) == (at(3), at(5), at(11))


def test_live_and_replay_give_the_same_episodes_across_a_restart(any_store, tmp_path):
    posts, told = USUAL + campaign(100, 108, techniques=("doubt", "smears")), Told()
    play(any_store, watch(any_store, told), posts, 0, 96, step=24)
    play(any_store, watch(any_store, told), posts, 96, 104)
    (opened,) = stored_episodes(any_store)
    assert (opened.closed_at, opened.until) == (None, at(103))
    acknowledge(any_store, opened.id)
    play(any_store, watch(any_store, told), posts, 104, 136, step=4)

    replayed = SqliteStore(tmp_path / "replayed")
    assert stored_episodes(any_store) == raised(replayed, posts, HEARD)
    assert told == [opened.id]
    assert [alert.status for alert in list_alerts(any_store)] == ["acknowledged"]
    replayed.close()


def test_the_rules_wait_for_a_model_that_is_down(store):
    write(store, *USUAL, *campaign(100, 108), coverage=HEARD)
    unreliable = Mock(side_effect=[UnavailableError("Triton is down."), {}])
    duty = Watch(store, AlertSettings(), rules_of(AlertSettings()), unreliable, None)
    assert not duty.perform(at(136))
    finish(duty)
    assert len(stored_episodes(store)) == 1


def test_late_posts_are_judged_but_tell_nobody(store):
    duty = watch(store, told := Told())
    play(store, duty, USUAL, 0, 120, step=120)
    write(store, *campaign(90, 98))
    play(store, duty, USUAL, 120, 122)
    assert [one.since for one in stored_episodes(store)] == [at(90)]
    assert told == []


@pytest.mark.parametrize("asked", [False, True])
def test_a_file_tells_nobody_unless_asked(store, asked):
    raised(store, USUAL + campaign(100, 108), HEARD, outbox=(told := Told()), notify_replays=asked)
    assert len(told) == asked


def test_an_older_file_is_judged_by_a_monitor_that_is_already_running(store):
    duty = watch(store)
    play(store, duty, [], 500, 502)
    write(store, *USUAL, *campaign(100, 108), coverage=HEARD)
    finish(duty, at(502.1))
    assert [one.since for one in stored_episodes(store)] == [at(100)]


@pytest.mark.parametrize(
    ("ends", "closed"),
    [([10.05], 9), ([10.1], 10), ([10.2, 9.9], 9), ([10.2, 8], 10), ([10.2, 10.15], 10)],
)
def test_an_hour_closes_when_every_source_that_is_alive_has_passed_it(ends, closed):
    marks = [coverage(0, end, source=str(end), live=True) for end in ends]
    assert closed_until(marks, AlertSettings().grace, at(10.2)) == at(closed)


def test_a_file_dated_in_the_future_closes_no_live_hour():
    marks = [coverage(0, 10.2, live=True), coverage(0, 900, source="file")]
    assert closed_until(marks, AlertSettings().grace, at(10.2)) == at(10)


def test_a_forgotten_post_leaves_the_evidence_and_no_record_holds_text(store):
    (episode,) = raised(store, USUAL + campaign(100, 108), HEARD)
    forgotten = explain(store, episode).examples[0].post
    write(store, deletions=[deletion(forgotten.id)])
    assert forgotten.key not in [one.post.key for one in explain(store, episode).examples]
    stored = store.state(EPISODES, episode.id).value
    assert not any(word in stored for word in (b"toxic", b"nojab", forgotten.id.encode()))


def test_an_episode_keeps_its_id_and_verdict_when_history_shifts(store):
    (first,) = raised(store, USUAL + campaign(100, 108), HEARD)
    acknowledge(store, first.id)
    (second,) = raised(store, campaign(97, 100), [])
    assert (second.id, second.opened_at, second.since) == (first.id, first.opened_at, at(97))


def test_a_silent_source_is_one_episode_that_closes_when_it_returns(store):
    (rule,) = [one for one in rules_of(AlertSettings()) if one.name == "silence"]
    write(store, coverage=[coverage(0, 5, live=True), coverage(0, 1, source="file")])
    duty = Silence(store, rule, told := Told())
    for hour in (9, 9.2):
        duty.perform(at(hour))
    assert stored_episodes(store) == [], "A source has time to connect after a start."
    duty.perform(at(9.3))
    restarted = Silence(store, rule, told)
    for hour in (10, 11):
        restarted.perform(at(hour))
    (episode,) = stored_episodes(store)
    assert (episode.title, episode.since, told) == ("test has gone silent", at(5), [episode.id])
    assert [(one.source, one.silent) for one in source_health(store, at(11))] == [("test", True)]

    write(store, coverage=[coverage(11, 11.1, live=True)])
    restarted.perform(at(11.1))
    assert [one.closed_at for one in stored_episodes(store)] == [at(11.1)]
