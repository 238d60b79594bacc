"""Every panel and rule, against a real index that the monitor's duty has filled."""

import random
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from tests.dashboards.grafana.asking import Asker
from tests.making import analysis, deletion, post, write
from tests.servers.opensearch import fresh_indices
from tests.servers.process import wait_for
from tocsin.analysis.alerts.episodes import Episode, Signal, dismiss, save_episodes
from tocsin.analysis.alerts.status import Status, save_status
from tocsin.analysis.monitor import Monitor
from tocsin.analysis.narratives.tracking import Tracking
from tocsin.analysis.survival import Design, Studies
from tocsin.analysis.trends import trends
from tocsin.config import Settings
from tocsin.dashboards.grafana import results
from tocsin.dashboards.grafana.provisioning import bundle_for
from tocsin.dashboards.grafana.publishing import SOON, Publisher
from tocsin.records import EMBEDDING_SIZE, Coverage, Link
from tocsin.storage.elasticsearch import ElasticsearchStore
from tocsin.storage.entries import Field
from tocsin.storage.store import Query

pytestmark = pytest.mark.cluster

NOW = datetime.now(UTC)
HOUR = timedelta(hours=1)
START = NOW.replace(minute=0, second=0, microsecond=0) - 140 * HOUR


def episode(id_, until, **fields):
    signal = Signal(series="s", since=until - HOUR, until=until, observed=90, expected=9)
    return Episode(id=id_, rule="r", kind="volume", opened_at=until, signals=(signal,), **fields)


def fill(store):
    dice, posts = random.Random(1), []
    for story in range(40):
        start, quick = START + HOUR * dice.uniform(30, 110), story % 2
        embedding = dice.randbytes(EMBEDDING_SIZE)
        times = [start + HOUR * dice.uniform(0, 9 if quick else 25) for _ in range(12)]
        for number, time in enumerate(sorted(times)):
            one = post(
                f"{story}-{number}",
                f"rumour{story} spreads from town to town, says neighbour {number}",
                created_at=time,
                author=f"a{number}",
                hashtags=(f"tag{story}",),
            )
            found = analysis(
                *(["doubt"] if number % 3 else []),
                themes=("deceased",) if quick else (),
                scores={"deceased": 0.9 if quick else 0.1},
                embedding=embedding,
                links=(Link("ministry", "doubt", 0.9, ()),),
            )
            posts.append((one, found))
    marks = [
        Coverage(source="s", platform="test", start=start, end=end, live=True)
        for start, end in [(START, START + 1.5 * HOUR), (START + 3 * HOUR, NOW)]
    ]
    others = [
        (post("foreign", created_at=NOW - HOUR, lang="sw"), None),
        post("repost", created_at=NOW - HOUR, repost_of="x"),
    ]
    posts.sort(key=lambda pair: pair[0].created_at)
    write(store, *posts, *others, coverage=marks)
    episodes = [episode(id_, NOW - HOUR) for id_ in ("open", "dismissed")]
    over = [episode("closed", NOW - HOUR, closed_at=NOW), episode("archive", NOW - 999 * HOUR)]
    save_episodes(store, [*episodes, *over])
    dismiss(store, "dismissed", "A known campaign")
    save_status(store, Status(judged_until=NOW))


class Grafana:
    def __init__(self, store, settings):
        self.store = store
        self.bundle = bundle_for(Settings(elasticsearch=settings), with_secrets=False)

    def refresh(self):
        self.store.connection.request("POST", f"/{self.bundle.uid}-*/_refresh")

    def panel(self, title, **chosen):
        board, panel = next(
            (board, panel)
            for board in self.bundle.dashboards
            for panel in board["panels"]
            if panel["title"] == title
        )
        return Asker(self.store, self.bundle, board, **chosen).panel(panel)

    def rule(self, number):
        step = self.bundle.rules[number]["data"][0]
        period = timedelta(seconds=step["relativeTimeRange"]["from"])
        return Asker(self.store, self.bundle).rows(step["model"], period)


@contextmanager
def published(elasticsearch_url):
    with (
        fresh_indices(elasticsearch_url) as settings,
        closing(ElasticsearchStore(settings)) as store,
    ):
        fill(store)
        Monitor(
            store, lambda: [Tracking(store, Settings().narratives), Publisher(store)]
        ).catch_up()
        grafana = Grafana(store, settings)
        grafana.refresh()
        yield grafana


@pytest.fixture(scope="module")
def grafana(elasticsearch_url):
    with published(elasticsearch_url) as grafana:
        yield grafana


def test_every_query_of_every_panel_finds_data_and_every_column_exists(grafana):
    for board in grafana.bundle.dashboards:
        asker = Asker(grafana.store, grafana.bundle, board)
        for panel in board["panels"]:
            answers = asker.panel(panel)
            assert answers, panel["title"]
            for rows in answers.values():
                assert any(row.get("Count", 1) for row in rows), panel["title"]
                assert None not in [row.get("value", 0) for row in rows], panel["title"]
            if panel["type"] == "table":
                fields = {name for rows in answers.values() for row in rows for name in row}
                assert set(panel["transformations"][0]["options"]["include"]["names"]) <= fields


def test_shares_agree_with_tocsins_own(grafana):
    answers = grafana.panel("Techniques, as a share of posts")
    totals = {row["created_at"]: row["Count"] for row in answers["B"]}
    shown = {
        row["created_at"]: row["Count"] / totals[row["created_at"]]
        for row in answers["A"]
        if row["Count"]
    }
    own = trends(grafana.store, Query(), Field.TECHNIQUE, step=HOUR)
    shares = zip(own.starts, own.shares("doubt"), strict=True)
    assert shown == {start.timestamp() * 1000: share for start, share in shares if share > 0}


@pytest.mark.parametrize(
    ("chosen", "posts"),
    [
        ({}, 482),
        ({"theme": '("deceased")'}, 240),
        ({"search": "rumour7"}, 12),
        ({"search": "rumour7 OR rumour8"}, 24),
        ({"search": "spreading AND rumour7"}, 12),
    ],
)
def test_the_filters_pick_posts_and_all_leaves_none_out(grafana, chosen, posts):
    assert sum(row["Count"] for row in grafana.panel("Posts", **chosen)["A"]) == posts


def test_choosing_a_theme_does_not_shrink_the_shares_of_the_others(grafana):
    title = "Themes, as a share of posts"
    assert grafana.panel(title, theme='("confirmed")') == grafana.panel(title)


def test_a_gap_in_listening_shows(grafana):
    shares = [row["value"] for row in grafana.panel("Listening")["A"]]
    assert shares[:4] == [1, 0.5, 0, 1]
    assert set(shares[4:140]) == {1}


def test_the_curves_are_those_of_the_study(grafana):
    study = Studies(grafana.store).run(Query(), Design(split="deceased"))
    points = grafana.panel("Share still waiting for the event", split="deceased")["A"]
    by_hour = {row["hours"]: row for row in points}
    assert len(study.curves) == 2
    for curve in study.curves:
        assert [by_hour[hour][curve.group] for hour in curve.hours] == curve.surviving
        assert [by_hour[hour][f"{curve.group}_lower"] for hour in curve.hours] == curve.lower
        assert max(hour for hour, row in by_hour.items() if curve.group in row) == curve.hours[-1]
    assert grafana.panel("Finding", split="deceased")["A"][0]["summary"] == study.finding


def test_a_long_curve_is_thinned_and_keeps_its_ends(grafana, monkeypatch):
    def hours():
        rows = results.studies(grafana.store, NOW)
        return [row["hours"] for row in rows if "all" in row and row["study"].endswith("off none")]

    whole = hours()
    monkeypatch.setattr(results, "MOST_POINTS", 5)
    thinned = hours()
    assert len(whole) > len(thinned) == 10
    assert (thinned[0], thinned[-1]) == (whole[0], whole[-1])


def test_the_rule_fires_only_for_an_episode_that_is_open_recent_and_not_dismissed(grafana):
    assert [(row["alert"], row["title"]) for row in grafana.rule(0)] == [
        ("open", episode("open", NOW).title)
    ]


def test_a_deleted_posts_text_leaves_the_narratives_with_no_monitor_running(elasticsearch_url):
    with published(elasticsearch_url) as grafana:
        store, rows = (
            grafana.store,
            f"/{grafana.bundle.uid}-results/_search?q=type:narrative&size=99",
        )
        assert "rumour3 " in str(grafana.panel("Largest narratives"))
        assert "rumour" not in str(store.connection.request("GET", rows))
        write(store, deletions=[deletion(f"3-{number}") for number in range(12)])
        grafana.refresh()
        assert "rumour3 " not in str(grafana.panel("Largest narratives"))


def test_the_duty_keeps_results_current_and_its_heartbeat_stops_with_it(
    elasticsearch_store, elasticsearch_settings
):
    def publish(now, shows):
        publisher.perform(now)

        def has_shown():
            publisher.perform(now + SOON)
            grafana.refresh()
            return shows()

        wait_for(has_shown)

    store, now = elasticsearch_store, datetime.now(UTC) - timedelta(minutes=2)
    grafana, publisher = Grafana(store, elasticsearch_settings), Publisher(store)
    publisher.conclude(now - HOUR)
    grafana.refresh()
    assert sum(row["Count"] for row in grafana.rule(1)) == 0
    save_episodes(store, [episode("one", now)])
    publish(now, lambda: grafana.rule(0) and sum(row["Count"] for row in grafana.rule(1)) == 1)
    dismiss(store, "one", "Seen")
    publish(now + 3 * HOUR, lambda: not grafana.rule(0))
    publisher.conclude(now)
